"""All applicable estimators on one sample, and the selection of the best estimate."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from html import escape

from entropy_core.checks import Check
from entropy_core.errors import create_parameter_error
from entropy_core.estimators.counting import ma, miller_madow, nsb, plug_in
from entropy_core.estimators.grouping import auto_grouping, grouping
from entropy_core.estimators.known_energies import known_energies
from entropy_core.estimators.recommendation import Recommendation, explain_recommendation, recommend_estimate
from entropy_core.estimators.report import list_report_lines
from entropy_core.estimators.result import AutoGroupingEstimate, EntropyInterval, SampleEstimate, convert_problems
from entropy_core.estimators.sample import Sample, require_sample
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result


@dataclass(frozen=True, repr=False)
class Survey(Result):
    """The result of `estimate_all`. Index it by an estimate's `method`, or by its `name` for a fixed M.

    Attributes
    ----------
    sample : Sample
    k : int or None
        The number of possible states, as passed or as a sequence file implies.
    estimates : tuple of SampleEstimate
        Each with its own standard error.
    best : SampleEstimate or None
        The estimate to report, with an error that also covers what the data cannot tell apart. None if there is no
        such estimate, and `interval` is then the answer.
    interval : EntropyInterval
        The entropies that the counts alone allow.
    notes : tuple of str
        The assumptions of `best`, or why there is none and what would narrow `interval`.
    """

    layout = "entropy_core.io.results.estimate_layout:EstimateLayout"

    sample: Sample
    k: int | None
    _recommendation: Recommendation
    provenance: Provenance = field(default_factory=Provenance, compare=False)

    @property
    def estimate(self) -> Estimate:
        """The entropy of `best`."""
        return self.best.estimate if self.best else Estimate(math.nan, math.nan)

    @property
    def checks(self) -> tuple[Check, ...]:
        """Those of `best`, or else the distinct problems of all estimates."""
        return convert_problems(
            dict.fromkeys(() if self.best else (text for item in self.estimates for text in item.problems))
        )

    @property
    def verdict(self) -> str:
        return f"{self.best.name} passed its checks." if self.best else "No estimate is reliable, only the interval."

    @property
    def estimates(self) -> tuple[SampleEstimate, ...]:
        return self._recommendation.estimates

    @property
    def best(self) -> SampleEstimate | None:
        return self._recommendation.best

    @property
    def interval(self) -> EntropyInterval:
        return self._recommendation.interval

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return explain_recommendation(self.sample, self.k, self._recommendation)

    def __getitem__(self, method: str) -> SampleEstimate:
        return {key: estimate for estimate in self.estimates for key in (estimate.method, estimate.name)}[method]

    def format_text(self, unit: str = "nats") -> str:
        """Format the estimates as a table in `unit`, with their problems and notes as footnotes."""
        return self.summary(unit)

    def _list_report_lines(self, unit: str) -> list[str]:
        return list_report_lines(self.sample, self.estimates, self.best, self.interval, self.notes, unit)

    def _describe_method(self) -> MethodText:
        text, citations = self.best._describe_method() if self.best else ("No point estimate was reliable.", ())
        interval_text = "A 95% interval for the entropy was computed from the counts alone, without a prior {}."
        return MethodText(f"{interval_text} {text}", ("Valiant and Valiant 2013", *citations))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>"

    def to_dict(self) -> dict[str, object]:
        """Return the record that begins the output of `entropy-lab estimate --json`."""
        spectrum = self.sample.spectrum
        return {
            "schema_version": 1,
            "unit": "nats",
            **{key: getattr(self.best, key, None) for key in ("entropy", "error", "method")},
            "reliable": self.best is not None,
            "interval": list(self.interval),
            "notes": self.notes,
            "columns": self.sample.source.to_dict(),
            "samples": spectrum.sample_count,
            "distinct": spectrum.distinct_count,
            "coincidences": spectrum.coincidence_count,
            "stride": self.sample.stride,
            "log_k": spectrum.compute_log_k(self.k),
            "estimates": [_to_record(estimate) for estimate in self.estimates],
        }


def _to_record(estimate: SampleEstimate) -> dict[str, object]:
    # Omitting `seconds` makes the output deterministic.
    keys = ["name", "reliable", "too_small", *(item.name for item in fields(estimate) if item.compare)]
    record = {key: getattr(estimate, key) for key in keys}
    if isinstance(estimate, AutoGroupingEstimate):
        record["steps"] = [_to_record(step) for step in estimate.steps]
        record["lookahead"] = [_to_record(step) for step in estimate.lookahead]
    return record


def compute_birthday_threshold(entropy: float) -> float:
    """Return exp(S/2), an approximate upper bound on the sample size at the first coincidence."""
    return math.exp(entropy / 2) if entropy < 1400 else math.inf


def estimate_all(
    sample: Sample, k: int | None = None, temperature: float | None = None, groups: int | Sequence[int] = ()
) -> Survey:
    """Run every estimator that applies to a sample, and recommend an estimate or an interval.

    Parameters
    ----------
    sample : Sample
        If it has energies, `auto_grouping` and `known_energies` run in addition to the estimators from counts.
    k : int, optional
        The number of possible states. By default it is unknown, unless the sample was read from a sequence file.
    temperature : float, optional
        The temperature for `known_energies`, which by default fits it. Requires energies.
    groups : int or sequence of int
        Adds `grouping` at each of these values of M. Requires energies.

    Returns
    -------
    Survey
        Its `best` is the known-energies estimate if the counts confirm the temperature, else NSB or Miller–Madow if
        the interval is narrow, else None.
    """
    require_sample(sample)
    k = sample.source.k if k is None else k
    settings = {"ln_k": sample.spectrum.compute_log_k(k) if k else None, "temperature": temperature}
    estimates, provenance = [], sample.source.create_provenance([sample.counts, sample.energies], **settings)
    for estimator in _select_estimators(sample, k, temperature, (groups,) if isinstance(groups, int) else groups):
        start_time = time.perf_counter()
        estimates.append(replace(estimator(sample), seconds=time.perf_counter() - start_time, provenance=provenance))
    return Survey(sample, k, recommend_estimate(sample, k, estimates), provenance)


def _select_estimators(
    sample: Sample, k: int | None, temperature: float | None, group_counts: Sequence[int]
) -> list[Callable[[Sample], SampleEstimate]]:
    if sample.energies is None and (temperature is not None or len(group_counts)):
        parameter = "groups" if temperature is None else "temperature"
        raise create_parameter_error(parameter, "requires energies, and these samples have none.")
    estimators: list[Callable[[Sample], SampleEstimate]] = [plug_in, miller_madow, ma, partial(nsb, k=k)]
    if sample.energies is not None:
        estimators += [partial(grouping, groups=group_count, k=k) for group_count in dict.fromkeys(group_counts)]
        estimators.append(partial(auto_grouping, k=k))
        estimators.append(partial(known_energies, temperature=temperature, k=k))
    return estimators
