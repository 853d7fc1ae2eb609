"""The nearest-neighbour estimate of the mutual information between a uniform residual and a few variables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from entropy_core.estimators.angles.contexts import Variable

_NEIGHBOR_COUNTS = (2, 8)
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


def estimate_neighbor_information(
    quantiles: np.ndarray, variables: Sequence[Variable], frame_count: int
) -> NeighborEstimate:
    """Estimate −H(`quantiles` | `variables`) from the first `frame_count` frames, with periodic distances.

    As in Kraskov, Stögbauer and Grassberger (2004), Phys. Rev. E 69, 066138, one radius serves both spaces. The
    estimate then has no bias under independence, whatever the distribution of `variables`.
    """
    columns, periods = zip(*map(_compute_coordinates, variables), strict=True)
    points = np.column_stack([*columns, quantiles % 1])[:frame_count]
    context_tree = KDTree(points[:, :-1], boxsize=periods)
    radii = KDTree(points, boxsize=[*periods, 1]).query(points, [k + 1 for k in _NEIGHBOR_COUNTS], p=np.inf)[0]
    terms = []
    for neighbor_count, radius in zip(_NEIGHBOR_COUNTS, radii.T, strict=True):
        # A class with too few frames has no neighbours, and contributes 0.
        has_neighbors, radius = radius <= 0.5, np.clip(radius, 1e-12, 0.5)
        counts = context_tree.query_ball_point(points[:, :-1], radius * (1 - 1e-9), p=np.inf, return_length=True)
        terms.append(has_neighbors * (digamma(neighbor_count) - digamma(counts) - np.log(2 * radius)))
    information, coarse_information = np.mean(terms, axis=1).tolist()
    error = math.sqrt(_VARIANCE_FACTOR * terms[0].var() / len(points))
    bias = _TAIL_BIAS * min(abs(information), 1) + _SELECTION_BIAS * error
    return NeighborEstimate(information, information - coarse_information, error, bias)
