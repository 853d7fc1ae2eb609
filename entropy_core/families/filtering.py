"""The part of an alignment that a fit uses, and the sentences that report what was left out."""

from dataclasses import dataclass

import numpy as np

from entropy_core.errors import InputError
from entropy_core.families.gaps import MIN_COVERAGE, GapArtifacts, find_gap_artifacts
from entropy_core.families.settings import FitSettings
from entropy_core.formatting import Message, join_text
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.potts.letters import map_letters_to_states

MAX_ROWS = 1_000_000
_LISTED_RANGE_COUNT = 12


@dataclass(frozen=True, eq=False)
class FilteredAlignment:
    states: np.ndarray
    is_unknown: np.ndarray
    """Where `states` holds a placeholder for an unknown letter."""
    weights: np.ndarray | None
    """Positive, if the file or the user gave any."""
    alphabet: str
    is_column_kept: np.ndarray
    notes: tuple[str, ...]


def filter_alignment(alignment: Alignment, settings: FitSettings) -> FilteredAlignment:
    """Leave out what does not describe the family. With a Pearson target, only invalid rows are, as in adabmDCA."""
    is_default = settings.target is None
    states, indices = alignment.states, alignment.valid_indices
    is_unknown = np.zeros(states.shape, bool)
    if is_default and (incomplete := alignment.incomplete_rows):
        order = np.argsort(indices := np.concatenate([indices, incomplete.indices]))
        states, indices = np.concatenate([states, incomplete.states])[order], indices[order]
        is_unknown = np.concatenate([is_unknown, incomplete.is_unknown])[order]
    if len(states) > MAX_ROWS:
        raise InputError(f"The alignment has {len(states):,} sequences, and the limit is {MAX_ROWS:,}.", "alignment")
    gap_state = map_letters_to_states(alignment.alphabet).get("-", len(alignment.alphabet))
    artifacts = find_gap_artifacts(
        states != gap_state,
        len(alignment.alphabet),
        alignment.chain_lengths,
        keep_gap_columns=settings.keep_gap_columns or not is_default,
        keep_fragments=settings.keep_fragments or not is_default,
    )
    weights = None if alignment.weights is None else alignment.weights[indices]
    is_row_kept = ~(artifacts.is_padded | artifacts.is_fragment) & (True if weights is None else weights > 0)
    kept = np.ix_(is_row_kept, ~artifacts.is_gap_column)
    notes = _describe_omissions(alignment, len(states), artifacts, int(is_unknown[kept].any(axis=1).sum()))
    _require_variation(states[kept], notes)
    weights = None if weights is None else weights[is_row_kept]
    return FilteredAlignment(
        states[kept], is_unknown[kept], weights, alignment.alphabet, ~artifacts.is_gap_column, notes
    )


def _describe_omissions(
    alignment: Alignment, usable_count: int, artifacts: GapArtifacts, filled_count: int
) -> tuple[str, ...]:
    unknown_count = len(alignment.states) + alignment.skipped - usable_count - alignment.misaligned_count
    count_by_template = {
        "Left out {count:,} of {column_count:,} columns for being mostly gaps: {columns}. "
        "To keep them, use {@keep_gap_columns}.": artifacts.is_gap_column.sum(),
        "Left out {count:,} fragment{s}, spanning less than {coverage:.0%} of the columns. "
        "To keep fragments, use {@keep_fragments}.": artifacts.is_fragment.sum(),
        "Left out {count:,} unpaired row{s}, padded with gaps in place of a chain. "
        "To keep such rows, use {@keep_fragments}.": artifacts.is_padded.sum(),
        "Left out {count:,} sequence{s} of another length.": alignment.misaligned_count,
        "Left out {count:,} sequence{s} with unknown letters.": unknown_count,
        "Filled in the few unknown letters of {count:,} sequence{s}.": filled_count,
    }
    values = {
        "column_count": len(artifacts.is_gap_column),
        "columns": _format_ranges(artifacts.is_gap_column),
        "coverage": MIN_COVERAGE,
    }
    counts = ((text, int(count)) for text, count in count_by_template.items() if count)
    return tuple(Message(text, count=count, s="s" * (count > 1), **values) for text, count in counts)


def _format_ranges(mask: np.ndarray) -> str:
    """Return the true positions, counted from 1, as in "1-3, 7"."""
    bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    ranges = [f"{start + 1}-{stop}" if stop - start > 1 else str(stop) for start, stop in bounds]
    return ", ".join(ranges[:_LISTED_RANGE_COUNT]) + " and others" * (len(ranges) > _LISTED_RANGE_COUNT)


def _require_variation(states: np.ndarray, notes: tuple[str, ...]) -> None:
    if not states.size:
        problem = "No sequence or column is left to fit."
    elif (states == states[0]).all():
        copies = f", repeated {len(states):,} times" if len(states) > 1 else ""
        problem = f"The alignment has only one sequence{copies}. A fit needs a family of different sequences."
    elif states.shape[1] < 2:
        problem = "The alignment has only one column. A fit needs at least 2."
    else:
        return
    raise InputError(join_text(" ", [problem, *notes]), "alignment")
