"""Resampling of a weighted population, and a test for the copies that it leaves."""

import math

import numpy as np

from entropy_core.inference.diagnostics import Z_THRESHOLD


def resample_systematically(log_weights: np.ndarray, offset: float, count: int) -> np.ndarray:
    """Return `count` sorted indices, each in proportion to its weight, given one uniform `offset` in [0, 1)."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    positions = (np.arange(count) + offset) * (cumulative[-1] / count)
    return np.minimum(np.searchsorted(cumulative, positions, "right"), len(log_weights) - 1)


def has_excess_duplicates(rows: np.ndarray, parents: np.ndarray) -> bool:
    """Return whether rows with one parent add more equal pairs than the noise of independent rows would."""

    def count_equal_pairs(values: np.ndarray) -> int:
        counts = np.unique(values, return_counts=True)[1]
        return int((counts * (counts - 1)).sum() // 2)

    labels = np.unique(np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}"), return_inverse=True)[1].ravel()
    pair_count, sibling_count = math.comb(len(rows), 2), count_equal_pairs(parents)
    equal_sibling_count = count_equal_pairs(parents * len(rows) + labels)
    rate = (count_equal_pairs(labels) - equal_sibling_count) / max(pair_count - sibling_count, 1)
    return equal_sibling_count - rate * sibling_count > Z_THRESHOLD * math.sqrt(rate * pair_count)
