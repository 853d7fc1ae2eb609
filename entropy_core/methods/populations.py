"""Population annealing (Hukushima and Iba 2003): independent populations, resampled at each rung of a ladder of θ."""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.inference.resampling import resample_systematically
from entropy_core.inference.reweighting import POPULATION_COUNT, Readings, split_into_populations
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import SweepFunction, SweepTrace

_MIN_RUNG_COUNT, _MAX_RUNG_COUNT = 8, 1000
_READINGS_PER_RUNG = 2


class Populations(NamedTuple):
    """Equilibrium states at `theta`, as (population, chain, ...). A population's weights sum to its estimate of Z."""

    theta: float
    states: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def from_draws(cls, theta: float, states: np.ndarray, weights: np.ndarray, log_z: float) -> "Populations":
        """Divide independent chains, whose `weights` sum to 1."""
        log_weights = np.log(weights * POPULATION_COUNT + 1e-300) + log_z
        return cls(theta, split_into_populations(states), split_into_populations(log_weights, -np.inf))

    def draw_parents(self, chain_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of `chain_count` chains of each population, drawn by their weights."""
        chains = [resample_systematically(row, rng.random(), chain_count) for row in self.log_weights]
        return np.arange(len(chains))[:, None], np.array(chains)


class AnnealedPopulations(NamedTuple):
    states: np.ndarray
    rungs: list[Readings]
    ancestor_count: float
    """The effective number of initial chains that have descendants at the end, over all populations."""


def measure_populations(
    driver: Driver, run_sweeps: SweepFunction, populations: Populations, reading_count: int, stride: int
) -> Running[tuple[Populations, Readings]]:
    """Take a reading after every `stride` sweeps. The last columns of the readings belong to the returned states."""

    def observe_bin_ends(trace: SweepTrace, span: slice) -> tuple[np.ndarray, ...]:
        is_bin_end = (np.arange(span.start, span.stop)[:, None] + 1) % stride == 0
        return trace.affinity[1:] * is_bin_end, trace.energy[1:] * is_bin_end

    theta, states, log_weights = populations
    segment, _ = yield from driver.sample_at_fixed_theta(
        run_sweeps, np.concatenate(states), theta, reading_count * stride, reading_count, observe_bin_ends
    )
    affinities, energies = (np.hstack(sums.reshape(reading_count, *log_weights.shape)) for sums in segment.sums)
    weights = np.exp(log_weights - log_weights.max())
    reading_log_weights = np.tile(log_weights, reading_count) - math.log(reading_count)
    readings = Readings(theta, reading_log_weights, affinities, energies, weights.sum() ** 2 / (weights**2).sum())
    return populations._replace(states=segment.states.reshape(states.shape)), readings


def anneal_populations(
    driver: Driver,
    run_sweeps: SweepFunction,
    start: Populations,
    end_theta: float,
    chain_count: int,
    stride: int,
    spacing: float,
) -> Running[AnnealedPopulations]:
    """Anneal `chain_count` chains of each population to `end_theta`, in either direction.

    `spacing` is Δθ times the standard deviation of the affinity. Resampling keeps about exp(−spacing²) of the chains.
    """
    populations, rungs, width = start, [], abs(end_theta - start.theta)
    ancestors = np.arange(start.log_weights.size).reshape(start.log_weights.shape)
    while True:
        parents = populations.draw_parents(chain_count, driver.rng)
        log_weights = np.logaddexp.reduce(populations.log_weights, axis=1, keepdims=True) - math.log(chain_count)
        populations = Populations(
            populations.theta, populations.states[parents], log_weights.repeat(chain_count, axis=1)
        )
        ancestors = ancestors[parents]
        populations, readings = yield from measure_populations(
            driver, run_sweeps, populations, _READINGS_PER_RUNG, stride
        )
        rungs.append(readings)
        if (remaining := end_theta - populations.theta) == 0:
            ancestor_count = ancestors.size**2 / (np.bincount(ancestors.ravel()) ** 2).sum()
            return AnnealedPopulations(populations.states, rungs, float(ancestor_count))
        affinities = readings.affinities[:, -chain_count:]
        step = max(spacing / (affinities.std() + spacing * _MIN_RUNG_COUNT / width), width / _MAX_RUNG_COUNT)
        theta = end_theta if step >= abs(remaining) else populations.theta + math.copysign(step, remaining)
        log_weights = populations.log_weights + (theta - populations.theta) * affinities
        populations = Populations(theta, populations.states, log_weights)
