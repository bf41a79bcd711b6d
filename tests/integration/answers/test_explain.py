"""`profgate explain` presents the causes that are on spans."""

import os
import random

import pytest

from support import otlp
from support.made_up import during
from support.traffic import CLIENT, Step, ask, cpu_samples, healthy_steps, named, request

HEALTHY_SERVICES = int(os.environ.get("HEALTHY_SERVICES", "60"))
STOCK = {"service.name": "stock"}


def call_to_stock(served, is_stored=True):
    """A checkout that waits 400 ms for the stock service, which waits 350 ms for a lock."""
    call_id = os.urandom(8).hex()
    steps = [
        Step("cpu", 60, "Cart#total"),
        Step("remote", 400, "Stock#reserve", call_id),
        Step("gc", 30),
        Step("io", 10),
    ]
    checkout = request("POST /checkout", 0, steps)
    call = checkout.child("PUT", span_id=call_id, kind=CLIENT, **during(60, 460))
    ids = {"trace_id": checkout.trace_id, "parent_id": call_id, "flags": 0x301}
    reserve = request(
        "PUT /stock", 65, [Step("lock", 350, "Shelf#take"), Step("cpu", 40, "Shelf#count")], **ids
    )
    reserve.attributes |= {
        "profgate.cause.summary": "350 ms on a lock that Shelf#audit held.",
        "profgate.cause.by.method": "Shelf#audit",
    }
    served.send([call, checkout])
    if is_stored:
        served.send([reserve], resource=STOCK)
    return checkout.trace_id


