"""Detection of serial correlation in a sequence of states, as in an unthinned Markov chain."""

import math

import numpy as np
from numba import njit

_MAX_RECURRENCE_TIME = 16384
_MAX_WINDOW_SIZE = 2048
_SCORE_THRESHOLD = math.log(1e4)
"""−ln of the significance level at lag 1. The level at lag n is smaller by n², which corrects for multiple tests."""


@njit(cache=True, nogil=True)
def _count_recurrence_times(state_ids: np.ndarray, id_count: int) -> np.ndarray:
    """Return the number of samples whose state last occurred 1, 2, ... samples earlier."""
    last_positions = np.zeros(id_count, np.int64)
    histogram = np.zeros(min(state_ids.size - 1, _MAX_RECURRENCE_TIME), np.int64)
    for position in range(1, state_ids.size + 1):
        previous = last_positions[state_ids[position - 1]]
        if previous and position - previous <= histogram.size:
            histogram[position - previous - 1] += 1
        last_positions[state_ids[position - 1]] = position
    return histogram


@njit(cache=True, nogil=True)
def _count_lagged_matches(state_ids: np.ndarray, window_size: int) -> np.ndarray:
    """Return how many of the first `window_size` samples equal the sample at lag 1, 2, ..."""
    match_counts = np.zeros(window_size, np.int64)
    for lag_index in range(window_size):
        shifted_ids, match_count = state_ids[lag_index + 1 :], 0
        for index in range(window_size):
            match_count += state_ids[index] == shifted_ids[index]
        match_counts[lag_index] = match_count
    return match_counts


def _compute_chernoff_exponent(successes: np.ndarray, trial_count: int, probability: np.ndarray | float) -> np.ndarray:
    """Return −ln of the Chernoff bound on the binomial probability of at least `successes`."""
    probability = np.minimum(probability, 1 - 1e-12)
    rate = np.clip(successes / trial_count, probability, 1 - 1e-12)
    return trial_count * (rate * np.log(rate / probability) + (1 - rate) * (np.log1p(-rate) - np.log1p(-probability)))


def has_serial_correlation(state_ids: np.ndarray) -> bool:
    """Whether states recur at some lag significantly more often than in a random permutation."""
    counts, sample_count = np.bincount(state_ids), state_ids.size
    collision_count = int(counts @ counts) - sample_count
    if collision_count == 0:
        return False
    collision_probability = collision_count / (sample_count * (sample_count - 1))
    histogram = _count_recurrence_times(state_ids, counts.size)
    lags = np.arange(1, histogram.size + 1)
    # An excess at a single lag detects interleaved chains; a cumulative excess detects slow mixing.
    scores = np.maximum(
        _compute_chernoff_exponent(histogram, sample_count, collision_probability),
        _compute_chernoff_exponent(histogram.cumsum(), sample_count, collision_probability * lags),
    )
    # With few states, shorter recurrences mask that lag. Each sample is in two pairs, so the exponent is halved.
    window_size = min(sample_count // 2, _MAX_WINDOW_SIZE)
    match_counts = _count_lagged_matches(state_ids, window_size)
    match_scores = _compute_chernoff_exponent(match_counts, window_size, collision_probability) / 2
    scores[:window_size] = np.maximum(scores[:window_size], match_scores)
    return bool((scores > _SCORE_THRESHOLD + 2 * np.log(lags)).any())


def find_thinning_stride(state_ids: np.ndarray) -> int:
    """Return 1 for independent samples, else twice the smallest power-of-2 stride without serial correlation."""
    stride = 1
    while has_serial_correlation(np.ascontiguousarray(state_ids[::stride])):
        stride *= 2
    return 1 if stride == 1 else 2 * stride
