"""A number input that keeps what was typed. The browser's own drops characters, and turns 0,5 into 5."""

import re
from decimal import Decimal
from typing import Any

import ipywidgets as widgets
import traitlets

from entropy_core.errors import create_parameter_error
from entropy_core.io.files import format_excerpt

_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([,. '_])\d{3}(\1\d{3}){0,9}", re.ASCII)


def parse_number(text: str, value_type: type[int] | type[float]) -> int | float | None:
    """Return the value of `text`, or None unless it is a `value_type` that can be read in only one way.

    A comma may be the decimal mark, or may group thousands. So 1,500 is ambiguous as a float, and 1.500 as an integer.
    """
    text = " ".join(text.replace("−", "-").split())
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        separator = grouped[1] if text.count(grouped[1]) == 1 else ""
        if (separator, value_type) in ((",", float), (".", int)):
            return None
        text = text if separator == "." else text.replace(grouped[1], "")
    if not _PLAIN_NUMBER.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    return value_type(number) if value_type is float or number == number.to_integral_value() else None


def format_number(value: object) -> str:
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


class NumberInput(widgets.Text):
    """Its `value` is a number, None if the box is empty, or else the text, which `read_number` refuses.

    It has no bounds, which would silently clamp a value that the library refuses with a message.
    """

    value = traitlets.Any(None).tag(sync=True, to_json=lambda value, _: format_number(value))

    def __init__(self, value_type: type[int] | type[float], **options: Any) -> None:
        self.value_type = value_type
        super().__init__(continuous_update=False, **options)

    @traitlets.validate("value")
    def _parse_value(self, proposal: Any) -> Any:
        text = format_number(proposal.value).strip()
        if text in ("", self.placeholder):
            return None
        number = parse_number(text, self.value_type)
        return proposal.value if number is None else number

    def read_number(self) -> Any:
        """Return the number, or None if the box is empty and has a placeholder, which makes it optional."""
        if isinstance(self.value, self.value_type) or (self.value is None and self.is_optional):
            return self.value
        expected = "a whole number, such as 1000" if self.value_type is int else "a number, such as 0.5 or 1500"
        typed = "empty" if self.value is None else format_excerpt(str(self.value))
        raise create_parameter_error(self.parameters[0], f"must be {expected}, not {typed}.")

    @property
    def is_optional(self) -> bool:
        return self.placeholder != widgets.Text.placeholder.default_value
