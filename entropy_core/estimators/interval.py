"""The range of entropies of all distributions that fit the counts, which assumes no prior.

A distribution is a non-negative weight on a grid of rates λ = Np. The expected number of states that occur at least n
times is linear in those weights, and so is the entropy. Each end of the interval is therefore a convex problem:
the extreme entropy at which χ² is within Z_SCORE² of its minimum.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from entropy_core.estimators.result import EntropyInterval
from entropy_core.estimators.spectrum import FrequencySpectrum

Z_SCORE = 2.3
"""Above 1.96, because χ² is only approximately quadratic at small counts."""
_ORDERS = np.arange(1, 14)
"""The values of n that are fitted. Above them, the bias of Miller–Madow is negligible."""
_MAX_RATE, _MAX_COUNT = 36.0, 96
_FINE_LOG_RATES = np.arange(math.log(_MAX_RATE), math.log(0.05), -0.05)
_COARSE_LOG_STEP = 0.15
_GRID_RELATIVE_ERROR = 3e-4
"""The error of an expected multiplicity when a rate lies between two grid points."""
_MAX_MULTIPLIER_ITERATIONS = 12
_MAX_SIZE_DOUBLINGS = 50


class _RateGrid(NamedTuple):
    """Columns of the linear model, each for one expected sample. The last is for states above `_MAX_RATE`."""

    rates: np.ndarray
    tail_counts: np.ndarray
    """Row n − 1 is the expected number of states that occur at least n times."""
    biases: np.ndarray
    """The entropy minus the expected Miller–Madow estimate."""
    state_fractions: np.ndarray
    """The number of states, divided by K."""


def _compute_entropy_terms(counts: np.ndarray, sample_count: float) -> np.ndarray:
    """Return the contribution of a state with each count to the Miller–Madow estimate."""
    frequencies = counts / sample_count
    information = np.log(sample_count / np.maximum(counts, 1))
    return frequencies * information + (counts > 0) * (1 - frequencies) / (2 * sample_count)


def _compute_binomial_probabilities(rates: np.ndarray, sample_count: float) -> np.ndarray:
    """Return the probability of each count from 1 to `_MAX_COUNT` (rows) at each rate (columns)."""
    counts = np.arange(1, _MAX_COUNT + 1)[:, None]
    probabilities = np.minimum(rates / sample_count, 1 - 1e-9)
    with np.errstate(divide="ignore"):
        log_ratios = np.log(np.maximum(sample_count - counts + 1, 0) / counts * probabilities / (1 - probabilities))
    return np.exp(sample_count * np.log1p(-probabilities) + log_ratios.cumsum(axis=0))


@lru_cache(maxsize=8)
def _build_rate_grid(sample_count: float, log_k: float) -> _RateGrid:
    log_size = math.log(sample_count)
    # The first range spans the rates that can produce a coincidence; the second, those that K states can share.
    offsets = np.arange(0, log_size + 3, _COARSE_LOG_STEP)
    log_rates = np.concatenate([_FINE_LOG_RATES, _FINE_LOG_RATES[-1] - offsets, log_size - log_k - offsets, [log_size]])
    log_rates = np.unique(log_rates[(log_rates <= min(log_size, _FINE_LOG_RATES[0])) & (log_rates >= -log_k - 3)])
    rates = np.exp(np.maximum(log_rates, -100))
    probabilities = _compute_binomial_probabilities(rates, sample_count) / rates
    tail_counts = probabilities[::-1].cumsum(axis=0)[::-1][: _ORDERS.size]
    expected_terms = _compute_entropy_terms(np.arange(1.0, _MAX_COUNT + 1), sample_count) @ probabilities
    return _RateGrid(
        rates,
        np.column_stack([tail_counts, np.ones(_ORDERS.size)]),
        np.append((log_size - log_rates) / sample_count - expected_terms, 0),
        np.append(np.exp(-log_rates - log_k), math.exp(-log_k)),
    )


def _estimate_tail_variances(spectrum: FrequencySpectrum) -> np.ndarray:
    """Return the variance of the number of states that occur at least n times: n fₙ, by Poincaré's inequality."""
    counts, multiplicities = spectrum
    observed = (counts == _ORDERS[:, None]) @ multiplicities
    # An empty bin is not exact: resampling would fill it from the adjacent counts, or from unobserved states.
    is_small = counts <= _MAX_RATE
    resampled = _compute_binomial_probabilities(counts[is_small], counts @ multiplicities)[: _ORDERS.size]
    floors = _ORDERS * np.minimum(resampled @ multiplicities[is_small], 1) + 0.1
    floors[:2] = np.maximum(floors[:2], 2)
    return _ORDERS * observed + floors + (_GRID_RELATIVE_ERROR * observed) ** 2


