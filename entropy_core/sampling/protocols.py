"""What the methods require of a model. Energies are E/T, and a chain's state is one row of an array."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class InitialStates(NamedTuple):
    """Overdispersed initial states, and the name of each one's origin ("random", "target", ...)."""

    states: np.ndarray
    origins: np.ndarray


class SweepTrace(NamedTuple):
    """The final states, and readings of shape (sweeps + 1, chains) whose row 0 precedes the first sweep."""

    states: np.ndarray
    energy: np.ndarray
    affinity: np.ndarray
    """The variable conjugate to θ: on the θ path, the identity I with the target."""


def observe_energy(trace: SweepTrace, _: slice) -> tuple[np.ndarray]:
    return (trace.energy[1:],)


class SweepFunction(Protocol):
    def __call__(self, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace: ...


class TiltedSystem(Protocol):
    """Markov chains under exp(−E/T + θ I), where I counts the sites that equal a target's.

    Implement this to pass a model of your own to `theta_path`, and test it with `check_system`.
    """

    @property
    def temperature(self) -> float:
        """T. It is only reported, since all energies are already divided by it."""

    @property
    def sites(self) -> int:
        """The value of I at the target. No other state may reach it."""

    @property
    def target_energy(self) -> float:
        """E/T of the target."""

    @property
    def sweep_cost(self) -> float:
        """Approximate nanoseconds per sweep of one chain. It sizes the calls, so it must not be a measurement."""

    def draw_initial_states(self, chain_count: int, rng: np.random.Generator) -> InitialStates:
        """Return states that are spread over all the basins that are known."""

    def get_target_states(self, chain_count: int) -> np.ndarray:
        """Return `chain_count` copies of the target."""

    def run_sweeps(self, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace:
        """Run one sweep at each θ, without modifying `states`.

        `seeds` holds one uint64 per chain, and is the only source of randomness. With `reverse`, a sweep must be the
        time reversal of a forward one, as Bennett's ratio assumes; a sweep with detailed balance is its own reversal.
        """


class Mixture(Protocol):
    """Solvable models pₖ, each with a path pₖ^(1−θ) exp(−θE/T) that reaches the model at θ = 1."""

    def draw_states(self, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return one exact sample from each of the given components."""

    def compute_log_densities(self, states: np.ndarray, components: np.ndarray | None = None) -> np.ndarray:
        """Return the normalised ln pₖ as (chain, component), for the given components or for all."""

    def compute_log_z_bounds(self) -> np.ndarray:
        """Return each component's variational lower bound on ln Z: S(pₖ) − ⟨E/T⟩ under pₖ."""

    def run_sweeps(
        self, components: np.ndarray, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool
    ) -> SweepTrace:
        """As `TiltedSystem.run_sweeps`, with each chain on its component's path. The affinity is −E/T − ln pₖ."""


class AnnealableSystem(TiltedSystem, Protocol):
    @property
    def has_target(self) -> bool:
        """Without a target, I is 0 and only θ = 0 is meaningful."""

    @property
    def parallel_chain_count(self) -> int:
        """The number of chains below which the device is partly idle."""

    @property
    def known_states(self) -> np.ndarray:
        """All sequences that the user supplied, such as the alignment's. There may be none."""

    @property
    def move_period(self) -> int:
        """The sweeps for each pass of block moves, or 0 if there are none."""

    def add_block_moves(self, saved_states: np.ndarray, rng: np.random.Generator) -> "AnnealableSystem":
        """Return a system whose sweeps also cross the local barriers between these chains, or itself if there are none.

        `saved_states` is (time, chain, site).
        """

    def compute_energies(self, states: np.ndarray) -> np.ndarray:
        """Return E/T of each state."""

    def fit_mixture(self, samples: Sequence[np.ndarray]) -> Mixture:
        """Fit one component to each array of states. The component of an empty array is uniform."""
