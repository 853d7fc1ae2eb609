"""Evidence that a text model, which has no end marker, was cut off within its last number."""

import re

from entropy_core.errors import InputError

_MIN_REFERENCE_COUNT = 8


def require_complete_last_number(numbers: list[bytes], last_line: bytes) -> None:
    """Reject a last line with no line end whose number is shorter than the fixed width of the `numbers` before it."""
    if last_line[-1:].isspace() or b"#" in last_line or len(numbers) <= _MIN_REFERENCE_COUNT:
        return
    *widths, last_width = (len(re.sub(rb"^[-+]?[0-9]*", b"", number)) for number in numbers)
    # Shortest-form output also has mostly equal widths, but its numbers never end in 0.
    is_fixed_width = len(set(widths)) == 1 and any(re.search(rb"\.[0-9]+0$|[eE]", number) for number in numbers[:-1])
    if is_fixed_width and last_width < widths[0]:
        raise InputError(
            "The file appears to be truncated: it has no final newline, and its last number has fewer digits than the "
            "others. If it is complete, add the newline."
        )
