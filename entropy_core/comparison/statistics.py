"""The bias, error and coverage of one method over repeated samples, and the table of them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from entropy_core.errors import require_choice
from entropy_core.result import Estimate
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    import pandas as pd


class ComparisonRow(NamedTuple):
    """One method at one T and N. Statistics are over the repeats with a finite estimate, reliable or not.

    Attributes
    ----------
    temperature : float
    samples : int or None
        N. None for the θ path, which runs once at each temperature.
    method, name : str
        The method's identifier and display name.
    groups : int or None
        M, for grouping at a fixed M.
    exact : float
        The exact entropy, or for a polymer that cannot be enumerated its estimate by chain growth.
    entropy, error : float
        Means of the estimate and of its reported standard error.
    spread, bias, rms : float
        Standard deviation, bias and root-mean-square error of the estimate.
    coverage : float
        Fraction of the 95% intervals that contain the exact entropy.
    answered, reliable : float
        Fractions of all repeats with a finite estimate, and with a reliable one.
    seconds : float
        Median time for one estimate, excluding the time to draw its samples.
    repeats : int
    exact_error : float
        The standard error of `exact`: 0 unless that is an estimate. It widens the intervals of `coverage`.
    """

    temperature: float
    samples: int | None
    method: str
    groups: int | None
    name: str
    exact: float
    entropy: float
    error: float
    spread: float
    bias: float
    rms: float
    coverage: float
    answered: float
    reliable: float
    seconds: float
    repeats: int
    exact_error: float = 0.0


class MethodKey(NamedTuple):
    method: str
    group_count: int | None
    name: str


class Outcome(NamedTuple):
    entropy: float
    error: float
    is_reliable: bool
    seconds: float | None


def summarize_outcomes(
    temperature: float, size: int | None, key: MethodKey, exact: Estimate, outcomes: list[Outcome]
) -> ComparisonRow:
    entropies, errors, is_reliable, seconds = np.array(outcomes, float).T
    exact_entropy, is_finite = exact.value, np.isfinite(entropies)
    bias = mean_error = standard_deviation = rms_error = coverage = math.nan
    if is_finite.any():
        deviations, errors = entropies[is_finite] - exact_entropy, errors[is_finite]
        bias, mean_error = deviations.mean(), errors.mean()
        standard_deviation = deviations.std(ddof=1) if deviations.size > 1 else math.nan
        rms_error, coverage = (
            np.sqrt(np.mean(deviations**2)),
            np.mean(np.abs(deviations) <= 1.96 * np.hypot(errors, exact.error)),
        )
    return ComparisonRow(
        temperature=temperature,
        samples=size,
        method=key.method,
        groups=key.group_count,
        name=key.name,
        exact=exact_entropy,
        entropy=exact_entropy + bias,
        error=mean_error,
        spread=standard_deviation,
        bias=bias,
        rms=rms_error,
        coverage=coverage,
        answered=is_finite.mean(),
        reliable=is_reliable.mean(),
        seconds=np.median(seconds),
        repeats=len(outcomes),
        exact_error=exact.error,
    )


def tabulate_rows(rows: Sequence[ComparisonRow], unit: str) -> "pd.DataFrame":
    import pandas as pd

    require_choice("unit", unit, PER_NAT)
    table = pd.DataFrame(rows, columns=ComparisonRow._fields).astype({"samples": "Int64", "groups": "Int64"})
    table[["exact", "exact_error", "entropy", "error", "spread", "bias", "rms"]] *= PER_NAT[unit]
    return table.assign(unit=unit)
