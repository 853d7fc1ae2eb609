"""The interval between frames at which they are effectively independent."""

import math

import numpy as np

from entropy_core.estimators.independence import has_serial_correlation

_MAX_CORRELATION = 0.05
_MAX_PAIR_COUNT = 50_000
_STRIDE_GROWTH = 1.4
_MIN_THINNED_FRAMES = 20
_BLOCK_COUNT = 25


def _compute_features(angles: np.ndarray) -> np.ndarray:
    """Return (2, frames, angles) centred unit vectors. The third harmonic responds to motion within a rotamer."""
    angles = angles.astype(np.float32)
    features = np.stack([np.cos(angles) + 1j * np.sin(angles), np.cos(3 * angles) + 1j * np.sin(3 * angles)])
    return features - features.mean(axis=1, keepdims=True, dtype=complex).astype(np.complex64)


def compute_autocorrelations(angles: np.ndarray) -> np.ndarray:
    """Return rows (lag, largest autocorrelation of any angle), up to the first lag at which it is negligible."""
    frame_count, angle_count = angles.shape
    rows, lag = [], 1
    while True:
        step = math.ceil(frame_count * max(angle_count / 20, 1) / _MAX_PAIR_COUNT)
        earlier, later = _compute_features(angles[:-lag:step]), _compute_features(angles[lag::step])
        variances = np.mean(np.abs(earlier) ** 2 + np.abs(later) ** 2, axis=1) / 2
        correlations = np.mean((earlier * later.conj()).real, axis=1) / np.maximum(variances, 1e-30)
        rows.append((lag, float(correlations.max())))
        noise = math.sqrt(max(lag / 2, step) / frame_count)
        is_each_negligible = correlations.max() < _MAX_CORRELATION + 2.5 * noise
        is_mean_negligible = correlations.mean(axis=1).max() < _MAX_CORRELATION + 2 * noise / math.sqrt(angle_count)
        if (is_each_negligible and is_mean_negligible) or frame_count < _MIN_THINNED_FRAMES * lag:
            return np.array(rows)
        lag = math.ceil(_STRIDE_GROWTH * lag)


def increase_stride(state_ids: np.ndarray, stride: int) -> int:
    """Increase `stride` until the joint states recur no sooner than by chance, since such repeats bias the entropy."""
    while state_ids.size >= _MIN_THINNED_FRAMES * stride and has_serial_correlation(state_ids[::stride].copy()):
        stride = math.ceil(_STRIDE_GROWTH * stride)
    return stride


def compute_variance_inflation(values: np.ndarray) -> float:
    """Return the variance of the mean from block averages, divided by that for independent `values`. At least 1."""
    block_size = values.size // _BLOCK_COUNT
    if not block_size or not values.var():
        return 1.0
    block_means = values[: block_size * _BLOCK_COUNT].reshape(_BLOCK_COUNT, -1).mean(axis=1)
    return max(float(block_size * block_means.var(ddof=1) / values.var()), 1.0)
