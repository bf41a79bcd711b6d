"""The memory budget, and fairness between senders."""

import collections
import gzip
import itertools
import os
import socket
import time

import pytest
import zstandard

from support import disks, net, otlp
from support.load import Client, Threads, arrivals

QUICK = {"retry_on_failure": {"initial_interval": "50ms", "max_interval": "200ms"}}


def announce(gate, size, source="127.0.0.1"):
    """Sends only an upload's headers. Gives the connection, and the status: 100 if it is welcome."""
    host, port = gate.addresses["jfr"].split(":")
    connection = socket.create_connection((host, int(port)), 60, (source, 0))
    headers = f"Host: x\r\nContent-Length: {size}\r\nExpect: 100-continue\r\n"
    connection.sendall(f"POST /v1/jfr?service.name=s HTTP/1.1\r\n{headers}\r\n".encode())
    return connection, int(connection.recv(4096).split()[1])


def test_a_noisy_sender_is_refused_before_its_body_is_read_and_others_get_through(gateway, backend, chunk):
    backend.answer(hang=True)
    waits = {"timeout": "10m", "sending_queue": {"wait_for_result": True}}
    gate = gateway(exporters={"otlp_http": backend.exporter | waits}, service={"memory_budget": "64MiB"})
    large = otlp.traces_request([otlp.Span(attributes={"ballast": "x" * 1_000_000})])
    with Threads(4, lambda _: Client(gate.addresses["otlp.http"], "127.0.0.2").post_traces(large)):
        backend.wait_for_request(4)
        statuses = []
        for source in ("127.0.0.2", "127.0.0.3"):
            connection, status = announce(gate, 1_000_000, source)
            connection.close()
            statuses.append(status)
        backend.answer(200)
    assert statuses == [429, 100]


@pytest.mark.parametrize("source", ["127.0.0.1", "127.0.0.2"], ids=["same address", "another"])
def test_uploads_that_are_only_announced_get_no_sender_refused(gateway, chunk, cleanup, source):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB"})
    for size in (6_200_000, 1_500_000, 350_000, *[100_000] * 40):
        cleanup.enter_context(announce(gate, size, source)[0])
    assert gate.post_jfr(chunk * 40).ok


def test_uploads_that_stall_near_their_end_give_way_and_are_told_to_retry(gateway, chunk, cleanup):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB"})
    stalled = []
    for number, size in enumerate((6_000_000, 1_500_000)):
        connection, status = announce(gate, size, f"127.0.0.{number + 2}")
        cleanup.enter_context(connection).sendall(bytes(size - 1))
        stalled.append(connection)
        assert status == 100
    gate.wait_for_metric("profgate_memory_used_bytes", 7_500_000, share="requests")
    gate.wait_for(lambda: gate.post_jfr(chunk * 40).ok, "the stalled uploads to give way", timeout=20)
    assert stalled[0].recv(4096).startswith(b"HTTP/1.1 503") and gate.log_lines("the body had stalled")


def test_a_filling_queue_turns_the_noisy_sender_away_first(gateway, backend):
    backend.answer(503)
    gate = gateway(exporters={"otlp_http": backend.exporter | QUICK | {"sending_queue": {"queue_size": 40}}})
    noisy, quiet = (Client(gate.addresses["otlp.http"], source) for source in ("127.0.0.2", "127.0.0.3"))
    large = otlp.traces_request([otlp.Span(attributes={"ballast": "x" * 1_000_000})])
    assert all(noisy.post_traces(large) == 200 for _ in range(19))
    assert quiet.post_traces(otlp.traces_request([otlp.Span()])) == 200
    assert noisy.post_traces(large) == 429
    assert quiet.post_traces(otlp.traces_request([otlp.Span()])) == 200
    backend.answer(200)


def test_a_body_that_could_never_fit_names_the_budget(gateway):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB"})
    for size, expected in (((6 << 20) - 8192, 100), (6 << 20, 413)):
        connection, status = announce(gate, size)
        connection.close()
        assert status == expected
    gate.wait_for(lambda: gate.metric("profgate_memory_used_bytes", share="requests") == 0, "a refund")
    assert gate.post_jfr(gzip.compress(bytes(15 << 20))).status == 400
    answer = gate.post_jfr(gzip.compress(bytes(17 << 20)))
    assert answer.status == 413 and "service.memory_budget" in answer.text
    gate.wait_for(lambda: gate.metric("profgate_memory_used_bytes", share="requests") == 0, "a refund")


def test_a_large_compressed_body_gets_in_beside_others(gateway, cleanup):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB"})
    cleanup.enter_context(announce(gate, 3_000_000, "127.0.0.2")[0])
    request = otlp.traces_request([otlp.Span(attributes={"a": os.urandom(1 << 20) + bytes(3 << 20)})])
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
    assert net.post(
        gate.url("otlp.http") + "/v1/traces", gzip.compress(request.SerializeToString()), headers
    ).ok


def test_held_state_gives_way_at_its_share_and_loses_nothing(gateway, backend):
    gate = gateway(
        processors={"correlate": {"wait": "10m"}},
        exporters={"otlp_http": backend.exporter},
        service={"memory_budget": "16MiB"},
    )
    for _ in range(100):
        assert gate.post_spans([otlp.Span(kind=2, attributes={"ballast": "x" * 100_000})]).ok
    assert (
        0
        < gate.metric("profgate_memory_used_bytes", share="held")
        <= gate.metric("profgate_memory_limit_bytes", share="held")
    )
    assert gate.log_lines("held state is past its .* of service.memory_budget")
    assert gate.stop() == 0 and len(backend.spans()) == 100


