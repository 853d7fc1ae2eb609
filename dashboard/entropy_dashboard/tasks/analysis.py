"""The task of the analysis panel: one of the library's analyses, with exact curves for a built-in model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import entropy_core as core
from entropy_core.errors import create_parameter_error, require_positive
from entropy_core.formatting import Message
from entropy_core.progress import Phase, Progress, Working
from entropy_core.sampling.settings import Settings
from entropy_dashboard.tasks.problems import SolvedProblem
from entropy_dashboard.tasks.runs import RunRequest
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_script

if TYPE_CHECKING:
    from entropy_core.analysis.result import AnalysisResult, Tables
    from entropy_core.potts.exact import SolvedPotts

_DEFAULT_STEP_COUNT, _MAX_STEP_COUNT = 40, 998
_MAX_EXACT_POINT_COUNT = 16
ExactCurves: TypeAlias = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""For a column of the main table, the x and y of its exact curve."""


@dataclass(frozen=True, eq=False)
class AnalysisView:
    request: RunRequest
    kind: str
    options: dict[str, Any]
    """The keywords of this kind of analysis, and the constraints."""
    exact_curves: ExactCurves = field(default_factory=dict)
    has_unconverged_fit: bool = False
    tables: "Tables" = field(default_factory=dict)
    """As far as they have been computed."""
    result: "AnalysisResult | None" = None

    @property
    def settings(self) -> dict[str, Any]:
        """Those that apply to an analysis and differ from their defaults."""
        values = {name: getattr(self.request.settings, name) for name in ("tolerance", "time_limit", "seed")}
        return {name: value for name, value in values.items() if value != getattr(Settings, name)}

    @property
    def snippet(self) -> CodeSnippet:
        problem = self.request.problem
        setup_code, source = problem.format_source(1.0, self.request.device)
        arguments = [argument for argument in source if not argument.startswith("temperature=")]
        if isinstance(problem, SolvedProblem):
            arguments[:1] = ["solved.model", "target=solved.target"]
        call_code = format_call(f"ec.analyze_{self.kind}", *arguments, **self.options, **self.settings)
        return CodeSnippet(format_script(setup_code, f"result = {call_code}", "figure = ec.plot_analysis(result)"))


def list_temperatures(lowest: float, highest: float, step: float | None) -> list[float]:
    """Return both ends, and the multiples of `step` between them. The default step is round, and divides 1."""
    require_positive("lowest_temperature", lowest)
    require_positive("highest_temperature", highest)
    if highest <= lowest:
        predicate = Message("must be above {@lowest_temperature}, which is {lowest:g}.", lowest=lowest)
        raise create_parameter_error("highest_temperature", predicate)
    if step is None:
        power = 10.0 ** math.floor(math.log10(min_step := (highest - lowest) / _DEFAULT_STEP_COUNT))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= 0.999 * min_step)
    require_positive("temperature_step", step)
    if (highest - lowest) / step > _MAX_STEP_COUNT:
        raise create_parameter_error("temperature_step", f"is so small that it gives over {_MAX_STEP_COUNT} steps.")
    multiples = (float(f"{index * step:.12g}") for index in range(int(lowest / step), int(highest / step) + 2))
    return sorted({lowest, highest, *(value for value in (*multiples, 1.0) if lowest < value < highest)})


def run_analysis_task(view: AnalysisView, generator_name: str) -> Working[None]:
    """Run the library's generator `generator_name`."""
    prepared = yield from view.request.problem.prepare_run()
    keywords = {**(prepared.inputs or {}), **view.options, **view.settings, "device": view.request.device}
    steps = getattr(core, generator_name)(**keywords)
    view = replace(view, has_unconverged_fit=prepared.has_unconverged_fit)
    if isinstance(view.request.problem, SolvedProblem) and not {"fix", "no_gaps"} & set(view.options):
        view = replace(view, exact_curves=(yield from _compute_exact_curves(view.request.problem.solved, view)))
    for progress in steps:
        if progress.result or (progress.tables and progress.tables is not view.tables):
            view = replace(view, tables=progress.tables, result=progress.result)
        yield progress.convert(Progress, result=view)


def _compute_exact_curves(solved: "SolvedPotts", view: AnalysisView) -> Working[ExactCurves]:
    if view.kind == "distance":
        log_probability, entropy = solved.exact_distances(view.options["temperature"])
        distances = np.arange(len(entropy))
        return {"log_probability": (distances, log_probability), "entropy_within": (distances, entropy)}
    if view.kind != "temperature":
        return {}
    temperatures, entropies = view.options["temperatures"], []
    temperatures = np.geomspace(temperatures[0], temperatures[-1], _MAX_EXACT_POINT_COUNT)
    for temperature in temperatures:
        yield Progress(Phase.PREPARING)
        entropies.append(solved.entropy(temperature))
    return {"entropy": (temperatures, np.array(entropies))}
