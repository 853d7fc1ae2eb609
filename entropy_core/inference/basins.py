"""Clustering of states and chains into basins."""

import numpy as np


def cluster_chains(distances: np.ndarray, energies: np.ndarray, max_distance: float) -> list[np.ndarray]:
    """Partition the chains, given their matrix of distances. Clusters, and their chains, are ordered by energy.

    The unassigned chain of lowest energy is the centre of the next cluster.
    """
    clusters: list[np.ndarray] = []
    unassigned = np.argsort(energies, kind="stable")
    while len(unassigned):
        is_member = distances[unassigned[0], unassigned] <= max_distance
        clusters.append(unassigned[is_member])
        unassigned = unassigned[~is_member]
    return clusters


def select_separated_states(states: np.ndarray, radii: np.ndarray, max_count: int) -> np.ndarray:
    """Return indices in order, skipping each state whose distance from a selected one is within both their `radii`."""
    selected: list[int] = []
    candidates = np.arange(len(states))
    # Later candidates are compared only if the earlier ones do not suffice, which saves most of the work.
    for batch in np.array_split(candidates, range(8 * max_count, len(candidates), 8 * max_count)):
        compared_count = 0
        while len(batch):
            if compared_count == len(selected):
                selected.append(batch[0])
                if len(selected) == max_count:
                    return np.array(selected)
            index = selected[compared_count]
            distances = np.count_nonzero(states[batch] != states[index], axis=1)
            batch, compared_count = batch[distances > np.minimum(radii[batch], radii[index])], compared_count + 1
    return np.array(selected, int)
