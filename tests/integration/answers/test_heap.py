"""A heap that rises, under the agent's default settings, beside a cache whose dead entries are promoted."""

import pytest

from support import jfr_writer
from support.traffic import ask, named

SECOND, MIB = 10**9, 2**20
EVENTS = {
    "profgate.JvmMemory": "startTime:time heapUsed:bytes heapCommitted:bytes heapMax:bytes",
    "profgate.GcPause": "startTime:time duration:ticks name:String cause:String",
}
YOUNG = "G1 Young Generation"


def explain(folder, leak_a_minute, old_collector, promoted_a_minute=30, first_floor=40):
    """Ten minutes, in MiB. A young collection comes every 5 s, and one of the old generation every 100 s."""
    chunk = jfr_writer.Chunk(events=EVENTS).sample("App.run")
    chunk.clock = (jfr_writer.START_NS, 600 * SECOND, 0, SECOND)
    dead = 0
    for second in range(600):
        if second % 5 == 0:
            collects_old = old_collector and second % 100 == 0
            dead = 0 if collects_old else dead + promoted_a_minute / 12
            floor = first_floor + leak_a_minute * second / 60 + dead
            name = old_collector if collects_old else YOUNG
            chunk.event("GcPause", startTime=second * SECOND, duration=SECOND // 500, name=name)
        sizes = {"heapUsed": round((floor + 8 * (second % 5)) * MIB), "heapMax": 1024 * MIB}
        chunk.event("JvmMemory", startTime=second * SECOND + SECOND // 10, heapCommitted=1024 * MIB, **sizes)
    (folder / "heap.jfr").write_bytes(bytes(chunk))
    return ask("explain", folder / "heap.jfr")


def assert_rises(answer, mib_a_minute):
    assert named(answer) == [("heap_growth", "")] and "lock,live" in answer["findings"][0]["summary"]
    assert answer["findings"][0]["bytes_per_minute"] == pytest.approx(mib_a_minute * MIB, rel=0.1)


# Before JDK 20, a mixed collection of G1 has the name of a young one.
@pytest.mark.parametrize("old_collector", [YOUNG, "MarkSweepCompact"])
def test_only_what_survives_the_old_generations_collections_is_growth(tmp_path, old_collector):
    healthy = explain(tmp_path, 0, old_collector)

    assert not healthy["findings"] and "lock,live" not in str(healthy["notes"])
    assert_rises(explain(tmp_path, 5, old_collector), 5)


def test_a_rise_that_no_such_collection_has_tested_claims_no_leak_and_names_the_setting(tmp_path):
    [finding] = explain(tmp_path, 5, None, promoted_a_minute=0)["findings"]
    slow = explain(tmp_path, 0, None, promoted_a_minute=1)

    assert finding["kind"] == "heap_growth" and "bytes_per_minute" not in finding
    assert "tell a leak from garbage" in finding["summary"] and "lock,live" in finding["summary"]
    assert not slow["findings"] and "lock,live" in slow["notes"][0]


def test_a_leak_counts_where_those_collections_free_nothing(tmp_path):
    assert_rises(explain(tmp_path, 5, "G1 Concurrent GC", promoted_a_minute=0), 5)
    assert_rises(explain(tmp_path, 5, None, promoted_a_minute=0, first_floor=800), 5)
