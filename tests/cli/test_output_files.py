"""No run replaces a user's file, collides with another run, or loses its result."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from entropy_core import InputError, entropy, example, read_result, write_model, write_result
from entropy_core.cli.main import main
from entropy_core.io import atomic, checkpoints
from entropy_core.io.locks import lock_file

SMALL = example("small")
ADABMDCA_FILES = {
    "PF1.json": json.dumps({"schema_version": "1.0", "result_type": "thermodynamic_integration", "data": {}}, indent=2),
    "PF1.csv": "step,theta,free_energy,entropy,mean_sequence_identity,elapsed_seconds\r\n0,0,1,2,3,4\r\n",
    "PF1.log": "step            theta           free_energy     entropy         mean_sequence_identity\n",
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(SMALL.model, "model.npz")


def run_command(command="entropy"):
    return CliRunner().invoke(main, [command, "-p", "model.npz", "-o", ".", "-l", "PF1"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("PF1.log", "Epochs  Pearson  Entropy\n1 0.2 80\n"),
        ("PF1.json", '{"schema_version": "1.0", "result_type": "training", "data": {}}'),
        ("PF1.csv", "model,temperature,entropy,error\n"),
        ("PF1.csv", "step,theta,free_energy,entropy,mean_sequence_identity,elapsed_seconds,my remarks\n"),
    ],
)
def test_other_files_are_not_replaced(name, content):
    Path(name).write_text(content)
    outcome = run_command()
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert f"{name} exists" in outcome.stderr
    with pytest.raises(InputError, match="not an earlier output"):
        write_result(entropy(SMALL.model), ".", "PF1")
    assert Path(name).read_text() == content
    assert {path.name for path in Path().iterdir()} == {name, "model.npz"}


def test_earlier_results_of_either_program_are_replaced():
    for name, content in ADABMDCA_FILES.items():
        Path(name).write_text(content)
    assert [run_command().exit_code for _ in range(2)] == [0, 0]
    data = json.loads(Path("PF1.json").read_text())["data"]
    assert data["artifacts"] == {"log": "PF1.log", "csv": "PF1.csv", "summary": "PF1.json"}
    assert data["model"].items() >= {"length": 8, "tokens": "ACGU", "num_states": 4, "source": "model.npz"}.items()


def test_lock_refuses_a_second_run_until_its_process_is_killed():
    code = "from entropy_core.io.locks import *\nwith lock_file(Path('PF1.csv')): input('locked\\n')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"locked"
        for outcome in (run_command(), run_command("scan")):
            assert (outcome.exit_code, "Another run is writing" in outcome.stderr) == (2, True)
        with lock_file(Path("other.csv")):
            process.kill()
    assert run_command().exit_code == 0


def test_unwritable_checkpoint_is_reported_once_and_changes_no_number(monkeypatch, caplog):
    def fail_to_write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoints, "write_checkpoint", fail_to_write)
    monkeypatch.setattr(checkpoints, "_MIN_SAVE_INTERVAL", 0)
    result = entropy(SMALL.model, checkpoint="run.npz")
    assert result.entropy == entropy(SMALL.model).entropy
    assert "could not be written: No space left" in result.summary()
    assert caplog.text.count("could not be written") == 1


def test_result_is_saved_when_printing_fails(monkeypatch):
    def fail_to_print(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr(click, "echo", fail_to_print)
    assert run_command().exit_code != 0
    assert read_result("PF1.json").converged


def test_result_is_printed_when_saving_fails(monkeypatch):
    def fail_to_save(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("entropy_core.io.results.storage.save_result", fail_to_save)
    outcome = run_command()
    assert (outcome.exit_code, "Entropy:" in outcome.stdout, "No space" in outcome.stderr) == (2, True, True)


@pytest.mark.parametrize(("failure_count", "expected_label"), [(2, "PF1"), (100, "PF1.2")])
def test_file_that_is_open_elsewhere_on_windows_loses_no_result(monkeypatch, failure_count, expected_label):
    failures, original_replace = iter(range(failure_count)), Path.replace

    def replace_unless_open(source, destination):
        if Path(destination).name == "PF1.csv" and next(failures, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return original_replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(atomic, "_REPLACE_RETRY_DELAYS", (0, 0, 0))
    outcome = run_command()
    assert outcome.exit_code == 0
    assert f"{expected_label}.csv" in outcome.stdout
    assert read_result(f"{expected_label}.json").converged
    assert not list(Path().glob(".*.partial"))
