"""HTML cards of the integration panel: the result, the error budget and the checks."""

import math

from entropy_core.checks import list_remedies
from entropy_core.formatting import render_text
from entropy_core.sampling.results import ERROR_PARTS, METHOD_NAMES, EntropyResult
from entropy_core.tuning.result import format_site_updates
from entropy_core.units import PER_NAT, format_estimate
from entropy_dashboard.cards import (
    escape_text,
    format_effective_count,
    render_definition_list,
    render_element,
    render_heading,
    render_note,
    render_table,
)
from entropy_dashboard.tasks.runs import METHOD_LABELS, Run

_METHOD_SUMMARIES = {
    "theta": "Chains are biased toward the target until some equal it, which gives F(θmax). The area under ⟨I⟩(θ) "
    "then gives F(0)\xa0=\xa0−ln\xa0Z.",
    "anneal": "Chains are annealed from a solvable model to this one, and their importance weights give ln\xa0Z.",
}
_SWEEP_SETTINGS_BY_PART = {
    "mean_energy": "nsweeps_zero",
    "target_fraction": "nsweeps_theta",
    "integral": "nsweeps",
    "discretisation": "nsweeps",
}
"""The sweep count that determines each part of the θ path's error. If it is automatic, the tolerance does."""
_MAX_AGREEMENT_Z_SCORE = 3.0


def get_method_name(method: str) -> str:
    return METHOD_LABELS.get(method) or METHOD_NAMES[method]


def render_result_card(view: Run, unit: str, status: str) -> str:
    """Render the entropy of the headline run of `view` with any cross-check, or `status` if it has no result."""
    run = view.headline_run
    title = render_heading(f"{run.title}, T = {run.temperature:g}")
    details = render_definition_list(_list_details(run, unit))
    if not (result := run.result):
        decisions = "".join(_render_decision(render_text(note, unit)) for note in run.snapshot.notes)
        answer = render_element("p", "el-answer el-pending", status)
        return title + answer + decisions + details + render_note(run.description)
    remarks = ""
    if run.checked_run and run.checked_run.result:
        remarks = _render_decision(
            f"The θ path of run {run.checked_run.number} {_describe_failure(run.checked_run.result)}"
        )
    elif view.checked_run and view.result:
        remarks = _render_cross_check(result, view.result, unit)
    elif attempt := result.replaced_attempt:
        remarks = _render_decision(
            f"It took over after {attempt.seconds:.1f} s, when the θ path {_describe_failure(attempt)}"
        )
    notes = "".join(render_note(render_text(note, unit)) for note in result.notes)
    method_name = get_method_name(result.method)
    if not result.converged:
        answer = render_element("p", "el-answer el-failed", f"Not converged: no answer by {method_name}")
        return title + answer + remarks + _render_failed_checks(result, unit) + details + notes
    answer = render_element("p", "el-answer", f"S = {format_estimate(result.entropy, result.entropy_error, unit)}")
    verdict = _render_verdict(f"{result.verdict} By {method_name}.", passed=True)
    return title + answer + verdict + remarks + details + notes


def _render_decision(message: str) -> str:
    return render_element("p", "el-decision", message)


def _describe_failure(result: EntropyResult) -> str:
    return f"failed a check: {', '.join(check.name for check in result.checks if not check.passed)}."


def _list_details(run: Run, unit: str) -> list[tuple[str, str]]:
    """Return (label, value) pairs: the exact entropy if known and, for a converged run, derived quantities."""
    result = run.result if run.result and run.result.converged else None
    details = []
    if run.exact_entropy is not None:
        exact_text = f"{run.exact_entropy * PER_NAT[unit]:.3f} {unit}"
        if result:
            z_score = abs(result.entropy - run.exact_entropy) / result.entropy_error
            exact_text += f" ({z_score:.1f} standard errors away)"
        details.append(("Exact", exact_text))
    if not result:
        return details
    if result.path and math.isfinite(result.trapezoid_entropy):
        details.append(("Plain trapezoid", format_estimate(result.trapezoid_entropy, result.trapezoid_error, unit)))
    per_site = format_estimate(result.entropy / result.sites, result.entropy_error / result.sites, unit)
    count_label = "Effective sequences" if "alphabet" in result.inputs else "Effective folds"
    details += [("Per site", per_site), (count_label, format_effective_count(result.entropy))]
    if math.isfinite(result.independent_entropy):
        independent = format_estimate(result.independent_entropy, result.independent_error, unit)
        details.append(("Independent sites", independent))
    return details


