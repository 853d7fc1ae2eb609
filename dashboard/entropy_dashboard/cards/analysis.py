"""HTML cards of the analysis panel: the headline, the notes, and the sortable table."""

from typing import TYPE_CHECKING, Any

from entropy_core.checks import describe_failures
from entropy_core.plotting.analysis import PLOTS
from entropy_dashboard.cards.elements import (
    SortableCell,
    Wording,
    format_effective_count,
    render_answer,
    render_heading,
    render_note,
    render_notes,
    render_table,
    render_warnings,
)
from entropy_dashboard.cards.integration import UNCONVERGED_FIT_WARNING
from entropy_dashboard.tasks.analysis import AnalysisView

if TYPE_CHECKING:
    import pandas as pd

_COLUMN_LABELS = {
    "temperature": "T",
    "distance": "Mutations d",
    "mutation": "Mutation",
    "site": "Site",
    "site_i": "First site",
    "letter_i": "First letter",
    "site_j": "Second site",
    "letter_j": "Second letter",
    "subfamily": "Subfamily",
    "row_count": "Rows of the alignment",
    "sample": "Sample",
    "energy": "Energy",
    "mutations": "Mutations",
    "sequence": "Sequence",
    "target_letter": "Target's letter",
    "consensus_letter": "Most probable letter",
}
"""For the displayed columns that no figure labels."""
_VALUE_HEADERS = {"mutual_information": "Mutual information", "log_probability_ratio": "Change in ln P"}
"""For the values of the heat maps, whose axes are no quantity."""
_MAX_ROW_COUNT = 300
"""Of the tables that have many rows for each site, or one for each sequence."""


def render_analysis_answer(view: AnalysisView, label: str, wording: Wording) -> str:
    result = view.result
    assert result
    warnings = [UNCONVERGED_FIT_WARNING * view.has_unconverged_fit, "" if result.converged else result.verdict]
    remarks = render_warnings(warnings, wording)
    if not result.headline:
        return render_answer(label, "No answer", "No value could be confirmed.", remarks, "failed")
    sentence = f"{wording.format_message(view.library.constraint_note) if view.library else ''} {view.mapping}".strip()
    return render_answer(label, wording.format_message(result.headline), sentence, remarks, "statement")


def render_analysis_notes(view: AnalysisView | None, wording: Wording) -> str:
    if not (view and view.result):
        return ""
    messages = [view.result.verdict, *describe_failures(view.result.checks), *view.result.notes]
    return render_heading("Checks and notes") + render_notes(messages, wording)


def render_analysis_table(kind: str, table: "pd.DataFrame", wording: Wording) -> str:
    """Render the main table. A column has the label of its curve, and includes its error."""
    note = ""
    if kind == "mutations":
        table = table.sort_values("log_probability_ratio", ascending=False).drop(columns="target_letter")
    if kind in ("pairs", "mutations", "library") and len(table) > _MAX_ROW_COUNT:
        selection = "first" if kind == "library" else "highest"
        note = render_note(
            f"These are the {selection} {_MAX_ROW_COUNT} of {len(table):,} rows. The download has them all."
        )
        table = table.head(_MAX_ROW_COUNT)
    columns: dict[str, list[SortableCell | str]] = {
        label: [_format_plain_cell(value) for value in table[name]]
        for name, label in _COLUMN_LABELS.items()
        if name in table and table[name].notna().any()
    }
    if "entropy_within" in table:
        counts = [SortableCell(format_effective_count(value), value) for value in table.entropy_within]
        columns["Effective sequences within d"] = list(counts)
    for spec in (spec for spec in PLOTS.get(kind, {}).values() if spec.table == kind):
        for name, series_label in spec.series.items():
            label = _VALUE_HEADERS.get(name, series_label)
            column_wording = wording if label or "{unit}" in spec.y_label else Wording()  # an energy is not converted
            header = f"{label} ({wording.unit})" if label else f"{spec.title}, {spec.y_label.format(unit=wording.unit)}"
            pairs = zip(table[name], table.get(f"{name}_error", [0] * len(table)), strict=True)
            columns[header] = [SortableCell(column_wording.format_number(*pair), pair[0]) for pair in pairs]
    if "consensus" in table:
        columns["Consensus"] = list(table.consensus)
    return note + render_table(list(columns), zip(*columns.values(), strict=True), is_sortable=True)


def _format_plain_cell(value: Any) -> SortableCell | str:
    return value if isinstance(value, str) else SortableCell(f"{value:g}", value)
