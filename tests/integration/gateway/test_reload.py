"""SIGHUP."""

import collections
import copy
import socket

import pytest

from support import net, otlp
from support.load import Fleet, arrivals, imbalances


def inferred(spans):
    own = (s for s in spans if s.inferred and s.resource["service.name"] == "recorded")
    return collections.Counter(
        (s.trace_id, s.span_id, s.parent_id, s.name, s.start_ns, s.end_ns) for s in own
    )


def test_50_reloads_under_load_lose_nothing_and_change_no_inferred_span(
    gateway, new_backend, recording, chunk
):
    recorded, resource = recording("ap45-spans"), {"service.name": "recorded", "service.instance.id": "r"}
    spans = otlp.true_spans(recorded.truth)
    calm, busy = new_backend(), new_backend()

    def start(backend):
        return gateway(
            processors={"correlate": {"wait": "5m"}, "batch": {}}, exporters={"otlp_http": backend.exporter}
        )

    gate = start(calm)
    assert gate.post_spans(spans, resource).ok and gate.post_jfr(recorded.data, resource).ok
    assert gate.stop() == 0

    gate = start(busy)
    assert gate.post_spans(spans, resource).ok
    chunks = recorded.chunks
    with Fleet(gate.addresses, chunk) as fleet:
        for number in range(50):
            config = copy.deepcopy(gate.config)
            config["receivers"]["jfr"]["max_chunks"] = 100 + number // 2
            config["processors"]["batch"] = {"timeout": f"{100 + number // 3}ms"}
            config["exporters"]["otlp_http"]["headers"] = {"x-round": str(number // 5)}
            config["service"]["workers"] = 1 + number % 3
            assert gate.reload(config)
            if chunks and number % 5 == 4:
                assert gate.post_jfr(chunks.pop(0), resource).ok
            fleet.wait_for_more()
    assert not chunks and set(fleet.statuses) <= {200, 202}
    gate.wait_for(lambda: not imbalances(gate), "the counters to balance")
    assert gate.metric("profgate_dropped_items") == 0
    assert gate.metric("otelcol_receiver_accepted_spans") == len(spans) + len(fleet.acknowledged["spans"])
    assert gate.stop() == 0

    assert inferred(busy.spans()) == inferred(calm.spans()) != {}
    for kind, counts in arrivals(busy).items():
        del counts["r"]
        assert counts == dict.fromkeys(fleet.acknowledged[kind], 1)


@pytest.mark.parametrize("answer", [{"status": 503}, {"hang": True}], ids=["failing", "stalled"])
def test_queued_data_goes_to_the_new_address(gateway, new_backend, answer):
    dead, live = new_backend(), new_backend()
    dead.answer(**answer)
    settings = {"timeout": "10m", "sending_queue": {"num_consumers": 2}}
    gate = gateway(exporters={"otlp_http": dead.exporter | settings})
    assert all(gate.post_spans([otlp.Span()]).ok for _ in range(5))
    dead.wait_for_request(2)
    assert gate.reload(gate.config | {"exporters": {"otlp_http": live.exporter | settings}})
    assert gate.wait_for_metric("otelcol_exporter_sent_spans", 5) == len(live.spans()) == 5
    assert imbalances(gate) == {}


def test_a_bad_file_or_a_busy_port_leaves_the_old_graph_running(gateway, new_backend):
    old, new = new_backend(), new_backend()
    gate = gateway(exporters={"otlp_http": old.exporter})
    good, address = gate.config, net.free_address()
    assert not gate.reload(good | {"exporters": {"otlp_http": {"endpiont": new.url}}})
    assert gate.log_lines(r'config.yaml:\d+: .*did you mean "endpoint"')

    moved = copy.deepcopy(good | {"exporters": {"otlp_http": new.exporter}})
    moved["receivers"]["otlp"]["protocols"]["grpc"]["endpoint"] = address
    with socket.create_server(("127.0.0.1", int(address.split(":")[1]))):
        assert not gate.reload(moved)
    assert gate.post_spans([otlp.Span()]).ok and old.wait_for_spans() and not new.requests
    assert gate.metric("profgate_reloads", result="failed") == 2
    assert gate.reload(moved) and gate.post_spans([otlp.Span()]).ok and new.wait_for_spans()


def test_what_a_reload_removes_is_flushed_first(gateway, backend):
    gate = gateway(processors={"batch": {"timeout": "10m"}}, exporters={"otlp_http": backend.exporter})
    assert gate.post_spans([otlp.Span()]).ok
    service = {"pipelines": {"profiles": {"receivers": ["jfr"], "exporters": ["debug"]}}}
    assert gate.reload({"receivers": {"jfr": {}}, "exporters": {"debug": {}}, "service": service})
    assert len(backend.wait_for_spans()) == 1


def test_a_request_that_is_half_read_survives_its_receivers_replacement(gateway, backend, chunk):
    gate = gateway(exporters={"otlp_http": backend.exporter})

    def body():
        yield chunk[:1000]
        gate.wait_for_metric("profgate_memory_used_bytes", share="requests")
        config = copy.deepcopy(gate.config)
        config["receivers"]["jfr"]["max_chunks"] = 7
        assert gate.reload(config)
        yield chunk[1000:]

    assert gate.post_jfr(body()).ok and backend.wait_for_samples()
