"""The exact curves of the θ path, for solvable models."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class ExactPath(NamedTuple):
    """⟨I⟩(θ) and F(θ) = −ln Z_θ, in nats."""

    mean_identity: np.ndarray
    free_energy: np.ndarray

    @property
    def running_free_energy(self) -> np.ndarray:
        """F(θmax) + ∫₀^θ ⟨I⟩, for θ from 0 to θmax: the quantity that `PathCurves.free_energy` estimates."""
        return self.free_energy[-1] + self.free_energy[0] - self.free_energy


def compute_exact_path(log_weight_by_identity: np.ndarray, thetas: ArrayLike) -> ExactPath:
    """Tilt ln Σ exp(−E/T) over the states of each identity 0, 1, ..., which is −inf where there are none."""
    identity = np.arange(len(log_weight_by_identity))
    tilted = log_weight_by_identity + np.multiply.outer(np.asarray(thetas, float), identity)
    log_z = np.logaddexp.reduce(tilted, axis=-1)
    return ExactPath((np.exp(tilted - log_z[..., None]) * identity).sum(axis=-1), -log_z)
