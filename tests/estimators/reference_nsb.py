"""NSB from the textbook formulas (Wolpert and Wolf 1995 for the moments), in arbitrary precision."""

import mpmath as mp


def compute_reference_nsb(multiplicities, k, lower_limit, upper_limit, node_count):
    """Return the mean and standard deviation, by the trapezoidal rule over ln(Kβ) between the limits."""
    bins = {**multiplicities, 0: k - sum(multiplicities.values())}
    with mp.workdps(30 + int(max(upper_limit, 0) / 2)):
        rows = [_evaluate_integrand(mp.exp(t) / k, bins, k) for t in mp.linspace(lower_limit, upper_limit, node_count)]
        max_log_weight = max(row[0] for row in rows)
        assert max(rows[0][0], rows[-1][0]) < max_log_weight - 20, "the integration limits truncate the posterior"
        weights = [mp.exp(row[0] - max_log_weight) for row in rows]
        assert sum(weights) > 2.8, "the nodes do not resolve the posterior"
        mean, second_moment = (mp.fdot(weights, [row[i] for row in rows]) / sum(weights) for i in (1, 2))
        return float(mean), float(mp.sqrt(second_moment - mean**2))


def _evaluate_integrand(beta, bins, k):
    concentration = k * beta + sum(n * multiplicity for n, multiplicity in bins.items())
    log_weight = mp.log(beta * (k * _compute_trigamma(k * beta + 1) - _compute_trigamma(beta + 1)))
    log_weight += mp.loggamma(k * beta) - mp.loggamma(concentration)
    total_digamma, total_trigamma = mp.digamma(concentration + 2), _compute_trigamma(concentration + 2)
    mean, linear_term, second_moment = mp.digamma(concentration + 1), 0, -total_trigamma * concentration**2
    for n, multiplicity in bins.items():
        a = n + beta
        digamma = mp.digamma(a + 1)
        log_weight += multiplicity * (mp.loggamma(a) - mp.loggamma(beta))
        mean -= multiplicity * a * digamma / concentration
        linear_term += multiplicity * a * (digamma - total_digamma)
        second_moment -= multiplicity * a**2 * ((digamma - total_digamma) ** 2 - total_trigamma)
        second_moment += (
            multiplicity
            * a
            * (a + 1)
            * ((digamma + 1 / (a + 1) - total_digamma) ** 2 + _compute_trigamma(a + 2) - total_trigamma)
        )
    return log_weight, mean, (second_moment + linear_term**2) / (concentration * (concentration + 1))


def _compute_trigamma(x):
    return mp.psi(1, x)
