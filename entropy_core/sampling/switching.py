"""Switching protocols: θ changes before every sweep, forward or in reverse along a grid."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import SweepFunction, SweepTrace
from entropy_core.sampling.results import PathCurves
from entropy_core.sampling.segments import Segment, SegmentSpec


class Schedule(NamedTuple):
    """An increasing grid of θ, and the sweep count of each interval."""

    grid: np.ndarray
    sweep_counts: np.ndarray

    @property
    def total(self) -> int:
        return int(self.sweep_counts.sum())


class Trajectories(NamedTuple):
    """Arrays are ordered by increasing θ in both directions. Affinities and times not yet reached are NaN."""

    states: np.ndarray
    log_weight_increments: np.ndarray
    """(interval, chain): Σ Δθ·affinity, with Δθ > 0."""
    affinity: np.ndarray
    """(grid point, chain)."""
    interval_end_times: np.ndarray

    @property
    def log_weights(self) -> np.ndarray:
        """Minus the work of forward chains, and the work of reverse chains."""
        return self.log_weight_increments.sum(axis=0)


def run_switching_protocol(
    driver: Driver,
    run_sweeps: SweepFunction,
    states: np.ndarray,
    schedule: Schedule,
    *,
    reverse: bool = False,
    compute_curves: Callable[[Trajectories], PathCurves] | None = None,
) -> Running[Trajectories]:
    """Run the chains along `schedule`. With `reverse`, the protocol is the exact time reversal of the forward one."""
    order = slice(None, None, -1 if reverse else 1)
    grid_indices = np.append(0, np.cumsum(schedule.sweep_counts))
    thetas = np.interp(np.arange(schedule.total + 1), grid_indices, schedule.grid)
    theta_steps = np.diff(thetas)[order, None]
    bin_ends = np.cumsum(schedule.sweep_counts[order])
    is_first, is_bin_end = np.zeros((2, schedule.total, 1), bool)
    is_first[0] = is_bin_end[bin_ends - 1] = True

    def observe_work(trace: SweepTrace, span: slice) -> tuple[np.ndarray, ...]:
        before, after = trace.affinity[:-1], trace.affinity[1:]
        return theta_steps[span] * (after if reverse else before), before * is_first[span], after * is_bin_end[span]

    def to_trajectories(segment: Segment) -> Trajectories:
        increments, initial_affinity, bin_end_affinity = segment.sums
        if segment.sweep_count < schedule.total:
            bin_end_affinity = np.where(np.isnan(segment.bin_end_times)[:, None], np.nan, bin_end_affinity)
        affinity = np.concatenate([initial_affinity[:1], bin_end_affinity])
        return Trajectories(segment.states, increments[order], affinity[order], segment.bin_end_times[order])

    spec = SegmentSpec(run_sweeps, states, thetas[1:][order], bin_ends, observe_work, reverse)
    compute_live_curves = (lambda segment: compute_curves(to_trajectories(segment))) if compute_curves else None
    return to_trajectories((yield from driver.run_segment(spec, compute_live_curves)))
