"""Exact thermodynamics from a density of states."""

import math
from dataclasses import dataclass

import numpy as np

from entropy_core.errors import require_positive

_MIN_TEMPERATURE = 1e-6  # exp(−1/T) is already 0 here, and a larger E/T would only lose precision or overflow


@dataclass(frozen=True)
class Thermodynamics:
    """Exact values at one temperature, with Boltzmann's constant 1 and the entropy in nats."""

    temperature: float
    log_z: float
    mean_energy: float
    entropy: float
    heat_capacity: float


def compute_inverse_temperature(temperature: float) -> float:
    """Return 1/T, for any temperature above 0, infinity included."""
    if temperature != math.inf:
        require_positive("temperature", temperature)
    return 1 / max(float(temperature), _MIN_TEMPERATURE)


def compute_level_weights(density: np.ndarray, temperature: float) -> np.ndarray:
    """Return g(E) exp(−(E − min E)/T). Level 0 is occupied, so the weights neither overflow nor all underflow."""
    return density * np.exp(-compute_inverse_temperature(temperature) * np.arange(len(density)))


def compute_thermodynamics(density: np.ndarray, temperature: float, min_energy: int = 0) -> Thermodynamics:
    """Return the canonical averages for the density of states `density`, indexed by E − `min_energy`."""
    beta, energies = compute_inverse_temperature(temperature), np.arange(len(density))
    weights = compute_level_weights(density, temperature)
    log_z = math.log(weights[0]) + math.log1p(weights[1:].sum() / weights[0])
    mean = float(np.average(energies, weights=weights))
    variance = float(np.average((energies - mean) ** 2, weights=weights))
    entropy, heat_capacity = beta * mean + log_z, variance * beta * beta
    return Thermodynamics(float(temperature), log_z - beta * min_energy, mean + min_energy, entropy, heat_capacity)
