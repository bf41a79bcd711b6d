"""Runs the agent's test workloads, and reads the chunks they send with the JDK's own reader."""

import collections
import dataclasses
import json
import os
import subprocess
import urllib.parse
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from support import jvm, paths
from support.backends import Backend
from support.process import Process, environment

SDK_JARS = [
    f"opentelemetry-{name}"
    for name in (
        *("api", "context", "common", "sdk", "sdk-common", "sdk-trace", "sdk-metrics", "sdk-logs"),
        *("autoconfigure", "autoconfigure-spi"),
    )
]
ENGINES = ["async-profiler", "jfr"]
JDKS = [8, 11, 17, 21, 25]
CPU = "jdk.ExecutionSample"

# Inlined code can be blamed on its neighbour, and the JDK's recorder misses loops with no safepoint.
EXACT_FRAMES = [
    *("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,workloads/Work.*"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"),
]


def _class_path(*parts: Path) -> str:
    return os.pathsep.join(map(str, parts))


def library_jars() -> list[Path]:
    return [paths.agent_jar(), *map(paths.jar, [*SDK_JARS, "async-profiler"])]


def _write_script_template(folder: Path) -> Path:
    """The class that `Strain` generates copies of: it has 60 idle methods and one that computes."""
    methods = "".join(f"void idle{number}() {{}}" for number in range(60))
    run = "public void run() { for (int i = 0; i < 3_000_000; i++) sum = sum * 31 + (sum >>> 7) + i; }"
    source = folder / "Script000000.java"
    source.write_text(
        f"package generated; public class Script000000 implements Runnable {{ long sum; {run} {methods} }}"
    )
    return source


def compile_workloads(classes: Path) -> Path:
    sources = [
        *paths.ROOT.glob("tests/integration/agent/java/*/*.java"),
        *paths.ROOT.glob("agent/examples/*.java"),
    ]
    sources.append(_write_script_template(classes))
    options = [
        "-source",
        "8",
        "-target",
        "8",
        "-encoding",
        "UTF-8",
        "-Xlint:all,-options,-try,-classfile",
        "-Werror",
    ]
    command = ["javac", "-J-XX:TieredStopAtLevel=1", *options, "-cp", _class_path(*library_jars())]
    subprocess.run([*command, "-d", classes, *sources], check=True, env=environment())
    return classes


def matrix(*quick: tuple[int, str]) -> list[Any]:
    """Each JDK with each engine, as parameters. All but the quick ones are marked slow."""
    return [
        pytest.param(jdk, engine, marks=[] if (jdk, engine) in quick else [pytest.mark.slow])
        for jdk in JDKS
        for engine in ENGINES
    ]


def java(version: int | None = None) -> str | Path:
    return paths.jdk(version) / "bin/java" if version else "java"


def as_properties(settings: Mapping[str, object]) -> list[str]:
    """{"upload_interval": "1s"} gives -Dprofgate.upload.interval=1s."""
    return [f"-Dprofgate.{key.replace('_', '.')}={value}" for key, value in settings.items()]


class Workload(Process):
    """`main` is a class and its arguments. Those that know no agent get -javaagent, the others the library.

    `launcher` gives the start of the command, from the JVM's temp folder.
    """

    def __init__(
        self,
        folder: Path,
        classes: Path,
        main: str,
        *,
        options: Sequence[str] = (),
        jdk: int | None = None,
        env: Mapping[str, str] | None = None,
        with_agent: bool = True,
        launcher: Callable[[Path], Sequence[str]] = lambda temp: (),
        **settings: object,
    ) -> None:
        self.temp = folder / "temp"
        self.temp.mkdir(parents=True)
        name, *arguments = main.split()
        plain = name in ("Plain", "Redeploy", "Strain") or main == "LateSettings"
        command = [
            *launcher(self.temp),
            java(jdk),
            *jvm.QUICK_START,
            *EXACT_FRAMES,
            *(["--enable-native-access=ALL-UNNAMED"] if jdk and jdk >= 24 else []),
            f"-Djava.io.tmpdir={self.temp}",
            *options,
            *([f"-javaagent:{paths.agent_jar()}"] if plain and with_agent else []),
            *as_properties({"startup_grace": "0", **settings}),
            *("-cp", _class_path(classes, *([] if plain else library_jars()))),
            name if name == "AllocationGuard" else f"workloads.{name}",
            *arguments,
        ]
        super().__init__("jvm", command, folder, env)

    def finish(self) -> None:
        """Lets `main` return, and checks that the JVM ends well."""
        (self.folder / "stop").touch()
        assert self.wait(240) == 0, self.log

    def complaints(self) -> list[str]:
        return self.log_lines(r"\[profgate\] (WARN|ERROR)|Exception")

    def wait_for_chunks(self, backend: Backend, count: int = 1) -> list[bytes]:
        """Waits until the backend has taken that many more."""
        before = len(chunks(backend))
        self.wait_for(lambda: len(chunks(backend)) >= before + count, f"{count} chunks", timeout=180)
        return chunks(backend)[before:]


def chunks(backend: Backend) -> list[bytes]:
    return [r.body for r in list(backend.requests) if r.accepted and "/v1/jfr" in r.path]


def query(path: str) -> dict[str, str]:
    return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(path).query))


@dataclasses.dataclass(frozen=True)
class Tag:
    span_id: str = ""
    root_id: str = ""
    open: bool = False
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @staticmethod
    def parse(text: str) -> "Tag":
        ids, _, labels = text.partition("?")
        _, span_id, *root = ids.rstrip("!~+").split("-")
        return Tag(span_id if int(span_id, 16) else "", "".join(root), ids.endswith("+"), query(f"?{labels}"))


@dataclasses.dataclass
class Event:
    chunk: int
    type: str
    thread: int
    start_ns: int
    end_ns: int
    stack: list[str]  # Leaf first.
    fields: dict[str, Any]
    tag: Tag = dataclasses.field(default_factory=Tag)  # For a CPU sample, the innermost activation's.


def read_events(data: Iterable[bytes], classes: Path, folder: Path) -> list[Event]:
    folder.mkdir()
    files = []
    for number, chunk in enumerate(data):
        files.append(folder / f"{number}.jfr")
        files[-1].write_bytes(chunk)
    command: list[str | Path] = ["java", *jvm.QUICK_START, "-cp", classes, "workloads.Dump", *files]
    dump = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment()).stdout
    events = [Event(*json.loads(line)) for line in dump.splitlines()]

    activations = collections.defaultdict(list)
    for event in events:
        if event.type == "profiler.Span":
            event.tag = Tag.parse(event.fields["tag"])
            activations[event.chunk, event.thread].append(event)
    for sample in of_type(events, CPU):
        around = [
            a for a in activations[sample.chunk, sample.thread] if a.start_ns <= sample.start_ns <= a.end_ns
        ]
        if around:
            sample.tag = max(reversed(around), key=lambda a: (a.start_ns, -a.end_ns)).tag
    return events


def of_type(events: Iterable[Event], name: str) -> list[Event]:
    return [event for event in events if event.type == name]


def work_method(stack: Iterable[str]) -> int | None:
    """N, for a stack that is inside Work.methodN."""
    return next((int(frame[-1]) for frame in stack if frame[:-1] == "workloads.Work.method"), None)
