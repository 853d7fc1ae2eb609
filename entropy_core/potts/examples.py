"""Built-in models with exact answers."""

import numpy as np

from entropy_core.errors import InputError
from entropy_core.potts.exact import ChainPotts, DegeneratePotts, EnumeratedPotts, SolvedPotts
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import EXAMPLES


def example(name: str = "chain") -> SolvedPotts:
    """Build a model whose entropy is known exactly.

    Parameters
    ----------
    name : {"chain", "small", "independent", "subfamilies"}

    Returns
    -------
    SolvedPotts
        With `model`, `target` and `entropy(temperature)`.
    """
    if name not in EXAMPLES:
        raise InputError(f"The built-in models are {', '.join(EXAMPLES)}, not {name!r}.")
    builders = {"chain": chain, "small": small, "independent": independent, "subfamilies": subfamilies}
    return builders[name]()  # type: ignore[operator]


def chain(length: int = 120, states: int = 21, coupling: float = 1.6, seed: int = 0, name: str = "chain") -> ChainPotts:
    """Random fields, and random couplings between neighbouring sites."""
    rng = np.random.default_rng(seed)
    fields = rng.normal(0, 1.2, (length, states))
    couplings = np.zeros((length, states, length, states), np.float32)
    sites = np.arange(length - 1)
    couplings[sites, :, sites + 1] = rng.normal(0, coupling, (length - 1, states, states))
    return ChainPotts(PottsModel.from_arrays(fields, couplings, name=name), fields.argmax(axis=1).astype(np.uint8))


def independent(length: int = 60, states: int = 21, seed: int = 0) -> ChainPotts:
    return chain(length, states, 0.0, seed, "independent")


def small(length: int = 8, states: int = 4, coupling: float = 0.35, seed: int = 0) -> EnumeratedPotts:
    """Random fields, and random couplings between all pairs."""
    rng = np.random.default_rng(seed)
    upper = np.triu(np.ones((length, length)), 1)[:, None, :, None]
    couplings = rng.normal(0, coupling, (length, states, length, states)) * upper
    alphabet = "ACGU" if states == 4 else None
    return EnumeratedPotts(PottsModel.from_arrays(rng.normal(0, 0.5, (length, states)), couplings, alphabet, "small"))


def subfamilies(length: int = 80, states: int = 5, narrow_weight: float = 0.5, seed: int = 0) -> DegeneratePotts:
    """Two consensus sequences that differ everywhere, each rewarding every pair of sites that follows it.

    The target's subfamily is the narrower, and has about `narrow_weight` of the probability.
    Chains do not cross between the two.
    """
    rng = np.random.default_rng(seed)
    first = rng.integers(states, size=length)
    second = (first + rng.integers(1, states, size=length)) % states
    # Multiples of a power of 2, so that float32 holds them exactly.
    rewards = np.round(np.array([7.5, 4.75]) / length * 4096) / 4096
    wide_field = np.log((states - 1) / 4)

    matches = np.argwhere(np.add.outer(np.arange(length + 1), np.arange(length + 1)) <= length)
    others = length - matches.sum(axis=1)
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, length + 1))))
    log_sizes = log_factorial[-1] - log_factorial[matches].sum(axis=1) - log_factorial[others]
    log_sizes += others * np.log(states - 2)
    energies = -(matches * (matches - 1) / 2) @ rewards - wide_field * matches[:, 1]

    narrow_field, narrow = 0.0, matches[:, 0] > matches[:, 1]
    for _ in range(20):  # the log-odds rise by about `length` for each unit of field
        log_weights = log_sizes - energies + narrow_field * matches[:, 0]
        odds = np.logaddexp.reduce(log_weights[narrow]) - np.logaddexp.reduce(log_weights[~narrow])
        narrow_field += (np.log(narrow_weight / (1 - narrow_weight)) - odds) / length

    patterns = np.eye(states)[[first, second]]
    couplings = np.einsum("k,kia,kjb->iajb", rewards, patterns, patterns)
    couplings[np.arange(length), :, np.arange(length)] = 0
    fields = narrow_field * patterns[0] + wide_field * patterns[1]
    model = PottsModel.from_arrays(fields, couplings, name="subfamilies")
    return DegeneratePotts(
        model, first.astype(np.uint8), energies - narrow_field * matches[:, 0], matches[:, 0], log_sizes
    )
