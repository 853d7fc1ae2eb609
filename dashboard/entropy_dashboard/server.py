"""The kernel spec manager that voila.json names, which adapts the Voilà server in whose process it runs."""

import asyncio
import sys
import threading
import webbrowser
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_server import DEFAULT_TEMPLATE_PATH_LIST
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from jupyter_server.utils import ensure_async

from entropy_dashboard.file_access import LAUNCH_DIRECTORY_VARIABLE

_GOING_AWAY_CLOSE_CODE = 1001
_RECONNECT_SECONDS = 5.0


class PageConnection(ZMQChannelsWebsocketConnection):
    """Shuts its kernel down once the page is left. A browser that closes a tab may not send the page's own request."""

    def disconnect(self) -> None:  # type: ignore[override]
        super().disconnect()
        if self.websocket_handler.close_code == _GOING_AWAY_CLOSE_CODE:
            self._shutdown_task = asyncio.ensure_future(self._shut_down_unused_kernel())

    async def _shut_down_unused_kernel(self) -> None:
        manager, kernel_id = self.multi_kernel_manager, self.kernel_id
        await asyncio.sleep(_RECONNECT_SECONDS)
        is_running = kernel_id in manager and not self.kernel_manager.shutting_down
        if is_running and not manager.kernel_model(kernel_id)["connections"]:
            await ensure_async(manager.shutdown_kernel(kernel_id))


class ServerKernelSpecManager(KernelSpecManager):
    """Provides only the server's interpreter, which has this package, and ignores the user's kernel specs."""

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        # Voilà has no setting for extra template or static directories, so they are added from this hook.
        template_directory = str(Path(__file__).with_name("static"))
        parent.template_paths.append(template_directory)
        DEFAULT_TEMPLATE_PATH_LIST.insert(0, template_directory)  # where Voilà searches for login.html
        parent.static_paths.append(str(files("plotly") / "package_data"))
        # The template that app.ipynb names is for Jupyter servers, and would replace these directories.
        parent.voila_configuration.allow_template_override = "NO"
        parent.kernel_websocket_connection_class = PageConnection
        parent.launch_browser = partial(_launch_browser, parent)

    def find_kernel_specs(self) -> dict[str, str]:
        return {"python3": ""}

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(
            argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
            display_name="Python 3",
            language="python",
            # A kernel starts in its notebook's directory, not the server's. Jupyter expands any $ in these values.
            env={LAUNCH_DIRECTORY_VARIABLE: str(Path.cwd()).replace("$", "$$")},
        )


def _launch_browser(server: Any) -> None:
    """Replace `Voila.launch_browser`, which omits the token, so that the browser would show a login form."""
    try:
        browser = webbrowser.get(server.browser or None)
    except webbrowser.Error:
        server.log.warning("No web browser was found. Open the address above.")
        return
    # Other users can read a browser's arguments, so the token goes into a file in the server's private directory.
    url = escape(f"{server.connection_url}?{urlencode({'token': server.identity_provider.token})}")
    path = Path(server.connection_dir, "open.html").absolute()
    path.write_text(
        f'<!doctype html><meta http-equiv="refresh" content="0;url={url}"><a href="{url}">Open Entropy Lab</a>',
        encoding="utf-8",
    )
    threading.Thread(target=browser.open, args=(path.as_uri(), server.webbrowser_open_new), daemon=True).start()
