"""The mean entropy within a joint basin state: that of each angle, less the dependence between them."""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.estimators.angles.basins import AngleBasins, assign_basins, compute_overlap
from entropy_core.estimators.angles.couplings import fit_linear_coupling
from entropy_core.estimators.angles.dependence import Dependence, ModelFrames, estimate_dependence
from entropy_core.estimators.angles.frames import AngleFrames
from entropy_core.estimators.angles.marginals import (
    estimate_discrete_entropy,
    estimate_within_basins,
    find_resolution,
)

_BIAS_PER_ANGLE = 4.0
"""The bias of one angle, times the number of frames, from basins with only a few frames."""
_BIAS_PER_OVERLAP, _MAX_OVERLAP_BIAS = 0.15, 80.0
"""Frames beyond a boundary couple the angles. The second number, over the number of frames, would be detected."""
_MIN_BROAD_ENTROPY = 1.2
"""In nats: about that of a well with a standard deviation of 45°."""
_MAX_SEARCH_FRAMES, _MAX_SEARCH_VALUES = 100_000, 1_000_000


class WithinPart(NamedTuple):
    entropy: float
    extra_variance: float
    """The variance beyond that of the mean of `information`: second-order and systematic terms."""
    information: np.ndarray
    """−ln of each frame's density given its basins, without the nonlinear dependence."""
    angles: tuple[AngleBasins, ...]
    dependence: Dependence
    broad_angle_count: int
    resolutions: np.ndarray
    """The step to which each angle was rounded."""
    resolution_errors: np.ndarray


def estimate_within_part(
    frames: AngleFrames, stride: int, densities: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> WithinPart:
    """`densities` has each angle's result of `find_boundaries`."""
    thinned = frames.angles[::stride].T
    angle_count, frame_count = thinned.shape
    scores, basins = np.empty(thinned.shape, np.float32), np.empty(thinned.shape, np.uint8)
    resolutions, resolution_errors = np.array(list(map(find_resolution, frames.angles.T))), np.empty(angle_count)
    information, entropy, bias, parameter_count = np.zeros(frame_count), 0.0, 0.0, 0
    angles = []
    for index, (name, (boundaries, density)) in enumerate(zip(frames.names, densities, strict=True)):
        dither = resolutions[index] * rng.uniform(-0.5, 0.5, frame_count)
        indices, offsets = assign_basins(thinned[index] + dither, boundaries)
        part = estimate_within_basins(indices, offsets, boundaries, resolutions[index], rng)
        scores[index], basins[index], resolution_errors[index] = part.normal_scores, indices, part.systematic_error
        counts, overlap = np.bincount(indices, minlength=boundaries.size), compute_overlap(indices, offsets, boundaries)
        angle_entropy = part.entropy + estimate_discrete_entropy(counts)
        angles.append(AngleBasins(name, boundaries, counts / frame_count, overlap, angle_entropy, density))
        information += part.information
        entropy += part.entropy
        overlap_bias = min(_BIAS_PER_OVERLAP * overlap, _MAX_OVERLAP_BIAS / frame_count) * (angle_count > 1)
        bias += part.systematic_error + overlap_bias + _BIAS_PER_ANGLE / frame_count
        parameter_count += part.bin_count
    linear = fit_linear_coupling(basins, scores)
    rows = rng.permutation(frame_count)[: min(_MAX_SEARCH_FRAMES, _MAX_SEARCH_VALUES // angle_count)]
    broad_indices = np.flatnonzero([angle.entropy > _MIN_BROAD_ENTROPY for angle in angles])
    sample = ModelFrames(thinned[:, rows].astype(float), basins[:, rows], scores[:, rows].astype(float))
    dependence = estimate_dependence(sample, linear, broad_indices, rng)
    second_order_variance = (parameter_count + linear.parameter_count) / (2 * frame_count**2)
    return WithinPart(
        entropy - linear.mutual_information - dependence.information,
        second_order_variance + math.hypot(bias, dependence.error) ** 2,
        information + linear.information,
        tuple(angles),
        dependence,
        broad_indices.size,
        resolutions,
        resolution_errors,
    )
