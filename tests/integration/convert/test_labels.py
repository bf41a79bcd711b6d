"""Span labels from each kind of agent, and the selections that rest on them."""

import json

from support import otlp
from support.jfr_writer import EVENTS, START_NS, Chunk

MS = 10**6
TRACE, OTHER_TRACE = "ab" * 16, "cd" * 16
PARENT, CHILD, QUICK = "11" * 8, "22" * 8, "33" * 8


def span(chunk, tag, start_ms, end_ms, **fields):
    return chunk.event("Span", tag=tag, startTime=start_ms * MS, duration=(end_ms - start_ms) * MS, **fields)


def nested():
    chunk = Chunk().settings(interval=MS)
    for name, time_ms in (("before", 5), ("parent", 20), ("child", 45), ("again", 70), ("quick", 205)):
        chunk.sample(f"A.{name}", startTime=time_ms * MS)
    chunk.sample("A.elsewhere", startTime=45 * MS, thread=chunk.thread("pool-7", 7))
    span(chunk, f"{TRACE}-{CHILD}", 40, 50)
    span(chunk, f"{TRACE}-{PARENT}", 10, 110)
    span(chunk, "a tag that names no span", 15, 25)
    return span(chunk, f"{OTHER_TRACE}-{QUICK}", 200, 210)


def links(samples):
    return {sample.stack[-1]: sample.span_id for sample in samples if sample.span_id}


def test_a_sample_links_to_the_innermost_span_on_its_thread(convert):
    assert links(convert.samples(nested())) == {
        "A.parent": PARENT,
        "A.child": CHILD,
        "A.again": PARENT,
        "A.quick": QUICK,
    }


def test_selections(convert):
    def selected(*flags):
        return {stack[2:] for stack in convert.stacks(nested(), *flags)}

    request = {"parent", "child", "again"}
    assert selected("--trace", TRACE.upper()) == selected("--span", PARENT) == request
    assert selected("--slower-than", "100ms") == request
    assert selected("--span", CHILD, "--span", QUICK) == {"child", "quick"}
    assert selected("--slower-than", "10ms", "--trace", OTHER_TRACE) == {"quick"}
    assert (
        selected("--thread", "pool-*")
        == selected("--thread", "7")
        == selected("--thread", "1007")
        == {"elsewhere"}
    )
    assert selected("--include", "A.*r*", "--exclude", "else") == {"before", "parent"}
    assert "cpu (6 samples)" in convert.complaint(nested(), "--slower-than", "101ms", code=1)


def test_a_batched_sample_is_split_where_its_label_changes(convert):
    chunk = Chunk().settings(event="wall", interval=10 * MS)
    chunk.event("WallClockSample", stackTrace=chunk.stack("A.wait"), samples=10, timeSpan=90 * MS)
    span(chunk, f"{TRACE}-{PARENT}", 15, 55)
    assert {s.span_id: s.value for s in convert.samples(chunk)} == {"": 60 * MS, PARENT: 40 * MS}


def test_a_span_written_chunks_later_labels_the_earlier_samples(convert):
    chunks = [Chunk(start_ns=START_NS + i * 10**10, start_ticks=i * 10**10) for i in range(3)]
    for i, chunk in enumerate(chunks):
        chunk.sample(f"A.in{i}", startTime=i * 10**10 + 500 * MS)
    span(chunks[2], f"{TRACE}-{PARENT}", 100, 20_100)
    assert links(convert.samples(chunks)) == {"A.in0": PARENT, "A.in1": PARENT}
    assert convert.total(chunks, "--count", "--slower-than", "20s") == 2


def test_our_tags_carry_labels_and_the_submitters_stack(convert):
    chunk = Chunk().sample("Thread.run", "io/profgate/CarriedTask.run", "A.task", startTime=5 * MS)
    span(
        chunk,
        f"{TRACE}-{CHILD}-{PARENT}+?tenant=a%26b%20%C3%A9&profgate.caller=a.B.submit:7%3Ba.B.handle:3",
        0,
        10,
    )
    [sample] = convert.samples(chunk)
    assert (sample.trace_id, sample.span_id) == (TRACE, CHILD)
    assert sample.attributes == {"tenant": "a&b é", "thread.name": "main", "thread.id": 1}
    assert sample.stack == ("a.B.handle", "a.B.submit", "A.task")


def test_opentelemetry_scope_events_are_labels(convert):
    scope = "io.opentelemetry.context.Scope"
    chunk = Chunk(
        events={scope: "startTime:time duration:ticks eventThread:Thread* traceId:String spanId:String"}
    )
    chunk.sample("A.inside", startTime=5).sample("A.outside", startTime=50)
    chunk.event(scope, startTime=1, duration=10, traceId=TRACE, spanId=PARENT)
    assert links(convert.samples(chunk)) == {"A.inside": PARENT}


def test_ids_on_the_sample_itself_are_labels(convert):
    fields = EVENTS["jdk.ExecutionSample"] + " spanId:long traceIdHi:long traceIdLo:long"
    chunk = Chunk(events={"jdk.ExecutionSample": fields}).sample("A.none")
    chunk.sample("A.a", spanId=0xF102030405060708, traceIdHi=1, traceIdLo=2)
    found = {s.stack[0]: (s.trace_id, s.span_id) for s in convert.samples(chunk)}
    assert found == {"A.none": ("", ""), "A.a": (f"{1:016x}{2:016x}", "f102030405060708")}


def test_spans_from_a_file_get_inferred_spans_and_select_by_their_length(convert, recording, tmp_path):
    source = recording("ap45-spans")
    real = otlp.true_spans(source.truth)
    traces, result = tmp_path / "traces.json", tmp_path / "out.json"
    traces.write_bytes(otlp.to_json(otlp.traces_request(real)) + b"\n")
    flags = ("--spans", traces, "--type", "wall")
    samples = convert.samples(source.path, *flags, "--spans-out", result, "--slower-than", "1s")
    spans = otlp.JsonLines(result).spans()
    assert {s.span_id for s in spans if not s.inferred} == {s.span_id for s in real}
    assert any(s.inferred and s.name.startswith("Shop#") for s in spans)
    assert {s.trace_id for s in samples} == {s.trace_id for s in real if s.duration_ns >= 10**9}
    assert convert.total(source.path, *flags) == convert.total(source.path, "--type", "wall")
    lines = convert.output(source.path, *flags, "--format", "otlp-json").splitlines()
    assert "resourceProfiles" in json.loads(lines[0]) and "resourceSpans" in json.loads(lines[-1])
