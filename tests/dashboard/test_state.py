"""The rule that a view names its run and shows when it is outdated, and the history, modes and tuning."""

import asyncio
import re
from pathlib import Path

import numpy as np
import pytest
from dashboard.panel_driver import get_text, run_in_event_loop, upload_file, wait_for_task
from entropy_dashboard import ComparisonPanel, FamilyPanel, IntegrationPanel, PolymerPanel, TuningPanel
from entropy_dashboard.cards.chains import render_chain_card
from entropy_dashboard.panels.status import ProgressEstimate
from entropy_dashboard.tasks.chain_frames import create_polymer_frame_factory
from entropy_dashboard.widgets import upload
from hypothesis import given
from hypothesis import strategies as st
from traitlets import Bool, HasTraits

import entropy_core as ec
from entropy_core.formatting import Message
from entropy_core.potts.examples import small

SMALL = ec.example("small")

pytestmark = pytest.mark.usefixtures("empty_working_directory")


def get_trace_names(plot):
    return [trace.get("name") for trace in plot.figure["data"]]


@run_in_event_loop
async def test_a_result_is_outdated_exactly_while_a_control_differs():
    panel = IntegrationPanel(SMALL, method="theta", temperature=1.5)
    await panel.run()
    assert all(re.match(r"Run 1 · small · T = 1.5 · .*Chains: 256", plot.caption) for plot in panel.plots)
    panel.form.fill({"nchains": 64})
    assert "Chains 256 → 64" in get_text(panel)
    assert get_text(panel).count("T = 1.5 · ") == 1
    panel.form.fill({"nchains": 256})
    assert not panel.is_stale
    assert "Outdated" not in get_text(panel)

    result_future = panel.run()
    panel.form.fill({"temperature": 2.0})
    await result_future
    assert panel.is_stale

    comparison = ComparisonPanel(ec.Polymer(10), size=16, repeats=1)
    await comparison.run()
    comparison.controls["temperature"].value = 3
    assert comparison.is_stale
    assert comparison.plots[0].caption.count("· T = 1 ·")


@run_in_event_loop
async def test_a_preset_leaves_no_value_or_explanation_behind():
    panel = IntegrationPanel(preset="few_steps")
    await panel.run()
    assert "4 grid points" in get_text(panel.explanation)
    assert "Press Run" not in get_text(panel)
    panel.form.fill({"model": "small"})
    assert not panel.explanation.value
    await panel.run()
    panel.preset.value = "few_sweeps"
    panel.show_run(2)
    assert (panel.explanation.value, panel.preset.value) == ("", "")

    panel.preset.value = "few_sweeps"
    panel.preset.value = ""
    request = panel.form.build_request()
    assert (request.temperature, request.method, request.settings) == (1, "auto", ec.Settings())
    panel.stop_task()


@run_in_event_loop
async def test_show_restores_the_form_and_clear_empties_the_history():
    panel = IntegrationPanel(SMALL, method="theta", theta_max=0.01, nsweeps=9)
    first = await panel.run()
    panel.form.fill({"model": "independent", "nsweeps": None, "temperature": 2.0, "tolerance": 0.5})
    await panel.run()
    panel.show_run(1)
    request = panel.form.build_request()
    assert (panel.result, request.settings, request.temperature) == (first, first.settings, 1)
    assert not panel.is_stale
    (row,) = re.findall('<tr class="el-selected">.*?</tr>', panel._history.value.replace("\xa0", " "))
    for cell in ("1", f"0.01 → {first.theta_max:.3g}", "9", f"auto → {first.sweeps['zero']}"):
        assert f"<td>{cell}</td>" in row
    panel.clear_button.click()
    await wait_for_task(panel)
    assert (panel.results, panel.result) == ([], None)


@run_in_event_loop
async def test_each_given_problem_keeps_its_own_menu_entry():
    panel = IntegrationPanel(SMALL, method="theta")
    await panel.run()
    panel.form.select_source(other := small(seed=1))
    assert panel.result is None
    assert (await panel.run()).inputs["fingerprint"] == other.model.fingerprint
    panel.show_run(1)
    assert panel.form.build_request().problem.source is SMALL


