"""The entropy from torsion angles matches closed forms within its error, or is withheld with a reason."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy, vonmises

from entropy_core import InputError
from entropy_core.estimators.angles.estimate import estimate_angle_entropy
from entropy_core.estimators.angles.frames import AngleFrames
from entropy_core.io.json_values import to_json_value

CENTERS, STEP_PROBABILITIES = np.radians([-60, 60, 180]), np.array([0.7, 0.2, 0.1])


def draw_chain(angle_count, frame_count, seed=0, concentration=40):
    """Each rotamer is the one before it plus a random step. The last well straddles ±180°."""
    rng = np.random.default_rng(seed)
    rotamers = rng.choice(3, (frame_count, angle_count), p=STEP_PROBABILITIES).cumsum(axis=1) % 3
    return rng.vonmises(CENTERS[rotamers], concentration)


def compute_exact_parts(angle_count):
    return angle_count * entropy(STEP_PROBABILITIES), angle_count * vonmises(40).entropy()


def estimate(angles, unit="radians", energies=None):
    return estimate_angle_entropy(AngleFrames.from_array(angles, unit, energies))


def assert_matches(result, exact):
    assert result.problems == ()
    assert result.entropy == pytest.approx(exact, abs=4 * result.error)


@pytest.mark.parametrize(("angle_count", "frame_count"), [(1, 1000), (5, 5000), (16, 5000)])
def test_both_parts_match_the_closed_form(angle_count, frame_count):
    result, (basin_entropy, within_entropy) = (
        estimate(draw_chain(angle_count, frame_count)),
        compute_exact_parts(angle_count),
    )
    assert_matches(result, basin_entropy + within_entropy)
    assert result.basin_entropy == pytest.approx(basin_entropy, abs=4 * result.basin_error)
    assert result.within_entropy == pytest.approx(within_entropy, abs=4 * result.within_error)
    assert [angle.boundaries.size for angle in result.angles] == [3] * angle_count
    assert result.molar_entropy == pytest.approx(8.314463 * result.entropy)
    assert result.one_angle_sum > result.entropy - result.error


def test_error_is_calibrated():
    results = [estimate(draw_chain(4, 600, seed)) for seed in range(40)]
    z_scores = np.array([(result.entropy - sum(compute_exact_parts(4))) / result.error for result in results])
    assert abs(z_scores.mean()) < 4 / math.sqrt(z_scores.size)
    assert 0.5 < z_scores.std() < 1 + 4 / math.sqrt(2 * z_scores.size)


def test_correlated_frames_are_thinned_or_refused():
    angles = draw_chain(4, 5000)[np.cumsum(np.random.default_rng(1).random(30_000) < 0.1)]
    result = estimate(angles)
    assert result.stride > 20
    assert_matches(result, sum(compute_exact_parts(4)))
    short_result = estimate(angles[:2000])
    assert (short_result.entropy, short_result.interval) == (None, None)
    assert "too few independent frames" in short_result.problems[0]


def test_coupling_within_basins_is_removed():
    covariance = 0.04 * 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))
    angles = np.random.default_rng(0).multivariate_normal([math.pi] * 4, covariance, 4000)
    assert_matches(estimate(angles), np.linalg.slogdet(2 * math.pi * math.e * covariance)[1] / 2)


def test_well_that_shifts_with_another_rotamer_is_allowed_for():
    rng = np.random.default_rng(0)
    rotamers = rng.integers(3, size=5000)
    angles = np.column_stack([rng.vonmises(CENTERS[rotamers], 40), rng.vonmises(0.12 * rotamers, 40)])
    assert_matches(estimate(angles), math.log(3) + 2 * vonmises(40).entropy())


def test_nonlinear_coupling_is_detected():
    rng = np.random.default_rng(0)
    first = rng.uniform(-math.pi, math.pi, 5000)
    result = estimate(np.column_stack([first, rng.vonmises(2 * first, 2)]))
    assert_matches(result, math.log(2 * math.pi) + vonmises(2).entropy())
    assert "coupled within basins" in estimate(np.column_stack([first, rng.vonmises(2 * first, 30)])).problems[0]


def test_overlapping_basins_are_reported():
    assert "overlap too much" in estimate(draw_chain(3, 5000, concentration=3)).problems[0]


def test_undersampled_basin_states_give_an_interval():
    result = estimate(draw_chain(30, 800))
    assert result.entropy is None
    assert result.interval.lower < sum(compute_exact_parts(30)) < result.interval.upper


def test_rounded_angles_are_dithered_or_refused():
    degrees = np.degrees(draw_chain(3, 5000))
    assert_matches(estimate(degrees.round() % 360, "degrees"), sum(compute_exact_parts(3)))
    assert "too coarse" in estimate(10 * (degrees / 10).round(), "degrees").problems[0]


def test_energies_give_a_mean_and_a_grouping_estimate():
    angles = draw_chain(4, 3000)
    energies = -np.cos(np.diff(angles)).sum(axis=1)
    result = estimate(angles, energies=energies)
    assert result.mean_energy == pytest.approx(energies.mean())
    assert result.grouping_entropy == pytest.approx(compute_exact_parts(4)[0], abs=4 * result.grouping_error)


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(-6, 6) | st.floats(-6, 6, width=16)] * 2), max_size=30))
def test_tiny_tables_are_refused_without_a_crash(rows):
    result = estimate([(0, 0), (1, 1), (2, 1), (3, 1), *rows])
    assert json.loads(json.dumps(to_json_value(result.to_dict()), allow_nan=False))["entropy"] is None
    assert "too few independent frames" in result.format_text()


@pytest.mark.parametrize(
    ("angles", "unit", "expected_message"),
    [
        ([10, 170, -60, 5], "radians", "may be in degrees"),
        ([0.1, 3, -1, 2], "degrees", "in radians"),
        ([60, 60, 60, 60], "degrees", "constant"),
        ([60, np.nan, 61, 62], "degrees", "not finite"),
        ([60, 61], "degrees", "at least 4 frames"),
        ([60, 61, 62, 63], "turns", "degrees or radians"),
    ],
)
def test_invalid_angles_are_rejected(angles, unit, expected_message):
    with pytest.raises(InputError, match=expected_message):
        AngleFrames.from_array(angles, unit)
