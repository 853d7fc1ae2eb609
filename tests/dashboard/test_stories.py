"""The chosen model or polymer carries across its story, and no control of one view blocks another."""

from pathlib import Path

import pytest
from dashboard.panel_driver import get_text, list_invalid_labels, run_in_event_loop, upload_file, wait_for_task
from entropy_dashboard import App

import entropy_core as ec
from entropy_core.io.alignments.writing import format_fasta

pytestmark = pytest.mark.usefixtures("empty_working_directory")


def select_panel(app, name):
    app.select_view(name)
    return app.panels[name]


@run_in_event_loop
async def test_an_uploaded_model_carries_over_but_the_sizes_do_not():
    app = App()
    integration = app.panels["Integration"]
    ec.write_model((solved := ec.example("small")).model, "model.npz")
    integration.form.fill({"model": "files", "temperature": 1.5, "nsteps": 0})
    integration.form.mode.value, integration.form.pasted_target.value = "fixed", "ACGUACGU"
    upload_file(integration.form.files["model"], "model.npz", Path("model.npz").read_bytes())
    analysis = select_panel(app, "Analysis")
    analysis.kind.value = "sites"
    assert "".join((await analysis.run()).table.target_letter) == "ACGUACGU"
    assert analysis.view.options["temperature"] == 1.5 and not analysis.form.controls["tolerance"].disabled

    tuning = select_panel(app, "Tuning")
    tuning.values.value = "2, 64"
    assert await tuning.run() is None and list_invalid_labels(tuning) == ["Values"]
    tuning.values.value, tuning.repeats.value = "64, 512", 1
    tuning.form.fill({"temperature": 2})
    best = (await tuning.run()).best
    tuning.apply_button.click()
    result = await integration.run()
    assert (result.settings.nchains, result.temperature, list_invalid_labels(integration)) == (best.value, 2, [])
    assert result.inputs["fingerprint"] == solved.model.fingerprint


@run_in_event_loop
async def test_analysis_offers_no_polymer_and_does_not_replace_one():
    app = App()
    app.panels["Integration"].form.fill({"model": "polymer"})
    menu = select_panel(app, "Analysis").form.controls["model"]
    assert "polymer" not in dict(menu.options).values()
    assert select_panel(app, "Integration").form.controls["model"].value == "polymer"
    app.panels["Integration"].stop_task()


@run_in_event_loop
async def test_a_polymer_carries_over_in_both_directions():
    app = App()
    polymers = select_panel(app, "Polymers")
    polymers.form.sequence.value, polymers.temperature.value = "HPHPPHHPHH", 0.5
    await wait_for_task(polymers)
    comparison = select_panel(app, "Comparison")
    assert (comparison.form.get_spec(), comparison.preset.value) == (polymers.view.spec, "")
    assert comparison.controls["temperature"].value == 0.5
    comparison.form.energy.value = "go"
    assert select_panel(app, "Polymers").form.energy.value == "go"


@run_in_event_loop
async def test_a_fit_travels_with_its_status_and_a_target():
    app = App()
    family, (alignment, _) = select_panel(app, "Family"), ec.generate_family(300, 10)
    upload_file(family.file, "family.fasta", format_fasta(alignment.names, alignment.states, alignment.alphabet))
    family.controls["time_limit"].value = 1e-3
    await family.run()
    assert not family.fit.converged and family._model_download.name == "params.not_converged.dat.gz"
    family.send_buttons["Integration"].click()
    integration = app.panels["Integration"]
    integration.form.fill({"method": "theta"})
    integration.form.pasted_target.value = "ACGUACGUAC"
    assert (await integration.run()).inputs["target_sequence"] == "ACGUACGUAC"
    assert "fit of this model did not converge" in get_text(integration._answer)
    assert "passed all" not in get_text(integration._answer)
    assert integration._downloads[0].name == "entropy.not_converged.json"

    select_panel(app, "Family").send_buttons["Analysis"].click()
    analysis = app.panels["Analysis"]
    analysis.kind.value = "distance"
    assert len((await analysis.run()).table) == 11
    assert "fit of this model did not converge" in get_text(analysis._answer)
