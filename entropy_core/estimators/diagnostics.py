"""Reliability checks. Each `check_` function returns the message of its failure, or an empty string."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from entropy_core.estimators import messages
from entropy_core.estimators.result import MIN_COINCIDENCES, EnergyGroup
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.spectrum import FrequencySpectrum
from entropy_core.formatting import Message
from entropy_core.provenance import Provenance, record_arrays

DRIFT_FRACTION = 0.5
"""The drift is the estimate from all the data minus the estimate from this fraction."""
_MAX_STATE_COUNT_Z_SCORE = 4.5
_MAX_UNRESOLVED_FRACTION = 0.5
_MAX_UNRESOLVED_ERROR = 1.0
"""In nats."""
_EXCESS_COUNTS = np.arange(1.0, 40)
"""n − 2 for the counts n ≥ 3 that the long-tail test sums over."""


class SampleDiagnostics(TypedDict):
    """The fields of `SampleEstimate` that every estimator fills in the same way."""

    samples: int
    coincidences: int
    problems: tuple[str, ...]
    provenance: Provenance


class UnresolvedGroups(NamedTuple):
    """The message on groups without a coincidence: a `problem` if they invalidate the estimate, else a `note`."""

    problem: str = ""
    note: str = ""


def compute_diagnostics(
    source: Sample | FrequencySpectrum, estimator_problem: str, k: int | None = None
) -> SampleDiagnostics:
    """Check the sample's independence and size, and its agreement with `k`. A failure replaces `estimator_problem`."""
    spectrum = source.spectrum if isinstance(source, Sample) else source
    sample_count, coincidence_count = spectrum.sample_count, spectrum.coincidence_count
    problems = list(filter(None, [check_state_count(spectrum, k)]))
    if isinstance(source, Sample) and source.stride > 1:
        problems.append(Message(messages.CORRELATED_SAMPLES, stride=source.stride))
    if coincidence_count < MIN_COINCIDENCES:
        problems.append(
            messages.TOO_FEW_COINCIDENCES.format(
                coincidence_count=coincidence_count, sample_count=sample_count, minimum=MIN_COINCIDENCES
            )
        )
    if estimator_problem and not problems:
        problems.append(estimator_problem)
    files = source.source.files if isinstance(source, Sample) else ()
    provenance = Provenance(files or (record_arrays("samples", "frequency spectrum", *spectrum),))
    return {
        "samples": sample_count,
        "coincidences": coincidence_count,
        "problems": tuple(problems),
        "provenance": provenance,
    }


def check_state_count(spectrum: FrequencySpectrum, k: int | None) -> str:
    """Fail if there are fewer coincidences than the uniform distribution on `k` states gives, which has the fewest."""
    sample_count = spectrum.sample_count
    if k is None or not 1 < k < sample_count**2:
        return ""
    log_unseen_fraction = sample_count * math.log1p(-1 / k)
    expected = sample_count + k * math.expm1(log_unseen_fraction)
    # The numbers of coincidences and of unseen states differ by a constant, and each has a variance below its mean.
    max_variance = min(expected, k * math.exp(log_unseen_fraction))
    if expected - spectrum.coincidence_count <= _MAX_STATE_COUNT_Z_SCORE * math.sqrt(max(max_variance, 1)):
        return ""
    return Message(messages.K_CONTRADICTED, k=int(k), coincidence_count=spectrum.coincidence_count, expected=expected)


def check_missing_mass(spectrum: FrequencySpectrum, error: float) -> str:
    """Fail if unobserved states, each with probability below 1/N, contribute more entropy than `error`."""
    missing_mass = spectrum.get_multiplicity(1) / spectrum.sample_count
    if missing_mass * math.log(spectrum.sample_count) > error:
        return messages.MISSING_MASS.format(percentage=100 * missing_mass)
    return ""


def check_drift(drift: float, error: float) -> str:
    """Fail if the magnitude of `drift` exceeds `error`."""
    if abs(drift) > error:
        return messages.POSITIVE_DRIFT if drift > 0 else messages.NEGATIVE_DRIFT
    return ""


def check_nsb_bias(spectrum: FrequencySpectrum, k: int | None, entropy: float, error: float, drift: float) -> str:
    """Fail if the NSB estimate drifts, or the counts have a longer tail than its prior allows."""
    if drift > 0 and is_near_max_entropy(spectrum, k, entropy, error):
        return ""
    return check_drift(drift, error) or (messages.LONG_TAIL if _has_long_tail(spectrum, error) else "")


def is_near_max_entropy(spectrum: FrequencySpectrum, k: int | None, entropy: float, error: float) -> bool:
    """Whether `entropy` is within 3 standard errors of ln K, which bounds the negative bias despite any drift."""
    return entropy + 3 * error > spectrum.compute_log_k(k)


def _has_long_tail(spectrum: FrequencySpectrum, error: float) -> bool:
    """Whether the multiplicities decay more slowly than under the Ewens distribution, NSB's longest-tailed prior.

    Under it, the multiplicity of the count n is Poisson with mean singleton_count × coverageⁿ⁻¹/n.
    """
    singleton_count = spectrum.get_multiplicity(1)
    coverage = 1 - singleton_count / spectrum.sample_count
    if coverage > 0.5:
        expected_doubletons = singleton_count * coverage / 2
        min_doubletons = expected_doubletons - 3 * math.sqrt(expected_doubletons * (1 + coverage / 2))
        return 1 - coverage > error / 2 and spectrum.get_multiplicity(2) < min_doubletons
    # At low coverage, the number of occurrences beyond each state's second is the more powerful statistic.
    expected_multiplicities = singleton_count * coverage ** (_EXCESS_COUNTS + 1) / (_EXCESS_COUNTS + 2)
    expected_excess = _EXCESS_COUNTS @ expected_multiplicities
    excess_variance = _EXCESS_COUNTS**2 @ expected_multiplicities
    observed_excess = spectrum.sample_count - 2 * spectrum.distinct_count + singleton_count
    return bool(observed_excess > expected_excess + 3 * math.sqrt(excess_variance) + 1)


def classify_unresolved_groups(groups: Sequence[EnergyGroup]) -> UnresolvedGroups:
    """Decide whether the groups without a coincidence, whose entropy only ln K bounds, invalidate the estimate."""
    unresolved_groups = [group for group in groups if group.coincidences == 0]
    if not unresolved_groups:
        return UnresolvedGroups()
    sample_count = sum(group.samples for group in groups)
    fraction = sum(group.samples for group in unresolved_groups) / sample_count
    weighted_error = sum(group.samples * group.error for group in unresolved_groups) / sample_count
    values = {"unresolved_count": len(unresolved_groups), "group_count": len(groups), "percentage": 100 * fraction}
    if fraction > _MAX_UNRESOLVED_FRACTION or weighted_error > _MAX_UNRESOLVED_ERROR:
        return UnresolvedGroups(problem=messages.UNRESOLVED_GROUPS_PROBLEM.format(**values))
    return UnresolvedGroups(note=messages.UNRESOLVED_GROUPS_NOTE.format(**values))
