"""The two ends of the θ path: the mean energy at θ = 0, and the target fraction at theta_max."""

import math
from functools import partial

import numpy as np

from entropy_core.checks import Check, CheckKind, Remedy
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.equilibration import EquilibrationConfig, Equilibrium, Measurement, equilibrate_chains
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import InitialStates, SweepTrace, TiltedSystem
from entropy_core.sampling.results import SearchStep
from entropy_core.sampling.settings import MAX_THETA


def measure_mean_energy(
    driver: Driver, system: TiltedSystem, extra_states: np.ndarray | None, config: ThetaConfig
) -> Running[Equilibrium]:
    """The first of `extra_states` replace up to a quarter of the system's initial states."""
    settings = driver.settings
    driver.start_phase(Phase.ZERO_THETA)
    measurement = Measurement(
        theta=0.0,
        observe=lambda trace, _: (trace.energy[1:], trace.affinity[1:]),
        observable_names=("energy", "identity"),
        compute_error_ratio=lambda _, error: error / (config.energy_error_fraction * settings.tolerance),
        location="θ = 0",
        remedy=Remedy.MORE_ZERO_SWEEPS,
    )
    stopping = EquilibrationConfig(
        config.max_stalled_sweeps,
        settings.nsweeps_zero,
        config.max_unmixed_sweeps,
        config.max_variance_per_site * system.sites,
    )
    initial = system.draw_initial_states(settings.nchains, driver.rng)
    if extra_states is not None and (count := min(len(extra_states), settings.nchains // 4)):
        origins = np.append(np.full(count, "screened"), initial.origins[:-count])
        initial = InitialStates(np.concatenate([extra_states[:count], initial.states[:-count]]), origins)
    with driver.budget.allocate_time(config.energy_time_fraction):
        return (yield from equilibrate_chains(driver, system.run_sweeps, initial, measurement, stopping))


def search_theta_max(
    driver: Driver, system: TiltedSystem, states: np.ndarray, config: ThetaConfig
) -> Running[tuple[np.ndarray, tuple[SearchStep, ...]]]:
    """Raise θ until chains from θ = 0 reach the target, and return their states and the steps tried.

    Chains that start at the target are not used, since they could remain there without being in equilibrium.
    """
    driver.start_phase(Phase.THETA_SEARCH)
    theta, sweep_count = float(driver.settings.theta_max), driver.settings.nsweeps_theta or config.search_sweep_count
    steps: tuple[SearchStep, ...] = ()
    for round_index in range(config.max_search_rounds):
        segment, bin_sizes = yield from driver.sample_at_fixed_theta(
            system.run_sweeps, states, theta, sweep_count, 2, partial(_observe_target, system.sites)
        )
        states, (fraction, identity) = segment.states, segment.sums[:, -1].mean(axis=1) / bin_sizes[-1]
        steps += (SearchStep(theta, float(fraction)),)
        driver.update_progress(search=steps)
        if fraction >= config.min_target_fraction or theta >= MAX_THETA:
            break
        # Near the target the mean distance d falls as exp(−θ), and the fraction is about exp(−d): aim for d = 1.4.
        increment = max(math.log(max(system.sites - identity, 1) / 1.4), 0.25, 0.02 * round_index * theta)
        theta = min(theta + increment, MAX_THETA)
    return states, steps


def measure_target_fraction(
    driver: Driver, system: TiltedSystem, search_states: np.ndarray, theta_max: float, config: ThetaConfig
) -> Running[Equilibrium]:
    """Measure the fraction again, since the sample that ended the search is biased upward."""
    settings = driver.settings
    driver.start_phase(Phase.TARGET_FRACTION, theta=theta_max)
    states, starts_at_target = search_states.copy(), np.arange(len(search_states)) % 2 == 0
    states[starts_at_target] = system.get_target_states(int(starts_at_target.sum()))
    required_error = config.target_error_fraction * settings.tolerance
    measurement = Measurement(
        theta=theta_max,
        observe=partial(_observe_target, system.sites),
        observable_names=("target fraction", "identity"),
        compute_error_ratio=lambda mean, error: error / mean / required_error if mean else 0,
        location="theta_max",
        remedy=Remedy.MORE_TARGET_SWEEPS,
    )
    stopping = EquilibrationConfig(config.max_stalled_sweeps, settings.nsweeps_theta, config.max_unmixed_sweeps)
    initial = InitialStates(states, np.where(starts_at_target, "target", "θ = 0"))
    with driver.budget.allocate_time(config.target_time_fraction):
        return (yield from equilibrate_chains(driver, system.run_sweeps, initial, measurement, stopping))


def check_efficiency(energy: Equilibrium, site_count: int, config: ThetaConfig) -> tuple[Check, ...]:
    """Return a failed check if the mean energy would take too long, and otherwise nothing."""
    limit = config.max_variance_per_site * site_count
    if energy.asymptotic_variance <= limit:
        return ()
    details = {"sweep_count": energy.sweep_count, "error": energy.error}
    return (Check(CheckKind.EFFICIENCY, False, energy.asymptotic_variance, limit, details),)


def check_target_fraction(fraction: Equilibrium, theta_max: float, config: ThetaConfig) -> Check:
    min_fraction = config.min_target_fraction / 4
    limit = max(min_fraction, fraction.error * math.sqrt(config.min_target_count))
    details = {"error": fraction.error, "theta": theta_max}
    advice = Remedy.HIGHER_THETA_MAX if fraction.mean < min_fraction else None
    return Check(CheckKind.TARGET_FRACTION, fraction.mean >= limit, fraction.mean, limit, details, advice=advice)


def _observe_target(site_count: int, trace: SweepTrace, _: slice) -> tuple[np.ndarray, np.ndarray]:
    return trace.affinity[1:] > site_count - 0.5, trace.affinity[1:]
