"""Pilot runs of increasing length, all discarded, until a plan reaches every basin that matters."""

from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.methods.anneal.config import AnnealConfig, PilotConfig
from entropy_core.methods.anneal.exploration import Exploration
from entropy_core.methods.anneal.pilot import Pilot, run_pilot
from entropy_core.methods.anneal.plan import Plan, create_schedule
from entropy_core.methods.anneal.probes import BasinProbes, create_basin_probes
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem


class CheckedPlan(NamedTuple):
    plan: Plan
    probes: BasinProbes
    """Those of the last pilot run."""
    check: Check


def choose_plan(
    driver: Driver, system: AnnealableSystem, exploration: Exploration, config: AnnealConfig
) -> Running[CheckedPlan]:
    """Lengthen the candidate that predicts the shortest schedule, until it passes.

    Profiles suit most models. But a profile undersamples the rarer state of every part that freezes on its own, so if
    the first pilot run fails, a second candidate starts from the uniform distribution, with no basins.
    """
    probes = create_basin_probes(exploration, config.pilot.probes_per_basin)
    plan = create_initial_plan(system, exploration, probes, config.pilot)
    pilots = [(yield from run_pilot(driver, plan, exploration.typical_states, probes, config.pilot))]
    if config.pilot.tries_uniform_start and not _has_passed(pilots[0], config.pilot):
        plan = plan.start_from_uniform()
        pilots.append((yield from run_pilot(driver, plan, exploration.typical_states, probes, config.pilot)))
    while True:
        pilots.sort(key=lambda pilot: _predict_cost(pilot, config.pilot))
        best = pilots[0]
        if _has_passed(best, config.pilot) or not (sweep_count := _choose_next_length(driver, best, config)):
            return _finish_plan(driver, max(pilots, key=lambda pilot: _has_passed(pilot, config.pilot)), config)
        plan = best.resize_plan(sweep_count)
        pilots[0] = yield from run_pilot(driver, plan, best.typical_states, best.basin_probes, config.pilot)


def create_initial_plan(
    system: AnnealableSystem, exploration: Exploration, probes: BasinProbes, config: PilotConfig
) -> Plan:
    """Give a component to each of the basins at which the catch-all's chains are least likely to arrive."""
    mixture = system.fit_mixture([*exploration.get_samples(), system.known_states[:0]])
    scores = -probes.energies - mixture.compute_log_densities(probes.states[:, 0], np.zeros(1, int))[:, 0]
    indices, ranked = np.arange(len(scores) + 1), probes.own_components[np.argsort(-scores, kind="stable")]
    is_active = indices == 0
    is_active[ranked[: config.initial_component_count]] = len(ranked) > 1  # a single basin is the catch-all
    schedule = create_schedule(config.initial_sweep_count, system.move_period)
    return Plan(mixture, indices, is_active, schedule, system.move_period, np.ones(len(indices)))


def _predict_cost(pilot: Pilot, config: PilotConfig) -> float:
    """Return sweeps × log-weight variance, which is about constant for long schedules."""
    # A candidate that has not passed still has its pilot runs to pay for.
    variance = pilot.log_weight_variance if _has_passed(pilot, config) else 1.5 * pilot.dissipation
    return pilot.plan.schedule.total * max(variance, config.target_log_weight_variance)


def _has_passed(pilot: Pilot, config: PilotConfig) -> bool:
    return pilot.log_weight_variance <= config.max_log_weight_variance and pilot.reaches_all_basins


def _choose_next_length(driver: Driver, pilot: Pilot, config: AnnealConfig) -> int:
    """Return the sweeps of the next pilot run, or 0 if it would leave no time for the smallest production run."""
    total, plan = pilot.plan.schedule.total, pilot.plan
    factor = min(max(pilot.dissipation / config.pilot.max_log_weight_variance, 2), 4)
    if pilot.has_new_components:
        factor = min(max(pilot.log_weight_variance / config.pilot.target_log_weight_variance, 1), 2)
    counts = config.pilot.chain_count, config.pilot.chain_count, config.min_chain_count * 5 // 4
    chain_count = sum(len(plan.allocate_chains(count, plan.chain_fractions)) for count in counts)
    sweep_count = min(
        int(total * factor), driver.budget.estimate_sweep_budget(chain_count), config.pilot.max_sweep_count
    )
    return sweep_count if sweep_count >= int(total * min(factor, 1.25)) else 0


def _finish_plan(driver: Driver, pilot: Pilot, config: AnnealConfig) -> CheckedPlan:
    total, has_passed = pilot.plan.schedule.total, _has_passed(pilot, config.pilot)
    variance = max(pilot.log_weight_variance, pilot.dissipation / 2)  # the first saturates in a short pilot run
    factor = max(variance / config.pilot.target_log_weight_variance, 1) if has_passed else 1
    sweep_budget = driver.budget.estimate_sweep_budget(2 * config.initial_chain_count)
    # Each of two replicates needs pilot runs and production at the predicted length.
    required_sweep_count = 2 * config.initial_chain_count * total * max(pilot.dissipation, 2)
    check = Check(
        CheckKind.PILOT_VARIANCE if pilot.reaches_all_basins else CheckKind.BASIN_REACH,
        has_passed,
        pilot.log_weight_variance,
        config.pilot.max_log_weight_variance,
        required_seconds=driver.estimate_required_seconds(required_sweep_count),
    )
    plan = pilot.resize_plan(min(max(total * factor, config.min_sweep_count), max(sweep_budget, total)))
    return CheckedPlan(plan, pilot.probed, check)
