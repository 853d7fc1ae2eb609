import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lattice import brute_force
from scipy.special import logsumexp, softmax

from entropy_core import InputError, Polymer, enumerate_polymer
from entropy_core.lattice.options import ENERGIES
from entropy_core.lattice.walks import decode_moves

SMALL_POLYMERS = [
    Polymer(11, (3, 3, 4), sequence="HPHHPHPPHHH"),
    Polymer(9, None, sequence="HHPHPHHPH"),
    Polymer(7, (2, 3, 4), chiral=False, sequence="HPHHPHH"),
]
MIN_P_VALUE = 1e-4  # low enough for the few dozen goodness-of-fit tests in this file


@pytest.fixture(scope="module")
def ensemble():
    return enumerate_polymer(SMALL_POLYMERS[0])


@given(energy=st.sampled_from(ENERGIES), temperature=st.floats(0.05, 100))
def test_thermodynamics_match_sums_over_conformations(ensemble, energy, temperature):
    energies = brute_force.compute_energies(
        brute_force.enumerate_polymer_walks(ensemble.polymer),
        ensemble.reference.moves,
        energy,
        ensemble.polymer.sequence,
    )
    probabilities, exact = softmax(-energies / temperature), ensemble.thermodynamics(energy, temperature)
    assert exact.log_z == pytest.approx(logsumexp(-energies / temperature))
    assert exact.mean_energy == pytest.approx(probabilities @ energies)
    assert exact.entropy == pytest.approx(-probabilities @ np.log(probabilities))
    below, above = (ensemble.thermodynamics(energy, temperature + step).mean_energy for step in (-1e-5, 1e-5))
    assert exact.heat_capacity == pytest.approx((above - below) / 2e-5, rel=1e-4)


@pytest.mark.parametrize("energy", ENERGIES)
def test_zero_and_infinite_temperature_limits(energy):
    ensemble = enumerate_polymer(Polymer(8, 3, chiral=False, sequence="HHPHHPHH"))
    for temperature, state_count in ((5e-324, ensemble.density_of_states(energy)[0]), (math.inf, ensemble.count)):
        exact = ensemble.thermodynamics(energy, temperature)
        assert (exact.entropy, exact.heat_capacity) == (pytest.approx(math.log(state_count)), 0)
    assert set(ensemble.sample(50, energy, 5e-324, 0).energies) == {ensemble.get_min_energy(energy)}


@pytest.mark.parametrize("temperature", [0, -1, -math.inf, math.nan, "hot"])
def test_invalid_temperatures_are_rejected(ensemble, temperature):
    with pytest.raises(InputError, match="temperature"):
        ensemble.thermodynamics("go", temperature)


def test_invalid_arguments_are_named_in_the_error(ensemble):
    for name, call in {
        "energy": lambda: ensemble.density_of_states("hydrophobic"),
        "number of samples": lambda: ensemble.sample(0, "go", 1),
        "seed": lambda: ensemble.sample(1, "go", 1, -1),
        "sampler": lambda: ensemble.system("go", 1, "gibbs"),
        "not self-avoiding": lambda: ensemble.system("go", 1, target="CCCCCCCC"),
    }.items():
        with pytest.raises(InputError, match=name):
            call()


@pytest.mark.parametrize("energy", ENERGIES)
@pytest.mark.parametrize("polymer", SMALL_POLYMERS, ids=str)
def test_exact_samples_follow_the_boltzmann_distribution(polymer, energy):
    ensemble, walks = enumerate_polymer(polymer), brute_force.enumerate_polymer_walks(polymer)
    energies = brute_force.compute_energies(walks, ensemble.reference.moves, energy, ensemble.polymer.sequence)
    samples = ensemble.sample(50_000, energy, 2.5, seed=1)
    words = samples.moves.tolist()
    observed_counts, energy_by_word = Counter(words), dict(zip(walks, energies, strict=True))
    assert (
        brute_force.compute_chi_square_p_value([observed_counts[word] for word in walks], -energies / 2.5) > MIN_P_VALUE
    )
    assert samples.energies.tolist() == [energy_by_word[word] for word in words]
    assert np.array_equal(samples.coordinates[:500], [walks[word] for word in words[:500]])
    assert (
        len(set(zip(samples.labels.tolist(), words, strict=True))) == len(set(samples.labels)) == len(observed_counts)
    )


@pytest.mark.parametrize("energy", ENERGIES)
def test_samples_of_a_long_chain_are_valid_and_reproducible(energy):
    ensemble = enumerate_polymer(Polymer(26, sequence="HPHHPPHHHPHPH" * 2))
    samples = ensemble.sample(100, energy, 5.0)
    folds = [ensemble.polymer.fold(word) for word in (*samples.moves, ensemble.reference.moves)]
    walks = {fold.moves: fold.coordinates.tolist() for fold in folds}
    energy_by_word = dict(
        zip(
            walks,
            brute_force.compute_energies(walks, ensemble.reference.moves, energy, ensemble.polymer.sequence),
            strict=True,
        )
    )
    assert samples.energies.tolist() == [energy_by_word[word] for word in samples.moves]
    assert ensemble.sample(100, energy, 5.0, samples.seed).moves.tolist() == samples.moves.tolist()


