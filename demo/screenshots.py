"""Takes a picture of each of the viewer's views, on made-up data that has a case of everything, and of the
page of `convert`. Each comes at three widths, in light and dark. It also takes the README's, on the shop.

Usage: screenshots.py OUTPUT_FOLDER
"""

import contextlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from support import made_up_fleet, otlp, recordings
from support.browser import StrictTab, ViewerPage, launch_chromium
from support.gateway import run_profgate
from support.stocked_viewer import record_shop

WIDTHS = (390, 900, 1400)
HEIGHT = 900


def addresses(orders: made_up_fleet.Orders) -> dict[str, str]:
    def trace(span: otlp.Span) -> str:
        return f"#/trace?trace={span.trace_id}"

    return {
        "findings": "#/findings?service=orders",
        "requests": "#/requests?service=orders&endpoint=GET /orders",
        "trace": trace(orders.starved),
        "trace-of-two-services": trace(orders.page),
        "trace-with-like-spans": trace(orders.repeating),
        "trace-with-virtual-threads": trace(orders.fanned),
        "profile": "#/profile?service=orders",
        "method": "#/method?service=orders&method=Orders%23count",
        "threads": "#/threads?service=orders",
        "top": "#/top?service=orders&type=wall&by=endpoint",
        "slow-requests": "#/compare?service=orders&endpoint=GET /orders",
        "two-ranges": "#/compare?service=orders&mode=time",
        "two-versions": "#/compare?service=orders&mode=version&type=wall&attribute=service.version=2",
        "status": "#/status",
    }


def photograph(tab: StrictTab, path: Path, open_at: Callable[[int], object]) -> None:
    for width in WIDTHS:
        open_at(width)
        for scheme in ("light", "dark"):
            tab.page.emulate_media(color_scheme=scheme)
            tab.page.screenshot(path=f"{path}-{width}-{scheme}.png", full_page=True)


def photograph_view(tab: StrictTab, path: Path, root: str, address: str) -> None:
    photograph(tab, path, lambda width: ViewerPage(tab.open(root, address, width, HEIGHT)).settle())


def photograph_recording(tab: StrictTab, folder: Path) -> None:
    recording, page = recordings.recording("jdk21-profile").path, folder / "recording.html"
    assert run_profgate("convert", recording, "-o", page).returncode == 0

    def open_at(width: int) -> None:
        tab.open(page.as_uri(), "", width, HEIGHT).wait_for_selector(".flame g")

    photograph(tab, folder / "recording", open_at)


def photograph_shop(tab: StrictTab, folder: Path, cleanup: contextlib.ExitStack) -> None:
    root = record_shop(folder / "shop", cleanup.callback).url("viewer") + "/"
    tab.page.emulate_media(color_scheme="light")
    view = ViewerPage(tab.open(root, "#/requests", height=HEIGHT))
    view.span("Fraud#review").click()
    view.settle()
    view.page.mouse.move(0, 0)
    view.page.screenshot(path=folder / "waterfall.png")


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.ExitStack() as cleanup:
        tab = StrictTab(cleanup.enter_context(launch_chromium()))
        fleet = cleanup.enter_context(contextlib.closing(made_up_fleet.Fleet(folder / "fleet")))
        fleet.stock()
        for name, address in addresses(fleet.orders).items():
            photograph_view(tab, folder / name, fleet.url("viewer") + "/", address)
        photograph_recording(tab, folder)
        photograph_shop(tab, folder, cleanup)
    print(f"The pictures are in {folder}")


if __name__ == "__main__":
    main()
