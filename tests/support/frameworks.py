"""The services of tests/workloads/frameworks, and the rows of the manual that say how to start them.

Each service has /order, /compute, /sleep and /downstream, and WebFlux also /block. Each takes a `number`.
The coroutines are under /suspending, and Quarkus's reactive order under /reactive.
"""

import concurrent.futures
import dataclasses
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from support import agent_jvm, jvm, net, otlp, paths
from support.gateway import Gateway
from support.process import Process

OPENTELEMETRY = "OpenTelemetry's agent"
_OWN_TRACING = re.compile(r"BOOT-INF/lib/.*(opentelemetry|micrometer-tracing)")
_NUMBER_BITS = 8


@dataclasses.dataclass(frozen=True)
class Row:
    application: str
    tracer: str
    flags: tuple[str, ...]
    is_dependency: bool

    def __str__(self) -> str:
        way = "dependency" if self.is_dependency else "otel" if self.tracer == OPENTELEMETRY else "own"
        return re.sub(r"\W+", "-", f"{self.application} {way}".lower()).removeprefix("spring-")

    @property
    def build(self) -> str:
        """Its name in `scripts/setup frameworks`."""
        boot = re.match(r"Spring Boot (\d)", self.application)
        kind = next((k for k in ("coroutines", "WebFlux", "MVC") if k in self.application), "")
        return f"boot{boot[1]}-{kind.lower()}" if boot else "quarkus"

    @property
    def jdk(self) -> int | None:
        """None is the system's."""
        if "Boot 4" in self.application:
            return 25
        return 21 if re.search("virtual|Quarkus", self.application) else None

    @property
    def prefix(self) -> str:
        if "coroutines" in self.application:
            return "/suspending"
        return "/reactive" if "reactive" in self.application else ""


def rows() -> list[Row]:
    page = (paths.ROOT / "docs/frameworks.md").read_text()
    dependencies_at = page.index("## As a dependency")
    return [
        Row(match[1], match[2], tuple(match[3].split()), match.start() > dependencies_at)
        for match in re.finditer(r"^\| ([^|]+) \| ([^|]+) \| `(-[^`]+)` \|$", page, re.MULTILINE)
    ]


def row(name: str) -> Row:
    return next(each for each in rows() if str(each) == name)


def repackage(build: str, folder: Path, *, own_tracing: bool, with_agent: bool) -> Path:
    """A copy of a Boot jar, as it would be without Boot's tracing, or with the agent as a dependency."""
    copy = folder / "orders.jar"
    with zipfile.ZipFile(paths.framework(build)) as source, zipfile.ZipFile(copy, "w") as out:
        for entry in source.infolist():
            if own_tracing or not _OWN_TRACING.match(entry.filename):
                out.writestr(entry, source.read(entry))
        if with_agent:
            out.write(paths.agent_jar(), "BOOT-INF/lib/profgate-agent.jar")
    return copy


def trace_id(number: int) -> str:
    return f"0de5{number:028x}"


def order_of(sample: otlp.Sample) -> int | None:
    """The number that the sample's stack spells, if it is inside a step."""
    names = [frame.rpartition(".")[2] for frame in sample.stack if "orders.Steps." in frame.replace("/", ".")]
    bits = "".join({"zero": "0", "one": "1"}.get(name, "") for name in names)
    return int(bits, 2) if len(bits) == _NUMBER_BITS else None


class Service(Process):
    """Runs a row with its flags, to which only this gateway's ports and the service's own are added."""

    def __init__(self, folder: Path, row: Row, gate: Gateway, launch: Sequence[str | Path] = ()) -> None:
        folder.mkdir(parents=True)
        (folder / "profgate-agent.jar").symlink_to(paths.agent_jar())
        port = net.free_port()
        self.url = f"http://127.0.0.1:{port}"
        flags = [
            flag.replace("localhost:4318", gate.addresses["otlp.http"]).replace(
                "localhost:4317", gate.addresses["otlp.grpc"]
            )
            for flag in row.flags
        ]
        flags += [
            f"-Dprofgate.endpoint={gate.url('jfr')}",
            f"-Dserver.port={port}",
            f"-Dquarkus.http.port={port}",
        ]
        if row.tracer == OPENTELEMETRY:
            (folder / "opentelemetry-javaagent.jar").symlink_to(paths.jar("opentelemetry-javaagent"))
            flags += [f"-Dotel.exporter.otlp.endpoint={gate.url('otlp.http')}"]
            flags += ["-Dotel.metrics.exporter=none", "-Dotel.logs.exporter=none"]
        command = [
            agent_jvm.java(row.jdk),
            *jvm.QUICK_START,
            *flags,
            *(launch or ["-jar", _jar_of(row, folder)]),
        ]
        super().__init__("orders", command, folder)

    def wait_until_ready(self) -> None:
        self.wait_for(lambda: self.log_lines("Open for orders|Listening on"), "the start", timeout=180)

    def get(self, path: str, number: int) -> dict[str, int]:
        """A sampled request in the trace of that number. Returns the nanoseconds of its steps."""
        headers = {"traceparent": f"00-{trace_id(number)}-{1:016x}-01"}
        answer = net.get(f"{self.url}{path}?number={number}", headers)
        assert answer.ok, f"{path}: {answer.status} {answer.text}\n{self.log[-4000:]}"
        times: dict[str, int] = answer.json()
        return times

    def get_all(self, path: str, numbers: Iterable[int], clients: int = 4) -> dict[int, dict[str, int]]:
        numbers = list(numbers)
        with concurrent.futures.ThreadPoolExecutor(clients) as pool:
            return dict(zip(numbers, pool.map(lambda number: self.get(path, number), numbers), strict=True))

    def complaints(self) -> list[str]:
        return self.log_lines(r"\[profgate\] (WARN|ERROR)|io\.profgate\.")


def _jar_of(row: Row, folder: Path) -> Path:
    if row.is_dependency or row.tracer == OPENTELEMETRY:
        return repackage(
            row.build, folder, own_tracing=row.tracer != OPENTELEMETRY, with_agent=row.is_dependency
        )
    return paths.framework(row.build)
