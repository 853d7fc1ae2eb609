"""One replicate: its own exploration, pilot runs and weighted chains, and the result that they give."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.allocation import compute_growth
from entropy_core.inference.diagnostics import Z_THRESHOLD
from entropy_core.inference.tails import MAX_PARETO_SHAPE, estimate_pareto_shape
from entropy_core.methods.anneal.config import AnnealConfig
from entropy_core.methods.anneal.exploration import Exploration, run_exploration
from entropy_core.methods.anneal.planning import CheckedPlan, choose_plan
from entropy_core.methods.anneal.production import WeightedChains, anneal_chains, measure_energies
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import Draws, EntropyResult
from entropy_core.sampling.settings import MAX_CHAINS

_MIN_MEASURED_SWEEPS = 32
_SLOW_MODE_FACTOR = 3
"""More sweeps remove more variance than the thermal error shows, since they also average modes that are still slow."""
_MIN_REPORTED_WEIGHT = 0.001


@dataclass(frozen=True, eq=False)
class Replicate:
    exploration: Exploration
    checked_plan: CheckedPlan
    chains: WeightedChains

    @cached_property
    def influences(self) -> np.ndarray:
        """Each chain's effect on S, relative to its component's mean."""
        return self.chains.sample.compute_influences(self.chains.energies, with_log_z=True)

    @cached_property
    def regions(self) -> np.ndarray:
        return self.assign_regions(self.chains.states)

    @cached_property
    def subfamily_components(self) -> np.ndarray:
        """Those that are reported, by decreasing weight."""
        weights = self.chains.sample.stratum_weights
        order = 1 + np.argsort(-weights[1:], kind="stable")
        return order[weights[order] >= _MIN_REPORTED_WEIGHT]

    @cached_property
    def pareto_shape(self) -> float:
        return estimate_pareto_shape(np.abs(self.influences))

    @property
    def entropy_error(self) -> float:
        """If the tail is heavy, it allows for a chain twice as influential as any so far."""
        allowance = 2 * np.abs(self.influences).max() * (self.pareto_shape > MAX_PARETO_SHAPE)
        return math.hypot(self.chains.entropy_error, allowance)

    def assign_regions(self, states: np.ndarray) -> np.ndarray:
        """Return the component that is most responsible for each state."""
        return self.checked_plan.plan.compute_log_responsibilities(states).argmax(axis=1)

    def assign_subfamilies(self, states: np.ndarray) -> np.ndarray | None:
        """Return `Draws.subfamilies` for `states`."""
        if len(self.subfamily_components) < 2:
            return None
        indices = np.full(len(self.checked_plan.plan.is_active), -1)
        indices[self.subfamily_components] = np.arange(len(self.subfamily_components))
        return indices[self.assign_regions(states)]

    def compute_missed_effect(self, other: "Replicate", min_weight_ratio: float) -> float:
        """Return the effect on S of the basins whose weight in `other` is below that ratio to their weight here."""
        sample, energies, size = self.chains.sample, self.chains.energies, len(self.checked_plan.plan.is_active)
        other_weights = np.bincount(self.assign_regions(other.chains.states), other.chains.sample.weights, size)
        is_missed = other_weights < min_weight_ratio * np.bincount(self.regions, sample.weights, size)
        return sample.compute_mean(is_missed[self.regions] * (energies - sample.compute_mean(energies) + 1))

    def create_result(self, driver: Driver, system: AnnealableSystem, config: AnnealConfig) -> EntropyResult:
        chains, sample, thermal_error = self.chains, self.chains.sample, self.chains.thermal_error
        return EntropyResult(
            method="anneal",
            settings=driver.settings,
            checks=(
                self.exploration.check,
                self.checked_plan.check,
                self._check_weights(driver, config),
                self._check_tails(driver, config),
                self.check_drift(),
            ),
            sites=system.sites,
            temperature=system.temperature,
            sweeps={
                "anneal": self.checked_plan.plan.schedule.total,
                "measure": chains.sweep_count,
                "chains": chains.chain_count,
            },
            reduced_energy=sample.compute_mean(chains.energies),
            reduced_energy_error=sample.compute_error(chains.energies),
            log_z=sample.log_z,
            log_z_error=sample.compute_error(0.0, with_log_z=True),
            error_parts={"thermal": thermal_error, "weights": math.sqrt(self.entropy_error**2 - thermal_error**2)},
            draws=Draws(chains.states[None], sample.weights),
            subfamily_shares=tuple(sample.stratum_weights[self.subfamily_components].tolist()),
        )

    def check_drift(self) -> Check:
        changes = self.chains.energies - self.chains.initial_energies
        drift, error = self.chains.sample.compute_mean(changes), self.chains.sample.compute_error(changes)
        limit = Z_THRESHOLD * error
        return Check(CheckKind.ENERGY_DRIFT, abs(drift) <= limit, abs(drift), limit, {"drift": (drift, error)})

    def _check_weights(self, driver: Driver, config: AnnealConfig) -> Check:
        size = self.chains.sample.effective_sample_size
        required = config.min_effective_sample_size
        seconds = driver.estimate_required_seconds(driver.budget.sweep_count * required / size)
        return Check(CheckKind.WEIGHTS, size >= required, size, required, required_seconds=seconds)

    def _check_tails(self, driver: Driver, config: AnnealConfig) -> Check:
        max_influence = float(np.abs(self.influences).max())
        limit, details = config.max_tail_influence, {"pareto_shape": self.pareto_shape}
        has_bounded_influence = self.pareto_shape <= MAX_PARETO_SHAPE or max_influence <= limit
        seconds = driver.estimate_required_seconds(driver.budget.sweep_count)
        return Check(CheckKind.TAILS, has_bounded_influence, max_influence, limit, details, seconds)


def run_replicate(
    driver: Driver, system: AnnealableSystem, extra_states: np.ndarray, config: AnnealConfig
) -> Running[Replicate]:
    """Explore, plan and run the first round of chains. Each of `extra_states` starts an exploration chain."""
    exploration = yield from run_exploration(driver, system, extra_states, config.exploration)
    checked_plan = yield from choose_plan(driver, system, exploration, config)
    return (yield from _run_first_round(driver, system, exploration, checked_plan, config))


def repeat_replicate(
    driver: Driver, system: AnnealableSystem, replicate: Replicate, config: AnnealConfig
) -> Running[Replicate]:
    """Run new chains with the exploration and the plan of `replicate`, whose weights improve their allocation."""
    plan = replicate.checked_plan.plan
    plan = plan._replace(chain_fractions=(plan.chain_fractions + replicate.chains.sample.stratum_weights) / 2)
    return _run_first_round(driver, system, replicate.exploration, replicate.checked_plan._replace(plan=plan), config)


def _run_first_round(
    driver: Driver, system: AnnealableSystem, exploration: Exploration, checked_plan: CheckedPlan, config: AnnealConfig
) -> Running[Replicate]:
    plan = checked_plan.plan
    sweep_count = max(plan.schedule.total // 4, _MIN_MEASURED_SWEEPS)
    chain_budget = driver.budget.estimate_sweep_budget(plan.schedule.total + sweep_count)
    chain_count = max(
        min(max(config.initial_chain_count, system.parallel_chain_count // 2), chain_budget), config.min_chain_count
    )
    components = plan.allocate_chains(chain_count, plan.chain_fractions)
    chains = yield from anneal_chains(driver, system, plan, components, sweep_count)
    return Replicate(exploration, checked_plan, chains)


def extend_replicate(
    driver: Driver, system: AnnealableSystem, replicate: Replicate, error_ratio: float, config: AnnealConfig
) -> Running[Replicate]:
    """Add sweeps or chains, whichever lowers the error more, at most doubling either. If time is up, add nothing.

    `error_ratio` is the factor by which the error should fall.
    """
    chains, plan = replicate.chains, replicate.checked_plan.plan
    size_ratio = compute_size_ratio(replicate, config)
    growth = min(compute_growth(max(error_ratio, size_ratio, 1)), 1)
    chain_cost = plan.schedule.total + chains.sweep_count
    reducible_fraction = min(_SLOW_MODE_FACTOR * (chains.thermal_error / replicate.entropy_error) ** 2, 1)
    are_sweeps_cheaper = reducible_fraction * chain_cost > chains.sweep_count
    if size_ratio <= 1 and (are_sweeps_cheaper or chains.chain_count >= MAX_CHAINS):
        count = min(math.ceil(chains.sweep_count * growth), driver.budget.estimate_sweep_budget(len(chains.states)))
        if count < max(chains.sweep_count // 16, 2):
            return replicate
        return replace(replicate, chains=(yield from measure_energies(driver, system, chains, count)))

    count = min(math.ceil(chains.chain_count * growth), driver.budget.estimate_sweep_budget(chain_cost))
    if count < chains.chain_count / 16 or chains.chain_count >= MAX_CHAINS:
        return replicate
    sample = chains.sample
    # Neyman allocation minimises the variance of S, and proportional allocation that of the weights. A small stratum's
    # sample variance is usually too low, so it is added to the variance that a log-weight variance of 1 would give.
    variances = sample.stratum_sizes * sample.compute_variances(chains.energies, True)
    variances += (sample.stratum_weights * sample.compute_leverages(chains.energies)) ** 2
    weights = sample.stratum_weights if size_ratio > error_ratio else np.sqrt(variances) + 1e-12
    deficits = np.maximum((chains.chain_count + count) * weights / weights.sum() - sample.stratum_sizes, 0)
    components = plan.allocate_chains(count, deficits, include_all=False)
    added = yield from anneal_chains(driver, system, plan, components, chains.sweep_count)
    return replace(replicate, chains=chains.concatenate(added))


def compute_size_ratio(replicate: Replicate, config: AnnealConfig) -> float:
    """Express a shortage of effective sample size as an error ratio."""
    return math.sqrt(2 * config.min_effective_sample_size / replicate.chains.sample.effective_sample_size)
