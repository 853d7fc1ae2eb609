"""The finished runs: a short list that marks the best, and a table of each typed setting beside the value used."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict

from entropy_core.checks import select_failed
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import THETA_PATH_SETTINGS
from entropy_core.tuning.result import Tuning, TuningPoint, format_site_updates
from entropy_dashboard.cards.elements import Wording, escape_text, render_heading, render_note, render_table
from entropy_dashboard.cards.integration import get_method_name
from entropy_dashboard.glossary import CONTROLS
from entropy_dashboard.tasks.runs import Run

SHOW_RUN_EVENT = "show run "
"""Followed by the number of the run whose button was clicked."""


def rank_runs(runs: Sequence[Run], reference: Run) -> Tuning:
    """Apply the rule of `tune` to the runs with the model, temperature and goal of `reference`, by run number."""
    goal = _get_goal(reference)
    rivals = {run.number: run.result for run in runs if run.result and run.request and _get_goal(run) == goal}
    return Tuning("run", tuple(rivals), 1, reference.settings, reference.exact_entropy, tuple(rivals.values()))


def _get_goal(run: Run) -> tuple[object, ...]:
    is_fixed_effort = Tuning("run", (), 1, run.settings).is_fixed_effort
    return run.problem_key, run.temperature, None if is_fixed_effort else run.settings.tolerance


def render_run_list(runs: Sequence[Run], displayed: Run, selected_numbers: Collection[int], wording: Wording) -> str:
    """Render the newest run first. Those that are comparable with the `displayed` one are ranked."""
    if not runs:
        return render_heading("Runs") + render_note("Change a setting and run again. The best run is marked here.")
    ranking = rank_runs(runs, displayed if displayed.result else runs[-1])
    points = {point.value: point for point in ranking.points}
    best = ranking.best if len(points) > 1 else None
    descriptions = _describe_differences(runs)
    items = []
    for run in reversed(runs):
        assert run.result
        point, estimate = points.get(run.number), _format_outcome(run.result, wording)
        items.append(
            f'<button class="el-run-item{" el-selected" * (run.number in selected_numbers)}" '
            f'data-action="{SHOW_RUN_EVENT}{run.number}"><b>Run {run.number}</b><span>{estimate}</span>'
            f"{_render_rank(point, best)}<small>{escape_text(descriptions[run.number])}</small></button>"
        )
    note = render_note(_explain_ranking(ranking, best))
    return render_heading("Runs") + note + f'<div class="el-run-items">{"".join(items)}</div>'


def _explain_ranking(ranking: Tuning, best: TuningPoint | None) -> str:
    if not best:
        return "Runs are ranked if they share the model, the temperature and the tolerance or mode."
    if ranking.is_fixed_effort:
        return f"Run {best.value} is best: it has the smallest error² × site updates."
    return f"Run {best.value} is best: it reached the tolerance with the fewest site updates."


def _render_rank(point: TuningPoint | None, best: TuningPoint | None) -> str:
    if not (point and best) or not point.converged:
        return ""
    if point is best:
        return '<em class="el-best">★ best</em>'
    if point.problem:
        return f'<em data-help="{escape_text(point.problem.capitalize())}.">excluded</em>'
    return f"<em>{point.score / best.score:.2f} × cost</em>"


def _describe_differences(runs: Sequence[Run]) -> dict[int, str]:
    """Name, for each run, the settings that are not the same in all runs."""
    labels = {}
    for run in runs:
        assert run.result
        labels[run.number] = [run.short_title, f"T = {run.temperature:g}", get_method_name(run.result.method)] + [
            f"{CONTROLS[name].label}: {'auto' if value is None else value}".removesuffix(".0")
            for name, value in asdict(run.settings).items()
        ]
    common = set.intersection(*map(set, labels.values()))
    return {number: " · ".join(item for item in items if item not in common) for number, items in labels.items()}


def _format_outcome(result: EntropyResult, wording: Wording) -> str:
    return wording.format_number(result.entropy, result.entropy_error) if result.converged else "not converged"


def render_history_table(runs: Sequence[Run], selected_numbers: Collection[int], wording: Wording) -> str:
    """Render the newest run first, followed by any θ attempt that it replaced."""
    if not runs:
        return render_note("Finished runs are listed here.")
    rows, row_classes = [], []
    for run in reversed(runs):
        assert run.result
        label = f" (checks run {run.checked_run.number})" if run.checked_run else ""
        rows.append(_build_row(run, run.result, label, wording))
        row_classes.append("el-selected" if run.number in selected_numbers else "")
        if attempt := run.result.replaced_attempt:
            rows.append(("↳", "", *_build_row(run, attempt, " (replaced)", wording)[2:]))
            row_classes.append(f"el-attempt {row_classes[-1]}")
    sizes = [CONTROLS[name].label for name in THETA_PATH_SETTINGS]
    amounts = [f"Tolerance ({wording.unit})", "Seed", f"Entropy ({wording.unit})", "Site updates", "Time"]
    note = "An arrow leads from the typed value to the one used. The cost includes pilot runs and replaced attempts."
    return render_table(["Run", "Model", "T", "Method", *sizes, *amounts], rows, row_classes) + render_note(note)


def _build_row(run: Run, result: EntropyResult, label: str, wording: Wording) -> tuple[object, ...]:
    failed_names = ", ".join(check.name for check in select_failed(result.checks))
    return (
        run.number,
        run.short_title,
        f"{run.temperature:g}",
        get_method_name(result.method) + label,
        *_format_sizes(result),
        f"{wording.convert_amount(result.settings.tolerance):.3g}",
        result.settings.seed,
        f"failed: {failed_names}" if failed_names else _format_outcome(result, wording).replace(" ", "\xa0"),
        format_site_updates(result.site_updates) if result.site_updates else "–",
        f"{result.seconds:.1f}\xa0s",
    )


def _format_sizes(result: EntropyResult) -> list[str]:
    settings, sweeps = result.settings, result.sweeps
    if result.method != "theta":
        return [_format_size(None, sweeps.get("chains")) if name == "nchains" else "–" for name in THETA_PATH_SETTINGS]
    used = {
        "theta_max": None if math.isnan(result.theta_max) else result.theta_max,
        "nsteps": settings.nsteps,
        "nchains": settings.nchains,
        "nsweeps": sweeps["path"] / settings.nsteps if "path" in sweeps else None,
        "nsweeps_zero": sweeps.get("zero"),
        "nsweeps_theta": sweeps.get("theta_max"),
    }
    return [_format_size(getattr(settings, name), used[name]) for name in THETA_PATH_SETTINGS]


def _format_size(typed: float | None, used: float | None) -> str:
    typed_text, used_text = (
        missing if value is None else f"{value:.3g}" if value < 100 else f"{value:,.0f}"
        for value, missing in ((typed, "auto"), (used, "–"))
    )
    return typed_text if typed_text == used_text else f"{typed_text}\xa0→ {used_text}"
