"""The gateway's start, its idle memory, and its throughput with and without the durable queue."""

import gzip
import statistics
import tempfile
import time
from pathlib import Path

from support import net, paths, recordings
from support.gateway import Config, Gateway, build_config
from support.load import Client, Threads

SENDERS, CHUNKS_A_SENDER, ROUNDS = 32, 30, 3


def gateway_in(folder: Path, backend: Gateway, storage: Config | None, wait: bool = True) -> Gateway:
    queue = {"sending_queue": {"storage": "file_storage"}} if storage else {}
    config = build_config(
        processors={"correlate": {"wait": "100ms"}},
        exporters={"otlp_http": {"endpoint": backend.url("otlp.http")} | queue},
        extensions={"file_storage": {"directory": str(folder / "storage")} | storage} if storage else None,
    )
    return Gateway(folder, config, wait=wait)


def start_and_idle(folder: Path, backend: Gateway) -> tuple[float, int]:
    gate = gateway_in(folder, backend, None, wait=False)
    started = time.monotonic()
    while not net.is_listening(gate.metrics_address):
        time.sleep(0.0005)
    net.get(f"http://{gate.metrics_address}/metrics")
    elapsed, resident = time.monotonic() - started, gate.rss_bytes
    gate.close()
    return elapsed, resident


def throughput(gate: Gateway, body: bytes) -> tuple[float, float]:
    """Chunks a second, and CPU milliseconds for each, until the last has been sent on."""

    def send(sender: int) -> None:
        client = Client(gate.addresses["jfr"])
        for number in range(CHUNKS_A_SENDER):
            assert client.post_chunk(body, f"{sender}-{number}", f"service-{sender}") in (200, 202)

    started = time.monotonic()
    with Threads(SENDERS, send):
        pass
    gate.wait_for(lambda: gate.metric("profgate_component_held_items") == 0, "everything to be sent")
    elapsed, cpu = time.monotonic() - started, gate.metric("otelcol_process_cpu_seconds")
    assert gate.metric("profgate_dropped_items") == 0 < gate.metric("otelcol_exporter_sent_profile_samples")
    gate.close()
    return SENDERS * CHUNKS_A_SENDER / elapsed, cpu * 1000 / (SENDERS * CHUNKS_A_SENDER)


def main(scratch: Path) -> None:
    body = gzip.compress(max(recordings.recording("ap45-spans").chunks, key=len))
    # A second gateway is the fastest backend at hand.
    sink = build_config(exporters={"debug": {}}, service={"telemetry": {"logs": {"level": "error"}}})
    backend = Gateway(scratch / "backend", sink)
    try:
        starts = [start_and_idle(scratch / f"idle-{n}", backend) for n in range(9)]
        print(f"start to first answer: {statistics.median(s for s, _ in starts) * 1000:.0f} ms")
        print(f"idle resident memory: {max(r for _, r in starts) / 1e6:.1f} MB")
        print(f"{SENDERS} senders, chunks of {len(body) / 1000:.0f} kB gzipped, median of {ROUNDS} rounds:")
        queues = {"memory": None, "durable": {"fsync": True}, "durable, no fsync": {"fsync": False}}
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in queues}
        for number in range(ROUNDS):
            for name, storage in queues.items():
                runs[name].append(
                    throughput(gateway_in(scratch / f"{name}-{number}", backend, storage), body)
                )
        for name, results in runs.items():
            rate, cpu_ms = statistics.median_low(results)
            share = rate / statistics.median_low(runs["memory"])[0]
            print(f"  {name:18} {rate:6.0f} chunks/s  {share:4.2f} of memory  {cpu_ms:5.2f} ms CPU a chunk")
    finally:
        backend.close()


if __name__ == "__main__":
    # Beside the binary, since /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir=paths.binary().parent) as folder:
        main(Path(folder))
