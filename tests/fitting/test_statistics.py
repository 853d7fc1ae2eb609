"""Moments, weights and clusters against slow, obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from entropy_core.families.neighbors import reweight_rows
from entropy_core.families.rows import WeightedRows
from entropy_core.potts.statistics import compare_moments, compute_moments, estimate_noise_fraction

SEEDS = st.integers(0, 2**32)


def compute_reference_correlations(states, state_count, weights, pseudocount):
    """adabmDCA's definition, for i ≠ j."""
    one_hot = np.eye(state_count)[states].reshape(len(states), -1)
    weights = weights / weights.sum()
    singles = (1 - pseudocount) * weights @ one_hot + pseudocount / state_count
    pairs = (1 - pseudocount) * (one_hot.T * weights) @ one_hot + pseudocount / state_count**2
    is_off_diagonal = np.kron(1 - np.eye(states.shape[1]), np.ones((state_count, state_count))) > 0
    return (pairs - np.outer(singles, singles)) * is_off_diagonal, is_off_diagonal


def draw_related_rows(rng, row_count, length, state_count, ancestor_count):
    ancestors = rng.integers(state_count, size=(ancestor_count, length))[rng.integers(ancestor_count, size=row_count)]
    is_mutated = rng.random((row_count, length)) < rng.uniform(0, 0.25, (row_count, 1))
    return np.where(is_mutated, rng.integers(state_count, size=ancestors.shape), ancestors).astype(np.uint8)


@given(SEEDS, st.integers(2, 12), st.integers(2, 21), st.sampled_from([0, 0.1]))
def test_moments_and_pearson_follow_their_definitions(seed, length, state_count, pseudocount):
    rng = np.random.default_rng(seed)
    data, chains = rng.integers(state_count, size=(2, 40, length), dtype=np.uint8)
    weights = rng.random(40)
    expected_data, mask = compute_reference_correlations(data, state_count, weights, pseudocount)
    expected_chains, _ = compute_reference_correlations(chains, state_count, np.ones(40), 0)
    moments = compute_moments(data, state_count, weights, pseudocount)
    np.testing.assert_allclose(moments.correlations, expected_data, atol=1e-7)
    pearson = compare_moments(moments, compute_moments(chains, state_count)).pearson
    assert pearson == pytest.approx(np.corrcoef(expected_data[mask], expected_chains[mask])[0, 1], abs=1e-4)


def test_noise_fraction_predicts_the_correlation_between_two_samples():
    first, second = np.split(draw_related_rows(np.random.default_rng(0), 600, 30, 5, 200), 2)
    moments = compute_moments(first, 5)
    pearson = compare_moments(moments, compute_moments(second, 5)).pearson
    assert 1 - estimate_noise_fraction(first, moments, len(first)) == pytest.approx(pearson, abs=0.06)


@given(SEEDS, st.sampled_from([5, 10, 64, 65, 150]), st.sampled_from([2, 5, 21, 64]), st.integers(2, 600))
def test_weights_and_clusters_match_all_pairs(seed, length, state_count, row_count):
    states = draw_related_rows(np.random.default_rng(seed), row_count, length, state_count, 60)
    distinct = np.array(list(dict.fromkeys(map(tuple, states))))
    is_neighbor = (distinct[:, None] == distinct).mean(axis=2) > 0.8
    rows = reweight_rows(states)
    np.testing.assert_array_equal(rows.states, distinct)
    np.testing.assert_allclose(rows.weights, 1 / is_neighbor.sum(axis=1))
    components = connected_components(is_neighbor)[1]
    is_small = np.bincount(components, rows.weights)[components] <= 0.05 * rows.effective_count
    np.testing.assert_array_equal(
        (rows.clusters[:, None] == rows.clusters)[is_small], (components[:, None] == components)[is_small]
    )


def test_copies_within_a_cluster_do_not_shrink_the_error_of_a_mean():
    values = np.random.default_rng(0).normal(size=50)
    rows = WeightedRows(np.zeros((200, 1), np.uint8), np.full(200, 0.25), np.arange(50).repeat(4))
    assert rows.estimate_mean(values.repeat(4)) == pytest.approx((values.mean(), values.std(ddof=1) / 50**0.5))
