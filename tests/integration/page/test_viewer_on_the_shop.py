"""The viewer in a real browser, on what the real shop sent through the agent."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from support.stocked_viewer import ORDINARY_CHECKOUTS, record_shop
from support.viewer import Api

pytestmark = pytest.mark.alone

PLANTED = "com.example.shop.Fraud.review"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        yield record_shop(tmp_path_factory.mktemp("shop"), cleanup.callback)


def milliseconds(locator):
    number, unit = re.search(r"([\d.,]+) (µs|ms|s)", locator.inner_text()).groups()
    return float(number.replace(",", "")) * {"µs": 0.001, "ms": 1, "s": 1000}[unit]


def test_the_slow_span_of_the_slowest_trace_shows_the_planted_method(gate, open_viewer, profgate):
    view = open_viewer(gate, "#/requests")
    expect(view.rows("Endpoints").first).to_contain_text("GET /checkout")
    view.names("Endpoints").first.click()
    expect(view.rows("Slowest traces")).to_have_count(ORDINARY_CHECKOUTS + 1)
    sentence = view.page.locator(".preview .sentence").first
    expect(sentence).to_contain_text("Fraud#review")
    expect(sentence).to_be_in_viewport()
    expect(view.span("Fraud#review")).to_be_visible()

    view.rows("Slowest traces").first.click()

    expect(view.cells("Top methods", "Payments.authorize")).to_have_count(2)
    view.span("Fraud#review").click()
    expect(view.page.get_by_role("heading", name="Fraud#review")).to_be_visible()
    expect(view.frame(PLANTED)).to_be_in_viewport()
    assert 800 < milliseconds(view.cells("Top methods", "Fraud.review").last) < 1300
    expect(view.cells("Top methods", "Pricing.applyDiscounts")).to_have_count(0)
    stacks = profgate("convert", view.download(), "--format", "collapsed").stdout.decode()
    assert PLANTED in stacks and "applyDiscounts" not in stacks


def test_inferred_spans_look_different_and_each_span_shows_where_its_time_went(gate, open_viewer):
    view = open_viewer(gate, "#/requests")
    expect(view.span("GET /checkout").locator(".bar")).to_have_css("background-image", "none")
    expect(view.span("Fraud#review").locator(".bar")).to_have_css("background-image", re.compile("gradient"))

    def part(span, name):
        return view.span(span).locator(f"[data-part={name}]")

    assert milliseconds(part("Fraud#review", "wait")) > 700
    assert milliseconds(part("GET /checkout", "wait")) > milliseconds(part("Fraud#review", "wait"))
    assert milliseconds(part("Pricing#applyDiscounts", "cpu")) > 0
    expect(part("Fraud#review", "lock")).to_have_text("–")


def test_dragging_on_the_heat_map_narrows_the_profile_to_that_time(gate, open_viewer):
    api = Api(gate.url("viewer"))
    service = api("services")["services"][0]
    first = service["first_us"] // 10**6
    columns = service["last_us"] // 10**6 - first + 1
    slowest = api("traces", service="shop")["traces"][0]
    before_it = slowest["start_us"] // 10**6 - first - 1
    view = open_viewer(gate, "#/profile?type=wall&endpoint=GET /checkout")
    expect(view.cells("Top methods", "Fraud.review")).to_have_count(2)
    expect(view.page.locator(".heat-scale")).to_contain_text("per 20 ms cell")
    expect(view.page.locator(".curves output")).to_have_text(
        re.compile(r"1 JVM · .* GC pause.* · heap up to")
    )

    view.drag(columns, (0, 0.01), (before_it, 0.99))

    expect(view.cells("Top methods", "Fraud.review")).to_have_count(0)
    expect(view.cells("Top methods", "Payments.authorize")).to_have_count(2)
    view.page.go_back()
    expect(view.cells("Top methods", "Fraud.review")).to_have_count(2)


def test_slow_against_typical_requests_points_at_the_planted_method(gate, open_viewer):
    view = open_viewer(gate, "#/requests")
    view.follow("Slow against typical")
    view.choose("Frames", "Your code only")

    expect(view.cells("Top methods", "LockSupport.parkNanos")).to_have_count(0)
    expect(view.page.locator(".side").last).to_contain_text("in 1 request")
    typical, slow, change, _ = view.cells("Top methods", "Fraud.review").all()
    expect(typical).to_have_text("–")
    assert 800 < milliseconds(slow) == milliseconds(change) < 1300
    expect(view.names("Top methods").first).to_have_text("Fraud.review")
    expect(view.frame(PLANTED)).to_have_attribute("fill", re.compile(r"--more\) 100%"))


def test_the_status_page_tells_of_the_jvm_and_the_store(gate, open_viewer):
    view = open_viewer(gate, "#/status")
    jvm = view.cells("JVMs", "shop")
    expect(jvm.nth(1)).to_contain_text("async-profiler")
    expect(jvm.nth(2)).to_have_text(re.compile(r"\d (s|min) ago"))
    expect(jvm.nth(5)).to_have_text(re.compile(r"^[1-9]\d%$"))
    expect(jvm.nth(6)).to_contain_text("no_samples")
    expect(view.cells("Exporters", "store").first).to_have_text("ok")
