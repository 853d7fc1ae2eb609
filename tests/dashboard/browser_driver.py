"""Helpers that start a server and drive Chromium, for the tests and the benchmarks."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
LAUNCHER_COMMAND = [sys.executable, "-c", "from entropy_dashboard.launcher import main; main()"]
VOILA_COMMAND = [sys.executable, "-m", "voila"]
TOKEN = "test"
TIMEOUT_SECONDS = 90
"""Long enough for compilation with an empty numba cache."""
NO_BACKGROUND_NETWORK_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
LOCALHOST_ONLY_FLAG = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"
LOCAL_URL_PREFIXES = ("http://localhost:", "blob:", "data:")
FIND_CLIPPED_TEXT = """root => {
  const contains = (outer, inner) =>
    ["left", "top"].every((side) => inner[side] >= outer[side] - 2) &&
    ["right", "bottom"].every((side) => inner[side] <= outer[side] + 2);
  const isClipped = (text) => {
    const card = text.closest(".el-plot-frame, .el-plot-box, .el-card, .el-header");
    if (!card || text.closest(".el-scroll, .el-run-items, .el-form")) return text.scrollWidth > text.clientWidth + 1;
    return !contains(card.getBoundingClientRect(), text.getBoundingClientRect());
  };
  const isShown = (element) => element.checkVisibility() && element.textContent.trim();
  const texts = [...root.querySelectorAll("p, h2, h3, dd, td, button, label i, .el-box, svg text")];
  return texts.filter((text) => isShown(text) && isClipped(text)).map((text) => text.textContent);
}"""
"""Lists the text that leaves its card."""

expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def wait_until(condition, timeout=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.05)


@contextmanager
def serve_app(command, directory, log_path=None, open_browser=False, **environment):
    """Start a server in `directory`, and yield its URL. Its token is `TOKEN`, unless JUPYTER_TOKEN is given."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with log_path.open("w+") if log_path else tempfile.TemporaryFile("w+") as log:
        env = {**os.environ, "JUPYTER_TOKEN": TOKEN, **{name: str(value) for name, value in environment.items()}}
        arguments = [*map(str, command), *["--no-browser"] * (not open_browser), f"--port={port}"]
        process = subprocess.Popen(arguments, cwd=directory, env=env, stdout=log, stderr=log)

        def is_listening():
            assert process.poll() is None, f"the server exited: {log.seek(0) or log.read()}"
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(is_listening)
            yield f"http://localhost:{port}"
        finally:
            process.terminate()
            process.wait(60)


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=[*NO_BACKGROUND_NETWORK_FLAGS, LOCALHOST_ONLY_FLAG, "--disable-gpu"]
        )
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """A page object for the dashboard. Locators cover only the visible panel."""

    def __init__(self, browser, address, width=1366, height=768):
        self.context = browser.new_context(viewport={"width": width, "height": height})
        self.page = self.context.new_page()
        self.page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        self.errors, self.external_requests, self.accepts_dialogs = [], [], True
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on(
            "request",
            lambda request: request.url.startswith(LOCAL_URL_PREFIXES) or self.external_requests.append(request.url),
        )
        self.page.on("dialog", lambda dialog: dialog.accept() if self.accepts_dialogs else dialog.dismiss())
        self.panel = self.page.locator(".el-panel:not(.el-hidden)")
        self.status, self.answer = self.panel.locator(".el-phase"), self.panel.locator(".el-answer")
        self.banner = self.panel.get_by_role("alert")
        self.page.goto(address if "?" in address or address.startswith("file:") else f"{address}?token={TOKEN}")

    def close_page(self):
        self.page.goto("about:blank")  # like closing the tab, this makes Voilà shut down the kernel
        self.page.wait_for_timeout(300)
        self.context.close()

    def select_view(self, name):
        self.page.locator(".el-tabs").get_by_role("button", name=name).click()
        expect(self.panel).to_have_class([re.compile(f"el-view-{name.split()[0]}")])

    def get_button(self, label):
        return self.panel.get_by_role("button", name=label, exact=True)

    def get_field(self, name):
        """Return the input whose label, or whose displayed keyword, is `name`."""
        label = self.page.locator(f"b:text-is('{name}'), code:text-is('{name}')")
        control = self.panel.locator(".el-control:not(.el-hidden, .el-hidden *)", has=label)
        return control.locator("input, select, textarea")

    def set_fields(self, **values):
        for name, value in values.items():
            field = self.get_field(name)
            if field.evaluate("element => !!element.closest('.el-accordion')") and not field.is_visible():
                self.panel.locator(".el-accordion .jupyter-widget-Collapse-header").click()
            if field.evaluate("element => element.tagName") == "SELECT":
                field.select_option(value=value)
            else:
                field.fill(str(value))
                field.blur()

    def upload_file(self, name, file):
        row = self.panel.locator(".el-file", has=self.page.locator(f"b:text-is('{name}')"))
        row.locator("input[type=file]").set_input_files(file)

    def download_file(self, name):
        with self.page.expect_download() as download_info:
            self.get_button(f"↓ {name}").click()
        return Path(download_info.value.path()).read_text()

    def run_to_completion(self, button="Run"):
        """Click `button`, and wait for a new row in the run history."""
        rows = self.panel.locator(".el-history tbody tr:not(.el-attempt)")
        row_count = rows.count()
        self.get_button(button).click()
        expect(rows).to_have_count(row_count + 1)
        expect(self.status).to_have_text("Done")

    def list_clipped_text(self):
        return self.page.locator(".el-app").evaluate(FIND_CLIPPED_TEXT)

    def get_plot(self, name):
        return self.panel.locator(f".el-plot[data-name='{name}']")

    def get_traces(self, name):
        """Return the rendered traces of plot `name`, by legend name."""
        data = self.get_plot(name).evaluate("plot => JSON.stringify(plot.data ?? [])")
        return {trace.get("name", ""): trace for trace in json.loads(data)}

    def wait_for_trace(self, name, trace):
        wait_until(lambda: self.get_plot(name).count() and self.get_traces(name).get(trace, {}).get("x"))
