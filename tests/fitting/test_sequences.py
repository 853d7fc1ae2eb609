"""Samples, likelihoods and divergences against enumeration and exact subfamily weights."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import chisquare

from entropy_core import (
    EnumeratedPotts,
    InputError,
    PottsModel,
    compute_kl_divergence,
    compute_mean_log_likelihood,
    draw_sequences,
)
from entropy_core.potts.examples import small, subfamilies

STATES = np.array(list(product(range(3), repeat=5)), np.uint8)


def create_model(seed):
    return small(5, 3, 0.5, seed).model


def compute_log_probabilities(model, temperature=1.0):
    return -model.energies(STATES) / temperature - EnumeratedPotts(model).log_z(temperature)


@pytest.mark.parametrize(("count", "temperature"), [(30_000, 1.0), (5000, 2.0)])
def test_samples_pass_a_goodness_of_fit_test(count, temperature):
    model = create_model(0)
    sample = draw_sequences(model, count, temperature=temperature)
    observed = np.bincount(np.ravel_multi_index(sample.states.T, (3,) * 5), minlength=len(STATES))
    expected = count * np.exp(compute_log_probabilities(model, temperature))
    cells = np.where(expected < 5, 0, np.arange(1, len(STATES) + 1))
    pooled = [np.bincount(cells, counts)[np.unique(cells)] for counts in (observed, expected)]
    assert 0.0005 < chisquare(*pooled).pvalue < 0.9995
    np.testing.assert_allclose(sample.energies, model.energies(sample.states))


def test_subfamilies_that_never_mix_have_their_exact_weights():
    solved, count = subfamilies(60, narrow_weight=0.2), 2000
    probabilities = np.exp(solved.log_sizes - solved.energies - solved.log_z())
    expected = probabilities[solved.identities > 30].sum()
    sample = draw_sequences(solved.model, count)
    is_narrow = (sample.states == solved.target).sum(axis=1) > 30
    assert abs(is_narrow.mean() - expected) < 4 * (expected * (1 - expected) / count) ** 0.5
    assert abs(np.corrcoef(is_narrow[1:], is_narrow[:-1])[0, 1]) < 4 / count**0.5


def test_no_sequences_are_returned_when_annealing_fails():
    sample = draw_sequences(subfamilies().model, 1000, time_limit=1e-3)
    assert not sample.converged and sample.sequences == [] and "time_limit" in sample.verdict


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_kl_divergence_matches_enumeration_in_any_letter_order(temperature):
    first, second = create_model(0), create_model(1)
    log_p, log_q = (compute_log_probabilities(model, temperature) for model in (first, second))
    order = [2, 0, 1]
    permuted = PottsModel.from_arrays(second.fields[:, order], second.couplings[:, order][..., order], "201")
    estimate = compute_kl_divergence(first, permuted, temperature=temperature, tolerance=0.03)
    assert abs(estimate.value - np.exp(log_p) @ (log_p - log_q)) < 4 * estimate.error < 0.25


def test_kl_divergence_is_infinite_or_refused_for_incompatible_models():
    model = create_model(0)
    assert compute_kl_divergence(model, model.with_parameters(fields=-999 * np.eye(5, 3))).value == np.inf
    with pytest.raises(InputError, match="same sites and letters"):
        compute_kl_divergence(model, small().model)


def test_mean_log_likelihood_takes_letters_and_drops_duplicates():
    model, indices = create_model(0), np.arange(0, 243, 7)
    expected = compute_log_probabilities(model)[indices]
    rows = [model.decode(row) for row in STATES[indices]]
    estimate = compute_mean_log_likelihood(model, [*rows, rows[0], rows[0], "0120X"])
    assert estimate.value == pytest.approx(expected.mean(), abs=0.05)
    assert estimate.error == pytest.approx(expected.std(ddof=1) / len(rows) ** 0.5, rel=0.02)
    assert estimate.notes == ("Skipped 1 unreadable sequences.",)


def test_energies_take_letters():
    model = create_model(0)
    rows = [model.decode(row) for row in STATES[:9]]
    np.testing.assert_array_equal(model.energies(rows), model.energies(STATES[:9]))
    assert model.energies(rows[4]) == model.energies(STATES[4])
    with pytest.raises(InputError, match="'X' at position 2"):
        model.energies("0X120")
