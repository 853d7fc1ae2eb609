"""A ladder: anchors, and confirmed samples between them. An interval that fails its check is bisected by an anchor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check
from entropy_core.inference.reweighting import Moments, compute_jackknife_error
from entropy_core.methods.ladder.anchors import Anchor, ConfirmedSample, EnsembleFamily, run_anchor
from entropy_core.methods.ladder.intervals import Interval, cross_interval
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.sampling.progress import Running

MAX_RESERVED_STAGES = 8  # bisections for which earlier stages leave time
_MAX_ERROR_RATIO = 2.0  # to the tolerance; beyond it, an interval that holds requested points is bisected
_MIN_CHAINS_IN_RANGE = 30  # with fewer, the logarithm of a sum is too skewed for its standard error
_MAX_RANGE_ERROR = 0.3


class RangeEstimate(NamedTuple):
    """The base measure within a range of the affinity."""

    moments: Moments
    log_z_error: float
    """To be added in quadrature to the jackknife error of anything that contains `moments.log_z`."""


@dataclass(frozen=True, eq=False)
class Ladder:
    anchors: list[Anchor]
    intervals: list[Interval]
    """Without those that were bisected after a failed check."""

    @property
    def checks(self) -> tuple[Check, ...]:
        return (*(anchor.check for anchor in self.anchors), *(interval.check for interval in self.intervals))

    @property
    def samples(self) -> list[ConfirmedSample]:
        candidates = [anchor.confirmed for anchor in self.anchors] + [part.confirmed for part in self.intervals]
        return [confirmed for confirmed in candidates if confirmed]

    def find_sample(self, theta: float) -> ConfirmedSample | None:
        """Return the narrowest confirmed sample that covers `theta`, or None if there is none or its anchor failed."""
        if any(anchor.theta == theta and not anchor.confirmed for anchor in self.anchors):
            return None
        covering = (sample for sample in self.samples if sample.low <= theta <= sample.high)
        return min(covering, key=lambda sample: sample.high - sample.low, default=None)

    def estimate_range(self, low: float, high: float) -> RangeEstimate | None:
        """Sum the base measure over `low` ≤ A < `high`, or return None if no sample resolves all of that range.

        `high` may be infinite only for samples at θ ≥ 0, whose weights fall with A.
        """
        candidates = [sample for sample in self.samples if sample.low >= 0 or math.isfinite(high)]
        ends = low, high if math.isfinite(high) else low
        resolutions = [confirmed.sample.compute_log_resolution(*ends) for confirmed in candidates]
        if not candidates:
            return None
        confirmed = candidates[int(np.argmin(resolutions))]
        moments = confirmed.sample.compute_moments(0.0, low, high)
        if compute_jackknife_error(moments.log_z) > _MAX_RANGE_ERROR:
            return None
        if moments.log_z[0] - min(resolutions) < math.log(_MIN_CHAINS_IN_RANGE):
            return None
        return RangeEstimate(moments, confirmed.log_z_error)


def connect_anchors(
    run: StagedRun,
    family: EnsembleFamily,
    anchors: list[Anchor],
    requested: np.ndarray,
    max_depth: int,
    report: Callable[[Ladder], None],
) -> Running[Ladder]:
    """Cross each interval between `anchors`, and bisect those that fail.

    An interval is bisected at one of the sorted `requested` θ for as long as it holds any, and otherwise at its
    midpoint, down to `max_depth` levels. If any θ are requested, their intervals come first, and the others serve only
    to count states, which needs ln Z alone. Before each interval, `report` receives the ladder so far.
    """
    anchors = sorted(anchors, key=lambda anchor: anchor.theta)
    intervals: list[Interval] = []
    queue = [(low, high, 0) for low, high in pairwise(anchors)]

    def select_inner(low: Anchor, high: Anchor) -> np.ndarray:
        return requested[(requested > low.theta) & (requested < high.theta)]

    while queue:
        report(Ladder(list(anchors), list(intervals)))
        run.pending_stage_count = len(queue)
        run.reserved_stage_count = min(sum(len(select_inner(*entry[:2])) for entry in queue), MAX_RESERVED_STAGES)
        low, high, depth = queue.pop(next((k for k, entry in enumerate(queue) if len(select_inner(*entry[:2]))), 0))
        inner = select_inner(low, high)
        if low.confirmed and high.confirmed:
            needs_entropy = bool(len(inner) or not len(requested))
            interval = yield from cross_interval(run, family, low, high, needs_entropy)
            is_final = not len(inner) and depth >= max_depth
            if interval.confirmed or is_final:
                intervals.append(interval)
            is_precise = interval.error <= _MAX_ERROR_RATIO * run.settings.tolerance or not len(inner)
            if is_final or (interval.confirmed and is_precise):
                continue
        elif not (len(inner) and (low.confirmed or high.confirmed)):
            continue
        theta = float(inner[len(inner) // 2]) if len(inner) else (low.theta + high.theta) / 2
        run.pending_stage_count = len(queue) + 3
        anchors.append(middle := (yield from run_anchor(run, family, theta, (low, high))))
        queue += [(low, middle, depth + 1), (middle, high, depth + 1)]
    return Ladder(sorted(anchors, key=lambda anchor: anchor.theta), sorted(intervals, key=lambda part: part.low))
