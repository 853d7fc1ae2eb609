"""Figures of the entropy from torsion angles: its parts, the correlation in time, and each angle's basins."""

import html

import numpy as np

from entropy_core.estimators.angles.result import AngleEntropy
from entropy_core.plotting.style import (
    MUTED_COLOR,
    SERIES_COLORS,
    Figure,
    build_annotation,
    build_axis,
    build_error_bars,
    build_figure,
    build_line_trace,
    build_marker_trace,
)
from entropy_core.units import PER_NAT

_MAX_LABELLED_ANGLES, _MAX_LABEL_LENGTH = 12, 13


def plot_entropy_parts(result: AngleEntropy, unit: str = "nats") -> Figure:
    """Plot the two parts, their total, and the sum of one-angle entropies. A missing value shows its range."""
    rows = [
        ("Basin states", result.basin_entropy, result.basin_error, result.basin_interval),
        ("Within basins", result.within_entropy, result.within_error, None),
        ("Total", result.entropy, result.error, None),
        ("Sum of one-angle S", result.one_angle_sum, 0.0, None),
    ]
    scale, traces, labels = PER_NAT[unit], [], []
    for index, (name, entropy, error, interval) in enumerate(rows):
        color, text = SERIES_COLORS[index] if index < 3 else MUTED_COLOR, "unknown"
        if entropy is not None and error is not None:
            bar = {"type": "bar", "orientation": "h", "name": name, "x": [entropy * scale], "y": [index], "width": 0.6}
            errors = {"error_x": build_error_bars([error * scale], "black")} if error else {}
            traces.append(bar | errors | {"marker": {"color": color}, "hoverinfo": "x"})
            text = f"{entropy * scale:.2f}"
        elif name == "Total" and result.upper_bound is not None:
            bound = [result.upper_bound * scale]
            traces.append(build_marker_trace("Upper bound", bound, [index], color, symbol="triangle-left"))
            text = result.format_value(unit).removesuffix(unit)
        elif interval:
            traces.append(build_line_trace(name, np.array(interval) * scale, [index] * 2, color, 6))
            text = interval.format_value(unit).removesuffix(unit)
        labels.append(build_annotation(text, 1, index, yref="y", xanchor="left", xshift=6))
    return build_figure(
        "The parts of the entropy",
        "The one-angle sum exceeds the total by the coupling between angles.",
        traces,
        build_axis(f"S ({unit})", zeroline=True),
        build_axis("", range=[3.5, -0.5], tickvals=[0, 1, 2, 3], ticktext=[row[0] for row in rows]),
        annotations=labels,
        showlegend=False,
        margin={"l": 130, "r": 100, "t": 54, "b": 42},
    )


def plot_autocorrelations(result: AngleEntropy) -> Figure:
    """Plot the largest autocorrelation of any angle against the lag, and mark the stride."""
    lags, correlations = np.vstack([[0, 1], result.autocorrelations]).T
    curve = build_marker_trace("autocorrelation", lags, correlations, SERIES_COLORS[0]) | {"mode": "lines+markers"}
    return build_figure(
        "Correlation in time",
        f"One frame in {result.stride:,} is used." if result.stride > 1 else "Successive frames are independent.",
        [curve, build_line_trace("stride", [result.stride] * 2, [0, 1], MUTED_COLOR, 1.5, "dot")],
        build_axis("lag (frames)", **({"dtick": 1} if result.stride < 6 else {})),
        build_axis("autocorrelation"),
    )


def _shorten_name(name: str) -> str:
    """Keep both ends, since the names of a table often differ only at one of them."""
    half_length = _MAX_LABEL_LENGTH // 2
    return name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:half_length]}…{name[-half_length:]}"


def plot_angle_densities(result: AngleEntropy) -> Figure:
    """Plot each angle's density as a row of a heat map, with its basin boundaries."""
    densities = np.array([np.sqrt(angle.density / angle.density.max()) for angle in result.angles])
    heat_map = {"type": "heatmap", "z": densities.round(3).tolist(), "x0": -179.5, "dx": 1, "hoverinfo": "x"}
    heat_map |= {"colorscale": [[0, "white"], [1, SERIES_COLORS[0]]], "zmin": 0, "showscale": False}
    boundaries = [
        (np.degrees(boundary), index)
        for index, angle in enumerate(result.angles)
        for boundary in angle.boundaries
        if angle.boundaries.size > 1
    ]
    positions, rows = np.reshape(boundaries, (-1, 2)).T
    markers = build_marker_trace("boundaries", positions, rows, SERIES_COLORS[1], symbol="line-ns-open")
    indices = list(range(0, len(densities), -(-len(densities) // _MAX_LABELLED_ANGLES)))
    names = [html.escape(_shorten_name(result.angles[index].name), quote=False) for index in indices]
    return build_figure(
        "Basins of each angle",
        "Darker is more probable. Ticks mark the boundaries.",
        [heat_map, markers],
        build_axis("angle (degrees)", range=[-180, 180], dtick=60),
        build_axis("", range=[len(densities) - 0.5, -0.5], tickvals=indices, ticktext=names),
        showlegend=False,
        margin={"l": 104, "r": 20, "t": 54, "b": 42},
    )
