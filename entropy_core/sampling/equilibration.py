"""Sampling at one θ until the chains have mixed and their mean is precise enough."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind, Remedy
from entropy_core.formatting import Message
from entropy_core.inference.allocation import compute_growth
from entropy_core.inference.diagnostics import compute_standard_error, find_outlying_origin, is_mean_significant
from entropy_core.inference.mixing import StateWindows
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import InitialStates, SweepFunction
from entropy_core.sampling.segments import Observer


@dataclass(frozen=True)
class EquilibrationConfig:
    """When `equilibrate_chains` stops, and what it records."""

    max_stalled_sweeps: int
    """Sweeps after which unmixed chains are abandoned, unless their persistent distance is falling."""
    fixed_sweep_count: int | None = None
    """Overrides every stopping rule."""
    max_unmixed_sweeps: int = 2**17
    """Ends chains that mix, but too slowly to be of use."""
    max_asymptotic_variance: float = math.inf
    """Ends chains that have reached `max_stalled_sweeps` and that another method would beat."""
    initial_sweep_count: int = 128
    """Enough for the tests to have power on a model that mixes quickly."""
    min_sweep_count: int = 4
    """The burn-in and both halves of the drift test each need a sweep."""
    stall_ratio: float = 0.75
    """Chains are stalled if doubling the sweeps leaves more than this fraction of the persistent distance."""
    bin_count: int = 32
    """Gives each window of the mixing test eight distinct states."""
    saved_chain_count: int = 512
    """Bounds the memory of the mixing test."""


class Measurement(NamedTuple):
    """What to measure, and how the checks name it."""

    theta: float
    observe: Observer
    """The first observable is estimated. All are checked."""
    observable_names: tuple[str, ...]
    compute_error_ratio: Callable[[float, float], float] = lambda mean, error: 0.0
    """From the mean and its error, the error as a multiple of the required one."""
    location: str = ""
    remedy: Remedy | None = None


class Equilibrium(NamedTuple):
    states: np.ndarray
    chain_means: np.ndarray
    """(observable, chain), after a burn-in of a quarter of the sweeps."""
    windows: StateWindows
    persistent_distance: float
    checks: tuple[Check, ...]
    sweep_count: int

    @property
    def mean(self) -> float:
        return float(self.chain_means[0].mean())

    @property
    def error(self) -> float:
        return compute_standard_error(self.chain_means[0])

    @property
    def asymptotic_variance(self) -> float:
        """The variance of a chain's mean, times its sweeps."""
        return float(self.chain_means[0].var()) * self.sweep_count

    @property
    def is_mixed(self) -> bool:
        return all(check.passed for check in self.checks)


class _History(NamedTuple):
    """The bins of all segments so far."""

    sums: np.ndarray
    saved_states: np.ndarray
    bin_sizes: np.ndarray

    def concatenate(self, other: "_History") -> "_History":
        return _History(
            np.concatenate([self.sums, other.sums], axis=1),
            np.concatenate([self.saved_states, other.saved_states]),
            np.concatenate([self.bin_sizes, other.bin_sizes]),
        )

    def compute_means(self, first_bin: int, stop_bin: int | None = None) -> np.ndarray:
        return self.sums[:, first_bin:stop_bin].sum(axis=1) / self.bin_sizes[first_bin:stop_bin].sum()


