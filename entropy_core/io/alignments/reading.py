"""Reading of alignments and targets, encoded as the state indices of a model."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Self, TypeAlias, TypeVar

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.alignments.alignment import (
    UNKNOWN_STATE,
    Alignment,
    build_alignment,
    create_length_error,
    describe_unknown_letter,
    encode_letters,
)
from entropy_core.io.alignments.columns import locate_positions, select_model_columns
from entropy_core.io.alignments.detection import parse_alignment
from entropy_core.io.alignments.profile_alignment import align_wild_type
from entropy_core.io.alignments.sequence_files import (
    ParsedSequences,
    Record,
    iterate_bounded_lines,
    join_wrapped_lines,
    parse_sequences,
    translate_integer_states,
)
from entropy_core.io.alignments.wild_type import WildType
from entropy_core.io.files import format_excerpt, open_text, strip_suffixes
from entropy_core.potts.letter_order import infer_letter_order
from entropy_core.potts.letters import map_letters_to_states, recode_states
from entropy_core.potts.model import PottsModel

RecordConverter: TypeAlias = Callable[[Record], Record]
Parsed = TypeVar("Parsed")
_PREVIEW_ROW_COUNT = 1000
_MAX_TARGET_CONTEXT_LETTERS = 5_000_000
_UNALIGNED_PATTERN = re.compile(r"[A-Za-z]+\*?")
_SEQUENCE_PATTERN = re.compile(r"[A-Z]{30,}")  # too long to be a misspelled file name
_PATH_PATTERN = re.compile(r"[/\\]|\.(fasta|fas?|f[an]a|afa|a[23]m|aln|sto|stk|seq|txt|gz|FASTA|TXT)$")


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
    wild_type : WildType or None
        If the sequence was a full-length wild type, its `sequence` and the residue of each site, `positions`.
    """

    name: str
    states: np.ndarray = field(repr=False)
    sequence: str
    alphabet: str = ""
    wild_type: WildType | None = field(default=None, repr=False)

    def recode(self, alphabet: str) -> Self:
        """Return the same sequence, encoded in another order of the alphabet."""
        return replace(self, states=recode_states(self.states, self.alphabet, alphabet), alphabet=alphabet)


def read_alignment(path: str | Path, model: PottsModel | None = None, *, alphabet: str | None = None) -> Alignment:
    """Read an alignment, and encode it in its own alphabet or in a model's.

    Parameters
    ----------
    path : str or Path
        FASTA, A2M, A3M, Stockholm, Clustal, one sequence per line or a matrix of integer states, plain or gzipped. The
        content decides.
    model : PottsModel, optional
        Defines the alphabet and the length. Insertions are removed from longer rows. If the model's file stores no
        letter order, the sequences decide it, and a warning says so if they cannot. Without a model, insert columns are
        removed, and the counts or weights in the file are read.
    alphabet : str, optional
        Without a model: "protein", "rna", "dna" or the letters. By default it is detected.

    Returns
    -------
    Alignment
        Rows with an unknown letter, and a minority of another length, are omitted and listed in `skipped_rows`.

    Raises
    ------
    InputError
        If the file is unreadable or malformed, half of the rows have another length, or no row is valid.
    """
    if model is None:
        with open_text(path) as text:
            return parse_alignment(iterate_bounded_lines(text), alphabet)
    if alphabet is not None:
        raise InputError("Give either a model or an alphabet, since a model has its own.")
    alignment = load_alignment(path, model)
    return alignment.recode(_select_alphabet(model, alignment.initial_states))


def load_alignment(path: str | Path, model: PottsModel) -> Alignment:
    """Like `read_alignment`, but encode in `model.alphabet` even if its order is only assumed."""
    with open_text(path) as text:
        sequences = parse_for_model(iterate_bounded_lines(text), strip_suffixes(path), model)
        records = collect_records(sequences, model)
        rows = select_model_columns(records, sequences.match_columns, model)
        return build_alignment([name for name, _ in records], rows, model.alphabet, model.length)


def parse_for_model(
    lines: Iterable[str], default_name: str, model: PottsModel, convert_record: RecordConverter | None = None
) -> ParsedSequences:
    """Parse `lines`, with integer states as the model's letters, and a wrapped sequence without a header as one."""
    sequences = translate_integer_states(parse_sequences(lines), model.alphabet)
    if convert_record:
        sequences = sequences._replace(records=map(convert_record, sequences.records))
    return join_wrapped_lines(sequences, model.length, default_name)


