"""Figures of the θ path: the integrand and its residual, the free energy, the work, and the search for theta_max.

The `meta` of a trace names the term of the entropy that it shows, so that the dashboard can highlight it.
"""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.inference.exact_path import ExactPath
from entropy_core.plotting.style import (
    METHOD_COLORS,
    MUTED_COLOR,
    SERIES_COLORS,
    Figure,
    PlotTrace,
    build_annotation,
    build_axis,
    build_band_trace,
    build_exact_trace,
    build_figure,
    build_line_trace,
    build_marker_trace,
    build_placeholder_figure,
    to_rgba,
)
from entropy_core.sampling.results import PathCurves, SearchStep
from entropy_core.units import PER_NAT

_THETA_AXIS_TITLE = "θ (bias per matching site)"
_THETA_COLOR = METHOD_COLORS["theta"]
_ENTROPY_COLOR = SERIES_COLORS[1]
_NO_DATA_ANNOTATION = build_annotation("The curve appears<br>during the forward pass.")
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
    subtitle = "The bias θ pulls the chains toward the target. The area is shaded."
    if path:
        thetas, mean = path.thetas, path.mean_identity
        plain_mean = np.where(np.isnan(path.downward), path.upward, (path.upward + path.downward) / 2)
        area = {"fill": "tozeroy", "fillcolor": to_rgba(_THETA_COLOR, 0.1), "hoverinfo": "skip", "meta": "area"}
        traces += [
            build_line_trace("", thetas, plain_mean, _THETA_COLOR, 0, **area),
            build_band_trace("", thetas, mean, 2 * path.identity_error, _THETA_COLOR, 0.35),
            build_line_trace("both", thetas, mean, _THETA_COLOR, 2.5),
            _build_direction_trace("forward", thetas, path.upward),
            _build_direction_trace("reverse", thetas, path.downward),
        ]
        if len(path.forward_work):
            trapezoid, integral = np.trapezoid(plain_mean, thetas) * PER_NAT[unit], _get_integral(path) * PER_NAT[unit]
            subtitle = f"The shaded area is {trapezoid:.2f} {unit}, or {integral:.2f} once corrected for hysteresis."
    if exact_curves:
        traces.append(build_exact_trace(exact_curves[0], exact_curves[1].mean_identity))
    return build_figure(
        "Identity with the target, ⟨I⟩(θ)",
        subtitle,
        traces,
        _build_theta_axis(path, exact_curves),
        build_axis("⟨I⟩ (matching sites)", rangemode="tozero", showticklabels=bool(traces)),
        annotations=[] if traces else [_NO_DATA_ANNOTATION],
    )


def plot_residual(path: PathCurves | None, exact_identity: np.ndarray | None) -> Figure:
    """Plot each direction minus `exact_identity`, which is on the grid of `path`, or else forward minus reverse."""
    if not path:
        return build_placeholder_figure("Residual of ⟨I⟩", "It appears during the passes.")
    thetas = path.thetas
    if exact_identity is None:
        title, subtitle, axis_title = "Forward minus reverse", "A curve below 0 shows hysteresis.", "Δ⟨I⟩ (sites)"
        traces = [build_line_trace("forward − reverse", thetas, path.upward - path.downward, _THETA_COLOR, 1.5)]
    else:
        title, subtitle, axis_title = (
            "Residual from the exact ⟨I⟩",
            "A gap between the directions shows hysteresis.",
            "⟨I⟩ − exact",
        )
        traces = [
            build_line_trace(name, thetas, identity - exact_identity, METHOD_COLORS[name], 1.5)
            for name, identity in (("forward", path.upward), ("reverse", path.downward))
        ]
    traces.append(build_exact_trace(thetas[[0, -1]], 0, ""))
    return build_figure(title, subtitle, traces, _build_theta_axis(path, None), build_axis(axis_title))


def plot_running_free_energy(
    path: PathCurves | None,
    exact_curves: ExactCurves | None,
    previous_paths: Sequence[PathCurves] = (),
    unit: str = "nats",
    reduced_energy: float = math.nan,
    is_converged: bool = False,
) -> Figure:
    """Plot the partial sums, and the level ⟨E⟩/T. If `is_converged`, mark F(0), and S as the gap between the two."""
    scale, theta_max = PER_NAT[unit], _get_theta_max(path, exact_curves)
    traces = _build_previous_traces(
        [
            (previous.thetas, previous.free_energy * scale)
            for previous in previous_paths
            if 1 / _MAX_THETA_RATIO <= previous.thetas[-1] / theta_max <= _MAX_THETA_RATIO
        ]
    )
    level = reduced_energy * scale
    if path:
        sums = path.free_energy * scale
        traces += [
            build_line_trace("partial sums", path.thetas, sums, _THETA_COLOR, 2.5, meta="area"),
            _build_term_trace("start", "F(θmax)", 0, sums[0], _THETA_COLOR, "bottom right"),
        ]
    if exact_curves:
        traces.append(build_exact_trace(exact_curves[0], exact_curves[1].running_free_energy * scale))
    if math.isfinite(level):
        traces += [
            build_line_trace("", [0, theta_max], [level] * 2, MUTED_COLOR, 1.5, "dot", meta="energy"),
            _build_term_trace("energy", "⟨E⟩/T", 0, level, MUTED_COLOR, "bottom right"),
        ]
    if path and is_converged:
        traces += [
            build_line_trace("", [theta_max] * 2, [sums[-1], level], _ENTROPY_COLOR, 5, meta="entropy"),
            _build_term_trace("entropy", "S", theta_max, (sums[-1] + level) / 2, _ENTROPY_COLOR, "middle right"),
            _build_term_trace("end", "F(0)", theta_max, sums[-1], _THETA_COLOR, "bottom right"),
        ]
    return build_figure(
        "From F(θmax) to the entropy",
        "Adding up the area leads to F(0). The gap from there to ⟨E⟩/T is the entropy S.",
        traces,
        build_axis("θ up to which the area is added", range=[-0.03 * theta_max, 1.17 * theta_max]),
        build_axis(f"F(θmax) + area ({unit})", showticklabels=bool(traces)),
        annotations=[] if traces else [_NO_DATA_ANNOTATION],
    )


def _build_term_trace(term: str, label: str, x: float, y: float, color: str, position: str) -> PlotTrace:
    """Return a labelled point. The label is part of the trace, so that it is highlighted with it."""
    text = {"text": [f"<b>{label}</b>"], "textposition": position, "textfont": {"color": color}, "mode": "markers+text"}
    marker = build_marker_trace("", [x], [y], color, opacity=float(term in ("start", "end")), size=10)
    return marker | text | {"meta": term, "cliponaxis": False, "hoverinfo": "y"}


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
        build_axis("chains (%)", range=[0, 1.05 * height]),
    )


def plot_theta_max_search(search: Sequence[SearchStep], min_target_fraction: float = 0.1) -> Figure:
    """Plot the fraction of chains that equal the target at each candidate theta_max."""
    thetas, target_fractions = np.array(search, float).reshape(-1, 2).T
    search_trace = build_marker_trace("candidates", thetas, 100 * target_fractions, _THETA_COLOR)
    search_trace |= {"mode": "lines+markers", "cliponaxis": False}
    max_theta = 1.1 * max(thetas, default=5)
    return build_figure(
        "The search for θmax",
        f"θmax = {thetas[0]:.3g} was too small, and was raised to {thetas[-1]:.3g}."
        if len(thetas) > 1
        else "θmax is raised until enough chains equal the target.",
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
