"""Rough letter frequencies of a Potts model's sites, to which a full-length sequence is aligned."""

import numpy as np

from entropy_core.potts.backends.selection import create_backend
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import DEFAULT_SAMPLER
from entropy_core.potts.profiles import count_site_states, draw_independent_sites

_CHAIN_COUNT, _SWEEP_COUNTS = 256, (24, 4, 4, 4)


def estimate_site_frequencies(model: PottsModel) -> np.ndarray:
    """Return (site, state) frequencies from a short run. Its seed is fixed, so that every run has one numbering."""
    rng, counts = np.random.default_rng(0), np.zeros(model.fields.shape)
    backend = create_backend(model, 1.0, model.fields.argmax(axis=1).astype(np.uint8), DEFAULT_SAMPLER)
    states = draw_independent_sites(~model.forbidden, _CHAIN_COUNT, rng)
    for sweep_count in _SWEEP_COUNTS:
        seeds, scales = rng.integers(2**64, size=_CHAIN_COUNT, dtype=np.uint64), np.ones(sweep_count)
        states = backend.run_sweeps(states, seeds, scales, 0 * scales, np.zeros((1, *counts.shape), np.float32)).states
        counts += count_site_states(states, model.states)
    return counts / counts.sum(axis=1, keepdims=True)
