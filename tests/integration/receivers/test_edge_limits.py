"""Each limit of the network edge, just below and just above."""

import contextlib
import gzip
import os
import resource
import socket
import ssl
from pathlib import Path

import grpc
import pytest
import zstandard

from support import net, otlp
from support.raw_clients import connect, head

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
GRPC = {"content-type": "application/grpc"}


def refused(answer, status, setting):
    return answer.status == status and setting.encode() in answer.body


def test_body_size(receiving, http1, http2, chunk):
    gate = receiving(jfr={"max_request_body_size": len(chunk)})
    address, over = gate.addresses["jfr"], chunk + b"x"
    assert gate.post_jfr(chunk).ok and gate.post_jfr([chunk]).ok
    assert http2(address).post("/v1/jfr", chunk).status == 200
    for answer in (
        gate.post_jfr(over),
        gate.post_jfr([over]),
        gate.post_jfr(over * 100),
        http2(address).post("/v1/jfr", over),
        http1(address).send(head("/v1/jfr", len(over))).reply(),  # Before any of the body.
        http1(address).send(head("/v1/jfr", 2**63 + 5)).reply(),
    ):
        assert refused(answer, 413, "max_request_body_size")


def test_grpc_message_size(receiving):
    gate = receiving(otlp={"protocols": {"grpc": {"max_recv_msg_size_mib": 1}}})

    def request_of(size):
        padding = size - otlp.traces_request([otlp.Span("x" * 10**6)]).ByteSize()
        return otlp.traces_request([otlp.Span("x" * (10**6 + padding))]).SerializeToString()

    with grpc.insecure_channel(gate.addresses["otlp.grpc"]) as channel:
        export = channel.unary_unary(EXPORT)
        with pytest.raises(grpc.RpcError, match="max_recv_msg_size_mib") as refusal:
            export(request_of(2**20 + 1))
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert export(request_of(2**20)) == b""


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_inflated_size(receiving, chunk, pack):
    gate = receiving(jfr={"max_inflated_size": len(chunk)})
    assert gate.post_jfr(pack(chunk)).ok
    assert refused(gate.post_jfr(pack(chunk + b"x")), 413, "max_inflated_size")
    assert refused(gate.post_jfr(pack(bytes(2**20)) * 2000), 413, "max_inflated_size")


def test_chunks_in_a_request(receiving, recording):
    gate, chunks = receiving(jfr={"max_chunks": 2}), recording("ap45-spans").chunks
    assert gate.post_jfr(b"".join(chunks[:2])).ok
    assert refused(gate.post_jfr(b"".join(chunks[:3])), 413, "max_chunks")


def test_header_size(receiving, http1, http2):
    address = receiving(jfr={"max_header_size": 1000}).addresses["jfr"]
    # The URL and two bytes, and each header as on the wire.
    room = 1000 - len("/v1/jfr  ") - len("Host: gateway\r\nContent-Length: 0\r\nX: \r\n")
    assert http1(address).send(head("/v1/jfr", 0, "X: " + "a" * room)).reply().status == 400
    for request in (head("/v1/jfr", 0, "X: " + "a" * (room + 1)), b"POST /" + b"a" * 10**6):
        assert refused(http1(address).send(request).reply(), 431, "max_header_size")
    client = http2(address)
    assert refused(client.post("/v1/jfr", b"", {"x": "a" * 1000}), 431, "max_header_size")
    assert client.post("/v1/jfr", b"", {"x": "a" * 900}).status == 400


def test_large_unfinished_headers_share_a_pool(receiving, http1, chunk):
    gate = receiving(jfr={"max_header_size": "1MiB"})
    large = head("/", 0, "X: " + "a" * 10**6)
    crowd = [http1(gate.addresses["jfr"]).send(large[:-2]) for _ in range(17)]
    last = gate.wait_for(lambda: [client for client in crowd if not client.is_silent()], "a refusal")[0]
    assert refused(last.reply(), 503, "unfinished headers fill their 16 MiB")
    assert gate.post_jfr(chunk).ok
    for client in crowd:
        client.close()
    gate.wait_for(lambda: http1(gate.addresses["jfr"]).send(large).reply().status == 404, "room again")


