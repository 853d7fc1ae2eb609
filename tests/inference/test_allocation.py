import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core.inference.allocation import allocate_sweeps_by_friction, allocate_sweeps_evenly, compute_growth


@given(st.integers(1, 10**6), st.lists(st.floats(0, 1e6), min_size=1, max_size=60))
def test_every_interval_gets_a_sweep_and_the_total_is_kept(total, variances):
    sweep_counts = allocate_sweeps_by_friction(total, allocate_sweeps_evenly(100, len(variances)), np.array(variances))
    assert sweep_counts.min() >= 1
    assert sweep_counts.sum() == max(total, len(variances))


def test_allocation_by_friction_is_near_the_minimum_variance():
    frictions, even = np.array([1.0, 4, 100, 9]), allocate_sweeps_evenly(4000, 4)
    sweep_counts = allocate_sweeps_by_friction(4000, even, frictions / even)
    assert (frictions / sweep_counts).sum() == pytest.approx(np.sqrt(frictions).sum() ** 2 / 4000, rel=0.05)


@given(st.floats(1, 1000))
def test_growth_brings_the_error_just_below_the_tolerance(error_ratio):
    assert 0.96 < error_ratio / (1 + compute_growth(error_ratio)) ** 0.5 < 1
