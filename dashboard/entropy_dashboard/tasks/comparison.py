"""The task of the comparison panel: every estimator on one model whose entropy is known."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import entropy_core as core
from entropy_core.comparison.baselines import create_baseline
from entropy_core.comparison.running import ComparisonProgress, comparing
from entropy_core.comparison.statistics import ComparisonRow
from entropy_core.errors import require_integer, require_positive
from entropy_core.estimators.grouping import auto_grouping
from entropy_core.estimators.result import AutoGroupingEstimate
from entropy_core.estimators.sample import Sample
from entropy_core.lattice.conformations import MAX_SAMPLES
from entropy_core.lattice.ensemble import Ensemble
from entropy_core.lattice.monte_carlo import PolymerEstimate
from entropy_core.progress import Phase, Progress, Working
from entropy_dashboard.tasks.polymers import PolymerSpec, load_ensemble, load_estimate
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_script

_GROUP_COUNTS = (2, 3, 4, 5, 6, 8)
_SIZE_FACTORS = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16)
MAX_SIZE = int(MAX_SAMPLES / _SIZE_FACTORS[-1])
_MONTE_CARLO_SIZE_FACTORS = _SIZE_FACTORS[:4]  # each of these samples needs populations of its own
_WARM_UP_SETTINGS = core.Settings(nsteps=2, nchains=8, nsweeps=1, nsweeps_zero=4, nsweeps_theta=4)


class ComparisonView(NamedTuple):
    title: str
    size: int
    repeats: int
    seed: int
    exact_entropy: float
    exact_error: float
    """0, unless `exact_entropy` is the integration of a polymer that cannot be enumerated."""
    group_selection: AutoGroupingEstimate
    """The automatic grouping of one sample of `size` draws."""
    snippet: CodeSnippet
    progress: ComparisonProgress

    @property
    def rows_at_size(self) -> list[ComparisonRow]:
        """The rows at N = `size`, and that of the θ path."""
        return [row for row in self.progress.rows if row.samples in (self.size, None)]


def run_comparison_task(
    source: PolymerSpec | core.PottsModel | core.EnumeratedPotts, temperature: float, size: int, repeats: int, seed: int
) -> Working[None]:
    """Compare the estimators at sample sizes around `size`. A Potts model must be small enough to enumerate."""
    require_integer("size", size, 16, MAX_SIZE)
    require_positive("temperature", temperature)
    require_integer("seed", seed, 0, 2**64 - 1)
    options: dict[str, Any] = {"temperatures": temperature, "groups": _GROUP_COUNTS, "repeats": repeats, "seed": seed}
    solved: Ensemble | PolymerEstimate | core.EnumeratedPotts
    size_factors: tuple[float, ...] = _SIZE_FACTORS
    if isinstance(source, PolymerSpec):
        title, options["energy"] = str(source), source.energy
        if source.polymer.is_enumerable:
            solved = yield from load_ensemble(source.polymer)
            setup_code, variable_name = source.format_python(), "ensemble"
        else:
            solved = yield from load_estimate(source, temperature)
            setup_code, variable_name = source.format_python_estimate(temperature), "estimate"
            size_factors = _MONTE_CARLO_SIZE_FACTORS
    else:
        solved = potts = core.EnumeratedPotts(source) if isinstance(source, core.PottsModel) else source
        title, setup_code, variable_name = potts.model.name, "", "model"
    options = {"sizes": [round(size * factor) for factor in size_factors], **options}
    call_code = format_call("ec.compare_estimators", variable_name, **options)
    snippet = CodeSnippet(format_script(setup_code, f"result = {call_code}"))
    baseline = create_baseline(solved, options.get("energy", ""), temperature)
    sample = Sample.from_states(*(yield from baseline.draw_samples(size, seed)), independent=True)
    title, group_selection = f"{title} · T = {temperature:g}", auto_grouping(sample, baseline.state_count)
    # The θ path is timed only once, so its kernel is compiled or loaded beforehand.
    for _ in core.theta_path(baseline.create_system(), _WARM_UP_SETTINGS) if baseline.create_system else ():
        yield Progress(Phase.PREPARING)
    for step, seconds_left in _estimate_remaining_time(comparing(solved, **options)):
        view = ComparisonView(
            title, size, repeats, seed, baseline.entropy, baseline.error, group_selection, snippet, step
        )
        yield step.convert(Progress, seconds_left=seconds_left, result=view)


def _estimate_remaining_time(steps: Iterable[ComparisonProgress]) -> Iterator[tuple[ComparisonProgress, float]]:
    """Pair each step with the extrapolated seconds left. Time spent paused is excluded."""
    active_seconds, resume_time = 0.0, time.perf_counter()
    for step in steps:
        active_seconds += time.perf_counter() - resume_time
        yield step, active_seconds * (1 / step.fraction - 1) if step.fraction else 0
        resume_time = time.perf_counter()
