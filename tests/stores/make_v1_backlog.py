"""Writes v1-backlog.db.gz and v1-backlog-queue.db.gz beside this file. It needs a build of release 0.1.0:

    PROFGATE_BINARY=old/profgate PYTHONPATH=tests python tests/stores/make_v1_backlog.py

The store holds a sample of the service "stored", with the value 3. Its exporter's queue holds a span of 2 s
and a sample in it, of the service "queued" and with the value 5. Each resource has a command line.
"""

import gzip
import tempfile
from pathlib import Path

from support import otlp
from support.gateway import Gateway, build_config
from support.store import Store, wait_until_stored

SPAN = otlp.Span(start_ns=1_700_000_000 * 10**9, end_ns=1_700_000_002 * 10**9)


def resource(service: str) -> dict[str, str]:
    return {"service.name": service, "process.command_line": "java -jar shop.jar --api-key=hunter2"}


def profile(service: str, value: int, span: otlp.Span) -> otlp.ProfilesRequest:
    ids = span.trace_id, span.span_id
    sample = otlp.Sample(
        "cpu", "nanoseconds", ("main",), value, (SPAN.start_ns,), {}, *ids, resource(service)
    )
    return otlp.profiles_request([sample])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = Store(folder / "store.db")
        config = build_config(
            exporters=store.exporters(sending_queue={"storage": "file_storage"}),
            extensions={"file_storage": {"directory": str(folder / "queue")}},
        )
        gate = Gateway(folder, config)
        with store.connection() as other_writer:
            try:
                assert gate.post_otlp(profile("stored", 3, otlp.Span())).ok
                wait_until_stored(gate)
                other_writer.execute("BEGIN IMMEDIATE")
                assert gate.post_otlp(profile("queued", 5, SPAN)).ok
                assert gate.post_spans([SPAN], resource("queued")).ok
            finally:
                gate.close()
        for source, target in (store.path, "v1-backlog"), (folder / "queue/queue.db", "v1-backlog-queue"):
            Path(__file__).with_name(f"{target}.db.gz").write_bytes(
                gzip.compress(source.read_bytes(), mtime=0)
            )


if __name__ == "__main__":
    main()
