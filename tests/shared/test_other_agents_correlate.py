"""Recordings whose labels have no trace ID. Their spans are lost, so each is made up around its samples."""

import collections

import pytest

from support import otlp, paths
from support.recordings import Recording

MARGIN_NS = 10**7
TRACE_ID = "ab" * 16


@pytest.mark.parametrize(
    ("name", "own_code"), [("datadog-lz4.jfr", "movies."), ("pyroscope-span-ids.jfr.gz", "")]
)
def test_samples_take_their_trace_id_from_the_span(gateway, backend, profgate, name, own_code):
    recording = Recording(paths.SHARED / "recordings" / "public" / name)
    plain = otlp.samples_of(
        [otlp.ProfilesRequest.FromString(profgate("convert", recording.path, "--format", "otlp").stdout)]
    )
    times = collections.defaultdict(list)
    for sample in plain:
        if sample.span_id:
            times[sample.span_id] += sample.timestamps
    spans = [
        otlp.Span(
            trace_id=TRACE_ID, span_id=span_id, start_ns=min(seen) - MARGIN_NS, end_ns=max(seen) + MARGIN_NS
        )
        for span_id, seen in times.items()
    ]
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors={"correlate": {"wait": "10m"}})

    assert spans and gate.post_spans(spans).ok and gate.post_jfr(recording.data, {"service.name": "shop"}).ok
    gate.stop()

    linked = {(sample.trace_id, sample.span_id) for sample in backend.samples() if sample.span_id}
    print(
        len(spans),
        collections.Counter(
            (s.name, s.attributes["code.stacktrace"]) for s in backend.spans() if s.inferred
        ).most_common(12),
    )
    assert linked == {(span.trace_id, span.span_id) for span in spans}
    for span in filter(lambda span: span.inferred, backend.spans()):
        assert all(
            line.startswith(f"at {own_code}") for line in span.attributes["code.stacktrace"].splitlines()
        )
