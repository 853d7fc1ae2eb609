"""The panels without a browser."""

import asyncio
import gzip
import json
import re
import subprocess
import sys
import threading
from dataclasses import fields, replace

import numpy as np
import plotly.graph_objects as go
import pytest
from dashboard.browser_driver import ROOT
from dashboard.panel_driver import execute_commands, get_text
from entropy_dashboard import ComparisonPanel, IntegrationPanel, PolymerPanel, SamplesPanel, TuningPanel, launcher
from entropy_dashboard.cards.elements import Wording
from entropy_dashboard.cards.figure_heading import render_figure_heading
from entropy_dashboard.cards.integration import render_run_answer
from entropy_dashboard.runner import TaskRunner

import entropy_core as ec

SMALL = ec.example("small")

pytestmark = pytest.mark.usefixtures("empty_working_directory")


def run_panel(create_panel, *steps):
    """Create a panel, apply each of `steps` to it, complete one run, and return the panel."""

    async def run_scenario():
        panel = create_panel()
        for step in steps:
            step(panel)
        await panel.run()
        return panel

    return asyncio.run(run_scenario())


def select_files(**names):
    def apply_selection(panel):
        panel.form.fill({"model": "files"})
        for role, name in names.items():
            panel.form.files[role].menu.label = name

    return apply_selection


def execute_snippet(snippet, monkeypatch):
    """Run the snippet's shell commands and then its Python code, and return the variable `result`."""
    execute_commands(snippet, monkeypatch)
    exec(snippet.python, namespace := {})
    return namespace["result"]


@pytest.mark.parametrize("kind", ["built-in", "files", "polymer"])
def test_integration_snippets_reproduce_the_result(kind, tmp_path, monkeypatch):
    ec.write_model(SMALL.model, tmp_path / "my model's.dat")
    (tmp_path / "family.fasta").write_text(">a\nACGUACGU\n>b\nAAAAXAAA\n")
    steps = {
        "built-in": [lambda panel: panel.form.fill({"model": "small"})],
        "files": [
            select_files(model="my model's.dat", alignment="family.fasta"),
            lambda panel: setattr(panel.form.pasted_target, "value", "CCGUACGU"),
        ],
        "polymer": [],
    }[kind]
    source = ec.Polymer(10, (3, 3, 4), chiral=False) if kind == "polymer" else SMALL
    panel = run_panel(lambda: IntegrationPanel(source, energy="go", temperature=1.5, nsweeps=9, seed=4), *steps)
    assert panel.result.converged
    assert execute_snippet(panel.view.request.snippet, monkeypatch).entropy == panel.result.entropy
    (saved,) = (tmp_path / "results").glob("*.json")
    assert ec.read_result(saved).entropy == panel.result.entropy
    assert any("1 alignment sequences" in note for note in panel.result.notes) == (kind == "files")


def test_other_snippets_reproduce_the_result(monkeypatch, capsys):
    samples = run_panel(SamplesPanel)
    assert execute_snippet(samples.view.snippet, monkeypatch).to_dict() == samples.result.to_dict()
    assert set(samples.result.format_text().splitlines()) <= set(capsys.readouterr().out.splitlines())
    file_samples = run_panel(lambda: SamplesPanel("example.csv", k="2^40"))
    assert execute_snippet(file_samples.view.snippet, monkeypatch).to_dict() == file_samples.result.to_dict()
    polymers = run_panel(lambda: PolymerPanel(ec.Polymer(12, None), "exposure", 2))
    assert execute_snippet(polymers.view.snippet, monkeypatch) == polymers.result.thermodynamics("exposure", 2)
    hp_polymer = ec.Polymer(10, sequence="HPHPPHHPHH")
    hp_panel = run_panel(lambda: PolymerPanel(hp_polymer, "hp"))
    expected = ec.enumerate_polymer(hp_polymer).thermodynamics("hp", 1)
    assert execute_snippet(hp_panel.view.snippet, monkeypatch) == expected
    probabilities = hp_panel.plots[1].figure["data"][1]
    assert np.average(probabilities["x"], weights=probabilities["y"]) == pytest.approx(expected.mean_energy)
    comparison = run_panel(lambda: ComparisonPanel(ec.Polymer(12), size=64, repeats=2))
    assert execute_snippet(comparison.view.snippet, monkeypatch).entropy.equals(comparison.result.entropy)


