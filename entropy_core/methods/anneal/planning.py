"""Pilot runs of increasing length, all discarded, until a plan reaches every basin that matters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.allocation import allocate_sweeps_evenly
from entropy_core.methods.anneal.config import AnnealConfig, PilotConfig
from entropy_core.methods.anneal.exploration import Exploration
from entropy_core.methods.anneal.pilot import Pilot, run_pilot
from entropy_core.methods.anneal.plan import SHARED_THETA, Plan
from entropy_core.methods.anneal.probes import BasinProbes, create_basin_probes
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, Mixture
from entropy_core.sampling.switching import Schedule

_TAIL_FRACTIONS = np.append(1.5 ** -np.arange(11), 0)  # resolves a mode that the profile undersamples by 250 nats


class CheckedPlan(NamedTuple):
    plan: Plan
    probes: BasinProbes
    """Those of the last pilot run."""
    check: Check


def choose_plan(
    driver: Driver, system: AnnealableSystem, exploration: Exploration, config: AnnealConfig
) -> Running[CheckedPlan]:
    """Compare two candidates, each time lengthening the one that predicts the shorter schedule.

    Profiles of the basins suit most models. But a profile undersamples the rarer state of every part that freezes
    independently, and then cooling from the uniform distribution is better. That candidate begins with no basins.
    """
    pilot_config = config.pilot
    if exploration.is_rugged:  # a component would take over frozen neighbours, so only an unreached basin gets one
        pilot_config = replace(pilot_config, max_probe_influence=np.inf)
    schedule = create_schedule(pilot_config.initial_sweep_count, pilot_config.interval_count, system.move_period)
    probes = create_basin_probes(exploration, pilot_config.probes_per_basin)
    is_small = np.array([False, *(len(chains) <= pilot_config.small_basin_size for chains in exploration.basins)])
    samples = exploration.get_samples()
    mixture = system.fit_mixture([*samples, system.known_states[:0]])
    fitted_plan = _create_fitted_plan(mixture, samples, schedule, system.move_period, probes, is_small, pilot_config)
    uniform_plan = fitted_plan._replace(
        start_indices=np.append(len(is_small), fitted_plan.start_indices[1:]), is_active=np.arange(len(is_small)) == 0
    )

    pilots = [(yield from run_pilot(driver, fitted_plan, exploration.typical_states, probes, pilot_config))]
    while True:
        costs = [_predict_cost(pilot, pilot_config) for pilot in pilots]
        is_incomplete = pilots[0].plan.component_weights @ is_small > pilot_config.min_small_basin_weight
        if is_incomplete and _has_passed(pilots[0], pilot_config):
            costs[0] = max(costs[0], pilot_config.uniform_sweep_allowance * pilot_config.target_log_weight_variance)
        pilot = pilots[best := int(np.argmin(costs))]
        has_passed = _has_passed(pilot, pilot_config)
        if len(pilots) == 1 and (is_incomplete or not has_passed):
            # Which basins are hardest to reach depends on the start, so they are ranked again.
            probes = pilot.basin_probes
            probes = probes._replace(
                priorities=np.full_like(probes.priorities, np.inf),
                activation_counts=np.zeros_like(probes.activation_counts),
            )
            pilots.append((yield from run_pilot(driver, uniform_plan, pilot.typical_states, probes, pilot_config)))
        elif not has_passed and (sweep_count := _choose_next_length(driver, pilot, config)):
            plan = pilot.resize_plan(sweep_count)
            pilots[best] = yield from run_pilot(driver, plan, pilot.typical_states, pilot.basin_probes, pilot_config)
        else:
            passed = [candidate for candidate in (pilot, *pilots) if _has_passed(candidate, pilot_config)]
            return _finish_plan(driver, passed[0] if passed else pilot, config)


def create_schedule(sweep_count: int, interval_count: int, move_period: int) -> Schedule:
    """The grid is dense near 0, where forbidding couplings set in.

    With block moves it also nears 1 geometrically, with a pass in each interval. A profile undersamples a rare mode by
    a factor for each of its sites, so the mode gains its weight only in the last few percent of θ.
    """
    grid, sweep_counts = np.linspace(0, 1, interval_count + 1) ** 2, allocate_sweeps_evenly(sweep_count, interval_count)
    if not move_period:
        return Schedule(grid, sweep_counts)
    split = np.searchsorted(grid, SHARED_THETA)
    tail = 1 - (1 - grid[split]) * _TAIL_FRACTIONS
    return Schedule(np.append(grid[:split], tail), np.append(sweep_counts[:split], [move_period + 1] * (len(tail) - 1)))


def _create_fitted_plan(
    mixture: Mixture,
    samples: list[np.ndarray],
    schedule: Schedule,
    move_period: int,
    probes: BasinProbes,
    is_small: np.ndarray,
    config: PilotConfig,
) -> Plan:
    """`is_small` has an entry for each component."""
    is_active = ~is_small
    scores = -probes.energies - mixture.compute_log_densities(probes.states[:, 0], np.zeros(1, int))[:, 0]
    ranked = probes.own_components[np.argsort(-scores, kind="stable")]
    is_active[ranked[is_small[ranked]][: config.initial_small_basin_count]] = True
    is_active[1] &= len(ranked) > 1  # a single basin is the catch-all
    log_priors = np.append(config.catch_all_log_prior, np.zeros(len(ranked)))
    for component in np.flatnonzero(is_small):
        log_priors[component] = _compute_small_basin_prior(mixture, int(component), samples[component])
    return Plan(
        mixture, np.arange(len(is_active)), log_priors, is_active, schedule, move_period, np.ones(len(is_active))
    )


def _compute_small_basin_prior(mixture: Mixture, component: int, states: np.ndarray) -> float:
    """Limit the component to states like its own, since its chains would rarely reach the frozen basins nearby."""
    catch_all, own = mixture.compute_log_densities(states, np.array([0, component])).T
    # Beyond 6 standard deviations, and an allowance for the profile's overfitting to these few states.
    margin = 6 * own.std() - own.mean() / 2
    return min(float(catch_all.mean() - own.mean() + margin), 0.0)


def _has_passed(pilot: Pilot, config: PilotConfig) -> bool:
    return pilot.log_weight_variance <= config.max_log_weight_variance and pilot.reaches_all_basins


def _predict_cost(pilot: Pilot, config: PilotConfig) -> float:
    """Return sweeps × log-weight variance, which is about constant for long schedules."""
    # A candidate that has not passed still has its pilot runs to pay for.
    variance = pilot.log_weight_variance if _has_passed(pilot, config) else 1.5 * pilot.dissipation
    return pilot.plan.schedule.total * max(variance, config.target_log_weight_variance)


def _choose_next_length(driver: Driver, pilot: Pilot, config: AnnealConfig) -> int:
    """Return the sweeps of the next pilot run, or 0 if it would leave no time for the smallest production run."""
    total, plan = pilot.plan.schedule.total, pilot.plan
    factor = min(max(pilot.dissipation / config.pilot.max_log_weight_variance, 2), 4)
    if pilot.has_new_components:
        factor = min(max(pilot.log_weight_variance / config.pilot.target_log_weight_variance, 1), 2)
    counts = config.pilot.chain_count, config.pilot.chain_count, config.min_chain_count * 5 // 4
    chain_count = sum(len(plan.allocate_chains(count, plan.component_weights)) for count in counts)
    sweep_count = min(
        int(total * factor), driver.budget.estimate_sweep_budget(chain_count), config.pilot.max_sweep_count
    )
    return sweep_count if sweep_count >= int(total * min(factor, 1.25)) else 0


def _finish_plan(driver: Driver, pilot: Pilot, config: AnnealConfig) -> CheckedPlan:
    total, has_passed = pilot.plan.schedule.total, _has_passed(pilot, config.pilot)
    factor = max(pilot.log_weight_variance / config.pilot.target_log_weight_variance, 1) if has_passed else 1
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
