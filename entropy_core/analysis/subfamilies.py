"""The subfamilies that annealing finds: the weight, entropy and consensus of each, and its rows of the alignment."""

from typing import Any, cast

import numpy as np
import pandas as pd

from entropy_core.analysis.result import AnalysisResult, AnalysisStream
from entropy_core.analysis.running import Analysis, prepare_annealing
from entropy_core.analysis.tables import COLUMNS
from entropy_core.inference.reweighting import compute_weighted_replicates, summarize_replicates
from entropy_core.inputs.loading import RunInputs
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.methods.ladder.intervals import ENTROPY_ERROR_FLOOR
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.model import PottsModel
from entropy_core.potts.profiles import count_site_states
from entropy_core.sampling.progress import Running
from entropy_core.sampling.results import Draws, EntropyResult
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

_UNIFORM_FRACTION = 0.05  # of each site's letters, so that no single letter excludes a row from a subfamily


@copy_parameters(prepare_annealing)
def iterate_subfamily_analysis(*args: Any, **kwargs: Any) -> AnalysisStream:
    """Run `analyze_subfamilies` as a generator, to watch or stop it.

    Parameters
    ----------
    model, target, ...
        As in `analyze_subfamilies`. Bad input raises at the call.

    Yields
    ------
    AnalysisProgress
    """
    analysis, system = prepare_annealing(*args, **kwargs)
    return analysis.stream_progress(_run_analysis(analysis, system))


@copy_parameters(iterate_subfamily_analysis)
def analyze_subfamilies(*args: Any, **kwargs: Any) -> AnalysisResult:
    """Describe the subfamilies of a Potts model: the groups of sequences between which its chains rarely move.

    Parameters
    ----------
    model : PottsModel or path
    alignment : path or array, optional
        It reveals subfamilies, and each of its rows is assigned to one.
    target, temperature, chains, alphabet, fix, no_gaps, allowed, tolerance, time_limit, seed, device
        As in `entropy`.

    Returns
    -------
    AnalysisResult
        With the tables "subfamilies", by decreasing weight, and "members"; see docs/analysis.md.
    """
    return cast(AnalysisResult, run_to_end(iterate_subfamily_analysis(*args, **kwargs)).result)


def _run_analysis(analysis: Analysis, system: PottsChains) -> Running[AnalysisResult]:
    result = yield from analysis.anneal(system)
    if not (result.converged and result.draws):
        tables = {name: pd.DataFrame(columns=COLUMNS[name], dtype=float) for name in ("subfamilies", "members")}
        tables["subfamilies"] = tables["subfamilies"].reindex([0]).assign(subfamily=1)
        return analysis.create_result(tables, result.checks, ["No subfamily could be confirmed."], ())
    model, draws = system.model, result.draws
    labels = np.zeros(len(draws.weights), int) if draws.subfamilies is None else draws.subfamilies
    masks = sorted(
        (labels == label for label in np.unique(labels[labels >= 0])), key=lambda mask: -draws.weights @ mask
    )
    counts = np.array([count_site_states(draws.states[-1, mask], model.states, draws.weights[mask]) for mask in masks])
    members = _assign_rows(analysis.inputs, counts / counts.sum(axis=2, keepdims=True))
    rows = [
        (number, *estimates, int((members.subfamily == number).sum()), model.decode(profile.argmax(axis=1)))
        for number, (estimates, profile) in enumerate(
            zip(_estimate_parts(model, result, masks), counts, strict=True), 1
        )
    ]
    table, notes = pd.DataFrame(rows, columns=COLUMNS["subfamilies"]), []
    if unassigned_count := members.subfamily.isna().sum():
        notes.append(f"{unassigned_count:,} rows of the alignment resemble none of the subfamilies.")
    if (labels < 0).any():
        notes.append(f"Sequences outside these subfamilies have a weight of {draws.weights[labels < 0].sum():.2%}.")
    return analysis.create_result({"subfamilies": table, "members": members}, result.checks, (), notes)


def _estimate_parts(model: PottsModel, result: EntropyResult, masks: list[np.ndarray]) -> list[tuple[float, ...]]:
    """Return the weight and the entropy of the draws in each mask, each followed by its error."""
    draws = cast(Draws, result.draws)
    parts: list[tuple[float, ...]] = []
    if masks[0].all():
        return [(1.0, 0.0, result.entropy, result.entropy_error)]
    energies = model.energies(draws.states[-1]) / result.temperature
    for mask in masks:
        weight = compute_weighted_replicates(draws.weights, mask)
        with np.errstate(divide="ignore", invalid="ignore"):  # a single chain gives an infinite error
            entropy = result.log_z + np.log(weight) + compute_weighted_replicates(draws.weights * mask, energies)
        parts.append(
            (*summarize_replicates(weight), *summarize_replicates(entropy, result.log_z_error, ENTROPY_ERROR_FLOOR))
        )
    return parts


def _assign_rows(inputs: RunInputs, profiles: np.ndarray) -> pd.DataFrame:
    """Give each row the subfamily whose letter frequencies fit it best, or none if uniform letters fit better."""
    _, length, state_count = profiles.shape
    states = inputs.initial_states.get("alignment", np.empty((0, length), np.uint8))
    indices, names = np.arange(len(states)), [""] * len(states)
    if isinstance(alignment := inputs.sequence_arguments["alignment"], Alignment):
        indices, names = alignment.identify_initial_states()
    log_odds = np.log((1 - _UNIFORM_FRACTION) * state_count * profiles + _UNIFORM_FRACTION).astype(np.float32)
    scores = np.array([profile[np.arange(length), states].sum(axis=1) for profile in log_odds])
    best, is_member = scores.argmax(axis=0), scores.max(axis=0) > 0
    identities = (states == profiles.argmax(axis=2).astype(np.uint8)[best]).mean(axis=1)
    columns = (
        indices + 1,
        names,
        pd.Series(best + 1, dtype="Int64").where(is_member),
        np.where(is_member, identities, np.nan),
    )
    return pd.DataFrame(dict(zip(COLUMNS["members"], columns, strict=True))).sort_values("row", ignore_index=True)
