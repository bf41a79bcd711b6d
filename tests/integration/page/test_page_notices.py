"""What the page of `convert --format html` says about a profile."""

from playwright.sync_api import expect

from support import pyroscope_wire
from support.pyroscope_wire import field


def test_a_lower_bound_has_a_notice_and_a_whole_profile_has_none(open_page, tmp_path):
    comment = field(6, "lock is a lower bound: of a threshold") + field(13, 6)
    (tmp_path / "lock").write_bytes(pyroscope_wire.pprof({"lock:nanoseconds": 5}) + comment)
    page = open_page(pyroscope_wire.pprof({"cpu:nanoseconds": 7}), tmp_path / "lock").page
    notice = page.get_by_text("is a lower bound")

    page.get_by_role("button", name="lock", exact=True).click()
    expect(notice).to_be_visible()
    expect(notice).to_contain_text("lock is a lower bound: ")

    page.get_by_role("button", name="cpu", exact=True).click()
    expect(notice).to_be_hidden()
