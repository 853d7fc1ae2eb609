import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from entropy_core.inference.basins import cluster_chains, select_separated_states
from entropy_core.inference.mixing import StateWindows


def test_every_chain_is_clustered_with_its_basin():
    rng = np.random.default_rng(0)
    basins, energies = rng.permutation(np.arange(300) % 60), rng.normal(size=300)
    centres, noise = rng.integers(8, size=(60, 20)), rng.integers(8, size=(2, 8, 300, 20))
    windows = StateWindows(*np.where(rng.random(noise.shape) < 0.1, noise, centres[basins]).astype(np.uint8))
    distances = windows.compute_distance_matrix()
    assert distances.diagonal(1)[::2].tolist() == windows.compute_pair_distances().tolist()
    clusters = cluster_chains(distances, energies, windows.basin_distance)
    assert sorted(basins[chains].tolist() for chains in clusters) == [[basin] * 5 for basin in range(60)]
    assert all(energies[chains].argmin() == 0 for chains in clusters)


@given(st.integers(0, 99), st.integers(0, 6), st.integers(1, 20))
def test_separated_states_match_a_plain_greedy_selection(seed, radius, max_count):
    rng = np.random.default_rng(seed)
    states, radii, expected = rng.integers(2, size=(60, 8)), radius + rng.integers(2, size=60), []
    for index, state in enumerate(states):
        if all((state != states[other]).sum() > min(radii[index], radii[other]) for other in expected):
            expected.append(index)
    assert select_separated_states(states, radii, max_count).tolist() == expected[:max_count]
