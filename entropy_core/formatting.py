"""Text that keeps its amounts and parameter names as data, until an interface displays it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from string import Formatter
from typing import Any, Self, TypeAlias

from entropy_core.units import PER_NAT, format_estimate

ParameterNamer: TypeAlias = Callable[[str], str | None]
"""From a keyword, such as "time_limit" or "layout='rows'", to an interface's name for it. None keeps the keyword."""


class Message(str):
    """A string in nats and with Python's keywords, which `render_text` can reword for another unit or interface.

    `template` is a format string with these additional fields:

    - ``{gap:.1f nats}`` is an amount of information, followed by its unit.
    - ``{entropy:nats}`` is a pair (value, standard error). Without a number format, the error sets the digits.
    - ``{@time_limit}`` is the name of a parameter. ``{@count=}`` marks a keyword that is also a plain word.

    A value may be another `Message`. Text from users belongs in `values`, never in `template`. String operations
    return plain text, so combine messages with `join_text` or by nesting.
    """

    template: str
    values: Mapping[str, Any]
    unit: str | None
    """Set by `convert_unit`. It overrides the unit of an enclosing message."""

    def __new__(cls, template: str, unit: str | None = None, /, **values: Any) -> Self:
        message = super().__new__(cls, _format_template(template, values, unit or "nats", None))
        message.template, message.values, message.unit = template, values, unit
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Message, self.template, self.unit, **self.values), ()


def render_text(text: str, unit: str = "nats", name_parameter: ParameterNamer | None = None) -> str:
    """Return `text` as a plain string for display. Only a `Message` changes."""
    if not isinstance(text, Message):
        return text
    return _format_template(text.template, text.values, text.unit or unit, name_parameter)


def convert_unit(text: str, unit: str) -> Message:
    """Return `text` in `unit`, as a message whose parameters an interface can still name."""
    return Message("{text}", unit, text=text)


def join_text(separator: str, parts: Iterable[str]) -> Message:
    """Like `str.join`, but the parts that are messages keep their data."""
    values = {f"part{index}": part for index, part in enumerate(parts)}
    return Message(escape_braces(separator).join(f"{{{name}}}" for name in values), **values)


def escape_braces(text: str) -> str:
    """Return the template whose message is `text`."""
    return text.replace("{", "{{").replace("}", "}}")


def _format_template(template: str, values: Mapping[str, Any], unit: str, name_parameter: ParameterNamer | None) -> str:
    pieces = []
    for literal, name, specification, conversion in Formatter().parse(template):
        pieces.append(literal)
        if name is None:
            continue
        if name.startswith("@"):
            pieces.append((name_parameter and name_parameter(name[1:].removesuffix("="))) or name[1:])
            continue
        value = Formatter().convert_field(values[name], conversion)
        number_format, _, value_unit = (specification or "").rpartition(" ")
        if value_unit != "nats":
            pieces.append(format(render_text(value, unit, name_parameter), specification or ""))
        elif number_format:
            first, *errors = (number * PER_NAT[unit] for number in (value if isinstance(value, tuple) else [value]))
            numbers = format(first, number_format), *(format(error, number_format.lstrip("+")) for error in errors)
            pieces.append(f"{' ± '.join(numbers)} {unit}")
        else:
            pieces.append(format_estimate(value[0], value[1], unit))
    return "".join(pieces)
