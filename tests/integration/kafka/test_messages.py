"""What goes into a topic, and what comes out of it."""

import base64
import collections
import dataclasses
import json
import random
import time
from pathlib import Path

import pytest

from support import jfr_writer, kafka, load, net, otlp, peers, pyroscope_wire, sampled_request
from support.pyroscope_wire import field
from support.sampled_request import CHUNK, CPU_NS, SPAN

VERSION_1 = Path(__file__).with_name("messages-version-1.json")
TENANT = {"X-Scope-OrgID": "team"}


def post_labelled_chunk(gate):
    """As pyroscope-java does: the sample's context 7 has the label user=ann."""
    sample = jfr_writer.EVENTS["jdk.ExecutionSample"] + " contextId:long"
    chunk = jfr_writer.Chunk(events={"jdk.ExecutionSample": sample}).settings(event="cpu", interval=10**7)
    context = field(1, field(1, 7) + field(2, field(1, field(1, 1) + field(2, 2))))
    strings = b"".join(field(2, field(1, n) + field(2, text)) for n, text in [(1, "user"), (2, "ann")])
    body = pyroscope_wire.form(jfr=bytes(chunk.sample("a.Main.run", contextId=7)), labels=context + strings)
    assert net.post(
        f"{gate.url('pyroscope')}/ingest?name=mail&format=jfr", body, pyroscope_wire.FORM | TENANT
    ).ok


