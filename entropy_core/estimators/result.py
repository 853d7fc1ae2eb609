"""Result types of the estimators. Field names are keys of the JSON output."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.formatting import join_text
from entropy_core.provenance import Provenance
from entropy_core.result import NOT_STORED, Estimate, MethodText, Result
from entropy_core.units import PER_NAT, format_estimate

METHOD_NAMES = {
    "plug_in": "Plug-in",
    "miller_madow": "Miller–Madow",
    "ma": "Ma",
    "nsb": "NSB",
    "grouping": "Grouping",
    "auto_grouping": "Grouping, automatic M",
    "known_energies": "Known energies",
    "fitted_temperature": "Known energies, fitted T",
}
MIN_COINCIDENCES = 5
"""With fewer, the standard error exceeds 0.5 nats even for a uniform distribution."""


_GROUPING_METHOD = MethodText(
    "the NSB estimator {} within intervals of energy {}",
    ("Nemenman, Shafee and Bialek 2002", "Nemenman, Wall and Strauss 2015"),
)
_METHOD_TEXTS = {
    "plug_in": MethodText("the plug-in estimator"),
    "miller_madow": MethodText("the Miller–Madow estimator {}", ("Miller 1955",)),
    "ma": MethodText("coincidence counting {}", ("Ma 1981",)),
    "nsb": MethodText("the NSB estimator {}", ("Nemenman, Shafee and Bialek 2002",)),
    "grouping": _GROUPING_METHOD,
    "auto_grouping": _GROUPING_METHOD,
    "known_energies": MethodText("the Boltzmann weights of the repeated states, at the stated temperature"),
    "fitted_temperature": MethodText("the Boltzmann weights of the repeated states, at a fitted temperature"),
}


def convert_problems(problems: Iterable[str]) -> tuple[Check, ...]:
    """Return a failed check for each of an estimate's `problems`, or one passed check if there are none."""
    checks = tuple(Check(CheckKind.SAMPLE_RELIABILITY, False, details={"problem": problem}) for problem in problems)
    return checks or (Check(CheckKind.SAMPLE_RELIABILITY, True),)


