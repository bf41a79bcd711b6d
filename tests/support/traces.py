"""Questions about whole traces."""

from collections.abc import Iterable, Iterator

from support.otlp import Span


class Forest:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = list(spans)
        self.by_id = {span.span_id: span for span in self.spans}

    def named(self, name: str) -> list[Span]:
        return [span for span in self.spans if span.name == name]

    def ancestors(self, span: Span) -> Iterator[Span]:
        for _ in self.spans:
            if not span.parent_id:
                return
            span = self.by_id[span.parent_id]
            yield span
        raise AssertionError(f"{span.name} is its own ancestor")

    def real_parent(self, span: Span) -> Span | None:
        return next((ancestor for ancestor in self.ancestors(span) if not ancestor.inferred), None)

    def assert_valid(self) -> None:
        """No span is doubled or orphaned, and each inferred one lies inside its parent."""
        assert len(self.by_id) == len(self.spans), "a span left twice"
        for span in self.spans:
            assert not span.parent_id or span.parent_id in self.by_id, f"no parent was sent for {span}"
            assert all(ancestor.trace_id == span.trace_id for ancestor in self.ancestors(span)), span
            if span.inferred:
                parent = self.by_id[span.parent_id]
                assert parent.start_ns <= span.start_ns < span.end_ns <= parent.end_ns, (span, parent)
