"""Draws a trace as text."""

from collections.abc import Iterator

from support.otlp import Span

BAR_WIDTH = 48


def in_tree_order(spans: list[Span], parent_id: str = "", depth: int = 0) -> Iterator[tuple[int, Span]]:
    for span in sorted((s for s in spans if s.parent_id == parent_id), key=lambda s: s.start_ns):
        yield depth, span
        yield from in_tree_order(spans, span.span_id, depth + 1)


def waterfall(trace: list[Span]) -> str:
    """One line a span. A real span's bar is solid, an inferred span's is shaded."""
    rows = [("  " * depth + span.name, span) for depth, span in in_tree_order(trace)]
    start = min(span.start_ns for span in trace)
    ns_per_cell = (max(span.end_ns for span in trace) - start) / BAR_WIDTH
    name_width = max(len(name) for name, _ in rows)
    lines = []
    for name, span in rows:
        first, last = (round((time - start) / ns_per_cell) for time in (span.start_ns, span.end_ns))
        bar = " " * first + ("░" if span.inferred else "█") * max(1, last - first)
        lines.append(f"{name:{name_width}} {span.duration_ns / 1e6:6.0f} ms  {bar}")
    return "\n".join(lines)


def describe_trace(trace: list[Span]) -> str:
    heading = f"The slowest trace, {trace[0].trace_id} (█ real span, ░ inferred by profgate):"
    return f"\n{heading}\n\n{waterfall(trace)}"
