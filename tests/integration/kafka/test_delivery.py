"""When an edge acknowledges and a worker commits, also through rebalances, reloads and stops."""

import copy
import dataclasses
import os
import signal
import time

import pytest

from support import load, net, otlp, paths, sampled_request
from support.sampled_request import CHUNK, CPU_NS, SPAN

LAG = "otelcol_kafka_receiver_offset_lag"
HOLDS_LONG = {"correlate": {"wait": "10m"}}
NOT_JAVA = {"service.name": "cart", "telemetry.sdk.language": "go"}


def post_span_of_each(gate, jvms):
    request = otlp.TracesRequest()
    for jvm in range(jvms):
        request.MergeFrom(
            otlp.traces_request([SPAN], {"service.name": "shop", "service.instance.id": str(jvm)})
        )
    assert gate.post_otlp(request).ok


def test_with_no_broker_the_edge_asks_for_a_retry_which_then_is_no_duplicate(topic, edge):
    gate = edge(topic, brokers=net.free_address(), timeout="100ms")

    refused = gate.post_jfr(CHUNK)

    assert refused.status == 503 and "Connection refused" in refused.text
    assert gate.reload(gate.config | {"exporters": {"kafka": topic.exporter}})
    assert gate.post_jfr(CHUNK).ok and topic.size() == 1
    assert not load.imbalances(gate)


def test_an_edge_with_storage_acknowledges_without_a_broker(topic, gateway, tmp_path):
    stored = {"sending_queue": {"storage": "file_storage"}, "timeout": "100ms"}
    extensions = {"file_storage": {"directory": str(tmp_path)}}
    cut_off = topic.exporter | stored | {"brokers": net.free_address()}
    gate = gateway(exporters={"kafka": cut_off}, extensions=extensions)
    assert gate.post_jfr(CHUNK).ok and gate.post_spans([SPAN]).ok
    gate.kill()

    gate = gateway(exporters={"kafka": topic.exporter | stored | {"timeout": "5s"}}, extensions=extensions)

    gate.wait_for(lambda: topic.size() == 2, "both messages")


def test_with_a_dead_backend_and_no_durable_queue_no_offset_is_committed(
    topic, edge, worker, backend, tmp_path
):
    first = edge(topic)
    assert first.post_jfr(CHUNK).ok and first.post_spans([SPAN]).ok
    backend.answer(503)
    impatient = {
        "retry_on_failure": {"initial_interval": "10ms", "max_interval": "10ms", "max_elapsed_time": "50ms"}
    }
    service = {"drain_retry_time": "50ms", "dead_letters": {"directory": str(tmp_path / "letters")}}
    gate = worker(topic, exporter=impatient, service=service)
    backend.wait_for_request(60)

    assert gate.stop() == 0

    assert topic.committed() == 0
    assert gate.log_lines("will be read from their source again") and not (tmp_path / "letters").exists()
    backend.answer(200)
    worker(topic)
    topic.wait_until_committed()
    assert otlp.totals(backend.samples()) == {"cpu": CPU_NS} and backend.spans() == [SPAN]


def test_a_durable_queue_lets_offsets_be_committed(topic, edge, worker, backend, tmp_path):
    assert edge(topic).post_spans([SPAN]).ok
    backend.answer(503)
    parts = {
        "exporter": {"sending_queue": {"storage": "file_storage"}},
        "extensions": {"file_storage": {"directory": str(tmp_path)}},
    }
    gate = worker(topic, **parts)

    topic.wait_until_committed(1)

    gate.kill()
    backend.recover()
    worker(topic, **parts)
    assert backend.wait_for_spans() == [SPAN]


