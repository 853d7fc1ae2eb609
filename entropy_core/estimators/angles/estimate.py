"""S = the entropy of the joint basin states + the mean entropy within them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entropy_core.errors import create_parameter_error
from entropy_core.estimators import messages
from entropy_core.estimators.angles.basins import (
    BOUNDARY_DEGREES,
    AngleBasins,
    assign_basins,
    compute_overlap,
    find_boundaries,
)
from entropy_core.estimators.angles.couplings import (
    TreeModel,
    estimate_nonlinear_coupling,
    fit_linear_coupling,
    fit_tree_model,
)
from entropy_core.estimators.angles.frames import AngleFrames
from entropy_core.estimators.angles.marginals import (
    estimate_discrete_entropy,
    estimate_within_basins,
    find_resolution,
)
from entropy_core.estimators.angles.result import AngleEntropy
from entropy_core.estimators.angles.time_correlation import (
    compute_autocorrelations,
    compute_variance_inflation,
    increase_stride,
)
from entropy_core.estimators.grouping import auto_grouping
from entropy_core.estimators.interval import Z_SCORE
from entropy_core.estimators.result import EntropyInterval
from entropy_core.estimators.sample import Sample, find_first_occurrences
from entropy_core.estimators.survey import estimate_all
from entropy_core.formatting import Message

_MIN_INDEPENDENT_FRAMES, _MIN_FRAMES_PER_ANGLE = 200, 25
_MAX_OVERLAP = 0.05
_ERROR_PER_OVERLAP = 0.15
"""In nats. Frames beyond a boundary couple the angles in a way that the corrections miss."""
_BIAS_PER_ANGLE = 4.0
"""The bias of one angle, times the number of frames, from basins with only a few frames."""
_MAX_VARIANCE_INFLATION = 5.0
_MAX_NONLINEAR_COUPLING, _MAX_RESOLUTION_ERROR = 0.5, 0.02
"""In nats: in all, and for one angle."""
_MIN_CELLS_PER_ANGLE, _MIN_CELLS_PER_BASIN = 12, 4


class _BasinPart(NamedTuple):
    entropy: float | None
    error: float | None
    method: str | None
    interval: EntropyInterval


class _WithinPart(NamedTuple):
    entropy: float
    extra_variance: float
    """The variance beyond that of the mean of `information`: second-order and systematic terms."""
    information: np.ndarray
    angles: tuple[AngleBasins, ...]
    problems: list[str]


def estimate_angle_entropy(frames: AngleFrames, seed: int = 0) -> AngleEntropy:
    """Estimate the differential entropy of torsion angles from the frames of a simulation.

    Parameters
    ----------
    frames : AngleFrames
        From `read_angles` or `AngleFrames.from_array`, in the order of time.
    seed : int
        Seed of the dither that spreads rounded angles over their rounding interval.

    Returns
    -------
    AngleEntropy
        In nats, for angles in radians.

    References
    ----------
    Nemenman, Wall and Strauss (2015), arXiv:1502.02364.
    """
    if not isinstance(frames, AngleFrames):
        raise create_parameter_error("frames", "must be AngleFrames, from read_angles or AngleFrames.from_array.")
    autocorrelations = compute_autocorrelations(frames.angles)
    stride = int(autocorrelations[-1, 0])
    densities = [find_boundaries(column[::stride]) for column in frames.angles.T]
    basins = np.array(
        [assign_basins(column, item[0])[0] for column, item in zip(frames.angles.T, densities, strict=True)]
    )
    state_ids = find_first_occurrences(basins.T)
    stride = increase_stride(state_ids, stride)
    basins = np.ascontiguousarray(basins[:, ::stride])
    _, first_rows, counts = np.unique(state_ids[::stride], return_index=True, return_counts=True)
    frame_count, state_count = basins.shape[1], math.prod(item[0].size for item in densities)

    tree = fit_tree_model(basins)
    basin_part = _estimate_basin_part(Sample.from_counts(counts, tree.information[first_rows]), state_count, tree)
    within = _estimate_within_part(frames, stride, densities, basins, np.random.default_rng(seed))
    inflation = compute_variance_inflation(tree.information + within.information)
    problems = _check_frames(frames, frame_count, inflation, within.angles) or within.problems
    within_variance = float(within.information.var()) / frame_count
    within_error = math.sqrt(inflation * within_variance + within.extra_variance)
    # The parts are correlated if, for example, rare basins are wide.
    covariance = max(float(np.cov(tree.information, within.information)[0, 1]), 0) / frame_count
    sampling_variance = within_variance + 2 * covariance + (1 - 1 / inflation) * tree.information.var() / frame_count
    added_variance = inflation * sampling_variance + within.extra_variance

    entropy = error = interval = None
    if not problems:
        margins = Z_SCORE * math.sqrt(added_variance) * np.array([-1, 1])
        interval = EntropyInterval(*(basin_part.interval + margins + within.entropy).tolist())
        if basin_part.entropy is None or basin_part.error is None:
            problems = [messages.BASIN_STATES_UNDERSAMPLED.format(frame_count=frame_count, distinct_count=counts.size)]
        else:
            entropy, error = basin_part.entropy + within.entropy, math.sqrt(basin_part.error**2 + added_variance)
    result = AngleEntropy(
        entropy=entropy,
        error=error,
        interval=interval,
        basin_entropy=basin_part.entropy,
        basin_error=basin_part.error,
        basin_interval=basin_part.interval,
        basin_method=basin_part.method,
        within_entropy=within.entropy,
        within_error=within_error,
        one_angle_sum=sum(angle.entropy for angle in within.angles),
        frames=len(frames.angles),
        independent_frames=frame_count,
        stride=stride,
        autocorrelations=autocorrelations,
        angles=within.angles,
        problems=tuple(problems),
        notes=(*[messages.FRAMES_THINNED.format(stride=stride)] * (stride > 1), messages.ANGLE_ASSUMPTIONS),
        source=frames.source,
    )
    if frames.energies is None:
        return result
    energies = frames.energies[::stride]
    # A state takes the energy of its first frame. The noise of a mean would depend on the count, and bias the groups.
    grouped = auto_grouping(Sample.from_counts(counts, energies[first_rows]), state_count)
    return replace(
        result,
        mean_energy=float(energies.mean()),
        mean_energy_error=math.sqrt(compute_variance_inflation(energies) * energies.var() / frame_count),
        grouping_entropy=grouped.entropy if grouped.reliable else None,
        grouping_error=grouped.error if grouped.reliable else None,
    )


def _estimate_basin_part(sample: Sample, state_count: int, tree: TreeModel) -> _BasinPart:
    """Estimate from counts whose energies are −ln of the tree model, so that the Boltzmann check tests that model."""
    survey = estimate_all(sample, state_count, temperature=1)
    tree_bound = tree.entropy + Z_SCORE * math.sqrt(tree.information.var() / tree.information.size)
    interval = EntropyInterval(min(survey.interval.lower, tree_bound), min(survey.interval.upper, tree_bound))
    if survey.best is None:
        return _BasinPart(None, None, None, interval)
    if survey.best.method != "known_energies":
        return _BasinPart(survey.best.entropy, survey.best.error, survey.best.name, interval)
    # Couplings beyond the tree would add repeats, and so lower the known-energies estimate below the tree's entropy.
    deficit = max(tree.entropy - survey.best.entropy, 0)
    error = math.hypot(survey.best.error, deficit)
    return _BasinPart(tree.entropy - deficit / 2, error, "tree model", interval)


def _estimate_within_part(
    frames: AngleFrames,
    stride: int,
    densities: list[tuple[np.ndarray, np.ndarray]],
    basins: np.ndarray,
    rng: np.random.Generator,
) -> _WithinPart:
    frame_count = basins.shape[1]
    scores, cells, dithered_basins = np.empty(basins.shape, np.float32), np.empty_like(basins), np.empty_like(basins)
    information, entropy, systematic_error, parameter_count = np.zeros(frame_count), 0.0, 0.0, 0
    angles: list[AngleBasins] = []
    problems: list[str] = []
    for index, (name, (boundaries, density)) in enumerate(zip(frames.names, densities, strict=True)):
        resolution = find_resolution(frames.angles[:, index])
        dither = resolution * rng.uniform(-0.5, 0.5, frame_count)
        indices, offsets = assign_basins(frames.angles[::stride, index] + dither, boundaries)
        part = estimate_within_basins(indices, offsets, boundaries, resolution)
        cell_count = max(_MIN_CELLS_PER_ANGLE // boundaries.size, _MIN_CELLS_PER_BASIN)
        cells[index] = cell_count * indices + (cell_count * part.quantiles).astype(np.uint8)
        scores[index], dithered_basins[index] = part.normal_scores, indices
        counts, overlap = np.bincount(indices, minlength=boundaries.size), compute_overlap(indices, offsets, boundaries)
        angle_entropy = part.entropy + estimate_discrete_entropy(counts)
        angles.append(AngleBasins(name, boundaries, counts / frame_count, overlap, angle_entropy, density))
        information += part.information
        entropy += part.entropy
        systematic_error += part.systematic_error + _ERROR_PER_OVERLAP * overlap + _BIAS_PER_ANGLE / frame_count
        parameter_count += part.bin_count
        if part.systematic_error > _MAX_RESOLUTION_ERROR and not problems:
            problems.append(messages.ANGLES_TOO_COARSE.format(name=name[:60], degrees=math.degrees(resolution)))
    linear = fit_linear_coupling(dithered_basins, scores)
    nonlinear_information = estimate_nonlinear_coupling(dithered_basins, scores, cells)
    if nonlinear_information > _MAX_NONLINEAR_COUPLING:
        problems.append(Message(messages.NONLINEAR_COUPLING, information=nonlinear_information))
    second_order_variance = (parameter_count + linear.parameter_count) / (2 * frame_count**2)
    return _WithinPart(
        entropy - linear.mutual_information - nonlinear_information,
        second_order_variance + systematic_error**2 + nonlinear_information**2,
        information + linear.information,
        tuple(angles),
        problems,
    )


def _check_frames(
    frames: AngleFrames, frame_count: int, inflation: float, angles: tuple[AngleBasins, ...]
) -> list[str]:
    """Check that there are enough independent frames, that they are stationary, and that the basins are distinct."""
    problems = []
    if frame_count < (minimum := max(_MIN_INDEPENDENT_FRAMES, _MIN_FRAMES_PER_ANGLE * len(angles))):
        sizes = {"frame_count": frame_count, "total_count": len(frames.angles), "minimum": minimum}
        problems.append(messages.TOO_FEW_FRAMES.format(**sizes))
    elif inflation > _MAX_VARIANCE_INFLATION:
        problems.append(messages.FRAMES_NOT_STATIONARY.format(inflation=inflation))
    if (worst := max(angles, key=lambda angle: angle.overlap)).overlap > _MAX_OVERLAP:
        values = {"overlap": worst.overlap, "degrees": BOUNDARY_DEGREES, "limit": _MAX_OVERLAP}
        problems.append(messages.BASINS_OVERLAP.format(name=worst.name[:60], **values))
    return problems
