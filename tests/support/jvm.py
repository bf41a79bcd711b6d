"""JVMs with agents, and the demo shop."""

import concurrent.futures
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from support import net, otlp, paths
from support.gateway import Gateway
from support.process import Process
from support.waiting import wait_for

# Short-lived JVMs on few cores start sooner this way.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m", "-Xmx256m"]


def opentelemetry_options(otlp_endpoint: str, protocol: str = "grpc", service: str = "shop") -> list[str]:
    """The stock OpenTelemetry agent, sending spans only, with the instrumentations that the shop needs."""
    enabled = ["java-http-server", "http-url-connection", "executors", "opentelemetry-api"]
    return [
        f"-javaagent:{paths.jar('opentelemetry-javaagent')}",
        f"-Dotel.service.name={service}",
        f"-Dotel.exporter.otlp.endpoint={otlp_endpoint}",
        f"-Dotel.exporter.otlp.protocol={protocol}",
        "-Dotel.metrics.exporter=none",
        "-Dotel.logs.exporter=none",
        "-Dotel.bsp.schedule.delay=200",
        "-Dotel.instrumentation.common.default-enabled=false",
        *(f"-Dotel.instrumentation.{name}.enabled=true" for name in enabled),
    ]


def profgate_options(jfr_endpoint: str, upload_interval: str = "1s") -> list[str]:
    """Our agent, as an extension of OpenTelemetry's."""
    return [
        f"-Dotel.javaagent.extensions={paths.agent_jar()}",
        f"-Dprofgate.endpoint={jfr_endpoint}",
        f"-Dprofgate.upload.interval={upload_interval}",
    ]


def pyroscope_options(endpoint: str) -> list[str]:
    """Stock pyroscope-java with its span integration, as an extension of OpenTelemetry's agent."""
    return [
        f"-Dotel.javaagent.extensions={paths.jar('pyroscope-otel')}",
        f"-Dpyroscope.server.address={endpoint}",
        "-Dpyroscope.application.name=shop",
        "-Dpyroscope.format=jfr",
        "-Dpyroscope.profiler.event=wall",
        "-Dpyroscope.ap.extra.arguments=nobatch",  # Its batched wall events have no span ID.
        "-Dpyroscope.upload.interval=2s",
    ]


def inferred_spans_options(folder: Path, sampling_interval: str = "20ms") -> list[str]:
    """The inferred-spans extension. `folder` gets it as one jar with its dependencies."""
    bundle = folder / "inferred-spans.jar"
    with zipfile.ZipFile(bundle, "w") as out:
        for name in (
            "inferred-spans",
            "async-profiler-4.1",
            "agrona",
            "disruptor",
            "jctools",
            "weak-lock-free",
        ):
            with zipfile.ZipFile(paths.jar(name)) as part:
                for entry in set(part.namelist()) - set(out.namelist()):
                    out.writestr(entry, part.read(entry))
    return [
        f"-Dotel.javaagent.extensions={bundle}",
        "-Dotel.inferred.spans.enabled=true",
        f"-Dotel.inferred.spans.sampling.interval={sampling_interval}",
    ]


def reporting_to(gate: Gateway, protocol: str = "grpc") -> list[str]:
    """Both agents, with spans and chunks going to this gateway."""
    spans = gate.url("otlp.grpc" if protocol == "grpc" else "otlp.http")
    return opentelemetry_options(spans, protocol) + profgate_options(gate.url("jfr"))


def shop_version(number: int) -> list[str]:
    """Names the version in the resource, and starts the shop's periodic job. Version 2 searches slower."""
    return [f"-Dshop.version={number}", f"-Dotel.resource.attributes=service.version={number}"]


class Shop(Process):
    def __init__(
        self,
        folder: Path,
        options: Sequence[str] = (),
        java: str | Path = "java",
        env: Mapping[str, str] | None = None,
    ) -> None:
        port = net.free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(
            "shop", [java, *QUICK_START, *options, "-jar", paths.shop_jar(), str(port)], folder, env
        )

    def wait_until_ready(self) -> None:
        self.wait_for(lambda: "The shop is open" in self.log, "the shop opened", timeout=180)

    def visit(self, path: str) -> None:
        answer = net.get(self.url + path)
        assert answer.ok, f"{path}: {answer.status} {answer.text}"

    def serve_customer(self, number: int) -> None:
        """A varied load: in twelve customers, some meet Fraud#review, Coupons#validate or a stale index."""
        self.visit("/catalog")
        for page in range(3):
            self.visit("/search?fresh" if number % 6 == 4 and page == 0 else "/search")
        self.visit("/checkout" + {1: "?coupon=WINTERSALE-FRIENDS", 7: "?customer=new"}.get(number % 12, ""))

    def drive(self, checkouts: int, customers: int = 2) -> None:
        """The load: each customer looks at the catalog and checks out, until all checkouts are done."""

        def buy(_: int) -> None:
            self.visit("/catalog")
            self.visit("/checkout")

        with concurrent.futures.ThreadPoolExecutor(customers) as pool:
            list(pool.map(buy, range(checkouts)))


def wait_for_checkouts(output: otlp.Received, count: int) -> list[otlp.Span]:
    """Waits until the traces of that many checkouts are whole, and returns their spans."""

    def whole_traces() -> list[otlp.Span] | None:
        spans = output.spans()
        roots = {span.trace_id for span in spans if span.name == "GET /checkout"}
        served = {span.trace_id for span in spans if span.name == "GET /rates"}
        spans = [span for span in spans if span.trace_id in roots & served]
        sent = {span.span_id for span in spans} | {""}
        return spans if len(roots & served) >= count and all(s.parent_id in sent for s in spans) else None

    return wait_for(whole_traces, lambda: f"{count} checkouts; got {[s.name for s in output.spans()]}")
