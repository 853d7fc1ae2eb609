"""The probability and the entropy of a Potts model against the Hamming distance from a target."""

import math
from typing import Any, cast

import numpy as np
import pandas as pd

from entropy_core.analysis.result import AnalysisResult, AnalysisStream, format_blank_ranges
from entropy_core.analysis.running import Analysis, prepare_analysis
from entropy_core.analysis.tables import COLUMNS
from entropy_core.errors import InputError
from entropy_core.inference.reweighting import summarize_replicates
from entropy_core.inputs.constraints import AllowedLetters, FixedLetters
from entropy_core.inputs.loading import AlignmentSource, ModelSource, TargetSource
from entropy_core.methods.ladder.anchors import Anchor, run_anchor
from entropy_core.methods.ladder.intervals import ENTROPY_ERROR_FLOOR
from entropy_core.methods.ladder.run import Ladder, connect_anchors
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.potts.families import IdentityFamily
from entropy_core.sampling.progress import Running
from entropy_core.sampling.settings import Settings
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

_MAX_ANCHORS_PER_SIDE = 12
_MAX_END_DISTANCE = 1.5  # the mean distance from the extreme identity at which that identity is well sampled
_MAX_DEPTH = 3
_EXPECTED_STAGE_COUNT = 16
_BLANK = (math.nan, math.nan)
_HALF_WIDTH = 0.01  # of the range of A that stands for one integer identity


def iterate_distance_analysis(
    model: ModelSource,
    target: TargetSource,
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
) -> AnalysisStream:
    """Run `analyze_distance` as a generator, to watch or stop it.

    Parameters
    ----------
    model, target, ...
        As in `analyze_distance`. Bad input raises at the call.

    Yields
    ------
    AnalysisProgress
    """
    if target is None:
        raise InputError("The distance analysis needs a target sequence.", "target")
    analysis = prepare_analysis(locals(), temperature=temperature)
    inputs = analysis.inputs
    assert inputs.target
    family = IdentityFamily(inputs.model, inputs.target.states, temperature, inputs.initial_states, device)
    return analysis.stream_progress(_run_analysis(analysis, family))


@copy_parameters(iterate_distance_analysis)
def analyze_distance(*args: Any, **kwargs: Any) -> AnalysisResult:
    """Estimate the probability of exactly d mutations from a target, and the entropy within at most d.

    Parameters
    ----------
    model : PottsModel or path
    target : path, str or array
        The sequence from which mutations are counted. A gap counts as a letter.
    temperature, alignment, chains, alphabet, fix, no_gaps, allowed, time_limit, seed, device
        As in `entropy`.
    tolerance : float
        The standard error to aim for in each ensemble that is sampled, in nats.

    Returns
    -------
    AnalysisResult
        With the table "distance", which has a row for each d from 0 to L; see docs/analysis.md.
    """
    return cast(AnalysisResult, run_to_end(iterate_distance_analysis(*args, **kwargs)).result)


def _run_analysis(analysis: Analysis, family: IdentityFamily) -> Running[AnalysisResult]:
    run, length = analysis.run, analysis.inputs.model.length
    run.pending_stage_count = _EXPECTED_STAGE_COUNT
    base = yield from run_anchor(run, family, 0.0, ())

    def publish_ladder(ladder: Ladder) -> None:
        analysis.publish_tables(lambda: {"distance": _tabulate_distances(ladder, base, family, length)})

    anchors = [base]
    for end_identity, sign in ((family.max_identity, 1), (family.min_identity, -1)):
        publish_ladder(Ladder(list(anchors), []))
        anchors += yield from _extend_anchors(run, family, base, end_identity, sign)
    ladder = yield from connect_anchors(run, family, anchors, np.empty(0), _MAX_DEPTH, publish_ladder)

    table = _tabulate_distances(ladder, base, family, length)
    min_distance, notes = length - family.max_identity, []
    if min_distance:
        notes.append(f"The smallest distance is {min_distance}, since so many of the target's letters are forbidden.")
    blanks = [
        f"{column} could not be confirmed at d = {ranges}."
        for column in ("log_probability", "entropy_within")
        if (ranges := format_blank_ranges(table.distance, table[column].isna() & (table.distance >= min_distance)))
    ]
    return analysis.create_result({"distance": table}, ladder.checks, blanks, notes)


def _extend_anchors(
    run: StagedRun, family: IdentityFamily, base: Anchor, end_identity: int, sign: int
) -> Running[list[Anchor]]:
    """Add anchors at growing |θ| until the chains reach `end_identity`, or an anchor fails."""
    anchors = [base]
    while (confirmed := anchors[-1].confirmed) and len(anchors) <= _MAX_ANCHORS_PER_SIDE:
        theta = anchors[-1].theta
        remaining = abs(end_identity - confirmed.sample.compute_moments(theta).affinity[0])
        if remaining <= _MAX_END_DISTANCE:
            break
        # Near the end, the remaining distance falls as exp(−|θ|).
        step = min(max(math.log(remaining), abs(theta) / 3, 1.0), max(abs(theta), 1.0))
        anchors.append((yield from run_anchor(run, family, theta + sign * step, anchors[-1:])))
    return anchors[1:]


def _tabulate_distances(ladder: Ladder, base: Anchor, family: IdentityFamily, length: int) -> pd.DataFrame:
    rows = [(d, *_estimate_row(ladder, base, family, length, length - d)) for d in range(length + 1)]
    table = pd.DataFrame(rows, columns=COLUMNS["distance"][:-1])
    table["log_probability"] = table.log_probability.clip(upper=0)
    table["entropy_within"] = table.entropy_within.clip(lower=0)
    with np.errstate(over="ignore"):
        table["effective_sequence_count"] = np.exp(table.entropy_within)
    return table


def _estimate_row(
    ladder: Ladder, base: Anchor, family: IdentityFamily, length: int, identity: int
) -> tuple[float, ...]:
    """Return ln P of exactly `identity` matches and the entropy of at least so many, each followed by its error."""
    if identity > family.max_identity:
        return (-math.inf, 0.0, *_BLANK)
    if not (base.confirmed and base.result):
        return (*_BLANK, *_BLANK)
    if identity == length:
        log_weight = -family.create_system(0.0).target_energy
        return log_weight - base.result.log_z, base.result.log_z_error, 0.0, 0.0

    log_probability = entropy = _BLANK
    if identity < family.min_identity:
        log_probability = (-math.inf, 0.0)
    elif exact := ladder.estimate_range(identity - _HALF_WIDTH, identity + _HALF_WIDTH):
        replicates = exact.moments.log_z - base.confirmed.sample.compute_moments(0.0).log_z
        log_probability = summarize_replicates(
            replicates, exact.log_z_error, base.confirmed.log_z_error, ENTROPY_ERROR_FLOOR
        )
    if identity <= family.min_identity:
        entropy = base.result.entropy, base.result.entropy_error
    elif within := ladder.estimate_range(identity - _HALF_WIDTH, math.inf):
        replicates = within.moments.log_z + within.moments.energy
        entropy = summarize_replicates(replicates, within.log_z_error, ENTROPY_ERROR_FLOOR)
    return (*log_probability, *entropy)
