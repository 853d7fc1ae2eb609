"""Reading of alignments and targets, encoded as the state indices of a model."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple, Self, TypeVar

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.alignments.columns import select_model_columns
from entropy_core.io.alignments.letter_order import infer_letter_order
from entropy_core.io.alignments.letters import GAPS, map_bytes, map_letters_to_states, recode_states
from entropy_core.io.alignments.sequence_files import (
    ParsedSequences,
    Record,
    iterate_bounded_lines,
    join_wrapped_lines,
    parse_sequences,
)
from entropy_core.io.files import format_excerpt, open_text, strip_suffixes
from entropy_core.potts.model import PottsModel

Parsed = TypeVar("Parsed")
_UNKNOWN_STATE = 255
_PREVIEW_ROW_COUNT = 1000
_MAX_TARGET_CONTEXT_LETTERS = 5_000_000
_PATH_PATTERN = re.compile(r"[/\\]|\.(fasta|fas?|f[an]a|afa|a[23]m|aln|sto|stk|seq|txt|gz|FASTA|TXT)$")


class SkippedRow(NamedTuple):
    """An alignment row that has a letter outside the model's alphabet, or another length."""

    row: int
    """Zero-based index among all the rows of the file."""
    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Alignment:
    """An alignment encoded in a model's alphabet, as `read_alignment` returns it.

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
    filled_states : numpy.ndarray or None
        For a model with no gap state, the rows that were skipped only for gaps, with the column's most frequent
        state in each gap. They serve as initial states.
    """

    states: np.ndarray = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    skipped_rows: tuple[SkippedRow, ...] = ()
    alphabet: str = ""
    filled_states: np.ndarray | None = field(default=None, repr=False)

    @property
    def skipped(self) -> int:
        """The number of rows skipped for an unknown letter or another length."""
        return len(self.skipped_rows)

    @property
    def initial_states(self) -> np.ndarray:
        """The valid rows, followed by those whose gaps were filled."""
        return self.states if self.filled_states is None else np.concatenate([self.states, self.filled_states])

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that count the rows that were skipped or filled."""
        return self.describe_rows("alignment")

    def describe_rows(self, role: str) -> tuple[str, ...]:
        filled_count = 0 if self.filled_states is None else len(self.filled_states)
        length_count = sum(row.reason.startswith("length") for row in self.skipped_rows)
        count_by_template = {
            "Skipped {} for letters that the model lacks.": self.skipped - filled_count - length_count,
            "Skipped {} whose length differs from the model's.": length_count,
            "The model has no gap state, so {} serve as initial states with their gaps filled.": filled_count,
        }
        return tuple(text.format(f"{count:,} {role} sequences") for text, count in count_by_template.items() if count)

    def recode(self, alphabet: str) -> Self:
        """Return the same sequences, encoded in another order of the alphabet."""
        filled = None if self.filled_states is None else recode_states(self.filled_states, self.alphabet, alphabet)
        states = recode_states(self.states, self.alphabet, alphabet)
        return replace(self, states=states, filled_states=filled, alphabet=alphabet)

    def __repr__(self) -> str:
        return f"Alignment({len(self.states):,} sequences of {self.states.shape[1]} sites, {self.skipped:,} skipped)"


@dataclass(frozen=True, eq=False)
class Target:
    """A target sequence encoded in a model's alphabet, as `read_target` returns it.

    Attributes
    ----------
    name : str
        The header or, if there is none, the file's name or "target".
    states : numpy.ndarray
        (L,) uint8 state indices.
    sequence : str
        The same states as letters of the model's alphabet.
    alphabet : str
        The letter of each state index.
    """

    name: str
    states: np.ndarray = field(repr=False)
    sequence: str
    alphabet: str = ""

    def recode(self, alphabet: str) -> Self:
        """Return the same sequence, encoded in another order of the alphabet."""
        return replace(self, states=recode_states(self.states, self.alphabet, alphabet), alphabet=alphabet)


def read_alignment(path: str | Path, model: PottsModel) -> Alignment:
    """Read an alignment, and encode it in a model's alphabet.

    Parameters
    ----------
    path : str or Path
        FASTA, A2M, A3M, Stockholm, Clustal or one sequence per line, plain or gzipped. The content decides.
    model : PottsModel
        Defines the alphabet and the length. Insertions are removed from longer rows. If the model's file stores no
        letter order, the sequences decide it, and a warning says so if they cannot.

    Returns
    -------
    Alignment
        Rows with an unknown letter, and a minority of another length, are omitted and listed in `skipped_rows`.

    Raises
    ------
    InputError
        If the file is unreadable or malformed, half of the rows have another length, or no row is valid.
    """
    alignment = load_alignment(path, model)
    return alignment.recode(_select_alphabet(model, alignment.initial_states))


def load_alignment(path: str | Path, model: PottsModel) -> Alignment:
    """Like `read_alignment`, but encode in `model.alphabet` even if its order is only assumed."""
    with open_text(path) as text:
        sequences = join_wrapped_lines(parse_sequences(iterate_bounded_lines(text)), model.length, strip_suffixes(path))
        records = collect_records(sequences, model)
        rows = select_model_columns(records, sequences.match_columns, model)
        return build_alignment([name for name, _ in records], rows, model.alphabet, model.length)


def collect_records(sequences: ParsedSequences, model: PottsModel) -> list[Record]:
    """Return all records, but reject at once a file whose first rows cannot have the model's length."""
    records = list(islice(sequences.records, _PREVIEW_ROW_COUNT))
    # Rows that are too short can never fit. Without insertions, gaps or stored positions, nor can longer ones.
    has_other_columns = sequences.match_columns or model.metadata.positions
    if len(records) == _PREVIEW_ROW_COUNT and all(
        len(row) < model.length
        or (len(row) > model.length and not has_other_columns and row.isalpha() and row.isupper())
        for _, row in records
    ):
        raise _create_length_error(0, [records[0][0]], [records[0][1]], model.length)
    return [*records, *sequences.records]


