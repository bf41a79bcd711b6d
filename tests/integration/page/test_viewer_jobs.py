"""An on-call engineer's jobs in the viewer, on support/made_up_fleet.py, whose sums are known."""

import re

import pytest
from playwright.sync_api import expect

from support import net, otlp
from support.firefox import launch_firefox
from support.made_up_fleet import (
    ERROR,
    EXECUTOR,
    MS,
    PINGS,
    POOL,
    POOL_SENTENCE,
    SECOND,
    START,
    instant,
    request,
    send,
)

pytestmark = pytest.mark.xdist_group("viewer-pages")

REQUESTS = "#/requests?service=orders"
ORDERS = f"{REQUESTS}&endpoint=GET /orders"
PROFILE = "#/profile?service=orders"
COMPARE = "#/compare?service=orders"
COLUMNS = 61  # Of the heat map of all of `orders`.
TOP, BOTTOM = 0.01, 0.99


def trace_of(span, chosen=None):
    return f"#/trace?trace={span.trace_id}" + (f"&span={chosen.span_id}" if chosen else "")


def between(first, last, prefix=""):
    return f"&{prefix}from={instant(first)}&{prefix}to={instant(last)}"


def share_of_timeline(part):
    """Where it starts and ends, in hundredths."""
    left, width = (part.evaluate(f"part => parseFloat(part.style.{side})") for side in ("left", "width"))
    return round(left), round(left + width)


# Why a request was slow


def test_a_trace_opens_with_its_sentence_and_the_other_request_is_one_click_away(visit, fleet):
    view = visit(trace_of(fleet.orders.starved))
    expect(view.page.locator(".sentence")).to_have_text(POOL_SENTENCE)
    expect(view.page.locator(".sentence")).to_be_in_viewport()
    expect(view.page.locator(".explanation .cause")).to_have_text(["Pool 600 ms", "CPU 300 ms"])

    view.follow("Open the other request")

    expect(view.page.locator("h1")).to_have_text("GET /export")
    assert fleet.orders.holder.span_id in view.page.url


def test_the_critical_path_is_marked_and_waits_look_like_waits(visit, fleet):
    view = visit(trace_of(fleet.orders.starved))
    steps = view.page.locator(".path .step")
    expect(steps).to_have_text(["CPU 300 ms, in Orders#convert", "Pool 600 ms, in Orders#count"])
    assert share_of_timeline(view.span("Orders#convert").locator(".critical")) == (0, 33)
    assert share_of_timeline(view.span("database connection").locator(".critical")) == (33, 100)
    expect(view.span("send audit").locator(".critical")).to_have_count(0)

    wait = view.span("database connection")
    expect(wait).to_contain_text("600 ms · Pool")
    expect(wait.locator(".bar")).to_have_css("border-top-style", "dashed")
    expect(view.span("Orders#count").locator(".bar")).to_have_css("border-top-style", "solid")
    wait.click()
    expect(view.page.locator(".span-lead")).to_contain_text(f"Held in Orders#slowExport on {EXECUTOR}-9")


def test_the_path_goes_on_into_the_service_that_was_waited_for_and_no_other(visit, fleet):
    view = visit(trace_of(fleet.orders.page))
    sentences = ["380 ms in a call to orders.", "orders, GET /stock: 360 ms waiting for a lock."]
    expect(view.page.locator(".sentence")).to_have_text(sentences)
    for name, marks in {
        "call GET /stock": 1,
        "GET /stock": 1,
        "call GET /prices": 0,
        "GET /prices": 0,
    }.items():
        expect(view.span(name).locator(".critical")).to_have_count(marks)


