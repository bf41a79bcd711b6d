"""OTLP profiles in the shapes that Pyroscope, Elastic and another gateway need."""

import collections
import time

import pytest

from support import elastic, jfr_writer, otlp, peers, recordings
from support.exporting import FAILED_SAMPLES, QUICK_RETRY, SENT_SAMPLES, Row, profiles_request

QUEUED = "otelcol_exporter_queue_size"


def totals_by_type(pyroscope):
    sums = collections.Counter()
    for type_id, total in pyroscope.totals().items():
        sums[type_id.split(":")[1]] += total
    return dict(sums)


def drain(gate):
    gate.wait_for_metric(SENT_SAMPLES)
    gate.wait_for(lambda: gate.metric(QUEUED) == 0, "empty queues")
    assert gate.metric(FAILED_SAMPLES) == 0


def assert_nothing_lost(pyroscope):
    assert not pyroscope.losses() and {refusal["status"] for refusal in pyroscope.refused()} <= {429}


def recorded_totals(profgate, jfr):
    converted = profgate("convert", "-", "--format", "otlp", stdin=jfr).stdout
    return otlp.totals(otlp.samples_of([otlp.ProfilesRequest.FromString(converted)]))


@pytest.mark.parametrize("exporter", ["otlp_http", "otlp_grpc"])
def test_pyroscope_takes_the_default_shape_with_right_totals(gateway, profgate, start_peer, exporter):
    # The limit is raised since all the recordings come at once.
    pyroscope = start_peer(peers.Pyroscope, limit_scale=20, totals_only=True)
    gate = gateway(exporters={exporter: {"endpoint": pyroscope.url, "timeout": "60s"}})
    expected = collections.Counter()

    for name in recordings.intact_names():
        jfr = recordings.recording(name).recent()
        assert gate.post_jfr(jfr, {"service.name": name}).ok
        expected.update(recorded_totals(profgate, jfr))

    drain(gate)
    assert totals_by_type(pyroscope) == expected and len(expected) > 8
    assert_nothing_lost(pyroscope)


@pytest.mark.parametrize("onward", ["otlp_http", "otlp_grpc"])
def test_pyroscope_takes_it_through_a_collector(gateway, profgate, collector, pyroscope, recording, onward):
    settings = {"endpoint": pyroscope.url, "tls": {"insecure": True}}
    gate = gateway(exporters={"otlp_http": {"endpoint": collector(exporters={onward: settings}).url}})
    jfr = recording("ap45-spans").recent()
    expected = recorded_totals(profgate, jfr)

    assert gate.post_jfr(jfr, otlp.RESOURCE | {"process.pid": "7"}).ok

    gate.wait_for(lambda: totals_by_type(pyroscope) == expected, "all of the recording")
    assert {profile["labels"]["service_name"] for profile in pyroscope.accepted()} == {"shop"}
    assert not pyroscope.refused() and not pyroscope.losses()


@pytest.mark.parametrize(("count", "depth"), [(16_500, 2), (6000, 250)], ids=["many samples", "deep stacks"])
def test_profiles_past_pyroscopes_limits_are_split_and_outlast_its_rate_limit(
    gateway, pyroscope, count, depth
):
    trunk = [f"t{n}" for n in range(depth - 2)]
    request = profiles_request(Row([*trunk, f"a{n // 200}", f"b{n % 200}"], 3) for n in range(count))
    profiles = request.resource_profiles[0].scope_profiles[0].profiles
    second = profiles.add()
    second.CopyFrom(profiles[0])
    second.sample_type.type_strindex = len(request.dictionary.string_table)
    request.dictionary.string_table.append("wall")
    gate = gateway(exporters={"otlp_http": {"endpoint": pyroscope.url, "timeout": "60s", **QUICK_RETRY}})

    assert gate.post_otlp(request).ok

    drain(gate)
    assert totals_by_type(pyroscope) == {"cpu": 3 * count, "wall": 3 * count}
    assert_nothing_lost(pyroscope)


