"""The entropy of a polymer without enumeration: by chain growth, and by the θ path as an independent check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from entropy_core.checks import CheckKind, select_failed
from entropy_core.errors import InputError
from entropy_core.formatting import Message, join_text
from entropy_core.lattice.conformations import Conformations, require_sample_size, resolve_seed
from entropy_core.lattice.energies import compute_hp_energy
from entropy_core.lattice.growth import build_sampler
from entropy_core.lattice.growth_entropy import GrowthEstimate, run_growth
from entropy_core.lattice.growth_samples import SamplingPlan, draw_walks, plan_sampling
from entropy_core.lattice.options import HP
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.search import search_fold
from entropy_core.lattice.systems import RegrowthSystem
from entropy_core.lattice.thermodynamics import compute_inverse_temperature
from entropy_core.lattice.walks import Fold
from entropy_core.methods.checks import check_replicates
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.methods.theta.path import run_theta_path
from entropy_core.progress import Phase, Progress, Working, map_progress, stream_result
from entropy_core.provenance import Provenance
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end

_THETA_CONFIG = ThetaConfig(stop_at_first_failure=True, max_stalled_sweeps=512, max_unmixed_sweeps=4096)
_THETA_TIME_FRACTION, _MIN_THETA_SECONDS = 0.1, 60.0
"""The θ path stops after the larger of these, counted in `sweep_cost` so that it does not vary by machine."""
_INITIAL_POPULATION_SIZE = 64
_DEFAULT_SETTINGS = Settings()
_ABOVE_TOLERANCE_NOTE = "The error is above the tolerance of {tolerance:.3g nats}: the limits did not allow more."
_AGREEMENT_NOTE = "Two independent methods agree: chain growth gives {first:nats}, and the θ path {second:nats}."

ResultT = TypeVar("ResultT", covariant=True)


class MonteCarloProgress(Progress[ResultT]):
    """The `Progress` that `estimation` and `PolymerEstimate.iterate_sampling` yield."""


@dataclass(frozen=True, eq=False)
class PolymerEstimate:
    """The entropy of a polymer at one energy and temperature, as `estimate_polymer` returns it.

    Attributes
    ----------
    polymer : Polymer
    energy : str
    temperature : float
    reference : Fold
        The polymer's own reference, or else the best fold that a search found. A better one may exist.
    result : EntropyResult
        The answer, with its error and checks. Its `entropy` is NaN unless they all passed.
    growth : EntropyResult
        The estimate by chain growth alone.
    theta : EntropyResult or None
        The estimate by the θ path alone. None if it was not run, or was stopped before its end.
    """

    polymer: Polymer
    energy: str
    temperature: float
    reference: Fold
    result: EntropyResult
    theta: EntropyResult | None = field(repr=False)
    _growth: GrowthEstimate = field(repr=False)
    _sampling_plans: list[SamplingPlan] = field(default_factory=list, repr=False)
    """Holds the plan once the first sampling has made it."""

    @property
    def growth(self) -> EntropyResult:
        return self._growth.result

    @property
    def reference_source(self) -> str:
        """Where `reference` comes from: "given" or "search"."""
        return self.result.inputs["reference_source"]

    def get_density_of_states(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the energies that were sampled, the estimated number of walks at each, and its standard error.

        The checks cover only the energies that matter at `temperature`. The others may be underestimated.
        """
        sample = self._growth.sample
        levels = np.flatnonzero(sample.densities.any(axis=0))
        densities = sample.densities[:, levels]
        errors = densities.std(axis=0, ddof=1) / math.sqrt(len(densities))
        return levels + sample.sampler.energy_offset, densities.mean(axis=0), errors

    def sample(self, n: int, seed: int | None = None) -> Conformations:
        """Draw independent Boltzmann samples, by rejection sampling with one population for each.

        Parameters
        ----------
        n : int
            The number of samples.
        seed : int, optional
            By default a random seed, which the result records.

        Returns
        -------
        Conformations
            `energies`, `labels`, `moves` and `coordinates`.

        Raises
        ------
        InputError
            If `result` did not converge, or the samples would take longer than its time limit.
        """
        samples = run_to_end(self.iterate_sampling(n, seed)).result
        assert samples is not None
        return samples

    def iterate_sampling(self, n: int, seed: int | None = None) -> Iterator[MonteCarloProgress[Conformations]]:
        """Run `sample` as a generator of snapshots. The last has the samples as its `result`."""
        require_sample_size(n)
        if not self.result.converged:
            raise InputError(f"There are no reliable samples. {self.result.verdict}")
        return stream_result(self._draw_samples(n, resolve_seed(seed)), MonteCarloProgress)

    def _draw_samples(self, sample_count: int, seed: int) -> Working[Conformations]:
        if not self._sampling_plans:
            self._sampling_plans.append((yield from plan_sampling(self._growth)))
        time_limit = self.result.settings.time_limit
        codes, energies = yield from draw_walks(self._sampling_plans[0], sample_count, seed, time_limit)
        distinct_codes, labels = np.unique(codes, axis=0, return_inverse=True)
        return Conformations(
            self.polymer, self.energy, self.temperature, seed, labels.ravel(), energies, distinct_codes.__getitem__
        )