@pytest.mark.parametrize("holder", ["correlate", "aggregate"])
def test_the_commit_stays_before_what_a_processor_holds(topic, edge, worker, backend, holder):
    first = edge(topic)
    assert first.post_spans([SPAN], NOT_JAVA).ok and first.post_jfr(CHUNK).ok
    assert first.post_spans([otlp.Span()], NOT_JAVA).ok
    pipelines = {
        "profiles": {"receivers": ["kafka"], "processors": [holder], "exporters": ["otlp_http"]},
        "traces": {"receivers": ["kafka"], "exporters": ["otlp_http"]},
    }
    holders = HOLDS_LONG | {"aggregate": {"interval": "10m"}}
    gate = worker(topic, processors={holder: holders[holder]}, pipelines=pipelines)
    backend.wait_for_spans(2)

    topic.wait_until_committed(1)

    assert gate.metric("profgate_kafka_uncommitted_messages") == 2 and not backend.samples()
    assert gate.stop() == 0
    assert topic.committed() == 3 and otlp.totals(backend.samples()) == {"cpu": CPU_NS}


def test_a_rebalance_flushes_the_partitions_that_leave_and_no_others(new_topic, edge, worker, backend):
    topic = new_topic(2)
    post_span_of_each(edge(topic), 20)
    sizes = sorted(sum(message.partition == n for message in topic.read()) for n in range(2))
    old = worker(topic, processors=HOLDS_LONG)
    old.wait_for_metric("profgate_component_held_items", 20, component="correlate")

    new = worker(topic, processors=HOLDS_LONG)

    new.wait_for(lambda: new.log_lines("took 1 partitions"), "its partition")
    left = len(backend.spans())
    assert left in sizes and 0 < left < 20 and topic.committed() == left
    assert old.metric("profgate_component_held_items", component="correlate") == 20 - left
    assert old.stop() == 0
    new.wait_for_metric("profgate_kafka_partitions", 2)
    assert (
        new.stop() == 0
        and set(load.arrivals(backend)["spans"].values()) == {1}
        and len(backend.spans()) == 20
    )


def test_a_rebalance_flushes_aggregate_too(new_topic, edge, worker, backend):
    topic = new_topic(2)
    first = edge(topic)
    for jvm in range(10):
        assert first.post_jfr(CHUNK, {"service.name": "shop", "service.instance.id": str(jvm)}).ok
    processors = HOLDS_LONG | {"aggregate": {"interval": "10m"}}
    pipelines = {
        "profiles": {"receivers": ["kafka"], "processors": list(processors), "exporters": ["otlp_http"]}
    }
    old = worker(topic, processors=processors, pipelines=pipelines)
    old.wait_for_metric("otelcol_receiver_accepted_jfr_chunks", 10)

    new = worker(topic, processors=processors, pipelines=pipelines)

    new.wait_for_metric("profgate_kafka_partitions")
    assert 0 < topic.committed() < 10 and otlp.totals(backend.samples()) == {
        "cpu": topic.committed() * CPU_NS
    }
    assert new.stop() == 0 and old.stop() == 0
    assert otlp.totals(backend.samples()) == {"cpu": 10 * CPU_NS} and len(backend.requests) == 2


def test_a_partition_that_comes_back_commits_no_chunk_that_is_still_unsent(new_topic, edge, worker, backend):
    topic = new_topic(2)
    first = edge(topic)
    for jvm in range(10):
        assert first.post_jfr(CHUNK, {"service.name": "shop", "service.instance.id": str(jvm)}).ok
    backend.answer(503)
    hasty = {"receiver": {"rebalance_timeout": "100ms"}, "service": {"drain_retry_time": "10ms"}}
    old = worker(topic, **hasty)
    old.wait_for_metric("otelcol_receiver_accepted_jfr_chunks", 10)
    new = worker(topic, **hasty)
    new.wait_for_metric("otelcol_receiver_accepted_jfr_chunks")

    assert new.stop() == 0

    old.wait_for_metric("otelcol_receiver_accepted_jfr_chunks", 11)
    old.wait_for_metric("profgate_kafka_uncommitted_messages", 10)
    assert old.stop() == 0 and topic.committed() == 0


