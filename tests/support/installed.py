"""An installed gateway with its default configuration, on a private network."""

import json
import urllib.parse
from pathlib import Path
from typing import Any

from support import jvm, paths
from support.private_network import PrivateNetwork
from support.process import Process


def unit_values(unit: Path, key: str) -> list[str]:
    """What a systemd unit gives a key, one value for each line."""
    lines = unit.read_text().splitlines()
    return [line.removeprefix(f"{key}=") for line in lines if line.startswith(f"{key}=")]


def shop_command(agent_jar: Path) -> list[str]:
    """The shop with both agents, which send to their default addresses."""
    options = [*jvm.QUICK_START, *jvm.opentelemetry_options("http://localhost:4318", "http/protobuf")]
    options += [f"-Dotel.javaagent.extensions={agent_jar}", "-Dprofgate.upload.interval=1s"]
    return ["java", *options, "-jar", str(paths.shop_jar())]


def ask_viewer(network: PrivateNetwork, route: str, **parameters: str) -> str:
    return network.curl(f"localhost:4320/api/v1/{route}?{urllib.parse.urlencode(parameters)}")


def assert_a_slow_span_shows_its_method(network: PrivateNetwork, shop: Process) -> None:
    """The main job: from a request to the shop, to the stacks of a span that profgate inferred."""

    def inferred_span() -> tuple[str, str] | None:
        network.curl("127.0.0.1:8080/checkout")
        slowest = json.loads(ask_viewer(network, "traces", service="shop", endpoint="GET /checkout"))
        for request in slowest["traces"]:
            spans: list[Any] = json.loads(ask_viewer(network, "trace", trace=request["trace"]))["spans"]
            for span in spans:
                if span["inferred"] and span["name"] == "Payments#authorize":
                    return request["trace"], span["span"]
        return None

    shop.wait_for(lambda: "The shop is open" in shop.log, "the shop opened", timeout=180)
    trace, span = shop.wait_for(inferred_span, "an inferred span", timeout=120)
    # A chunk waits for all of its requests, so it may be stored after this one.
    selection = {"trace": trace, "span": span, "type": "wall"}
    shop.wait_for(lambda: int(json.loads(ask_viewer(network, "flame", **selection))["total"]), "its samples")
    stacks = ask_viewer(network, "query", format="collapsed", **selection)
    assert "Payments.authorize" in stacks, stacks
