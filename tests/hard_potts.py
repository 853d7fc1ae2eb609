"""Solvable Potts models with basins that chains rarely enter or leave. Each comes with exact samples."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq
from scipy.special import comb, gammaln, logsumexp, softmax
from scipy.stats import entropy

from entropy_core import EnumeratedPotts, PottsModel


class HardModel(NamedTuple):
    model: PottsModel
    rows: np.ndarray
    entropy: float
    temperature: float = 1.0


def build_narrow_basin(weight, field, length=40, state_count=5, row_count=2000):
    """Free sites, with a reward for each pair that equals state 0. The ordered basin has probability `weight`.

    A more negative `field` on state 0 raises the barrier between the basins.
    """
    matches = np.arange(length + 1)
    log_sizes = gammaln(length + 1) - gammaln(matches + 1) - gammaln(length - matches + 1)
    log_sizes += (length - matches) * np.log(state_count - 1)

    def compute_probabilities(reward):
        return softmax(log_sizes + field * matches + reward * matches * (matches - 1) / 2)

    reward = np.float32(brentq(lambda value: compute_probabilities(value)[length // 2 :].sum() - weight, 0, 5))
    probabilities, rng = compute_probabilities(float(reward)), np.random.default_rng(0)
    couplings = np.zeros((length, state_count) * 2)
    couplings[:, 0, :, 0] = reward * (1 - np.eye(length))
    is_match = rng.random((row_count, length)).argsort() < rng.choice(matches, (row_count, 1), p=probabilities)
    rows = np.where(is_match, 0, rng.integers(1, state_count, is_match.shape))
    model = PottsModel.from_arrays(np.tile(field * np.eye(state_count)[0], (length, 1)), couplings)
    return HardModel(model, rows, entropy(probabilities) + probabilities @ log_sizes)


def build_many_basins(state_count=40, length=12, coupling=2.0):
    """A ferromagnet so cold that only the uniform sequences and their single mutants matter, to 1e-5 nats."""
    fields = np.tile(np.random.default_rng(0).normal(0, 0.05, state_count), (length, 1))
    couplings = np.einsum("ij,ab->iajb", coupling * (1 - np.eye(length)), np.eye(state_count))
    log_weights = length * fields[0]
    mutants = log_weights[:, None] + fields[0] - fields[0][:, None] - coupling * (length - 1)
    all_log_weights = np.append(log_weights, np.tile(mutants[~np.eye(state_count, dtype=bool)], length))
    letters = np.random.default_rng(1).choice(state_count, 2000, p=softmax(log_weights))
    rows = np.repeat(letters[:, None], length, axis=1)
    return HardModel(PottsModel.from_arrays(fields, couplings), rows, entropy(softmax(all_log_weights)))


def build_cold_glass(block_count=4, length=7, state_count=4, temperature=0.3):
    """Independent spin-glass blocks, so that the basins are all combinations of each block's frozen states."""
    rng, upper = np.random.default_rng(0), np.triu(np.ones((length, length)), 1)[:, None, :, None]
    blocks = [
        EnumeratedPotts(PottsModel.from_arrays(np.zeros((length, state_count)), upper * couplings))
        for couplings in rng.normal(0, 0.75, (block_count, *(length, state_count) * 2))
    ]
    shape = (block_count * length, state_count)
    couplings = block_diag(*(block.model.couplings.reshape(length * state_count, -1) for block in blocks))
    indices = [block.sample(2000, temperature, seed)[0] for seed, block in enumerate(blocks)]
    rows = np.hstack([np.transpose(np.unravel_index(index, [state_count] * length)) for index in indices])
    model = PottsModel.from_arrays(np.zeros(shape), couplings.reshape(shape * 2))
    return HardModel(model, rows, sum(block.entropy(temperature) for block in blocks), temperature)


def build_spin_blocks(block_count=20, link=0.0, size=7, flip_probability=0.002):
    """Frozen ferromagnets in a field. Each spin has the coupling ±`link` to every spin of the next block."""
    counts, field = np.arange(size + 1), -np.log(flip_probability) / size
    spins, links = 2 * counts - size, link * np.resize([1, -1], block_count - 1)
    log_weights = field * counts + (spins**2 - size) / 2

    def compute_log_z(beta):
        log_terms = np.log(comb(size, counts)) + beta * log_weights
        message = log_terms
        for strength in links:
            message = log_terms + logsumexp(message[:, None] + beta * strength * np.outer(spins, spins), axis=0)
        return logsumexp(message)

    strengths = np.kron(np.eye(block_count) + np.diag(links, 1), np.ones((size, size)))
    couplings = np.einsum("ij,ab->iajb", np.triu(strengths, 1), [[1, -1], [-1, 1]])
    model = PottsModel.from_arrays(np.tile([field, 0], (block_count * size, 1)), couplings)
    exact = compute_log_z(1) - (compute_log_z(1 + 1e-5) - compute_log_z(1 - 1e-5)) / 2e-5
    return HardModel(model, np.zeros((1, model.length), np.uint8), exact)


def build_permutations(length=6):
    """Equal letters are forbidden, so no change of one site connects two allowed sequences."""
    fields, rows = np.random.default_rng(0).normal(size=(length, length)), np.array([*permutations(range(length))])
    couplings = -999 * np.einsum("ij,ab->iajb", 1 - np.eye(length), np.eye(length))
    probabilities = softmax(fields[range(length), rows].sum(axis=1))
    return HardModel(PottsModel.from_arrays(fields, couplings), rows[:1], entropy(probabilities))


def build_fixed_count(length=30):
    """Spins with the energy 20 (n − length / 2)², where n counts the sites in state 0."""
    couplings = np.einsum("ij,ab->iajb", 1 - np.eye(length), [[-40, 0], [0, 0]])
    model = PottsModel.from_arrays(np.tile([20.0 * (length - 1), 0], (length, 1)), couplings)
    return HardModel(model, np.arange(length)[None] % 2, np.log(comb(length, length // 2)))
