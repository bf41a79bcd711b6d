"""Backends that misbehave below the level of a request, which no real server does on demand."""

import contextlib
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator

import h2.config
import h2.connection
import h2.events

from support.certs import Identity
from support.net import free_address


class SocketPeer:
    """Runs `serve(connection, number)` for each connection, and keeps it open afterwards."""

    def __init__(self, serve: Callable[[socket.socket, int], None]) -> None:
        self.address = free_address()
        host, _, port = self.address.rpartition(":")
        self.connections: list[socket.socket] = []
        self._serve = serve
        self._listener = socket.create_server((host, int(port)))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                self.connections.append(connection)
                threading.Thread(
                    target=self._run, args=(connection, len(self.connections)), daemon=True
                ).start()

    def _run(self, connection: socket.socket, number: int) -> None:
        with contextlib.suppress(OSError):
            self._serve(connection, number)

    def close(self) -> None:
        for each in [self._listener, *self.connections]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


def tunnel_over_tls(connection: socket.socket, identity: Identity, address: str) -> None:
    """An https proxy that takes one CONNECT, to `address`."""
    client = identity.server_context().wrap_socket(connection.dup(), server_side=True)
    host, _, port = address.rpartition(":")
    with client, socket.create_connection((host, int(port))) as server:
        if not client.recv(65536).startswith(f"CONNECT {address} ".encode()):
            return
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            for source in select.select([client, server], [], [])[0]:
                data = source.recv(65536)
                if not data:
                    return
                (server if source is client else client).sendall(data)


def stall_in_tls_record(connection: socket.socket, identity: Identity, in_handshake: bool) -> None:
    """Sends half of a record, of the handshake or after it, and then nothing."""
    context = identity.server_context()
    context.set_alpn_protocols(["h2", "http/1.1"])
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = context.wrap_bio(incoming, outgoing, server_side=True)
    while received := connection.recv(65536):
        incoming.write(received)
        with contextlib.suppress(ssl.SSLWantReadError):
            session.do_handshake()
            session.write(b"x" * 1000)
            connection.sendall(outgoing.read()[:-500])
            return
        if in_handshake and outgoing.pending:
            connection.sendall(outgoing.read()[:40])
            return
        connection.sendall(outgoing.read())


class Http2Session:
    """The server's side of one cleartext connection. Reading its events also answers pings."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self.h2.initiate_connection()

    def flush(self) -> None:
        self._socket.sendall(self.h2.data_to_send())

    def events(self) -> Iterator[h2.events.Event]:
        while received := self._socket.recv(65536):
            events = self.h2.receive_data(received)
            self.flush()
            yield from events

    def calls(self) -> Iterator[int]:
        """The stream of each request, once it is whole."""
        return (event.stream_id for event in self.events() if isinstance(event, h2.events.StreamEnded))

    def accept(self, stream: int) -> None:
        self.h2.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
        self.h2.send_data(stream, bytes(5))
        self.h2.send_headers(stream, [("grpc-status", "0")], end_stream=True)
        self.flush()
