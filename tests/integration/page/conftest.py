"""Opens what `convert --format html` writes, and the viewer, in headless Chromium."""

import pytest

from support.browser import ProfilePage, ViewerPage, launch_chromium, strict_page


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as started:
        yield started


@pytest.fixture
def open_page(browser, profgate, tmp_path, cleanup):
    """open_page(TEXT_OR_BYTES, *convert_options)"""

    def open_converted(content, *options, **browser_options):
        source, html = tmp_path / "input", tmp_path / "page.html"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        run = profgate("convert", source, "--format", "html", "-o", html, *options)
        assert run.returncode == 0, run.stderr
        page = cleanup.enter_context(strict_page(browser, html.as_uri(), **browser_options))
        return ProfilePage(page)

    return open_converted


@pytest.fixture
def open_viewer(browser, cleanup):
    """open_viewer(gate, "#/status")"""

    def open_at(gate, fragment="", **options):
        url = f"{gate.url('viewer')}/{fragment}"
        return ViewerPage(cleanup.enter_context(strict_page(browser, url, **options)))

    return open_at
