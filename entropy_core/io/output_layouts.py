"""Recognition of earlier outputs that have no stored checksum: those of release 0.2.0 and adabmDCA, and copies."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeAlias

LayoutMatcher: TypeAlias = Callable[[Path], bool]
"""Returns whether a file has the layout of an earlier output, and nothing besides."""

NUMBER = r"[-+]?(?>[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|nan|inf)"
_TEXT_CELL = r'(?:"(?:[^"]|"")*+"|[^,"\r\n]*+)'


def create_line_matcher(header_pattern: str, row_pattern: str) -> LayoutMatcher:
    """Match files whose first line matches `header_pattern`, and all others `row_pattern`, line endings included."""

    def matches_layout(path: Path) -> bool:
        header, row = re.compile(header_pattern.encode()), re.compile(row_pattern.encode())
        with path.open("rb") as file:
            return bool(header.fullmatch(file.readline())) and all(map(row.fullmatch, file))

    return matches_layout


def create_table_matcher(columns: Sequence[str], text_columns: Collection[str]) -> LayoutMatcher:
    """Match CSV files with these `columns`, in which all but `text_columns` hold numbers or blanks."""
    cells = (_TEXT_CELL if name in text_columns else f"(?:{NUMBER})?" for name in columns)
    return create_line_matcher(re.escape(",".join(columns)) + "\n", ",".join(cells) + "\n")


def create_content_matcher(pattern: str) -> LayoutMatcher:
    """Match files whose whole content matches `pattern`, in which a dot also matches a line ending."""
    return lambda path: bool(re.fullmatch(pattern.encode(), path.read_bytes(), re.DOTALL))


def create_page_matcher(prefix: str) -> LayoutMatcher:
    """Match HTML files that start with `prefix` and end with a tag."""
    return create_content_matcher(re.escape(prefix) + r".*</\w+>\s*")


def matches_sample_layout(path: Path) -> bool:
    """Return whether `path` holds only sequences of one length, numbered from 1, as `entropy-lab sample` writes."""
    record_pattern, lengths = re.compile(rf">sample_([0-9]+) energy={NUMBER}\n(\S+)\n".encode()), set()
    with path.open("rb") as file:
        for number, header in enumerate(file, 1):
            if not (match := record_pattern.fullmatch(header + file.readline())) or match[1] != b"%d" % number:
                return False
            lengths.add(len(match[2]))
    return len(lengths) == 1


def is_unconverged_report(path: Path) -> bool:
    """Return whether `path` is the JSON file of a run or fit that failed. Deeper keys belong to replaced attempts."""
    return path.suffix == ".json" and bool(re.search(rb'\n {1,2}"converged": false', path.read_bytes()))
