"""Moves through random controls, Back and reload, and holds the page to the API's answer for its address."""

import datetime
import random
import re
import urllib.parse

import pytest

from support.made_up_fleet import EXECUTOR
from support.viewer import Api

pytestmark = pytest.mark.xdist_group("viewer-pages")

STEPS = 70
UNITS = {"ns": 1, "µs": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "B": 1, "MiB": 2**20, "GiB": 2**30}
OF_REQUESTS = ("endpoint", "failed", "cause", "slower_than", "faster_than", "span_attribute", "attribute")
OF_SAMPLES = ("pool", "thread", "stripe")
FILTERS = [
    ("Failed requests", None),
    ("Cause", "Pool"),
    ("Cause", "CPU"),
    ("At least this slow", "100ms"),
    ("Faster than", "800ms"),
    ("Span attribute", "tenant=acme"),
    ("service.version", "1"),
    ("service.version", "2"),
    ("Thread", f"{EXECUTOR}-1"),
]
SHOWN = """() => {
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
    const text = (selector) => shown(selector).map((part) => part.textContent);
    const value = (selector) => shown(selector).map((part) => part.value);
    return {
        total: text(".total"), listed: text(".listed"), sides: text(".side output"), chips: text(".chip"),
        type: text("[aria-label='Profile type'] [aria-pressed=true]"),
        endpoint: value("select[aria-label=Endpoint]"),
        latest: value("select[aria-label='Time range']"), ends: value("[type=datetime-local]"),
        filters: text("select[aria-label=Filter]").join(), maps: shown("canvas.heat, .latency-area").length,
    };
}"""


def microseconds(text):
    moment = datetime.datetime.fromisoformat(text.removesuffix("Z") + "Z")
    return round(moment.timestamp() * 1000) * 1000


def assert_amount(text, total):
    number, unit = re.match(r"([\d.,]+) (\w+)", text).groups()
    assert float(number.replace(",", "")) * UNITS[unit] == pytest.approx(int(total), rel=0.006)


class Address:
    """What an address means, worked out apart from the page's own code."""

    def __init__(self, url, service):
        self.view, _, query = url.partition("#/")[2].partition("?")
        self.values = urllib.parse.parse_qs(query)
        first, end = service["first_us"] // 10**6 * 10**6, (service["last_us"] // 10**6 + 1) * 10**6
        self.range = self.times("") or (first, end)  # Every "latest" on offer holds all of this minute.
        self.window = self.times("selected.") or self.range
        self.type = self.get("type") or ("wall" if self.view in ("threads", "method") else "cpu")

    def get(self, key):
        return self.values.get(key, [""])[0]

    def times(self, prefix):
        ends = (self.get(f"{prefix}from"), self.get(f"{prefix}to"))
        return tuple(map(microseconds, ends)) if all(ends) else None

    def of_requests(self):
        chosen = {key: self.values.get(key, []) for key in OF_REQUESTS}
        return chosen | {"service": "orders", "from_": self.window[0], "to": self.window[1]}

    def of_samples(self):
        hides_idle = self.type == "wall" and not self.get("idle")
        chosen = {key: self.values.get(key, []) for key in (*OF_SAMPLES, "method")}
        return self.of_requests() | chosen | {"type": self.type, "hide_idle": str(hides_idle).lower()}


def check_controls(address, shown):
    assert shown["endpoint"] == [address.get("endpoint")]
    assert shown["latest"] == ["custom" if address.get("from") else address.get("latest") or "1h"]
    assert tuple(map(microseconds, shown["ends"])) == (address.range if address.get("from") else ())
    assert shown["type"] == ([] if address.view == "requests" else [address.type])
    filters = sum(
        len(address.values.get(key, [])) for key in (*OF_REQUESTS[1:], *OF_SAMPLES, "selected.from")
    )
    assert len(shown["chips"]) == filters


