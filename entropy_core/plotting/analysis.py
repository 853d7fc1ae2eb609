"""Figures of an `AnalysisResult`. A blank value is a gap in its curve."""

from html import escape
from typing import TYPE_CHECKING, NamedTuple

from entropy_core.errors import create_parameter_error
from entropy_core.plotting.serialization import render_figure_html
from entropy_core.plotting.site_maps import SITES_PER_ROW, build_mutation_figure, build_pair_figure, build_site_figure
from entropy_core.plotting.style import (
    SERIES_COLORS,
    Figure,
    build_axis,
    build_figure,
    build_marker_trace,
    build_placeholder_figure,
)
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from entropy_core.analysis.result import AnalysisResult, Tables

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
            {
                "entropy": "Entropy of the site alone",
                "conditional_entropy": "Entropy given the other sites",
                "context_entropy": "Entropy given the target's other letters",
            },
        ),
    },
    "pairs": {
        "mutual_information": PlotSpec("Mutual information", "pairs", "site", "site", {"mutual_information": ""}),
    },
    "mutations": {
        "log_probability_ratio": PlotSpec(
            "Change in ln P by each substitution", "mutations", "site", "new letter", {"log_probability_ratio": ""}
        ),
    },
    "subfamilies": {
        "weight": PlotSpec("Weight of each subfamily", "subfamilies", "subfamily", "probability", {"weight": ""}),
        "entropy": PlotSpec("Entropy of each subfamily", "subfamilies", "subfamily", "S ({unit})", {"entropy": ""}),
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
        Of subfamilies: "weight" (the default) or "entropy". Sites, pairs and mutations have one figure each.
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
    return go.Figure(build_analysis_figure(result.tables, specs[kind or next(iter(specs))], unit)).update_layout(
        template="none"
    )


def build_analysis_figure(
    tables: "Tables", spec: PlotSpec, unit: str = "nats", sites_per_row: int = SITES_PER_ROW
) -> Figure:
    """Plot the tables of a result, or those of a running analysis."""
    table = tables[spec.table]
    if table[list(spec.series)].isna().all(axis=None):
        return build_placeholder_figure(spec.title, "No value could be confirmed.")
    match spec.table:
        case "sites":
            return build_site_figure(table, spec.title, spec.series, unit, sites_per_row)
        case "pairs":
            return build_pair_figure(table, spec.title, unit)
        case "mutations":
            return build_mutation_figure(table, spec.title, unit)
    scale, is_curve = PER_NAT[unit] if "{unit}" in spec.y_label else 1.0, spec.table != "subfamilies"
    traces = [
        build_marker_trace(label, table.iloc[:, 0], scale * table[name], color, scale * table[f"{name}_error"], size=5)
        | {"mode": "lines+markers" if is_curve else "markers"}
        for (name, label), color in zip(spec.series.items(), SERIES_COLORS, strict=False)
        if table[name].notna().any()
    ]
    blank_count = table[next(iter(spec.series))].isna().sum()
    subtitle = f"{blank_count} of {len(table)} points are blank." if blank_count else "Bars are one standard error."
    x_axis = build_axis(spec.x_label, type="linear" if is_curve else "category")
    return build_figure(spec.title, subtitle, traces, x_axis, build_axis(spec.y_label.format(unit=unit)))


def render_analysis_html(result: "AnalysisResult") -> str:
    """Return a self-contained page with the summary and every figure."""
    figures = (build_analysis_figure(result.tables, spec) for spec in PLOTS[result.kind].values())
    fragments = (render_figure_html(figure, index == 0) for index, figure in enumerate(figures))
    summary = "".join(f"<p>{escape(line)}</p>" for line in result.summary().split("\n"))
    return (
        f'{HTML_PREFIX}<body style="font-family:sans-serif;max-width:900px;margin:auto">{summary}{"".join(fragments)}'
    )
