"""Sweeps on 16-bit tables follow those on float32, never overflow, and their bias is removed."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import entropy_core as ec
from entropy_core.potts.backends.cpu import table
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.examples import chain
from entropy_core.potts.reweighting import remove_rounding_bias
from entropy_core.sampling.results import Draws


def create_dense_model(length, state_count, mean, deviation, seed=0):
    rng = np.random.default_rng(seed)
    couplings = rng.normal(mean, deviation, (length, state_count) * 2)
    couplings[:, 0] = couplings[..., 0] = 0
    couplings *= (np.arange(length)[:, None] < np.arange(length))[:, None, :, None]
    return ec.PottsModel.from_arrays(rng.normal(size=(length, state_count)), couplings)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from([(110, 5), (40, 21), (90, 21)]), st.sampled_from([-0.1, 0, 0.1]), st.booleans())
def test_rounded_sweeps_follow_float32_even_if_all_terms_have_one_sign(shape, mean, reverse):
    model, rng = create_dense_model(*shape, mean, 0.02), np.random.default_rng(0)
    exact, rounded = (PottsChains(model, np.zeros(model.length, int), allows_rounding=flag) for flag in (False, True))
    assert rounded.is_rounded and not exact.is_rounded
    states = rng.integers(1, model.states, size=(100, model.length), dtype=np.uint8)
    arguments = states, np.zeros(2), rng.integers(2**64, size=100, dtype=np.uint64), reverse
    trace = rounded.run_sweeps(*arguments)
    assert (trace.states == exact.run_sweeps(*arguments).states).mean() > 0.98
    np.testing.assert_allclose(trace.energy[[0, -1]], [model.energies(states), model.energies(trace.states)], atol=0.05)
    np.testing.assert_allclose(trace.energy[-1], rounded.compute_energies(trace.states), atol=1e-3)


@pytest.mark.parametrize("deviations", [(0.02, 0.02), (0.02, 0.2), (0.2, 0.02), (0.02, 50), (50, 0.02)])
def test_an_updated_table_equals_a_new_one_whatever_its_previous_step(deviations):
    old, new = (create_dense_model(40, 21, 0, deviation, seed) for seed, deviation in enumerate(deviations))
    arguments = 1.0, np.zeros(40, np.uint8), True
    updated = table.pack_parameters(new, *arguments, table.pack_parameters(old, *arguments))
    np.testing.assert_equal(updated, table.pack_parameters(new, *arguments))
    assert updated.table.dtype == (np.float32 if deviations[1] == 50 else np.int16)


@pytest.mark.parametrize("coupling", [0.01, 0.0137, -0.02])
def test_the_rounding_errors_of_equal_couplings_cancel(coupling):
    """Each of the 4,950 pairs adds an independent error, whose variance is at most a quarter of a squared step."""
    model = create_dense_model(100, 5, coupling, 0)
    couplings = model.couplings.copy()
    couplings[0, 2, 1, 2] = couplings[1, 2, 0, 2] = 7.3  # so that the step is no simple fraction of `coupling`
    model, states = model.with_parameters(couplings=couplings), np.ones((1, 100), np.uint8)
    system = PottsChains(model, np.zeros(100, int), allows_rounding=True)
    step = table.pack_parameters(model, 1.0, np.zeros(100, np.uint8), True).step
    assert system.is_rounded
    assert abs(system.compute_energies(states)[0] - model.energies(states)[0]) < 4 * step * np.sqrt(4950 / 4)


def test_a_wide_range_or_a_low_temperature_keeps_float32():
    model = create_dense_model(40, 21, 0, 0.1)
    couplings = model.couplings.copy()
    couplings[0, 1, 1, 1] = couplings[1, 1, 0, 1] = -999
    assert not PottsChains(model.with_parameters(couplings=couplings), allows_rounding=True).is_rounded
    assert not PottsChains(model, temperature=0.01, allows_rounding=True).is_rounded


def test_the_correction_turns_the_rounded_model_s_exact_values_into_the_true_ones(monkeypatch):
    """One forbidden pair makes the step about 0.03, so the bias is far above the tolerance."""
    for name, value in {"_MIN_ROUNDED_BYTES": 0, "MAX_SPARSE_NEIGHBOURS": 0, "_MAX_STEP_TIMES_LENGTH": 9}.items():
        monkeypatch.setattr(table, name, value)
    model = create_dense_model(6, 4, 0, 1)
    couplings = model.couplings.copy()
    couplings[0, 1, 1, 1] = couplings[1, 1, 0, 1] = -999
    model, states = model.with_parameters(couplings=couplings), np.array(list(product(range(4), repeat=6)), np.uint8)
    system, solved = PottsChains(model, np.zeros(6, int), allows_rounding=True), ec.EnumeratedPotts(model)
    energies = system.compute_energies(states)
    log_z = np.logaddexp.reduce(-energies)
    weights = np.exp(-energies - log_z)
    values = {"reduced_energy": weights @ energies, "log_z": log_z, "draws": Draws(states[None], weights)}
    biased = ec.EntropyResult("anneal", ec.Settings(), (), 6, 1.0, {}, **values)
    result = remove_rounding_bias(biased, system)
    assert abs(biased.log_z - solved.log_z()) > 1e-3
    assert (result.entropy, result.log_z) == pytest.approx((solved.entropy(), solved.log_z()), abs=1e-5)


@pytest.mark.parametrize("method", ["theta", "anneal"])
def test_a_run_on_a_rounded_table_is_right_and_its_history_ends_at_its_entropy(method):
    """Tiny couplings between all sites make the solved chain dense, and change its entropy by under 0.001 nats."""
    solved = chain(32, 21, 1.0, 0, "chain")
    model = solved.model.with_parameters(
        couplings=solved.model.couplings + create_dense_model(32, 21, 0, 1e-5).couplings
    )
    result = ec.entropy(model, solved.target, method=method)
    assert 0 < result.error_parts["rounding"] < 0.01
    assert abs(result.entropy - solved.entropy()) < 4 * result.entropy_error
    assert ec.result_to_frame(result)["entropy"].iloc[-1] == pytest.approx(result.entropy)
