"""What `profgate query` does that only a store can. tests/integration/query has what a selection means."""

import time

import pytest

from support import jfr_writer, net, otlp, pyroscope_wire
from support.made_up import MS, START, during, sample
from support.store import wait_until_stored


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
        (["--store", "x.db", "--attribute", "k"], 2, '"k" is not KEY=VALUE'),
        (["--store", "x.db", "--span", "12"], 2, "16 hexadecimal digits"),
        (["--store", "x.db", "--service", "a", "--service", "b"], 2, "--service: give it only once"),
        (["--store", "no/such.db"], 1, "no/such.db: cannot read: No such file"),
        (["--store", __file__], 1, "not a database"),
    ],
)
def test_wrong_usage_names_the_cause(profgate, flags, code, says):
    run = profgate("query", *flags)

    assert run.returncode == code and says in run.stderr.decode()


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
