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
    """Of the last round. Rounds double in length, so that rows which only seemed trapped merge with the others."""
    batch_size: int = 4096
    """Bounds the duration of one call."""
    outlier_count: int = 64
    """Kept for their score alone, so that the deepest basins have several rows each."""
    max_separated_count: int = 512
    """The rows in distinct regions that go on to exploration. It exceeds the basins that a run can weigh separately."""


DEFAULT_CONFIG = ScreeningConfig()


def screen_known_states(
    driver: Driver, system: AnnealableSystem, config: ScreeningConfig = DEFAULT_CONFIG
) -> Running[np.ndarray]:
    """Relax every known sequence, and return those that may be in separate basins, the most unusual first."""
    states, sweep_count = system.known_states, config.initial_sweep_count
    while len(states) > 2 * config.outlier_count:
        driver.start_phase(Phase.SCREENING, sequence_count=len(states))
        midpoints, states, energies = yield from _relax_states(driver, system, states, sweep_count, config)
        states = states[_select_states(system, midpoints, states, energies, config)]
        if sweep_count >= config.max_sweep_count:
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
    system: AnnealableSystem, midpoints: np.ndarray, states: np.ndarray, energies: np.ndarray, config: ScreeningConfig
) -> np.ndarray:
    """Return a row of every region. How far a row has moved measures the width of its region, narrow or broad."""
    order = np.argsort(-compute_outlier_scores(system, states, energies), kind="stable")
    displacements = np.count_nonzero(states != midpoints, axis=1)[order]
    radii = displacements + 3 * np.sqrt(displacements + 1)  # standard deviations of a count
    separated = order[select_separated_states(states[order], radii, config.max_separated_count)]
    return np.array(list(dict.fromkeys([*separated, *order[: config.outlier_count]])))
