"""The viewer in a real browser: its main paths, its empty states and its errors."""

import re
import time

import pytest
from playwright.sync_api import expect

from support import otlp
from support.made_up_fleet import LONG, MARKUP, MS, PLUMBING, SQL, START, instant, request, samples, send
from support.stocked_viewer import requests_stored, viewer_config
from support.store import post_lower_bound, wait_until_stored

pytestmark = pytest.mark.xdist_group("viewer-pages")

TOP, BOTTOM = 0.01, 0.99


def test_endpoints_come_by_latency_and_each_step_has_an_address(visit):
    view = visit("#/requests")
    expect(view.names("Endpoints")).to_have_text(["POST /pay", "GET /ping"])
    expect(view.rows("Slowest traces").first).to_contain_text("700 ms")
    view.rows("Slowest traces").first.click()
    expect(view.total).to_have_text("640 ms sampled")
    view.press("cpu")
    expect(view.total).to_have_text("40 ms sampled")
    view.span("SELECT").click()
    expect(view.notice).to_contain_text("No cpu samples in this span")

    view.page.reload()
    expect(view.chosen_span).to_contain_text("SELECT")
    view.page.go_back()
    expect(view.chosen_span).to_contain_text("POST /pay")
    expect(view.total).to_have_text("40 ms sampled")
    view.page.go_back()
    expect(view.total).to_have_text("640 ms sampled")
    view.page.go_back()
    view.rows("Endpoints").last.click()
    expect(view.rows("Slowest traces").first).to_contain_text("1 ms")


def test_a_lower_bound_has_a_note_in_profile_and_compare(gateway, open_viewer):
    gate = gateway(viewer_config(receivers={"pyroscope": {}}))
    post_lower_bound(gate)

    for address in "#/compare?service=shop&type=lock&mode=time", "#/profile?service=shop&type=lock":
        view = open_viewer(gate, address)
        note = view.page.get_by_text("lock is a lower bound: ")
        expect(note).to_be_visible()
    view.press("cpu")
    expect(note).to_have_count(0)


def test_a_recent_request_says_that_its_samples_may_follow(gateway, open_viewer):
    gate, resource = gateway(viewer_config()), {"service.name": "bank"}
    sampled, old, recent = (request("POST /pay", at, 100) for at in (START, START, time.time_ns()))
    send(gate, resource, [sampled, old, recent], [samples(sampled, resource, "bank.Pay.pay")])
    wait_until_stored(gate)

    view = open_viewer(gate, f"#/trace?trace={old.trace_id}")
    expect(view.notice).to_contain_text("No wall samples in this span")
    expect(view.notice).not_to_contain_text("on their way")
    view = open_viewer(gate, f"#/trace?trace={recent.trace_id}")
    expect(view.notice).to_contain_text("on their way")

    assert gate.post_otlp(otlp.profiles_request([samples(recent, resource, "bank.Pay.pay")])).ok
    wait_until_stored(gate)
    view.press("Refresh")
    expect(view.total).to_have_text("100 ms sampled")


def test_top_methods_count_recursion_once_and_cutting_frames_changes_no_total(visit):
    view = visit("#/profile?type=wall")
    expect(view.cells("Top methods", "Pay.pay")).to_have_text(["1 s", "2.2 s"])
    expect(view.frame("java.lang.Thread.sleep")).to_be_visible()
    expect(view.frame(PLUMBING[0])).to_have_count(0)
    view.choose("Frames", "Your code only")
    expect(view.frame("java.lang.Thread.sleep")).to_have_count(0)
    expect(view.cells("Top methods", "Pay.pay")).to_have_text(["1 s", "2.2 s"])
    view.choose("Frames", "All frames")
    expect(view.cells("Top methods", "Thread.run")).to_have_text(["–", "2.2 s"])
    expect(view.cells("Top methods", "Pay.pay")).to_have_text(["–", "2.2 s"])
    view.press("Pay.retry")
    view.page.reload()
    expect(view.matched).to_have_text("Matched 22.73% (500 ms)")
    expect(view.frame(PLUMBING[0])).to_be_visible()


