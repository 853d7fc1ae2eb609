"""The columns of a table of frames, whose header may be repeated or changed by a restart."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from operator import itemgetter

import numpy as np

from entropy_core.errors import InputError
from entropy_core.estimators.angles.frames import MAX_VALUES
from entropy_core.io.files import format_excerpt
from entropy_core.io.tables.angle_headers import Declaration, Role, read_declarations
from entropy_core.io.tables.layout import TableLayout, find_plain_layout, is_number, split_line

_BATCH_SIZE, _LAYOUT_ROW_COUNT = 10_000, 100
_MAX_PREAMBLE_LINE_COUNT, _MAX_SET_COUNT = 10_000, 1000
_MAX_CELL_COUNT = 2 * MAX_VALUES
_MAX_SINGLE_PRECISION_VALUE = 400
_NEW_SET_PATTERN = re.compile(r"&|@\s*target|@\s*s\d+\s+legend", re.IGNORECASE)
_NEW_RUN_PATTERN = re.compile(r"#!\s+FIELDS|@\s*title")

NumberedLine = tuple[int, str]


@dataclass(frozen=True, eq=False)
class Column:
    declaration: Declaration
    number: int
    """Its position, from 1."""
    values: np.ndarray
    """NaN where a cell is not a number."""
    invalid_line: int | None
    """The first line at which the column has no finite number."""

    @property
    def name(self) -> str:
        return self.declaration.name or str(self.number)


def read_columns(lines: Iterable[str]) -> list[Column]:
    """Read all columns. Those of later Grace data sets follow those of the first."""
    runs_by_set: list[list[tuple[int, list[Column]]]] = []
    shared_preamble: list[str] = []
    set_index, cell_count = -1, 0
    for _, section in groupby(_number_sections(lines), key=itemgetter(0)):
        numbered_lines = map(itemgetter(1), section)
        preamble, rows = _split_preamble(numbered_lines)
        if not rows:
            continue
        is_new_set = any(map(_NEW_SET_PATTERN.match, preamble)) and not any(map(_NEW_RUN_PATTERN.match, preamble))
        set_index = set_index + 1 if is_new_set else 0
        # Grace gives the title, the axes and often the legends of all sets above the first.
        shared_preamble = shared_preamble if set_index else preamble
        layout = find_plain_layout([line for _, line in rows])
        declarations = read_declarations(shared_preamble + preamble if set_index else preamble, layout, set_index)
        rows = rows[layout.data_start_index :]
        if columns := _read_section(rows, numbered_lines, layout, declarations, _MAX_CELL_COUNT - cell_count):
            cell_count += len(columns) * columns[0].values.size
            runs_by_set += [[] for _ in range(set_index + 1 - len(runs_by_set))]
            runs_by_set[set_index].append((rows[0][0], columns))
        if set_index >= _MAX_SET_COUNT:
            raise InputError(f"The file has over {_MAX_SET_COUNT:,} data sets. Each should hold one angle.")
    if not runs_by_set:
        raise InputError("There are no frames below the header.")
    columns, *other_sets = map(concatenate_runs, filter(None, runs_by_set))
    for x_column, *y_columns in other_sets:
        if not np.array_equal(x_column.values, columns[0].values):
            raise InputError("The data sets have different times, so they are not angles of the same frames.")
        columns += [replace(column, number=len(columns) + 1 + index) for index, column in enumerate(y_columns)]
    return columns


def concatenate_runs(runs: list[tuple[int, list[Column]]]) -> list[Column]:
    """Match by name the columns of successive runs, each given with its first line. Missing values are NaN."""
    if len(runs) == 1:
        return runs[0][1]
    keyed_runs = [
        {
            (item.name, [other.name for other in columns[:index]].count(item.name)): item
            for index, item in enumerate(columns)
        }
        for _, columns in runs
    ]
    merged = []
    for number, key in enumerate(dict.fromkeys(chain.from_iterable(keyed_runs)), 1):
        declaration = next(run[key].declaration for run in keyed_runs if key in run)
        parts = [
            run.get(key) or Column(declaration, number, np.full(columns[0].values.size, np.nan, np.float32), first_line)
            for run, (first_line, columns) in zip(keyed_runs, runs, strict=True)
        ]
        if {part.declaration.role for part in parts} >= {Role.ANGLE, Role.OTHER}:
            raise InputError(f"The column {format_excerpt(key[0])} is periodic in only some of the runs.")
        invalid_line = next((part.invalid_line for part in parts if part.invalid_line), None)
        merged.append(Column(declaration, number, np.concatenate([part.values for part in parts]), invalid_line))
    return merged


def _is_comment(line: str) -> bool:
    return line.lstrip(" \t,;")[:1] in "#@&\n"


def _number_sections(lines: Iterable[str]) -> Iterator[tuple[int, NumberedLine]]:
    """Yield each line with the index of its section, which starts where a comment declares columns anew.

    Other comments between the rows are dropped.
    """
    section_index, has_rows, header_words = 0, False, [""]
    for number, line in enumerate(lines, 1):
        if not _is_comment(line):
            has_rows = True
            yield section_index, (number, line)
        elif words := re.findall(r"[^\s#,;]+", line):
            is_other_header = words != header_words and (words[0] == header_words[0] or {*words} == {*header_words})
            if has_rows and (is_other_header or _NEW_RUN_PATTERN.match(line) or _NEW_SET_PATTERN.match(line)):
                section_index, has_rows = section_index + 1, False
            if not has_rows:
                header_words = words
                yield section_index, (number, line)


def _split_preamble(numbered_lines: Iterator[NumberedLine]) -> tuple[list[str], list[NumberedLine]]:
    """Consume the comments above the rows, and the first rows."""
    preamble: list[str] = []
    for number, line in numbered_lines:
        if not _is_comment(line):
            return preamble, [(number, line), *islice(numbered_lines, _LAYOUT_ROW_COUNT - 1)]
        preamble.append(line.strip())
        if len(preamble) > _MAX_PREAMBLE_LINE_COUNT:
            raise InputError(f"Line {number}: There are over {_MAX_PREAMBLE_LINE_COUNT:,} comment lines in a row.")
    return preamble, []


def _read_section(
    first_rows: list[NumberedLine],
    other_lines: Iterator[NumberedLine],
    layout: TableLayout,
    declarations: list[Declaration],
    max_cell_count: int,
) -> list[Column]:
    def is_data_line(item: NumberedLine) -> bool:
        """Whether the line is not the header again, as in concatenated files."""
        return layout.header[-1] not in item[1] or split_line(item[1], layout.separator) != layout.header

    rows = [split_line(line.strip("\n "), layout.separator) for _, line in filter(is_data_line, first_rows)]
    if not rows:
        return []
    if len(declarations) != layout.column_count:
        raise InputError(
            f"Line {first_rows[0][0]}: The header names {len(declarations)} columns, but the rows have "
            f"{layout.column_count} cells."
        )
    # Rows may end with empty cells.
    cell_count = max(len(rows[0]), layout.column_count)
    text_indices = [i for i in range(cell_count) if not any(i < len(row) and is_number(row[i]) for row in rows)]
    parts: list[list[np.ndarray]] = [[] for _ in declarations]
    invalid_lines: list[int | None] = [None] * len(declarations)
    data_lines = filter(is_data_line if layout.header[-1] else None, chain(first_rows, other_lines))
    while batch := list(islice(data_lines, _BATCH_SIZE)):
        if (max_cell_count := max_cell_count - len(batch) * len(declarations)) < 0:
            raise InputError(f"A table of angles may have at most {_MAX_CELL_COUNT:,} cells. Give a subset.")
        for index, values in enumerate(_parse_batch(batch, layout, cell_count, text_indices).T[: len(declarations)]):
            if not (is_finite := np.isfinite(values)).all():
                invalid_lines[index] = invalid_lines[index] or batch[is_finite.argmin()][0]
            # Single precision halves the memory of the angles, but is too coarse for times and energies.
            is_small = np.abs(values[is_finite]).max(initial=0) < _MAX_SINGLE_PRECISION_VALUE
            parts[index].append(values.astype(np.float32 if is_small else float))
    return [
        Column(declaration, index + 1, np.concatenate(parts.pop(0)), invalid_lines[index])
        for index, declaration in enumerate(declarations)
    ]


def _parse_cell(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _parse_batch(
    batch: list[NumberedLine], layout: TableLayout, cell_count: int, text_indices: list[int]
) -> np.ndarray:
    """Return (rows, cells) values, with NaN for each cell that is not a number."""

    def parse_lines(lines: list[str], tolerant_indices: Iterable[int]) -> np.ndarray | None:
        try:
            values = np.loadtxt(
                [line.replace("−", "-").replace(",", "," if layout.separator == "," else ".") for line in lines],
                delimiter=None if layout.separator == " " else layout.separator,
                comments=None,
                quotechar='"',
                converters=dict.fromkeys(tolerant_indices, _parse_cell) or None,
                ndmin=2,
            )
        except ValueError:
            return None
        return values if values.shape == (len(lines), cell_count) else None

    for tolerant_indices in (text_indices, range(cell_count)):
        if (values := parse_lines([line for _, line in batch], tolerant_indices)) is not None:
            return values
    for number, line in batch:
        if parse_lines([line], range(cell_count)) is None:
            raise InputError(f"Line {number}: Expected {cell_count} cells, not {format_excerpt(line.strip())}.")
    raise InputError(f"The quotes after line {batch[0][0]} are malformed.")