def estimate_polymer(
    polymer: Polymer,
    energy: str = "structure",
    temperature: float = 1.0,
    settings: Settings = _DEFAULT_SETTINGS,
    *,
    target: str | None = None,
    theta: bool = True,
) -> PolymerEstimate:
    """Estimate the entropy of a polymer by Monte Carlo alone, with two independent methods.

    Chain growth runs first, and there is no answer unless its checks pass. The θ path then runs with Markov chains.
    If it converges too, the two must agree.

    Parameters
    ----------
    polymer : Polymer
        Any polymer, enumerable or not. Without a `reference`, the best fold that a search finds is used.
    energy : {"structure", "exposure", "go", "hp"}
        The energy function.
    temperature : float
        Above 0; may be infinite.
    settings : Settings
        The tolerance, time limit and seed, and the sizes of the θ path.
    target : str, optional
        The word of the fold at which the θ path ends; by default the reference.
    theta : bool
        Also run the θ path.

    Returns
    -------
    PolymerEstimate
        The `result`, the estimate of each method, the `reference` fold, and a method that draws samples.

    References
    ----------
    Fearnhead and Clifford (2003), and Siepmann and Frenkel (1992); see docs/bibliography.md.
    """
    estimate = run_to_end(estimation(polymer, energy, temperature, settings, target=target, theta=theta)).result
    assert estimate is not None
    return estimate


def estimation(
    polymer: Polymer,
    energy: str = "structure",
    temperature: float = 1.0,
    settings: Settings = _DEFAULT_SETTINGS,
    *,
    target: str | None = None,
    theta: bool = True,
) -> Iterator[MonteCarloProgress[PolymerEstimate]]:
    """Run `estimate_polymer` as a generator of snapshots. Stop iterating to cancel.

    Parameters
    ----------
    polymer, energy, temperature, settings, target, theta
        As in `estimate_polymer`.

    Yields
    ------
    MonteCarloProgress
        The last snapshot has the `PolymerEstimate` as its `result`.
    """
    if not isinstance(polymer, Polymer):
        raise InputError(f"An estimate needs a Polymer, such as Polymer(50, box=None), not {polymer!r}.")
    if not polymer.word_length:
        raise InputError(f"There is nothing to integrate: {polymer} have no moves.")
    polymer.get_energy_index(energy)
    compute_inverse_temperature(temperature)
    target_fold = None if target is None else polymer.fold(target)
    computation = _run_methods(polymer, energy, float(temperature), settings, target_fold, theta)
    return stream_result(computation, MonteCarloProgress)