def collect_records(sequences: ParsedSequences, model: PottsModel) -> list[Record]:
    """Return all records, but reject at once a file whose first rows cannot have the model's length."""
    records = list(islice(sequences.records, _PREVIEW_ROW_COUNT))
    # Rows that are too short can never fit. Without insertions, gaps or stored positions, nor can longer ones.
    has_other_columns = sequences.match_columns or model.metadata.positions or model.metadata.columns
    if len(records) == _PREVIEW_ROW_COUNT and all(
        len(row) < model.length
        or (len(row) > model.length and not has_other_columns and row.isalpha() and row.isupper())
        for _, row in records
    ):
        raise create_length_error(0, [records[0][0]], [records[0][1]], model.length)
    return [*records, *sequences.records]


def read_target(source: str | Path, model: PottsModel) -> Target:
    """Read a target sequence, and encode it in a model's alphabet.

    Parameters
    ----------
    source : str or Path
        A sequence file, of which the first sequence is used, or the sequence itself. One that has no gaps and
        another length than the model is a full-length wild type, and is aligned to the sites.
    model : PottsModel
        Defines the alphabet and the length.

    Returns
    -------
    Target

    Raises
    ------
    InputError
        If the file is unreadable, or the sequence has an unknown letter at a site, or has another length and does not
        belong to the model's family.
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
                if is_text or len(source.strip()) == model.length or _SEQUENCE_PATTERN.fullmatch(source):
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
    sequences = parse_for_model(text, default_name, model)
    name, raw_sequence = next(sequences.records, (default_name, ""))
    name = name if sequences.has_headers else default_name
    records = [(name, raw_sequence)]
    if len(raw_sequence) > model.length:
        records += islice(sequences.records, _MAX_TARGET_CONTEXT_LETTERS // len(raw_sequence))
    # Rows of equal width jointly determine which columns are insertions.
    context = records if all(len(row) == len(raw_sequence) for _, row in records) else records[:1]
    names, rows = [name for name, _ in context], select_model_columns(context, sequences.match_columns, model)
    misfit_indices = [index for index, row in enumerate(rows) if len(row) != model.length]
    wild_type, is_full_length = None, len(raw_sequence) != model.length and _UNALIGNED_PATTERN.fullmatch(raw_sequence)
    if misfit_indices[:1] == [0] and is_full_length:
        try:
            sequence = raw_sequence if sequences.has_headers else _join_wild_type_lines([row for _, row in records])
            wild_type = align_wild_type(_normalize_residues(sequence, model), model)
        except InputError as error:
            raise InputError(f"{create_length_error(0, names, rows, model.length)} {error}") from None
    elif misfit_indices[:1] == [0] or 2 * len(misfit_indices) >= len(rows):
        raise create_length_error(misfit_indices[0], names, rows, model.length)
    elif is_full_length and (indices := locate_positions(name, raw_sequence, model.metadata)):
        wild_type = WildType(_normalize_residues(raw_sequence, model), tuple(index + 1 for index in indices))
    row = wild_type.row if wild_type else rows[0]
    states = encode_letters([row], model.alphabet)[0].copy()
    if UNKNOWN_STATE in states:
        problem = _describe_unknown_residue(wild_type, states) if wild_type else describe_unknown_letter(row, states)
        raise InputError(
            f"The sequence {format_excerpt(name)} has an {problem}. The model's alphabet is {model.alphabet}."
        )
    return Target(name or default_name, states, model.decode(states), model.alphabet, wild_type)


def _join_wild_type_lines(lines: list[str]) -> str:
    """Join headerless lines if they are one wrapped sequence, whose last line is then the only shorter one."""
    sequence, is_wrapped = "".join(lines), len(set(map(len, lines[:-1]))) == 1 and len(lines[-1]) < len(lines[0])
    if len(lines) > 1 and not (is_wrapped and _UNALIGNED_PATTERN.fullmatch(sequence)):
        raise InputError("Its lines may be one sequence or several, so start each sequence with a FASTA header.")
    return sequence


def _normalize_residues(sequence: str, model: PottsModel) -> str:
    """Remove a stop mark, and write each letter as the model's alphabet does."""
    spellings = {ord(letter): model.alphabet[state] for letter, state in map_letters_to_states(model.alphabet).items()}
    return sequence.removesuffix("*").translate(spellings)


def _describe_unknown_residue(wild_type: WildType, states: np.ndarray) -> str:
    index = int(states.argmax())
    if position := wild_type.positions[index]:
        return f"unknown letter {wild_type.row[index]!r} at position {position}"
    return f"aligned gap after residue {int(wild_type.site_numbers[index])}, and the model has no state for gaps"


def _select_alphabet(model: PottsModel, states: np.ndarray) -> str:
    model = infer_letter_order(model, states)
    if model.metadata.is_order_assumed:
        message = f"The letter order {model.alphabet} is only assumed. Pass the order as read_model's alphabet."
        warnings.warn(message, stacklevel=3)
    return model.alphabet
