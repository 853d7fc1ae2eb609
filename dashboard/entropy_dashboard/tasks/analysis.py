"""The task of the analysis panel: entropy against temperature, distance or site."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import entropy_core as core
from entropy_core.progress import Progress, Working
from entropy_core.sampling.settings import Settings
from entropy_dashboard.tasks.problems import SolvedProblem
from entropy_dashboard.tasks.runs import RunRequest
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_script

if TYPE_CHECKING:
    from entropy_core.analysis.result import AnalysisResult

_GENERATOR_NAMES = {
    "temperature": "iterate_temperature_analysis",
    "distance": "iterate_distance_analysis",
    "sites": "iterate_site_analysis",
}


class AnalysisView(NamedTuple):
    request: RunRequest
    kind: str
    options: dict[str, Any]
    """The temperature or temperatures, and the constraints."""
    result: "AnalysisResult | None" = None

    @property
    def settings(self) -> dict[str, Any]:
        """Those that apply to an analysis and differ from their defaults."""
        values = {name: getattr(self.request.settings, name) for name in ("tolerance", "time_limit", "seed")}
        return {name: value for name, value in values.items() if value != getattr(Settings, name)}

    @property
    def snippet(self) -> CodeSnippet:
        problem = self.request.problem
        setup_code, source = problem.format_tuning_source(1.0, self.request.device)
        arguments = [argument for argument in source if not argument.startswith("temperature=")]
        if isinstance(problem, SolvedProblem):
            arguments[:1] = ["solved.model", "target=solved.target"]
        call_code = format_call(f"ec.analyze_{self.kind}", *arguments, **self.options, **self.settings)
        return CodeSnippet(format_script(setup_code, f"result = {call_code}", "figure = ec.plot_analysis(result)"))


def run_analysis_task(view: AnalysisView) -> Working[None]:
    prepared = yield from view.request.problem.prepare_run()
    entropy_call = cast(partial, prepared.start_run)  # binds the model, the target and the known sequences
    model, target = entropy_call.args
    keywords = {**entropy_call.keywords, **view.options, **view.settings, "device": view.request.device}
    for progress in getattr(core, _GENERATOR_NAMES[view.kind])(model, target=target, **keywords):
        finished_view = view._replace(result=progress.result) if progress.result else None
        yield progress.convert(Progress, result=finished_view)
