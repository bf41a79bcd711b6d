"""How the exporters' connections live and die."""

import os
import threading
from pathlib import Path

import h2.events
import pytest

from support import net, otlp
from support.exporting import FAILED_SPANS, NO_RETRY, ONE_SENDER, SENT_SPANS
from support.gateway import build_config
from support.waiting import wait_for
from support.wire_peers import Http2Session, stall_in_tls_record


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_ipv6_backend_is_reached(protocol):
    backend = protocol.new_backend(f"[::1]:{net.free_port()}")

    assert protocol.gateway(backend.address).post_spans([otlp.Span()]).ok

    assert len(backend.wait_for_spans()) == 1


def test_backend_that_starts_late_and_restarts_gets_everything(protocol):
    port = net.free_port()
    gate = protocol.gateway(f"localhost:{port}")
    assert gate.post_spans([otlp.Span("early")]).ok
    gate.wait_for_log("cannot connect")

    first = protocol.new_backend(f"127.0.0.1:{port}")
    gate.wait_for_metric(SENT_SPANS)
    first.stop()
    second = protocol.new_backend(first.address)
    assert gate.post_spans([otlp.Span("late")]).ok

    assert [span.name for span in first.spans() + second.wait_for_spans()] == ["early", "late"]


def test_backend_that_hangs_times_out_and_is_tried_again(protocol):
    backend = protocol.new_backend()
    backend.answer(hang=True)
    gate = protocol.gateway(backend.address, timeout="300ms")
    assert gate.post_spans([otlp.Span()]).ok
    gate.wait_for_log("timed out after 300ms|deadline_exceeded|reset the call")

    backend.answer()

    assert backend.wait_for_spans()


def test_reload_ends_a_send_that_hangs_and_the_data_goes_to_the_new_address(protocol):
    dead, live = protocol.new_backend(), protocol.new_backend()
    dead.answer(hang=True)
    gate = protocol.gateway(dead.address, timeout="1h")
    spans = [otlp.Span()]
    assert gate.post_spans(spans).ok
    dead.wait_for_request()

    assert gate.reload(build_config(exporters=protocol.exporters(live.address, compression="none")))

    assert live.wait_for_spans() == spans


@pytest.mark.parametrize("in_handshake", [True, False])
def test_peer_that_stalls_inside_a_tls_record_costs_no_cpu_and_times_out(
    protocol, socket_peer, ca, in_handshake
):
    identity = ca.issue()
    peer = socket_peer(lambda connection, _: stall_in_tls_record(connection, identity, in_handshake))
    gate = protocol.gateway(peer.address, True, tls={"ca_file": ca.ca_file}, timeout="1500ms", **NO_RETRY)
    before = cpu_seconds(gate)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("timed out after 1.5s")
    assert cpu_seconds(gate) - before < 0.5


def test_call_that_crosses_a_goaway_is_sent_again_at_once(over_grpc, socket_peer):
    accepted = []

    def serve(connection, number):
        session = Http2Session(connection)
        calls = session.calls()
        first = next(calls)
        session.accept(first)
        accepted.append(number)
        if next(calls, None):
            session.h2.close_connection(last_stream_id=first)
            session.flush()

    gate = over_grpc.gateway(socket_peer(serve).address, **NO_RETRY, **ONE_SENDER)

    for _ in range(3):
        assert gate.post_spans([otlp.Span()]).ok

    wait_for(lambda: accepted == [1, 2, 3])
    assert gate.wait_for_metric(SENT_SPANS, 3) == 3


def test_real_server_that_ages_its_connections_out_loses_nothing(over_grpc):
    backend = over_grpc.new_backend(options=[("grpc.max_connection_age_ms", 50)])
    gate = over_grpc.gateway(backend.address, **ONE_SENDER)
    sent = []

    def used_four_connections():
        sent.append(otlp.Span())
        assert gate.post_spans(sent[-1:]).ok
        return len({request.peer for request in list(backend.requests)}) >= 4

    wait_for(used_four_connections)

    gate.wait_for_metric(SENT_SPANS, len(sent))
    assert {span.span_id for span in backend.spans()} == {span.span_id for span in sent}


def test_unanswered_ping_ends_a_call_long_before_its_timeout(over_grpc, socket_peer):
    peer = socket_peer(lambda *_: None)
    gate = over_grpc.gateway(
        peer.address, timeout="1h", keepalive={"time": "50ms", "timeout": "50ms"}, **NO_RETRY
    )

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("no answer to a keep-alive ping")


def test_idle_connection_pings_and_answers_pings(over_grpc, socket_peer):
    pinged, answered = threading.Event(), threading.Event()

    def serve(connection, _):
        session = Http2Session(connection)
        session.accept(next(session.calls()))
        for event in session.events():
            if isinstance(event, h2.events.PingReceived):
                pinged.set()
                session.h2.ping(b"12345678")
                session.flush()
            elif isinstance(event, h2.events.PingAckReceived):
                answered.set()

    keepalive = {"time": "100ms", "timeout": "60s", "permit_without_stream": True}
    assert over_grpc.gateway(socket_peer(serve).address, keepalive=keepalive).post_spans([otlp.Span()]).ok

    wait_for(lambda: pinged.is_set() and answered.is_set())


def test_proxys_http_status_counts_as_grpcs_own(over_grpc, socket_peer):
    def serve(connection, _):
        session = Http2Session(connection)
        for stream, status in zip(session.calls(), ["503", "404"]):
            session.h2.send_headers(stream, [(":status", status)], end_stream=True)
            session.flush()

    gate = over_grpc.gateway(socket_peer(serve).address)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("unimplemented: HTTP 404")
    assert gate.wait_for_metric(FAILED_SPANS) == 1


def test_port_of_the_other_protocol_is_named_as_the_cause(gateway, collector):
    peer = collector()
    swapped = {
        "otlp_grpc": {"endpoint": f"http://{peer.http_address}", **NO_RETRY},
        "otlp_http": {"endpoint": f"http://{peer.grpc_address}", **NO_RETRY},
    }
    gate = gateway(exporters=swapped)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("otlp_grpc.*use its gRPC port")
    gate.wait_for_log("otlp_http.*is this its gRPC port")


def test_http_goes_through_the_given_proxy(over_http, backend):
    behind = net.free_address()

    assert over_http.gateway(behind, proxy_url=backend.url).post_spans([otlp.Span()]).ok

    assert backend.wait_for_request().path == f"http://{behind}/v1/traces"


def test_loopback_is_not_sent_to_the_environments_proxy(gateway, backend, new_backend):
    proxy = new_backend()
    gate = gateway(
        exporters={"otlp_http": backend.exporter},
        env={"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""},
    )

    assert gate.post_spans([otlp.Span()]).ok

    assert backend.wait_for_spans() and not proxy.requests
