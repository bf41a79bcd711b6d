"""Recordings whose labels have no trace ID. Their spans are lost, so each is made up around its samples."""

import collections

import pytest

from support import otlp, paths
from support.recordings import Recording

MARGIN_NS = 10**7
TRACE_ID = "ab" * 16


@pytest.mark.parametrize("name", ["datadog-lz4.jfr", "pyroscope-span-ids.jfr.gz"])
def test_samples_take_their_trace_id_from_the_span(gateway, backend, profgate, name):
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
    assert linked == {(TRACE_ID, span_id) for span_id in times}