def build_alignment(names: list[str], rows: list[str], alphabet: str, length: int) -> Alignment:
    """Encode `rows`, whose insertions have been removed. At least one must be usable."""
    states, skip_reasons = encode_rows(names, rows, alphabet, length)
    filled_states = None
    if skip_reasons and not set(GAPS) & set(alphabet):
        filled_states = _fill_gaps([rows[index] for index in skip_reasons], states, alphabet)
    if not len(states) and filled_states is None:
        raise InputError(f"No sequence matches the model's alphabet {alphabet}. The first: {skip_reasons[0]}.")
    valid_names = tuple(name for index, name in enumerate(names) if index not in skip_reasons)
    skipped_rows = tuple(SkippedRow(index, names[index], reason) for index, reason in sorted(skip_reasons.items()))
    return Alignment(states, valid_names, skipped_rows, alphabet, filled_states)


def encode_rows(names: list[str], rows: list[str], alphabet: str, length: int) -> tuple[np.ndarray, dict[int, str]]:
    """Return the states of the valid `rows`, and the reason for skipping each other row, by index."""
    if not rows:
        raise InputError("There are no sequences.")
    misfit_indices = [index for index, row in enumerate(rows) if len(row) != length]
    if 2 * len(misfit_indices) >= len(rows):
        raise _create_length_error(misfit_indices[0], names, rows, length)
    states = _encode_letters([row if len(row) == length else "\0" * length for row in rows], alphabet)
    is_valid = states.max(axis=1) != _UNKNOWN_STATE
    skip_reasons = {
        index: _describe_unknown_letter(rows[index], states[index])
        if len(rows[index]) == length
        else f"length {len(rows[index])}, but the model has {length} sites"
        for index in np.flatnonzero(~is_valid).tolist()
    }
    return states[is_valid], skip_reasons


def read_target(source: str | Path, model: PottsModel) -> Target:
    """Read a target sequence, and encode it in a model's alphabet.

    Parameters
    ----------
    source : str or Path
        A sequence file, of which the first sequence is used, or the sequence itself.
    model : PottsModel
        Defines the alphabet and the length.

    Returns
    -------
    Target

    Raises
    ------
    InputError
        If the file is unreadable, or the sequence has the wrong length or an unknown letter.
    """
    target = load_target(source, model)
    return target.recode(_select_alphabet(model, target.states[None]))


def load_target(source: str | Path, model: PottsModel) -> Target:
    """Like `read_target`, but encode in `model.alphabet` even if its order is only assumed."""
    return parse_file_or_text(source, model, _parse_first_sequence, "target")


