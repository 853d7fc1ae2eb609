"""Weighted rows in clusters, which are the independent units for errors and for holding out."""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.potts.statistics import compute_frequencies


class WeightedRows(NamedTuple):
    """Rows of an alignment, each with a weight and the integer label of its cluster."""

    states: np.ndarray
    weights: np.ndarray
    clusters: np.ndarray

    @classmethod
    def from_independent(cls, states: np.ndarray) -> "WeightedRows":
        """Count every row once, as a cluster of its own."""
        return cls(states, np.ones(len(states)), np.arange(len(states)))

    @property
    def effective_count(self) -> float:
        """M_eff."""
        return float(self.weights.sum())

    @property
    def cluster_count(self) -> int:
        return len(np.unique(self.clusters))

    def estimate_mean(self, values: np.ndarray) -> tuple[float, float]:
        """Return the weighted mean of one value per row, and its standard error with clusters as independent units."""
        mean = float(np.average(values, weights=self.weights))
        residuals = np.bincount(np.unique(self.clusters, return_inverse=True)[1], self.weights * (values - mean))
        if len(residuals) < 2:
            return mean, math.nan
        return mean, math.sqrt((residuals**2).sum() * len(residuals) / (len(residuals) - 1)) / self.effective_count

    def select_rows(self, selection: np.ndarray) -> "WeightedRows":
        return WeightedRows(*(array[selection] for array in self))

    def compute_profile(self, state_count: int) -> np.ndarray:
        """Return the (L, q) frequencies, with one uniform row as a pseudocount."""
        return compute_frequencies(self.states, state_count, self.weights, 1 / (self.effective_count + 1))

    def assign_folds(self, state_count: int, fold_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return each row's fold. A cluster stays whole, and is equally likely to be in any fold.

        Clusters are stratified by their likelihood under independent sites, so that every fold gets typical and
        unusual rows alike, and depends little on the seed.
        """
        log_likelihoods = np.zeros(len(self.states))
        for frequencies, column in zip(self.compute_profile(state_count), self.states.T, strict=True):
            log_likelihoods += np.log(frequencies)[column]
        labels = np.unique(self.clusters, return_inverse=True)[1]
        means = np.bincount(labels, self.weights * log_likelihoods) / np.bincount(labels, self.weights)
        strata = rng.permuted(np.tile(np.arange(fold_count), (len(means) // fold_count + 1, 1)), axis=1)
        folds = np.empty(len(means), int)
        folds[np.argsort(means, kind="stable")] = strata.ravel()[: len(means)]
        return folds[labels]
