"""The entropy from torsion angles matches closed forms within its error, or is withheld with a reason."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.special import digamma, gammaln
from scipy.stats import entropy, norm, vonmises

from entropy_core import InputError
from entropy_core.estimators.angles.contexts import ContextSearch, Variable
from entropy_core.estimators.angles.estimate import estimate_angle_entropy
from entropy_core.estimators.angles.frames import AngleFrames
from entropy_core.estimators.angles.neighbors import estimate_neighbor_information
from entropy_core.io.json_values import to_json_value

CENTERS, STEP_PROBABILITIES = np.radians([-60, 60, 180]), np.array([0.7, 0.2, 0.1])


def draw_chain(angle_count, frame_count, seed=0, concentration=40):
    """Each rotamer is the one before it plus a random step. The last well straddles ±180°."""
    rng = np.random.default_rng(seed)
    rotamers = rng.choice(3, (frame_count, angle_count), p=STEP_PROBABILITIES).cumsum(axis=1) % 3
    return rng.vonmises(CENTERS[rotamers], concentration)


def compute_exact_parts(angle_count):
    return angle_count * entropy(STEP_PROBABILITIES), angle_count * vonmises(40).entropy()


def draw_constrained_sum(coefficients, frame_count):
    """Return free rotors of which one sum with integer `coefficients` lies in a well, and their entropy."""
    rng = np.random.default_rng(0)
    free = rng.uniform(-math.pi, math.pi, (frame_count, len(coefficients) - 1))
    total = rng.vonmises(0, 5, frame_count) + math.tau * rng.integers(6, size=frame_count)
    angles = np.column_stack([free, (total - free @ coefficients[:-1]) / coefficients[-1]])
    return angles % math.tau, free.shape[1] * math.log(math.tau) + vonmises(5).entropy()


def draw_sign_parity(angle_count):
    """Return normal angles of which an even number are negative, and their entropy."""
    scores = np.random.default_rng(0).standard_normal((2000, angle_count))
    scores[:, -1] *= np.sign(scores).prod(axis=1)
    return 0.2 * scores, angle_count * norm(scale=0.2).entropy() - math.log(2)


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
    assert (short_result.entropy, short_result.interval, short_result.upper_bound) == (None, None, None)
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


@pytest.mark.parametrize(
    "coefficients", [(2, -1), (6, -6), (1, 1, 1), (0, 1, 0, 0, -1, 1), (1, -1, 1, 1, 1, -1, 1)], ids=str
)
def test_rotors_with_a_constrained_sum_match_the_closed_form(coefficients):
    angles, exact = draw_constrained_sum(coefficients, 6000)
    result = estimate(angles)
    assert_matches(result, exact)
    assert result.error < 0.2
    assert result.nonlinear_dependence > 0.5


def test_angles_that_unfold_together_match_monte_carlo():
    rng = np.random.default_rng(0)

    def draw_frames(count):
        return rng.vonmises(1, np.where(rng.random((count, 1)) < 0.03, 0, 30), (count, 6))

    folded_densities = vonmises.pdf(draw_frames(200_000), 30, 1).prod(axis=1)
    result = estimate(draw_frames(10_000))
    assert_matches(result, -np.log(0.97 * folded_densities + 0.03 / math.tau**6).mean())
    assert result.nonlinear_dependence > 2 * result.error


def test_a_few_unfolded_frames_raise_the_error():
    rng = np.random.default_rng(0)
    angles = rng.vonmises(1, 30, (4000, 12))
    angles[::400] = rng.uniform(-math.pi, math.pi, (10, 12))
    result = estimate(angles)
    exact = entropy([399, 1]) + 12 * np.average([vonmises(30).entropy(), math.log(math.tau)], weights=[399, 1])
    assert result.entropy == pytest.approx(exact, abs=2 * result.error)


def test_correlation_whose_sign_follows_a_rotamer_is_removed():
    rng = np.random.default_rng(0)
    signs, scores = rng.choice([-1, 1], 5000), rng.standard_normal((3, 5000))
    angles = 0.2 * np.column_stack([scores[0], 0.8 * signs * scores[0] + 0.6 * scores[1], 8 * signs + scores[2]])
    assert_matches(estimate(angles), math.log(2 * 0.6) + 3 * norm(scale=0.2).entropy())


def test_overlapping_basins_match_quadrature():
    grid = np.linspace(-math.pi, math.pi, 200, endpoint=False)
    wells = vonmises.pdf(grid[:, None], 4, CENTERS) * math.tau / grid.size
    joint = wells @ [STEP_PROBABILITIES[index] * np.roll(STEP_PROBABILITIES, index) for index in range(3)] @ wells.T
    result = estimate(draw_chain(2, 10_000, concentration=4))
    assert_matches(result, entropy(joint.ravel()) + 2 * math.log(math.tau / grid.size))
    assert result.error < 0.05


@pytest.mark.parametrize(
    ("draw_frames", "expected_message"),
    [
        (lambda: (draw_chain(30, 800), sum(compute_exact_parts(30))), "joint basin states"),
        (lambda: draw_constrained_sum([1] * 12, 1000), "12 angles that rotate almost freely"),
        (lambda: draw_constrained_sum([3, 3, 3], 1500), "finer scales"),
        (lambda: draw_sign_parity(11), "larger groups"),
        (lambda: (np.random.default_rng(0).vonmises(1, 40, (1500, 40)), 40 * vonmises(40).entropy()), "40 angles"),
    ],
    ids=["undersampled", "free rotors", "fine structure", "parity", "many angles"],
)
def test_dependence_that_cannot_be_excluded_gives_an_upper_bound(draw_frames, expected_message):
    angles, exact = draw_frames()
    result = estimate(angles)
    assert (result.entropy, result.error) == (None, None)
    assert exact < result.upper_bound < result.one_angle_sum + 1
    assert result.interval is None or result.interval.lower < exact < result.interval.upper
    assert expected_message in result.problems[0]
    assert "only an upper bound. Entropy: at most" in result.format_text()


def test_repeated_frames_are_thinned_or_refused():
    angles = draw_chain(3, 3000)
    is_accepted = np.random.default_rng(1).random(3000) > 0.04
    assert_matches(estimate(angles[is_accepted.cumsum() - 1]), sum(compute_exact_parts(3)))
    result = estimate(np.random.default_rng(1).choice(angles, 3000))
    assert result.upper_bound is None
    assert "exact copies" in result.problems[0]


@pytest.mark.filterwarnings("error")
def test_copied_angle_gives_no_estimate():
    assert estimate(draw_chain(2, 2000)[:, [0, 1, 0]]).entropy is None


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 5))
def test_neighbor_information_is_zero_for_any_independent_context(seed, class_count):
    rng = np.random.default_rng(seed)
    classes, quantiles = rng.integers(class_count, size=2000), rng.beta(0.3, 2, 2000)
    context = [Variable(classes), Variable(classes, quantiles), Variable(0 * classes, quantiles**2)]
    result = estimate_neighbor_information(rng.random(2000), context, 2000)
    assert result.information == pytest.approx(0, abs=4.5 * result.error)


def test_neighbor_information_matches_a_periodic_tree():
    rng = np.random.default_rng(0)
    points = rng.random((300, 3))
    points[:, 2] = (points[:, 0] + 0.3 * points[:, 2]) % 1
    radii = KDTree(points, boxsize=1).query(points, [3], p=np.inf)[0][:, 0]
    counts = KDTree(points[:, :2], boxsize=1).query_ball_point(
        points[:, :2], radii - 1e-9, p=np.inf, return_length=True
    )
    context = [Variable(np.zeros(300, np.uint8), column) for column in points.T[:2]]
    expected = np.mean(digamma(2) - digamma(counts) - np.log(2 * radii))
    assert estimate_neighbor_information(points[:, 2], context, 300).information == pytest.approx(expected, abs=1e-3)


def test_table_score_is_the_dirichlet_bayes_factor():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=600).astype(np.uint8)
    quantiles = (classes + 1.5 * rng.random(600)) / 4
    context = ContextSearch(600, 1e9).find_context(quantiles, [Variable(classes)])
    log_factors = [
        gammaln(prior + table).sum() - table.size * gammaln(prior) + 600 * math.log(bin_count)
        + np.sum(gammaln(bin_count * prior) - gammaln(bin_count * prior + table.sum(axis=1)))
        for bin_count in (4, 13, 64)
        for table in [np.histogram2d(classes, quantiles, (3, bin_count), [(0, 3), (0, 1)])[0]]
        for prior in (0.5, 4, 32, 256)
    ]  # fmt: skip
    assert 600 * context.information == pytest.approx(max(log_factors) - math.log(9 * 4 / 0.01))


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
