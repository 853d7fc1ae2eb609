"""One conformance suite for the back ends: the CPU, the CUDA kernel in the simulator, and a GPU where there is one.

The simulator is too slow for statistics. It must instead follow, draw by draw, a slow twin that every back end follows,
and the distributions are checked on the other two.
"""

import math
from functools import partial
from itertools import product

import numpy as np
import pytest
import slow_potts
from cuda_simulator import Simulator
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from entropy_core import InputError, PottsModel
from entropy_core.potts.backends.cuda.runtime import DeviceUnavailableError, open_gpu
from entropy_core.potts.backends.selection import create_backend
from entropy_core.potts.options import SAMPLERS

on_hardware = pytest.mark.parametrize("create", ["cpu", "cuda"], indirect=True)


@pytest.fixture(scope="module", params=["cpu", "simulator", "cuda"])
def create(request):
    """A function of (model, temperature, reference, sampler) that returns a back end."""
    if request.param == "simulator":
        with Simulator() as simulator:
            yield simulator.create_backend
        return
    if request.param == "cuda":
        try:
            open_gpu()
        except DeviceUnavailableError as error:
            pytest.skip(str(error))
    yield partial(create_backend, device=request.param)


def draw_chains(model, chain_count, seed=0):
    """Return allowed states, and seeds."""
    rng = np.random.default_rng(seed)
    states = (rng.random((chain_count, *model.fields.shape)) * ~model.forbidden).argmax(axis=2).astype(np.uint8)
    return states, rng.integers(2**64, size=chain_count, dtype=np.uint64)


def run_unbiased(backend, model, states, seeds, sweep_count, reverse=False):
    biases = np.zeros((1, *model.fields.shape), np.float32)
    return backend.run_sweeps(states, seeds, np.ones(sweep_count), np.zeros(sweep_count), biases, None, reverse)


