"""Compiled kernels for the NSB posterior.

The posterior is integrated over t = ln(Kβ), the log of the total Dirichlet concentration, by the trapezoidal rule,
which converges exponentially for this analytic integrand. A spectrum is two float arrays: the distinct `counts`, and
their `multiplicities`. An extended spectrum has one more entry: the count N, with multiplicity −1.
"""

import math

import numpy as np
from numba import njit

_compile_kernel = njit(cache=True, nogil=True, error_model="numpy")

# Beyond this ln K only the plateau of a sample without coincidences depends on K, and it has a closed form.
_LOG_K_CAP = 200.0
_PLATEAU_LOG_CONCENTRATION = 145.0
_LOG_WEIGHT_CUTOFF = 30.0
_MAX_NODES = 2048
_MIN_ASYMPTOTIC_ARGUMENT = 8.0
_HISTOGRAM_SIZE = 1024
_MAX_EXACT_THINNING_COUNT = 32


@_compile_kernel
def _compute_polygammas(x: float) -> tuple[float, float]:
    """Return ψ(x) and xψ′(x) − 1. The second form avoids cancellation in differences of ψ′ at large x."""
    y, digamma, trigamma = x, 0.0, 0.0
    while y < _MIN_ASYMPTOTIC_ARGUMENT:
        digamma -= 1 / y
        trigamma += 1 / (y * y)
        y += 1
    r = 1 / y
    s = r * r
    digamma += math.log(y) - r / 2 - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    excess = r / 2 + s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66))))
    return digamma, excess if y == x else x * (trigamma + (1 + excess) * r) - 1


@_compile_kernel
def _compute_stirling_remainder(x: float) -> float:
    r = 1 / x
    s = r * r
    return r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))


@_compile_kernel
def _compute_log_rising_factorial(x: float, n: float) -> float:
    """Return ln(Γ(x + n) / (Γ(x) xⁿ)), without cancellation for x ≫ n."""
    if x < _MIN_ASYMPTOTIC_ARGUMENT:
        return math.lgamma(x + n) - math.lgamma(x) - n * math.log(x)
    r = n / x
    log_ratio = math.log1p(r)
    log_remainder = log_ratio - r if r > 1e-3 else -r * r * (1 / 2 - r * (1 / 3 - r * (1 / 4 - r * (1 / 5 - r / 6))))
    return (
        x * log_remainder + (n - 0.5) * log_ratio + _compute_stirling_remainder(x + n) - _compute_stirling_remainder(x)
    )


@_compile_kernel
def _compute_log_weight(
    t: float, counts: np.ndarray, log_counts: np.ndarray, multiplicities: np.ndarray, log_k: float
) -> float:
    """Return ln(evidence × dξ/dt) of an extended spectrum, up to a constant. ξ is the prior mean entropy."""
    if not -60 < t < log_k + 90:
        return -math.inf
    concentration, beta = math.exp(t), math.exp(t - log_k)
    (_, concentration_excess), (_, beta_excess) = _compute_polygammas(concentration + 1), _compute_polygammas(beta + 1)
    if concentration < 1:
        prior = concentration * (1 + concentration_excess) / (concentration + 1) - beta * (1 + beta_excess) / (beta + 1)
    else:
        prior = (1 - beta * beta_excess) / (beta + 1) - (1 - concentration * concentration_excess) / (concentration + 1)
    value = math.log(prior)
    # Each factor Γ(x + n)/Γ(x) is divided by xⁿ or by Γ(n), whichever gives the smaller rounding error.
    is_sparse = 2 * multiplicities[:-1].sum() > counts[-1]
    x, log_x, lgamma_x = beta, t - log_k, math.lgamma(beta)
    for i in range(counts.size):
        n = counts[i]
        if i == counts.size - 1:
            x, log_x, lgamma_x = concentration, t, math.lgamma(concentration)
        if n == 1:
            term = 0.0 if is_sparse else log_x
        elif is_sparse:
            term = _compute_log_rising_factorial(x, n)
        elif x < n:
            term = _compute_log_rising_factorial(n, x) + x * log_counts[i] - lgamma_x
        else:
            term = _compute_log_rising_factorial(x, n) + n * log_x - math.lgamma(n)
        value += multiplicities[i] * term
    return value


