from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, Sample, estimate_all


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=40))
def test_every_form_of_states_gives_the_same_counts(rows):
    strings = [f"{a}{b}" for a, b in rows]
    matrices = [np.array([row, row]) for row in rows]
    expected = sorted((sum(row), n) for row, n in Counter(rows).items())
    for states in (
        rows,
        np.array(rows),
        np.array(rows, float),
        pd.DataFrame(rows),
        strings,
        pd.Series(strings),
        matrices,
    ):
        sample = Sample.from_states(states, np.sum(rows, axis=1), independent=True)
        assert sorted(zip(sample.energies, sample.counts, strict=True)) == expected


def test_runs_are_counted_across_blocks():
    labels = np.random.default_rng(0).integers(50_000, size=200_000)
    assert sorted(Sample.from_states(labels).counts) == sorted(Counter(labels.tolist()).values())


@pytest.mark.parametrize(
    ("states", "energies", "expected_message"),
    [
        (["a", "b", "a"], [1, 2, 3], "'a' has two energies"),
        (["a", "b"], [1], "one energy for each"),
        (["a", "b"], [1, np.nan], "finite"),
        ([], None, "no samples"),
        ("abc", None, "list or an array"),
        ([1.0, np.nan], None, "missing"),
        (np.array([1.0, np.nan]), None, "missing"),
    ],
)
def test_invalid_samples_are_rejected(states, energies, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Sample.from_states(states, energies)


def draw_markov_chain(rng, size, states, repeat_probability):
    return rng.integers(states, size=size + 1)[np.cumsum(rng.random(size) > repeat_probability)]


@pytest.mark.parametrize(("states", "repeat_probability"), [(2, 0.9), (1000, 0.1), (10**12, 0.01)])
@pytest.mark.parametrize("chain_count", [1, 50])
def test_markov_chains_are_detected(states, repeat_probability, chain_count):
    rng = np.random.default_rng(0)
    interleaved = np.transpose(
        [draw_markov_chain(rng, 20_000 // chain_count, states, repeat_probability) for _ in range(chain_count)]
    )
    survey = estimate_all(Sample.from_states(interleaved.ravel()))
    assert survey.best is None
    assert all("not independent" in estimate.problems[0] for estimate in survey.estimates)


def test_thinning_removes_correlated_coincidences():
    result = estimate_all(Sample.from_states(draw_markov_chain(np.random.default_rng(0), 10**6, 10**6, 0.8)))["nsb"]
    assert result.entropy == pytest.approx(np.log(10**6), abs=4 * result.error)


@pytest.mark.parametrize("states", [1, 2, 30, 10**5])
def test_independent_samples_are_not_thinned(states):
    rng = np.random.default_rng(0)
    assert all(Sample.from_states(rng.integers(states, size=1000)).stride == 1 for _ in range(100))


def test_sorted_samples_require_independent_flag():
    labels = np.sort(np.random.default_rng(0).integers(100, size=1000))
    assert Sample.from_states(labels).stride > 1
    assert Sample.from_states(labels, independent=True).spectrum.sample_count == 1000
