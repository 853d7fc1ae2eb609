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
    "site": "Site",
    "target_letter": "Target's letter",
    "consensus_letter": "Most probable letter",
}
"""For the displayed columns that no figure labels."""


def render_analysis_answer(view: AnalysisView, label: str, wording: Wording) -> str:
    result = view.result
    assert result
    warnings = [UNCONVERGED_FIT_WARNING * view.has_unconverged_fit, "" if result.converged else result.verdict]
    remarks = render_warnings(warnings, wording)
    if not result.headline:
        return render_answer(label, "No answer", "No value could be confirmed.", remarks, "failed")
    return render_answer(label, wording.format_message(result.headline), "", remarks, "statement")


def render_analysis_notes(view: AnalysisView | None, wording: Wording) -> str:
    if not (view and view.result):
        return ""
    messages = [view.result.verdict, *describe_failures(view.result.checks), *view.result.notes]
    return render_heading("Checks and notes") + render_notes(messages, wording)


def render_analysis_table(kind: str, table: "pd.DataFrame", wording: Wording) -> str:
    """Render the main table. A column has the label of its curve, and includes its error."""
    columns: dict[str, list[SortableCell | str]] = {
        label: [_format_plain_cell(value) for value in table[name]]
        for name, label in _COLUMN_LABELS.items()
        if name in table and table[name].notna().any()
    }
    if "entropy_within" in table:
        counts = [SortableCell(format_effective_count(value), value) for value in table.entropy_within]
        columns["Effective sequences within d"] = list(counts)
    for spec in (spec for spec in PLOTS[kind].values() if spec.table == kind):
        column_wording = wording if "{unit}" in spec.y_label else Wording()  # an energy is not converted
        for name, label in spec.series.items():
            header = f"{label} ({wording.unit})" if label else f"{spec.title}, {spec.y_label.format(unit=wording.unit)}"
            pairs = zip(table[name], table[f"{name}_error"], strict=True)
            columns[header] = [SortableCell(column_wording.format_number(*pair), pair[0]) for pair in pairs]
    return render_table(list(columns), zip(*columns.values(), strict=True), is_sortable=True)


def _format_plain_cell(value: Any) -> SortableCell | str:
    return value if isinstance(value, str) else SortableCell(f"{value:g}", value)
