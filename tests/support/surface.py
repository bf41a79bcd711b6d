"""The public surface of what is built, one line an item. As a program, it adds the new items to the list."""

import contextlib
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import grpc
from prometheus_client.parser import text_string_to_metric_families

from command_help import read_commands
from support import net, otlp, paths, recordings
from support.gateway import Gateway, build_config, run_profgate

FOLDER = paths.ROOT / "tests/integration/compatibility"
LIST = FOLDER / "surface.txt"

# Where the source gives the newest version of each. Those before it stay readable.
STORED_FORMATS = {
    "queue-file": r"#define QUEUE_FILE_VERSION (\d+)",
    "dead-letter": r'"profgate dead letter (\d+)',
    "jfr-files-places": r'"profgate-jfr-files"\n#define VERSION (\d+)',
    "store": r"#define STORE_VERSION (\d+)",
    "store-parcel": r"#define BLOCK_FORMAT_VERSION (\d+)",
    "kafka-message": r"#define KAFKA_FORMAT_VERSION (\d+)",
}


def released() -> set[str]:
    return {line for line in LIST.read_text().splitlines() if not line.startswith("#")}


def _strings_in_program(pattern: str) -> set[str]:
    return {text.decode() for text in re.findall(f"({pattern})\0".encode(), paths.binary().read_bytes())}


def command_line() -> Iterator[str]:
    """What the help shows, less any flag that the command does not know."""
    for command in read_commands(paths.binary()):
        name = f"profgate {command.name}".strip()
        yield from (f"command {name} {action}".strip() for action in ["", *command.actions])
        for option in command.options:
            for flag in option.names:
                # The last flag keeps the command from doing anything.
                value = ["1"] if option.value else []
                words = [*command.name.split(), *command.actions[:1], flag, *value, "--not-a-flag"]
                if not re.search(f'unknown option "?{flag}(?![\\w-])', run_profgate(*words).stderr.decode()):
                    yield from (f"flag {name} {flag} {choice}".strip() for choice in ["", *option.choices])


def yaml_keys() -> Iterator[str]:
    for section in run_profgate("components").stdout.decode().split("\n## ")[1:]:
        name, _, kind = section.partition("\n")[0].replace("`", "").partition(" ")
        owner = f"{kind}s.{'*' if name == 'Every' else name}" if kind else name
        yield f"key {owner}"
        yield from (f"key {kind}s.{alias}" for alias in re.findall(r"Also called `(\w+)`", section))
        for signals in re.findall(r"Signals: ([a-z, ]+)\.", section):
            yield from (f"key {owner} carries {signal}" for signal in signals.split(", "))
        for key, type_cell in re.findall(r"^\| `([^`]+)` \| ([^|]*) \|", section, re.MULTILINE):
            choices = ["", *re.findall(r"`([^`]+)`", type_cell)]
            yield from (f"key {owner}.{key} {choice}".strip() for choice in choices)


@contextlib.contextmanager
def _busy_gateway() -> Iterator[Gateway]:
    """One with every kind of listener, that has taken data of every signal."""
    receivers = {"profiles": ["jfr", "otlp", "pyroscope"], "traces": ["otlp"]}
    pipelines = {
        signal: {"receivers": names, "processors": ["correlate"], "exporters": ["debug", "store"]}
        for signal, names in receivers.items()
    }
    pipelines |= {signal: {"receivers": ["otlp"], "exporters": ["debug"]} for signal in ("metrics", "logs")}
    pipelines["profiles/raw"] = {"receivers": ["jfr"], "exporters": ["file"]}
    config = build_config(
        receivers={"jfr": {}, "otlp": {}, "pyroscope": {}},
        processors={"correlate": {}},
        exporters={"debug": {}, "store": {"path": "store.db"}, "file": {"path": "raw", "format": "jfr"}},
        extensions={"health_check": {}, "viewer": {}, "file_storage": {"directory": "queue"}},
        pipelines=pipelines,
    )
    config["exporters"]["debug"] = {"sending_queue": {"storage": "file_storage"}}
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Gateway(Path(folder), config)) as gate:
        recording = recordings.recording("ap45-spans")
        assert gate.post_spans(otlp.true_spans(recording.truth)).ok and gate.post_jfr(recording.data).ok
        yield gate


