"""The columns and rows whose gaps are artefacts of the search and of the aligner, and do not describe the family."""

from typing import NamedTuple

import numpy as np

MAX_GAP_FRACTION = 0.5
MIN_COVERAGE = 0.75
"""Of the kept columns, from a row's first letter to its last."""
_MAX_SCATTERED_GAP_FRACTION = 0.99
_MIN_GAP_RUN_CORRELATION = 0.3
"""Between adjacent columns. It is 0.45 to 0.8 in real families, and about 0 for a letter."""
_MIN_RELATIVE_LETTER_FREQUENCY = 0.05
"""Of 1/q, in the median column. Copied rows can lower it to 0.2 for a letter, and it is 0 where gaps are confined."""


class GapArtifacts(NamedTuple):
    """Masks of the columns and rows to leave out."""

    is_gap_column: np.ndarray
    is_padded: np.ndarray
    is_fragment: np.ndarray


def find_gap_artifacts(
    has_letter: np.ndarray,
    state_count: int,
    chain_lengths: tuple[int, ...],
    keep_gap_columns: bool,
    keep_fragments: bool,
) -> GapArtifacts:
    """Find the padded rows, then the fragments, and then the columns in which most other rows have a gap."""
    is_padded, is_fragment = np.zeros((2, len(has_letter)), bool)
    if len(chain_lengths) > 1 and not keep_fragments:
        chains = np.split(has_letter, np.cumsum(chain_lengths)[:-1], axis=1)
        is_padded = ~np.all([chain.any(axis=1) for chain in chains], axis=0)
    if is_padded.all():
        return GapArtifacts(np.zeros(has_letter.shape[1], bool), is_padded, is_fragment)
    are_gaps_scattered = _are_gaps_scattered(has_letter[~is_padded], state_count)
    if not (keep_fragments or are_gaps_scattered):
        # Where most rows are fragments, even the family's own columns are mostly gaps.
        occupancies = has_letter[~is_padded].mean(axis=0)
        core = has_letter[:, occupancies >= (1 - MAX_GAP_FRACTION) * occupancies.max()]
        end_gap_counts = core.argmax(axis=1) + core[:, ::-1].argmax(axis=1)
        is_fragment = ~is_padded & (~core.any(axis=1) | (end_gap_counts > (1 - MIN_COVERAGE) * core.shape[1]))
    complete_rows = has_letter[~(is_padded | is_fragment)]
    max_gap_fraction = _MAX_SCATTERED_GAP_FRACTION if are_gaps_scattered else MAX_GAP_FRACTION
    is_gap_column = complete_rows.sum(axis=0) < (1 - max_gap_fraction) * len(complete_rows)
    return GapArtifacts(is_gap_column & (not keep_gap_columns), is_padded, is_fragment)


def _are_gaps_scattered(has_letter: np.ndarray, state_count: int) -> bool:
    """Return whether the gap behaves like any other letter, as in sequences that were drawn from a generic model.

    Gaps from an aligner come in runs, or are confined to some of the columns.
    """
    occupancies = has_letter.mean(axis=0)
    gap_fractions = 1 - occupancies[occupancies >= 1 - MAX_GAP_FRACTION]
    if not len(gap_fractions) or np.median(gap_fractions) < _MIN_RELATIVE_LETTER_FREQUENCY / state_count:
        return False
    covariances = (has_letter[:, 1:] & has_letter[:, :-1]).mean(axis=0) - occupancies[1:] * occupancies[:-1]
    deviations = np.sqrt(occupancies * (1 - occupancies))
    return bool(covariances.sum() < _MIN_GAP_RUN_CORRELATION * deviations[1:] @ deviations[:-1])
