"""The page-level setup that every panel requires."""

from collections.abc import Callable

import anywidget

from entropy_dashboard.widgets.assets import read_asset


class PageSetup(anywidget.AnyWidget):
    """An invisible widget that loads a panel's style sheet and scripts, and reports its events to `on_event`.

    The event is "ready" when the browser first renders the panel, or the `data-action` of a clicked element. Voilà
    drops kernel messages while the page is loading, so nothing should be rendered before "ready".
    """

    _esm = read_asset("help.js") + read_asset("page.js")
    _css = read_asset("page.css")

    def __init__(self, on_event: Callable[[str], object]) -> None:
        super().__init__()
        self.add_class("el-page")
        self.on_msg(lambda _, message, __: on_event(str(message["event"])))

    def scroll_to_error(self) -> None:
        self.send({"kind": "error"})
