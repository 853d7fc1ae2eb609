"""A plan of annealing: the components to start from, the states that each accounts for, and the schedule."""

from functools import partial
from typing import NamedTuple

import numpy as np

from entropy_core.inference.allocation import allocate_sweeps_evenly
from entropy_core.inference.importance import compute_log_responsibilities
from entropy_core.methods.anneal.probes import BasinProbes
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import Mixture, SweepFunction
from entropy_core.sampling.switching import Schedule, Trajectories, run_switching_protocol

CATCH_ALL_LOG_PRIOR = -5.0
"""So that the catch-all does not compete with a basin that has nearly the same profile."""
_SHARED_THETA = 0.75
"""From the first grid point beyond this, chains may cross between basins."""
_INTERVAL_COUNT = 24
_TAIL_FRACTIONS = np.append(1.5 ** -np.arange(11), 0)  # resolves a mode that the profile undersamples by 250 nats
_CHAINS_PER_BLOCK = 16  # one vector of the CPU kernel, and the fewest that estimate a component's variance
_MIN_CATCH_ALL_FRACTION = 1 / 8  # only its chains can find what exploration missed


class Plan(NamedTuple):
    """Component 0 is the catch-all, which is always active. Component k + 1 belongs to basin k."""

    mixture: Mixture
    """Its first distributions divide the states among the components. Its last is uniform."""
    start_indices: np.ndarray
    """The distribution of `mixture` that each component anneals from. The catch-all's may be the uniform one."""
    is_active: np.ndarray
    schedule: Schedule
    move_period: int
    """The system's. Each shared interval has so many sweeps besides its part of the schedule."""
    chain_fractions: np.ndarray
    """Fractions of the chains: in proportion to each component's weight, times the effect on S of an error in it."""
    log_scales: np.ndarray = np.empty(0)
    """ln cₖ of `crossing`, which keeps the basins' weights about constant over the shared intervals."""

    @property
    def split_index(self) -> int:
        """The first of the intervals that all components share."""
        return int(np.searchsorted(self.schedule.grid, _SHARED_THETA))

    def start_from_uniform(self) -> "Plan":
        """Return a plan with only the catch-all, which anneals from the last distribution of `mixture`."""
        indices = np.arange(len(self.is_active))
        return self._replace(start_indices=np.append(len(indices), indices[1:]), is_active=indices == 0)

    def compute_log_responsibilities(self, states: np.ndarray) -> np.ndarray:
        """Return (chain, component): ln of the fraction of each state's weight that each component accounts for."""
        log_densities = np.full((len(states), len(self.is_active)), -np.inf)
        log_densities[:, self.is_active] = self.mixture.compute_log_densities(states, np.flatnonzero(self.is_active))
        log_densities[:, 0] += CATCH_ALL_LOG_PRIOR
        return compute_log_responsibilities(log_densities)

    def compute_log_weights(self, forward: Trajectories, components: np.ndarray) -> np.ndarray:
        """Return the log-weights of forward chains, each for the part of Z that its component accounts for."""
        log_responsibilities = self.compute_log_responsibilities(forward.states)
        return forward.log_weights + log_responsibilities[np.arange(len(components)), components]

    def has_components(self, probes: BasinProbes) -> np.ndarray:
        """Return whether each basin's own component is active."""
        return np.isin(probes.own_components, np.flatnonzero(self.is_active))

    def allocate_chains(self, chain_count: int, weights: np.ndarray, include_all: bool = True) -> np.ndarray:
        """Return the component of each of about `chain_count` chains. With `include_all`, no active one is left out."""
        fractions = (weights + 1e-300) * self.is_active
        fractions /= fractions.sum()
        if include_all:
            fractions[0] = max(fractions[0], _MIN_CATCH_ALL_FRACTION)
        block_counts = np.maximum(np.round(chain_count * fractions / _CHAINS_PER_BLOCK), include_all * self.is_active)
        block_counts[fractions.argmax()] = max(block_counts[fractions.argmax()], 1)
        return np.repeat(np.arange(len(weights)), block_counts.astype(int) * _CHAINS_PER_BLOCK)

    def compute_start_log_densities(self, states: np.ndarray, components: np.ndarray) -> np.ndarray:
        return self.mixture.compute_log_densities(states, self.start_indices[components])

    def compute_own_log_densities(self, states: np.ndarray, components: np.ndarray) -> np.ndarray:
        """Return each state's log-density in the distribution that its entry in `components` anneals from."""
        distinct, columns = np.unique(components, return_inverse=True)
        return self.compute_start_log_densities(states, distinct)[np.arange(len(states)), columns]

    def bind_sweeps(self, components: np.ndarray) -> SweepFunction:
        """Return the sweeps that move each chain on the path of its entry in `components`."""
        return partial(self.mixture.run_sweeps, self.start_indices[components])

    def run_forward(self, driver: Driver, components: np.ndarray) -> Running[Trajectories]:
        states = self.mixture.draw_states(self.start_indices[components], driver.rng)
        return run_switching_protocol(driver, self.bind_sweeps(components), states, self.schedule)

    def run_reverse(self, driver: Driver, states: np.ndarray) -> Running[tuple[np.ndarray, np.ndarray]]:
        """Anneal each state back to the component that is most responsible for it. Return those and the log-weights."""
        log_responsibilities = self.compute_log_responsibilities(states)
        components = log_responsibilities.argmax(axis=1)
        run_sweeps = self.bind_sweeps(components)
        reverse = yield from run_switching_protocol(driver, run_sweeps, states, self.schedule, reverse=True)
        return components, reverse.log_weights + log_responsibilities.max(axis=1)


def create_schedule(sweep_count: int, move_period: int) -> Schedule:
    """The grid is dense near 0, where forbidding couplings set in.

    With block moves it also nears 1 geometrically, with a pass in each interval. A profile undersamples a rare mode by
    a factor for each of its sites, so the mode gains its weight only in the last few percent of θ.
    """
    grid = np.linspace(0, 1, _INTERVAL_COUNT + 1) ** 2
    sweep_counts = allocate_sweeps_evenly(sweep_count, _INTERVAL_COUNT)
    if not move_period:
        return Schedule(grid, sweep_counts)
    split = np.searchsorted(grid, _SHARED_THETA)
    tail = 1 - (1 - grid[split]) * _TAIL_FRACTIONS
    return Schedule(np.append(grid[:split], tail), np.append(sweep_counts[:split], [move_period + 1] * (len(tail) - 1)))
