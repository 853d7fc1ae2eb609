"""Text that consists of rows of numbers, which CCMpred, ACE and DCATools share."""

import io
import math
import re
from array import array
from typing import BinaryIO, NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.models.truncation import require_complete_last_number
from entropy_core.potts.model import MAX_COUPLING_BYTES

_MAX_ROW_WIDTH = math.isqrt(MAX_COUPLING_BYTES // 4)
_MAX_VALUE_COUNT = _MAX_ROW_WIDTH * (_MAX_ROW_WIDTH + 1)
_MAX_LINE_BYTES = 2**22
_PAIR_HEADER = re.compile(r"\s*#\s*([0-9]{1,9})\s+([0-9]{1,9})\s*")


class NumberRows(NamedTuple):
    values: np.ndarray
    """The float32 numbers of all rows, concatenated."""
    widths: np.ndarray
    """The count of numbers in each row. Blank lines and comments are not rows."""
    pair_headers: list[tuple[int, int, int]]
    """For each line `# i j` after the first row: the index of the next row, i and j."""


def read_number_rows(file: BinaryIO) -> NumberRows:
    values, widths, pair_headers, last_line = array("f"), array("i"), [], ""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    for line_number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_BYTES), ""), 1):
        tokens = line.split()
        if len(tokens) > _MAX_ROW_WIDTH or len(line) == _MAX_LINE_BYTES or len(values) > _MAX_VALUE_COUNT:
            raise InputError(
                f"At line {line_number}, the model would need more than the limit of {MAX_COUPLING_BYTES // 2**30} GiB "
                f"for its couplings, which allows {_MAX_ROW_WIDTH:,} numbers in a row."
            )
        if tokens and not tokens[0].startswith("#"):
            try:
                values.fromlist(list(map(float, tokens)))
            except ValueError:
                raise InputError(
                    f"This looks like a table, but line {line_number} is not only numbers separated by spaces or "
                    "tabs, as in the models of CCMpred, ACE and DCATools. A table of contact scores is not a model."
                ) from None
            widths.append(len(tokens))
        elif widths and (match := _PAIR_HEADER.fullmatch(line)):
            pair_headers.append((len(widths), int(match[1]), int(match[2])))
        previous_line, last_line = last_line, line
    if widths:
        require_complete_last_number((previous_line + last_line).encode().split()[-20:], last_line.encode())
    return NumberRows(np.frombuffer(values, np.float32), np.frombuffer(widths, np.intc), pair_headers)
