"""The integral of the θ path: passes of increasing length, until one is precise enough."""

import math

from entropy_core.inference.allocation import allocate_sweeps_by_friction, allocate_sweeps_evenly
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.methods.theta.passes import Endpoints, Pass, check_pass, run_pass
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import SweepFunction
from entropy_core.sampling.switching import Schedule


def integrate_path(
    driver: Driver, run_sweeps: SweepFunction, endpoints: Endpoints, required_error: float, config: ThetaConfig
) -> Running[Pass]:
    """Return the last pass; the earlier ones are pilot runs. An infinite `required_error` asks for one pass only.

    So does a number of chains that is too small to pass the overlap check at any length.
    """
    settings, chain_count = driver.settings, len(endpoints.forward_states) + len(endpoints.reverse_states)
    total = settings.nsteps * settings.nsweeps if settings.nsweeps else config.initial_pass_sweep_count
    schedule = Schedule(endpoints.grid, allocate_sweeps_evenly(total, settings.nsteps - 1))
    completed = yield from run_pass(driver, run_sweeps, endpoints, schedule)
    while True:
        has_passed = all(check.passed for check in check_pass(completed, config))
        if settings.nsweeps or required_error == math.inf or chain_count / 4 <= config.min_overlap:
            return completed
        if completed.bar.error <= required_error if has_passed else schedule.total >= 8 * config.max_stalled_sweeps:
            return completed
        factor = _choose_length_factor(completed, has_passed, chain_count, required_error, config)
        total = min(math.ceil(schedule.total * factor), driver.budget.estimate_sweep_budget(chain_count))
        if total < 1.25 * schedule.total:  # not worth discarding the last pass
            return completed
        sweep_counts = allocate_sweeps_by_friction(total, schedule.sweep_counts, completed.interval_variances)
        schedule = Schedule(endpoints.grid, sweep_counts)
        try:
            completed = yield from run_pass(driver, run_sweeps, endpoints, schedule)
        except TimeLimitError:
            return completed


def _choose_length_factor(
    completed: Pass, has_passed: bool, chain_count: int, required_error: float, config: ThetaConfig
) -> float:
    # For normal work the dissipation d is its variance, and Bennett's variance is about d (1 + d/16) / chain_count.
    required_dissipation = 8 * (math.sqrt(1 + chain_count * min(required_error, 1) ** 2 / 4) - 1)
    required_dissipation = min(required_dissipation, config.max_dissipation) + 1e-12
    dissipation = max(completed.dissipation, completed.interval_variances.sum())
    factor = max(1.15 * dissipation / required_dissipation, 1.3 if has_passed else 2)
    return factor if factor <= config.max_pass_growth else min(factor / 4, 8)
