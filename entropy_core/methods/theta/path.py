"""Thermodynamic integration toward a target: S = ⟨E⟩/T − F(0), and F(0) = F(θmax) + ∫⟨I⟩dθ."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from entropy_core.inference.diagnostics import compute_error_floor
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.methods.theta.endpoints import (
    check_efficiency,
    check_target_fraction,
    measure_mean_energy,
    measure_target_fraction,
    search_theta_max,
)
from entropy_core.methods.theta.integral import integrate_path
from entropy_core.methods.theta.passes import Endpoints, Pass, check_pass
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.equilibration import Equilibrium
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.protocols import TiltedSystem
from entropy_core.sampling.results import Draws, EntropyResult
from entropy_core.sampling.settings import Settings

DEFAULT_CONFIG = ThetaConfig()


def theta_path(system: TiltedSystem, settings: Settings) -> Iterator[Snapshot]:
    """Integrate any model along the θ path.

    Parameters
    ----------
    system : TiltedSystem
        The model's Markov chains, such as `Ensemble.system(...)` or an implementation of your own.
    settings : Settings
        The sizes, tolerance, time limit and seed.

    Yields
    ------
    Snapshot
        The progress of the run. The last one has the `result`.

    References
    ----------
    Bennett (1976), Crooks (1999), and Minh and Adib (2008); see docs/bibliography.md.
    """
    driver = Driver(settings, system)
    yield driver.finish_run((yield from run_theta_path(driver, system)))


def run_theta_path(
    driver: Driver, system: TiltedSystem, config: ThetaConfig = DEFAULT_CONFIG, extra_states: np.ndarray | None = None
) -> Running[EntropyResult]:
    """Some chains at θ = 0 start from `extra_states`."""
    driver.update_progress(method="theta")
    try:
        with suspend_limit_for_given_sizes(driver):
            return (yield from _run_stages(driver, system, extra_states, config))
    except TimeLimitError:
        return driver.create_timeout_result("theta")


def suspend_limit_for_given_sizes(driver: Driver) -> AbstractContextManager[None]:
    """Sweep counts that the user gave run in full, and so does the first round of each stage that they depend on."""
    return driver.budget.suspend_time_limit() if driver.settings.has_fixed_sweeps else nullcontext()


def _run_stages(
    driver: Driver, system: TiltedSystem, extra_states: np.ndarray | None, config: ThetaConfig
) -> Running[EntropyResult]:
    settings = driver.settings
    driver.remaining_sweep_count = settings.nchains * settings.nsteps * (settings.nsweeps or 4)
    energy = yield from measure_mean_energy(driver, system, extra_states, config)
    result = _create_result(system, settings, energy)
    driver.update_progress(reduced_energy=energy.mean)
    if not settings.nsweeps_zero:
        result = replace(result, checks=(*result.checks, *check_efficiency(energy, system.sites, config)))
    if config.stop_at_first_failure and not result.converged:
        return result

    forward_states, search_states = np.split(energy.states, [settings.nchains // 2])
    search_states, search = yield from search_theta_max(driver, system, search_states, config)
    theta_max = search[-1].theta
    fraction = yield from measure_target_fraction(driver, system, search_states, theta_max, config)
    driver.update_progress(target_fraction=fraction.mean)
    result = replace(
        result,
        checks=(*result.checks, check_target_fraction(fraction, theta_max, config), *fraction.checks),
        sweeps={**result.sweeps, "theta_max": fraction.sweep_count},
        search=search,
        target_fraction=fraction.mean,
    )
    if fraction.mean == 0 or (config.stop_at_first_failure and not result.converged):
        return result

    free_energy = math.log(fraction.mean) + system.target_energy - theta_max * system.sites
    endpoints = Endpoints(np.linspace(0, theta_max, settings.nsteps), forward_states, fraction.states, free_energy)
    free_energy_error = fraction.error / fraction.mean
    required_error = _compute_required_error(result, free_energy_error, config)
    last_pass = yield from integrate_path(driver, system.run_sweeps, endpoints, required_error, config)
    return _add_integral(result, last_pass, free_energy, free_energy_error, config)


def _create_result(system: TiltedSystem, settings: Settings, energy: Equilibrium) -> EntropyResult:
    return EntropyResult(
        method="theta",
        settings=settings,
        checks=energy.checks,
        sites=system.sites,
        temperature=system.temperature,
        sweeps={"zero": energy.sweep_count},
        reduced_energy=energy.mean,
        reduced_energy_error=math.hypot(energy.error, compute_error_floor(settings.nchains * energy.sweep_count / 2)),
        draws=Draws(np.concatenate(energy.windows), np.ones(energy.windows.early.shape[1])),
    )


def _compute_required_error(result: EntropyResult, free_energy_error: float, config: ThetaConfig) -> float:
    """Return the part of the tolerance that remains for the integral."""
    if not result.converged:  # one pass still gives curves to look at
        return math.inf
    tolerance = result.settings.tolerance
    used_fraction = math.hypot(
        min(result.reduced_energy_error / tolerance, config.energy_error_fraction),
        min(free_energy_error / tolerance, config.target_error_fraction),
    )
    return tolerance * math.sqrt(1 - used_fraction**2)


def _add_integral(
    result: EntropyResult, last_pass: Pass, free_energy: float, free_energy_error: float, config: ThetaConfig
) -> EntropyResult:
    """`free_energy` is F(θmax)."""
    bar, discretisation_fraction = last_pass.bar, last_pass.discretisation_fraction
    trapezoid, trapezoid_error = last_pass.compute_trapezoid()
    return replace(
        result,
        checks=(*result.checks, *check_pass(last_pass, config)),
        sweeps={**result.sweeps, "path": last_pass.schedule.total},
        log_z=-free_energy - bar.log_ratio,
        log_z_error=math.hypot(free_energy_error, bar.error),
        error_parts={
            "mean_energy": result.reduced_energy_error,
            "target_fraction": free_energy_error,
            "integral": bar.error * math.sqrt(1 - discretisation_fraction),
            "discretisation": bar.error * math.sqrt(discretisation_fraction),
        },
        path=last_pass.curves,
        trapezoid_entropy=result.reduced_energy - free_energy - trapezoid,
        trapezoid_error=math.hypot(result.reduced_energy_error, free_energy_error, trapezoid_error),
    )
