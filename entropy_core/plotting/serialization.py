"""Conversion of a figure to the JSON that plotly.js reads, or to HTML."""

import plotly.io
from plotly.io.json import to_json_plotly

from entropy_core.plotting.style import Figure


def serialize_figure(figure: Figure) -> str:
    """Return the JSON of `figure`, without validating its properties."""
    return to_json_plotly(figure)


def render_figure_html(figure: Figure, include_library: bool) -> str:
    """Return an HTML fragment that draws `figure`. The first on a page must include plotly.js."""
    options = {"include_plotlyjs": include_library, "config": {"displaylogo": False}, "default_height": "400px"}
    return plotly.io.to_html(figure, full_html=False, validate=False, **options)
