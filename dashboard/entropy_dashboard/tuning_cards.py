"""HTML cards of the tuning panel: the best value, and the table of all values."""

from entropy_core.tuning.result import Tuning, TuningPoint, format_site_updates
from entropy_core.units import PER_NAT, format_estimate
from entropy_dashboard.cards import render_element, render_heading, render_note, render_table

_INTRODUCTION = (
    "The θ path runs at each value. To reach a tolerance, the best value is the cheapest. At fixed effort, it has the "
    "smallest error for its cost."
)


def render_tuning_card(tuning: Tuning | None, unit: str, pending_label: str) -> str:
    if tuning is None or not tuning.is_complete:
        answer = render_element("p", "el-answer el-pending", pending_label)
        return render_heading("Best value") + answer + render_note(tuning.reason if tuning else _INTRODUCTION)
    if best := tuning.best:
        answer = render_element("p", "el-answer", f"{tuning.setting} = {best.value:g}")
    else:
        answer = render_element("p", "el-answer el-failed", "No usable value")
    mode = "at fixed effort" if tuning.is_fixed_effort else "to reach the tolerance"
    return render_heading(f"Best value, {mode}") + answer + render_element("p", "", tuning.summary(unit))


def render_tuning_table(tuning: Tuning | None, unit: str) -> str:
    if tuning is None or not tuning.points:
        return render_heading("Every value") + render_note("Each row is the mean over the repeats at one value.")
    best = tuning.best
    header = (tuning.setting, "Converged", f"S ({unit})", f"Error ({unit})", "Site updates", "Time", "Relative cost")
    rows = [_build_row(point, best, unit) for point in tuning.points]
    row_classes = ["el-selected" if point is best else "el-attempt" if point.problem else "" for point in tuning.points]
    goal = "error" if tuning.is_fixed_effort else "tolerance"
    note = f"The error and cost are those of one run. Relative cost: for the same {goal} as the best value."
    return render_table(header, rows, row_classes) + render_note(note)


def _build_row(point: TuningPoint, best: TuningPoint | None, unit: str) -> tuple[str, ...]:
    has_answer = point.converged == point.repeats
    estimate = format_estimate(point.entropy, point.error / point.repeats**0.5, unit).removesuffix(f" {unit}")
    return (
        f"{point.value:g}",
        f"{point.converged} of {point.repeats}",
        estimate if has_answer else "–",
        f"{point.error * PER_NAT[unit]:.2g}" if has_answer else "–",
        format_site_updates(point.site_updates),
        f"{point.seconds:.2f} s",
        "excluded" if point.problem else f"{point.score / best.score:.2f}" if best else "–",
    )
