"""The page-level setup that every panel requires."""

from collections.abc import Callable
from typing import Any

import anywidget

from entropy_dashboard.widgets.assets import read_asset


class PageSetup(anywidget.AnyWidget):
    """An invisible widget that loads the style sheet, and calls `on_ready` when the browser first renders it.

    It also reports a lost server, and makes accordions usable by keyboard.
    Voilà drops kernel messages while the page is loading, so nothing should be rendered before then.
    """

    _esm = read_asset("page.js")
    _css = read_asset("page.css")

    def __init__(self, on_ready: Callable[[], object]) -> None:
        super().__init__()
        self.add_class("el-page")
        self._on_ready: Callable[[], object] | None = on_ready
        self.on_msg(self._on_message)

    def scroll_to_error(self) -> None:
        self.send({"kind": "error"})

    def _on_message(self, *_: Any) -> None:
        on_ready, self._on_ready = self._on_ready, None
        if on_ready:
            on_ready()