def test_connections(receiving, http1, http2, chunk):
    gate = receiving(jfr={"max_connections": 3})
    address, post = gate.addresses["jfr"], head("/v1/jfr", len(chunk)) + chunk

    def admitted():
        client = http1(address)
        return client if client.send(post).reply().ok else client.close()

    # The fixture's own look at the port may not be closed yet.
    held = [gate.wait_for(admitted, "a connection") for _ in range(3)]
    answer = http1(address).send(post).reply()
    assert refused(answer, 503, "max_connections") and answer.headers["retry-after"] == "1"
    assert refused(http2(address).post("/v1/jfr", b""), 503, "max_connections")
    assert held[0].send(post).reply().ok


def test_streams_on_a_connection(receiving, http2, chunk):
    gate = receiving(jfr={"max_concurrent_streams": 3})
    client = http2(gate.addresses["jfr"])
    streams = [client.open("/v1/jfr") for _ in range(4)]  # Before it has read our settings.
    assert client.reply(streams[3]).reset == 7  # REFUSED_STREAM
    assert client.h2.remote_settings.max_concurrent_streams == 3
    gate.wait_for_log("max_concurrent_streams")
    for stream in streams[:3]:
        client.send(stream, chunk)
        assert client.reply(stream).status == 200


def test_stream_resets(receiving, http2):
    address = receiving(jfr={"max_stream_resets": 5}).addresses["jfr"]
    polite, rude = http2(address), http2(address)
    for client, resets in ((polite, 5), (rude, 6)):
        for _ in range(resets):
            client.h2.reset_stream(client.open("/v1/jfr"))
    assert polite.post("/v1/jfr", b"").status == 400
    rude.until(lambda: rude.goaway)
    assert rude.goaway.error_code == 11 and b"max_stream_resets" in rude.goaway.additional_data


def test_idle_clients(receiving, http1, http2):
    gate = receiving(jfr={"idle_timeout": "200ms"}, pyroscope={})
    patient, brief = http1(gate.addresses["pyroscope"]), http1(gate.addresses["jfr"])
    for client in (patient, brief):
        assert client.send(head("/", 0)).reply().status == 404
    assert brief.wait_until_closed() == b""
    client = http2(gate.addresses["jfr"])
    client.until(lambda: client.goaway)
    assert client.goaway.additional_data == b"idle_timeout"
    assert patient.send(head("/", 0)).reply().status == 404


def test_slow_headers(receiving, http1):
    gate = receiving(jfr={"read_header_timeout": "1500ms"}, pyroscope={})
    patient = http1(gate.addresses["pyroscope"]).send(b"POST / HT")
    mute, slow = http1(gate.addresses["jfr"]), http1(gate.addresses["jfr"]).send(b"POST /v1/jfr HT")
    assert refused(slow.reply(), 503, "read_header_timeout")
    assert mute.wait_until_closed() == b""
    assert patient.send(b"TP/1.1\r\n\r\n").reply().status == 404


def test_slow_body_times_out_although_it_trickles(receiving, http1, http2):
    gate = receiving(jfr={"read_timeout": "300ms"}, pyroscope={})
    patient = http1(gate.addresses["pyroscope"]).send(head("/ingest?name=a", 3) + b"a")
    slow = http1(gate.addresses["jfr"]).send(head("/v1/jfr", 100000))
    gate.wait_for(lambda: not slow.send(b"x").is_silent(), "a reply")
    assert refused(slow.reply(), 503, "read_timeout")
    client = http2(gate.addresses["jfr"])
    assert refused(client.reply(client.open("/v1/jfr")), 503, "read_timeout")
    assert patient.send(b" 1").reply().ok


def test_client_that_never_reads_is_closed(receiving):
    gate = receiving(jfr={"write_timeout": "300ms"})
    with connect(gate.addresses["jfr"]) as deaf, pytest.raises(ConnectionError):
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        while True:
            deaf.sendall(head("/" + "a" * 100, 0) * 1000)
    gate.wait_for_log("write_timeout")


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("after_handshake", [False, True])
def test_peer_that_stalls_inside_a_tls_record_costs_no_cpu_and_times_out(receiving, ca, after_handshake):
    gate = receiving(jfr={"tls": ca.issue().settings, "read_header_timeout": "2s"})
    received, to_send = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = ca.client_context().wrap_bio(received, to_send, server_hostname="localhost")
    with connect(gate.addresses["jfr"]) as peer:
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                session.do_handshake()
                session.write(head("/v1/jfr", 0))
                break
            if not after_handshake:
                break
            peer.sendall(to_send.read())
            received.write(peer.recv(65536))
        before = cpu_seconds(gate.pid)
        peer.sendall(to_send.read()[:-5])
        while peer.recv(65536):
            pass
    assert cpu_seconds(gate.pid) - before < 0.3
    gate.wait_for_log("read_header_timeout")


