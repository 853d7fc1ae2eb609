"""The tasks of the integration panel: preview, run, and loading a saved result."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import entropy_core as core
from entropy_core.errors import require_positive
from entropy_core.inference.exact_path import ExactPath
from entropy_core.plotting.path import EXACT_POINT_COUNT
from entropy_core.potts.options import EXAMPLES
from entropy_core.progress import Phase, Progress, Working
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import THETA_PATH_SETTINGS, Settings
from entropy_core.units import PER_NAT
from entropy_dashboard.file_access import UploadedFile
from entropy_dashboard.glossary import CONTROLS
from entropy_dashboard.tasks.chain_frames import ChainFrames
from entropy_dashboard.tasks.problems import PolymerProblem, PreparedProblem, Problem
from entropy_dashboard.tasks.snippets import CodeSnippet

DEFAULT_OPTIONS = {"method": "auto", "temperature": 1.0, "device": "auto", **asdict(Settings())}
METHOD_LABELS = {"auto": "automatic", "theta": "θ path", "anneal": "annealing"}


@dataclass(frozen=True)
class RunRequest:
    """The values of the controls when the run was started."""

    problem: Problem
    method: str
    temperature: float
    settings: Settings
    device: str = "auto"
    form_state: Mapping[str, Any] = field(default_factory=dict)
    """The value of each control by name, from which the form can be restored."""
    uploads: tuple[UploadedFile, ...] = ()
    """Referring to them keeps their files on disk."""
    preset: str = ""

    def __post_init__(self) -> None:
        require_positive("temperature", self.temperature)

    @property
    def options(self) -> dict[str, Any]:
        return {"method": self.method, "temperature": self.temperature, "device": self.device, **asdict(self.settings)}

    @property
    def snippet(self) -> CodeSnippet:
        options = {
            name: value for name, value in self.options.items() if value != DEFAULT_OPTIONS[name] or name == "seed"
        }
        return self.problem.build_snippet(options)

    def describe_settings(self, omitted_name: str = "", unit: str = "nats") -> str:
        """Name the model, the temperature, the method and the settings that affect the result."""
        method, values = self.method, asdict(self.settings)
        names = [] if method == "anneal" else [name for name in THETA_PATH_SETTINGS if values[name] is not None]
        settings = [f"{CONTROLS[name].label}: {values[name]:g}" for name in names if name != omitted_name]
        if len(names) < len(THETA_PATH_SETTINGS):
            settings.append(f"Tolerance: {self.settings.tolerance * PER_NAT[unit]:.3g} {unit}")
        problem = [shorten_title(self.problem.title), f"T = {self.temperature:g}", METHOD_LABELS[method]]
        return " · ".join([*problem, *settings, f"Seed: {self.settings.seed}"])

    def to_cross_check(self) -> "RunRequest":
        """Return the request for annealing on the same problem, with the next seed."""
        current = self.settings
        settings = Settings(tolerance=current.tolerance, time_limit=current.time_limit, seed=(current.seed + 1) % 2**64)
        form_state = {**self.form_state, "method": "anneal", "seed": settings.seed}
        return replace(self, method="anneal", settings=settings, form_state=form_state)


@dataclass(frozen=True, eq=False)
class Run:
    """The state of one run, as the integration panel renders it."""

    title: str
    temperature: float
    settings: Settings
    snapshot: Snapshot
    request: RunRequest | None = None
    """None for a result that was loaded from a file."""
    description: str = ""
    exact_entropy: float | None = None
    exact_path: tuple[np.ndarray, ExactPath] | None = None
    checked_run: "Run | None" = None
    """The θ run that this one cross-checks."""
    number: int = 0
    """Its number in the history, or 0 for a preview."""
    problem_key: Hashable = None
    exact_identity: np.ndarray | None = None
    """The exact ⟨I⟩ on the grid of `snapshot.path`."""
    frames: ChainFrames = field(default_factory=ChainFrames)
    site_count: int = 0
    has_unconverged_fit: bool = False

    @property
    def short_title(self) -> str:
        return shorten_title(self.title)

    @property
    def result(self) -> EntropyResult | None:
        return self.snapshot.result

    @property
    def is_theta_run(self) -> bool:
        """Whether the θ path's curves are displayed. They remain while annealing follows them in the same run."""
        if self.result:
            return self.result.method == "theta"
        return self.snapshot.method == "theta" or bool(self.snapshot.path)

    @property
    def primary_run(self) -> "Run":
        """The run whose result is displayed first: the checked run for a cross-check, and otherwise this one."""
        return self.checked_run or self

    @property
    def headline_run(self) -> "Run":
        """The run whose answer is reported: a converged cross-check of a failed run, and otherwise `primary_run`."""
        checked_result = self.checked_run and self.checked_run.result
        is_rescue = checked_result and not checked_result.converged and self.result and self.result.converged
        return self if is_rescue else self.primary_run

    @property
    def supports_cross_check(self) -> bool:
        if self.request is None or isinstance(self.request.problem, PolymerProblem):
            return False
        return self.result is not None and self.result.method == "theta"


