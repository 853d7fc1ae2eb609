import math
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lattice import brute_force

from entropy_core import InputError, Polymer, Settings, check_system, enumerate_polymer, read_result, write_result
from entropy_core.lattice import growth, monte_carlo
from entropy_core.lattice.growth_entropy import GrowthConfig, run_growth
from entropy_core.lattice.growth_kernel import Populations
from entropy_core.lattice.monte_carlo import estimate_polymer
from entropy_core.lattice.options import ENERGIES, EXPOSURE, HP, STRUCTURE
from entropy_core.lattice.search import search_fold
from entropy_core.lattice.systems import RegrowthSystem
from entropy_core.lattice.walks import decode_moves, reverse_codes

SEQUENCE = "HPHHPPHHHPHPHHPHPPHHHPHH"
get_ensemble = cache(enumerate_polymer)


def grow_populations(sampler, count, size):
    batches = sampler.iterate_populations(count, size, np.random.default_rng(0))
    return Populations(*map(np.concatenate, zip(*batches, strict=True)))


def run_growth_at_one_size(polymer, energy_index, temperature, guide, **config_values):
    config = GrowthConfig(population_sizes=(800,), **config_values)
    snapshots = run_growth(polymer, energy_index, temperature, guide, Settings(), config)
    while True:
        try:
            next(snapshots)
        except StopIteration as stop:
            return stop.value.result


def assert_matches(result, exact):
    assert result.converged, result.verdict
    assert abs(result.entropy - exact.entropy) < 4 * result.entropy_error <= 0.4
    assert abs(result.log_z - exact.log_z) < 4 * result.log_z_error


@given(st.data(), st.booleans(), st.none() | st.sampled_from([(2, 2, 3), (2, 3, 5), (1, 4, 6), (5, 5, 5)]))
def test_a_population_that_holds_every_walk_matches_brute_force(data, chiral, box):
    length = data.draw(st.integers(4, 9 if chiral else 7))
    polymer = Polymer(length, box, chiral, sequence=data.draw(st.text("HP", min_size=length, max_size=length)))
    walks = brute_force.enumerate_polymer_walks(polymer)
    reference = polymer.fold(data.draw(st.sampled_from(list(walks))))
    for energy_index, energy in enumerate(ENERGIES):
        energies = brute_force.compute_energies(walks, reference.moves, energy, polymer.sequence)
        for reverse in {False, growth.can_reverse(polymer, energy_index)}:
            sampler = growth.build_sampler(polymer, energy_index, 1.0, reference, reverse=reverse)
            (density,), thresholds, codes, levels = grow_populations(sampler, 1, 1000)
            assert density.tolist() == np.bincount(energies - sampler.energy_offset, minlength=len(density)).tolist()
            (word,) = decode_moves(reverse_codes(codes[0, 0])[None] if reverse else codes[0], chiral)
            assert levels[0, 0] + sampler.energy_offset == energies[list(walks).index(word)] and not thresholds.any()


@pytest.mark.parametrize("energy", ENERGIES)
def test_tiny_populations_estimate_the_density_of_states_without_bias(energy):
    ensemble = get_ensemble(Polymer(9, (2, 3, 4), chiral=False, sequence=SEQUENCE[:9]))
    sampler = growth.build_sampler(ensemble.polymer, ENERGIES.index(energy), 0.5, ensemble.reference)
    expected, first_level = ensemble.density_of_states(energy), ensemble.get_min_energy(energy) - sampler.energy_offset
    densities = grow_populations(sampler, 10_000, 6).densities[:, first_level : first_level + len(expected)]
    assert (np.abs(densities.mean(axis=0) - expected) <= 4.5 * densities.std(axis=0) / 100).all()


