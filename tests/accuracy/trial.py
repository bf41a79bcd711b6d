"""Runs one workload under the agent, and reads its amounts wherever a user can see them."""

import collections
import dataclasses
import subprocess
from pathlib import Path

from accuracy.workloads import Amount, Workload
from support import jvm, net, otlp, paths
from support.gateway import Gateway, build_config, run_profgate
from support.process import Process, environment
from support.totals import collapsed_total

TOLERANCE = 0.1
TOLD_TOLERANCE = 0.5
_SOURCES = paths.ROOT / "tests/workloads"
_DEFAULT_INTERVALS_MS = {"cpu": 10, "wall": 20}
_HEARD_TYPES = ("cpu", "wall", "alloc", "lock")


def _libraries() -> list[Path]:
    return [paths.agent_jar(), *(paths.jar(f"opentelemetry-{n}") for n in ("api", "context", "common"))]


def _class_path(*parts: Path) -> str:
    return ":".join(map(str, [*parts, *_libraries()]))


def compile_programs(classes: Path, with_service: bool) -> Path:
    def javac(name: str, release: int, *libraries: Path) -> None:
        options = ["--release", str(release), "-Xlint:all,-options,-classfile,-path,-processing", "-Werror"]
        command = ["javac", "-J-XX:TieredStopAtLevel=1", *options, "-cp", _class_path(classes, *libraries)]
        sources = (_SOURCES / name).rglob("*.java")
        subprocess.run([*command, "-parameters", "-d", classes, *sources], check=True, env=environment())

    javac("measured", 8)
    if with_service:
        javac("service", 17, paths.spring() / "*")
    return classes


@dataclasses.dataclass(frozen=True)
class Reading:
    """Shown over true, in each place that shows the amount."""

    ratios: dict[str, float]
    is_lower_bound: bool  # Both `convert` and `query` say so.
    is_told: bool  # The agent's log names a limit that affects it.

    @property
    def worst(self) -> float:
        return max(self.ratios.values(), key=lambda ratio: abs(ratio - 1))

    @property
    def is_true(self) -> bool:
        return abs(self.worst - 1) <= TOLERANCE

    @property
    def is_honest_lower_bound(self) -> bool:
        return self.is_lower_bound and max(self.ratios.values()) <= 1 + TOLERANCE

    @property
    def is_within_told_limit(self) -> bool:
        return self.is_told and abs(self.worst - 1) <= TOLD_TOLERANCE


class Program(Process):
    """A workload that has run to its end, with default settings but for these and its own."""

    def __init__(
        self, folder: Path, classes: Path, workload: Workload, jdk: int, spans_url: str, **settings: str
    ) -> None:
        super().__init__("jvm", _command(classes, workload, jdk, spans_url, settings), folder)
        try:
            assert self.wait(workload.seconds + 240) == 0, self.log
        finally:
            self.kill()
        lines = map(str.split, self.log_lines("^(true|heard) "))
        self._printed = {tuple(words[:3]): int(words[3]) for words in lines}

    def true(self, amount: Amount) -> int:
        return self._printed["true", amount.measured_as or amount.type, amount.method]

    def heard(self, amount: Amount) -> int:
        return self._printed.get(("heard", amount.type, amount.method), 0)


