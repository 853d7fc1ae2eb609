"""Reweighting across a ladder of ensembles ∝ base × exp(θA), with jackknife errors over independent populations.

A *replicate array* holds the estimate from all populations, followed by those that omit one population each.
Arithmetic on replicate arrays therefore propagates errors, with their correlations.
"""

import math
from typing import NamedTuple

import numpy as np

POPULATION_COUNT = 16
STUDENT_FACTOR = 1.087  # t/z at 97.5% for 15 degrees of freedom, so that two errors cover 95%
_KNOT_COUNT = 1024


class Readings(NamedTuple):
    """Weighted states of one ensemble, as (population, reading). Each population's weights sum to its estimate of Z."""

    theta: float
    log_weights: np.ndarray
    affinities: np.ndarray
    energies: np.ndarray
    chain_count: float
    """The effective number of chains, over all populations."""

    @property
    def population_log_z(self) -> np.ndarray:
        return np.logaddexp.reduce(self.log_weights, axis=1)


class Moments(NamedTuple):
    """Replicate arrays of one ensemble, or of its part within a range of the affinity A."""

    log_z: np.ndarray
    affinity: np.ndarray
    affinity_variance: np.ndarray
    energy: np.ndarray


class LadderSample:
    """The readings of several ensembles as one weighted sample of the base measure.

    The weights are those of MBAR (Shirts and Chodera 2008), with each Z known from the populations. Every population
    then gives an unbiased estimate of any sum over states.
    """

    def __init__(self, rungs: list[Readings]) -> None:
        self._thetas = np.array([rung.theta for rung in rungs])
        self._log_z = np.array([np.logaddexp.reduce(rung.population_log_z) for rung in rungs]) - math.log(
            POPULATION_COUNT
        )
        self._chain_count = min(rung.chain_count for rung in rungs)
        affinities = np.hstack([rung.affinities for rung in rungs])
        order = np.argsort(affinities, axis=None)
        self.affinities = affinities.ravel()[order]
        """Sorted."""
        self._populations = order // affinities.shape[1]
        self._energies = np.hstack([rung.energies for rung in rungs]).ravel()[order]
        log_weights = np.hstack([rung.log_weights - log_z for rung, log_z in zip(rungs, self._log_z, strict=True)])
        # The mixture's density is smooth in A, and evaluating it for every reading would cost more than the sweeps.
        quantiles = self.affinities[:: max(len(order) // _KNOT_COUNT, 1)]
        knots = np.union1d(quantiles, np.linspace(self.affinities[0], self.affinities[-1], _KNOT_COUNT))
        log_densities = np.interp(self.affinities, knots, self._compute_log_densities(knots))
        self._log_weights = log_weights.ravel()[order] - log_densities

    def compute_moments(self, theta: float, low: float = -math.inf, high: float = math.inf) -> Moments:
        """Reweight to `theta` the states with `low` ≤ A < `high`. Replicates with no such state are not finite."""
        rows = slice(*np.searchsorted(self.affinities, [low, high]))
        affinities = self.affinities[rows]
        log_weights = self._log_weights[rows] + theta * affinities
        if not np.isfinite(shift := log_weights.max(initial=-np.inf)):
            return Moments(*np.full((4, POPULATION_COUNT + 1), np.nan))
        weights, centre = np.exp(log_weights - shift), affinities[log_weights.argmax()]
        deviations = affinities - centre
        total, first, second, energy = (
            compute_replicate_means(np.bincount(self._populations[rows], weights * values, POPULATION_COUNT))
            for values in (1.0, deviations, deviations**2, self._energies[rows])
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = first / total
            return Moments(shift + np.log(total), centre + mean, second / total - mean**2, energy / total)

    def compute_log_resolution(self, low: float, high: float) -> float:
        """Return ln of the most that one more chain with `low` ≤ A ≤ `high` could add to a sum over the base measure.

        All θ must have the same sign, so that the maximum lies at an end of the range.
        """
        return -float(self._compute_log_densities(np.array([low, high])).min()) - math.log(self._chain_count)

    def _compute_log_densities(self, affinities: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(np.outer(self._thetas, affinities) - self._log_z[:, None], axis=0)


def compute_jackknife_error(replicates: np.ndarray) -> float:
    """Return the standard error of a replicate array, or infinity if a replicate is not finite."""
    if not np.isfinite(replicates).all():
        return math.inf
    return STUDENT_FACTOR * math.sqrt(POPULATION_COUNT - 1) * float(replicates[1:].std())


def summarize_replicates(replicates: np.ndarray, *added_errors: float) -> tuple[float, float]:
    """Return the estimate, and its jackknife error combined in quadrature with `added_errors`."""
    return float(replicates[0]), math.hypot(compute_jackknife_error(replicates), *added_errors)


def split_into_populations(values: np.ndarray, fill_value: float | None = None) -> np.ndarray:
    """Deal (chain, ...) out to (population, chain, ...). Gaps take `fill_value`, or by default the last chain's."""
    widths = [(0, -len(values) % POPULATION_COUNT)] + [(0, 0)] * (values.ndim - 1)
    padded = (
        np.pad(values, widths, "edge") if fill_value is None else np.pad(values, widths, constant_values=fill_value)
    )
    return padded.reshape(-1, POPULATION_COUNT, *values.shape[1:]).swapaxes(0, 1)


def compute_replicate_means(values: np.ndarray) -> np.ndarray:
    """Return the replicate array of the mean over the first axis, which runs over populations."""
    omissions = (1 - np.eye(POPULATION_COUNT)) / (POPULATION_COUNT - 1)
    return np.concatenate([values.mean(axis=0, keepdims=True), np.tensordot(omissions, values, 1)])


def compute_weighted_replicates(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the replicate array of the weighted mean of `values`, which come from independent chains."""
    total, weight = (
        compute_replicate_means(split_into_populations(terms, 0).sum(axis=1)) for terms in (weights * values, weights)
    )
    return total / weight
