"""Potts models whose entropy and θ path are known exactly."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError, require_integer, require_positive
from entropy_core.inference.exact_path import ExactPath, compute_exact_path
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.model import PottsModel

MAX_ENUMERATED = 2**24
MAX_SAMPLES = 10**8


@dataclass(eq=False, repr=False)
class SolvedPotts(ABC):
    """A `model` and a `target` whose entropy and θ path are known exactly."""

    model: PottsModel
    target: np.ndarray

    @abstractmethod
    def _compute_log_z_by_identity(self, beta: float) -> np.ndarray:
        """Return ln Σ exp(−βE) over the sequences with 0, 1, ... L sites equal to the target's."""

    @property
    def count(self) -> int:
        """The number of sequences."""
        return self.model.states**self.model.length

    def log_z(self, temperature: float = 1.0) -> float:
        """Return the exact ln Z at `temperature`."""
        require_positive("temperature", temperature)
        return float(np.logaddexp.reduce(self._compute_log_z_by_identity(1 / temperature)))

    def entropy(self, temperature: float = 1.0) -> float:
        """Return the entropy in nats: d(T ln Z)/dT, by a central difference that is accurate to about 1e-7."""
        require_positive("temperature", temperature)
        low, high = temperature * (1 - 1e-5), temperature * (1 + 1e-5)
        return (high * self.log_z(high) - low * self.log_z(low)) / (high - low)

    def exact_path(self, thetas: ArrayLike, temperature: float = 1.0) -> ExactPath:
        """Return the exact ⟨I⟩ and F at each of `thetas`."""
        require_positive("temperature", temperature)
        return compute_exact_path(self._compute_log_z_by_identity(1 / temperature), thetas)

    def exact_distances(self, temperature: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Return, for 0 to L mutations from the target, ln P of exactly so many and the entropy within so many."""
        require_positive("temperature", temperature)
        low, high = temperature * (1 - 1e-5), temperature * (1 + 1e-5)
        log_z, log_z_low, log_z_high = (self._compute_log_z_by_identity(1 / t)[::-1] for t in (temperature, low, high))
        within_low, within_high = np.logaddexp.accumulate([log_z_low, log_z_high], axis=1)
        return log_z - np.logaddexp.reduce(log_z), (high * within_high - low * within_low) / (high - low)

    def system(self, temperature: float = 1.0) -> PottsChains:
        """Return the Markov chains that `theta_path` integrates."""
        return PottsChains(self.model, self.target, temperature)

    def __repr__(self) -> str:
        return f"{self.model.name}: {self.model.length} sites, exact entropy {self.entropy():.4f} nats at T = 1"


class EnumeratedPotts(SolvedPotts):
    """The exact solution of a small model, by enumeration.

    Parameters
    ----------
    model : PottsModel
        With at most 2²⁴ sequences.
    target : array, optional
        State indices. The default is the sequence of lowest energy.
    """

    def __init__(self, model: PottsModel, target: ArrayLike | None = None) -> None:
        length, states = model.fields.shape
        if states**length > MAX_ENUMERATED:
            raise InputError(
                f"The model has {states}^{length} sequences, and at most {MAX_ENUMERATED:,} can be enumerated."
            )
        fields = np.where(model.forbidden, -np.inf, model.fields)
        energies = np.zeros(())
        for i in range(length):  # one more axis for each site
            energies = energies[..., None] - fields[i]
            for j in range(i):
                energies -= model.couplings[j, :, i].reshape(states, *[1] * (i - j - 1), states)
        ground_state = np.unravel_index(energies.argmin(), energies.shape)
        super().__init__(model, model.as_states(ground_state if target is None else target)[0])
        identity = np.zeros((), np.uint8)
        for state in self.target:
            identity = identity[..., None] + (np.arange(states) == state)
        self._energies, self._identity = energies.ravel(), identity.ravel()

    def _compute_log_z_by_identity(self, beta: float) -> np.ndarray:
        return _sum_by_identity(self._identity, -beta * self._energies, self.model.length)

    def sample(self, n: int, temperature: float = 1.0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Draw `n` independent sequences, and return their indices in the enumeration and their energies."""
        require_integer("n", n, 1, MAX_SAMPLES)
        require_positive("temperature", temperature)
        weights = np.exp((self._energies.min() - self._energies) / temperature)
        labels = np.random.default_rng(seed).choice(len(weights), n, p=weights / weights.sum())
        return labels, self._energies[labels]


class ChainPotts(SolvedPotts):
    """A model that couples only neighbouring sites, solved by transfer matrices."""

    def _compute_log_z_by_identity(self, beta: float) -> np.ndarray:
        model = self.model
        table = np.full((model.length + 1, model.states), -np.inf)  # by identity so far, and last state
        table[0] = 0
        for site, target_state in enumerate(self.target):
            if site:
                bond = beta * model.couplings[site - 1, :, site].astype(float)
                terms = table[: site + 1, :, None] + bond
                maxima = terms.max(axis=1)
                table[: site + 1] = maxima + np.log(np.exp(terms - maxima[:, None]).sum(axis=1))
            table += beta * model.fields[site]
            table[:, target_state] = np.roll(table[:, target_state], 1)
        return np.logaddexp.reduce(table, axis=1)


@dataclass(eq=False, repr=False)
class DegeneratePotts(SolvedPotts):
    """A model whose sequences fall into few classes of equal energy and identity."""

    energies: np.ndarray
    identities: np.ndarray
    log_sizes: np.ndarray

    def _compute_log_z_by_identity(self, beta: float) -> np.ndarray:
        return _sum_by_identity(self.identities, self.log_sizes - beta * self.energies, self.model.length)


def _sum_by_identity(identities: np.ndarray, log_weights: np.ndarray, length: int) -> np.ndarray:
    totals = np.full(length + 1, -np.inf)
    np.logaddexp.at(totals, identities, log_weights)
    return totals
