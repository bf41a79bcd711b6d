"""Many gateways give what one would, and lose nothing when they or the broker come and go."""

import collections
import dataclasses
import itertools
import time
import urllib.parse

import pytest

from support import load, otlp, peers, sampled_request

SIZES = [pytest.param(12, id="short"), pytest.param(120, id="long", marks=pytest.mark.slow)]
LAG = "otelcol_kafka_receiver_offset_lag"
HOLDS_LONG = {"correlate": {"wait": "10m"}}


def resource_of(jvm):
    return {"service.name": f"shop-{jvm % 2}", "service.instance.id": str(jvm)}


@dataclasses.dataclass
class Outcome:
    totals: collections.Counter
    spans: collections.Counter  # Real and inferred.

    @classmethod
    def of(cls, backend):
        totals = collections.Counter()
        for sample in backend.samples():
            labels = sample.span_id, sample.attributes.get("span.name")
            totals[sample.resource["service.instance.id"], sample.type, *labels] += sample.value
        spans = collections.Counter(
            (
                s.resource["service.instance.id"],
                s.inferred,
                s.name,
                s.span_id,
                s.parent_id,
                s.start_ns,
                s.end_ns,
                s.attributes.get("profgate.cause.summary"),
            )
            for s in backend.spans()
        )
        return cls(totals, spans)


class Workload:
    """Each JVM sends a real recording from an address of its own, and that recording's spans."""

    def __init__(self, recording, jvms):
        self.chunks, self.spans, self.jvms = recording.chunks, otlp.true_spans(recording.truth), range(jvms)

    def send(self, addresses, mixed):
        """Half the spans go ahead of the chunks. With `mixed`, one request has those of all JVMs."""
        traces = sorted({span.trace_id for span in self.spans})
        early, late = ([s for s in self.spans if s.trace_id in traces[half::2]] for half in (0, 1))
        self._send_spans(addresses, early, mixed)
        for chunk, jvm in itertools.product(self.chunks, self.jvms):
            client = load.Client(addresses["jfr"], f"127.0.1.{jvm + 1}")
            assert client.post(f"/v1/jfr?{urllib.parse.urlencode(resource_of(jvm))}", chunk) == 200
            client.close()
        self._send_spans(addresses, late, mixed)

    def _send_spans(self, addresses, spans, mixed):
        bodies = [otlp.traces_request(spans, resource_of(jvm)).SerializeToString() for jvm in self.jvms]
        for jvm, body in enumerate([b"".join(bodies)] if mixed else bodies):
            client = load.Client(addresses["otlp.http"], f"127.0.1.{jvm + 1}")
            assert client.post("/v1/traces", body, "application/x-protobuf") == 200
            client.close()


@pytest.fixture(params=SIZES)
def workload(request, recording):
    return Workload(recording("ap45-spans"), request.param)


@pytest.fixture
def expected(gateway, new_backend, workload):
    """What a single gateway gives."""
    backend = new_backend()
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors=HOLDS_LONG)
    workload.send(gate.addresses, mixed=True)
    assert gate.stop() == 0
    outcome = Outcome.of(backend)
    inferred = sum(count for key, count in outcome.spans.items() if key[1])
    assert inferred > len(workload.jvms) * 50
    print(f"{len(workload.jvms)} JVMs, {outcome.spans.total() - inferred} real and {inferred} inferred spans")
    return outcome


def wait_for_even_shares(workers, partitions):
    def shares():
        return [gate.metric("profgate_kafka_partitions") for gate in workers]

    workers[0].wait_for(lambda: shares() == [partitions / len(workers)] * len(workers), "even shares")


def stop_when_all_is_read(workers, topic):
    def taken():
        return sum(gate.metric("profgate_kafka_uncommitted_messages") for gate in workers)

    workers[0].wait_for(
        lambda: not any(gate.metric(LAG) for gate in workers) and taken() + topic.committed() == topic.size(),
        "all messages to be read",
    )
    assert all(gate.metric("otelcol_receiver_accepted_jfr_chunks") for gate in workers)
    for number, gate in enumerate(workers):
        wait_for_even_shares(workers[number:], 6)
        assert gate.stop() == 0
    assert topic.committed() == topic.size()


def test_an_edge_and_three_workers_equal_one_gateway(new_topic, edge, worker, backend, workload, expected):
    topic = new_topic(6)
    workers = [worker(topic, processors=HOLDS_LONG) for _ in range(3)]
    wait_for_even_shares(workers, 6)

    workload.send(edge(topic).addresses, mixed=True)

    stop_when_all_is_read(workers, topic)
    assert Outcome.of(backend) == expected


