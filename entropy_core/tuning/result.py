"""The outcome of tuning: statistics for each value of a setting, and the choice of the best value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from entropy_core.checks import Check, list_remedies
from entropy_core.errors import require_choice
from entropy_core.formatting import Message, join_text
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    import pandas as pd

FIXED_EFFORT_SWEEPS = {"nsweeps": 16, "nsweeps_zero": 400, "nsweeps_theta": 100}
"""Initial sweep counts for a run of fixed effort."""
_MAX_BIAS_Z_SCORE = 3.5
_MIN_DISTINGUISHABLE_RATIO = 1.1
"""Scores closer than this are reported as equal, even if the repeats resolve them."""


class TuningPoint(NamedTuple):
    """The repeats at one value. Entropies are in nats, and `docs/tuning.md` defines each field."""

    value: float
    repeats: int
    converged: int
    entropy: float
    error: float
    standard_deviation: float
    bias: float
    bias_error: float
    site_updates: float
    seconds: float
    theta_max_used: float
    score: float
    score_error: float
    problem: str


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The result of `tune`.

    Attributes
    ----------
    setting : str
        The name of the varied setting.
    values : tuple of float
        Its values, in increasing order.
    repeats : int
        Runs for each value.
    settings : Settings
        The other settings.
    exact_entropy : float or None
        In nats.
    results : tuple of EntropyResult
        The runs, in order of value.
    """

    setting: str
    values: tuple[float, ...]
    repeats: int
    settings: Settings
    exact_entropy: float | None = None
    results: tuple[EntropyResult, ...] = ()

    @property
    def converged(self) -> bool:
        """Whether there is a `best` value."""
        return self.best is not None

    @property
    def checks(self) -> tuple[Check, ...]:
        """Those of the runs at the best value, or else of all runs."""
        best = self.best
        runs = (run for run in self.results if not best or getattr(run.settings, self.setting) == best.value)
        return tuple(check for run in runs for check in run.checks)

    @property
    def estimate(self) -> Estimate:
        """The mean entropy of the runs at the best value."""
        best = self.best
        return Estimate(best.entropy, best.error / math.sqrt(best.repeats)) if best else Estimate(math.nan, math.nan)

    @property
    def verdict(self) -> str:
        return self.reason

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    @property
    def provenance(self) -> Provenance:
        first = self.results[0].provenance if self.results else Provenance()
        settings = {**first.settings, **vars(self.settings), self.setting: self.values, "repeats": self.repeats}
        return replace(first, settings=settings)

    @property
    def is_fixed_effort(self) -> bool:
        """Whether every sweep count is given, so that the tolerance has no effect."""
        return all(name == self.setting or getattr(self.settings, name) for name in FIXED_EFFORT_SWEEPS)

    @property
    def is_complete(self) -> bool:
        return len(self.results) == len(self.values) * self.repeats

    @cached_property
    def points(self) -> tuple[TuningPoint, ...]:
        """The statistics of each value that has a run."""
        groups = (self.results[start : start + self.repeats] for start in range(0, len(self.results), self.repeats))
        return tuple(self._summarize_runs(value, runs) for value, runs in zip(self.values, groups, strict=False))

    @property
    def best(self) -> TuningPoint | None:
        """The lowest score, then error, among the points without a problem. None if there is none, or runs remain."""
        eligible = (point for point in self.points if self.is_complete and not point.problem)
        return min(eligible, key=lambda point: (point.score, point.error), default=None)

    @property
    def reason(self) -> str:
        """Why `best` was chosen, which values are as good, and which were excluded."""
        if not self.is_complete:
            return f"{len(self.results)} of {len(self.values) * self.repeats} runs are complete."
        excluded: dict[str, list[TuningPoint]] = {}
        for point in self.points:
            if point.problem:
                excluded.setdefault(point.problem, []).append(point)
        sentences = (
            self._explain_best(self.best) if self.best else [Message(f"No value of {{@{self.setting}}} is usable.")]
        )
        sentences += [f"Excluded: {_list_values(points)} ({problem})." for problem, points in excluded.items()]
        if not self.best:
            checks = [check for result in self.results[-self.repeats :] for check in result.checks]
            sentences += list_remedies(checks)
        return join_text(" ", sentences)

    def to_frame(self, unit: str = "nats") -> "pd.DataFrame":
        """Return one row for each value.

        Parameters
        ----------
        unit : {"nats", "bits"}

        Returns
        -------
        pandas.DataFrame
            The fields of `points`, with `value` named after the setting, and `best` and `unit`.
        """
        import pandas as pd

        require_choice("unit", unit, PER_NAT)
        table = pd.DataFrame(self.points, columns=TuningPoint._fields)
        table[["entropy", "error", "standard_deviation", "bias", "bias_error"]] *= PER_NAT[unit]
        table[["score", "score_error"]] *= PER_NAT[unit] ** 2 if self.is_fixed_effort else 1
        best = self.best
        return table.assign(best=[point is best for point in self.points], unit=unit).rename(
            columns={"value": self.setting}
        )

    def _describe_method(self) -> MethodText:
        text, citations = self.results[0]._describe_method() if self.results else ("", ())
        return MethodText(f"The run was repeated with new seeds at each value of {self.setting}. {text}", citations)

    def _summarize_runs(self, value: float, runs: Sequence[EntropyResult]) -> TuningPoint:
        entropies, errors, costs = np.array(
            [(run.unconfirmed_entropy, run.entropy_error, run.site_updates) for run in runs], float
        ).T
        count, converged_count = len(runs), sum(run.converged for run in runs)
        error = float(np.sqrt(np.mean(errors**2)))
        bias = math.nan if self.exact_entropy is None else float(entropies.mean()) - self.exact_entropy
        # The variance falls as 1/cost, so variance × cost compares runs of different lengths.
        scores = errors**2 * costs if self.is_fixed_effort else costs
        theta_max_used, problem = float(np.mean([run.theta_max for run in runs])), ""
        if converged_count < count:
            names = dict.fromkeys(check.name for run in runs for check in run.checks if not check.passed)
            problem = f"failed a check: {', '.join(names)}"
        elif self.setting == "theta_max" and theta_max_used > value * (1 + 1e-9):
            problem = f"too small, and raised to {theta_max_used:.3g} by the search"
        elif abs(bias) > _MAX_BIAS_Z_SCORE * error / math.sqrt(count):
            problem = f"biased by over {_MAX_BIAS_Z_SCORE} standard errors"
        elif not self.is_fixed_effort and error > self.settings.tolerance:
            problem = "error above the tolerance"
        return TuningPoint(
            value=value,
            repeats=count,
            converged=converged_count,
            entropy=float(entropies.mean()) if converged_count == count else math.nan,
            error=error,
            standard_deviation=_compute_standard_deviation(entropies),
            bias=bias,
            bias_error=math.nan if self.exact_entropy is None else error / math.sqrt(count),
            site_updates=float(costs.mean()),
            seconds=float(np.mean([run.seconds for run in runs])),
            theta_max_used=theta_max_used,
            score=float(scores.mean()),
            score_error=_compute_standard_deviation(scores) / math.sqrt(count),
            problem=problem,
        )

    def _explain_best(self, best: TuningPoint) -> list[str]:
        others = [point for point in self.points if not point.problem and point is not best]
        reason = "reaches the tolerance of {tolerance:.3g nats} at the lowest cost: {cost} site updates."
        if self.is_fixed_effort:
            reason = "gives the smallest error for its cost: ± {error:.2g nats} for {cost} site updates."
        values = {
            "tolerance": self.settings.tolerance,
            "error": best.error,
            "cost": format_site_updates(best.site_updates),
        }
        sentences: list[str] = [Message(f"{{@{self.setting}}} = {best.value:g} {reason}", **values)]
        ties = [point for point in others if _is_tie(best, point)]
        if ties:
            sentences.append(f"Within the noise of the repeats, it is no better than {_list_values(ties)}.")
        if worse := [point for point in others if point not in ties]:
            worst = max(worse, key=lambda point: point.score)
            goal = "error" if self.is_fixed_effort else "tolerance"
            sentences.append(
                f"For the same {goal}, the value {worst.value:g} costs {worst.score / best.score:.1f} times as much."
            )
        return sentences


def format_site_updates(count: float) -> str:
    """Format a cost with three significant digits, such as "24.6 million"."""
    rounded = float(f"{count:.3g}")
    for scale, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if rounded >= scale:
            return f"{rounded / scale:g} {name}"
    return f"{rounded:,.0f}"


def _is_tie(best: TuningPoint, other: TuningPoint) -> bool:
    noise = 2 * math.hypot(best.score_error, other.score_error)
    return other.score <= _MIN_DISTINGUISHABLE_RATIO * best.score or other.score - best.score <= noise


def _compute_standard_deviation(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 and np.isfinite(values).all() else math.nan


def _list_values(points: Sequence[TuningPoint]) -> str:
    return ", ".join(f"{point.value:g}" for point in points)