def test_a_remote_cause_is_followed_into_the_next_service(served, profgate):
    trace = call_to_stock(served)

    answer = served.ask("explain", "--trace", trace)

    first = answer["findings"][0]
    assert named(answer) == [
        ("lock", "Shelf#take"),
        ("cpu", "Cart#total"),
        ("cpu", "Shelf#count"),
        ("gc", ""),
    ]
    assert (first["service"], first["by_method"], first["weight"]) == ("stock", "Shelf#audit", 0.7)
    assert first["summary"] == "350 ms on a lock that Shelf#audit held."
    steps = [(s["depth"], s["cause"], s["offset_ns"] // 10**6) for s in answer["path"] if not s["request"]]
    assert steps == [
        (0, "cpu", 0),
        (0, "remote", 60),
        (1, "lock", 65),
        (1, "cpu", 415),
        (0, "gc", 460),
        (0, "io", 490),
    ]
    assert served.api("findings", trace=trace)["findings"] == answer["findings"]
    text = profgate("explain", "--store", served.store.path, "--trace", trace).stdout.decode()
    assert "stock: PUT /stock" in text and "lock in Shelf#take" in text


def test_a_call_whose_server_is_not_stored_is_the_cause_itself(served):
    trace = call_to_stock(served, is_stored=False)

    assert named(served.ask("explain", "--trace", trace))[0] == ("remote", "Stock#reserve")


@pytest.mark.parametrize(
    ("count", "notes"), [(2, []), (100, ["100 short steps, of 50 ms in all, are not shown."])]
)
def test_short_steps_are_mentioned_only_where_they_add_up(served, count, notes):
    span = request("GET /cart", 0, [Step("cpu", 300, "Cart#total"), *[Step("io", 0.5)] * count])
    served.send([span])

    assert served.ask("explain", "--trace", span.trace_id)["notes"] == notes


def test_each_method_that_pins_for_long_is_named(served):
    def pinning(at_ms, method, ms):
        pinned = {
            "profgate.pinned_ms": ms,
            "profgate.pinned_method": f"com.example.{method}".replace("#", "."),
        }
        return request("POST /mail", at_ms, [Step("io", 30, method)], attributes=pinned)

    times = {"Mail#send": 30.0, "Mail#sign": 20.0, "Mail#log": 0.1}
    served.send([pinning(200 * i, method, ms) for i in range(50) for method, ms in times.items()])

    assert named(served.ask("explain")) == [("pinning", "Mail#send"), ("pinning", "Mail#sign")]


def test_a_request_with_no_causes_says_so(served):
    span = otlp.Span(**during(0, 100))
    served.send([span])

    answer = served.ask("explain", "--trace", span.trace_id)

    assert named(answer) == [("unknown", "")] and "has no causes" in answer["notes"][0]


def traffic(seed, count, fault=None, every=100):
    """Ten requests a second. One in `every` has the fault."""
    draw = healthy_steps(random.Random(seed))
    return [
        request("GET /cart", 100 * i, draw() + ([fault] if fault and i % every == every - 1 else []))
        for i in range(count)
    ]


@pytest.mark.parametrize(
    ("cause", "every"), [("lock", 100), ("pool", 100), ("io", 100), ("sleep", 20), ("queue", 4)]
)
def test_the_tail_is_found_with_its_cause_and_method(served, cause, every):
    served.send(traffic(every + len(cause), 1000, Step(cause, 400, "Stock#reserve"), every))

    answer = served.ask("explain", "--service", "shop", "--endpoint", "GET /cart")

    assert named(answer) == [(cause, "Stock#reserve")]
    assert answer["findings"][0]["requests"] == pytest.approx(1000 / every, rel=0.12)
    row = answer["contrast"]["rows"][0]
    assert (row["cause"], row["method"], row["typical_ns"]) == (cause, "Stock#reserve", 0)
    assert row["slow_ns"] == pytest.approx(400e6, rel=0.05)
    example = served.ask("explain", "--trace", answer["findings"][0]["trace"])
    assert named(example)[0] == (cause, "Stock#reserve")


def test_a_tail_is_found_in_a_cause_that_all_requests_have(served):
    served.send(traffic(1, 1000, Step("cpu", 600, "Coupons#validate")))

    assert named(served.ask("explain", "--endpoint", "GET /cart")) == [("cpu", "Coupons#validate")]


def test_an_endpoint_that_is_always_slow_has_the_same_finding_in_both_views(served):
    slow = [request("GET /rates", 500 * i, [Step("remote", 400 + i, "Rates#fetch")]) for i in range(30)]
    served.send(slow + traffic(2, 100))

    assert named(served.ask("explain")) == [("remote", "Rates#fetch")]
    assert named(served.ask("explain", "--endpoint", "GET /rates")) == [("remote", "Rates#fetch")]


def test_a_store_and_a_recording_give_the_cause_that_correlate_wrote(gateway, recording, tmp_path):
    run = recording("ap45-spans")
    spans = otlp.true_spans(run.truth)
    (tmp_path / "spans.json").write_bytes(otlp.to_json(otlp.traces_request(spans)))
    exporters = {"store": {"path": str(tmp_path / "store.db")}, "file": {"path": str(tmp_path / "out.json")}}
    gate = gateway(processors={"correlate": {"wait": "60s"}}, exporters=exporters)
    assert gate.post_jfr(run.data).ok and gate.post_spans(spans).ok
    gate.stop()
    root = max(otlp.JsonLines(tmp_path / "out.json").spans(), key=lambda span: span.duration_ns)
    told = [root.attributes[f"profgate.cause{key}"] for key in ("", ".method", ".summary")]

    for source in ["--store", tmp_path / "store.db"], [run.path, "--spans", tmp_path / "spans.json"]:
        first = ask("explain", *source, "--trace", root.trace_id)["findings"][0]
        assert [first["kind"], first["method"], first["summary"]] == told


def test_under_a_twentieth_of_healthy_services_raise_an_alarm(served):
    alarms = []
    for seed in range(HEALTHY_SERVICES):
        served.send(traffic(seed, (100, 300, 1000)[seed % 3]), resource={"service.name": str(seed)})
        answer = served.api("findings", service=seed, endpoint="GET /cart")
        assert answer["requests"] >= 100 and answer["contrast"]["rows"]
        alarms += [(seed, answer["findings"][0]["summary"])] if answer["findings"] else []

    print(f"{len(alarms)} of {HEALTHY_SERVICES} healthy services raised an alarm: {alarms}")
    assert len(alarms) < 0.05 * HEALTHY_SERVICES


def test_a_services_findings_come_by_the_time_at_stake(served):
    def steps(i):
        return [Step("cpu", 20 + i % 7, "Cart#total"), *([Step("pool", 900, "Orders#load")] * (i % 10 == 9))]

    pinned = {"profgate.pinned_ms": 30.0, "profgate.pinned_method": "Mail#send"}
    spans = [request("GET /cart", 200 * i, steps(i)) for i in range(300)]
    spans += [
        request("POST /mail", 200 * i, [Step("io", 30, "Mail#send")], attributes=dict(pinned))
        for i in range(300)
    ]
    throttled = [Step("cpu", 30, "Search#rank"), Step("cpu_wait", 10)]
    spans += [
        request("GET /search", 200 * i, throttled, attributes={"profgate.throttled_ms": 10.0})
        for i in range(300)
    ]
    served.send(spans)

    answer = served.ask("explain", "--service", "shop")

    assert named(answer) == [("pool", "Orders#load"), ("pinning", "Mail#send"), ("throttling", "")]
    assert [endpoint["name"] for endpoint in answer["endpoints"]] == [
        "GET /cart",
        "GET /search",
        "POST /mail",
    ]
    assert served.api("findings", service="shop")["findings"] == answer["findings"]


def test_a_regression_since_the_last_version_is_a_finding(served):
    usual = {f"Shop.checkout;Shop.{name}": 0.2 for name in ("price", "search", "render", "sign", "validate")}
    for version, cores in enumerate([usual, usual | {"Shop.checkout;Shop.sign": 0.35}]):
        resource = otlp.RESOURCE | {"service.version": f"1.{version}"}
        served.send(samples=cpu_samples(version, cores, 60 * version, resource=resource))

    (finding,) = served.ask("explain", "--service", "shop")["findings"]

    assert (finding["kind"], finding["method"]) == ("regression", "Shop#sign")
    assert finding["command"].endswith("--service shop 1.0 1.1")


def test_a_storm_of_exceptions_is_found_in_cpu_samples(served):
    samples = cpu_samples(1, {"Shop.price": 0.1, "Shop.search": 0.1, "Prices.parse": 0.1})
    samples[-1].stack += ("java.lang.NumberFormatException.<init>", "java.lang.Throwable.<init>")
    served.send(samples=samples)

    assert named(served.ask("explain")) == [("exceptions", "Prices#parse")]


@pytest.mark.parametrize(
    ("flags", "code", "cure"),
    [
        (["--trace", "ab" * 16], 1, "Spans arrive up to half a minute after"),
        (["--trace", "xyz"], 2, "32"),
        (["--service", "shp"], 1, "shop"),
        ([], 1, "--service"),
        (["--service", "shop", "--endpoint", "/checkout"], 1, '"POST /checkout"'),
        (["recording.jfr"], 2, "not both"),
    ],
)
def test_bad_input_gets_its_cure(served, profgate, flags, code, cure):
    call_to_stock(served)

    run = profgate("explain", "--store", served.store.path, *flags)

    assert (run.returncode, run.stdout) == (code, b"") and cure in run.stderr.decode()
