"""One pilot run: forward chains and reverse probes, and the changes to the plan that they call for."""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.inference.allocation import allocate_sweeps_by_friction
from entropy_core.inference.importance import (
    ImportanceSample,
    compute_log_effective_sample_size,
    compute_log_responsibilities,
)
from entropy_core.methods.anneal.config import PilotConfig
from entropy_core.methods.anneal.crossing import anneal_in_reverse
from entropy_core.methods.anneal.plan import CATCH_ALL_LOG_PRIOR, Plan
from entropy_core.methods.anneal.probes import BasinProbes, split_by_priority
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.switching import Schedule, Trajectories

_LOG_MAX_EXCESS = math.log(64)  # bounds the effect of one typical probe on the variance
_LOG_MIN_COMPONENT_WEIGHT = -3.0  # a lighter component need not estimate its own weight precisely
_STABLE_RETENTION = 0.6  # a component that keeps so many of its chains in its own region is a separate basin


class Pilot(NamedTuple):
    """The plan and the probes are updated with what the run found."""

    plan: Plan
    typical_states: np.ndarray
    probed: BasinProbes
    waiting: BasinProbes
    log_weight_variance: float
    """ln(⟨w²⟩/⟨w⟩²), which is the variance of normal log-weights."""
    dissipation: float
    """Like `log_weight_variance` but unbounded, so that it can rank pilot runs that are all far too short."""
    interval_variances: np.ndarray
    reaches_all_basins: bool
    has_new_components: bool

    @property
    def basin_probes(self) -> BasinProbes:
        return self.probed.append_rows(self.waiting)

    def resize_plan(self, sweep_count: float) -> Plan:
        grid, sweep_counts = self.plan.schedule
        reserved = self.plan.move_period * (np.arange(len(sweep_counts)) >= self.plan.split_index)
        remainder = int(sweep_count - reserved.sum())
        resized = reserved + allocate_sweeps_by_friction(remainder, sweep_counts, self.interval_variances)
        return self.plan._replace(schedule=Schedule(grid, resized))


