"""The API's answers: for a real recording against `convert`, and for made-up data against exact sums."""

import contextlib
import dataclasses
import gzip
import json
import time

import pytest

from support import otlp, recordings, totals
from support.gateway import Gateway, build_config
from support.store import post_lower_bound, wait_until_stored
from support.viewer import Api, stack_weights

MS = 10**6
DAY = 86_400 * 10**9
START = 1_798_000_000 * 10**9
SERVER, CLIENT = 2, 3
RUN = recordings.recording("ap45-spans")
SPANS = otlp.true_spans(RUN.truth)
HOSTILE = "</script><img src=x onerror=alert(1)>\"\\\n'; DROP TABLE blocks; --é"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The recording, correlated with its true spans."""
    parts = {"processors": {"correlate": {"wait": "10m"}}, "extensions": {"viewer": {}}}
    config = build_config(exporters={"store": {"path": "store.db"}}, **parts)
    with contextlib.closing(Gateway(tmp_path_factory.mktemp("shop"), config)) as gate:
        assert gate.post_spans(SPANS).ok and gate.post_jfr(RUN.data).ok
        gate.wait_for_metric("profgate_correlate_spans", len(SPANS))
        assert gate.reload(gate.config | {"processors": {"correlate": {}}})  # Flushes what it holds.
        wait_until_stored(gate)
        yield Api(gate.url("viewer"))


def collapsed(*flags):
    lines = totals.convert(RUN.path, "collapsed", "--classes", *flags).decode().splitlines()
    return {stack: int(weight) for stack, _, weight in (line.rpartition(" ") for line in lines)}


def sample(kind, frame, at_ms, ms, span=None, resource=otlp.RESOURCE, **attributes):
    named = {key.replace("_", "."): value for key, value in attributes.items()}
    ids = (span.trace_id, span.span_id) if span else ("", "")
    return otlp.Sample(
        kind, "nanoseconds", ("main", frame), ms * MS, (START + at_ms * MS,), named, *ids, resource
    )


def timed(start_ms, end_ms):
    return {"start_ns": START + start_ms * MS, "end_ns": START + end_ms * MS}


def store(gate, samples=(), spans=(), resource=otlp.RESOURCE):
    assert not samples or gate.post_otlp(otlp.profiles_request(samples)).ok
    assert not spans or gate.post_spans(spans, resource).ok
    wait_until_stored(gate)


def test_services_lead_to_endpoints_and_to_their_slowest_requests(shop):
    (service,) = shop("services")["services"]
    assert (service["name"], service["jvms"], service["types"]) == (
        "shop",
        1,
        ["cpu", "wall", "alloc", "lock"],
    )
    assert service["first_us"] * 1000 <= min(span.start_ns for span in SPANS) < service["last_us"] * 1000

    roots = sorted((span for span in SPANS if not span.parent_id), key=lambda span: -span.duration_ns)
    endpoints = shop("endpoints", service="shop")["endpoints"]
    assert [e["name"] for e in endpoints] == list(dict.fromkeys(span.name for span in roots))
    for endpoint in endpoints:
        own = [span for span in roots if span.name == endpoint["name"]]
        assert (endpoint["requests"], endpoint["max_ns"]) == (len(own), own[0].duration_ns)
        assert endpoint["p50_ns"] == pytest.approx(own[len(own) // 2].duration_ns, rel=0.011)
        slowest = shop("traces", service="shop", endpoint=endpoint["name"], limit=3)["traces"]
        assert [(t["trace"], t["span"], t["start_us"], t["duration_ns"]) for t in slowest] == [
            (span.trace_id, span.span_id, span.start_ns // 1000, span.duration_ns) for span in own[:3]
        ]


@pytest.mark.parametrize("kind", ["cpu", "wall", "alloc", "lock"])
def test_a_flame_graph_and_its_heat_map_hold_what_convert_finds(shop, kind):
    (service,) = shop("services")["services"]
    whole = {
        "service": "shop",
        "type": kind,
        "from_": service["first_us"] - 10**6,
        "to": service["last_us"] + 10**6,
    }
    for count, flags in (("false", []), ("true", ["--count"])):
        expected = collapsed("--type", kind, *flags)
        flame = shop("flame", count=count, **whole)
        assert stack_weights(flame) == expected
        assert (
            int(flame["total"]) == sum(shop("heat", count=count, **whole)["cells"]) == sum(expected.values())
        )
        assert flame["unit"] == ("count" if flags else "bytes" if kind == "alloc" else "nanoseconds")


def test_stripes_pools_and_idle_time_each_add_up_to_the_whole(shop):
    (service,) = shop("services")["services"]
    wall = {
        "service": "shop",
        "type": "wall",
        "from_": service["first_us"] - 10**6,
        "to": service["last_us"] + 10**6,
    }
    whole = int(shop("flame", **wall)["total"])

    def total(**more):
        weight = int(shop("flame", **wall, **more)["total"])
        assert sum(shop("heat", **wall, **more)["cells"]) == pytest.approx(weight, rel=1e-6)
        return weight

    # Batched samples are cut at the stripes' edges.
    stripes = [total(stripe=stripe) for stripe in ("1s,0s,250ms", "1s,250ms,1s")]
    assert sum(stripes) == whole and stripes[0] == pytest.approx(whole / 4, rel=0.3)
    pools = shop("threads", **wall)["lanes"]
    assert [total(pool=pool["name"]) for pool in pools] == [sum(pool["cells"]) for pool in pools]
    assert sum(int(pool["total"]) for pool in pools) == whole
    busy = shop("flame", hide_idle="true", **wall)
    assert 0 < int(busy["total"]) == whole - int(busy["idle"]) < whole
    assert sum(cell["requests"] for cell in shop("latency", **wall | {"type": []})["cells"]) == sum(
        not span.parent_id for span in SPANS
    )


def test_a_method_selects_its_stacks_and_the_requests_that_ran_it(shop):
    expected = sum(
        weight for stack, weight in collapsed("--type", "wall").items() if "Shop.loadCart" in stack
    )
    assert int(shop("flame", type="wall", method="Shop#loadCart")["total"]) == expected > 0
    assert shop("flame", type="wall", method="hop#loadCart")["total"] == "0"
    sampled = shop("sampled_requests", service="shop", type="wall", method="Shop#loadCart", limit=1000)
    assert sum(int(request["total"]) for request in sampled["traces"]) == expected


def test_selections_match_those_of_convert(shop):
    root = next(span for span in SPANS if span.name == "POST /checkout")
    query = next(span for span in SPANS if span.name == "SELECT stock")
    for parameters, flags in [
        ({"trace": root.trace_id}, ["--trace", root.trace_id]),
        (
            {"thread": "worker-2", "exclude": "shop/Shop.loadCart"},
            ["--thread=worker-2", "--exclude=Shop.loadCart"],
        ),
        ({"include": ["priceItems", "*.awaitRows"]}, ["--include=priceItems", "--include=*.awaitRows"]),
        ({"from_": "30000d", "to": START * 2}, []),
        ({"span": query.span_id}, ["--span", query.span_id]),
        (
            {"from_": root.start_ns, "to": root.end_ns},
            ["--from", str(root.start_ns), "--to", str(root.end_ns)],
        ),
    ]:
        assert stack_weights(shop("flame", type="wall", **parameters)) == collapsed("--type", "wall", *flags)
    assert shop("flame")["type"] == "cpu"


def test_each_format_downloads_with_the_totals_of_convert(shop, tmp_path):
    expected = sum(collapsed("--type", "wall").values())
    files = {
        name: shop.get("query", service="shop", type="wall", format=name)
        for name in ("collapsed", "pprof", "otlp", "otlp-json", "nflx", "html")
    }
    for name, answer in files.items():
        assert answer.ok and answer.headers["Content-Disposition"].startswith(
            'attachment; filename="shop-wall.'
        )
        assert "sandbox" in answer.headers["Content-Security-Policy"]
        (tmp_path / name).write_bytes(answer.body)
    assert totals.pprof_totals(tmp_path / "pprof")["wall/nanoseconds"] == expected
    for name in ("collapsed", "otlp", "otlp-json"):
        assert totals.collapsed_total(totals.convert(tmp_path / name, "collapsed")) == expected
    assert b"Shop.chargeCard" in files["nflx"].body and files["html"].text.startswith("<!doctype html>")
    assert shop.get("query", service="shop", type="wall").body == files["pprof"].body


def test_the_waterfall_says_what_each_call_did_and_its_flame_graph_shows_that_call_alone(shop):
    request = shop("traces", service="shop", endpoint="POST /checkout")["traces"][-1]
    trace = shop("trace", trace=request["trace"])
    spans = {span["name"]: span for span in trace["spans"]}
    real = [span for span in SPANS if span.trace_id == request["trace"]]
    assert trace["duration_ns"] == max(s.end_ns for s in real) - min(s.start_ns for s in real)
    assert trace["spans"][0]["name"] == "POST /checkout"
    assert spans["POST bank/charge"]["parent"] == spans["Shop#chargeCard"]["span"]
    assert [spans[name]["depth"] for name in ("Shop#chargeCard", "POST bank/charge")] == [1, 2]

    for name in ("Shop#loadCart", "SELECT stock"):
        assert spans[name]["inferred"] == ("#" in name)
        assert spans[name]["split"]["wait_ns"] == pytest.approx(spans[name]["duration_ns"], abs=25 * MS)
    pricing = collapsed("--type", "cpu", "--trace", request["trace"], "--include", "Shop.priceItems")
    assert spans["Shop#priceItems"]["split"]["cpu_ns"] == pytest.approx(sum(pricing.values()), abs=10 * MS)
    split, inside = trace["spans"][0]["split"], {"span": request["span"]}
    asleep = shop("flame", type="wall", attribute="thread.state=sleeping", **inside)
    assert split["cpu_ns"] == int(shop("flame", type="cpu", **inside)["total"])
    assert split["lock_ns"] + split["wait_ns"] == int(asleep["total"])

    stacks = stack_weights(
        shop("flame", type="wall", trace=trace["trace"], span=spans["Shop#loadCart"]["span"])
    )
    assert stacks and all("Shop.loadCart" in stack for stack in stacks)


def test_a_large_answer_is_gzipped_for_a_client_that_takes_that(shop):
    parameters = {"from_": START, "to": START + 10**15, "cells": 30000}
    packed = Api(shop.url, {"Accept-Encoding": "br, gzip"}).get("heat", **parameters)
    assert packed.headers["Content-Encoding"] == "gzip"
    assert json.loads(gzip.decompress(packed.body)) == shop("heat", **parameters)


@pytest.mark.parametrize(
    "route, parameters, status, message",
    [
        ("flame", {"servce": "shop"}, 400, 'unknown parameter "servce"; did you mean "service"?'),
        ("flame", {"base_to": "1"}, 400, 'unknown parameter "base.to"'),
        ("diff", {"base_type": "cpu"}, 400, 'unknown parameter "base.type"'),
        ("diff", {"base_from_": "noon"}, 400, 'base.from: "noon" is not a time'),
        ("flame", {"from_": START, "to": START}, 400, "from must be earlier than to"),
        ("flame", {"service": ["a", "b"]}, 400, "service: give it only once"),
        ("flame", {"type": "cpu,wall"}, 400, "name only one"),
        ("flame", {"attribute": "pod"}, 400, "is not KEY=VALUE"),
        ("flame", {"attribute": ["a=b"] * 17}, 400, "the limit is 16"),
        ("flame", {"slower_than": "5"}, 400, "such as 500ms"),
        ("flame", {"faster_than": "0"}, 400, "such as 500ms"),
        ("flame", {"count": "yes"}, 400, "true or false"),
        ("flame", {"stripe": "1s,300ms,200ms"}, 400, "write 1s,200ms,300ms"),
        ("flame", {"stripe": "0s,0s,0s"}, 400, "write 1s,200ms,300ms"),
        ("query", {"stripe": "1s,0s,1ms", "format": "otlp"}, 400, "a stripe has only sums"),
        ("lanes", {"trace": "1" * 32}, 400, "span is missing"),
        ("trace", {"trace": "abc"}, 400, "32 hexadecimal digits"),
        ("endpoints", {"service": ""}, 400, "service is missing"),
        ("heat", {"from_": START, "to": START + 1, "cells": 200_001}, 400, "from 1 to 200000"),
        ("query", {"format": "svg"}, 400, "use collapsed, pprof"),
        ("query", {"type": "cpu,alloc"}, 400, "holds one profile"),
        ("query", {"format": "html", "base_service": "b"}, 400, "only pprof"),
        ("query", {"service": "nobody"}, 404, "no sample matches"),
    ],
)
def test_a_bad_request_names_its_cause(shop, route, parameters, status, message):
    answer = shop.get(route, **parameters)
    assert answer.status == status and message in answer.json()["error"]


def test_an_empty_store_gives_empty_answers(viewed):
    _, api = viewed()
    span = {"service": "shop", "from_": START, "to": START + 10**9}
    for route in ("endpoints", "traces", "labels"):
        assert api(route, **span)[route] == []
    assert api("services") == {"services": []}
    assert api("memory", **span)["jvms"] == api("trace", trace="1" * 32)["spans"] == []
    assert api("causes", **span)["endpoints"] == api("sampled_requests", **span)["traces"] == []
    assert api("latency", **span) == {"bounds_ns": [], "cells": []}
    assert api("threads", **span)["lanes"] == api("lanes", trace="1" * 32, span="1" * 16)["threads"] == []
    assert api("heat", cells=2, **span)["cells"] == [0, 0]
    assert api("flame", **span)["total"] == api("diff", **span)["base"]["total"] == "0"


def test_a_split_counts_children_and_takes_locks_and_pauses_out_of_waiting(viewed):
    gate, api = viewed()
    root = otlp.Span("GET /", kind=SERVER, attributes={"profgate.gc_pause_ms": 10.0}, **timed(0, 1000))
    call = root.child("Shop#pay", attributes={"is_inferred": True, "thread.id": 7}, **timed(0, 500))
    client = call.child("POST", kind=CLIENT, **timed(300, 500))
    served = client.child("POST /bank", kind=SERVER, **timed(310, 490))
    asleep, on_7 = {"thread_state": "sleeping"}, {"thread_id": 7}
    samples = [
        sample("cpu", "sign", 10, 100, root, **on_7),
        sample("cpu", "elsewhere", 20, 30, root, thread_id=8),
        sample("cpu", "afterwards", 600, 50, root, **on_7),
        sample("wall", "lock", 120, 150, root, **asleep, **on_7),
        sample("wall", "read", 300, 200, client, **asleep, **on_7),
        sample("wall", "charge", 310, 180, served, thread_state="runnable", thread_id=9),
    ]
    locked = sample("lock", "lock", 120, 140, root, **on_7)
    store(gate, [*samples, locked], [served, client, call, root])

    splits = {
        span["name"]: [span["split"][f"{part}_ns"] // MS for part in ("cpu", "lock", "wait", "gc")]
        for span in api("trace", trace=root.trace_id)["spans"]
    }

    assert splits == {
        "GET /": [180, 140, 200, 10],
        "Shop#pay": [100, 140, 205, 5],
        "POST": [0, 0, 200, 0],
        "POST /bank": [180, 0, 0, 0],
    }


def test_a_park_on_a_lock_counts_once_whether_or_not_the_lock_profile_has_it(viewed):
    gate, api = viewed()
    root = otlp.Span("GET /", **timed(0, 1000))
    on_a_lock = {"thread_id": 7, "object_class": "java.util.concurrent.locks.ReentrantLock$NonfairSync"}
    waits = [("lock", 100, 50), ("park", 100, 50), ("park", 300, 7)]
    store(gate, [sample(kind, "wait", at, ms, root, **on_a_lock) for kind, at, ms in waits], [root])

    assert api("trace", trace=root.trace_id)["spans"][0]["split"]["lock_ns"] == 57 * MS


def test_a_lower_bound_is_named_by_the_api_and_by_query_even_if_no_sample_matches(viewed, profgate):
    gate, api = viewed(receivers={"pyroscope": {}})
    post_lower_bound(gate)
    times = {"from_": "1h", "to": time.time_ns() + DAY}

    for route in "flame", "diff", "heat":
        for narrowing in {}, {"attribute": "no=match"}:
            (sentence,) = api(route, type="lock", **times, **narrowing)["lower_bounds"]
            assert sentence.startswith("lock is a lower bound: ")
        assert api(route, type="cpu", **times)["lower_bounds"] == []
    for flags, is_named in (
        (["--type", "lock"], True),
        (["--type", "lock", "--include", "x"], True),
        ([], False),
    ):
        said = profgate("query", "--store", gate.folder / "store.db", *flags).stderr
        assert (b"lock is a lower bound: " in said) == is_named, flags


def test_a_new_endpoint_has_its_flame_graph_after_many_other_names(viewed):
    gate, api = viewed(processors={"correlate": {"wait": "10m"}})
    early = {"start_ns": SPANS[0].start_ns, "end_ns": SPANS[0].start_ns + MS}
    assert gate.post_spans(otlp.Span(f"GET /{i}", **early) for i in range(1100)).ok
    assert gate.post_jfr(RUN.data).ok
    gate.wait_for_metric("profgate_correlate_spans", 1100)
    assert gate.post_spans(SPANS).ok
    gate.wait_for_metric("profgate_correlate_spans", 1100 + len(SPANS))
    assert gate.reload(gate.config | {"processors": {"correlate": {}}})  # Flushes what it holds.
    wait_until_stored(gate)
    name = next(span.name for span in SPANS if not span.parent_id)

    plain = api("flame", type="wall", endpoint=name)
    assert int(plain["total"]) > 0 and plain == api("flame", type="wall", endpoint=name, slower_than="1ns")
    listed = {row["name"]: row["requests"] for row in api("endpoints", service="shop")["endpoints"]}
    assert len(listed) == 1001 and listed[name] == plain["requests"]
    assert api("flame", type="wall", endpoint="[other]")["requests"] == listed["[other]"] > 100


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "own batch"])
@pytest.mark.parametrize(
    "wrong", ["tomorrow", "ends tomorrow", "starts at 0", "starts in seconds", "no times"]
)
def test_a_span_with_a_wrong_time_moves_neither_its_service_nor_its_endpoints(viewed, wrong, together):
    gate, api = viewed()
    now = time.time_ns() // 10**9 * 10**9
    good = otlp.Span("good", start_ns=now - 2 * DAY, end_ns=now - 2 * DAY + 10 * MS)
    start, end = {
        "tomorrow": (now + DAY, now + DAY + MS),
        "ends tomorrow": (good.start_ns, now + DAY),
        "starts at 0": (0, good.end_ns),
        "starts in seconds": (good.start_ns // 10**9, good.end_ns),
        "no times": (0, 0),
    }[wrong]
    bad = otlp.Span("bad", good.trace_id, start_ns=start, end_ns=end)
    for spans in [[good, bad]] if together else [[good], [bad]]:
        store(gate, spans=spans)

    (service,) = api("services")["services"]
    assert (service["first_us"], service["last_us"]) == (good.start_ns // 1000, good.end_ns // 1000)
    assert api("endpoints", service="shop")["endpoints"][0]["name"] == "good"
    assert api("traces", service="shop")["traces"][0]["name"] == "good"
    trace = api("trace", trace=good.trace_id)
    assert len(trace["spans"]) == 2 and (wrong == "tomorrow" or trace["duration_ns"] == 10 * MS)


def test_a_profile_dated_tomorrow_counts_only_for_a_service_with_no_other_times(viewed):
    gate, api = viewed()
    now_ms = (time.time_ns() - START) // MS
    ahead = [sample("cpu", "work", now_ms + DAY // MS, 1, resource={"service.name": name}) for name in "ab"]
    store(gate, ahead)
    store(gate, [sample("cpu", "work", now_ms, 1, resource={"service.name": "a"})])

    last_ms = [(service["last_us"] * 1000 - START) // MS for service in api("services")["services"]]
    assert last_ms == [now_ms, now_ms + DAY // MS]


def test_every_span_gets_a_row_despite_lost_parents_loops_and_depth(viewed):
    gate, api = viewed()
    chain = [otlp.Span("orphan", parent_id="1" * 16, **timed(0, 9))]
    for _ in range(20_100):
        chain.append(chain[-1].child("deep"))
    first = otlp.Span("first", parent_id="2" * 16, **timed(0, 9))
    loop = [first, first.child("second", span_id="2" * 16, **timed(1, 2))]
    own_parent = otlp.Span("own", first.trace_id, "3" * 16, "3" * 16, **timed(5, 4))
    store(gate, spans=[*chain, *loop, own_parent])

    deep = api("trace", trace=chain[0].trace_id)
    assert deep["truncated"] and [span["depth"] for span in deep["spans"]] == list(range(20_000))
    rows = api("trace", trace=first.trace_id)["spans"]
    assert [(s["name"], s["depth"], s["duration_ns"]) for s in rows] == [
        ("first", 0, 9 * MS),
        ("second", 1, MS),
        ("own", 0, 0),
    ]


def test_differences_between_versions_times_and_slow_requests(viewed, tmp_path):
    gate, api = viewed()
    old, new = (otlp.RESOURCE | {"service.version": v, "service.instance.id": v} for v in ("1", "2"))
    quick = [otlp.Span("GET /", kind=SERVER, **timed(at, at + 100)) for at in (0, 1000, 2000)]
    slow = otlp.Span("GET /", kind=SERVER, **timed(3000, 3900))
    named = {"span_name": "GET /"}
    store(
        gate,
        [sample("cpu", "find", 1000 * i + 1, 10, s, old, **named) for i, s in enumerate(quick)],
        quick,
        old,
    )
    store(
        gate,
        [sample("cpu", f, 3001, ms, slow, new, **named) for f, ms in (("find", 10), ("mark", 70))],
        [slow],
        new,
    )

    for sides, requests in [
        ({"attribute": "service.version=2", "base_attribute": "service.version=1"}, [None, None]),
        ({"from_": slow.start_ns, "base_from_": "", "base_to": slow.start_ns}, [None, None]),
        (
            {
                "endpoint": "GET /",
                "slower_than": "900ms",
                "base_slower_than": "",
                "base_faster_than": "900ms",
            },
            [1, 3],
        ),
    ]:
        diff = api("diff", service="shop", type="cpu", **sides)
        assert stack_weights(diff) == {"main;find": 10 * MS, "main;mark": 70 * MS}
        assert stack_weights(diff, diff["base"]) == {"main;find": 30 * MS}
        assert [diff["requests"], diff["base"]["requests"]] == requests
        (tmp_path / "diff").write_bytes(api.get("query", service="shop", type="cpu", **sides).body)
        assert totals.pprof_totals(tmp_path / "diff")["cpu/nanoseconds"] == 50 * MS
    assert api("flame", service="shop", endpoint="GET /")["requests"] == 4
    labels = {label["key"]: label["values"] for label in api("labels", service="shop")["labels"]}
    assert labels["service.version"] == ["1", "2"] and labels["span.name"] == ["GET /"]
    heat = api("heat", service="shop", from_=START, to=START + 4000 * MS, cells=8)
    assert heat["cells"] == [ms * MS for ms in (10, 0, 10, 0, 10, 0, 80, 0)]


def test_heap_and_pauses_are_those_of_the_recording(viewed, recording, profgate):
    gate, api = viewed()
    run = recording("jdk17-profile")
    assert gate.post_jfr(run.data).ok
    wait_until_stored(gate)
    (service,) = api("services")["services"]

    whole = {"service": "shop", "from_": service["first_us"] - 10**6, "to": service["last_us"] + 10**6}
    (jvm,) = api("memory", points=50, **whole)["jvms"]

    assert jvm["instance"] == "one" and jvm["heap_used"][0] is None and len(jvm["heap_used"]) == 50
    assert min(filter(None, jvm["heap_used"])) > 2**20
    assert jvm["heap_committed"] == [None] * 50  # Only our agent's chunks have it.
    chunks = json.loads(profgate("inspect", "--json", run.path).stdout)["chunks"]
    pauses = [event["count"] for c in chunks for event in c["events"] if event["name"] == "jdk.GCPhasePause"]
    assert sum(jvm["gc_pauses"]) == sum(pauses) > 0
    assert [bool(ns) for ns in jvm["gc_pause_ns"]] == [bool(count) for count in jvm["gc_pauses"]]


def test_application_frames_are_those_that_correlate_shows(viewed):
    gate, api = viewed()
    marks = {
        "java.lang.Thread.run": 0,
        "org.springframework.cloud.config.Filter.before": 0,
        "org.springframework.web.method.support.InvocableHandlerMethod.doInvoke": 0,
        "java.lang.reflect.Method.invoke": 0,
        "org.springframework.cloud.config.Controller.labelled": 1,
        "org.apache.catalina.loader.WebappClassLoaderBase.loadClass": 0,
        "org.springframework.cloud.config.Repository.findOne": 1,
        "com.example.Shop$$Lambda.run": 0,
        "com/example/Shop.pay": 1,
        "kotlin/Lazy.get": 0,
        "Parker::park": 0,
        "libc.so.6": 0,
    }
    store(gate, [dataclasses.replace(sample("cpu", "", 0, 10), stack=tuple(marks))])

    stacks = api("flame")["stacks"]
    names = [stacks["names"][name] for name in stacks["name"]]
    assert dict(zip(names, stacks["application"], strict=True)) == {"": 0} | marks


def test_users_text_and_64_bit_numbers_come_back_unchanged(viewed):
    gate, api = viewed()
    resource = {"service.name": HOSTILE}
    attributes = {HOSTILE: HOSTILE, "big": 2**63 - 1, "list": ["a", 1]}
    span = otlp.Span(HOSTILE, start_ns=START + 1, end_ns=START + 3, attributes=attributes)
    huge = dataclasses.replace(sample("cpu", HOSTILE, 0, 0, span, resource), value=2**62 + 1)
    store(gate, [huge], [span], resource)

    assert api("endpoints", service=HOSTILE)["endpoints"][0]["name"] == HOSTILE
    (row,) = api("trace", trace=span.trace_id)["spans"]
    assert (row["name"], row["service"], row["start_unix_nano"]) == (HOSTILE, HOSTILE, str(START + 1))
    assert row["attributes"] == {HOSTILE: HOSTILE, "big": str(2**63 - 1), "list": "a, 1"}
    flame = api("flame", service=HOSTILE)
    assert HOSTILE in flame["stacks"]["names"] and flame["total"] == str(2**62 + 1)
    name = api.get("query", service=HOSTILE).headers.get_filename()
    assert (
        name.startswith("__script__img_src_x")
        and name.replace("-", "_").removesuffix(".pprof").isidentifier()
    )
