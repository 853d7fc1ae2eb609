"""How the groups of chains are shared among threads. The choice affects only the speed, never a result.

A thread that runs its own batch of groups loads each tile's rows for that batch alone. With many threads and few
chains, it then reuses little of what it loads. Threads in a *pipeline* take turns on the tiles of one larger batch.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

_MAX_BATCH_GROUPS = 32
_MIN_PIPELINED_BYTES = 4 * 2**20  # a smaller table stays in each core's own cache
_MAX_PIPELINED_GROUPS_PER_THREAD = 8
_MIN_TRIAL_INTERVAL, _MAX_TRIAL_INTERVAL = 4, 128
_COUNTER_STRIDE = 16  # two cache lines, since they are fetched in pairs


class Task(NamedTuple):
    """One thread's work. Tasks with the same `counters` form a pipeline."""

    first_group: int
    group_count: int
    counters: np.ndarray


class PipelineTuner:
    """Chooses by measurement whether to pipeline, since a pipeline stalls whenever another program takes a core."""

    def __init__(self) -> None:
        self._prefers_pipeline = False
        self._interval, self._calls_until_trial = _MIN_TRIAL_INTERVAL, 1
        self._last_group_count, self._last_seconds = 0, 0.0

    def should_pipeline(self, group_count: int) -> bool:
        """Return the preferred choice, or occasionally the other, directly after a comparable call."""
        is_trial = self._calls_until_trial <= 0 and group_count == self._last_group_count
        return self._prefers_pipeline != is_trial

    def record_call(self, group_count: int, was_pipelined: bool, seconds_per_sweep: float) -> None:
        self._calls_until_trial -= 1
        if was_pipelined != self._prefers_pipeline:
            if seconds_per_sweep < self._last_seconds:
                self._prefers_pipeline, self._interval = was_pipelined, _MIN_TRIAL_INTERVAL
            else:
                self._interval = min(4 * self._interval, _MAX_TRIAL_INTERVAL)
            self._calls_until_trial = self._interval
        self._last_group_count, self._last_seconds = group_count, seconds_per_sweep


def get_pipeline_size(group_count: int, thread_count: int, table_bytes: int) -> int:
    """Return the threads in each pipeline, or 1 where a pipeline cannot be faster."""
    if table_bytes < _MIN_PIPELINED_BYTES or group_count > _MAX_PIPELINED_GROUPS_PER_THREAD * thread_count:
        return 1
    return min(thread_count, group_count) // -(-group_count // _MAX_BATCH_GROUPS) or 1


def plan_tasks(group_count: int, thread_count: int, pipeline_size: int) -> list[Task]:
    """Split the groups into equal batches, whose number is a multiple of the number of pipelines."""
    pipeline_count = thread_count // pipeline_size
    batch_count = pipeline_count * -(-group_count // (pipeline_count * _MAX_BATCH_GROUPS))
    batch_count = min(batch_count, group_count // pipeline_size)
    counters = np.zeros((batch_count, pipeline_size + 2, _COUNTER_STRIDE), np.int64)
    edges = [batch * group_count // batch_count for batch in range(batch_count + 1)]
    batches = (Task(start, stop - start, counters[batch]) for batch, (start, stop) in enumerate(pairwise(edges)))
    return [task for task in batches for _ in range(pipeline_size)]
