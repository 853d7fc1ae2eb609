"""The entropy of each site of a Potts model: alone, given the other sites, and in the context of a target."""

from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from entropy_core.analysis.result import AnalysisResult, AnalysisStream
from entropy_core.analysis.running import Analysis, prepare_annealing
from entropy_core.analysis.tables import COLUMNS
from entropy_core.formatting import Message
from entropy_core.inference.diagnostics import ROUNDING_ERROR
from entropy_core.inference.reweighting import compute_replicate_means, split_into_populations, summarize_replicates
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.conditionals import compute_conditionals, compute_site_entropies
from entropy_core.potts.profiles import count_site_states
from entropy_core.sampling.progress import Running
from entropy_core.sampling.results import Draws
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

_MAX_ROWS_PER_CALL = 256


@copy_parameters(prepare_annealing)
def iterate_site_analysis(*args: Any, **kwargs: Any) -> AnalysisStream:
    """Run `analyze_sites` as a generator, to watch or stop it.

    Parameters
    ----------
    model, target, ...
        As in `analyze_sites`. Bad input raises at the call.

    Yields
    ------
    AnalysisProgress
    """
    analysis, system = prepare_annealing(*args, **kwargs)
    return analysis.stream_progress(_run_analysis(analysis, system))


@copy_parameters(iterate_site_analysis)
def analyze_sites(*args: Any, **kwargs: Any) -> AnalysisResult:
    """Estimate each site's entropy alone, its mean entropy given the other sites, and that given the target's.

    Parameters
    ----------
    model : PottsModel or path
    target : path, str or array, optional
        The context of `context_entropy`, which is blank without it. A full-length wild type numbers the sites.
    temperature, alignment, chains, alphabet, fix, no_gaps, allowed, time_limit, seed, device
        As in `entropy`.
    tolerance : float
        The standard error of the whole model's entropy. The sites' errors are far smaller.

    Returns
    -------
    AnalysisResult
        With the table "sites"; see docs/analysis.md.
    """
    return cast(AnalysisResult, run_to_end(iterate_site_analysis(*args, **kwargs)).result)


def _run_analysis(analysis: Analysis, system: PottsChains) -> Running[AnalysisResult]:
    inputs, model, blanks = analysis.inputs, system.model, []
    notes: list[str] = []
    table = pd.DataFrame({"site": inputs.numbering.numbers}).reindex(columns=COLUMNS["sites"])
    if inputs.target:
        conditionals = compute_conditionals(model, inputs.target.states[None], system.temperature)[0]
        table["context_entropy"], table["context_entropy_error"] = compute_site_entropies(conditionals), 0.0
        table["target_letter"] = list(inputs.target.sequence)
        analysis.publish_tables(partial(dict, sites=table.copy()))
    result = yield from analysis.anneal(system)
    if result.converged and result.draws:
        counts = count_site_states(result.draws.states[-1], model.states, result.draws.weights)
        table["consensus_letter"] = list(model.decode(counts.argmax(axis=1)))
        for name, replicates in _estimate_entropies(system, result.draws).items():
            # One more chain, in a state that none has reached, could change a site by about this much.
            floors = (ROUNDING_ERROR + 1 / result.draws.effective_sample_size) * ((~model.forbidden).sum(axis=1) > 1)
            table[[name, f"{name}_error"]] = list(map(summarize_replicates, replicates.T, floors))
        notes = [
            Message(
                "The model's entropy is {entropy:nats}. The sum of entropy over the sites, {upper:.2f nats}, bounds it "
                "from above, and that of conditional_entropy, {lower:.2f nats}, from below.",
                entropy=(result.entropy, result.entropy_error),
                upper=table.entropy.sum(),
                lower=table.conditional_entropy.sum(),
            ),
            *result.notes,
        ]
    else:
        blanks.append("entropy and conditional_entropy could not be confirmed at any site.")
    return analysis.create_result({"sites": table}, result.checks, blanks, notes)


def _estimate_entropies(system: PottsChains, draws: Draws) -> dict[str, np.ndarray]:
    """Return (replicate, site) arrays. Averaging conditional distributions has less noise than counting letters."""
    sums = []
    for states, weights in zip(
        split_into_populations(draws.states[-1]), split_into_populations(draws.weights, 0), strict=True
    ):
        total = np.zeros((system.sites, system.model.states + 1))
        for rows in np.array_split(np.arange(len(states)), -(-len(states) // _MAX_ROWS_PER_CALL)):
            conditionals = compute_conditionals(system.model, states[rows], system.temperature)
            total += np.tensordot(weights[rows], np.dstack([conditionals, compute_site_entropies(conditionals)]), 1)
        sums.append(total)
    means = compute_replicate_means(np.array(sums))
    means /= means[..., :-1].sum(axis=2, keepdims=True)
    entropies = compute_site_entropies(means[..., :-1])
    bias = (len(sums) - 1) * (entropies[1:].mean(axis=0) - entropies[0])
    return {"entropy": entropies - bias, "conditional_entropy": means[..., -1]}
