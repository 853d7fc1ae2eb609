"""Figures of a tuning sweep: the error, the bias and the cost against the varied setting."""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.plotting.style import (
    METHOD_COLORS,
    MUTED_COLOR,
    SERIES_COLORS,
    Figure,
    PlotTrace,
    build_axis,
    build_exact_trace,
    build_figure,
    build_line_trace,
    build_marker_trace,
    to_rgba,
)
from entropy_core.tuning.result import Tuning
from entropy_core.units import PER_NAT

_COLOR, _FAILURE_COLOR, _BEST_COLOR = METHOD_COLORS["theta"], SERIES_COLORS[1], SERIES_COLORS[4]


def plot_tuning_error(tuning: Tuning, unit: str = "nats") -> Figure:
    """Plot the standard error of one run."""
    scale = PER_NAT[unit]
    traces = _build_point_traces(tuning, [point.error * scale for point in tuning.points])
    subtitle = "The standard error of one run. More effort always lowers it."
    if not tuning.is_fixed_effort:
        subtitle = "Each run adds sweeps until its standard error is below the tolerance."
        tolerance = [tuning.settings.tolerance * scale] * 2
        traces.insert(0, build_line_trace("tolerance", _get_x_range(tuning), tolerance, MUTED_COLOR, 1.5, "dot"))
    return _build_tuning_figure(tuning, "Error", subtitle, traces, _build_size_axis(f"standard error ({unit})", traces))


def plot_tuning_bias(tuning: Tuning, unit: str = "nats") -> Figure:
    """Plot the mean estimate minus the exact entropy or, if that is unknown, the mean of the converged estimates."""
    scale, points = PER_NAT[unit], tuning.points
    errors = [2 * point.error / math.sqrt(point.repeats) * scale for point in points]
    subtitle = "Each point is the mean of the repeats, ± 2 standard errors."
    if tuning.exact_entropy is None:
        traces = _build_point_traces(tuning, [point.entropy * scale for point in points], errors)
        return _build_tuning_figure(tuning, "Entropy (no exact value)", subtitle, traces, build_axis(f"S ({unit})"))
    traces = _build_point_traces(tuning, [point.bias * scale for point in points], errors)
    axis = build_axis(f"estimate − exact ({unit})")
    if limits := [abs(p.bias) * scale + error for p, error in zip(points, errors, strict=True) if not p.problem]:
        # The error bar of a failed run can be many times longer than the others.
        limit = 1.15 * max(*limits, *(abs(point.bias) * scale for point in points if math.isfinite(point.bias)))
        axis["range"] = [-limit, limit]
    return _build_tuning_figure(tuning, "Bias", subtitle, [build_exact_trace(_get_x_range(tuning), 0), *traces], axis)


def plot_tuning_cost(tuning: Tuning, unit: str = "nats") -> Figure:
    """Plot the site updates of one run. `unit` has no effect, and gives the three figures one signature."""
    traces = _build_point_traces(tuning, [point.site_updates for point in tuning.points])
    subtitle = "The site updates of one run are the same on every machine."
    axis = _build_size_axis("site updates", traces) | {"tickformat": "~s"}
    return _build_tuning_figure(tuning, "Cost", subtitle, traces, axis)


TUNING_PLOTS = {"error": plot_tuning_error, "bias": plot_tuning_bias, "cost": plot_tuning_cost}


def _build_point_traces(tuning: Tuning, y: Sequence[float], errors: Sequence[float] | None = None) -> list[PlotTrace]:
    values, heights = np.array([point.value for point in tuning.points]), np.array(y, float)
    is_excluded = np.array([bool(point.problem) for point in tuning.points], bool)
    is_best = np.array([point is tuning.best for point in tuning.points], bool)

    def build_markers(name: str, mask: np.ndarray, color: str, **marker: object) -> PlotTrace:
        bars = None if errors is None else np.array(errors, float)[mask]
        return build_marker_trace(name, values[mask], heights[mask], color, bars, **marker)

    best_marker: dict = {"symbol": "star", "size": 17, "line": {"color": METHOD_COLORS["exact"], "width": 1}}
    return [
        build_line_trace("", values, heights, to_rgba(_COLOR, 0.4), 1.5, hoverinfo="skip"),
        build_markers("usable", ~is_excluded, _COLOR),
        build_markers("excluded", is_excluded, _FAILURE_COLOR, symbol="x", size=9),
        build_marker_trace("best", values[is_best], heights[is_best], _BEST_COLOR, **best_marker),
    ]


def _build_size_axis(title: str, traces: list[PlotTrace]) -> dict:
    """Return an axis from 0, or a logarithmic one if the values span more than a factor of 20."""
    values = [value for trace in traces for value in trace["y"] if value]
    if values and max(values) > 20 * min(values):
        return build_axis(f"{title}, log scale", type="log", dtick=1)
    return build_axis(title, range=[0, 1.12 * max(values, default=1)], showticklabels=bool(values))


def _get_x_range(tuning: Tuning) -> list[float]:
    return [tuning.values[0] / 1.3, tuning.values[-1] * 1.3]


def _build_tuning_figure(tuning: Tuning, title: str, subtitle: str, traces: list[PlotTrace], yaxis: dict) -> Figure:
    ticks = {"tickvals": list(tuning.values), "ticktext": [f"{value:g}" for value in tuning.values]}
    xaxis = build_axis(tuning.setting, type="log", range=np.log10(_get_x_range(tuning)).tolist(), **ticks)
    return build_figure(title, subtitle, traces, xaxis, yaxis)
