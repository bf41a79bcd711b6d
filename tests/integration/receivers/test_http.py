"""HTTP/1.1 and HTTP/2 as clients really speak them, through reloads and shutdown."""

import gzip
import signal
import socket
import subprocess

import pytest

from support import net, otlp
from support.raw_clients import head

PROTOBUF = "Content-Type: application/x-protobuf"


def spans_body(name):
    return otlp.traces_request([otlp.Span(name)]).SerializeToString()


def spans_post(name, *lines):
    body = spans_body(name)
    return head("/v1/traces", len(body), PROTOBUF, *lines) + body


def names(gate, backend):
    assert gate.stop() == 0
    return sorted(span.name for span in backend.spans())


def test_every_receiver_takes_a_body_with_no_content_length(receiving, backend, chunk):
    gate = receiving(jfr={}, otlp={}, pyroscope={})
    for url, body, kind in [
        (gate.url("jfr") + "/v1/jfr?service.name=a", chunk, "application/octet-stream"),
        (gate.url("pyroscope") + "/ingest?name=b&format=jfr", chunk, "application/octet-stream"),
        (gate.url("otlp.http") + "/v1/traces", spans_body("c"), "application/x-protobuf"),
    ]:
        pieces = (body[at : at + 7001] for at in range(0, len(body), 7001))
        assert net.post(url, pieces, {"Content-Type": kind}).ok
    assert names(gate, backend) == ["c"]
    assert {sample.resource["service.name"] for sample in backend.samples()} == {"a", "b"}


def test_pipelined_requests_are_answered_in_order(receiving, backend, http1):
    gate = receiving(otlp={})
    wanted = [f"{number:03}" for number in range(200)]
    posts = [spans_post(name) + head("/nowhere", 5) + b"hello" for name in wanted]
    client = http1(gate.addresses["otlp.http"]).send(b"".join(posts))
    assert [client.reply().status for _ in range(400)] == [200, 404] * 200
    assert names(gate, backend) == wanted


def test_request_may_arrive_a_byte_at_a_time(receiving, backend, http1):
    gate = receiving(otlp={})
    client = http1(gate.addresses["otlp.http"])
    for byte in spans_post("slow", "X-Empty:", "X-After: 1"):
        client.send(bytes([byte]))
    assert client.reply().ok
    assert names(gate, backend) == ["slow"]


def test_expect_gets_a_continue_or_the_refusal(receiving, http1, chunk):
    gate = receiving(jfr={"max_request_body_size": len(chunk)})
    client = http1(gate.addresses["jfr"]).send(head("/v1/jfr", len(chunk), "Expect: 100-continue"))
    assert client.reply().status == 100
    assert client.send(chunk).reply().status == 200
    assert client.send(head("/v1/jfr", len(chunk) + 1, "Expect: 100-continue")).reply().status == 413
    assert client.wait_until_closed() == b""


def test_odd_but_legal_requests_are_served(receiving, backend, http1):
    gate = receiving(otlp={})
    client = http1(gate.addresses["otlp.http"])
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"]
    assert client.send(spans_post("a", *offer)).reply().ok
    assert client.send(spans_post("b").replace(b" /v1", b" http://gateway/v1", 1)).reply().ok
    body = spans_body("c")
    chunked = b"%x;x=y\r\n%s\r\n0\r\nX-Trailer: 1\r\n\r\n" % (len(body), body)
    assert client.send(head("/v1/traces", None, PROTOBUF, "Transfer-Encoding: chunked") + chunked).reply().ok
    client.send(spans_post("d").replace(b"HTTP/1.1", b"HTTP/1.0", 1)).socket.shutdown(socket.SHUT_WR)
    assert client.reply().headers["connection"] == "close"
    assert names(gate, backend) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\x00\x01 rubbish\r\n\r\n",
        head("/v1/jfr", 3, "Transfer-Encoding: chunked") + b"0\r\n\r\n",
        head("/v1/jfr", 3, "Content-Length: 4"),
        head("/v1/jfr", None, "Transfer-Encoding: chunked") + b"zz\r\n",
    ],
)
def test_broken_http_gets_a_400_and_is_closed(receiving, http1, request_bytes):
    client = http1(receiving(jfr={}).addresses["jfr"]).send(request_bytes)
    answer = client.reply()
    assert answer.status == 400 and "not valid HTTP" in answer.text
    assert client.wait_until_closed() == b""


def test_clients_that_leave_at_any_point_do_no_harm(receiving, http1, http2, chunk):
    gate = receiving(jfr={})
    whole = head("/v1/jfr", len(chunk)) + chunk
    for size in (0, 2, 20, 100, len(whole) - 1, len(whole)):
        http1(gate.addresses["jfr"]).send(whole[:size]).close()
    for end in (False, True):
        client = http2(gate.addresses["jfr"])
        client.send(client.open("/v1/jfr"), chunk, end)
        client.close()
    assert gate.post_jfr(chunk).ok


