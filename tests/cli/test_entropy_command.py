import json
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner

from entropy_core import PottsModel, entropy, example, generate_family, read_alignment, read_result, write_model
from entropy_core.cli.main import main

COMMAND = [sys.executable, "-m", "entropy_core", "entropy"]
FILES = ["-p", "small.params.dat", "-t", "small.target.fasta", "-o", "out"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["example", "small", "-o", "."]).exit_code == 0
    return tmp_path


def run_command(arguments):
    return CliRunner().invoke(main, ["entropy", *FILES, *arguments.split()])


def test_the_command_gives_the_library_s_number(working_directory):
    outcome = run_command("--seed 3 --temperature 1.5")
    solved = example("small")
    assert outcome.exit_code == 0
    assert (
        read_result("out/entropy.json").entropy == entropy(solved.model, solved.target, seed=3, temperature=1.5).entropy
    )
    assert sorted(path.name for path in (working_directory / "out").iterdir()) == [
        ".entropy.json.checksums",
        "entropy.csv",
        "entropy.json",
        "entropy.log",
    ]


@pytest.mark.parametrize("temperature", ["0", "nan", "1e13", "inf"])
def test_every_temperature_out_of_range_is_told_the_same_range(temperature):
    outcome = run_command(f"-T {temperature}")
    assert outcome.exit_code == 2
    assert "--temperature must be a finite number above 0 and at most 1e+12" in outcome.stderr


def test_a_temperature_too_low_for_the_model_names_the_option():
    outcome = run_command("-T 1e-9")
    assert outcome.exit_code == 2 and "--temperature 1e-09 is too low for this model" in outcome.stderr


def test_the_example_family_is_the_generated_one():
    outcome = CliRunner().invoke(main, ["example", "family"])
    alignment, solved = generate_family()
    assert (read_alignment("family.fasta").states == alignment.states).all()
    assert f"Exact entropy: {solved.entropy():.4f} nats" in outcome.stdout


def test_a_script_written_for_adabmdca_runs():
    outcome = run_command(
        "-d small.target.fasta -c small.target.fasta -l mine --nchains 200 --theta_max 6 --nsteps 20 --nsweeps 10 "
        "--nsweeps_theta 50 --nsweeps_zero 60 --alphabet ACGU --sampler metropolis --device cpu --dtype float64 "
        "--strategy mcmc"
    )
    assert outcome.exit_code == 0
    assert read_result("out/mine.json").sweeps == {"zero": 60, "theta_max": 50, "path": 200}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--device mps", "device must be one of auto, cpu"),
        ("--strategy other", "--strategy must be mcmc"),
        ("--nsteps 0", "nsteps must be"),
        ("--theta_max nan", "theta_max must be"),
        ("-p missing.dat", "missing.dat"),
        ("-p small.target.fasta", "alignment"),
        ("-t ACG", "length 3"),
        ("-l ../up", "label"),
        ("-o small.params.dat/out", "Cannot write to the directory"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause):
    outcome = run_command(arguments)
    assert (outcome.exit_code, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert cause in outcome.stderr


def test_a_failed_run_exits_with_3_and_leaves_the_earlier_result(working_directory):
    run_command("")
    before = {path: path.read_bytes() for path in (working_directory / "out").iterdir()}
    outcome = run_command("--method theta --nsweeps_zero 1")
    assert outcome.exit_code == 3
    assert "Raise --nsweeps_zero" in outcome.stdout
    assert "Entropy:" not in outcome.stdout
    assert {path: path.read_bytes() for path in before} == before
    assert json.loads((working_directory / "out/entropy.not_converged.json").read_text())["data"]["entropy"] is None


def test_a_run_survives_a_kill_and_then_ctrl_c(working_directory):
    arguments = [*FILES, "--method", "theta", "--nchains", "1024", "--nsweeps_zero", "16000", "--nsweeps", "80"]
    program = (
        "from entropy_core import __main__; from entropy_core.io import checkpoints; "
        "checkpoints._MIN_SAVE_INTERVAL = 0.2; __main__.run_program()"
    )
    checkpoint, last_modified = working_directory / "out/entropy.checkpoint.npz", None
    for signal_number, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        with subprocess.Popen(
            [sys.executable, "-c", program, "entropy", *arguments, "--resume"],
            stderr=subprocess.DEVNULL,
            env=os.environ | {"NUMBA_NUM_THREADS": "1"},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background shells ignore it
        ) as process:
            while process.poll() is None and (
                not checkpoint.exists() or checkpoint.stat().st_mtime_ns == last_modified
            ):
                time.sleep(0.01)
            process.send_signal(signal_number)
        assert process.returncode == status
        last_modified = checkpoint.stat().st_mtime_ns
    for extra_arguments in (["--resume"], ["-l", "uninterrupted"]):
        assert CliRunner().invoke(main, ["entropy", *arguments, *extra_arguments]).exit_code in (0, 3)
    resumed, uninterrupted = (read_result(f"out/{label}.json") for label in ("entropy", "uninterrupted"))
    assert (resumed.unconfirmed_entropy, resumed.error_parts) == (
        uninterrupted.unconfirmed_entropy,
        uninterrupted.error_parts,
    )
    assert not checkpoint.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--nchains 1000000000", "nchains must be"),
        ("--nsteps 1000000000", "nsteps must be"),
        ("--nsteps 10000 --nchains 100000", "--nsteps × --nchains"),
        ("--nsteps 10000 --nsweeps 100000", "--nsteps × --nsweeps"),
        ("-p stray.dat", "GiB"),
        (f"-p long.npz -t {'0' * 600} --nchains 100000", "nchains × sites"),
    ],
    ids=lambda text: text[:30],
)
def test_sizes_beyond_the_limits_are_refused_in_little_memory(working_directory, arguments, cause):
    (working_directory / "stray.dat").write_text("h 0 A 1\nh 0 C 1\nJ 0 1000000000 A C 1\n")
    write_model(PottsModel.from_arrays(np.zeros((600, 2))), "long.npz")
    outcome = subprocess.run(
        [*COMMAND, *FILES, *arguments.split()],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert outcome.returncode == 2
    assert cause in outcome.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, entropy_core.__main__; print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
