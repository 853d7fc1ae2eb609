"""The rules that keep pilot runs short on a landscape of hundreds of basins."""

import numpy as np

from entropy_core.methods.anneal.planning import _compute_small_basin_prior, create_schedule
from entropy_core.methods.anneal.probes import BasinProbes, split_by_priority
from entropy_core.potts import examples


def test_only_new_basins_those_with_components_and_the_least_reached_are_probed():
    priorities, indices = np.append(np.arange(99.0), np.inf), np.arange(100)
    probes = BasinProbes(indices, *[np.zeros(100)] * 3, priorities, *[np.zeros(100)] * 2)
    probed, waiting = split_by_priority(probes, indices == 5, 3)
    assert set(probed.own_components) == {99, 98, 97, 5}
    assert len(waiting.own_components) == 96


def test_component_of_a_small_basin_leaves_a_neighbouring_basin_to_the_catch_all():
    rng, own = np.random.default_rng(0), np.zeros((16, 40), np.uint8)
    mixture = examples.independent(40, 5).system().fit_mixture([rng.integers(5, size=(2000, 40)), own])
    neighbour = (np.arange(40) < 5).astype(np.uint8)
    log_densities = mixture.compute_log_densities(np.array([own[0], neighbour]))
    assert log_densities.argmax(axis=1).tolist() == [1, 1]
    assert (log_densities + np.array([0, _compute_small_basin_prior(mixture, 1, own)])).argmax(axis=1).tolist() == [
        1,
        0,
    ]


def test_schedule_with_block_moves_has_a_pass_for_each_halving_of_the_distance_to_one():
    grid, sweep_counts = create_schedule(48, 24, move_period=8)
    thetas = np.interp(np.arange(sweep_counts.sum() + 1), np.append(0, np.cumsum(sweep_counts)), grid)
    assert np.histogram(1 - thetas, 0.2 / 2 ** np.arange(6)[::-1])[0].min() >= 8
