"""Figures whose axes are sites: the entropy of each, and the heat maps of mutations and of pairs."""

import math
from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from entropy_core.analysis.headlines import get_site_letters, label_sites
from entropy_core.plotting.style import (
    SERIES_COLORS,
    TEXT_COLOR,
    Figure,
    PlotTrace,
    build_axis,
    build_error_bars,
    build_figure,
    build_marker_trace,
    to_finite_list,
    to_rgba,
)
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    from entropy_core.sequence_sampling import SampledSequences

SITES_PER_ROW = 30
"""Their letters stay legible in a journal's column of 89 mm."""
_MAX_ROW_COUNT = 10
_ROW_HEIGHT, _LABEL_HEIGHT, _HEADER_HEIGHT = 70, 38, 130  # pixels
_LETTER_HEIGHT, _MAP_MARGIN_HEIGHT, _PAIR_MAP_HEIGHT = 11, 110, 420
_RESIDUE_ORDER = "GAVLIMFYWPCSTUNQHKRDE"  # by chemical similarity
_COLOR_BAR = {"thickness": 12, "outlinewidth": 0}


def build_site_figure(
    table: pd.DataFrame, title: str, series: Mapping[str, str], unit: str, sites_per_row: int = SITES_PER_ROW
) -> Figure:
    """Return bars in rows, like a wrapped sequence, with each site's letter and every fifth site's number."""
    row_count = min(math.ceil(len(table) / sites_per_row), _MAX_ROW_COUNT)
    row_length, scale = math.ceil(len(table) / row_count), PER_NAT[unit]
    height = row_count * (_ROW_HEIGHT + _LABEL_HEIGHT) - _LABEL_HEIGHT
    y_range = [0, 1.08 * scale * max(table[list(series)].max(axis=None), 0.01)]
    traces, axes = [], {}
    for row, start in enumerate(range(0, len(table), row_length)):
        part, suffix = table[start : start + row_length], str(row + 1) if row else ""
        placement = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": not row}
        traces += [trace | placement for trace in _build_site_traces(part, series, scale)]
        top = 1 - row * (_ROW_HEIGHT + _LABEL_HEIGHT) / height
        ticks = _build_site_ticks(part, has_letters=row_length <= sites_per_row)
        axes[f"xaxis{suffix}"] = build_axis("", anchor=f"y{suffix}", range=[-0.6, row_length - 0.4], **ticks)
        domain = [max(top - _ROW_HEIGHT / height, 0), top]
        axes[f"yaxis{suffix}"] = build_axis(f"S ({unit})", anchor=f"x{suffix}", domain=domain, range=y_range, nticks=4)
    source = "target's" if table.target_letter.notna().any() else "most probable"
    subtitle = f"Each site shows the {source} letter."
    margin = {"l": 44, "r": 10, "t": _HEADER_HEIGHT, "b": _LABEL_HEIGHT}
    layout: dict[str, Any] = {"barmode": "overlay", "margin": margin, "height": height + _HEADER_HEIGHT + _LABEL_HEIGHT}
    return build_figure(title, subtitle, traces, **axes, **layout)


def _build_site_traces(table: pd.DataFrame, series: Mapping[str, str], scale: float) -> list[PlotTrace]:
    indices, traces = np.arange(len(table)), []
    hover = {"hovertext": label_sites(table.site, get_site_letters(table)), "hoverinfo": "text+y+name"}
    colors = to_rgba(SERIES_COLORS[0], 0.35), SERIES_COLORS[0], SERIES_COLORS[1]
    for (name, label), color in zip(series.items(), colors, strict=True):
        if table[name].isna().all():
            continue
        if name == "context_entropy":
            trace = build_marker_trace(label, indices, scale * table[name], color, size=5, symbol="diamond")
        else:
            errors = build_error_bars(scale * table[f"{name}_error"], TEXT_COLOR) | {"width": 0}
            values = {"x": indices.tolist(), "y": to_finite_list(scale * table[name]), "error_y": errors}
            trace = {"type": "bar", "name": label, "marker": {"color": color}, **values}
        traces.append(trace | hover | {"legendgroup": name})
    return traces


