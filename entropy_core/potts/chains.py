"""A Potts model at one temperature, as the system that the methods sample."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from entropy_core.potts.backends.base import Sweeper
from entropy_core.potts.backends.packing import round_couplings
from entropy_core.potts.backends.selection import create_backend
from entropy_core.potts.blocks.moves import MOVE_PERIOD, BlockSweeper, create_ensemble
from entropy_core.potts.blocks.search import find_blocks, select_inner_couplings
from entropy_core.potts.initial_states import find_coupling_patterns, select_diverse_rows
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.potts.profiles import ProfileMixture, count_site_states, draw_independent_sites
from entropy_core.sampling.protocols import InitialStates, SweepTrace

_QUENCH_SCALES = np.array([8.0, 8.0, 4.0, 2.0])
"""Multiples of 1/T that relax a pattern into its basin before thermal noise can destroy it."""
_MAX_PATTERN_COUNT = 128


class PottsChains:
    """An `AnnealableSystem`. `known_states` maps an origin, such as "alignment", to sequences that start chains."""

    def __init__(
        self,
        model: PottsModel,
        target: np.ndarray | None = None,
        temperature: float = 1.0,
        sampler: str = DEFAULT_SAMPLER,
        known_states: Mapping[str, np.ndarray] | None = None,
        device: str = "cpu",
        allows_rounding: bool = False,
    ) -> None:
        require_sampling(temperature, sampler, device)
        self.model, self.temperature, self.sites = model, float(temperature), model.length
        self.has_target = target is not None
        self.notes: tuple[str, ...] = ()
        self._known_states = {origin: model.as_states(rows) for origin, rows in (known_states or {}).items()}
        self.known_states = self._replace_forbidden(
            np.concatenate([np.empty((0, self.sites), np.uint8), *self._known_states.values()])
        )
        self._target_bias = np.zeros((1, *model.fields.shape), np.float32)
        reference = (
            self._find_consensus(sampler, device, allows_rounding)
            if target is None
            else self._set_target(model.as_states(target)[0])
        )
        self._backend = create_backend(model, temperature, reference, sampler, device, allows_rounding)
        self._sweeper: Sweeper = self._backend
        self.move_period = 0
        # A sweep here compiles the kernel, so that compilation does not count against the time limit.
        self.target_energy = float(self.compute_energies(reference[None])[0])

    @property
    def sweep_cost(self) -> float:
        return self._sweeper.sweep_cost

    @property
    def parallel_chain_count(self) -> int:
        return self._backend.parallel_chain_count

    @property
    def device_name(self) -> str:
        return self._backend.device_name

    @property
    def is_rounded(self) -> bool:
        """If so, a result needs `remove_rounding_bias`."""
        return self._backend.is_rounded

    def draw_initial_states(self, chain_count: int, rng: np.random.Generator) -> InitialStates:
        origins = ["random", *self._known_states, "low-energy"]
        origin_indices = np.arange(chain_count) % len(origins)
        states = np.empty((chain_count, self.sites), np.uint8)
        for index, origin in enumerate(origins[:chain_count]):
            count = int((origin_indices == index).sum())
            if origin == "random":
                rows = draw_independent_sites(~self.model.forbidden, count, rng)
            elif origin == "low-energy":
                rows = np.resize(self._quench_patterns(min(count, _MAX_PATTERN_COUNT), rng), (count, self.sites))
            else:
                rows = self._replace_forbidden(select_diverse_rows(self._known_states[origin], count, rng))
            states[origin_indices == index] = rows
        return InitialStates(states, np.array(origins)[origin_indices])

    def get_target_states(self, chain_count: int) -> np.ndarray:
        return np.tile(self._backend.reference, (chain_count, 1))

    def run_sweeps(self, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace:
        return self._sweeper.run_sweeps(states, seeds, np.ones(len(thetas)), thetas, self._target_bias, None, reverse)

    def compute_energies(self, states: np.ndarray) -> np.ndarray:
        seeds = np.zeros(len(states), np.uint64)
        return self._backend.run_sweeps(states, seeds, np.ones(1), np.zeros(1), self._target_bias).energy[0]

    def fit_mixture(self, samples: Sequence[np.ndarray]) -> ProfileMixture:
        return ProfileMixture(self.model, self.temperature, self._sweeper, samples)

    def add_block_moves(self, saved_states: np.ndarray, rng: np.random.Generator) -> "PottsChains":
        ensemble = create_ensemble(self.model, self.temperature, self._backend.reference)
        if not (blocks := list(find_blocks(self.model, ensemble, saved_states, rng))):
            return self
        if step := self._backend.rounding_step:  # the moves and the sweeps must have the same stationary distribution
            couplings = round_couplings(self.model, self.temperature, self._backend.reference, step)
            ensemble = ensemble._replace(couplings=couplings)
            blocks = [block._replace(couplings=select_inner_couplings(ensemble, block.sites)) for block in blocks]
        system = copy(self)
        system._sweeper = BlockSweeper(self._backend, ensemble, blocks)
        system.move_period = MOVE_PERIOD
        return system

    def _set_target(self, requested: np.ndarray) -> np.ndarray:
        target = self._replace_forbidden(requested)
        if positions := (np.flatnonzero(target != requested) + 1).tolist():
            self.notes = (
                f"The model forbids the target's letter at position {', '.join(map(str, positions))}. "
                "The allowed letter with the largest field replaced it; the entropy does not depend on the target.",
            )
        self._known_states = {"target": target[None], **self._known_states}
        self._target_bias[0, np.arange(self.sites), target] = 1
        return target

    def _replace_forbidden(self, rows: np.ndarray) -> np.ndarray:
        is_forbidden = self.model.forbidden[np.arange(self.sites), rows]
        return np.where(is_forbidden, self.model.fields.argmax(axis=1).astype(np.uint8), rows)

    def _quench_patterns(self, count: int, rng: np.random.Generator) -> np.ndarray:
        patterns = find_coupling_patterns(self.model, count, rng)
        seeds = rng.integers(2**64, size=count, dtype=np.uint64)
        return self._backend.run_sweeps(patterns, seeds, _QUENCH_SCALES, 0 * _QUENCH_SCALES, self._target_bias).states

    def _find_consensus(self, sampler: str, device: str, allows_rounding: bool) -> np.ndarray:
        """Return the consensus of a short run. As the back end's reference, it changes only the speed."""
        rng, field_maxima = np.random.default_rng(0), self.model.fields.argmax(axis=1).astype(np.uint8)
        states = draw_independent_sites(~self.model.forbidden, 32, rng)
        seeds = rng.integers(2**64, size=32, dtype=np.uint64)
        backend = create_backend(
            self.model, self.temperature, field_maxima, sampler, "cpu" if device == "auto" else device, allows_rounding
        )
        trace = backend.run_sweeps(states, seeds, np.ones(32), np.zeros(32), self._target_bias)
        return count_site_states(trace.states, self.model.states).argmax(axis=1).astype(np.uint8)
