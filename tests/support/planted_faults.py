"""Runs tests/workloads/faults, and scores the causes on its spans against what it measured of itself."""

import collections
import dataclasses
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from support import agent_jvm, net, otlp, paths
from support.gateway import Config, Gateway, build_config
from support.process import Process, environment

ROUNDS = ("waits", "monitors", "job", "loops", "work", "pauses", "cores")
VIRTUAL_ROUNDS = (*ROUNDS, "carriers")
# A request is slow if its fault held it up for five samples or more.
SLOW_NS = 100_000_000
_SOURCES = paths.ROOT / "tests/workloads/faults"
_PACKAGE = "com.example.faults."


def _class_path(classes: Path) -> str:
    api = [paths.jar(f"opentelemetry-{name}") for name in ("api", "context", "common")]
    return ":".join(map(str, [classes, _SOURCES, paths.spring() / "*", *api]))


def compile_service(classes: Path) -> Path:
    options = ["--release", "17", "-parameters", "-Xlint:all,-classfile,-path,-processing", "-Werror"]
    command: list[str | Path] = [
        "javac",
        "-J-XX:TieredStopAtLevel=1",
        *options,
        "-cp",
        _class_path(classes),
        "-d",
        classes,
    ]
    subprocess.run([*command, *_SOURCES.rglob("*.java")], check=True, env=environment())
    return classes


@dataclasses.dataclass(frozen=True)
class Fact:
    """A wait of a request, or with the cause "held", the holding of a thing."""

    trace_id: str
    cause: str
    method: str
    thing: str
    start_ns: int
    end_ns: int


class Service(Process):
    """Both agents have their default settings."""

    def __init__(
        self,
        folder: Path,
        classes: Path,
        gate: Gateway,
        *,
        jdk: int,
        virtual: bool,
        rounds: Sequence[str],
        seconds: int,
        launcher: Sequence[str] = (),
    ) -> None:
        command = [
            *launcher,
            agent_jvm.java(jdk if jdk != 17 else None),
            f"-javaagent:{paths.jar('opentelemetry-javaagent')}",
            f"-Dotel.javaagent.extensions={paths.agent_jar()}",
            f"-Dotel.exporter.otlp.endpoint={gate.url('otlp.http')}",
            *("-Dotel.metrics.exporter=none", "-Dotel.logs.exporter=none"),
            # The loops make more spans between two exports than its default queue holds.
            "-Dotel.bsp.max.queue.size=16384",
            f"-Dprofgate.endpoint={gate.url('jfr')}",
            *("-cp", _class_path(classes), f"{_PACKAGE}Faults", str(seconds), ",".join(rounds)),
            f"--server.port={net.free_port()}",
            f"--spring.threads.virtual.enabled={str(virtual).lower()}",
        ]
        super().__init__("faults", command, folder)

    def finish(self) -> list[Fact]:
        try:
            assert self.wait(900) == 0, self.log[-8000:]
        finally:
            self.kill()
        return read_facts(self.folder)


def read_facts(folder: Path) -> list[Fact]:
    rows = (line.split("\t") for line in (folder / "truth.tsv").read_text().splitlines())
    return [
        Fact(trace, cause, method, thing, int(start), int(end))
        for trace, cause, method, thing, start, end in rows
    ]


def gateway_config() -> Config:
    """It keeps the result in files and a store, and its input in `chunks` and `spans.json`."""
    correlated = {"processors": ["correlate"]}
    return build_config(
        processors={"correlate": {}},
        exporters={
            "store": {"path": "store.db"},
            "file/profiles": {"path": "profiles.json"},
            "file/traces": {"path": "traces.json"},
            "file/chunks": {"path": "chunks", "format": "jfr"},
            "file/spans": {"path": "spans.json"},
            "file/metrics": {"path": "metrics.json"},
        },
        pipelines={
            "profiles": {"receivers": ["jfr"], **correlated, "exporters": ["store", "file/profiles"]},
            "traces": {"receivers": ["otlp"], **correlated, "exporters": ["store", "file/traces"]},
            "metrics": {"receivers": ["otlp"], **correlated, "exporters": ["file/metrics"]},
            "profiles/input": {"receivers": ["jfr"], "exporters": ["file/chunks"]},
            "traces/input": {"receivers": ["otlp"], "exporters": ["file/spans"]},
        },
    )


@dataclasses.dataclass
class Tally:
    slow: int = 0
    right: int = 0  # Both the cause and its method.
    right_by_baseline: int = 0  # The method alone, since it names no cause.
    with_party: int = 0  # Of the slow ones, those that waited for a lock, a pool or a queue.
    named: int = 0
    misnamed: int = 0
    time_ms: float = 0
    unknown_ms: float = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(a + b for a, b in zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True))
        )


def _baseline_methods(samples: Iterable[otlp.Sample]) -> dict[str, str]:
    """For each trace, the innermost application method with the most wall time."""
    times: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for sample in samples:
        own = [f.removeprefix(_PACKAGE) for f in sample.stack if f.startswith(_PACKAGE) and "$" not in f]
        if sample.type == "wall" and sample.trace_id and own:
            times[sample.trace_id][own[-1].replace(".", "#")] += sample.value
    return {trace: methods.most_common(1)[0][0] for trace, methods in times.items()}


