"""S = ⟨E⟩/T + ln Z, with Z from the observed states and the Good–Turing estimate of their coverage."""

import math

import numpy as np

from entropy_core.errors import InputError, require_positive
from entropy_core.estimators import messages
from entropy_core.estimators.boltzmann import (
    MAX_DISPERSION_Z_SCORE,
    PROFILE_Z_SCORE,
    SlopeFit,
    check_boltzmann_weights,
    fit_slope,
)
from entropy_core.estimators.diagnostics import compute_diagnostics
from entropy_core.estimators.result import MIN_COINCIDENCES, KnownEnergiesEstimate
from entropy_core.estimators.sample import MAX_ENERGY, Sample, require_energies

_MIN_EXPECTED_COUNT = 1e-4
"""Significance level for the test of the highest sampled energy."""


def known_energies(sample: Sample, temperature: float | None = None, k: int | None = None) -> KnownEnergiesEstimate:
    """Estimate the entropy of samples drawn with probability exp(−E/T)/Z.

    Parameters
    ----------
    sample : Sample
        Must have energies. Its counts are tested against the Boltzmann weights.
    temperature : float, optional
        T, in the unit of the energies. May be infinite. By default it is fitted to the counts of the repeated states,
        and its uncertainty is part of the error.
    k : int, optional
        The number of possible states. Used only to test whether the highest sampled energy is plausible.

    Returns
    -------
    KnownEnergiesEstimate
        In nats, with `log_z` and the goodness-of-fit `check`.

    References
    ----------
    Good (1953), "The population frequencies of species and the estimation of population parameters",
    Biometrika 40, 237–264.
    """
    energies = require_energies(sample)
    log_k = sample.spectrum.compute_log_k(k)
    if temperature is None:
        return _estimate_at_fitted_temperature(sample, energies, log_k)
    if temperature != math.inf:
        require_positive("temperature", temperature)
    if energies[-1] - energies[0] > MAX_ENERGY * temperature:
        raise InputError(f"The temperature {temperature} is too small for these energies.", "temperature")
    reduced_energies = (energies - energies[0]) / temperature
    entropy, error, log_z = _compute_good_turing_entropy(sample, reduced_energies)
    check, problem, sensitivity = None, "", math.inf
    if sample.spectrum.coincidence_count >= MIN_COINCIDENCES:
        check, slope_fit = check_boltzmann_weights(sample.counts, reduced_energies, temperature)
        sensitivity = _compute_temperature_sensitivity(sample, reduced_energies, slope_fit) if slope_fit else 0.0
        problem = _check_highest_energy(sample, temperature, log_k - log_z) if check.passed else check.summary
    return KnownEnergiesEstimate(
        method="known_energies",
        entropy=entropy,
        error=error,
        temperature=float(temperature),
        temperature_sensitivity=sensitivity,
        log_z=log_z - float(energies[0]) / temperature,
        check=check,
        notes=(check.summary,) if check and not problem else (),
        **compute_diagnostics(sample, problem),
    )


def _estimate_at_fitted_temperature(sample: Sample, energies: np.ndarray, log_k: float) -> KnownEnergiesEstimate:
    entropy = error = log_z = sensitivity = math.inf
    temperature, problem, notes = math.nan, messages.TEMPERATURE_NOT_FITTED, []
    energy_scale = float(energies.std())
    if sample.spectrum.coincidence_count >= MIN_COINCIDENCES and energies[-1] > energies[0] and energy_scale > 0:
        scaled_energies = (energies - energies[0]) / energy_scale
        fit = fit_slope(sample.counts, scaled_energies)
        if fit.lower > 0 and fit.upper < math.inf:
            temperature = energy_scale / fit.slope
            entropy, error, log_z = _compute_good_turing_entropy(sample, fit.slope * scaled_energies)
            # The fitted slope absorbs noise in the energies, which then lowers the estimate by half its variance.
            error = math.hypot(error, fit.noise_variance / 2)
            sensitivity = _compute_temperature_sensitivity(sample, scaled_energies, fit)
            temperature_error = temperature * (fit.upper - fit.lower) / (2 * PROFILE_Z_SCORE * fit.slope)
            notes.append(messages.TEMPERATURE_FITTED.format(temperature=temperature, error=temperature_error))
            problem = _check_highest_energy(sample, temperature, log_k - log_z)
            log_z -= float(energies[0]) / temperature
        if fit.dispersion_z_score > MAX_DISPERSION_Z_SCORE:
            problem = messages.OVERDISPERSED_COUNTS
    return KnownEnergiesEstimate(
        method="fitted_temperature",
        entropy=entropy,
        error=math.hypot(error, sensitivity),
        temperature=temperature,
        temperature_sensitivity=sensitivity,
        log_z=log_z,
        check=None,
        notes=() if problem else tuple(notes),
        **compute_diagnostics(sample, problem),
    )


def _compute_temperature_sensitivity(sample: Sample, reduced_energies: np.ndarray, fit: SlopeFit) -> float:
    """Return the standard error that covers the entropy at both limits of the slope."""
    if not math.isfinite(fit.upper - fit.lower):
        return math.inf
    fitted_entropy, *limits = (
        _compute_good_turing_entropy(sample, max(slope, 0) * reduced_energies)[0]
        for slope in (fit.slope, fit.lower, fit.upper)
    )
    return max(abs(limit - fitted_entropy) for limit in limits) / PROFILE_Z_SCORE


def _check_highest_energy(sample: Sample, temperature: float, log_k_over_z: float) -> str:
    """Fail if the highest energy is improbable even if all K states have it. The fit does not constrain singletons."""
    energies = require_energies(sample)
    log_weight = (energies[0] - energies[-1]) / temperature
    if log_k_over_z + log_weight + math.log(sample.spectrum.sample_count) < math.log(_MIN_EXPECTED_COUNT):
        return messages.IMPROBABLE_ENERGY.format(temperature=temperature, energy=energies[-1])
    return ""


def _compute_good_turing_entropy(sample: Sample, reduced_energies: np.ndarray) -> tuple[float, float, float]:
    """Return the entropy, its standard error and ln Z of `reduced_energies`, all infinite without a coincidence."""
    spectrum = sample.spectrum
    sample_count = spectrum.sample_count
    non_singleton_count = sample_count - spectrum.get_multiplicity(1)
    if not non_singleton_count:
        return math.inf, math.inf, math.inf
    weights = np.exp(-reduced_energies)
    observed_weight = float(weights.sum())
    mean_energy = float(sample.counts @ reduced_energies) / sample_count
    log_z = math.log(observed_weight * sample_count / non_singleton_count)
    # The delta method for Poisson counts: the variance of ⟨E⟩, that of the coverage, and their covariance.
    variance = float(sample.counts @ (reduced_energies - mean_energy) ** 2) / sample_count**2
    variance += 2 * spectrum.get_multiplicity(2) / non_singleton_count**2 + 1 / non_singleton_count - 1 / sample_count
    variance += 2 * max(mean_energy - float(weights @ reduced_energies) / observed_weight, 0) / sample_count
    return mean_energy + log_z, math.sqrt(variance + 1 / sample_count**2), log_z
