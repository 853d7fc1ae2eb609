"""Distributions with an exactly known entropy, for the coverage study of the estimators."""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import comb, logsumexp

from entropy_core import Polymer, Sample, enumerate_polymer


class Family(NamedTuple):
    """`degeneracies[i]` states have the probability exp(`log_probabilities[i]`) and the energy `energies[i]`."""

    degeneracies: np.ndarray
    log_probabilities: np.ndarray
    energies: np.ndarray
    stated_temperature: float

    @property
    def k(self):
        return int(self.degeneracies.sum())

    @property
    def level_probabilities(self):
        return self.degeneracies * np.exp(self.log_probabilities)

    @property
    def entropy(self):
        return float(-self.level_probabilities @ self.log_probabilities)

    def draw_samples(self, size, repeat_count, rng):
        cumulative = self.level_probabilities.cumsum()
        first_states = self.degeneracies.cumsum() - self.degeneracies
        for _ in range(repeat_count):
            levels = cumulative.searchsorted(np.sort(rng.random(size)) * cumulative[-1])
            states = first_states[levels] + rng.integers(self.degeneracies[levels])
            _, indices, counts = np.unique(states, return_index=True, return_counts=True)
            yield Sample.from_counts(counts, self.energies[levels[indices]])


def create_family(energies, degeneracies=1, temperature=1.0):
    energies = np.asarray(energies, float)
    degeneracies = np.broadcast_to(degeneracies, energies.shape).astype(np.int64)
    energies, degeneracies = energies[degeneracies > 0], degeneracies[degeneracies > 0]
    log_z = logsumexp(-energies / temperature, b=degeneracies)
    return Family(degeneracies, -energies / temperature - log_z, energies, temperature)


def create_zipf(exponent, k=10**5):
    return create_family(exponent * np.log(np.arange(1, k + 1)))


def create_log_normal(sigma, k):
    return create_family(np.random.default_rng(k).normal(0, sigma, k))


def create_mixture(masses, sizes):
    return create_family(np.log(np.divide(sizes, masses)), sizes)


def create_spins(site_count, probability):
    levels = np.arange(site_count + 1)
    return create_family(levels, comb(site_count, levels).round(), 1 / math.log(1 / probability - 1))


def create_polymer(length, energy, temperature):
    density = get_ensemble(length).density_of_states(energy)
    return create_family(np.arange(len(density)), density, temperature)


@cache
def get_ensemble(length):
    return enumerate_polymer(Polymer(length, box=4))


def transform_energies(create, transform):
    family = create()
    return family._replace(energies=transform(family.energies))


def add_noise(energies):
    return energies + np.random.default_rng(1).normal(0, 0.5, energies.size)


ZIPF = partial(create_zipf, 1)
LOG_NORMAL = partial(create_log_normal, 1, 10**5)
HALVES = partial(create_mixture, [0.5, 0.5], [10**3, 10**6])
SIZES = (100, 1000, 10_000, 100_000)
# The second entry is the median width at SIZES, with K given, of two linear programs with a box on each multiplicity.
REFERENCE_FAMILIES = {
    "Zipf 1, K = 10⁵": (ZIPF, (6.64, 2.55, 0.70, 0.12)),
    "Zipf 1.5, K = 10⁵": (partial(create_zipf, 1.5), (4.10, 1.15, 0.33, 0.07)),
    "Log-normal 1, K = 10⁵": (LOG_NORMAL, (5.31, 1.99, 0.57, 0.09)),
    "Log-normal 2, K = 10⁶": (partial(create_log_normal, 2, 10**6), (7.63, 4.21, 1.93, 0.50)),
    "Log-normal 2, K = 10³": (partial(create_log_normal, 2, 10**3), (2.89, 0.77, 0.16, 0.03)),
    "Uniform, K = 10⁵": (partial(create_family, [0], 10**5), (5.31, 1.37, 0.20, 0.02)),
    "Uniform, K = 10³": (partial(create_family, [0], 10**3), (1.30, 0.35, 0.05, 0.00)),
    "Half on 10³, half on 10⁶": (HALVES, (7.89, 3.87, 0.98, 0.08)),
    "95% on 20, 5% on 10⁶": (partial(create_mixture, [0.95, 0.05], [20, 10**6]), (3.13, 0.57, 0.26, 0.07)),
    "20 spins, p = 0.269": (partial(create_spins, 20, 0.269), (7.67, 4.25, 1.96, 0.50)),
}
FAMILIES = {name: create for name, (create, _) in REFERENCE_FAMILIES.items()} | {
    "Log-normal 1, K = 20,000": partial(create_log_normal, 1, 20_000),
    "24 spins, p = 0.15": partial(create_spins, 24, 0.15),
    "2 states, p = 0.02": partial(create_spins, 1, 0.02),
    "Uniform, K = 6": partial(create_family, [0], 6),
    "Geometric, K = 200": partial(create_family, 0.2 * np.arange(200)),
    "98% on 3, 2% on 10⁶": partial(create_mixture, [0.98, 0.02], [3, 10**6]),
    "99.95% on 20, the rest on 10⁹": partial(create_mixture, [0.9995, 0.0005], [20, 10**9]),
    "Thirds on 10, 10⁴ and 10⁸": partial(create_mixture, [1, 1, 1], [10, 10**4, 10**8]),
    "Polymer 12, structure, T = 2": partial(create_polymer, 12, "structure", 2),
    "Polymer 16, go, T = 1": partial(create_polymer, 16, "go", 1),
    "Polymer 20, exposure, T = 1.5": partial(create_polymer, 20, "exposure", 1.5),
    "Polymer 24, structure, T = 0.5": partial(create_polymer, 24, "structure", 0.5),
    "Polymer 28, go, T = 1.3": partial(create_polymer, 28, "go", 1.3),
    "Polymer 32, structure, T = 1": partial(create_polymer, 32, "structure", 1),
    "Polymer 32, structure, T = 3": partial(create_polymer, 32, "structure", 3),
    "Polymer 32, exposure, T = 2": partial(create_polymer, 32, "exposure", 2),
    "Zipf 1, energies rounded": partial(transform_energies, ZIPF, np.round),
    "Zipf 1, ranks as energies": partial(transform_energies, ZIPF, np.exp),
    "Log-normal 1, noisy energies": partial(transform_energies, LOG_NORMAL, add_noise),
    "Half on 10³, T stated 1.3 times too high": partial(transform_energies, HALVES, lambda energies: energies / 1.3),
}
