"""HTTP clients that a test steers byte by byte, or frame by frame."""

import dataclasses
import http.client
import select
import socket
import ssl
from collections.abc import Callable, Mapping
from typing import Any

import h2.config
import h2.connection
import h2.events

from support.net import Response
from support.waiting import DEADLINE_S


def connect(address: str, tls: ssl.SSLContext | None = None) -> socket.socket:
    host, _, port = address.rpartition(":")
    plain = socket.create_connection((host.strip("[]"), int(port)), timeout=DEADLINE_S)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(plain, server_hostname="localhost") if tls else plain


def head(path: str, size: int | None, *lines: str, method: str = "POST") -> bytes:
    length = [] if size is None else [f"Content-Length: {size}"]
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: gateway", *length, *lines, "", ""]).encode()


class Http1:
    def __init__(self, address: str, tls: ssl.SSLContext | None = None) -> None:
        self.socket = connect(address, tls)
        self._input = self.socket.makefile("rb")

    def send(self, data: bytes) -> "Http1":
        self.socket.sendall(data)
        return self

    def reply(self) -> Response:
        status = int(self._input.readline().split()[1])
        headers = http.client.parse_headers(self._input)
        return Response(status, headers, self._input.read(int(headers.get("content-length", 0))))

    def is_silent(self) -> bool:
        return not select.select([self.socket], [], [], 0)[0]

    def wait_until_closed(self) -> bytes:
        """Gives what came before the end."""
        try:
            return self._input.read()
        except ConnectionResetError:
            return b""

    def close(self) -> None:
        self._input.close()
        self.socket.close()


@dataclasses.dataclass
class Stream:
    headers: dict[str, str] = dataclasses.field(default_factory=dict)  # With the trailers.
    body: bytes = b""
    ended: bool = False
    reset: int | None = None

    @property
    def status(self) -> int:
        return int(self.headers[":status"])


class Http2:
    def __init__(self, address: str, tls: ssl.SSLContext | None = None) -> None:
        self.socket = connect(address, tls)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        # So that the streams which a GOAWAY lets finish can do so.
        self.h2._frame_dispatch_table = self.h2._frame_dispatch_table | {
            kind: self._on_goaway for kind in self.h2._frame_dispatch_table if kind.__name__ == "GoAwayFrame"
        }
        self.streams: dict[int, Stream] = {}
        self.goaway: Any = None
        self.closed = False
        self.h2.initiate_connection()
        self.flush()

    def _on_goaway(self, frame: Any) -> tuple[list[Any], list[Any]]:
        self.goaway = frame
        return [], []

    def flush(self) -> None:
        self.socket.sendall(self.h2.data_to_send())

    def open(self, path: str, headers: Mapping[str, str] | None = None) -> int:
        """Queues a POST's headers. The next call sends them."""
        number = self.h2.get_next_available_stream_id()
        target = {":method": "POST", ":scheme": "http", ":authority": "gateway", ":path": path}
        self.h2.send_headers(number, list((target | dict(headers or {})).items()))
        self.streams[number] = Stream()
        return number

    def send(self, number: int, body: bytes, end: bool = True) -> None:
        for at in range(0, len(body), 16384):
            self.until(
                lambda: self.streams[number].ended or self.h2.local_flow_control_window(number) >= 16384
            )
            if self.streams[number].ended:
                return
            self.h2.send_data(number, body[at : at + 16384])
        if end:
            self.h2.end_stream(number)
        self.flush()

    def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            assert not self.closed, f"the connection closed after {self.goaway}"
            self.flush()
            data = self.socket.recv(65536)
            self.closed = not data
            for event in self.h2.receive_data(data):
                self._note(event)

    def _note(self, event: Any) -> None:
        stream = self.streams.get(getattr(event, "stream_id", 0), Stream())
        if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
            stream.headers |= {str(name): str(value) for name, value in event.headers or []}
        elif isinstance(event, h2.events.DataReceived):
            stream.body += event.data or b""
        elif isinstance(event, h2.events.StreamReset):
            stream.reset, stream.ended = event.error_code, True
        elif isinstance(event, h2.events.StreamEnded):
            stream.ended = True

    def reply(self, number: int) -> Stream:
        self.until(lambda: self.streams[number].ended)
        return self.streams[number]

    def post(self, path: str, body: bytes, headers: Mapping[str, str] | None = None) -> Stream:
        number = self.open(path, headers)
        self.send(number, body)
        return self.reply(number)

    def close(self) -> None:
        self.socket.close()
