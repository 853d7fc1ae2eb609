"""Detection of the header of a sample table, which may follow title lines, and of the role of each column."""

import re
from collections.abc import Mapping, Sequence

from entropy_core.errors import InputError
from entropy_core.formatting import Message, join_text
from entropy_core.io.files import format_excerpt
from entropy_core.io.tables.layout import (
    TableLayout,
    find_plain_layout,
    insert_row_name_column,
    is_counter_name,
    is_number,
    normalize_column_name,
    split_data_rows,
    split_header,
)

# For each role, the accepted column names in order of precedence.
_COLUMN_NAMES = {
    "state": "state microstate sequence seq conformation configuration conformer word walk shape fold structure label",
    "energy": "energy energie e",
    "count": "count occurrence abundance read frequency freq n",
}
_FALLBACK_STATE_NAMES = ("sample", "name", "id", "value")
SELECTION_HINT = Message(
    "Name the columns state, energy or count, or select them with {@state=}, {@energy=} and {@count=}, by name or by "
    "number from 1."
)
EXCLUSION_HINT = Message("Select a column with {@state=}, {@energy=} or {@count=}, or exclude it with {@ignore=}.")
MULTIPLICITY_HINT = Message("Use {@count=} for the former, or {@layout='multiplicities'} for the latter.")
_ROW_HINT = Message("If each whole row is one state, use {@layout='rows'}, and for torsion angles use {@read_angles}.")


def create_hinted_error(cause: str, *hints: Message) -> InputError:
    return InputError(join_text(" ", [cause, *hints]))


def find_layout(
    first_lines: list[str], selected_columns: Mapping[str, str], ignored_columns: Sequence[str], kind: str
) -> TableLayout:
    """Detect the layout of a table. Columns are names or 1-based numbers. `kind` is `read_samples`'s `layout`."""
    if kind == "columns":
        layout = _find_column_layout(first_lines, selected_columns, ignored_columns)
    else:
        layout = find_plain_layout(first_lines)
        layout = layout._replace(columns={role: layout.find_column(name) for role, name in selected_columns.items()})
    layout = layout._replace(ignored_indices=tuple(map(layout.find_column, ignored_columns)))
    if conflicting_indices := set(layout.ignored_indices) & set(layout.columns.values()):
        name = format_excerpt(layout.get_column_name(min(conflicting_indices)))
        raise InputError(f"The column {name} cannot be both used and ignored.")
    free_indices = [index for index in layout.unused_indices if index not in layout.ignored_indices]
    if any(layout.header):
        free_indices = [index for index in free_indices if layout.header[index].strip()]
    if kind == "multiplicities":
        return _assign_multiplicity_columns(layout, free_indices)
    return _assign_row_state_columns(layout, free_indices) if kind == "rows" else layout


def _assign_multiplicity_columns(layout: TableLayout, free_indices: list[int]) -> TableLayout:
    indices = [*layout.columns.values(), *free_indices]
    if len(indices) != 2 or layout.columns.keys() - {"count"}:
        raise InputError("A table of multiplicities has two columns: a count n, and how many states occur n times.")
    if (
        not layout.columns
        and normalize_column_name(layout.header[indices[0]]) in ("multiplicity", "frequency")
        and (normalize_column_name(layout.header[indices[1]]) in ("count", "index", "n"))
    ):
        indices.reverse()
    return layout._replace(columns={"count": indices[0], "multiplicity": indices[1]})


def _assign_row_state_columns(layout: TableLayout, free_indices: list[int]) -> TableLayout:
    names = {normalize_column_name(layout.header[index]): index for index in free_indices}
    columns = {role: names[role] for role in ("energy", "count") if role in names} | layout.columns
    state_indices = [
        index for index in free_indices if index not in columns.values() and not is_counter_name(layout.header[index])
    ]
    if "state" in columns or not state_indices:
        raise InputError("If each row is a state, no state column can be selected, and a column must remain.")
    return layout._replace(columns=columns, row_state_indices=tuple(state_indices))


