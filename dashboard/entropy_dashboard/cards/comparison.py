"""HTML cards of the comparison panel: which estimator does best, and the tables behind that."""

import math

from entropy_core.comparison.statistics import ComparisonRow
from entropy_core.estimators.result import MIN_COINCIDENCES, AutoGroupingEstimate
from entropy_core.formatting import Message
from entropy_dashboard.cards.elements import (
    Wording,
    format_effective_count,
    render_answer,
    render_heading,
    render_note,
    render_paragraph,
    render_table,
)
from entropy_dashboard.tasks.comparison import MAX_SIZE, ComparisonView

MIN_RELIABLE_FRACTION = 0.5
"""Of the repeats, for a method to count as passing its own checks."""


def render_comparison_answer(view: ComparisonView, wording: Wording) -> str:
    label, rows = "The best estimator", [row for row in view.rows_at_size if row.samples]
    truth = f"the entropy of {wording.format_amount(view.exact_entropy, view.exact_error)}"
    if not (reliable_rows := [row for row in rows if row.reliable >= MIN_RELIABLE_FRACTION]):
        return render_answer(label, "None is reliable", *_explain_failure(view, truth, wording), "failed")
    best = min(reliable_rows, key=lambda row: row.rms)
    nsb = next(row for row in rows if row.method == "nsb")
    sentence = (
        f"From {view.size:,} draws, “{best.name}” comes closest to {truth}, with an RMS error of "
        f"{wording.convert_amount(best.rms):.2f}."
    )
    if best is not nsb and math.isfinite(nsb.bias):
        amount = f"{abs(wording.convert_amount(nsb.bias)):.2f} {wording.unit}"
        sentence += (
            f" NSB, which uses the counts alone, is on average {amount} too {'low' if nsb.bias < 0 else 'high'}."
        )
    return render_answer(label, best.name, sentence)


def _explain_failure(view: ComparisonView, truth: str, wording: Wording) -> tuple[str, str]:
    count = view.group_selection.coincidences
    finding = f"only {count:,} repeated an earlier state" if count else "no state repeated"
    sentence = f"In a sample of {view.size:,} draws {finding}, so no estimator can find {truth}."
    # Two draws coincide with a probability of at least exp(−S).
    log_size = (view.exact_entropy + math.log(2 * MIN_COINCIDENCES)) / 2
    template = "Raise {@size}, or lower {@temperature} so that fewer states share the probability."
    if log_size > math.log(MAX_SIZE):
        template = (
            "An estimate needs {minimum} coincidences, which may take {size} draws. That is more than this page can "
            "draw, so lower {@temperature} until fewer states share the probability."
        )
    elif log_size > math.log(view.size):
        template = f"An estimate needs {{minimum}} coincidences, which may take {{size}} draws. {template}"
    advice = Message(template, minimum=MIN_COINCIDENCES, size=format_effective_count(log_size))
    return sentence, render_paragraph(wording.format_message(advice), "el-remedy")


def render_comparison_tables(view: ComparisonView, wording: Wording) -> str:
    header = ("Method", f"Entropy ({wording.unit})", "Stated error", "Bias", "RMS error", "Coverage")
    rows = [_build_row(row, wording) for row in view.rows_at_size]
    methods = render_heading(f"Every method, at N = {view.size:,}") + render_table(
        (*header, "Passed its checks", "Time"), rows
    )
    steps = render_heading("The choice of the number of groups") + render_group_count_table(
        view.group_selection, wording
    )
    return f"<div>{methods}</div><div>{steps}{render_note(wording.format_message(view.group_selection.reason))}</div>"


def _build_row(row: ComparisonRow, wording: Wording) -> tuple[str, ...]:
    """An error that no check confirmed may be huge, so its coverage means nothing, and is omitted."""
    amounts = (wording.convert_amount(value) for value in (row.entropy, row.error, row.bias, row.rms))
    return (
        row.name,
        *(_format_number(value, ".2f") for value in amounts),
        _format_number(row.coverage if row.reliable else math.nan, ".0%"),
        _format_number(row.reliable, ".0%"),
        f"{1000 * row.seconds:,.2f} ms",
    )


def render_group_count_table(selection: AutoGroupingEstimate, wording: Wording) -> str:
    labelled_steps = [(str(step.groups), step, step.groups in selection.chosen) for step in selection.steps]
    labelled_steps += [(f"{step.groups}, K = N²", step, False) for step in selection.lookahead]
    rows = [
        (label, step.format_value(wording.unit), _format_number(wording.convert_amount(step.drift), "+.2f"))
        for label, step, _ in labelled_steps
    ]
    row_classes = ["el-selected" * is_chosen for *_, is_chosen in labelled_steps]
    return render_table(("Groups M", "Entropy", "Drift from half the data"), rows, row_classes)


def _format_number(value: float, format_spec: str) -> str:
    return format(value, format_spec) if math.isfinite(value) else "–"
