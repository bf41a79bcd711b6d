"""The page of `convert --format html`, in a real browser."""

import random
import re

import pytest
from playwright.sync_api import expect

from support import made_up_fleet, pyroscope_wire
from support.marked_pprof import NOTICE, marked_pprof

pytestmark = pytest.mark.xdist_group("recording-page")

MARKUP = "</script><b>"
TOP, BOTTOM = 0.01, 0.99


def perf_sample(second, stack, thread="main 1", event="10000000 cpu-clock"):
    frames = "".join(f"\t1 {frame}\n" for frame in reversed(stack))
    return f"{thread} {1000 + second:.6f}: {event}:\n{frames}\n"


def four_seconds():
    """10 ms samples: `early` for 1.5 s, `middle` for 0.5 s, and `late` for 2 s on another thread."""
    text = perf_sample(0.5, ["main", "fault"], event="7 page-faults")
    for tick in range(400):
        name = "early" if tick < 150 else "middle" if tick < 200 else "late"
        text += perf_sample(tick / 100, ["main", name, "leaf"], "worker 2" if name == "late" else "main 1")
    return text


def test_names_stay_text(open_page):
    names = [MARKUP, "<img src=x onerror=alert(1)>", "<!--", "@recording@", "\"'\\", "Größe🔥", "__proto__"]
    view = open_page("".join(perf_sample(0, ["main", name], f"{MARKUP} 1") for name in names))
    for name in names:
        view.frame(name).hover()
        expect(view.details.locator("b")).to_have_text(name)
    expect(view.page.locator(".flame div", has_text=MARKUP)).to_be_visible()
    expect(view.page.get_by_label("Thread", exact=True).locator("option").last).to_have_text(f"{MARKUP} #1")
    expect(view.page.locator(".flame b, img")).to_have_count(0)


def test_dragging_narrows_the_graph_to_that_range(open_page):
    view = open_page(four_seconds())
    expect(view.total).to_have_text("Total 4 s")
    view.drag(4, (1, BOTTOM), (1, 0.51))
    expect(view.total).to_have_text("500 ms of 4 s (12.50%)")
    expect(view.frames).to_have_count(4)
    expect(view.frame("middle")).to_be_visible()
    view.drag(4, (1, 0.51), (2, BOTTOM))
    expect(view.total).to_have_text("1.5 s of 4 s (37.50%)")
    view.press("Clear selection")
    expect(view.frame("early")).to_be_visible()


def test_type_thread_and_count_choose_the_samples(open_page):
    view = open_page(four_seconds())
    view.page.get_by_label("Thread", exact=True).select_option(label="worker #2")
    expect(view.total).to_have_text("2 s of 4 s (50.00%)")
    expect(view.frame("early")).to_have_count(0)
    view.press("page-faults")
    expect(view.total).to_have_text("0 of 7 (0.00%)")
    view.choose("Thread", "All threads")
    expect(view.total).to_have_text("Total 7")
    view.page.get_by_label("Count samples").check()
    expect(view.total).to_have_text("Total 1 sample")
    view.drag(4, (3, TOP), (3, BOTTOM))
    expect(view.page.get_by_text("No samples here")).to_be_visible()
    view.press("cpu")
    expect(view.total).to_have_text("100 samples of 400 samples (25.00%)")


def test_search_counts_a_stack_once_and_finds_frames_too_narrow_to_draw(open_page):
    view = open_page("main;walk;walk 30000\nmain;A$1.run[ 69999\nmain;rare;needle 1\n")
    expect(view.heat).to_be_hidden()
    view.choose("Frames", "All frames")
    for query, share in [("WALK", "30.00%"), ("A$1.run[", "70.00%"), ("^(walk|main)$", "100.00%")]:
        view.search.fill(query)
        expect(view.matched).to_contain_text(share)
    expect(view.frame("main")).to_have_attribute("fill", "var(--match)")
    expect(view.frame("needle")).to_have_count(0)
    view.search.fill("needle")
    view.search.press("Enter")
    expect(view.frame("needle")).to_be_visible()
    expect(view.frame("walk")).to_have_count(0)
    view.press("Reset zoom")
    expect(view.frame("walk")).to_have_count(2)


