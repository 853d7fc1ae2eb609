"""What is typed or uploaded is used as it is, or is refused at the control that is at fault."""

import gc
from pathlib import Path

import numpy as np
import pytest
from dashboard.panel_driver import (
    get_text,
    list_invalid_labels,
    run_in_event_loop,
    type_text,
    upload_file,
    wait_for_task,
)
from entropy_dashboard import AnalysisPanel, FamilyPanel, IntegrationPanel, PolymerPanel, SamplesPanel, TuningPanel
from entropy_dashboard.tasks.analysis import list_temperatures
from entropy_dashboard.widgets.numbers import format_number, parse_number
from hypothesis import given
from hypothesis import strategies as st

import entropy_core as ec

SMALL = ec.example("small")
pytestmark = pytest.mark.usefixtures("empty_working_directory")


def upload_model(picker, name="model.dat"):
    ec.write_model(SMALL.model, name)
    upload_file(picker, name, Path(name).read_bytes())


@pytest.mark.parametrize(
    ("text", "as_integer", "as_float"),
    [
        ("0,5", None, 0.5),
        ("2.7", None, 2.7),
        ("1e6", 10**6, 1e6),
        ("1,000,000", 10**6, 1e6),
        ("1\u202f000", 1000, 1000.0),
        ("1,500", 1500, None),
        ("1.500", None, 1.5),
        ("0,125", None, 0.125),
        (" −2,0 ", -2, -2.0),
        *((text, None, None) for text in ("nan", "inf", "1e999", "1,2,3", "5 s", "0x10", "½", "")),
    ],
)
def test_a_number_is_read_in_one_way_or_refused(text, as_integer, as_float):
    assert (parse_number(text, int), parse_number(text, float)) == (as_integer, as_float)


@given(st.integers(-(2**64), 2**64) | st.floats(1e-90, 1e90))
def test_a_displayed_number_is_read_back_exactly(number):
    assert parse_number(format_number(number), type(number)) == number


@run_in_event_loop
async def test_typed_numbers_are_used_or_refused_at_their_control():
    panel = IntegrationPanel(SMALL)
    controls = panel.form.controls
    for name, text in {"temperature": "0,5", "nsteps": "2.7", "nchains": "1e6"}.items():
        type_text(controls[name], text)
    assert await panel.run() is None
    assert list_invalid_labels(panel) == ["Grid points"] and "not '2.7'" in get_text(panel._banner)
    type_text(controls["nsteps"], "20")
    assert await panel.run() is None
    assert list_invalid_labels(panel) == ["Chains"] and "not 1000000" in get_text(panel._banner)
    type_text(controls["nchains"], "1e2")
    result = await panel.run()
    assert (result.temperature, result.settings.nchains, list_invalid_labels(panel)) == (0.5, 100, [])


@pytest.mark.parametrize("label", ["Or paste the target", "Alphabet", "Target"])
@run_in_event_loop
async def test_the_control_at_fault_is_marked(label):
    panel = IntegrationPanel()
    form = panel.form
    form.fill({"model": "files"})
    upload_model(form.files["model"])
    if label == "Target":
        upload_model(form.files["target"])
    else:
        (form.alphabet if label == "Alphabet" else form.pasted_target).value = "ACG"
    await wait_for_task(panel)
    assert list_invalid_labels(panel) == [label]


@run_in_event_loop
async def test_an_upload_lives_as_long_as_a_run_refers_to_it_and_takes_its_alphabet_along():
    panel = IntegrationPanel()
    form = panel.form
    form.fill({"model": "files"})
    upload_model(form.files["model"])
    form.alphabet.value, path = "ACGU", form.files["model"].value
    await panel.run()
    upload_model(form.files["model"])
    await wait_for_task(panel)
    assert path.exists() and form.alphabet.value == ""
    panel.show_run(1)
    assert (form.files["model"].value, form.alphabet.value) == (path, "ACGU")
    upload_model(form.files["model"])
    panel.clear_runs()
    await wait_for_task(panel)
    gc.collect()
    assert not path.parent.exists()


