"""The prior-free interval contains the exact entropy, and a recommended estimate's error covers it."""

import math
import re

import numpy as np
import pytest
from estimators.independent_sites import IndependentSites
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, entropy

from entropy_core import Sample, estimate_all, known_energies
from entropy_core.estimators.interval import compute_interval
from entropy_core.estimators.result import EntropyInterval
from entropy_core.estimators.spectrum import FrequencySpectrum

REPEAT_COUNT = 30


def create_mixture(masses, sizes):
    return np.repeat(np.divide(masses, sizes), sizes)


ZIPF = (weights := 1 / np.arange(1, 10**5 + 1)) / weights.sum()
HALVES = create_mixture([0.5, 0.5], [10**3, 10**6])
HEAD_AND_TAIL = create_mixture([0.95, 0.05], [20, 10**6])


def draw_samples(probabilities, size, energy_function=None, repeat_count=REPEAT_COUNT):
    rng, cumulative = np.random.default_rng(size), probabilities.cumsum()
    for _ in range(repeat_count):
        states, counts = np.unique(cumulative.searchsorted(rng.random(size) * cumulative[-1]), return_counts=True)
        yield Sample.from_counts(counts, energy_function and energy_function(-np.log(probabilities[states])))


def assert_rare(outcomes, rate=0.05):
    assert sum(outcomes) <= binom.ppf(0.999, len(outcomes), rate)


@pytest.mark.parametrize(
    ("probabilities", "size", "reference_width"),
    [
        (ZIPF, 1000, 2.55),
        (HALVES, 10_000, 0.98),
        (HEAD_AND_TAIL, 1000, 0.57),
        (np.full(10**5, 1e-5), 100, 5.31),
        (np.full(1000, 1e-3), 10_000, 0.05),
    ],
)
def test_interval_contains_exact_entropy_and_is_narrow(probabilities, size, reference_width):
    log_k, exact = math.log(probabilities.size), entropy(probabilities)
    lower, upper = np.transpose([compute_interval(item.spectrum, log_k) for item in draw_samples(probabilities, size)])
    assert_rare((exact < lower - 1e-9) | (exact > upper + 1e-9))
    assert np.median(upper - lower) < 1.3 * reference_width + 0.05


def test_interval_of_large_counts_matches_the_delta_method():
    counts = np.array([7, 2, 1]) * 10**9
    probabilities = counts / counts.sum()
    error = math.sqrt((probabilities @ np.log(probabilities) ** 2 - entropy(counts) ** 2) / counts.sum())
    interval = compute_interval(FrequencySpectrum.from_counts(counts), math.log(3))
    assert (np.array(interval) - entropy(counts)) / error == pytest.approx([-2.3, 2.3], abs=0.1)


@given(
    st.dictionaries(
        st.integers(1, 40) | st.integers(1, 10**7), st.integers(1, 5) | st.integers(1, 10**7), min_size=1, max_size=8
    ),
    st.sampled_from([1, 2, 1000, 21**300]),
)
def test_interval_is_ordered_and_bounded_by_k(multiplicities, k_factor):
    spectrum = FrequencySpectrum.from_multiplicities(multiplicities)
    log_k = math.log(k_factor * spectrum.distinct_count)
    lower, upper = compute_interval(spectrum, log_k)
    assert 0 <= lower <= upper <= log_k


def test_upper_end_requires_k_if_there_are_singletons():
    sample = next(draw_samples(ZIPF, 1000))
    survey = estimate_all(sample)
    assert (survey.best, survey.interval.upper) == (None, math.inf)
    upper = float(re.search(r"K = 1e11 would put it at ([\d.]+) nats", survey.format_text())[1])
    assert upper == pytest.approx(estimate_all(sample, 10**11).interval.upper, abs=0.01)
    assert estimate_all(Sample.from_counts([60, 30, 10])).interval.upper < math.inf