class _ForwardSummary(NamedTuple):
    """Arrays have one row for each component."""

    log_z: np.ndarray
    log_weight_variances: np.ndarray
    interval_variances: np.ndarray
    mean_energy: float
    leverages: np.ndarray
    log_scales: np.ndarray

    @property
    def total_log_z(self) -> float:
        return float(np.logaddexp.reduce(self.log_z))

    def compute_excess(self, components: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Return probes' log-weights above the mean weight of their components' forward chains."""
        return log_weights - np.maximum(self.log_z, self.total_log_z + _LOG_MIN_COMPONENT_WEIGHT)[components]


def run_pilot(
    driver: Driver, plan: Plan, typical_states: np.ndarray, basin_probes: BasinProbes, config: PilotConfig
) -> Running[Pilot]:
    driver.start_phase(Phase.PILOT, sweep_count=plan.schedule.total)
    driver.remaining_sweep_count = 12 * config.chain_count * plan.schedule.total
    components = plan.allocate_chains(config.chain_count, plan.chain_fractions)
    forward = yield from plan.run_forward(driver, components)
    seconds_per_sweep = driver.budget.seconds_per_sweep
    plan = _remove_redundant_components(plan, components, forward.states, basin_probes)
    summary = _summarize_components(plan, components, forward)

    probed, waiting = split_by_priority(basin_probes, plan.has_components(basin_probes), config.queued_basin_count)
    plan = plan._replace(log_scales=summary.log_scales)
    assigned, log_weights = yield from anneal_in_reverse(driver, plan, np.concatenate([typical_states, *probed.states]))
    # A few probes of each component fill its lanes poorly, so their cost would overstate that of later runs.
    driver.budget.seconds_per_sweep = min(driver.budget.seconds_per_sweep, seconds_per_sweep)
    typical, in_basins = slice(len(typical_states)), slice(len(typical_states), None)
    # A basin's probes can reach different components, so they are averaged relative to those components' weights.
    excess = summary.compute_excess(assigned, log_weights)
    by_basin = np.reshape([log_weights[in_basins], excess[in_basins]], (2, -1, config.probes_per_basin))
    basin_components = assigned[in_basins][:: config.probes_per_basin]
    basin_log_weights = by_basin[0, :, 0] - by_basin[1, :, 0] + by_basin[1].mean(axis=1)

    # Forward chains tend to underestimate a component's weight, and probes to overestimate it.
    log_z_upper_estimate = summary.log_z.copy()
    np.maximum.at(log_z_upper_estimate, basin_components, basin_log_weights)
    log_z = (summary.log_z + log_z_upper_estimate) / 2
    fractions = np.exp(log_z - log_z.max()) * (1 + summary.leverages)
    fractions /= fractions.sum()
    is_relevant = log_weights[typical] - summary.total_log_z > config.log_negligible_entropy
    variance, dissipation = np.maximum(
        _summarize_excess(excess[typical][is_relevant]), fractions @ summary.log_weight_variances
    )
    pilot = Pilot(
        plan=plan._replace(chain_fractions=fractions),
        typical_states=typical_states[is_relevant],
        probed=probed,
        waiting=waiting,
        log_weight_variance=float(variance),
        dissipation=float(dissipation),
        interval_variances=fractions @ summary.interval_variances,
        reaches_all_basins=True,
        has_new_components=False,
    )
    return _update_basins(pilot, summary, basin_log_weights, by_basin[1].mean(axis=1), config)


def _remove_redundant_components(plan: Plan, components: np.ndarray, states: np.ndarray, probes: BasinProbes) -> Plan:
    """Deactivate, one by one, the components whose region another component samples nearly as often.

    Such a component loses most of its chains, and more in a longer schedule, so no length would lower the variance.
    """
    active = np.flatnonzero(plan.is_active)
    is_pinned = np.isin(active, [0, *probes.own_components[probes.was_unreached]])
    chain_averages = (components == active[:, None]) / np.bincount(components)[active, None]
    log_responsibilities = plan.compute_log_responsibilities(states)[:, active]
    kept = np.arange(len(active))
    while True:
        # (start, end): the fraction of each component's chains that ends in each region.
        flows = chain_averages[kept] @ np.exp(compute_log_responsibilities(log_responsibilities[:, kept]))
        retention = flows.diagonal()
        inflow = (flows - np.diag(retention)).max(axis=0)
        is_redundant = retention < np.minimum(_STABLE_RETENTION, 0.1 + 3 * inflow)
        if not (candidates := np.flatnonzero(is_redundant & ~is_pinned[kept])).size:
            return plan._replace(is_active=np.isin(np.arange(len(plan.is_active)), active[kept]))
        kept = np.delete(kept, candidates[retention[candidates].argmin()])


def _summarize_components(plan: Plan, components: np.ndarray, forward: Trajectories) -> _ForwardSummary:
    log_weights, count = plan.compute_log_weights(forward, components), len(plan.is_active)
    log_responsibilities = log_weights - forward.log_weights
    log_z, variances = np.full(count, -np.inf), np.zeros(count)
    interval_variances = np.zeros((count, len(plan.schedule.sweep_counts)))
    shared_increments = forward.log_weight_increments[plan.split_index :].sum(axis=0)
    # The catch-all's term of the shared path covers every region, so it is scaled to the part that it accounts for.
    log_ratios = np.zeros(count)
    log_ratios[0] = np.logaddexp(
        math.log(np.exp(log_responsibilities[components == 0]).mean() + 1e-300), CATCH_ALL_LOG_PRIOR
    )
    for k in np.flatnonzero(plan.is_active):
        is_own = components == k
        log_z[k] = np.logaddexp.reduce(log_weights[is_own]) - math.log(is_own.sum())
        variances[k] = compute_log_effective_sample_size(log_responsibilities[is_own])
        variances[k] -= compute_log_effective_sample_size(log_weights[is_own])
        interval_variances[k] = forward.log_weight_increments[:, is_own].var(axis=1)
        log_ratios[k] += np.logaddexp.reduce(log_weights[is_own])
        log_ratios[k] -= np.logaddexp.reduce((log_weights - shared_increments)[is_own])
    energies = -forward.affinity[-1] - plan.compute_own_log_densities(forward.states, components)
    sample = ImportanceSample(np.bincount(components, minlength=count), components, log_weights)
    mean_energy = sample.compute_mean(energies)
    leverages = sample.compute_leverages(energies)
    log_scales = log_ratios / (1 - plan.schedule.grid[plan.split_index])
    return _ForwardSummary(log_z, variances, interval_variances, mean_energy, leverages, log_scales)


def _summarize_excess(excess: np.ndarray) -> tuple[float, float]:
    """Return the log-weight variance and the dissipation that typical probes show."""
    if not len(excess):
        return 0.0, 0.0
    # The mean reverse weight is ⟨w²⟩/⟨w⟩, including heavy weights that the forward chains have not sampled.
    return math.log(np.exp(np.minimum(excess, _LOG_MAX_EXCESS)).mean() + 1e-12), 2 * np.maximum(excess, 0).mean()


def _update_basins(
    pilot: Pilot, summary: _ForwardSummary, log_weights: np.ndarray, excess: np.ndarray, config: PilotConfig
) -> Pilot:
    """Drop the basins that cannot affect S, and activate the component of each that forward chains reach too rarely.

    `log_weights` and `excess` are the means over the probes of each basin.
    """
    plan, probed = pilot.plan, pilot.probed
    has_component = plan.has_components(probed)
    log_leverages = np.log1p(np.abs(probed.energies - summary.mean_energy))
    is_unreached = excess > math.log(config.max_probe_weight)

    own_log_z = summary.log_z[probed.own_components[has_component]]
    log_weights[has_component] = np.maximum(log_weights[has_component], own_log_z)
    is_relevant = log_weights - summary.total_log_z + log_leverages > config.log_negligible_entropy

    # While the schedule is too short for forward chains, a heavy probe does not show a separate basin.
    can_activate = plan.chain_fractions @ summary.log_weight_variances <= config.max_log_weight_variance
    is_new = can_activate & ~has_component & is_unreached
    is_active = plan.is_active.copy()
    is_active[probed.own_components[has_component & ~is_relevant]] = False
    is_active[probed.own_components[is_new]] = True
    probed = probed._replace(priorities=excess + log_leverages, was_unreached=probed.was_unreached | is_new)
    return pilot._replace(
        plan=plan._replace(is_active=is_active),
        probed=probed.select_rows(is_relevant),
        dissipation=max(pilot.dissipation, excess[is_unreached & ~is_new].max(initial=0)),
        reaches_all_basins=not is_unreached.any(),
        has_new_components=bool(is_new.any()),
    )