def test_a_click_zooms_and_leaves_first_merges_callees(open_page):
    view = open_page(four_seconds())
    view.frame("middle").click()
    expect(view.frame("late")).to_have_count(0)
    view.frame("all").click()
    expect(view.frame("leaf")).to_have_count(3)
    view.page.get_by_label("Leaves first").check()
    expect(view.frame("main")).to_have_count(3)
    view.frame("leaf").hover()
    expect(view.details).to_contain_text("4 s · 100.00%")


def test_the_keyboard_alone_selects_zooms_and_searches(open_page):
    view = open_page(four_seconds())
    keys = view.page.keyboard
    view.heat.press("ArrowRight")
    view.heat.press("Shift+End")
    expect(view.total).to_have_text("3 s of 4 s (75.00%)")
    keys.press("Escape")
    view.page.get_by_label("Flame graph").focus()
    for key in ["ArrowDown", "ArrowDown", "ArrowLeft", "Enter"]:
        keys.press(key)
    expect(view.details).to_contain_text("early")
    expect(view.frame("late")).to_have_count(0)
    keys.press("/")
    keys.type("late")
    expect(view.matched).to_contain_text("50.00%")


def test_frames_take_the_colour_of_their_kind_in_light_and_dark(open_page):
    view = open_page("a_[0];b_[i];c_[k] 1\na_[j] 3\n")
    view.frame("a").hover()
    expect(view.details).to_contain_text("25.00% interpreted, 75.00% compiled")
    seen = set()
    for scheme in ["light", "dark"]:
        view.page.emulate_media(color_scheme=scheme)
        for name, kind in [("a", "compiled"), ("b", "inlined"), ("c", "kernel")]:
            swatch = view.page.locator(".legend li", has_text=kind).locator("i")
            colour = swatch.evaluate("swatch => getComputedStyle(swatch).backgroundColor")
            expect(view.frame(name)).to_have_css("fill", colour)
            seen.add(colour)
    assert len(seen) == 6


def test_a_very_deep_stack_is_drawn_in_parts(open_page):
    view = open_page(";".join(f"f{depth}" for depth in range(20000)) + " 1\n")
    expect(view.frames).to_have_count(1000)
    view.search.fill("f19999")
    view.search.press("Enter")
    expect(view.frame("f19999")).to_be_in_viewport()


@pytest.mark.release_build
def test_a_million_samples_over_hours_stay_usable(open_page):
    choose = random.Random(1)
    stacks = [[f"f{choose.randrange(3 + depth)}" for depth in range(9)] for _ in range(50000)]
    tails = [perf_sample(0, stack).split(":", 1)[1] for stack in stacks]
    # 10,000 s from the start of a minute, so 334 columns of 30 s.
    view = open_page("".join(f"j 1 {1200 + i / 100:.2f}:{tails[i % 50000]}" for i in range(1_000_000)))
    view.page.get_by_label("Count samples").check()
    expect(view.total).to_have_text("Total 1,000,000 samples")
    assert 100 < view.frames.count() <= 3000
    view.drag(334, (100, 0.005), (101, 0.995))
    expect(view.total).to_contain_text("6,000 samples of")
    view.press("Zoom to selection")
    expect(view.page.locator(".heat-scale")).to_contain_text("2 samples per 20 ms cell")
    view.search.fill("f10")
    expect(view.matched).to_have_text(re.compile(r"Matched \d"))


def collapsed_count(profgate, data, *options):
    run = profgate("convert", "-", "--format", "collapsed", "--count", *options, stdin=data)
    assert run.returncode == 0, run.stderr
    return sum(int(line.split()[-1]) for line in run.stdout.splitlines())