def build_tilted_system(polymer, energy, sampler):
    """Return a system at T = 2 whose target is not its reference, and the brute-force E/T and I of every walk."""
    ensemble, walks = enumerate_polymer(polymer), brute_force.enumerate_polymer_walks(polymer)
    target = list(walks)[len(walks) // 3]
    energies = brute_force.compute_energies(walks, ensemble.reference.moves, energy, ensemble.polymer.sequence) / 2
    identities = np.array([brute_force.compute_identity(word, target) for word in walks])
    system = ensemble.system(energy, 2.0, sampler, target)
    assert (system.sites, system.target_energy) == (len(target), energies[identities.argmax()])
    return system, energies, identities


@pytest.mark.parametrize("energy", ENERGIES)
@pytest.mark.parametrize("polymer", SMALL_POLYMERS, ids=str)
def test_chains_from_one_state_converge_to_the_tilted_distribution(polymer, energy):
    system, energies, identities = build_tilted_system(polymer, energy, "chains")
    initial_states, seeds = (
        system.get_target_states(5000),
        np.random.default_rng(2).integers(2**64, size=5000, dtype=np.uint64),
    )
    trace = system.run_sweeps(initial_states, np.full(20, 0.4), seeds, False)
    words, index_by_word = (
        decode_moves(trace.states, polymer.chiral),
        {w: n for n, w in enumerate(brute_force.enumerate_polymer_walks(polymer))},
    )
    final_indices = [index_by_word[word] for word in words]
    assert (
        brute_force.compute_chi_square_p_value(
            np.bincount(final_indices, minlength=len(index_by_word)), 0.4 * identities - energies
        )
        > MIN_P_VALUE
    )
    assert np.array_equal([trace.energy[-1], trace.affinity[-1]], [energies[final_indices], identities[final_indices]])
    assert np.array_equal(initial_states, system.get_target_states(5000))


@pytest.mark.parametrize("energy", ENERGIES)
def test_a_sweep_satisfies_detailed_balance(energy):
    ensemble = enumerate_polymer(Polymer(7, 3, sequence="HPHHPHH"))
    before, seeds = ensemble.sample(200_000, energy, 2.0, 3), np.random.SeedSequence(4).generate_state(200_000, "u8")
    after = ensemble.system(energy, 2.0, "chains").run_sweeps(before.codes, np.zeros(1), seeds, False).states
    transition_counts = Counter(zip(before.moves.tolist(), decode_moves(after, True).tolist(), strict=True))
    pairs = np.array(
        [
            (transition_counts[a, b], transition_counts[b, a])
            for a, b in transition_counts
            if a < b and transition_counts[a, b] + transition_counts[b, a] > 20
        ]
    )
    statistic = (np.diff(pairs)[:, 0] ** 2 / pairs.sum(axis=1)).sum()
    assert len(pairs) > 100 and statistic < len(pairs) + 4 * math.sqrt(2 * len(pairs))


@pytest.mark.parametrize("energy", ENERGIES)
def test_exact_draws_on_the_path_follow_the_tilted_distribution(energy):
    system, energies, identities = build_tilted_system(SMALL_POLYMERS[0], energy, "exact")
    seeds = np.random.SeedSequence(5).generate_state(20_000, "u8")
    trace = system.run_sweeps(system.get_target_states(20_000), np.array([9.0, 0.4]), seeds, False)
    weights = Counter()
    for cell in zip(energies, identities, strict=True):
        weights[cell] += math.exp(0.4 * cell[1] - cell[0])
    observed_counts = Counter(zip(trace.energy[-1], trace.affinity[-1], strict=True))
    assert observed_counts.keys() <= weights.keys()
    assert (
        brute_force.compute_chi_square_p_value(
            [observed_counts[cell] for cell in weights], np.log(list(weights.values()))
        )
        > MIN_P_VALUE
    )


@pytest.mark.parametrize("sampler", ["exact", "chains"])
def test_a_chain_depends_only_on_its_own_seed(ensemble, sampler):
    system, seeds = ensemble.system("go", 2.0, sampler), np.arange(9, dtype=np.uint64)
    states, thetas = system.draw_initial_states(9, np.random.default_rng(0)).states, np.linspace(0, 1, 20)
    batched, single = (system.run_sweeps(states[first:], thetas, seeds[first:], False) for first in (0, 8))
    assert batched.affinity[:, 8:].tolist() == single.affinity.tolist()
