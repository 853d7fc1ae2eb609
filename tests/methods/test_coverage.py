"""Do 95% intervals hold the truth 95% of the time? With 400 runs, 90% and 99% are each about 4 standard errors away."""

import numpy as np
import pytest
import slow_potts

from entropy_core import entropy
from entropy_core.potts import examples


def to_problem(solved):
    return solved.model, solved.target, solved.entropy()


WELL_MIXED = [
    to_problem(examples.small(6)),
    to_problem(examples.independent(12, 5)),
    to_problem(examples.chain(14, 5, 1.0)),
]
SLOWLY_MIXING = [
    to_problem(examples.chain(14, 5, 2.0)),
    to_problem(examples.subfamilies(24, narrow_weight=0.3)),
    to_problem(examples.subfamilies(10)),
    slow_potts.build_magnets(3, 0.65),
]


def compute_z_scores(problems, run_count, **options):
    z_scores = []
    for seed in range(run_count):
        model, target, exact = problems[seed % len(problems)]
        result = entropy(model, target, seed=seed, **options)
        z_scores += [(result.entropy - exact) / result.entropy_error] * result.converged
    assert len(z_scores) >= 0.95 * run_count
    return np.array(z_scores)


def check_coverage(problems, **options):
    z_scores = compute_z_scores(problems, 400, **options)
    assert 0.90 <= np.mean(np.abs(z_scores) < 1.96) <= 0.99
    assert abs(np.mean(z_scores)) < 4 / len(z_scores) ** 0.5


@pytest.mark.parametrize("sizes", [{}, {"nsteps": 10, "nsweeps": 10}], ids=["default", "coarse"])
def test_theta_path(sizes):
    check_coverage(WELL_MIXED, method="theta", **sizes)


@pytest.mark.usefixtures("without_block_moves")
def test_annealing():
    check_coverage(SLOWLY_MIXING, method="anneal")


def test_default_method():
    """It takes the θ path, anneals, or uses block moves. Halved errors would cover 67%, and pass once in 300 trials."""
    z_scores = compute_z_scores([*WELL_MIXED[:2], SLOWLY_MIXING[0], SLOWLY_MIXING[2]], 48)
    assert np.mean(np.abs(z_scores) < 1.96) >= 0.85 > np.mean(np.abs(2 * z_scores) < 1.96)
