"""HTML cards of the family panel: the interval for the family's entropy first, and the fitted model's second."""

from typing import TYPE_CHECKING

from entropy_dashboard.cards.elements import (
    Wording,
    format_effective_count,
    render_answer,
    render_checks,
    render_definition_list,
    render_heading,
    render_note,
    render_notes,
    render_paragraph,
    render_warnings,
)
from entropy_dashboard.tasks.family import FamilyView

if TYPE_CHECKING:
    from entropy_core.families.bound import FamilyBound

FAMILY_LABEL = "Entropy of the family"


def render_bound_answer(bound: "FamilyBound", exact_entropy: float | None, wording: Wording) -> str:
    lower, upper = bound.family_entropy_interval
    value = f"{wording.convert_amount(upper):.2f} {wording.unit}"
    value = f"S ≤ {value}" if lower is None else f"{wording.convert_amount(lower):.2f} ≤ S ≤ {value}"
    sentence = (
        f"{wording.format_message(bound.headline).removesuffix('.')}, so it effectively has at most "
        f"{format_effective_count(upper)} sequences."
    )
    remarks = render_warnings([bound.small_alignment_warning], wording)
    if exact_entropy is not None:
        is_inside = (lower or 0) <= exact_entropy <= upper
        finding = (
            f"This family was generated, so its entropy is known: {wording.convert_amount(exact_entropy):.2f} "
            f"{wording.unit}, which lies {'inside' if is_inside else 'outside'} the interval."
        )
        remarks += render_paragraph(finding, "el-verdict" if is_inside else "el-remedy")
    return render_answer(FAMILY_LABEL, value, sentence, remarks)


def render_model_answer(view: FamilyView, wording: Wording) -> str:
    """Render the headline of a fit to a Pearson target, which holds out no rows and so gives no bound."""
    result, label = view.entropy, "Entropy of the fitted model"
    assert result
    if not result.converged:
        return render_answer(label, "Not converged", wording.format_message(result.verdict), tone="failed")
    value = wording.format_amount(result.entropy, result.entropy_error)
    warning = "A Pearson target holds out no rows, so the family's entropy may be higher or lower."
    if view.exact_entropy is not None:
        warning += f" For this generated family it is {wording.format_amount(view.exact_entropy)}."
    sentence = f"The model that was fitted to this alignment has an entropy of {value}."
    return render_answer(label, f"S = {value}", sentence, render_warnings([warning], wording))


def render_family_facts(view: FamilyView | None, wording: Wording) -> str:
    title = render_heading("What the answer rests on")
    if not (view and (source := view.bound or view.fit)):
        return title + render_note("The size of the alignment and the fitted model's entropy appear here.")
    facts = [
        ("Rows", f"{source.sequence_count:,}, which count as {source.effective_sequence_count:,.0f} once weighted"),
        ("Independent sites", f"{wording.convert_amount(source.profile_entropy):.2f} {wording.unit}"),
    ]
    warnings, notes = [], []
    if bound := view.bound:
        facts.append(("Held-out cross-entropy", wording.format_amount(bound.cross_entropy, bound.cross_entropy_error)))
        notes.append(bound.describe_curve())
    if (result := view.entropy) and result.converged:
        facts.append(("Fitted Potts model", f"S = {wording.format_amount(result.entropy, result.entropy_error)}"))
    elif result and bound:
        facts.append(("Fitted Potts model", "not converged"))
        warnings.append(result.verdict)
    if view.samples and not view.samples.converged:
        warnings.append(view.samples.verdict)
    return title + render_definition_list(facts) + render_warnings(warnings, wording) + render_notes(notes, wording)


def render_family_checks(view: FamilyView | None, wording: Wording) -> str:
    """Render the checks, and the notes that say how the rows were weighted and what was left out."""
    if not (view and (source := view.fit or view.bound)):
        return ""
    notes = [*(view.bound.notes if view.bound else ()), *source.notes]
    notes += [view.samples.summary(wording.unit)] if view.samples else []
    checks = (view.entropy or source).checks
    table = render_checks("The checks of the fit and of its entropy", checks, wording) if checks else ""
    return render_heading("How the alignment was used") + render_notes(dict.fromkeys(notes), wording) + table
