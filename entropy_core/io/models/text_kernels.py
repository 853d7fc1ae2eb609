"""Numba kernels that parse and format `J i j a b value` lines, which make up nearly all of a text model."""

import math
from functools import partial
from typing import Any

import numpy as np
from numba import njit

END, UNHANDLED, CONFLICT = range(3)
FLOAT32_LIMIT = float(np.finfo(np.float32).max) * (1 + 2**-25)
"""Values below this round to a finite float32."""
MAX_LINE_BYTES = 48
"""Upper bound on the bytes that `format_couplings` writes for one coupling."""
TWO_DIGIT_OFFSET = 256
"""A one-character state's code is its byte; a two-digit state's code is its number plus this offset."""

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _J = b"\t\n\r #+-.09eJ"
_LOWER_CASE_BIT = 32
_MAX_POWER = 99
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_MAX_POWER + 1)])
_ONE = np.uint64(1)  # unsigned offsets let numba omit the negative-index check on each array access
# No kernel allocates, so reference counting (the numba runtime) is disabled.
_compile_kernel: Any = partial(njit, nogil=True, error_model="numpy", _nrt=False)


@njit(inline="always")
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _RETURN)


@_compile_kernel()
def _skip_blanks(text: np.ndarray, offset: np.uint64) -> np.uint64:
    while _is_blank(text[offset]):
        offset += _ONE
    return offset


@_compile_kernel()
def _parse_digits(text: np.ndarray, offset: np.uint64, number: int) -> tuple[np.uint64, int, int]:
    """Append digits to `number` while it is below 10¹⁷. Return the end offset, `number` and the digits appended."""
    digit_count = 0
    while _ZERO <= text[offset] <= _NINE:
        if number < 10**17:
            number = 10 * number + (text[offset] - _ZERO)
            digit_count += 1
        offset += _ONE
    return offset, number, digit_count


@_compile_kernel()
def _parse_site(text: np.ndarray, start: np.uint64) -> tuple[np.uint64, int]:
    """Return the end offset and the site index, or −1 if the token is invalid."""
    offset, site, digit_count = _parse_digits(text, _skip_blanks(text, start), np.int64(0))
    return offset, site if digit_count > 0 and _is_blank(text[start]) else -1


@_compile_kernel()
def _parse_state_code(text: np.ndarray, start: np.uint64) -> tuple[np.uint64, np.int64]:
    """Return the end offset and the state's code, or 0 if the token is missing."""
    offset = _skip_blanks(text, start)
    code = np.int64(text[offset])
    if offset == start or code == _NEWLINE:
        return offset, np.int64(0)
    offset += _ONE
    if _ZERO <= code <= _NINE and _ZERO <= text[offset] <= _NINE:
        return offset + _ONE, TWO_DIGIT_OFFSET + 10 * (code - _ZERO) + (text[offset] - _ZERO)
    return offset, code


@_compile_kernel()
def _parse_float(text: np.ndarray, start: np.uint64) -> tuple[np.uint64, float]:
    """Return the end offset and the decimal value, accurate beyond single precision, or NaN if invalid."""
    offset = _skip_blanks(text, start)
    has_separator, is_negative = offset > start, text[offset] == _MINUS
    digits_start = offset + np.uint64(is_negative | (text[offset] == _PLUS))
    offset, mantissa, integer_digits = _parse_digits(text, digits_start, np.int64(0))
    power, decimal_count = np.int64(offset - digits_start) - integer_digits, 0
    if text[offset] == _POINT:
        offset, mantissa, decimal_count = _parse_digits(text, offset + _ONE, mantissa)
    is_valid = has_separator & (integer_digits + decimal_count > 0)
    if text[offset] | _LOWER_CASE_BIT == _E:
        sign = text[offset + _ONE]
        offset, exponent, digit_count = _parse_digits(
            text, offset + _ONE + np.uint64((sign == _MINUS) | (sign == _PLUS)), np.int64(0)
        )
        power += -exponent if sign == _MINUS else exponent
        is_valid &= digit_count > 0
    power -= decimal_count
    scale = _POWERS_OF_TEN[abs(power) if abs(power) < _MAX_POWER else _MAX_POWER]
    value = (mantissa / scale if power < 0 else mantissa * scale) * (1 - 2 * is_negative)
    return offset, value if is_valid and abs(value) < FLOAT32_LIMIT else math.nan


