"""Runs tests/workloads/timed, and scores inferred spans and links against what it really did."""

import collections
import dataclasses
import json
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from support import jvm, paths
from support.otlp import Received, Sample, Span
from support.process import Process
from support.waiting import wait_for

WALL_INTERVAL_NS = 20_000_000
_OWNER = "com.example.timed.Orders"


@dataclasses.dataclass(frozen=True)
class Timed:
    """A real span, or a call. A call's `parent_id` is the span that was active in it."""

    name: str
    trace_id: str
    span_id: str
    parent_id: str
    thread: str
    start_ns: int
    end_ns: int

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclasses.dataclass
class Truth:
    spans: dict[str, Timed]
    calls: list[Timed]

    def wait_for_spans(self, output: Received) -> None:
        wait_for(lambda: self.spans.keys() <= {span.span_id for span in output.spans()}, "every real span")

    def wait_for_score(self, output: Received) -> "Score":
        """Scores a running gateway, once its spans and samples have reached the end of the last order."""
        self.wait_for_spans(output)
        end_ns = max(span.end_ns for span in self.spans.values())
        wait_for(lambda: any(max(s.timestamps, default=0) > end_ns for s in output.samples()), "the samples")
        return Score(self, output.spans(), output.samples())


class Orders(Process):
    def __init__(self, folder: Path, options: Sequence[str], orders: int, java: str | Path = "java") -> None:
        api = ":".join(str(paths.jar(f"opentelemetry-{part}")) for part in ("api", "context", "common"))
        sources = (paths.ROOT / "tests/workloads/timed").rglob("*.java")
        subprocess.run(["javac", "-Xlint:all", "-Werror", "-cp", api, "-d", folder, *sources], check=True)
        command = [java, *jvm.QUICK_START, *options, "-cp", f"{api}:.", _OWNER, str(orders)]
        super().__init__("orders", command, folder)

    def wait_until_ready(self) -> None:
        self.wait_for(lambda: self.log_lines("^warm$"), "the warm-up", timeout=180)

    def run(self) -> Truth:
        """Serves the orders. The JVM then lives on."""
        (self.folder / "go").touch()
        self.wait_for(lambda: self.log_lines("^done$"), "the last order", timeout=180)
        found = json.loads((self.folder / "truth.json").read_text())
        return Truth({s["span_id"]: Timed(**s) for s in found["spans"]}, [Timed(**c) for c in found["calls"]])


def _overlap(one: Span | Timed, other: Span | Timed) -> int:
    if one.trace_id != other.trace_id:
        return 0
    return max(0, min(one.end_ns, other.end_ns) - max(one.start_ns, other.start_ns))


def _coincide(one: Span | Timed, other: Span | Timed, share: float) -> bool:
    return _overlap(one, other) >= share * max(one.duration_ns, other.duration_ns)


def _stands_for(span: Span, call: Timed) -> bool:
    """One span stands for a whole chain of frames; the others are in its stack trace."""
    frames = span.attributes.get("code.stacktrace", "")
    return span.name == f"Orders#{call.name}" or f"{_OWNER}.{call.name}(" in frames


def _share(outcomes: Iterable[object]) -> float:
    return statistics.fmean(map(bool, outcomes))


class Score:
    """Judges the spans and samples that left, for the traces that the truth knows."""

    def __init__(self, truth: Truth, spans: Iterable[Span], samples: Iterable[Sample] = ()) -> None:
        traces = {span.trace_id for span in truth.spans.values()}
        self._truth = truth
        self.spans = [span for span in spans if span.trace_id in traces]
        self.inferred = [span for span in self.spans if span.inferred]
        self._by_id = {span.span_id: span for span in self.spans}
        self._linked_ns: collections.Counter[str] = collections.Counter()
        for sample in samples:
            if sample.type == "wall" and sample.trace_id in traces:
                self._linked_ns[sample.span_id] += sample.value
        self.matches = {call: self._spans_for(call) for call in truth.calls if self._is_wanted(call)}

    def _is_wanted(self, call: Timed) -> bool:
        """Long enough to be sampled well, and not just another name for a real span."""
        spans = self._truth.spans.values()
        repeats = any(span.thread == call.thread and _coincide(span, call, 0.85) for span in spans)
        return call.duration_ns >= 5 * WALL_INTERVAL_NS and not repeats

    def _spans_for(self, call: Timed) -> list[Span]:
        calls = (span for span in self.inferred if "profgate.wait" not in span.attributes)
        return [span for span in calls if _coincide(span, call, 0.5) and _stands_for(span, call)]

    @property
    def missed(self) -> list[Timed]:
        return [call for call, spans in self.matches.items() if not spans]

    @property
    def invented(self) -> list[Span]:
        def happened(span: Span) -> bool:
            in_a_call = (_stands_for(span, c) and _overlap(span, c) * 2 >= span.duration_ns for c in calls)
            return any(in_a_call) or any(_coincide(span, real, 0.85) for real in self._truth.spans.values())

        calls = self._truth.calls
        return [span for span in self.inferred if not happened(span)]

    @property
    def recall(self) -> float:
        return 1 - len(self.missed) / len(self.matches)

    @property
    def precision(self) -> float:
        return 1 - len(self.invented) / len(self.inferred)

    @property
    def edge_error(self) -> float:
        """The median distance of an inferred start or end from the true one, in sampling intervals."""
        pairs = [(call, span) for call, spans in self.matches.items() for span in spans]
        errors = [abs(e) for c, s in pairs for e in (s.start_ns - c.start_ns, s.end_ns - c.end_ns)]
        return statistics.median(errors) / WALL_INTERVAL_NS

    @property
    def reparented(self) -> float:
        """The share of the real spans made inside a call whose parent is now that call's span."""
        return _share(
            _stands_for(self._by_id[self._by_id[span.span_id].parent_id], call)
            for span in self._truth.spans.values()
            for call in self._truth.calls
            if (call.parent_id, call.thread) == (span.parent_id, span.thread)
            and self._is_wanted(call)
            and _overlap(call, span) == span.duration_ns
        )

    def _true_ns(self) -> collections.Counter[str]:
        """For each span, the time for which it was the innermost on some thread."""
        spans = self._truth.spans
        own = collections.Counter({span_id: span.duration_ns for span_id, span in spans.items()})
        for span in spans.values():
            if span.parent_id and spans[span.parent_id].thread == span.thread:
                own[span.parent_id] -= span.duration_ns
        for call in self._truth.calls:
            if call.name == "printReceipt":
                own[call.parent_id] += call.duration_ns
        return own

    @property
    def linked_time(self) -> float:
        """Wall time that samples link to spans, over the spans' true time."""
        return self._linked_ns.total() / self._true_ns().total()

    @property
    def mislinked_time(self) -> float:
        """The share of the linked time that went to the wrong span."""
        true_ns, scale = self._true_ns(), self.linked_time
        errors = (abs(self._linked_ns[key] - scale * true_ns[key]) for key in true_ns | self._linked_ns)
        return sum(errors) / self._linked_ns.total()

    def __str__(self) -> str:
        text = f"recall {self.recall:.3f} of {len(self.matches)} calls"
        text += f", precision {self.precision:.3f} of {len(self.inferred)} spans"
        text += f", edge error {self.edge_error:.2f} intervals, re-parented {self.reparented:.2f}"
        if self._linked_ns:
            text += f", linked time {self.linked_time:.3f}, mislinked {self.mislinked_time:.3f}"
        return text
