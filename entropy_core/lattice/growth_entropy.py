"""The entropy by chain growth. Each population is one independent, unbiased estimate of the density of states."""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind, Remedy
from entropy_core.inference.diagnostics import Z_THRESHOLD, compute_error_floor
from entropy_core.inference.importance import ImportanceSample
from entropy_core.lattice.growth import GrowthSampler, build_sampler, can_reverse
from entropy_core.lattice.growth_kernel import BOLTZMANN_THRESHOLD, COUNT_THRESHOLD, GUIDE_THRESHOLD
from entropy_core.lattice.options import GO, HP, STRUCTURE
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.thermodynamics import compute_inverse_temperature
from entropy_core.lattice.walks import Fold
from entropy_core.progress import Phase, Progress, Working
from entropy_core.sampling.budget import Budget
from entropy_core.sampling.results import EntropyResult, RunningEstimate
from entropy_core.sampling.settings import Settings


@dataclass(frozen=True)
class GrowthConfig:
    population_sizes: tuple[int, ...] = (2048, 8192, 32_768, 131_072)
    """Tried in this order. From 800 on, the guide itself is always completed. The last takes 130 MB per thread."""
    pilot_count: int = 8
    """Populations from each end, after which a size that is far too small is abandoned."""
    min_count: int = 48
    """Populations from each end behind an answer: enough to estimate its error to 10%."""
    max_count: int = 4096
    max_log_weight_variance: float = 0.25
    """Of a population's Z. Beyond it, the populations that hold much of the weight may be too rare to be sampled."""
    max_variance_fraction: float = 0.5
    """Of the squared error, from one population. More indicates a heavy tail, so that the error is unreliable."""
    negligible_error: float = 0.01
    """Nats. It is added to that error, so that one population may dominate an error that is smaller still."""
    max_unsampled_error: float = 0.1
    """Nats by which a set of walks that no population is likely to have sampled may change the entropy."""


DEFAULT_CONFIG = GrowthConfig()