def test_resource_is_cut_to_pyroscopes_limits_on_labels(gateway, pyroscope):
    resource = {"telemetry.sdk.name": "otel", "service.name": "shop", "host.name": "h", "note": "é" * 2000}
    resource |= {f"team.key{n}": n for n in range(30)} | {"service.version": "7"}
    gate = gateway(exporters={"otlp_http": {"endpoint": pyroscope.url}})

    assert gate.post_otlp(profiles_request([Row(["main"], 5, {"thread.name": "t", "a": "b"})], resource)).ok

    drain(gate)
    [profile] = pyroscope.accepted()
    assert profile["labels"].items() >= {"host_name": "h", "service_version": "7", "note": "é" * 1024}.items()
    assert "telemetry_sdk_name" not in profile["labels"]
    gate.wait_for_log("without some resource attributes")


@pytest.mark.parametrize(
    ("sample_type", "period_type", "type_id"),
    [
        (("malloc_bytes", "bytes"), ("", ""), "malloc_bytes:malloc_bytes:bytes:malloc_bytes:event"),
        (("samples", "count"), ("cpu", "nanoseconds"), "samples:samples:count:samples:event"),
        (("off_cpu", "nanoseconds"), ("", ""), "off_cpu:off_cpu:nanoseconds::"),
    ],
)
def test_profile_with_no_period_keeps_its_unit_and_total(
    gateway, pyroscope, sample_type, period_type, type_id
):
    gate = gateway(exporters={"otlp_http": {"endpoint": pyroscope.url}})

    assert gate.post_otlp(profiles_request([Row(["main"], 5)], otlp.RESOURCE, sample_type, period_type)).ok

    drain(gate)
    assert pyroscope.totals() == {type_id: 5}


def test_second_gateway_gives_pyroscope_the_type_ids_of_the_first(gateway, start_peer, recording):
    direct, relayed = start_peer(peers.Pyroscope), start_peer(peers.Pyroscope)
    second = gateway(exporters={"pyroscope": {"endpoint": relayed.url}})
    exporters = {"pyroscope": {"endpoint": direct.url}, "otlp_http": {"endpoint": second.url("otlp.http")}}
    first = gateway(exporters=exporters)

    assert first.post_jfr(recording("ap45-native").recent()).ok

    assert first.stop() == 0 and second.stop() == 0
    assert relayed.totals().keys() == direct.totals().keys() >= {"memory:malloc_bytes:bytes::"}


@pytest.fixture
def exported(gateway, backend):
    """Gives the requests that a chunk or an OTLP request leaves as."""

    def send(data, **settings):
        send.gate = gate = gateway(exporters={"otlp_http": backend.exporter | settings})
        assert (gate.post_jfr(data) if isinstance(data, bytes) else gate.post_otlp(data)).ok
        assert gate.stop() == 0
        return backend.profile_requests()

    return send


def test_elastic_shape_has_the_cpu_time_and_says_what_it_leaves_out(exported, profgate, recording):
    jfr = recording("ap45-spans").data

    requests = exported(jfr, profile_shape="elastic")

    shown = sum(elastic.cpu_ns_by_leaf(requests).values())
    assert shown == pytest.approx(recorded_totals(profgate, jfr)["cpu"], rel=0.01)
    assert exported.gate.log_lines("dropped .* only CPU profiles")


@pytest.mark.parametrize("period_ns", [0, 3 * 10**6, 300 * 10**6, 2 * 10**9])
def test_elastic_shape_suits_sums_with_no_timestamps_and_frames_with_no_type(exported, period_ns):
    request = profiles_request([Row(["main", "long"], 60 * 10**9), *[Row(["main", "brief"], 10**6)] * 6000])
    request.resource_profiles[0].scope_profiles[0].profiles[0].period = period_ns

    shown = elastic.cpu_ns_by_leaf(exported(request, profile_shape="elastic"))

    assert shown == pytest.approx({"long": 60 * 10**9, "brief": 6 * 10**9}, rel=0.01)


