"""The selections of `profgate query`, on samples and spans that are made up to be exact."""

import dataclasses
import time

import pytest

from support import jfr_writer, net, otlp, pyroscope_wire
from support.store import wait_until_stored

MS = 10**6
START = 1_700_000_000 * 10**9
HOSTILE = "x'); DROP TABLE blocks; --<b>"


def sample(leaf, at_ms=0, span=None, resource=otlp.RESOURCE, value=1, start=START, **attributes):
    ids = (span.trace_id, span.span_id) if span else ("", "")
    attributes = {key.replace("_", "."): value for key, value in attributes.items()}
    return otlp.Sample(
        "wall", "nanoseconds", ("main", leaf), value, (start + at_ms * MS,), attributes, *ids, resource
    )


def during(from_ms, to_ms):
    return {"start_ns": START + from_ms * MS, "end_ns": START + to_ms * MS}


@pytest.fixture
def gate(gateway, store):
    return gateway(exporters=store.exporters())


@pytest.fixture
def leaves(gate, store):
    def find(*flags):
        wait_until_stored(gate)
        return sorted(line.split(";")[-1].split()[0] for line in store.query(*flags).decode().splitlines())

    return find


def test_tenants_are_kept_apart_even_with_the_same_service_and_ids(gate, leaves, store, profgate):
    root = otlp.Span(**during(0, 10))
    child = root.child("child")
    for tenant in "a", "b", None:
        headers = {"X-Scope-OrgID": tenant} if tenant else {}
        assert gate.post_otlp(otlp.profiles_request([sample(f"of_{tenant}", 1, child)]), headers).ok
    assert gate.post_spans([root, child], headers={"X-Scope-OrgID": "a"}).ok

    assert leaves() == leaves("--trace", root.trace_id) == ["of_None"]
    assert leaves("--tenant", "a") == leaves("--tenant", "a", "--span", root.span_id) == ["of_a"]
    assert leaves("--tenant", "b") == ["of_b"]
    # Only the other tenant's spans say that the child is under the root.
    assert leaves("--tenant", "b", "--span", root.span_id) == []
    run = profgate("query", "--store", store.path, "--tenant", "c")
    assert run.returncode == 1 and b'--tenant chooses another: "" "a" "b"' in run.stderr


def test_attributes_select_by_resource_sample_and_thread(gate, leaves):
    old, new = ({"service.name": "shop", "service.version": version} for version in ("1", "2"))
    samples = [
        sample("old_eu", resource=old, region="eu", tier=3),
        sample("new_eu", resource=new, region="eu", thread_name="worker", thread_id=7),
        sample("new_us", resource=new, region="us", span_name="GET /a=b"),
        sample("other", resource={"service.name": HOSTILE}, region=HOSTILE),
        sample("unnamed", resource={}),
    ]
    assert gate.post_otlp(otlp.profiles_request(samples)).ok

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


def test_a_span_stands_for_those_under_it_and_an_inferred_one_for_its_time_and_thread(gate, leaves):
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
    assert gate.post_otlp(otlp.profiles_request(samples)).ok
    assert gate.post_spans([retry, inner]).ok and gate.post_spans([root, outer, client]).ok
    assert gate.post_spans([remote], bank).ok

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


def test_a_span_and_one_under_it_count_their_samples_once(gate, store):
    inferred = {"is_inferred": True}
    root = otlp.Span(**during(0, 100))
    outer = root.child("outer", attributes=inferred)
    inner = outer.child("inner", attributes=inferred)
    first, second = root.child("a"), root.child("b")
    first.parent_id, second.parent_id = second.span_id, first.span_id
    assert gate.post_otlp(
        otlp.profiles_request([sample("work", 5, root), sample("loop", 5, second, value=10)])
    ).ok
    assert gate.post_spans([root, outer, inner, first, second]).ok
    wait_until_stored(gate)

    assert store.total("--span", inner.span_id, "--span", outer.span_id) == 1
    assert store.total("--span", inner.span_id, "--span", root.span_id) == 1
    assert store.total("--span", first.span_id) == 10


def test_requests_are_chosen_by_endpoint_and_duration(gate, leaves):
    roots = {
        "slow": otlp.Span("GET /a", **during(0, 500)),
        "usual": otlp.Span("GET /a", **during(0, 499)),
        "elsewhere": otlp.Span("GET /b", **during(0, 900)),
    }
    assert gate.post_otlp(otlp.profiles_request(sample(name, 1, root) for name, root in roots.items())).ok
    assert gate.post_spans(roots.values()).ok

    assert leaves("--slower-than", "500ms") == ["elsewhere", "slow"]
    assert leaves("--slower-than", "500ms", "--endpoint", "GET /a") == ["slow"]
    assert leaves("--faster-than", "500ms") == ["usual"]


def test_a_time_may_be_how_long_ago(gate, leaves):
    now = time.time_ns()
    samples = [sample("old", start=now - 7200 * 10**9), sample("new", start=now)]
    assert gate.post_otlp(otlp.profiles_request(samples)).ok

    assert leaves("--from", "1h") == ["new"]
    assert leaves("--from", "3h", "--to", "1h") == ["old"]