@pytest.mark.parametrize("energy", ENERGIES)
@pytest.mark.parametrize(
    "polymer", [Polymer(18, sequence=SEQUENCE[:18]), Polymer(12, None, False, sequence=SEQUENCE[:12])], ids=str
)
def test_both_methods_match_the_enumeration(polymer, energy):
    ensemble = get_ensemble(polymer)
    estimate = estimate_polymer(replace(polymer, reference=ensemble.reference.moves), energy, 1.0)
    assert estimate.reference_source == "given" and estimate.result.checks[-1].name == "Independent methods"
    for result in estimate.result, estimate.growth, estimate.theta:
        assert_matches(result, ensemble.thermodynamics(energy, 1.0))
    energies, counts, errors = estimate.get_density_of_states()
    exact_counts = ensemble.density_of_states(energy)[energies - ensemble.get_min_energy(energy)]
    assert np.median(np.abs(counts - exact_counts) - 2 * errors) <= 0


def test_both_methods_agree_on_a_chiral_walk_of_50_monomers():
    estimate = estimate_polymer(Polymer(50, None), "structure", 1.0)
    assert estimate.reference_source == "search" and estimate.result.entropy_error <= 0.1
    growth_result, theta_result = estimate.growth, estimate.theta
    assert estimate.result.site_updates == growth_result.site_updates + theta_result.site_updates
    combined_error = math.hypot(growth_result.entropy_error, theta_result.entropy_error)
    assert abs(growth_result.entropy - theta_result.entropy) < 4 * combined_error


@pytest.mark.parametrize("temperature", [1e-300, math.inf])
def test_a_short_hp_chain_is_exact_at_extreme_temperatures_with_any_reference(temperature):
    polymer = Polymer(9, None, reference="TTTTTT", sequence=SEQUENCE[:9])
    result = estimate_polymer(polymer, "hp", temperature, theta=False).result
    assert result.entropy == pytest.approx(get_ensemble(polymer).thermodynamics("hp", temperature).entropy, abs=1e-6)


def test_the_search_finds_the_enumerated_optimum():
    for polymer in Polymer(24), Polymer(24, sequence=SEQUENCE):
        found, optimum = search_fold(polymer), get_ensemble(polymer).reference
        hydrophobic_counts = {
            brute_force.count_hydrophobic_contacts(polymer.fold(fold).coordinates, polymer.sequence)
            for fold in (found, optimum)
        }
        assert len(hydrophobic_counts) == 1 and (polymer.sequence or len(found.contacts) == len(optimum.contacts))


def test_a_box_that_holds_no_walk_is_rejected():
    with pytest.raises(InputError, match="The search found no chiral walks"):
        estimate_polymer(Polymer(25, (1, 5, 5)))


@pytest.mark.parametrize(
    ("polymer", "energy_index", "temperature"),
    [
        (Polymer(27, 3, chiral=False), EXPOSURE, 0.25),  # many shapes have the reference's energy
        (Polymer(24, sequence=SEQUENCE), HP, 0.1),  # a lower energy cannot be excluded
    ],
)
def test_growth_refuses_where_unsampled_walks_could_dominate(polymer, energy_index, temperature):
    result = run_growth_at_one_size(polymer, energy_index, temperature, get_ensemble(polymer).reference)
    assert math.isnan(result.entropy) and "Unsampled walks" in result.verdict


def test_growth_refuses_a_box_in_which_almost_only_the_guide_is_completed():
    polymer = Polymer(58)
    guide = search_fold(polymer)
    result = run_growth_at_one_size(polymer, STRUCTURE, math.inf, guide, max_log_weight_variance=math.inf)
    assert math.isnan(result.entropy) and "Unsampled walks" in result.verdict


def test_methods_that_disagree_give_no_answer(monkeypatch):
    def create_colder_system(polymer, reference, target, energy_index, temperature, *arguments):
        return RegrowthSystem(polymer, reference, target, energy_index, 0.7 * temperature, *arguments)

    monkeypatch.setattr(monte_carlo, "RegrowthSystem", create_colder_system)
    estimate = estimate_polymer(Polymer(12, 5))
    assert estimate.growth.converged and estimate.theta.converged and math.isnan(estimate.result.entropy)
    with pytest.raises(InputError, match="Independent methods"):
        estimate.sample(10)