def test_lanes_show_what_the_request_and_the_holder_did(visit, fleet):
    view = visit(trace_of(fleet.orders.starved))
    own, holder = view.page.locator(".lane").all()
    expect(own.locator(".run")).to_have_text(["Orders#convert", "Orders#count"])
    waiting = own.locator(".run").last
    expect(waiting).to_have_attribute("title", "Waiting 600 ms: Orders#count, in HikariPool#getConnection")
    assert share_of_timeline(waiting) == (33, 100)
    expect(holder).to_have_text(f"{EXECUTOR}-9holderOrders#slowExport")

    view.span("Orders#count").click()
    view.press("Zoom to span")
    assert share_of_timeline(view.page.locator(".lane").first.locator(".run").last) == (0, 100)
    holder.locator("a.run").click()
    expect(view.page.locator("h1")).to_have_text("GET /export")


def test_the_virtual_threads_of_a_request_share_a_lane(visit, fleet):
    view = visit(trace_of(fleet.orders.fanned))
    lanes = view.page.locator(".lane-name")
    expect(lanes).to_have_text([f"{EXECUTOR}-4", "quote-*, 100 threads"])
    lanes.get_by_role("button").click()
    expect(lanes).to_have_count(102)
    for title in ("Pinned 20 ms: Quotes#one", "No carrier 20 ms: Quotes#one"):
        expect(view.page.get_by_title(title)).to_have_count(1)


# Finding requests


def test_the_red_count_and_the_causes_of_an_endpoint_lead_to_their_requests(visit):
    view = visit(REQUESTS)
    cells = view.cells("Endpoints", "GET /orders")
    expect(cells.last.locator("a")).to_have_text(["CPU 95%", "Pool 5%"])
    cells.nth(1).locator("a").click()
    expect(view.names("Slowest traces")).to_have_text([re.compile("✕ GET /orders")] * 3)

    view.page.go_back()
    view.follow("Pool 5%")
    expect(view.rows("Slowest traces")).to_have_text([re.compile("900 msPool")] * 4)
    expect(view.page.locator(".preview .sentence")).to_have_text(POOL_SENTENCE)


def test_requests_are_found_by_duration_and_by_attribute(visit):
    view = visit(ORDERS)
    listed = view.page.locator(".listed")
    view.add_filter("At least this slow", "200ms")
    view.add_filter("Faster than", "305ms")
    expect(listed).to_have_text("9 of 9 requests")
    view.add_filter("service.version", "1")
    expect(listed).to_have_text("4 of 4 requests")
    view.chips.first.click()
    view.add_filter("Span attribute", "tenant=acme")
    expect(listed).to_have_text("5 of 5 requests")


def test_every_request_can_be_listed(visit):
    view = visit(f"{REQUESTS}&endpoint=GET /ping")
    listed = view.page.locator(".listed")
    for count in ("50", "200"):
        expect(listed).to_have_text(f"{count} of {PINGS:,} requests")
        view.page.get_by_text("List more").click()
    expect(view.rows("Slowest traces")).to_have_count(1000)
    view.page.get_by_text("List the faster ones").click()
    expect(listed).to_have_text("201 of 201 requests")


def test_a_drag_over_the_latency_picture_chooses_a_time_and_durations(visit):
    view = visit(ORDERS + between(0, 60))
    box = view.page.locator(".latency-area").bounding_box()
    view.page.mouse.move(box["x"] + box["width"] * 0.505, box["y"] + 1)
    view.page.mouse.down()
    view.page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 3)
    view.page.mouse.up()

    expect(view.chips).to_have_text(["From 700 ms", re.compile(":30 to .*:00 UTC")])
    expect(view.page.locator(".listed")).to_have_text("3 of 3 requests")
    view.follow("Profile")
    view.press("wall")
    expect(view.total).to_have_text("2.7 s in 3 requests")


def test_start_up_work_does_not_lead_the_lists(visit):
    view = visit(REQUESTS)
    expect(view.names("Endpoints").first).to_have_text("GET /export")
    expect(view.names("Endpoints").last).to_have_text("Transaction.commit internal")
    expect(view.page.locator(".preview h2")).to_have_text("The slowest GET /export")
    expect(view.page.locator(".listed")).to_contain_text("without 1 internal")
    view.follow("Compare")
    expect(view.control("Endpoint")).to_have_value("GET /export")


