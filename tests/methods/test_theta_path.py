import math
from itertools import islice

import numpy as np
import pytest

from entropy_core import InputError, entropy, entropy_run
from entropy_core.potts import examples

SMALL, CHAIN = examples.small(), examples.chain(40, 5, 2.0)
TWO_BASINS = examples.subfamilies(40)
TRAPPED = {"temperature": 0.5, "theta_max": 0.1, "nsweeps_zero": 16, "nsweeps_theta": 16}


def run_theta(solved, **options):
    return entropy(solved.model, solved.target, method="theta", **options)


def get_failed_checks(result):
    return [check.name for check in result.checks if not check.passed]


@pytest.mark.parametrize("temperature", [0.7, 1.0, 4.0])
def test_the_curves_follow_the_exact_ones(temperature):
    result = run_theta(SMALL, temperature=temperature, nchains=2000)
    path, exact = result.path, SMALL.exact_path(result.path.thetas, temperature)
    assert abs(result.entropy - SMALL.entropy(temperature)) < 4 * result.entropy_error
    assert abs(result.log_z - SMALL.log_z(temperature)) < 4 * result.log_z_error
    assert (np.abs(path.mean_identity - exact.mean_identity) < 5 * path.identity_error).all()
    assert np.abs(path.free_energy - exact.running_free_energy).max() < 5 * result.log_z_error
    assert path.free_energy[-1] == pytest.approx(-result.log_z)
    assert list(result.error_parts) == ["mean_energy", "target_fraction", "integral", "discretisation"]


def test_two_directions_remove_the_bias_of_hysteresis():
    result = run_theta(CHAIN, nchains=4000, nsteps=20, nsweeps=8)
    assert np.trapezoid(result.path.downward - result.path.upward, result.path.thetas) > 20 * result.log_z_error
    assert abs(result.entropy - CHAIN.entropy()) < 4 * result.entropy_error


def test_given_sizes_are_obeyed():
    result = run_theta(SMALL, theta_max=6, nsteps=12, nchains=100, nsweeps=7, nsweeps_zero=33, nsweeps_theta=21)
    assert result.sweeps == {"zero": 33, "theta_max": 21, "path": 12 * 7}
    assert result.path.thetas == pytest.approx(np.linspace(0, 6, 12))
    assert len(result.draws.weights) == 100


def test_a_small_theta_max_is_raised():
    result = run_theta(CHAIN, theta_max=0.01, tolerance=0.3)
    assert result.search[0] == (0.01, 0)
    assert result.search[-1].target_fraction >= 0.1
    assert abs(result.entropy - CHAIN.entropy()) < 4 * result.entropy_error


def test_the_tolerance_is_reached():
    result = run_theta(SMALL, tolerance=0.01)
    assert abs(result.entropy - SMALL.entropy()) < 4 * result.entropy_error <= 0.04


@pytest.mark.parametrize(
    ("solved", "sizes", "check", "remedy"),
    [
        (examples.independent(200), {"nsteps": 3, "nsweeps": 1, "nsweeps_zero": 20}, "Overlap", "raise nsteps"),
        (CHAIN, {"nsweeps_zero": 5}, "Mixing at θ = 0", "Raise nsweeps_zero"),
        (CHAIN, {"nsweeps_zero": 5}, "Drift at θ = 0", "Raise nsweeps_zero"),
        (CHAIN, {"nsweeps_zero": 5}, "Agreement at θ = 0", "Raise nsweeps_zero"),
        (SMALL, {"nsweeps_theta": 2}, "Drift at theta_max", "Raise nsweeps_theta"),
        (TWO_BASINS, TRAPPED, "Agreement at theta_max", "Raise nsweeps_theta"),
        (TWO_BASINS, TRAPPED, "Mixing at theta_max", "Raise nsweeps_theta"),
        (SMALL, {"nchains": 4, "nsweeps": 5}, "Overlap", "Raise nchains"),
        (examples.subfamilies(40), {"nsweeps_zero": 500}, "Mixing at θ = 0", "subfamilies"),
    ],
)
def test_a_failed_run_says_why_and_gives_no_number(solved, sizes, check, remedy):
    result = run_theta(solved, **sizes)
    assert check in get_failed_checks(result)
    assert remedy in result.verdict
    assert math.isnan(result.entropy)
    assert "Entropy" not in result.summary()


def test_the_search_ends_when_the_target_is_unreachable():
    solved = examples.chain(6, 3, 1.0)
    worst = solved.model.fields.argmin(axis=1)
    result = entropy(solved.model, worst, method="theta", temperature=1e-3, nsweeps_zero=8, nsweeps_theta=8, nsweeps=2)
    assert "Target" in get_failed_checks(result)
    assert result.theta_max <= 1000


def test_snapshots_do_not_change_after_they_are_yielded():
    snapshots = (
        snapshot for snapshot in entropy_run(CHAIN.model, CHAIN.target, nchains=2000, nsweeps=8) if snapshot.path
    )
    first = next(snapshots)
    before = first.path.upward.copy()
    later = list(islice(snapshots, 2))[-1]
    assert np.isnan(later.path.upward).sum() < np.isnan(before).sum()
    np.testing.assert_array_equal(first.path.upward, before)


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, "3", True])
@pytest.mark.parametrize(
    "name",
    [
        "theta_max",
        "nsteps",
        "nchains",
        "nsweeps",
        "nsweeps_zero",
        "nsweeps_theta",
        "tolerance",
        "time_limit",
        "temperature",
    ],
)
def test_bad_settings_are_refused_by_name_before_any_file_is_read(name, value):
    with pytest.raises(InputError, match=f"^{name} must"):
        entropy_run("no such file", **{name: value})
