"""A gateway whose viewer has something to show."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from support import jvm, net
from support.gateway import Config, Gateway, build_config
from support.viewer import Api

ORDINARY_CHECKOUTS = 8
_UNSAMPLED = {"traceparent": f"00-{'1' * 32}-{'1' * 16}-00"}


def viewer_config(**parts: Any) -> Config:
    store = {"store": {"path": "store.db"}} | parts.pop("exporters", {})
    return build_config(exporters=store, extensions={"viewer": {}}, **parts)


def requests_stored(gate: Gateway, service: str) -> dict[str, int]:
    endpoints = Api(gate.url("viewer"))("endpoints", service=service)["endpoints"]
    return {row["name"]: row["requests"] for row in endpoints}


def record_shop(folder: Path, on_exit: Callable[[Callable[[], object]], object]) -> Gateway:
    """Stores ordinary checkouts of the shop, and a new customer's, which `Fraud.review` makes slow."""
    # So long a wait that a span can leave only because its chunks are in.
    gate = Gateway(folder, viewer_config(processors={"correlate": {"wait": "10m"}}))
    on_exit(gate.close)
    shop = jvm.Shop(folder, jvm.reporting_to(gate))
    on_exit(shop.kill)
    shop.wait_until_ready()
    # The first request loads classes, and could be the slowest for that alone.
    assert net.get(f"{shop.url}/checkout", _UNSAMPLED).ok
    gate.wait_for(lambda: Api(gate.url("viewer"))("services")["services"], "the first chunk")
    shop.drive(ORDINARY_CHECKOUTS // 2)
    shop.visit("/checkout?customer=new")
    shop.drive(ORDINARY_CHECKOUTS // 2)
    all_in = {"GET /checkout": ORDINARY_CHECKOUTS + 1, "GET /rates": ORDINARY_CHECKOUTS + 1}
    gate.wait_for(lambda: all_in.items() <= requests_stored(gate, "shop").items(), "all the checkouts")
    shop.stop()
    return gate
