"""HTML cards and tables of estimates from samples."""

from entropy_core.formatting import join_text
from entropy_dashboard.cards.elements import (
    Html,
    Wording,
    format_effective_count,
    render_answer,
    render_definition_list,
    render_heading,
    render_notes,
    render_paragraph,
    render_prose,
    render_table,
    render_warnings,
)
from entropy_dashboard.tasks.samples import AngleView, SampleView

_FACTS_TITLE = "What the answer rests on"


def render_survey_answer(view: SampleView, wording: Wording) -> str:
    survey, best = view.survey, view.survey.best
    opening = f"From {survey.sample.spectrum.sample_count:,} draws"
    exact = "" if view.exact_entropy is None else f" The exact value is {wording.format_amount(view.exact_entropy)}."
    if not best:
        interval = survey.interval.format_value(wording.unit)
        sentence = f"{opening} no single estimate is reliable, and the 95% interval of the entropy is {interval}."
        reason = render_warnings(survey.notes[:1], wording)
        return render_answer("Entropy", f"S is {interval}", sentence + exact, reason, "failed")
    value = best.format_value(wording.unit)
    sentence = (
        f"{opening} the entropy is {value}, so there are effectively {format_effective_count(best.entropy)} states."
    )
    verdict = render_paragraph(f"The estimator “{best.name}” passed its checks.{exact}", "el-verdict")
    return render_answer("Entropy", f"S = {value}", sentence, verdict)


def render_survey_facts(view: SampleView, wording: Wording) -> str:
    survey, spectrum = view.survey, view.survey.sample.spectrum
    facts = [
        ("Distinct states", f"{spectrum.distinct_count:,}"),
        ("Coincidences", f"{spectrum.coincidence_count:,}"),
        ("Interval from the counts", survey.interval.format_value(wording.unit)),
    ]
    notes = [*survey.notes[0 if survey.best else 1 :], survey.sample.source.format_columns()]
    return render_heading(_FACTS_TITLE) + render_definition_list(facts) + render_notes(notes, wording)


def render_survey_table(view: SampleView, wording: Wording) -> str:
    rows = [
        (
            Html(render_prose(estimate.name)),
            estimate.format_value(wording.unit).replace(" ", "\xa0"),
            "✓" if estimate.reliable else "✗",
            Html(render_prose(wording.format_message(join_text(" ", estimate.problems + estimate.notes)))),
        )
        for estimate in view.survey.estimates
    ]
    return render_heading("Every estimator") + render_table(("Method", "Entropy", "Reliable", "Remarks"), rows)


def render_angle_answer(view: AngleView, wording: Wording) -> str:
    result, value = view.result, view.result.format_value(wording.unit)
    problems = render_warnings(result.problems, wording)
    if not result.reliable:
        return render_answer("Entropy", f"S is {value}", wording.format_message(result.verdict), problems, "failed")
    sentence = f"The {len(result.angles)} torsion angles have an entropy of {value}, or {result.format_molar_value()}."
    return render_answer("Entropy", f"S = {value}", sentence, render_paragraph("It passed its checks.", "el-verdict"))


def render_angle_facts(view: AngleView, wording: Wording) -> str:
    result = view.result
    frames = ("Independent frames", f"{result.independent_frames:,} of {result.frames:,}")
    facts = render_definition_list([*result.list_parts(wording.unit), frames])
    return render_heading(_FACTS_TITLE) + facts + render_notes([result.source.format_columns(), *result.notes], wording)


def render_angle_table(view: AngleView, wording: Wording) -> str:
    header = ("Angle", "Entropy of this angle alone", "Overlap", "Basins and their populations")
    return render_heading("Every angle") + render_table(header, view.result.list_angle_rows(wording.unit))