def test_each_type_of_a_recording_has_a_heat_map_and_the_total_of_convert(open_page, profgate, recording):
    data = recording("ap45-spans").data
    view = open_page(data)
    view.page.get_by_label("Count samples").check()
    types = view.page.locator("button[aria-pressed]").all_text_contents()
    assert {"cpu", "wall", "alloc"} <= set(types)
    for name in types:
        view.press(name)
        if name == "wall":
            view.page.get_by_label("Idle threads").check()
        expect(view.heat).to_be_visible()
        expect(view.total).to_contain_text(
            f"Total {collapsed_count(profgate, data, '--type', name):,} sample"
        )


def test_a_selection_splits_batched_wall_samples_as_from_and_to_do(open_page, profgate, recording):
    data = recording("ap45-spans").data
    view = open_page(data)
    view.press("wall")
    view.page.get_by_label("Idle threads").check()
    view.page.get_by_label("Count samples").check()
    view.drag(1, (0, 0.7), (1, 0.3))
    day = view.page.locator("header span").inner_text().split()[0]
    start, end = re.findall(r"\d\d:\d\d:\d\d\.\d+", view.page.locator(".heat-status").first.inner_text())[:2]
    count = collapsed_count(
        profgate, data, "--type", "wall", "--from", f"{day}T{start}Z", "--to", f"{day}T{end}Z"
    )
    expect(view.total).to_have_text(re.compile(f"^{count:,} samples of"))


def test_a_lower_bound_has_a_notice_and_a_whole_profile_has_none(open_page, tmp_path):
    (tmp_path / "lock").write_bytes(marked_pprof())
    page = open_page(pyroscope_wire.pprof({"cpu:nanoseconds": 7}), tmp_path / "lock").page
    notice = page.get_by_text("is a lower bound")

    page.get_by_role("button", name="lock", exact=True).click()
    expect(notice).to_be_visible()
    expect(notice).to_contain_text(NOTICE)

    page.get_by_role("button", name="cpu", exact=True).click()
    expect(notice).to_be_hidden()


def test_a_recording_has_top_methods_your_code_curves_lanes_and_stripes(open_page):
    view = open_page(made_up_fleet.recording(10))
    expect(view.cells("Top methods", "Pricing.total")).to_have_text(["1 s", "1 s"])
    expect(view.frame("java.lang.Thread.run")).to_have_count(0)
    view.choose("Frames", "All frames")
    expect(view.cells("Top methods", "Pricing.total")).to_have_text(["400 ms", "1 s"])
    expect(view.page.locator(".curves output")).to_have_text(
        "1 JVM · 5 GC pauses, 25 ms in all · heap up to 200 MiB"
    )
    expect(view.page.locator(".curves path.afterGc")).to_have_attribute("d", re.compile(r"M.*L"))

    view.press(made_up_fleet.POOL)
    expect(view.total).to_have_text("1 s of 2 s (50.00%)")
    expect(view.names("Threads")).to_have_text([f"{made_up_fleet.EXECUTOR}-1 #1001"])
    expect(view.frame("shop.Timer.tick")).to_have_count(0)

    view.choose("Thread", "All threads")
    view.page.get_by_label("Pick a stripe").check()
    view.drag(10, (0, 0.21), (4, 0.29))
    expect(view.total).to_have_text("500 ms of 2 s (25.00%)")
    expect(view.frame("shop.Pricing.total")).to_have_count(0)


def test_idle_threads_are_hidden_as_the_viewer_hides_them(open_page, recording):
    view = open_page(recording("ap45-spans").data)
    view.press("wall")
    note = view.page.get_by_text("Idle threads are hidden")
    expect(note).to_be_visible()
    view.search.fill("Reference.waitForReferencePendingList")
    expect(view.matched).to_have_text("No match")
    view.page.get_by_label("Idle threads").check()
    expect(note).to_be_hidden()
    expect(view.matched).to_contain_text("Matched")