@pytest.mark.release_build
def test_500_senders_of_zstd_at_once_stay_in_the_budget(gateway):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB", "workers": 8})
    packer = zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters(window_log=23)
    ).compressobj()
    body = packer.compress(bytes(64 << 20)) + packer.flush()
    statuses = []
    with Threads(
        500,
        lambda n: statuses.append(
            Client(gate.addresses["jfr"], f"127.1.{n // 250}.{n % 250 + 1}").post_chunk(body, "i")
        ),
    ):
        pass
    assert len(statuses) == 500 and 413 in statuses and set(statuses) <= {413, 503}
    assert gate.peak_rss_bytes < 80e6


@pytest.mark.release_build
@pytest.mark.parametrize(
    "budget_mb, refused_for_each_taken", [(64, 2), pytest.param(256, 10, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("storage", [{}, {"storage": "none"}], ids=["default", "in memory"])
def test_overload_with_a_dead_backend_stays_in_the_budget_and_passes(
    gateway, backend, chunk, budget_mb, refused_for_each_taken, storage, tmp_path, cleanup
):
    backend.answer(503)
    launcher = cleanup.enter_context(disks.small_disk(tmp_path / "disk"))
    gate = gateway(
        launcher=launcher,
        env={"STATE_DIRECTORY": str(tmp_path / "disk")},
        processors={"correlate": {}},
        exporters={"otlp_http": backend.exporter | QUICK | {"compression": "none", "sending_queue": storage}},
        extensions={"health_check": {}},
        service={"memory_budget": f"{budget_mb}MB"},
    )
    spans = [otlp.Span(kind=2, attributes={"ballast": os.urandom(1000)}) for _ in range(200)]
    statuses = [collections.Counter() for _ in range(32)]

    def send(sender):
        chunks, traces = (
            Client(gate.addresses[name], f"127.1.0.{sender + 1}") for name in ("jfr", "otlp.http")
        )
        request = otlp.traces_request(spans, {"service.name": f"s{sender}", "service.instance.id": "waiting"})
        for number in itertools.takewhile(lambda _: not load.stopping.is_set(), itertools.count()):
            statuses[sender][chunks.post_chunk(chunk, str(number), f"s{sender}")] += 1
            statuses[sender][traces.post_traces(request)] += 1

    def overloaded():
        assert net.get(gate.url("health_check")).ok
        seen = sum((collections.Counter(dict(own)) for own in statuses), collections.Counter())
        return seen[429] + seen[503] > refused_for_each_taken * (seen[200] + seen[202]) > 0

    load = Threads(len(statuses), send)
    with load:
        gate.wait_for(overloaded, "most requests to be refused", 300)
    assert gate.metric("otelcol_exporter_enqueue_failed_spans") == 0
    backend.answer(200)
    gate.wait_for(lambda: gate.post_jfr(chunk).ok, "it to recover")
    gate.wait_for(lambda: gate.metric("otelcol_exporter_queue_size") == 0, "the queue to empty")
    print(f"peak {gate.peak_rss_bytes / 1e6:.0f} MB resident; {sum(statuses, collections.Counter())}")
    assert gate.peak_rss_bytes < budget_mb * 1.25e6
    assert gate.metric("profgate_dropped_items") == 0 and gate.stop() == 0
    arrived = arrivals(backend)
    taken = sum(own[200] + own[202] for own in statuses)
    assert arrived["chunks"].total() + arrived["spans"].total() // len(spans) >= taken


@pytest.mark.slow
@pytest.mark.release_build
@pytest.mark.timeout(0)
def test_soak_with_senders_that_come_and_go(gateway, backend, chunk, tmp_path):
    """2,000 connected senders, each of which lives for three uploads and is then replaced by a new JVM."""
    minutes, interval_s, body = int(os.environ.get("SOAK_MINUTES", "20")), 30, gzip.compress(chunk)
    gate = gateway(
        processors={"correlate": {}},
        exporters={"otlp_http": backend.exporter | {"sending_queue": {"storage": "file_storage"}}},
        extensions={"file_storage": {"directory": str(tmp_path / "storage")}},
        service={
            "memory_budget": "256MB",
            "jvm_expiry": "2m",
            "duplicate_window": "2m",
            "telemetry": {"logs": {"level": "error"}},
        },
    )
    clients = [Client(gate.addresses["jfr"], f"127.1.{n // 250}.{n % 250 + 1}") for n in range(2000)]
    traces, readings, started = Client(gate.addresses["otlp.http"]), [], time.monotonic()
    for turn in itertools.takewhile(lambda _: time.monotonic() - started < minutes * 60, itertools.count()):
        for number, client in enumerate(clients):
            time.sleep(max(0, started + (turn + number / len(clients)) * interval_s - time.monotonic()))
            life, age = divmod(turn + number, 3)
            if age == 0:
                client.close()
            instance, service = f"{number}-{life}", f"s{number % 50}"
            # The gateway may have closed an idle connection.
            assert any(client.post_chunk(body, instance, service) in (200, 202) for _ in range(2))
            resource = {"service.name": service, "service.instance.id": instance}
            assert traces.post_traces(otlp.traces_request([otlp.Span(kind=2)], resource)) == 200
        backend.requests.clear()
        readings.append((gate.rss_bytes, len(os.listdir(f"/proc/{gate.pid}/fd"))))
        print(
            f"{time.monotonic() - started:5.0f} s: {readings[-1][0] / 1e6:.1f} MB, {readings[-1][1]} files",
            flush=True,
        )
    third = len(readings) // 3
    for middle, last in zip(zip(*readings[third:-third]), zip(*readings[-third:])):
        assert max(last) <= max(middle) * 1.1
    assert gate.metric("profgate_dropped_items") == 0
