"""The table of finished runs, with each typed setting beside the value that was used."""

import math
from collections.abc import Collection, Sequence

from entropy_core.sampling.results import EntropyResult
from entropy_core.tuning.result import format_site_updates
from entropy_core.units import PER_NAT, format_estimate
from entropy_dashboard.cards import render_note, render_table
from entropy_dashboard.run_cards import get_method_name
from entropy_dashboard.tasks.runs import Run

_SIZE_COLUMNS = ("theta_max", "nsteps", "nchains", "nsweeps", "nsweeps_zero", "nsweeps_theta")


def render_history_card(runs: Sequence[Run], unit: str, selected_numbers: Collection[int] = ()) -> str:
    """Render the newest run first, followed by any θ attempt that it replaced."""
    if not runs:
        return render_note("Finished runs are listed here.")
    rows, row_classes = [], []
    for run in reversed(runs):
        assert run.result
        label = f" (checks run {run.checked_run.number})" if run.checked_run else ""
        rows.append(_build_row(run, run.result, label, unit))
        row_classes.append("el-selected" if run.number in selected_numbers else "")
        if attempt := run.result.replaced_attempt:
            rows.append(("↳", "", *_build_row(run, attempt, " (replaced)", unit)[2:]))
            row_classes.append(f"el-attempt {row_classes[-1]}")
    header = ("Run", "Model", "T", "Method", *_SIZE_COLUMNS, f"tolerance ({unit})", "seed", f"S ({unit})")
    note = "An arrow leads from the typed value to the one used. The cost includes pilot runs and replaced attempts."
    return render_table((*header, "Site updates", "Time"), rows, row_classes) + render_note(note)


def _build_row(run: Run, result: EntropyResult, label: str, unit: str) -> tuple[object, ...]:
    settings = result.settings
    failed_names = ", ".join(str(check.name) for check in result.checks if not check.passed)
    estimate = format_estimate(result.entropy, result.entropy_error, unit).removesuffix(f" {unit}")
    return (
        run.number,
        run.short_title,
        f"{run.temperature:g}",
        get_method_name(result.method) + label,
        *_format_sizes(result),
        f"{settings.tolerance * PER_NAT[unit]:.3g}",
        settings.seed,
        f"failed: {failed_names}" if failed_names else estimate.replace(" ", "\xa0"),
        format_site_updates(result.site_updates) if result.site_updates else "–",
        f"{result.seconds:.1f}\xa0s",
    )


def _format_sizes(result: EntropyResult) -> list[str]:
    settings, sweeps = result.settings, result.sweeps
    if result.method != "theta":
        return [_format_size(None, sweeps.get("chains")) if name == "nchains" else "–" for name in _SIZE_COLUMNS]
    used = {
        "theta_max": None if math.isnan(result.theta_max) else result.theta_max,
        "nsteps": settings.nsteps,
        "nchains": settings.nchains,
        "nsweeps": sweeps["path"] / settings.nsteps if "path" in sweeps else None,
        "nsweeps_zero": sweeps.get("zero"),
        "nsweeps_theta": sweeps.get("theta_max"),
    }
    return [_format_size(getattr(settings, name), used[name]) for name in _SIZE_COLUMNS]


def _format_size(typed: float | None, used: float | None) -> str:
    typed_text, used_text = (
        missing if value is None else f"{value:.3g}" if value < 100 else f"{value:,.0f}"
        for value, missing in ((typed, "auto"), (used, "–"))
    )
    return typed_text if typed_text == used_text else f"{typed_text}\xa0→\xa0{used_text}"