@_compile_kernel
def _compute_dirichlet_moments(
    t: float, counts: np.ndarray, multiplicities: np.ndarray, log_k: float
) -> tuple[float, float]:
    """Return the mean and variance of the entropy under the Dirichlet posterior at t, for an extended spectrum."""
    concentration, beta = math.exp(t), math.exp(t - log_k)
    posterior_concentration = counts[-1] + concentration
    total_digamma, total_excess = _compute_polygammas(posterior_concentration + 1)
    mean = second_moment = excess = 0.0
    for i in range(counts.size):
        if i < counts.size - 1:
            a, weight = counts[i] + beta, multiplicities[i] * (counts[i] + beta) / posterior_concentration
        else:
            unobserved_fraction = max(1 - multiplicities[:-1].sum() * math.exp(-log_k), 0.0)
            a, weight = beta, concentration * unobserved_fraction / posterior_concentration
        digamma, state_excess = _compute_polygammas(a + 1)
        mean += weight * (total_digamma - digamma)
        second_moment += weight * (total_digamma - digamma) ** 2
        excess += weight * state_excess
    return mean, max(second_moment - mean * mean + excess - total_excess, 0.0) / (posterior_concentration + 1)


@_compile_kernel
def _find_mode(
    counts: np.ndarray, log_counts: np.ndarray, multiplicities: np.ndarray, log_k: float
) -> tuple[float, float]:
    """Return the approximate mode of the posterior in t, and a quadrature step that resolves its width."""
    distinct_count = multiplicities[:-1].sum()
    t, step = math.log(distinct_count * counts[-1] / (counts[-1] - distinct_count + 1)), 1.0
    current = _compute_log_weight(t, counts, log_counts, multiplicities, log_k)
    while True:
        left = _compute_log_weight(t - step, counts, log_counts, multiplicities, log_k)
        right = _compute_log_weight(t + step, counts, log_counts, multiplicities, log_k)
        rounding_error = 1e-13 * abs(current)
        second_difference = max(2 * current - left - right, 0.0)
        if max(left, right) > current + 0.01 + rounding_error:
            t, current = (t - step, left) if left > right else (t + step, right)
        elif (step < 1 and second_difference < 4 + rounding_error) or step < 1e-8:
            return t, 1 / math.sqrt(10 + 2 * second_difference / step**2)
        else:
            if 4 < second_difference < math.inf:
                t += step * (right - left) / (2 * second_difference)
                current = _compute_log_weight(t, counts, log_counts, multiplicities, log_k)
            step /= 4