def test_they_do_from_a_ten_minute_backlog_too(new_topic, edge, worker, backend, workload, expected):
    source, topic = new_topic(6), new_topic(6)
    workload.send(edge(source).addresses, mixed=True)
    by_jvm = collections.defaultdict(list)
    for message in source.read():
        by_jvm[message.key].append(message)
    # The JVMs start one after the other, and each sends a message a second.
    start_ms = int(time.time() * 1000) - 660_000
    backlog = [
        dataclasses.replace(message, time_ms=start_ms + 600_000 * jvm // (len(by_jvm) - 1) + 1000 * position)
        for jvm, messages in enumerate(by_jvm.values())
        for position, message in enumerate(messages)
    ]
    workers = [worker(topic, processors={"correlate": {}}) for _ in range(3)]
    wait_for_even_shares(workers, 6)

    topic.write(sorted(backlog, key=lambda message: message.time_ms))

    stop_when_all_is_read(workers, topic)
    assert Outcome.of(backend) == expected


def test_so_do_three_gateways_behind_haproxy(gateway, start_peer, backend, workload, expected):
    gates = [gateway(exporters={"otlp_http": backend.exporter}, processors=HOLDS_LONG) for _ in range(3)]
    proxy = start_peer(peers.HaProxy, gateways=[gate.addresses for gate in gates])

    workload.send(proxy.addresses, mixed=False)

    assert all(gate.metric("otelcol_receiver_accepted_jfr_chunks") for gate in gates)
    assert [gate.stop() for gate in gates] == [0, 0, 0]
    assert Outcome.of(backend) == expected


class SampledFleet(load.Fleet):
    """Each JVM sends a span and the chunk that explains it: in either order, and `GAP` JVMs apart."""

    GAP = 40

    def _send(self, sender):
        chunks, traces = load.Client(self._addresses["jfr"]), load.Client(self._addresses["otlp.http"])

        def post(kind, instance):
            if kind == "chunks":
                return chunks.post_chunk(self._chunk, instance)
            resource = {"service.name": "shop", "service.instance.id": instance}
            return traces.post_traces(otlp.traces_request([sampled_request.SPAN], resource))

        def deliver(number, turn):
            kind, instance = ("chunks", "spans")[(number + turn) % 2], f"{sender}-{number}"
            while not self._settled(kind, instance, post(kind, instance)):
                time.sleep(self._pause_s)

        waiting = collections.deque()
        for number, _ in enumerate(self._attempts()):
            deliver(number, 0)
            waiting.append(number)
            if len(waiting) > self.GAP:
                deliver(waiting.popleft(), 1)
        for number in waiting:
            deliver(number, 1)


@pytest.mark.parametrize(
    ("rounds", "between"),
    [pytest.param(1, 100, id="short"), pytest.param(5, 1000, id="long", marks=pytest.mark.slow)],
)
@pytest.mark.timeout(900)
def test_kills_new_workers_and_broker_restarts_lose_nothing(
    broker, new_topic, edge, worker, backend, rounds, between
):
    topic = new_topic(6)
    first = edge(topic)
    workers = [worker(topic, processors={"correlate": {"wait": "5s"}}) for _ in range(3)]
    wait_for_even_shares(workers, 6)

    with SampledFleet(first.addresses, sampled_request.CHUNK, senders=4) as fleet:
        for _ in range(rounds):
            fleet.wait_for_more(between)
            workers.pop(0).kill()
            wait_for_even_shares(workers, 6)
            fleet.wait_for_more(between)
            workers.append(worker(topic, processors={"correlate": {"wait": "5s"}}))
            wait_for_even_shares(workers, 6)
            fleet.wait_for_more(between)
            broker.kill()
            broker.start()
        fleet.wait_for_more(between)

    topic.wait_until_committed()
    arrived = load.arrivals(backend)
    assert {kind: set(counts) for kind, counts in arrived.items()} == fleet.acknowledged
    explained = {span.resource["service.instance.id"] for span in backend.spans() if span.inferred}
    jvms = len(arrived["spans"])
    assert len(explained) > jvms / 4
    doubles = {kind: counts.total() - len(counts) for kind, counts in arrived.items()}
    print(f"{jvms} chunks and spans; duplicates {doubles}; {jvms - len(explained)} spans uncorrelated")
    print(f"the edge's replies: {dict(fleet.statuses)}")