def test_the_preview_of_a_called_endpoint_is_its_own_part_of_the_trace(visit):
    view = visit(f"{REQUESTS}&endpoint=GET /stock")
    expect(view.spans.locator(".span-name > span")).to_have_text(["GET /stock", "SELECT for GET /stock"])
    assert share_of_timeline(view.span("GET /stock").locator(".bar")) == (0, 100)
    expect(view.page.locator(".preview")).to_contain_text("It was called by GET /page of web.")
    view.follow("Open the whole trace")
    expect(view.chosen_span).to_contain_text("GET /stock")


# A method, threads and a span


def test_a_method_has_a_page_with_its_callers_callees_lines_and_trend(visit):
    view = visit(PROFILE)
    view.follow("The page of Pricing.total")

    expect(view.total).to_have_text("8 s")
    expect(view.rows("Callers")).to_have_text(["Orders.price6.4 s", "Cart.sum1.6 s"])
    expect(view.rows("Callees")).to_have_text(["BigDecimal.add4.8 s", "Its own work3.2 s"])
    expect(view.rows("Lines")).to_have_text(["41BigDecimal.add4.8 s", "47Its own work3.2 s"])
    expect(view.page.locator(".method")).to_contain_text("the highest has 200 ms")
    view.press("Who calls it")
    expect(view.frame("shop.Cart.sum")).to_be_visible()
    view.follow("Cart.sum")
    expect(view.total).to_have_text("1.6 s")


def test_the_method_of_a_sentence_leads_to_the_requests_that_ran_it(visit, fleet):
    view = visit(trace_of(fleet.orders.starved))
    view.follow("Orders#count")
    expect(view.total).to_have_text("2.4 s")
    expect(view.rows("Requests that ran it")).to_have_text([re.compile("GET /orders.*600 ms900 msPool")] * 4)
    view.rows("Requests that ran it").first.click()
    expect(view.page.locator(".sentence")).to_have_text(POOL_SENTENCE)


def test_idle_threads_are_hidden_and_the_page_says_so(visit):
    view = visit(f"{PROFILE}&type=wall")
    expect(view.total).to_have_text("24.4 s")
    expect(view.page.locator(".caveat")).to_contain_text("Idle threads are hidden: 26.7 min (99%)")
    expect(view.cells("Top methods", "Mail.send")).to_have_text(["800 ms", "800 ms"])
    expect(view.page.locator(".heat-scale")).to_contain_text(" ms per 20 ms cell")

    view.page.get_by_label("Idle threads").check()

    expect(view.total).to_have_text("27.1 min")
    expect(view.page.locator(".caveat")).to_have_count(0)


def test_a_pool_or_a_thread_narrows_the_profile_and_its_download(visit, profgate):
    view = visit("#/threads?service=orders")
    expect(view.names("Threads")).to_have_text([POOL, "quote-*", "mailer"])
    expect(view.cells("Threads", "quote-*").first).to_have_text("100")
    view.follow(POOL)
    view.follow(f"{EXECUTOR}-9")
    expect(view.total).to_have_text("4.2 s")

    view.go(f"{PROFILE}&type=wall")
    view.add_filter("Thread pool", "quote-*")
    expect(view.total).to_have_text("2 s")
    stacks = profgate("convert", view.download(), "--format", "collapsed").stdout.decode()
    assert stacks == f"shop.Quotes.one {2 * SECOND}\n"
    view.add_filter("Thread", "quote-7")
    expect(view.total).to_have_text("220 ms")


def test_a_span_shows_its_error_and_where_it_ran(visit, fleet):
    view = visit(trace_of(fleet.orders.failed))
    expect(view.page.locator(".span-lead p")).to_have_text(
        [f"Failed: {ERROR}", "orders, version 1, on host-a"]
    )
    view.page.locator("summary").click()
    expect(view.page.locator("dl").last).to_contain_text("service.instance.idjvm-1")


