"""Array allocation for the compiled kernels."""

import math

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE_BYTES = 64


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return a zeroed array that starts on a cache line, so that no vector load straddles two."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE_BYTES :][:byte_count].view(dtype).reshape(shape)
