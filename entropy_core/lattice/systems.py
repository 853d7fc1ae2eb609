"""The two `TiltedSystem` implementations for a polymer. I counts the moves that equal the target's."""

import math
from collections.abc import Callable

import numpy as np

from entropy_core.lattice import sweeps
from entropy_core.lattice.options import HP
from entropy_core.lattice.polymer import MAX_LENGTH, Polymer
from entropy_core.lattice.thermodynamics import compute_inverse_temperature
from entropy_core.lattice.walks import BONDS, NEXT_FRAMES, Fold, get_move_count
from entropy_core.sampling.protocols import InitialStates, SweepTrace
from entropy_core.threads import get_thread_count, map_in_threads


class ExactDrawSystem:
    """Every sweep is an independent draw. The path reads only E and I, so a state is a cell of g(E, I)."""

    sweep_cost = 20.0

    def __init__(self, joint_density: np.ndarray, temperature: float, min_energy: int = 0) -> None:
        beta, self.temperature = compute_inverse_temperature(temperature), float(temperature)
        levels, self._identities = np.nonzero(joint_density)
        self._counts = joint_density[levels, self._identities]
        self._energies = beta * (levels + min_energy)
        self._target_cell = int(self._identities.argmax())
        self.sites = int(self._identities[self._target_cell])
        self.target_energy = float(self._energies[self._target_cell])

    def draw_initial_states(self, chain_count: int, rng: np.random.Generator) -> InitialStates:
        cells = rng.choice(len(self._counts), (chain_count, 1), p=self._counts / self._counts.sum())
        return InitialStates(cells, np.full(chain_count, "random"))

    def get_target_states(self, chain_count: int) -> np.ndarray:
        return np.full((chain_count, 1), self._target_cell)

    def run_sweeps(self, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace:
        cells = np.empty((len(thetas) + 1, len(states)), np.int64)
        cells[0] = states[:, 0]
        log_weights = np.log(self._counts) - self._energies
        sweeps.draw_cells(log_weights, self._identities.astype(float), np.array(thetas, float), seeds.copy(), cells[1:])
        return SweepTrace(cells[-1, :, None].copy(), self._energies[cells], self._identities[cells].astype(float))


class RegrowthSystem:
    """Markov chains whose state is a row of move codes.

    `draw_codes(n, T, seed)` returns Boltzmann samples as initial states, and `origin` names their source in the checks.
    """

    def __init__(
        self,
        polymer: Polymer,
        reference: Fold,
        target: Fold,
        energy_index: int,
        temperature: float,
        draw_codes: Callable[[int, float, int], np.ndarray],
        origin: str = "exact",
    ) -> None:
        beta, self.temperature = compute_inverse_temperature(temperature), float(temperature)
        self.sites = polymer.word_length
        self._target_codes, self._draw_codes, self._origin = target.codes, draw_codes, origin
        self.sweep_cost = (300.0 + 15 * polymer.length) * sweeps.ATTEMPTS_PER_SWEEP
        pairs = polymer.hydrophobic_pairs if energy_index == HP else reference.contact_map
        native_contacts = np.array([pairs, pairs[::-1, ::-1]], np.int64)
        self._model = sweeps.RegrowthModel(
            energy_index=energy_index,
            beta=beta,
            chiral=polymer.chiral,
            box=np.array(polymer.box or (MAX_LENGTH,) * 3),
            next_frames=np.ascontiguousarray(NEXT_FRAMES[:, : get_move_count(polymer.chiral)]),
            bonds=BONDS,
            reference_codes=_encode_both_directions(reference.codes),
            target_codes=_encode_both_directions(target.codes),
            native_contacts=native_contacts,
            native_degrees=native_contacts.sum(axis=2),
            initial_energy=(0, 2 * len(reference.contacts), len(reference.contacts), 0)[energy_index],
        )
        target_trace = self.run_sweeps(self.get_target_states(1), np.empty(0), np.zeros(1, np.uint64), False)
        self.target_energy = float(target_trace.energy[0, 0])

    def draw_initial_states(self, chain_count: int, rng: np.random.Generator) -> InitialStates:
        """Cycle through uniform, Boltzmann and target states. Samples cover modes that chains may not reach."""
        origins, states = np.arange(chain_count) % 3, self.get_target_states(chain_count)
        for origin, temperature in enumerate((math.inf, self.temperature)):
            if chain_count := len(states[origin::3]):
                states[origin::3] = self._draw_codes(chain_count, temperature, int(rng.integers(2**63)))
        return InitialStates(states, np.array(["random", self._origin, "target"])[origins])

    def get_target_states(self, chain_count: int) -> np.ndarray:
        return np.tile(self._target_codes, (chain_count, 1))

    def run_sweeps(self, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace:
        states, thetas = np.array(states, np.uint8, order="C"), np.array(thetas, float)
        chunks = zip(
            np.array_split(states, get_thread_count()), np.array_split(seeds.copy(), get_thread_count()), strict=True
        )
        observables = map_in_threads(lambda chunk: sweeps.run_regrowth_sweeps(*chunk, thetas, self._model), chunks)
        energies, identities = np.concatenate(observables, axis=2)
        return SweepTrace(states, self._model.beta * energies, identities.astype(float))


def _encode_both_directions(codes: np.ndarray) -> np.ndarray:
    return np.array([codes, [codes[0], *codes[:0:-1]]])
