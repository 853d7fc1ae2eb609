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


def select_separated_states(states: np.ndarray, scores: np.ndarray, radius: float, max_count: int) -> np.ndarray:
    """Return indices by decreasing score, skipping each state within Hamming distance `radius` of a selected one."""
    selected: list[int] = []
    candidates = np.argsort(-scores, kind="stable")
    # Later candidates are compared only if the earlier ones do not suffice, which saves most of the work.
    for batch in np.array_split(candidates, range(2 * max_count, len(candidates), 2 * max_count)):
        for index in selected:
            batch = batch[np.count_nonzero(states[batch] != states[index], axis=1) > radius]
        while len(batch):
            selected.append(batch[0])
            if len(selected) == max_count:
                return np.array(selected)
            batch = batch[np.count_nonzero(states[batch] != states[batch[0]], axis=1) > radius]
    return np.array(selected, int)