def test_http2_serves_interleaved_streams(receiving, delivered, http2, chunk):
    gate = receiving(jfr={})
    client, body = http2(gate.addresses["jfr"]), gzip.compress(chunk)
    streams = [client.open(f"/v1/jfr?service.name={number}") for number in range(5)]
    for stream in streams:
        client.send(stream, body[:1000], end=False)
    for stream in reversed(streams):
        client.send(stream, body[1000:])
    assert [client.reply(stream).status for stream in streams] == [200] * 5
    assert b"empty" in client.post("/v1/jfr", b"").body
    assert {sample.resource["service.name"] for sample in delivered(gate)} == set("01234")


@pytest.mark.parametrize("version", ["--http1.1", "--http2-prior-knowledge"])
def test_curl_sees_a_refusal_that_comes_while_it_sends(receiving, version):
    url = receiving(jfr={"max_request_body_size": 10}).url("jfr") + "/v1/jfr"
    command = ["curl", "-sS", "--noproxy", "*", version, "--data-binary", "@-", url]
    run = subprocess.run(command, input=bytes(8 * 2**20), capture_output=True)
    assert b"max_request_body_size" in run.stdout, run.stderr


def test_refused_stream_that_stays_open_is_reset(receiving, http2):
    client = http2(receiving(jfr={}).addresses["jfr"])
    stream = client.reply(client.open("/nowhere"))
    client.until(lambda: stream.reset is not None)
    assert (stream.status, stream.reset) == (404, 0)
    assert client.post("/v1/jfr", b"").status == 400


def test_receivers_with_one_endpoint_share_it(receiving, backend, http2, chunk):
    at = {"endpoint": net.free_address()}
    gate = receiving(
        jfr=dict(at), pyroscope=dict(at), otlp={"protocols": {"grpc": dict(at), "http": dict(at)}}
    )
    assert gate.post_jfr(chunk).ok and gate.post_spans([otlp.Span("http")]).ok
    assert net.post(gate.url("pyroscope") + "/ingest?name=x", b"a;b 1").ok
    body = spans_body("grpc")
    path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
    call = http2(at["endpoint"]).post(
        path, len(body).to_bytes(5, "big") + body, {"content-type": "application/grpc"}
    )
    assert call.headers["grpc-status"] == "0"
    assert names(gate, backend) == ["grpc", "http"]


def test_clash_on_an_endpoint_stops_the_start(gateway, backend, ca):
    at = {"endpoint": net.free_address()}
    for receivers, complaint in [
        ({"jfr": at, "jfr/b": at}, "already serves /v1/jfr"),
        ({"jfr": at, "pyroscope": at | {"tls": ca.issue().settings}}, "other tls settings"),
        ({"jfr": {"endpoint": backend.address}}, "Address already in use"),
    ]:
        pipelines = {"profiles": {"receivers": list(receivers), "exporters": ["debug"]}}
        gate = gateway(receivers=receivers, exporters={"debug": {}}, pipelines=pipelines, wait=False)
        assert gate.wait() != 0 and complaint in gate.log


def test_reload_keeps_connections_and_half_read_requests(receiving, backend, http1):
    gate = receiving(otlp={})
    idle, busy = http1(gate.addresses["otlp.http"]), http1(gate.addresses["otlp.http"])
    assert idle.send(spans_post("before")).reply().ok
    post = spans_post("during", "Expect: 100-continue")
    assert busy.send(post[:-10]).reply().status == 100

    gate.config["receivers"]["otlp"]["protocols"]["http"]["sender_attribute"] = "ip"
    assert gate.reload(gate.config)

    assert busy.send(post[-10:]).reply().ok and idle.send(spans_post("after")).reply().ok
    assert names(gate, backend) == ["after", "before", "during"]
    assert [span.resource["ip"] for span in backend.spans() if span.name == "after"] == ["127.0.0.1"]


def test_reload_to_another_endpoint_closes_the_old_one(receiving, chunk):
    gate = receiving(jfr={})
    old = gate.addresses["jfr"]
    gate.config["receivers"]["jfr"]["endpoint"] = net.free_address()
    assert gate.reload(gate.config)
    assert gate.post_jfr(chunk).ok and not net.is_listening(old)


def test_shutdown_says_goaway_and_finishes_open_requests(receiving, backend, http1, http2):
    gate = receiving(otlp={})
    address = gate.addresses["otlp.http"]
    idle, old, new = http1(address), http1(address), http2(address)
    post, body = spans_post("one", "Expect: 100-continue"), spans_body("two")
    assert old.send(post[:-10]).reply().status == 100
    stream = new.open("/v1/traces", {"content-type": "application/x-protobuf"})
    assert new.post("/nowhere", b"").status == 404

    gate.signal(signal.SIGTERM)

    new.until(lambda: new.goaway)
    assert new.goaway.error_code == 0 and new.goaway.last_stream_id >= stream
    assert idle.wait_until_closed() == b""
    new.send(stream, body)
    assert new.reply(stream).status == 200
    answer = old.send(post[-10:]).reply()
    assert answer.ok and answer.headers["connection"] == "close"
    assert gate.wait() == 0
    assert sorted(span.name for span in backend.spans()) == ["one", "two"]