def equilibrate_chains(
    driver: Driver,
    run_sweeps: SweepFunction,
    initial: InitialStates,
    measurement: Measurement,
    config: EquilibrationConfig,
) -> Running[Equilibrium]:
    """Extend the chains, at most doubling their length in each round, until a stopping rule of `config` holds."""
    states, chain_count, later_sweep_count = initial.states, len(initial.states), driver.remaining_sweep_count
    history, previous, done_count = None, None, 0
    next_count = config.fixed_sweep_count or config.initial_sweep_count
    while True:
        bin_count = math.ceil(config.bin_count * next_count / (done_count + next_count))
        recording = bin_count, measurement.observe, config.saved_chain_count
        try:
            segment, bin_sizes = yield from driver.sample_at_fixed_theta(
                run_sweeps, states, measurement.theta, next_count, *recording
            )
        except TimeLimitError:
            if previous is None:
                raise
            return previous
        latest = _History(segment.sums, segment.saved_states, bin_sizes)
        history = history.concatenate(latest) if history else latest
        states, done_count = segment.states, done_count + next_count
        current = _compute_diagnostics(states, history, initial.origins, measurement, config)

        growth = _choose_growth(current, previous, measurement, config)
        sweep_budget = driver.budget.estimate_sweep_budget(chain_count)
        if not growth or sweep_budget < max(done_count // 16, 1):
            return current
        next_count = min(math.ceil(done_count * min(growth, 1)), sweep_budget)
        outstanding_count = max(min(done_count * growth, sweep_budget) - next_count, 0)
        driver.remaining_sweep_count = later_sweep_count + chain_count * outstanding_count
        previous = current


def _choose_growth(
    current: Equilibrium, previous: Equilibrium | None, measurement: Measurement, config: EquilibrationConfig
) -> float:
    """Return the sweeps still needed, as a fraction of those done, or 0 to stop."""
    if config.fixed_sweep_count:
        return 0
    if (
        current.sweep_count >= config.max_stalled_sweeps
        and current.asymptotic_variance > config.max_asymptotic_variance
    ):
        return 0
    if current.is_mixed:
        error_ratio = measurement.compute_error_ratio(current.mean, current.error)
        return compute_growth(error_ratio) if error_ratio > 1 else 0
    is_stalled = (
        previous is not None
        and not previous.is_mixed
        and current.sweep_count >= config.max_stalled_sweeps
        and current.persistent_distance > config.stall_ratio * previous.persistent_distance
    )
    return 0 if is_stalled or current.sweep_count >= config.max_unmixed_sweeps else 1


def _compute_diagnostics(
    states: np.ndarray, history: _History, origins: np.ndarray, measurement: Measurement, config: EquilibrationConfig
) -> Equilibrium:
    bin_ends = np.cumsum(history.bin_sizes)
    sweep_count = int(bin_ends[-1])
    first_bin, middle_bin = np.searchsorted(bin_ends, [sweep_count / 4, sweep_count * 5 / 8], "right")
    chain_means = history.compute_means(first_bin)
    windows = StateWindows.from_saved_states(history.saved_states, bin_ends)
    persistent_distance, is_unmixed = windows.measure_persistence()

    def create_check(kind: CheckKind, passed: bool, value: float = math.nan, **details: Any) -> Check:
        details["location"] = measurement.location
        return Check(kind, passed, value, details=details, advice=measurement.remedy)

    agreement, drift = create_check(CheckKind.CHAIN_AGREEMENT, True), create_check(CheckKind.CHAIN_DRIFT, True)
    if sweep_count < config.min_sweep_count:
        drift = replace(create_check(CheckKind.DRIFT_SWEEP_COUNT, False, sweep_count), limit=config.min_sweep_count)
    else:
        changes = history.compute_means(middle_bin) - history.compute_means(first_bin, middle_bin)
        for name, means, chain_changes in zip(measurement.observable_names, chain_means, changes, strict=True):
            if agreement.passed and (outlier := find_outlying_origin(means, origins)):
                origin, value = outlier
                difference = _describe_difference(value, name)
                agreement = create_check(agreement.kind, False, value, origin=str(origin), difference=difference)
            if drift.passed and is_mean_significant(chain_changes):
                value = float(chain_changes.mean())
                drift = create_check(drift.kind, False, value, difference=_describe_difference(value, name))
    mixing = create_check(CheckKind.CHAIN_MIXING, not is_unmixed, persistent_distance, sweep_count=sweep_count)
    return Equilibrium(states, chain_means, windows, persistent_distance, (agreement, drift, mixing), sweep_count)


def _describe_difference(value: float, name: str) -> Message:
    template = "{value:+.3g nats} in {name}" if name == "energy" else "{value:+.3g} in {name}"
    return Message(template, value=value, name=name)
