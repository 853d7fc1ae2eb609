"""The choice of the rows' weights. Reweighting should remove only similarity beyond chance."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.families.neighbors import (
    IDENTITY_THRESHOLD,
    Neighborhoods,
    compute_max_distance,
    find_distinct_rows,
    iterate_neighborhoods,
)
from entropy_core.families.rows import WeightedRows
from entropy_core.formatting import Message
from entropy_core.progress import Working, compute_result

_MAX_CHANCE_NEIGHBOR_COUNT = 0.02
_PREVIEW_ROW_COUNT = 3000
_MIN_DIVERSE_CLUSTER_COUNT = 30
"""Fewer clusters beside one large one are outliers, and are not what the family consists of."""
_MIN_GROUP_ROW_COUNT = 20
_MIN_GROUP_ROW_FRACTION = 0.01
_MAX_GROUPED_ROW_FRACTION = 0.8
_MIN_UNAFFECTED_FRACTION = 0.9
"""If M_eff is at least this fraction of the rows, the weighting hardly matters."""
_MAX_MISSING_DUPLICATE_COUNT = 30
_WEIGHTING_ADVICE = (
    "If the rows are independent samples, choose {@reweighting=False}. If similar rows are copies that should count "
    "as one, set {@clustering_seqid} to 0.8."
)


class WeightSource(StrEnum):
    IDENTITY = "identity"
    """Duplicates are dropped, and rows above an identity threshold share one weight."""
    UNIFORM = "uniform"
    COUNTS = "counts"
    WEIGHTS = "weights"


class Weighting(NamedTuple):
    """How the rows were weighted."""

    source: WeightSource = WeightSource.IDENTITY
    identity_threshold: float | None = IDENTITY_THRESHOLD
    """Rows above it form clusters. It is None if every row is a cluster of its own."""
    is_chosen_from_data: bool = False

    def describe_choice(self) -> str:
        if self.source is WeightSource.COUNTS:
            return "Weights: each row counts as many times as its count says."
        if self.source is WeightSource.WEIGHTS:
            return "Weights: as given for each row."
        if self.identity_threshold is None:
            reason = ", since even identical rows arise by chance in this alignment"
            return f"Weights: every row counts once{reason * self.is_chosen_from_data}."
        reason = ", since rows are seldom that similar by chance" * self.is_chosen_from_data
        return f"Weights: rows above {self.identity_threshold:.0%} identity share one weight{reason}."


def iterate_automatic_weighting(
    states: np.ndarray, threshold: float | None, state_count: int
) -> Working[tuple[WeightedRows, Weighting]]:
    """Reweight at the `threshold` of `choose_identity_threshold`, unless the data cannot justify the result."""
    if threshold is None:
        _require_duplicates(states, state_count)
        return WeightedRows.from_independent(states), Weighting(WeightSource.UNIFORM, None, True)
    rows = (yield from iterate_neighborhoods(states, threshold)).rows
    if rows.effective_count < _MIN_UNAFFECTED_FRACTION * len(states):
        _require_diverse_rows(states)
    return rows, Weighting(WeightSource.IDENTITY, threshold, True)


def iterate_given_weighting(
    states: np.ndarray, weights: np.ndarray, threshold: float | None
) -> Working[tuple[WeightedRows, Weighting]]:
    """Obey positive `weights`. Rows above the identity `threshold` are still held out together."""
    clusters = np.arange(len(states))
    if threshold is not None:
        neighborhoods = yield from iterate_neighborhoods(states, threshold)
        clusters = neighborhoods.rows.clusters[neighborhoods.distinct_indices]
    # M_eff sets the pseudocount and the noise. Unless a unique row counts 1, it becomes the effective sample size.
    scale = 1.0 if weights.max() == 1 else weights.sum() / (np.bincount(clusters, weights) ** 2).sum()
    return WeightedRows(states, scale * weights, clusters), Weighting(WeightSource.WEIGHTS, threshold)


def find_counts(weights: np.ndarray, are_rows_alike_by_chance: bool) -> np.ndarray | None:
    """Return the number of independent observations of each row, if that is what positive `weights` are.

    Whole numbers are. So are multiples of the smallest weight where rows recur by chance, since they are frequencies.
    """
    candidates = [weights, weights / weights.min()] if are_rows_alike_by_chance else [weights]
    return next((counts.round() for counts in candidates if np.allclose(counts, counts.round(), 1e-4, 0)), None)


def choose_identity_threshold(states: np.ndarray, state_count: int) -> float | None:
    """Return the lowest identity from 80% up that rows seldom exceed by chance, or None if duplicates arise by chance.

    Chance is judged under independent sites. Heavily copied rows would distort those frequencies, so they are first
    taken from rows that are reweighted at 80%.
    """
    length, max_distance = states.shape[1], compute_max_distance(states.shape[1], IDENTITY_THRESHOLD)
    preview = _compute_preview(states)
    reweighted, candidates = (
        preview.rows,
        [WeightedRows.from_independent(preview.rows.states[preview.distinct_indices])],
    )
    if reweighted.effective_count >= _MIN_DIVERSE_CLUSTER_COUNT:
        candidates.insert(0, reweighted)
    for rows in candidates:
        chance_counts = (len(states) - 1) * compute_distance_distribution(rows, state_count).cumsum()
        if chance_counts[max_distance] <= _MAX_CHANCE_NEIGHBOR_COUNT:
            return IDENTITY_THRESHOLD
    chance_distance = int((chance_counts > _MAX_CHANCE_NEIGHBOR_COUNT).argmax())
    return (length - chance_distance) / length if chance_distance else None


def compute_distance_distribution(rows: WeightedRows, state_count: int) -> np.ndarray:
    """Return the probability of each Hamming distance between two rows that are drawn from the profile of `rows`."""
    probabilities = np.ones(1)
    for match_probability in (rows.compute_profile(state_count) ** 2).sum(axis=1):
        probabilities = np.convolve(probabilities, [match_probability, 1 - match_probability])
    return probabilities


def _compute_preview(states: np.ndarray) -> Neighborhoods:
    """Return the neighbourhoods at 80% identity among some random rows."""
    rows = states[np.random.default_rng(0).permutation(len(states))[:_PREVIEW_ROW_COUNT]]
    return compute_result(iterate_neighborhoods(rows, IDENTITY_THRESHOLD))


def _require_diverse_rows(states: np.ndarray) -> None:
    """A few large groups of similar rows may be the family's subfamilies, or copies of a few of its members."""
    preview = _compute_preview(states)
    sizes = np.bincount(preview.components[preview.distinct_indices])
    group_sizes = sizes[sizes >= max(_MIN_GROUP_ROW_COUNT, _MIN_GROUP_ROW_FRACTION * sizes.sum())]
    if (fraction := group_sizes.sum() / sizes.sum()) > _MAX_GROUPED_ROW_FRACTION:
        message = Message(
            "The weighting decides this family's entropy, and the alignment cannot tell which weighting is right: "
            "{fraction:.0%} of its rows lie in {groups} of rows above {threshold:.0%} identity. " + _WEIGHTING_ADVICE,
            fraction=fraction,
            groups=f"{len(group_sizes)} groups" if len(group_sizes) > 1 else "one group",
            threshold=IDENTITY_THRESHOLD,
        )
        raise InputError(message, "reweighting")


def _require_duplicates(states: np.ndarray, state_count: int) -> None:
    """Without the counts of its common sequences, such an alignment would seem far more diverse than it is."""
    match_probability = compute_distance_distribution(WeightedRows.from_independent(states), state_count)[0]
    expected_count = match_probability * len(states) * (len(states) - 1) / 2
    if expected_count > _MAX_MISSING_DUPLICATE_COUNT and len(find_distinct_rows(states)[0]) == len(states):
        message = Message(
            "The alignment has no identical rows, although about {count:,.0f} identical pairs would arise by chance. "
            "Its duplicates seem to have been removed, which raises the entropy. Give the counts as {@weights}, or "
            "choose {@reweighting=False} to count every row once.",
            count=expected_count,
        )
        raise InputError(message, "weights")