@run_in_event_loop
async def test_previous_curves_follow_the_contents_of_a_file_and_do_not_set_the_axes():
    panel = IntegrationPanel(SMALL, method="theta")
    panel.form.fill({"model": "files", "theta_max": 20.0})
    panel.form.pasted_target.value = "ACGUACGU"

    async def run_upload(seed):
        ec.write_model(small(seed=seed).model, "params.dat.gz")
        upload_file(panel.form.files["model"], "params.dat.gz", Path("params.dat.gz").read_bytes())
        await panel.run()
        return [get_trace_names(plot).count("previous runs") for plot in panel.plots[:2]]

    assert await run_upload(0) == await run_upload(1) == [0, 0]
    panel.form.fill({"theta_max": 5.0})
    assert await run_upload(0) == [1, 0]
    assert panel.plots[0].figure["layout"]["xaxis"]["range"][1] < 1.1 * panel.result.theta_max < 20
    panel.show_run(2)  # its upload has been replaced since, but is kept
    assert not panel.is_stale
    assert (await panel.cross_check()).inputs["fingerprint"] == panel.results[1].inputs["fingerprint"]


def test_an_upload_is_deleted_when_the_kernel_is_asked_to_exit(monkeypatch):
    shell = HasTraits()
    shell.add_traits(exit_now=Bool())  # as in IPython's shell, which would replace the interpreter's hooks
    monkeypatch.setattr(upload, "get_ipython", lambda: shell)
    picker = IntegrationPanel().form.files["model"]
    upload_file(picker, "model.dat", b"h")
    path = picker.value
    assert path.exists()
    shell.exit_now = True
    assert not path.parent.exists()


def test_files_uploaded_together_have_one_directory():
    picker = IntegrationPanel().form.files["model"]
    upload_file(picker, "parameters_h.bin", b"h", is_last=False)
    assert picker.value is None
    upload_file(picker, "parameters_J.bin", b"J", index=1)
    assert {path.name: path.read_text() for path in picker.value.parent.iterdir()} == {
        "parameters_h.bin": "h",
        "parameters_J.bin": "J",
    }


@run_in_event_loop
async def test_a_replaced_attempt_is_listed_and_every_amount_is_in_bits():
    panel = IntegrationPanel(SMALL, nchains=8, nsweeps=2, tolerance=0.2)
    result = await panel.run()
    assert not result.replaced_attempt.converged
    assert "θ path (replaced)" in get_text(panel._history)
    assert "took over after" in get_text(panel._answer)
    panel.form.fill({"method": "theta"})
    await panel.run()
    assert "nats apart" in get_text(panel)
    panel.unit.value = "bits"
    assert "nats" not in get_text(panel) + str([(plot.figure, plot.caption) for plot in panel.plots])
    assert "<td>0.289</td>" in panel._history.value


@run_in_event_loop
async def test_the_modes_set_and_follow_the_sweep_counts():
    form = IntegrationPanel(SMALL, nsweeps=7).form
    assert form.mode.value == "mixed"
    form.mode.value = "fixed"
    request = form.build_request()
    assert (request.method, request.settings.nsweeps, request.settings.nsweeps_zero) == ("theta", 7, 400)
    assert form.controls["tolerance"].disabled
    form.mode.value = "tolerance"
    assert (form.build_request().method, form.build_request().settings) == ("auto", ec.Settings())


@run_in_event_loop
async def test_an_error_is_displayed_at_its_control_until_that_changes():
    panel = IntegrationPanel(SMALL, time_limit=-1)
    await panel.run()
    assert "<em>“Time limit” must be" in panel.form.controls["time_limit"].description
    assert panel.form.more_settings.selected_index == 0
    panel.form.fill({"time_limit": 5})
    assert panel.error is None
    assert "<em>" not in panel.form.controls["time_limit"].description
    panel.show_error(
        ec.InputError(Message("The seed of {name} needs a higher {@time_limit}.", name="--seed"), "nsteps")
    )
    assert "The seed of --seed needs a higher “Time limit”." in get_text(panel._banner)
    assert [name for name, control in panel.form.controls.items() if "<em>" in control.description] == ["nsteps"]


@run_in_event_loop
async def test_a_refused_polymer_is_not_displayed():
    panel = PolymerPanel(ec.Polymer(10))
    await panel.run()
    panel.form.length.value = 64
    assert panel.result is None
    assert not any(plot.figure["data"] for plot in panel.plots)
    assert isinstance(panel.error, ec.InputError)


