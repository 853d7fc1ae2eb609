"""The task of the family panel: fit a model to an alignment, estimate its entropy, and draw sequences from it."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import entropy_core as core
from entropy_core.errors import require_integer
from entropy_core.progress import Phase, Progress, Working
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_command, format_script

GENERATED_SIZES = (5000, 20_000, 500, 100)
MODEL_FILE_NAME, SAMPLES_FILE_NAME = "params.dat.gz", "samples.fasta"
_MAX_SAMPLE_COUNT = 100_000


@dataclass(frozen=True)
class FamilyRequest:
    source: Any
    """What `fit_model` accepts, or None to generate an alignment."""
    label: str
    generated_size: int
    target: float | None
    sample_count: int
    options: dict[str, Any]
    """Further keywords of `fit_model` that differ from their defaults."""

    def __post_init__(self) -> None:
        require_integer("Samples", self.sample_count, 0, _MAX_SAMPLE_COUNT)


@dataclass(frozen=True, eq=False)
class FamilyView:
    request: FamilyRequest
    snippet: CodeSnippet
    exact_entropy: float | None = None
    snapshot: "core.FitSnapshot | None" = None
    entropy: "core.FamilyEntropyResult | None" = None
    model_file: bytes | None = None
    samples: "core.SampledSequences | None" = None

    @property
    def fit(self) -> "core.FitResult | None":
        return self.snapshot.result if self.snapshot else None


def run_family_task(request: FamilyRequest) -> Working[None]:
    view, source = FamilyView(request, _build_snippet(request)), request.source
    yield Progress(Phase.READING, result=view)
    if source is None:
        source, solved = core.generate_family(request.generated_size)
        view = replace(view, exact_entropy=solved.entropy())
    for snapshot in core.iterate_fit(source, target=request.target, **request.options):
        view = replace(view, snapshot=replace(snapshot, state=None))  # the state holds two large models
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


def _build_snippet(request: FamilyRequest) -> CodeSnippet:
    is_file, seed = isinstance(request.source, Path), request.options.get("seed")
    sample_call = format_call(
        "ec.draw_sequences", "fit.model", str(request.sample_count), "alignment=fit.alignment", seed=seed
    )
    source_code = repr(request.label) if is_file else "alignment"
    python = format_script(
        f"alignment, solved = ec.generate_family({request.generated_size})" if request.source is None else "",
        f"fit = {format_call('ec.fit_model', source_code, target=request.target, **request.options)}",
        f"result = {format_call('ec.estimate_family_entropy', 'fit', seed=seed)}",
        f"samples = {sample_call}" if request.sample_count else "",
    )
    if not is_file:
        return CodeSnippet(python)
    fit_options = {f"--{name}": value for name, value in request.options.items() if name != "reweighting"}
    fit_options = {
        "-d": request.label,
        "-o": "results",
        **fit_options,
        "--no_reweighting": "reweighting" in request.options,
    }
    files = {"-p": f"results/{MODEL_FILE_NAME}", "-d": request.label, "--seed": seed}
    commands = [format_command("entropy", options=fit_options)]
    if request.target:
        fit_command = format_command("fit", options=fit_options | {"--target": request.target})
        commands = [fit_command, format_command("entropy", options=files | {"-o": "results"})]
    if request.sample_count:
        commands.append(format_command("sample", options=files | {"-n": request.sample_count, "-o": SAMPLES_FILE_NAME}))
    return CodeSnippet(python, "\n".join(commands))
