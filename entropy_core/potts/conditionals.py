"""The distribution of each site's letter, given the rest of a sequence."""

import numpy as np

from entropy_core.potts.model import PottsModel

_CELLS_PER_BLOCK = 2**17  # keeps the local fields in cache


def compute_conditionals(model: PottsModel, states: np.ndarray, temperature: float) -> np.ndarray:
    """Return the probabilities as (row, site, state)."""
    logits = np.tile(np.where(model.forbidden, -np.inf, model.fields), (len(states), 1, 1))
    block_size = max(_CELLS_PER_BLOCK // model.fields.size, 1)
    for start in range(0, len(states), block_size):
        rows = slice(start, start + block_size)
        for site in range(model.length):
            logits[rows] += model.couplings[site, states[rows, site]]
    weights = np.exp((logits - logits.max(axis=2, keepdims=True)) / temperature)
    return weights / weights.sum(axis=2, keepdims=True)


def compute_site_entropies(probabilities: np.ndarray) -> np.ndarray:
    """Return −Σ p ln p over the last axis."""
    return -(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum(axis=-1) + 0.0