@_compile_kernel(cache=True)
def parse_couplings(
    text: np.ndarray,
    start: int,
    first_line_by_site: np.ndarray,
    state_by_code: np.ndarray,
    pair_slots: np.ndarray,
    blocks: np.ndarray,
    block_count: int,
    line_counts: np.ndarray,
    is_ising: bool,
) -> tuple[int, np.int64, int, int]:
    """Store J lines from the offset `start`, until a line is not a valid coupling or needs a new site, state or block.

    `text` must end with a newline. The pair i < j is stored in `blocks[pair_slots[j(j−1)/2 + i] − 1]`, where +0 means
    absent and −0 an explicit zero. Return the status (END, UNHANDLED or CONFLICT), the offset of the line at which
    parsing stopped, the number of lines consumed and the new `block_count`. `line_counts` accumulates the lines with
    i < j, those with i > j, and the nonzero repeats among both. Ising lines have no states, and are stored as state 0.
    """
    line_start, line_count = np.uint64(start), 0
    while line_start < np.uint64(len(text)):
        offset = _skip_blanks(text, line_start)
        if text[offset] | _LOWER_CASE_BIT == _J | _LOWER_CASE_BIT:
            offset, i = _parse_site(text, offset + _ONE)
            offset, j = _parse_site(text, offset)
            a = b = np.int64(_ZERO)
            if not is_ising:
                offset, a = _parse_state_code(text, offset)
                offset, b = _parse_state_code(text, offset)
            offset, value = _parse_float(text, offset)
            offset = _skip_blanks(text, offset)
            a, b = state_by_code[a], state_by_code[b]
            is_lower = i > j
            if is_lower:
                i, j, a, b = j, i, b, a
            is_invalid = (i < 0) | (j >= len(first_line_by_site)) | (a < 0) | (b < 0) | (value != value)
            if is_invalid | (block_count == len(blocks)):
                break
            has_new_site = (first_line_by_site[i] == 0) | (first_line_by_site[j] == 0)
            if has_new_site | ((text[offset] != _NEWLINE) & (text[offset] != _HASH)):
                break
            if i < j:
                pair_index = j * (j - 1) // 2 + i
                if pair_slots[pair_index] == 0:
                    block_count += 1
                    pair_slots[pair_index] = block_count
                stored_value = blocks[pair_slots[pair_index] - 1, a, b]
                if stored_value == 0 and math.copysign(1.0, stored_value) > 0:
                    rounded_value = np.float32(value)
                    blocks[pair_slots[pair_index] - 1, a, b] = rounded_value if rounded_value != 0 else np.float32(-0.0)
                elif abs(value - stored_value) > 1e-6 * abs(value) + 1e-9:
                    return CONFLICT, np.int64(line_start), line_count, block_count
                line_counts[np.int64(is_lower)] += 1
                line_counts[2] += stored_value != 0
            elif value != 0:
                return CONFLICT, np.int64(line_start), line_count, block_count
        elif (text[offset] != _NEWLINE) & (text[offset] != _HASH):
            break
        while text[offset] != _NEWLINE:
            offset += _ONE
        line_start = offset + _ONE
        line_count += 1
    status = UNHANDLED if line_start < np.uint64(len(text)) else END
    return status, np.int64(line_start), line_count, block_count


@_compile_kernel()
def _write_fixed_point(buffer: np.ndarray, offset: int, number: int, decimal_count: int) -> int:
    """Write `number` / 10^`decimal_count` at `offset`, and return the end offset."""
    buffer[offset] = _MINUS
    offset += number < 0
    number, width = abs(number), decimal_count + 1
    while number >= _POWERS_OF_TEN[width]:
        width += 1
    end = offset + width + (decimal_count > 0)
    for index in range(end - 1, offset - 1, -1):
        if decimal_count > 0 and index == end - 1 - decimal_count:
            buffer[index] = _POINT
        else:
            buffer[index] = _ZERO + number % 10
            number //= 10
    return end


@_compile_kernel()
def _write_float(buffer: np.ndarray, offset: int, value: np.float32) -> int:
    """Write a short decimal that round-trips to the nonzero float32 `value`, and return the end offset."""
    leading_exponent = math.floor(math.log10(abs(np.float64(value))))
    mantissa = decimal_count = 0
    for decimal_count in range(5 - leading_exponent, 10 - leading_exponent):
        scale = _POWERS_OF_TEN[decimal_count] if decimal_count >= 0 else 1 / _POWERS_OF_TEN[-decimal_count]
        mantissa = math.floor(value * scale + 0.5)
        if np.float32(mantissa / scale) == value:
            break
    while decimal_count > 0 and mantissa % 10 == 0:
        mantissa, decimal_count = mantissa // 10, decimal_count - 1
    is_fixed_point = 0 <= decimal_count <= 15
    offset = _write_fixed_point(buffer, offset, mantissa, decimal_count * is_fixed_point)
    if is_fixed_point:
        return offset
    buffer[offset] = _E
    return _write_fixed_point(buffer, offset + 1, -decimal_count, np.int64(0))


@_compile_kernel(cache=True)
def format_couplings(buffer: np.ndarray, i: int, row: np.ndarray, letters: np.ndarray) -> int:
    """Write the nonzero couplings `row[a, j, b]` of site `i` to sites j > i. Return the number of bytes written."""
    offset = 0
    for j in range(i + 1, row.shape[1]):
        for a in range(len(letters)):
            for b in range(len(letters)):
                if row[a, j, b] != 0:
                    buffer[offset], buffer[offset + 1] = _J, _SPACE
                    offset = _write_fixed_point(buffer, offset + 2, i, np.int64(0))
                    buffer[offset] = _SPACE
                    offset = _write_fixed_point(buffer, offset + 1, j, np.int64(0))
                    buffer[offset] = buffer[offset + 2] = buffer[offset + 4] = _SPACE
                    buffer[offset + 1], buffer[offset + 3] = letters[a], letters[b]
                    offset = _write_float(buffer, offset + 5, row[a, j, b])
                    buffer[offset] = _NEWLINE
                    offset += 1
    return offset
