"""Standard errors and significance tests on one value per independent chain."""

import math

import numpy as np

Z_THRESHOLD = 3.5
"""Standard errors. A run makes about 25 comparisons, so a correct one fails about once in 100."""
ROUNDING_ERROR = 1e-4
"""Nats. The precision of a mean energy, since sweeps use float32."""


def compute_standard_error(chain_values: np.ndarray) -> float:
    return float(chain_values.std(ddof=1)) / math.sqrt(len(chain_values))


def compute_error_floor(reading_count: float) -> float:
    """Return the rounding error plus the entropy of states too rare to be sampled, which matters when frozen."""
    return ROUNDING_ERROR + (1 + math.log(reading_count)) / reading_count


def is_mean_significant(chain_values: np.ndarray) -> bool:
    """Test the mean against 0. For few chains the threshold widens, as the quantile of Student's t does."""
    threshold = Z_THRESHOLD + (Z_THRESHOLD**3 + Z_THRESHOLD) / (4 * (len(chain_values) - 1))
    return bool(abs(chain_values.mean()) > threshold * compute_standard_error(chain_values) + ROUNDING_ERROR)


def find_outlying_origin(chain_values: np.ndarray, origins: np.ndarray) -> tuple[str, float] | None:
    """Return the origin whose chains differ most significantly from the others, and the difference, or None."""
    max_z_score, outlier = Z_THRESHOLD, None
    for origin in sorted(set(origins.tolist())):
        inside, outside = chain_values[origins == origin], chain_values[origins != origin]
        if len(outside):
            difference = float(inside.mean() - outside.mean())
            error = float(chain_values.std(ddof=1)) * math.sqrt(1 / len(inside) + 1 / len(outside)) + ROUNDING_ERROR
            if abs(difference) / error > max_z_score:
                max_z_score, outlier = abs(difference) / error, (origin, difference)
    return outlier


def find_outliers(values: np.ndarray, z_score: float) -> np.ndarray:
    """Return the indices of values more than `z_score` robust standard deviations from the median."""
    deviations = np.abs(values - np.median(values))
    return np.flatnonzero(deviations > z_score * 1.4826 * np.median(deviations) + ROUNDING_ERROR)
