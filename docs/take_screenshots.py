"""Retake the dashboard's screenshot for the docs, or review every view. It needs `chromium` on PATH.

python docs/take_screenshots.py                       writes docs/screenshot.png
python docs/take_screenshots.py DIRECTORY [VIEW...]   writes the views there, before and after a run, at two widths

Text that is cut off is listed, and gives exit status 1.
"""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "dashboard"))

from browser_driver import LAUNCHER_COMMAND, Tab, expect, launch_chromium, serve_app

WIDTHS, HEIGHT = (1366, 1024), 768
VIEWS = ("Integration", "Tuning", "Analysis", "Family", "Polymers", "Comparison", "Your samples")
DRAWING_MILLISECONDS = 2500
RUN_TIMEOUT_MILLISECONDS = 600_000


def save_screenshot(tab: Tab, path: Path, width: int) -> bool:
    """Return whether all text is readable."""
    tab.page.set_viewport_size({"width": width, "height": HEIGHT})
    tab.page.mouse.move(0, 0)
    tab.page.wait_for_timeout(DRAWING_MILLISECONDS)
    tab.page.screenshot(path=path)
    clipped_texts = tab.list_clipped_text()
    print(path, *clipped_texts, sep="\n  cut off: ", flush=True)
    return not clipped_texts


def complete_run(tab: Tab) -> None:
    """Press Run, unless the view has started by itself, and wait for the end."""
    if tab.status.inner_text() == "Ready":
        tab.get_button("Run").click()
    expect(tab.status).to_have_text("Done", timeout=RUN_TIMEOUT_MILLISECONDS)


def save_views(tab: Tab, directory: Path, views: list[str]) -> list[bool]:
    outcomes = []
    for view in views or VIEWS:
        tab.select_view(view)
        for moment in ("before", "after"):
            if moment == "after":
                complete_run(tab)
            for width in WIDTHS:
                path = directory / f"{view.split()[-1].lower()}-{moment}-{width}.png"
                outcomes.append(save_screenshot(tab, path, width))
    return outcomes


def save_docs_screenshot(tab: Tab) -> list[bool]:
    for chain_count in (1024, 256):
        tab.set_fields(nchains=chain_count)
        tab.run_to_completion()
    return [save_screenshot(tab, Path(__file__).with_name("screenshot.png"), WIDTHS[0])]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as launch_directory,
        serve_app(LAUNCHER_COMMAND, launch_directory) as address,
        launch_chromium() as browser,
    ):
        tab = Tab(browser, address)
        tab.wait_for_trace("integrand", "exact")
        outcomes = save_views(tab, Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else save_docs_screenshot(tab)
        tab.close_page()
    sys.exit(not all(outcomes))
