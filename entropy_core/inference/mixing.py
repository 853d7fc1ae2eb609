"""A mixing diagnostic on states, which finds slow modes that the energy does not show."""

from typing import NamedTuple

import numpy as np

from entropy_core.inference.diagnostics import is_mean_significant

_STATES_PER_WINDOW = 8
_NEGLIGIBLE_DISTANCE = 0.05


class StateWindows(NamedTuple):
    """States (time, chain, site) from the second and the last quarter of a run."""

    early: np.ndarray
    late: np.ndarray

    @classmethod
    def from_saved_states(cls, saved_states: np.ndarray, sweep_indices: np.ndarray) -> "StateWindows":
        def select_window(start: float, stop: float) -> np.ndarray:
            times = np.linspace(start, stop, _STATES_PER_WINDOW + 1)[1:] * sweep_indices[-1]
            return saved_states[np.searchsorted(sweep_indices, times)].reshape(len(times), saved_states.shape[1], -1)

        return cls(select_window(0.25, 0.5), select_window(0.75, 1))

    @property
    def basin_distance(self) -> float:
        """The persistent distance above which two chains are in different basins."""
        return max(3, 0.1 * self.early.shape[2])

    def compute_distance_matrix(self) -> np.ndarray:
        """Count, for each pair of chains, the sites at which they differ in the same way in both windows.

        This persistent distance has the expected value 0 for chains that mix between the windows.
        """
        _, chain_count, site_count = self.early.shape
        state_count = int(max(self.early.max(), self.late.max())) + 1
        cells = np.arange(chain_count * site_count).reshape(chain_count, -1) * state_count
        early, late = (
            np.bincount((window + cells).ravel(), minlength=cells.size * state_count).astype(np.float32)
            for window in self
        )
        # The counts are small integers, so the product is exact in any order of summation.
        matches = early.reshape(chain_count, -1) @ late.reshape(chain_count, -1).T
        differences = matches.diagonal()[:, None] - matches
        return (differences + differences.T) / (2 * _STATES_PER_WINDOW**2)

    def compute_pair_distances(self) -> np.ndarray:
        """Return the persistent distances of chains 0 and 1, 2 and 3, and so on, in linear time."""
        pair_count = self.early.shape[1] // 2
        first, second = slice(0, 2 * pair_count, 2), slice(1, 2 * pair_count, 2)

        def count_matches(early_chains: slice, late_chains: slice) -> np.ndarray:
            late = self.late[:, late_chains]
            matches = np.zeros(late.shape[1:], np.uint8)
            for early in self.early:
                matches += (early[early_chains] == late).view(np.uint8).sum(axis=0, dtype=np.uint8)
            return matches.sum(axis=-1, dtype=float)

        within = count_matches(first, first) + count_matches(second, second)
        return (within - count_matches(first, second) - count_matches(second, first)) / (2 * _STATES_PER_WINDOW**2)

    def measure_persistence(self) -> tuple[float, bool]:
        """Return the mean persistent distance of disjoint pairs, and whether it shows that chains have not mixed."""
        distances = self.compute_pair_distances()
        mean = float(distances.mean())
        has_slow_mode = mean > _NEGLIGIBLE_DISTANCE and len(distances) > 1 and is_mean_significant(distances)
        return mean, bool(distances.max() > self.basin_distance or has_slow_mode)
