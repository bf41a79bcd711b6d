"""Headless Chromium, and the page of `convert` and the viewer as a user meets them."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from support.waiting import DEADLINE_S

# As in gateway/viewer/src/widgets/heat-paint.ts and heat-grid.ts.
_AXIS_LEFT_PX = 56
_AXIS_BOTTOM_PX = 20
_MAX_COLUMN_PX = 120


@contextlib.contextmanager
def launch_chromium() -> Iterator[Browser]:
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        raise FileNotFoundError("chromium is not on PATH: install it, or set CHROMIUM")
    expect.set_options(timeout=DEADLINE_S * 1000)
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@contextlib.contextmanager
def strict_page(browser: Browser, url: str, expected: str = "(?!)", **options: Any) -> Iterator[Page]:
    """A laptop's window. At the end it fails on any request outside `url`, and on any console error that
    does not match `expected`."""
    root = url.partition("#")[0]
    page = browser.new_page(viewport={"width": 1366, "height": 768}, **options)
    page.set_default_timeout(DEADLINE_S * 1000)
    faults: list[str] = []
    page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda sent: None if sent.url.startswith(root) else faults.append(sent.url))
    try:
        page.goto(url)
        yield page
    finally:
        page.close()
    assert [fault for fault in faults if not re.search(expected, fault)] == []


class ProfilePage:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.total = page.locator(".total")
        self.details = page.locator(".details")
        self.matched = page.locator(".matched")
        self.heat = page.locator("canvas.heat")
        self.search = page.get_by_label("Search frames")
        self.frames = page.locator(".flame g")

    def frame(self, name: str) -> Locator:
        quoted = "".join(c if c.isalnum() else f"\\{ord(c):x} " for c in name)
        return self.page.locator(f'.flame g[name="{quoted}"] rect')

    def press(self, label: str) -> None:
        self.page.get_by_role("button", name=label, exact=True).click()

    def _point(self, columns: int, column: int, down: float) -> tuple[float, float]:
        box = self.heat.bounding_box()
        assert box
        width = min(_MAX_COLUMN_PX, (box["width"] - _AXIS_LEFT_PX) / columns)
        return box["x"] + _AXIS_LEFT_PX + (column + 0.5) * width, box["y"] + down * (
            box["height"] - _AXIS_BOTTOM_PX
        )

    def hover(self, columns: int, at: tuple[int, float]) -> None:
        """`at` is one of the heat map's `columns`, and a share of its height."""
        self.page.mouse.move(*self._point(columns, *at))

    def drag(self, columns: int, start: tuple[int, float], end: tuple[int, float]) -> None:
        self.hover(columns, start)
        self.page.mouse.down()
        self.hover(columns, end)
        self.page.mouse.up()


class ViewerPage(ProfilePage):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self.spans = page.get_by_role("treeitem")
        self.chosen_span = page.get_by_role("treeitem", selected=True)
        self.notice = page.locator(".notice:visible")

    def follow(self, label: str) -> None:
        self.page.get_by_role("link", name=label, exact=True).click()

    def choose(self, control: str, option: str) -> None:
        self.page.get_by_role("combobox", name=control, exact=True).select_option(label=option)

    def rows(self, table: str) -> Locator:
        return self.page.get_by_role("table", name=table, exact=True).locator("tbody tr")

    def cells(self, table: str, name: str) -> Locator:
        """The cells of the row that has `name` in its first, without that one."""
        first = self.page.locator("td:first-child").get_by_text(name, exact=True)
        return self.rows(table).filter(has=first).locator("td:not(:first-child)")

    def span(self, name: str) -> Locator:
        return self.spans.filter(has=self.page.get_by_title(name, exact=True))

    def download(self) -> Path:
        with self.page.expect_download() as started:
            self.follow("Download pprof")
        return started.value.path()
