"""Figures of estimates from samples: by method, against the sample size N, and against the group count M."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from entropy_core.comparison.statistics import ComparisonRow
from entropy_core.estimators.result import AutoGroupingEstimate, EntropyInterval, FractionCurve
from entropy_core.estimators.survey import compute_birthday_threshold
from entropy_core.plotting.style import (
    METHOD_COLORS,
    MUTED_COLOR,
    SERIES_COLORS,
    Figure,
    PlotTrace,
    build_annotation,
    build_axis,
    build_band_trace,
    build_error_bars,
    build_exact_trace,
    build_figure,
    build_line_trace,
    build_marker_trace,
    to_finite_list,
    to_rgba,
)
from entropy_core.units import PER_NAT, format_estimate

_GROUP_COLORS = (METHOD_COLORS["grouping"], "#44aa99", "#332288", "#999933", "#88ccee")
_ESTIMATE_COLORS = METHOD_COLORS | {"fitted_temperature": METHOD_COLORS["known_energies"]}
_INTERVAL_COLOR = SERIES_COLORS[0]
_GROUP_SYMBOLS = ("square", "diamond", "triangle-up", "cross", "x")


class EstimateEntry(NamedTuple):
    """One row of `plot_estimates`."""

    method: str
    name: str
    entropy: float
    error: float
    reliable: bool
    seconds: float | None = None


def plot_estimates(
    entries: Sequence[EstimateEntry],
    exact_entropy: float | None,
    subtitle: str,
    unit: str = "nats",
    interval: EntropyInterval | None = None,
) -> Figure:
    """Plot one row per estimate, with its value and duration. A hollow marker is an estimate that failed its checks.

    The `interval` is a band behind the rows, and a last row.
    """
    scale, traces, labels = PER_NAT[unit], [], []
    for index, entry in enumerate(entries):
        color, symbol = _ESTIMATE_COLORS[entry.method], "circle" if entry.reliable else "circle-open"
        marker = build_marker_trace("", [], [index], color, symbol=symbol, size=9, line={"width": 2, "color": color})
        value = {
            "x": to_finite_list([entry.entropy * scale]),
            "error_x": build_error_bars([entry.error * scale], color),
        }
        traces.append(marker | value | {"hoverinfo": "x"})
        labels.append(build_annotation(_format_entry(entry, unit), 1, index, yref="y", xanchor="left", xshift=6))
        if entry.seconds is not None:
            labels.append(
                build_annotation(_format_duration(entry.seconds), 1, index, yref="y", xanchor="right", xshift=156)
            )
    if exact_entropy is not None:
        traces.insert(
            0,
            build_line_trace(
                "", [exact_entropy * scale] * 2, [-1, len(entries) + 1], METHOD_COLORS["exact"], 1.5, "dash"
            ),
        )
    names = [entry.name for entry in entries]
    x_options: dict = {"autorangeoptions": {"include": [] if exact_entropy is None else [1.02 * exact_entropy * scale]}}
    if interval:
        x_options = {"range": (x_range := _compute_entropy_range(entries, interval, exact_entropy) * scale).tolist()}
        traces = [*_build_interval_traces(np.array(interval) * scale, x_range[1], len(entries)), *traces]
        text = interval.format_value(unit).removesuffix(unit)
        labels.append(build_annotation(text, 1, len(entries), yref="y", xanchor="left", xshift=6))
        names.append("Interval, no prior")
    has_durations = any(entry.seconds is not None for entry in entries)
    return build_figure(
        "The methods side by side",
        subtitle,
        traces,
        build_axis(f"S ({unit})", **x_options),
        build_axis("", range=[len(names) - 0.5, -0.5], tickvals=list(range(len(names))), ticktext=names),
        annotations=labels,
        showlegend=False,
        margin={"l": 150, "r": 166 if has_durations else 110, "t": 54, "b": 42},
    )


def _compute_entropy_range(
    entries: Sequence[EstimateEntry], interval: EntropyInterval, exact_entropy: float | None
) -> np.ndarray:
    values = [entry.entropy + sign * entry.error for entry in entries if entry.entropy < math.inf for sign in (-1, 1)]
    values = [value for value in (*values, *interval, exact_entropy) if value is not None and math.isfinite(value)]
    low, high = max(min(values), 0), max(values)
    margin = max(high - low, 1e-6) * np.array([-0.05, 0.05 if interval.upper < math.inf else 0.3])
    return np.array([low, high]) + margin


def _build_interval_traces(interval: np.ndarray, x_max: float, row_index: int) -> list[PlotTrace]:
    """Return the band and the bar of an interval. An unbounded one ends in an arrow near `x_max`."""
    lower, upper = interval[0], min(interval[1], x_max)
    outline = [lower, upper, upper, lower], [-1, -1, row_index + 1, row_index + 1]
    fill = {"fill": "toself", "fillcolor": to_rgba(_INTERVAL_COLOR, 0.12), "hoverinfo": "skip"}
    is_bounded = interval[1] < math.inf
    bar_x = [lower, upper if is_bounded else upper - 0.05 * (upper - lower)]
    bar = build_line_trace("interval", bar_x, [row_index] * 2, _INTERVAL_COLOR, 3, mode="lines+markers")
    symbols = ["line-ns-open", "line-ns-open" if is_bounded else "triangle-right"]
    marker = {"symbol": symbols, "size": 10, "color": _INTERVAL_COLOR}
    return [build_line_trace("", *outline, _INTERVAL_COLOR, 0, **fill), bar | {"marker": marker, "hoverinfo": "x"}]


def _format_entry(entry: EstimateEntry, unit: str) -> str:
    if entry.method == "exact":
        return f"{entry.entropy * PER_NAT[unit]:.3f}"
    return (
        format_estimate(entry.entropy, entry.error, unit).removesuffix(unit) if math.isfinite(entry.entropy) else "none"
    )


def _format_duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"


def plot_sample_size_dependence(
    rows: Sequence[ComparisonRow], exact_entropy: float, unit: str = "nats", baseline_name: str = "exact"
) -> Figure:
    """Plot each estimate against log N, as in Nemenman, Wall and Strauss (arXiv:1502.02364)."""
    scale, traces = PER_NAT[unit], []
    sampled_rows = [row for row in rows if row.samples]
    for (color, symbol), label, method_and_groups in _list_series(sampled_rows):
        series_rows = [row for row in sampled_rows if (row.method, row.groups) == method_and_groups]
        entropy, error = np.array([(row.entropy, row.error) for row in series_rows], float).reshape(-1, 2).T * scale
        sizes = [row.samples or 0 for row in series_rows]
        trace = build_marker_trace(label, sizes, entropy, color, error, symbol=symbol, size=6)
        traces.append(trace | {"mode": "lines+markers"})
    threshold, sizes = compute_birthday_threshold(exact_entropy), [row.samples or 0 for row in sampled_rows]
    x_range = [min([threshold, *sizes]) / 1.7, max([threshold, *sizes]) * 1.3]
    line = {"type": "line", "x0": threshold, "x1": threshold, "y0": 0, "y1": 1, "yref": "paper"}
    return build_figure(
        "Estimate against sample size",
        "Coincidences begin by the birthday threshold, N = exp(S/2).",
        [*traces, build_exact_trace(x_range, exact_entropy * scale, baseline_name)],
        _build_sample_size_axis(range=np.log10(x_range).tolist()),
        build_axis(f"S ({unit})"),
        shapes=[line | {"line": {"color": MUTED_COLOR, "width": 1, "dash": "dot"}}],
        annotations=[
            build_annotation(
                "birthday threshold",
                math.log10(threshold),
                0,
                xref="x",
                xanchor="right",
                yanchor="bottom",
                textangle=-90,
            )
        ],
    )


def _list_series(rows: Sequence[ComparisonRow]) -> list[tuple[tuple[str, str], str, tuple[str, int | None]]]:
    """Return ((colour, symbol), label, (method, group count)) for each series."""
    groups = sorted({row.groups for row in rows if row.groups in (2, 3, 4, 8)})
    return [
        ((METHOD_COLORS["plug_in"], "circle"), "plug-in", ("plug_in", None)),
        ((METHOD_COLORS["nsb"], "circle"), "NSB", ("nsb", None)),
        *((_get_group_style(index), f"M = {m}", ("grouping", m)) for index, m in enumerate(groups)),
        ((METHOD_COLORS["known_energies"], "circle"), "known energies", ("known_energies", None)),
    ]


def _get_group_style(index: int) -> tuple[str, str]:
    return _GROUP_COLORS[index % len(_GROUP_COLORS)], _GROUP_SYMBOLS[index % len(_GROUP_SYMBOLS)]


def _build_sample_size_axis(**overrides: object) -> dict:
    ticks = [factor * 10**power for power in range(10) for factor in (1, 3)]
    return build_axis("samples N (log scale)", type="log", tickvals=ticks, tickformat="~s", **overrides)


def plot_grouping_bias(
    rows: Sequence[ComparisonRow], sample_size: int, unit: str = "nats", baseline_name: str = "exact"
) -> Figure:
    """Plot the bias against M at N = `sample_size`. M = 1 is NSB without grouping."""
    scale, traces = PER_NAT[unit], []
    rows_at_size = [row for row in rows if row.samples == sample_size]
    for method in ("grouping", "nsb"):
        series_rows = [row for row in rows_at_size if row.method in ("nsb", method)]
        bias, standard_deviation = (
            np.array([(row.bias, row.spread) for row in series_rows], float).reshape(-1, 2).T * scale
        )
        trace = build_marker_trace(
            "NSB" if method == "nsb" else method,
            [row.groups or 1 for row in series_rows],
            bias,
            METHOD_COLORS[method],
            standard_deviation,
        )
        traces.append(trace | {"mode": "lines+markers"})
    max_group_count = max((row.groups or 1 for row in rows_at_size), default=8)
    return build_figure(
        "Bias against the number of groups",
        f"Each sample has N = {sample_size:,} draws. Bars show the standard deviation over the repeats.",
        [build_exact_trace([0.5, max_group_count + 0.5], 0, baseline_name), *traces],
        build_axis("groups M", dtick=1),
        build_axis(f"estimate − {baseline_name} ({unit})"),
    )


def plot_group_count_selection(
    selection: AutoGroupingEstimate,
    exact_entropy: float | None = None,
    unit: str = "nats",
    baseline_name: str = "exact",
) -> Figure:
    """Plot the estimate for each M that the automatic grouping evaluated, on all the data and on half."""
    scale, color, x_range = PER_NAT[unit], METHOD_COLORS["grouping"], [0.5, len(selection.steps) + 0.5]
    groups, entropy, error, drift = np.array(
        [(s.groups, s.entropy, s.error, s.drift) for s in selection.steps], float
    ).T
    with np.errstate(invalid="ignore"):
        half_sample_entropy = entropy - drift
    traces: list[PlotTrace] = [
        build_marker_trace("half the data", groups - 0.12, half_sample_entropy * scale, color, symbol="circle-open"),
        build_marker_trace("all the data", groups, entropy * scale, color, error * scale) | {"mode": "lines+markers"},
    ]
    if selection.lookahead:
        groups, entropy, error = np.array([(s.groups, s.entropy, s.error) for s in selection.lookahead], float).T
        traces.append(
            build_marker_trace("K = N²", groups + 0.12, entropy * scale, MUTED_COLOR, error * scale, symbol="diamond")
        )
    if selection.reliable:
        chosen = [min(selection.chosen) - 0.3, max(selection.chosen) + 0.3]
        traces.insert(
            0,
            build_band_trace(
                "chosen", chosen, selection.entropy * scale, selection.error * scale, METHOD_COLORS["auto_grouping"]
            ),
        )
    if exact_entropy is not None:
        traces.append(build_exact_trace(x_range, exact_entropy * scale, baseline_name))
    return build_figure(
        "The automatic choice of the number of groups",
        "On one sample, groups are added until the estimate stops increasing.",
        traces,
        build_axis("groups M", dtick=1, range=x_range),
        build_axis(f"S ({unit})"),
    )


def plot_drift(curves: Sequence[FractionCurve], exact_entropy: float | None = None, unit: str = "nats") -> Figure:
    """Plot the estimates from subsamples against the subsample size."""
    scale, traces = PER_NAT[unit], []
    for index, curve in enumerate(curves):
        color, symbol = _get_group_style(index) if curve.groups > 1 else (METHOD_COLORS["nsb"], "circle")
        name = f"M = {curve.groups}" if curve.groups > 1 else "NSB"
        markers = build_marker_trace(name, curve.samples, curve.entropy * scale, color, symbol=symbol, size=6)
        traces += [build_band_trace("", curve.samples, curve.entropy * scale, curve.error * scale, color, 0.15)]
        traces += [markers | {"mode": "lines+markers"}]
    if exact_entropy is not None:
        traces.append(build_exact_trace(curves[0].samples[[0, -1]], exact_entropy * scale))
    return build_figure(
        "Drift with the amount of data",
        "A curve that still increases is biased low. Bands are ± 1 standard error.",
        traces,
        _build_sample_size_axis(),
        build_axis(f"S ({unit})"),
    )