def _find_column_layout(
    first_lines: list[str], selected_columns: Mapping[str, str], ignored_columns: Sequence[str]
) -> TableLayout:
    if any(re.fullmatch("[1-9][0-9]{0,5}", name) for name in selected_columns.values()):
        layout = find_plain_layout(first_lines, selected_columns)
        columns = {role: layout.find_column(name) for role, name in selected_columns.items()}
        if len(set(columns.values())) < len(columns):
            raise InputError("The states, the energies and the counts must be different columns.")
        if any(layout.header):
            return _validate_layout(layout._replace(columns=_assign_roles(layout.header, columns, ignored_columns)))
        if not columns.keys() & {"state", "count"}:
            raise create_hinted_error("A column of states or counts is required.", SELECTION_HINT)
        return layout._replace(columns=columns)
    if header_layout := _find_header(first_lines, selected_columns, ignored_columns):
        return _validate_layout(header_layout)
    lines = [line.strip() for line in first_lines if line.strip()]
    if selected_columns:
        names = ", ".join(map(format_excerpt, selected_columns.values()))
        raise create_hinted_error(
            f"No header names the columns {names}; the file begins {format_excerpt(lines[0])}.", SELECTION_HINT
        )
    # A single non-numeric column holds states. Its first line is data if it recurs, or all lines have equal length.
    is_single_column = all(re.fullmatch(r"[^\s,;]+", line) for line in lines) and not is_number(lines[0])
    if is_single_column and (lines[0] in lines[1:] or len(set(map(len, lines))) == 1):
        return TableLayout(0, ",", [""], {"state": 0})
    raise create_hinted_error(
        f"No header identifies the columns; the file begins {format_excerpt(lines[0])}.", SELECTION_HINT, _ROW_HINT
    )


def _find_header(
    first_lines: list[str], selected_columns: Mapping[str, str], ignored_columns: Sequence[str]
) -> TableLayout | None:
    """Return the layout of the line and separator that match the most roles, or None if no line matches one."""
    best_layout, best_score = None, (0, False)
    selected_names = {role: normalize_column_name(name) for role, name in selected_columns.items()}
    for index, line in enumerate(first_lines):
        for separator in ",;\t ":
            cells = split_header(line, separator)
            names = [normalize_column_name(cell) for cell in cells]
            if not set(selected_names.values()) <= set(names):
                continue
            columns = {role: names.index(name) for role, name in selected_names.items()}
            columns = _assign_roles(cells, columns, ignored_columns)
            score = len(columns), separator != " "
            is_state_label = names == ["e"] or (names == ["n"] and index > 0)
            if not columns or score <= best_score or is_state_label:
                continue
            layout = insert_row_name_column(TableLayout(index + 1, separator, cells, columns), first_lines)
            # A title or a row of data may contain a column name, too.
            is_doubtful = (separator == " " and len(columns) < len(cells)) or any(map(is_number, names))
            if not is_doubtful or _is_followed_by_data(layout, first_lines):
                best_layout, best_score = layout, score
    return best_layout


def _is_followed_by_data(layout: TableLayout, first_lines: list[str]) -> bool:
    """Whether the next rows have a cell for each column, with numbers under the counts and the energies."""
    rows = split_data_rows(layout, first_lines)[:5]
    if not rows or any(len(row) != len(layout.header) for row in rows):
        return False
    if numeric_indices := [index for role, index in layout.columns.items() if role != "state"]:
        return all(is_number(row[index]) for row in rows for index in numeric_indices)
    is_first_line = not "".join(first_lines[: layout.data_start_index - 1]).strip()
    state_index = layout.columns["state"]
    return is_first_line and any(map(is_number, rows[0])) and rows[0][state_index] != layout.header[state_index]


def _assign_roles(
    header: list[str], selected_indices: dict[str, int], ignored_columns: Sequence[str]
) -> dict[str, int]:
    """Add the roles that the `header` names to those that the user selected."""
    ignored_names = set(map(normalize_column_name, ignored_columns))
    names = ["" if name in ignored_names else name for name in map(normalize_column_name, header)]
    columns = dict(selected_indices)
    for role, accepted_names in _COLUMN_NAMES.items():
        matching_indices = [names.index(name) for name in accepted_names.split() if name in names]
        if unassigned_indices := [index for index in matching_indices if index not in columns.values()]:
            columns.setdefault(role, unassigned_indices[0])
    other_indices = [index for index, name in enumerate(names) if name and index not in columns.values()]
    if len(other_indices) == 1 and names[other_indices[0]] in _FALLBACK_STATE_NAMES:
        columns.setdefault("state", other_indices[0])
    return columns


def _validate_layout(layout: TableLayout) -> TableLayout:
    """Reject an ambiguous header. Without a state or count column, the only other column holds the states."""
    names, columns = [normalize_column_name(cell) for cell in layout.header], layout.columns
    for index in columns.values():
        if names[index] and names.count(names[index]) > 1:
            raise InputError(f"Two columns are named {format_excerpt(layout.header[index])}. Rename one.")
    other_indices = [index for index, name in enumerate(names) if name and index not in columns.values()]
    if "count" in columns and "state" not in columns and "multiplicity" in names:
        raise create_hinted_error("The table may have one row for each state, or multiplicities.", MULTIPLICITY_HINT)
    if not columns.keys() & {"state", "count"}:
        if len(other_indices) != 1:
            raise create_hinted_error(
                f"Line {layout.data_start_index} names no column of states or counts.", SELECTION_HINT, _ROW_HINT
            )
        columns["state"] = other_indices[0]
    return layout