class Trial:
    """One run of a workload, into a gateway that keeps its data in every form."""

    def __init__(self, folder: Path, classes: Path, workload: Workload, engine: str, jdk: int) -> None:
        self.folder = folder
        self.workload = workload
        gate = Gateway(folder, _gateway_config())
        try:
            self.program = Program(
                folder, classes, workload, jdk, gate.url("otlp.grpc"), endpoint=gate.url("jfr"), engine=engine
            )
        finally:
            gate.close()
        self._attributes: collections.Counter[tuple[str, str]] = collections.Counter()
        for span in otlp.JsonLines(folder / "traces.json").spans():
            for key, value in span.attributes.items():
                if key.startswith("profgate.") and isinstance(value, int | float):
                    self._attributes[span.name, key] += round(value * (1e6 if key.endswith("_ms") else 1))

    @property
    def recording(self) -> Path:
        return next((self.folder / "chunks").rglob("*.jfr"))

    def shown(self, kind: str, method: str, *source: str | Path) -> tuple[int, bool]:
        """A command's total for a method, and whether it calls that a lower bound."""
        selection = ("--type", kind, "--include", f"com.example.*.{method}", "--format", "collapsed")
        run = run_profgate(*source, *selection)
        assert run.returncode == 0 or b"no sample matches" in run.stderr, run.stderr.decode()
        return collapsed_total(run.stdout), b"lower bound" in run.stderr

    def read(self, amount: Amount) -> Reading:
        converted, convert_warns = self.shown(amount.type, amount.method, "convert", self.recording)
        stored, query_warns = self.shown(amount.type, amount.method, "query", "--store", self.folder / "db")
        shown = {"convert": converted, "store": stored}
        # In OTLP, a level is one profile among others, which `convert` would add up.
        if not amount.type.endswith("live"):
            shown["gateway"], _ = self.shown(amount.type, amount.method, "convert", self.folder / "otlp.json")
        if amount.attribute:
            shown["spans"] = self._attributes[amount.method, amount.attribute]
        if amount.type in _HEARD_TYPES:
            shown["listener"] = self.program.heard(amount) * self._unit(amount)
        true = self.program.true(amount)
        ratios = {place: total / true for place, total in shown.items()}
        is_told = bool(amount.limit) and amount.limit in self.program.log
        return Reading(ratios, convert_warns and query_warns, is_told)

    def _unit(self, amount: Amount) -> int:
        """Listeners count time in intervals."""
        if amount.type not in _DEFAULT_INTERVALS_MS:
            return 1
        chosen = self.workload.settings.get(f"{amount.type}.interval")
        return 10**6 * (int(chosen.removesuffix("ms")) if chosen else _DEFAULT_INTERVALS_MS[amount.type])


def _gateway_config() -> dict[str, object]:
    correlated = {"processors": ["correlate"]}
    return build_config(
        receivers={"jfr": {"native_leaks": True}, "otlp": {}},
        processors={"correlate": {}},
        exporters={
            "store": {"path": "db"},
            "file/profiles": {"path": "otlp.json"},
            "file/traces": {"path": "traces.json"},
            "file/chunks": {"path": "chunks", "format": "jfr"},
        },
        pipelines={
            "profiles": {"receivers": ["jfr"], **correlated, "exporters": ["store", "file/profiles"]},
            "profiles/chunks": {"receivers": ["jfr"], "exporters": ["file/chunks"]},
            "traces": {"receivers": ["otlp"], **correlated, "exporters": ["file/traces"]},
        },
    )


def _command(
    classes: Path, workload: Workload, jdk: int, spans_url: str, settings: dict[str, str]
) -> list[str | Path]:
    options = [f"-Dprofgate.{key}={value}" for key, value in {**settings, **workload.settings}.items()]
    # Before JDK 25, the JIT's debug data gives part of an inlined loop to the methods inlined beside it.
    options += ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,com/example/measured/Work.compute"]
    if workload.has_spans:
        options += jvm.opentelemetry_options(spans_url, service=workload.name)
        options += [f"-Dotel.javaagent.extensions={paths.agent_jar()}"]
    program = ["-cp", _class_path(classes), "com.example.measured.Main", workload.program or workload.name]
    arguments = [str(workload.seconds)]
    if workload.name == "service":
        options += ["-Dotel.instrumentation.common.default-enabled=true"]
        libraries = _class_path(classes, _SOURCES / "service", paths.spring() / "*")
        program = ["-cp", libraries, "com.example.service.Service"]
        arguments += [f"--server.port={net.free_port()}"]
    return [paths.jdk(jdk) / "bin/java" if jdk != 17 else "java", *options, *program, *arguments]
