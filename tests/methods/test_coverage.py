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


def check_coverage(problems, **options):
    z_scores = []
    for seed in range(400):
        model, target, exact = problems[seed % len(problems)]
        result = entropy(model, target, seed=seed, **options)
        z_scores += [(result.entropy - exact) / result.entropy_error] * result.converged
    assert len(z_scores) >= 0.95 * 400
    assert 0.90 <= np.mean(np.abs(z_scores) < 1.96) <= 0.99
    assert abs(np.mean(z_scores)) < 4 / len(z_scores) ** 0.5


@pytest.mark.parametrize("sizes", [{}, {"nsteps": 10, "nsweeps": 10}], ids=["default", "coarse"])
def test_theta_path(sizes):
    check_coverage(WELL_MIXED, method="theta", **sizes)


def test_annealing():
    check_coverage(SLOWLY_MIXING, method="anneal")
