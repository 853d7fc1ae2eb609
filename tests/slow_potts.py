"""Slow, obvious reference implementations of the Potts code, and solvable models that are hard to sample."""

import math
from itertools import combinations, product

import numpy as np

from entropy_core import PottsModel


def compute_energy(model, sequence):
    pairs = sum(float(model.couplings[i, sequence[i], j, sequence[j]]) for i, j in combinations(range(model.length), 2))
    return -pairs - sum(model.fields[i, state] for i, state in enumerate(sequence))


def enumerate_distribution(model, temperature=1.0, target=None, theta=0.0):
    """Every sequence, its probability, and ln Z."""
    sequences = np.array(list(product(range(model.states), repeat=model.length)), np.uint8)
    log_weights = np.array([-compute_energy(model, sequence) / temperature for sequence in sequences])
    if theta:
        log_weights += theta * (sequences == target).sum(axis=1)
    log_z = np.logaddexp.reduce(log_weights)
    return sequences, np.exp(log_weights - log_z), log_z


def compute_entropy(model, temperature=1.0):
    return -sum(p * math.log(p) for p in enumerate_distribution(model, temperature)[1] if p > 0)


def draw_random_model(length, states, seed, coupling=0.5, density=1.0):
    rng = np.random.default_rng(seed)
    linked = np.triu(rng.random((length, length)) < density, 1)[:, None, :, None]
    couplings = rng.normal(0, coupling, (length, states, length, states)) * linked
    return PottsModel.from_arrays(rng.normal(size=(length, states)), couplings)


def build_magnets(count, coupling, size=8, field=0.1):
    """Separate ferromagnets, each of which flips as a whole only rarely; a target; and the exact entropy.

    A flip takes about 100 sweeps at a coupling of 0.65, and thousands at 0.8.
    """
    magnet = PottsModel.from_arrays(
        np.tile([field, 0], (size, 1)), np.einsum("ij,ab->iajb", 1 - np.eye(size), coupling * np.eye(2))
    )
    couplings = np.kron(np.eye(count), magnet.couplings.reshape(2 * size, -1)).reshape(count * size, 2, -1, 2)
    model = PottsModel.from_arrays(np.tile(magnet.fields, (count, 1)), couplings)
    return model, np.zeros(count * size, np.uint8), count * compute_entropy(magnet)
