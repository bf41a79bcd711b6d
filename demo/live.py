"""The demo on a terminal: two versions of the shop under load, behind the viewer, until Ctrl-C."""

import contextlib
import http.client
import itertools
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import back_office
from support import jvm, net, otlp, paths
from support.process import Process
from support.viewer import Api
from waterfall import describe_trace

USUAL_PORT = 4320
CUSTOMERS_BEFORE_OPENING = 12  # Enough for slow requests, and for typical ones to compare them with.
PATIENCE_S = 180


def start_gateway(folder: Path, viewer: str, chunks: str, spans: str) -> Process:
    """The built-in configuration, on ports that other programs do not use."""
    settings = {
        "extensions.viewer.endpoint": viewer,
        "exporters.store.path": folder / "store.db",
        "receivers.jfr.endpoint": chunks,
        "receivers.otlp.protocols.grpc.endpoint": spans,
        "receivers.otlp.protocols.http.endpoint": spans,
        "receivers.pyroscope.endpoint": chunks,
        "service.telemetry.metrics.level": "none",
    }
    return Process("gateway", [paths.binary(), *(f"--set={k}={v}" for k, v in settings.items())], folder)


def send_customers(shop: jvm.Shop, first: int, closing: threading.Event) -> None:
    for number in itertools.count(first):
        with contextlib.suppress(OSError, http.client.HTTPException):
            shop.serve_customer(number)
        if closing.wait(0.1 if number < CUSTOMERS_BEFORE_OPENING else 1.5):
            return


def slowest_checkout(api: Api) -> Any:
    """None until enough have come, and the slowest has its inferred spans."""
    found = api("traces", service="shop", endpoint="GET /checkout", limit=CUSTOMERS_BEFORE_OPENING)["traces"]
    if len(found) < CUSTOMERS_BEFORE_OPENING:
        return None
    trace = api("trace", trace=found[0]["trace"])
    return trace if any(span["inferred"] for span in trace["spans"]) else None


def spans_of(trace: Any) -> list[otlp.Span]:
    return [
        otlp.Span(
            span["name"],
            trace["trace"],
            span["span"],
            span["parent"] or "",
            span["offset_ns"],
            span["offset_ns"] + span["duration_ns"],
            attributes={"is_inferred": True} if span["inferred"] else {},
        )
        for span in trace["spans"]
    ]


def open_shops(folder: Path, agents: list[str], cleanup: contextlib.ExitStack) -> list[jvm.Shop]:
    print("Starting two versions of the shop, with the OpenTelemetry agent and profgate's...", flush=True)
    shops = []
    for version in (1, 2):
        shops.append(jvm.Shop(folder / f"version-{version}", agents + jvm.shop_version(version)))
        cleanup.callback(shops[-1].stop)
    for shop in shops:
        shop.wait_until_ready()
    return shops


def show(folder: Path, cleanup: contextlib.ExitStack) -> int:
    viewer = f"localhost:{net.free_port() if net.is_listening(f'127.0.0.1:{USUAL_PORT}') else USUAL_PORT}"
    chunks, spans = net.free_address(), net.free_address()
    gate = start_gateway(folder, viewer, chunks, spans)
    cleanup.callback(gate.stop)
    gate.wait_until_listening(viewer, chunks, spans)
    agents = jvm.opentelemetry_options(f"http://{spans}") + jvm.profgate_options(f"http://{chunks}", "2s")
    office = back_office.BackOffice(folder, agents)
    cleanup.callback(office.stop)
    shops = open_shops(folder, agents, cleanup)
    faults = office.meet_faults()

    print("Sending them customers...", flush=True)
    closing = threading.Event()
    cleanup.callback(closing.set)
    for first, shop in zip((0, 3), shops):
        threading.Thread(target=send_customers, args=(shop, first, closing), daemon=True).start()
    api = Api(f"http://{viewer}")
    trace = gate.wait_for(lambda: slowest_checkout(api), "a trace with inferred spans", PATIENCE_S)

    print(describe_trace(spans_of(trace)))
    print(gate.wait_for(lambda: back_office.explain(folder / "store.db", faults), "the causes", PATIENCE_S))
    print("None of those methods has any instrumentation. In the viewer:\n")
    print(
        "  - open the back office's slowest GET /count, and follow the link to the request that held it up;"
    )
    print("  - open the slowest GET /checkout, and click a span for its flame graph;")
    print("  - compare that endpoint's slow requests with its typical ones;")
    print("  - compare the two versions, to find what made GET /search slower;")
    print("  - drag across a stripe of the CPU heat map, to find the job that draws it.")
    print(f"\nThe shop runs under load until Ctrl-C. The viewer is at {api.url}", flush=True)
    while not (ended := [process for process in (gate, office, *shops) if not process.running]):
        closing.wait(0.5)
    print(f"The {ended[0].name} has ended; {ended[0].log_path} may say why.", file=sys.stderr)
    return 1


def run(folder: Path) -> int:
    # The children have process groups of their own, so every way out must stop them.
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    with contextlib.ExitStack() as cleanup:
        try:
            return show(folder, cleanup)
        except KeyboardInterrupt:
            with contextlib.suppress(OSError):  # The terminal may be gone.
                print("\nStopping the shop and the gateway...", flush=True)
            return 0
        finally:
            for ending in endings:
                signal.signal(ending, signal.SIG_IGN)