def _render_failed_checks(result: EntropyResult, unit: str) -> str:
    failed_checks = [check for check in result.checks if not check.passed]
    items = (
        f"<li><b>{escape_text(check.name)}:</b> {escape_text(render_text(check.finding, unit))}.</li>"
        for check in failed_checks
    )
    return f'<ul class="el-findings">{"".join(items)}</ul>'


def _render_verdict(message: str, passed: bool) -> str:
    return render_element("p", f"el-verdict {'el-passed' if passed else 'el-failed'}", message)


def _render_cross_check(theta_result: EntropyResult, anneal_result: EntropyResult, unit: str) -> str:
    if not anneal_result.converged:
        verdict = render_text(anneal_result.verdict, unit)
        return _render_verdict(f"The cross-check gave no answer. {verdict}", passed=False)
    summary = f"Annealing gives {format_estimate(anneal_result.entropy, anneal_result.entropy_error, unit)}"
    combined_error = math.hypot(theta_result.entropy_error, anneal_result.entropy_error)
    z_score = abs(theta_result.entropy - anneal_result.entropy) / combined_error
    if z_score <= _MAX_AGREEMENT_Z_SCORE:
        return _render_verdict(f"{summary}: they agree ({z_score:.1f} standard errors apart).", passed=True)
    return _render_verdict(
        f"{summary}: they disagree by {z_score:.1f} standard errors. Quote neither yet.", passed=False
    )


def render_advice_card(run: Run, unit: str) -> str:
    """Render the method summary before a run, the remedies after a failed run, and otherwise the error budget."""
    if not (result := run.result):
        summary = _METHOD_SUMMARIES["theta" if run.snapshot.method == "theta" else "anneal"]
        formula = "S = ⟨E⟩/T + ln Z".replace(" ", "\xa0")
        return render_heading("How it works") + render_note(f"{summary} Then {formula}.")
    if not result.converged:
        remedies = [render_text(remedy, unit) for remedy in list_remedies(result.checks)]
        return render_heading("What to change") + "".join(render_element("p", "el-remedy", text) for text in remedies)
    return _render_error_budget(result, unit)


def _render_error_budget(result: EntropyResult, unit: str) -> str:
    rows = []
    for key, error in result.error_parts.items():
        variance_fraction = (error / result.entropy_error) ** 2
        bar = (
            f'<span class="el-bar el-{escape_text(result.method)}"><i style="width:{variance_fraction:.0%}"></i></span>'
        )
        rows.append(f"<span>{escape_text(ERROR_PARTS[key][0])}</span>{bar}<span>{error * PER_NAT[unit]:.3f}</span>")
    largest_key = max(result.error_parts, key=lambda key: result.error_parts[key])
    advice = "To reduce the error, lower the tolerance. Other sizes change only the cost: see Tuning."
    if (sweep_setting := _SWEEP_SETTINGS_BY_PART.get(largest_key)) and result.method == "theta":
        if getattr(result.settings, sweep_setting):
            advice = f"To reduce the error, {ERROR_PARTS[largest_key][1]}."
    else:
        advice = "To reduce the error, lower the tolerance."
    cost = f"Cost: {format_site_updates(result.site_updates)} site updates, {result.seconds:.1f} s"
    table = f'<div class="el-parts">{"".join(rows)}</div>'
    return (
        render_heading(f"Error budget ({unit})")
        + table
        + (render_element("p", "el-cost", cost) if result.site_updates else "")
        + render_note(advice)
    )


def render_checks_card(run: Run, unit: str) -> str:
    if not (result := run.result):
        return ""
    rows = [("✓" if check.passed else "✗", check.name, render_text(check.finding, unit)) for check in result.checks]
    card = render_heading(f"Checks of {METHOD_NAMES[result.method]}") + render_table(("", "Check", "Finding"), rows)
    return card + "".join(render_note(render_text(note, unit)) for note in result.notes)
