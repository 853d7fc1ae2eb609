import json
from pathlib import Path

import pandas as pd
import pytest

from entropy_core import InputError, PottsModel, entropy, read_result, write_result
from entropy_core.io.results.entropy_layout import format_result_files
from entropy_core.potts import examples

SMALL = examples.small()
STORED = Path(__file__).parents[1] / "stored"
RUNS = {"theta": {"method": "theta"}, "anneal": {"method": "anneal"}, "failed": {"method": "theta", "nsweeps_zero": 1}}


@pytest.fixture(params=RUNS)
def result(request):
    return entropy(SMALL.model, SMALL.target, **RUNS[request.param])


def test_the_three_files_survive_a_round_trip(result, tmp_path):
    write_result(result, tmp_path)
    assert format_result_files(read_result(tmp_path / "entropy.json")) == format_result_files(result)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["entropy.csv", "entropy.json", "entropy.log"]


def test_the_files_have_the_layout_of_adabmdca(result, tmp_path):
    document, table, log = write_result(result, tmp_path, "run")
    data, rows = json.loads(document.read_text())["data"], pd.read_csv(table)
    assert {"entropy", "free_energy", "theta_max", "target_fraction", "history"} <= set(data)
    assert {"entropy_error", "log_z", "mean_energy", "converged", "method", "checks", "settings"} <= set(data)
    assert ",".join(rows.columns[:6]) == "step,theta,free_energy,entropy,mean_sequence_identity,elapsed_seconds"
    assert log.read_text().split()[:6] == ["Epoch", "Theta", "Free", "Energy", "Entropy", "Time"]
    assert data["entropy"] == (result.entropy if result.converged else None)
    assert rows.entropy.iloc[-1] == pytest.approx(result.entropy, nan_ok=True)


@pytest.mark.parametrize("method", ["theta", "anneal"])
def test_stored_results_of_format_1_keep_every_value(method):
    path = STORED / f"{method}.v1.json"
    stored = json.loads(path.read_text())["data"]
    del stored["history"]
    data = json.loads(format_result_files(read_result(path))["entropy.json"])["data"]
    assert (data["path"] or {}).items() >= (stored.pop("path") or {}).items()
    assert data.items() >= stored.items()


def test_report_in_bits_converts_checks_and_notes():
    result = entropy(SMALL.model, SMALL.target, method="theta", nchains=4, nsweeps=5)
    assert "nats" in result.summary()
    assert "nats" not in result.summary("bits")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:500], "not a complete"),
        (lambda text: text.replace('"log_z_error"', '"other"'), "no 'log_z_error'"),
        (lambda text: text.replace('"entropy_lab_version": 1', '"entropy_lab_version": 2'), "version 2"),
        (lambda text: "[]", "not a complete"),
    ],
)
def test_a_damaged_result_is_refused(damage, cause, tmp_path):
    (path := tmp_path / "run.json").write_text(damage((STORED / "theta.v1.json").read_text()))
    with pytest.raises(InputError, match=cause):
        read_result(path)


def test_names_stay_text_in_a_notebook(tmp_path):
    (path := tmp_path / "target.fasta").write_text("><img src=x>\n01\n")
    page = entropy(PottsModel.from_arrays([[0, 1], [1, 0]]), path)._repr_html_()
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
