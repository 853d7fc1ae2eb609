"""HTML cards of the tuning panel: the best value, and the table of all values."""

from entropy_core.tuning.result import Tuning, TuningPoint, format_site_updates
from entropy_dashboard.cards.elements import Wording, render_answer, render_note, render_table
from entropy_dashboard.glossary import CONTROLS


def render_tuning_answer(tuning: Tuning, wording: Wording) -> str:
    label = f"Best value {'at fixed effort' if tuning.is_fixed_effort else 'to reach the tolerance'}"
    reason = wording.format_message(tuning.reason)
    if best := tuning.best:
        return render_answer(label, f"{CONTROLS[tuning.setting].label}: {best.value:g}", reason)
    return render_answer(label, "No usable value", reason, tone="failed")


def render_tuning_table(tuning: Tuning | None, wording: Wording) -> str:
    if tuning is None or not tuning.points:
        return render_note("Each value gets a row here, with the mean over its repeats.")
    best, unit = tuning.best, wording.unit
    header = [CONTROLS[tuning.setting].label, "Converged", f"Entropy ({unit})", f"Standard error of one run ({unit})"]
    header += [
        "Site updates",
        "Time",
        f"Relative cost of the same {'error' if tuning.is_fixed_effort else 'tolerance'}",
    ]
    rows = [_build_row(tuning, point, wording) for point in tuning.points]
    row_classes = ["el-selected" if point is best else "el-attempt" if point.problem else "" for point in tuning.points]
    return render_table(header, rows, row_classes)


def _build_row(tuning: Tuning, point: TuningPoint, wording: Wording) -> tuple[str, ...]:
    has_answer, best = point.converged == point.repeats, tuning.best
    is_raised = tuning.setting == "theta_max" and point.theta_max_used > point.value * (1 + 1e-9)
    return (
        f"{point.value:g}" + f" → {point.theta_max_used:.3g}" * is_raised,
        f"{point.converged} of {point.repeats}",
        wording.format_number(point.entropy, point.error / point.repeats**0.5),
        f"{wording.convert_amount(point.error):.2g}" if has_answer else "–",
        format_site_updates(point.site_updates),
        f"{point.seconds:.2f} s",
        "excluded" if point.problem else f"{point.score / best.score:.2f}" if best else "–",
    )
