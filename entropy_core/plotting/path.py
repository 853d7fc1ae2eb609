"""Figures of the θ path: the integrand and its residual, the free energy, the work, and the search for theta_max."""

from collections.abc import Sequence

import numpy as np

from entropy_core.inference.exact_path import ExactPath
from entropy_core.plotting.style import (
    METHOD_COLORS,
    MUTED_COLOR,
    Figure,
    PlotTrace,
    build_annotation,
    build_axis,
    build_band_trace,
    build_exact_trace,
    build_figure,
    build_legend,
    build_line_trace,
    build_marker_trace,
    build_placeholder_figure,
    to_rgba,
)
from entropy_core.sampling.results import PathCurves, SearchStep
from entropy_core.units import PER_NAT, format_estimate

_THETA_AXIS_TITLE = "θ (bias per matching site)"
_THETA_COLOR = METHOD_COLORS["theta"]
_NO_DATA_ANNOTATION = build_annotation("The curve appears during the forward pass.", bgcolor="white")
_DIRECTION_SYMBOLS = {"forward": "triangle-right", "reverse": "triangle-left"}
_MAX_THETA_RATIO = 1.25
"""The running free energy starts at F(θmax), so only runs with a similar theta_max share a scale."""
_WORK_BIN_COUNT = 30
EXACT_POINT_COUNT = 121
ExactCurves = tuple[np.ndarray, ExactPath]
"""A grid of θ, and the exact path on it."""


def plot_identity(
    path: PathCurves | None,
    exact_curves: ExactCurves | None,
    previous_paths: Sequence[PathCurves] = (),
    unit: str = "nats",
) -> Figure:
    """Plot ⟨I⟩(θ) for the forward and reverse chains and for both combined, over the area of the plain trapezoid."""
    traces = _build_previous_traces([(previous.thetas, previous.mean_identity) for previous in previous_paths])
    subtitle = "A gap between the two directions is hysteresis."
    if path:
        thetas, mean = path.thetas, path.mean_identity
        plain_mean = np.where(np.isnan(path.downward), path.upward, (path.upward + path.downward) / 2)
        area = {"fill": "tozeroy", "fillcolor": to_rgba(_THETA_COLOR, 0.1), "hoverinfo": "skip"}
        traces += [
            build_line_trace("", thetas, plain_mean, _THETA_COLOR, 0, **area),
            build_band_trace("± 2 standard errors", thetas, mean, 2 * path.identity_error, _THETA_COLOR, 0.35),
            build_line_trace("⟨I⟩, combined", thetas, mean, _THETA_COLOR, 2.5),
            _build_direction_trace("forward", thetas, path.upward),
            _build_direction_trace("reverse", thetas, path.downward),
        ]
        if len(path.forward_work):
            trapezoid, integral = np.trapezoid(plain_mean, thetas) * PER_NAT[unit], _get_integral(path) * PER_NAT[unit]
            subtitle = f"Shaded trapezoid: {trapezoid:.2f}. Corrected: {integral:.2f} {unit}."
    if exact_curves:
        traces.append(build_exact_trace(exact_curves[0], exact_curves[1].mean_identity))
    return build_figure(
        "Identity with the target, ⟨I⟩(θ)",
        subtitle,
        traces,
        _build_theta_axis(path, exact_curves),
        build_axis("⟨I⟩ (sites)", rangemode="tozero", showticklabels=bool(traces)),
        annotations=[] if traces else [_NO_DATA_ANNOTATION],
    )


def plot_residual(path: PathCurves | None, exact_identity: np.ndarray | None) -> Figure:
    """Plot each direction minus `exact_identity`, which is on the grid of `path`, or else forward minus reverse."""
    if not path:
        return build_placeholder_figure("Residual of ⟨I⟩", "It appears during the passes.")
    thetas = path.thetas
    if exact_identity is None:
        title, subtitle, axis_title = "Forward minus reverse", "Below 0 is hysteresis.", "Δ⟨I⟩ (sites)"
        traces = [build_line_trace("forward − reverse", thetas, path.upward - path.downward, _THETA_COLOR, 1.5)]
    else:
        title, subtitle, axis_title = "Residual from the exact ⟨I⟩", "Light: forward. Dark: reverse.", "⟨I⟩ − exact"
        traces = [
            build_line_trace(name, thetas, identity - exact_identity, METHOD_COLORS[name], 1.5)
            for name, identity in (("forward", path.upward), ("reverse", path.downward))
        ]
    traces.append(build_exact_trace(thetas[[0, -1]], 0))
    return build_figure(
        title, subtitle, traces, _build_theta_axis(path, None), build_axis(axis_title), showlegend=False
    )


