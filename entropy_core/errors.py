"""The exception for bad input, and the validation of numeric arguments."""

import math
from numbers import Integral, Real


class InputError(ValueError):
    """A file or a setting is wrong. The message names the cause, and is all that a user needs to see."""


def require_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be an integer from {low:,} to {high:,}, not {value}.")


def require_positive(name: str, value: object, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value}.")
    if float(value) > high:
        raise InputError(f"{name} must be at most {high:g}, not {value}.")
