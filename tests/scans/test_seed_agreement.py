"""Jobs that differ only in seed are compared, and cached results belong to one version of the algorithms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from entropy_core import InputError, example, scan, write_model
from entropy_core.cli.main import main
from entropy_core.plotting.scans import scan_figure
from entropy_core.scans import jobs
from entropy_core.scans.agreement import find_seed_disagreements

MODEL = example("small").model


def test_disagreeing_seeds_give_no_entropy_and_status_3(tmp_path, monkeypatch):
    def run_with_missed_basin(job, stop_event=None, run=jobs.ScanJob.run):
        result = run(job, stop_event)
        return replace(result, log_z=result.log_z + 6 * (job.options["seed"] == 1 and job.options["temperature"] == 1))

    monkeypatch.setattr(jobs.ScanJob, "run", run_with_missed_basin)
    monkeypatch.chdir(tmp_path)
    write_model(MODEL, "model.npz")
    for _ in ("computed", "cached"):
        outcome = CliRunner().invoke(main, ["scan", "model.npz", "--temperature", "1,2", "--seed", "0:2:3", "-o", "."])
        assert outcome.exit_code == 3
        assert "differ only in seed disagree" in outcome.stdout
    table = pd.read_csv("scan.csv")
    assert dict(table.groupby("temperature")["status"].agg(set)) == {1: {"seeds disagree"}, 2: {"converged"}}
    assert table["entropy"].isna().equals(table["temperature"] == 1)
    (missing_trace,) = scan_figure(table).select_traces({"name": "no entropy"})
    assert ["seeds disagree" in text for text in missing_trace.hovertext] == [True] * 3


def create_table(values, errors, group_size):
    groups, seeds = np.divmod(np.arange(len(values)), group_size)
    estimates = {"entropy": values, "error": errors, "log_z": 0.0, "log_z_error": 1.0}
    return pd.DataFrame({"model": groups, "seed": seeds, "status": "converged", **estimates})


@pytest.mark.parametrize("group_size", [2, 40, 2000])
def test_threshold_allows_for_the_number_of_comparisons(group_size):
    rng = np.random.default_rng(group_size)
    errors = rng.uniform(0.05, 0.2, 2000)
    values = errors * rng.normal(size=len(errors))
    assert find_seed_disagreements(create_table(values, errors, group_size), ["model"]) == []
    values[0] += 3
    ((rows, _),) = find_seed_disagreements(create_table(values, errors, group_size), ["model"])
    assert rows.tolist() == list(range(group_size))


def test_one_pair_is_flagged_at_four_standard_errors():
    assert find_seed_disagreements(create_table([0, 4 * np.sqrt(2)], 1.0, 2), ["model"])


def test_cache_key_changes_with_the_source_of_a_method(tmp_path):
    (source := tmp_path / "methods/anneal/run.py").parent.mkdir(parents=True)
    digests = set()
    for text in ("sweep_count = 1", "sweep_count = 2"):
        source.write_text(text)
        digests.add(jobs.compute_source_digest.__wrapped__(tmp_path))
    assert len(digests) == 2


def test_device_reaches_each_job_and_is_part_of_the_cache_key(tmp_path, monkeypatch):
    devices, run = [], jobs.entropy_run
    monkeypatch.setattr(jobs, "entropy_run", lambda *args, **kw: devices.append(kw["device"]) or run(*args, **kw))
    for device in ("cpu", "auto", "cpu"):
        scan(MODEL, device=device, output=tmp_path)
    assert devices == ["cpu", "auto"]
    with pytest.raises(InputError, match="device"):
        scan(MODEL, device="mps")