def test_an_empty_answer_says_what_the_store_holds(gate, store, profgate):
    assert gate.post_otlp(otlp.profiles_request([sample("work")])).ok
    wait_until_stored(gate)

    run = profgate("query", "--store", store.path, "--service", "shpo")

    assert (run.returncode, run.stdout) == (1, b"")
    assert b"shop, from 2023-11-14T22:13:20" in run.stderr and b": wall; no spans" in run.stderr
    run = profgate("query", "--store", store.path, "--type", "wal")
    assert run.returncode == 2 and b'unknown type "wal"' in run.stderr


@pytest.mark.parametrize(
    ("flags", "code", "says"),
    [
        ([], 2, "name the store with --store"),
        (["x.db"], 2, '"x.db" is no option'),
        (["--store", "x.db", "--servise", "a"], 2, "did you mean --service?"),
        (["--store", "x.db", "--from", "noon"], 2, '--from: "noon" is not a time'),
        (["--store", "x.db", "--from", "1h", "--to", "2h"], 2, "--from must be earlier than --to"),
        (["--store", "x.db", "--attribute", "k"], 2, "write KEY=TEXT"),
        (["--store", "x.db", "--span", "12"], 2, "16 hexadecimal digits"),
        (["--store", "x.db", "--service", "a", "--service", "b"], 2, "give it once"),
        (["--store", "no/such.db"], 1, "no/such.db: cannot read: No such file"),
        (["--store", __file__], 1, "not a database"),
    ],
)
def test_wrong_usage_names_the_cause(profgate, flags, code, says):
    run = profgate("query", *flags)

    assert run.returncode == code and says in run.stderr.decode()


def test_an_endpoint_has_the_same_samples_with_and_without_a_duration(gate, leaves):
    early, late = otlp.Span("GET /a", **during(0, 100)), otlp.Span("GET /a", **during(60, 70))
    samples = [
        sample("labelled", 65, late, span_name="GET /a"),
        sample("past_the_cap", 66, late, span_name="[other]"),
        sample("unlabelled", 55, early),
        sample("elsewhere", 55, otlp.Span(), span_name="[other]"),
    ]
    assert gate.post_otlp(otlp.profiles_request(samples)).ok and gate.post_spans([early, late]).ok

    for times in [], ["--from", str(START + 50 * MS)]:
        for duration in [], ["--slower-than", "1ns"]:
            assert leaves("--endpoint", "GET /a", *times, *duration) == [
                "labelled",
                "past_the_cap",
                "unlabelled",
            ]


def send_snapshot(gate, instance, second, *leaves, span=None, kind="live_bytes"):
    """Of the 10 s from `second` on."""
    resource = {"service.name": "shop", "service.instance.id": instance}
    samples = [sample(leaf, second * 1000, span, resource, object_class=leaf) for leaf in leaves]
    request = otlp.profiles_request(dataclasses.replace(each, type=kind, unit="bytes") for each in samples)
    request.resource_profiles[0].scope_profiles[0].profiles[0].duration_nano = 10_000 * MS - 1
    assert gate.post_otlp(request).ok


@pytest.mark.parametrize("kind", ["live_bytes", "inuse_space"])
def test_a_filter_applies_to_the_last_snapshot_and_never_finds_an_older_one(gate, leaves, kind):
    request = otlp.Span(**during(0, 10))
    send_snapshot(gate, "one", 0, "freed", "kept", span=request, kind=kind)
    send_snapshot(gate, "one", 10, "kept", kind=kind)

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
def test_a_level_adds_up_only_the_jvms_that_still_ran(gate, leaves, seconds, counted):
    for instance, starts in seconds.items():
        for second in starts:
            send_snapshot(gate, instance, second, instance)

    assert leaves("--type", "live") == counted
    assert leaves("--type", "live", "--attribute", "service.instance.id=old") == ["old"]
    assert "old" in leaves("--type", "live", "--to", str(START + 15_000 * MS))


def test_native_memory_that_was_all_freed_is_no_longer_live(gateway, store):
    gate = gateway(receivers={"jfr": {"native_leaks": True}}, exporters=store.exporters())
    first, second = (jfr_writer.Chunk(start_ns=START + ms * MS).sample("a.Main.run") for ms in (0, 10_000))
    first.event("profiler.Malloc", stackTrace=first.stack("a.Main.run"), address=64, size=500)
    second.event("profiler.Free", address=64)
    levels = []

    for chunk in first, second:
        assert gate.post_jfr(bytes(chunk)).ok
        wait_until_stored(gate)
        levels.append(store.total("--type", "native-live"))

    assert levels == [500, 0]


def test_a_relayed_pprof_in_microseconds_is_found_by_its_type(gateway, store):
    gate = gateway(receivers={"pyroscope": {}}, exporters=store.exporters())
    body = pyroscope_wire.pprof({"samples:count": 50, "wall:microseconds": 500_000}, "wall:microseconds")

    assert net.post(f"{gate.url('pyroscope')}/ingest?name=shop&format=pprof", body).ok
    wait_until_stored(gate)

    assert store.total("--type", "wall") == 500 * MS
