"""Colours, layout and trace builders shared by all figures.

A figure is plotly's dict form, which `plotly.graph_objects.Figure` accepts. Plotly's classes are avoided because they
validate every property while holding the GIL, which slows a concurrent run.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Figure: TypeAlias = dict[str, Any]
PlotTrace: TypeAlias = dict[str, Any]

TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1c2733", "#5b6775", "#e9edf2"
_BLUE, _VERMILION, _GREEN, _PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
_ORANGE, _SKY_BLUE = "#e69f00", "#56b4e9"
SERIES_COLORS = (_BLUE, _VERMILION, _GREEN, _PURPLE, _ORANGE, _SKY_BLUE, "#000000")
"""The colour-blind-safe palette of Okabe and Ito, for series that are not methods."""
METHOD_COLORS = {
    "exact": TEXT_COLOR,
    "theta": _BLUE,
    "forward": _SKY_BLUE,
    "reverse": "#332288",
    "anneal": _GREEN,
    "growth": _GREEN,
    "plug_in": "#777777",
    "miller_madow": "#a6a6a6",
    "ma": "#8c6d31",
    "nsb": _VERMILION,
    "grouping": _PURPLE,
    "auto_grouping": "#882255",
    "known_energies": _ORANGE,
}
"""The colour of each method, from the palettes of Okabe and Ito, and of Tol."""
_LEGEND = {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal", "font": {"size": 11}}


def to_rgba(color: str, opacity: float) -> str:
    """Convert a `#rrggbb` colour to a CSS `rgba()` value."""
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def build_axis(title: str, **overrides: Any) -> dict[str, Any]:
    frame = {"gridcolor": GRID_COLOR, "linecolor": "#b9c2cc", "zeroline": False, "automargin": False}
    return {"title": {"text": title, "standoff": 6, "font": {"size": 13}}, **frame, **overrides}


def build_figure(title: str, subtitle: str, traces: list[PlotTrace], xaxis: dict, yaxis: dict, **layout: Any) -> Figure:
    """Assemble a figure, with its legend above the plot area. Keywords in `layout` override the default layout.

    `layout.meta` repeats `title` and `subtitle` for the dashboard, which displays them as text that can wrap.
    """
    title_html = f'<b>{title}</b><br><span style="font-size:86%;color:{MUTED_COLOR}">{subtitle}&nbsp;</span>'
    has_legend = layout.get("showlegend", True) and any(trace.get("showlegend", True) for trace in traces)
    default_layout = {
        "title": {
            "text": title_html,
            "font": {"size": 14},
            "x": 0,
            "y": 1,
            "yanchor": "top",
            "pad": {"l": 12, "t": 22},
        },
        "meta": {"title": title, "subtitle": subtitle},
        "font": {"family": '-apple-system, "Segoe UI", Roboto, Arial, sans-serif', "size": 12, "color": TEXT_COLOR},
        "margin": {"l": 64, "r": 14, "t": 84 if has_legend else 54, "b": 42},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": True,
        "legend": _LEGEND,
        "hovermode": "closest",
    }
    return {"data": traces, "layout": {**default_layout, "xaxis": xaxis, "yaxis": yaxis, **layout}}


def build_placeholder_figure(title: str, message: str = "The plot appears here.") -> Figure:
    """Return a figure that has no data, and displays `message`."""
    hidden, margin = {"visible": False}, {"l": 14, "r": 14, "t": 54, "b": 42}
    return build_figure(title, "", [], hidden, hidden, annotations=[build_annotation(message)], margin=margin)


def build_annotation(text: str, x: float = 0.5, y: float = 0.5, **overrides: Any) -> dict[str, Any]:
    """Return a text label. By default, `x` and `y` are fractions of the plot area."""
    position = {"x": x, "y": y, "xref": "paper", "yref": "paper"}
    return {"text": text, **position, "showarrow": False, "font": {"color": MUTED_COLOR}, **overrides}


def build_line_trace(
    name: str, x: ArrayLike, y: ArrayLike, color: str, width: float = 2, dash: str = "solid", **overrides: Any
) -> PlotTrace:
    """Return a line. An empty `name` excludes it from the legend."""
    line = {"color": color, "width": width, "dash": dash}
    base = {"type": "scatter", "mode": "lines", "name": name, "showlegend": bool(name), "line": line}
    return {**base, "x": np.asarray(x).tolist(), "y": to_finite_list(y), **overrides}


def build_marker_trace(
    name: str, x: ArrayLike, y: ArrayLike, color: str, errors: ArrayLike | None = None, **marker: Any
) -> PlotTrace:
    trace = build_line_trace(name, x, y, color, mode="markers", marker={"color": color, "size": 8, **marker})
    return trace if errors is None else trace | {"error_y": build_error_bars(errors, color)}


def build_error_bars(errors: ArrayLike, color: str) -> dict[str, Any]:
    return {"array": to_finite_list(errors), "color": color, "thickness": 1.3, "width": 3}


def build_band_trace(
    name: str, x: ArrayLike, y: ArrayLike, half_width: ArrayLike, color: str, opacity: float = 0.25
) -> PlotTrace:
    """Return the filled region `y` ± `half_width`, omitting non-finite points."""
    x, y, half_width = np.broadcast_arrays(x, y, half_width)
    is_finite = np.isfinite(y) & np.isfinite(half_width)
    x, y, half_width = x[is_finite], y[is_finite], half_width[is_finite]
    outline = np.append(x, x[::-1]), np.append(y + half_width, (y - half_width)[::-1])
    return build_line_trace(
        name, *outline, color, 0, fill="toself", fillcolor=to_rgba(color, opacity), hoverinfo="skip"
    )


def build_exact_trace(x: ArrayLike, y: ArrayLike, name: str = "exact") -> PlotTrace:
    return build_line_trace(name, x, np.broadcast_to(y, np.shape(x)), METHOD_COLORS["exact"], 1.5, "dash")


def to_finite_list(values: ArrayLike) -> list[float | None]:
    """Convert `values` to a list with None, which plotly draws as a gap, for each non-finite value."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]
