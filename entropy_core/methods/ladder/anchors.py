"""Anchors: ensembles whose ln Z and equilibrium draws come from annealing, which finds and weighs basins."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from entropy_core.checks import Check, CheckKind, Remedy, select_failed
from entropy_core.inference.reweighting import LadderSample, compute_jackknife_error
from entropy_core.methods.anneal.run import run_annealing
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.methods.populations import Populations, measure_populations
from entropy_core.methods.screening import screen_known_states
from entropy_core.progress import Phase
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, SweepFunction
from entropy_core.sampling.results import EntropyResult

_READING_COUNT, _STRIDE = 8, 4


class EnsembleFamily(Protocol):
    """The ensembles ∝ base × exp(θA), where A is the affinity of a state."""

    def create_system(self, theta: float) -> AnnealableSystem:
        """Return the ensemble at `theta`, as a system whose −E/T is ln(base) + θA."""

    def create_sweep_function(self, theta: float) -> tuple[AnnealableSystem, SweepFunction]:
        """Return sweeps that are valid from 0 to `theta` and report A, and a system with the same cost."""

    def compute_entropy(self, theta: float, log_z: np.ndarray, affinity: np.ndarray, energy: np.ndarray) -> np.ndarray:
        """Return the entropy of the ensemble at `theta`, from its ln Z and its mean readings."""

    def format_theta(self, theta: float) -> str:
        """Return the name of an ensemble in messages, such as "T = 0.5"."""


class ConfirmedSample(NamedTuple):
    """A sample that passed its checks, for θ from `low` to `high`."""

    low: float
    high: float
    sample: LadderSample
    log_z_error: float
    """The part of the anchors' error that the jackknife does not reflect."""


class Anchor(NamedTuple):
    theta: float
    check: Check
    sweep_count: int
    populations: Populations | None = None
    """None, as is `confirmed`, if the check failed."""
    confirmed: ConfirmedSample | None = None
    result: EntropyResult | None = None
    """None if ln Z is known exactly."""


def run_anchor(run: StagedRun, family: EnsembleFamily, theta: float, neighbours: Sequence[Anchor]) -> Running[Anchor]:
    """Anneal to `theta`. One state of each population of `neighbours` joins the search for basins."""
    system, location = family.create_system(theta), family.format_theta(theta)
    shared_states = [
        np.concatenate(anchor.populations.states[anchor.populations.draw_parents(1, run.rng)])
        for anchor in neighbours
        if anchor.populations
    ]
    with run.start_stage(Phase.ANNEALING, system, location=location) as driver:
        try:
            screened_states = yield from screen_known_states(driver, system)
            result = yield from run_annealing(
                driver, system, extra_states=np.concatenate([screened_states, *shared_states])
            )
        except TimeLimitError:
            result = driver.create_timeout_result("anneal")
    details = {"location": location, "check_count": len(result.checks)}
    if causes := select_failed(result.checks)[:1]:
        kind = CheckKind.ANCHOR_TIME if causes[0].kind is CheckKind.TIME else CheckKind.ANCHOR
        check = Check(kind, False, details=details, advice=Remedy.MORE_TIME_OR_ALIGNMENT, causes=causes)
        return Anchor(theta, check, driver.budget.sweep_count)
    assert result.draws
    populations = Populations.from_draws(theta, result.draws.states[-1], result.draws.weights, result.log_z)
    anchor = yield from measure_anchor(run, family, populations, result.log_z_error, theta)
    check = Check(CheckKind.ANCHOR, True, details=details)
    return anchor._replace(check=check, sweep_count=driver.budget.sweep_count, result=result)


def measure_anchor(
    run: StagedRun, family: EnsembleFamily, populations: Populations, log_z_error: float, sweep_theta: float
) -> Running[Anchor]:
    """Return the anchor of equilibrium `populations`, with readings by the sweep function of `sweep_theta`."""
    theta, (system, run_sweeps) = populations.theta, family.create_sweep_function(sweep_theta)
    location = family.format_theta(theta)
    run.pending_stage_count += 1
    with run.start_stage(Phase.MEASURING, system, 1.0, location=location) as driver, driver.budget.suspend_time_limit():
        populations, readings = yield from measure_populations(driver, run_sweeps, populations, _READING_COUNT, _STRIDE)
    sample = LadderSample([readings])
    jackknife_error = compute_jackknife_error(sample.compute_moments(theta).log_z)
    confirmed = ConfirmedSample(theta, theta, sample, math.sqrt(max(log_z_error**2 - jackknife_error**2, 0)))
    check = Check(CheckKind.EXACT_ANCHOR, True, details={"location": location})
    return Anchor(theta, check, driver.budget.sweep_count, populations, confirmed)
