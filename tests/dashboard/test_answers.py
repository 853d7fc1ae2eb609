"""Each view's answer: the derivation, the best run, the advice, and the headlines."""

import asyncio
import json
import math
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from dashboard.panel_driver import execute_commands, get_text, get_trace, run_in_event_loop, wait_for_task
from entropy_dashboard import AnalysisPanel, ComparisonPanel, FamilyPanel, IntegrationPanel, TuningPanel
from entropy_dashboard.cards.derivation import list_equations
from entropy_dashboard.cards.elements import Wording
from entropy_dashboard.cards.family import render_bound_answer
from entropy_dashboard.cards.figure_heading import render_figure_heading
from entropy_dashboard.tasks.analysis import AnalysisView, run_analysis_task
from entropy_dashboard.tasks.runs import create_pending_run, run_integration_task

import entropy_core as ec
from entropy_core.io.alignments.writing import format_fasta

SMALL = ec.example("small")
FIXED_EFFORT = {"method": "theta", "nsweeps": 4, "nsweeps_zero": 100, "nsweeps_theta": 50}
pytestmark = pytest.mark.usefixtures("empty_working_directory")


def read_terms(panel):
    values = re.findall("<output>(.*?)</output>", panel._derivation.value)
    return [math.nan if value == "?" else float(value.replace("−", "-")) for value in values]


@pytest.mark.parametrize("source", [SMALL, ec.Polymer(12)], ids=["potts", "polymer"])
@run_in_event_loop
async def test_the_displayed_terms_add_up_and_match_the_exact_ones(source):
    panel = IntegrationPanel(source, method="theta", temperature=1.5)
    result = await panel.run()
    start, area, end, energy, log_z, entropy = read_terms(panel)
    assert [start + area, -end, energy + log_z] == pytest.approx([end, log_z, entropy], abs=0.002)
    exact_end, exact_start = panel.view.exact_path[1].free_energy[[0, -1]]
    expected = [exact_start, exact_end, panel.view.exact_entropy]
    assert [start, end, entropy] == pytest.approx(expected, abs=4 * result.entropy_error)
    target_energy = SMALL.model.energies(SMALL.target)[0] / 1.5 if source is SMALL else 0
    assert (
        f"({Wording().format_number(target_energy)}) − {result.theta_max * result.sites:.3f}" in panel._derivation.value
    )
    assert f"has an entropy of {Wording().format_amount(result.entropy, result.entropy_error)}" in get_text(
        panel._answer
    )
    panel.unit.value = "bits"
    assert read_terms(panel)[-1] == pytest.approx(entropy / math.log(2), abs=0.002)


def test_the_terms_are_filled_in_as_the_run_goes():
    request = IntegrationPanel(SMALL, method="theta").form.build_request()
    runs = [step.result for step in run_integration_task(create_pending_run(request)) if step.result]
    known = [
        [term.symbol for terms in list_equations(run, Wording()) for term in terms if math.isfinite(term.value)]
        for run in runs
    ]
    assert known[0] == [] and ["⟨E⟩/T"] in known and "Area" in known[-2]
    assert ["S" in symbols for symbols in known] == [False] * (len(runs) - 1) + [True]


@run_in_event_loop
async def test_annealing_has_its_own_sum_and_a_failed_run_has_none():
    panel = IntegrationPanel(SMALL, method="anneal")
    result = await panel.run()
    assert read_terms(panel) == pytest.approx([result.reduced_energy, result.log_z, result.entropy], abs=0.001)
    panel.preset.value = "few_steps"
    await panel.run()
    assert np.isnan(read_terms(panel)).tolist() == [False, False, True, False, True, True]


@run_in_event_loop
async def test_the_best_run_has_the_smallest_error_for_its_cost():
    panel = IntegrationPanel(SMALL, **FIXED_EFFORT)
    for sweep_count in (100, 3000, 400):
        panel.form.fill({"nsweeps_zero": sweep_count})
        await panel.run()
    scores = [result.entropy_error**2 * result.site_updates for result in panel.results]
    assert np.argmin(scores) != np.argmin([result.entropy_error for result in panel.results])
    panel.form.fill({"temperature": 3})
    await panel.run()
    assert "best" not in get_text(panel._run_list)
    panel.show_run(1)
    text = get_text(panel._run_list)
    assert f"Run {np.argmin(scores) + 1} is best: it has the smallest error² × site updates" in text
    assert f"{max(scores) / min(scores):.2f} × cost" in text and "Sweeps at θ = 0: 3000" in text


@run_in_event_loop
async def test_a_restored_run_brings_back_its_own_lesson():
    panel = IntegrationPanel(preset="few_steps")
    await panel.run()
    lesson = panel.explanation.value
    panel.preset.value = "coarse_grid"
    await panel.run()
    assert panel.explanation.value != lesson
    panel.show_run(1)
    assert (panel.explanation.value, panel.preset.value, panel.is_stale) == (lesson, "few_steps", False)