@pytest.mark.parametrize(
    "create_panel",
    [
        lambda: IntegrationPanel(SMALL),
        lambda: IntegrationPanel(SMALL.model),
        lambda: IntegrationPanel(preset="few_steps", nsteps=2, nsweeps=1),
        lambda: IntegrationPanel(ec.PottsModel.from_arrays([[0.0, -999.0]]), [0]),
        lambda: IntegrationPanel(ec.PottsModel.from_arrays([[0.0, 0.0]]), [1], method="anneal"),
        lambda: TuningPanel(
            ec.PottsModel.from_arrays([[0.0, -999.0]]), [0], nsweeps=1, nsweeps_zero=4, nsweeps_theta=4
        ),
        lambda: TuningPanel(SMALL, setting="theta_max", nchains=8, nsweeps=1, nsweeps_zero=1, nsweeps_theta=1),
        lambda: PolymerPanel(ec.Polymer(3)),
        lambda: PolymerPanel(ec.Polymer(8, 2, chiral=False), "go", 1e-9),
        lambda: ComparisonPanel(SMALL.model, size=16, repeats=1),
        lambda: SamplesPanel(ec.Sample.from_counts([1, 1, 1])),
        lambda: SamplesPanel(ec.Sample.from_counts([1], [0.0]), k=5, temperature=1),
        lambda: SamplesPanel(ec.Sample.from_counts([10**9, 5, 1], [0.0, 1.0, 2.0]), k="21^300"),
    ],
)
def test_figures_are_valid_plotly_in_edge_cases(create_panel):
    panel = run_panel(create_panel)
    assert (panel.state, panel.error) == ("done", None)
    for unit in ("bits", "nats"):
        panel.unit.value = unit
        for plot in panel.plots:
            assert go.Figure(plot.figure).layout.title.text and render_figure_heading(plot.figure)
    assert panel.error is None


def test_a_failed_run_does_not_display_its_entropy():
    panel = run_panel(lambda: IntegrationPanel(preset="few_steps"))
    numbers = [float(number) for number in re.findall(r"\d+\.\d+", get_text(panel))]
    assert "raise “Grid points”" in get_text(panel)
    assert not np.isclose(numbers, panel.result.unconfirmed_entropy, atol=0.1).any()


def test_a_disagreeing_cross_check_is_reported():
    run = run_panel(lambda: IntegrationPanel(SMALL)).view
    shifted_result = replace(run.result, log_z=run.result.log_z + 5 * run.result.entropy_error)
    cross_check = replace(run, snapshot=replace(run.snapshot, result=shifted_result), checked_run=run)
    assert "disagree" in render_run_answer(cross_check, Wording())


def test_controls_and_clicks_do_not_affect_a_running_task():
    async def run_scenario():
        panel = IntegrationPanel(SMALL, seed=1)
        result_future = panel.run()
        panel.toggle_pause()
        panel.form.fill({"model": "independent", "seed": 2, "temperature": 2.0})
        panel.run_button.click()
        panel.toggle_pause()
        return await result_future, panel.results

    result, results = asyncio.run(run_scenario())
    assert results == [result]
    assert result.entropy == ec.entropy(SMALL.model, SMALL.target, seed=1).entropy


def test_the_runner_pauses_and_discards_a_replaced_task():
    async def run_scenario():
        displayed, generated, end_errors, release = [], [], [], threading.Event()

        def generate_steps(name, steps):
            for step in range(steps):
                release.wait()
                generated.append((name, step))
                yield name, step

        runner = TaskRunner(lambda: None, end_errors.append)
        first = runner.start_task(generate_steps("old", 10**9), displayed.append)
        runner.set_paused(True)
        release.set()
        await asyncio.sleep(0.3)
        assert len(generated) <= 1
        await asyncio.gather(first, runner.start_task(generate_steps("new", 1000), displayed.append))
        return displayed, end_errors

    displayed, end_errors = asyncio.run(run_scenario())
    assert {name for name, _ in displayed} == {"new"}
    assert (displayed[-1], end_errors) == (("new", 999), [None])


