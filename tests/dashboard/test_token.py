"""By default the page needs a token, which the printed address and the opened browser have."""

import re
import stat
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from dashboard.browser_driver import LAUNCHER_COMMAND, ROOT, VOILA_COMMAND, expect, serve_app, wait_until

KERNEL_PATH = "/api/kernels/0-0-0-0-0"
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def get_status(address, path, **headers):
    connection = HTTPConnection(urlsplit(address).netloc, timeout=30)
    connection.request("GET", path, headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("is_launcher", [True, False])
def test_only_the_printed_address_and_the_opened_browser_reach_the_page(browser, tmp_path, is_launcher):
    command, directory = (
        (LAUNCHER_COMMAND, tmp_path) if is_launcher else ([*VOILA_COMMAND, "dashboard/app.ipynb"], ROOT)
    )
    log_path, argument_path = tmp_path / "server.log", tmp_path / "browser_argument"
    environment = {"JUPYTER_TOKEN": "", "BROWSER": f"""sh -c 'echo "$0" > {argument_path}' %s"""}
    with serve_app(command, directory, log_path, open_browser=True, **environment) as address:
        wait_until(lambda: argument_path.exists() and argument_path.read_text())
        (token,) = re.findall(rf"{address}/\?token=(\w{{48}})\n", log_path.read_text())
        assert [get_status(address, path) for path in ("/", "/?token=wrong", KERNEL_PATH)] == [302, 302, 403]
        assert get_status(address, f"{KERNEL_PATH}/channels", **WEBSOCKET_HEADERS) == 403
        assert get_status(address, f"{KERNEL_PATH}?token={token}") == 404

        opened_url = argument_path.read_text().strip()
        assert token not in opened_url
        assert stat.S_IMODE(Path(url2pathname(urlsplit(opened_url).path)).parent.stat().st_mode) == 0o700
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(address)
            expect(page.get_by_label("Token", exact=True)).to_be_visible()
            if is_launcher:  # one kernel is enough, since both servers write the same file
                page.goto(opened_url, wait_until="commit")
                expect(page.locator(".el-tabs")).to_be_visible()
