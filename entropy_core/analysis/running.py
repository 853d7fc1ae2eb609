"""The steps that every analysis shares: validate and load its arguments, stream its progress, and build its result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from entropy_core.analysis.result import AnalysisProgress, AnalysisResult, AnalysisStream, Tables
from entropy_core.checks import Check
from entropy_core.inputs.constraints import AllowedLetters, FixedLetters, constrain_inputs
from entropy_core.inputs.loading import AlignmentSource, ModelSource, RunInputs, TargetSource, load_inputs
from entropy_core.methods.anneal.config import AnnealConfig
from entropy_core.methods.anneal.run import run_annealing
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.progress import Phase, map_progress, stream_result
from entropy_core.provenance import Provenance
from entropy_core.sampling.progress import Running
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings

_INPUT_KEYWORDS = ("model", "target", "alignment", "chains", "alphabet")
_SETTING_KEYWORDS = ("tolerance", "time_limit", "seed")
_MIN_EFFECTIVE_SAMPLE_SIZE = 400  # per replicate; the draws then have about four times as many


@dataclass(eq=False)
class Analysis:
    """One analysis, ready to run."""

    run: StagedRun
    inputs: RunInputs
    """With the constrained model."""
    unconstrained_model: PottsModel
    provenance: Provenance
    _get_tables: Callable[[], Tables] = field(default_factory=lambda: cache(dict))

    def anneal(self, system: PottsChains) -> Running[EntropyResult]:
        """Run annealing as the only stage that samples, with enough draws for the statistics of sites."""
        config = AnnealConfig(min_effective_sample_size=_MIN_EFFECTIVE_SAMPLE_SIZE)
        with self.run.start_stage(Phase.ANNEALING, system, 1.0) as driver:
            return (yield from run_annealing(driver, system, config))

    def publish_tables(self, build_tables: Callable[[], Tables]) -> None:
        """Set `AnalysisProgress.tables` from now on. They are built only if a consumer reads them."""
        self._get_tables = cache(build_tables)

    def stream_progress(self, snapshots: Running[AnalysisResult]) -> AnalysisStream:
        """Convert the snapshots of each stage to the progress of the whole run."""
        stream = stream_result(map_progress(snapshots, self.run.convert_progress), AnalysisProgress)
        return map_progress(stream, lambda progress: replace(progress, _get_tables=self._get_tables))

    def create_result(
        self, tables: Tables, checks: tuple[Check, ...], blanks: Iterable[str], notes: Iterable[str]
    ) -> AnalysisResult:
        """The first of `tables` is the main one."""
        run, all_notes = self.run, (*notes, *self.inputs.notes)
        cost = run.elapsed, run.sweep_count * self.inputs.model.length
        kind = next(iter(tables))
        return AnalysisResult(kind, tables, checks, tuple(blanks), all_notes, run.settings, *cost, self.provenance)


def prepare_analysis(arguments: Mapping[str, Any], **own_settings: Any) -> Analysis:
    """Validate and load the common `arguments` of an `iterate_…_analysis` function. `own_settings` are recorded."""
    require_sampling(arguments.get("temperature", 1.0), DEFAULT_SAMPLER, arguments.get("device", "auto"))
    settings = Settings(**{name: arguments[name] for name in _SETTING_KEYWORDS if name in arguments})
    unconstrained = load_inputs(**{name: arguments[name] for name in _INPUT_KEYWORDS if name in arguments})
    inputs = constrain_inputs(
        unconstrained, arguments.get("fix"), arguments.get("no_gaps", False), arguments.get("allowed")
    )
    if inputs.target:
        inputs.model.require_letter_order()
    provenance = inputs.create_provenance(
        **own_settings, **{name: getattr(settings, name) for name in _SETTING_KEYWORDS if name in arguments}
    )
    return Analysis(StagedRun(settings), inputs, unconstrained.model, provenance)


def prepare_annealing(
    model: ModelSource,
    target: TargetSource = None,
    *,
    temperature: float = 1.0,
    alignment: AlignmentSource = None,
    chains: AlignmentSource = None,
    alphabet: str | None = None,
    fix: FixedLetters = None,
    no_gaps: bool = False,
    allowed: AllowedLetters = None,
    tolerance: float = Settings.tolerance,
    time_limit: float = Settings.time_limit,
    seed: int = Settings.seed,
    device: str = "auto",
) -> tuple[Analysis, PottsChains]:
    """Prepare an analysis that needs one annealing run, and the system of that run."""
    analysis = prepare_analysis(locals(), temperature=temperature)
    inputs = analysis.inputs
    states = inputs.target.states if inputs.target else None
    return analysis, PottsChains(inputs.model, states, temperature, known_states=inputs.initial_states, device=device)
