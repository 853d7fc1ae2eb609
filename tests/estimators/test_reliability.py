"""The best estimate is accurate within its standard error or absent, and is present for well-sampled systems."""

import math

import numpy as np
import pytest
from estimators.independent_sites import IndependentSites
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import Polymer, Sample, enumerate_polymer, estimate_all, nsb
from entropy_core.estimators.diagnostics import check_state_count


def compute_outlier_fraction(surveys, exact):
    return np.mean(
        [bool(survey.best) and abs(survey.best.entropy - exact) > 3 * survey.best.error for survey in surveys]
    )


@pytest.mark.parametrize(
    ("state_count", "size", "k"), [(2, 100, 2), (6, 10**6, 6), (6, 1000, None), (100, 1000, None), (10**4, 1000, 10**4)]
)
def test_uniform_distribution_has_reliable_estimate(state_count, size, k):
    draws = np.random.default_rng(0).multinomial(size, np.ones(state_count) / state_count, 40)
    surveys = [estimate_all(Sample.from_counts(counts), k) for counts in draws]
    assert np.mean([survey.best is not None for survey in surveys]) > 0.9
    assert compute_outlier_fraction(surveys, math.log(state_count)) < 0.1


def test_nearly_equal_probabilities_need_no_groups():
    system = IndependentSites(12, 100)
    surveys = [estimate_all(system.draw_sample(5000, seed), system.k) for seed in range(20)]
    assert all(survey["auto_grouping"].chosen == (1,) for survey in surveys)
    assert compute_outlier_fraction(surveys, system.entropy) < 0.1


@pytest.mark.parametrize(("energy", "temperature", "size"), [("structure", 1, 300), ("go", 1, 300)])
def test_long_tail_is_detected_when_k_is_unknown(energy, temperature, size):
    ensemble = enumerate_polymer(Polymer(24))
    draws = [ensemble.sample(size, energy, temperature, seed) for seed in range(60)]
    surveys = [estimate_all(Sample.from_states(drawn.labels, drawn.energies)) for drawn in draws]
    assert compute_outlier_fraction(surveys, ensemble.thermodynamics(energy, temperature).entropy) < 0.1
    assert not any(estimate.reliable for survey in surveys if survey.best is None for estimate in survey.estimates)


def test_long_tail_is_detected_from_counts():
    assert "tail" in nsb(multiplicities={1: 3000, 2: 4, 8: 1}).problems[0]
    assert nsb(multiplicities={1: 3000, 2: 11}).reliable


@pytest.mark.parametrize("concentration", [30, 1000, 30_000])
def test_long_tail_check_has_low_false_positive_rate(concentration):
    rng, false_positive_count = np.random.default_rng(0), 0
    for _ in range(100):
        labels = np.arange(1000)
        for index in np.flatnonzero(rng.random(1000) < labels / (labels + concentration)):  # Hoppe's urn
            labels[index] = labels[rng.integers(index)]
        false_positive_count += any("tail" in problem for problem in nsb(np.bincount(labels)).problems)
    assert false_positive_count <= 3


def test_counts_that_contradict_k_fail_a_check():
    sample = Sample.from_states(np.random.default_rng(0).integers(20_000, size=900))
    survey = estimate_all(sample, k=1000)
    assert survey.best is None and survey.interval.lower < math.log(20_000) < survey.interval.upper
    assert "contradict k = 1,000" in survey.notes[0]
    assert "contradict" in nsb(sample, k=1000).problems[0]


@given(st.integers(2, 3000), st.integers(2, 20_000), st.integers(0, 2**32))
def test_uniform_draws_never_contradict_their_own_k(k, sample_count, seed):
    counts = np.bincount(np.random.default_rng(seed).integers(k, size=sample_count))
    assert not check_state_count(Sample.from_counts(counts).spectrum, k)
