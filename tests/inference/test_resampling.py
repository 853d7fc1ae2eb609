import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from entropy_core.inference.resampling import compute_genealogy, resample_systematically


@given(st.lists(st.floats(-30, 30), min_size=1, max_size=40), st.floats(0, 1, exclude_max=True), st.integers(1, 200))
def test_copy_counts_are_within_one_of_their_expected_values(log_weights, offset, count):
    indices = resample_systematically(np.array(log_weights), offset, count)
    assert np.abs(np.bincount(indices, minlength=len(log_weights)) - count * softmax(log_weights)).max() <= 1 + 1e-9


def test_genealogy_of_two_selections():
    increments = np.array([[0, 0, -np.inf, -np.inf], [np.log(3), np.log(3), 0, 0]])
    genealogy = compute_genealogy(increments, np.array([0.5, 0.5]))
    assert genealogy.log_z == pytest.approx(np.log([1, 0.5, 1]))
    assert genealogy.ancestor_count == pytest.approx(16 / (3**2 + 1**2))
