"""Figures of a family: its learning curve, the fit's correlations, and the course of training."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from entropy_core.plotting.style import (
    METHOD_COLORS,
    SERIES_COLORS,
    Figure,
    build_axis,
    build_exact_trace,
    build_figure,
    build_line_trace,
    build_marker_trace,
    build_placeholder_figure,
    to_rgba,
)
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    from entropy_core.families.bound import FamilyBound
    from entropy_core.families.training.results import EpochRecord

_MODEL_COLOR = SERIES_COLORS[0]


def plot_learning_curve(bound: "FamilyBound | None", exact_entropy: float | None, unit: str) -> Figure:
    """Plot the held-out cross-entropy against the training size, with the ends of the family's interval."""
    title = "Learning curve"
    if bound is None:
        return build_placeholder_figure(title)
    counts, values, errors = np.transpose(bound.learning_curve)
    extent, scale = [counts[0] / 1.3, counts[-1] * 1.3], PER_NAT[unit]
    points = build_marker_trace("cross-entropy", counts, values * scale, _MODEL_COLOR, errors * scale)
    traces = [points | {"mode": "lines+markers"}]
    for name, end in zip(("lower end", "upper bound"), bound.family_entropy_interval, strict=True):
        if end is not None:
            color = SERIES_COLORS[len(traces)]
            traces.append(build_line_trace(name, extent, [end * scale] * 2, color, 1.5, "dot"))
    if exact_entropy is not None:
        traces.append(build_exact_trace(extent, exact_entropy * scale, "true entropy"))
    ticks = {"tickvals": counts.tolist(), "ticktext": [f"{count:,.0f}" for count in counts]}
    axes = build_axis("clusters used for training", type="log", **ticks), build_axis(f"entropy ({unit})")
    return build_figure(title, "More sequences lower the bound toward the family's entropy.", traces, *axes)


def plot_correlations(correlations: np.ndarray | None, pearson: float | None = None) -> Figure:
    """Plot `FitSnapshot.correlations`. `pearson` is that of the fresh chains, once it is known."""
    title = "Correlations, model against data"
    if correlations is None:
        return build_placeholder_figure(title)
    data, model = correlations.astype(float).round(5)
    limits = 1.15 * np.array([data.min(initial=-1e-3), data.max(initial=1e-3)])
    traces = [
        build_marker_trace("pairs of letters", data, model, to_rgba(_MODEL_COLOR, 0.45), size=5),
        build_line_trace("equal", limits, limits, METHOD_COLORS["exact"], 1.5, "dash"),
    ]
    subtitle = "Each point is one pair of letters at two sites."
    subtitle += "" if pearson is None else f" The Pearson correlation is {pearson:.3f}."
    axes = (build_axis(f"in the {source}", range=limits.tolist()) for source in ("alignment", "model"))
    return build_figure(title, subtitle, traces, *axes, showlegend=False)


def plot_pearson_history(history: Sequence["EpochRecord"], target: float | None = None) -> Figure:
    title = "Pearson correlation"
    if not history:
        return build_placeholder_figure(title)
    steps, values = [record.step_count for record in history], [record.pearson for record in history]
    traces = [build_line_trace("monitor chains", steps, values, _MODEL_COLOR, mode="lines+markers")]
    if target:
        traces.append(build_line_trace("target", [0, steps[-1]], [target] * 2, METHOD_COLORS["exact"], 1.5, "dash"))
    axes = build_axis("gradient steps"), build_axis("Pearson correlation of Cᵢⱼ", range=[-0.03, 1.03])
    return build_figure(
        title, "This is an estimate during training. Fresh chains decide whether the fit has converged.", traces, *axes
    )


def plot_cross_entropy_history(history: Sequence["EpochRecord"], kept_step_count: int | None, unit: str) -> Figure:
    """Plot each cross-entropy as its change from the independent-site model."""
    title = "Training the Potts model"
    if not history:
        return build_placeholder_figure(title)
    steps = [record.step_count for record in history]
    values = np.array([(record.training_cross_entropy, record.validation_cross_entropy) for record in history]).T
    changes = (values - values[:, :1]) * PER_NAT[unit]
    traces = [
        build_line_trace(name, steps, change, color, mode="lines+markers")
        for name, change, color in zip(("training rows", "held-out rows"), changes, SERIES_COLORS, strict=False)
        if np.isfinite(change).all()
    ]
    if kept_step_count is not None:
        extent = [np.nanmin(changes), np.nanmax(changes)]
        traces.append(build_line_trace("kept model", [kept_step_count] * 2, extent, METHOD_COLORS["exact"], 1.5, "dot"))
    subtitle = (
        "Training stops once the cross-entropy of held-out rows no longer falls." if np.isfinite(changes).all() else ""
    )
    axes = build_axis("gradient steps"), build_axis(f"change ({unit})")
    return build_figure(title, subtitle, traces, *axes)