def test_spent_budget_refuses_before_the_body_and_recovers(gateway, backend, http1, http2, chunk):
    backend.answer(hang=True)
    waits = {"timeout": "10m", "sending_queue": {"wait_for_result": True}}
    gate = gateway(exporters={"otlp_http": backend.exporter | waits}, service={"memory_budget": "64MiB"})
    body = otlp.traces_request([otlp.Span(attributes={"ballast": "x" * 2**20})]).SerializeToString()
    asking = head("/v1/traces", len(body), "Expect: 100-continue\r\nContent-Type: application/x-protobuf")
    for held in range(64):
        client = http1(gate.addresses["otlp.http"]).send(asking)
        if (answer := client.reply()).status != 100:
            break
        client.send(body)
        backend.wait_for_request(held + 1)
    assert held > 2 and answer.status in (429, 503) and int(answer.headers["retry-after"]) >= 1

    client = http2(gate.addresses["otlp.grpc"])
    stream = client.open(EXPORT, GRPC)
    client.send(stream, (2**21).to_bytes(5, "big") + bytes(2**20 + 1), end=False)
    trailers = client.reply(stream).headers
    assert trailers["grpc-status"] == "14" and "grpc-status-details-bin" in trailers

    backend.answer(200)
    gate.wait_for(lambda: http1(gate.addresses["otlp.http"]).send(asking).reply().status == 100, "room again")
    assert gate.post_jfr(chunk).ok


def test_running_out_of_files_pauses_accepting_and_recovers(receiving, chunk):
    gate = receiving(jfr={})
    in_use = len(os.listdir(f"/proc/{gate.pid}/fd"))
    resource.prlimit(gate.pid, resource.RLIMIT_NOFILE, (in_use + 20, in_use + 20))
    with contextlib.ExitStack() as crowd:
        for _ in range(40):
            crowd.enter_context(connect(gate.addresses["jfr"]))
        gate.wait_for_log("raise the limit on open files")
    assert net.get(gate.url("jfr")).status == 404


@pytest.mark.release_build
def test_idle_connections_hold_little_memory(receiving, http1):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    gate = receiving(jfr={})
    assert net.get(gate.url("jfr")).status == 404
    before = gate.rss_bytes
    for _ in range(2000):
        assert http1(gate.addresses["jfr"]).send(head("/", 0)).reply().status == 404
    assert gate.rss_bytes - before < 2000 * 2048


def nested_span(depth):
    request = otlp.traces_request([otlp.Span("deep")])
    value = request.resource_spans[0].scope_spans[0].spans[0].attributes.add(key="deep").value
    for _ in range(depth):
        value = value.array_value.values.add()
    value.int_value = 1
    return request


@pytest.mark.parametrize("limit", [3, 40])
def test_nesting_in_protobuf(receiving, limit):
    gate = receiving(otlp={}, service={"max_value_depth": limit})
    assert gate.post_otlp(nested_span(limit)).ok
    assert refused(gate.post_otlp(nested_span(limit + 1)), 400, "service.max_value_depth")


@pytest.mark.parametrize("limit", [16, 1024])
@pytest.mark.parametrize(
    "listener, path", [("otlp.http", "/v1/traces"), ("pyroscope", "/push.v1.PusherService/Push")]
)
def test_nesting_in_json(receiving, limit, listener, path):
    gate = receiving(otlp={}, pyroscope={}, service={"max_json_depth": limit})

    def post(depth):
        body = b'{"series":[],"x":' + b'{"x":' * (depth - 1) + b"1" + b"}" * depth
        return net.post(gate.url(listener) + path, body, {"Content-Type": "application/json"})

    assert post(limit).ok
    assert refused(post(limit + 1), 413, "service.max_json_depth")
