"""The pyroscope exporter against the strict stand-in."""

import base64
import json
import time

import pytest

from support import otlp, peers, recordings
from support.exporting import FAILED_SAMPLES, QUICK_RETRY, SENT_SAMPLES, Row, profiles_request
from support.pyroscope_totals import CPU, assert_totals_intact

FIXED = {"__name__": "process_cpu", "__delta__": "false", "service_name": "shop"}


@pytest.fixture
def deliver(gateway, pyroscope):
    """Sends requests through a gateway, and gives what the stand-in has once that has flushed."""

    def send(*requests, headers=None, **settings):
        gate = gateway(exporters={"pyroscope": {"endpoint": pyroscope.url, **QUICK_RETRY, **settings}})
        for request in requests:
            assert gate.post_otlp(request, headers).ok
        gate.wait_for_metric(SENT_SAMPLES, len(otlp.samples_of(requests)))
        assert not pyroscope.losses() and {refusal["status"] for refusal in pyroscope.refused()} <= {429}
        send.gate = gate
        return pyroscope.accepted()

    return send


@pytest.mark.parametrize("name", recordings.intact_names())
def test_recording_is_accepted_with_totals_intact(gateway, pyroscope, backend, recording, name):
    assert_totals_intact(gateway, pyroscope, backend, recording(name).recent())


def test_two_gateways_aggregates_of_one_moment_do_not_hide_each_other(gateway, pyroscope, recording):
    chunk = recording("ap45-spans").recent()
    exporters = {"pyroscope": {"endpoint": pyroscope.url}}

    for instance in "ab":
        gate = gateway(processors={"aggregate": {}}, exporters=exporters)
        assert gate.post_jfr(chunk, {"service.name": "shop", "service.instance.id": instance}).ok
        assert gate.stop() == 0

    assert len({profile["labels"]["profgate_gateway"] for profile in pyroscope.accepted()}) == 2
    assert not pyroscope.losses()


def test_java_profile_has_the_frames_and_labels_that_grafanas_link_needs(gateway, pyroscope, recording):
    gate = gateway(exporters={"pyroscope": {"endpoint": pyroscope.url}})
    recorded = recording("ap45-spans")

    assert gate.post_jfr(recorded.recent(), {"service.name": "shop", "service.namespace": "retail"}).ok

    assert gate.stop() == 0
    profiles = [profile for profile in pyroscope.accepted() if profile["type_ids"] == [CPU]]
    samples = [sample for profile in profiles for sample in profile["samples"]]
    assert profiles[0]["labels"] == FIXED | {"service_namespace": "retail"}
    assert any(sample["stack"][0] == "java/lang/Thread.run" for sample in samples)
    assert {name for sample in samples for name in sample["labels"]} == {"span_id"}
    linked = {sample["labels"]["span_id"] for sample in samples if sample["labels"]}
    assert linked <= {span["span_id"] for span in recorded.truth["spans"]}


def test_only_listed_resource_attributes_become_labels(deliver):
    resource = otlp.RESOURCE | {
        "k8s.pod.name": "shop-1",
        "process.command_line": "java -Dpassword=x",
        "process.pid": 7,
    }

    [profile] = deliver(profiles_request([Row(["main"])], resource))

    assert profile["labels"] == FIXED | {"service_instance_id": "one", "k8s_pod_name": "shop-1"}


def test_label_names_are_legal_and_unique_whatever_arrives(deliver):
    resource = {"service.name": "shop", "service_name": "twice", "a.b": "1", "a_b": "2", "9 größe": 3}
    resource |= {"__name__": "forged", "long": "é" * 2000, "empty": ""}
    attributes = {"a-b": "the series wins", "c.d": "1", "c_d": "2", "__type__": "forged", "wide": "x" * 3000}

    [profile] = deliver(profiles_request([Row(["main"], 1, attributes)], resource), resource_labels=["*"])

    assert profile["labels"] == FIXED | {"a_b": "1", "_9_gr__e": "3", "long": "é" * 1024}
    assert profile["samples"][0]["labels"] in [{"c_d": value, "wide": "x" * 2048} for value in "12"]


def test_labels_past_the_limit_are_left_out_and_the_profile_stays(deliver):
    resource = {"service.name": "shop"} | {f"r{number}": "x" for number in range(20)}
    row = Row(["main"], 5, {f"s{number}": "x" for number in range(120)})

    [profile] = deliver(profiles_request([row], resource), resource_labels=["*"])

    assert len(profile["labels"]) + len(profile["samples"][0]["labels"]) == 30 and profile["totals"] == [5]
    deliver.gate.wait_for_log("left out, past the limit of 30")


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (None, {"team": "red"}),
        ([], {}),
        (["*", "thread.name", "status"], {"team": "red", "thread_name": "worker-1", "status": "200"}),
    ],
)
def test_attributes_with_many_values_become_labels_only_when_named(deliver, listed, expected):
    row = Row(
        ["main"], 1, {"team": "red", "thread.name": "worker-1", "object.class": "byte[]", "status": 200}
    )

    [profile] = deliver(profiles_request([row]), **({} if listed is None else {"sample_labels": listed}))

    assert profile["samples"][0]["labels"] == expected


@pytest.mark.parametrize(("keep_dots", "name"), [(False, "http_route"), (True, "http.route")])
def test_dots_in_label_names_become_underscores_unless_kept(deliver, keep_dots, name):
    request = profiles_request([Row(["main"], 1, {"http.route": "/cart", "__type__": "forged"})])

    [profile] = deliver(request, utf8_label_names=keep_dots)

    assert profile["samples"][0]["labels"] == {name: "/cart"}