@pytest.mark.parametrize("source", ["solved", "files", "polymer"])
def test_a_tuning_snippet_reproduces_the_sweep(source):
    async def run_scenario():
        panel = TuningPanel(ec.Polymer(10) if source == "polymer" else None, temperature=1.5, nsweeps=4)
        if source == "solved":
            panel.form.fill({"model": "small"})
        if source == "files":
            ec.write_model(SMALL.model, "model.npz")
            panel.form.fill({"model": "files"})
            panel.form.files["model"].select_path(panel.form.files["model"]._root / "model.npz")
            panel.form.pasted_target.value = "ACGUACGU"
        panel.values.value, panel.repeats.value = "4, 64;128", 1
        await panel.run()
        return panel

    panel = asyncio.run(run_scenario())
    exec(panel.view.snippet.python, namespace := {})
    tables = (tuning.to_frame().drop(columns="seconds") for tuning in (panel.result, namespace["result"]))
    assert next(tables).equals(next(tables))
    assert panel.result.points[0].problem
    panel.apply_button.click()
    assert panel.form.controls["nchains"].value == panel.result.best.value
    assert not panel.is_stale


@run_in_event_loop
async def test_invalid_tuning_values_are_reported_at_their_control():
    panel = TuningPanel(SMALL)
    panel.values.value = "many"
    assert await panel.run() is None
    assert "<em>“Values” must be whole numbers" in panel.values.description


@run_in_event_loop
async def test_the_raster_draws_the_chains_at_both_ends():
    panel = IntegrationPanel(SMALL)
    result = await panel.run()
    frames = panel.view.frames
    assert (frames.lowest.theta, frames.highest.theta) == (0, result.theta_max)
    rasters = re.findall('<path d="([^"]*)"', render_chain_card(frames, is_live=False))
    for frame, raster in zip((frames.lowest, frames.highest), rasters, strict=True):
        drawn = np.zeros_like(frame.matches)
        for start, row, stop in np.array(re.findall(r"M(\d+) (\d+)H(\d+)", raster), int):
            drawn[row, start:stop] = True
        assert (drawn == frame.matches).all()
    assert frames.lowest.matches.mean() < 0.7 < 0.9 < frames.highest.matches.mean()


@pytest.mark.parametrize("energy", ["structure", "go"])
def test_displayed_folds_follow_the_tilted_distribution(energy):
    ensemble = ec.enumerate_polymer(ec.Polymer(12))
    create_frame = create_polymer_frame_factory(ensemble, energy, 3.0, "exact")
    frames = [create_frame(ec.Snapshot(theta=0.5, states=np.zeros((1, 1)))) for _ in range(20)]
    identities = np.concatenate([frame.matches.sum(axis=1) for frame in frames])
    expected = ensemble.exact_path(energy, 3.0, [0.5]).mean_identity[0]
    assert abs(identities.mean() - expected) < 4 * identities.std() / np.sqrt(identities.size)


@given(st.lists(st.tuples(st.floats(0.1, 60), st.integers(1, 12)), min_size=1, max_size=6))
def test_the_progress_never_recedes_and_a_revised_estimate_is_withheld(stages):
    estimate, previous_total, previous_fraction = ProgressEstimate(), None, 0
    for seconds_left, frame_count in stages:
        for _ in range(frame_count):
            estimate.progress = ec.Progress(seconds_left=seconds_left)
            estimate.advance_clock(0.25)
            total = estimate.elapsed + seconds_left if "left" in estimate.format_time() else None
            assert not (total and previous_total) or 1 / 1.3 <= total / previous_total <= 1.3
            assert previous_fraction <= estimate.fraction < 1
            previous_total, previous_fraction = total, estimate.fraction


def test_a_stable_estimate_is_displayed():
    estimate = ProgressEstimate()
    for seconds_left in (30, 29, 28):
        estimate.progress = ec.Progress(seconds_left=seconds_left)
        estimate.advance_clock(1)
    assert estimate.format_time() == "3 s elapsed, at least 28 s left"


@run_in_event_loop
async def test_choosing_an_alignment_stops_the_example_but_not_a_fit_of_a_file():
    for name in ("first.fasta", "second.fasta"):
        Path(name).write_text(">a\nACGU\n>b\nCAGU\n")
    panel = FamilyPanel()
    panel.run()
    panel.file.select_path(Path("first.fasta").resolve())
    assert panel.state == "stopped" and not panel.run_button.disabled
    panel.run()
    panel.file.select_path(Path("second.fasta").resolve())
    assert panel.state == "running"
    await wait_for_task(panel)
