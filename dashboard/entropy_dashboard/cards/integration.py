"""HTML cards of the integration panel: the answer, the facts about it, and the error budget."""

import math

from entropy_core.checks import list_remedies, select_failed
from entropy_core.formatting import Message, join_text
from entropy_core.sampling.results import ERROR_PARTS, METHOD_NAMES, EntropyResult
from entropy_core.tuning.result import format_site_updates
from entropy_dashboard.cards.elements import (
    Wording,
    escape_text,
    format_effective_count,
    render_answer,
    render_checks,
    render_definition_list,
    render_heading,
    render_note,
    render_notes,
    render_paragraph,
    render_prose,
    render_warnings,
)
from entropy_dashboard.tasks.runs import METHOD_LABELS, Run

_SWEEP_SETTINGS_BY_PART = {
    "mean_energy": "nsweeps_zero",
    "target_fraction": "nsweeps_theta",
    "integral": "nsweeps",
    "discretisation": "nsweeps",
}
"""The sweep count that determines each part of the θ path's error. If it is automatic, the tolerance does."""
_MAX_AGREEMENT_Z_SCORE = 3.0
_MAX_HEADLINE_FINDINGS = 2
UNCONVERGED_FIT_WARNING = "The fit of this model did not converge, so it does not describe the family."


def get_method_name(method: str) -> str:
    return METHOD_LABELS.get(method) or METHOD_NAMES[method]


def describe_pending_run(run: Run, wording: Wording) -> tuple[str, str]:
    """Return the sentence and the remarks of a run that has no result."""
    sentence = wording.format_message(run.description)
    if run.exact_entropy is not None:
        sentence += f" Its exact entropy is {wording.format_amount(run.exact_entropy)}, so a run can be checked."
    warnings = [*run.snapshot.notes, UNCONVERGED_FIT_WARNING * run.has_unconverged_fit]
    return sentence.strip(), render_warnings(warnings, wording)


def render_run_answer(view: Run, wording: Wording) -> str:
    """Render the entropy of the headline run of `view`, which has a result, with any cross-check."""
    run = view.headline_run
    result = run.result
    assert result
    warnings = [UNCONVERGED_FIT_WARNING * run.has_unconverged_fit]
    if run.checked_run and run.checked_run.result:
        warnings.append(f"The θ path of run {run.checked_run.number} {_describe_failure(run.checked_run.result)}")
    elif attempt := result.replaced_attempt:
        warnings.append(
            f"Annealing took over after {attempt.seconds:.1f} s, when the θ path {_describe_failure(attempt)}"
        )
    remarks = render_warnings(warnings, wording)
    if view.checked_run is run and view.result:
        remarks += _render_cross_check(result, view.result, wording)
    if not result.converged:
        return _render_failure(result, remarks, wording)
    value = wording.format_amount(result.entropy, result.entropy_error)
    sentence = (
        f"At T = {run.temperature:g} the model has an entropy of {value}, so it effectively allows "
        f"{format_effective_count(result.entropy)} {_name_states(result)}."
    )
    verdict = f"The {get_method_name(result.method)} run passed all {len(result.checks)} checks."
    if run.exact_entropy is not None:
        z_score = abs(result.entropy - run.exact_entropy) / result.entropy_error
        verdict += (
            f" The exact value, {wording.format_number(run.exact_entropy)}, is {z_score:.1f} standard errors away."
        )
    if run.has_unconverged_fit:
        return render_answer("Entropy of an unconverged fit", f"S = {value}", sentence, remarks, "failed")
    return render_answer("Entropy", f"S = {value}", sentence, render_paragraph(verdict, "el-verdict") + remarks)


