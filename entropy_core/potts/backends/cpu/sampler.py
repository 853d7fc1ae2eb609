"""The sweep kernel, called on ordinary arrays of states and distributed over threads."""

import math
import time
from functools import lru_cache, partial

import numpy as np

from entropy_core.arrays import allocate_aligned
from entropy_core.potts.backends.cpu.kernel import LANES, ROW_SIZE, SweepCall, run_stages
from entropy_core.potts.backends.cpu.scheduling import PipelineTuner, Task, get_pipeline_size, plan_tasks
from entropy_core.potts.backends.cpu.table import PackedParameters, pack_parameters
from entropy_core.potts.backends.packing import CodedBiases
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import SAMPLERS
from entropy_core.sampling.protocols import SweepTrace
from entropy_core.threads import get_thread_count, map_in_threads

_LOG2_E = math.log2(math.e)
_MIN_PREFETCHED_BYTES = 2**20
_SLEEP_SECONDS = 5e-5
_MIN_THREADED_NANOSECONDS = 3e5  # a shorter call ends before the threads have woken


class CpuBackend:
    """A `Backend` whose cost grows with the number of sites at which a chain differs from `reference`."""

    device_name = "cpu"
    parallel_chain_count = 16 * LANES

    def __init__(
        self, model: PottsModel, temperature: float, reference: np.ndarray, sampler: str, allows_rounding: bool = False
    ) -> None:
        self.reference, self._temperature, self._sampler_code = reference, temperature, SAMPLERS.index(sampler)
        self._coded_biases, self._tuner = CodedBiases(reference, np.asarray), PipelineTuner()
        self._allows_rounding = allows_rounding
        self._set_parameters(model, pack_parameters(model, temperature, reference, allows_rounding))

    def update_parameters(self, model: PottsModel) -> None:
        packed = pack_parameters(model, self._temperature, self.reference, self._allows_rounding, self._packed)
        self._set_parameters(model, packed)

    def _set_parameters(self, model: PottsModel, packed: PackedParameters) -> None:
        self._packed, self.reference_energy = packed, packed.reference_energy
        self.is_rounded = packed.table.dtype == np.int16
        self.rounding_step = float(packed.step) * self.is_rounded
        row_cost = (0.9 if self.is_rounded else 1.5) + packed.table.nbytes / 2e8
        self.sweep_cost = model.length * (3 + model.states / 2) + int(packed.neighbour_counts.sum()) * row_cost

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
        indices = np.zeros(len(states), np.intp) if bias_indices is None else np.asarray(bias_indices, np.intp)
        chain_of_lane, lane_counts, bias_of_group = _assign_lanes(indices.tobytes())
        group_count, is_blocked = len(chain_of_lane), len(self._packed.block_masks) > 1
        call = SweepCall(
            # Numba would compile again for each other type, layout or read-only flag.
            initial_states=np.require(states, np.uint8, ["C", "W"]),
            reference=np.array(self.reference, np.uint8),
            chain_of_lane=chain_of_lane,
            seeds=seeds[chain_of_lane],
            lane_counts=lane_counts,
            biases=self._coded_biases.convert_biases(biases),
            bias_of_group=bias_of_group,
            scales=(_LOG2_E * np.asarray(scales)).astype(np.float32),
            strengths=(_LOG2_E * np.asarray(strengths)).astype(np.float32),
            sampler=self._sampler_code,
            reverse=bool(reverse),
            initial_codes=allocate_aligned((group_count, states.shape[1] * LANES), np.uint8),
            codes=allocate_aligned((group_count, states.shape[1] * LANES), np.uint8),
            used_codes=np.zeros((group_count, states.shape[1]), np.uint32),
            mutated=allocate_aligned((group_count, self._packed.neighbours.shape[1], LANES), np.int64),
            totals=allocate_aligned((group_count, 2, LANES), np.float64),
            partial_sums=allocate_aligned((group_count * is_blocked, LANES, ROW_SIZE), np.float32),
            final_states=np.empty(states.shape, np.uint8),
            readings=np.empty((2, len(scales) + 1, len(states))),
        )
        if self.sweep_cost * group_count * LANES * (len(scales) + 1) < _MIN_THREADED_NANOSECONDS:
            for task in plan_tasks(group_count, 1, 1):
                self._run_task(call, task)
        else:
            self._run_in_threads(call)
        return SweepTrace(call.final_states, *call.readings)

    def _run_in_threads(self, call: SweepCall) -> None:
        group_count, thread_count, start_time = len(call.chain_of_lane), get_thread_count(), time.perf_counter()
        pipeline_size = get_pipeline_size(group_count, thread_count, self._packed.table.nbytes)
        is_pipelined = pipeline_size > 1 and self._tuner.should_pipeline(group_count)
        tasks = plan_tasks(group_count, thread_count, pipeline_size if is_pipelined else 1)
        map_in_threads(partial(self._run_task, call), tasks)
        if pipeline_size > 1:
            seconds_per_sweep = (time.perf_counter() - start_time) / (len(call.scales) + 1)
            self._tuner.record_call(group_count, is_pipelined, seconds_per_sweep)

    def _run_task(self, call: SweepCall, task: Task) -> None:
        local = allocate_aligned((LANES, ROW_SIZE), np.float32)
        weights = allocate_aligned((2 * call.biases.shape[2] + 4, LANES), np.float32)
        cursor = np.array([-1, 0])
        row_offsets = np.empty(call.biases[0].size * (self._packed.table.nbytes > _MIN_PREFETCHED_BYTES), np.intp)
        while not run_stages(self._packed, call, *task, cursor, local, weights, row_offsets):
            time.sleep(_SLEEP_SECONDS)


@lru_cache(maxsize=4)  # successive calls have the same chains, and a short call would spend a fifth of its time here
def _assign_lanes(index_bytes: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each lane's chain, and each group's count of used lanes and its bias."""
    bias_indices = np.frombuffer(index_bytes, np.intp)
    chain_counts = np.bincount(bias_indices)
    group_counts = -(-chain_counts // LANES)
    bias_of_group = np.repeat(np.arange(len(chain_counts)), group_counts)
    ranks = np.arange(len(bias_of_group)) - (np.cumsum(group_counts) - group_counts)[bias_of_group]
    stops = np.cumsum(chain_counts)[bias_of_group]
    starts = stops - chain_counts[bias_of_group] + LANES * ranks
    positions = np.minimum(starts[:, None] + np.arange(LANES), stops[:, None] - 1)
    return np.argsort(bias_indices, kind="stable")[positions], np.minimum(stops - starts, LANES), bias_of_group
