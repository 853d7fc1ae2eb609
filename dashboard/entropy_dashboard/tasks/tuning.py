"""The task of the tuning panel: repeated runs of the θ path over a range of one setting."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import NamedTuple, cast

from entropy_core.progress import Progress, Working
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.settings import Settings
from entropy_core.tuning.result import Tuning
from entropy_core.tuning.running import run_tuning
from entropy_dashboard.tasks.runs import RunRequest
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_script


class TuningView(NamedTuple):
    request: RunRequest
    tuning: Tuning

    @property
    def snippet(self) -> CodeSnippet:
        request, tuning = self.request, self.tuning
        setup_code, arguments = request.problem.format_source(request.temperature, request.device)
        changed = {name: value for name, value in asdict(request.settings).items() if value != getattr(Settings, name)}
        arguments += [f"setting={tuning.setting!r}", f"values={list(tuning.values)}", f"repeats={tuning.repeats}"]
        call_code = format_call("ec.tune", *arguments, f"settings={format_call('ec.Settings', **changed)}")
        return CodeSnippet(
            format_script(setup_code, f"result = {call_code}", 'figure = ec.plot_tuning(result, "error")')
        )


def run_tuning_task(request: RunRequest, plan: Tuning) -> Working[None]:
    prepared = yield from request.problem.prepare_run()
    plan = replace(plan, exact_entropy=prepared.solution and prepared.solution.compute_entropy(request.temperature))
    view = TuningView(request, plan)

    def start_run(settings: Settings) -> Iterator[Snapshot]:
        return prepared.start_run(**replace(request, method="theta", settings=settings).options)

    yield Progress(result=view)
    for progress in run_tuning(plan, start_run):
        view = view if progress.result is view.tuning else TuningView(request, cast(Tuning, progress.result))
        yield progress.convert(Progress, result=view)
