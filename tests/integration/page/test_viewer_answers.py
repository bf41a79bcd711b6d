"""The findings, rankings and comparisons of `explain`, `top` and `diff`, as the pages present them."""

import json

import pytest
from playwright.sync_api import expect

from support import made_up_fleet, paths, recordings
from support.browser import ViewerPage
from support.made_up_fleet import POOL
from support.process import Process
from support.viewer import Api

pytestmark = pytest.mark.xdist_group("viewer-pages")


def sentences(view):
    return view.page.locator(".finding .sentence:visible")


def test_it_opens_on_the_findings_and_each_leads_to_its_evidence(visit, fleet):
    findings = Api(fleet.url("viewer"))("findings", service="orders")["findings"]
    view = visit()
    view.follow("orders")
    expect(sentences(view)).to_have_text([finding["summary"] for finding in findings])
    pool = view.page.locator(".finding[data-cause=pool]")
    pool.get_by_role("link", name="Open an example").click()
    expect(view.page.locator(".explanation .sentence")).to_have_text(made_up_fleet.POOL_SENTENCE)
    view.page.go_back()
    pool.get_by_role("link", name="List the requests").click()
    expect(view.page.locator(".listed")).to_have_text("4 of 4 requests")


def test_findings_of_no_data_are_not_called_good_news(visit):
    view = visit("#/findings?service=orders&endpoint=GET /nothing")
    expect(view.notice).to_contain_text("There is nothing to judge")
    view.go("#/findings?service=orders&from=2020-01-01&to=2020-01-02")
    expect(view.notice).to_contain_text("There is nothing to judge")
    view.go("#/findings?service=orders&endpoint=GET /ping")
    expect(view.page.get_by_text("Nothing stands out.")).to_be_visible()


def test_each_row_of_a_ranking_leads_to_a_profile_with_its_total(visit):
    view = visit("#/top?service=orders")
    expect(view.total).to_contain_text("16 s")
    for by, row, total in [("Thread pool", POOL, "8 s"), ("Version", "2", "8 s")]:
        view.choose("Rank by", by)
        expect(view.cells("Ranking", row).first).to_contain_text(total)
        view.follow(row)
        expect(view.total).to_have_text(total)
        view.page.go_back()
    view.go("#/top?service=orders&type=wall&by=endpoint")
    expect(view.cells("Ranking", "GET /export")).to_contain_text(["4.2 s", "1.05 s", "4"])
    view.choose("Rank by", "An attribute of spans…")
    view.page.get_by_label("The span attribute to rank by").fill("tenant")
    view.press("Rank")
    view.follow("acme")
    expect(view.total).to_contain_text("100 ms")


def test_two_versions_begin_with_the_verdict_of_diff(visit, fleet):
    sides = {"before": "service.version=1", "after": "service.version=2"}
    changes = Api(fleet.url("viewer"))("changes", service="orders", type="wall", **sides)
    view = visit("#/compare?service=orders&mode=version&type=wall")
    expect(sentences(view)).to_have_text([finding["summary"] for finding in changes["findings"]])
    expect(sentences(view).filter(has_text="Orders#convert")).not_to_have_count(0)
    expect(view.cells("Endpoints", "GET /orders").first).to_have_text("40 → 40")
    view.press("Two time ranges")
    view.settle()
    expect(view.page.locator(".verdict")).not_to_contain_text("cannot be judged")


def test_the_page_of_a_recording_has_findings_unless_it_was_piped(open_page, profgate, tab, tmp_path):
    recording = recordings.recording("jdk21-profile").data
    view = open_page(recording)
    findings = view.page.locator(".finding")
    explained = json.loads(profgate("explain", tmp_path / "input", "--json").stdout)["findings"]
    expect(sentences(view)).to_have_text([finding["summary"] for finding in explained])
    assert str(tmp_path) not in view.page.content()
    findings.filter(has_text="Jdk#reserveStock").get_by_role("button").click()
    expect(view.page.get_by_role("button", name="lock", exact=True)).to_have_attribute("aria-pressed", "true")
    expect(view.matched).to_contain_text("Matched")

    run = profgate("convert", "-", "-o", tmp_path / "piped.html", stdin=recording)
    assert run.returncode == 0 and b"a pipe cannot be read twice" in run.stderr
    view = ViewerPage(tab.open((tmp_path / "piped.html").as_uri()))
    expect(view.page.get_by_text("This page has no findings")).to_be_visible()
    expect(view.frames.first).to_be_visible()


def test_view_opens_two_recordings_and_compares_them(open_viewer, cleanup, tmp_path):
    for name, seconds in (("before.jfr", 20), ("after.jfr", 40)):
        (tmp_path / name).write_bytes(made_up_fleet.recording(seconds))
    process = Process("view", [paths.binary(), "view", "before.jfr", "after.jfr"], tmp_path)
    cleanup.callback(process.stop)
    url, _, fragment = process.wait_for_log("The viewer is at").split()[-1].partition("/#")
    view = open_viewer(url, f"#{fragment}")
    expect(view.page.get_by_text("Nothing stands out.")).to_be_visible()
    view.follow("Profile")
    expect(view.total).to_have_text("12 s")
    expect(view.page.locator(".curves output")).to_contain_text("2 JVMs")
    view.follow("Compare")
    view.press("Two versions")
    view.choose("Told apart by", "service.instance.id")
    expect(view.page.locator(".side output")).to_have_text(["8 s", "4 s"])
    view.follow("Status")
    expect(view.notice).to_contain_text("This viewer shows recordings")