def draw_uniforms(seed, counter):
    bits = (int(seed) + counter * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    bits ^= bits >> 31
    return (bits >> 40 | 1) / 2**24, (bits >> 8 & 2**24 - 1 | 1) / 2**24


def draw_code(logits, old, sampler, first, second):
    if sampler == "metropolis":
        proposed = int(first * len(logits))
        return proposed if math.log(second) < logits[proposed] - logits[old] else old
    weights = np.exp(logits - logits.max())
    candidates = weights * (np.arange(len(logits)) != old) if sampler == "metropolized_gibbs" else weights
    proposed = np.searchsorted(np.cumsum(candidates), first * candidates.sum())
    if sampler == "gibbs":
        return proposed
    reverse_total = np.delete(weights, proposed).sum()
    return proposed if second * max(reverse_total, candidates.sum()) < 0.98 * candidates.sum() else old


def run_slow_chain(model, temperature, reference, sampler, initial, seed, scales, strengths, bias, reverse):
    """Return the states before and after each sweep, in float64, with the kernels' random numbers."""
    history, sites = [initial], np.arange(model.length)
    for step, (scale, strength) in enumerate(zip(scales, strengths, strict=True), 1):
        state = history[-1].copy()
        for site in sites[:: -1 if reverse else 1].tolist():
            fields = model.fields[site] + model.couplings[site][:, sites, state].sum(axis=1, dtype=float)
            logits = np.where(model.forbidden[site], -np.inf, scale * fields / temperature + strength * bias[site])
            order = np.arange(model.states)
            order[[0, reference[site]]] = reference[site], 0
            uniforms = draw_uniforms(seed, step * model.length + site)
            state[site] = order[draw_code(logits[order], order[state[site]], sampler, *uniforms)]
        history.append(state)
    return np.array(history)


def assert_follows_twin(create, model, temperature, sampler, reverse, chain_count, scales=(0.6, 1.0)):
    states, seeds = draw_chains(model, chain_count + 1)
    reference, states, seeds, strengths = states[0], states[1:], seeds[1:], np.linspace(0.7, 0.2, len(scales))
    biases = np.random.default_rng(1).normal(size=(3, *model.fields.shape)).astype(np.float32)
    bias_indices = (np.arange(chain_count) + 2) % 3
    backend = create(model, temperature, reference, sampler)
    trace = backend.run_sweeps(states, seeds, np.array(scales), strengths, biases, bias_indices, reverse)
    for chain, bias in enumerate(biases[bias_indices]):
        history = run_slow_chain(
            model, temperature, reference, sampler, states[chain], seeds[chain], scales, strengths, bias, reverse
        )
        assert trace.states[chain].tolist() == history[-1].tolist()
        assert trace.energy[:, chain] == pytest.approx(model.energies(history) / temperature, abs=1e-3 / temperature)
        assert trace.affinity[:, chain] == pytest.approx(bias[np.arange(model.length), history].sum(axis=1), abs=1e-4)


def forbid_states(model, seed=0):
    """Forbid about half of the states, including some first and last ones."""
    is_forbidden = np.random.default_rng(seed).random(model.fields.shape) < 0.5
    is_forbidden[:, 1] = False
    return model.with_parameters(fields=np.where(is_forbidden, -999, model.fields))


@pytest.mark.parametrize(
    ("length", "states", "density", "sampler", "reverse", "chain_count"),
    [
        (1, 2, 1, "gibbs", False, 3),
        (8, 21, 1, "gibbs", False, 1),
        (7, 21, 1, "metropolized_gibbs", True, 1),
        (7, 20, 1, "metropolis", False, 1),
        (3, 64, 1, "gibbs", True, 1),
        (34, 3, 0.03, "metropolized_gibbs", False, 1),
        (17, 6, 1, "gibbs", True, 3),
        (13, 21, 0.08, "gibbs", True, 1),
    ],
)
def test_sweeps_follow_the_slow_twin(create, length, states, density, sampler, reverse, chain_count):
    model = slow_potts.draw_random_model(length, states, 0, 0.3, density)
    assert_follows_twin(create, model, 0.8, sampler, reverse, chain_count)


def test_a_model_with_more_mutated_sites_than_the_queue_holds_follows_the_slow_twin(create):
    assert_follows_twin(create, slow_potts.draw_random_model(104, 5, 0, 0.1), 1.0, "metropolis", False, 1, [1.0])


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_forbidden_states_at_a_low_temperature_follow_the_slow_twin(create, sampler):
    assert_follows_twin(create, forbid_states(slow_potts.draw_random_model(8, 7, 0)), 0.01, sampler, False, 1)


def test_a_call_depends_neither_on_earlier_calls_nor_on_its_length(create):
    old, new = (slow_potts.draw_random_model(3, 5, seed, density=seed) for seed in range(2))
    states, seeds = draw_chains(new, 2)
    used, fresh = (create(model, 0.8, states[0], "gibbs") for model in (old, new))
    returned = run_unbiased(used, old, states, seeds, 1).states
    used.update_parameters(new)
    returned[0] = (returned[0] + 1) % 5
    long_trace, short_trace = run_unbiased(used, new, returned, seeds, 2), run_unbiased(fresh, new, returned, seeds, 1)
    assert long_trace.energy[:2].tolist() == short_trace.energy.tolist()
    continued = (run_unbiased(backend, new, long_trace.states, seeds, 1) for backend in (used, fresh))
    np.testing.assert_equal(*continued)


def test_a_coupling_too_large_for_float32_is_refused(create):
    couplings = np.zeros((2, 3, 2, 3))
    couplings[0, 2, 1, 1] = 1e6
    with pytest.raises(InputError, match=r"1e\+06 T.*precision"):
        create(PottsModel.from_arrays(np.zeros((2, 3)), couplings), 1.0, np.zeros(2, np.uint8), "gibbs")


def test_a_temperature_too_low_for_float32_is_refused(create):
    with pytest.raises(InputError, match="precision"):
        create(slow_potts.draw_random_model(4, 3, 0), 1e-9, np.zeros(4, np.uint8), "gibbs")


def assert_has_distribution(states, state_count, probabilities):
    counts = np.bincount(np.ravel_multi_index(states.T, [state_count] * states.shape[1]), minlength=len(probabilities))
    assert not counts[probabilities == 0].any()
    pools = np.where(probabilities * len(states) >= 5, np.arange(len(probabilities)), probabilities.argmax())
    observed, expected = (np.bincount(pools, x)[np.unique(pools)] for x in (counts, probabilities * len(states)))
    assert chisquare(observed, expected).pvalue > 1e-4


@on_hardware
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(("length", "states"), [(6, 2), (3, 5), (2, 21)])
def test_chains_reach_the_tilted_distribution(create, length, states, sampler, reverse):
    model, target = slow_potts.draw_random_model(length, states, 1, 0.4), np.ones(length, np.uint8)
    schedule = np.ones(150), np.full(150, 0.7), np.eye(states, dtype=np.float32)[target][None]
    trace = create(model, 1.5, target, sampler).run_sweeps(*draw_chains(model, 20_000), *schedule, None, reverse)
    assert_has_distribution(trace.states, states, slow_potts.enumerate_distribution(model, 1.5, target, 0.7)[1])


@on_hardware
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_large_cancelling_terms_at_a_low_temperature_bias_neither_states_nor_energies(create, sampler):
    plain = slow_potts.draw_random_model(4, 4, 2, 0.03)
    fields, couplings = 0.05 * plain.fields, plain.couplings.copy()
    fields[2, [0, 3]] = -999
    couplings[0, 0, 1, 1] = couplings[1, 1, 0, 0] = couplings[1, 0, 3, 2] = couplings[3, 2, 1, 0] = -1000
    model = plain.with_parameters(fields=fields, couplings=couplings)
    backend = create(model, 0.1, np.array([0, 0, 1, 0], np.uint8), sampler)
    trace = run_unbiased(backend, model, *draw_chains(model, 10_000), 300)
    assert_has_distribution(trace.states, 4, slow_potts.enumerate_distribution(model, 0.1)[1])
    assert abs((trace.energy[-1] - model.energies(trace.states) / 0.1).mean()) < 0.01


@on_hardware
@pytest.mark.parametrize("reverse", [False, True])
def test_one_sweep_has_the_transition_matrix_of_its_site_order(create, reverse):
    # Seven protein sites span two tiles of either kernel. All but two states of each are forbidden.
    plain = slow_potts.draw_random_model(7, 21, 0, 1.0)
    model = plain.with_parameters(fields=np.where(np.arange(21) < 2, plain.fields, -999))
    weights = np.exp(-model.energies(np.array(list(product(range(2), repeat=7))))).reshape([2] * 7)
    expected = np.eye(2**7)[0].reshape(weights.shape)
    for site in range(7)[:: -1 if reverse else 1]:
        expected = expected.sum(axis=site, keepdims=True) * weights / weights.sum(axis=site, keepdims=True)
    states, seeds = draw_chains(model, 20_000)
    trace = run_unbiased(create(model, 1.0, states[0], "gibbs"), model, 0 * states, seeds, 1, reverse)
    assert_has_distribution(trace.states, 2, expected.ravel())


@on_hardware
@pytest.mark.parametrize("temperature", [0.01, 1e5])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_forbidden_states_never_appear(create, sampler, temperature):
    model = forbid_states(slow_potts.draw_random_model(12, 9, 0))
    states, seeds = draw_chains(model, 4000)
    trace = run_unbiased(create(model, temperature, states[0], sampler), model, states, seeds, 3)
    assert not model.forbidden[np.arange(12), trace.states].any()
    assert trace.energy[-1] == pytest.approx(model.energies(trace.states) / temperature, abs=0.01)


@on_hardware
@given(
    length=st.sampled_from([1, 2, 7, 21, 64, 65, 130]),
    states=st.sampled_from([2, 3, 5, 6, 21]),
    density=st.sampled_from([0, 0.02, 1]),
    chain_count=st.integers(1, 300),
    sampler=st.sampled_from(SAMPLERS),
    reverse=st.booleans(),
)
def test_readings_belong_to_the_states(create, length, states, density, chain_count, sampler, reverse):
    model = slow_potts.draw_random_model(length, states, chain_count, 0.1, density)
    target = np.random.default_rng(length).integers(states, size=length, dtype=np.uint8)
    initial, seeds = draw_chains(model, chain_count)
    schedule = np.ones(4), np.array([0, 1, 2, 0.5]), np.eye(states, dtype=np.float32)[target][None]
    trace = create(model, 0.8, target, sampler).run_sweeps(initial, seeds, *schedule, None, reverse)
    for row, rows in ((0, initial), (-1, trace.states)):
        assert trace.energy[row] == pytest.approx(model.energies(rows) / 0.8, abs=1e-3)
        assert trace.affinity[row].tolist() == (rows == target).sum(axis=1).tolist()
