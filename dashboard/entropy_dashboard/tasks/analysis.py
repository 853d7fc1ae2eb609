"""The task of the analysis panel: one of the library's analyses, with exact curves for a built-in model."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, cast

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
    from entropy_core.sequence_sampling import SampledSequences

FUNCTION_NAMES = {
    "temperature": ("analyze_temperature", "iterate_temperature_analysis"),
    "distance": ("analyze_distance", "iterate_distance_analysis"),
    "sites": ("analyze_sites", "iterate_site_analysis"),
    "pairs": ("analyze_pairs", "iterate_pair_analysis"),
    "subfamilies": ("analyze_subfamilies", "iterate_subfamily_analysis"),
    "mutations": ("analyze_mutations", "iterate_mutation_analysis"),
    "library": ("draw_sequences", "iterate_sampling"),
}
"""For each kind of analysis, the core's function and the generator of the same arguments."""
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
    result: "AnalysisResult | SampledSequences | None" = None
    mapping: str = ""
    """How a full-length target was aligned to the model."""

    @property
    def library(self) -> "SampledSequences | None":
        """The result, if it holds sequences."""
        return cast("SampledSequences", self.result) if self.kind == "library" and self.tables else None

    def accepts_keyword(self, name: str) -> bool:
        return name in inspect.signature(getattr(core, FUNCTION_NAMES[self.kind][1])).parameters

    @property
    def settings(self) -> dict[str, Any]:
        """Those that apply to an analysis and differ from their defaults."""
        values = {
            name: getattr(self.request.settings, name)
            for name in filter(self.accepts_keyword, ("tolerance", "time_limit", "seed"))
        }
        return {name: value for name, value in values.items() if value != getattr(Settings, name)}

    @property
    def snippet(self) -> CodeSnippet:
        problem = self.request.problem
        setup_code, source = problem.format_source(1.0, self.request.device)
        arguments = [
            source[0],
            *(
                item
                for item in source[1:]
                if (name := item.partition("=")[0]) != "temperature" and self.accepts_keyword(name)
            ),
        ]
        if isinstance(problem, SolvedProblem):
            arguments[:1] = ["solved.model", "target=solved.target"]
        call_code = format_call(f"ec.{FUNCTION_NAMES[self.kind][0]}", *arguments, **self.options, **self.settings)
        last_line = (
            f"fasta = result.format_fasta(full_length={bool(self.mapping)})"
            if self.kind == "library"
            else "figure = ec.plot_analysis(result)"
        )
        return CodeSnippet(format_script(setup_code, f"result = {call_code}", last_line))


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


def run_analysis_task(view: AnalysisView) -> Working[None]:
    prepared = yield from view.request.problem.prepare_run()
    keywords = {**(prepared.inputs or {}), **view.options, **view.settings, "device": view.request.device}
    start_analysis = getattr(core, FUNCTION_NAMES[view.kind][1])
    steps = start_analysis(**{name: value for name, value in keywords.items() if view.accepts_keyword(name)})
    wild_type = getattr(keywords.get("target"), "wild_type", None)
    mapping = wild_type.describe_mapping() if wild_type else ""
    view = replace(view, has_unconverged_fit=prepared.has_unconverged_fit, mapping=mapping)
    if isinstance(view.request.problem, SolvedProblem) and not {"fix", "no_gaps"} & set(view.options):
        view = replace(view, exact_curves=(yield from _compute_exact_curves(view.request.problem.solved, view)))
    for progress in steps:
        tables = _tabulate_library(progress.result) if view.kind == "library" else progress.tables
        if progress.result or (tables and tables is not view.tables):
            view = replace(view, tables=tables, result=progress.result)
        yield progress.convert(Progress, result=view)


def _tabulate_library(library: "SampledSequences | None") -> "Tables":
    import pandas as pd

    if not (library and library.converged):
        return {}
    texts = {"mutations": library.mutations} if library.target else {"sequence": library.sequences}
    return {
        "library": pd.DataFrame({"sample": np.arange(len(library.energies)) + 1, "energy": library.energies, **texts})
    }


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
