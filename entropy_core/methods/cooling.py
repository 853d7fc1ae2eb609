"""Population annealing: a population cools from infinite temperature, and is resampled by its weights on the way."""

from functools import partial
from typing import NamedTuple

import numpy as np

from entropy_core.inference.resampling import Genealogy, compute_genealogy
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.switching import Schedule, Trajectories, run_switching_protocol


class CooledPopulation(NamedTuple):
    """θ is the inverse temperature in units of the system's, so it runs from 0 to 1."""

    schedule: Schedule
    trajectories: Trajectories
    """Its states have equal weights. Its affinities precede the resampling at their grid point."""
    genealogy: Genealogy

    def compute_grid(self, interval_count: int) -> np.ndarray:
        """Return a grid whose intervals have equal thermodynamic length, as this population measured it."""
        lengths = np.append(0, np.cumsum(self.trajectories.log_weight_increments.std(axis=1) + 1e-9))
        return np.interp(np.linspace(0, lengths[-1], interval_count + 1), lengths, self.schedule.grid)


def cool_population(
    driver: Driver, system: AnnealableSystem, chain_count: int, schedule: Schedule
) -> Running[CooledPopulation]:
    """Cool uniformly random states to the system's temperature, resampling after each interval of `schedule`."""
    driver.start_phase(Phase.COOLING, chain_count=chain_count, sweep_count=schedule.total)
    uniform, components = system.fit_mixture([system.known_states[:0]]), np.zeros(chain_count, int)
    states, offsets = uniform.draw_states(components, driver.rng), driver.rng.random(len(schedule.sweep_counts))
    trajectories = yield from run_switching_protocol(
        driver, partial(uniform.run_sweeps, components), states, schedule, resampling_offsets=offsets
    )
    return CooledPopulation(schedule, trajectories, compute_genealogy(trajectories.log_weight_increments, offsets))
