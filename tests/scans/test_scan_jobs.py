"""Scans from Python."""

import inspect
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, Scan, Settings, entropy, read_result, scan, write_model
from entropy_core.inputs import loading as inputs
from entropy_core.potts.examples import small, subfamilies
from entropy_core.scans import jobs, running
from entropy_core.scans.plan import assign_model_names

SOLVABLES = [small(6, seed=seed) for seed in range(3)]
MODEL = SOLVABLES[0].model


@pytest.fixture(autouse=True)
def run_temperatures(tmp_path, monkeypatch):
    """Record the temperature of each run that starts."""
    monkeypatch.chdir(tmp_path)
    temperatures, original = [], jobs.entropy_run

    def record_run(*args, **options):
        temperatures.append(options["temperature"])
        return original(*args, **options)

    monkeypatch.setattr(jobs, "entropy_run", record_run)
    return temperatures


def write_model_file(solvable, path):
    Path(path).parent.mkdir(exist_ok=True)
    write_model(solvable.model, path)
    return path


def test_temperatures_agree_with_enumeration_and_with_single_runs():
    temperatures = np.linspace(0.5, 2, 4)
    table = scan(MODEL, SOLVABLES[0].target, temperature=temperatures, method=["theta", "anneal"])
    assert table["temperature"].tolist() == np.repeat(temperatures, 2).tolist()
    assert table["method"].tolist() == ["theta", "anneal"] * 4
    assert set(table["unit"]) == {"nats"}
    for row in table.itertuples():
        assert abs(row.entropy - SOLVABLES[0].entropy(row.temperature)) < 4 * row.error
        single = entropy(MODEL, SOLVABLES[0].target, temperature=row.temperature, method=row.method)
        assert (row.entropy, row.error, row.log_z) == (single.entropy, single.entropy_error, single.log_z)


def test_model_files_are_sorted_naturally_and_read_once(monkeypatch):
    paths = [
        write_model_file(item, f"epoch_{epoch}/params.dat") for item, epoch in zip(SOLVABLES, (2, 10, 100), strict=True)
    ]
    Path("family.fasta").write_text(">a\nACGUAC\n>b\nACGUAX\n")
    read_paths = []
    for module, name in ((inputs, "read_model"), (running, "load_alignment")):
        original = getattr(module, name)
        monkeypatch.setattr(
            module,
            name,
            lambda path, argument, original=original: read_paths.append(str(path)) or original(path, argument),
        )
    table = scan(sorted(paths), alignment="family.fasta", temperature=[1, 2], output="out")
    assert sorted(read_paths) == sorted([*paths, "family.fasta"])
    assert table["model"].tolist()[::2] == paths
    assert table["notes"].str.contains("1 alignment sequences").all()
    expected = [item.entropy(temperature) for item in SOLVABLES for temperature in (1, 2)]
    assert (abs(table["entropy"] - expected) < 4 * table["error"]).all()
    assert [read_result(file).entropy for file in table["result_file"]] == table["entropy"].tolist()


@given(st.lists(st.integers(0, 10**9) | st.floats(0, 1e6).map(abs), min_size=1, unique=True))
def test_numbers_in_names_sort_by_value(values):
    assert list(assign_model_names(f"fit_{value}.dat" for value in values)) == [
        f"fit_{item}.dat" for item in sorted(values)
    ]


