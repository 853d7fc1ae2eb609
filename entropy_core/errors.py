"""The exception for bad input, and the validation of arguments."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path

from entropy_core.formatting import Message


class InputError(ValueError):
    """A file or a setting is wrong. The message names the cause, and is all that a user needs to see.

    Attributes
    ----------
    message : str
        If it is a `Message`, each interface replaces the keywords in it by its own options or controls.
    parameter : str or None
        The keyword whose value is wrong, if one is.
    path : Path or None
        The file that could not be read, if there is one.
    """

    def __init__(self, message: str, parameter: str | None = None, path: str | Path | None = None) -> None:
        super().__init__(message)
        self.message, self.parameter, self.path = message, parameter, None if path is None else Path(path)

    def add_location(self, location: str, path: str | Path | None = None) -> "InputError":
        """Return this error with `location`, such as a file or a line, before its message."""
        message = Message("{location}: {message}", location=location, message=self.message)
        return InputError(message, self.parameter, path or self.path)


def create_parameter_error(parameter: str, predicate: str) -> InputError:
    """Return the error whose sentence is the name of `parameter` followed by `predicate`, such as "must be odd."."""
    return InputError(Message(f"{{@{parameter}}} {{predicate}}", predicate=predicate), parameter)


@contextmanager
def attribute_errors(parameter: str) -> Iterator[None]:
    """Set `parameter` on an `InputError` of the block that names none."""
    try:
        yield
    except InputError as error:
        error.parameter = error.parameter or parameter
        raise


def require_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise create_parameter_error(name, f"must be an integer from {low:,} to {high:,}, not {value}.")


def require_positive(name: str, value: object, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= high or value == math.inf:
        upper_limit = f" and at most {high:g}" if high < math.inf else ""
        raise create_parameter_error(name, f"must be a finite number above 0{upper_limit}, not {value}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise create_parameter_error(name, f"must be one of {', '.join(choices)}, not {value!r}.")
