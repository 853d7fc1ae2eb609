"""Sequences to be scored. Unlike in an alignment, a row with an unknown letter retains its index."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from entropy_core.errors import InputError
from entropy_core.io.alignments.alignment import Alignment, encode_rows
from entropy_core.io.alignments.columns import select_model_columns
from entropy_core.io.alignments.reading import RecordConverter, collect_records, parse_file_or_text, parse_for_model
from entropy_core.io.alignments.sequence_files import Record
from entropy_core.potts.model import PottsModel

SequenceSource: TypeAlias = str | Path | Alignment | np.ndarray | Mapping[str, str] | Iterable[str]


class QuerySequences(NamedTuple):
    """All the query sequences, in input order."""

    names: list[str]
    states: np.ndarray
    """(n, L) uint8, for the sequences whose letters are all in the model's alphabet."""
    skip_reasons: dict[int, str]
    """Why each other sequence was skipped, by its index in `names`."""
    alphabet: str = ""
    """The letters that `states` encode. It is empty if the sequences were given as state indices."""


def read_queries(
    source: SequenceSource, model: PottsModel, convert_record: RecordConverter = lambda record: record
) -> QuerySequences:
    """Read a file, text, an `Alignment`, an array of states, strings, or a mapping of names to strings.

    `convert_record` rewrites each name and text before its columns are selected.
    """
    if isinstance(source, str | os.PathLike):
        return parse_file_or_text(source, model, partial(_parse_queries, convert_record), "sequence")
    if isinstance(source, Alignment):
        return _convert_alignment(source, model)
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        states = model.as_states(source)
        return QuerySequences([str(row) for row in range(len(states))], states, {})
    if isinstance(source, Mapping | pd.Series):
        records = [(str(name), text) for name, text in source.items()]
    else:
        records = [(text, text) for text in (source if isinstance(source, Iterable) else [source])]
    if invalid_values := [text for _, text in records if not isinstance(text, str)]:
        type_name = type(invalid_values[0]).__name__
        raise InputError(f"Sequences must be a file, strings or an array of states, not {type_name}.")
    return _encode_queries([convert_record((name, "".join(text.split()))) for name, text in records], None, model)


def concatenate_queries(parts: Iterable[QuerySequences]) -> QuerySequences:
    """Concatenate `parts`, and offset the row indices in their `skip_reasons`."""
    names: list[str] = []
    skip_reasons: dict[int, str] = {}
    states, alphabet = [], ""
    for part in parts:
        skip_reasons |= {len(names) + row: reason for row, reason in part.skip_reasons.items()}
        names += part.names
        states.append(part.states)
        alphabet = part.alphabet
    return QuerySequences(names, np.concatenate(states), skip_reasons, alphabet)


def _convert_alignment(alignment: Alignment, model: PottsModel) -> QuerySequences:
    """Restore the skipped rows of `alignment` to their original indices."""
    skipped_rows = {skipped.row: skipped for skipped in alignment.skipped_rows}
    valid_names = iter(alignment.names)
    row_count = len(alignment.names) + len(skipped_rows)
    names = [skipped_rows[row].name if row in skipped_rows else next(valid_names) for row in range(row_count)]
    skip_reasons = {row: skipped.reason for row, skipped in skipped_rows.items()}
    states = alignment.recode(model.alphabet).states
    return QuerySequences(names, model.as_states(states) if len(states) else states, skip_reasons, model.alphabet)


def _parse_queries(
    convert_record: RecordConverter, lines: Iterable[str], default_name: str, model: PottsModel
) -> QuerySequences:
    sequences = parse_for_model(lines, default_name, model, convert_record)
    return _encode_queries(collect_records(sequences, model), sequences.match_columns, model)


def _encode_queries(records: list[Record], match_columns: list[bool] | None, model: PottsModel) -> QuerySequences:
    names, rows = [name for name, _ in records], select_model_columns(records, match_columns, model)
    return QuerySequences(names, *encode_rows(names, rows, model.alphabet, model.length), model.alphabet)
