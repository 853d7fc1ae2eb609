"""The basins of one periodic angle: the arcs between the significant minima of its density."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

FULL_TURN = 2 * math.pi
BIN_COUNT = 360
_BANDWIDTH_BINS = 6
_MIN_VALLEY_Z_SCORE = 3.5
_MAX_VALLEY_RATIO = 0.8
"""A minimum separates two basins only below this fraction of the lower peak."""
BOUNDARY_DEGREES = 10


class AngleBasins(NamedTuple):
    """The basins of one angle.

    Attributes
    ----------
    name : str
    boundaries : ndarray
        Ascending, in radians from −π to π. Basin i starts at boundary i, and the last one wraps around.
    populations : ndarray
        The fraction of the frames in each basin.
    overlap : float
        The fraction of the frames within 10° of a boundary between two basins.
    entropy : float
        The differential entropy of this angle alone, in nats.
    density : ndarray
        The smoothed probability density, per radian, in each degree from −180° to 180°.
    """

    name: str
    boundaries: np.ndarray
    populations: np.ndarray
    overlap: float
    entropy: float
    density: np.ndarray


def find_boundaries(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the basin boundaries and the smoothed density of independent `angles`. One basin has one boundary."""
    bins = np.floor((angles + math.pi) * (BIN_COUNT / FULL_TURN)).astype(np.int64) % BIN_COUNT
    histogram = np.bincount(bins, minlength=BIN_COUNT).astype(float)
    smoothed = gaussian_filter1d(histogram, _BANDWIDTH_BINS, mode="wrap")
    # A faint, wide kernel puts the minimum of an empty arc near its middle.
    heights = smoothed + 1e-6 * gaussian_filter1d(histogram, 5 * _BANDWIDTH_BINS, mode="wrap", truncate=8)
    is_minimum = (heights < np.roll(heights, 1)) & (heights <= np.roll(heights, -1))
    minima = np.flatnonzero(is_minimum).tolist() or [0]
    variance_ratio = 1 / (2 * math.sqrt(math.pi) * _BANDWIDTH_BINS)
    while len(minima) > 1:
        tiled = np.tile(heights, 2)
        peaks = np.array([tiled[start:stop].max() for start, stop in pairwise([*minima, minima[0] + BIN_COUNT])])
        lower_peaks, valleys = np.minimum(peaks, np.roll(peaks, 1)), heights[minima]
        z_scores = (lower_peaks - valleys) / np.sqrt(variance_ratio * (lower_peaks + valleys))
        significances = np.minimum(
            z_scores / _MIN_VALLEY_Z_SCORE, (1 - valleys / lower_peaks) / (1 - _MAX_VALLEY_RATIO)
        )
        if significances.min() >= 1:
            break
        del minima[significances.argmin()]
    boundaries = (np.array(minima) + 0.5) * (FULL_TURN / BIN_COUNT) - math.pi
    return boundaries, smoothed * (BIN_COUNT / FULL_TURN / angles.size)


def assign_basins(angles: np.ndarray, boundaries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each angle's basin index, and its offset from the start of that basin."""
    offsets, starts = angles - boundaries[0], boundaries - boundaries[0]
    offsets = np.abs(offsets - FULL_TURN * np.floor(offsets / FULL_TURN))  # several times faster than %
    indices = starts.searchsorted(offsets, side="right") - 1
    return indices.astype(np.uint8), offsets - starts[indices]


def compute_basin_widths(boundaries: np.ndarray) -> np.ndarray:
    return np.diff(boundaries, append=boundaries[0] + FULL_TURN)


def compute_overlap(indices: np.ndarray, offsets: np.ndarray, boundaries: np.ndarray) -> float:
    if boundaries.size == 1:
        return 0.0
    distances = np.minimum(offsets, compute_basin_widths(boundaries)[indices] - offsets)
    return float(np.mean(distances < math.radians(BOUNDARY_DEGREES)))
