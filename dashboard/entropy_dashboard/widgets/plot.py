"""A plotly figure that can be redrawn several times a second."""

from importlib.resources import files
from typing import Any

import anywidget
import traitlets

from entropy_core.plotting.serialization import serialize_figure
from entropy_core.plotting.style import Figure
from entropy_dashboard.cards.figure_heading import render_figure_heading
from entropy_dashboard.widgets.assets import read_asset


class PlotWidget(anywidget.AnyWidget):
    """Sends the latest figure once the browser acknowledges the previous one. plotly.js is sent once per page."""

    _esm = read_asset("plot.js")
    name = traitlets.Unicode().tag(sync=True)
    """The file name of an exported image."""
    caption = traitlets.Unicode().tag(sync=True)
    """Plain text that names the displayed run in an exported image."""
    heading = traitlets.Unicode().tag(sync=True)
    """The title, subtitle and legend as markup. The figure shows its own only in an exported image."""
    spec = traitlets.Unicode().tag(sync=True)

    def __init__(self, name: str, figure: Figure) -> None:
        super().__init__(name=name, spec=serialize_figure(figure), heading=render_figure_heading(figure))
        self.figure = figure
        self._is_render_pending = False
        self.add_class("el-plot-box")
        self.on_msg(self._on_message)

    def set_figure(self, figure: Figure) -> None:
        self.figure = figure
        if not self._is_render_pending and (spec := serialize_figure(figure)) != self.spec:
            self._is_render_pending = True
            with self.hold_sync():
                self.spec, self.heading = spec, render_figure_heading(figure)

    def _on_message(self, _: Any, message: dict[str, Any], __: Any) -> None:
        if message["kind"] == "library":
            self.send({}, [files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()])
        else:
            self._is_render_pending = False
            self.set_figure(self.figure)
