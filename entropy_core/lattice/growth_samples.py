"""Independent Boltzmann samples by chain growth.

A walk drawn by weight from a population has the exact distribution if the population is accepted with a probability
proportional to its Z (rejection sampling). Each population gives at most one sample, so no two share an ancestor and
every coincidence is a true one.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.formatting import Message
from entropy_core.inference.diagnostics import Z_THRESHOLD
from entropy_core.lattice.growth import GrowthSampler
from entropy_core.lattice.growth_entropy import GrowthEstimate, GrowthSample
from entropy_core.progress import Phase, Progress, Working

_MIN_POPULATION_SIZE, _SIZE_FACTOR = 16, 4
_MAX_LOG_WEIGHT_VARIANCE = 0.5  # a larger population is then cheaper than the rejections
_PILOT_WALK_COUNT, _MIN_PILOT_COUNT, _MAX_PILOT_COUNT = 2**17, 128, 2048
_MAX_BATCH_COUNT = 2**16


class SamplingPlan(NamedTuple):
    sampler: GrowthSampler
    population_size: int
    max_log_z: float
    """The largest of the pilot populations. A later one that exceeds it is accepted too rarely."""
    acceptance_rate: float
    seconds_per_sample: float


def plan_sampling(estimate: GrowthEstimate) -> Working[SamplingPlan]:
    """Choose the smallest populations that reproduce ln Z and S of `estimate`, which has passed its checks."""
    result, verified = estimate
    rng, verified_size = np.random.default_rng([result.settings.seed, 2]), result.sweeps["population_size"]
    size = _MIN_POPULATION_SIZE
    while True:
        count, seconds, batches = min(max(_PILOT_WALK_COUNT // size, _MIN_PILOT_COUNT), _MAX_PILOT_COUNT), 0.0, []
        start_time = time.perf_counter()
        for batch in verified.sampler.iterate_populations(count, size, rng):
            batches.append(batch)
            seconds += time.perf_counter() - start_time
            yield Progress(Phase.POPULATION_SIZE, {"walk_count": size})
            start_time = time.perf_counter()
        densities, thresholds, _, _ = map(np.concatenate, zip(*batches, strict=True))
        pilot = GrowthSample(verified.sampler, densities, thresholds)
        is_sufficient = densities.any() and pilot.log_weight_variance <= _MAX_LOG_WEIGHT_VARIANCE
        if size == verified_size or (is_sufficient and pilot.compute_z_score(verified) <= Z_THRESHOLD):
            max_log_z = float(pilot.importance.log_weights.max())
            rate = math.exp(pilot.importance.log_z - max_log_z)
            return SamplingPlan(verified.sampler, size, max_log_z, rate, seconds / count / rate)
        size = min(size * _SIZE_FACTOR, verified_size)


def draw_walks(
    plan: SamplingPlan, sample_count: int, seed: int, time_limit: float
) -> Working[tuple[np.ndarray, np.ndarray]]:
    """Return the codes and energies of independent samples."""
    if (seconds := sample_count * plan.seconds_per_sample) > time_limit:
        raise InputError(
            Message(
                f"{sample_count:,} samples would take about {seconds:,.0f} s, but {{@time_limit}} is {time_limit:g} s. "
                "Raise it, or draw fewer samples."
            ),
            "n",
        )
    # Separate streams keep the samples independent of the batch sizes, and so of the number of threads.
    growth_rng, acceptance_rng = np.random.default_rng(seed).spawn(2)
    sampler, codes, levels, accepted_count = plan.sampler, [], [], 0
    while accepted_count < sample_count:
        count = min(math.ceil((sample_count - accepted_count) / plan.acceptance_rate), _MAX_BATCH_COUNT)
        for batch in sampler.iterate_populations(count, plan.population_size, growth_rng):
            log_z, _ = sampler.compute_log_z_and_energies(batch.densities)
            is_accepted = acceptance_rng.exponential(size=len(log_z)) > plan.max_log_z - log_z
            codes.append(batch.codes[is_accepted, 0])
            levels.append(batch.levels[is_accepted, 0])
            accepted_count += int(is_accepted.sum())
            elapsed = min(accepted_count, sample_count) * plan.seconds_per_sample
            yield Progress(Phase.DRAWING, elapsed=elapsed, seconds_left=seconds - elapsed)
    return np.concatenate(codes)[:sample_count], np.concatenate(levels)[:sample_count] + sampler.energy_offset
