"""Independent sequences of a Potts model within a Hamming distance D of a target, by rejection sampling.

The proposal is the model times exp(−θd), at distance d. A sequence with d ≤ D is accepted with probability
exp(−θ(D − d)). That is exact at any θ ≥ 0, and most efficient where the proposal's mean distance is D.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.reweighting import compute_weighted_replicates, summarize_replicates
from entropy_core.methods.ladder.intervals import ENTROPY_ERROR_FLOOR
from entropy_core.potts.equilibrium import draw_equilibrium_rows
from entropy_core.potts.families import IdentityFamily
from entropy_core.potts.model import PottsModel
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import observe_energy
from entropy_core.sampling.results import Draws, EntropyResult

_MIN_ACCEPTED_COUNT = 400  # for the entropy, however few sequences are requested
_MIN_ACCEPTANCE_RATE = 0.002
_MIN_EXCESS_DISTANCE = 0.3  # of the mean over the smallest possible distance, which only an infinite θ would reach
_MAX_DISTANCE_Z_SCORE = 0.5  # of D among the proposals; a better θ would then accept few more
_MAX_THETA = 200.0
_SEARCH_CHAIN_COUNT, _SEARCH_STEP_COUNT, _SEARCH_SWEEP_COUNT = 256, 24, 8
_MAX_ADJUSTMENT_COUNT = 10
_TRIAL_SIZE, _MAX_FIRST_SIZE, _MAX_ROUND_SIZE = 512, 8192, 100_000
_SIZE_MARGIN = 1.15  # so that another round is rarely needed


class Library(NamedTuple):
    """Sequences of a restricted model, with its entropy and ln Z as (value, error)."""

    rows: np.ndarray | None
    """None if a check failed."""
    checks: tuple[Check, ...]
    entropy: tuple[float, float] = math.nan, math.nan
    log_z: tuple[float, float] = math.nan, math.nan
    notes: tuple[str, ...] = ()


class Neighborhood(NamedTuple):
    """The sequences of `model` that differ from `target` at no more than `max_distance` sites."""

    model: PottsModel
    target: np.ndarray
    max_distance: int

    @property
    def forced_sites(self) -> np.ndarray:
        """The sites at which the model forbids the target's letter, so that every sequence has a mutation."""
        return np.flatnonzero(self.model.forbidden[np.arange(self.model.length), self.target])

    def compute_acceptances(self, rows: np.ndarray, theta: float) -> np.ndarray:
        margins = self.max_distance - np.count_nonzero(rows != self.target, axis=1)
        return np.exp(-theta * np.abs(margins)) * (margins >= 0)

    def improve_theta(self, rows: np.ndarray, theta: float) -> tuple[float, bool]:
        """Return the θ of a bounded Newton step from proposals at `theta`, and whether `theta` is good enough."""
        distances = np.count_nonzero(rows != self.target, axis=1)
        excess = distances.mean() - max(self.max_distance, len(self.forced_sites) + _MIN_EXCESS_DISTANCE)
        variance, max_step = max(distances.var(), _MIN_EXCESS_DISTANCE), max(theta / 2, 1)
        improved = float(np.clip(theta + np.clip(excess / variance, -max_step, max_step), 0, _MAX_THETA))
        return improved, improved == theta or abs(excess) <= _MAX_DISTANCE_Z_SCORE * math.sqrt(variance)


def draw_within_distance(
    driver: Driver, family: IdentityFamily, neighborhood: Neighborhood, count: int
) -> Running[Library]:
    """Draw proposals in rounds until `count` are accepted. Those of a round with a poor θ are valid too."""
    theta, rate = yield from _search_theta(driver, family, neighborhood)
    required_count, accepted = max(count, _MIN_ACCEPTED_COUNT), np.empty((0, len(neighborhood.target)), np.uint8)
    size = min(_compute_round_size(required_count, rate), _MAX_FIRST_SIZE)
    low, high, adjustment_count = 0.0, math.inf, 0
    best: tuple[float, float, EntropyResult] | None = None
    while True:
        rows, annealing = yield from draw_equilibrium_rows(driver, family.create_system(theta), size)
        if rows is None:
            return Library(None, annealing.checks)
        acceptances = neighborhood.compute_acceptances(rows, theta)
        accepted = np.concatenate([accepted, rows[driver.rng.random(size) < acceptances]])
        if not best or acceptances.sum() > best[0]:
            best = acceptances.sum(), theta, annealing
        if len(accepted) >= required_count:
            break
        improved, is_tuned = neighborhood.improve_theta(rows, theta)
        if not is_tuned and adjustment_count < _MAX_ADJUSTMENT_COUNT:
            low, high = (theta, high) if improved > theta else (low, theta)
            theta = improved if low < improved < high or improved == low == 0 else (low + high) / 2
            size, adjustment_count = _TRIAL_SIZE, adjustment_count + 1
            continue
        rate = float(acceptances.mean())
        if rate < _MIN_ACCEPTANCE_RATE:
            return Library(None, (Check(CheckKind.ACCEPTANCE, False, rate, _MIN_ACCEPTANCE_RATE),))
        size = _compute_round_size(required_count - len(accepted), rate)
    _, theta, annealing = best
    entropy, log_z = _estimate_entropy(neighborhood, theta, annealing)
    return Library(driver.rng.permutation(accepted)[:count], annealing.checks, entropy, log_z)


def _compute_round_size(count: int, rate: float) -> int:
    return int(np.clip(_SIZE_MARGIN * count / max(rate, _MIN_ACCEPTANCE_RATE), _TRIAL_SIZE, _MAX_ROUND_SIZE))


def _search_theta(driver: Driver, family: IdentityFamily, neighborhood: Neighborhood) -> Running[tuple[float, float]]:
    """Return a first θ and its acceptance rate, from chains that start at the target and may stay in its basin."""
    system, run_sweeps = family.create_sweep_function(0.0)
    states, theta = system.get_target_states(_SEARCH_CHAIN_COUNT), 4.0
    for step in range(_SEARCH_STEP_COUNT):
        if step:
            theta = (theta + neighborhood.improve_theta(states, theta)[0]) / 2
        driver.start_phase(Phase.DISTANCE_SEARCH, theta=theta)
        with driver.budget.suspend_time_limit():
            segment, _ = yield from driver.sample_at_fixed_theta(
                run_sweeps, states, theta, _SEARCH_SWEEP_COUNT, 1, observe_energy
            )
        states = segment.states
    return theta, float(neighborhood.compute_acceptances(states, theta).mean())


def _estimate_entropy(
    neighborhood: Neighborhood, theta: float, annealing: EntropyResult
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the neighbourhood's entropy and ln Z, from the weighted draws of the proposal at `theta`."""
    draws, model = cast(Draws, annealing.draws), neighborhood.model
    acceptances = neighborhood.compute_acceptances(draws.states[-1], theta)
    energies = model.energies(draws.states[-1]) / annealing.temperature
    energy = compute_weighted_replicates(draws.weights * acceptances, energies)
    log_rate = np.log(compute_weighted_replicates(draws.weights, acceptances))
    log_z = annealing.log_z - theta * (model.length - neighborhood.max_distance) + log_rate
    entropy, error = summarize_replicates(log_z + energy, annealing.log_z_error, ENTROPY_ERROR_FLOOR)
    return (max(entropy, 0.0), error), summarize_replicates(log_z, annealing.log_z_error)
