"""The health check and good senders are served, whatever else the gateway has to do."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import sqlite3

import pytest
import zstandard

from support import net, otlp

HEALTH = {"health_check": {}}


def is_alive(gate):
    return net.get(gate.url("health_check") + "/livez").ok


def connect(gate, cleanup, first_bytes=b""):
    host, port = gate.addresses["jfr"].split(":")
    connection = cleanup.enter_context(socket.create_connection((host, int(port))))
    connection.sendall(first_bytes)
    return connection


def test_it_serves_and_stops_while_a_large_journal_is_run_again(gateway, chunk):
    gate = gateway(
        receivers={"jfr": {}},
        processors={"aggregate": {"interval": "1h"}},
        exporters={"debug": {}},
        extensions=HEALTH,
        service={"duplicate_window": 0, "drain_timeout": "1s"},
    )
    assert gate.post_jfr(zstandard.compress(chunk * 8)).ok
    gate.kill()
    [path] = gate.folder.rglob("queue.db")
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        columns = ", ".join(
            row[1] for row in database.execute("PRAGMA table_info(records)") if row[1] != "id"
        )
        for _ in range(10):
            database.execute(f"INSERT INTO records ({columns}) SELECT {columns} FROM records")

    gate = gateway(gate.config, folder=gate.folder)

    assert is_alive(gate) and gate.post_jfr(chunk).ok
    assert gate.log_lines("running 1024 journaled requests again")
    assert gate.metric("otelcol_receiver_accepted_jfr_chunks") < 1024 * 8
    assert gate.stop() == 0


def test_it_is_alive_but_not_ready_while_its_storage_opens(gateway, backend, tmp_path, cleanup):
    lock = os.open(tmp_path, os.O_RDONLY)
    cleanup.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_EX)
    gate = gateway(
        exporters={"otlp_http": backend.exporter | {"sending_queue": {"storage": "file_storage"}}},
        extensions={"file_storage": {"directory": str(tmp_path), "timeout": "10m"}} | HEALTH,
        wait=False,
    )
    gate.wait_until_listening(gate.addresses["health_check"])

    assert is_alive(gate) and net.get(gate.url("health_check")).status == 503

    fcntl.flock(lock, fcntl.LOCK_UN)
    gate.wait_for(lambda: net.get(gate.url("health_check")).ok, "readiness")
    assert gate.post_spans([otlp.Span()]).ok


def test_it_answers_while_a_reload_flushes_and_loses_no_request(gateway, backend):
    gate = gateway(
        processors={"correlate": {"wait": "10m"}},
        exporters={"otlp_http": backend.exporter},
        extensions=HEALTH,
        service={"memory_budget": "1GiB"},
    )
    spans = [otlp.Span(kind=2, attributes={"ballast": os.urandom(50_000).hex()}) for _ in range(10)]
    for number in range(100):
        assert gate.post_spans(spans, {"service.name": str(number)}).ok

    gate.write_config(gate.config | {"processors": {"correlate": {"wait": "5m"}}})
    gate.signal(signal.SIGHUP)

    gate.wait_for(lambda: 0 < gate.metric("otelcol_processor_outgoing_items") < 1000, "a flush under way", 20)
    assert is_alive(gate) and gate.post_spans([otlp.Span()]).ok
    assert gate.stop() == 0 and len(backend.spans()) == 1001


def test_it_answers_while_a_removed_exporter_writes_its_dead_letters(gateway, backend, tmp_path):
    backend.answer(503)
    letters, count = tmp_path / "letters", 2000
    gate = gateway(
        exporters={"otlp_http": backend.exporter | {"sending_queue": {"storage": "none"}}},
        extensions=HEALTH,
        service={"drain_timeout": "100ms", "dead_letters": {"directory": str(letters)}},
    )
    request = otlp.TracesRequest()
    for number in range(count):
        request.MergeFrom(otlp.traces_request([otlp.Span()], {"service.name": str(number)}))
    assert gate.post_otlp(request).ok
    pipelines = {"traces": {"receivers": ["otlp"], "exporters": ["debug"]}}

    def written():
        return len(list(letters.glob("*.letter")))

    gate.write_config(
        gate.config
        | {"exporters": {"debug": {}}, "service": gate.config["service"] | {"pipelines": pipelines}}
    )
    gate.signal(signal.SIGHUP)

    gate.wait_for(letters.exists, "the first letter")
    assert is_alive(gate) and written() < count
    gate.wait_for_log(f"dropped {count} spans that were not sent.*They are kept")
    assert written() == count


def test_clients_leave_descriptors_for_the_health_check_and_the_backend(gateway, backend, cleanup):
    backend.answer(drop=True)
    gate = gateway(
        exporters={"otlp_http": backend.exporter}, extensions=HEALTH, launcher=["prlimit", "--nofile=128:128"]
    )
    assert gate.post_spans([otlp.Span()]).ok
    for _ in range(128):
        connect(gate, cleanup)
    gate.wait_for_log("cannot accept a connection")
    backend.answer(200)

    assert all(is_alive(gate) for _ in range(20)) and backend.wait_for_spans()


def test_the_health_check_answers_with_no_descriptor_free(gateway):
    gate = gateway(exporters={"debug": {}}, extensions=HEALTH)
    gate.wait_for(lambda: gate.metric("profgate_connections") == 1, "the first connections to close")
    gate.wait_for_log("is ready")
    used = {int(name) for name in os.listdir(f"/proc/{gate.pid}/fd")}
    original = resource.prlimit(gate.pid, resource.RLIMIT_NOFILE)
    # The last connection may still be closing.
    resource.prlimit(gate.pid, resource.RLIMIT_NOFILE, (min(set(range(999)) - used) - 1, original[1]))

    assert all(is_alive(gate) for _ in range(20))

    resource.prlimit(gate.pid, resource.RLIMIT_NOFILE, original)


@pytest.mark.parametrize("limit", ["max_connections", "descriptors"])
def test_a_stalled_upload_gives_its_connection_up_to_a_good_sender(gateway, chunk, cleanup, limit):
    gate = gateway(
        receivers={"jfr": {"max_connections": 100} if limit == "max_connections" else {}},
        exporters={"debug": {}},
        launcher=["prlimit", "--nofile=128:128"] if limit == "descriptors" else [],
    )
    for _ in range(100):
        connect(gate, cleanup, b"POST /v1/jfr?service.name=s HTTP/1.1\r\nContent-Length: 1000\r\n\r\nFLR")

    gate.wait_for(lambda: gate.post_jfr(chunk).ok, "a place", timeout=20)

    assert gate.log_lines("its request had stalled") and not gate.log_lines("within read_timeout")
