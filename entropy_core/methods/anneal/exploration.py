"""The search for basins: chains from varied and screened states, and from a cooled population."""

from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.basins import cluster_chains
from entropy_core.inference.diagnostics import find_outliers
from entropy_core.inference.mixing import StateWindows
from entropy_core.methods.anneal.config import ExplorationConfig
from entropy_core.methods.cooling import CooledPopulation, cool_population
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.equilibration import EquilibrationConfig, Equilibrium, Measurement, equilibrate_chains
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, InitialStates, observe_energy
from entropy_core.sampling.switching import Schedule


class Exploration(NamedTuple):
    saved_states: np.ndarray
    """(time, chain, site). The last time holds the final states."""
    energies: np.ndarray
    """Each chain's mean E/T."""
    basins: list[np.ndarray]
    """The chains of each basin, by increasing energy."""
    typical_states: np.ndarray
    """States that were not selected for being unusual. Half are held out: no component is fitted to them."""
    is_rugged: bool
    """Whether there are far more basins than chains."""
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
    max_level = _choose_cooling_level(basins, direct.is_mixed, config)
    with driver.budget.allocate_time(config.cooling_time_fraction):
        population = yield from _cool_until_diverse(driver, system, max_level, config)
    cooled_states = driver.rng.permutation(population.trajectories.states)[: 2 * config.cooled_chain_count]
    explored_states, held_out_states = np.array_split(cooled_states, 2)
    if len(basins) > config.max_simple_basin_count:
        count = min(config.further_chains_per_basin * len(basins), config.max_further_chain_count)
        explored_states = np.concatenate([explored_states, system.draw_initial_states(count, driver.rng).states])
    cooled = yield from _run_chains(driver, system, explored_states, direct.sweep_count, config)

    # A short-lived basin has lost its chains by now, but it showed as an outlying energy.
    outliers = find_outliers(brief.chain_means[0], config.outlier_z_score)
    parts: list[tuple[Equilibrium, slice | np.ndarray]] = [
        (direct, slice(None)),
        (cooled, slice(None)),
        (brief, outliers),
    ]
    if len(visited_states := _select_visited_states(system, [direct, cooled], config)):
        restarted = yield from _run_chains(driver, system, visited_states, config.brief_sweep_count, config)
        parts.append((restarted, slice(None)))
    windows = StateWindows(*np.concatenate([np.array(run.windows)[:, :, chains] for run, chains in parts], axis=2))
    energies = np.concatenate([run.chain_means[0, chains] for run, chains in parts])
    typical_states = np.concatenate([held_out_states, direct.states[: len(held_out_states) // 2]])
    check = _check_search(driver, population, max_level, config)
    basins, is_rugged = _find_basins(windows, energies), max_level == config.max_cooling_level
    return Exploration(np.concatenate(windows), energies, basins, typical_states, is_rugged, check)


def _run_chains(
    driver: Driver, system: AnnealableSystem, states: np.ndarray, sweep_count: int | None, config: ExplorationConfig
) -> Running[Equilibrium]:
    driver.start_phase(Phase.EXPLORING, chain_count=len(states))
    driver.remaining_sweep_count = config.chain_count * 16 * config.max_sweep_count
    limit = config.max_sweep_count
    stopping = EquilibrationConfig(limit, sweep_count, max_unmixed_sweeps=limit, saved_chain_count=len(states))
    initial, measurement = InitialStates(states, np.zeros(len(states))), Measurement(0.0, observe_energy, ("energy",))
    return equilibrate_chains(driver, system.run_sweeps, initial, measurement, stopping)


def _select_visited_states(system: AnnealableSystem, runs: list[Equilibrium], config: ExplorationConfig) -> np.ndarray:
    """Return copies of the lowest state of each chain that entered or left a low-energy basin during its run.

    Such a chain is near the chains of both basins, so it would merge them unless a chain that stays leads the cluster.
    """
    saved_states = np.concatenate([np.concatenate(run.windows) for run in runs], axis=1)
    means = np.concatenate([run.chain_means[0] for run in runs])
    outliers = find_outliers(means, config.outlier_z_score)
    if not len(outliers := outliers[means[outliers] < np.median(means)]):
        return system.known_states[:0]
    candidates = saved_states[:, outliers]
    energies = system.compute_energies(np.concatenate(candidates)).reshape(candidates.shape[:2])
    lowest_states = candidates[energies.argmin(axis=0), np.arange(len(outliers))]
    has_left = energies.max(axis=0) > (np.median(means) + energies.min(axis=0)) / 2
    order = np.argsort(energies.min(axis=0)[has_left], kind="stable")[: config.max_restarted_count]
    return lowest_states[has_left][order].repeat(config.copies_per_restart, axis=0)


def _find_basins(windows: StateWindows, energies: np.ndarray) -> list[np.ndarray]:
    return cluster_chains(windows.compute_distance_matrix(), energies, windows.basin_distance)


def _choose_cooling_level(basins: list[np.ndarray], is_mixed: bool, config: ExplorationConfig) -> int:
    """Return the last level worth trying. The first `config.chain_count` chains had varied initial states."""
    singleton_count = sum(len(chains) == 1 and chains[0] < config.chain_count for chains in basins)
    if singleton_count > config.rugged_singleton_fraction * config.chain_count:
        return config.max_cooling_level
    if len(basins) > config.max_simple_basin_count:
        return config.standard_cooling_level
    return 0 if is_mixed else 1


def _cool_until_diverse(
    driver: Driver, system: AnnealableSystem, max_level: int, config: ExplorationConfig
) -> Running[CooledPopulation]:
    population = None
    for level in range(max_level + 1):
        chain_count, sweep_count = config.initial_population_size << level, config.initial_cooling_sweep_count << level
        if population and (
            population.genealogy.ancestor_count >= config.required_ancestor_count
            or driver.budget.estimate_sweep_budget(chain_count) < sweep_count
        ):
            break
        interval_count = min(sweep_count // config.cooling_sweeps_per_interval, config.max_cooling_interval_count)
        grid = population.compute_grid(interval_count) if population else np.linspace(0, 1, interval_count + 1) ** 2
        schedule = Schedule(grid, np.full(interval_count, sweep_count // interval_count))
        population = yield from cool_population(driver, system, chain_count, schedule)
    assert population
    return population


def _check_search(driver: Driver, population: CooledPopulation, max_level: int, config: ExplorationConfig) -> Check:
    """Cooling must keep enough ancestors, or on a landscape that is not rugged have reached its last level."""
    count, size = population.genealogy.ancestor_count, len(population.trajectories.states)
    is_complete = max_level < config.max_cooling_level and size == config.initial_population_size << max_level
    has_passed, next_level_sweep_count = (
        is_complete or count >= config.min_ancestor_count,
        4 * size * population.schedule.total,
    )
    seconds = driver.estimate_required_seconds(2 * next_level_sweep_count / config.cooling_time_fraction)
    return Check(CheckKind.SEARCH, has_passed, count, config.min_ancestor_count, {"chain_count": size}, seconds)
