"""Corners of the JFR format, on chunks written for the purpose."""

import pytest

from support import otlp
from support.jfr_writer import START_NS, Chunk, Frame, utf8, varint

MS = 10**6


def utf16(text):
    raw = text.encode("utf-16-be", "surrogatepass")
    units = [int.from_bytes(raw[i : i + 2], "big") for i in range(0, len(raw), 2)]
    return b"\4" + varint(len(units)) + b"".join(map(varint, units))


def test_every_string_encoding_decodes(convert):
    chunk = Chunk()
    names = {
        "pooled": b"\2" + varint(chunk.key("String", "pooled")),
        "größe日本😀": utf16("größe日本😀"),
        "lone\ufffd": utf16("lone\ud800"),
        "café": b"\5\4caf\xe9",
        "nul\0😀": utf8(b"nul\xc0\x80\xed\xa0\xbd\xed\xb8\x80"),
        "bad\ufffd": utf8(b"bad\xff"),
    }
    for written in [*names.values(), b"\0", b"\1"]:
        chunk.sample(Frame("a/B", written))
    assert convert.stacks(chunk, "--count") == {f"a.B.{name}": 1 for name in names} | {"[unknown]": 2}


def test_pools_merge_across_checkpoints_and_the_last_wins(convert):
    chunk = Chunk().sample("A.first")
    renamed = chunk.key("Symbol", string="first")
    chunk.new_checkpoint()
    chunk.sample("A.second")
    chunk.new_checkpoint()
    chunk.put("Symbol", renamed, string="last")
    assert convert.stacks(chunk, "--count") == {"A.last": 1, "A.second": 1}


@pytest.mark.parametrize("first_key", [2**31 - 3, 2**32 + 1, 2**56 - 3, 2**64 - 300])
def test_keys_use_all_64_bits(convert, first_key):
    chunk, names = Chunk(first_key=first_key), [f"C{i}.m" for i in range(40)]
    chunk.sample(*names).sample(*names[:3]).sample(*names)
    assert convert.stacks(chunk, "--count") == {";".join(names): 2, ";".join(names[:3]): 1}


def test_added_and_reordered_fields_change_no_total(convert):
    types = {
        "my.Pair": "ratio:float names:String[]",
        "jdk.types.StackFrame": "type:FrameType* extra:Pair lineNumber:int method:Method*",
        "jdk.types.StackTrace": "frames:StackFrame[] note:String truncated:boolean",
        "jdk.types.Method": "hidden:boolean name:Symbol* weight:double descriptor:Symbol* type:Class*",
    }
    events = {"jdk.JavaMonitorEnter": "a:Pair stackTrace:StackTrace* b:long[] duration:ticks startTime:time"}
    chunk = Chunk(types, events)
    extra = {"a": {"ratio": 0.5, "names": ["x", "y"]}, "b": [1, -1, 300]}
    chunk.event("JavaMonitorEnter", stackTrace=chunk.stack("A.a", Frame("B", "b", 7)), duration=5, **extra)
    chunk.event("JavaMonitorEnter", stackTrace=chunk.stack("A.a", truncated=True), duration=6)
    assert convert.stacks(chunk, "--lines") == {"A.a;B.b:7": 5, "[truncated];A.a": 6}


def test_keys_mean_other_things_in_the_next_chunk(convert):
    assert convert.stacks([Chunk().sample("A.a"), Chunk().sample("B.b")], "--count") == {"A.a": 1, "B.b": 1}


def test_missing_stacks_and_classes_have_their_names(convert):
    chunk = Chunk().sample().sample(Frame("", "alone")).event("ExecutionSample", stackTrace=999)
    chunk.sample(Frame("A", "semi;colon\nline"))
    assert convert.stacks(chunk, "--count") == {"[no stack]": 2, "alone": 1, "A.semi:colon line": 1}


def test_each_chunk_has_its_own_clock(convert):
    slow = Chunk(start_ticks=2**62, ticks_per_second=1000).sample("A.slow", startTime=2**62 + 3000)
    fast = Chunk(start_ticks=10**12, ticks_per_second=3 * 10**9)
    fast.sample("A.fast", startTime=10**12 + 15 * 10**9).sample("A.early", startTime=10**12 - 3 * 10**9)
    times = {sample.stack[0]: sample.timestamps[0] - START_NS for sample in convert.samples([slow, fast])}
    assert times == {"A.slow": 3 * 10**9, "A.fast": 5 * 10**9, "A.early": -(10**9)}
    assert set(convert.stacks([slow, fast], "--from", "2s", "--to", "4s")) == {"A.slow"}
    assert set(convert.stacks([slow, fast], "--from", "2023-11-14T23:13:24+01:00")) == {"A.fast"}
    assert set(convert.stacks([slow, fast], "--to", "1700000000000")) == {"A.early"}


