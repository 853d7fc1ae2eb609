"""The dependence between angles that the basins and the linear coupling leave unexplained.

Each angle has a residual, given all the basins and the angles before it. By the chain rule, the model's entropy is
too high by the sum of the residuals' mutual information with those variables.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from entropy_core.estimators.angles.basins import FULL_TURN
from entropy_core.estimators.angles.contexts import ContextSearch, Variable, sum_pairwise_excess
from entropy_core.estimators.angles.couplings import LinearCoupling
from entropy_core.estimators.angles.joint import (
    estimate_negentropy,
    estimate_parity_information,
    estimate_radial_information,
)
from entropy_core.estimators.angles.marginals import draw_quantiles
from entropy_core.estimators.angles.neighbors import (
    NeighborEstimate,
    estimate_joint_information,
    estimate_neighbor_information,
)

MAX_SEARCHED_ANGLES, MAX_BROAD_ANGLES = 30, 10
"""With more angles the search omits groups of four, and with more broad ones it omits some signed sums."""
_MAX_SEARCH_WORK = 1.5e8
_MAX_NEIGHBOR_PAIRS = 6e8
"""Pairs of frames, over all angles."""
_MAX_JOINT_FRAMES = 6000
_SUM_BIN_COUNT, _MAX_SUM_COUNT = 4, 3
_MIN_Z_SCORE = 3.0
_DETECTION_LIMIT = 10.0
"""The mutual information that the search can miss, times the number of frames that it used."""


class ModelFrames(NamedTuple):
    """Arrays of shape (angles, frames), with the frames in random order."""

    angles: np.ndarray
    basins: np.ndarray
    scores: np.ndarray
    """The normal scores within the basins."""


class Dependence(NamedTuple):
    """All in nats."""

    information: float
    """The mutual information that was measured."""
    error: float
    """Of that measurement."""
    unresolved: float
    """The evidence for more, on finer scales or in larger groups. Infinite if that has no apparent limit."""


def estimate_dependence(
    frames: ModelFrames, linear: LinearCoupling, broad_indices: np.ndarray, rng: np.random.Generator
) -> Dependence:
    """Find the variables on which each residual depends, and measure that dependence by nearest neighbours."""
    angle_count, frame_count = frames.scores.shape
    search = ContextSearch(frame_count, _MAX_SEARCH_WORK / angle_count)
    neighbor_frame_count = int(math.sqrt(_MAX_NEIGHBOR_PAIRS / angle_count))
    residuals, predictions = linear.compute_residuals(frames.basins, frames.scores)
    estimates, leftover, statistic, freedom = [], 0.0, 0.0, 0
    for index, variables in enumerate(_iterate_variables(frames, predictions, broad_indices, rng)):
        quantiles, estimate = ndtr(residuals[index]), NeighborEstimate(0, 0, 0, 0)
        if search.is_nonuniform(quantiles):
            estimate, quantiles = estimate_negentropy(residuals[index], rng), draw_quantiles(quantiles, rng)
        if context := search.find_context(quantiles, variables):
            group = [variables[position] for position in context.indices]
            estimate = estimate.add(estimate_neighbor_information(quantiles, group, neighbor_frame_count))
            # The regression blurs a dependence that is far from linear, so the angle is also tried without it.
            own_quantiles = ndtr(frames.scores[index])
            own_context = search.find_context(own_quantiles, variables) or context
            own_group = [variables[position] for position in own_context.indices]
            own_estimate = estimate_neighbor_information(own_quantiles, own_group, neighbor_frame_count)
            own_information = own_estimate.information - linear.contributions[index]
            if own_information > estimate.information + estimate.error:
                estimate = own_estimate._replace(information=own_information)
                quantiles, context = own_quantiles, own_context
            # Quantiles within the rows of the table keep only the dependence on other variables.
            quantiles = draw_quantiles(quantiles, rng, context.cells)
            for position in context.indices:
                variables[position] = Variable(variables[position].classes)
            if other_context := search.find_context(quantiles, variables):
                leftover += other_context.information
        estimates.append(estimate)
        angle_statistic, angle_freedom = sum_pairwise_excess(quantiles, variables)
        statistic, freedom = statistic + angle_statistic, freedom + angle_freedom
    # Many couplings, each too weak to be found, show in the sum of χ², which is 2 × frames × mutual information.
    if statistic - freedom > _MIN_Z_SCORE * math.sqrt(2 * freedom):
        leftover = max(leftover, (statistic - freedom) / (2 * frame_count))
    if any(item.drift > max(item.information / 2, _MIN_Z_SCORE * item.error) for item in estimates):
        leftover = math.inf
    total = reduce(NeighborEstimate.add, estimates)
    error = math.hypot(total.error, total.bias, _DETECTION_LIMIT / search.min_frame_count * (angle_count > 1))
    if 2 < angle_count <= MAX_SEARCHED_ANGLES:
        leftover = max(leftover, _find_missed_information(residuals, total, rng))
    return Dependence(float(total.information), error, leftover + max(total.drift, 0))


def _find_missed_information(residuals: np.ndarray, total: NeighborEstimate, rng: np.random.Generator) -> float:
    """Return how much more dependence all `residuals` show together than the `total` of the groups."""
    information, error = estimate_joint_information(ndtr(residuals[:, :_MAX_JOINT_FRAMES]))
    if information > total.information + _MIN_Z_SCORE * math.hypot(error, total.error):
        return math.inf
    return max(estimate_radial_information(residuals, rng), estimate_parity_information(residuals)) - total.information


def _iterate_variables(
    frames: ModelFrames, predictions: np.ndarray, broad_indices: np.ndarray, rng: np.random.Generator
) -> Iterator[list[Variable]]:
    """Yield for each angle the variables on which its residual may depend, with three summaries of many angles."""
    angles, basins, scores = frames
    single_class = np.zeros(angles.shape[1], np.uint8)
    variables = list(map(Variable, basins))
    coefficients = _find_signed_sums(angles, broad_indices, rng)
    centers = np.array([_compute_basin_centers(*rows) for rows in zip(angles, basins, strict=True)])
    sums, sum_of_squares = coefficients @ centers, np.zeros(angles.shape[1])
    for index in range(len(angles)):
        summaries = list(sums[coefficients[:, index] != 0] / FULL_TURN % 1)
        if index > 1:
            summaries += [draw_quantiles(values, rng) for values in (sum_of_squares, predictions[index])]
        informative_variables = [item for item in variables if item.quantiles is not None or item.classes.any()]
        yield [*informative_variables, *(Variable(single_class, item) for item in summaries)] or [variables[0]]
        variables[index] = Variable(basins[index], ndtr(scores[index]))
        sums = sums + np.outer(coefficients[:, index], angles[index] - centers[index])
        sum_of_squares = sum_of_squares + scores[index] ** 2


def _compute_basin_centers(angles: np.ndarray, basins: np.ndarray) -> np.ndarray:
    return np.arctan2(np.bincount(basins, np.sin(angles)), np.bincount(basins, np.cos(angles)))[basins]


def _find_signed_sums(angles: np.ndarray, broad_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the coefficients of the most concentrated sums of three or more broad angles, by Fourier transform."""
    indices = broad_indices[:MAX_BROAD_ANGLES]
    if indices.size < 3:
        return np.zeros((0, len(angles)))
    shape = (_SUM_BIN_COUNT,) * indices.size
    bins = [(_SUM_BIN_COUNT * draw_quantiles(row % FULL_TURN, rng)).astype(np.intp) for row in angles[indices]]
    histogram = np.bincount(np.ravel_multi_index(bins, shape), minlength=math.prod(shape)).reshape(shape)
    powers = np.abs(np.fft.rfftn(histogram)) ** 2 / angles.shape[1]
    # Without dependence each power is exponentially distributed, with mean 1.
    is_significant = powers > math.log(100 * powers.size)
    frequencies = np.argwhere(is_significant)[np.argsort(-powers[is_significant])]
    frequencies = frequencies[np.count_nonzero(frequencies, axis=1) > 2][:_MAX_SUM_COUNT]
    coefficients = np.zeros((len(frequencies), len(angles)))
    coefficients[:, indices] = (frequencies + 1) % _SUM_BIN_COUNT - 1
    return coefficients
