"""Equilibrium sequences from annealing, whose importance weights are right even where chains do not mix."""

from dataclasses import replace

import numpy as np

from entropy_core.inference.resampling import resample_systematically
from entropy_core.methods.anneal.config import AnnealConfig
from entropy_core.methods.anneal.run import DEFAULT_CONFIG, run_annealing
from entropy_core.potts.chains import PottsChains
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import observe_energy
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings

_ENTROPY_TOLERANCE = 1.0
"""Nats. It only scales the checks, since the chains and their weights are what is used."""


def create_driver(system: PottsChains, time_limit: float, seed: int) -> Driver:
    return Driver(Settings(tolerance=_ENTROPY_TOLERANCE, time_limit=time_limit, seed=seed), system)


def anneal_weighted_chains(
    driver: Driver, system: PottsChains, effective_sample_size: int, config: AnnealConfig = DEFAULT_CONFIG
) -> Running[EntropyResult]:
    """Return a result whose `draws` are independent chains, added until they have this effective sample size."""
    # Each of the two replicates aims for twice its minimum.
    minimum = max(-(-effective_sample_size // 4), config.min_effective_sample_size)
    config = replace(config, min_effective_sample_size=minimum, needs_tolerance=False)
    return (yield from run_annealing(driver, system, config))


def resample_rows(states: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` rows in random order. A row recurs only if its weight exceeds 1/count of the total."""
    order = rng.permutation(np.flatnonzero(weights))
    return states[rng.permutation(order[resample_systematically(np.log(weights[order]), rng.random(), count)])]


def advance_chains(driver: Driver, system: PottsChains, states: np.ndarray, sweep_count: int) -> Running[np.ndarray]:
    """Return the states after `sweep_count` sweeps, which the time limit does not interrupt."""
    driver.remaining_sweep_count = 0
    with driver.budget.suspend_time_limit():
        segment, _ = yield from driver.sample_at_fixed_theta(
            system.run_sweeps, states, 0.0, sweep_count, 1, observe_energy
        )
    return segment.states