def large_chunk(size):
    """Its method names do not compress."""
    names = random.Random(1)
    chunk = jfr_writer.Chunk().settings(event="cpu", interval=10**7)
    for _ in range(size // 1000):
        chunk.sample("a.B.m" + names.randbytes(1000).hex())
    return bytes(chunk), size // 1000 * 10**7


def test_a_chunk_crosses_unparsed_with_its_labels_tenant_and_resource(topic, edge, worker, backend):
    first = edge(topic, receivers={"pyroscope": {}})
    post_labelled_chunk(first)
    worker(topic)

    [sample] = backend.wait_for_samples()

    assert (sample.attributes["user"], sample.resource["service.name"]) == ("ann", "mail")
    assert backend.requests[0].headers["x-scope-orgid"] == "team"
    assert topic.read()[0].headers == {
        "profgate.version": "1",
        "profgate.kind": "jfr",
        "x-scope-orgid": "team",
    }
    assert first.metric("otelcol_exporter_sent_jfr_chunks") == 1
    assert not first.metric("profgate_component_items", item="profile_samples")


def test_messages_of_version_1_are_read(topic, worker, backend):
    stored = json.loads(VERSION_1.read_text())
    topic.write(kafka.Message(base64.b64decode(message["value"]), message["headers"]) for message in stored)
    gate = worker(topic, processors={"correlate": {"wait": "200ms"}})

    topic.wait_until_committed()

    by_service = collections.Counter()
    for sample in backend.samples():
        by_service[sample.resource["service.name"], sample.attributes.get("user")] += sample.value
    assert by_service == {("mail", "ann"): 10**7, ("shop", None): CPU_NS, ("billing", None): 5}
    assert {span.name for span in backend.spans()} == {SPAN.name, *sampled_request.INFERRED_NAMES}
    assert not gate.metric("profgate_kafka_unreadable_messages")


def test_a_request_that_mixes_jvms_is_split_to_where_their_chunks_go(new_topic, edge):
    topic = new_topic(8)
    chunks_edge, spans_edge = edge(topic), edge(topic)
    mixed = otlp.TracesRequest()
    for jvm in range(24):
        resource = {"service.name": "shop", "service.instance.id": str(jvm)}
        assert chunks_edge.post_jfr(CHUNK, resource).ok
        mixed.MergeFrom(otlp.traces_request([SPAN], resource | {"only.on.spans": jvm}))

    assert spans_edge.post_otlp(mixed).ok

    places = collections.defaultdict(list)
    for message in topic.read():
        places[message.key, message.partition].append(message.headers["profgate.kind"])
    assert list(places.values()) == [["jfr", "traces"]] * 24
    assert len({partition for _, partition in places}) > 4


def test_a_jvms_key_is_the_same_in_every_release(topic, edge):
    assert edge(topic).post_spans([SPAN]).ok

    keys = {message["key"] for message in json.loads(VERSION_1.read_text())}
    assert topic.read()[0].key.decode() in keys


def test_partition_by_keeps_chunks_with_no_instance_with_their_spans(new_topic, edge):
    topic = new_topic(8)
    gate = edge(topic, partition_by=["service.name"])

    assert gate.post_jfr(CHUNK, {"service.name": "shop"}).ok and gate.post_spans([SPAN]).ok

    assert len({(message.key, message.partition) for message in topic.read()}) == 1


@pytest.mark.parametrize(
    "topic_limit", [None, 100_000], ids=["our default", "a lower one that we were not told"]
)
def test_a_chunk_above_the_message_limit_gets_through(new_topic, edge, worker, backend, topic_limit):
    topic = new_topic(config={"max.message.bytes": str(topic_limit)} if topic_limit else {})
    chunk, cpu_ns = large_chunk(2_500_000)
    first = edge(topic)

    assert first.post_jfr(chunk).ok

    gate = worker(topic)
    assert otlp.totals(backend.wait_for_samples()) and topic.size() >= 3
    assert gate.stop() == 0
    assert otlp.totals(backend.samples()) == {"cpu": cpu_ns}
    assert bool(first.log_lines("set producer.max_message_bytes")) == bool(topic_limit)


def test_parts_are_joined_in_any_order_and_hold_the_offset_until_then(new_topic, edge, worker, backend):
    source, topic = new_topic(), new_topic()
    chunk, cpu_ns = large_chunk(150_000)
    first = edge(source, producer={"max_message_bytes": "64KiB"})
    assert first.post_jfr(chunk).ok and first.post_spans([SPAN]).ok
    one, two, three, spans = source.read()
    topic.write([three, one, one, spans])
    gate = worker(topic)
    backend.wait_for_spans()
    assert gate.metric("profgate_kafka_uncommitted_messages") == 4 and not topic.committed()

    topic.write([two])

    topic.wait_until_committed()
    assert otlp.totals(backend.samples()) == {"cpu": cpu_ns}


def test_what_cannot_be_read_is_a_dead_letter_and_the_rest_goes_on(
    topic, worker, backend, profgate, tmp_path
):
    spans = otlp.traces_request([SPAN]).SerializeToString()
    ours = {"profgate.version": "1", "profgate.kind": "traces"}
    faults = {
        "no header says what it holds": kafka.Message(spans),
        'version "2"': kafka.Message(spans, ours | {"profgate.version": "2"}),
        'kind is "poems"': kafka.Message(spans, ours | {"profgate.kind": "poems"}),
        "ID/NUMBER/COUNT": kafka.Message(spans, ours | {"profgate.part": "ab/0/9999999"}),
        "1 of its 2 parts came": kafka.Message(spans, ours | {"profgate.part": f"{'0' * 16}/1/2"}),
        "tenant's name": kafka.Message(spans, ours | {"x-scope-orgid": "a\nb"}),
        "not a chunk": kafka.Message(b"rubbish", ours | {"profgate.kind": "jfr"}),
        "zstd": kafka.Message(b"\x28\xb5\x2f\xfd rubbish", ours),
        "no logs pipeline": kafka.Message(b"\x0a\x00", ours | {"profgate.kind": "logs"}),
    }
    earlier_ms = int(time.time() * 1000) - 600_000
    topic.write(
        [*(dataclasses.replace(m, time_ms=earlier_ms) for m in faults.values()), kafka.Message(spans, ours)]
    )
    gate = worker(topic, service={"dead_letters": {"directory": str(tmp_path / "letters")}})

    topic.wait_until_committed()

    assert [span.name for span in backend.spans()] == [SPAN.name]
    assert gate.metric("profgate_kafka_unreadable_messages") == len(faults) and not load.imbalances(gate)
    listed = profgate("queue", "list", "--config", gate.config_path).stdout.decode().splitlines()
    for offset, cause in enumerate(faults):
        assert any(f"offset {offset} of {topic.name}/0" in line and cause in line for line in listed), listed
    assert any(b"rubbish" in letter.read_bytes() for letter in (tmp_path / "letters").iterdir())
    replay = profgate("queue", "replay", "--config", gate.config_path)
    assert replay.returncode == 1 and b"no exporter can send it" in replay.stderr


@pytest.mark.parametrize("encoding", ["otlp_proto", "otlp_json"])
def test_a_real_collector_reads_and_writes_the_topics_of_one_signal(
    new_topic, gateway, start_peer, backend, new_backend, chunk, encoding
):
    ours, theirs = ({signal: new_topic() for signal in ("traces", "profiles")} for _ in range(2))
    brokers = {"brokers": [ours["traces"].brokers["brokers"]]}

    def writing(topics):
        return brokers | {s: {"topic": t.name, "encoding": encoding} for s, t in topics.items()}

    def reading(topics):
        group = {"group_id": topics["traces"].name, "initial_offset": "earliest"}
        return brokers | group | {s: {"topics": [t.name], "encoding": encoding} for s, t in topics.items()}

    direct = new_backend()
    small = {"producer": {"max_message_bytes": 65536, "compression": "zstd"}}
    first = gateway(exporters={"kafka": writing(ours) | small, "otlp_http": direct.exporter})
    spans = [otlp.Span(f"span {n}") for n in range(2000)]
    assert first.post_jfr(chunk).ok and first.post_spans(spans).ok and first.stop() == 0
    start_peer(peers.KafkaCollector, receiver=reading(ours), exporter=writing(theirs))

    last = gateway(receivers={"kafka": reading(theirs)}, exporters={"otlp_http": backend.exporter})

    expected = otlp.totals(direct.samples())
    last.wait_for(lambda: otlp.totals(backend.samples()) == expected, f"the totals {expected}")
    assert sorted(backend.wait_for_spans(len(spans)), key=lambda s: int(s.name[5:])) == spans
    assert expected and ours["traces"].size() > 1


def test_metrics_and_logs_cross_too(topic, gateway, backend):
    def pipelines(receiver, exporter):
        return {signal: {"receivers": [receiver], "exporters": [exporter]} for signal in ("metrics", "logs")}

    first = gateway(
        receivers={"otlp": {}}, exporters={"kafka": topic.exporter}, pipelines=pipelines("otlp", "kafka")
    )
    bodies = {"/v1/metrics": field(1, field(3, "metrics")), "/v1/logs": field(1, field(3, "logs"))}
    for path, body in bodies.items():
        assert net.post(first.url("otlp.http") + path, body, {"Content-Type": "application/x-protobuf"}).ok

    exporters = {"otlp_http": backend.exporter}
    gateway(
        receivers={"kafka": topic.receiver}, exporters=exporters, pipelines=pipelines("kafka", "otlp_http")
    )

    backend.wait_for_request(2)
    assert {request.path: request.body for request in backend.requests} == bodies