def test_elastic_shape_refuses_more_time_than_it_can_list(exported):
    assert exported(profiles_request([Row(["main"], 2**62)]), profile_shape="elastic") == []
    assert exported.gate.log_lines("dropped 1 .* too much for the elastic shape")


def test_counted_cpu_samples_keep_their_timestamps_by_default(exported):
    request = profiles_request([Row(["main"])], sample_type=("samples", "count"), time_ns=10**18)
    [profile] = request.resource_profiles[0].scope_profiles[0].profiles
    profile.period, profile.samples[0].values[:] = 10**7, []
    profile.samples[0].timestamps_unix_nano[:] = [10**18, 10**18 + 5]

    [sent] = exported(request)

    [sample] = sent.resource_profiles[0].scope_profiles[0].profiles[0].samples
    assert (list(sample.values), list(sample.timestamps_unix_nano)) == ([], [10**18, 10**18 + 5])


def test_batched_wall_sample_has_a_timestamp_for_each_of_its_samples(exported):
    chunk = jfr_writer.Chunk().settings(event="wall", interval=10**7)
    chunk.event(
        "WallClockSample", stackTrace=chunk.stack("App.sleep"), state=2, samples=300, timeSpan=299 * 10**7
    )

    [request] = exported(bytes(chunk), profile_shape="timestamps")

    [profile] = request.resource_profiles[0].scope_profiles[0].profiles
    [sample] = profile.samples
    assert list(sample.values) == [10**7] * 300
    assert list(sample.timestamps_unix_nano) == [jfr_writer.START_NS + n * 10**7 for n in range(300)]


def test_every_mapping_has_a_build_id_that_stays_the_same(exported, recording):
    ids = collections.defaultdict(set)
    for request in exported(recording("ap45-spans").data):
        tables = request.dictionary
        for mapping in tables.mapping_table[1:]:
            [attribute] = (tables.attribute_table[index] for index in mapping.attribute_indices)
            assert tables.string_table[attribute.key_strindex] == "process.executable.build_id.gnu"
            ids[tables.string_table[mapping.filename_strindex]].add(
                bytes.fromhex(attribute.value.string_value)
            )

    assert "libjvm.so" in ids and len(set().union(*ids.values())) == len(ids)


def test_lower_bound_is_marked_in_otlp_pprof_and_pyroscope(gateway, backend, pyroscope):
    request = profiles_request(
        [Row(["main"], 5)], sample_type=("lock", "nanoseconds"), time_ns=time.time_ns()
    )
    tables = request.dictionary
    request.resource_profiles[0].scope_profiles[0].profiles[0].attribute_indices.append(
        len(tables.attribute_table)
    )
    tables.attribute_table.add(key_strindex=len(tables.string_table), value={"bool_value": True})
    tables.string_table.append("profgate.lower_bound")
    exporters = {
        "otlp_http": backend.exporter,
        "pyroscope": {"endpoint": pyroscope.url},
        "file": {"path": "out", "format": "pprof"},
    }
    gate = gateway(
        exporters=exporters,
        pipelines={"profiles": {"receivers": ["jfr", "otlp"], "exporters": list(exporters)}},
    )

    assert gate.post_otlp(request).ok

    assert gate.stop() == 0
    [sent] = backend.profile_requests()
    [index] = sent.resource_profiles[0].scope_profiles[0].profiles[0].attribute_indices
    attribute = sent.dictionary.attribute_table[index]
    assert (
        sent.dictionary.string_table[attribute.key_strindex] == "profgate.lower_bound"
        and attribute.value.bool_value
    )
    assert pyroscope.accepted()[0]["labels"]["profgate_lower_bound"] == "true"
    [pprof] = (gate.folder / "out").rglob("*.pprof")
    assert b"lock is a lower bound: " in pprof.read_bytes()
