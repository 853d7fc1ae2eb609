"""Selection of the columns of an alignment that are a model's sites."""

import re
from collections import Counter
from itertools import compress
from operator import eq, itemgetter
from string import ascii_lowercase

import numpy as np

from entropy_core.io.alignments.letters import GAPS, map_bytes
from entropy_core.io.alignments.sequence_files import Record
from entropy_core.potts.model import ModelMetadata, PottsModel

_REGION_PATTERN = re.compile(r"\S*/([0-9]{1,9})-[0-9]+")
_END_WINDOW = 12


def select_model_columns(records: list[Record], match_columns: list[bool] | None, model: PottsModel) -> list[str]:
    """Return each row at the model's length, or unchanged if no rule gives it that length."""
    length, rows = model.length, [row for _, row in records]
    if all(len(row) == length for row in rows):
        return rows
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
        indices = _locate_positions(name, row, model.metadata)
        return "".join([row[index] for index in indices]) if indices else row

    return [row if len(row) == length else select_columns(name, row) for name, row in records]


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
        indices = next(filter(None, (_locate_positions(*record, metadata) for record in full_records[:100])), [])
    if len(indices) != len(focus):
        return None
    get_letters = itemgetter(*indices)
    return ["".join(get_letters(row)) if len(row) == width else row for _, row in records]


def _locate_positions(name: str, row: str, metadata: ModelMetadata) -> list[int]:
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