@dataclass(frozen=True, eq=False)
class GrowthSample:
    """Independent populations of one size."""

    sampler: GrowthSampler
    densities: np.ndarray
    thresholds: np.ndarray

    def concatenate(self, other: "GrowthSample") -> "GrowthSample":
        densities, thresholds = (self.densities, other.densities), (self.thresholds, other.thresholds)
        return GrowthSample(self.sampler, np.concatenate(densities), np.concatenate(thresholds))

    @cached_property
    def _log_z_and_energies(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sampler.compute_log_z_and_energies(self.densities)

    @cached_property
    def importance(self) -> ImportanceSample:
        count = len(self.densities)
        return ImportanceSample(np.array([count]), np.zeros(count, int), self._log_z_and_energies[0])

    @property
    def energies(self) -> np.ndarray:
        """⟨E⟩/T of each population."""
        return self._log_z_and_energies[1]

    @property
    def relative_energies(self) -> np.ndarray:
        """Differences keep their precision at a temperature near 0, where the HP energy divided by T is huge."""
        return self.energies - self.energies.min()

    @property
    def reduced_energy(self) -> float:
        return float(self.energies.min()) + self.importance.compute_mean(self.relative_energies)

    @property
    def log_z_error(self) -> float:
        return self.importance.compute_error(0.0, with_log_z=True)

    @property
    def entropy(self) -> float:
        return self.reduced_energy + self.importance.log_z

    @property
    def entropy_error(self) -> float:
        return self.importance.compute_error(self.relative_energies, with_log_z=True)

    @property
    def log_weight_variance(self) -> float:
        """ln(⟨Z²⟩/⟨Z⟩²) over the populations, which is the variance of ln Z if that is normal."""
        return math.log(len(self.densities) / self.importance.effective_sample_size)

    def compute_z_score(self, other: "GrowthSample") -> float:
        """Return the larger of the differences in ln Z and in S from an independent sample, in standard errors."""
        return max(
            abs(self.importance.log_z - other.importance.log_z) / math.hypot(self.log_z_error, other.log_z_error),
            abs(self.entropy - other.entropy) / math.hypot(self.entropy_error, other.entropy_error),
        )


class GrowthEstimate(NamedTuple):
    result: EntropyResult
    sample: GrowthSample
    """The populations from both ends, with the sampler that grows from the first monomer."""


def run_growth(
    polymer: Polymer,
    energy_index: int,
    temperature: float,
    guide: Fold,
    settings: Settings,
    config: GrowthConfig = DEFAULT_CONFIG,
) -> Working[GrowthEstimate]:
    """Enlarge the populations until the checks pass, then add populations until the tolerance is reached.

    `guide` is the reference fold, or for the HP energy the fold of the lowest known energy. Of the settings, only the
    tolerance, the time limit and the seed apply.
    """
    beta, rng = compute_inverse_temperature(temperature), np.random.default_rng([settings.seed, 1])
    directions = False, can_reverse(polymer, energy_index)
    samplers = [build_sampler(polymer, energy_index, beta, guide, reverse=reverse) for reverse in directions]
    next(samplers[0].iterate_populations(1, 1, rng))  # compiles, which the time limit excludes
    budget = Budget(settings.time_limit, 1e-7 * polymer.length)  # a sweep is the growth of one walk
    estimates: list[RunningEstimate] = []

    def evaluate_ends(ends: list[GrowthSample], size: int) -> GrowthEstimate:
        result = _create_result(polymer, energy_index, temperature, ends, size, settings, config)
        estimates.append(
            RunningEstimate(budget.elapsed, result.unconfirmed_entropy, result.entropy_error, result.log_z)
        )
        site_updates = budget.sweep_count * result.sites
        result = replace(result, seconds=budget.elapsed, site_updates=site_updates, estimates=tuple(estimates))
        return GrowthEstimate(result, ends[0].concatenate(ends[1]))

    for size, next_size in zip(config.population_sizes, (*config.population_sizes[1:], None), strict=True):
        ends = yield from _grow_from_both_ends(samplers, config.pilot_count, size, rng, budget)
        estimate, count = evaluate_ends(ends, size), config.pilot_count
        while added_count := _choose_added_count(estimate.result, ends, count, size, budget, config):
            added = yield from _grow_from_both_ends(samplers, added_count, size, rng, budget)
            ends = [old.concatenate(new) for old, new in zip(ends, added, strict=True)]
            estimate, count = evaluate_ends(ends, size), count + added_count
        if estimate.result.converged or not next_size:
            break
        if budget.estimate_sweep_budget(2 * next_size) < config.min_count:
            checks = tuple(replace(check, advice=Remedy.MORE_TIME) for check in estimate.result.checks)
            return estimate._replace(result=replace(estimate.result, checks=checks))
    return estimate


def _grow_from_both_ends(
    samplers: list[GrowthSampler], count: int, size: int, rng: np.random.Generator, budget: Budget
) -> Working[list[GrowthSample]]:
    ends, remaining_count = [], len(samplers) * count
    for sampler in samplers:
        batches, start_time = [], time.perf_counter()
        for batch in sampler.iterate_populations(count, size, rng):
            batches.append(batch)
            remaining_count -= len(batch.densities)
            budget.record_work(len(batch.densities) * size, time.perf_counter() - start_time)
            seconds_left = remaining_count * size * budget.seconds_per_sweep
            yield Progress(Phase.GROWING, {"walk_count": size}, elapsed=budget.elapsed, seconds_left=seconds_left)
            start_time = time.perf_counter()
        densities, thresholds, _, _ = map(np.concatenate, zip(*batches, strict=True))
        ends.append(GrowthSample(sampler, densities, thresholds))
    return ends


def _choose_added_count(
    result: EntropyResult, ends: list[GrowthSample], count: int, size: int, budget: Budget, config: GrowthConfig
) -> int:
    """Return the populations to add from each end to the `count` that gave `result`, or 0 to stop at this size."""
    if count < config.min_count:
        unsampled_error = result.error_parts["unsampled"] * count / config.min_count
        variance = max(end.log_weight_variance for end in ends)
        is_promising = variance <= config.max_log_weight_variance and unsampled_error <= config.max_unsampled_error
        added_count = config.min_count - count if is_promising else 0
    else:
        added_count = count if result.converged and result.entropy_error > result.settings.tolerance else 0
    return min(added_count, config.max_count - count, budget.estimate_sweep_budget(2 * size))


def _create_result(
    polymer: Polymer,
    energy_index: int,
    temperature: float,
    ends: list[GrowthSample],
    size: int,
    settings: Settings,
    config: GrowthConfig,
) -> EntropyResult:
    sample = ends[0].concatenate(ends[1])
    unsampled_error = min(_estimate_unsampled_error(end, sample, energy_index) for end in ends)
    return EntropyResult(
        method="growth",
        settings=settings,
        checks=_check_sample(ends, sample, size, unsampled_error, config),
        sites=polymer.word_length,
        temperature=float(temperature),
        sweeps={"populations": len(sample.densities), "population_size": size},
        reduced_energy=sample.reduced_energy,
        reduced_energy_error=sample.importance.compute_error(sample.relative_energies),
        log_z=sample.importance.log_z,
        log_z_error=math.hypot(sample.log_z_error, unsampled_error),
        error_parts={"populations": sample.entropy_error, "unsampled": unsampled_error},
    )


def _estimate_unsampled_error(end: GrowthSample, sample: GrowthSample, energy_index: int) -> float:
    """Return the change in S that one more surviving walk among the populations of `end` could have caused.

    The guide and its neighbours always survive. If all other walks of some kind are discarded in every population, the
    populations agree with each other and are wrong, so their variance cannot replace this bound.
    """
    thresholds = np.median(end.thresholds, axis=0) / len(end.densities)
    if not thresholds.any():
        return 0.0  # no walk was discarded
    beta, log_z = sample.sampler.beta, sample.importance.log_z
    if energy_index == STRUCTURE:  # this energy never falls as a walk grows, so the bound covers every walk
        return _compute_bounded_ratio(thresholds[BOLTZMANN_THRESHOLD], -log_z)
    # In a nearly full box, most partial walks cannot be completed.
    attrition_error = _compute_bounded_ratio(
        thresholds[COUNT_THRESHOLD], -math.log(sample.densities.mean(axis=0).sum())
    )
    # A walk whose contacts form late survives rarely and then has a large weight, which skews the populations.
    error = math.hypot(attrition_error, compute_error_floor(2 * len(sample.densities)) if beta else 0)
    if energy_index == GO:  # a low energy implies the shape of the guide
        return error
    # Other shapes can have the lowest energy too, and are as hard to find as the guide would be without guidance.
    # The HP energy has no known minimum, so one level below the lowest that was sampled is assumed.
    min_level = int(sample.densities.any(axis=0).argmax()) - (energy_index == HP)
    reduced_energy = beta * (min_level + sample.sampler.energy_offset)
    influence = max(sample.reduced_energy - reduced_energy - 1, 1)
    return max(error, _compute_bounded_ratio(influence * thresholds[GUIDE_THRESHOLD], -reduced_energy - log_z))


def _compute_bounded_ratio(weight: float, log_factor: float) -> float:
    """Return weight × exp(log_factor), but at most 200 nats, which exceeds every entropy."""
    return math.exp(min(math.log(weight) + log_factor, math.log(200))) if weight else 0.0


def _check_sample(
    ends: list[GrowthSample], sample: GrowthSample, size: int, unsampled_error: float, config: GrowthConfig
) -> tuple[Check, ...]:
    count, variance = len(sample.densities), max(end.log_weight_variance for end in ends)
    squares = sample.importance.compute_influences(sample.relative_energies, with_log_z=True) ** 2
    variance_fraction = squares.max() / (squares.sum() + config.negligible_error**2)
    z_score = ends[0].compute_z_score(ends[1])
    upper_limits = (
        (CheckKind.GROWTH_WEIGHTS, variance, config.max_log_weight_variance),
        (CheckKind.UNSAMPLED_WALKS, unsampled_error, config.max_unsampled_error),
        (CheckKind.GROWTH_TAIL, variance_fraction, config.max_variance_fraction),
        (CheckKind.GROWTH_DIRECTIONS, z_score, Z_THRESHOLD),
    )
    return (
        *(Check(kind, value <= limit, value, limit, {"walk_count": size}) for kind, value, limit in upper_limits),
        Check(CheckKind.POPULATION_COUNT, count >= 2 * config.min_count, count, 2 * config.min_count),
    )
