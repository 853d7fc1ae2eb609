"""Goodness of fit of the counts to the Boltzmann weights.

The count of an observed state is zero-truncated Poisson, with ln(rate) = intercept − slope × E/T. A likelihood-ratio
test of slope = 1 checks the stated temperature, and an overdispersion test checks that the energies explain the counts.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import brentq

from entropy_core.estimators import messages
from entropy_core.estimators.result import BoltzmannCheck

_MAX_TEMPERATURE_Z_SCORE = 3.3
"""A false-positive rate of 0.001."""
MAX_DISPERSION_Z_SCORE = 4.5
"""A similar false-positive rate, since this statistic has a heavier tail."""
_MIN_DISPERSION_VARIANCE = 4.0
"""The variance from one state that occurs three times. With fewer expected, the statistic is far from normal."""
PROFILE_Z_SCORE = 3.0
_MAX_NEWTON_ITERATIONS = 60
_NEWTON_DECREMENT_TOLERANCE = 1e-4
_BACKTRACKING_STEP_SIZES = 0.25 ** np.arange(25)


class _Likelihood(NamedTuple):
    """The log-likelihood and its derivatives at `parameters` = (intercept, slope)."""

    parameters: np.ndarray
    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    excess_dispersion: float
    dispersion_variance: float
    dispersion_gain: float
    """The derivative of the expected `excess_dispersion` with respect to the variance of noise in ln(rate)."""

    @property
    def dispersion_z_score(self) -> float:
        return float(self.excess_dispersion / math.sqrt(self.dispersion_variance + _MIN_DISPERSION_VARIANCE))

    @property
    def slope_precision(self) -> float:
        """The inverse variance of the slope when the intercept is also fitted."""
        (intercept_information, cross_information), (_, slope_information) = self.information.tolist()
        return slope_information - cross_information**2 / intercept_information if intercept_information else 0.0


class SlopeFit(NamedTuple):
    """The fitted slope, its profile-likelihood limits at `PROFILE_Z_SCORE`, and the overdispersion around the fit."""

    slope: float
    lower: float
    upper: float
    dispersion_z_score: float
    noise_variance: float
    """The variance of ln(rate) that the energies do not explain, or 0 if it is within its standard error."""


@njit(cache=True, nogil=True, error_model="numpy")
def _accumulate_likelihood_terms(
    counts: np.ndarray, reduced_energies: np.ndarray, energy_origin: float, intercept: float, slope: float
) -> np.ndarray:
    """Return the log-likelihood, 2 gradient and 3 information entries, and the 3 sums of the dispersion test."""
    sums = np.zeros(9)
    covariate = log_rate = log_normalizer = mean = variance = skew = score_variance = math.nan
    for i in range(counts.size):
        if energy_origin - reduced_energies[i] != covariate:
            covariate = energy_origin - reduced_energies[i]
            log_rate = intercept + slope * covariate
            rate = math.exp(log_rate)
            if rate < 1e-4:
                log_normalizer, mean, variance = log_rate + rate / 2 + rate**2 / 24, 1 + rate / 2, rate / 2
                skew, score_variance = 1.0, 2 * variance**2
            else:
                nonzero_probability = -math.expm1(-rate)
                log_normalizer, mean = rate + math.log(nonzero_probability), rate / nonzero_probability
                variance_ratio = 1 - mean * (1 - nonzero_probability)
                variance = mean * variance_ratio
                # Each cumulant is the derivative of the one before with respect to ln(rate).
                third = variance * variance_ratio + mean * (rate - variance)
                fourth = third * variance_ratio + 2 * variance * (rate - variance) + mean * (rate - third)
                skew = third / variance
                score_variance = fourth + 2 * variance**2 - third * skew
        count = counts[i]
        residual = count - mean
        if count < 1000:
            sums[0] += count * log_rate - log_normalizer
        else:
            # Subtracting the saturated model's term limits the rounding error.
            sums[0] += count * (log_rate - math.log(count)) - (log_normalizer - count)
        sums[1] += residual
        sums[2] += residual * covariate
        sums[3] += variance
        sums[4] += variance * covariate
        sums[5] += variance * covariate * covariate
        # The squared residual is made orthogonal to the residual, which the fit has already absorbed.
        sums[6] += (residual**2 - variance - skew * residual) / mean
        sums[7] += score_variance / mean**2
        sums[8] += score_variance / (2 * mean)
    return sums


class _TruncatedPoissonRegression(NamedTuple):
    """The model ln(rate) = intercept + slope × (energy_origin − reduced energy)."""

    counts: np.ndarray
    reduced_energies: np.ndarray
    energy_origin: float

    def compute_likelihood(self, parameters: np.ndarray) -> _Likelihood:
        sums = _accumulate_likelihood_terms(self.counts, self.reduced_energies, self.energy_origin, *parameters)
        return _Likelihood(parameters, sums[0], sums[1:3], np.array([sums[3:5], sums[4:6]]), *sums[6:])

    def fit_parameters(self, current: _Likelihood, free_count: int) -> _Likelihood:
        """Maximize the likelihood over the first `free_count` parameters by damped Newton steps from `current`."""
        # Newton steps are invariant to the parameters' scale, which spans many orders of magnitude when the stated
        # temperature is far from the true one. SciPy's trust-exact method does not converge there.
        for _ in range(_MAX_NEWTON_ITERATIONS):
            information = current.information[:free_count, :free_count]
            ridge = np.diag(1e-12 * information.diagonal() + 1e-9)
            direction = np.zeros(2)
            direction[:free_count] = np.linalg.solve(information + ridge, current.gradient[:free_count])
            if direction @ current.gradient < _NEWTON_DECREMENT_TOLERANCE:
                break
            for step_size in _BACKTRACKING_STEP_SIZES:
                candidate = self.compute_likelihood(current.parameters + step_size * direction)
                if candidate.log_likelihood > current.log_likelihood:
                    current = candidate
                    break
            else:
                break
        return current

    def find_slope_limit(self, fit: _Likelihood, sign: int) -> float:
        """Return the slope above (`sign` = 1) or below (−1) `fit` at which the profile likelihood rejects it."""
        intercept_shift = -fit.information[0, 1] / fit.information[0, 0]

        def compute_z_excess(step: float) -> float:
            initial = self.compute_likelihood(fit.parameters + sign * step * np.array([intercept_shift, 1]))
            if not math.isfinite(initial.log_likelihood):
                return PROFILE_Z_SCORE
            deviance = 2 * (fit.log_likelihood - self.fit_parameters(initial, 1).log_likelihood)
            return min(math.sqrt(max(deviance, 0)) - PROFILE_Z_SCORE, PROFILE_Z_SCORE)

        slope, wald_step = float(fit.parameters[1]), PROFILE_Z_SCORE / math.sqrt(fit.slope_precision)
        for step in wald_step * 3.0 ** np.arange(3):
            if abs(z_excess := compute_z_excess(step)) < 0.1:
                return slope + sign * step
            if z_excess > 0:
                return slope + sign * brentq(compute_z_excess, 0, step, xtol=0.01 * wald_step)
        return sign * math.inf


def _fit_intercept(counts: np.ndarray, reduced_energies: np.ndarray) -> _Likelihood:
    model = _TruncatedPoissonRegression(counts, reduced_energies, 0.0)
    initial_intercept = math.log((counts.sum() - counts.size) / np.exp(-reduced_energies).sum())
    return model.fit_parameters(model.compute_likelihood(np.array([initial_intercept, 1.0])), 1)


def _fit_both_parameters(
    counts: np.ndarray, reduced_energies: np.ndarray, null_intercept: float
) -> tuple[_Likelihood, SlopeFit]:
    """Fit the intercept and the slope, starting from slope 1 or slope 0, whichever has the higher likelihood."""
    # Centring on the mean energy of the coincidences decorrelates the two parameters.
    coincidences = counts - 1
    energy_origin = float(coincidences @ reduced_energies / coincidences.sum())
    model = _TruncatedPoissonRegression(counts, reduced_energies, energy_origin)
    initial_points = np.array([[null_intercept - energy_origin, 1.0], [math.log(counts.mean()), 0.0]])
    initial = max(map(model.compute_likelihood, initial_points), key=lambda point: point.log_likelihood)
    fit = model.fit_parameters(initial, 2)
    lower, upper = -math.inf, math.inf
    # If only the states at one end of the energy range repeat, the likelihood has no maximum.
    repeated_energies = reduced_energies[counts > 1]
    if fit.slope_precision > 0 and repeated_energies[-1] > 0 and repeated_energies[0] < reduced_energies[-1]:
        lower, upper = model.find_slope_limit(fit, -1), model.find_slope_limit(fit, 1)
    noise_variance = 0.0
    if fit.dispersion_z_score > 1:
        noise_variance = float(fit.excess_dispersion / (fit.dispersion_gain + _MIN_DISPERSION_VARIANCE / 2))
    return fit, SlopeFit(float(fit.parameters[1]), lower, upper, fit.dispersion_z_score, noise_variance)


def fit_slope(counts: np.ndarray, reduced_energies: np.ndarray) -> SlopeFit:
    """Fit `counts`, of which at least one exceeds 1, to `reduced_energies`, which ascend from 0 and are not all 0."""
    return _fit_both_parameters(counts, reduced_energies, _fit_intercept(counts, reduced_energies).parameters[0])[1]


def check_boltzmann_weights(
    counts: np.ndarray, reduced_energies: np.ndarray, temperature: float
) -> tuple[BoltzmannCheck, SlopeFit | None]:
    """Test `counts`, of which at least one exceeds 1, against the ascending `reduced_energies` (E − min E)/T.

    The slope is None if the reduced energies are all equal.
    """
    null_fit = _fit_intercept(counts, reduced_energies)
    dispersion_z_score, slope_fit = null_fit.dispersion_z_score, None
    temperature_z_score, fitted_temperature, temperature_error = 0.0, math.nan, math.nan
    if reduced_energies[-1] > 1e-6:
        free_fit, slope_fit = _fit_both_parameters(counts, reduced_energies, null_fit.parameters[0])
        temperature_z_score = math.sqrt(2 * max(free_fit.log_likelihood - null_fit.log_likelihood, 0))
        fitted_temperature, temperature_error = _convert_slope_to_temperature(free_fit, temperature)
    check = BoltzmannCheck(
        passed=temperature_z_score <= _MAX_TEMPERATURE_Z_SCORE and dispersion_z_score <= MAX_DISPERSION_Z_SCORE,
        summary=_format_summary(
            temperature, fitted_temperature, temperature_error, temperature_z_score, dispersion_z_score
        ),
        temperature=fitted_temperature,
        temperature_error=temperature_error,
        deviation=temperature_z_score,
        scatter=dispersion_z_score,
    )
    return check, slope_fit


def _convert_slope_to_temperature(fit: _Likelihood, temperature: float) -> tuple[float, float]:
    """Return the fitted temperature and its standard error, or NaN unless the slope exceeds its standard error."""
    slope, precision = float(fit.parameters[1]), fit.slope_precision
    if slope > 0 and slope**2 * precision > 1:
        return temperature / slope, temperature / slope**2 / math.sqrt(precision)
    return math.nan, math.nan


def _format_summary(
    temperature: float, fitted_temperature: float, error: float, temperature_z_score: float, dispersion_z_score: float
) -> str:
    if math.isnan(fitted_temperature):
        fit = messages.TEMPERATURE_UNDETERMINED
    else:
        fit = messages.TEMPERATURE_FIT.format(temperature=fitted_temperature, error=error)
    if temperature_z_score > _MAX_TEMPERATURE_Z_SCORE:
        return messages.BOLTZMANN_DISAGREEMENT.format(temperature=temperature, fit=fit)
    if dispersion_z_score > MAX_DISPERSION_Z_SCORE:
        return messages.OVERDISPERSED_COUNTS
    return messages.BOLTZMANN_AGREEMENT.format(temperature=temperature, fit=fit)
