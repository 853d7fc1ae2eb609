"""The GPU kernel, called on ordinary arrays of states."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from entropy_core.potts.backends.cuda.kernel import MAX_BLOCK_WARPS, WARP_SIZE, build_sweep_kernel, get_shared_bytes
from entropy_core.potts.backends.cuda.runtime import DeviceBuffer, DeviceUnavailableError, Gpu
from entropy_core.potts.backends.cuda.table import ParameterPacker
from entropy_core.potts.backends.packing import CodedBiases
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import SAMPLERS
from entropy_core.sampling.protocols import SweepTrace

_MAX_SHARED_BYTES = 48 * 1024
MIN_BLOCK_COUNT = 128  # numba warns of smaller grids; blocks with no chain return at once
_OUT_OF_MEMORY = "OUT_OF_MEMORY"


class CudaBackend:
    """A `Backend` whose parameters and chains stay on the GPU between calls."""

    is_rounded, rounding_step = False, 0.0

    def __init__(self, model: PottsModel, temperature: float, reference: np.ndarray, sampler: str, gpu: Gpu) -> None:
        self.reference, self._gpu = reference, gpu
        self.device_name = f"cuda ({gpu.name})"
        self.parallel_chain_count = 16 * gpu.multiprocessor_count
        self._kernel = build_sweep_kernel(model.states, SAMPLERS.index(sampler))
        self._packer = ParameterPacker(temperature, reference)
        self._states, self._seeds = DeviceBuffer(np.uint8), DeviceBuffer(np.uint64)
        self._biases, self._bias_indices = DeviceBuffer(np.float32), DeviceBuffer(np.uint32)
        self._schedule, self._readings = DeviceBuffer(np.float32), DeviceBuffer(np.float64)
        self._coded_biases = CodedBiases(reference, lambda coded: self._biases.upload(coded.ravel()))
        self.update_parameters(model)

    def update_parameters(self, model: PottsModel) -> None:
        with self._report_memory_errors(f"the model, whose couplings take {model.couplings.nbytes / 2**20:,.0f} MiB"):
            self._packed = self._packer.pack_parameters(model)
        self.reference_energy, link_count = self._packed.reference_energy, len(self._packed.linked_sites)
        # An estimate from the kernel's instruction and load counts, not calibrated on a GPU.
        self.sweep_cost = (25.0 * model.length + 8 * link_count) / self._gpu.multiprocessor_count

    def run_sweeps(
        self,
        states: np.ndarray,
        seeds: np.ndarray,
        scales: np.ndarray,
        strengths: np.ndarray,
        biases: np.ndarray,
        bias_indices: np.ndarray | None = None,
        reverse: bool = False,
    ) -> SweepTrace:
        chain_count, length = states.shape
        bias_indices = np.zeros(chain_count, np.intp) if bias_indices is None else bias_indices
        block_warps = self._get_block_warps(chain_count, length)
        block_count = max(-(-chain_count // block_warps), MIN_BLOCK_COUNT)
        with self._report_memory_errors(f"{chain_count:,} chains"):
            arguments = (
                self._states.upload_if_changed(states),
                self._seeds.upload(seeds),
                self._coded_biases.convert_biases(biases),
                self._bias_indices.upload_if_changed(bias_indices),
                self._schedule.upload_if_changed(np.column_stack([scales, strengths])),
                readings := self._readings.allocate((2, len(scales) + 1, chain_count)),
            )
            launch = self._kernel[block_count, (WARP_SIZE, block_warps), 0, block_warps * get_shared_bytes(length)]
            self._states.mark_changed()
            launch(*self._packed, *arguments, bool(reverse))
        return SweepTrace(self._states.download(), *readings.copy_to_host())

    def _get_block_warps(self, chain_count: int, length: int) -> int:
        """Return the chains in a block: as many as possible, such that every multiprocessor gets equal work."""
        limit = min(MAX_BLOCK_WARPS, _MAX_SHARED_BYTES // get_shared_bytes(length))
        multiprocessor_chains = -(-chain_count // self._gpu.multiprocessor_count)
        return -(-multiprocessor_chains // -(-multiprocessor_chains // limit))

    @contextmanager
    def _report_memory_errors(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the class depends on the version of the driver's bindings
            if _OUT_OF_MEMORY not in str(error):
                raise
            raise DeviceUnavailableError(f"the {self._gpu.name} has too little free memory for {subject}") from error