def _run_methods(
    polymer: Polymer, energy: str, temperature: float, settings: Settings, target: Fold | None, with_theta: bool
) -> Working[PolymerEstimate]:
    yield Progress(Phase.REFERENCE_FOLD)
    energy_index = polymer.get_energy_index(energy)
    reference, guide = _find_reference_and_guide(polymer, energy_index)
    growth = yield from run_growth(polymer, energy_index, temperature, guide, settings)
    result, theta_result = growth.result, None
    # The chains are guided toward the reference, so alone they could converge without visiting the other basins.
    if with_theta and result.converged:
        draw_codes = partial(_draw_initial_codes, polymer, energy_index, guide)
        system = RegrowthSystem(polymer, reference, target or reference, energy_index, temperature, draw_codes, "grown")
        driver = Driver(settings, system)
        driver.budget.elapsed = result.seconds  # the time limit covers both methods
        theta_result = yield from _run_bounded_theta_path(driver, system)
        result = driver.add_cost(_combine_results(result, theta_result))
        result = replace(result, site_updates=result.site_updates + growth.result.site_updates)
    if result.converged and result.entropy_error > settings.tolerance:
        note = Message(_ABOVE_TOLERANCE_NOTE, tolerance=settings.tolerance)
        result = replace(result, notes=(*result.notes, note))
    inputs = {
        "model": f"{polymer}, {polymer.describe_energy(energy)}, reference {reference.moves}",
        "reference_source": "search" if polymer.reference is None else "given",
        "target": (target or reference).moves,
        "sampler": "chains",
    }
    result = replace(result, inputs=inputs, provenance=Provenance(settings={**inputs, **vars(settings)}))
    return PolymerEstimate(polymer, energy, temperature, reference, result, theta_result, growth)


def _find_reference_and_guide(polymer: Polymer, energy_index: int) -> tuple[Fold, Fold]:
    """The guide of chain growth must have the lowest known energy, which for HP a given reference need not have."""
    folds = [] if polymer.reference is None else [polymer.fold(polymer.reference)]
    if (not folds or energy_index == HP) and (found := search_fold(polymer)):
        folds.append(found)
    if not folds:
        raise InputError(f"The search found no {polymer}. Give a reference fold, a shorter chain or a larger box.")
    return folds[0], min(folds, key=partial(compute_hp_energy, polymer))


def _draw_initial_codes(
    polymer: Polymer, energy_index: int, guide: Fold, count: int, temperature: float, seed: int
) -> np.ndarray:
    """Return approximate Boltzmann samples, with `guide` in place of a population that completes no walk."""
    sampler = build_sampler(polymer, energy_index, compute_inverse_temperature(temperature), guide)
    batches = sampler.iterate_populations(count, _INITIAL_POPULATION_SIZE, np.random.default_rng(seed))
    return np.concatenate([np.where(batch.levels < 0, guide.codes, batch.codes[:, 0]) for batch in batches])


def _run_bounded_theta_path(driver: Driver, system: RegrowthSystem) -> Running[EntropyResult | None]:
    """Return None if the θ path exceeds its work limit, since chain growth already has an answer."""
    max_seconds = max(_THETA_TIME_FRACTION * driver.settings.time_limit, _MIN_THETA_SECONDS)
    max_sweep_count = max_seconds / (system.sweep_cost * 1e-9)
    start_seconds = driver.budget.elapsed

    def enforce_work_limit(snapshot: Snapshot) -> Snapshot:
        segment = snapshot.journal[-1]
        if driver.budget.sweep_count + segment.sweep_count * len(segment.states) > max_sweep_count:
            driver.budget.record_work(segment.sweep_count * len(segment.states), segment.seconds)
            raise TimeLimitError
        return snapshot

    try:
        result = yield from map_progress(run_theta_path(driver, system, _THETA_CONFIG), enforce_work_limit)
    except TimeLimitError:
        return None
    return replace(driver.add_cost(result), draws=None, seconds=driver.budget.elapsed - start_seconds)


def _combine_results(growth: EntropyResult, theta: EntropyResult | None) -> EntropyResult:
    """Return the result of the θ path if it converged within the tolerance, and that of chain growth otherwise."""
    if theta is None or not theta.converged:
        cause = "needs a larger time_limit."
        if theta:
            cause = join_text(" ", ["failed a check.", select_failed(theta.checks)[0].describe_outcome()])
        note = Message("No second method confirms this estimate, because the θ path {cause}", cause=cause)
        return replace(growth, notes=(note,), replaced_attempt=theta)
    check = replace(check_replicates(growth, theta), kind=CheckKind.INDEPENDENT_METHODS)
    primary = theta if theta.entropy_error <= max(theta.settings.tolerance, growth.entropy_error) else growth
    notes = (Message(_AGREEMENT_NOTE, **check.details),)
    return replace(primary, checks=(*growth.checks, *theta.checks, check), notes=notes if check.passed else ())