def test_back_pressure_pauses_shows_the_lag_and_keeps_the_membership(topic, edge, worker, backend):
    first = edge(topic)

    def post(count):
        for _ in range(count):
            attributes = {"noise": os.urandom(100_000)}
            assert first.post_spans([otlp.Span(attributes=attributes)]).ok

    post(40)
    backend.answer(503)
    receiver = {"session_timeout": "3s", "rebalance_timeout": "0s"}
    gate = worker(topic, receiver, {"sending_queue": {"queue_size": 1}}, service={"memory_budget": "32MiB"})
    gate.wait_for_metric("profgate_kafka_paused_partitions")
    paused_at = time.monotonic()

    post(10)

    assert gate.wait_for_metric(LAG, 49, topic=topic.name, partition="0") == 49
    gate.wait_for(lambda: backend.requests[-1].time > paused_at + 4, "retries past the session's timeout")
    backend.answer(200)
    topic.wait_until_committed()
    assert len({span.span_id for span in backend.spans()}) == len(backend.spans()) == 50
    assert gate.metric("profgate_kafka_assigned_partitions") == 1 and gate.metric(LAG) == 0
    assert not gate.metric("profgate_kafka_lost_partitions") + gate.metric(
        "profgate_receiver_refused_requests"
    )


@pytest.fixture
def span_stranger_and_chunk(new_topic, edge):
    """Three messages, as an edge writes them."""
    source = new_topic()
    first = edge(source)
    assert (
        first.post_spans([SPAN]).ok
        and first.post_spans([otlp.Span()], NOT_JAVA).ok
        and first.post_jfr(CHUNK).ok
    )
    return source.read()


def test_a_hold_does_not_run_out_while_its_chunk_waits_in_kafka(
    topic, worker, backend, span_stranger_and_chunk
):
    now_ms = int(time.time() * 1000)
    span, stranger, chunk = span_stranger_and_chunk
    # The first stranger fills the queue for spans, and the chunk waits behind the second.
    topic.write(dataclasses.replace(each, time_ms=now_ms) for each in (span, stranger, stranger, chunk))
    backend.answer(503)
    gate = worker(
        topic, exporter={"sending_queue": {"queue_size": 1}}, processors={"correlate": {"wait": "200ms"}}
    )
    gate.wait_for_log("waits in Kafka")

    backend.answer(200)

    topic.wait_until_committed()
    assert {span.name for span in backend.spans() if span.inferred} == sampled_request.INFERRED_NAMES


def test_a_hold_runs_out_by_a_backlogs_timestamps(topic, worker, backend, span_stranger_and_chunk):
    span, stranger, _ = span_stranger_and_chunk
    topic.write([dataclasses.replace(span, time_ms=stranger.time_ms - 601_000), stranger])

    worker(topic, processors=HOLDS_LONG)

    assert SPAN in backend.wait_for_spans(2)


def test_reloads_lose_and_double_nothing(new_topic, edge, worker, backend):
    topic = new_topic(2)
    first, gate = edge(topic), worker(topic, processors={"correlate": {"wait": "300ms"}})

    def reload(gateway, section, component, **changes):
        config = copy.deepcopy(gateway.config)
        config[section][component].update(changes)
        return gateway.reload(config)

    with load.Fleet(first.addresses, CHUNK) as fleet:
        backend.wait_for_spans()
        assert reload(gate, "processors", "correlate", wait="400ms")
        assert reload(first, "exporters", "kafka", client_id="other")
        fleet.wait_for_more(10)
        assert gate.metric("profgate_kafka_assigned_partitions") == 2
        assert reload(gate, "receivers", "kafka", client_id="other")
        gate.wait_for_log("gave up 2 partitions; 0 of")
        fleet.wait_for_more(10)
        assert not reload(gate, "receivers", "kafka", tls={"ca_file": "/no/such/file"})

    topic.wait_until_committed()
    for kind, counts in load.arrivals(backend).items():
        assert set(counts) >= fleet.acknowledged[kind] and set(counts.values()) == {1}


