"""OTLP profiles from other senders, in a running gateway."""

from support import otlp

SECOND = 10**9


def test_a_sample_that_stands_for_billions_costs_no_more_than_one(gateway, backend):
    gate = gateway(processors={"correlate": {"wait": "1h"}}, exporters={"otlp_http": backend.exporter})
    span = otlp.Span(kind=2, start_ns=100 * SECOND, end_ns=101 * SECOND)
    request = otlp.ProfilesRequest(
        dictionary={
            "string_table": ["", "wall", "nanoseconds", "a.B.run"],
            "function_table": [{}, {"name_strindex": 3}],
            "location_table": [{}, {"lines": [{"function_index": 1}]}],
            "stack_table": [{}, {"location_indices": [1]}],
            "link_table": [
                {},
                {"trace_id": bytes.fromhex(span.trace_id), "span_id": bytes.fromhex(span.span_id)},
            ],
        }
    )
    wall = {"type_strindex": 1, "unit_strindex": 2}
    sample = {
        "stack_index": 1,
        "link_index": 1,
        "values": [2**62],
        "timestamps_unix_nano": [span.start_ns + 1],
    }
    group = request.resource_profiles.add(resource={"attributes": otlp.key_values(otlp.RESOURCE)})
    group.scope_profiles.add().profiles.add(
        sample_type=wall,
        period_type=wall,
        period=1,
        time_unix_nano=99 * SECOND,
        duration_nano=9 * SECOND,
        samples=[sample],
    )

    assert gate.post_otlp(request).ok
    assert gate.post_spans([span]).ok
    assert gate.stop() == 0

    assert [(s.value, s.span_id) for s in backend.samples()] == [(2**62, span.span_id)]
    assert span.span_id in {s.span_id for s in backend.spans()}