def test_like_spans_fold_into_one_row(visit, fleet):
    view = visit(trace_of(fleet.orders.repeating))
    expect(view.spans).to_have_count(2)
    expect(view.spans.last).to_contain_text("SELECT orders×3001 failed450 ms in all")
    view.spans.last.click()
    expect(view.spans.nth(5)).to_contain_text("1.5 ms")

    view = visit(trace_of(fleet.orders.repeating, fleet.orders.query))
    expect(view.chosen_span).to_be_in_viewport()


# The page shows what its address and its controls say


def test_slow_and_typical_are_those_of_the_filtered_requests(visit):
    view = visit(f"{COMPARE}&endpoint=GET /orders&slow=p95")
    for version, method in (("2", "Orders.count"), ("1", "Orders.audit")):
        view.add_filter("service.version", version)
        expect(view.names("Top methods").first).to_have_text(method)
        expect(view.page.locator(".side output").first).to_have_text(re.compile("in 2[01] requests"))
    expect(view.warning).to_have_text("The side “Slow” has only 4 requests, so a difference may be chance.")

    view.go(f"{COMPARE}&endpoint=GET /orders&slower_than=5s")
    expect(view.notice).to_contain_text("The side “Slow” has no requests.")


def test_rates_count_only_the_time_that_was_recorded(visit):
    view = visit(f"{COMPARE}&mode=time" + between(-60, 10, "base.") + between(10, 20, "selected."))
    expect(view.cells("Top methods", "Pricing.total")).to_have_text(["100 ms", "100 ms", "–", "–"])
    expect(view.page.locator(".side output").first).to_have_text("2 s, in 10 s of recording")

    view.go(f"{COMPARE}&mode=time" + between(-60, -10, "base."))
    expect(view.notice).to_contain_text("Nothing was recorded on the side “Before”.")
    expect(view.page.locator(".flame")).to_be_hidden()


def test_top_methods_lead_with_your_code_and_a_click_marks_exactly_that_row(visit):
    view = visit(f"{PROFILE}&type=alloc")
    expect(view.names("Top methods")).to_have_text(["Orders.render", "Orders.handle"])
    view.choose("Frames", "All frames")
    expect(view.cells("Top methods", "String")).to_have_text(["80 MiB", "80 MiB"])
    view.press("String")
    expect(view.matched).to_have_text("Matched 10.00% (80 MiB)")


def test_an_endpoint_or_a_span_that_is_not_there_is_not_replaced(visit, fleet):
    view = visit(f"{REQUESTS}&endpoint=GET /export" + between(0, 10))
    expect(view.notice).to_contain_text("No requests of GET /export here")
    expect(view.control("Endpoint")).to_have_value("GET /export")
    expect(view.rows("Slowest traces")).to_have_count(0)
    expect(view.spans).to_have_count(0)

    view.go(trace_of(fleet.orders.starved, fleet.orders.failed))
    expect(view.warning).to_contain_text(f"This trace has no span {fleet.orders.failed.span_id}")
    expect(view.chosen_span).to_have_count(0)
    expect(view.total).to_be_hidden()


def test_dragged_ranges_outlast_a_choice_of_from_and_to(visit):
    view = visit(f"{COMPARE}&mode=time")
    for side, first in (("Before", 2), ("After", 50)):
        view.heat = view.page.locator(f"[aria-label={side}] canvas")
        view.drag(COLUMNS, (first, TOP), (first + 2, BOTTOM))
        view.settle()

    view.choose("Time range", "From … to …")

    expect(view.page.get_by_label("From, in UTC")).to_be_visible()
    expect(view.page.locator(".side [title]")).to_have_text(
        [re.compile(":02 to .*:05"), re.compile(":50 to .*:53")]
    )


def test_back_restores_the_fields_of_the_time_range(visit):
    view = visit(PROFILE + between(1, 11))
    field = view.page.get_by_label("From, in UTC")
    field.fill(instant(6)[:19])
    field.press("Enter")
    expect(view.total).to_have_text("1 s")
    view.page.go_back()
    expect(view.total).to_have_text("2 s")
    expect(field).to_have_value(instant(1)[:19])