def test_time_label_and_endpoint_narrow_the_profile_and_its_download(visit, profgate):
    view = visit("#/profile?type=wall")
    expect(view.page.locator(".heat-scale")).to_contain_text("20 ms per 20 ms cell")
    view.drag(10, (4, TOP), (5, BOTTOM))
    expect(view.total).to_have_text("340 ms")
    view.add_filter("region", "north")
    expect(view.total).to_have_text("140 ms")
    view.add_filter("service.version", "1.10")
    expect(view.total).to_have_text("40 ms")
    stacks = profgate("convert", view.download(), "--format", "collapsed").stdout.decode()
    assert stacks == f"{';'.join(PLUMBING)};bank.Pay.pay;bank.Pay.cache {40 * MS}\n"

    view.choose("Endpoint", "GET /ping")
    expect(view.notice).to_contain_text("No wall samples match")
    view.follow("Clear the filters")
    expect(view.total).to_have_text("340 ms")
    view.press("Clear selection")
    expect(view.total).to_have_text("2.2 s")
    view.choose("Time range", "From … to …")
    view.page.get_by_label("From, in UTC").fill(instant(9).removesuffix(".000Z"))
    view.press("Apply")
    expect(view.total).to_have_text("640 ms")


def test_three_kinds_of_comparison_scale_their_sides(visit):
    view = visit("#/compare?type=wall")

    def shows(method, *cells):
        expect(view.cells("Top methods", method)).to_have_text(list(cells))

    shows("Pay.retry", "–", "500 ms", "+500 ms", "+500 ms")
    shows("Pay.pay", "173 ms", "640 ms", "+467 ms", "–")
    expect(view.frame("java.lang.Thread.sleep")).to_have_attribute("fill", "var(--same)")
    view.frame("bank.Pay.retry").hover()
    expect(view.details).to_contain_text("Typical 0 ns · Slow 500 ms · +500 ms (new)")

    view.press("Two versions")
    view.choose("Amounts", "As measured")
    expect(view.page.locator(".side [title]")).to_have_text(["service.version 1.9", "service.version 1.10"])
    shows("Pay.hash", "500 ms", "–", "−500 ms", "−500 ms")
    expect(view.frame("bank.Pay.hash")).to_have_attribute("fill", re.compile("--less"))
    view.choose("Amounts", "Scaled to equal totals")
    shows("Pay.hash", "600 ms", "–", "−600 ms", "−600 ms")

    view.press("Two time ranges")
    shows("Pay.cache", "–", "40 ms", "+40 ms", "+40 ms")
    view.heat = view.page.get_by_label("After").locator("canvas")
    expect(view.page.get_by_label("After").locator("output")).to_contain_text("Selected")
    view.drag(10, (9, TOP), (9, BOTTOM))
    shows("Pay.retry", "–", "500 ms", "+500 ms", "+500 ms")
    assert view.download().stat().st_size > 0


def test_names_that_hold_html_or_sql_stay_text_and_long_ones_break_no_layout(visit, fleet):
    view = visit("#/requests")

    def is_sound():
        expect(view.page.locator("img")).to_have_count(0)
        assert view.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    view.choose("Service", f"z{MARKUP}{SQL}")
    expect(view.page.locator(".sentence")).to_contain_text(MARKUP)
    expect(view.names("Endpoints")).to_have_text([SQL + MARKUP])
    is_sound()
    for name in (LONG, MARKUP, SQL):
        view.span(name).click()
        expect(view.page.locator(".panel-head h2")).to_have_text(name)
        view.page.locator("details").evaluate("details => details.open = true")
        expect(view.page.locator("dl").first).to_contain_text(MARKUP + SQL)
        is_sound()
    view.span(SQL + MARKUP).click()
    for name in (MARKUP, SQL, LONG):
        expect(view.cells("Top methods", name)).to_have_text(["100 ms", "100 ms"])
    view.frame(MARKUP).hover()
    expect(view.details.locator("b")).to_have_text(MARKUP)
    is_sound()
    view.follow("Profile")
    view.choose("Endpoint", SQL + MARKUP)
    view.add_filter("service.instance.id", MARKUP)
    expect(view.page.locator(".chip")).to_have_text(f"service.instance.id={MARKUP}")
    expect(view.total).to_have_text("600 ms in 2 requests")
    is_sound()
    view.follow("Compare")
    expect(view.cells("Top methods", SQL)).to_have_count(4)
    is_sound()
    view.follow("Threads")
    expect(view.names("Threads").filter(has_text="<img src=x")).to_have_count(1)
    view.follow(SQL)
    expect(view.page.locator("h2")).to_have_text(f"The threads of {SQL}")
    is_sound()
    assert requests_stored(fleet, "bank")


