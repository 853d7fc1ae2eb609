"""The separator, header and column names of a delimited table, whatever its columns mean."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt

if TYPE_CHECKING:
    from _csv import Reader

_COUNTER_NAME_PATTERN = re.compile(
    r"(.*[ _.])?(id|idx|index|step|frame|time|iteration|iter|sweep|replicate|replica|rep|run|trial|chain|seed|rank|row)"
    r"([ _.](no|nr|number|[fpnmu]?s))?|unnamed: \d+"
)
_NUMBER_PATTERN = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


class TableLayout(NamedTuple):
    data_start_index: int
    """Index of the first line after the header."""
    separator: str
    header: list[str]
    """The header's cells, which are empty strings if the file has no header."""
    columns: dict[str, int]
    """Column index of each role present: "state", "energy", "count" or "multiplicity"."""
    ignored_indices: tuple[int, ...] = ()
    """The columns that the user excluded."""
    row_state_indices: tuple[int, ...] = ()
    """The columns that together make a state, if each row is one."""

    @property
    def column_count(self) -> int:
        """The number of columns, excluding trailing ones that are unnamed and unused."""
        named_indices = [index for index, name in enumerate(self.header) if name.strip()]
        return max([*named_indices, *self.columns.values()]) + 1 if named_indices else len(self.header)

    @property
    def unused_indices(self) -> list[int]:
        return sorted(set(range(self.column_count)) - {*self.columns.values(), *self.row_state_indices})

    def get_column_name(self, index: int) -> str:
        """Return the column's header, or its number from 1 if it has none."""
        return self.header[index].strip() or str(index + 1)

    def find_column(self, name: str) -> int:
        """Return the index of the column with this name or, failing that, this number from 1."""
        names = [normalize_column_name(cell) for cell in self.header]
        if normalize_column_name(name) in names:
            return names.index(normalize_column_name(name))
        if name.isdecimal() and 1 <= int(name) <= len(names):
            return int(name) - 1
        raise InputError(f"There is no column {format_excerpt(name)}.")


def split_rows(lines: Iterable[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def normalize_column_name(cell: str) -> str:
    """Remove the unit, case and plural: ` Energies (kT)` becomes `energy`."""
    name = re.sub(r"[(\[][^(\[]*[)\]]$", "", cell.strip()).strip(" #\ufeff").casefold()
    return re.sub(r"(?<=..)s$", "", re.sub("ies$", "y", name))


def is_counter_name(cell: str) -> bool:
    """Whether a column of this name holds identifiers, indices or times."""
    return bool(_COUNTER_NAME_PATTERN.fullmatch(normalize_column_name(cell)))


def is_number(cell: str) -> bool:
    return bool(_NUMBER_PATTERN.fullmatch(cell.strip().replace("−", "-")))


def split_header(line: str, separator: str) -> list[str]:
    return split_line(line.lstrip("# ") if separator == " " else line, separator)


def split_data_rows(layout: TableLayout, first_lines: list[str]) -> list[list[str]]:
    rows = (split_line(line, layout.separator) for line in first_lines[layout.data_start_index :])
    return [row for row in rows if "".join(row).strip()]


def insert_row_name_column(layout: TableLayout, first_lines: list[str]) -> TableLayout:
    """Add the header cell that R's `write.table` omits above its row names."""
    rows = split_data_rows(layout, first_lines)
    if not rows or any(len(row) != len(layout.header) + 1 or not row[-1].strip() for row in rows):
        return layout
    row_names = [row[0] for row in rows]
    # Otherwise the extra cell may come from a decimal comma or a space in a label.
    is_quoted = all(line.startswith('"') for line in first_lines[layout.data_start_index - 1 :] if line.strip())
    is_numbered = row_names == [str(number + 1) for number in range(len(rows))] and len(rows) > 1
    if len(set(row_names)) < len(rows) or not (is_quoted or is_numbered or layout.separator == "\t"):
        return layout
    columns = {role: index + 1 for role, index in layout.columns.items()}
    return layout._replace(header=["", *layout.header], columns=columns)


def split_line(line: str, separator: str) -> list[str]:
    try:
        return next(split_rows([line.rstrip("\n ")], separator), [])
    except csv.Error:
        return []


def find_plain_layout(first_lines: list[str], selected_columns: Mapping[str, str] | None = None) -> TableLayout:
    """Return a layout without roles, from the shape of the rows alone. Lines above them with fewer cells are titles."""
    lines = {index: line for index, line in enumerate(first_lines) if line.strip(" \t\n,;")}
    if not lines:
        raise InputError("There are no samples: the file has only empty rows.")
    middle_line = list(lines.values())[len(lines) // 2]
    separator = next((candidate for candidate in "\t;, " if len(split_line(middle_line.strip(), candidate)) > 1), ",")
    middle_cells = split_line(middle_line, separator)
    filled_count = sum(bool(cell.strip()) for cell in middle_cells)
    for index, line in lines.items():
        cells = split_header(line, separator)
        layout = insert_row_name_column(TableLayout(index + 1, separator, cells, {}), first_lines)
        is_complete = len(layout.header) == len(middle_cells) and sum(map(bool, cells)) >= max(filled_count - 1, 1)
        if is_complete and not (line.startswith("#") and lines.get(index + 1, "").startswith("#")):
            break
    rows = [row for row in split_data_rows(layout, first_lines) if len(row) == len(layout.header)]
    is_above_numbers = rows and any(
        cell.strip() and not is_number(cell) and all(is_number(row[column]) for row in rows[1:] or rows)
        for column, cell in enumerate(layout.header)
    )
    names = set(map(normalize_column_name, layout.header))
    is_column_index = layout.header == ["", *map(str, range(len(cells) - 1))] or (
        len(cells) > 3 and cells == list(map(str, range(len(cells)))) and cells not in rows
    )
    if is_above_numbers or is_column_index or names & set(selected_columns or ()):
        return layout
    column_count = len(layout.header)
    while column_count > 1 and not any(row[column_count - 1].strip() for row in [layout.header, *rows]):
        column_count -= 1  # separators at the end of each line
    return TableLayout(index, separator, [""] * column_count, {})
