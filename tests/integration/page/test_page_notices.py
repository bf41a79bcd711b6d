"""What the page of `convert --format html` says about a profile."""

from playwright.sync_api import expect

from support import pyroscope_wire
from support.marked_pprof import NOTICE, marked_pprof


def test_a_lower_bound_has_a_notice_and_a_whole_profile_has_none(open_page, tmp_path):
    (tmp_path / "lock").write_bytes(marked_pprof())
    page = open_page(pyroscope_wire.pprof({"cpu:nanoseconds": 7}), tmp_path / "lock").page
    notice = page.get_by_text("is a lower bound")

    page.get_by_role("button", name="lock", exact=True).click()
    expect(notice).to_be_visible()
    expect(notice).to_contain_text(NOTICE)

    page.get_by_role("button", name="cpu", exact=True).click()
    expect(notice).to_be_hidden()