@pytest.mark.parametrize("probabilities", [np.full(10**5, 1e-5), ZIPF])
def test_suggested_sample_size_narrows_the_interval(probabilities):
    survey = estimate_all(next(draw_samples(probabilities, 300)), 10**5)
    size = int(re.search(r"takes about ([\d,]+) samples", survey.notes[-1])[1].replace(",", ""))
    widths = [np.ptp(estimate_all(sample, 10**5).interval) for sample in draw_samples(probabilities, size, None, 9)]
    assert np.median(widths) < 0.7 * np.ptp(survey.interval)


@pytest.mark.parametrize(
    ("probabilities", "size", "k", "energy_function", "temperature"),
    [
        (HALVES, 1000, HALVES.size, None, None),
        (HALVES, 1000, None, np.positive, 1.3),
        (np.full(10**5, 1e-5), 10_000, None, None, None),
        (ZIPF, 10_000, ZIPF.size, np.round, 1),
        (ZIPF, 1000, None, np.exp, None),
        (create_mixture([0.99, 0.01], [3, 10**6]), 100, None, np.positive, 1),
    ],
)
def test_recommended_estimate_is_rarely_three_errors_off(probabilities, size, k, energy_function, temperature):
    exact = entropy(probabilities)
    surveys = [
        estimate_all(sample, k, temperature) for sample in draw_samples(probabilities, size, energy_function, 15)
    ]
    assert_rare([bool(item.best) and abs(item.best.entropy - exact) > 3 * item.best.error for item in surveys])


@pytest.mark.parametrize("k", [None, 10**6 + 20])
def test_few_singletons_give_a_point_estimate(k):
    probabilities = create_mixture([0.9995, 0.0005], [20, 10**6])
    estimates = [estimate_all(sample, k).best for sample in draw_samples(probabilities, 10_000, repeat_count=10)]
    assert_rare([abs(best.entropy - entropy(probabilities)) > 3 * best.error for best in estimates])
    # Up to 20 of the 10,000 samples may belong to states that have 30 nats more information.
    assert max(best.error for best in estimates) < 20 / 10_000 * 30 / 2.3


def test_unconfirmed_temperature_is_named_as_an_assumption():
    survey = estimate_all(next(draw_samples(HALVES, 1000, np.positive)), temperature=1.3)
    assert survey.best is None
    assert "T = 1.3 is an assumption" in survey.notes[0]


@pytest.mark.parametrize(("site_count", "temperature", "size"), [(15, 0.5, 1000), (9, 2, 1000)])
def test_error_at_fitted_temperature_is_calibrated(site_count, temperature, size):
    system, repeat_count = IndependentSites(site_count, temperature), 150
    results = [known_energies(system.draw_sample(size, seed)) for seed in range(repeat_count)]
    z_scores = np.array([(item.entropy - system.entropy) / item.error for item in results if item.reliable])
    assert z_scores.size > 0.9 * repeat_count
    assert abs(z_scores.mean()) < 4 / math.sqrt(repeat_count)
    assert z_scores.std() == pytest.approx(1, abs=4 / math.sqrt(2 * repeat_count))
    assert np.nanmedian([item.temperature for item in results]) == pytest.approx(temperature, rel=0.1)


def test_fitted_estimate_is_independent_of_the_energy_unit():
    sample = IndependentSites(15, 0.5).draw_sample(1000, 0)
    original, rescaled = (
        known_energies(sample),
        known_energies(Sample.from_counts(sample.counts, 4184 * sample.energies - 1e6)),
    )
    assert (rescaled.entropy, rescaled.temperature) == pytest.approx((original.entropy, 4184 * original.temperature))
    assert not known_energies(Sample.from_counts(sample.counts, -sample.energies)).reliable


def test_interval_is_rounded_outward():
    assert EntropyInterval(1.239, 2.341).format_value() == "1.23 to 2.35 nats"
    assert EntropyInterval(math.log(2) * 3.005, math.inf).format_value("bits") == "at least 3.00 bits"