def _has_grpc_method(address: str, path: str) -> bool:
    with grpc.insecure_channel(address) as channel:
        try:
            channel.unary_unary(path)(b"")
        except grpc.RpcError as error:
            return bool(error.code() != grpc.StatusCode.UNIMPLEMENTED)
    return True


def routes() -> Iterator[str]:
    """Each text in the program that could be a path is tried at each listener."""
    known = {line.split()[-1] for line in released() if line.startswith("route ")}
    texts = _strings_in_program(r"/[a-z][\w./-]+")
    # The linker keeps a text that ends another, such as /metrics, only inside that one.
    endings = {text[slash.start() :] for text in texts for slash in re.finditer("/", text)}
    candidates = {"/"} | known | endings
    with _busy_gateway() as gate:
        for listener, address in (gate.addresses | {"metrics": gate.metrics_address}).items():
            for path in candidates:
                if listener == "otlp.grpc":
                    exists = _has_grpc_method(address, path)
                else:  # No route takes this method, so the answer is 405 or 404.
                    exists = net.request("PATCH", f"http://{address}{path}").status == 405
                if exists:
                    yield f"route {listener} {path}"


def metrics() -> Iterator[str]:
    """Those of a running gateway with their labels, and the names in the program, for the rare ones."""
    with _busy_gateway() as gate:
        for family in text_string_to_metric_families(gate.metrics_page()):
            labels = {label for sample in family.samples for label in sample.labels}
            yield from (f"metric {family.name} {label}".strip() for label in ["", *labels])
    names = _strings_in_program(r"(?:profgate_|otelcol_|jvm\.)[a-z_.]+[a-z]")
    yield from (f"metric {name}" for name in names)


def agent_settings() -> Iterator[str]:
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", paths.agent_jar(), FOLDER / "java/AgentSurface.java"]
    yield from subprocess.check_output(list(map(str, command)), text=True).splitlines()


def java_api() -> Iterator[str]:
    with zipfile.ZipFile(paths.agent_jar()) as jar:
        files = [name for name in jar.namelist() if name.endswith(".class") and "/internal/" not in name]
    classes = [name.removesuffix(".class") for name in files]
    text = subprocess.check_output(
        ["javap", "-protected", "-cp", str(paths.agent_jar()), *classes], text=True
    )
    for kind, name, members in re.findall(
        r"^public .*?(class|interface) ([\w.$]+).*\n((?: .*\n)*)", text, re.M
    ):
        yield f"java {name} {kind}"
        for member in members.splitlines():
            short = re.sub(r"\b(public|final) |\bjava\.(lang|util)\.(?=[A-Z])|;", "", member.strip())
            yield f"java {name} {short}"


def stored_formats() -> Iterator[str]:
    source = "".join(path.read_text() for path in (paths.ROOT / "gateway").rglob("*.[ch]"))
    for name, pattern in STORED_FORMATS.items():
        for newest in re.findall(pattern, source):
            yield from (f"format {name} {version}" for version in range(1, int(newest) + 1))


# By the first words of their lines.
PARTS: dict[tuple[str, ...], Callable[[], Iterator[str]]] = {
    ("command", "flag"): command_line,
    ("key",): yaml_keys,
    ("route",): routes,
    ("metric",): metrics,
    ("agent-setting", "agent-counter"): agent_settings,
    ("java",): java_api,
    ("format",): stored_formats,
}


def add_new_items() -> None:
    new = {item for part in PARTS.values() for item in part()} - released()
    heading = [line for line in LIST.read_text().splitlines() if line.startswith("#")]
    LIST.write_text("\n".join([*heading, *sorted(released() | new)]) + "\n")
    print("\n".join([*sorted(new), f"Added {len(new)} items to {LIST.relative_to(paths.ROOT)}."]))


if __name__ == "__main__":
    add_new_items()
