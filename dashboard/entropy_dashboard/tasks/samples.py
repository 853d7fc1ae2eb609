"""The task of the samples panel: every estimator on a user's samples, or on an example."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from entropy_core.errors import InputError
from entropy_core.estimators.angles.estimate import estimate_angle_entropy
from entropy_core.estimators.angles.frames import HALF_TURNS, AngleFrames
from entropy_core.estimators.angles.result import AngleEntropy
from entropy_core.estimators.grouping import fraction_curve
from entropy_core.estimators.result import AutoGroupingEstimate, FractionCurve
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.spectrum import parse_state_count
from entropy_core.estimators.survey import Survey, estimate_all
from entropy_core.io.tables.angles import read_angles
from entropy_core.io.tables.samples import read_samples
from entropy_core.lattice.polymer import Polymer
from entropy_core.progress import Phase, Progress, Working
from entropy_dashboard.tasks.polymers import PolymerSpec, load_ensemble
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_command, format_script

_EXAMPLE, _EXAMPLE_SIZE = PolymerSpec(Polymer(24), "structure"), 5000
_LAYOUT_FLAGS = {"multiplicities": "--multiplicities", "rows": "--row-states"}


@dataclass(frozen=True)
class SampleRequest:
    source: Path | Sample | AngleFrames | None
    """None for the example."""
    label: str
    k: str
    temperature: float | None
    columns: dict[str, str | None] = field(default_factory=dict)
    independent: bool = False
    ignored_columns: tuple[str, ...] = ()
    layout: str = "columns"
    """A `layout` of `read_samples`, or the unit of a table of angles."""
    angle_columns: tuple[str, ...] = ()

    @property
    def has_angles(self) -> bool:
        return isinstance(self.source, AngleFrames) or self.layout in HALF_TURNS


class SampleView(NamedTuple):
    title: str
    caption: str
    survey: Survey
    curves: list[FractionCurve]
    exact_entropy: float | None
    snippet: CodeSnippet


class AngleView(NamedTuple):
    title: str
    caption: str
    result: AngleEntropy
    snippet: CodeSnippet


def run_angles_task(request: SampleRequest) -> Working[None]:
    source, title, python_lines, shell_command = request.source, request.label, [], ""
    if isinstance(source, Path):
        yield Progress(Phase.READING)
        options: dict[str, Any] = {"energy": request.columns.get("energy"), "ignore": list(request.ignored_columns)}
        options["include"] = list(request.angle_columns)
        source = read_angles(source, request.layout, **options)
        arguments = repr(title), repr(request.layout)
        read_call = format_call("ec.read_angles", *arguments, **{name: item or None for name, item in options.items()})
        python_lines.append(f"frames = {read_call}")
        flags = [f"--ignore-column={name}" for name in request.ignored_columns]
        flags += [f"--include-column={name}" for name in request.angle_columns]
        shell_options = {"--angles": request.layout, "--energy-column": options["energy"]}
        shell_command = format_command("estimate", title, *flags, options=shell_options)
    if not isinstance(source, AngleFrames):
        raise InputError("Choose or upload a table of torsion angles, with a row for each frame.", "sample")
    yield Progress(Phase.ESTIMATING, completed_fraction=0.5)
    result = estimate_angle_entropy(source)
    angle_unit = f" in {request.layout}" * (request.layout in HALF_TURNS)
    caption = f"{title} · {len(result.angles)} angles{angle_unit} · {result.frames:,} frames"
    snippet = CodeSnippet(format_script(*python_lines, "result = ec.estimate_angle_entropy(frames)"), shell_command)
    yield Progress(Phase.DONE, result=AngleView(title, caption, result, snippet))


def run_samples_task(request: SampleRequest) -> Working[None]:
    if request.has_angles:
        yield from run_angles_task(request)
        return
    source, title, exact_entropy = request.source, request.label, None
    if source is None:
        ensemble = yield from load_ensemble(_EXAMPLE.polymer)
        draws = ensemble.sample(_EXAMPLE_SIZE, _EXAMPLE.energy, 1.0, seed=0)
        source = Sample.from_states(draws.labels, draws.energies)
        exact_entropy = ensemble.thermodynamics(_EXAMPLE.energy, 1.0).entropy
        temperature = 1.0 if request.temperature is None else request.temperature
        request = SampleRequest(None, "example.csv", request.k or f"{ensemble.count:,}", temperature)
        title = "Example: a polymer's folds"
    k = parse_state_count(request.k) if request.k else None
    if isinstance(source, Path):
        yield Progress(Phase.READING)
        source = read_samples(source, **_get_read_options(request))

    source = cast(Sample, source)
    yield Progress(Phase.ESTIMATING, completed_fraction=0.5)
    survey = estimate_all(source, k, request.temperature)
    selected_group_counts = (
        () if source.energies is None else cast(AutoGroupingEstimate, survey["auto_grouping"]).chosen
    )
    curves = [fraction_curve(source, groups, survey.k) for groups in sorted({1, *selected_group_counts})]
    _ = survey.notes  # computed on first use, which must not be in the page's thread
    caption = _format_caption(title, request, survey)
    yield Progress(
        Phase.DONE, result=SampleView(title, caption, survey, curves, exact_entropy, _build_snippet(request))
    )


def _format_caption(title: str, request: SampleRequest, survey: Survey) -> str:
    parts = [title, f"K = {request.k[:30]}" if request.k else "K unknown" if survey.k is None else "K implied"]
    if survey.sample.energies is not None:
        parts.append("T fitted" if request.temperature is None else f"T = {request.temperature:g}")
    return " · ".join([*parts, f"N = {survey.sample.spectrum.sample_count:,}"])


def _get_read_options(request: SampleRequest) -> dict[str, Any]:
    """Return the keywords of `read_samples` that differ from their defaults."""
    options = request.columns | {"ignore": list(request.ignored_columns), "independent": request.independent}
    options["layout"] = request.layout != "columns" and request.layout
    return {name: value for name, value in options.items() if value}


def _build_snippet(request: SampleRequest) -> CodeSnippet:
    python_lines, shell_lines = [], []
    if request.source is None:
        python_lines += [
            _EXAMPLE.format_python(),
            f"draws = ensemble.sample({_EXAMPLE_SIZE}, {_EXAMPLE.energy!r}, 1.0, seed=0)",
            "sample = ec.Sample.from_states(draws.labels, draws.energies)",
        ]
        shell_lines += [_EXAMPLE.format_shell({"--samples": request.label, "-n": _EXAMPLE_SIZE, "--seed": 0})]
    elif isinstance(request.source, Path):
        read_call = format_call("ec.read_samples", repr(request.label), **_get_read_options(request))
        python_lines += [f"sample = {read_call}"]
    k_arguments = [f"k=ec.parse_state_count({request.k!r})"] if request.k else []
    python_lines += [
        f"result = {format_call('ec.estimate_all', 'sample', *k_arguments, temperature=request.temperature)}"
    ]
    if not isinstance(request.source, Sample):
        columns = {f"--{role}-column": name for role, name in request.columns.items()}
        options = {"--independent": request.independent, "--k": request.k or None, "--temperature": request.temperature}
        flags = [f"--ignore-column={name}" for name in request.ignored_columns]
        flags += filter(None, [_LAYOUT_FLAGS.get(request.layout)])
        shell_lines += [format_command("estimate", request.label, *flags, options=columns | options)]
    return CodeSnippet(format_script(*python_lines), "\n".join(shell_lines))
