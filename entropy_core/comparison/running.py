"""Comparison of the estimators and the θ path with the exact or integrated entropy, over a grid of N, M and T."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from entropy_core.comparison.baselines import create_baseline
from entropy_core.comparison.statistics import ComparisonRow, MethodKey, Outcome, summarize_outcomes, tabulate_rows
from entropy_core.errors import InputError, create_parameter_error, require_choice, require_integer, require_positive
from entropy_core.estimators.grouping import MAX_GROUPS
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.survey import estimate_all
from entropy_core.lattice.conformations import MAX_SAMPLES
from entropy_core.lattice.ensemble import Ensemble, enumeration
from entropy_core.lattice.monte_carlo import MonteCarloProgress, PolymerEstimate, estimation
from entropy_core.lattice.polymer import Polymer, get_energy_index
from entropy_core.methods.theta.path import theta_path
from entropy_core.potts.model import PottsModel
from entropy_core.progress import Phase, Progress, map_progress
from entropy_core.result import Estimate
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    import pandas as pd

    from entropy_core.potts.exact import EnumeratedPotts

MAX_REPEATS = 100_000
_DEFAULT_SIZES = (300, 1000, 3000, 10_000)
_DEFAULT_GROUP_COUNTS = (2, 3, 4, 6, 8)

ComparisonSource: TypeAlias = "Polymer | Ensemble | PolymerEstimate | PottsModel | EnumeratedPotts"
_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True, eq=False)
class ComparisonProgress(Progress[None]):
    """The `Progress` that `comparing` yields."""

    rows: tuple[ComparisonRow, ...] = field(default=(), repr=False)
    """The completed rows, in nats."""

    def table(self, unit: str = "nats") -> "pd.DataFrame":
        """Convert the completed rows to a table.

        Parameters
        ----------
        unit : {"nats", "bits"}

        Returns
        -------
        pandas.DataFrame
            One column for each field of `ComparisonRow`, and `unit`.
        """
        return tabulate_rows(self.rows, unit)


def compare_estimators(
    source: ComparisonSource,
    sizes: int | Sequence[int] = _DEFAULT_SIZES,
    temperatures: float | Sequence[float] = (1.0,),
    groups: int | Sequence[int] = _DEFAULT_GROUP_COUNTS,
    *,
    energy: str = "structure",
    repeats: int = 30,
    theta: bool = True,
    seed: int = 0,
    unit: str = "nats",
) -> "pd.DataFrame":
    """Measure the bias, error and coverage of every estimator on a model whose entropy is known.

    Parameters
    ----------
    source : Polymer, Ensemble, PolymerEstimate, PottsModel or EnumeratedPotts
        The model. A Potts model must be small enough to enumerate. A polymer that is not is integrated by
        `estimate_polymer` at each temperature; a `PolymerEstimate` saves that run at its own energy and temperature.
    sizes : int or sequence of int
        Sample sizes N.
    temperatures : float or sequence of float
        Temperatures T, which may be infinite.
    groups : int or sequence of int
        Values of M for grouping at a fixed M.
    energy : str
        The energy function of a polymer.
    repeats : int
        The number of independent samples at each T and N.
    theta : bool
        Also run the θ path once at each temperature.
    seed : int
        Seed of the random number generators.
    unit : {"nats", "bits"}

    Returns
    -------
    pandas.DataFrame
        One row for each method, T and N, with the fields of `ComparisonRow` and `unit` as columns.
    """
    require_choice("unit", unit, PER_NAT)
    snapshots = comparing(source, sizes, temperatures, groups, energy=energy, repeats=repeats, theta=theta, seed=seed)
    return run_to_end(snapshots).table(unit)


def comparing(
    source: ComparisonSource,
    sizes: int | Sequence[int] = _DEFAULT_SIZES,
    temperatures: float | Sequence[float] = (1.0,),
    groups: int | Sequence[int] = _DEFAULT_GROUP_COUNTS,
    *,
    energy: str = "structure",
    repeats: int = 30,
    theta: bool = True,
    seed: int = 0,
) -> Iterator[ComparisonProgress]:
    """Run `compare_estimators` as a generator of snapshots. To cancel the run, stop iterating.

    Parameters
    ----------
    source, sizes, temperatures, groups, energy, repeats, theta, seed
        As in `compare_estimators`.

    Yields
    ------
    ComparisonProgress
        The last snapshot contains all the rows.
    """
    sizes = _parse_grid("sizes", sizes, partial(require_integer, low=1, high=MAX_SAMPLES))
    temperatures = _parse_grid("temperatures", temperatures, _require_temperature)
    groups = _parse_grid("groups", groups, partial(require_integer, low=1, high=MAX_GROUPS))
    if not (sizes and temperatures):
        raise InputError("sizes and temperatures must each have at least one value.")
    require_integer("repeats", repeats, 1, MAX_REPEATS)
    settings = Settings(seed=seed)
    get_energy_index(energy)  # rejects an invalid name before the enumeration
    solved = yield from _enumerate_source(source)

    # An untimed call keeps compilation out of the estimators' times.
    estimate_all(Sample.from_counts([16, 8, 4, 2, 1], range(5)), temperature=1)
    rows: tuple[ComparisonRow, ...] = ()
    completed_steps, step_count = 0, len(temperatures) * repeats * (len(sizes) + bool(theta))

    def create_progress(inner: Progress[Any], **details: Any) -> ComparisonProgress:
        return ComparisonProgress(inner.phase, details, completed_fraction=completed_steps / step_count, rows=rows)

    for temperature in temperatures:
        if isinstance(solved, Polymer | PolymerEstimate):
            for progress in _integrate_source(solved, energy, temperature, settings, theta):
                yield create_progress(progress, temperature=temperature)
            assert progress.result is not None
            baseline = create_baseline(progress.result, energy, temperature)
        else:
            baseline = create_baseline(solved, energy, temperature)
        exact = Estimate(baseline.entropy, baseline.error)
        for size in sizes:
            outcomes: dict[MethodKey, list[Outcome]] = defaultdict(list)
            for sample_seed in _derive_sample_seeds(seed, size, temperature, repeats):
                convert_progress = partial(create_progress, temperature=temperature, sample_size=size)
                draws = yield from map_progress(baseline.draw_samples(size, sample_seed), convert_progress)
                sample = Sample.from_states(*draws, independent=True)
                for estimate in estimate_all(sample, baseline.state_count, temperature, groups).estimates:
                    key = MethodKey(estimate.method, getattr(estimate, "groups", None), estimate.name)
                    outcomes[key].append(Outcome(estimate.entropy, estimate.error, estimate.reliable, estimate.seconds))
                completed_steps += 1
            rows += tuple(summarize_outcomes(temperature, size, key, exact, outcomes[key]) for key in outcomes)
        if theta:
            result = baseline.theta_result
            for snapshot in theta_path(baseline.create_system(), settings) if baseline.create_system else ():
                yield create_progress(snapshot, temperature=temperature)
                result = snapshot.result
            if result:
                key = MethodKey("theta", None, "θ path")
                outcome = Outcome(result.entropy, result.entropy_error, result.converged, result.seconds)
                rows += (summarize_outcomes(temperature, None, key, exact, [outcome]),)
            completed_steps += repeats
    yield ComparisonProgress(Phase.DONE, completed_fraction=1.0, rows=rows)


def _enumerate_source(
    source: ComparisonSource,
) -> Generator[ComparisonProgress, None, "Polymer | Ensemble | PolymerEstimate | EnumeratedPotts"]:
    """Return `source` itself if it is already solved, or is a polymer that cannot be enumerated."""
    if isinstance(source, Polymer) and source.is_enumerable:
        for progress in enumeration(source):
            yield ComparisonProgress(progress.phase, completed_fraction=0.0)
            source = progress.result or source
    if isinstance(source, Polymer | Ensemble | PolymerEstimate):
        return source

    from entropy_core.potts.exact import EnumeratedPotts

    potts = EnumeratedPotts(source) if isinstance(source, PottsModel) else source
    if not isinstance(potts, EnumeratedPotts):
        raise create_parameter_error("source", f"must be a Polymer or a small PottsModel, not {type(source).__name__}.")
    return potts


def _integrate_source(
    source: Polymer | PolymerEstimate, energy: str, temperature: float, settings: Settings, theta: bool
) -> Iterator[MonteCarloProgress[PolymerEstimate]]:
    if isinstance(source, Polymer):
        return estimation(source, energy, temperature, settings, theta=theta)
    if (source.energy, source.temperature) == (energy, temperature):
        return iter([MonteCarloProgress(Phase.DONE, result=source)])
    return estimation(source.polymer, energy, temperature, settings, theta=theta)


def _derive_sample_seeds(seed: int, size: int, temperature: float, repeat_count: int) -> list[int]:
    """Derive the seeds from `size` and `temperature`, so that a row does not depend on the rest of the grid."""
    temperature_bits = int(np.float64(temperature).view(np.uint64))
    return np.random.SeedSequence([seed, size, temperature_bits]).generate_state(repeat_count, np.uint64).tolist()


def _parse_grid(
    name: str, values: _Number | Sequence[_Number], validate: Callable[[str, _Number], None]
) -> list[_Number]:
    """Validate a scalar or each of a sequence of values, and return the distinct values in order."""
    grid = list(values) if np.iterable(values) else [values]
    for value in grid:
        validate(name, value)
    return list(dict.fromkeys(np.array(grid).tolist()))


def _require_temperature(name: str, temperature: float) -> None:
    if temperature != math.inf:
        require_positive(name, temperature)
