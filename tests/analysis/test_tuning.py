"""Tuning against direct runs, and the choice of the best value on constructed results."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import entropy_core as ec
from entropy_core.tuning.running import plan_tuning

SMALL = ec.example("small")
FIXED = ec.Settings(nsteps=10, nchains=64, nsweeps=8, nsweeps_zero=64, nsweeps_theta=32)


def create_result(error, site_updates, entropy=1.0, passed=True):
    checks = (ec.Check.from_text("Overlap", passed, "", "Raise nchains."),)
    values = {"reduced_energy": entropy, "log_z": 0.0, "error_parts": {"integral": error}, "site_updates": site_updates}
    return ec.EntropyResult("theta", FIXED, checks, 1, 1.0, {}, **values)


def create_tuning(settings, results, exact_entropy=None):
    return ec.Tuning(
        "nchains", tuple(8 * 2**i for i in range(len(results))), 1, settings, exact_entropy, tuple(results)
    )


def test_each_point_summarizes_direct_runs():
    tuning = ec.tune(SMALL, setting="nchains", values=[256, 64], repeats=2, settings=FIXED, temperature=2)
    table = tuning.to_frame().set_index("nchains")
    for nchains, seeds in ((64, (0, 1)), (256, (2, 3))):
        options = [vars(replace(FIXED, nchains=nchains, seed=seed)) for seed in seeds]
        runs = [ec.entropy(SMALL.model, SMALL.target, method="theta", temperature=2, **option) for option in options]
        row = table.loc[nchains]
        assert row.bias == pytest.approx(np.mean([run.entropy for run in runs]) - SMALL.entropy(2))
        assert row.error == pytest.approx(math.sqrt(np.mean([run.entropy_error**2 for run in runs])))
        # All chains run at θ = 0, and half of them in the search, at theta_max and in each direction.
        assert row.site_updates == 8 * (nchains * 64 + nchains // 2 * (32 + 32 + 2 * 80))
        assert abs(row.bias) < 4 * row.bias_error
    assert table.error[64] / table.error[256] == pytest.approx(2, rel=0.3)
    assert table.best.sum() == 1
    assert tuning.to_frame("bits").error.tolist() == pytest.approx((table.error / math.log(2)).tolist())


def test_a_tilted_system_and_a_raised_theta_max():
    ensemble = ec.enumerate_polymer(ec.Polymer(12))
    exact_entropy = ensemble.thermodynamics("structure", 3).entropy
    system = ensemble.system("structure", 3)
    tuning = ec.tune(system, setting="theta_max", values=[0.01, 3], repeats=1, exact_entropy=exact_entropy)
    assert not tuning.is_fixed_effort
    assert tuning.best.value == 3
    assert f"0.01 (too small, and raised to {tuning.points[0].theta_max_used:.3g} by the search)" in tuning.reason
    assert all(abs(point.bias) < 4 * point.bias_error for point in tuning.points)
    with pytest.raises(ec.InputError, match="its own temperature"):
        ec.tune(system, setting="nsteps", temperature=2)


@given(st.lists(st.tuples(st.floats(0.01, 0.2), st.integers(1, 10**9), st.booleans()), min_size=2, max_size=6))
def test_the_best_value_follows_the_rule_of_its_mode(runs):
    results = [create_result(error, cost, passed=passed) for error, cost, passed in runs]
    fixed, adaptive = create_tuning(FIXED, results), create_tuning(ec.Settings(tolerance=0.1), results)
    scores = [error**2 * cost for error, cost, passed in runs if passed]
    costs = [cost for error, cost, passed in runs if passed and error <= 0.1]
    assert (fixed.best and fixed.best.score) == (pytest.approx(min(scores)) if scores else None)
    assert (adaptive.best and adaptive.best.site_updates) == min(costs, default=None)
    assert [math.isnan(point.entropy) for point in fixed.points] == [not passed for *_, passed in runs]


def test_the_reason_names_ties_exclusions_and_remedies():
    results = [create_result(0.1, 10, passed=False), create_result(0.1, 20, entropy=2)]
    results += [create_result(0.1, cost) for cost in (100, 105, 300)]
    tuning = create_tuning(FIXED, results, exact_entropy=1.0)
    assert tuning.best.value == 32
    for text in ("no better than 64", "128 costs 3.0 times", "8 (failed a check: Overlap)", "16 (biased"):
        assert text in tuning.reason
    assert "0.14 bits" in tuning.summary("bits")
    assert "Raise nchains." in create_tuning(FIXED, results[:1] * 2).reason
    assert replace(tuning, results=tuning.results[:3]).best is None


@pytest.mark.parametrize(
    ("setting", "values", "repeats", "message"),
    [
        ("seed", None, 3, "setting must be one of"),
        ("nchains", [64, 64], 3, "2 to 50 distinct"),
        ("nchains", 64, 3, "sequence of numbers"),
        ("nchains", [2, 64], 3, "nchains must be an integer"),
        ("nsteps", None, 0, "repeats"),
    ],
)
def test_invalid_arguments_are_refused_before_any_run(setting, values, repeats, message):
    with pytest.raises(ec.InputError, match=message):
        plan_tuning(setting, values, repeats, ec.Settings())
