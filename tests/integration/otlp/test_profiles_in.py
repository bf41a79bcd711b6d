"""OTLP profiles from other senders, in a running gateway."""

import pytest

from support import otlp
from support.exporting import Row, profiles_request
from support.pyroscope_wire import field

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


@pytest.mark.parametrize(
    ("sample", "attributes"),
    [
        (field(4, 70), {}),
        (field(2, 1) + field(4, 70), {"thread.name": "main"}),
        (field(2, 70) + field(3, 1), {"thread.name": "main"}),
    ],
    ids=["current", "current with a thread", "older with a thread"],
)
def test_numbers_that_are_not_packed_are_read_as_async_profiler_means_them(profgate, sample, attributes):
    request = profiles_request([Row(["work"], 1, {"thread.name": "main"})])
    [profile] = request.resource_profiles[0].scope_profiles[0].profiles
    del profile.samples[:]
    group = field(2, field(2, profile.SerializeToString() + field(2, field(1, 1) + sample)))
    body = field(1, group) + field(2, request.dictionary.SerializeToString())

    run = profgate("convert", "-", "--format", "otlp", stdin=body)

    [read] = otlp.samples_of([otlp.ProfilesRequest.FromString(run.stdout)])
    assert (read.stack, read.value, read.attributes) == (("work",), 70, attributes)
