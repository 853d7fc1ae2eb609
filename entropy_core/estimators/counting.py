"""Estimators that need only the counts of states."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from entropy_core.errors import InputError
from entropy_core.estimators import messages
from entropy_core.estimators.diagnostics import DRIFT_FRACTION, check_missing_mass, check_nsb_bias, compute_diagnostics
from entropy_core.estimators.result import SampleEstimate
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.spectrum import CountsLike, FrequencySpectrum, to_integer_array

Counts: TypeAlias = CountsLike | Sample | None
Multiplicities: TypeAlias = Mapping[int, int] | None


def nsb(counts: Counts = None, k: int | None = None, *, multiplicities: Multiplicities = None) -> SampleEstimate:
    """Estimate the entropy with the Bayesian estimator of Nemenman, Shafee and Bialek.

    Parameters
    ----------
    counts : array_like, mapping or Sample, optional
        The number of occurrences of each state.
    k : int, optional
        The number of possible states, of any magnitude. By default the large-K limit is used.
    multiplicities : mapping, optional
        In place of `counts`: maps each count n to the number of states that occur n times.

    Returns
    -------
    SampleEstimate
        The posterior mean and standard deviation, in nats.

    References
    ----------
    Nemenman, Shafee and Bialek (2002), "Entropy and inference, revisited", NIPS 14.
    """
    source, spectrum = _parse_counts(counts, multiplicities)
    log_k = spectrum.compute_log_k(k)
    entropy, variance = spectrum.compute_nsb_moments(log_k)
    error = math.sqrt(variance)
    drift = entropy - spectrum.compute_nsb_moments(log_k, DRIFT_FRACTION)[0]
    diagnostics = compute_diagnostics(source, check_nsb_bias(spectrum, k, entropy, error, drift), k)
    notes = [messages.LARGE_K_LIMIT] if k is None else []
    if not diagnostics["problems"] and 2 * spectrum.get_multiplicity(1) > diagnostics["samples"]:
        notes.append(messages.MOSTLY_SINGLETONS)
    return SampleEstimate(method="nsb", entropy=entropy, error=error, notes=tuple(notes), **diagnostics)


def plug_in(counts: Counts = None, *, multiplicities: Multiplicities = None) -> SampleEstimate:
    """Estimate the entropy as that of the observed frequencies.

    Parameters
    ----------
    counts, multiplicities
        As in `nsb`.

    Returns
    -------
    SampleEstimate
        In nats. The standard error excludes the bias.
    """
    source, spectrum = _parse_counts(counts, multiplicities)
    entropy, error = _compute_plug_in_entropy(spectrum)
    problem = check_missing_mass(spectrum, error)
    if not problem and _compute_miller_madow_correction(spectrum) > error:
        problem = messages.PLUG_IN_BIAS
    return SampleEstimate(method="plug_in", entropy=entropy, error=error, **compute_diagnostics(source, problem))


def miller_madow(counts: Counts = None, *, multiplicities: Multiplicities = None) -> SampleEstimate:
    """Estimate the entropy as the plug-in estimate plus the first-order correction (distinct states − 1)/2N.

    Parameters
    ----------
    counts, multiplicities
        As in `nsb`.

    Returns
    -------
    SampleEstimate
        In nats. The standard error excludes the remaining bias.

    References
    ----------
    Miller (1955), "Note on the bias of information estimates", Information Theory in Psychology, 95–100.
    """
    source, spectrum = _parse_counts(counts, multiplicities)
    entropy, error = _compute_plug_in_entropy(spectrum)
    return SampleEstimate(
        method="miller_madow",
        entropy=entropy + _compute_miller_madow_correction(spectrum),
        error=error,
        **compute_diagnostics(source, check_missing_mass(spectrum, error)),
    )


def ma(counts: Counts = None, *, multiplicities: Multiplicities = None) -> SampleEstimate:
    """Estimate a lower bound on the entropy: −ln of the fraction of pairs of samples that coincide.

    Parameters
    ----------
    counts, multiplicities
        As in `nsb`.

    Returns
    -------
    SampleEstimate
        The Rényi entropy of order 2, in nats. It equals the entropy for a uniform distribution.

    References
    ----------
    Ma (1981), "Calculation of entropy from data of motion", J. Stat. Phys. 26, 221–240.
    """
    source, spectrum = _parse_counts(counts, multiplicities)
    entropy, error = _compute_collision_entropy(spectrum)
    is_biased = entropy + 2 * error < _compute_plug_in_entropy(spectrum)[0]
    return SampleEstimate(
        method="ma",
        entropy=entropy,
        error=error,
        notes=(messages.MA_LOWER_BOUND,),
        **compute_diagnostics(source, messages.NOT_UNIFORM if is_biased else ""),
    )


def _compute_collision_entropy(spectrum: FrequencySpectrum) -> tuple[float, float]:
    """Return −ln of the collision probability and its standard error, both infinite without a coincidence."""
    counts, multiplicities = spectrum
    sample_count = float(spectrum.sample_count)
    collision_count = float(multiplicities @ (counts * (counts - 1)))
    if not collision_count:
        return math.inf, math.inf
    pair_count = sample_count * (sample_count - 1)
    probability = collision_count / pair_count
    triple_count = pair_count * max(sample_count - 2, 1)
    triple_probability = float(multiplicities @ (counts * (counts - 1) * (counts - 2))) / triple_count
    # Hoeffding's variance of a U-statistic of order 2.
    pair_covariance = max(triple_probability - probability**2, 0)
    variance = (4 * (sample_count - 2) * pair_covariance + 2 * probability * (1 - probability)) / pair_count
    return abs(math.log(probability)), math.sqrt(variance) / probability


def _compute_plug_in_entropy(spectrum: FrequencySpectrum) -> tuple[float, float]:
    """Return the plug-in estimate, and its standard error to second order in 1/N."""
    sample_count = spectrum.sample_count
    weights = spectrum.multiplicities * spectrum.counts / sample_count
    information = np.log(sample_count / spectrum.counts)
    entropy = float(weights @ information)
    variance = weights @ (information - entropy) ** 2 / sample_count + (spectrum.distinct_count - 1) / (
        2 * sample_count**2
    )
    return entropy, math.sqrt(variance)


def _compute_miller_madow_correction(spectrum: FrequencySpectrum) -> float:
    return (spectrum.distinct_count - 1) / (2 * spectrum.sample_count)


def _parse_counts(
    counts: Counts, multiplicities: Multiplicities
) -> tuple[Sample | FrequencySpectrum, FrequencySpectrum]:
    """Return the argument for `compute_diagnostics`, and the spectrum."""
    if (counts is None) == (multiplicities is None):
        raise InputError("Pass either counts or multiplicities.")
    if isinstance(counts, Sample):
        return counts, counts.spectrum
    if multiplicities is None:
        spectrum = FrequencySpectrum.from_counts(to_integer_array("Counts", counts))
    else:
        spectrum = FrequencySpectrum.from_multiplicities(multiplicities)
    return spectrum, spectrum
