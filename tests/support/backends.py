"""OTLP backends that record each request and answer as the test tells them."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import gzip
import http.server
import socket
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import grpc
import zstandard
from google.protobuf.message import Message

from support import otlp
from support.certs import Identity
from support.net import free_address
from support.waiting import wait_for

M = TypeVar("M", bound=Message)


@dataclasses.dataclass
class Answer:
    status: Any = None  # An HTTP status or a grpc.StatusCode. None is success.
    body: bytes = b""
    headers: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Trailers, with gRPC.
    message: str = ""  # gRPC only.
    hang: bool = False  # No answer until the script changes.
    drop: bool = False  # HTTP only: close the connection without an answer.

    @property
    def accepts(self) -> bool:
        return self.status in (None, 200, 202, grpc.StatusCode.OK) and not (self.hang or self.drop)


@dataclasses.dataclass
class Request:
    path: str
    headers: dict[str, Any]  # Names in lower case.
    body: bytes  # Uncompressed.
    peer: str  # Tells connections apart.
    accepted: bool = False
    time: float = dataclasses.field(default_factory=time.monotonic)

    def decode(self, kind: type[M]) -> M:
        if "json" in self.headers.get("content-type", ""):
            return otlp.from_json(self.body, kind)
        return kind.FromString(self.body)


class Backend(otlp.Received):
    """`requests` has every request. `spans()` and `samples()` read only the accepted ones."""

    def __init__(self, address: str | None, tls: Identity | None) -> None:
        self.address = address or free_address()
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.requests: list[Request] = []
        self._changed = threading.Condition()
        self._standing = Answer()
        self._next: collections.deque[Answer] = collections.deque()
        self._script_version = 0

    def answer(self, status: Any = None, *, times: int | None = None, **fields: Any) -> None:
        """Sets the answer from now on, or queues one for the next `times` requests. See `Answer`."""
        with self._changed:
            if times is None:
                self._standing = Answer(status, **fields)
                self._script_version += 1
                self._changed.notify_all()
            else:
                self._next.extend([Answer(status, **fields)] * times)

    def _take(self, request: Request) -> Answer:
        with self._changed:
            answer = self._next.popleft() if self._next else self._standing
            request.accepted = answer.accepts
            self.requests.append(request)
            version = self._script_version
            self._changed.wait_for(lambda: not answer.hang or self._script_version != version)
            return answer

    def wait_for_request(self, count: int = 1) -> Request:
        """Waits for request number `count`, accepted or not."""
        wait_for(lambda: len(self.requests) >= count, lambda: f"{count} requests; got {len(self.requests)}")
        return self.requests[count - 1]

    def _accepted(self, signal: str, kind: type[M]) -> list[M]:
        return [r.decode(kind) for r in list(self.requests) if r.accepted and signal in r.path]

    def trace_requests(self) -> list[otlp.TracesRequest]:
        return self._accepted("trace", otlp.TracesRequest)

    def profile_requests(self) -> list[otlp.ProfilesRequest]:
        return self._accepted("profiles", otlp.ProfilesRequest)


class HttpBackend(Backend):
    """Takes a POST on any path, so it also stands in for servers that do not speak OTLP."""

    def __init__(
        self, address: str | None = None, tls: Identity | None = None, client_ca: str | None = None
    ) -> None:
        super().__init__(address, tls)
        self.exporter = {"endpoint": self.url}
        self.lossless_exporter = self.exporter | {"profile_shape": "timestamps"}
        host, _, port = self.address.rpartition(":")
        self._server = _HttpServer(
            (host.strip("[]"), int(port)), self, tls.server_context(client_ca) if tls else None
        )
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def recover(self) -> None:
        """Answers 200, once it has turned down all that a killed gateway left in its sockets."""
        host, _, port = self.address.rpartition(":")
        # Connections are accepted in order, so the end of this one shows that none is waiting.
        with socket.create_connection((host.strip("[]"), int(port))) as last:
            last.shutdown(socket.SHUT_WR)
            last.recv(1)
        wait_for(lambda: not self._server.open_requests, lambda: "the gateway's connections to close")
        self.answer(200)

    def stop(self) -> None:
        self.answer(503)
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _HttpServer(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], backend: Backend, tls: ssl.SSLContext | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.backend, self.tls = backend, tls
        self.connections: list[socket.socket] = []
        self.open_requests: set[Any] = set()
        super().__init__(address, _HttpHandler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.open_requests.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self.open_requests.discard(request)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # A client that hangs up, or refuses our certificate, is no fault of the backend.
        with contextlib.suppress(OSError):
            connection = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            self.connections.append(connection)
            with connection:
                super().finish_request(connection, client_address)


class _HttpHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _HttpServer

    def _read(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data

    def _read_chunked(self) -> bytes:
        body, size = b"", None
        while size != 0:
            size = int(self.rfile.readline(), 16)
            body += self._read(size + 2)[:size]
        return body

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = (
            self._read(int(headers["content-length"]))
            if "content-length" in headers
            else self._read_chunked()
        )
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        elif headers.get("content-encoding") == "zstd":
            body = zstandard.ZstdDecompressor().decompressobj().decompress(body)
        answer = self.server.backend._take(Request(self.path, headers, body, str(self.client_address)))
        if answer.drop or answer.hang:
            self.close_connection = True
            return
        self.send_response(answer.status or 200)
        standard = {"Content-Type": headers.get("content-type", ""), "Content-Length": len(answer.body)}
        for name, value in {**standard, **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class GrpcBackend(Backend):
    """A grpcio server that takes any unary method. `options` are grpcio's channel arguments."""

    def __init__(
        self,
        address: str | None = None,
        tls: Identity | None = None,
        client_ca: str | None = None,
        options: Sequence[tuple[str, Any]] = (),
    ) -> None:
        super().__init__(address, tls)
        self.exporter = {"endpoint": self.address, "tls": {"insecure": True}}
        self._server = grpc.server(concurrent.futures.ThreadPoolExecutor(32), [self], options=options)
        if tls:
            self._server.add_secure_port(self.address, tls.grpc_server_credentials(client_ca))
        else:
            self._server.add_insecure_port(self.address)
        self._server.start()

    def service(self, call: Any) -> Any:
        """Makes this a grpc.GenericRpcHandler."""

        def handle(body: bytes, context: Any) -> bytes:
            answer = self._take(Request(call.method, dict(call.invocation_metadata), body, context.peer()))
            context.set_trailing_metadata(tuple(answer.headers.items()))
            if not answer.accepts:
                context.abort(answer.status or grpc.StatusCode.UNAVAILABLE, answer.message)
            return answer.body

        return grpc.unary_unary_rpc_method_handler(handle)

    def stop(self, grace: float | None = None) -> None:
        self.answer(grpc.StatusCode.UNAVAILABLE)
        self._server.stop(grace).wait()
