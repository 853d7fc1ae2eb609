"""The Pareto diagnostic for heavy tails."""

import math

import numpy as np

MAX_PARETO_SHAPE = 0.7
"""Above this, a sample mean converges too slowly for its standard error to be trusted (Vehtari et al. 2024)."""
_MIN_TAIL_SIZE = 5
_PRIOR_SIZE = 10


def estimate_pareto_shape(values: np.ndarray) -> float:
    """Return k̂, the shape of a generalised Pareto distribution fitted to the largest `values`.

    Moments of order below 1/k̂ exist. The fit is that of Zhang and Stephens (2009), with the tail size and the weak
    prior at 0.5 of Vehtari et al. (2024). A sample whose largest values are nearly all equal has no tail, and gives 0.
    """
    tail_size = int(min(len(values) / 5, 3 * math.sqrt(len(values))))
    threshold, *tail = np.sort(values)[-tail_size - 1 :]
    excesses = np.array([value - threshold for value in tail if value > threshold])
    if (count := len(excesses)) < _MIN_TAIL_SIZE:
        return 0.0
    excesses /= excesses[-1]
    grid_size = 30 + int(math.sqrt(count))
    first_quartile = max(excesses[int(count / 4 + 0.5) - 1], 1e-100)
    rates = 1 + (1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))) / (3 * first_quartile)
    shapes = np.log1p(-rates[:, None] * excesses).mean(axis=1)
    rates, shapes = rates[shapes != 0], shapes[shapes != 0]
    log_likelihoods = count * (np.log(-rates / shapes) - shapes - 1)
    rate = rates @ np.exp(log_likelihoods - np.logaddexp.reduce(log_likelihoods))
    return float((count * np.log1p(-rate * excesses).mean() + _PRIOR_SIZE * 0.5) / (count + _PRIOR_SIZE))
