"""The choice between a point estimate, whose error must cover what the data cannot tell apart, and the interval."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from entropy_core.estimators import messages
from entropy_core.estimators.diagnostics import check_state_count, compute_diagnostics
from entropy_core.estimators.interval import Z_SCORE, compute_assumed_k, compute_interval, project_spectra
from entropy_core.estimators.result import EntropyInterval, KnownEnergiesEstimate, SampleEstimate
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.spectrum import FrequencySpectrum
from entropy_core.formatting import Message
from entropy_core.units import format_count

_MAX_SINGLETON_FRACTION = 0.005
"""Below this, unobserved states have so little probability that an estimate hardly depends on K."""
_MAX_WIDENING_FACTOR = 2.0
_ACCEPTABLE_ERROR, _MAX_ERROR, _MAX_TEMPERATURE_SENSITIVITY = 0.25, 1.0, 0.6
"""In nats."""


class Recommendation(NamedTuple):
    estimates: tuple[SampleEstimate, ...]
    best: SampleEstimate | None
    interval: EntropyInterval
    bounded_interval: EntropyInterval
    """The interval at the assumed limit on K, if K is unknown."""


def recommend_estimate(sample: Sample, k: int | None, estimates: Sequence[SampleEstimate]) -> Recommendation:
    """Select the estimate to report, and mark as unreliable those that it does not confirm."""
    spectrum, has_problem = sample.spectrum, bool(_list_sample_problems(sample, k))
    k = None if check_state_count(spectrum, k) else k
    bounded_interval = interval = compute_interval(spectrum, _get_finite_log_k(spectrum, k))
    if k is None and spectrum.get_multiplicity(1):
        interval = interval._replace(upper=math.inf)
    estimates = [_check_known_energies(estimate, interval) for estimate in estimates]
    best = None
    if not has_problem:
        best = _select_from_energies(spectrum, k, estimates) or _select_from_counts(
            spectrum, k, estimates, bounded_interval
        )
    return Recommendation(
        tuple(_check_against_best(item, best) for item in estimates), best, interval, bounded_interval
    )


def _get_finite_log_k(spectrum: FrequencySpectrum, k: int | None) -> float:
    return spectrum.compute_log_k(compute_assumed_k(spectrum) if k is None else k)


def _format_k(spectrum: FrequencySpectrum, k: int | None) -> str:
    return format_count(_get_finite_log_k(spectrum, k)).replace("1.0e", "1e").removesuffix(".0")


def _list_sample_problems(sample: Sample, k: int | None) -> tuple[str, ...]:
    return (messages.SEQUENCE_FAMILY,) if sample.source.is_family else compute_diagnostics(sample, "", k)["problems"]


def _has_few_singletons(spectrum: FrequencySpectrum) -> bool:
    return spectrum.get_multiplicity(1) <= _MAX_SINGLETON_FRACTION * spectrum.sample_count


def _check_known_energies(estimate: SampleEstimate, interval: EntropyInterval) -> SampleEstimate:
    """Mark a known-energies estimate as unreliable if the counts contradict it, or cannot confirm its temperature."""
    if not (isinstance(estimate, KnownEnergiesEstimate) and estimate.reliable):
        return estimate
    if not interval.lower - 2 * estimate.error <= estimate.entropy <= interval.upper + 2 * estimate.error:
        return replace(estimate, problems=(messages.OUTSIDE_INTERVAL,), notes=())
    if estimate.temperature_sensitivity > _MAX_TEMPERATURE_SENSITIVITY:
        template = messages.TEMPERATURE_UNCONFIRMED if estimate.check else messages.TEMPERATURE_IMPRECISE
        problem = Message(template, temperature=estimate.temperature, entropy=(estimate.entropy, estimate.error))
        return replace(estimate, problems=(problem,), notes=())
    return estimate


def _select_from_energies(
    spectrum: FrequencySpectrum, k: int | None, estimates: Sequence[SampleEstimate]
) -> SampleEstimate | None:
    estimate = estimates[-1]
    if not (isinstance(estimate, KnownEnergiesEstimate) and estimate.reliable):
        return None
    # An energy level with a probability of 1/N is often absent from the sample, and so from the standard error.
    log_k = min(_get_finite_log_k(spectrum, k), _get_finite_log_k(spectrum, None))
    max_information = log_k + math.log(spectrum.sample_count)
    error = math.hypot(estimate.error, (max_information - estimate.entropy) / spectrum.sample_count)
    sensitivity, notes = estimate.temperature_sensitivity, estimate.notes
    if estimate.method == "known_energies" and sensitivity > error:
        is_weak = sensitivity > _MAX_WIDENING_FACTOR * error
        template = messages.TEMPERATURE_WEAKLY_CONFIRMED if is_weak else messages.TEMPERATURE_ASSUMED
        notes += (Message(template, temperature=estimate.temperature, sensitivity=sensitivity, error=error),)
        error = math.hypot(error, sensitivity) if is_weak else error
    return replace(estimate, error=error, notes=notes)


def _select_from_counts(
    spectrum: FrequencySpectrum, k: int | None, estimates: Sequence[SampleEstimate], interval: EntropyInterval
) -> SampleEstimate | None:
    def compute_covering_error(estimate: SampleEstimate) -> float:
        return max(estimate.error, *(abs(end - estimate.entropy) / Z_SCORE for end in interval))

    candidates = [estimate for estimate in estimates if estimate.method in ("nsb", "miller_madow")]
    estimate = min(candidates, key=lambda item: compute_covering_error(item) / (1.2 if item.method == "nsb" else 1))
    error = compute_covering_error(estimate)
    is_narrow = k is not None and error <= max(_MAX_WIDENING_FACTOR * estimate.error, _ACCEPTABLE_ERROR)
    if error > _MAX_ERROR or not (is_narrow or _has_few_singletons(spectrum)):
        return None
    notes = [messages.ERROR_COVERS_INTERVAL] if error > estimate.error else []
    if k is None:
        notes.append(messages.K_ASSUMED.format(k=_format_k(spectrum, k)))
    # The widened error covers any bias that the estimator's own checks found.
    return replace(estimate, error=error, problems=(), notes=tuple(notes))


def _check_against_best(estimate: SampleEstimate, best: SampleEstimate | None) -> SampleEstimate:
    if best and estimate.method == best.method:
        return replace(estimate, problems=())
    if not estimate.reliable:
        return estimate
    if best and abs(estimate.entropy - best.entropy) > 3 * math.hypot(estimate.error, best.error):
        return replace(estimate, problems=(messages.INCONSISTENT_WITH_BEST.format(name=best.name),))
    if best is None or abs(estimate.entropy - best.entropy) + best.error > 3 * estimate.error:
        return replace(estimate, problems=(messages.NOT_CONFIRMED,))
    return estimate


def explain_recommendation(sample: Sample, k: int | None, recommendation: Recommendation) -> tuple[str, ...]:
    """Return the assumptions of the best estimate, or why there is none and what would narrow the interval."""
    spectrum, best, last_estimate = sample.spectrum, recommendation.best, recommendation.estimates[-1]
    notes = list(sample_problems := _list_sample_problems(sample, k))
    k = None if check_state_count(spectrum, k) else k
    if isinstance(last_estimate, KnownEnergiesEstimate) and not sample_problems:
        notes += last_estimate.problems
    formatted_k = _format_k(spectrum, k)
    if k is not None and k == sample.source.k:
        notes.append(messages.K_IMPLIED.format(k=formatted_k))
    if best:
        notes += best.notes
    if recommendation.interval.upper == math.inf:
        increment = math.log(10) * spectrum.get_multiplicity(1) / spectrum.sample_count
        upper = recommendation.bounded_interval.upper
        notes.append(Message(messages.K_WOULD_BOUND, k=formatted_k, upper=upper, increment=increment))
    elif k is None:
        notes.append(messages.K_ASSUMED.format(k=formatted_k))
    if not (best or sample.source.is_family):
        notes += _describe_required_samples(sample, k, recommendation.interval)
    return tuple(dict.fromkeys(notes))


def _describe_required_samples(sample: Sample, k: int | None, interval: EntropyInterval) -> list[str]:
    if sample.stride > 1:
        return []
    log_k, is_bounded = _get_finite_log_k(sample.spectrum, k), interval.upper < math.inf
    for spectrum in project_spectra(sample.spectrum, log_k):
        if is_bounded:
            lower, upper = compute_interval(spectrum, log_k)
            is_sufficient = upper - lower <= (interval.upper - interval.lower) / 2
        else:
            is_sufficient = _has_few_singletons(spectrum)
        if is_sufficient:
            template = messages.SAMPLES_TO_HALVE if is_bounded else messages.SAMPLES_WITHOUT_K
            return [template.format(sample_count=f"{float(f'{spectrum.sample_count:.1e}'):,.0f}")]
    return []
