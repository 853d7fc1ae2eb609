"""Annealed importance sampling (Neal 2001) from a mixture of solvable models, in two independent replicates."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from entropy_core.checks import Check, CheckKind, select_failed
from entropy_core.methods.anneal.config import AnnealConfig
from entropy_core.methods.anneal.replicate import (
    Replicate,
    compute_size_ratio,
    extend_replicate,
    repeat_replicate,
    run_replicate,
)
from entropy_core.methods.block_moves import learn_block_moves
from entropy_core.methods.checks import check_lower_bounds, check_replicates
from entropy_core.methods.screening import screen_known_states
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import Draws, EntropyResult, RunningEstimate

DEFAULT_CONFIG = AnnealConfig()
_MAX_BOUNDED_BASINS = 16  # of each replicate, by increasing energy
_RETRIED_CHECKS = {CheckKind.ENERGY_DRIFT, CheckKind.REPLICATES, CheckKind.COMMON_BASINS, CheckKind.BOUNDS}
"""These show that a basin was missed or left too late. The others show only a lack of time."""


def run_annealing(
    driver: Driver,
    system: AnnealableSystem,
    config: AnnealConfig = DEFAULT_CONFIG,
    extra_states: np.ndarray | None = None,
) -> Running[EntropyResult]:
    """Of the settings, only the tolerance, the time limit and the seed apply.

    `extra_states` start exploration chains. By default they are the system's known states, screened.
    """
    driver.update_progress(method="anneal")
    result: EntropyResult | None = None
    with suppress(TimeLimitError):
        if extra_states is None:
            extra_states = yield from screen_known_states(driver, system)
        system = yield from learn_block_moves(driver, system, extra_states)
        for _ in range(config.max_attempt_count):
            sweeps_before = driver.budget.sweep_count
            estimates = result.estimates if result else ()
            result, replicates = yield from _run_attempt(driver, system, extra_states, estimates, config)
            failed = {check.kind for check in select_failed(result.checks)}
            has_time = driver.budget.estimate_sweep_budget(driver.budget.sweep_count - sweeps_before) >= 1
            if not (failed and failed <= _RETRIED_CHECKS and has_time):
                break
            extra_states = np.concatenate([extra_states, *map(collect_basin_states, replicates)])
            config = replace(config, min_sweep_count=2 * result.sweeps["anneal"])
    return result or driver.create_timeout_result("anneal")


def collect_basin_states(replicate: Replicate) -> np.ndarray:
    """Return a state from each basin that matters, and the chains of greatest influence."""
    influential = np.argsort(-np.abs(replicate.influences))[:16]
    return np.concatenate([replicate.checked_plan.probes.states[:, 0], replicate.chains.states[influential]])


def describe_subfamilies(weights: tuple[float, ...]) -> tuple[str, ...]:
    """Return the notes of a result with these `subfamily_shares`."""
    listed = ", ".join(f"{weight:.1%}" for weight in weights[:12]) + (", ..." if len(weights) > 12 else "")
    return (f"Found {len(weights)} subfamilies, with weights of about {listed}.",) if len(weights) > 1 else ()


def _run_attempt(
    driver: Driver,
    system: AnnealableSystem,
    extra_states: np.ndarray,
    estimates: tuple[RunningEstimate, ...],
    config: AnnealConfig,
) -> Running[tuple[EntropyResult, list[Replicate]]]:
    """Run two replicates, and extend them until their mean reaches the tolerance or a check fails.

    Both are always extended. Weights are skewed, so extending only the less precise one would dilute high estimates
    and keep low ones.
    """
    with driver.budget.allocate_time(0.5):
        replicates = [(yield from run_replicate(driver, system, extra_states, config))]
    if config.reuses_plan:
        replicates.append((yield from repeat_replicate(driver, system, replicates[0], config)))
    else:
        replicates.append((yield from run_replicate(driver, system, extra_states, config)))
    while True:
        first, second = (replicate.create_result(driver, system, config) for replicate in replicates)
        result = _average_results(first, second, _check_common_basins(replicates[0], replicates[1], config))
        latest = RunningEstimate(driver.budget.elapsed, result.unconfirmed_entropy, result.entropy_error, result.log_z)
        driver.update_progress(estimates=(estimates := (*estimates, latest)))
        if not _needs_extension(result, replicates, config) or (result.converged and driver.budget.passes_soft_limit()):
            break
        previous = list(replicates)
        error_ratio = result.entropy_error / result.settings.tolerance * config.needs_tolerance
        with suppress(TimeLimitError):
            for index, time_fraction in enumerate((0.5, 1)):
                with driver.budget.allocate_time(time_fraction):
                    replicates[index] = yield from extend_replicate(
                        driver, system, previous[index], error_ratio, config
                    )
        if replicates == previous:
            break
    samples = [rows for replicate in replicates for rows in replicate.exploration.get_samples(_MAX_BOUNDED_BASINS)]
    checks = (*result.checks, check_lower_bounds(result, system, [extra_states, *samples]))
    assert result.draws
    most_detailed = max(replicates, key=lambda replicate: len(replicate.subfamily_components))
    draws = result.draws._replace(subfamilies=most_detailed.assign_subfamilies(result.draws.states[-1]))
    return replace(result, checks=checks, estimates=estimates, draws=draws), replicates


def _needs_extension(result: EntropyResult, replicates: list[Replicate], config: AnnealConfig) -> bool:
    if any(check.kind not in (CheckKind.WEIGHTS, CheckKind.TAILS) for check in select_failed(result.checks)):
        return False
    is_imprecise = config.needs_tolerance and result.entropy_error > result.settings.tolerance
    return is_imprecise or not result.converged or any(compute_size_ratio(item, config) > 1 for item in replicates)


def _check_common_basins(first: Replicate, second: Replicate, config: AnnealConfig) -> Check:
    """A light basin that one replicate missed can bias their mean without separating them by many standard errors."""
    ratio = config.min_basin_weight_ratio
    effect = abs(first.compute_missed_effect(second, ratio) - second.compute_missed_effect(first, ratio))
    limit = max(first.entropy_error, second.entropy_error)
    return Check(CheckKind.COMMON_BASINS, effect <= limit, effect, limit)


def _average_results(first: EntropyResult, second: EntropyResult, basin_check: Check) -> EntropyResult:
    """Average with equal weights: a replicate that missed a rare, heavy chain has the smaller error."""
    assert first.draws and second.draws
    weights = max(first.subfamily_shares, second.subfamily_shares, key=len)
    checks = (one if not one.passed else other for one, other in zip(first.checks, second.checks, strict=True))
    return replace(
        first,
        checks=(*checks, check_replicates(first, second), basin_check),
        sweeps={
            name: (sum if name == "chains" else max)((count, second.sweeps[name]))
            for name, count in first.sweeps.items()
        },
        reduced_energy=(first.reduced_energy + second.reduced_energy) / 2,
        reduced_energy_error=math.hypot(first.reduced_energy_error, second.reduced_energy_error) / 2,
        log_z=(first.log_z + second.log_z) / 2,
        log_z_error=math.hypot(first.log_z_error, second.log_z_error) / 2,
        error_parts={name: math.hypot(part, second.error_parts[name]) / 2 for name, part in first.error_parts.items()},
        notes=describe_subfamilies(weights),
        draws=Draws(
            np.concatenate([first.draws.states, second.draws.states], axis=1),
            np.append(first.draws.weights, second.draws.weights) / 2,
        ),
        subfamily_shares=weights or (1.0,),
    )
