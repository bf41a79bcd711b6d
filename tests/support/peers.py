"""The programs in tests/peers, each on loopback with its own telemetry off."""

import json
import urllib.parse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from support import net, otlp, paths
from support.process import Process


def _collector_command(program: str, folder: Path, config: dict[str, Any]) -> list[str | Path]:
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return [paths.peer(program), "--config=file:config.yaml", "--feature-gates=service.profilesSupport"]


class Collector(Process):
    """A real OpenTelemetry Collector with OTLP in. `output` reads what its file exporters wrote.

    `exporters` replaces those files. `processors` go in the traces pipeline. `tls` is for both listeners.
    """

    def __init__(
        self,
        folder: Path,
        exporters: dict[str, Any] | None = None,
        processors: dict[str, Any] | None = None,
        tls: dict[str, Any] | None = None,
    ) -> None:
        self.grpc_address, self.http_address = net.free_address(), net.free_address()
        self.url = f"{'https' if tls else 'http'}://{self.http_address}"
        files = {signal: folder / f"{signal}.json" for signal in ("traces", "profiles")}
        self.output = otlp.JsonLines(*files.values())
        writers = {f"file/{s}": {"path": str(path), "flush_interval": "100ms"} for s, path in files.items()}
        secured = {"tls": tls} if tls else {}
        protocols = {
            "grpc": {"endpoint": self.grpc_address, **secured},
            "http": {"endpoint": self.http_address, **secured},
        }
        pipelines = {s: {"receivers": ["otlp"], "exporters": list(exporters or [f"file/{s}"])} for s in files}
        pipelines["traces"]["processors"] = list(processors or [])
        config = {
            "receivers": {"otlp": {"protocols": protocols}},
            "processors": processors or {},
            "exporters": exporters or writers,
            "service": {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}},
        }
        super().__init__("collector", _collector_command("collector", folder, config), folder)

    def wait_until_ready(self) -> None:
        self.wait_for_log("Everything is ready")


class KafkaCollector(Process):
    """A real Collector that passes traces and profiles from its Kafka receiver to its Kafka exporter."""

    def __init__(self, folder: Path, receiver: dict[str, Any], exporter: dict[str, Any]) -> None:
        pipelines = {s: {"receivers": ["kafka"], "exporters": ["kafka"]} for s in ("traces", "profiles")}
        service = {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}}
        config = {"receivers": {"kafka": receiver}, "exporters": {"kafka": exporter}, "service": service}
        super().__init__("collector", _collector_command("kafka-collector", folder, config), folder)

    def wait_until_ready(self) -> None:
        self.wait_for_log("Everything is ready")


class HaProxy(Process):
    """A real HAProxy that sends each client to one gateway, by a hash of its address.

    `gateways` has each one's addresses by listener, and `addresses` has the proxy's.
    """

    def __init__(self, folder: Path, gateways: list[dict[str, str]]) -> None:
        self.addresses = {listener: net.free_address() for listener in gateways[0]}
        lines = [
            "global",
            "maxconn 256",
            "nbthread 1",
            "defaults",
            "mode tcp",
            "balance source",
            "hash-type consistent",
        ]
        lines += [f"timeout {phase} 60s" for phase in ("connect", "client", "server")]
        for listener, address in self.addresses.items():
            lines += [f"listen {listener}", f"bind {address}"]
            lines += [f"server gateway{n} {own[listener]} id {n}" for n, own in enumerate(gateways, 1)]
        folder.mkdir(parents=True)
        (folder / "haproxy.cfg").write_text("\n".join(lines) + "\n")
        super().__init__("haproxy", ["/usr/sbin/haproxy", "-db", "-f", "haproxy.cfg"], folder)

    def wait_until_ready(self) -> None:
        self.wait_until_listening(*self.addresses.values())


class Jaeger(Process):
    """A real Jaeger with OTLP in and memory storage."""

    def __init__(self, folder: Path) -> None:
        self.grpc_address, self._query_address = net.free_address(), net.free_address()
        options = [
            f"--collector.otlp.grpc.host-port={self.grpc_address}",
            f"--query.http-server.host-port={self._query_address}",
            "--metrics-backend=none",
        ]
        others = [
            "collector.otlp.http",
            "collector.grpc-server",
            "collector.http-server",
            "query.grpc-server",
        ]
        options += [f"--{name}.host-port={net.free_address()}" for name in [*others, "admin.http"]]
        # Its own tracer cannot be removed, but it can be told to sample nothing.
        env = {
            "SPAN_STORAGE_TYPE": "memory",
            "OTEL_TRACES_SAMPLER": "always_off",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{self.grpc_address}",
        }
        super().__init__("jaeger", [paths.peer("jaeger"), *options], folder, env)

    def wait_until_ready(self) -> None:
        self.wait_until_listening(self.grpc_address, self._query_address)

    def trace(self, trace_id: str) -> Any:
        """A trace as the query API gives it to Jaeger's UI, or None."""
        answer = net.get(f"http://{self._query_address}/api/traces/{trace_id}")
        return answer.json()["data"][0] if answer.ok else None

    def find(self, service: str, tags: Mapping[str, str]) -> list[Any]:
        """The traces that a search in Jaeger's UI gives."""
        query = urllib.parse.urlencode({"service": service, "tags": json.dumps(tags), "limit": 1000})
        traces: list[Any] = net.get(f"http://{self._query_address}/api/traces?{query}").json()["data"]
        return traces


class Pyroscope(Process):
    """A stand-in for Pyroscope with its default limits and timing. No registry carries the real server.

    `version` is 1.14, 1.21, 2.0 or 2.2. `limit_scale` multiplies its rate limit and burst size.
    With `totals_only`, `accepted` stays empty.
    """

    def __init__(
        self,
        folder: Path,
        require_tenant: bool = False,
        version: str = "2.2",
        limit_scale: float = 1,
        totals_only: bool = False,
        address: str | None = None,
        optimised: bool = False,
    ) -> None:
        self.address = address or net.free_address()
        self.url = f"http://{self.address}"
        options = [f"-listen={self.address}", f"-require-tenant={require_tenant}", f"-version={version}"]
        options += [f"-limit-scale={limit_scale}", f"-totals-only={totals_only}"]
        super().__init__(
            "pyroscope", [paths.peer("pyroscope-optimised" if optimised else "pyroscope"), *options], folder
        )

    def wait_until_ready(self) -> None:
        self.wait_until_listening(self.address)

    def report(self) -> Any:
        """All that the methods below give, and the numbers of `requests`, `profiles` and `series`."""
        return net.get(f"{self.url}/report").json()

    def accepted(self) -> list[Any]:
        """Profiles: tenant, authorization, labels, time_ns, duration_ns, type_ids, totals and samples.

        A sample has stack (root first), labels and values.
        """
        return list(self.report()["accepted"])

    def refused(self) -> list[Any]:
        """Series, or whole requests: status and message."""
        return list(self.report()["refused"])

    def losses(self) -> list[str]:
        """What a real server would have cut, overwritten or doubled without a word."""
        return list(self.report()["losses"])

    def totals(self) -> dict[str, int]:
        """The sum of the values for each profile type ID."""
        return dict(self.report()["totals"])
