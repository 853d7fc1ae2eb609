"""One-site frequencies and connected two-site correlations of weighted sequences, and their comparison."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from entropy_core.potts.profiles import count_site_states
from entropy_core.threads import map_in_threads

_SITES_PER_TASK = 8


class Moments(NamedTuple):
    frequencies: np.ndarray
    """(L, q): fᵢ(a)."""
    correlations: np.ndarray
    """(Lq, Lq) float32: Cᵢⱼ(a, b) = fᵢⱼ(a, b) − fᵢ(a) fⱼ(b), and 0 where i = j."""


class Agreement(NamedTuple):
    """How well the statistics of a model's sequences match those of an alignment."""

    pearson: float
    """The Pearson correlation between the two sets of Cᵢⱼ(a, b), i ≠ j."""
    slope: float
    """Of the model's Cᵢⱼ(a, b) against the alignment's."""
    correlation_rms_error: float
    """The root mean square difference of Cᵢⱼ(a, b)."""
    frequency_rms_error: float
    """The root mean square difference of fᵢ(a)."""


def compute_frequencies(
    states: np.ndarray, state_count: int, weights: np.ndarray | None = None, pseudocount: float = 0.0
) -> np.ndarray:
    """Return (L, q) frequencies, mixed with a fraction `pseudocount` of the uniform distribution."""
    counts = count_site_states(states, state_count, weights)
    return (1 - pseudocount) * counts / counts[0].sum() + pseudocount / state_count


def compute_moments(
    states: np.ndarray,
    state_count: int,
    weights: np.ndarray | None = None,
    pseudocount: float = 0.0,
    out: np.ndarray | None = None,
) -> Moments:
    """Return the moments of `states`, with adabmDCA's pseudocount. `out` is a buffer for the correlations."""
    row_count, length = states.shape
    raw_frequencies = compute_frequencies(states, state_count, weights)
    consensus = raw_frequencies.argmax(axis=1)
    letters, row_starts = _list_mutations(states, consensus, state_count)
    normalized_weights = np.full(row_count, 1 / row_count) if weights is None else weights / weights.sum()
    frequencies = (1 - pseudocount) * raw_frequencies + pseudocount / state_count
    correlations = np.empty((frequencies.size,) * 2, np.float32) if out is None else out
    sequences = np.ascontiguousarray(states.T), letters, row_starts, normalized_weights, consensus

    def fill_sites(start: int) -> None:
        stop = min(start + _SITES_PER_TASK, length)
        _fill_correlations(*sequences, raw_frequencies, pseudocount, start, stop, correlations)

    map_in_threads(fill_sites, range(0, length, _SITES_PER_TASK))
    return Moments(frequencies, correlations)


def compare_moments(data: Moments, model: Moments) -> Agreement:
    """Compare two sets of moments. Without variance in either's correlations, `pearson` and `slope` are 0."""
    length, state_count = data.frequencies.shape
    # Each block of correlations sums to 0, so no mean has to be subtracted.
    data_norm, model_norm = _compute_inner_product(data, data), _compute_inner_product(model, model)
    product = _compute_inner_product(data, model)
    entry_count = max(length * (length - 1), 1) * state_count**2
    return Agreement(
        pearson=min(product / math.sqrt(data_norm * model_norm), 1.0) if data_norm * model_norm else 0.0,
        slope=product / data_norm if data_norm else 0.0,
        correlation_rms_error=math.sqrt(max(data_norm + model_norm - 2 * product, 0) / entry_count),
        frequency_rms_error=math.sqrt(np.mean((data.frequencies - model.frequencies) ** 2)),
    )


def estimate_noise_fraction(
    states: np.ndarray, moments: Moments, sample_size: float, weights: np.ndarray | None = None
) -> float:
    """Return the fraction of Σ Cᵢⱼ(a, b)² that is sampling noise, if `states` are `sample_size` independent draws.

    The exact correlations would have a Pearson correlation of √(1 − fraction) with `moments`.
    """
    frequencies = moments.frequencies
    squared_deviations = (1 - 2 * frequencies + (frequencies**2).sum(axis=1, keepdims=True)).astype(np.float32)
    terms = squared_deviations[np.arange(len(frequencies)), states]
    second_moment = np.average(terms.sum(axis=1) ** 2 - (terms**2).sum(axis=1), weights=weights)
    norm = _compute_inner_product(moments, moments)
    return float(np.clip((second_moment - norm) / (sample_size * norm), 0, 1)) if norm else 1.0


def compute_profile_entropy(frequencies: np.ndarray) -> float:
    """Return the entropy of independent sites with these (L, q) frequencies."""
    positive = frequencies[frequencies > 0]
    return float(-(positive * np.log(positive)).sum())


def project_rows(states: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return (n, k): the products of the one-hot rows with (Lq, k) `directions`."""
    projections = np.zeros((len(states), directions.shape[1]), directions.dtype)
    for by_state, column in zip(np.split(directions, states.shape[1]), states.T, strict=True):
        projections += by_state.take(column, axis=0)
    return projections


def _compute_inner_product(left: Moments, right: Moments) -> float:
    return float(np.vecdot(left.correlations, right.correlations).sum(dtype=float))


def _list_mutations(states: np.ndarray, consensus: np.ndarray, state_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return site × q + state wherever a row differs from `consensus`, and the start of each row in that list."""
    is_mutated = states != consensus.astype(np.uint8)
    letters = states + np.arange(0, states.shape[1] * state_count, state_count, dtype=np.uint32)
    return np.compress(is_mutated.ravel(), letters), np.append(0, np.cumsum(np.count_nonzero(is_mutated, axis=1)))


@njit(cache=True, nogil=True)
def _fill_correlations(
    columns: np.ndarray,
    letters: np.ndarray,
    row_starts: np.ndarray,
    weights: np.ndarray,
    consensus: np.ndarray,
    frequencies: np.ndarray,
    pseudocount: float,
    start: int,
    stop: int,
    correlations: np.ndarray,
) -> None:
    """Write the rows of sites `start` to `stop`. Only pairs of mutations are counted: the marginals give the rest."""
    length, state_count = frequencies.shape
    size, flat_frequencies = frequencies.size, frequencies.ravel()
    pairs = np.empty((state_count, size))
    for i in range(start, stop):
        pairs[:] = 0
        for row in range(len(weights)):
            if columns[i, row] != consensus[i]:
                totals, weight = pairs[columns[i, row]], weights[row]
                for index in range(np.uintp(row_starts[row]), np.uintp(row_starts[row + 1])):
                    totals[letters[index]] += weight
        remainder = pairs[consensus[i]]
        for letter in range(size):
            remainder[letter] = flat_frequencies[letter]
        for a in range(state_count):
            if a != consensus[i]:
                totals = pairs[a]
                for j in range(length):
                    missing = frequencies[i, a]
                    for letter in range(np.uintp(j * state_count), np.uintp((j + 1) * state_count)):
                        missing -= totals[letter]
                    totals[j * state_count + consensus[j]] = missing
                for letter in range(size):
                    remainder[letter] -= totals[letter]
        for a in range(state_count):
            totals, output = pairs[a], correlations[i * state_count + a]
            frequency, uniform = frequencies[i, a], 1 / state_count
            for letter in range(size):  # the covariance of a mixture of the rows and the uniform distribution
                other = flat_frequencies[letter]
                between = pseudocount * (frequency - uniform) * (other - uniform)
                output[letter] = (1 - pseudocount) * (totals[letter] - frequency * other + between)
            output[i * state_count : (i + 1) * state_count] = 0
