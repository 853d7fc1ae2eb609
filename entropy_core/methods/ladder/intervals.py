"""The interval between two anchors, which populations cross in both directions.

A population that misses a phase has too low a ln Z from there on. So the two directions must agree everywhere, and each
must arrive at the values of the anchor that it did not start from.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.diagnostics import Z_THRESHOLD, compute_error_floor
from entropy_core.inference.reweighting import LadderSample, Moments, Readings, compute_jackknife_error
from entropy_core.methods.ladder.anchors import Anchor, ConfirmedSample, EnsembleFamily
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.methods.populations import anneal_populations
from entropy_core.progress import Phase
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.progress import Running

_INITIAL_CHAIN_COUNT, _INITIAL_STRIDE = 32, 2
"""Chains per population, and sweeps per reading. Each further round doubles both."""
_RUNG_SPACING = 0.4  # the readings of adjacent rungs then overlap well
_MAX_ROUND_COUNT = 6
_MAX_COST_RATIO = 3.0  # of a round to both anchors; beyond it, another anchor is the better investment
_MAX_LOG_Z_DEVIATION = 0.75  # between populations; beyond it a few dominate, and the jackknife is unreliable
_MAX_INITIAL_Z_SCORE, _MAX_Z_SCORE = 4 * Z_THRESHOLD, 1.5 * Z_THRESHOLD
"""Beyond these a difference is systematic. A further round would shrink the errors as fast as it shrinks that."""
_COMPARISON_COUNT = 9
ENTROPY_ERROR_FLOOR = compute_error_floor(8192)
VARIANCE_ERROR_FLOOR = math.log(8192) * ENTROPY_ERROR_FLOOR
"""The effect on var(θA) of states too rare for the readings of one ensemble."""


class Interval(NamedTuple):
    low: float
    high: float
    check: Check
    confirmed: ConfirmedSample | None = None
    error: float = math.inf
    """The largest within the interval, of the entropy if that is needed, and otherwise of ln Z."""


def cross_interval(
    run: StagedRun, family: EnsembleFamily, low: Anchor, high: Anchor, needs_entropy: bool
) -> Running[Interval]:
    """Repeat with larger populations and more sweeps until the tolerance is reached, or more would not pay."""
    assert low.populations and high.populations
    system, run_sweeps = family.create_sweep_function(max(low.theta, high.theta, key=abs))
    ends = {"low": family.format_theta(low.theta), "high": family.format_theta(high.theta)}
    interval = Interval(low.theta, high.theta, Check(CheckKind.INTERVAL_TIME, False, details=ends))
    with run.start_stage(Phase.CROSSING, system, interval=tuple(ends.values())) as driver, suppress(TimeLimitError):
        for level in range(_MAX_ROUND_COUNT):
            sizes = _INITIAL_CHAIN_COUNT << level, _INITIAL_STRIDE << level, _RUNG_SPACING
            sweeps_before = driver.budget.sweep_count
            forward = yield from anneal_populations(driver, run_sweeps, low.populations, high.theta, *sizes)
            reverse = yield from anneal_populations(driver, run_sweeps, high.populations, low.theta, *sizes)
            interval, z_score = _evaluate_round(ends, family, low, high, forward.rungs, reverse.rungs, needs_entropy)
            next_cost = 4 * (driver.budget.sweep_count - sweeps_before)
            if (
                interval.error <= run.settings.tolerance
                or (interval.confirmed and driver.budget.passes_soft_limit(next_cost))
                or z_score > (_MAX_Z_SCORE if level else _MAX_INITIAL_Z_SCORE)
                or (level and next_cost > _MAX_COST_RATIO * (low.sweep_count + high.sweep_count))
                or not driver.budget.estimate_sweep_budget(next_cost)
            ):
                break
    return interval


def _evaluate_round(
    ends: Mapping[str, str],
    family: EnsembleFamily,
    low: Anchor,
    high: Anchor,
    forward: list[Readings],
    reverse: list[Readings],
    needs_entropy: bool,
) -> tuple[Interval, float]:
    """Return the interval, and the largest difference between directions and anchors in standard errors."""
    assert low.confirmed and high.confirmed
    thetas = np.linspace(low.theta, high.theta, _COMPARISON_COUNT)
    forward_moments, reverse_moments = (
        [sample.compute_moments(theta) for theta in thetas] for sample in map(LadderSample, (forward, reverse))
    )
    pairs = [
        *zip(forward_moments, reverse_moments, strict=True),
        (forward_moments[-1], high.confirmed.sample.compute_moments(high.theta)),
        (reverse_moments[0], low.confirmed.sample.compute_moments(low.theta)),
    ]
    log_z_error = math.hypot(low.confirmed.log_z_error, high.confirmed.log_z_error)
    z_score = _compute_max_z_score(pairs, np.abs(thetas).max(), log_z_error)
    deviation = max(rung.population_log_z.std(ddof=1) for rung in (*forward, *reverse))
    has_passed = z_score <= Z_THRESHOLD and deviation <= _MAX_LOG_Z_DEVIATION
    check = Check(CheckKind.INTERVAL, has_passed, z_score, Z_THRESHOLD, {**ends, "deviation": deviation})
    if not check.passed:
        return Interval(low.theta, high.theta, check), z_score
    # The directions count equally: one that missed a rare phase would have the smaller error.
    confirmed = ConfirmedSample(low.theta, high.theta, LadderSample([*forward, *reverse]), log_z_error / 2)
    estimates = (
        family.compute_entropy(theta, moments.log_z, moments.affinity, moments.energy)
        if needs_entropy
        else moments.log_z
        for theta, moments in zip(thetas, map(confirmed.sample.compute_moments, thetas), strict=True)
    )
    return Interval(low.theta, high.theta, check, confirmed, max(map(compute_jackknife_error, estimates))), z_score


def _compute_max_z_score(pairs: Sequence[tuple[Moments, Moments]], scale: float, log_z_error: float) -> float:
    """Compare ln Z and the mean and variance of A. `scale` converts A to nats."""
    floors = (
        math.hypot(ENTROPY_ERROR_FLOOR, log_z_error),
        ENTROPY_ERROR_FLOOR / scale,
        VARIANCE_ERROR_FLOOR / scale**2,
    )
    return max(
        abs(one[0] - other[0]) / math.hypot(compute_jackknife_error(one), compute_jackknife_error(other), floor)
        for first, second in pairs
        for one, other, floor in zip(first[:3], second[:3], floors, strict=True)
    )
