"""Free-energy estimators for forward and reverse switching protocols.

A chain's log-weight is Σ Δθ·I with Δθ > 0 in both directions: minus the work of a forward chain, and the work of a
reverse chain.
"""

import math
from typing import NamedTuple

import numpy as np

_BISECTION_STEPS = 50


class BarResult(NamedTuple):
    """Bennett's estimate, with its standard error and diagnostics."""

    log_ratio: float
    """ln Z(θmax) − ln Z(0), which is ∫⟨I⟩dθ."""
    error: float
    overlap: float
    """Σ f(1 − f) over all chains, where f is the probability that a chain with that log-weight ran in reverse."""
    crooks_z_score: float
    """Standard errors by which the two sets of log-weights violate Crooks's relation."""


class PathEstimates(NamedTuple):
    """Equilibrium values at each point of the θ grid."""

    mean: np.ndarray
    error: np.ndarray
    integral: np.ndarray
    """∫₀^θ of `mean`."""


def compute_bar(forward: np.ndarray, reverse: np.ndarray) -> BarResult:
    """Solve Bennett's acceptance ratio (Bennett 1976; Shirts et al. 2003) for each chain's total log-weight.

    By Crooks's relation, the odds that a log-weight g is of a reverse chain are exp(g − log_ratio) times the ratio of
    the chain counts. The estimate is the intercept of that logistic regression.
    """
    log_weights = np.concatenate([forward, reverse])
    is_reverse = np.arange(len(log_weights)) >= len(forward)
    prior_log_odds = math.log(len(reverse) / len(forward))

    def compute_reverse_probability(log_ratio: float) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh((log_weights - log_ratio + prior_log_odds) / 2)

    # Bisection, because importing scipy.optimize would add 0.3 s to every run.
    low, high = float(log_weights.min()), float(log_weights.max())
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        low, high = (middle, high) if compute_reverse_probability(middle).sum() > len(reverse) else (low, middle)

    reverse_probability = compute_reverse_probability(low)
    bernoulli_variance = reverse_probability * (1 - reverse_probability) + 1e-300
    overlap = float(bernoulli_variance.sum())
    score_variance = sum(mask.sum() * reverse_probability[mask].var(ddof=1) for mask in (~is_reverse, is_reverse))
    error = math.sqrt(score_variance) / overlap if overlap > 1e-9 else math.inf

    # Score test of the hypothesis that the regression's slope is 1.
    centred = log_weights - (bernoulli_variance * log_weights).sum() / overlap
    scores = (is_reverse - reverse_probability) * centred
    slope_variance = max((scores**2).sum(), (bernoulli_variance * centred**2).sum(), 1e-12)
    return BarResult(low, error, overlap, abs(float(scores.sum())) / math.sqrt(slope_variance))


def compute_minh_adib_estimates(
    log_weight_increments: np.ndarray, affinity: np.ndarray, forward_count: int, log_ratio: float
) -> PathEstimates:
    """Estimate ⟨affinity⟩ along the path without hysteresis, with the bidirectional weights of Minh and Adib (2008).

    The arrays are (interval, chain) and (grid point, chain), with the `forward_count` forward chains first.
    """
    log_weights = np.concatenate([np.zeros_like(log_weight_increments[:1]), np.cumsum(log_weight_increments, axis=0)])
    reverse_count = log_weights.shape[1] - forward_count
    log_weights -= np.logaddexp(math.log(forward_count), math.log(reverse_count) + log_weights[-1] - log_ratio)
    maxima = log_weights.max(axis=1, keepdims=True)
    weights = np.exp(log_weights - maxima)
    totals = weights.sum(axis=1, keepdims=True)
    weights /= totals
    mean = (weights * affinity).sum(axis=1)
    error = np.sqrt(((weights * (affinity - mean[:, None])) ** 2).sum(axis=1))
    log_z = (maxima + np.log(totals))[:, 0]
    return PathEstimates(mean, error, log_z - log_z[0])
