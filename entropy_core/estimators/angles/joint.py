"""Lower bounds on the dependence among all residuals at once, which need no choice of a group.

No function of the residuals differs more from its distribution under the model than the residuals themselves do.
"""

import math

import numpy as np
from scipy.special import chdtrc, entr, ndtri

from entropy_core.estimators.angles.basins import FULL_TURN
from entropy_core.estimators.angles.marginals import estimate_within_basins
from entropy_core.estimators.angles.neighbors import NeighborEstimate

_MAX_PARITY_ANGLES = 20


def estimate_negentropy(values: np.ndarray, rng: np.random.Generator) -> NeighborEstimate:
    """Estimate the divergence of `values` from the standard normal distribution, by a histogram."""
    scale = 0.99 * FULL_TURN / np.ptp(values)
    offsets = scale * (values - values.min())
    part = estimate_within_basins(np.zeros(values.size, np.uint8), offsets, np.zeros(1), 0, rng)
    cross_entropy = (math.log(FULL_TURN) + np.mean(values**2)) / 2
    error = np.std(values**2 / 2 - part.information) / math.sqrt(values.size)
    return NeighborEstimate(cross_entropy - part.entropy + math.log(scale), 0, error, part.systematic_error)


def estimate_radial_information(residuals: np.ndarray, rng: np.random.Generator) -> float:
    """Return the divergence of the sum of squares from χ². It shows even a few frames in which all angles stray."""
    tail_probabilities = chdtrc(len(residuals), np.sum(residuals**2, axis=0))
    return estimate_negentropy(ndtri(np.clip(tail_probabilities, 1e-300, 1 - 1e-15)), rng).information


def estimate_parity_information(residuals: np.ndarray) -> float:
    """Return the information in the most predictable product of signs, by the Walsh–Hadamard transform."""
    signs, frame_count = residuals[:_MAX_PARITY_ANGLES] > 0, residuals.shape[1]
    sums = np.bincount(2 ** np.arange(len(signs)) @ signs, minlength=2 ** len(signs)).astype(np.int32)
    for _ in signs:
        sums = np.concatenate([sums[::2] + sums[1::2], sums[::2] - sums[1::2]])
    probability = (1 + np.abs(sums[1:]).max() / frame_count) / 2
    # The last term is what the best of so many products gains by chance.
    return float(math.log(2) - entr(probability) - entr(1 - probability) - math.log(sums.size) / frame_count)