def parse_file_or_text(
    source: str | Path, model: PottsModel, parse: Callable[[Iterable[str], str, PottsModel], Parsed], name: str
) -> Parsed:
    """Call `parse(lines, default_name, model)` on the file `source` or, if it is not a path, on `source` itself.

    `default_name` is the file's name without suffixes, or `name` for text.
    """
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (pathlib raises on long names)
        is_text = "\n" in source or source.lstrip()[:1] in (">", "")
        if is_text or not _PATH_PATTERN.search(source):
            try:
                return parse(_iterate_lines(source), name, model)
            except InputError as error:
                if is_text or len(source.strip()) == model.length:
                    raise
                raise InputError(
                    f"The file {format_excerpt(source)} does not exist. Read as a sequence: {error}"
                ) from None
    with open_text(source) as text:
        return parse(iterate_bounded_lines(text), strip_suffixes(source), model)


def _iterate_lines(text: str) -> Iterable[str]:
    return iterate_bounded_lines(io.StringIO(text.removeprefix("\ufeff"), newline=None))


def parse_target(text: str, model: PottsModel) -> Target:
    """Parse the first sequence in `text`, with or without a header. `text` is never interpreted as a path."""
    return _parse_first_sequence(_iterate_lines(text), "target", model)


def _parse_first_sequence(text: Iterable[str], default_name: str, model: PottsModel) -> Target:
    sequences = join_wrapped_lines(parse_sequences(text), model.length, default_name)
    name, raw_sequence = next(sequences.records, (default_name, ""))
    records = [(name if sequences.has_headers else default_name, raw_sequence)]
    if len(raw_sequence) > model.length:
        # Rows of equal width jointly determine which columns are insertions.
        for record in islice(sequences.records, _MAX_TARGET_CONTEXT_LETTERS // len(raw_sequence)):
            if len(record[1]) != len(raw_sequence):
                del records[1:]
                break
            records.append(record)
    names, rows = [name for name, _ in records], select_model_columns(records, sequences.match_columns, model)
    misfit_indices = [index for index, row in enumerate(rows) if len(row) != model.length]
    if misfit_indices[:1] == [0] or 2 * len(misfit_indices) >= len(rows):
        raise _create_length_error(misfit_indices[0], names, rows, model.length)
    states = _encode_letters(rows[:1], model.alphabet)[0].copy()
    if _UNKNOWN_STATE in states:
        raise InputError(
            f"The sequence {format_excerpt(names[0])} has an {_describe_unknown_letter(rows[0], states)}. "
            f"The model's alphabet is {model.alphabet}."
        )
    return Target(names[0] or default_name, states, model.decode(states), model.alphabet)


def _select_alphabet(model: PottsModel, states: np.ndarray) -> str:
    model = infer_letter_order(model, states)
    if model.metadata.is_order_assumed:
        message = f"The letter order {model.alphabet} is only assumed. Pass the order as read_model's alphabet."
        warnings.warn(message, stacklevel=3)
    return model.alphabet


def _create_length_error(index: int, names: list[str], rows: list[str], length: int) -> InputError:
    row = rows[index]
    match_count = len(row.translate(str.maketrans("", "", ascii_lowercase + ".")))
    return InputError(
        f"Sequence {index + 1} ({format_excerpt(names[index])}) has length {len(row)}"
        + (f" ({match_count} without insertions)" if 0 < match_count < len(row) else "")
        + f", but the model has {length} sites."
    )


def _fill_gaps(skipped_rows: list[str], valid_states: np.ndarray, alphabet: str) -> np.ndarray | None:
    """Return the rows whose only unknown letters are gaps, with each column's most frequent state in their gaps."""
    gap_state, length = len(alphabet), valid_states.shape[1]
    if not (rows := [row for row in skipped_rows if len(row) == length]):
        return None
    states = _encode_letters(rows, alphabet + GAPS[0])
    states = states[states.max(axis=1) == gap_state]
    consensus = [
        np.bincount(column, minlength=gap_state)[:gap_state].argmax()
        for column in np.concatenate([valid_states, states]).T
    ]
    return np.where(states == gap_state, np.array(consensus, np.uint8), states) if len(states) else None


def _encode_letters(rows: list[str], alphabet: str) -> np.ndarray:
    state_by_letter = map_letters_to_states(alphabet)
    return map_bytes(rows, bytes(state_by_letter.get(chr(byte), _UNKNOWN_STATE) for byte in range(256)))


def _describe_unknown_letter(row: str, states: np.ndarray) -> str:
    position = int(states.argmax())
    return f"unknown letter {row[position]!r} at position {position + 1}"
