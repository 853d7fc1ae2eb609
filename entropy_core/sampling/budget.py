"""The time that a run has used, and the sweeps that fit in the rest."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from entropy_core.sampling.settings import MAX_SWEEPS

_PLANNED_FRACTION = 0.95  # leaves a margin for rounds that take longer than estimated


class TimeLimitError(Exception):
    """Raised by the driver when the time limit interrupts a segment. Methods turn it into a result."""


class Budget:
    """Updated only from recorded segments, so a resumed run makes the decisions of an uninterrupted one."""

    def __init__(self, time_limit: float, seconds_per_sweep: float) -> None:
        self.time_limit = time_limit
        """Where the driver interrupts a segment."""
        self.soft_time_limit = math.inf
        """After it, a run that has passed its checks ends, whatever its error."""
        self.seconds_per_sweep = seconds_per_sweep
        """Of one chain, in the last segment."""
        self.elapsed = 0.0
        self.sweep_count = 0
        """Summed over chains."""
        self._deadline = _PLANNED_FRACTION * time_limit

    @property
    def is_exhausted(self) -> bool:
        return self.elapsed >= self.time_limit

    def passes_soft_limit(self, sweep_count: float = 0) -> bool:
        """Return whether `sweep_count` more sweeps, summed over chains, would end after the soft limit."""
        return self.estimate_time_limit(sweep_count) > self.soft_time_limit

    def record_work(self, sweep_count: int, seconds: float) -> None:
        self.seconds_per_sweep = seconds / sweep_count
        self.elapsed += seconds
        self.sweep_count += sweep_count

    def estimate_sweep_budget(self, chain_count: int) -> int:
        """Return the sweeps of `chain_count` chains that fit before the current deadline."""
        seconds = max(self._deadline - self.elapsed, 0)
        return int(min(seconds / (self.seconds_per_sweep * chain_count), MAX_SWEEPS))

    def estimate_time_limit(self, sweep_count: float) -> float:
        """Return the time limit under which `sweep_count` more sweeps, summed over chains, would have fitted."""
        return (self.elapsed + sweep_count * self.seconds_per_sweep) / _PLANNED_FRACTION

    @contextmanager
    def allocate_time(self, fraction: float) -> Iterator[None]:
        """Within the block, plan with only `fraction` of the time that is left. What it does not use is returned."""
        outer_deadline = self._deadline
        self._deadline -= (1 - fraction) * max(outer_deadline - self.elapsed, 0)
        try:
            yield
        finally:
            self._deadline = outer_deadline

    @contextmanager
    def suspend_time_limit(self) -> Iterator[None]:
        """Within the block, segments run to their end. Growth still stops at the deadline."""
        time_limit, self.time_limit = self.time_limit, math.inf
        try:
            yield
        finally:
            self.time_limit = time_limit
