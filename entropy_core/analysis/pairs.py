"""The mutual information of every pair of sites under a Potts model."""

from typing import Any, cast

import numpy as np
import pandas as pd

from entropy_core.analysis.result import AnalysisResult, AnalysisStream
from entropy_core.analysis.running import Analysis, prepare_annealing
from entropy_core.analysis.tables import COLUMNS
from entropy_core.errors import InputError
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.mutual_information import MutualInformationEstimator
from entropy_core.potts.profiles import count_site_states
from entropy_core.progress import Phase
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

MAX_PAIR_SITES = 2000


@copy_parameters(prepare_annealing)
def iterate_pair_analysis(*args: Any, **kwargs: Any) -> AnalysisStream:
    """Run `analyze_pairs` as a generator, to watch or stop it.

    Parameters
    ----------
    model, target, ...
        As in `analyze_pairs`. Bad input raises at the call.

    Yields
    ------
    AnalysisProgress
    """
    analysis, system = prepare_annealing(*args, **kwargs)
    if not 2 <= (length := analysis.inputs.model.length) <= MAX_PAIR_SITES:
        raise InputError(f"The pair analysis needs a model of 2 to {MAX_PAIR_SITES:,} sites, not {length:,}.", "model")
    return analysis.stream_progress(_run_analysis(analysis, system))


@copy_parameters(iterate_pair_analysis)
def analyze_pairs(*args: Any, **kwargs: Any) -> AnalysisResult:
    """Estimate the mutual information of each pair of sites under a Potts model, without bias from the sample's size.

    Parameters
    ----------
    model : PottsModel or path
        With at most 2,000 sites.
    target : path, str or array, optional
        It gives the sites their letters and, if it is a full-length wild type, their numbers.
    temperature, alignment, chains, alphabet, fix, no_gaps, allowed, time_limit, seed, device
        As in `entropy`.
    tolerance : float
        The standard error of the whole model's entropy. The pairs' errors are far smaller.

    Returns
    -------
    AnalysisResult
        With the table "pairs", by decreasing mutual information; see docs/analysis.md.
    """
    return cast(AnalysisResult, run_to_end(iterate_pair_analysis(*args, **kwargs)).result)


def _run_analysis(analysis: Analysis, system: PottsChains) -> Running[AnalysisResult]:
    inputs, model = analysis.inputs, system.model
    result = yield from analysis.anneal(system)
    estimates, letters = np.full((2, model.length, model.length), np.nan), np.full(model.length, None)
    if result.converged and (draws := result.draws):
        states, start = draws.states[-1], 0
        letters[:] = list(model.decode(count_site_states(states, model.states, draws.weights).argmax(axis=1)))
        with analysis.run.start_stage(Phase.ESTIMATING, system):
            yield Snapshot()
            estimator = MutualInformationEstimator(model, system.temperature, states, draws.weights)
            for index in range(estimator.tile_count):
                yield Snapshot()
                block = estimator.estimate_tile(index)
                estimates[:, start : start + block.shape[1], start:] = block
                start += block.shape[1]
    if inputs.target:
        letters[:] = list(inputs.target.sequence)
    first, second = np.triu_indices(model.length, 1)
    numbers = np.array(inputs.numbering.numbers)
    columns = numbers[first], numbers[second], *estimates[:, first, second], letters[first], letters[second]
    table = pd.DataFrame(dict(zip(COLUMNS["pairs"], columns, strict=True)))
    table = table.sort_values("mutual_information", ascending=False, kind="stable", ignore_index=True)
    blanks = [] if result.converged else ["mutual_information could not be confirmed for any pair."]
    return analysis.create_result({"pairs": table}, result.checks, blanks, result.notes)
