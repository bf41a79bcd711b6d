"""How chunks reach the gateway, and what happens while they cannot."""

import base64
import contextlib
import email
import gzip
import os
import select
import socket
import socketserver
import struct
import threading
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from support import net
from support.agent_jvm import ENGINES, chunks, query
from support.certs import Authority
from support.waiting import wait_for


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def test_request_carries_the_resource_and_the_credentials(workload, backend):
    env = {
        "OTEL_SERVICE_NAME": "my shop",
        "OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=one,team=a%2Bb",
        "PROFGATE_LABELS": "région=eu",
        "PROFGATE_AUTH_TOKEN": "secret",
        "PROFGATE_TENANT": "acme",
        "PROFGATE_HEADERS": "X-Route=a%2Cb",
        "LC_ALL": "C.UTF-8",
    }
    workload("Plain idle", env=env, endpoint=f"{backend.url}/prefix/")

    request = backend.wait_for_request()
    assert request.path.startswith("/prefix/v1/jfr?")
    wanted = {"service.name": "my shop", "service.instance.id": "one", "team": "a+b", "région": "eu"}
    assert query(request.path).items() >= wanted.items()
    wanted = {
        "authorization": "Bearer secret",
        "x-scope-orgid": "acme",
        "x-route": "a,b",
        "content-encoding": "gzip",
    }
    assert request.headers.items() >= wanted.items()
    assert request.body.startswith(b"FLR\0")


def test_gateway_that_is_down_is_reported_once_and_gets_the_backlog_later(workload, new_backend):
    address = net.free_address()
    jvm = workload("Plain busy", endpoint=f"http://{address}", log_level="debug")
    jvm.wait_for_log("cannot upload", 3)

    backend = new_backend(address)
    jvm.wait_for_log("work again; 0 chunks were dropped")
    jvm.finish()

    [complaint] = jvm.complaints()
    assert address in complaint and "Connection refused" in complaint
    times = [struct.unpack_from(">qq", chunk, 32) for chunk in chunks(backend)]
    assert len(times) >= 3
    assert all(start + duration == after for (start, duration), (after, _) in zip(times, times[1:]))


