"""The kernel spec manager that voila.json names. It runs in the Voilà server process."""

import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager

from entropy_dashboard.file_access import LAUNCH_DIRECTORY_VARIABLE


class ServerKernelSpecManager(KernelSpecManager):
    """Provides only the server's interpreter, which has this package, and ignores the user's kernel specs."""

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        # Voilà has no setting for extra template or static directories, so they are added from this hook.
        parent.template_paths.append(str(Path(__file__).with_name("static")))
        parent.static_paths.append(str(files("plotly") / "package_data"))
        # The template that app.ipynb names is for Jupyter servers, and would replace these directories.
        parent.voila_configuration.allow_template_override = "NO"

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