def plot_running_free_energy(
    path: PathCurves | None,
    exact_curves: ExactCurves | None,
    previous_paths: Sequence[PathCurves] = (),
    unit: str = "nats",
    confirmed_error: float | None = None,
) -> Figure:
    """Plot the partial sums. Pass `confirmed_error` only for a converged run: it labels the last value as F(0)."""
    scale, labels, theta_max = PER_NAT[unit], [], _get_theta_max(path, exact_curves)
    traces = _build_previous_traces(
        [
            (previous.thetas, previous.free_energy * scale)
            for previous in previous_paths
            if 1 / _MAX_THETA_RATIO <= previous.thetas[-1] / theta_max <= _MAX_THETA_RATIO
        ]
    )
    if path:
        traces.append(build_line_trace("partial sums", path.thetas, path.free_energy * scale, _THETA_COLOR, 2.5))
        last_index = np.flatnonzero(np.isfinite(path.free_energy))[-1:]
        traces.append(
            build_marker_trace("", path.thetas[last_index], path.free_energy[last_index] * scale, _THETA_COLOR, size=10)
        )
        if confirmed_error is not None:
            text = f"<b>F(0) = {format_estimate(path.free_energy[-1], confirmed_error, unit)}</b>".replace("-", "−")
            position = {"x": path.thetas[-1], "y": path.free_energy[-1] * scale, "xanchor": "right", "xshift": -24}
            labels.append({"text": text, **position, "showarrow": False, "font": {"color": _THETA_COLOR}})
    if exact_curves:
        traces.append(build_exact_trace(exact_curves[0], exact_curves[1].running_free_energy * scale))
    return build_figure(
        "Running free energy",
        "Partial sums. Only the last is a free energy, F(0).",
        traces,
        _build_theta_axis(path, exact_curves),
        build_axis(f"F(θmax) + ∫⟨I⟩dθ ({unit})", showticklabels=bool(traces)),
        annotations=labels if traces else [_NO_DATA_ANNOTATION],
    )


def plot_free_energy(path: PathCurves | None, exact_curves: ExactCurves | None, unit: str = "nats") -> Figure:
    """Plot F(θ) = F(θmax) + ∫ ⟨I⟩ from θ to θmax, once the forward chains have reached theta_max."""
    scale, traces = PER_NAT[unit], []
    if path and np.isfinite(path.free_energy[-1]):
        free_energy = (path.free_energy[0] + path.free_energy[-1] - path.free_energy) * scale
        traces += [
            build_line_trace("F(θ)", path.thetas, free_energy, _THETA_COLOR, 2.5),
            build_marker_trace("from the target fraction", path.thetas[-1:], free_energy[-1:], _THETA_COLOR, size=10),
        ]
    if exact_curves:
        traces.append(build_exact_trace(exact_curves[0], exact_curves[1].free_energy * scale))
    return build_figure(
        "Free energy, F(θ) = −ln Z(θ)",
        "Its slope is −⟨I⟩. It is known at θmax, and needed at 0.",
        traces,
        _build_theta_axis(path, exact_curves),
        build_axis(f"F(θ) ({unit})", showticklabels=bool(traces)),
        legend=build_legend(0, 0),
        annotations=[] if traces else [build_annotation("The curve appears after a pass.", bgcolor="white")],
    )


