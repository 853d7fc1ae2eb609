"""CSV output that is safe from formula injection, and overwrites only unedited tables with the same header."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from entropy_core.io.guard import OutputFiles, OutputGuard
from entropy_core.io.output_layouts import create_table_matcher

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


def describe_table_file(path: str | Path, columns: Sequence[str], text_columns: Collection[str]) -> OutputFiles:
    matcher = create_table_matcher(columns, text_columns)
    return OutputFiles(f"a table with the columns {', '.join(columns)}", {Path(path): matcher})


def write_table(table: "pd.DataFrame", path: str | Path) -> None:
    """Write a table as CSV, atomically.

    Parameters
    ----------
    table : pandas.DataFrame
        The index is not written. Text that starts with `=`, `+`, `-` or `@` is prefixed with an apostrophe.
    path : str or Path
        Missing directories are created. An existing file is replaced only if it has the same columns, and is unedited.

    Raises
    ------
    InputError
        If `path` holds any other file, or its directory is not writable.
    """
    files = describe_table_file(path, list(table.columns), table.select_dtypes(exclude="number").columns)
    with OutputGuard(files) as guard:
        guard.write(format_csv(table).encode())


def _escape_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = escape_control_characters(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
