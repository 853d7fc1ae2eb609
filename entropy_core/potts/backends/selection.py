"""The one place where a back end is chosen."""

import numpy as np

from entropy_core.potts.backends.base import Backend
from entropy_core.potts.backends.cpu.sampler import CpuBackend
from entropy_core.potts.backends.cuda.runtime import open_gpu
from entropy_core.potts.model import PottsModel


def create_backend(
    model: PottsModel,
    temperature: float,
    reference: np.ndarray,
    sampler: str,
    device: str = "cpu",
    allows_rounding: bool = False,
) -> Backend:
    """`sampler` is one of `SAMPLERS`, `device` one of `DEVICES`, and `reference` is as in `Backend.reference`.

    With `allows_rounding`, the back end may round the couplings for speed: see `Backend.is_rounded`.
    """
    if device == "cuda":
        return _create_cuda_backend(model, temperature, reference, sampler)
    return CpuBackend(model, temperature, reference, sampler, allows_rounding)


def _create_cuda_backend(model: PottsModel, temperature: float, reference: np.ndarray, sampler: str) -> Backend:
    gpu = open_gpu()
    from entropy_core.potts.backends.cuda.sampler import CudaBackend  # imports numba-cuda

    return CudaBackend(model, temperature, reference, sampler, gpu)
