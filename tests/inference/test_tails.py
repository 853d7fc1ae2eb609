import numpy as np
import pytest
from scipy.stats import genpareto

from entropy_core.inference.tails import estimate_pareto_shape


@pytest.mark.parametrize("shape", [-0.2, 0, 0.5, 1.2])
def test_shape_of_a_pareto_distribution_is_recovered(shape):
    values = genpareto.rvs(shape, size=100_000, random_state=0)
    assert estimate_pareto_shape(values) == pytest.approx(shape, abs=4 * (1 + shape) / 950**0.5)


def test_constant_values_have_no_tail():
    assert estimate_pareto_shape(np.ones(500)) == 0
