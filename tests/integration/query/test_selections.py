"""What a selection means. Each test runs over recordings, over a store, and through the viewer's API."""

import dataclasses
import time

import pytest

from support import jfr_writer, otlp
from support.made_up import MS, START, during, sample

HOSTILE = "x'); DROP TABLE blocks; --<b>"


def test_attributes_select_by_resource_sample_and_thread(data, leaves):
    old, new = ({"service.name": "shop", "service.version": version} for version in ("1", "2"))
    samples = [
        sample("old_eu", resource=old, region="eu", tier=3),
        sample("new_eu", resource=new, region="eu", thread_name="worker", thread_id=7),
        sample("new_us", resource=new, region="us", span_name="GET /a=b"),
        sample("other", resource={"service.name": HOSTILE}, region=HOSTILE),
        sample("unnamed", resource={}),
    ]
    data.add(otlp.profiles_request(samples))

    def having(*pairs):
        return leaves(*(word for pair in pairs for word in ("--attribute", pair)))

    assert having("service.version=2") == ["new_eu", "new_us"]
    assert having("region=eu") == ["new_eu", "old_eu"]
    assert (
        having("region=eu", "service.version=2")
        == having("thread.name=worker")
        == having("thread.id=7")
        == ["new_eu"]
    )
    assert having("region=us", "region=eu") == leaves("--service", "shop") == ["new_eu", "new_us", "old_eu"]
    assert having("tier=3") == ["old_eu"]
    assert having("span.name=GET /a=b") == leaves("--endpoint", "GET /a=b") == ["new_us"]
    assert having("region=e") == having("missing=") == []
    assert having(f"region={HOSTILE}") == leaves("--service", HOSTILE) == ["other"]
    assert leaves("--service", "unknown_service") == ["unnamed"]


def test_a_span_stands_for_those_under_it_and_an_inferred_one_for_its_time_and_thread(data, leaves):
    inferred = {"is_inferred": True, "thread.id": 1}
    root = otlp.Span("GET /", **during(0, 100))
    outer = root.child("Shop#pay", **during(20, 80), attributes=inferred)
    inner = outer.child("Shop#sign", **during(25, 35), attributes=inferred)
    client = outer.child("POST bank", **during(40, 70))
    retry = client.child("retry", **during(50, 60))
    remote = client.child("POST /charge", **during(45, 65), flags=0x301)
    bank = {"service.name": "bank"}
    samples = [
        sample("before", 10, root, thread_id=1),
        sample("sign", 30, root, thread_id=1),
        sample("beside", 30, root, thread_id=2),
        sample("call", 42, client, thread_id=1),
        sample("retry", 55, retry, thread_id=3),
        sample("pay", 75, root, thread_id=1),
        sample("after", 80, root, thread_id=1),
        sample("charge", 50, remote, bank),
        sample("unrelated", 30, otlp.Span(), thread_id=1),
        sample("unlinked", 30, thread_id=1),
    ]
    data.add(otlp.profiles_request(samples))
    data.add_spans([retry, inner])
    data.add_spans([root, outer, client])
    data.add_spans([remote], bank)

    in_shop = ["after", "before", "beside", "call", "pay", "retry", "sign"]
    assert leaves("--trace", root.trace_id) == sorted([*in_shop, "charge"])
    assert leaves("--span", root.span_id) == leaves("--trace", root.trace_id, "--service", "shop") == in_shop
    assert leaves("--span", client.span_id) == ["call", "retry"]
    assert leaves("--span", outer.span_id) == ["call", "pay", "retry", "sign"]
    assert (
        leaves("--span", inner.span_id)
        == leaves("--span", inner.span_id, "--trace", root.trace_id)
        == ["sign"]
    )
    assert leaves("--span", outer.span_id, "--to", str(START + 50 * MS)) == ["call", "sign"]
    assert leaves("--span", root.span_id, "--trace", "1" * 32) == []


def test_a_span_and_one_under_it_count_their_samples_once(data):
    inferred = {"is_inferred": True}
    root = otlp.Span(**during(0, 100))
    outer = root.child("outer", attributes=inferred)
    inner = outer.child("inner", attributes=inferred)
    first, second = root.child("a"), root.child("b")
    first.parent_id, second.parent_id = second.span_id, first.span_id
    data.add(otlp.profiles_request([sample("work", 5, root), sample("loop", 5, second, value=10)]))
    data.add_spans([root, outer, inner, first, second])

    assert data.total("--span", inner.span_id, "--span", outer.span_id) == 1
    assert data.total("--span", inner.span_id, "--span", root.span_id) == 1
    assert data.total("--span", first.span_id) == 10


def test_requests_are_chosen_by_endpoint_and_duration(data, leaves):
    roots = {
        "slow": otlp.Span("GET /a", **during(0, 500)),
        "usual": otlp.Span("GET /a", **during(0, 499)),
        "elsewhere": otlp.Span("GET /b", **during(0, 900)),
    }
    data.add(otlp.profiles_request(sample(name, 1, root) for name, root in roots.items()))
    data.add_spans(roots.values())

    assert leaves("--slower-than", "500ms") == ["elsewhere", "slow"]
    assert leaves("--slower-than", "500ms", "--endpoint", "GET /a") == ["slow"]
    assert leaves("--faster-than", "500ms") == ["usual"]