def test_a_worker_that_stops_in_anothers_rebalance_still_commits(new_topic, edge, worker):
    topic = new_topic(3)
    workers = first, second, slow = [worker(topic, processors=HOLDS_LONG) for _ in range(3)]
    first.wait_for(lambda: all(w.metric("profgate_kafka_partitions") == 1 for w in workers), "even shares")
    post_span_of_each(edge(topic), 30)
    first.wait_for(
        lambda: sum(w.metric("otelcol_receiver_accepted_spans") for w in workers) == 30, "all spans"
    )

    slow.signal(signal.SIGSTOP)  # The rebalance waits for it.
    assert first.stop() == 0
    time.sleep(0.5)
    second.signal(signal.SIGTERM)
    second.wait_for_log("gave up")
    time.sleep(0.2)
    slow.signal(signal.SIGCONT)

    assert second.wait() == 0
    assert topic.committed() == 30 - slow.metric("otelcol_receiver_accepted_spans")


def test_a_worker_with_no_broker_starts_says_so_and_stops(topic, worker):
    gate = worker(topic, {"brokers": net.free_address()})

    gate.wait_for_log("kafka.*Connection refused")

    assert gate.stop() == 0


def test_the_example_edge_and_worker_work_together(topic, gateway, grpc_backend, tmp_path):
    env = {
        "KAFKA_BROKERS": topic.brokers["brokers"],
        "KAFKA_TOPIC": topic.name,
        "OTLP_BACKEND": grpc_backend.address,
        "DEAD_LETTERS": str(tmp_path),
    }
    jfr, http = net.free_address(), net.free_address()
    health = "extensions.health_check"
    listeners = {
        "edge": {
            "receivers.jfr": jfr,
            "receivers.otlp.protocols.http": http,
            "receivers.otlp.protocols.grpc": "",
            health: "",
        },
        "worker": {health: ""},
    }
    first, last = (
        gateway(
            (paths.ROOT / f"config/kafka-{role}.yaml").read_text(),
            env=env,
            arguments=[
                f"--set={key}.endpoint={address or net.free_address()}" for key, address in own.items()
            ],
        )
        for role, own in listeners.items()
    )
    first.addresses = {"jfr": jfr, "otlp.http": http}
    slow = dataclasses.replace(SPAN, end_ns=SPAN.start_ns + 2 * 10**9)

    assert first.post_spans([slow]).ok and first.post_jfr(CHUNK).ok

    assert {span.name for span in grpc_backend.wait_for_spans(3)} >= {
        SPAN.name,
        *sampled_request.INFERRED_NAMES,
    }
    assert last.stop() == 0 and otlp.totals(grpc_backend.samples()) == {"cpu": CPU_NS}


@pytest.mark.parametrize(
    ("section", "settings", "complaint"),
    [
        ("exporters", {"topic": "a b"}, "no topic's name"),
        ("exporters", {"brokers": "kafka://a:9092"}, "HOST:PORT"),
        ("exporters", {"topic": "a", "traces": {"encoding": "otlp_json"}}, "its own encoding"),
        ("exporters", {"auth": {"sasl": {"username": "a", "password": "b", "mechanism": "GSSAPI"}}}, "PLAIN"),
        ("receivers", {"traces": {"topics": "otlp_profiles"}}, "a topic of profiles too"),
        ("receivers", {"session_timeout": "2s"}, "heartbeat_interval"),
        ("receivers", {"tls": {"cert_file": "a"}}, "key_file"),
    ],
)
def test_wrong_settings_are_named(gateway, section, settings, complaint):
    gate = gateway(**{"exporters": {"debug": {}}, section: {"kafka": settings}}, wait=False)

    assert gate.wait() != 0 and complaint in gate.log