def _build_site_ticks(table: pd.DataFrame, has_letters: bool) -> dict[str, Any]:
    step = 5 if has_letters else 10 * math.ceil(len(table) / 50)
    numbers = [f"{number:.0f}" if number % step == 0 else "" for number in table.site]
    letters = get_site_letters(table).fillna("")
    texts = [f"{escape(letter)}<br>{number}" for letter, number in zip(letters, numbers, strict=True)]
    ticks = {index: text for index, text in enumerate(texts if has_letters else numbers) if text}
    style = {"tickangle": 0, "tickfont": {"size": 10}, "showgrid": False}
    return {"tickvals": list(ticks), "ticktext": list(ticks.values()), **style}


def build_mutation_figure(table: pd.DataFrame, title: str, unit: str) -> Figure:
    """Return the heat map of ln P relative to the target, whose own letters are dots."""
    sites = table.drop_duplicates("site")
    labels = label_sites(sites.site, sites.target_letter)
    letters = sorted(sorted({*table.mutant_letter, *sites.target_letter}), key=_RESIDUE_ORDER.find)
    ratios = table.pivot_table("log_probability_ratio", "mutant_letter", "site").reindex(letters, columns=sites.site)
    scale = [[0, SERIES_COLORS[0]], [0.5, "white"], [1, SERIES_COLORS[1]]]
    heat_map = _build_heat_map(labels, letters, PER_NAT[unit] * ratios.to_numpy(), unit, colorscale=scale, zmid=0)
    dots = {"x": labels, "y": list(map(escape, sites.target_letter)), "hoverinfo": "skip", "showlegend": False}
    dots |= {"type": "scatter", "mode": "markers", "marker": {"color": TEXT_COLOR, "size": 4}}
    axes = (
        _build_category_axis("site", range=[-0.5, len(labels) - 0.5]),
        _build_category_axis("new letter", range=[len(letters) - 0.5, -0.5], dtick=1),
    )
    height = _MAP_MARGIN_HEIGHT + _LETTER_HEIGHT * max(len(letters), 10)
    subtitle = "Red is more probable than the target, whose letters are dots."
    return build_figure(
        title, subtitle, [heat_map | {"hovertemplate": "%{x}%{y}: %{z:.2f}<extra></extra>"}, dots], *axes, height=height
    )


def build_pair_figure(table: pd.DataFrame, title: str, unit: str) -> Figure:
    """Return the symmetric map of the mutual information."""
    numbers, first_rows, indices = np.unique([*table.site_i, *table.site_j], return_index=True, return_inverse=True)
    labels = label_sites(pd.Series(numbers), pd.concat([table.letter_i, table.letter_j]).iloc[first_rows])
    values, (first, second) = np.full((len(numbers),) * 2, np.nan), indices.reshape(2, -1)
    values[first, second] = values[second, first] = PER_NAT[unit] * table.mutual_information
    scale = [[0, "white"], [0.4, SERIES_COLORS[0]], [1, TEXT_COLOR]]
    heat_map = _build_heat_map(labels, labels, values, unit, colorscale=scale, zmin=0, zmax=np.nanmax(values))
    x_axis = _build_category_axis("site", constrain="domain")
    y_axis = _build_category_axis("site", constrain="domain", scaleanchor="x", autorange="reversed")
    hover = {"hovertemplate": "%{y} and %{x}: %{z:.4f}<extra></extra>"}
    return build_figure(
        title,
        "Dark pairs vary together, directly or through other sites.",
        [heat_map | hover],
        x_axis,
        y_axis,
        height=_PAIR_MAP_HEIGHT,
    )


def build_library_figure(library: "SampledSequences", title: str) -> Figure:
    """Return the fraction of the sequences that differ from the target, at each site."""
    assert library.target
    values = {
        "x": list(map(escape, library.site_labels)),
        "y": (library.states != library.target.states).mean(0).tolist(),
    }
    trace = {"type": "bar", **values, "marker": {"color": SERIES_COLORS[0]}, "showlegend": False}
    axes = _build_category_axis("site"), build_axis("fraction mutated", rangemode="tozero")
    return build_figure(title, "A bar shows how often the library changes that letter of the target.", [trace], *axes)


def _build_heat_map(x: list[str], y: list[str], values: np.ndarray, unit: str, **style: Any) -> PlotTrace:
    data = {"x": x, "y": list(map(escape, y)), "z": to_finite_list(values.round(4))}
    color_bar = {"title": {"text": unit}, **_COLOR_BAR}
    return {"type": "heatmap", **data, "colorbar": color_bar, "showlegend": False, "hoverongaps": False, **style}


def _build_category_axis(title: str, **overrides: Any) -> dict[str, Any]:
    return build_axis(title, type="category", showgrid=False, automargin=True, tickfont={"size": 10}, **overrides)