def test_filters_go_along_to_each_view_which_applies_them_or_says_why_not(visit):
    view = visit(f"{COMPARE}&mode=version&type=wall&attribute=service.version=2&pool={POOL}")
    expect(view.page.locator(".chip.unapplied")).to_have_text(
        "service.version=2 Not applied: each side has its own service.version"
    )
    view.follow("Requests")
    expect(view.page.locator(".chip.unapplied")).to_contain_text(f"Pool: {POOL} Not applied")
    expect(view.page.locator(".listed")).to_have_text("44 of 44 requests")
    view.follow("Profile")
    expect(view.chips).to_have_text(["service.version=2", f"Pool: {POOL}"])
    expect(view.total).to_have_text("18.6 s")


def test_a_trace_whose_root_has_not_come_says_so(visit, fleet):
    view = visit(trace_of(fleet.orders.orphan))
    expect(view.warning).to_contain_text("This trace is incomplete. Its root span is not in the store")
    expect(view.spans).to_contain_text("no parent")


def test_status_has_every_outcome_a_silent_jvm_and_a_failing_exporter_in_rows_that_stay(visit, fleet):
    view = visit("#/status")
    instances = view.rows("JVMs").filter(has_text="orders").locator("td:nth-child(2)")
    expect(view.rows("JVMs").filter(has_text="timer")).to_contain_text("100% nothing_to_add")
    expect(view.cells("JVMs", "web").nth(2)).to_have_text("never")
    expect(view.cells("Exporters", "otlp_http").first).to_have_text("failing")
    expect(view.cells("Exporters", "otlp_http").last).to_contain_text("refused")

    def in_other_order(route):
        status = route.fetch().json()
        route.fulfill(json=status | {"jvms": status["jvms"][::-1], "version": "reversed"})

    expect(instances).to_have_text(["jvm-1", "jvm-2"])
    view.page.route("**/api/v1/status", in_other_order)
    view.press("Refresh")
    expect(view.page.locator("dl")).to_contain_text("reversed")
    expect(instances).to_have_text(["jvm-1", "jvm-2"])


