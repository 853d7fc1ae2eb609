"""The dependence between angles: a tree model of the basin states, and the mutual information within basins."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import digamma, entr

_CHUNK_SIZE = 20_000
_MAX_PAIR_VALUES = 200_000_000
"""Limits the frames times the pairs of angles, and so the time of the pairwise tables."""


class TreeModel(NamedTuple):
    """The Chow–Liu tree of the basin states. Its entropy is an upper bound on theirs."""

    entropy: float
    information: np.ndarray
    """−ln of each frame's probability under the model."""


class LinearCoupling(NamedTuple):
    """The entropy that a Gaussian copula removes: each angle's dependence on the others and on their basins."""

    mutual_information: float
    parameter_count: int
    information: np.ndarray
    """Each frame's contribution to −`mutual_information`, up to a constant."""
    indicators: np.ndarray
    whitening: np.ndarray
    contributions: np.ndarray
    """Each angle's term of `mutual_information`, given the basins and the angles before it."""

    def compute_residuals(self, basins: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each angle's standardized residual given the basins and the earlier angles, and its prediction."""
        residuals = self.whitening @ _build_design(basins, scores, self.indicators, slice(None))
        return residuals, scores - residuals / self.whitening[:, -len(scores) :].diagonal()[:, None]


def _count_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shape = int(first.max()) + 1, int(second.max()) + 1
    return np.bincount(first.astype(np.intp) * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def _compute_mutual_information(table: np.ndarray) -> tuple[float, int]:
    """Return the plug-in mutual information of a contingency table, and its degrees of freedom."""
    joint = table / table.sum()
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    information = entr(rows).sum() + entr(columns).sum() - entr(joint).sum()
    return float(information), int((np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1))


def _find_heaviest_tree(weights: np.ndarray) -> list[tuple[int, int]]:
    """Return the edges of the maximum spanning forest of the positive `weights`."""
    rows, columns = minimum_spanning_tree(np.where(weights > 0, 1 + weights.max() - weights, 0)).nonzero()
    return list(zip(rows.tolist(), columns.tolist(), strict=True))


def _limit_frames(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values[:, :: math.ceil(values.size * len(values) / 2 / _MAX_PAIR_VALUES)])


def fit_tree_model(basins: np.ndarray) -> TreeModel:
    """Fit (angles, frames) basin indices. See Chow and Liu (1968), IEEE Trans. Inf. Theory 14, 462–467."""
    angle_count, frame_count = basins.shape
    weights, subset = np.zeros((angle_count, angle_count)), _limit_frames(basins)
    for first, second in combinations(range(angle_count), 2):
        pair_information, freedom = _compute_mutual_information(_count_pairs(subset[first], subset[second]))
        # The penalty of the Bayesian information criterion excludes edges that only fit noise.
        weights[first, second] = pair_information - freedom * math.log(subset.shape[1]) / (2 * subset.shape[1])
    information, parameter_count = np.zeros(frame_count), 0
    for indices in basins:
        counts = np.bincount(indices)
        information -= np.log(counts[indices] / frame_count)
        parameter_count += int(np.count_nonzero(counts)) - 1
    for first, second in _find_heaviest_tree(weights):
        table = _count_pairs(basins[first], basins[second])
        ratios = table * frame_count / np.maximum(np.outer(table.sum(axis=1), table.sum(axis=0)), 1)
        information -= np.log(ratios[basins[first], basins[second]])
        parameter_count += _compute_mutual_information(table)[1]
    return TreeModel(float(information.mean()) + parameter_count / (2 * frame_count), information)


def _build_design(basins: np.ndarray, scores: np.ndarray, indicators: np.ndarray, rows: slice) -> np.ndarray:
    """Return a constant, an indicator for each (angle, basin) of `indicators`, and the scores, at `rows`."""
    is_in_basin = basins[indicators[:, 0], rows] == indicators[:, 1:]
    return np.vstack([np.ones(is_in_basin.shape[1]), is_in_basin, scores[:, rows]])


def fit_linear_coupling(basins: np.ndarray, scores: np.ndarray) -> LinearCoupling:
    """Regress the (angles, frames) normal `scores` on all the basin indicators, and correlate the residuals."""
    angle_count, frame_count = basins.shape
    pairs = [(angle, basin) for angle in range(angle_count) for basin in np.unique(basins[angle])[1:]]
    indicators, size = np.array(pairs, np.intp).reshape(-1, 2), len(pairs) + 1
    chunks = [slice(start, start + _CHUNK_SIZE) for start in range(0, frame_count, _CHUNK_SIZE)]
    moments = np.zeros((size + angle_count, size + angle_count))
    for rows in chunks:
        design = _build_design(basins, scores, indicators, rows)
        moments += design @ design.T / frame_count
    coefficients, _, rank, _ = np.linalg.lstsq(moments[:size, :size], moments[:size, size:], rcond=1e-10)
    covariance = moments[size:, size:] - moments[size:, :size] @ coefficients + 1e-12 * np.eye(angle_count)
    variances = moments.diagonal()[size:]
    # Without coupling, the log-determinant has the bias of a Wishart matrix.
    own_freedom = frame_count - 1 - np.bincount(indicators[:, 0], minlength=angle_count)
    residual_freedom = np.maximum(frame_count - rank - np.arange(angle_count), 1)
    biases = (digamma(np.maximum(own_freedom, 1) / 2) - digamma(residual_freedom / 2)) / 2
    factor = np.linalg.cholesky(covariance)
    contributions = np.log(variances) / 2 - np.log(factor.diagonal()) - biases
    whitening = np.linalg.solve(factor, np.hstack([-coefficients.T, np.eye(angle_count)]))
    information = np.empty(frame_count)
    for rows in chunks:
        design = _build_design(basins, scores, indicators, rows)
        information[rows] = (np.sum((whitening @ design) ** 2, axis=0) - (1 / variances) @ design[size:] ** 2) / 2
    parameter_count = int(np.sum(own_freedom - residual_freedom))
    return LinearCoupling(
        float(contributions.sum()), parameter_count, information, indicators, whitening, contributions
    )