def _render_failure(result: EntropyResult, remarks: str, wording: Wording) -> str:
    remedies = " ".join(map(wording.format_message, list_remedies(result.checks)))
    findings = [wording.format_message(check.describe_outcome()) for check in select_failed(result.checks)]
    if omitted_count := len(findings[_MAX_HEADLINE_FINDINGS:]):
        findings[_MAX_HEADLINE_FINDINGS:] = [f"The table of checks below has {omitted_count} more."]
    sentence = f"The {get_method_name(result.method)} run failed a check, so it gives no entropy."
    details = render_paragraph(" ".join(findings), "el-findings") + render_paragraph(remedies, "el-remedy")
    return render_answer("Entropy", "Not converged", sentence, details + remarks, "failed")


def _name_states(result: EntropyResult) -> str:
    return "sequences" if "alphabet" in result.inputs else "folds"


def _describe_failure(result: EntropyResult) -> str:
    return f"failed a check: {', '.join(check.name for check in select_failed(result.checks))}."


def _render_cross_check(theta_result: EntropyResult, anneal_result: EntropyResult, wording: Wording) -> str:
    if not anneal_result.converged:
        return render_warnings([join_text(" ", ["The cross-check gave no answer.", anneal_result.verdict])], wording)
    summary = f"Annealing gives {wording.format_amount(anneal_result.entropy, anneal_result.entropy_error)}"
    combined_error = math.hypot(theta_result.entropy_error, anneal_result.entropy_error)
    z_score = abs(theta_result.entropy - anneal_result.entropy) / combined_error
    if z_score <= _MAX_AGREEMENT_Z_SCORE:
        return render_paragraph(f"{summary}: they agree ({z_score:.1f} standard errors apart).", "el-verdict")
    return render_paragraph(f"{summary}: they disagree by {z_score:.1f} standard errors. Quote neither.", "el-remedy")


def render_facts_card(run: Run, wording: Wording) -> str:
    """Render the quantities that follow from a converged run, and its error budget."""
    if not (run.result and run.result.converged):
        return ""
    result = run.result
    facts = [
        ("Entropy per site", wording.format_amount(result.entropy / result.sites, result.entropy_error / result.sites)),
        (f"Effective {_name_states(result)}", format_effective_count(result.entropy)),
    ]
    if math.isfinite(result.independent_entropy):
        facts.append(("Independent sites", wording.format_amount(result.independent_entropy, result.independent_error)))
    if result.path and math.isfinite(result.trapezoid_entropy):
        facts.append(("Plain trapezoid", wording.format_amount(result.trapezoid_entropy, result.trapezoid_error)))
    if result.site_updates:
        facts.append(("Site updates", f"{format_site_updates(result.site_updates)}, in {result.seconds:.1f} s"))
    comparisons = render_heading("The answer in other terms") + render_definition_list(facts)
    return f"<div>{comparisons}</div><div>{_render_error_budget(result, wording)}</div>"


def _render_error_budget(result: EntropyResult, wording: Wording) -> str:
    rows = []
    for key, error in result.error_parts.items():
        fraction = (error / result.entropy_error) ** 2
        bar = f'<span class="el-bar el-{escape_text(result.method)}"><i style="width:{fraction:.0%}"></i></span>'
        rows.append(f"<span>{render_prose(ERROR_PARTS[key])}</span>{bar}<span>{wording.format_amount(error)}</span>")
    setting = _SWEEP_SETTINGS_BY_PART.get(max(result.error_parts, key=lambda key: result.error_parts[key]))
    advice = Message("To reduce the error, lower {@tolerance}.")
    if result.method == "theta" and setting and getattr(result.settings, setting):
        advice = Message(f"To reduce the largest part of the error, raise {{@{setting}}} or {{@nchains}}.")
    table = f'<div class="el-parts">{"".join(rows)}</div>'
    return render_heading("Where the standard error comes from") + table + render_note(wording.format_message(advice))


def render_checks_card(run: Run, wording: Wording) -> str:
    if not (result := run.result):
        return ""
    title = f"The checks of {METHOD_NAMES[result.method]}"
    return render_checks(title, result.checks, wording) + render_notes(result.notes, wording)
