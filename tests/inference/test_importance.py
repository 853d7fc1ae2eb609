import numpy as np
import pytest
from scipy.stats import norm

from entropy_core.inference.importance import (
    ImportanceSample,
    compute_log_effective_sample_size,
    compute_log_responsibilities,
)


def draw_stratified_sample(rng):
    """The target 3·N(−4, 1) + N(4, 1) has ln Z = ln 4 and mean −2. The proposals are wider and off centre."""
    sizes, centres = np.array([300, 100]), np.array([-3.5, 3.5])
    strata = np.repeat([0, 1], sizes)
    positions = rng.normal(centres[strata], 1.5)
    log_proposals = norm.logpdf(positions[:, None], centres, 1.5)
    log_target = np.logaddexp(np.log(3) + norm.logpdf(positions, -4), norm.logpdf(positions, 4))
    log_ratios = (compute_log_responsibilities(log_proposals) - log_proposals)[np.arange(400), strata]
    return ImportanceSample(sizes, strata, log_target + log_ratios), positions


def test_errors_are_the_standard_deviations_of_the_estimates():
    rng, z_scores = np.random.default_rng(0), []
    for sample, positions in (draw_stratified_sample(rng) for _ in range(500)):
        deviations = sample.log_z - np.log(4), sample.compute_mean(positions) + 2
        errors = sample.compute_error(0.0, with_log_z=True), sample.compute_error(positions)
        z_scores.append(np.divide(deviations, errors))
    assert np.mean(z_scores, axis=0) == pytest.approx([0, 0], abs=4 / 500**0.5)
    # The allowance for the uncertainty of the variance adds about 5% to these errors.
    assert np.std(z_scores, axis=0) == pytest.approx([0.95, 0.95], abs=4 / 1000**0.5)


def test_effective_sample_size_counts_equal_weights():
    log_weights = np.append(np.full(7, 900.0), np.zeros(5))
    assert np.exp(compute_log_effective_sample_size(log_weights)) == pytest.approx(7)
    assert ImportanceSample(np.array([12]), np.zeros(12, int), log_weights).effective_sample_size == pytest.approx(7)
