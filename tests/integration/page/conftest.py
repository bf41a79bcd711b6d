"""Opens what `convert --format html` writes, and the viewer, in headless Chromium.
A file's tests share one browser and one tab, and all share one stocked gateway."""

import contextlib

import pytest

from support.browser import StrictTab, ViewerPage, launch_chromium
from support.made_up_fleet import Fleet


@pytest.fixture(scope="module")
def tab():
    with launch_chromium() as browser:
        yield StrictTab(browser)


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("fleet"))) as started:
        started.stock()
        yield started


@pytest.fixture
def open_page(tab, profgate, tmp_path):
    """open_page(TEXT_OR_BYTES, *convert_options)"""

    def open_converted(content, *options):
        source, html = tmp_path / "input", tmp_path / "page.html"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        run = profgate("convert", source, "--format", "html", "-o", html, *options)
        assert run.returncode == 0, run.stderr
        return ViewerPage(tab.open(html.as_uri()))

    yield open_converted
    tab.finish()


@pytest.fixture
def open_viewer(tab, cleanup):
    """open_viewer(gate, "#/status"). It ends before the gateways, since it asks for their `cleanup`."""
    expected_faults = ["(?!)"]

    def open_at(gate, fragment="", expected="(?!)", **size):
        expected_faults.append(expected)
        url = gate if isinstance(gate, str) else gate.url("viewer")
        view = ViewerPage(tab.open(f"{url}/", fragment, **size))
        view.settle()
        return view

    yield open_at
    tab.finish("|".join(expected_faults))


@pytest.fixture
def visit(fleet, open_viewer):
    """visit("#/status") opens the stocked gateway's viewer."""
    return lambda fragment="", **options: open_viewer(fleet, fragment, **options)
