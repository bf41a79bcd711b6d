"""Headless Chromium, and the page of `convert` and the viewer as a user meets them."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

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


class StrictTab:
    """A laptop's window, which notes each console error and each request outside the page that it opened.
    Many tests can share one, since a new one costs more than most of them."""

    def __init__(self, browser: Browser) -> None:
        self.page = browser.new_page()
        self.page.set_default_timeout(DEADLINE_S * 1000)
        self._root = ""
        self._loads = itertools.count(1)
        self._faults: list[str] = []
        self.page.on("console", lambda line: self._faults.append(line.text) if line.type == "error" else None)
        self.page.on("pageerror", lambda error: self._faults.append(str(error)))
        self.page.on("request", lambda sent: self._note_request(sent.url))

    def _note_request(self, url: str) -> None:
        if not url.startswith(self._root):
            self._faults.append(url)

    def open(self, root: str, fragment: str = "", width: int = 1366, height: int = 768) -> Page:
        """It loads the page afresh, though only the fragment may differ from the last."""
        self._root = root
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.goto(f"{root}?{next(self._loads)}{fragment}")
        return self.page

    def finish(self, expected: str = "(?!)") -> None:
        """Ends a test, and fails on any fault that does not match `expected`."""
        self.page.unroute_all()
        self.page.emulate_media(color_scheme="light")
        # A view that updates itself would go on asking a gateway that is about to stop.
        self.page.evaluate("window.fetch = () => new Promise(() => {}); null")
        faults, self._faults = self._faults, []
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
        self.spans = page.locator("[role=treeitem]:visible")
        self.chosen_span = page.locator("[role=treeitem][aria-selected=true]")
        self.notice = page.locator(".notice:visible")
        self.warning = page.locator(".warning:visible")
        self.chips = page.locator(".chip:visible")

    def settle(self) -> None:
        """Waits until all of the view that the address names is drawn."""
        self.page.wait_for_function(
            """() => {
                const main = document.querySelector("main");
                return main.ariaBusy === "false" && main.dataset.address === location.hash;
            }"""
        )

    def go(self, fragment: str) -> None:
        """As one who edits the address."""
        self.page.evaluate("fragment => { location.hash = fragment; }", fragment)
        self.settle()

    def control(self, name: str) -> Locator:
        return self.page.locator(f"select[aria-label='{name}']")

    def add_filter(self, kind: str, value: str | None = None) -> None:
        self.settle()
        self.choose("Filter", kind)
        box = self.page.get_by_label("Value to filter by")
        if value and box.is_visible():
            box.fill(value)
            box.press("Enter")
        elif value:
            self.choose("Value", value)

    def follow(self, label: str) -> None:
        self.page.get_by_role("link", name=label, exact=True).click()

    def choose(self, control: str, option: str) -> None:
        self.control(control).select_option(label=option)

    def rows(self, table: str) -> Locator:
        return self.page.locator(f"table[aria-label='{table}'] tbody tr:visible")

    def names(self, table: str) -> Locator:
        return self.rows(table).locator("td:first-child")

    def cells(self, table: str, name: str) -> Locator:
        """The cells of the row that has `name` in its first, without that one and a link to a method."""
        first = self.page.locator("td:first-child").get_by_text(name, exact=True)
        return self.rows(table).filter(has=first).locator("td:not(:first-child, :has(.to-page), :empty)")

    def span(self, name: str) -> Locator:
        return self.spans.filter(has=self.page.get_by_title(name, exact=True))

    def download(self) -> Path:
        with self.page.expect_download() as started:
            self.follow("Download pprof")
        return started.value.path()
