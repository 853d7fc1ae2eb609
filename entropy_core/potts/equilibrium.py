"""Equilibrium sequences from annealing, whose importance weights are right even where chains do not mix."""

from dataclasses import replace

import numpy as np

from entropy_core.inference.resampling import has_excess_duplicates, resample_systematically
from entropy_core.methods.anneal.config import AnnealConfig
from entropy_core.methods.anneal.run import DEFAULT_CONFIG, run_annealing
from entropy_core.methods.block_moves import learn_block_moves
from entropy_core.methods.screening import screen_known_states
from entropy_core.potts.chains import PottsChains
from entropy_core.progress import Phase
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, observe_energy
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings

ENTROPY_TOLERANCE = 1.0
"""Nats. It only scales the checks, since the chains and their weights are what is used."""
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 512, 25_000
"""Effective sample sizes. The larger leaves room for unequal weights within the limit on the number of chains."""
_MIN_FINAL_SWEEP_COUNT = 16


def create_driver(system: PottsChains, time_limit: float, seed: int) -> Driver:
    return Driver(Settings(tolerance=ENTROPY_TOLERANCE, time_limit=time_limit, seed=seed), system)


def anneal_weighted_chains(
    driver: Driver,
    system: AnnealableSystem,
    effective_sample_size: int,
    config: AnnealConfig = DEFAULT_CONFIG,
    extra_states: np.ndarray | None = None,
) -> Running[EntropyResult]:
    """Return a result whose `draws` are independent chains, added until they have this effective sample size."""
    # Each of the two replicates aims for twice its minimum.
    minimum = max(-(-effective_sample_size // 4), config.min_effective_sample_size)
    config = replace(config, min_effective_sample_size=minimum, needs_tolerance=False)
    return (yield from run_annealing(driver, system, config, extra_states))


def draw_equilibrium_rows(
    driver: Driver, system: AnnealableSystem, count: int
) -> Running[tuple[np.ndarray | None, EntropyResult]]:
    """Return `count` equilibrium states, or None if annealing failed a check, and the last annealing's result.

    Annealed chains are resampled by weight, and swept to separate the copies. Where the sweeps cannot do that, fewer
    states are taken from the same chains, so that fewer are copies, and more chains are annealed.
    """
    try:
        extra_states = yield from screen_known_states(driver, system)
        system = yield from learn_block_moves(driver, system, extra_states)
    except TimeLimitError:
        return None, driver.create_timeout_result("anneal")
    batches, oversampling = [], 1
    while count:
        batch_count = -(-count * oversampling // _MAX_BATCH_SIZE)
        size = max(-(-count * oversampling // batch_count), _MIN_BATCH_SIZE)
        annealing = yield from anneal_weighted_chains(driver, system, size, extra_states=extra_states)
        if not (annealing.converged and (draws := annealing.draws)):
            return None, annealing
        sweep_count = max(annealing.sweeps["anneal"] // 2, _MIN_FINAL_SWEEP_COUNT)
        while True:
            row_count = min(max(size // oversampling, 1), count)
            parents = resample_rows(np.arange(len(draws.weights)), draws.weights, row_count, driver.rng)
            driver.start_phase(Phase.DECORRELATING, chain_count=row_count)
            rows = yield from advance_chains(driver, system, draws.states[-1, parents], sweep_count)
            if not has_excess_duplicates(rows, parents):
                break
            oversampling *= 4
        batches.append(rows)
        count -= row_count
    return np.concatenate(batches), annealing


def resample_rows(states: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` rows in random order. A row recurs only if its weight exceeds 1/count of the total."""
    order = rng.permutation(np.flatnonzero(weights))
    return states[rng.permutation(order[resample_systematically(np.log(weights[order]), rng.random(), count)])]


def advance_chains(
    driver: Driver, system: AnnealableSystem, states: np.ndarray, sweep_count: int
) -> Running[np.ndarray]:
    """Return the states after `sweep_count` sweeps, which the time limit does not interrupt."""
    driver.remaining_sweep_count = 0
    with driver.budget.suspend_time_limit():
        segment, _ = yield from driver.sample_at_fixed_theta(
            system.run_sweeps, states, 0.0, sweep_count, 1, observe_energy
        )
    return segment.states