def shorten_title(title: str) -> str:
    """Omit the sizes from the title of a built-in model."""
    return title.partition(" (")[0] if title in EXAMPLES.values() else title


def create_pending_run(request: RunRequest, checked_run: Run | None = None, number: int = 0) -> Run:
    snapshot = Snapshot(method="anneal" if request.method == "anneal" else "theta")
    return Run(
        request.problem.title,
        request.temperature,
        request.settings,
        snapshot,
        request,
        checked_run=checked_run,
        number=number,
    )


def run_preview_task(run: Run) -> Working[tuple[PreparedProblem, Run]]:
    """Read the inputs, and compute the exact solution if one exists."""
    assert run.request
    prepared = yield from run.request.problem.prepare_run()
    exact_entropy = prepared.solution and prepared.solution.compute_entropy(run.temperature)
    run = replace(run, description=prepared.description, exact_entropy=exact_entropy, problem_key=prepared.key)
    run = replace(run, site_count=prepared.site_count, has_unconverged_fit=prepared.has_unconverged_fit)
    run = _attach_exact_path(run, prepared, run.settings.theta_max)
    yield Progress(result=run)
    return prepared, run


def run_integration_task(run: Run) -> Working[None]:
    assert run.request
    options = run.request.options
    prepared, run = yield from run_preview_task(run)
    create_frame = prepared.create_frame_factory(run.temperature)
    for snapshot in prepared.start_run(**options):
        if snapshot.path and prepared.solution and run.exact_identity is None:
            exact_identity = prepared.solution.compute_path(snapshot.path.thetas, run.temperature).mean_identity
            run = _attach_exact_path(replace(run, exact_identity=exact_identity), prepared, snapshot.path.thetas[-1])
        frames = run.frames.add_snapshot(snapshot, create_frame)
        # Drop the chain states, which the run history would otherwise keep in memory.
        run = replace(run, snapshot=replace(snapshot, journal=(), states=None), frames=frames)
        yield snapshot.convert(Progress, result=run)


def load_result_task(path: Path, number: int) -> Working[None]:
    yield Progress(Phase.READING)
    result = core.read_result(path)
    snapshot = Snapshot(
        Phase.DONE,
        result=result,
        method=result.method,
        elapsed=result.seconds,
        search=result.search,
        reduced_energy=result.reduced_energy,
        path=result.path,
        estimates=result.estimates,
    )
    title = f"{result.inputs.get('model', 'Result')}, from {path.name}"
    run = Run(title, result.temperature, result.settings, snapshot, number=number, site_count=result.sites)
    yield Progress(Phase.DONE, result=run)


def _attach_exact_path(run: Run, prepared: PreparedProblem, theta_max: float) -> Run:
    if not prepared.solution or (run.exact_path and run.exact_path[0][-1] == theta_max):
        return run
    thetas = np.linspace(0, theta_max, EXACT_POINT_COUNT)
    return replace(run, exact_path=(thetas, prepared.solution.compute_path(thetas, run.temperature)))
