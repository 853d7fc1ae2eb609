"""S = the entropy of the joint basin states + the mean entropy within them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entropy_core.errors import create_parameter_error
from entropy_core.estimators.angles import messages
from entropy_core.estimators.angles.basins import assign_basins, find_boundaries
from entropy_core.estimators.angles.couplings import TreeModel, fit_tree_model
from entropy_core.estimators.angles.dependence import MAX_BROAD_ANGLES, MAX_SEARCHED_ANGLES
from entropy_core.estimators.angles.frames import AngleFrames
from entropy_core.estimators.angles.result import AngleEntropy
from entropy_core.estimators.angles.time_correlation import (
    compute_autocorrelations,
    compute_variance_inflation,
    increase_stride,
)
from entropy_core.estimators.angles.within import WithinPart, estimate_within_part
from entropy_core.estimators.grouping import auto_grouping
from entropy_core.estimators.interval import Z_SCORE
from entropy_core.estimators.result import EntropyInterval
from entropy_core.estimators.sample import Sample, find_first_occurrences
from entropy_core.estimators.survey import estimate_all
from entropy_core.formatting import Message

_MIN_INDEPENDENT_FRAMES, _MIN_FRAMES_PER_ANGLE = 200, 25
_MAX_VARIANCE_INFLATION, _MAX_REPEATED_FRACTION = 5.0, 0.01
_MAX_UNRESOLVED_DEPENDENCE, _MAX_RESOLUTION_ERROR = 0.2, 0.02
"""In nats: in all, and for one angle."""
_UNRESOLVED_ERROR_FACTOR = 1.5
"""The evidence for unresolved dependence understates it."""
_BOUND_Z_SCORE = 3.0


class _BasinPart(NamedTuple):
    entropy: float | None
    error: float | None
    method: str | None
    interval: EntropyInterval


def estimate_angle_entropy(frames: AngleFrames, seed: int = 0) -> AngleEntropy:
    """Estimate the differential entropy of torsion angles from the frames of a simulation.

    Parameters
    ----------
    frames : AngleFrames
        From `read_angles` or `AngleFrames.from_array`, in the order of time.
    seed : int
        Seed of the random numbers that spread rounded angles, and select the frames to search for dependence.

    Returns
    -------
    AngleEntropy
        In nats, for angles in radians. Where dependence between the angles cannot be excluded, it has only an
        `upper_bound`.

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
    frame_ids = _find_frame_ids(frames.angles)
    stride = increase_stride(frame_ids, increase_stride(state_ids, stride))
    basins = np.ascontiguousarray(basins[:, ::stride])
    _, first_rows, counts = np.unique(state_ids[::stride], return_index=True, return_counts=True)
    frame_count, state_count = basins.shape[1], math.prod(item[0].size for item in densities)

    tree = fit_tree_model(basins)
    basin_part = _estimate_basin_part(Sample.from_counts(counts, tree.information[first_rows]), state_count, tree)
    within = estimate_within_part(frames, stride, densities, np.random.default_rng(seed))
    inflation = compute_variance_inflation(tree.information + within.information)
    within_variance = float(within.information.var()) / frame_count
    # The parts are correlated if, for example, rare basins are wide.
    covariance = max(float(np.cov(tree.information, within.information)[0, 1]), 0) / frame_count
    sampling_variance = within_variance + 2 * covariance + (1 - 1 / inflation) * tree.information.var() / frame_count
    added_error = math.sqrt(inflation * sampling_variance + within.extra_variance)
    unresolved_error = _UNRESOLVED_ERROR_FACTOR * min(within.dependence.unresolved, _MAX_UNRESOLVED_DEPENDENCE)

    entropy = error = interval = upper_bound = None
    if not (problems := _check_frames(frames, frame_ids[::stride], inflation, tree, within)):
        upper_bound = basin_part.interval.upper + within.entropy + _BOUND_Z_SCORE * added_error
        if not (problems := _check_dependence(within)):
            margins = Z_SCORE * np.array([-math.hypot(added_error, unresolved_error), added_error])
            interval = EntropyInterval(*(basin_part.interval + margins + within.entropy).tolist())
        if basin_part.entropy is None or basin_part.error is None:
            sizes = {"frame_count": frame_count, "distinct_count": counts.size}
            problems.append(Message(messages.BASIN_STATES_UNDERSAMPLED, **sizes))
        elif not problems:
            entropy = basin_part.entropy + within.entropy
            error = math.hypot(basin_part.error, added_error, unresolved_error)
    result = AngleEntropy(
        entropy=entropy,
        error=error,
        upper_bound=upper_bound,
        interval=interval,
        basin_entropy=basin_part.entropy,
        basin_error=basin_part.error,
        basin_interval=basin_part.interval,
        basin_method=basin_part.method,
        within_entropy=within.entropy,
        within_error=math.sqrt(inflation * within_variance + within.extra_variance + unresolved_error**2),
        nonlinear_dependence=within.dependence.information,
        one_angle_sum=sum(angle.entropy for angle in within.angles),
        frames=len(frames.angles),
        independent_frames=frame_count,
        stride=stride,
        autocorrelations=autocorrelations,
        angles=within.angles,
        problems=tuple(problems),
        notes=(*[messages.FRAMES_THINNED.format(stride=stride)] * (stride > 1), messages.ASSUMPTIONS),
        source=frames.source,
        provenance=frames.source.create_provenance([frames.angles, frames.energies]),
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


def _find_frame_ids(angles: np.ndarray) -> np.ndarray:
    """Return an ID for each frame, which exact copies share."""
    keys = sum(math.log(index + math.pi) * column.astype(float) for index, column in enumerate(angles.T))
    return np.unique(keys, return_inverse=True)[1]


def _check_frames(
    frames: AngleFrames, frame_ids: np.ndarray, inflation: float, tree: TreeModel, within: WithinPart
) -> list[str]:
    """Check that the thinned frames are enough, stationary, distinct and precise. Otherwise there is no answer."""
    frame_count = frame_ids.size
    if frame_count < (minimum := max(_MIN_INDEPENDENT_FRAMES, _MIN_FRAMES_PER_ANGLE * len(within.angles))):
        sizes = {"frame_count": frame_count, "total_count": len(frames.angles), "minimum": minimum}
        return [Message(messages.TOO_FEW_FRAMES, **sizes)]
    if inflation > _MAX_VARIANCE_INFLATION:
        return [Message(messages.FRAMES_NOT_STATIONARY, inflation=inflation)]
    if within.resolution_errors[index := within.resolution_errors.argmax()] > _MAX_RESOLUTION_ERROR:
        degrees = math.degrees(within.resolutions[index])
        return [Message(messages.ANGLES_TOO_COARSE, name=frames.names[index][:60], degrees=degrees)]
    # Rounded angles also coincide by chance, with the probability of one cell of the rounding grid.
    log_probabilities = np.log(within.resolutions).sum() + within.dependence.information - tree.information
    chance_fraction = np.exp(np.minimum(log_probabilities - within.information + math.log(frame_count), 0)).mean()
    repeated_fraction = 1 - np.count_nonzero(np.bincount(frame_ids)) / frame_count
    if repeated_fraction > _MAX_REPEATED_FRACTION + 2 * chance_fraction:
        return [Message(messages.FRAMES_REPEATED, fraction=repeated_fraction)]
    return []


def _check_dependence(within: WithinPart) -> list[str]:
    """Check that no dependence is likely to remain. Otherwise the entropy is only an upper bound."""
    if len(within.angles) > MAX_SEARCHED_ANGLES:
        return [Message(messages.TOO_MANY_ANGLES, angle_count=len(within.angles), limit=MAX_SEARCHED_ANGLES)]
    if within.broad_angle_count > MAX_BROAD_ANGLES:
        return [Message(messages.TOO_MANY_BROAD_ANGLES, angle_count=within.broad_angle_count, limit=MAX_BROAD_ANGLES)]
    if within.dependence.unresolved > _MAX_UNRESOLVED_DEPENDENCE:
        return [Message(messages.DEPENDENCE_UNRESOLVED, information=within.dependence.information)]
    return []
