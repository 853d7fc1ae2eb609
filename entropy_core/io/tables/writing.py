"""CSV output that is safe from formula injection, and overwrites only tables with the same header."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from entropy_core.io.atomic import open_atomically, require_replaceable

if TYPE_CHECKING:
    import pandas as pd

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def escape_control_characters(text: str) -> str:
    """Replace control characters, including newlines, with spaces, and escape surrogates."""
    return text if text.isprintable() else _CONTROL_CHARACTERS.sub(" ", text).encode(errors="backslashreplace").decode()


def format_csv(table: "pd.DataFrame") -> str:
    """Return `table` as CSV. Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe."""
    text_columns = table.select_dtypes(exclude=["number", "bool"])
    escaped_columns = {
        name: [_escape_cell(value) for value in column.tolist()] for name, column in text_columns.items()
    }
    return table.assign(**escaped_columns).to_csv(index=False, lineterminator="\n")


def require_table_replaceable(path: str | Path, columns: Iterable[str]) -> None:
    """Raise `InputError` unless `write_table` can write these `columns` to `path`."""
    require_replaceable(path, ",".join(columns) + "\n")


def write_table(table: "pd.DataFrame", path: str | Path) -> None:
    """Write a table as CSV, atomically.

    Parameters
    ----------
    table : pandas.DataFrame
        The index is not written. Text that starts with `=`, `+`, `-` or `@` is prefixed with an apostrophe.
    path : str or Path
        Missing directories are created. An existing file is replaced only if it has the same columns.

    Raises
    ------
    InputError
        If `path` holds any other file, or its directory is not writable.
    """
    require_table_replaceable(path, table.columns)
    with open_atomically(path) as file:
        file.write(format_csv(table).encode())


def _escape_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = escape_control_characters(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
