"""The search for basins: chains from varied and screened states, and from a cooled population."""

from functools import partial
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.basins import cluster_chains, select_separated_states
from entropy_core.inference.diagnostics import find_outliers
from entropy_core.inference.mixing import StateWindows
from entropy_core.methods.anneal.config import ExplorationConfig
from entropy_core.methods.populations import Populations, anneal_populations
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.equilibration import EquilibrationConfig, Equilibrium, Measurement, equilibrate_chains
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, InitialStates, observe_energy

_COOLING_TIME_FRACTION = 0.4  # of a replicate's time


class Exploration(NamedTuple):
    saved_states: np.ndarray
    """(time, chain, site). The last time holds the final states."""
    energies: np.ndarray
    """Each chain's mean E/T."""
    basins: list[np.ndarray]
    """The chains of each basin, by increasing energy."""
    typical_states: np.ndarray
    """States that were not selected for being unusual. Half are held out: no component is fitted to them."""
    check: Check

    def get_samples(self, max_basin_count: int | None = None) -> list[np.ndarray]:
        """Return the saved states of all chains, and then those of each basin."""
        groups = np.arange(len(self.energies)), *self.basins[:max_basin_count]
        return [np.concatenate(self.saved_states[:, chains]) for chains in groups]


def run_exploration(
    driver: Driver, system: AnnealableSystem, extra_states: np.ndarray, config: ExplorationConfig
) -> Running[Exploration]:
    """Find the basins. Each of `extra_states` starts a chain."""
    varied_states = system.draw_initial_states(config.chain_count, driver.rng).states
    initial_states = np.concatenate([varied_states, extra_states])
    brief = yield from _run_chains(driver, system, initial_states, config.brief_sweep_count, config)
    direct = yield from _run_chains(driver, system, brief.states, None, config)

    basins = _find_basins(direct.windows, direct.chain_means[0])
    singleton_count = sum(len(chains) == 1 and chains[0] < config.chain_count for chains in basins)
    is_rugged = singleton_count > config.rugged_singleton_fraction * config.chain_count
    has_many_basins = len(basins) > config.max_simple_basin_count
    max_level = config.rugged_cooling_level if is_rugged else config.cooling_level * has_many_basins
    with driver.budget.allocate_time(_COOLING_TIME_FRACTION):
        cooled_states, check = yield from _cool_population(driver, system, max_level, is_rugged, config)
    held_out_states, other_states = np.split(cooled_states, [config.cooled_chain_count])
    explored_states = _select_distinct_states(other_states, config.cooled_chain_count)
    if has_many_basins and (count := min(config.further_chains_per_basin * len(basins), 3 * config.chain_count)):
        explored_states = np.concatenate([explored_states, system.draw_initial_states(count, driver.rng).states])
    later = yield from _run_chains(driver, system, explored_states, direct.sweep_count, config)

    # A short-lived basin has lost its chains by now, but it showed as an outlying energy.
    outliers = find_outliers(brief.chain_means[0], config.outlier_z_score)
    parts = np.array(direct.windows), np.array(later.windows), np.array(brief.windows)[:, :, outliers]
    windows = StateWindows(*np.concatenate(parts, axis=2))
    energies = np.concatenate([direct.chain_means[0], later.chain_means[0], brief.chain_means[0, outliers]])
    typical_states = np.concatenate([held_out_states, direct.states[: len(held_out_states) // 2]])
    basins = _find_basins(windows, energies)
    return Exploration(np.concatenate(windows), energies, basins, typical_states, check)


def _run_chains(
    driver: Driver, system: AnnealableSystem, states: np.ndarray, sweep_count: int | None, config: ExplorationConfig
) -> Running[Equilibrium]:
    driver.start_phase(Phase.EXPLORING, chain_count=len(states))
    driver.remaining_sweep_count = config.chain_count * 16 * config.max_sweep_count
    limit = config.max_sweep_count
    stopping = EquilibrationConfig(limit, sweep_count, max_unmixed_sweeps=limit, saved_chain_count=len(states))
    initial, measurement = InitialStates(states, np.zeros(len(states))), Measurement(0.0, observe_energy, ("energy",))
    return equilibrate_chains(driver, system.run_sweeps, initial, measurement, stopping)


def _select_distinct_states(states: np.ndarray, count: int) -> np.ndarray:
    """Return `count` states, with one of every cluster. A random choice could omit a basin that has much weight."""
    radius = np.count_nonzero(states[1:] != states[:-1], axis=1).mean() / 2
    return states[np.resize(select_separated_states(states, np.full(len(states), radius), count), count)]


def _find_basins(windows: StateWindows, energies: np.ndarray) -> list[np.ndarray]:
    return cluster_chains(windows.compute_distance_matrix(), energies, windows.basin_distance)


def _cool_population(
    driver: Driver, system: AnnealableSystem, max_level: int, is_rugged: bool, config: ExplorationConfig
) -> Running[tuple[np.ndarray, Check]]:
    """Cool from infinite temperature until enough ancestors survive, and return the states in random order.

    A sharp transition leaves few ancestors at any level, so too few fail the check only on a rugged landscape.
    """
    uniform = system.fit_mixture([system.known_states[:0]])
    for level in range(max_level + 1):
        chain_count, sweeps_before = config.chain_count << level, driver.budget.sweep_count
        driver.start_phase(Phase.COOLING, chain_count=chain_count)
        components = np.zeros(chain_count, int)
        start = Populations(0.0, uniform.draw_states(components, driver.rng)[None], np.zeros((1, chain_count)))
        run_sweeps = partial(uniform.run_sweeps, components)
        cooled = yield from anneal_populations(
            driver, run_sweeps, start, 1.0, chain_count, max(2**level // 2, 1), spacing=1.0
        )
        count, next_sweep_count = cooled.ancestor_count, 4 * (driver.budget.sweep_count - sweeps_before)
        if count >= config.min_ancestor_count or not driver.budget.estimate_sweep_budget(next_sweep_count):
            break
    has_passed = count >= config.min_ancestor_count or (level == max_level and not is_rugged)
    seconds = driver.estimate_required_seconds(2 * next_sweep_count / _COOLING_TIME_FRACTION)
    check = Check(CheckKind.SEARCH, has_passed, count, config.min_ancestor_count, {"chain_count": chain_count}, seconds)
    return driver.rng.permutation(cooled.states[0]), check