def test_in_memory_models_keep_their_order_and_get_unique_names():
    assert list(assign_model_names([item.model for item in SOLVABLES])) == ["1: small", "2: small", "3: small"]
    assert scan({"late": MODEL, "early": SOLVABLES[1].model})["model"].tolist() == ["late", "early"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"temperature": [1, 0]}, "temperature must be"),
        ({"temperature": [1, float("nan")]}, "temperature must be"),
        ({"temperature": []}, "no values of temperature"),
        ({"nchains": [64, 1]}, "nchains must be"),
        ({"method": ["anneal", "theta"]}, "needs a target"),
        ({"sampler": ["gibbs", "hmc"]}, "sampler must be"),
        ({"temperatures": [1, 2]}, "no setting 'temperatures'"),
        ({"alphabet": "AA"}, "alphabet"),
        ({"seed": range(1000), "nsteps": range(2, 1000)}, "at most 100,000 jobs"),
        ({"label": "../up"}, "label"),
        ({"executor": 4}, "must be a concurrent.futures.Executor"),
        ({"alignment": "missing.fasta"}, "missing.fasta does not exist"),
    ],
)
def test_invalid_settings_are_rejected_before_any_job(run_temperatures, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        scan(MODEL, output="out", **options)
    assert not run_temperatures
    assert not Path("out/scan.csv").exists()


def test_failed_jobs_report_their_cause_and_are_retried(run_temperatures, monkeypatch):
    paths = [write_model_file(SOLVABLES[0], "a.dat"), "b.dat"]
    Path("b.dat").write_text(">an alignment\nACGU\n")
    original = jobs.entropy_run
    with monkeypatch.context() as patch:
        patch.setattr(
            jobs,
            "entropy_run",
            lambda *args, **options: 1 / 0 if options["temperature"] == 1 else original(*args, **options),
        )
        table = scan(paths, temperature=[1, 2], output="out")
    assert table["status"].tolist() == ["failed", "converged", "bad input", "bad input"]
    assert table["entropy"].isna().tolist() == [True, False, True, True]
    assert "ZeroDivisionError" in table["verdict"][0]
    assert "FASTA alignment" in table["verdict"][2]

    write_model_file(SOLVABLES[1], "b.dat")
    run_temperatures.clear()
    assert set(scan(paths, temperature=[1, 2], output="out")["status"]) == {"converged"}
    assert run_temperatures == [1, 1, 2]


def test_unconverged_job_has_nan_estimates():
    solvable = subfamilies(40)
    settings = {"nsweeps": 1, "nsweeps_zero": 8, "nsweeps_theta": 8, "nsteps": 3, "nchains": 32}
    row = scan(solvable.model, solvable.target, method="theta", **settings).iloc[0]
    assert row["status"] == "not converged"
    assert row["verdict"].startswith("Not converged.")
    assert row[["entropy", "error", "log_z", "mean_energy"]].isna().all()


def test_cache_key_depends_on_content_and_settings(run_temperatures):
    def run_scan(model="a.dat", *target, **options):
        run_temperatures.clear()
        scan(model, *target, output="out", **{"temperature": [1, 2]} | options)
        return run_temperatures

    first = scan(write_model_file(SOLVABLES[0], "a.dat"), temperature=[1, 2], output="out")
    assert run_scan() == run_scan(write_model_file(SOLVABLES[0], "copy.dat.gz")) == []
    pd.testing.assert_frame_equal(scan("a.dat", temperature=[1.0, 2.0], time_limit=600, output="out"), first)
    assert run_scan(temperature=[1, 2, 3]) == [3]
    assert run_scan(seed=1) == [1, 2]
    assert run_scan("a.dat", "ACGUAC") == [1, 2]
    assert run_scan("a.dat", "ACGUAA") == [1, 2]
    assert run_scan(alignment=[[0, 1, 2, 3, 0, 1]]) == [1, 2]
    Path(first["result_file"][1]).write_text("{")
    assert run_scan() == [2]
    stat = Path("a.dat").stat()
    os.utime(write_model_file(SOLVABLES[1], "a.dat"), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert run_scan() == [1, 2]


def test_closing_a_scan_cancels_pending_jobs_and_caches_finished_jobs():
    planned_scan = Scan(MODEL, tolerance=[0.1, 1e-9], output="out")  # the second would run for ten minutes
    with closing(planned_scan.run()) as outcomes:
        first = next(outcomes)
    assert list(Path("out/scan.jobs").iterdir()) == [first.result_file]


@pytest.mark.parametrize("function", [scan, Scan])
def test_signature_names_every_keyword(function):
    parameters = inspect.signature(function).parameters
    assert {"models", "output", "scheduler", "temperature", "method", "sampler"} <= set(parameters)
    assert all(parameters[field.name].default == field.default for field in fields(Settings))
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values())


def test_executor_does_not_change_results():
    with ThreadPoolExecutor(3) as executor:
        table = scan(MODEL, seed=range(6), executor=executor)
    assert table["entropy"].tolist() == scan(MODEL, seed=range(6))["entropy"].tolist()
    assert table["entropy"].nunique() == 6


def test_killed_worker_process_fails_only_unfinished_jobs():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        worker_pid = executor.submit(os.getpid).result()
        planned_scan = Scan(MODEL, tolerance=[0.1, 1e-9, 2e-9], executor=executor)
        outcomes = planned_scan.run()
        first = next(outcomes)
        os.kill(worker_pid, 9)
        table = planned_scan.finish([first, *outcomes])
    assert table["status"].tolist() == ["converged", "failed", "failed"]
    assert table["verdict"][1].startswith("BrokenProcessPool")
    assert table["entropy"][0] == entropy(MODEL).entropy