@pytest.mark.parametrize("engine", ENGINES)
def test_disk_use_stays_capped_while_uploads_fail(workload, backend, tmp_path, engine):
    backend.answer(503)
    folder = tmp_path / "chosen"
    settings = {"upload_interval": "100ms", "upload_queue_size": "16k", "log_level": "debug"}
    jvm = workload("Plain busy", engine=engine, temp_dir=folder, **settings)
    jvm.wait_for_log("queue is full")
    jvm.wait_for_log("cannot upload", 4)

    assert len(list(folder.rglob("*"))) <= 8
    # Unlinked files count too, so the sizes come from the open descriptors.
    sizes = []
    for link in Path(f"/proc/{jvm.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if Path(os.readlink(link)).is_relative_to(folder):
                sizes.append(link.stat().st_size)
    assert 1 <= len(sizes) <= 8 and max(sizes) < 36 << 20
    assert list(jvm.temp.iterdir()) == []
    backend.answer(200)
    jvm.wait_for_log(r"work again; [1-9]\d* chunks were dropped")


@pytest.mark.parametrize("jdk", [8, 25])
def test_private_ca_and_client_certificate(workload, new_backend, ca, jdk):
    backend = new_backend(tls=ca.issue(), client_ca=ca.ca_file)
    client = ca.issue()
    if jdk == 25:
        # "BEGIN EC PRIVATE KEY", as cert-manager writes it.
        key = serialization.load_pem_private_key(Path(client.key_file).read_bytes(), None)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        Path(client.key_file).write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
    files = {"tls_ca_file": ca.ca_file, "tls_cert_file": client.cert_file, "tls_key_file": client.key_file}
    jvm = workload("Plain idle", jdk=jdk, endpoint=backend.url, auth_user="ann", auth_password="p:w", **files)

    jvm.wait_for_chunks(backend)

    assert backend.requests[0].headers["authorization"] == basic("ann:p:w")


@pytest.mark.parametrize("fault", ["unknown authority", "other host"])
def test_untrusted_server_gets_nothing(workload, new_backend, ca, tmp_path, fault):
    identity = ca.issue(["elsewhere.test"]) if fault == "other host" else Authority(tmp_path).issue()
    backend = new_backend(tls=identity)
    jvm = workload("Plain idle", endpoint=backend.url, tls_ca_file=ca.ca_file)

    jvm.wait_for_log("cannot upload .*" + ("subject alternative names" if fault == "other host" else "PKIX"))

    assert backend.requests == []


@pytest.fixture
def proxy_to(cleanup):
    """Starts a proxy that leads to one backend only. Gives its address and the heads it has read."""

    def start(backend):
        heads = []
        host, port = backend.address.split(":")

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                head = b""
                while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
                    head += byte
                heads.append(head.decode())
                with contextlib.suppress(OSError), socket.create_connection((host, int(port))) as server:
                    if head.startswith(b"CONNECT"):
                        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    else:
                        server.sendall(head)
                    other = {server: self.request, self.request: server}
                    while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[ready].sendall(data)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        cleanup.callback(server.server_close)
        cleanup.callback(server.shutdown)
        return f"127.0.0.1:{server.server_address[1]}", heads

    return start


@pytest.mark.parametrize("secure", [False, True])
def test_upload_goes_through_the_proxy(workload, new_backend, ca, proxy_to, secure):
    backend = new_backend(tls=ca.issue() if secure else None)
    address, heads = proxy_to(backend)
    ca_file = ca.ca_file if secure else None
    jvm = workload(
        "Plain idle", endpoint=backend.url, tls_ca_file=ca_file, proxy=f"http://ann:p%40w@{address}"
    )

    jvm.wait_for_chunks(backend)

    assert heads[0].startswith(f"CONNECT {backend.address} " if secure else f"POST {backend.url}/v1/jfr?")
    assert f"Proxy-Authorization: {basic('ann:p@w')}" in heads[0]
    assert ("proxy-authorization" in backend.requests[0].headers) != secure


def test_swapping_the_jar_under_pyroscope_settings_keeps_sending_to_ingest(workload, backend, events):
    env = {
        "PYROSCOPE_SERVER_ADDRESS": backend.url,
        "PYROSCOPE_APPLICATION_NAME": "shop{zone=a}",
        "PYROSCOPE_LABELS": "team=b",
        "PYROSCOPE_PROFILING_INTERVAL": "20ms",
        "PYROSCOPE_PROFILER_EVENT": "itimer",
        "PYROSCOPE_PROFILER_ALLOC": "256k",
        "PYROSCOPE_TENANT_ID": "acme",
        "PYROSCOPE_HTTP_HEADERS": '{"X-Route": "a,b"}',
        "PYROSCOPE_UPLOAD_INTERVAL": "300ms",
        "PYROSCOPE_FORMAT": "jfr",
    }
    jvm = workload("Plain busy", env=env, endpoint=None, upload_interval=None)

    request = wait_for(lambda: backend.requests)[0]
    assert request.path.startswith("/ingest?")
    assert (
        query(request.path).items()
        >= {"name": "shop{team=b,zone=a}", "sampleRate": "50", "format": "jfr"}.items()
    )
    assert request.headers.items() >= {"x-scope-orgid": "acme", "x-route": "a,b"}.items()
    form = email.message_from_bytes(
        f"Content-Type: {request.headers['content-type']}\n\n".encode() + request.body
    )
    [part] = form.get_payload()
    assert part.get_param("name", header="content-disposition") == "jfr"
    recorded = events([gzip.decompress(part.get_payload(decode=True))])
    stated = {e.fields["name"]: e.fields.get("value") for e in recorded if e.type == "jdk.ActiveSetting"}
    assert stated.items() >= {"event": "itimer", "interval": "20000000", "alloc": "262144"}.items()
    assert "wall" not in stated and "lock" not in stated
    assert jvm.complaints() == []
