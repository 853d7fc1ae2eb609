"""The task of the family panel: bound the entropy, fit a model, estimate its entropy, and draw sequences from it."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import entropy_core as core
from entropy_core.errors import require_integer
from entropy_core.progress import Phase, Progress, Working
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_command, format_script, to_cli_options

GENERATED_SIZES = (5000, 20_000, 500, 100)
MODEL_FILE_NAME, SAMPLES_FILE_NAME = "params.dat.gz", "samples.fasta"
_MAX_SAMPLE_COUNT = 100_000


@dataclass(frozen=True)
class FamilyRequest:
    source: Any
    """What `fit_model` accepts, or None to generate an alignment."""
    label: str
    generated_size: int
    is_bound_only: bool
    target: float | None
    sample_count: int
    options: dict[str, Any]
    """Further keywords of `fit_model` and `estimate_family_bound` that differ from their defaults."""
    weights_label: str = ""

    def __post_init__(self) -> None:
        require_integer("sample_count", self.sample_count, 0, _MAX_SAMPLE_COUNT)

    @property
    def snippet(self) -> CodeSnippet:
        options = self.options | ({"weights": self.weights_label} if self.weights_label else {})
        return CodeSnippet(_format_python(self, options), _format_shell(self, options))


@dataclass(frozen=True, eq=False)
class FamilyView:
    request: FamilyRequest
    exact_entropy: float | None = None
    bound: "core.FamilyBound | None" = None
    snapshot: "core.FitSnapshot | None" = None
    entropy: "core.FamilyEntropyResult | None" = None
    model_file: bytes | None = None
    samples: "core.SampledSequences | None" = None

    @property
    def fit(self) -> "core.FitResult | None":
        return self.snapshot.result if self.snapshot else None


def run_family_task(request: FamilyRequest) -> Working[None]:
    view, source = FamilyView(request), request.source
    yield Progress(Phase.READING, result=view)
    if source is None:
        source, solved = core.generate_family(request.generated_size)
        view = replace(view, exact_entropy=solved.entropy())
    if request.is_bound_only:
        for step in core.iterate_family_bound(source, **request.options):
            yield step.convert(Progress, result=replace(view, bound=step.result))
        return
    for snapshot in core.iterate_fit(source, target=request.target, **request.options):
        view = replace(view, bound=snapshot.bound, snapshot=replace(snapshot, state=None))  # it holds two large models
        yield snapshot.convert(Progress, result=view)
    fit = cast("core.FitResult", view.fit)
    yield Progress(Phase.COMPRESSING, result=view)
    with tempfile.TemporaryDirectory() as directory:
        core.write_model(fit.model, path := Path(directory, MODEL_FILE_NAME))
        view = replace(view, model_file=path.read_bytes())

    seed = fit.settings.seed
    for run in core.iterate_family_entropy(fit, seed=seed):
        view = replace(view, entropy=cast("core.FamilyEntropyResult", run.result)) if run.result else view
        yield run.convert(Progress, stage=Phase.MODEL_ENTROPY, result=view)
    if fit.converged and request.sample_count:
        for progress in core.iterate_sampling(fit.model, request.sample_count, alignment=fit.alignment, seed=seed):
            view = replace(view, samples=progress.result) if progress.result else view
            yield progress.convert(Progress, stage=Phase.DRAWING, result=view)


def _format_python(request: FamilyRequest, options: dict[str, Any]) -> str:
    seed, source_code = options.get("seed"), repr(request.label) if isinstance(request.source, Path) else "alignment"
    setup_code = f"alignment, solved = ec.generate_family({request.generated_size})" * (request.source is None)
    if request.is_bound_only:
        return format_script(setup_code, f"result = {format_call('ec.estimate_family_bound', source_code, **options)}")
    sample_arguments = "fit.model", str(request.sample_count), "alignment=fit.alignment"
    return format_script(
        setup_code,
        f"fit = {format_call('ec.fit_model', source_code, target=request.target, **options)}",
        f"result = {format_call('ec.estimate_family_entropy', 'fit', seed=seed)}",
        f"samples = {format_call('ec.draw_sequences', *sample_arguments, seed=seed)}" * bool(request.sample_count),
    )


def _format_shell(request: FamilyRequest, options: dict[str, Any]) -> str:
    if not isinstance(request.source, Path):
        return ""
    flags = to_cli_options({name: value for name, value in options.items() if name != "reweighting"})
    fit_options = {"-d": request.label, "-o": "results", **flags, "--no_reweighting": "reweighting" in options}
    files = {"-p": f"results/{MODEL_FILE_NAME}", "-d": request.label, "--seed": options.get("seed")}
    commands = [format_command("entropy", options=fit_options | {"--bound_only": request.is_bound_only})]
    if request.target:
        fit_command = format_command("fit", options=fit_options | {"--target": request.target})
        commands = [fit_command, format_command("entropy", options=files | {"-o": "results"})]
    if request.sample_count:
        commands.append(format_command("sample", options=files | {"-n": request.sample_count, "-o": SAMPLES_FILE_NAME}))
    return "\n".join(commands)
