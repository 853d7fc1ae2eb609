import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from entropy_core.inference.resampling import resample_systematically


@given(st.lists(st.floats(-30, 30), min_size=1, max_size=40), st.floats(0, 1, exclude_max=True), st.integers(1, 200))
def test_copy_counts_are_within_one_of_their_expected_values(log_weights, offset, count):
    indices = resample_systematically(np.array(log_weights), offset, count)
    assert np.abs(np.bincount(indices, minlength=len(log_weights)) - count * softmax(log_weights)).max() <= 1 + 1e-9