@pytest.mark.parametrize(("preset", "setting"), [("few_steps", "nsteps"), ("few_sweeps", "nsweeps")])
@run_in_event_loop
async def test_following_the_advice_repairs_a_short_pass(preset, setting):
    panel = IntegrationPanel(preset=preset, tolerance=0.5)
    await panel.run()
    advice = re.search(r"raise “Grid points” or “Sweeps per step”, by a factor of (\d+)", get_text(panel._answer))
    panel.form.fill({setting: panel.form.controls[setting].value * int(advice[1])})
    assert (await panel.run()).converged


@run_in_event_loop
async def test_tuning_shows_raised_values_converts_its_caption_and_disables_an_outdated_value():
    panel = TuningPanel(SMALL, setting="theta_max")
    panel.values.value, panel.repeats.value = "0.01, 4", 1
    tuning = await panel.run()
    assert tuning.best.value == 4 and f"0.01 → {tuning.results[0].theta_max:.3g}" in get_text(panel._table)
    panel.unit.value = "bits"
    assert "nats" not in get_text(panel) and not panel.apply_button.disabled
    panel.form.fill({"model": "independent"})
    assert panel.apply_button.disabled


@pytest.mark.parametrize("kind", ["temperature", "distance"])
@run_in_event_loop
async def test_an_analysis_has_a_headline_and_an_exact_curve(kind):
    panel = AnalysisPanel(SMALL, kind=kind)
    table = (await panel.run()).table
    assert Wording().format_message(panel.result.headline).replace("\xa0", " ") in get_text(panel._answer)
    column = "entropy" if kind == "temperature" else "entropy_within"
    exact = get_trace(panel.plots[0], "exact")
    deviations = np.interp(table.iloc[:, 0], exact["x"], exact["y"]) - table[column]
    assert (deviations.abs() < 4 * table[f"{column}_error"] + 0.01).all()
    assert ("Effective sequences within d" in get_text(panel._table)) == (kind == "distance")


def test_an_analysis_draws_curves_before_it_ends():
    view = AnalysisView(AnalysisPanel(SMALL).form.build_request(), "temperature", {"temperatures": [0.5, 1, 2, 4]})
    views = [step.result for step in run_analysis_task(view) if step.result]
    assert any(view.tables and view.tables["temperature"].entropy.notna().any() for view in views if not view.result)


@run_in_event_loop
async def test_the_sites_table_has_letters_and_the_labels_of_the_legend():
    panel = AnalysisPanel(SMALL, kind="sites")
    table = (await panel.run()).table
    top = table.loc[table.entropy.idxmax()]
    assert f"most variable site is {top.target_letter}{top.site:g}" in get_text(panel._answer)
    assert all(trace["name"] in get_text(panel._table) for trace in panel.plots[0].figure["data"])
    assert "Target's letter" in get_text(panel._table)


@run_in_event_loop
async def test_the_comparison_says_when_no_state_repeated():
    panel = ComparisonPanel(ec.example("small").model, temperature=50, size=16, repeats=2)
    await panel.run()
    assert "no state repeated" in get_text(panel._answer)
    assert re.search(r"take [\d,]+ draws. Raise “Sample size N”, or lower “Temperature”", get_text(panel._answer))
    assert re.search(r"NSB (\S+ ){4}– 0%", get_text(panel._tables))


@run_in_event_loop
async def test_stop_ends_the_drawing_of_a_large_sample():
    panel = ComparisonPanel(ec.Polymer(24, 8), size=500_000)
    panel.run()
    while panel._estimate.progress.phase is not ec.Phase.DRAWING:
        assert panel.state == "running"
        await asyncio.sleep(0.05)
    panel.stop_task()
    start_time = time.process_time()
    panel._runner._task.thread.join()
    assert time.process_time() - start_time < 3  # CPU seconds; the whole sample takes far more


@run_in_event_loop
async def test_the_family_view_leads_with_the_bound_and_matches_its_printed_command(monkeypatch):
    alignment, solved = ec.generate_family(300, 10)
    Path("family.fasta").write_bytes(format_fasta(alignment.names, alignment.states, alignment.alphabet))
    panel = FamilyPanel("family.fasta")
    panel.sample_count.value, panel.controls["seed"].value, panel.controls["reweighting"].value = 0, 3, False
    result = await panel.run()
    assert f"S ≤ {result.family_entropy_interval[1]:.2f} nats" in get_text(panel._answer)
    assert "held-out rows" in render_figure_heading(panel.plots["cross_entropy"].figure)
    execute_commands(panel.view.request.snippet, monkeypatch)
    stored = json.loads(Path("results/entropy.json").read_text())["data"]
    assert stored["family_entropy_interval"] == pytest.approx(list(result.family_entropy_interval))
    assert stored["entropy"] == pytest.approx(result.entropy, abs=result.entropy_error)

    assert "inside the" in render_bound_answer(result.bound, solved.entropy(), Wording())
    assert "outside the" in render_bound_answer(replace(result.bound, cross_entropy=1.0), solved.entropy(), Wording())
    panel.bound_only.value = True
    assert await panel.run() is panel.view.bound and panel.fit is None
    assert "--bound_only" in panel.view.request.snippet.shell
    await wait_for_task(panel)
