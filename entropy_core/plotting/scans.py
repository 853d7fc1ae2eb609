"""The table of a scan as a plot with error bars."""

import os
from html import escape
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from entropy_core.errors import InputError, require_choice
from entropy_core.io.tables.writing import escape_control_characters
from entropy_core.plotting.style import SERIES_COLORS
from entropy_core.scans.table import AXIS_COLUMNS, find_varied_columns
from entropy_core.units import PER_NAT, format_estimate

# Five symbols and seven colours give 35 distinct styles.
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")
_CATEGORICAL_COLUMNS = ("model", "seed", "requested_method", "sampler")
_AXIS_TITLES = {
    "temperature": "Temperature (1 is the model as fitted)",
    "model": "Model",
    "tolerance": "Tolerance (nats)",
    "time_limit": "Time limit (s)",
    "requested_method": "Method",
}


def scan_figure(table: pd.DataFrame, against: str | None = None, unit: str = "nats") -> go.Figure:
    """Plot the entropy against one column of a scan, with one line per combination of the other varied columns.

    Parameters
    ----------
    table
        The result of `entropy_core.scan`.
    against
        The column on the x axis. By default, the first column that varies.
    unit
        "nats" or "bits".

    Returns
    -------
    plotly.graph_objects.Figure
        Error bars are one standard error. Jobs without an entropy are marked below the plot.
    """
    if against not in (None, *AXIS_COLUMNS):
        raise InputError(f"A scan can be plotted against {', '.join(AXIS_COLUMNS)}, not {against!r}.")
    require_choice("unit", unit, PER_NAT)
    varied_columns = find_varied_columns(table)
    against = against or next(iter(varied_columns), "model")
    series_columns = [name for name in varied_columns if name != against]
    is_numeric = against not in _CATEGORICAL_COLUMNS and table[against].notna().all()
    table = _add_plot_columns(table, against, series_columns, is_numeric)

    figure = go.Figure()
    for (name, rows), color, symbol in zip(table.groupby("line", sort=False), cycle(SERIES_COLORS), cycle(_SYMBOLS)):
        trace = _build_series_trace(rows.sort_values("x") if is_numeric else rows, unit)
        figure.add_trace(trace.update(name=name, marker_color=color, marker_symbol=symbol))
    has_single_model = "model" not in varied_columns and len(table) > 0
    figure.update_layout(
        template="plotly_white",
        title={"text": f"Entropy of {_format_values(table['model'])[0]}" if has_single_model else "Entropy"},
        title_subtitle_text="Bars are one standard error.",
        xaxis={"title": _AXIS_TITLES.get(against, against), "type": "linear" if is_numeric else "category"},
        yaxis={"title": f"Entropy ({unit})"},
        showlegend=bool(series_columns),
    )
    if not is_numeric:
        figure.update_xaxes(categoryorder="array", categoryarray=table["x"].unique().tolist())
    _mark_missing_entropies(figure, table)
    return figure


def _add_plot_columns(table: pd.DataFrame, against: str, series_columns: list[str], is_numeric: bool) -> pd.DataFrame:
    """Return `table` with the columns `x`, `line` (the series name) and `title` (the hover title)."""
    table = table.reset_index(drop=True)
    labels = pd.DataFrame({name: _format_values(table[name]) for name in AXIS_COLUMNS})
    return table.assign(
        x=table[against] if is_numeric else labels[against],
        line=[", ".join(_format_label(name, labels.at[row, name]) for name in series_columns) for row in table.index],
        title=[_format_label(against, label) for label in labels[against]],
    )


def _mark_missing_entropies(figure: go.Figure, table: pd.DataFrame) -> None:
    """Mark jobs without an entropy on a separate axis below the plot, where they cannot be read as values."""
    missing_rows = table[table["entropy"].isna()]
    if missing_rows.empty:
        return
    figure.add_trace(_build_missing_trace(missing_rows))
    summary = f"{len(missing_rows):,} of {len(table):,} jobs gave no entropy: the table says why."
    figure.update_layout(
        title_subtitle_text=f"{figure.layout.title.subtitle.text} {summary}",
        xaxis_anchor="y2",
        yaxis_domain=[0.06, 1],
        yaxis2={"domain": [0, 0.05], "visible": False, "fixedrange": True},
        showlegend=True,
    )


def _build_series_trace(rows: pd.DataFrame, unit: str) -> go.Scatter:
    points = zip(rows["title"], rows["entropy"], rows["error"], strict=True)
    return go.Scatter(
        x=rows["x"].tolist(),
        y=(rows["entropy"] * PER_NAT[unit]).tolist(),
        error_y={"array": (rows["error"] * PER_NAT[unit]).tolist()},
        mode="lines+markers",
        showlegend=bool(rows["line"].iloc[0]),
        hovertext=[f"{title}<br>{format_estimate(entropy, error, unit)}" for title, entropy, error in points],
        hoverinfo="text+name",
        hoverlabel_namelength=-1,
    )


def _build_missing_trace(rows: pd.DataFrame) -> go.Scatter:
    return go.Scatter(
        x=rows["x"].tolist(),
        y=[0] * len(rows),
        yaxis="y2",
        name="no entropy",
        mode="markers",
        marker={"symbol": "x", "color": "grey", "size": 9},
        hovertext=["<br>".join(filter(None, parts)) for parts in rows[["title", "line", "status"]].to_numpy()],
        hoverinfo="text",
    )


def _format_values(column: pd.Series) -> list[str]:
    """Convert values to plotly text with markup and LaTeX escaped. Model paths lose their common directory."""
    labels = ["automatic" if pd.isna(value) else str(value) for value in column.tolist()]
    if column.name == "model":
        prefix_length = os.path.commonprefix(labels).rfind(os.sep) + 1  # noqa: RUF071 (names need not be paths)
        labels = [label[prefix_length:] for label in labels]
    return [escape(escape_control_characters(label), quote=False).replace("$", "&#36;") for label in labels]


def _format_label(name: str, label: str) -> str:
    return (
        label if name == "model" else f"{'T' if name == 'temperature' else name.removeprefix('requested_')} = {label}"
    )
