"""Takes a picture of each of the viewer's views, in light and dark, on data from the real shop.

Usage: screenshots.py OUTPUT_FOLDER
"""

import contextlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from support.browser import ViewerPage, launch_chromium, strict_page
from support.stocked_viewer import record_shop


def tour(view: ViewerPage) -> dict[str, Callable[[], object]]:
    """Each view's name, and the step that leads to it from the one before."""
    return {
        "requests": lambda: None,
        "waterfall": lambda: view.span("GET /checkout").click(),
        "span": lambda: view.span("Fraud#review").click(),
        "profile": lambda: view.follow("Profile"),
        "slow-requests": lambda: view.follow("Compare"),
        "two-ranges": lambda: view.press("Two time ranges"),
        "two-versions": lambda: view.press("Two versions"),
        "status": lambda: view.follow("Status"),
    }


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.ExitStack() as cleanup:
        url = record_shop(folder / "gateway", cleanup.callback).url("viewer")
        browser = cleanup.enter_context(launch_chromium())
        for scheme in ("light", "dark"):
            with strict_page(browser, url, color_scheme=scheme) as page:
                for name, step in tour(ViewerPage(page)).items():
                    step()
                    page.mouse.move(0, 0)
                    page.wait_for_timeout(1000)  # Heat maps and curves come after the rest.
                    page.wait_for_selector("main[aria-busy=false]")
                    page.screenshot(path=folder / f"{name}-{scheme}.png")
    print(f"The pictures are in {folder}")


if __name__ == "__main__":
    main()
