"""An alignment as state indices, and the encoding of rows of letters into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import NamedTuple, Self

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_core.potts.letters import GAPS, map_bytes, map_letters_to_states, recode_states
from entropy_core.potts.profiles import count_site_states

UNKNOWN_STATE = 255
MAX_UNKNOWN_FRACTION = 0.25
"""Of a row's letters. With more, the row serves no purpose."""


class SkippedRow(NamedTuple):
    """An alignment row that has a letter outside the alphabet, or another length."""

    row: int
    """Zero-based index among all the rows of the file."""
    name: str
    reason: str


class IncompleteRows(NamedTuple):
    """Skipped rows that are still usable, since only a few of their letters are unknown."""

    indices: np.ndarray
    """Among all the rows of the file."""
    states: np.ndarray
    """With the column's most frequent state for each unknown letter."""
    is_unknown: np.ndarray


@dataclass(frozen=True, eq=False)
class Alignment:
    """An alignment encoded in an alphabet, as `read_alignment` returns it.

    Attributes
    ----------
    states : numpy.ndarray
        (n, L) uint8 state indices of the valid rows, in file order.
    names : tuple of str
        The header of each valid row.
    skipped_rows : tuple of SkippedRow
        The index, header and reason of each row that has an unknown letter or another length.
    alphabet : str
        The letter of each state index.
    incomplete_rows : IncompleteRows or None
        The skipped rows that have few unknown letters, or only gaps that the alphabet lacks. They serve for a fit and
        as initial states.
    misaligned_count : int
        The number of rows skipped for their length.
    weights : numpy.ndarray or None
        The count or weight that the file gives to each of its rows, skipped ones included. Read only without a model.
    chain_lengths : tuple of int
        The number of columns of each protein chain, if the file is a ColabFold alignment.
    """

    states: np.ndarray = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    skipped_rows: tuple[SkippedRow, ...] = ()
    alphabet: str = ""
    incomplete_rows: IncompleteRows | None = field(default=None, repr=False)
    misaligned_count: int = 0
    weights: np.ndarray | None = field(default=None, repr=False)
    chain_lengths: tuple[int, ...] = ()

    @property
    def skipped(self) -> int:
        """The number of rows skipped for an unknown letter or another length."""
        return len(self.skipped_rows)

    @property
    def valid_indices(self) -> np.ndarray:
        """The index of each row of `states` among all the rows of the file."""
        return np.delete(np.arange(len(self.states) + self.skipped), [row.row for row in self.skipped_rows])

    @property
    def initial_states(self) -> np.ndarray:
        """The valid rows, followed by the incomplete ones."""
        return np.concatenate([self.states, self.incomplete_rows.states]) if self.incomplete_rows else self.states

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that count the rows that were skipped or filled."""
        return self.describe_rows("alignment")

    def identify_initial_states(self) -> tuple[np.ndarray, list[str]]:
        """Return the index among all the rows of the file, and the header, of each row of `initial_states`."""
        indices = self.incomplete_rows.indices if self.incomplete_rows else np.empty(0, int)
        skipped_names = {row.row: row.name for row in self.skipped_rows}
        return np.append(self.valid_indices, indices), [*self.names, *(skipped_names[index] for index in indices)]

    def describe_rows(self, role: str) -> tuple[str, ...]:
        filled_count = len(self.incomplete_rows.states) if self.incomplete_rows else 0
        count_by_template = {
            "Skipped {} for letters that the model lacks.": self.skipped - filled_count - self.misaligned_count,
            "Skipped {} whose length differs from the model's.": self.misaligned_count,
            "{} serve as initial states, with the gaps or letters that the model lacks filled in.": filled_count,
        }
        return tuple(text.format(f"{count:,} {role} sequences") for text, count in count_by_template.items() if count)

    def recode(self, alphabet: str) -> Self:
        """Return the same sequences, encoded in another order of the alphabet."""
        rows = self.incomplete_rows
        rows = rows and rows._replace(states=recode_states(rows.states, self.alphabet, alphabet))
        states = recode_states(self.states, self.alphabet, alphabet)
        return replace(self, states=states, incomplete_rows=rows, alphabet=alphabet)

    def __repr__(self) -> str:
        return f"Alignment({len(self.states):,} sequences of {self.states.shape[1]} sites, {self.skipped:,} skipped)"


def build_alignment(names: list[str], rows: list[str], alphabet: str, length: int) -> Alignment:
    """Encode `rows`, whose insertions have been removed. At least one must be usable."""
    states, skip_reasons = encode_rows(names, rows, alphabet, length)
    aligned_indices = [index for index in skip_reasons if len(rows[index]) == length]
    incomplete_rows = _fill_unknown_letters(aligned_indices, rows, states, alphabet) if aligned_indices else None
    if not len(states) and not incomplete_rows:
        raise InputError(f"No sequence matches the model's alphabet {alphabet}. The first: {skip_reasons[0]}.")
    valid_names = tuple(name for index, name in enumerate(names) if index not in skip_reasons)
    skipped_rows = tuple(SkippedRow(index, names[index], reason) for index, reason in skip_reasons.items())
    return Alignment(
        states, valid_names, skipped_rows, alphabet, incomplete_rows, len(skip_reasons) - len(aligned_indices)
    )


def encode_rows(names: list[str], rows: list[str], alphabet: str, length: int) -> tuple[np.ndarray, dict[int, str]]:
    """Return the states of the valid `rows`, and the reason for skipping each other row, by index."""
    if not rows:
        raise InputError("There are no sequences.")
    misfit_indices = [index for index, row in enumerate(rows) if len(row) != length]
    if 2 * len(misfit_indices) >= len(rows):
        raise create_length_error(misfit_indices[0], names, rows, length)
    states = encode_letters([row if len(row) == length else "\0" * length for row in rows], alphabet)
    is_valid = states.max(axis=1) != UNKNOWN_STATE
    skip_reasons = {
        index: describe_unknown_letter(rows[index], states[index])
        if len(rows[index]) == length
        else f"length {len(rows[index])}, but the model has {length} sites"
        for index in np.flatnonzero(~is_valid).tolist()
    }
    return states[is_valid], skip_reasons


def encode_letters(rows: list[str], alphabet: str) -> np.ndarray:
    state_by_letter = map_letters_to_states(alphabet)
    return map_bytes(rows, bytes(state_by_letter.get(chr(byte), UNKNOWN_STATE) for byte in range(256)))


def describe_unknown_letter(row: str, states: np.ndarray) -> str:
    position = int(states.argmax())
    return f"unknown letter {row[position]!r} at position {position + 1}"


def create_length_error(index: int, names: list[str], rows: list[str], length: int) -> InputError:
    row = rows[index]
    match_count = len(row.translate(str.maketrans("", "", ascii_lowercase + ".")))
    return InputError(
        f"Sequence {index + 1} ({format_excerpt(names[index])}) has length {len(row)}"
        + (f" ({match_count} without insertions)" if 0 < match_count < len(row) else "")
        + f", but the model has {length} sites."
    )


def _fill_unknown_letters(
    indices: Sequence[int], rows: list[str], valid_states: np.ndarray, alphabet: str
) -> IncompleteRows | None:
    """A gap that `alphabet` lacks is filled too, and does not count toward `MAX_UNKNOWN_FRACTION`."""
    state_count = len(alphabet)
    states = encode_letters([rows[i] for i in indices], alphabet if set(GAPS) & set(alphabet) else alphabet + GAPS[0])
    is_usable = (states == UNKNOWN_STATE).mean(axis=1) <= MAX_UNKNOWN_FRACTION
    if not is_usable.any():
        return None
    states = np.minimum(states[is_usable], state_count)
    counts = count_site_states(np.concatenate([valid_states, states]), state_count + 1)
    consensus, is_unknown = counts[:, :state_count].argmax(axis=1).astype(np.uint8), states == state_count
    return IncompleteRows(np.array(indices)[is_usable], np.where(is_unknown, consensus, states), is_unknown)
