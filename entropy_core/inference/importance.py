"""Stratified importance sampling: estimates and standard errors from independent weighted chains."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropy_core.inference.diagnostics import compute_error_floor

_READINGS_PER_CHAIN = 8


def compute_log_effective_sample_size(log_weights: np.ndarray) -> float:
    return float(2 * np.logaddexp.reduce(log_weights) - np.logaddexp.reduce(2 * log_weights))


def compute_log_responsibilities(log_densities: np.ndarray) -> np.ndarray:
    """Normalise (chain, component) log-densities over the components: a partition of unity over the states."""
    return log_densities - np.logaddexp.reduce(log_densities, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    """Independent chains in strata, where each stratum's mean weight estimates its part of Z."""

    stratum_sizes: np.ndarray
    """Chains started in each stratum, including those dropped since for a negligible weight."""
    strata: np.ndarray
    log_weights: np.ndarray

    def concatenate(self, other: "ImportanceSample") -> "ImportanceSample":
        return ImportanceSample(
            self.stratum_sizes + other.stratum_sizes,
            np.concatenate([self.strata, other.strata]),
            np.concatenate([self.log_weights, other.log_weights]),
        )

    @cached_property
    def log_z(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights - np.log(self.stratum_sizes[self.strata])))

    @cached_property
    def weights(self) -> np.ndarray:
        """Normalised to sum to 1."""
        return np.exp(self.log_weights - self.log_z) / self.stratum_sizes[self.strata]

    @property
    def effective_sample_size(self) -> float:
        return float(1 / (self.weights**2).sum())

    @property
    def stratum_weights(self) -> np.ndarray:
        return np.bincount(self.strata, self.weights, len(self.stratum_sizes))

    def compute_mean(self, values: np.ndarray) -> float:
        return float((self.weights * values).sum())

    def compute_influences(self, values: np.ndarray | float, with_log_z: bool = False) -> np.ndarray:
        """Return each chain's effect on the mean of `values`, or on that plus ln Z, relative to its stratum's mean."""
        effects, stratum_means = self._compute_effects(values, with_log_z)
        return effects - stratum_means[self.strata]

    def compute_leverages(self, values: np.ndarray) -> np.ndarray:
        """Return the RMS of value − mean + 1 in each stratum: the effect on S of an error in its weight."""
        squares = np.bincount(
            self.strata, self.weights * (values - self.compute_mean(values) + 1) ** 2, len(self.stratum_sizes)
        )
        return np.sqrt(squares / (self.stratum_weights + 1e-300))

    def compute_variances(self, values: np.ndarray | float, with_log_z: bool = False) -> np.ndarray:
        """Return each stratum's part of the variance of the mean of `values`, or of that plus ln Z (delta method)."""
        sizes = np.maximum(self.stratum_sizes, 2)
        effects, stratum_means = self._compute_effects(values, with_log_z)
        squares = np.bincount(self.strata, effects**2, len(sizes))
        return np.maximum(squares - sizes * stratum_means**2, 0) * sizes / (sizes - 1)

    def compute_error(self, values: np.ndarray | float, with_log_z: bool = False) -> float:
        """Return the standard error, from the sample variance plus one standard deviation of that variance.

        Influences are skewed, so a sample whose mean is off tends to have too small a variance. The addition is 3% of
        the error for 1,000 normal influences, and 41% if one chain dominates.
        """
        variance = self.compute_variances(values, with_log_z).sum()
        variance += math.sqrt((self.compute_influences(values, with_log_z) ** 4).sum())
        return math.sqrt(variance + compute_error_floor(_READINGS_PER_CHAIN * self.effective_sample_size) ** 2)

    def _compute_effects(self, values: np.ndarray | float, with_log_z: bool) -> tuple[np.ndarray, np.ndarray]:
        effects = self.weights * (values - (self.weights * values).sum() + with_log_z)
        return effects, np.bincount(self.strata, effects, len(self.stratum_sizes)) / np.maximum(self.stratum_sizes, 1)
