"""Selection of the columns of an alignment that are a model's sites."""

import re
from collections import Counter
from itertools import compress
from operator import eq, itemgetter
from string import ascii_lowercase, ascii_uppercase

import numpy as np

from entropy_core.io.alignments.sequence_files import Record
from entropy_core.potts.letters import GAPS, map_bytes
from entropy_core.potts.model import ModelMetadata, PottsModel

_REGION_PATTERN = re.compile(r"\S*/([0-9]{1,9})-[0-9]+")
_END_WINDOW = 12
_FINAL_STOP_MARK = re.compile(r"\*(?=[-.]*$)")
_INSERTION_DELETION = str.maketrans("", "", ascii_lowercase)


def select_model_columns(records: list[Record], match_columns: list[bool] | None, model: PottsModel) -> list[str]:
    """Return each row at the model's length, or unchanged if no rule gives it that length."""
    length, rows = model.length, [row for _, row in records]
    if all(len(row) == length for row in rows):
        return rows
    rows = remove_stop_marks(rows, model.alphabet)
    if (fitted_rows := _select_fitted_columns(rows, match_columns, model)) is not None:
        return fitted_rows
    insertion_letters = "".join(letter for letter in ascii_lowercase if letter not in model.alphabet)
    if match_columns is None or sum(match_columns) != length:
        match_columns = _infer_match_columns(rows, insertion_letters, length)
    if match_columns is not None:
        return ["".join(compress(row, match_columns)) for row in rows]
    # A dot pads an insertion in A2M, but is the gap itself in some A3M files.
    deletions = [str.maketrans("", "", insertion_letters + dot) for dot in (".", "")]
    if (focus_rows := _select_focus_columns(records, model.metadata)) is not None:
        return focus_rows

    def select_columns(name: str, row: str) -> str:
        for deletion in deletions:
            if len(match_letters := row.translate(deletion)) == length:
                return match_letters
        if len(uncommented_row := row.strip("#")) == length:  # a line of # signs was a comment, not a frameshift
            return uncommented_row
        indices = locate_positions(name, row, model.metadata)
        return "".join([row[index] for index in indices]) if indices else row

    return [
        row if len(row) == length else select_columns(name, row) for (name, _), row in zip(records, rows, strict=True)
    ]


def remove_insert_columns(
    rows: list[str], match_columns: list[bool] | None, alphabet: str, length: int = 0
) -> list[str]:
    """Remove what the file marks as insertions, so that most rows have `length`, or by default any one length."""
    if match_columns:
        return ["".join(compress(row, match_columns)) for row in rows]
    insertion_letters = "".join(letter for letter in ascii_lowercase if letter not in alphabet)
    if not insertion_letters or all(row == row.upper() for row in rows) or all(row == row.lower() for row in rows):
        return rows
    # A2M, A3M with dots as gaps, and A2M that is padded with dashes. The first that aligns most rows is used.
    deletions = [str.maketrans("", "", insertion_letters + dot) for dot in (".", "")]
    readings = [[row.translate(deletion) for row in rows] for deletion in deletions]
    if len(set(map(len, rows))) == 1:
        has_insertion, has_match = (
            map_bytes(rows, bytes(chr(byte) in letters for byte in range(256))).any(axis=0)
            for letters in (insertion_letters, ascii_uppercase)
        )
        columns = np.ravel(has_match | ~has_insertion).tolist()
        readings.append(["".join(compress(row, columns)) for row in rows])
    length_counts = [Counter(map(len, reading)) for reading in readings]
    return readings[np.argmax([counts[length] if length else max(counts.values()) for counts in length_counts])]


def remove_stop_marks(rows: list[str], alphabet: str) -> list[str]:
    """Remove the `*` that ends a translated sequence, or make it a gap if the aligner gave it a column."""
    if "*" in alphabet or not any("*" in row for row in rows):
        return rows
    padded = [_FINAL_STOP_MARK.sub(GAPS[0], row) for row in rows]
    return min([row.removesuffix("*") for row in rows], padded, key=_count_irregular_rows)


def _count_irregular_rows(rows: list[str]) -> int:
    """Count the rows that keep a final stop mark, or whose length without insertions is not the most common one."""
    lengths = Counter(len(row.translate(_INSERTION_DELETION)) for row in rows if not _FINAL_STOP_MARK.search(row))
    return len(rows) - max(lengths.values(), default=0)


def _select_fitted_columns(rows: list[str], match_columns: list[bool] | None, model: PottsModel) -> list[str] | None:
    """In rows of the alignment that `model` was fitted to, select the columns that the fit kept."""
    columns, column_count = model.metadata.columns, model.metadata.column_count
    if not columns:
        return None
    if any(len(row) != column_count for row in rows):
        rows = remove_insert_columns(rows, match_columns, model.alphabet, column_count)
    if all(len(row) != column_count for row in rows):
        return None
    get_letters = itemgetter(*(column - 1 for column in columns))
    return ["".join(get_letters(row)) if len(row) == column_count else row for row in rows]


def _infer_match_columns(rows: list[str], insertion_letters: str, length: int) -> list[bool] | None:
    """Return the mask of insertion-free columns if all rows have one width above `length`, and `length` remain."""
    widths = set(map(len, rows))
    if len(widths) > 1 or max(widths) <= length:
        return None
    columns = map_bytes(rows, bytes(chr(byte) in insertion_letters for byte in range(256))).max(axis=0) == 0
    return columns.tolist() if columns.sum() == length else None


def _select_focus_columns(records: list[Record], metadata: ModelMetadata) -> list[str] | None:
    """In an alignment with gaps, select the columns from which plmc fitted the model, as one row locates them."""
    if len(metadata.focus_sequence) < 2:
        return None
    ((width, row_count),) = Counter(len(row) for _, row in records).most_common(1)
    full_records = [record for record in records if len(record[1]) == width]
    if 2 * row_count <= len(records) or not any(gap in row for _, row in full_records for gap in GAPS):
        return None
    deletion, focus = str.maketrans("", "", GAPS + ascii_lowercase), _normalize_letters(metadata.focus_sequence)
    focus_rows = (row for _, row in full_records if _normalize_letters(row.translate(deletion)) == focus)
    if focus_row := next(focus_rows, None):
        indices = [index for index, letter in enumerate(focus_row) if letter.isupper()]
    else:
        indices = next(filter(None, (locate_positions(*record, metadata) for record in full_records[:100])), [])
    if len(indices) != len(focus):
        return None
    get_letters = itemgetter(*indices)
    return ["".join(get_letters(row)) if len(row) == width else row for _, row in records]


def locate_positions(name: str, row: str, metadata: ModelMetadata) -> list[int]:
    """Return the indices in `row` of a plmc model's stored positions, if their letters resemble its focus sequence."""
    positions = metadata.positions
    if not positions or positions[-1] == len(positions):  # consecutive from 1: the sites are the whole sequence
        return []
    region, focus = _REGION_PATTERN.match(name), _normalize_letters(metadata.focus_sequence)
    for start in (int(region[1]) if region else 1, 1, positions[0]):
        if start <= positions[0] and positions[-1] - start < len(row):
            indices = [position - start for position in positions]
            matches = np.fromiter(map(eq, _normalize_letters("".join([row[index] for index in indices])), focus), bool)
            # An insertion or deletion shifts every later site, which one of the two ends shows.
            if min(matches.mean(), matches[:_END_WINDOW].mean(), matches[-_END_WINDOW:].mean()) >= 0.5:
                return indices
    return []


def _normalize_letters(letters: str) -> str:
    return letters.upper().replace("U", "T").replace(".", "-")