def plot_work(path: PathCurves | None, unit: str = "nats") -> Figure:
    """Plot the histograms of Σ Δθ·I over the forward and the reverse chains, and their overlap."""
    title, scale = "Work distributions", PER_NAT[unit]
    if not (path and len(path.forward_work)):
        return build_placeholder_figure(title, "They appear after a pass in both directions.")
    works = {"forward": path.forward_work * scale, "reverse": path.reverse_work * scale}
    edges = np.histogram_bin_edges(np.concatenate(list(works.values())), _WORK_BIN_COUNT)
    percentages = {name: 100 * np.histogram(work, edges)[0] / len(work) for name, work in works.items()}
    overlap = np.minimum(*percentages.values())

    def build_histogram(name: str, heights: np.ndarray, color: str, width: float, opacity: float) -> PlotTrace:
        outline = edges.repeat(2), np.pad(heights.repeat(2), 1)
        return build_line_trace(name, *outline, color, width, fill="tozeroy", fillcolor=to_rgba(color, opacity))

    height = max(heights.max() for heights in percentages.values())
    traces = [build_histogram(name, heights, METHOD_COLORS[name], 1.5, 0.15) for name, heights in percentages.items()]
    traces += [
        build_histogram("overlap", overlap, MUTED_COLOR, 0, 0.5),
        build_line_trace("integral", [_get_integral(path) * scale] * 2, [0, 1.05 * height], _THETA_COLOR, 2, "dot"),
    ]
    return build_figure(
        title,
        f"They cross at the integral, and overlap by {overlap.sum():.0f}%."
        if overlap.any()
        else "They do not overlap, so the integral is undetermined.",
        traces,
        build_axis(f"Σ I Δθ of one chain ({unit})", range=[2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2]]),
        build_axis("chains (%)", range=[0, 1.3 * height]),
        legend=build_legend(0, 1, orientation="h"),
    )


def plot_theta_max_search(search: Sequence[SearchStep], min_target_fraction: float = 0.1) -> Figure:
    """Plot the fraction of chains that equal the target at each candidate theta_max."""
    thetas, target_fractions = np.array(search, float).reshape(-1, 2).T
    search_trace = build_marker_trace("candidates", thetas, 100 * target_fractions, _THETA_COLOR)
    search_trace |= {"mode": "lines+markers", "cliponaxis": False}
    max_theta = 1.1 * max(thetas, default=5)
    return build_figure(
        "Search for theta_max",
        f"Raised to {thetas[-1]:.3g}." if len(thetas) > 1 else "θ increases until chains equal the target.",
        [build_line_trace("", [0, max_theta], [100 * min_target_fraction] * 2, MUTED_COLOR, 1, "dot"), search_trace],
        build_axis(_THETA_AXIS_TITLE, range=[0, max_theta]),
        build_axis("target fraction (%)", range=[0, 125 * max([min_target_fraction, *target_fractions])]),
        showlegend=False,
        annotations=[
            build_annotation(
                f"{min_target_fraction:.0%} required",
                0,
                100 * min_target_fraction,
                yref="y",
                xanchor="left",
                yanchor="bottom",
            )
        ],
    )


def _get_integral(path: PathCurves) -> float:
    return path.free_energy[-1] - path.free_energy[0]


def _get_theta_max(path: PathCurves | None, exact_curves: ExactCurves | None) -> float:
    return path.thetas[-1] if path else exact_curves[0][-1] if exact_curves else 5


def _build_theta_axis(path: PathCurves | None, exact_curves: ExactCurves | None) -> dict:
    """The range follows the displayed run, and clips previous runs."""
    return build_axis(_THETA_AXIS_TITLE, range=[0, 1.02 * _get_theta_max(path, exact_curves)])


def _build_direction_trace(name: str, thetas: np.ndarray, identity: np.ndarray) -> PlotTrace:
    marker = {"symbol": _DIRECTION_SYMBOLS[name], "size": 8, "color": METHOD_COLORS[name], "maxdisplayed": 12}
    return build_line_trace(name, thetas, identity, METHOD_COLORS[name], 1.2, mode="lines+markers", marker=marker)


def _build_previous_traces(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[PlotTrace]:
    grey = to_rgba(MUTED_COLOR, 0.3)
    return [
        build_line_trace("" if index else "previous runs", *xy, grey, 1.5, hoverinfo="skip")
        for index, xy in enumerate(curves)
    ]
