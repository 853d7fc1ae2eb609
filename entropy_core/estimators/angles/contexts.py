"""The search for the group of variables on which a uniformly distributed residual depends.

Each group has a contingency table against the residual, scored by its Bayes factor against independence. That factor
has mean 1 under independence, so Markov's inequality limits false detections however sparse the table is.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numba
import numpy as np

_TABLE_SHAPES = {
    **{(1, 4): math.inf, (1, 13): math.inf, (1, 64): 40},
    **{(2, 4): 2000, (2, 13): 700, (2, 29): 10},
    **{(3, 4): 7000, (3, 9): 40, (4, 3): 1100},
}
"""For a group's size and the number of bins of each variable, the largest number of groups that is searched."""
_MAX_TABLE_SIZE = 2**16
_CONCENTRATIONS = np.array([0.5, 4, 32, 256])
"""Of the Dirichlet priors, which suit strong to weak dependence."""
_FALSE_DETECTION_RATE = 0.01


class Variable(NamedTuple):
    """A value for each frame: a class, and optionally a quantile within that class."""

    classes: np.ndarray
    quantiles: np.ndarray | None = None

    def assign_cells(self, bin_count: int) -> np.ndarray:
        """Divide each class into equally populated cells, with at least `bin_count` cells in all."""
        if self.quantiles is None:
            return self.classes
        cells_per_class = math.ceil(bin_count / (int(self.classes.max()) + 1))
        return cells_per_class * self.classes + _assign_bins(self.quantiles, cells_per_class)


class Context(NamedTuple):
    """The variables on which a residual depends most."""

    indices: tuple[int, ...]
    cells: np.ndarray
    """Each frame's row of the table."""
    information: float
    """The log Bayes factor for each frame, which underestimates the mutual information."""


def _assign_bins(quantiles: np.ndarray, bin_count: int) -> np.ndarray:
    return np.minimum(quantiles * bin_count, bin_count - 1).astype(np.uint8)


@cache
def _list_groups(variable_count: int, group_size: int) -> np.ndarray:
    return np.array(list(combinations(range(variable_count), group_size)), np.int32)


@numba.njit(cache=True, nogil=True)
def _score_tables(
    cells: np.ndarray, sizes: np.ndarray, bins: np.ndarray, bin_count: int, groups: np.ndarray, log_terms: np.ndarray
) -> np.ndarray:
    """Return each group's largest log Bayes factor. `log_terms[0 or 1, count]` are those of a cell and of a row."""
    scores, indices = np.zeros(len(groups)), np.empty(bins.size, np.uint32)
    table, totals = np.empty(_MAX_TABLE_SIZE, np.uint32), np.empty(log_terms.shape[2])
    for group_index, group in enumerate(groups):
        table_size = bin_count
        indices[:] = bins
        for variable in group:
            row, stride = cells[variable], np.uint32(table_size)
            for frame in range(bins.size):
                indices[frame] += stride * np.uint32(row[frame])
            table_size *= sizes[variable]
        if table_size > _MAX_TABLE_SIZE:
            continue
        table[:table_size], totals[:] = 0, 0.0
        for index in indices:
            table[index] += 1
        for start in range(0, table_size, bin_count):
            row_count = 0
            for count in table[start : start + bin_count]:
                row_count += count
                for prior in range(totals.size):
                    totals[prior] += log_terms[0, count, prior]
            for prior in range(totals.size):
                totals[prior] -= log_terms[1, row_count, prior]
        scores[group_index] = totals.max()
    return scores


class ContextSearch:
    """Searches the first frames of its input, as many as `max_work` table entries allow for each shape of table."""

    def __init__(self, frame_count: int, max_work: float) -> None:
        self._max_work = max_work
        self.min_frame_count = frame_count
        """The fewest frames that any table had, which sets the weakest dependence that can be found."""
        counts = np.arange(frame_count + 1)[:, None]
        priors = {bins: np.stack([_CONCENTRATIONS, bins * _CONCENTRATIONS])[:, None] for _, bins in _TABLE_SHAPES}
        self._log_terms = {
            bins: np.cumsum(np.log1p(np.maximum(counts - 1, 0) / prior), axis=1) for bins, prior in priors.items()
        }

    def is_nonuniform(self, quantiles: np.ndarray) -> bool:
        """Whether `quantiles` differ significantly from a uniform distribution."""
        return self.find_context(quantiles, [Variable(np.zeros(quantiles.size, np.uint8))]) is not None

    def find_context(self, quantiles: np.ndarray, variables: Sequence[Variable]) -> Context | None:
        """Return the group of `variables` with the most evidence of dependence, or None if none is significant."""
        best_context = None
        for (group_size, bin_count), max_group_count in _TABLE_SHAPES.items():
            if not 0 < math.comb(len(variables), group_size) <= max_group_count:
                continue
            groups = _list_groups(len(variables), group_size)
            cells = np.array([variable.assign_cells(bin_count) for variable in variables])
            frame_count = min(quantiles.size, int(self._max_work / len(groups)))
            self.min_frame_count = min(self.min_frame_count, frame_count)
            sizes, bins = cells.max(axis=1).astype(np.int64) + 1, _assign_bins(quantiles[:frame_count], bin_count)
            scores = _score_tables(cells, sizes, bins, bin_count, groups, self._log_terms[bin_count])
            test_count = len(groups) * len(_TABLE_SHAPES) * _CONCENTRATIONS.size
            information = (scores.max() - math.log(test_count / _FALSE_DETECTION_RATE)) / frame_count
            if information > (best_context.information if best_context else 0):
                group = groups[scores.argmax()]
                joint_cells = np.ravel_multi_index(tuple(cells[group]), sizes[group])
                best_context = Context(tuple(group.tolist()), joint_cells, information)
        return best_context


def sum_pairwise_excess(quantiles: np.ndarray, variables: Sequence[Variable]) -> tuple[float, int]:
    """Return Pearson's χ² of `quantiles` against each of `variables`, summed, and its degrees of freedom."""
    bin_count, statistic, freedom = 4, 0.0, 0
    bins = _assign_bins(quantiles, bin_count)
    for variable in variables:
        indices = bin_count * variable.assign_cells(bin_count).astype(np.intp) + bins
        table = np.bincount(indices, minlength=bin_count * (indices.max() // bin_count + 1)).reshape(-1, bin_count)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / quantiles.size
        statistic += float(np.sum((table - expected) ** 2 / expected))
        freedom += (table.shape[0] - 1) * (table.shape[1] - 1)
    return statistic, freedom
