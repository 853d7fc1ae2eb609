"""The data in the public figures, against exact curves and the results that they display."""

import math
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from dashboard.browser_driver import NO_BACKGROUND_NETWORK_FLAGS, find_chromium

import entropy_core as ec

SMALL = ec.example("small")


@pytest.fixture(scope="module")
def result():
    return ec.entropy(SMALL.model, SMALL.target, method="theta", nsteps=3, nsweeps=200)


def get_trace(figure, name):
    return next(trace for trace in figure.data if trace.name == name)


def test_the_free_energy_and_the_residual_match_the_exact_path(result):
    exact = SMALL.exact_path(result.path.thetas)
    free_energy = get_trace(ec.plot_result(result, "free_energy", unit="bits"), "F(θ)").y
    assert np.array(free_energy) * math.log(2) == pytest.approx(exact.free_energy, abs=4 * result.log_z_error)
    residual = ec.plot_result(result, "residual", solved=SMALL)
    assert get_trace(residual, "reverse").y == pytest.approx(result.path.downward - exact.mean_identity)
    difference = get_trace(ec.plot_result(result, "residual"), "forward − reverse").y
    assert difference == pytest.approx(result.path.upward - result.path.downward)


def test_the_shaded_area_is_reported_beside_the_corrected_integral(result):
    figure = ec.plot_result(result)
    (shaded,) = (trace for trace in figure.data if trace.fill == "tozeroy")
    trapezoid, corrected = map(float, re.findall(r"\d+\.\d+", figure.layout.title.text))
    exact_integral = -np.diff(SMALL.exact_path([0, result.theta_max]).free_energy)[0]
    assert trapezoid == pytest.approx(np.trapezoid(shaded.y, shaded.x), abs=0.005)
    assert trapezoid - corrected == pytest.approx(result.entropy - result.trapezoid_entropy, abs=0.01)
    assert abs(corrected - exact_integral) < 4 * result.log_z_error < abs(trapezoid - exact_integral)


def test_the_work_histograms_hold_every_chain(result):
    figure = ec.plot_result(result, "work")
    forward, reverse, overlap = (np.array(get_trace(figure, name).y) for name in ("forward", "reverse", "overlap"))
    assert (forward.sum() / 2, reverse.sum() / 2) == pytest.approx((100, 100))
    assert overlap == pytest.approx(np.minimum(forward, reverse))


def test_annealing_has_its_own_kinds_and_a_frame_matches_the_result(result):
    annealed = ec.entropy(SMALL.model, method="anneal")
    assert get_trace(ec.plot_result(annealed), "annealing").y[-1] == pytest.approx(annealed.entropy)
    with pytest.raises(ec.InputError, match="estimate, error, subfamilies"):
        ec.plot_result(annealed, "work")
    table = ec.result_to_frame(result)
    assert table.mean_sequence_identity.tolist() == result.path.mean_identity.tolist()
    assert table.entropy.iloc[-1] == pytest.approx(result.entropy)


def test_a_comparison_is_plotted_in_the_unit_of_its_table():
    table = ec.compare_estimators(ec.Polymer(12), [50, 100], [1, 2], [2], repeats=2, theta=False, unit="bits")
    expected = table.query("method == 'nsb' and temperature == 2")
    assert get_trace(ec.plot_comparison(table, temperature=2), "NSB").y == pytest.approx(expected.entropy.tolist())
    bias = get_trace(ec.plot_comparison(table, "bias", temperature=2, size=50), "NSB").y
    assert bias == pytest.approx(expected.bias.tolist()[:1])
    with pytest.raises(ec.InputError, match="temperature must be one of"):
        ec.plot_comparison(table)


@pytest.mark.skipif(not (find_chromium() and shutil.which("sh")), reason="There is no chromium on PATH.")
def test_the_documented_export_writes_a_vector_file(result, tmp_path, monkeypatch):
    command = shlex.join([find_chromium(), *NO_BACKGROUND_NETWORK_FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND"])
    (browser := tmp_path / "offline-chromium").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER_PATH", str(browser))
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "figures.md").read_text()
    exec(re.search(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1], {"ec": ec, "result": result})
    contents = (tmp_path / "integrand.pdf").read_bytes()
    assert contents.startswith(b"%PDF")
    assert b"/Font" in contents
    assert b"/Subtype /Image" not in contents
    with pytest.raises(ec.InputError, match="suffix"):
        ec.write_figure(ec.plot_result(result), "figure.doc")


def test_a_missing_browser_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    with pytest.raises(ec.InputError, match="Chrome or Chromium"):
        ec.write_figure(ec.plot_result(ec.entropy(ec.example("small").model)), tmp_path / "figure.png")
