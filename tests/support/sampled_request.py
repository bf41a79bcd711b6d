"""A made-up request: its span, and a small chunk that gives it two inferred spans."""

from support import jfr_writer, otlp

_MS = 10**6

SPAN = otlp.Span(
    "GET /cart",
    "ab" * 16,
    "cd" * 8,
    start_ns=jfr_writer.START_NS + 1000 * _MS,
    end_ns=jfr_writer.START_NS + 1400 * _MS,
)
INFERRED_NAMES = {"Shop#load", "Shop#price"}


def _chunk() -> bytes:
    chunk = jfr_writer.Chunk().settings(event="cpu", interval=20 * _MS)
    for step in range(20):
        leaf = "com.example.Shop.load" if step < 10 else "com.example.Shop.price"
        chunk.sample("com.example.Shop.handle", leaf, startTime=(1010 + 20 * step) * _MS)
    chunk.event("Span", startTime=1000 * _MS, duration=400 * _MS, tag=f"{SPAN.trace_id}-{SPAN.span_id}")
    return bytes(chunk)


CHUNK = _chunk()
CPU_NS = 400 * _MS
