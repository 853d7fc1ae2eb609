"""Screening of every known sequence for basins that a few random ones would miss."""

from dataclasses import dataclass

import numpy as np

from entropy_core.inference.basins import select_separated_states
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, observe_energy


@dataclass(frozen=True)
class ScreeningConfig:
    initial_sweep_count: int = 8
    """Enough for a row's energy to show whether it is in a deep basin, and cheap for 100,000 rows."""
    max_sweep_count: int = 128
    """Of the last round. Rounds double in length while the rows halve, so that each costs the same."""
    batch_size: int = 4096
    """Bounds the duration of one call."""
    outlier_count: int = 64
    """Kept for their score alone, and again for their score and distance, whether or not they are trapped."""
    max_trapped_count: int = 512
    """The distinct trapped rows that go on to exploration. It exceeds the basins that a run can weigh separately."""
    trapped_distance_ratio: float = 0.4
    """A row is trapped if it moves by less than this fraction of the mean distance between rows."""


DEFAULT_CONFIG = ScreeningConfig()


def screen_known_states(
    driver: Driver, system: AnnealableSystem, config: ScreeningConfig = DEFAULT_CONFIG
) -> Running[np.ndarray]:
    """Relax every known sequence, and return those that may be in separate basins, the most unusual first."""
    states, sweep_count = system.known_states, config.initial_sweep_count
    while len(states) > 2 * config.outlier_count:
        driver.start_phase(Phase.SCREENING, sequence_count=len(states))
        midpoints, states, energies = yield from _relax_states(driver, system, states, sweep_count, config)
        is_last_round = sweep_count >= config.max_sweep_count
        trapped_count = max(config.max_trapped_count, 0 if is_last_round else len(states) // 2)
        states = states[_select_states(system, midpoints, states, energies, trapped_count, driver.rng, config)]
        if is_last_round:
            break
        sweep_count *= 2
    return states


def compute_outlier_scores(system: AnnealableSystem, states: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return −E/T − ln p for the profile p of all `states`. It is large where annealing from p rarely arrives."""
    return -energies - system.fit_mixture([states]).compute_log_densities(states)[:, 0]


def _relax_states(
    driver: Driver, system: AnnealableSystem, states: np.ndarray, sweep_count: int, config: ScreeningConfig
) -> Running[tuple[np.ndarray, ...]]:
    """Return the states after half and after all of the sweeps, and the mean energies in between."""
    batches = []
    for start in range(0, len(states), config.batch_size):
        batch = states[start : start + config.batch_size]
        driver.remaining_sweep_count = (len(states) - start - len(batch)) * sweep_count
        segment, bin_sizes = yield from driver.sample_at_fixed_theta(
            system.run_sweeps, batch, 0.0, sweep_count, 2, observe_energy, len(batch)
        )
        batches.append((*segment.saved_states, segment.sums[0, 1] / bin_sizes[1]))
    return tuple(map(np.concatenate, zip(*batches, strict=True)))


def _select_states(
    system: AnnealableSystem,
    midpoints: np.ndarray,
    states: np.ndarray,
    energies: np.ndarray,
    trapped_count: int,
    rng: np.random.Generator,
    config: ScreeningConfig,
) -> np.ndarray:
    scores = compute_outlier_scores(system, states, energies)
    radius = config.trapped_distance_ratio * np.count_nonzero(states != rng.permutation(states), axis=1).mean()
    separated = select_separated_states(states, scores, radius, config.outlier_count)
    highest = np.argsort(-scores, kind="stable")[: config.outlier_count]
    trapped = np.flatnonzero(np.count_nonzero(states != midpoints, axis=1) <= radius)
    if len(trapped) <= 8 * config.max_trapped_count:
        trapped = trapped[select_separated_states(states[trapped], scores[trapped], radius, trapped_count)]
    else:  # comparing all pairs would cost more than relaxing the duplicates
        trapped = trapped[np.argsort(-scores[trapped], kind="stable")[:trapped_count]]
    return np.array(list(dict.fromkeys([*separated, *highest, *trapped])))