def test_the_keyboard_alone_reaches_a_span_and_the_other_views(visit):
    view = visit("#/requests")
    keys = view.page.keyboard
    view.rows("Slowest traces").first.locator("a").focus()
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        keys.press(key)
    expect(view.total).to_have_text("640 ms sampled")
    keys.press("ArrowLeft")
    expect(view.spans).to_have_count(1)
    keys.press("ArrowRight")
    keys.press("ArrowDown")
    expect(view.notice).to_contain_text("No wall samples in this span")
    keys.press("2")
    expect(view.total).to_have_text("700 ms")
    keys.press("/")
    keys.type("hash|4")
    expect(view.matched).to_contain_text("(500 ms)")


def test_the_page_follows_light_and_dark(visit):
    view = visit("#/requests")
    looks = []
    for scheme in ("light", "dark"):
        view.page.emulate_media(color_scheme=scheme)
        parts = (view.page.locator("body"), view.span("SELECT").locator(".bar"))
        looks += [part.evaluate("part => getComputedStyle(part).backgroundColor") for part in parts]
    assert len(set(looks)) == 4


def test_empty_states_say_what_to_do_and_go_when_data_comes(gateway, open_viewer):
    gate = gateway(viewer_config())
    view = open_viewer(gate, "#/requests")
    expect(view.notice.locator("pre")).to_contain_text(["-Dotel.javaagent.extensions=", "-javaagent:"])
    span = request("GET /", START, 5)

    assert gate.post_otlp(otlp.profiles_request([samples(span, otlp.RESOURCE, "main")])).ok
    expect(view.notice).to_contain_text("OTEL_EXPORTER_OTLP_ENDPOINT")
    view.go(f"#/trace?trace={span.trace_id}")
    expect(view.notice).to_contain_text("This trace is not in the store")
    send(gate, otlp.RESOURCE, [span])
    expect(view.frame("main")).to_be_visible()
    view.follow("Compare")
    expect(view.notice).to_contain_text("Too few requests")
    view.press("Two versions")
    expect(view.notice).to_contain_text("OTEL_RESOURCE_ATTRIBUTES=service.version=")


def test_errors_name_their_cause_and_a_way_on(gateway, open_viewer):
    gate = gateway(viewer_config())
    send(gate, otlp.RESOURCE, [request("GET /", START, 5)])
    view = open_viewer(gate, "#/trace?trace=nonsense", expected="Failed to load resource")
    expect(view.notice).to_contain_text(re.compile("nonsense.*start again"))
    view.go("#/profile?service=gone")
    expect(view.notice).to_contain_text("Nothing is stored of “gone”")

    gate.kill()
    view.press("Refresh")
    expect(view.notice).to_contain_text("The gateway does not answer")


def test_without_a_store_the_page_says_so_and_shows_the_status(gateway, backend, open_viewer):
    gate = gateway(exporters={"otlp_http": backend.exporter}, extensions={"viewer": {}})
    view = open_viewer(gate, expected="status of 404")
    expect(view.notice).to_contain_text("This gateway keeps no data")
    view.follow("status page")
    expect(view.cells("Exporters", "otlp_http").first).to_have_text("ok")


def test_the_status_page_warns_only_if_the_queues_could_get_no_folder(gateway, backend, open_viewer):
    def status(**env):
        gate = gateway(exporters={"otlp_http": backend.exporter}, extensions={"viewer": {}}, env=env)
        return open_viewer(gate, "#/status").page.locator(".status")

    usual = status()
    expect(usual).to_contain_text("on disk")
    expect(usual).not_to_contain_text("in memory")

    expect(status(STATE_DIRECTORY="/dev/null/state").get_by_role("alert")).to_contain_text(
        "a crash loses what they hold: cannot create /dev/null/state"
    )