@pytest.mark.parametrize(
    ("values", "message"),
    [({"nchains": 0}, "nchains"), ({"temperature": -1}, "temperature"), ({"nsweeps": "many"}, "nsweeps.*'many'")],
)
def test_an_invalid_setting_is_named_and_the_panel_recovers(values, message):
    panel = run_panel(lambda: IntegrationPanel(SMALL, **values))
    assert re.search(message, str(panel.error))
    assert run_panel(
        lambda: panel, lambda _: panel.form.fill({"nchains": 256, "temperature": 1, "nsweeps": None})
    ).result
    assert panel.error is None


def test_the_form_has_a_control_for_every_setting():
    form = IntegrationPanel(SMALL).form
    assert form.build_request().settings == ec.Settings()
    for field in fields(ec.Settings):
        form.fill({field.name: 12})
        value = getattr(form.build_request().settings, field.name)
        assert (value, type(value)) == (12, field.metadata["type"])


def test_an_unexpected_exception_reaches_the_banner(monkeypatch):
    monkeypatch.setattr("entropy_core.api.PottsChains", lambda *_, **__: 1 / 0)
    panel = run_panel(lambda: IntegrationPanel(SMALL))
    assert "ZeroDivisionError" in panel._banner.value
    assert not panel.run_button.disabled


def test_pasted_text_is_never_a_path(tmp_path):
    ec.write_model(SMALL.model, tmp_path / "model.npz")
    (secret := tmp_path / "ACGUACGU").write_text(">secret\nUUUUUUUU\n")

    def run_with_pasted_target(text):
        return run_panel(
            IntegrationPanel, select_files(model="model.npz"), lambda p: setattr(p.form.pasted_target, "value", text)
        )

    assert run_with_pasted_target(secret.name).result.inputs["target_sequence"] == "ACGUACGU"
    assert isinstance(run_with_pasted_target(str(secret)).error, ec.InputError)


@pytest.mark.parametrize("name", ["model.dat", "model.dat.gz", "model.npz"])
def test_file_formats_reach_the_run(name, tmp_path):
    ec.write_model(SMALL.model, tmp_path / name)
    (tmp_path / "family.sto.gz").write_bytes(gzip.compress(b"# STOCKHOLM 1.0\n\na ACGTACGT\nb CCCCCCCC\n//\n"))
    panel = run_panel(IntegrationPanel, select_files(model=name, target="family.sto.gz", alignment="family.sto.gz"))
    assert panel.result.inputs["target_sequence"] == "ACGUACGU"
    assert abs(panel.result.entropy - SMALL.entropy()) < 4 * panel.result.entropy_error


def test_a_corrupt_result_is_rejected_and_excluded_from_the_history(tmp_path):
    path, *_ = ec.write_result(ec.entropy(SMALL.model, SMALL.target), tmp_path)
    document = json.loads(path.read_text())
    document["data"]["sweeps"] = None
    (tmp_path / "invalid.json").write_text(json.dumps(document))
    (tmp_path / "truncated.json").write_text(path.read_text()[:500])

    async def run_scenario():
        panel = IntegrationPanel()
        for name in ("truncated.json", "invalid.json", path.name):
            panel.saved_result.menu.label = name
            while panel.state == "running":
                await asyncio.sleep(0.01)
            assert (panel.error is None) == bool(panel.results) == (name == path.name)

    asyncio.run(run_scenario())


def test_the_launcher_and_the_checkout_define_the_same_app():
    assert json.loads((ROOT / "voila.json").read_text()) == launcher.SETTINGS
    (cell,) = json.loads((ROOT / "dashboard" / "app.ipynb").read_text())["cells"]
    assert "".join(cell["source"]) == launcher.APP_SOURCE


@pytest.mark.parametrize(
    ("module", "dependency"),
    [
        ("entropy_dashboard.launcher", "ipywidgets"),
        ("entropy_core.plotting.path", "ipywidgets"),
        ("entropy_dashboard.panels.integration", "numba"),
    ],
)
def test_expensive_dependencies_are_not_imported(module, dependency):
    code = f"import sys, {module}; sys.exit({dependency!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
