"""Block moves on the CPU, between the sweeps of a back end."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from entropy_core.potts.backends.base import Backend
from entropy_core.potts.backends.packing import get_min_coupling
from entropy_core.potts.blocks.kernel import Block, Ensemble, update_block
from entropy_core.potts.model import PottsModel
from entropy_core.sampling.protocols import SweepTrace
from entropy_core.threads import map_in_threads

MOVE_PERIOD = 8
"""Sweeps for each pass over the blocks, which costs about as much as they do."""
_CHAINS_PER_TASK = 256


def create_ensemble(model: PottsModel, temperature: float, reference: np.ndarray) -> Ensemble:
    """Return the model's own distribution, with no bias."""
    no_bias = 0.0, np.zeros((1, *model.fields.shape), np.float32), np.zeros(0, np.intp)
    min_coupling = float(get_min_coupling(temperature))
    return Ensemble(model.couplings, min_coupling, temperature, np.array(reference, np.uint8), 1.0, *no_bias)


class BlockSweeper:
    """The sweeps of `backend`, with a pass over the blocks after every `MOVE_PERIOD`-th, from a random phase.

    In reverse, a pass precedes its sweep and takes the blocks in reverse order.
    """

    def __init__(self, backend: Backend, ensemble: Ensemble, blocks: Sequence[Block]) -> None:
        self._backend, self._ensemble, self.blocks = backend, ensemble, blocks
        # Overlapping blocks take turns, so that a pass updates each site about once.
        block_counts = np.bincount(np.concatenate([block.sites for block in blocks]))
        self._probabilities = np.array([1 / block_counts[block.sites].mean() for block in blocks])
        pass_cost = float(self._probabilities @ list(map(_estimate_cost, blocks)))
        self.sweep_cost = backend.sweep_cost + pass_cost / MOVE_PERIOD

    def run_sweeps(
        self,
        states: np.ndarray,
        seeds: np.ndarray,
        scales: np.ndarray,
        strengths: np.ndarray,
        biases: np.ndarray,
        bias_indices: np.ndarray | None = None,
        reverse: bool = False,
    ) -> SweepTrace:
        """As `Backend.run_sweeps`."""
        rng, readings = np.random.default_rng(seeds[:1]), np.empty((2, len(scales) + 1, len(states)))
        moved_steps = np.arange(rng.integers(MOVE_PERIOD), len(scales), MOVE_PERIOD)
        indices = np.zeros(len(states), int) if bias_indices is None else bias_indices
        ensemble = self._ensemble._replace(biases=np.asarray(biases, np.float32), bias_indices=indices)
        for part, (start, stop) in enumerate(pairwise([0, *(moved_steps + (not reverse)), len(scales)])):
            if part:
                step = moved_steps[part - 1]
                ensemble = ensemble._replace(scale=float(scales[step]), strength=float(strengths[step]))
                states = self._run_pass(ensemble, states, reverse, rng)
                seeds = rng.integers(2**64, size=len(states), dtype=np.uint64)
            # A part with no sweep runs one, for the readings that precede it.
            span = slice(start, stop) if stop > start else slice(1)
            trace = self._backend.run_sweeps(
                states, seeds, scales[span], strengths[span], biases, bias_indices, reverse
            )
            states, first = trace.states if stop > start else states, int(reverse and part > 0)
            readings[:, start + first : stop + 1] = np.array(trace[1:])[:, first : stop - start + 1]
        return SweepTrace(states, *readings)

    def _run_pass(self, ensemble: Ensemble, states: np.ndarray, reverse: bool, rng: np.random.Generator) -> np.ndarray:
        states, seeds = np.array(states, np.uint8, order="C"), rng.integers(2**64, size=len(states), dtype=np.uint64)
        selected = np.flatnonzero(rng.random(len(self.blocks)) < self._probabilities)

        def move_batch(start: int) -> None:
            batch, modes = slice(start, start + _CHAINS_PER_TASK), np.empty((2, _CHAINS_PER_TASK), np.intp)
            arguments = ensemble._replace(bias_indices=ensemble.bias_indices[batch]), states[batch], seeds[batch], modes
            for index in selected[:: -1 if reverse else 1]:
                update_block(self.blocks[index], *arguments)

        map_in_threads(move_batch, range(0, len(states), _CHAINS_PER_TASK))
        return states


def _estimate_cost(block: Block) -> float:
    """Return approximate nanoseconds per update of one chain."""
    scan_count = 2 * (block.proposal_probabilities.sum() - block.proposal_probabilities.max())
    cell_cost = 10 + (len(block.sites) + len(block.neighbours)) / 8
    return block.log_profiles.size + scan_count * block.fields.size * cell_cost