@_compile_kernel
def _extend_spectrum(counts: np.ndarray, multiplicities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, their logarithms and the multiplicities of the extended spectrum."""
    size = counts.size
    extended_counts, log_counts, extended_multiplicities = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    for i in range(size):
        extended_counts[i], log_counts[i] = counts[i], math.log(counts[i])
        extended_multiplicities[i] = multiplicities[i]
        extended_counts[size] += counts[i] * multiplicities[i]
    log_counts[size], extended_multiplicities[size] = math.log(extended_counts[size]), -1.0
    return extended_counts, log_counts, extended_multiplicities


@_compile_kernel
def compute_posterior_moments(counts: np.ndarray, multiplicities: np.ndarray, log_k: float) -> tuple[float, float]:
    """Return the posterior mean and variance of the entropy. `log_k` may be infinite, and the spectrum fractional."""
    if log_k == 0:
        return 0.0, 0.0
    extended_counts, log_counts, extended_multiplicities = _extend_spectrum(counts, multiplicities)
    has_plateau = counts.size == 1 and counts[0] == 1
    if has_plateau and log_k == math.inf:
        return math.inf, math.inf
    capped_log_k = min(log_k, _LOG_K_CAP)
    mode, step = _find_mode(extended_counts, log_counts, extended_multiplicities, capped_log_k)
    skipped_node_count = 0.0
    if has_plateau and log_k > capped_log_k:
        # One node represents all skipped nodes of the plateau, where the weight is constant and S = t + constant.
        skipped_node_count = np.ceil((log_k - capped_log_k) / step)
        capped_log_k = min(log_k - skipped_node_count * step, capped_log_k) if log_k < 1e12 else capped_log_k
    plateau_node = int((_PLATEAU_LOG_CONCENTRATION - mode) / step)

    max_log_weight, weight_sum, mean, squared_deviation_sum = -math.inf, 0.0, 0.0, 0.0
    for direction in (1, -1):
        for distance in range(direction < 0, _MAX_NODES):
            node = direction * distance
            t = mode + node * step
            log_weight = _compute_log_weight(t, extended_counts, log_counts, extended_multiplicities, capped_log_k)
            if log_weight < max_log_weight - _LOG_WEIGHT_CUTOFF:
                break
            if log_weight > max_log_weight:
                scale = math.exp(max_log_weight - log_weight)
                max_log_weight = log_weight
                weight_sum *= scale
                squared_deviation_sum *= scale
            weight = math.exp(log_weight - max_log_weight)
            value, variance = _compute_dirichlet_moments(t, extended_counts, extended_multiplicities, capped_log_k)
            if node > plateau_node:
                value += skipped_node_count * step
            elif node == plateau_node:
                weight *= skipped_node_count + 1
                value += skipped_node_count * step / 2
                variance += skipped_node_count * (skipped_node_count + 2) * step**2 / 12
            weight_sum += weight
            deviation = value - mean
            mean += deviation * weight / weight_sum
            squared_deviation_sum += weight * (variance + deviation * (value - mean))
    return mean, squared_deviation_sum / weight_sum


@_compile_kernel
def thin_spectrum(counts: np.ndarray, multiplicities: np.ndarray, fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the expected spectrum after binomial thinning with retention probability `fraction` < 1."""
    exact_multiplicities = np.zeros(_MAX_EXACT_THINNING_COUNT + 1)
    capacity = exact_multiplicities.size + 2 * counts.size
    thinned_counts, thinned_multiplicities = np.zeros(capacity), np.zeros(capacity)
    size = 0
    for i in range(counts.size):
        n = counts[i]
        if n <= _MAX_EXACT_THINNING_COUNT or n * fraction < _MAX_EXACT_THINNING_COUNT / 4:
            weight = multiplicities[i] * (1 - fraction) ** n
            for thinned_count in range(1, min(int(n), _MAX_EXACT_THINNING_COUNT) + 1):
                weight *= (n - thinned_count + 1) / thinned_count * fraction / (1 - fraction)
                exact_multiplicities[thinned_count] += weight
        else:
            # A two-point distribution matches the binomial mean and variance.
            for sign in (-1, 1):
                thinned_counts[size] = n * fraction + sign * math.sqrt(n * fraction * (1 - fraction))
                thinned_multiplicities[size] = multiplicities[i] / 2
                size += 1
    for thinned_count in range(1, exact_multiplicities.size):
        if exact_multiplicities[thinned_count] > 1e-9:
            thinned_counts[size], thinned_multiplicities[size] = thinned_count, exact_multiplicities[thinned_count]
            size += 1
    return thinned_counts[:size], thinned_multiplicities[:size]


@_compile_kernel
def count_small_values(counts: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the histogram of `counts` over [0, _HISTOGRAM_SIZE), and the number of values outside that range."""
    # Four interleaved histograms avoid a store-to-load dependency between consecutive equal counts.
    histograms = np.zeros((4, _HISTOGRAM_SIZE + 1), np.int64)
    for i in range(counts.size):
        histograms[i & 3, min(np.uint64(counts[i]), np.uint64(_HISTOGRAM_SIZE))] += 1
    for n in range(_HISTOGRAM_SIZE + 1):
        histograms[0, n] += histograms[1, n] + histograms[2, n] + histograms[3, n]
    return histograms[0, :_HISTOGRAM_SIZE], histograms[0, _HISTOGRAM_SIZE]
