"""Each special rule of annealing, on a model that it is needed for: with the rule, and without it."""

from dataclasses import replace

import hard_potts
import numpy as np
import pytest
from generators import get_return_value

from entropy_core import Settings, entropy
from entropy_core.inference.importance import ImportanceSample
from entropy_core.methods.anneal import exploration, pilot, production, run
from entropy_core.methods.anneal.config import AnnealConfig, ExplorationConfig
from entropy_core.methods.anneal.crossing import anneal_with_crossings
from entropy_core.methods.anneal.plan import create_schedule
from entropy_core.methods.anneal.planning import choose_plan
from entropy_core.methods.anneal.probes import BasinProbes, split_by_priority
from entropy_core.methods.anneal.replicate import Replicate
from entropy_core.potts import examples
from entropy_core.potts.chains import PottsChains
from entropy_core.sampling.driver import Driver


def explore_system(system, extra_states=None, **changes):
    states = system.known_states if extra_states is None else extra_states
    config = ExplorationConfig(**changes)
    return get_return_value(exploration.run_exploration(Driver(Settings(), system), system, states, config))


def plan_annealing(system, explored, **changes):
    config = AnnealConfig(pilot=replace(AnnealConfig.pilot, **changes))
    return get_return_value(choose_plan(Driver(Settings(), system), system, explored, config))


@pytest.mark.usefixtures("without_coupling_patterns")
def test_the_brief_run_shows_a_basin_that_chains_soon_leave():
    model = hard_potts.build_narrow_basin(1e-3, field=0.0, state_count=21).model
    system, ordered = PottsChains(model, np.ones(40, np.uint8)), np.zeros((8, 40), np.uint8)

    def has_ordered_states(**changes):
        return ((explore_system(system, ordered, **changes).saved_states == 0).mean(axis=(0, 2)) > 0.6).any()

    assert has_ordered_states() and not has_ordered_states(outlier_z_score=np.inf)


def test_further_chains_find_the_last_of_many_basins():
    system = PottsChains(hard_potts.build_many_basins(64).model)
    counts = [len(explore_system(system, further_chains_per_basin=count, cooling_level=0).basins) for count in (0, 6)]
    assert counts[0] < counts[1]


def test_cooling_is_repeated_until_enough_ancestors_survive():
    system = PottsChains(hard_potts.build_cold_glass(8).model, temperature=0.15)
    once = explore_system(system, cooling_level=0, rugged_cooling_level=0).check
    assert once.value < once.limit <= explore_system(system).check.value


def test_every_cluster_of_the_cooled_population_is_explored():
    states = np.zeros((2000, 20), np.uint8)
    states[500:1500], states[1999] = 1, 2
    assert set(exploration._select_distinct_states(np.random.default_rng(0).permutation(states), 48)[:, 0]) == {0, 1, 2}


def test_the_uniform_start_needs_no_components_for_parts_that_freeze_on_their_own():
    """Without it, this model takes 70 components, and 5 times as long."""
    system = PottsChains(hard_potts.build_spin_blocks(12, size=5, flip_probability=0.05).model)
    plan, _, check = plan_annealing(system, explore_system(system, cooling_level=1, rugged_cooling_level=1))
    assert check.passed and plan.start_indices[0] > 0 and plan.is_active.sum() < 10


def test_redundant_components_are_removed(monkeypatch):
    """Chains of one basin, split at random, give components that no schedule can tell apart."""
    system = examples.chain(20, 5).system()
    explored = explore_system(system)
    explored = explored._replace(basins=np.array_split(np.arange(len(explored.energies)), 12))
    assert plan_annealing(system, explored).plan.is_active.sum() <= 3
    monkeypatch.setattr(pilot, "_remove_redundant_components", lambda plan, *_: plan)
    assert plan_annealing(system, explored).plan.is_active.sum() > 10


def test_a_basin_that_probes_find_unreached_gains_a_component():
    system = examples.subfamilies(60, narrow_weight=0.3).system()
    checked = plan_annealing(system, explore_system(system), initial_component_count=0)
    assert checked.check.passed and checked.plan.is_active.sum() > 1


def test_only_new_basins_those_with_components_and_the_least_reached_are_probed():
    priorities, indices = np.append(np.arange(99.0), np.inf), np.arange(100)
    probed, waiting = split_by_priority(BasinProbes(indices, *[np.zeros(100)] * 3, priorities), indices == 5, 3)
    assert set(probed.own_components) == {99, 98, 97, 5}
    assert len(waiting.own_components) == 96


def test_crossings_give_a_basin_that_chains_leave_its_weight():
    system = PottsChains(hard_potts.build_narrow_basin(0.02, field=0.1, state_count=21).model)
    plan = plan_annealing(system, explore_system(system, np.zeros((8, 40), np.uint8))).plan
    components = plan.allocate_chains(8192, plan.is_active * 1.0)
    states, log_weights = get_return_value(anneal_with_crossings(Driver(Settings(), system), plan, components))
    sample, is_ordered = ImportanceSample(np.bincount(components), components, log_weights), (states == 0).sum(1) >= 20
    assert abs(sample.compute_mean(is_ordered) - 0.02) < 3.5 * sample.compute_error(is_ordered) < 0.01


def test_both_replicates_are_extended(monkeypatch):
    extended, extend_replicate = [], run.extend_replicate

    def record_extension(driver, system, replicate, *arguments):
        extended.append(id(replicate.exploration))
        return extend_replicate(driver, system, replicate, *arguments)

    monkeypatch.setattr(run, "extend_replicate", record_extension)
    entropy(examples.chain(20, 5).model, tolerance=0.015)
    assert len(extended) >= 4 and len(set(extended[::2])) == len(set(extended[1::2])) == 1 < len(set(extended))


def test_the_allowances_restore_the_coverage_of_skewed_weights():
    rng, covered_counts = np.random.default_rng(0), np.zeros(3)
    for _ in range(2000):
        sample = ImportanceSample(np.array([256]), np.zeros(256, int), rng.normal(-2, 2, 256))  # Z is 1
        chains = production.WeightedChains(sample, 1, *np.zeros((4, 256)))
        plain_error = sample.compute_variances(0.0, with_log_z=True).sum() ** 0.5
        errors = plain_error, chains.entropy_error, Replicate(None, None, chains).entropy_error
        covered_counts += abs(sample.log_z) < 1.96 * np.array(errors)
    assert (np.diff(covered_counts) > 40).all() and covered_counts[0] < 1700 and covered_counts[2] > 1800


def test_schedule_with_block_moves_has_a_pass_for_each_halving_of_the_distance_to_one():
    grid, sweep_counts = create_schedule(48, move_period=8)
    thetas = np.interp(np.arange(sweep_counts.sum() + 1), np.append(0, np.cumsum(sweep_counts)), grid)
    assert np.histogram(1 - thetas, 0.2 / 2 ** np.arange(6)[::-1])[0].min() >= 8