def test_each_form_of_a_time_in_the_address_is_read_in_utc(visit):
    view = visit(PROFILE)
    zone = view.page.context.new_cdp_session(view.page)
    zone.send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    at_50 = START + 50 * SECOND
    forms = [instant(50)[:19], instant(50 + 3600)[:19] + "+01:00", "+50s"]
    forms += [at_50 // SECOND, at_50 // MS, at_50 // 1000, at_50]
    for form in forms:
        view.go(f"{PROFILE}&from={form}")
        assert view.total.inner_text() == "2 s", form
    zone.detach()
    for rest, total in (
        (f"to={instant(5)}", "1 s"),
        ("from=24h", "16 s"),
        ("from=1m", "0 ns"),
        ("latest=6s", "1 s"),
    ):
        view.go(f"{PROFILE}&{rest}")
        assert view.total.inner_text() == total, rest


def test_what_the_address_cannot_mean_is_refused_by_name(visit):
    view = visit(PROFILE)
    wrong = [
        "from=noon",
        "to=2026-02-31",
        "latest=x",
        "frames=few",
        "slower_than=5",
        "stripe=1s",
        "failed=no",
    ]
    for pair in wrong:
        view.go(f"{PROFILE}&{pair}")
        assert f"The address is wrong{pair}" in view.notice.text_content()
    view.follow("go on without it")
    expect(view.total).to_have_text("16 s")
    view.go(f"{PROFILE}&endpiont=x")
    expect(view.warning).to_contain_text("does not know endpiont")
    view.go(f"{PROFILE}&type=lock")
    expect(view.notice).to_contain_text("orders has no lock profile")


def test_the_gc_caption_counts_only_the_range_and_each_jvm_has_its_colour_and_name(visit):
    view = visit(PROFILE + between(0.5, 4.2))
    caption = view.page.locator(".curves output")
    expect(caption).to_contain_text("1 JVM · 1 GC pause, 5 ms in all")

    view.go(PROFILE + between(30, 34, "selected."))
    expect(caption).to_contain_text("In the selection: 2 JVMs · 4 GC pauses, 20 ms in all")
    expect(view.page.get_by_label("Curves")).to_contain_text("host-a (1)host-b (2)Heap usedAfter GC")
    lines = view.page.locator(".curves path.afterGc")
    assert len(set(lines.evaluate_all("lines => lines.map(line => getComputedStyle(line).stroke)"))) == 2


# Rough edges


def test_a_stripe_of_the_heat_map_can_be_picked(visit):
    view = visit(PROFILE)
    view.page.get_by_label("Pick a stripe").check()
    view.drag(COLUMNS, (0, 0.21), (9, 0.29))
    expect(view.total).to_have_text("1 s")
    expect(view.names("Top methods")).to_have_text(["Timer.tick"])
    expect(view.chips.first).to_have_text("200 ms to 300 ms of each 1 s")


def test_narrow_windows_keep_the_split_its_key_and_the_names_in_tables(visit, fleet):
    view = visit(trace_of(fleet.orders.starved), width=390)
    expect(view.span("GET /orders").locator(".split .cpu")).to_be_visible()
    expect(view.page.get_by_label("Key").get_by_text("Waiting")).to_be_visible()
    for address in (REQUESTS, f"{COMPARE}&mode=time", "#/status", "#/threads?service=orders"):
        view.go(address)
        widths = view.page.locator("td:first-child:visible").evaluate_all(
            "cells => cells.map(cell => cell.offsetWidth / Math.min(140, cell.scrollWidth))"
        )
        assert widths and min(widths) >= 1, address
        assert view.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address


def test_back_finds_the_place_in_a_list_and_arrow_keys_add_no_steps(visit):
    view = visit(ORDERS)
    row = view.rows("Slowest traces").nth(30)
    row.click()
    expect(view.total).to_have_text("300 ms sampled")
    view.page.go_back()
    expect(row).to_be_in_viewport()
    expect(row.locator("a")).to_be_focused()

    view.rows("Slowest traces").first.click()
    for name in ("Orders#convert", "send audit"):
        view.settle()
        view.page.keyboard.press("ArrowDown")
        expect(view.page.locator(".panel-head h2")).to_have_text(name)
    view.page.go_back()
    expect(view.rows("Slowest traces").first).to_be_visible()


def test_refresh_keeps_folds_and_zoom(visit, fleet):
    view = visit(trace_of(fleet.orders.starved))
    view.span("Orders#count").locator(".fold").click()
    view.span("Orders#count").click()
    view.press("Zoom to span")
    view.frame("com.zaxxer.hikari.HikariPool.getConnection").click()

    with view.page.expect_response(re.compile("/flame")):
        view.press("Refresh")
    view.settle()

    expect(view.span("database connection")).to_have_count(0)
    assert share_of_timeline(view.span("Orders#count").locator(".bar")) == (0, 100)
    expect(view.page.get_by_role("button", name="Reset zoom")).to_be_enabled()


def test_a_method_is_found_in_either_spelling_and_a_traceparent_opens_its_trace(visit, fleet):
    view = visit(REQUESTS)
    box = view.page.get_by_label("Open a trace ID")
    box.fill(f"traceparent: 00-{fleet.orders.starved.trace_id}-{'1' * 16}-01")
    box.press("Enter")
    expect(view.total).to_have_text("900 ms sampled")
    view.search.fill("Orders#count")
    expect(view.matched).to_contain_text("(600 ms)")
    for text, name in (("Orders.count", "Orders#count"), ("shop.Orders.convert", "Orders#convert")):
        view.page.get_by_label("Find a span").fill(text)
        expect(view.chosen_span).to_contain_text(name)


def test_a_part_that_fails_says_so_and_leaves_the_rest(visit, fleet):
    view = visit(REQUESTS, expected="status of 503")
    failing = re.compile("/api/v1/(heat|memory|latency|causes|lanes)")
    view.page.route(failing, lambda route: route.fulfill(status=503, json={"error": "too busy"}))
    for address, failures, rest in (
        (PROFILE, 2, view.frame("shop.Timer.tick")),
        (f"{REQUESTS}&cause=pool", 2, view.span("Orders#count")),
        (trace_of(fleet.orders.starved), 1, view.frame("shop.Orders.count")),
    ):
        view.go(address)
        expect(view.page.get_by_text("too busy")).to_have_count(failures)
        expect(rest).to_be_visible()


def test_advice_appears_only_where_it_can_help(visit, fleet):
    view = visit(f"{trace_of(fleet.orders.starved)}&type=alloc")
    expect(view.notice).to_contain_text("It has samples of another kind.")
    view.go(trace_of(fleet.orders.repeating, fleet.orders.query))
    expect(view.notice).to_contain_text("Choose a longer span.")
    view.go(trace_of(fleet.orders.orphan))
    expect(view.notice).not_to_contain_text("longer span")
    view.go(f"{REQUESTS}&cause=gc")
    expect(view.notice.locator("a")).to_have_text(["Clear the filters"])
    view.go(REQUESTS + between(-20, -10))
    expect(view.notice.locator("a")).to_have_text(["Look at all that is stored"])


# Size, and another browser


def test_a_trace_of_20000_spans_stays_usable(visit, fleet):
    spans = [request("deep 0", START, 900)]
    for depth in range(1, 5000):
        spans.append(spans[-1].child(f"deep {depth}"))
    spans += [
        spans[0].child(f"wide {i}" if i < 5000 else "SELECT", start_ns=START + 1 + i) for i in range(14998)
    ]
    looped = [spans[0].child(f"loop {i}") for i in range(2)]
    looped[0].parent_id, looped[1].parent_id = looped[1].span_id, looped[0].span_id
    send(fleet, otlp.RESOURCE, spans + looped)
    fleet.wait_until_stored()

    view = visit(trace_of(spans[0], spans[4999]))

    expect(view.page.locator(".heading").first).to_contain_text("· 20,000 spans")
    expect(view.span("deep 4999")).to_be_in_viewport()
    expect(view.notice).to_contain_text("shop has sent no profiles")
    for name in ("wide 4999", "loop 1", "SELECT"):
        view.page.get_by_label("Find a span").fill(name)
        expect(view.page.locator(".panel-head h2")).to_have_text(name)
        expect(view.chosen_span).to_be_in_viewport()
        assert view.spans.count() < 50


def test_a_flame_graph_of_100000_nodes_stays_usable(visit, fleet):
    stacks = (
        ";".join(f"big.C{number[: depth + 1]}.run" for depth in range(5))
        for number in map(str, range(10**4, 10**5))
    )
    body = "".join(f"{stack} 1\n" for stack in stacks) + "big.One.more 1\n"
    assert net.post(f"{fleet.url('pyroscope')}/ingest?name=wide&format=folded", body.encode()).ok
    fleet.wait_until_stored()

    view = visit("#/profile?service=wide")

    assert 100 <= view.frames.count() <= 3000
    expect(view.rows("Top methods")).to_have_count(100)
    view.search.fill("C54321")
    view.search.press("Enter")
    expect(view.frame("big.C54321.run")).to_be_in_viewport()


def test_the_main_path_works_in_firefox(fleet, tmp_path):
    with launch_firefox(tmp_path) as firefox:
        firefox.open(f"{fleet.url('viewer')}/{REQUESTS}")
        firefox.click(".causes a", "Pool")
        firefox.wait_for_text(".preview .sentence", POOL_SENTENCE)
        firefox.click(".span", "database connection")
        firefox.wait_for_text(".lane", "Orders#slowExport")
        firefox.wait_for_text(".flame g", "HikariPool.getConnection")
        firefox.click("nav a", "Profile")
        firefox.wait_for_text(".heat-scale", "per 20 ms cell")
        firefox.wait_for_text(".curves output", "GC pauses")
        assert firefox.errors == []