def check_totals(api, address, shown):
    if address.view == "requests":
        count = sum(row["requests"] for row in api("endpoints", **address.of_requests())["endpoints"])
        listed = [re.search(r"of ([\d,]+) request", text)[1] for text in shown["listed"]]
        assert listed == ([f"{count:,}"] if count else [])
    elif address.view == "compare":
        sides = [address.of_samples() | {"attribute": f"service.version={version}"} for version in "12"]
        assert len(shown["sides"]) == 2
        for text, side in zip(shown["sides"], sides):
            assert_amount(text, api("flame", **side)["total"])
    else:
        (text,) = shown["total"]
        assert_amount(text, api("flame", **address.of_samples())["total"])


class Walk:
    def __init__(self, view, seed):
        self.view = view
        self.choose = random.Random(seed)
        self.steps_back = 0

    def moves(self, address, shown):
        """Those that the page offers now."""
        view, pick = self.view, self.choose.choice
        offered = [pair for pair in FILTERS if pair[0] in shown["filters"]]
        moves = {
            "tab": lambda: (
                view.page.locator("nav").get_by_text(pick(["Requests", "Profile", "Threads"])).click()
            ),
            "versions": lambda: view.go(
                view.page.locator("nav").get_by_text("Compare").get_attribute("href") + "&mode=version"
            ),
            "filter": lambda: view.add_filter(*pick(offered)),
            "endpoint": lambda: view.control("Endpoint").select_option(
                pick(["", "GET /orders", "GET /export"])
            ),
            "range": lambda: view.control("Time range").select_option(pick(["5m", "1h", "all", "custom"])),
            "reload": view.page.reload,
            "refresh": lambda: view.press("Refresh"),
        }
        optional = {
            "back": (self.steps_back > 0, view.page.go_back),
            "type": (shown["type"], lambda: view.press(pick(["cpu", "wall", "alloc"]))),
            "idle": (shown["type"] == ["wall"], lambda: view.page.get_by_label("Idle threads").click()),
            "unfilter": (
                shown["chips"],
                lambda: view.chips.nth(self.choose.randrange(len(shown["chips"]))).click(),
            ),
            "drag": (shown["maps"], self.drag),
            "apply": (shown["ends"], self.apply_a_time),
            "method": (address.view == "profile" and view.rows("Top methods").count(), self.open_a_method),
        }
        return moves | {name: move for name, (is_offered, move) in optional.items() if is_offered}

    def drag(self):
        if self.choose.random() < 0.3 and self.view.heat.count():
            self.view.page.get_by_label("Pick a stripe").click()
        box = self.view.page.locator("canvas.heat, .latency-area").bounding_box()
        for act in (self.view.page.mouse.down, self.view.page.mouse.up):
            across, down = self.choose.uniform(0.1, 1), self.choose.uniform(0, 0.8)
            self.view.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
            act()

    def apply_a_time(self):
        """Both versions still run in what is left."""
        field = self.view.page.get_by_label("From, in UTC")
        field.fill(f"{field.input_value()[:16]}:{self.choose.randrange(1, 35):02}")
        field.press("Enter")

    def open_a_method(self):
        self.view.page.locator("a.to-page").first.click()

    def step(self, address, shown):
        moves = self.moves(address, shown)
        name = self.choose.choice(sorted(moves))
        before = self.view.page.url
        moves[name]()
        self.view.settle()
        self.steps_back += -1 if name == "back" else self.view.page.url != before
        return name


def test_the_page_shows_what_its_address_says(visit, fleet):
    api = Api(fleet.url("viewer"))
    (service,) = (each for each in api("services")["services"] if each["name"] == "orders")
    walk = Walk(visit("#/profile?service=orders"), seed=21)
    seen = set()
    for _ in range(STEPS):
        address, shown = Address(walk.view.page.url, service), walk.view.page.evaluate(SHOWN)
        print(walk.view.page.url)
        check_controls(address, shown)
        check_totals(api, address, shown)
        seen |= {address.view, walk.step(address, shown)}
    assert seen >= {"requests", "profile", "threads", "compare", "back", "reload", "filter", "drag"}
