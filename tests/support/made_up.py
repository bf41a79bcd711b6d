"""Samples and times that are made up to be exact."""

from typing import Any

from support import otlp

MS = 10**6
START = 1_700_000_000 * 10**9


def sample(
    leaf: str,
    at_ms: int = 0,
    span: otlp.Span | None = None,
    resource: dict[str, Any] = otlp.RESOURCE,
    value: int = 1,
    start: int = START,
    **attributes: Any,
) -> otlp.Sample:
    """A wall sample. An underscore in an attribute's name stands for a dot."""
    trace_id, span_id = (span.trace_id, span.span_id) if span else ("", "")
    named = {key.replace("_", "."): each for key, each in attributes.items()}
    times = (start + at_ms * MS,)
    return otlp.Sample(
        "wall", "nanoseconds", ("main", leaf), value, times, named, trace_id, span_id, resource
    )


def during(from_ms: int, to_ms: int) -> dict[str, int]:
    return {"start_ns": START + from_ms * MS, "end_ns": START + to_ms * MS}
