import base64
import gzip
import json
import urllib.parse

import grpc
import pytest

from support import net, otlp, paths
from support.pyroscope_wire import FORM, form, pprof, series

PUSH = "/push.v1.PusherService/Push"
CONNECT = {"Content-Type": "application/proto"}
CPU = {"cpu:nanoseconds": 70}
LABELS = {"__name__": "process_cpu", "__delta__": "false", "service_name": "shop", "zone": "a"}


def ingest(gate, body, headers=None, **query):
    return net.post(f"{gate.url('pyroscope')}/ingest?{urllib.parse.urlencode(query)}", body, headers)


@pytest.fixture
def relay(gateway, pyroscope):
    return gateway(receivers={"pyroscope": {}}, exporters={"pyroscope": {"endpoint": pyroscope.url}})


def test_stock_pyroscope_java_needs_only_the_address(receiving, backend, shop):
    extensions = {"basicauth": {"htpasswd": {"inline": "ann:pw"}}}
    gate = receiving(extensions, pyroscope={"auth": {"authenticator": "basicauth"}})
    settings = {
        "server.address": gate.url("pyroscope"),
        "application.name": "shop",
        "format": "jfr",
        "upload.interval": "1s",
        "labels": "zone=a",
        "tenant.id": "team",
        "basic.auth.user": "ann",
        "basic.auth.password": "pw",
    }
    service = shop(
        [f"-javaagent:{paths.jar('pyroscope')}", *(f"-Dpyroscope.{k}={v}" for k, v in settings.items())]
    )

    def shop_samples():
        service.drive(1)
        return [sample for sample in backend.samples() if "com.example.shop.Pricing" in "".join(sample.stack)]

    sample = gate.wait_for(shop_samples, "samples of the shop")[0]
    assert (sample.type, sample.resource["service.name"], sample.resource["zone"]) == ("cpu", "shop", "a")
    assert {request.headers["x-scope-orgid"] for request in backend.requests} == {"team"}
    assert not gate.log_lines("warn")


@pytest.mark.parametrize("as_form", [True, False])
def test_jfr_arrives_with_its_labels(receiving, delivered, totals_of, chunk, as_form):
    gate = receiving(pyroscope={})
    body, headers = (form(jfr=gzip.compress(chunk), labels=b""), FORM) if as_form else (chunk, {})
    assert ingest(gate, body, headers, name="my.shop{ zone = a ,b=x=y,}", format="jfr", spyName="javaspy").ok
    samples = delivered(gate)
    assert otlp.totals(samples) == totals_of(chunk)
    labels = {"pyroscope_spy": "javaspy", "zone": "a", "b": "x=y"}
    assert samples[0].resource == labels | {"service.name": "my.shop", "pyroscope.labels": ",".join(labels)}


def test_service_name_label_wins_over_the_application(receiving, delivered):
    gate = receiving(pyroscope={})
    assert ingest(gate, b"a 1", name="app{service_name=shop}").ok
    resource = delivered(gate)[0].resource
    assert (resource["service.name"], resource["app_name"]) == ("shop", "app")


@pytest.mark.parametrize(
    ("query", "body", "service", "totals"),
    [
        ({"name": "a.b"}, b"main;work 3\nmain 1\n", "a.b", {"cpu": 40_000_000}),
        ({"name": "a.b.wall", "sampleRate": 20}, b"main;work 3", "a.b", {"wall": 150_000_000}),
        ({"name": "a.alloc_space{}"}, b"main;work 4096", "a", {"alloc_space": 4096}),
        ({"name": "a.cpu", "format": "lines"}, b"main;work\nmain;work\n", "a", {"cpu": 20_000_000}),
    ],
)
def test_text_takes_its_meaning_from_the_query(receiving, delivered, query, body, service, totals):
    gate = receiving(pyroscope={})
    assert ingest(gate, body, **query).ok
    samples = delivered(gate)
    assert otlp.totals(samples) == totals and samples[0].resource["service.name"] == service
    assert ("main", "work") in [sample.stack for sample in samples]


def test_times_are_read_in_any_unit(receiving, backend):
    gate = receiving(pyroscope={})
    for scale in (1, 10**3, 10**6, 10**9):
        assert ingest(gate, b"a 1", name="a", until=1700000010 * scale, **{"from": 1700000000 * scale}).ok
    assert gate.stop() == 0
    profiles = [
        request.resource_profiles[0].scope_profiles[0].profiles[0] for request in backend.profile_requests()
    ]
    assert [(p.time_unix_nano, p.duration_nano) for p in profiles] == [(17 * 10**17, 10**10)] * 4


