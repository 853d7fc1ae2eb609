"""A test system with a closed-form entropy and an exact sampler."""

import math

import numpy as np

from entropy_core import Sample


class IndependentSites:
    """`site_count` independent sites, each with three states of energies 0, 1 and 1."""

    def __init__(self, site_count, temperature):
        self.site_count, self.k = site_count, 3**site_count
        weights = np.array([1, *[math.exp(-1 / temperature)] * 2])
        self.probabilities = weights / weights.sum()
        self.entropy = -site_count * float(self.probabilities @ np.log(self.probabilities))

    def draw_states(self, size, seed):
        rows = np.random.default_rng(seed).choice(3, (size, self.site_count), p=self.probabilities).astype(np.uint8)
        return rows, (rows > 0).sum(axis=1)

    def draw_sample(self, size, seed):
        return Sample.from_states(*self.draw_states(size, seed))
