import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

from entropy_core.inference.bar import compute_bar, compute_minh_adib_estimates


def draw_normal_log_weights(rng, log_ratio, variance, forward_count, reverse_count):
    """Normal log-weights obey Crooks's relation if their means lie half a variance on either side of the answer."""
    counts = (-1, forward_count), (1, reverse_count)
    return [rng.normal(log_ratio + sign * variance / 2, variance**0.5, count) for sign, count in counts]


@pytest.mark.parametrize(("variance", "counts"), [(0.1, (128, 128)), (6, (128, 128)), (3, (300, 40))])
def test_error_is_the_standard_deviation_of_the_estimate(variance, counts):
    rng = np.random.default_rng(0)
    results = [compute_bar(*draw_normal_log_weights(rng, 700, variance, *counts)) for _ in range(600)]
    z_scores = np.array([(result.log_ratio - 700) / result.error for result in results])
    assert abs(z_scores.mean()) < 4 / 600**0.5
    assert z_scores.std() == pytest.approx(1, abs=4 / 1200**0.5)


def test_estimate_solves_bennetts_equation():
    forward, reverse = draw_normal_log_weights(np.random.default_rng(0), 3, 2, 50, 50)
    expected = brentq(lambda value: expit(forward - value).sum() - expit(value - reverse).sum(), -10, 10)
    assert compute_bar(forward, reverse).log_ratio == pytest.approx(expected)


def test_violation_of_crooks_relation_and_lack_of_overlap_are_detected():
    rng = np.random.default_rng(0)
    assert compute_bar(rng.normal(0, 2, 500), rng.normal(0, 2, 500)).crooks_z_score > 10
    assert compute_bar(rng.normal(0, 1, 500), rng.normal(50, 1, 500)).overlap < 1e-3


def test_minh_adib_weights_recover_a_tilted_normal_from_frozen_chains():
    # Under exp(−x²/2 + θx), ⟨x⟩ = θ and ln Z = θ²/2. The chains never move, so hysteresis is maximal.
    rng, grid = np.random.default_rng(0), np.linspace(0, 2, 9)
    positions = np.append(rng.normal(0, 1, 4000), rng.normal(2, 1, 2000))
    increments, affinity = np.outer(np.diff(grid), positions), np.tile(positions, (len(grid), 1))
    bar = compute_bar(2 * positions[:4000], 2 * positions[4000:])
    estimates = compute_minh_adib_estimates(increments, affinity, 4000, bar.log_ratio)
    assert (np.abs(estimates.mean - grid) < 4 * estimates.error).all()
    assert estimates.integral == pytest.approx(grid**2 / 2, abs=4 * bar.error)