def test_bad_query_is_a_400_and_a_bad_profile_a_422(receiving, chunk):
    gate = receiving(pyroscope={})
    jfr = {"name": "a", "format": "jfr"}
    for body, headers, query, status, cause in [
        (b"a 1", {}, {}, 400, "no name"),
        (b"a 1", {}, {"name": "a{b=c"}, 400, "closing brace"),
        (b"a 1", {}, {"name": "a", "from": "yesterday"}, 400, "Unix time"),
        (b"a 1", {}, {"name": "a", "format": "trie"}, 400, '"trie" is not supported'),
        (b"a 1", {"Content-Type": "multipart/form-data"}, jfr, 400, "boundary"),
        (chunk, {}, {"name": "a"}, 422, "format=jfr"),
        (form(jfr=chunk)[:-30], FORM, jfr, 422, "cut short"),
        (form(labels=b""), FORM, jfr, 422, 'no field "jfr"'),
        (form(jfr=b"rubbish" * 20), FORM, jfr, 422, "JFR"),
        (b"rubbish", {}, {"name": "a", "format": "pprof"}, 422, "pprof"),
        (form(profile=pprof(CPU), prev_profile=pprof(CPU)), FORM, {"name": "a"}, 422, "prev_profile"),
    ]:
        answer = ingest(gate, body, headers, **query)
        assert answer.status == status and cause in answer.text, answer.text


def test_pprof_keeps_the_type_ids_that_pyroscope_would_give(relay, pyroscope):
    waits = pprof({"contentions:count": 2, "delay:nanoseconds": 9}, "contentions:count")
    config = json.dumps({"contentions": {"display-name": "block_count"}}).encode()
    assert ingest(relay, gzip.compress(pprof(CPU)), name="a", format="pprof").ok
    assert ingest(relay, form(profile=waits, sample_type_config=config), FORM, name="a").ok
    assert ingest(relay, form(profile=pprof({"inuse_space:bytes": 5}, "space:bytes")), FORM, name="a").ok
    assert relay.stop() == 0
    assert pyroscope.totals() == {
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds": 70,
        "block:contentions:count:contentions:count": 2,
        "block:delay:nanoseconds:contentions:count": 9,
        "memory:inuse_space:bytes:space:bytes": 5,
    }


def test_push_carries_labels_span_ids_and_the_tenant_over(relay, pyroscope):
    profile, tenant = gzip.compress(pprof(CPU, span_id="00000000000000ab")), {"x-scope-orgid": "team"}
    request, url = series(LABELS, profile), relay.url("pyroscope") + PUSH
    answer = net.post(url, gzip.compress(request), CONNECT | tenant | {"Content-Encoding": "gzip"})
    assert (answer.status, answer.headers["content-type"], answer.body) == (200, "application/proto", b"")
    with grpc.insecure_channel(relay.addresses["pyroscope"]) as channel:
        assert channel.unary_unary(PUSH)(request, metadata=list(tenant.items())) == b""
    labels = [{"name": name, "value": value} for name, value in LABELS.items()]
    as_json = {
        "series": [{"labels": labels, "samples": [{"rawProfile": base64.b64encode(profile).decode()}]}]
    }
    assert (
        net.post(url, json.dumps(as_json).encode(), tenant | {"Content-Type": "application/json"}).json()
        == {}
    )
    assert relay.stop() == 0

    assert len(pyroscope.accepted()) == 3
    for accepted in pyroscope.accepted():
        assert accepted["tenant"] == "team" and accepted["totals"] == [70]
        assert accepted["labels"].items() >= LABELS.items() - {("__delta__", "false")}
        assert accepted["samples"][0]["labels"]["span_id"] == "00000000000000ab"


def test_bad_profile_in_a_push_does_not_cost_the_others(receiving, delivered):
    gate = receiving(pyroscope={})
    url = gate.url("pyroscope") + PUSH
    assert net.post(url, series(LABELS, b"rubbish", pprof(CPU)) + series({}, pprof(CPU)), CONNECT).ok
    gate.wait_for_log("1 of 3 profiles")
    for body, headers in [
        (series(LABELS, b"rubbish"), CONNECT),
        (b"\x0a\x7f", CONNECT),
        (b"[", {"Content-Type": "application/json"}),
    ]:
        refusal = net.post(url, body, headers)
        assert (
            refusal.status == 400
            and refusal.json()["code"] == "invalid_argument"
            and refusal.json()["message"]
        )
    assert sorted(sample.resource["service.name"] for sample in delivered(gate)) == [
        "shop",
        "unknown_service",
    ]


def test_profiles_of_a_push_share_the_inflated_limit(receiving):
    profile = pprof(CPU)
    gate = receiving(pyroscope={"max_inflated_size": 2 * len(profile)})
    assert net.post(gate.url("pyroscope") + PUSH, series(LABELS, *[gzip.compress(profile)] * 3), CONNECT).ok
    gate.wait_for_log("1 of 3 profiles.*max_inflated_size")
