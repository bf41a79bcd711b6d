"""Stands in for the gateway and for Pyroscope. It only keeps the bytes, so it costs next to no CPU."""

import email.parser
import gzip
import http.server
import threading
from typing import Any


class Sink(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.uploads: list[tuple[str, bytes]] = []  # The content type and the body.
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def recordings(self) -> list[bytes]:
        return [gzip.decompress(_jfr_part(kind, body)) for kind, body in list(self.uploads)]


def _jfr_part(content_type: str, body: bytes) -> Any:
    if not content_type.startswith("multipart/"):
        return body
    form = email.parser.BytesParser().parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    parts = {part.get_param("name", header="content-disposition"): part for part in form.walk()}
    return parts["jfr"].get_payload(decode=True)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Sink

    def do_POST(self) -> None:
        length = self.headers["Content-Length"]
        body = self.rfile.read(int(length)) if length else self._read_chunked()
        self.server.uploads.append((self.headers.get("Content-Type", ""), body))
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")

    def _read_chunked(self) -> bytes:
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)
