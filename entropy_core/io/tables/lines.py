"""The lines of a table of samples or angles, within size limits and with plain spaces."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from entropy_core.errors import InputError
from entropy_core.io.files import open_text

MAX_FILE_BYTES = 32 * 2**30
_MAX_LINE_LENGTH = 2**20
_HEADER_SEARCH_LINE_COUNT = 100
_SPACE_TABLE = dict.fromkeys([0xA0, 0x202F, 0x205F, 0x3000, *range(0x2000, 0x200B)], " ") | dict.fromkeys(
    [0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF], ""
)
"""Unicode's spaces become plain ones, and invisible characters are removed."""


@contextmanager
def open_table_lines(path: str | Path) -> Iterator[tuple[list[str], Iterator[str]]]:
    """Yield the first lines of a text file, in which to find the header, and an iterator over the others."""
    with open_text(path) as text:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"A file of samples may have at most {MAX_FILE_BYTES // 2**30} GiB.")
        lines = _normalize_lines(iter(partial(text.readline, _MAX_LINE_LENGTH), ""))
        first_lines = list(islice(lines, _HEADER_SEARCH_LINE_COUNT))
        if not any(map(str.strip, first_lines)):
            raise InputError("There are no samples: the file is empty.")
        if any("\0" in line for line in first_lines):
            raise InputError("This is not UTF-8 text. From a spreadsheet, save it as CSV UTF-8.")
        yield first_lines, lines


def _normalize_lines(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if len(line) == _MAX_LINE_LENGTH:
            raise InputError(f"A line is longer than {_MAX_LINE_LENGTH - 2:,} characters.")
        yield line if line.isascii() else line.translate(_SPACE_TABLE)
