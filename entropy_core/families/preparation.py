"""A filtered alignment made ready to learn from: its unknown letters drawn, and its rows weighted."""

import math
from dataclasses import dataclass

import numpy as np

from entropy_core.errors import InputError
from entropy_core.families.filtering import MAX_ROWS, FilteredAlignment
from entropy_core.families.neighbors import IDENTITY_THRESHOLD, iterate_neighborhoods
from entropy_core.families.rows import WeightedRows
from entropy_core.families.settings import FitSettings
from entropy_core.families.unknown_letters import iterate_letter_filling
from entropy_core.families.weighting import (
    Weighting,
    WeightSource,
    choose_identity_threshold,
    find_counts,
    iterate_automatic_weighting,
    iterate_given_weighting,
)
from entropy_core.formatting import Message
from entropy_core.progress import Working

MIN_CLUSTER_COUNT = 10
_TIME_FRACTION = 0.25
_MAX_FILLING_CPU_SECONDS = 30.0
_MIN_SUBSET_ROW_COUNT = 2000
_SECONDS_PER_ROW_PAIR, _SECONDS_PER_SITE_PAIR, _SECONDS_PER_LETTER = 4e-10, 5e-10, 1e-7
"""On two typical cores, for the neighbours and the moments. They only size the work."""


@dataclass(frozen=True, eq=False)
class Family:
    rows: WeightedRows
    alphabet: str
    weighting: Weighting
    notes: tuple[str, ...]
    required_seconds: float
    """The time limit that all the rows need, if a shorter one allowed only some of them. Otherwise 0."""


def iterate_preparation(alignment: FilteredAlignment, settings: FitSettings) -> Working[Family]:
    """The result does not depend on the seed, so that fits with different seeds describe the same distribution."""
    state_count, rng = len(alignment.alphabet), np.random.default_rng(0)
    cpu_seconds = min(_TIME_FRACTION * settings.time_limit, _MAX_FILLING_CPU_SECONDS)
    states = yield from iterate_letter_filling(alignment.states, alignment.is_unknown, state_count, cpu_seconds)
    weights = alignment.weights if settings.clustering_seqid is None else None
    is_automatic = settings.reweighting and settings.clustering_seqid is None and settings.target is None
    threshold = (settings.clustering_seqid or IDENTITY_THRESHOLD) if settings.reweighting else None
    if is_automatic:
        threshold = choose_identity_threshold(states, state_count)
    counts = None if weights is None else find_counts(weights, threshold is None)
    if counts is not None:
        counts = rng.multinomial(MAX_ROWS, counts / counts.sum()) if counts.sum() > MAX_ROWS else counts.astype(int)
        states, threshold = states.repeat(counts, axis=0), None
    if counts is not None or not settings.reweighting:
        weights = None

    notes, required_seconds = list(alignment.notes), 0.0
    if (row_count := _count_rows_within_limit(states.shape, threshold is not None, settings.time_limit)) < len(states):
        required_seconds = _estimate_seconds(len(states), states.shape[1], threshold is not None) / _TIME_FRACTION
        template = "Only {count:,} random rows of {total:,} were used, since {@time_limit} allows no more."
        notes.append(Message(template, count=row_count, total=len(states)))
        subset = np.sort(rng.permutation(len(states))[:row_count])
        states, weights = states[subset], None if weights is None else weights[subset]

    if weights is not None:
        rows, weighting = yield from iterate_given_weighting(states, weights, threshold)
    elif is_automatic and counts is None:
        rows, weighting = yield from iterate_automatic_weighting(states, threshold, state_count)
    elif threshold is not None:
        rows = (yield from iterate_neighborhoods(states, threshold)).rows
        weighting = Weighting(WeightSource.IDENTITY, threshold)
    else:
        rows = WeightedRows.from_independent(states)
        weighting = Weighting(WeightSource.UNIFORM if counts is None else WeightSource.COUNTS, None)
    if settings.target is None:
        _require_clusters(rows, weighting)
    return Family(rows, alignment.alphabet, weighting, (weighting.describe_choice(), *notes), required_seconds)


def _estimate_seconds(row_count: int, length: int, has_neighbor_search: bool) -> float:
    row_seconds = length * (_SECONDS_PER_LETTER + length * _SECONDS_PER_SITE_PAIR)
    return row_count * (row_seconds + has_neighbor_search * row_count * _SECONDS_PER_ROW_PAIR)


def _count_rows_within_limit(shape: tuple[int, ...], has_neighbor_search: bool, time_limit: float) -> int:
    row_count, length = shape
    while _estimate_seconds(row_count, length, has_neighbor_search) > _TIME_FRACTION * time_limit:
        row_count = math.floor(0.9 * row_count)
    return max(row_count, _MIN_SUBSET_ROW_COUNT)


def _require_clusters(rows: WeightedRows, weighting: Weighting) -> None:
    if (count := rows.cluster_count) >= MIN_CLUSTER_COUNT:
        return
    content = f"it has {count} sequences"
    if threshold := weighting.identity_threshold:
        content = f"its {len(rows.states):,} distinct sequences form {count} cluster{'s' * (count > 1)}"
        content += f" at {threshold:.0%} identity"
    raise InputError(
        f"The alignment is too small: {content}, and at least {MIN_CLUSTER_COUNT} are needed to hold some out and "
        "detect overfitting.",
        "alignment",
    )
