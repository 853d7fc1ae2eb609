"""The steps that every analysis shares: validate and load its arguments, stream its progress, and build its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from entropy_core.analysis.result import AnalysisProgress, AnalysisResult, AnalysisStream
from entropy_core.checks import Check
from entropy_core.inputs.constraints import constrain_inputs
from entropy_core.inputs.loading import RunInputs, load_inputs
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.progress import map_progress, stream_result
from entropy_core.provenance import Provenance
from entropy_core.sampling.progress import Running
from entropy_core.sampling.settings import Settings

_INPUT_KEYWORDS = ("model", "target", "alignment", "chains", "alphabet")
_CONSTRAINT_KEYWORDS = ("fix", "no_gaps", "allowed")
_SETTING_KEYWORDS = ("tolerance", "time_limit", "seed")


@dataclass(frozen=True, eq=False)
class Analysis:
    """One analysis, ready to run."""

    run: StagedRun
    inputs: RunInputs
    """With the constrained model."""
    unconstrained_model: PottsModel
    provenance: Provenance

    def stream_progress(self, snapshots: Running[AnalysisResult]) -> AnalysisStream:
        """Convert the snapshots of each stage to the progress of the whole run."""
        return stream_result(map_progress(snapshots, self.run.convert_progress), AnalysisProgress)

    def create_result(
        self, tables: dict[str, pd.DataFrame], checks: tuple[Check, ...], blanks: Iterable[str], notes: Iterable[str]
    ) -> AnalysisResult:
        """The first of `tables` is the main one."""
        run, all_notes = self.run, (*notes, *self.inputs.notes)
        cost = run.elapsed, run.sweep_count * self.inputs.model.length
        kind = next(iter(tables))
        return AnalysisResult(kind, tables, checks, tuple(blanks), all_notes, run.settings, *cost, self.provenance)


def prepare_analysis(arguments: Mapping[str, Any], **own_settings: Any) -> Analysis:
    """Validate and load the common `arguments` of an `iterate_…_analysis` function. `own_settings` are recorded."""
    require_sampling(arguments.get("temperature", 1.0), DEFAULT_SAMPLER, arguments["device"])
    settings = Settings(**{name: arguments[name] for name in _SETTING_KEYWORDS})
    unconstrained = load_inputs(**{name: arguments[name] for name in _INPUT_KEYWORDS if name in arguments})
    inputs = constrain_inputs(unconstrained, *(arguments[name] for name in _CONSTRAINT_KEYWORDS))
    if inputs.target:
        inputs.model.require_letter_order()
    provenance = inputs.create_provenance(
        **own_settings, **{name: getattr(settings, name) for name in _SETTING_KEYWORDS}
    )
    return Analysis(StagedRun(settings), inputs, unconstrained.model, provenance)