@pytest.mark.parametrize(
    ("sample_type", "period_type", "type_id"),
    [
        (("cache-misses", "count"), ("", ""), "cache_misses:cache_misses:count::"),
        (("samples", "count"), ("cpu", "nanoseconds"), "process_cpu:samples:count:cpu:nanoseconds"),
    ],
)
def test_other_profilers_types_get_a_legal_id(deliver, sample_type, period_type, type_id):
    [profile] = deliver(profiles_request([Row(["main"])], sample_type=sample_type, period_type=period_type))

    assert profile["type_ids"] == [type_id]


def test_profile_with_too_many_samples_is_split(deliver):
    rows = [Row([f"a{number // 200}", f"b{number % 200}"], 3) for number in range(16_500)]

    pieces = deliver(profiles_request(rows))

    assert len(pieces) == 2 and sum(piece["totals"][0] for piece in pieces) == 49_500


def test_profile_larger_than_the_servers_burst_is_split_and_outlasts_its_rate_limit(deliver):
    rows = [Row(["main", f"{number:04}" * 1000]) for number in range(800)]

    pieces = deliver(profiles_request(rows))

    assert len(pieces) >= 4 and sum(piece["totals"][0] for piece in pieces) == 800


def test_stack_that_no_request_could_carry_is_dropped_alone(gateway, pyroscope):
    gate = gateway(exporters={"pyroscope": {"endpoint": pyroscope.url, "max_profile_size": "16KiB"}})
    rows = [Row(["before"]), Row([f"{number:04}" * 100 for number in range(100)], 100), Row(["after"])]

    assert gate.post_otlp(profiles_request(rows)).ok

    gate.wait_for_log("one stack alone is larger")
    assert gate.wait_for_metric(SENT_SAMPLES, 2) == 2 and pyroscope.totals() == {CPU: 2}


def test_deep_stack_keeps_its_leaf_under_a_marker(deliver):
    frames = [f"f{number}" for number in range(1500)]

    [profile] = deliver(profiles_request([Row(frames)]))

    assert profile["samples"][0]["stack"] == ["[truncated]", *frames[-999:]]


def test_jvms_that_share_a_series_and_a_millisecond_all_count(deliver):
    now = time.time_ns()
    requests = [
        profiles_request([Row(["main"], n)], {"service.name": "shop", "process.pid": n}, time_ns=now)
        for n in range(1, 6)
    ]

    profiles = deliver(*requests)

    assert sorted(profile["time_ns"] - now for profile in profiles) == [n * 10**6 for n in range(5)]


@pytest.mark.parametrize(
    ("settings", "headers", "tenant", "authorization"),
    [
        ({"tenant_id": "ours", "bearer_token": "t0ken\n"}, None, "ours", "Bearer t0ken"),
        (
            {"tenant_id": "ours", "basic_auth": {"username": "12", "password": "a:b"}, "compression": "none"},
            {"X-Scope-OrgID": "theirs"},
            "theirs",
            f"Basic {base64.b64encode(b'12:a:b').decode()}",
        ),
    ],
)
def test_tenant_and_credentials_are_sent(deliver, settings, headers, tenant, authorization):
    [profile] = deliver(profiles_request([Row(["main"])]), headers=headers, **settings)

    assert (profile["tenant"], profile["authorization"]) == (tenant, authorization)


def test_profile_older_than_the_servers_window_is_counted_and_explained(gateway, pyroscope):
    gate = gateway(exporters={"pyroscope": {"endpoint": pyroscope.url, **QUICK_RETRY}})

    assert gate.post_otlp(profiles_request([Row(["main"])], time_ns=time.time_ns() - 7200 * 10**9)).ok

    gate.wait_for_log("HTTP 400: profile is outside of the ingestion window")
    assert gate.wait_for_metric(FAILED_SAMPLES) == 1 and len(pyroscope.refused()) == 1


def test_busy_or_restarting_server_gets_the_same_bytes_again(gateway, backend):
    limited = json.dumps({"code": "resource_exhausted", "message": "push rate limit (4.0 MiB) exceeded"})
    backend.answer(429, times=1, body=limited.encode())
    backend.answer(500, times=1)
    gate = gateway(exporters={"pyroscope": {"endpoint": f"{backend.url}/prefix", **QUICK_RETRY}})

    assert gate.post_otlp(profiles_request([Row(["main"])])).ok

    gate.wait_for_metric(SENT_SAMPLES)
    gate.wait_for_log("lower max_profile_size.*push rate limit")
    assert len(backend.requests) == 3 and len({request.body for request in backend.requests}) == 1
    assert backend.requests[0].path == "/prefix/push.v1.PusherService/Push"


def one_sample_in_each_of(traces):
    return otlp.profiles_request(
        otlp.Sample(
            "cpu", "nanoseconds", ("main",), 1, (time.time_ns(),), {}, f"{n:032x}", f"{n:016x}", otlp.RESOURCE
        )
        for n in range(1, traces + 1)
    )


@pytest.mark.parametrize("version", ["1.14", "2.0"])
def test_traces_make_no_series_in_an_older_server(gateway, start_peer, version):
    pyroscope = start_peer(peers.Pyroscope, version=version)
    gate = gateway(exporters={"pyroscope": {"endpoint": pyroscope.url}})

    assert gate.post_otlp(one_sample_in_each_of(traces=50)).ok

    gate.wait_for_metric(SENT_SAMPLES, 50)
    assert pyroscope.report()["series"] == 1
    assert len({sample["labels"]["span_id"] for sample in pyroscope.accepted()[0]["samples"]}) == 50


def test_trace_ids_can_be_turned_on_for_a_newer_server(deliver, pyroscope):
    [profile] = deliver(one_sample_in_each_of(traces=50), trace_id_label=True)

    assert len({sample["labels"]["trace_id"] for sample in profile["samples"]}) == 50
    assert pyroscope.report()["series"] == 1
