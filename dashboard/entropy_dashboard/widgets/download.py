"""A download button that sends the file over the widget channel, because Voilà serves no files."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from entropy_core.io.guard import FAILED_RUN_TAG
from entropy_dashboard.widgets.assets import read_asset


class DownloadButton(anywidget.AnyWidget):
    """On a click, saves the text or bytes from `get_contents` under `name`, unless it returns None."""

    _esm = read_asset("download.js")
    name = traitlets.Unicode().tag(sync=True)
    disabled = traitlets.Bool(True).tag(sync=True)

    def __init__(self, name: str, get_contents: Callable[[], str | bytes | None]) -> None:
        super().__init__(name=name)
        self._get_contents, self._usual_name = get_contents, name
        self.on_msg(self._on_message)

    def mark_as_failed(self, has_failed: bool) -> None:
        """Put the command line's tag for a run that has not converged into the name, or remove it."""
        self.name = self._usual_name.replace(".", f".{FAILED_RUN_TAG}.", int(has_failed))

    def _on_message(self, _: Any, message: dict[str, Any], __: Any) -> None:
        if (contents := self._get_contents()) is not None:
            self.send(message, [contents.encode() if isinstance(contents, str) else contents])