@run_in_event_loop
async def test_tuning_values_are_read_and_refused_at_their_own_control():
    panel = TuningPanel(SMALL)
    panel.values.value = "2, 64"
    assert await panel.run() is None and list_invalid_labels(panel) == ["Values"]
    panel.values.value = "32,64"
    assert list_invalid_labels(panel) == [] and panel._parse_values() == [32, 64]
    panel.setting.value, panel.values.value = "theta_max", "0,5; 2,5"
    assert panel._parse_values() == [0.5, 2.5]


@run_in_event_loop
async def test_an_open_directory_is_not_taken_for_no_file():
    Path("families").mkdir()
    panel = FamilyPanel()
    panel.file.menu.label = "families/"
    assert await panel.run() is None
    assert list_invalid_labels(panel) == ["Alignment"] and "Choose a file in it" in get_text(panel._banner)
    panel.file.menu.label = "A generated RNA family"
    assert panel.error is None and panel.file.get_validated_path() is None


@given(st.integers(1, 300), st.integers(1, 3000))
def test_temperatures_are_round_and_include_the_ends_and_one(lowest_hundredths, span_hundredths):
    lowest, highest = lowest_hundredths / 100, (lowest_hundredths + span_hundredths) / 100
    temperatures = list_temperatures(lowest, highest, None)
    assert (temperatures[0], temperatures[-1]) == (lowest, highest) and 15 <= len(temperatures) <= 44
    assert (1 in temperatures) == (lowest <= 1 <= highest)
    assert all(round(value, 4) == value for value in temperatures)


@run_in_event_loop
async def test_a_reversed_range_of_temperatures_is_refused():
    panel = AnalysisPanel(SMALL)
    panel.controls["lowest_temperature"].value, panel.controls["highest_temperature"].value = 1.5, 0.8
    assert await panel.run() is None
    assert list_invalid_labels(panel) == ["Highest T"] and "above “Lowest T”, which is 1.5" in get_text(panel._banner)


@run_in_event_loop
async def test_an_hp_sequence_sets_the_length_and_the_energy_and_colours_the_folds():
    panel, sequence = PolymerPanel(ec.Polymer(8)), "HPHPPHHPHH"
    panel.form.sequence.value = sequence
    await wait_for_task(panel)
    assert (panel.form.length.value, panel.form.energy.value, panel.error) == (10, "hp", None)
    colors = panel.plots[0].figure["data"][1]["marker"]["color"]
    assert len(set(colors)) == len(set(zip(colors, sequence, strict=True))) == 2
    panel.form.energy.value = "structure"
    await wait_for_task(panel)
    assert sequence in get_text(panel._caption)


@run_in_event_loop
async def test_k_and_the_temperature_are_reset_with_their_file():
    panel = SamplesPanel()
    panel.k.value, panel.temperature.value = "1,000", 2
    labels = np.random.default_rng(0).integers(20_000, size=900)
    upload_file(panel.file, "draws.csv", ("state\n" + "".join(f"s{label}\n" for label in labels)).encode())
    await wait_for_task(panel)
    assert (panel.k.value, panel.temperature.value, panel.result.k) == ("", None, None)
    panel.k.value = "1,000"
    await wait_for_task(panel)
    assert panel.result.best is None and "contradict “Possible states K” = 1,000" in get_text(panel._answer)


@run_in_event_loop
async def test_a_second_table_of_angles_is_read_as_angles():
    panel, rng = SamplesPanel(), np.random.default_rng(0)
    panel.row_layout.value, panel.angle_columns.value = "degrees", "a, b"
    for frame_count in (40, 50):
        np.savetxt("angles.csv", rng.normal(60, 20, (frame_count, 2)), delimiter=",", header="a,b", comments="")
        upload_file(panel.file, "angles.csv", Path("angles.csv").read_bytes())
        await wait_for_task(panel)
        assert (panel.row_layout.value, panel.result.frames) == ("degrees", frame_count)
