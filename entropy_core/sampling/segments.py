"""A segment is a sequence of sweeps whose readings are summed in bins. It is the unit of work and of checkpoints."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from entropy_core.sampling.protocols import SweepFunction, SweepTrace

Observer: TypeAlias = Callable[[SweepTrace, slice], Sequence[np.ndarray]]
"""From a call's trace and its sweep indices within the segment, one (sweep, chain) array for each observable."""


class Segment(NamedTuple):
    """The output of a segment, complete or not."""

    digest: str
    """See `SegmentSpec.compute_digest`."""
    states: np.ndarray
    sums: np.ndarray
    """(observable, bin, chain): totals over each bin's sweeps."""
    saved_states: np.ndarray
    """(bin, chain, ...): the states of the first `saved_chain_count` chains at the end of each bin."""
    bin_end_times: np.ndarray
    """The run's elapsed seconds at the end of each bin, and NaN before it."""
    sweep_count: int
    seconds: float


class SegmentSpec(NamedTuple):
    """The input of a segment: one sweep at each of `thetas`."""

    run_sweeps: SweepFunction
    initial_states: np.ndarray
    thetas: np.ndarray
    bin_ends: np.ndarray
    """Strictly increasing, up to len(thetas)."""
    observe: Observer
    reverse: bool = False
    saved_chain_count: int = 0

    def run_call(self, states: np.ndarray, span: slice, key: int) -> tuple[SweepTrace, Sequence[np.ndarray]]:
        """Run the sweeps of `span`, with random numbers that depend only on `key` and its start."""
        seeds = np.random.default_rng([key, span.start]).integers(2**64, size=len(states), dtype=np.uint64)
        trace = self.run_sweeps(states, self.thetas[span], seeds, self.reverse)
        return trace, self.observe(trace, span)

    def compute_digest(self, key: int, first_trace: SweepTrace, first_readings: Sequence[np.ndarray]) -> str:
        """Hash the inputs and the output of the first sweep.

        That output stands for `run_sweeps` and `observe`, so a change in either function changes the digest.
        """
        inputs = self.initial_states, self.thetas, self.bin_ends
        outputs = first_trace.energy[:2], first_trace.affinity[:2], *(reading[:1] for reading in first_readings)
        digest = hashlib.sha256(repr((key, self.reverse, self.saved_chain_count)).encode())
        for array in (*inputs, *outputs):
            digest.update(repr(array.shape).encode() + array.tobytes())
        return digest.hexdigest()

    def create_segment(self, digest: str, observable_count: int) -> Segment:
        """Return the output before any sweep."""
        states, bin_count = self.initial_states, len(self.bin_ends)
        sums = np.zeros((observable_count, bin_count, len(states)))
        saved_states = np.zeros((bin_count, *states[: self.saved_chain_count].shape), states.dtype)
        return Segment(digest, states, sums, saved_states, np.full(bin_count, np.nan), 0, 0.0)

    def get_next_span(self, start: int, max_sweep_count: int) -> slice:
        """Return the sweeps of the next call, which stops at the end of a bin if states are needed there."""
        last_bin = np.searchsorted(self.bin_ends, start, "right") if self.saved_chain_count else -1
        return slice(start, min(start + max_sweep_count, int(self.bin_ends[last_bin])))

    def extend_segment(
        self, segment: Segment, states: np.ndarray, readings: Sequence[np.ndarray], span: slice, end_time: float
    ) -> Segment:
        """Return a copy with one more call added, since earlier snapshots still refer to `segment`."""
        first_bin = int(np.searchsorted(self.bin_ends, span.start, "right"))
        inner_ends = self.bin_ends[first_bin : np.searchsorted(self.bin_ends, span.stop)]
        offsets = np.append(span.start, inner_ends) - span.start
        sums = segment.sums.copy()
        for total, reading in zip(sums, readings, strict=True):
            total[first_bin : first_bin + len(offsets)] += np.add.reduceat(reading, offsets, axis=0, dtype=float)
        ended_bins = slice(first_bin, np.searchsorted(self.bin_ends, span.stop, "right"))
        saved_states, bin_end_times = segment.saved_states.copy(), segment.bin_end_times.copy()
        saved_states[ended_bins] = states[: self.saved_chain_count]
        bin_end_times[ended_bins] = end_time
        return segment._replace(
            states=states, sums=sums, saved_states=saved_states, bin_end_times=bin_end_times, sweep_count=span.stop
        )
