"""`entropy-dashboard`: Voilà, on loopback and behind a token, with the settings of voila.json."""

import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

APP_SOURCE = "from entropy_dashboard import App\n\nApp()"
SETTINGS: dict[str, dict[str, Any]] = {
    "Voila": {
        "ip": "localhost",
        # Loopback is open to every user of the machine.
        "auto_token": True,
        # Voilà otherwise accepts any Host header, which would allow DNS rebinding.
        "tornado_settings": {"allow_remote_access": False},
    },
    "VoilaConfiguration": {
        "kernel_spec_manager_class": "entropy_dashboard.server.ServerKernelSpecManager",
        "extension_allowlist": [
            "@jupyter-widgets/jupyterlab-manager",
            "@voila-dashboards/widgets-manager8",
            "anywidget",
        ],
        "file_allowlist": [],
    },
    "VoilaExporter": {"template_file": "offline.html.j2"},
    # Shut down the kernel of a browser that disconnects without closing its tab.
    "MappingKernelManager": {"cull_idle_timeout": 600, "cull_interval": 60},
}


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]})
@click.option("--port", type=click.IntRange(1, 65535), default=8866, help="If it is in use, the next is tried.")
@click.option("--no-browser", is_flag=True, help="Only print the address, with its token.")
@click.option("--public-url", metavar="URL", help="The address of a reverse proxy.")
@click.argument("voila_options", nargs=-1, type=click.UNPROCESSED)
def main(port: int, no_browser: bool, public_url: str | None, voila_options: tuple[str, ...]) -> None:
    """Open the dashboard. It can read the files under the current directory.

    The page requires the token in the printed address. To choose the token, set JUPYTER_TOKEN. Other options are
    passed to Voilà.
    """
    settings = SETTINGS | {"Voila": _build_proxy_settings(public_url)} if public_url else SETTINGS

    import nbformat
    from traitlets.config import Config
    from voila.app import Voila

    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(APP_SOURCE)], metadata={"title": "Entropy Lab"}
    )
    with tempfile.TemporaryDirectory(prefix="entropy-dashboard-") as directory:
        nbformat.write(notebook, path := Path(directory, "app.ipynb"))
        arguments = [str(path), f"--port={port}", *["--no-browser"] * no_browser, *voila_options]
        Voila.launch_instance(arguments, config=Config(settings))


def _build_proxy_settings(public_url: str) -> dict[str, Any]:
    """Accept one more Host header, and serve under the path of `public_url`."""
    if not re.fullmatch(r"https?://[\w.-]+(:[0-9]+)?(/[\w.~-]+)*/?", public_url, re.ASCII):
        raise click.BadParameter("It must look like https://HOST/PREFIX/.", param_hint="--public-url")
    url = urlsplit(public_url.rstrip("/") + "/")
    return SETTINGS["Voila"] | {
        "base_url": url.path,
        "custom_display_url": url.geturl(),
        "tornado_settings": {"allow_remote_access": False, "local_hostnames": ["localhost", url.hostname]},
    }
