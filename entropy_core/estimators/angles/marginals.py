"""The entropy of one angle within its basins, and its normal scores there."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, ndtri

from entropy_core.estimators.angles.basins import compute_basin_widths

_EXTRAPOLATION_RELATIVE_ERROR = 0.2
_MAX_BIN_COUNT = 2**20


class WithinBasins(NamedTuple):
    """The entropy of one angle given its basin, with per-frame values for the later steps."""

    entropy: float
    systematic_error: float
    bin_count: int
    information: np.ndarray
    """−ln of the density within the basin."""
    quantiles: np.ndarray
    """Within the basin, from `draw_quantiles`."""

    @property
    def normal_scores(self) -> np.ndarray:
        return ndtri(self.quantiles)


def find_resolution(angles: np.ndarray) -> float:
    """Return the step to which `angles` were rounded. For unrounded values it is negligibly small."""
    return float(np.quantile(np.diff(np.unique(angles)), 0.25))


def estimate_discrete_entropy(counts: np.ndarray) -> float:
    """Grassberger's estimator (arXiv:physics/0307138), which is nearly unbiased even for sparse bins."""
    counts = counts[counts > 0]
    terms = digamma(counts) + (-1.0) ** counts * (digamma((counts + 1) / 2) - digamma(counts / 2)) / 2
    return float(digamma(counts.sum()) - counts @ terms / counts.sum())


def draw_quantiles(values: np.ndarray, rng: np.random.Generator, classes: np.ndarray | None = None) -> np.ndarray:
    """Return uniform random numbers that have the order of `values` within each of the `classes`.

    Evenly spaced ranks would bias the distances between nearest neighbours.
    """
    uniforms, quantiles = rng.random(values.size), np.empty(values.size)
    if classes is None:
        quantiles[values.argsort()] = np.sort(uniforms)
    else:
        quantiles[np.lexsort([values, classes])] = uniforms[np.lexsort([uniforms, classes])]
    return quantiles


def estimate_within_basins(
    indices: np.ndarray, offsets: np.ndarray, boundaries: np.ndarray, resolution: float, rng: np.random.Generator
) -> WithinBasins:
    """Average over the basins a histogram estimate, extrapolated from two bin widths to zero width."""
    entropy = systematic_error = 0.0
    occupied_bin_count, information, quantiles = 0, np.empty(offsets.size), np.empty(offsets.size)
    for basin_index, basin_width in enumerate(compute_basin_widths(boundaries)):
        if not (rows := np.flatnonzero(indices == basin_index)).size:
            continue
        rows = rows[offsets[rows].argsort()]
        values, weight = offsets[rows], rows.size / offsets.size
        quantiles[rows] = np.sort(rng.random(rows.size))
        # The shortest half gives the scale of the main peak, even if the basin holds a second one.
        half_size = rows.size // 2
        scale = (values[half_size:] - values[: rows.size - half_size]).min() / 1.35 if half_size > 2 else basin_width
        target_width = max(1.3 * scale * rows.size ** (-1 / 6), basin_width / _MAX_BIN_COUNT)
        bin_count = 2 * math.ceil(basin_width / target_width / 2)
        bin_width = basin_width / bin_count
        bins = np.minimum(values / bin_width, bin_count - 1).astype(np.int64)
        counts = np.bincount(bins, minlength=bin_count)
        fine_entropy = estimate_discrete_entropy(counts) + math.log(bin_width)
        coarse_entropy = estimate_discrete_entropy(counts[::2] + counts[1::2]) + math.log(2 * bin_width)
        entropy += weight * (4 * fine_entropy - coarse_entropy) / 3
        expected_correction = (bin_width / max(scale, bin_width)) ** 2 / 24
        rounding_bias = (resolution / max(scale, resolution)) ** 2 / 12
        systematic_error += weight * (_EXTRAPOLATION_RELATIVE_ERROR * expected_correction + rounding_bias)
        occupied_bin_count += int(np.count_nonzero(counts))
        information[rows] = np.log(bin_width * rows.size / counts[bins])
    return WithinBasins(entropy, systematic_error, occupied_bin_count, information, quantiles)
