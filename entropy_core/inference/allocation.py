"""How many sweeps or chains to add, and where to spend them."""

import numpy as np

_UNIFORM_FRACTION = 0.15


def compute_growth(error_ratio: float) -> float:
    """Return the samples to add, as a fraction of those taken, to shrink an error by `error_ratio`.

    The margin of 5%, and the minimum of 7%, avoid many small rounds near the tolerance.
    """
    return 1.05 * min(error_ratio, 1e6) ** 2 - 0.98


def allocate_sweeps_evenly(total: int, interval_count: int) -> np.ndarray:
    return _allocate_proportionally(total, np.ones(interval_count))


def allocate_sweeps_by_friction(total: int, sweep_counts: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Minimise the variance of the work, given the `variances` that each interval had with `sweep_counts`.

    An interval's variance falls as 1/sweeps, so its optimal fraction is proportional to √(variance × sweeps). A uniform
    part remains, for intervals whose variance comes from rare events.
    """
    optimum = np.sqrt(variances * sweep_counts) + 1e-12
    return _allocate_proportionally(total, (1 - _UNIFORM_FRACTION) * optimum / optimum.mean() + _UNIFORM_FRACTION)


def _allocate_proportionally(total: int, weights: np.ndarray) -> np.ndarray:
    """Split `total` into integers of at least 1."""
    remainder = max(total - len(weights), 0)
    return 1 + np.diff(np.round(remainder * np.cumsum(weights) / weights.sum()), prepend=0).astype(int)
