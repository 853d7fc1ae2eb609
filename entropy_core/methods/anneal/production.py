"""The chains that give the answer: each is annealed, and then measures the energy.

A chain's weight makes it a valid sample at every later sweep, mixed or not, so the variance between chains gives the
standard error.
"""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.inference.importance import ImportanceSample
from entropy_core.methods.anneal.crossing import anneal_with_crossings
from entropy_core.methods.anneal.plan import Plan
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, observe_energy

_LOG_NEGLIGIBLE_WEIGHT = -20.0  # relative to the largest; chains below it are not measured


class WeightedChains(NamedTuple):
    sample: ImportanceSample
    sweep_count: int
    """Measured since annealing ended."""
    states: np.ndarray
    energies: np.ndarray
    """Each chain's mean over those sweeps."""
    initial_energies: np.ndarray
    """Each chain's mean over the first of them."""
    asymptotic_variances: np.ndarray
    """A rough variance of each chain's mean, times `sweep_count`."""

    def concatenate(self, other: "WeightedChains") -> "WeightedChains":
        arrays = map(np.concatenate, zip(self[2:], other[2:], strict=True))
        return WeightedChains(self.sample.concatenate(other.sample), self.sweep_count, *arrays)

    @property
    def chain_count(self) -> int:
        return int(self.sample.stratum_sizes.sum())

    @property
    def entropy(self) -> float:
        return self.sample.compute_mean(self.energies) + self.sample.log_z

    @property
    def entropy_error(self) -> float:
        return self.sample.compute_error(self.energies, with_log_z=True)

    @property
    def thermal_error(self) -> float:
        """The part of the error that longer measurement would remove."""
        variance = (self.sample.weights**2 * self.asymptotic_variances).sum() / self.sweep_count
        return min(math.sqrt(variance), self.entropy_error)


def anneal_chains(
    driver: Driver, system: AnnealableSystem, plan: Plan, components: np.ndarray, sweep_count: int
) -> Running[WeightedChains]:
    """Anneal one chain from each of `components`, and measure its energy for `sweep_count` sweeps."""
    driver.start_phase(Phase.ANNEALING, chain_count=len(components), sweep_count=plan.schedule.total)
    driver.remaining_sweep_count = len(components) * sweep_count
    states, log_weights = yield from anneal_with_crossings(driver, plan, components)
    is_kept = log_weights > log_weights.max() + _LOG_NEGLIGIBLE_WEIGHT
    stratum_sizes = np.bincount(components, minlength=len(plan.is_active))
    sample = ImportanceSample(stratum_sizes, components[is_kept], log_weights[is_kept])
    unmeasured = WeightedChains(sample, 0, states[is_kept], *np.zeros((3, is_kept.sum())))
    driver.remaining_sweep_count = 0
    return (yield from measure_energies(driver, system, unmeasured, sweep_count))


def measure_energies(
    driver: Driver, system: AnnealableSystem, chains: WeightedChains, added_count: int
) -> Running[WeightedChains]:
    done_count, total = chains.sweep_count, chains.sweep_count + added_count
    driver.start_phase(Phase.MEAN_ENERGY, sweep_count=total)
    segment, bin_sizes = yield from driver.sample_at_fixed_theta(
        system.run_sweeps, chains.states, 0.0, added_count, 2, observe_energy
    )
    energies = (chains.energies * done_count + segment.sums[0].sum(axis=0)) / total
    # The variance is estimated from the two longest windows, which show the most of the slow modes.
    early_count = done_count or bin_sizes[0]
    early_energies = chains.energies if done_count else segment.sums[0, 0] / early_count
    return chains._replace(
        sweep_count=total,
        states=segment.states,
        energies=energies,
        initial_energies=chains.initial_energies if done_count else early_energies,
        asymptotic_variances=(energies - early_energies) ** 2 / (1 / early_count - 1 / total),
    )
