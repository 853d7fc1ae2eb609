import csv
import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from lattice.known_densities import KNOWN_ENSEMBLES

from entropy_core import Polymer, known_energies, read_result, read_samples
from entropy_core.cli.main import main


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(command, expected_exit_code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.output
    return result


def test_json_has_the_exact_values():
    data = json.loads(run_command("lattice --length 16 --box 4 --energy go --temperature 1 --json").stdout)
    expected = KNOWN_ENSEMBLES[16, 4]
    assert (data["count"], data["reference"], data["density_of_states"]) == (
        55_756,
        expected["reference"],
        expected["go"],
    )
    energies = np.arange(len(expected["go"]))
    weights = expected["go"] * np.exp(-energies)
    assert data["entropy"] == pytest.approx(math.log(weights.sum()) + np.average(energies, weights=weights))


def test_the_report_names_its_unit():
    text = run_command("lattice -L 14 --box 3x3x3 -T inf --unit bits").stdout
    assert "446 chiral walks" in text and f"Entropy: {math.log2(446):.4f} bits" in text


def test_samples_are_valid_conformations_that_estimate_reads():
    exact = json.loads(run_command("lattice -L 12 --box none --samples new/s.csv -n 25000 --json").stdout)
    with open("new/s.csv", newline="") as file:  # noqa: PTH123
        _, *rows = csv.reader(file)
    assert len(rows) == 25_000
    for state, energy, *coordinates in rows[::500]:
        assert [*map(int, coordinates)] == Polymer(12, None).fold(state).coordinates.ravel().tolist()
        assert int(energy) == sum(a != b for a, b in zip(state, exact["reference"], strict=True))
    tokens = run_command("estimate new/s.csv -T 1").stdout.splitlines()[-1].split()
    assert abs(float(tokens[1]) - exact["entropy"]) < 4 * float(tokens[3])


def test_integration_is_reported_and_saved(tmp_path):
    command = "lattice -L 12 --reference tchctchth --integrate --sampler chains --target TTCHTCHCT -o out --json"
    data = json.loads(run_command(command).stdout)
    integration = data["integration"]
    assert abs(integration["entropy"] - data["entropy"]) < 4 * integration["entropy_error"]
    assert integration["inputs"]["target"] == "TTCHTCHCT"
    assert json.loads((tmp_path / "out/lattice.json").read_text())["data"]["entropy"] == integration["entropy"]


def test_a_sequence_implies_the_length_and_the_hp_energy():
    data = json.loads(run_command("lattice --sequence hpph --box none --free --json").stdout)
    # Of the 7 shapes of three bonds, only the U has a contact.
    assert (data["energy"], data["min_energy"], data["density_of_states"]) == ("hp", -1, [1, 6])
    assert data["log_z"] == pytest.approx(math.log(math.e + 6))


@pytest.mark.parametrize(
    ("options", "has_note"),
    [("", True), ("--free", True), ("--box none", True), ("--free --box none", False), ("--energy go", False)],
)
def test_the_report_says_when_the_hp_model_is_not_the_standard_one(options, has_note):
    report = run_command(f"lattice --sequence HPHHPPHH {options}").stdout
    assert ("not the standard HP model" in report) == has_note


def test_a_long_free_walk_matches_the_published_count(tmp_path):
    command = "lattice -L 31 --box none --free -T inf --integrate --sampler chains --json -o out"
    data = json.loads(run_command(command).stdout)
    exact_data = json.loads(run_command("lattice -L 6 --json").stdout)
    assert data.keys() - exact_data.keys() == {"integration", "methods"} and exact_data.keys() <= data.keys()
    assert (data["count"], data["entropy"], data["reference_source"]) == (None, None, "search")
    for estimate in data["integration"], data["methods"]["growth"], data["methods"]["theta"]:
        assert estimate["converged"] and estimate["entropy_error"] <= 0.1
        assert abs(estimate["entropy"] - math.log(270569905525454674614 / 24)) < 4 * estimate["entropy_error"]
    assert read_result(tmp_path / "out/lattice.json").entropy == data["integration"]["entropy"]


def test_monte_carlo_samples_are_read_by_estimate():
    model = "lattice --sequence HPHHPPHHPH --box none -T 0.7"
    exact_entropy = json.loads(run_command(f"{model} --json").stdout)["entropy"]
    report = run_command(f"{model} --no_enumeration --samples s.csv -n 5000").stdout
    assert "a search found" in report and "not the standard HP model" in report
    estimate = known_energies(read_samples("s.csv"), 0.7)
    assert abs(estimate.entropy - exact_entropy) < 4 * estimate.error


def test_unconverged_chain_growth_gives_no_entropy_and_no_samples(tmp_path):
    command = "lattice -L 31 --box none --integrate --samples s.csv --time_limit 1e-9 --json"
    result = run_command(command, expected_exit_code=3)
    integration = json.loads(result.stdout)["integration"]
    assert integration["entropy"] is None and "Raise time_limit" in integration["verdict"]
    assert "No samples" in result.stderr and not any(tmp_path.iterdir())


def test_unconverged_integration_exits_with_code_3():
    short_run_options = "--sampler chains --nsweeps 1 --nsweeps_zero 32 --nsweeps_theta 32"
    assert (
        "Not converged"
        in run_command(f"lattice -L 31 --box 3x3x4 -T 2 --integrate {short_run_options}", expected_exit_code=3).stdout
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-L 63", "maximum length for this box is 62"),
        ("-L 40 --box none", "partial walks"),
        ("-L 40 --box none", "Give --integrate"),
        ("-L 40 --box none --integrate --sampler exact", "--sampler chains"),
        ("-L 16 --integrate --sampler exact --no_enumeration", "--no_enumeration"),
        ("-L 16 --no_enumeration", "without --integrate"),
        ("-L 101 --box none --integrate", "length"),
        ("--box none", "--length"),
        ("-L 16 --energy hp", "needs a sequence"),
        ("-L 16 --sequence HPPH", "4 letters"),
        ("-L 16 --box big", "--box must be"),
        ("-L 16 -T nan", "temperature"),
        ("-L 6 --reference CCT", "not self-avoiding"),
        ("-L 16 --integrate --target TCH", "3 moves"),
        ("-L 3 --integrate", "nothing to integrate"),
        ("-L 16 --sampler chains", "without --integrate"),
        ("-L 16 -n 5", "without --samples"),
        ("-L 16 --samples 500", "takes a file name"),
        ("-L 16 --samples s.csv -n 0", "number of samples"),
        ("-L 16 --samples .", "not a regular file"),
    ],
)
def test_invalid_options_give_one_message_and_no_files(options, message, tmp_path):
    result = run_command(f"lattice {options}", expected_exit_code=2)
    assert message in result.stderr and not result.stdout and not any(tmp_path.iterdir())


def test_samples_replace_earlier_samples_but_no_other_file(tmp_path):
    for count in (5, 3):
        run_command(f"lattice -L 8 --samples s.csv -n {count}")
        assert len((tmp_path / "s.csv").read_text().splitlines()) == 1 + count
    (tmp_path / "s.csv").write_text("state,energy\nmine,1\n")
    assert "has changed since" in run_command("lattice -L 8 --samples s.csv", expected_exit_code=2).stderr
    assert (tmp_path / "s.csv").read_text() == "state,energy\nmine,1\n"
