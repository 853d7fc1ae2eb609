"""Figures of an `AnalysisResult`. A blank value is a gap in its curve."""

from html import escape
from typing import TYPE_CHECKING, NamedTuple

from entropy_core.errors import create_parameter_error
from entropy_core.plotting.serialization import render_figure_html
from entropy_core.plotting.style import (
    SERIES_COLORS,
    Figure,
    build_axis,
    build_figure,
    build_legend,
    build_marker_trace,
    build_placeholder_figure,
)
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from entropy_core.analysis.result import AnalysisResult

HTML_PREFIX = '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Entropy Lab analysis</title>\n'


class PlotSpec(NamedTuple):
    title: str
    table: str
    """Its first column is the x axis."""
    x_label: str
    y_label: str
    """With "{unit}" if the values are converted from nats."""
    series: dict[str, str]
    """The legend label of each column."""


_DISTANCE_LABEL = "mutations from the target, d"
PLOTS = {
    "temperature": {
        "entropy": PlotSpec("Entropy", "temperature", "T", "S ({unit})", {"entropy": ""}),
        "heat_capacity": PlotSpec("Heat capacity", "temperature", "T", "T dS/dT ({unit})", {"heat_capacity": ""}),
        "density_of_states": PlotSpec(
            "Density of states",
            "density_of_states",
            "E",
            "logarithm ({unit})",
            {"log_density": "sequences per unit of E", "log_count_below": "sequences up to the bin's upper edge"},
        ),
        "log_z": PlotSpec("Partition function", "temperature", "T", "log Z ({unit})", {"log_z": ""}),
        "mean_energy": PlotSpec("Mean energy", "temperature", "T", "⟨E⟩", {"mean_energy": ""}),
    },
    "distance": {
        "entropy_within": PlotSpec(
            "Entropy within d mutations", "distance", _DISTANCE_LABEL, "S ({unit})", {"entropy_within": ""}
        ),
        "log_probability": PlotSpec(
            "Probability of exactly d mutations", "distance", _DISTANCE_LABEL, "log P ({unit})", {"log_probability": ""}
        ),
    },
    "sites": {
        "entropy": PlotSpec(
            "Entropy of each site",
            "sites",
            "site",
            "S ({unit})",
            {"entropy": "alone", "conditional_entropy": "given the rest", "context_entropy": "given the target"},
        ),
    },
}
"""The figures of each kind of analysis, the most important first."""


def plot_analysis(result: "AnalysisResult", kind: str | None = None, *, unit: str = "nats") -> "go.Figure":
    """Plot an analysis, with one standard error.

    Parameters
    ----------
    result : AnalysisResult
    kind : str, optional
        Against temperature: "entropy" (the default), "heat_capacity", "density_of_states", "log_z" or "mean_energy".
        Against distance: "entropy_within" (the default) or "log_probability".
    unit : {"nats", "bits"}

    Returns
    -------
    plotly.graph_objects.Figure
    """
    import plotly.graph_objects as go

    specs = PLOTS[result.kind]
    if kind not in (None, *specs) or unit not in PER_NAT:
        raise create_parameter_error(
            "kind", f"must be one of {', '.join(specs)}, and unit nats or bits, not {kind!r} and {unit!r}."
        )
    return go.Figure(build_analysis_figure(result, specs[kind or next(iter(specs))], unit)).update_layout(
        template="none"
    )


def build_analysis_figure(result: "AnalysisResult", spec: PlotSpec, unit: str = "nats") -> Figure:
    table, scale = result.tables[spec.table], PER_NAT[unit] if "{unit}" in spec.y_label else 1.0
    traces = [
        build_marker_trace(label, table.iloc[:, 0], scale * table[name], color, scale * table[f"{name}_error"], size=5)
        | {"mode": "lines+markers"}
        for (name, label), color in zip(spec.series.items(), SERIES_COLORS, strict=False)
        if table[name].notna().any()
    ]
    if not traces:
        return build_placeholder_figure(spec.title, "No value could be confirmed.")
    blank_count = table[next(iter(spec.series))].isna().sum()
    subtitle = f"{blank_count} of {len(table)} points are blank" if blank_count else "with one standard error"
    axes = build_axis(spec.x_label), build_axis(spec.y_label.format(unit=unit))
    legend = build_legend(1, 0) if result.kind != "sites" else build_legend(1, 1, orientation="h", yanchor="bottom")
    return build_figure(spec.title, subtitle, traces, *axes, legend=legend)


def render_analysis_html(result: "AnalysisResult") -> str:
    """Return a self-contained page with the summary and every figure."""
    figures = (build_analysis_figure(result, spec) for spec in PLOTS[result.kind].values())
    fragments = (render_figure_html(figure, index == 0) for index, figure in enumerate(figures))
    summary = "".join(f"<p>{escape(line)}</p>" for line in result.summary().split("\n"))
    return (
        f'{HTML_PREFIX}<body style="font-family:sans-serif;max-width:900px;margin:auto">{summary}{"".join(fragments)}'
    )
