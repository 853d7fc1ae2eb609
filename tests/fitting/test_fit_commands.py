"""`fit`, `entropy -d` and `sample` on files."""

import errno
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from entropy_core import generate_family, read_alignment, read_model, read_result
from entropy_core.cli.main import main
from entropy_core.families.training import checkpoints as fit_checkpoints
from entropy_core.io import checkpoints
from entropy_core.io.alignments.writing import format_fasta


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alignment = generate_family(500, 14, seed=2).alignment
    Path("family.fasta").write_bytes(format_fasta(alignment.names, alignment.states, alignment.alphabet))


def run_command(arguments, expected_status=0):
    outcome = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
    assert outcome.exit_code == expected_status, outcome.output
    return outcome.output


def read_json(path):
    return json.loads(Path(path).read_text())


def test_a_fit_s_files_can_be_sampled_and_are_not_replaced_by_a_failed_fit():
    assert '"result_type": "entropy_lab_fit"' in run_command("fit -d family.fasta -o out --target 0.9 --json")
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["chains.fasta", "fit.json", "params.dat.gz"]
    report, model = read_json("out/fit.json"), read_model("out/params.dat.gz")
    assert report["converged"] is True and report["pearson"] >= 0.9
    assert read_alignment("out/chains.fasta", model).states.shape == (10_240, 14)

    assert "Pearson correlation" in run_command("sample -p out/params.dat.gz -n 50 -o new.fasta -d family.fasta")
    sample = read_alignment("new.fasta", model)
    energies = [float(name.partition("energy=")[2]) for name in sample.names]
    assert energies == pytest.approx(model.energies(sample.states), abs=1e-5) and len(energies) == 50

    assert "time limit ended it" in run_command("fit -d family.fasta -o out --time_limit 1e-6", 3)
    assert read_json("out/fit.json") == report
    assert read_json("out/not_converged_fit.json")["converged"] is False


def test_entropy_without_a_model_fits_one_and_reports_its_context():
    output = run_command("entropy -d family.fasta -o out --unit bits")
    for expected in ("The family's entropy is at most", "refitting", "M_eff", "Independent sites", "held-out clusters"):
        assert expected in output
    assert "nats" not in output
    data = read_json("out/entropy.json")["data"]
    assert data["validation_cross_entropy"] == read_json("out/fit.json")["validation_cross_entropy"]
    assert read_result("out/entropy.json").inputs["fingerprint"] == read_model("out/params.dat.gz").fingerprint


@pytest.mark.parametrize("save_interval", [0, 1000])
def test_fit_continues_when_its_checkpoint_cannot_be_written(monkeypatch, caplog, save_interval):
    def fail_to_write(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(fit_checkpoints, "open_atomically", fail_to_write)
    monkeypatch.setattr(checkpoints, "_MIN_SAVE_INTERVAL", save_interval)
    assert "could not be written: Disk quota" in run_command("fit -d family.fasta -o out --target 0.5")
    assert read_json("out/fit.json")["converged"] is True
    assert caplog.text.count("could not be written") == 1


def test_entropy_of_a_failed_fit_is_null():
    run_command("entropy -d family.fasta -o out --time_limit 1e-6", 3)
    assert read_json("out/entropy.json")["data"]["entropy"] is None
    assert (
        read_json("out/entropy.json")["data"]["family_entropy_interval"][1] > generate_family(1, 14, 2).solved.entropy()
    )
    assert "one fit, which did NOT converge" in run_command("entropy -p out -o other")


def test_a_bound_needs_no_fit_and_gives_way_to_a_whole_result():
    assert "Weights: every row counts once." in run_command(
        "entropy -d family.fasta -o out --bound_only --no_reweighting"
    )
    data = read_json("out/entropy.json")["data"]
    assert data["family_entropy_interval"] == list(read_result("out/entropy.json").family_entropy_interval)
    assert len(data["learning_curve"]) == 4 and not Path("out/params.dat.gz").exists()
    run_command("entropy -d family.fasta -o out --time_limit 1e-6", 3)
    assert "fits none" in run_command("entropy -d family.fasta -o other --bound_only --temperature 2", 2)
    assert "finished model" in run_command("entropy -p out -o other --no_reweighting", 2)


def test_the_original_alignment_works_with_a_model_that_left_out_columns():
    lines = Path("family.fasta").read_text().splitlines()
    Path("wide.fasta").write_text("".join(f"{line}\n" if line[0] == ">" else f"--{line}*\n" for line in lines))
    assert "use --keep_gap_columns" in run_command("fit -d wide.fasta -o out")
    assert "one fit, which converged" in run_command("entropy -p out -d wide.fasta -t wide.fasta -o results")
    run_command("sample -p out -d wide.fasta -n 20 --fix 3=G -o new.fasta")
    assert {line[0] for line in Path("new.fasta").read_text().splitlines()[1::2]} == {"G"}
    tables = [run_command(f"logp -p out -r results/entropy.json -s {name}.fasta") for name in ("family", "wide")]
    assert tables[0] == tables[1]


def test_files_of_other_programs_are_not_replaced():
    Path("params.dat.gz").write_text("h 0 A 1\nh 0 C 0\n")
    assert "not an earlier output" in run_command("fit -d family.fasta -o .", 2)
    assert "not an earlier output" in run_command("sample -p params.dat.gz -n 5 -o family.fasta", 2)
    assert Path("params.dat.gz").read_text() == "h 0 A 1\nh 0 C 0\n"


def test_a_refused_sample_writes_no_file():
    run_command("example subfamilies -o .")
    run_command("sample -p subfamilies.params.dat -n 100 -o new.fasta --time_limit 0.001", 3)
    assert not Path("new.fasta").exists()


def test_a_missing_model_is_named():
    assert "or an alignment to fit" in run_command("entropy", 2)
    assert "Missing option" in run_command("logp -s ACGU", 2)