class Score:
    def __init__(
        self, facts: Sequence[Fact], spans: Iterable[otlp.Span], samples: Iterable[otlp.Sample] = ()
    ):
        self.spans = list(spans)
        self.roots = {span.trace_id: span for span in self.spans if not span.parent_id}
        self.by_fault: dict[str, Tally] = collections.defaultdict(Tally)
        self.mistakes: list[str] = []
        self._holds = [fact for fact in facts if fact.cause == "held"]
        self._baseline = _baseline_methods(samples)
        self.slow = [f for f in facts if f.cause != "held" and f.end_ns - f.start_ns >= SLOW_NS]
        for fact in self.slow:
            self._judge(fact, self.roots[fact.trace_id])

    @property
    def total(self) -> Tally:
        return sum(self.by_fault.values(), Tally())

    def _judge(self, fact: Fact, root: otlp.Span) -> None:
        told = {key.removeprefix("profgate."): value for key, value in root.attributes.items()}
        tally = self.by_fault[root.name.removeprefix("GET /")]
        is_right = (told.get("cause"), told.get("cause.method")) == (fact.cause, fact.method)
        is_named = "cause.by.thread" in told
        is_misnamed = is_named and is_right and not self._did_hold(fact, told)
        has_party = fact.cause in ("lock", "pool", "queue")
        tally.slow += 1
        tally.right += is_right
        tally.right_by_baseline += self._baseline.get(fact.trace_id) == fact.method
        tally.with_party += has_party
        tally.named += has_party and is_right and is_named and not is_misnamed
        tally.misnamed += is_misnamed or (is_named and not is_right and not self._did_hold(fact, told))
        tally.time_ms += root.duration_ns / 1e6
        tally.unknown_ms += told.get("path.unknown_ms", 0) if "cause" in told else root.duration_ns / 1e6
        if not is_right or is_misnamed or (has_party and not is_named):
            waited = f"{(fact.end_ns - fact.start_ns) / 1e6:.0f} of {root.duration_ns / 1e6:.0f} ms"
            self.mistakes.append(f"{root.name} {fact.trace_id} waited {waited}: {told.get('cause.summary')}")

    def _did_hold(self, wait: Fact, told: dict[str, object]) -> bool:
        """The named request must have held that very thing, in that method, during the wait."""
        named = (wait.thing, told.get("cause.by.method"), told.get("cause.by.trace_id", "0" * 32))
        return any(
            (hold.thing, hold.method, hold.trace_id) == named
            and hold.start_ns < wait.end_ns
            and hold.end_ns > wait.start_ns
            for hold in self._holds
        )

    def __str__(self) -> str:
        lines = ["| Fault | Slow | Cause and method | Baseline | Party named | Misnamed | Unknown |"]
        lines.append("| --- " * 7 + "|")
        for name, t in [*sorted(self.by_fault.items()), ("all", self.total)]:
            named = f"{t.named / t.with_party:.1%}" if t.with_party else ""
            shares = f"{t.right / t.slow:.1%} | {t.right_by_baseline / t.slow:.1%} | {named}"
            lines.append(f"| {name} | {t.slow} | {shares} | {t.misnamed} | {t.unknown_ms / t.time_ms:.1%} |")
        return "\n".join(lines)

    def shortfalls(self) -> list[str]:
        total = self.total
        holds = {
            "the cause and method are right for 95%": total.right >= 0.95 * total.slow,
            "the party is named for 90%": total.named >= 0.9 * total.with_party,
            "it is wrong for under 1%": total.misnamed < 0.01 * total.with_party,
            "under 5% of the time is unknown": total.unknown_ms < 0.05 * total.time_ms,
        }
        return [target for target, is_met in holds.items() if not is_met]


def replay(folder: Path, gate: Gateway) -> None:
    """Sends the input of an earlier run to another gateway."""
    requests = otlp.JsonLines(folder / "spans.json").trace_requests()
    resource = otlp.plain(requests[0].resource_spans[0].resource.attributes)
    names = {key: resource[key] for key in ("service.name", "service.instance.id")}
    for request in requests:
        assert gate.post_otlp(request).ok
    assert gate.post_jfr(next((folder / "chunks").rglob("*.jfr")).read_bytes(), names).ok


def run(
    folder: Path, classes: Path, *, jdk: int, virtual: bool, rounds: Sequence[str], seconds: int
) -> Score:
    gate = Gateway(folder, gateway_config())
    try:
        service = Service(folder, classes, gate, jdk=jdk, virtual=virtual, rounds=rounds, seconds=seconds)
        facts = service.finish()
        assert gate.stop() == 0, gate.log
    finally:
        gate.close()
    output = otlp.JsonLines(folder / "traces.json", folder / "profiles.json")
    return Score(facts, output.spans(), output.samples())
