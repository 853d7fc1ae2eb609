"""Block moves against enumeration: their kernel, their place among the sweeps, and the search for blocks."""

import hard_potts
import numpy as np
import pytest
import slow_potts
from generators import get_return_value
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chi2

from entropy_core import PottsModel, Settings
from entropy_core.methods.block_moves import learn_block_moves
from entropy_core.potts import examples
from entropy_core.potts.backends.selection import create_backend
from entropy_core.potts.blocks.kernel import update_block
from entropy_core.potts.blocks.moves import BlockSweeper, create_ensemble
from entropy_core.potts.blocks.search import create_block
from entropy_core.potts.chains import PottsChains
from entropy_core.sampling.driver import Driver

LENGTH, STATE_COUNT, TEMPERATURE = 4, 3, 0.8


def create_random_block(model, ensemble, sites, mode_count, rng):
    block = create_block(model, ensemble, np.array(sites), rng.dirichlet([1] * STATE_COUNT, (mode_count, len(sites))))
    return block._replace(proposal_probabilities=rng.uniform(0.2, 1, mode_count))


def learn_site_sets(model, temperature=1.0):
    system = PottsChains(model, temperature=temperature)
    system = get_return_value(learn_block_moves(Driver(Settings(), system), system, system.known_states))
    return {tuple(block.sites) for block in system._sweeper.blocks} if system.move_period else set()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    sites=st.lists(st.integers(0, LENGTH - 1), min_size=2, max_size=LENGTH, unique=True),
    mode_count=st.integers(2, 5),
    scale=st.floats(0.1, 1.5),
    seed=st.integers(0, 1000),
)
def test_update_has_detailed_balance_for_any_modes(sites, mode_count, scale, seed):
    rng, model, count = np.random.default_rng(seed), slow_potts.draw_random_model(LENGTH, STATE_COUNT, seed), 100_000
    sequences, biases = slow_potts.enumerate_distribution(model)[0], rng.normal(size=(2, LENGTH, STATE_COUNT))
    ensemble = create_ensemble(model, TEMPERATURE, rng.integers(STATE_COUNT, size=LENGTH))._replace(
        scale=scale, strength=0.6, biases=biases.astype(np.float32), bias_indices=np.ones(count, np.intp)
    )
    logits = -scale * model.energies(sequences) / TEMPERATURE + 0.6 * biases[1, range(LENGTH), sequences].sum(axis=1)
    before = rng.choice(len(sequences), count, p=softmax(logits))
    states, seeds = sequences[before].astype(np.uint8), rng.integers(2**64, size=count, dtype=np.uint64)
    block = create_random_block(model, ensemble, sites, mode_count, rng)
    update_block(block, ensemble, states, seeds, np.empty((2, count), np.intp))

    flows = np.zeros((len(sequences),) * 2)
    np.add.at(flows, (before, np.ravel_multi_index(states.T, [STATE_COUNT] * LENGTH)), 1)
    is_tested = np.triu(flows + flows.T >= 10, 1)
    statistic = ((flows - flows.T)[is_tested] ** 2 / (flows + flows.T)[is_tested]).sum()
    assert chi2.sf(statistic, is_tested.sum()) > 1e-4


@pytest.mark.parametrize("reverse", [False, True])
def test_readings_are_those_of_the_states_and_do_not_depend_on_the_length_of_the_call(reverse):
    rng, model = np.random.default_rng(0), slow_potts.draw_random_model(LENGTH, STATE_COUNT, 0)
    backend = create_backend(model, TEMPERATURE, np.zeros(LENGTH, np.uint8), "gibbs")
    ensemble = create_ensemble(model, TEMPERATURE, backend.reference)
    blocks = [create_random_block(model, ensemble, sites, 3, rng) for sites in ([0, 1], [1, 2, 3])]
    sweeper, biases = BlockSweeper(backend, ensemble, blocks), rng.normal(size=(1, LENGTH, STATE_COUNT))
    states = rng.integers(STATE_COUNT, size=(40, LENGTH), dtype=np.uint8)
    for seeds in rng.integers(2**64, size=(12, len(states)), dtype=np.uint64):
        traces = [
            sweeper.run_sweeps(states, seeds, np.ones(count), np.ones(count), biases, None, reverse)
            for count in range(1, 11)
        ]
        history = np.array([states, *(trace.states for trace in traces)])
        energies = model.energies(np.concatenate(history)).reshape(history.shape[:2]) / TEMPERATURE
        np.testing.assert_allclose(traces[-1].energy, energies, atol=1e-4)
        np.testing.assert_allclose(traces[-1].affinity, biases[0, range(LENGTH), history].sum(axis=2), atol=1e-4)


def test_search_finds_coupled_blocks_whose_sites_are_interleaved():
    model, order = hard_potts.build_spin_blocks(8, link=0.02).model, np.random.default_rng(0).permutation(8 * 7)
    shuffled = PottsModel.from_arrays(model.fields[order], model.couplings[order][:, :, order])
    assert learn_site_sets(shuffled) == {tuple(np.flatnonzero(order // 7 == block)) for block in range(8)}


@pytest.mark.parametrize("solved", [examples.chain(30, 5), examples.subfamilies(30)], ids=["mixed", "subfamilies"])
def test_model_without_local_barriers_gets_no_moves(solved):
    assert not learn_site_sets(solved.model)


def test_moves_use_the_couplings_that_rounded_sweeps_use(monkeypatch):
    monkeypatch.setattr("entropy_core.potts.backends.cpu.table._MIN_ROUNDED_BYTES", 0)
    model, rng = hard_potts.build_spin_blocks(8, link=0.02).model, np.random.default_rng(0)
    system = PottsChains(model, rng.integers(2, size=model.length), 1.1, allows_rounding=True)
    system = get_return_value(learn_block_moves(Driver(Settings(), system), system, system.known_states))
    couplings, block = system._sweeper._ensemble.couplings, system._sweeper.blocks[0]
    states = rng.integers(2, size=(50, model.length), dtype=np.uint8)
    exact_errors, errors = (
        np.abs(candidate.energies(states) / 1.1 - system.compute_energies(states)).max()
        for candidate in (model, model.with_parameters(couplings=couplings))
    )
    assert errors < 1e-4 < 1e-3 < exact_errors
    np.testing.assert_allclose(1.1 * block.couplings.ravel(), couplings[block.sites][:, :, block.sites].ravel())
