"""The driver runs sweeps in short calls, yields a snapshot after each, and keeps the journal of segments.

All decisions of a method follow from its seed and its segments. To resume, the method restarts, and each recorded
segment is returned without being run if its digest matches. From the first mismatch on, everything is recomputed.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from entropy_core.checks import Check, CheckKind, format_seconds
from entropy_core.formatting import Message
from entropy_core.progress import Phase
from entropy_core.provenance import Provenance
from entropy_core.sampling.budget import Budget, TimeLimitError
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.protocols import SweepFunction, TiltedSystem
from entropy_core.sampling.results import EntropyResult, PathCurves
from entropy_core.sampling.segments import Observer, Segment, SegmentSpec
from entropy_core.sampling.settings import Settings

_CALL_NANOSECONDS = 6e7  # bounds the latency of Stop
_MIN_SWEEPS_PER_CALL = 8  # a call costs about one sweep to set up
_MAX_READINGS_PER_CALL = 100_000  # keeps a trace in cache
_ABOVE_TOLERANCE_NOTE = (
    "The error is above the tolerance of {tolerance:.3g nats}: the time limit or the given sizes did not allow more. "
    "Reaching it would take about {time} in all."
)


class Driver:
    """The random numbers, time budget, progress and journal of one run."""

    def __init__(self, settings: Settings, system: TiltedSystem, journal: Sequence[Segment] = ()) -> None:
        self.settings = settings
        self.rng = np.random.default_rng(settings.seed)
        self.budget = Budget(settings.time_limit, system.sweep_cost * 1e-9)
        self.remaining_sweep_count = 0.0
        """Sweeps × chains expected after the current segment, for `Snapshot.seconds_left`."""
        self._system = system
        self._progress = Snapshot()
        self._recorded = deque(journal)
        self._completed: tuple[Segment, ...] = ()
        self._notes: tuple[str, ...] = ()
        self._resume_time = time.perf_counter()

    def update_progress(self, **changes: Any) -> None:
        """Set fields of the snapshots that follow."""
        self._progress = replace(self._progress, **changes)

    def start_phase(self, phase: Phase, **details: Any) -> None:
        """Set the phase of the snapshots that follow, and its `Progress.details`."""
        self.update_progress(phase=phase, details=details)

    def restart_clock(self) -> None:
        """Leave the time since the last sweep out of the budget."""
        self._resume_time = time.perf_counter()

    def add_cost(self, result: EntropyResult) -> EntropyResult:
        """Return `result` with the time and site updates of the run so far."""
        return replace(result, seconds=self.budget.elapsed, site_updates=self.budget.sweep_count * result.sites)

    def estimate_required_seconds(self, sweep_count: float) -> float:
        """Return the time limit to advise for a run that needed `sweep_count` more sweeps, summed over chains."""
        return max(self.budget.estimate_time_limit(sweep_count), 1.5 * self.settings.time_limit)

    def create_time_check(self) -> Check:
        """Return the failed check of a run that `TimeLimitError` ended."""
        seconds = self.estimate_required_seconds(self.remaining_sweep_count)
        return Check(CheckKind.TIME, False, self.budget.elapsed, self.settings.time_limit, required_seconds=seconds)

    def create_timeout_result(self, method: str) -> EntropyResult:
        system = self._system
        return EntropyResult(method, self.settings, (self.create_time_check(),), system.sites, system.temperature, {})

    def finish_run(self, result: EntropyResult) -> Snapshot:
        """Return the last snapshot."""
        notes = result.notes + self._notes
        if result.converged and result.entropy_error > self.settings.tolerance:
            required_seconds = self.budget.elapsed * (result.entropy_error / self.settings.tolerance) ** 2
            time_text = format_seconds(required_seconds)
            notes += (Message(_ABOVE_TOLERANCE_NOTE, tolerance=self.settings.tolerance, time=time_text),)
        result = self.add_cost(replace(result, notes=notes, provenance=Provenance(settings=vars(self.settings))))
        self.start_phase(Phase.DONE)
        return replace(self._progress, seconds_left=0.0, elapsed=result.seconds, result=result, journal=self._completed)

    def run_segment(
        self, spec: SegmentSpec, compute_curves: Callable[[Segment], PathCurves] | None = None
    ) -> Running[Segment]:
        """Run or replay one segment. `compute_curves` gives the live `Snapshot.path` from its partial output.

        Raises `TimeLimitError` if the time limit comes first.
        """
        chain_count, key = len(spec.initial_states), int(self.rng.integers(2**63))
        sweeps_per_call = self._choose_call_length(chain_count)
        segment = self._restore_segment(spec, key)
        while segment is None or segment.sweep_count < len(spec.thetas):
            if self.budget.elapsed + (segment.seconds if segment else 0) >= self.budget.time_limit:
                self.remaining_sweep_count += (len(spec.thetas) - (segment.sweep_count if segment else 0)) * chain_count
                if segment:
                    self._record_segment(segment)
                raise TimeLimitError
            segment = self._run_call(spec, key, segment, sweeps_per_call)
            remaining_sweep_count = (len(spec.thetas) - segment.sweep_count) * chain_count + self.remaining_sweep_count
            yield replace(
                self._progress,
                elapsed=self.budget.elapsed + segment.seconds,
                seconds_left=remaining_sweep_count * segment.seconds / (segment.sweep_count * chain_count),
                path=compute_curves(segment) if compute_curves else self._progress.path,
                theta=float(spec.thetas[segment.sweep_count - 1]),
                states=segment.states,
                journal=(*self._completed, segment),
            )
            self.restart_clock()
        self._record_segment(segment)
        return segment

    def sample_at_fixed_theta(
        self,
        run_sweeps: SweepFunction,
        states: np.ndarray,
        theta: float,
        sweep_count: int,
        max_bin_count: int,
        observe: Observer,
        saved_chain_count: int = 0,
    ) -> Running[tuple[Segment, np.ndarray]]:
        """Run a segment at one θ in equal bins, and return it with the sweep count of each bin."""
        edges = np.linspace(0, sweep_count, min(max_bin_count, sweep_count) + 1).round().astype(int)
        thetas = np.broadcast_to(float(theta), sweep_count)
        spec = SegmentSpec(run_sweeps, states, thetas, edges[1:], observe, saved_chain_count=saved_chain_count)
        return (yield from self.run_segment(spec)), np.diff(edges)

    def _choose_call_length(self, chain_count: int) -> int:
        # Few chains take as long as a device full of them.
        effective_count = max(chain_count, getattr(self._system, "parallel_chain_count", 1))
        sweep_count = _CALL_NANOSECONDS / (self._system.sweep_cost * effective_count)
        return max(int(min(sweep_count, _MAX_READINGS_PER_CALL / chain_count)), _MIN_SWEEPS_PER_CALL)

    def _record_segment(self, segment: Segment) -> None:
        self.budget.record_work(segment.sweep_count * len(segment.states), segment.seconds)
        self._completed += (segment,)

    def _run_call(self, spec: SegmentSpec, key: int, segment: Segment | None, max_sweep_count: int) -> Segment:
        span = spec.get_next_span(segment.sweep_count if segment else 0, max_sweep_count)
        trace, readings = spec.run_call(segment.states if segment else spec.initial_states, span, key)
        segment = segment or spec.create_segment(spec.compute_digest(key, trace, readings), len(readings))
        seconds = segment.seconds + time.perf_counter() - self._resume_time
        segment = spec.extend_segment(segment, trace.states, readings, span, self.budget.elapsed + seconds)
        return segment._replace(seconds=seconds)

    def _restore_segment(self, spec: SegmentSpec, key: int) -> Segment | None:
        """Return the next recorded segment if repeating its first sweep reproduces its digest."""
        if not self._recorded:
            return None
        segment = self._recorded.popleft()
        digest = spec.compute_digest(key, *spec.run_call(spec.initial_states, slice(0, 1), key))
        self.restart_clock()
        if digest == segment.digest:
            return segment
        self._recorded.clear()
        self._notes += (
            f"The checkpoint matched this program and machine for its first {self.budget.elapsed:.1f} s of work only. "
            "The rest was recomputed.",
        )
        return None
