"""The probability of every single substitution of a target, relative to the target's own."""

from typing import Any, cast

import numpy as np
import pandas as pd

from entropy_core.analysis.result import AnalysisResult, AnalysisStream
from entropy_core.analysis.running import Analysis, prepare_analysis
from entropy_core.analysis.tables import COLUMNS
from entropy_core.errors import InputError
from entropy_core.inputs.loading import AlignmentSource, ModelSource, TargetSource
from entropy_core.io.alignments.reading import Target
from entropy_core.potts.letters import GAPS
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end


def iterate_mutation_analysis(
    model: ModelSource,
    target: TargetSource,
    *,
    temperature: float = 1.0,
    alignment: AlignmentSource = None,
    alphabet: str | None = None,
) -> AnalysisStream:
    """Run `analyze_mutations` as a generator, like the other analyses.

    Parameters
    ----------
    model, target, ...
        As in `analyze_mutations`. Bad input raises at the call.

    Yields
    ------
    AnalysisProgress
    """
    if target is None:
        raise InputError("The mutation analysis needs a target sequence.", "target")
    analysis = prepare_analysis(locals(), temperature=temperature)
    inputs = analysis.inputs
    states = cast(Target, inputs.target).states
    if len(sites := np.flatnonzero(inputs.model.forbidden[np.arange(len(states)), states])):
        label = inputs.numbering.labels[sites[0]]
        raise InputError(f"The model forbids the target's {label}, so no probability is relative to it.", "target")
    return analysis.stream_progress(_run_analysis(analysis, states, temperature))


@copy_parameters(iterate_mutation_analysis)
def analyze_mutations(*args: Any, **kwargs: Any) -> AnalysisResult:
    """Compute ln P(mutant) − ln P(target) for every substitution of one letter by another. The values are exact.

    Parameters
    ----------
    model : PottsModel or path
    target : path, str or array
        A row of the model's length, or a full-length wild type.
    temperature, alphabet
        As in `entropy`.
    alignment : path or array, optional
        It only decides the letter order of a model file that stores none.

    Returns
    -------
    AnalysisResult
        With the table "mutations", by site; see docs/analysis.md.
    """
    return cast(AnalysisResult, run_to_end(iterate_mutation_analysis(*args, **kwargs)).result)


def _run_analysis(analysis: Analysis, target: np.ndarray, temperature: float) -> Running[AnalysisResult]:
    yield Snapshot()
    model, numbering = analysis.inputs.model, analysis.inputs.numbering
    numbers = numbering.numbers
    all_sites, letters = np.arange(model.length), np.array(list(model.alphabet), object)
    logits = np.where(model.forbidden, -np.inf, model.fields) + model.couplings[all_sites, target].sum(0, dtype=float)
    is_residue = ~np.isin(letters, list(GAPS))
    sites, states = np.nonzero(is_residue[target, None] & is_residue & (np.arange(model.states) != target[:, None]))
    columns = (
        np.array(numbering.labels, object)[sites] + letters[states],
        [numbers[site] for site in sites],
        letters[target[sites]],
        letters[states],
        (logits[sites, states] - logits[sites, target[sites]]) / temperature,
    )
    table = pd.DataFrame(dict(zip(COLUMNS["mutations"], columns, strict=True)))
    return analysis.create_result({"mutations": table}, (), (), ())