def test_an_endpoint_has_the_same_samples_with_and_without_a_duration(data, leaves):
    early, late = otlp.Span("GET /a", **during(0, 100)), otlp.Span("GET /a", **during(60, 70))
    samples = [
        sample("labelled", 65, late, span_name="GET /a"),
        sample("past_the_cap", 66, late, span_name="[other]"),
        sample("unlabelled", 55, early),
        sample("elsewhere", 55, otlp.Span(), span_name="[other]"),
    ]
    data.add(otlp.profiles_request(samples))
    data.add_spans([early, late])

    for times in [], ["--from", str(START + 50 * MS)]:
        for duration in [], ["--slower-than", "1ns"]:
            assert leaves("--endpoint", "GET /a", *times, *duration) == [
                "labelled",
                "past_the_cap",
                "unlabelled",
            ]


def send_snapshot(data, instance, second, *leaves, span=None, kind="live_bytes"):
    """Of the 10 s from `second` on."""
    resource = {"service.name": "shop", "service.instance.id": instance}
    samples = [sample(leaf, second * 1000, span, resource, object_class=leaf) for leaf in leaves]
    request = otlp.profiles_request(dataclasses.replace(each, type=kind, unit="bytes") for each in samples)
    request.resource_profiles[0].scope_profiles[0].profiles[0].duration_nano = 10_000 * MS - 1
    data.add(request)


@pytest.mark.parametrize("kind", ["live_bytes", "inuse_space"])
def test_a_filter_applies_to_the_last_snapshot_and_never_finds_an_older_one(data, leaves, kind):
    request = otlp.Span(**during(0, 10))
    send_snapshot(data, "one", 0, "freed", "kept", span=request, kind=kind)
    send_snapshot(data, "one", 10, "kept", kind=kind)

    assert leaves() == leaves("--attribute", "object.class=kept") == ["kept"]
    assert leaves("--attribute", "object.class=freed") == leaves("--trace", request.trace_id) == []
    assert leaves("--trace", request.trace_id, "--to", str(START + 10_000 * MS)) == ["freed", "kept"]


@pytest.mark.parametrize(
    ("seconds", "counted"),
    [
        ({"old": [0, 10], "new": [20]}, ["new"]),
        ({"old": [0, 10, 20], "new": range(10, 100, 10)}, ["new"]),
        ({"old": [0, 10, 20], "new": [13, 23]}, ["new", "old"]),
        ({"old": [0, 60, 120], "new": range(0, 170, 10)}, ["new", "old"]),
    ],
    ids=["restart", "rolling update", "side by side", "slower period"],
)
def test_a_level_adds_up_only_the_jvms_that_still_ran(data, leaves, seconds, counted):
    for instance, starts in seconds.items():
        for second in starts:
            send_snapshot(data, instance, second, instance)

    assert leaves("--type", "live") == counted
    assert leaves("--type", "live", "--attribute", "service.instance.id=old") == ["old"]
    assert "old" in leaves("--type", "live", "--to", str(START + 15_000 * MS))


def test_a_duration_is_that_of_the_request_and_not_of_a_span_inside_it(data, leaves):
    quick = otlp.Span("POST /order", **during(0, 10))
    task = quick.child("send mail", **during(5, 900))
    data.add(otlp.profiles_request([sample("answer", 1, quick), sample("mail", 500, task)]))
    data.add_spans([quick, task])

    assert leaves("--slower-than", "500ms") == []
    assert leaves("--span", task.span_id) == ["mail"]


def test_a_time_is_a_date_a_count_or_a_signed_duration(data, leaves):
    start = (time.time_ns() // 10**9 - 7200) * 10**9
    minutes = {"first": 0, "second": 30, "third": 90}
    data.add(otlp.profiles_request(sample(name, at * 60_000, start=start) for name, at in minutes.items()))
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start // 10**9 + 1800))

    assert leaves("--from", "-1h") == leaves("--from", "+31m") == ["third"]
    assert leaves("--from", "+30m", "--to", "-1h") == ["second"]
    assert leaves("--to", date) == leaves("--to", str(start // MS + 1)) == ["first"]
    assert leaves("--from", date) == ["second", "third"]


def test_threads_and_frames_are_selected_by_patterns(data, leaves):
    data.add(
        otlp.profiles_request(
            [
                sample("a.Cart.load", thread_name="http-1", thread_id=7),
                sample("a.Cart.save", thread_name="http-2", thread_id=8),
                sample("a.Mail.send", thread_name="mailer", thread_id=9),
            ]
        )
    )

    assert leaves("--thread", "http") == leaves("--include", "a/Cart") == ["a.Cart.load", "a.Cart.save"]
    assert leaves("--thread", "7", "--thread", "m*r") == ["a.Cart.load", "a.Mail.send"]
    assert leaves("--include", "*.s*", "--exclude", "Mail") == ["a.Cart.save"]
    assert leaves("--thread", "http*", "--include", "Mail") == []


def test_a_span_has_its_childrens_samples_where_only_labels_are_known(data, leaves):
    trace, parent, child = "1" * 32, "2" * 16, "3" * 16
    chunk = jfr_writer.Chunk().settings(interval=MS)
    for name, at_ms in ("before", 5), ("parent", 20), ("child", 45):
        chunk.sample(f"A.{name}", startTime=at_ms * MS)
    for span, from_ms, to_ms in (child, 40, 50), (parent, 10, 110):
        chunk.event("Span", startTime=from_ms * MS, duration=(to_ms - from_ms) * MS, tag=f"{trace}-{span}")
    data.add_chunk(bytes(chunk))

    assert leaves("--span", parent) == leaves("--trace", trace) == ["A.child", "A.parent"]
    assert leaves("--span", child) == ["A.child"]