def test_durations_in_ticks_become_nanoseconds(convert):
    chunk = Chunk(ticks_per_second=2_500_000_000)
    chunk.event("JavaMonitorEnter", stackTrace=chunk.stack("A.a"), duration=25 * 10**9)
    assert convert.total(chunk, "--type", "lock") == 10 * 10**9


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"event": "cpu", "interval": 0}, {"cpu": 30 * MS}),
        ({"event": "itimer", "interval": MS}, {"cpu": 3 * MS}),
        ({"event": "wall", "interval": 0}, {"wall": 150 * MS}),
        ({"event": "cpu", "interval": MS, "wall": 7 * MS}, {"cpu": MS, "wall": 14 * MS}),
        ({"event": "cache-misses", "interval": 0}, {"cache-misses": 3000}),
        ({"event": "cycles", "interval": 500, "wall": 0}, {"cycles": 500, "wall": 100 * MS}),
        ({"period": "9 ms"}, {"cpu": 27 * MS}),
    ],
)
def test_the_first_chunks_settings_weigh_the_later_ones(convert, settings, expected):
    later = Chunk().sample("A.a", state=0).sample("A.a", state=1).sample("A.a", state=2)
    samples = convert.samples([Chunk().settings(**settings), later])
    assert otlp.totals(samples) == expected
    assert all((s.unit == "nanoseconds") == (s.type in ("cpu", "wall")) for s in samples)


def test_a_new_run_forgets_the_old_settings(convert):
    first = Chunk().settings(event="cpu", interval=MS, wall=MS).sample("A.a", state=2)
    second = Chunk().settings(event="cpu", interval=2 * MS).sample("A.a", state=2)
    assert otlp.totals(convert.samples([first, second])) == {"wall": MS, "cpu": 2 * MS}


def test_a_period_that_changes_inside_a_chunk_weighs_each_side(convert):
    chunk = Chunk().settings(500, period="50 ms").settings(0, period="10 ms")
    chunk.sample("A.before", startTime=100).sample("A.after", startTime=900)
    assert convert.stacks(chunk) == {"A.before": 10 * MS, "A.after": 50 * MS}


def test_a_guessed_interval_is_mentioned(convert):
    assert "does not give its sampling interval" in convert.complaint(Chunk().sample("A.a"), code=0)
    assert convert.complaint(Chunk().settings(interval=MS).sample("A.a"), code=0) == ""


def test_a_batch_counts_for_itself_alone_and_is_cut_at_the_range(convert):
    chunk = Chunk().settings(event="wall", interval=10 * MS)
    chunk.event("WallClockSample", stackTrace=chunk.stack("A.idle"), samples=101, timeSpan=1000 * MS)
    chunk.event("WallClockSample", stackTrace=chunk.stack("A.busy"), samples=1, startTime=300 * MS)
    assert convert.stacks(chunk) == {"A.idle": 1010 * MS, "A.busy": 10 * MS}
    assert convert.stacks(chunk, "--event", "profiler.WallClockSample") == {"A.idle": 1, "A.busy": 1}
    assert convert.stacks(chunk, "--count", "--from", "250ms", "--to", "500ms") == {"A.idle": 25, "A.busy": 1}


def test_a_small_chunk_cannot_ask_for_billions_of_samples(convert):
    chunk = Chunk().event("WallClockSample", samples=2**31 - 1).event("WallClockSample", samples=3)
    assert convert.total(chunk, "--count", code=3) == 3


def test_a_small_chunk_cannot_ask_for_huge_names(convert):
    chunk = Chunk().sample(*(Frame("C" * 60_000, f"m{i}") for i in range(300)))
    assert "32 times its size" in convert.complaint(chunk, code=1)


def test_frames_keep_their_kind_and_line_and_cpp_is_demangled(convert):
    chunk = Chunk().sample(
        Frame("a/B", "slow", 3, "Interpreted"),
        Frame("a/B", "warm", 4, "C1 compiled"),
        Frame("a/B", "hot", -1),
        Frame("a/B", "tiny", 6, "Inlined"),
        Frame("a/B", "read0", 0, "Native"),
        Frame("libc.so.6", "read", 0, "Native", "()L;"),
        Frame("libjvm.so", "_ZN2os5sleepEP6Threadlb", 0, "C++"),
        Frame("", "vfs_read", 0, "Kernel", "(Lk;)L;"),
    )
    java = "a.B.slow:3_[0];a.B.warm:4_[1];a.B.hot_[j];a.B.tiny:6_[i];a.B.read0_[j]"
    assert list(convert.stacks(chunk, "--kinds", "--lines")) == [f"{java};read;os::sleep;vfs_read_[k]"]
    assert ";_ZN2os5sleepEP6Threadlb;" in next(iter(convert.stacks(chunk, "--raw-names")))
    tables = convert.request(chunk).dictionary
    kinds = [
        "/".join(
            tables.attribute_table[i].value.string_value for i in tables.location_table[at].attribute_indices
        )
        for at in reversed(tables.stack_table[1].location_indices)
    ]
    jvm = [f"jvm/{kind}" for kind in ("interpreted", "c1", "compiled", "inlined", "java_native")]
    assert kinds == [*jvm, "native", "native/cpp", "kernel"]