def test_growth_answers_alone_and_says_so_if_the_theta_path_fails(tmp_path):
    polymer = Polymer(12)
    result = estimate_polymer(polymer, settings=Settings(nsweeps_zero=2)).result
    assert_matches(result, get_ensemble(polymer).thermodynamics("structure", 1.0))
    assert result.method == "growth" and "No second method" in result.summary()
    write_result(result, tmp_path)
    assert read_result(tmp_path / "entropy.json").summary() == result.summary()
    assert str(result.entropy) in (tmp_path / "entropy.csv").read_text().splitlines()[-1]


@pytest.mark.parametrize("energy", ENERGIES)
def test_samples_follow_the_boltzmann_distribution(energy):
    polymer = Polymer(11, (3, 3, 5), sequence=SEQUENCE[:11])
    estimate, walks = estimate_polymer(polymer, energy, 2.0, theta=False), brute_force.enumerate_polymer_walks(polymer)
    energies = brute_force.compute_energies(walks, estimate.reference.moves, energy, polymer.sequence)
    samples = estimate.sample(4000, seed=1)
    words, energy_by_word = samples.moves.tolist(), dict(zip(walks, energies, strict=True))
    assert samples.energies.tolist() == [energy_by_word[word] for word in words]
    counts, levels = Counter(words), energies - energies.min()
    observed = np.array([counts[word] for word in walks])
    level_weights = np.bincount(levels, np.exp(-levels / 2))
    level_counts = np.bincount(levels, observed)[level_weights > 0]
    assert brute_force.compute_chi_square_p_value(level_counts, np.log(level_weights[level_weights > 0])) > 1e-4
    assert brute_force.compute_chi_square_p_value(observed, -energies / 2) > 1e-4
    assert len(set(zip(samples.labels.tolist(), words, strict=True))) == len(set(samples.labels)) == len(counts)


def test_results_and_samples_do_not_depend_on_the_thread_count(monkeypatch):
    def run_with_threads(thread_count):
        monkeypatch.setattr(growth, "get_thread_count", lambda: thread_count)
        monkeypatch.setattr(growth, "_MONOMERS_PER_CALL", 20_000)
        estimate = estimate_polymer(Polymer(14, 5), theta=False)
        return estimate.result.entropy, estimate.sample(200, seed=3).moves.tolist()

    assert run_with_threads(1) == run_with_threads(3)


def test_samples_beyond_the_time_limit_are_rejected():
    estimate = estimate_polymer(Polymer(12, 5), settings=Settings(time_limit=60), theta=False)
    with pytest.raises(InputError, match="time_limit is 60 s"):
        estimate.sample(10_000_000)


@pytest.mark.parametrize("chiral", [True, False])
def test_chains_with_the_hp_energy_in_a_wide_box_conform(chiral):
    polymer = Polymer(8, (2, 3, 5), chiral, sequence="HPHHPHHH")
    fold = search_fold(polymer)

    def draw_codes(count, temperature, seed):
        return np.tile(fold.codes, (count, 1))

    check_system(RegrowthSystem(polymer, fold, fold, HP, 0.8, draw_codes), chain_count=2000, sweep_count=20)


@pytest.mark.parametrize("word", ["S" * 98, "T" + "S" * 97, "SSTH" + "S" * 94, "S" * 32 + "TC" + "S" * 64])
def test_both_kernels_measure_extended_walks_of_100_monomers(word):
    polymer = Polymer(100, None, chiral=False, sequence="H" * 100)
    fold = polymer.fold(word)
    assert RegrowthSystem(polymer, fold, fold, HP, 1.0, None).target_energy == -len(fold.contacts)
    populations = grow_populations(growth.build_sampler(polymer, STRUCTURE, 1e6, fold), 1, 8)
    assert populations.codes[0, 0].tolist() == fold.codes.tolist()
