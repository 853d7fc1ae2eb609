"""HTML cards and tables of estimates from samples."""

import math
from collections.abc import Sequence

from entropy_core.comparison.statistics import ComparisonRow
from entropy_core.estimators.result import AutoGroupingEstimate
from entropy_core.formatting import ParameterNamer, join_text, render_text
from entropy_core.units import PER_NAT
from entropy_dashboard.cards import (
    format_effective_count,
    render_definition_list,
    render_element,
    render_heading,
    render_note,
    render_table,
)
from entropy_dashboard.tasks.samples import AngleView, SampleView


def render_survey_card(view: SampleView, unit: str, name_control: ParameterNamer) -> str:
    survey, best = view.survey, view.survey.best
    spectrum = survey.sample.spectrum
    sizes = f"{spectrum.sample_count:,}, of {spectrum.distinct_count:,} distinct states"
    details = [("Samples", sizes), ("Coincidences", f"{spectrum.coincidence_count:,}")]
    if best:
        answer = render_element("p", "el-answer", f"S = {best.format_value(unit)}")
        answer += render_element("p", "el-verdict el-passed", f"{best.name}: passed its checks.")
        details.insert(0, ("Counts alone allow", survey.interval.format_value(unit)))
        details.append(("Effective states", format_effective_count(best.entropy)))
    else:
        answer = render_element("p", "el-answer", f"S is {survey.interval.format_value(unit)}")
        answer += render_element("p", "el-verdict el-failed", "No estimate is reliable, only this 95% interval.")
    if view.exact_entropy is not None:
        details.insert(0, ("Exact", f"{view.exact_entropy * PER_NAT[unit]:.3f} {unit}"))
    columns = "".join(map(render_note, filter(None, [survey.sample.source.format_columns()])))
    notes = "".join(render_note(render_text(note, unit, name_control)) for note in survey.notes)
    facts = render_definition_list(details)
    return render_heading(view.title) + answer + (facts + columns + notes if best else notes + columns + facts)


def render_survey_table(view: SampleView, unit: str, name_control: ParameterNamer) -> str:
    rows = [
        (
            estimate.name,
            estimate.format_value(unit),
            "✓" if estimate.reliable else "✗",
            render_text(join_text(" ", estimate.problems + estimate.notes), unit, name_control),
        )
        for estimate in view.survey.estimates
    ]
    return render_heading("Every estimator") + render_table(("Method", "S", "Reliable", "Remarks"), rows)


def render_angle_card(view: AngleView, unit: str) -> str:
    result = view.result
    if result.reliable:
        answer = render_element("p", "el-answer", f"S = {result.format_value(unit)}")
        answer += render_element("p", "el-verdict el-passed", f"{result.format_molar_value()}: passed its checks.")
    else:
        answer = render_element("p", "el-answer", f"S is {result.format_value(unit)}")
        answer += render_element("p", "el-verdict el-failed", result.verdict)
    answer += "".join(render_note(render_text(problem, unit)) for problem in result.problems)
    details = [*result.list_parts(unit), ("Independent frames", f"{result.independent_frames:,} of {result.frames:,}")]
    notes = "".join(map(render_note, filter(None, [result.source.format_columns(), *result.notes])))
    return render_heading(view.title) + answer + render_definition_list(details) + notes


def render_angle_table(view: AngleView, unit: str) -> str:
    header = ("Angle", "S of this angle alone", "Overlap", "Basins and their populations")
    return render_heading("Every angle") + render_table(header, view.result.list_angle_rows(unit))


def render_comparison_table(rows: Sequence[ComparisonRow], unit: str) -> str:
    header = ("Method", f"S ({unit})", "Stated error", "Bias", "RMS error", "95% coverage", "Reliable", "Time")
    cells = [
        (
            row.name,
            *(_format_number(value * PER_NAT[unit], ".2f") for value in (row.entropy, row.error, row.bias, row.rms)),
            *(_format_number(fraction, ".0%") for fraction in (row.coverage, row.reliable)),
            f"{1000 * row.seconds:.2f} ms",
        )
        for row in rows
    ]
    return render_table(header, cells)


def render_group_count_table(selection: AutoGroupingEstimate, unit: str) -> str:
    labelled_steps = [(str(step.groups), step, step.groups in selection.chosen) for step in selection.steps]
    labelled_steps += [(f"{step.groups}, K = N²", step, False) for step in selection.lookahead]
    rows = [
        (label, step.format_value(unit), _format_number(step.drift * PER_NAT[unit], "+.2f"), "←" * is_chosen)
        for label, step, is_chosen in labelled_steps
    ]
    return render_table(("M", "S", "Drift from half the data", ""), rows)


def _format_number(value: float, format_spec: str) -> str:
    return format(value, format_spec) if math.isfinite(value) else "–"
