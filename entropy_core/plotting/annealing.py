"""Figures of an annealing run: the running estimate, its standard error, and the subfamily weights."""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.plotting.style import (
    METHOD_COLORS,
    MUTED_COLOR,
    Figure,
    build_annotation,
    build_axis,
    build_band_trace,
    build_exact_trace,
    build_figure,
    build_line_trace,
    build_marker_trace,
    build_placeholder_figure,
    to_finite_list,
)
from entropy_core.sampling.results import RunningEstimate
from entropy_core.units import PER_NAT

_ANNEAL_COLOR = METHOD_COLORS["anneal"]
_TIME_AXIS_GROWTH = 1.4


def plot_running_estimate(
    estimates: Sequence[RunningEstimate],
    elapsed_seconds: float,
    exact_entropy: float | None = None,
    unit: str = "nats",
    theta_estimate: tuple[float, float] | None = None,
) -> Figure:
    """Plot the entropy against time. In a cross-check, `theta_estimate` is the θ run's entropy and standard error."""
    scale, time_range = PER_NAT[unit], _get_time_range(elapsed_seconds)
    seconds, entropy, error, _ = np.array(estimates, float).reshape(-1, 4).T
    step_times = np.append(seconds, time_range[1]).repeat(2)[1:-1]  # piecewise constant between estimates
    traces = [
        build_band_trace(
            "± 2 standard errors", step_times, entropy.repeat(2) * scale, 2 * error.repeat(2) * scale, _ANNEAL_COLOR
        ),
        build_line_trace("", step_times, entropy.repeat(2) * scale, _ANNEAL_COLOR, meta="entropy"),
        build_marker_trace("annealing", seconds, entropy * scale, _ANNEAL_COLOR) | {"meta": "entropy"},
    ]
    if theta_estimate:
        traces.insert(
            0,
            build_band_trace(
                "θ path",
                time_range,
                theta_estimate[0] * scale,
                2 * theta_estimate[1] * scale,
                METHOD_COLORS["theta"],
                0.2,
            ),
        )
    if exact_entropy is not None:
        traces.append(build_exact_trace(time_range, exact_entropy * scale))
    return build_figure(
        "Cross-check by annealing" if theta_estimate else "Entropy by annealing",
        "The estimate is provisional until the run passes its checks.",
        traces,
        build_axis("time (s)", range=time_range),
        build_axis(f"S ({unit})", showticklabels=bool(estimates) or exact_entropy is not None),
        annotations=[] if estimates else [build_annotation("The first estimate<br>follows the pilot runs.", y=0.7)],
    )


def plot_running_error(
    estimates: Sequence[RunningEstimate], elapsed_seconds: float, tolerance: float, unit: str = "nats"
) -> Figure:
    """Plot the standard error against time, with the tolerance."""
    scale, time_range = PER_NAT[unit], _get_time_range(elapsed_seconds)
    seconds, _, error, _ = np.array(estimates, float).reshape(-1, 4).T
    traces = [
        build_marker_trace("standard error", seconds, error * scale, _ANNEAL_COLOR) | {"mode": "lines+markers"},
        build_line_trace("tolerance", time_range, [tolerance * scale] * 2, MUTED_COLOR, 1.5, "dot"),
    ]
    return build_figure(
        "Error against time",
        "Chains or sweeps are added until the error meets the tolerance.",
        traces,
        build_axis("time (s)", range=time_range),
        build_axis(f"error of S ({unit})", rangemode="tozero"),
    )


def _get_time_range(elapsed_seconds: float) -> list[float]:
    """The axis grows in steps, since a page redraws a figure whenever it changes, on the cores that the run needs."""
    return [0, _TIME_AXIS_GROWTH ** math.ceil(math.log(1.05 * max(elapsed_seconds, 0.1), _TIME_AXIS_GROWTH))]


def plot_subfamily_weights(weights: Sequence[float]) -> Figure:
    """Plot the probability of each subfamily."""
    title = "Subfamilies"
    if len(weights) < 2:
        return build_placeholder_figure(
            title, "Only one was found." if weights else "Their weights are part of the result."
        )
    names = [str(number) for number in range(1, len(weights) + 1)]
    bars = {"type": "bar", "x": names, "y": to_finite_list(100 * np.array(weights)), "marker": {"color": _ANNEAL_COLOR}}
    return build_figure(
        title,
        "Each is annealed from its own base distribution.",
        [bars],
        build_axis("subfamily", type="category"),
        build_axis("probability (%)"),
        showlegend=False,
    )
