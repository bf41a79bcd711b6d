"""What a released agent sent, byte for byte, and its totals. As a program, it records today's."""

import collections
import contextlib
import json
import re
import socket
import socketserver
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path

from support import jvm, net, otlp, paths
from support.gateway import Gateway, build_config
from support.waiting import DEADLINE_S

FOLDER = paths.ROOT / "tests/integration/compatibility"
# They tell of the recording machine.
_PRIVATE_KEYS = (
    "host.name,host.id,container.id,os.description,os.version,"
    "process.executable.path,process.command_args,process.command_line"
)


def _send(address: str, request: bytes) -> bytes:
    host, _, port = address.rpartition(":")
    with socket.create_connection((host, int(port)), DEADLINE_S) as connection:
        connection.sendall(request)
        return connection.makefile("rb").readline()


def replay(capture: zipfile.ZipFile, folder: Path) -> tuple[dict[str, int], set[str]]:
    """Sends the spans and then the chunks to a new gateway. Gives totals by span, and inferred names."""
    config = build_config(processors={"correlate": {"wait": "10m"}}, exporters={"file": {"path": "out.json"}})
    with contextlib.closing(Gateway(folder, config)) as gate:
        for listener in ("otlp.http", "jfr"):
            for name in sorted(name for name in capture.namelist() if name.startswith(listener)):
                status = _send(gate.addresses[listener], capture.read(name))
                assert status.startswith(b"HTTP/1.1 200"), (name, status)
    output = otlp.JsonLines(folder / "out.json")
    spans, samples = output.spans(), output.samples()
    names = {span.span_id: span.name for span in spans}
    by_span: collections.Counter[str] = collections.Counter()
    for sample in samples:
        by_span[f"{sample.type} in {names.get(sample.span_id, 'no span')}"] += sample.value
    return dict(by_span), {span.name for span in spans if span.inferred}


@contextlib.contextmanager
def _recorder(listener: str, capture: dict[str, bytes]) -> Iterator[str]:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            head = b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n"
            size = re.findall(rb"(?i)content-length: (\d+)", head)[0]
            capture[f"{listener}-{len(capture):03}"] = head + self.rfile.read(int(size))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", net.free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def record(folder: Path) -> None:
    requests: dict[str, bytes] = {}
    with _recorder("otlp.http", requests) as spans_url, _recorder("jfr", requests) as chunks_url:
        options = jvm.opentelemetry_options(spans_url, "http/protobuf") + jvm.profgate_options(
            chunks_url, "10s"
        )
        shop = jvm.Shop(folder, [*options, f"-Dotel.resource.disabled.keys={_PRIVATE_KEYS}"])
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shop.stop)
            shop.wait_until_ready()
            shop.drive(4)
    with zipfile.ZipFile(paths.agent_jar()) as jar:
        version = re.findall(r"Implementation-Version: (\S+)", jar.read("META-INF/MANIFEST.MF").decode())[0]
    with zipfile.ZipFile(FOLDER / f"agent-{version}.zip", "x", zipfile.ZIP_DEFLATED) as capture:
        for name, request in requests.items():
            capture.writestr(name, request)
        expected = json.dumps(replay(capture, folder)[0], indent=1, sort_keys=True)
    (FOLDER / f"agent-{version}.json").write_text(expected + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
