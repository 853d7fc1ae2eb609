import math
from collections import Counter

import numpy as np
import pytest
from estimators.independent_sites import IndependentSites
from estimators.reference_nsb import compute_reference_nsb
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, ma, miller_madow, nsb, plug_in
from entropy_core.estimators.spectrum import FrequencySpectrum, parse_state_count

COUNT_LISTS = st.lists(st.integers(1, 5) | st.integers(1, 10**11), min_size=1, max_size=30)


@pytest.mark.parametrize(
    ("multiplicities", "k", "mean", "error"),
    [
        ({1: 1}, 2, 0.34657359027997264, 0.2794056380838543),
        ({1000: 100}, 100, 4.605160186263169, 9.999595368258194e-06),
        ({1: 100}, 10**6, 11.543163956467936, 1.4350993826706417),
        ({1: 1000}, 21**300, 463.81501423840206, 259.54408680041143),
        ({1: 998, 2: 1}, 10**14, 14.273795406633143, 1.2830633934227602),
        ({1: 999990000, 2: 5000}, 21**100, 32.81350030180152, 0.01414288989774642),
        ({10**9: 1}, 21**100, 9.917464503896282e-10, 4.604420990708574e-09),
    ],
    ids=lambda value: str(value)[:12],
)
def test_nsb_matches_arbitrary_precision_values(multiplicities, k, mean, error):
    result = nsb(multiplicities=multiplicities, k=k)
    assert (result.entropy, result.error) == pytest.approx((mean, error), rel=1e-6)


@pytest.mark.parametrize(
    ("multiplicities", "k", "quadrature"),
    [
        ({1: 2, 6: 1}, 3, (-16, 26, 110)),
        ({1: 7}, 10**9, (-5, 46, 130)),
        ({1: 40, 2: 2}, 21**60, (2, 20, 60)),
        ({1: 3, 3 * 10**9: 1}, 10**20, (-10, 2, 50)),
        ({1: 10**6, 2: 10**5, 5000: 3}, 10**7, (15.5, 16.5, 500)),
        ({10**12: 2}, 2, (-12, 52, 160)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_nsb_matches_reference_implementation(multiplicities, k, quadrature):
    result = nsb(multiplicities=multiplicities, k=k)
    assert (result.entropy, result.error) == pytest.approx(
        compute_reference_nsb(multiplicities, k, *quadrature), rel=1e-6, abs=1e-9
    )


@given(COUNT_LISTS, st.integers(0, 3) | st.integers(0, 21**400))
def test_nsb_is_bounded_and_independent_of_input_format(values, unobserved_count):
    k = len(values) + unobserved_count
    result = nsb(values, k)
    assert 0 <= result.entropy <= math.log(k) + 1e-12
    assert 0 <= result.error <= math.log(k) / 2
    assert result == nsb([0, *values[::-1]], k) == nsb(multiplicities=Counter(values), k=k)
    assert result == nsb(dict(enumerate(values)), k) == nsb(np.array(values, float), k)


def test_unknown_k_is_the_large_k_limit():
    result = nsb(multiplicities={1: 500, 2: 20})
    assert result.entropy == pytest.approx(nsb(multiplicities={1: 500, 2: 20}, k=10**30).entropy)
    assert "large-K" in repr(result)
    assert nsb([1] * 50).entropy == math.inf


@pytest.mark.parametrize("estimator", [plug_in, miller_madow, ma, nsb])
@pytest.mark.parametrize("values", [[1], [1] * 99, [2] + [1] * 99])
def test_too_few_coincidences_are_reported(estimator, values):
    result = estimator(values)
    assert result.too_small
    assert not result.reliable
    assert "too small" in repr(result)


def test_simple_estimators_match_closed_forms():
    assert plug_in([4, 2, 2, 0]).entropy == pytest.approx(1.5 * math.log(2))
    assert miller_madow([4, 2, 2, 0]).entropy == pytest.approx(1.5 * math.log(2) + 2 / 16)
    assert ma([4, 2, 2, 0]).entropy == pytest.approx(-math.log(8 / 28))


@pytest.mark.parametrize("estimator", [plug_in, ma, nsb])
def test_errors_match_empirical_standard_deviation(estimator):
    results = [estimator(row) for row in np.random.default_rng(0).multinomial(2000, [0.5, 0.3, 0.15, 0.05], 300)]
    standard_deviation = np.std([result.entropy for result in results])
    assert np.mean([result.error for result in results]) == pytest.approx(
        standard_deviation, rel=4 / math.sqrt(2 * 300)
    )


def test_nsb_reports_negative_bias():
    system = IndependentSites(20, 0.45)
    result = nsb(system.draw_sample(5000, 0), system.k)
    assert result.entropy < system.entropy - 5 * result.error
    assert "Biased low" in result.problems[0]
    assert nsb(np.bincount(np.random.default_rng(0).integers(10**6, size=10**4))).reliable


def test_expected_spectrum_matches_random_subsamples():
    values, rng = np.repeat([1, 2, 7, 50, 400], [3000, 300, 30, 5, 1]), np.random.default_rng(0)
    subsample_entropies = [nsb(rng.binomial(values, 0.5), 10**6).entropy for _ in range(200)]
    expected = FrequencySpectrum.from_counts(values).compute_nsb_moments(math.log(10**6), 0.5)[0]
    assert expected == pytest.approx(np.mean(subsample_entropies), abs=4 * np.std(subsample_entropies) / math.sqrt(200))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"counts": [3, -1]}, "negative"),
        ({"counts": [3, 1.5]}, "integer"),
        ({"counts": [3, math.nan]}, "integer"),
        ({"counts": [10**30]}, "integer"),
        ({"counts": ["a"]}, "integer"),
        ({"counts": []}, "one or more"),
        ({"counts": [0, 0]}, "sum to"),
        ({"counts": [1, 2, 3], "k": 2}, "3 distinct"),
        ({"counts": [1, 2], "k": 2.5}, "integer"),
        ({"counts": [1, 2], "k": math.nan}, "integer"),
        ({"multiplicities": {1: -2}}, "negative"),
        ({}, "either"),
    ],
)
def test_invalid_input_is_rejected(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        nsb(**arguments)


def test_parse_state_count():
    assert [parse_state_count(text) for text in ("12", "2.5E+30", "21^300", "2**9")] == [12, 25 * 10**29, 21**300, 512]
    for text in ("0", "-3", "1.5", "1.000", "inf", "9^9999999"):
        with pytest.raises(InputError, match="K must"):
            parse_state_count(text)