class _EntropyProblem:
    """χ² = |`design` x − `observed`|² and entropy = `offset` + `coefficients` x, for x ≥ 0."""

    def __init__(self, spectrum: FrequencySpectrum, log_k: float) -> None:
        counts, multiplicities = spectrum
        sample_count = float(counts @ multiplicities)
        self.log_k, self.grid = log_k, _build_rate_grid(sample_count, log_k)
        tail_counts, variances = (counts >= _ORDERS[:, None]) @ multiplicities, _estimate_tail_variances(spectrum)

        def compute_increments(values: np.ndarray) -> np.ndarray:
            return _compute_entropy_terms(values, sample_count) - _compute_entropy_terms(values - 1, sample_count)

        # The counts above the fitted orders absorb any excess of samples, and add noise of their own.
        is_large = counts > _ORDERS[-1]
        large_sizes = np.append(counts[is_large] * multiplicities[is_large], variances[-1])
        large_increments = compute_increments(np.append(counts[is_large], _ORDERS[-1] + 1))
        mean_increment = large_sizes @ large_increments / large_sizes.sum()
        large_variance = large_sizes @ (large_increments - mean_increment) ** 2
        large_error = math.sqrt(large_variance + multiplicities[is_large].sum() / (2 * sample_count**2))
        increments = compute_increments(_ORDERS) - mean_increment

        # Rows: the tail counts, their sum, K, and that noise. Extra columns: the slack of K, and the noise's two signs.
        errors = np.sqrt(np.append(variances, large_sizes.sum()))
        k_tolerance = 0.01 * math.exp(-log_k) + 1e-5
        design = np.zeros((errors.size + 2, self.grid.biases.size + 3))
        design[:-2, :-3] = np.vstack([self.grid.tail_counts, self.grid.tail_counts.sum(axis=0)]) / errors[:, None]
        design[-2, :-2] = np.append(self.grid.state_fractions, 1) / k_tolerance
        design[-1, -2:] = 1
        self.observed = np.append(np.append(tail_counts, tail_counts.sum()) / errors, [1 / k_tolerance, 0])
        coefficients = np.append(self.grid.biases + increments @ self.grid.tail_counts, [0, large_error, -large_error])
        self.column_norms = np.linalg.norm(design, axis=0)
        self.design, self.coefficients = design / self.column_norms, coefficients / self.column_norms
        self.offset = float(_compute_entropy_terms(counts, sample_count) @ multiplicities - increments @ tail_counts)

        self.initial_error = math.sqrt(variances @ increments**2 + large_error**2) + 1 / sample_count
        solution, residual_norm = nnls(self.design, self.observed, maxiter=10_000)
        self.min_chi_square = residual_norm**2
        self.fitted_entropy = self.offset + float(self.coefficients @ solution)
        # Counts that no distribution fits, such as equal counts, widen the interval by the Birge ratio.
        self.max_excess = Z_SCORE**2 * max(1, self.min_chi_square / _ORDERS.size)
        self.grid_error = _COARSE_LOG_STEP**2 / 8 * tail_counts[0] / sample_count

    def find_bound(self, sign: int) -> tuple[float, np.ndarray]:
        """Return the greatest (`sign` = 1) or least (−1) entropy, and the expected samples at each rate there."""
        multiplier, best_bound = Z_SCORE / self.initial_error, math.inf
        # A row that pulls the entropy toward a distant target acts as the Lagrangian's linear term.
        distance = 10 * (self.log_k + 1)
        target = self.fitted_entropy + sign * distance
        for _ in range(_MAX_MULTIPLIER_ITERATIONS):
            weight = math.sqrt(multiplier / distance)
            solution, _ = nnls(
                np.vstack([self.design, weight * self.coefficients]),
                np.append(self.observed, weight * (target - self.offset)),
                maxiter=10_000,
            )
            entropy = self.offset + float(self.coefficients @ solution)
            excess = float(np.sum((self.design @ solution - self.observed) ** 2)) - self.min_chi_square
            # By weak duality every multiplier gives a valid bound, so stopping early can only widen the interval.
            duality_gap = (self.max_excess - excess) / (2 * weight**2 * abs(target - entropy))
            best_bound = min(best_bound, sign * entropy + duality_gap)
            if abs(excess / self.max_excess - 1) < 0.25 or (sign > 0 and entropy >= self.log_k):
                break
            multiplier *= math.sqrt(self.max_excess / max(excess, 1e-3))
        bound = min(max(sign * (best_bound + self.grid_error), 0.0), self.log_k)
        return bound, (solution / self.column_norms)[: self.grid.rates.size]


def compute_assumed_k(spectrum: FrequencySpectrum) -> int:
    """Return the limit that replaces an unknown K where a finite one is needed: 10⁸ N, rounded up to a power of 10."""
    return 10 ** (8 + math.ceil(math.log10(spectrum.sample_count)))


def compute_interval(spectrum: FrequencySpectrum, log_k: float) -> EntropyInterval:
    """Return the least and the greatest entropy that the counts allow, for at most exp(`log_k`) states, a finite limit.

    References
    ----------
    Valiant and Valiant (2013), "Estimating the unseen: improved estimators for entropy and other properties", NIPS 26.
    """
    problem = _EntropyProblem(spectrum, log_k)
    return EntropyInterval(problem.find_bound(-1)[0], problem.find_bound(1)[0])


def project_spectra(spectrum: FrequencySpectrum, log_k: float) -> Iterator[FrequencySpectrum]:
    """Yield the expected spectrum at 2N, 4N, ... samples, for the distribution of least entropy that fits."""
    problem = _EntropyProblem(spectrum, log_k)
    expected_samples = problem.find_bound(-1)[1]
    rates = problem.grid.rates[expected_samples > 0]
    state_counts = expected_samples[expected_samples > 0] / rates
    # The largest counts supply the samples that the grid does not account for.
    sizes = (spectrum.counts * spectrum.multiplicities)[::-1]
    remaining_sizes = np.clip(sizes.sum() - expected_samples.sum() - (sizes.cumsum() - sizes), 0, sizes)[::-1]
    rates = np.append(rates, spectrum.counts)
    state_counts = np.append(state_counts, remaining_sizes / spectrum.counts)
    for factor in 2.0 ** np.arange(1, _MAX_SIZE_DOUBLINGS):
        is_small = factor * rates <= _MAX_RATE
        probabilities = _compute_binomial_probabilities(factor * rates[is_small], factor * sizes.sum())
        yield FrequencySpectrum(
            np.append(np.arange(1.0, _MAX_COUNT + 1), factor * rates[~is_small]),
            np.append(probabilities @ state_counts[is_small], state_counts[~is_small]),
        )
