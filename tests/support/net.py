"""Free loopback ports, and a small HTTP client that uses no proxy."""

import collections
import dataclasses
import http.client
import json
import random
import socket
import ssl
import urllib.parse
from collections.abc import Iterable, Mapping
from typing import Any

from support.waiting import DEADLINE_S

_reservations: collections.deque[socket.socket] = collections.deque()
_random = random.SystemRandom()


def free_port() -> int:
    """A port that stays free until the caller's server binds it.

    It lies below the range that outgoing connections use, and an abstract socket of the same name keeps
    other test processes off it.
    """
    while True:
        port = _random.randrange(15000, 32000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0profgate-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        if len(_reservations) > 200:
            _reservations.popleft().close()
        return port


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


def is_listening(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]") or "127.0.0.1", int(port)), timeout=5).close()
    except OSError:
        return False
    return True


@dataclasses.dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)


def request(
    method: str,
    url: str,
    body: bytes | Iterable[bytes] | None = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Response:
    """Returns the answer, whatever its status. An iterable body is sent chunked."""
    parts = urllib.parse.urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=DEADLINE_S, context=tls)
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=DEADLINE_S)
    )
    try:
        target = parts._replace(scheme="", netloc="").geturl() or "/"
        connection.request(method, target, body, dict(headers or {}))
        answer = connection.getresponse()
        return Response(answer.status, answer.headers, answer.read())
    finally:
        connection.close()


def get(url: str, headers: Mapping[str, str] | None = None, tls: ssl.SSLContext | None = None) -> Response:
    return request("GET", url, None, headers, tls)


def post(
    url: str,
    body: bytes | Iterable[bytes],
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Response:
    return request("POST", url, body, headers, tls)
