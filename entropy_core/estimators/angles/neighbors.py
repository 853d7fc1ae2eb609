"""Nearest-neighbour estimates of the dependence of uniform residuals, with periodic distances."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import digamma, polygamma

from entropy_core.estimators.angles.contexts import Variable

_NEIGHBOR_COUNTS = np.array([2, 8])
_MIN_RADIUS = 1e-7
_VARIANCE_FACTOR = 2.0
"""Neighbours' terms are correlated, which raises the variance of their mean."""
_TAIL_BIAS = 0.04
"""In nats. Frames in the tail of a well take neighbours from denser regions, which overstates a strong dependence."""
_SELECTION_BIAS = 0.25
"""In standard errors, from choosing the group, and the larger of two estimates, on the same frames."""


class NeighborEstimate(NamedTuple):
    """All in nats."""

    information: float
    """Too low by any structure that is finer than the distance between neighbours."""
    drift: float
    """The loss with four times as many neighbours, which measures that shortfall."""
    error: float
    bias: float

    def add(self, other: "NeighborEstimate") -> "NeighborEstimate":
        """Return the sum of two estimates, whose errors are independent and whose biases are not."""
        information, error = self.information + other.information, math.hypot(self.error, other.error)
        return NeighborEstimate(information, self.drift + other.drift, error, self.bias + other.bias)


def _compute_coordinates(variable: Variable) -> tuple[np.ndarray, float]:
    """Return coordinates and their period. Classes without quantiles are too far apart to be neighbours."""
    if variable.quantiles is None:
        return variable.classes.astype(float), 256.0
    populations = np.bincount(variable.classes) / variable.classes.size
    starts = populations.cumsum() - populations
    return (starts[variable.classes] + populations[variable.classes] * variable.quantiles) % 1, 1.0


@numba.njit(cache=True, nogil=True, fastmath=True)
def _find_neighbors(
    points: np.ndarray, periods: np.ndarray, neighbor_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance to each k-th neighbour, and how many points are nearer than that without the last coordinate.

    `points` is (coordinates, frames), and distances are in the maximum norm. A k-d tree is no faster at these sizes.
    """
    coordinate_count, frame_count = points.shape
    radii, counts = np.empty((frame_count, neighbor_counts.size)), np.empty((frame_count, neighbor_counts.size))
    distances, context_distances = np.empty(frame_count, np.float32), np.empty(frame_count, np.float32)
    nearest = np.empty(neighbor_counts[-1] + 1, np.float32)
    for frame in range(frame_count):
        context_distances[:] = 0
        for coordinate in range(coordinate_count):
            row, period = points[coordinate], periods[coordinate]
            center = row[frame]
            for other in range(frame_count):
                difference = abs(row[other] - center)
                distances[other] = max(context_distances[other], min(difference, period - difference))
            if coordinate < coordinate_count - 1:
                distances, context_distances = context_distances, distances
        nearest[:], limit = 1, np.float32(1)
        for distance in distances:
            if distance < limit:
                position = nearest.size - 1
                while position and nearest[position - 1] > distance:
                    nearest[position] = nearest[position - 1]
                    position -= 1
                nearest[position] = distance
                limit = nearest[-1]
        for index, neighbor_count in enumerate(neighbor_counts):
            radius, count = nearest[neighbor_count], 0
            for other in range(frame_count):
                count += context_distances[other] < radius
            radii[frame, index], counts[frame, index] = max(radius, _MIN_RADIUS), max(count, 1)
    return radii, counts


def estimate_neighbor_information(
    quantiles: np.ndarray, variables: Sequence[Variable], frame_count: int
) -> NeighborEstimate:
    """Estimate −H(`quantiles` | `variables`) from the first `frame_count` frames.

    As in Kraskov, Stögbauer and Grassberger (2004), Phys. Rev. E 69, 066138, one radius serves both spaces. The
    estimate then has no bias under independence, whatever the distribution of `variables`.
    """
    columns, periods = zip(*map(_compute_coordinates, variables), strict=True)
    points = np.array([*columns, quantiles], np.float32)[:, :frame_count].copy()
    radii, counts = _find_neighbors(points, np.array([*periods, 1], np.float32), _NEIGHBOR_COUNTS)
    # A class with too few frames has no neighbours, and contributes 0.
    terms = (radii <= 0.5) * (digamma(_NEIGHBOR_COUNTS) - digamma(counts) - np.log(2 * radii))
    information, coarse_information = terms.mean(axis=0).tolist()
    error = math.sqrt(_VARIANCE_FACTOR * terms[:, 0].var() / len(terms))
    bias = _TAIL_BIAS * min(abs(information), 1) + _SELECTION_BIAS * error
    return NeighborEstimate(information, information - coarse_information, error, bias)


def estimate_joint_information(quantiles: np.ndarray) -> tuple[float, float]:
    """Return −H of all (angles, frames) `quantiles` at once, and its standard error if they are independent.

    This is the estimator of Kozachenko and Leonenko, which is unbiased for a uniform distribution on a torus. With
    many angles it finds only a part of their dependence, but it needs no choice of a group.
    """
    angle_count, frame_count = quantiles.shape
    neighbor_counts = _NEIGHBOR_COUNTS[:1]
    radii, _ = _find_neighbors(
        quantiles.astype(np.float32, order="C"), np.ones(angle_count, np.float32), neighbor_counts
    )
    information = digamma(neighbor_counts[0]) - digamma(frame_count) - angle_count * np.log(2 * radii).mean()
    return float(information), math.sqrt(_VARIANCE_FACTOR * polygamma(1, neighbor_counts[0]) / frame_count)
