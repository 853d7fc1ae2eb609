"""Models of independent sites: the initial distributions of annealing, and an upper bound on the entropy."""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.potts.backends.base import FORBIDDEN_LOGIT, Sweeper
from entropy_core.potts.model import PottsModel
from entropy_core.sampling.protocols import SweepTrace
from entropy_core.sampling.results import Draws

_JACKKNIFE_BLOCKS = 8


def count_site_states(rows: np.ndarray, states: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Return (site, state) totals over the rows."""
    length = rows.shape[1]
    cells = (rows + np.arange(length) * states).ravel()
    cell_weights = None if weights is None else np.repeat(weights, length)
    return np.bincount(cells, cell_weights, length * states).reshape(length, states)


def draw_independent_sites(probabilities: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw rows of independent sites from (site, state) probabilities, which need not be normalised."""
    rows = np.empty((count, len(probabilities)), np.uint8)
    for site, cumulative in enumerate(np.cumsum(probabilities, axis=1)):
        rows[:, site] = np.searchsorted(cumulative, rng.random(count) * cumulative[-1], "right")
    return rows


def estimate_independent_entropy(draws: Draws, states: int) -> tuple[float, float]:
    """Return the sum over sites of the one-site entropy, and its error, by a jackknife over chains."""
    time_count, chains, length = draws.states.shape
    block_count = min(_JACKKNIFE_BLOCKS, chains)
    counts = np.array(
        [
            count_site_states(
                draws.states[:, block::block_count].reshape(-1, length),
                states,
                np.tile(draws.weights[block::block_count], time_count),
            )
            for block in range(block_count)
        ]
    )

    def compute_entropy(totals: np.ndarray) -> float:
        frequencies = totals / (totals.sum(axis=1, keepdims=True) + 1e-300)
        return float(-(frequencies * np.log(frequencies, where=frequencies > 0, out=np.zeros_like(frequencies))).sum())

    full_estimate, partial_estimates = (
        compute_entropy(counts.sum(axis=0)),
        np.array([compute_entropy(counts.sum(axis=0) - block) for block in counts]),
    )
    bias = (block_count - 1) * (partial_estimates.mean() - full_estimate)
    # States that no chain sampled leave a bias of the same order as the one removed.
    return float(full_estimate - bias), math.hypot(math.sqrt(block_count - 1) * partial_estimates.std(), bias / 2)


class ProfileMixture:
    """A `Mixture` for annealing, with one profile fitted to each array of states."""

    def __init__(self, model: PottsModel, temperature: float, sweeper: Sweeper, samples: Sequence[np.ndarray]) -> None:
        allowed = ~model.forbidden
        counts = np.array([count_site_states(rows, model.states) for rows in samples]) + 1 / model.states
        self._probabilities = counts * allowed / (counts * allowed).sum(axis=2, keepdims=True)
        log_probabilities = np.log(self._probabilities, where=allowed, out=np.full(counts.shape, FORBIDDEN_LOGIT))
        self._log_probabilities = log_probabilities.astype(np.float32)  # as the kernel sees them
        self._model, self._temperature, self._sweeper = model, temperature, sweeper

    def draw_states(self, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = np.empty((len(components), self._log_probabilities.shape[1]), np.uint8)
        for component, count in zip(*np.unique(components, return_counts=True), strict=True):
            rows[components == component] = draw_independent_sites(self._probabilities[component], count, rng)
        return rows

    def compute_log_densities(self, states: np.ndarray, components: np.ndarray | None = None) -> np.ndarray:
        cells = states + np.arange(self._model.length) * self._model.states
        tables = self._log_probabilities if components is None else self._log_probabilities[components]
        return np.column_stack([table.take(cells).sum(axis=1, dtype=float) for table in tables])

    def compute_log_z_bounds(self) -> np.ndarray:
        probabilities = self._probabilities.reshape(len(self._probabilities), -1)
        coupling_fields = probabilities.astype(np.float32) @ self._model.couplings.reshape(probabilities.shape[1], -1)
        log_weights = (self._model.fields.ravel() + coupling_fields / 2) / self._temperature
        return (probabilities * (log_weights - self._log_probabilities.reshape(probabilities.shape))).sum(axis=1)

    def run_sweeps(
        self, components: np.ndarray, states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool
    ) -> SweepTrace:
        trace = self._sweeper.run_sweeps(
            states, seeds, thetas, 1 - thetas, self._log_probabilities, components, reverse
        )
        return trace._replace(affinity=-trace.energy - trace.affinity)
