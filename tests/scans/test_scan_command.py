"""`entropy-lab scan`, its table and its plot."""

import csv
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from entropy_core import InputError, scan, write_model
from entropy_core.cli.main import main
from entropy_core.plotting.scans import scan_figure
from entropy_core.potts.examples import small, subfamilies

SOLVABLE = small(6)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(SOLVABLE.model, "m.dat")


def invoke_scan(arguments, *extra_arguments):
    return CliRunner().invoke(main, ["scan", "-o", "out", *arguments.split(), *extra_arguments])


def test_scan_writes_outputs_and_rerun_uses_cache():
    first_run = invoke_scan("m.dat --temperature 0.6:1.2:4,2 --temperature 3")
    assert first_run.exit_code == 0
    table = pd.read_csv("out/scan.csv")
    assert table["temperature"].tolist() == [0.6, 0.8, 1, 1.2, 2, 3]
    assert (abs(table["entropy"] - table["temperature"].map(SOLVABLE.entropy)) < 4 * table["error"]).all()
    html = Path("out/scan.html").read_text()
    assert "Plotly.newPlot" in html
    assert len(html) > 10**6
    assert "<script src" not in html

    second_run = invoke_scan("-p m.dat --temperature 0.8,1.2,5 --unit bits")
    assert "Skipped 2 that" in second_run.output
    assert second_run.output.count(" bits") == 3
    assert pd.read_csv("out/scan.csv")["entropy"][0] == table["entropy"][1]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("", "no models"),
        ("missing.dat", "does not exist"),
        ("m.dat --temperature 1,-2", "above 0"),
        ("m.dat --temperature 1,,2", "not a valid float"),
        ("m.dat --temperature 1:2", "FIRST:LAST:COUNT"),
        ("m.dat --temperature 1:2:0.1", "FIRST:LAST:COUNT"),
        ("m.dat --method anneal,magic", "magic"),
        ("m.dat -t ACG", "length 3"),
    ],
)
def test_bad_input_exits_with_status_2(arguments, expected_message):
    result = invoke_scan(arguments)
    assert (result.exit_code, expected_message in result.stderr) == (2, True)
    assert not list(Path().glob("out/**/*.*[vln]"))


def test_exit_statuses():
    assert invoke_scan("m.dat missing.dat").exit_code == 2
    assert pd.read_csv("out/scan.csv")["status"].tolist() == ["converged", "bad input"]
    solvable = subfamilies(40)
    write_model(solvable.model, "hard.dat")
    size_options = "--nsweeps 1 --nsweeps_zero 8 --nsweeps_theta 8 --nsteps 3 --nchains 32"
    result = invoke_scan(
        f"hard.dat --method theta {size_options}", f"--path_targetseq={solvable.model.decode(solvable.target)}"
    )
    assert result.exit_code == 3
    assert "none. Not converged." in result.output


@pytest.mark.parametrize("name", ["scan.csv", "scan.html"])
def test_unrelated_file_is_never_overwritten(name):
    Path("out").mkdir()
    Path("out", name).write_text("mine\n")
    assert invoke_scan("m.dat").exit_code == 2
    assert Path("out", name).read_text() == "mine\n"
    assert not list(Path("out").glob("*/*.json"))


def test_sigint_preserves_finished_jobs():
    script = (
        "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from entropy_core.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "scan", "m.dat", "-o", "out", "--tolerance", "0.1,0.2,1e-9"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while len(list(Path().glob("out/*/*.json"))) < 2 and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Finished jobs are saved" in stderr
    assert "Skipped 2 that" in invoke_scan("m.dat --tolerance 0.1,0.2").output


def test_model_names_are_escaped_in_csv_and_figure():
    table = scan({"=1+1": SOLVABLE.model, "<b>$x$\r\n": SOLVABLE.model}, output="out")
    with Path("out/scan.csv").open(newline="") as file:
        assert [row["model"] for row in csv.DictReader(file)] == ["'=1+1", "<b>$x$  "]
    assert scan_figure(table).data[0].x == ("=1+1", "&lt;b&gt;&#36;x&#36;  ")


def test_figure_has_one_trace_per_model_and_marks_missing_values():
    scan({"runs/9/m": "m.dat", "runs/10/m": "missing.dat"}, temperature=[2, 1], output="out")
    table = pd.read_csv("out/scan.csv")
    figure = scan_figure(table, unit="bits")
    converged_trace, failed_trace, missing_markers = figure.data
    assert (converged_trace.name, failed_trace.name, converged_trace.x, figure.layout.yaxis.title.text) == (
        "9/m",
        "10/m",
        (1, 2),
        "Entropy (bits)",
    )
    np.testing.assert_allclose(
        [converged_trace.y, converged_trace.error_y.array], table.loc[[1, 0], ["entropy", "error"]].T / np.log(2)
    )
    assert np.isnan(failed_trace.y).all()
    assert missing_markers.x == (2, 1)

    figure = scan_figure(table, "model")
    assert [line.name for line in figure.data[:2]] == ["T = 2.0", "T = 1.0"]
    assert figure.layout.xaxis.categoryarray == ("9/m", "10/m")
    with pytest.raises(InputError, match="plotted against"):
        scan_figure(table, "colour")