def test_lambdas_of_two_jvms_merge(convert):
    def jvm(number, address):
        plain = Frame(f"a/B$$Lambda${number}.0x{address}", "run")
        return Chunk().sample(plain, Frame(f"a/B$$Lambda$lambda$wrap$2${number}.0x{address}", "call"))

    both = [jvm(2630016632, "00000000000100dd"), jvm(17, "00007f09900f2ed8")]
    assert convert.stacks(both, "--count") == {"a.B$$Lambda.run;a.B$$Lambda$lambda$wrap$2.call": 2}
    assert len(convert.stacks(both, "--raw-names")) == 2


def test_allocations_are_by_class_and_never_counted_twice(convert):
    chunk = Chunk()
    for name, size in (("[[B", 100), ("[Ljava/lang/String;", 20)):
        common = {"stackTrace": chunk.stack("A.a"), "objectClass": chunk.class_key(name)}
        chunk.event("ObjectAllocationInNewTLAB", tlabSize=size, allocationSize=1, **common)
        chunk.event("ObjectAllocationSample", weight=size, **common)
    assert convert.stacks(chunk, "--type", "alloc", "--classes") == {
        "A.a;byte[][]": 100,
        "A.a;java.lang.String[]": 20,
    }


def heap_chunk(number, *events):
    chunk = Chunk(start_ns=START_NS + number * 10**10)
    for time, address, size, where in events:
        chunk.event(
            "Malloc" if size else "Free",
            startTime=time,
            address=address,
            size=size,
            stackTrace=chunk.stack(where),
        )
    return chunk


def test_a_leak_is_a_malloc_without_its_free(convert):
    chunks = [
        heap_chunk(
            0, (5, 1, 0, "F.f"), (1, 1, 10, "A.freed"), (2, 2, 20, "A.later"), (3, 3, 5000, "A.large")
        ),
        heap_chunk(1, (1, 2, 0, "F.f"), (2, 2, 40, "A.reused"), (3, 9, 0, "F.never_seen")),
        heap_chunk(2),
    ]
    assert convert.stacks(chunks, "--type", "native-live") == {"A.large": 5000, "A.reused": 40}
    assert convert.stacks(chunks, "--type", "native-live", "--min-size", "4k") == {"A.large": 5000}
    assert convert.total(chunks, "--type", "native-alloc") == 5070
    assert (
        convert.run(
            [*chunks, heap_chunk(3, (1, 2, 0, "F.f"), (1, 3, 0, "F.f"))], "-t", "native-live"
        ).returncode
        == 1
    )


QUERY_FIELDS = "rows:int cost:double hit:boolean sql:String kind:Class*"
QUERY = {"my.Query": f"startTime:time stackTrace:StackTrace* {QUERY_FIELDS}"}


def query_chunk():
    chunk = Chunk(events=QUERY).settings(interval=MS).sample("A.busy")
    fields = {
        "stackTrace": chunk.stack("A.a"),
        "cost": 1.5,
        "sql": "select",
        "kind": chunk.class_key("a/Dao"),
    }
    return chunk.event("Query", rows=0xFFFFFFFF, **fields).event("Query", rows=8, hit=1, **fields)


def test_a_users_event_is_counted_or_weighed(convert):
    assert convert.stacks(query_chunk(), "--event", "my.Query") == {"A.a": 2}
    assert convert.stacks(query_chunk(), "--event", "my.Query", "--weight", "rows") == {"A.a": 7}
    assert "startTime, rows, cost, hit" in convert.complaint(
        query_chunk(), "--event", "my.Query", "--weight", "sql", code=2
    )


def test_the_receiver_weighs_a_users_event_and_keeps_its_fields(gateway, backend):
    choice = {"name": "my.Query", "weight": "rows", "attributes": ["rows", "cost", "hit", "sql", "kind"]}
    gate = gateway(
        receivers={"jfr": {"events": [choice]}}, exporters={"otlp_http": backend.lossless_exporter}
    )
    assert gate.post_jfr(bytes(query_chunk())).ok
    samples = backend.wait_for_samples()
    assert otlp.totals(samples) == {"cpu": MS, "my.Query": 7}
    assert [s.attributes for s in samples if s.value == 8] == [
        {"rows": 8, "cost": 1.5, "hit": True, "sql": "select", "kind": "a.Dao"}
    ]
