"""One pass of the θ path: a forward and a reverse protocol, with the estimates and checks that they give."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind, Remedy
from entropy_core.inference.bar import BarResult, compute_bar, compute_minh_adib_estimates
from entropy_core.inference.diagnostics import Z_THRESHOLD
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import SweepFunction
from entropy_core.sampling.results import PathCurves
from entropy_core.sampling.switching import Schedule, Trajectories, run_switching_protocol


class Endpoints(NamedTuple):
    """Equilibrated states at both ends of the grid, and F(θmax)."""

    grid: np.ndarray
    forward_states: np.ndarray
    reverse_states: np.ndarray
    free_energy_at_theta_max: float


class Pass(NamedTuple):
    schedule: Schedule
    forward: Trajectories
    reverse: Trajectories
    bar: BarResult
    curves: PathCurves

    @property
    def dissipation(self) -> float:
        """The area of the hysteresis loop, in nats."""
        return float(self.reverse.log_weights.mean() - self.forward.log_weights.mean())

    @property
    def interval_variances(self) -> np.ndarray:
        return (self.forward.log_weight_increments.var(axis=1) + self.reverse.log_weight_increments.var(axis=1)) / 2

    @property
    def discretisation_fraction(self) -> float:
        """The fraction of the work's variance that the finite steps of θ would cause in uncorrelated sweeps."""
        grid, sweep_counts = self.schedule
        variances = (self.forward.affinity.var(axis=1) + self.reverse.affinity.var(axis=1)) / 2
        from_steps = (np.diff(grid) ** 2 / sweep_counts * (variances[:-1] + variances[1:]) / 2).sum()
        total = (self.forward.log_weights.var() + self.reverse.log_weights.var()) / 2
        return float(min(from_steps / total, 1)) if total else 0.0

    def compute_trapezoid(self) -> tuple[float, float]:
        """Return the trapezoid of the directions' mean, and its statistical and Euler–Maclaurin errors combined."""
        grid = self.schedule.grid
        forward, reverse = (np.trapezoid(side.affinity, grid, axis=0) for side in (self.forward, self.reverse))
        noise = math.sqrt(forward.var(ddof=1) / len(forward) + reverse.var(ddof=1) / len(reverse)) / 2
        slope_change = self.forward.affinity[0].var() - self.reverse.affinity[-1].var()  # d⟨I⟩/dθ = Var I
        return float(forward.mean() + reverse.mean()) / 2, math.hypot(noise, grid[1] ** 2 / 12 * slope_change)


def run_pass(driver: Driver, run_sweeps: SweepFunction, endpoints: Endpoints, schedule: Schedule) -> Running[Pass]:
    driver.start_phase(Phase.FORWARD_PASS, sweep_count=schedule.total)
    driver.remaining_sweep_count = len(endpoints.reverse_states) * schedule.total
    compute_curves = partial(_compute_uncorrected_curves, endpoints)
    forward = yield from run_switching_protocol(
        driver, run_sweeps, endpoints.forward_states, schedule, compute_curves=compute_curves
    )
    driver.start_phase(Phase.REVERSE_PASS, sweep_count=schedule.total)
    driver.remaining_sweep_count = 0
    compute_curves = partial(compute_curves, forward)
    reverse = yield from run_switching_protocol(
        driver, run_sweeps, endpoints.reverse_states, schedule, reverse=True, compute_curves=compute_curves
    )
    bar = compute_bar(forward.log_weights, reverse.log_weights)
    curves = _compute_corrected_curves(endpoints, forward, reverse, bar.log_ratio)
    driver.update_progress(path=curves)
    return Pass(schedule, forward, reverse, bar, curves)


def check_pass(completed: Pass, config: ThetaConfig) -> tuple[Check, Check]:
    chain_count, required_count, z_score = (
        4 * completed.bar.overlap,
        4 * config.min_overlap,
        completed.bar.crooks_z_score,
    )
    # The overlap falls exponentially with the dissipation, so more chains cannot replace a longer pass.
    length_factor = max(math.ceil(completed.dissipation / config.advised_dissipation), 2)
    details = {"dissipation": completed.dissipation, "length_factor": length_factor}
    advice = Remedy.MORE_CHAINS if len(completed.forward.states) < 3 * config.min_overlap else None
    return (
        Check(CheckKind.OVERLAP, chain_count >= required_count, chain_count, required_count, details, advice=advice),
        Check(CheckKind.REVERSIBILITY, z_score <= Z_THRESHOLD, z_score, Z_THRESHOLD),
    )


def _compute_uncorrected_curves(
    endpoints: Endpoints, forward: Trajectories, reverse: Trajectories | None = None
) -> PathCurves:
    forward_mean = forward.affinity.mean(axis=1)
    reverse_mean = reverse.affinity.mean(axis=1) if reverse else np.full_like(forward_mean, np.nan)
    mean = np.where(np.isnan(reverse_mean), forward_mean, (forward_mean + reverse_mean) / 2)
    error = forward.affinity.std(axis=1, ddof=1) / math.sqrt(len(forward.states))
    integral = np.append(0, np.cumsum(np.diff(endpoints.grid) * (mean[1:] + mean[:-1]) / 2))
    free_energy = endpoints.free_energy_at_theta_max + integral
    seconds = np.append(forward.interval_end_times[0], forward.interval_end_times)
    return PathCurves(endpoints.grid, forward_mean, reverse_mean, mean, error, free_energy, seconds)


def _compute_corrected_curves(
    endpoints: Endpoints, forward: Trajectories, reverse: Trajectories, log_ratio: float
) -> PathCurves:
    mean, error, integral = compute_minh_adib_estimates(
        np.hstack([forward.log_weight_increments, reverse.log_weight_increments]),
        np.hstack([forward.affinity, reverse.affinity]),
        len(forward.states),
        log_ratio,
    )
    integral[-1] = log_ratio  # already equal, except for rounding where the directions do not overlap
    return replace(
        _compute_uncorrected_curves(endpoints, forward, reverse),
        mean_identity=mean,
        identity_error=error,
        free_energy=endpoints.free_energy_at_theta_max + integral,
        forward_work=forward.log_weights,
        reverse_work=reverse.log_weights,
    )
