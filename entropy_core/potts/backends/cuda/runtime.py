"""Finding a GPU, and arrays that stay on it. Importing this module does not import numba-cuda."""

import ctypes
import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from entropy_core.errors import InputError

_MIN_COMPUTE_CAPABILITY = (7, 5)


class DeviceUnavailableError(InputError):
    """The model cannot run on a GPU here. With device="auto", it runs on the CPU instead."""

    def __str__(self) -> str:
        return f"device='cuda' cannot be used, because {self.args[0]}."


class Gpu(NamedTuple):
    name: str
    multiprocessor_count: int


def find_missing_requirement() -> str | None:
    """Describe what is not installed, if anything. This takes under a millisecond where something is missing."""
    if find_spec("numba_cuda") is None:
        return "numba-cuda is not installed (pip install 'entropy-lab[cuda]')"
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found"
    return None


@cache
def import_cuda() -> Any:
    """Return `numba.cuda`."""
    cuda = import_module("numba.cuda")
    if not hasattr(np, "row_stack") and find_spec("numba_cuda"):
        # numba-cuda 0.30 registers an overload of this alias, which NumPy 2.5 removed.
        vars(np)["row_stack"] = np.vstack
        try:
            import_module("numba.cuda.np.arrayobj")
        finally:
            del vars(np)["row_stack"]
    return cuda


def open_gpu() -> Gpu:
    """Start the first visible GPU, or raise `DeviceUnavailableError`."""
    if cause := find_missing_requirement():
        raise DeviceUnavailableError(cause)
    try:
        device = import_cuda().current_context().device
    except Exception as error:  # the driver's bindings and numba-cuda have no common base class
        raise DeviceUnavailableError(f"no GPU could be opened ({' '.join(str(error).split())})") from error
    name = device.name.decode() if isinstance(device.name, bytes) else device.name
    if tuple(device.compute_capability) < _MIN_COMPUTE_CAPABILITY:
        raise DeviceUnavailableError(f"the compute capability of the {name} is below 7.5")
    return Gpu(name, device.MULTIPROCESSOR_COUNT)


class DeviceBuffer:
    """An array on the GPU, which is reallocated only when its shape changes."""

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype
        self._array: Any = None
        self._mirror: np.ndarray | None = None

    def allocate(self, shape: tuple[int, ...]) -> Any:
        """Return the device array, with undefined content."""
        if self._array is None or self._array.shape != shape:
            self._array = None
            self._array = import_cuda().device_array(shape, self._dtype)
        self._mirror = None
        return self._array

    def upload(self, values: np.ndarray) -> Any:
        """Return the device array, filled with `values`."""
        array = self.allocate(values.shape)
        array.copy_to_device(np.ascontiguousarray(values, self._dtype))
        return array

    def upload_if_changed(self, values: np.ndarray) -> Any:
        """As `upload`, unless the GPU holds `values`. They are compared, since a caller may edit an array in place."""
        if self._mirror is None or not np.array_equal(self._mirror, values):
            self.upload(values)
            self._mirror = values.copy()
        return self._array

    def mark_changed(self) -> None:
        """Call this before a kernel writes to the array."""
        self._mirror = None

    def download(self) -> np.ndarray:
        """Return what the last kernel wrote, and remember it for `upload_if_changed`."""
        values: np.ndarray = self._array.copy_to_host()
        self._mirror = values.copy()
        return values
