"""What a JVM costs on its way through an edge, a real broker and a worker. docs/benchmarks.md has the method.

Rows: `fleet` and `backlog`. `--seconds` sets the fleet's length.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import yaml
from gateway_rig import BUILD, Load, Totals, cpu_seconds, totals_of

from support import kafka, net, paths
from support.gateway import Gateway, build_config
from support.process import Process

RECORDING = Path(__file__).parent / "recordings/agent-spring.jfr.gz"
SPANS_A_CHUNK = 500
INTERVAL_S = 10


class Cluster(contextlib.ExitStack):
    """An edge and a worker with the example's processors, around a new topic."""

    def __init__(self, broker: kafka.Broker, partitions: int) -> None:
        super().__init__()
        self.broker, self.topic = broker, kafka.Topic(broker, partitions)
        self.folder = broker.folder / self.topic.name
        self.sink_address = net.free_address()
        sink = Process("sink", [BUILD / "sink_bench", self.sink_address], self.folder / "sink")
        self.callback(sink.kill)
        sink.wait_until_listening(self.sink_address)
        self.edge = Gateway(self.folder / "edge", build_config(exporters={"kafka": self.topic.exporter}))
        self.callback(self.edge.kill)

    def start_worker(self) -> Gateway:
        example = yaml.safe_load((paths.ROOT / "config/kafka-worker.yaml").read_text())
        pipelines = example["service"]["pipelines"]
        config = build_config(
            receivers={
                "kafka": self.topic.receiver | {"autocommit": {"interval": "1s"}, "heartbeat_interval": "3s"}
            },
            processors=example["processors"],
            exporters={"otlp_http": {"endpoint": f"http://{self.sink_address}", "compression": "zstd"}},
            pipelines={s: pipelines[s] | {"exporters": ["otlp_http"]} for s in ("profiles", "traces")},
        )
        worker = Gateway(self.folder / "worker", config)
        self.callback(worker.kill)
        worker.wait_for_metric("profgate_kafka_partitions")
        return worker

    def send(self, load: Load) -> dict[str, dict[str, float]]:
        report: dict[str, dict[str, float]] = load.send(self.edge.url("jfr"), self.edge.url("otlp.http"))
        if causes := [report[kind]["causes"] for kind in ("chunks", "spans") if report[kind]["causes"]]:
            raise RuntimeError(f"the edge did not take everything: {causes}")
        return report

    def stop_and_check(self, worker: Gateway, load: Load) -> Totals:
        worker.stop()
        arrived = Totals(net.get(f"http://{self.sink_address}/totals").json())
        expected = load.sum_of(totals_of) + Totals(spans=load.all_spans)
        if any(arrived[kind] != value for kind, value in expected.items()):
            raise RuntimeError(f"the backend got {arrived}, not {expected}")
        return arrived

    def stored_bytes(self) -> int:
        return sum(log.stat().st_size for log in self.broker.folder.glob(f"data/{self.topic.name}-*/*.log"))


def wait_until_taken(worker: Gateway, load: Load) -> None:
    worker.wait_for_metric("otelcol_receiver_accepted_jfr_chunks", load.jvms * load.chunks)


def fleet(broker: kafka.Broker, jvms: int, seconds: int) -> None:
    load = Load([RECORDING], jvms, seconds // INTERVAL_S, "gzip", INTERVAL_S, SPANS_A_CHUNK)
    chunks = load.jvms * load.chunks
    with Cluster(broker, partitions=4) as cluster:
        worker = cluster.start_worker()
        parts = {"edge": cluster.edge, "broker": broker.process, "worker": worker}
        before = {name: cpu_seconds(process) for name, process in parts.items()}
        report = cluster.send(load)
        wait_until_taken(worker, load)
        print(f"{jvms} JVMs for {seconds} s. For each chunk with its {SPANS_A_CHUNK} spans:")
        for name, process in parts.items():
            cpu_ms = (cpu_seconds(process) - before[name]) * 1000 / chunks
            print(f"  {name:6} {cpu_ms:5.2f} ms of CPU; peak {process.peak_rss_bytes / 1e6:.0f} MB")
        sizes = {
            "chunk in": report["chunks"]["bytes"],
            "spans in": report["spans"]["bytes"],
            "in Kafka": cluster.stored_bytes(),
            "to the backend": cluster.stop_and_check(worker, load)["bytes"],
        }
        print("  " + ", ".join(f"{name} {size / chunks / 1000:.1f} kB" for name, size in sizes.items()))
        print(f"  the edge's replies to chunks, in ms: {report['chunks']['reply_ms']}")


def backlog(broker: kafka.Broker) -> None:
    load = Load([RECORDING], 50, 30, "gzip", 0, SPANS_A_CHUNK)
    with Cluster(broker, partitions=1) as cluster:
        cluster.send(load)
        worker = cluster.start_worker()
        start, chunks = time.monotonic(), load.jvms * load.chunks
        wait_until_taken(worker, load)
        print(f"A backlog in one partition: {chunks / (time.monotonic() - start):.0f} chunks a second")
        cluster.stop_and_check(worker, load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["fleet", "backlog"])
    parser.add_argument("--jvms", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=150)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        broker = kafka.Broker(Path(scratch))
        try:
            if "fleet" in options.rows:
                fleet(broker, options.jvms, options.seconds)
            if "backlog" in options.rows:
                backlog(broker)
        finally:
            broker.kill()


if __name__ == "__main__":
    main()