@dataclass(frozen=True, kw_only=True, repr=False)
class SampleEstimate(Result):
    """An entropy estimated from samples.

    Attributes
    ----------
    method : str
        Name of the estimator's function, such as ``"nsb"``.
    entropy, error : float
        The estimate and its standard error, in nats. Infinite if the sample gives no upper bound.
    samples : int
        The sample size N.
    coincidences : int
        N minus the number of distinct states.
    problems : tuple of str
        Messages of the failed checks. Empty if the estimate is reliable.
    notes : tuple of str
        Assumptions and caveats that do not affect `reliable`.
    seconds : float or None
        Elapsed time, set by `estimate_all`.
    """

    method: str
    entropy: float
    error: float
    samples: int
    coincidences: int
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    seconds: float | None = field(default=None, compare=False, metadata=NOT_STORED)
    provenance: Provenance = field(default_factory=Provenance, compare=False)

    @property
    def estimate(self) -> Estimate:
        """The entropy, which unlike `entropy` is NaN unless it is reliable."""
        return Estimate(self.entropy if self.reliable else math.nan, self.error)

    @property
    def checks(self) -> tuple[Check, ...]:
        return convert_problems(self.problems)

    @property
    def verdict(self) -> str:
        return join_text(" ", ["Not reliable.", *self.problems]) if self.problems else "The estimate passed its checks."

    @property
    def too_small(self) -> bool:
        """Whether the sample has fewer than 5 coincidences."""
        return self.coincidences < MIN_COINCIDENCES

    @property
    def reliable(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def name(self) -> str:
        """Display name of the estimator."""
        return METHOD_NAMES[self.method]

    def format_value(self, unit: str = "nats") -> str:
        """Format the estimate as ``entropy ± error unit``."""
        return format_estimate(self.entropy, self.error, unit) if math.isfinite(self.entropy) else "no estimate"

    def _list_report_lines(self, unit: str) -> list[str]:
        status = "" if self.reliable else ", not reliable"
        return [join_text("\n  ", [f"{self.name}: {self.format_value(unit)}{status}", *self.problems, *self.notes])]

    def _describe_method(self) -> MethodText:
        text, citations = _METHOD_TEXTS[self.method]
        return MethodText(f"The entropy was estimated from {self.samples:,} samples by {text}.", citations)


class EntropyInterval(NamedTuple):
    """The entropies that the counts allow with 95% confidence, in nats. `upper` is infinite if there is no bound."""

    lower: float
    upper: float

    def format_value(self, unit: str = "nats") -> str:
        """Format the interval as ``lower to upper unit`` or ``at least lower unit``, rounded outward."""
        lower, upper = self.lower * PER_NAT[unit], self.upper * PER_NAT[unit]
        decimals = min(max(1 - math.floor(math.log10(upper - lower)), 2), 6) if lower < upper < math.inf else 2
        scale = 10**decimals
        lower_text = f"{math.floor(lower * scale) / scale:.{decimals}f}"
        if upper == math.inf:
            return f"at least {lower_text} {unit}"
        return f"{lower_text} to {math.ceil(upper * scale) / scale:.{decimals}f} {unit}"


class EnergyGroup(NamedTuple):
    """A non-empty energy interval: its lowest and highest sampled energies, its counts and its NSB estimate."""

    lowest: float
    highest: float
    samples: int
    coincidences: int
    entropy: float
    error: float


@dataclass(frozen=True, kw_only=True, repr=False)
class GroupingEstimate(SampleEstimate):
    """The grouping estimate at a fixed M.

    Attributes
    ----------
    groups : int
        M, including empty intervals.
    drift : float
        The estimate minus the estimate from half the data. A positive drift indicates a negative bias.
    parts : tuple of EnergyGroup
        The non-empty intervals, in ascending order of energy.
    """

    groups: int
    drift: float
    parts: tuple[EnergyGroup, ...]

    @property
    def name(self) -> str:
        return f"Grouping, M = {self.groups}"


@dataclass(frozen=True, kw_only=True, repr=False)
class AutoGroupingEstimate(SampleEstimate):
    """The grouping estimate with M selected automatically.

    Attributes
    ----------
    steps : tuple of GroupingEstimate
        The estimates evaluated, for M = 1, 2, ...
    lookahead : tuple of GroupingEstimate
        The estimates with K capped at N² that were also compared with M = 1, if K is larger or unknown.
    chosen : tuple of int
        The one or two values of M whose estimates are averaged.
    reason : str
        Why the search stopped.
    """

    steps: tuple[GroupingEstimate, ...]
    lookahead: tuple[GroupingEstimate, ...]
    chosen: tuple[int, ...]
    reason: str


class FractionCurve(NamedTuple):
    """The estimate at M = `groups` against the fraction α of the data. `samples` is αN."""

    groups: int
    fractions: np.ndarray
    samples: np.ndarray
    entropy: np.ndarray
    error: np.ndarray


@dataclass(frozen=True)
class BoltzmannCheck:
    """A goodness-of-fit test of the counts against the Boltzmann weights.

    Attributes
    ----------
    passed : bool
        Whether `deviation` and `scatter` are both within their thresholds.
    summary : str
        The outcome as a sentence.
    temperature, temperature_error : float
        The maximum-likelihood temperature and its standard error. NaN if the counts do not determine it.
    deviation : float
        Likelihood-ratio z-score of the stated temperature.
    scatter : float
        Overdispersion z-score of the counts at the stated temperature.
    """

    passed: bool
    summary: str
    temperature: float
    temperature_error: float
    deviation: float
    scatter: float


@dataclass(frozen=True, kw_only=True, repr=False)
class KnownEnergiesEstimate(SampleEstimate):
    """The estimate from Boltzmann weights.

    Attributes
    ----------
    temperature : float
        The stated temperature, or the fitted one. NaN if the counts do not determine it.
    temperature_sensitivity : float
        The standard error, in nats, that the uncertainty of the fitted temperature causes. It is part of `error` only
        if the temperature was fitted. Infinite if the counts do not bound the temperature.
    log_z : float
        The estimate of ln Z.
    check : BoltzmannCheck or None
        None if the temperature was fitted, or the sample has too few coincidences for the test.
    """

    temperature: float
    temperature_sensitivity: float
    log_z: float
    check: BoltzmannCheck | None
