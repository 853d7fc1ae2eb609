"""Candidates for blocks: sets of sites at which two chains differ, and which can only change together."""

from collections import defaultdict

import numpy as np
from numba import njit

from entropy_core.potts.blocks.kernel import Ensemble

MIN_DIFFERENCE = 0.35
"""Of a letter's frequency in two chains: twice the noise of 16 independent states."""
_MIN_BARRIER = 3.0  # nats; single-site updates cross a lower one within a few sweeps
_MAX_BLOCK_CELL_COUNT = 4096  # sites × states, whose square bounds a block's memory
_MIN_OCCURRENCE_COUNT = 3
_MIN_SUPPORT_FRACTION = 0.4
_VARIANT_SIMILARITY, _RIVAL_SIMILARITY = 0.8, 0.5
"""Jaccard indices. A variant of a set is the same up to noise, and a rival would do a part of its job."""


def find_site_sets(
    ensemble: Ensemble, frequencies: np.ndarray, chain_pairs: np.ndarray
) -> dict[tuple[int, ...], list[np.ndarray]]:
    """Return each set that recurs, with the pairs of chains that showed it. `frequencies` is (chain, site, state)."""
    pairs_by_set, length = defaultdict(list), frequencies.shape[1]
    max_size = min(length // 2, _MAX_BLOCK_CELL_COUNT // frequencies.shape[2])
    for pair in chain_pairs:
        difference = frequencies[pair[0]] - frequencies[pair[1]]
        first, second = difference.argmax(axis=1), difference.argmin(axis=1)
        magnitudes = np.maximum(difference[np.arange(length), first], -difference[np.arange(length), second])
        if len(sites := np.flatnonzero(magnitudes > MIN_DIFFERENCE)) < 2:
            continue
        interactions, members = np.zeros((len(sites), len(sites))), np.zeros((len(sites), len(sites)), np.uint8)
        _add_interactions(ensemble, sites, first, second, magnitudes, interactions)
        set_count = _grow_sets(interactions, max_size, np.empty((2, len(sites))), members)
        for is_member in members[:set_count].view(bool):
            pairs_by_set[tuple(sites[is_member].tolist())].append(pair)
    counts = {sites: len(pairs) for sites, pairs in pairs_by_set.items()}
    return {sites: pairs_by_set[sites] for sites in _select_recurring_sets(counts, length)}


@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
def _add_interactions(
    ensemble: Ensemble,
    sites: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    magnitudes: np.ndarray,
    interactions: np.ndarray,
) -> None:
    """Write, for each two of `sites`, how far changing one from `first` to `second` favours changing the other."""
    for row in range(len(sites)):
        for column in range(row):
            i, j, total = sites[row], sites[column], 0.0
            for term in range(4):
                coupling = ensemble.couplings[
                    i, first[i] if term & 1 else second[i], j, first[j] if term & 2 else second[j]
                ]
                total += (1 if term % 3 == 0 else -1) * max(coupling, ensemble.min_coupling)
            total *= magnitudes[i] * magnitudes[j] / ensemble.temperature
            interactions[row, column] = interactions[column, row] = total


@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
def _grow_sets(interactions: np.ndarray, max_size: int, scratch: np.ndarray, members: np.ndarray) -> int:
    """Write to the rows of `members` the sets that are weakly tied to the other sites, and return their number.

    Changing only some of the sites costs half their cut, the sum of their interactions with the rest. A set grows by
    its most attracted site, until the cut has passed a barrier and reached a minimum of under half its peak.
    """
    count, set_count, attractions, visit_counts = len(interactions), 0, scratch[0], scratch[1]
    for site in range(count):
        visit_counts[site] = 0
    for seed in range(count):
        if visit_counts[seed]:
            continue
        for site in range(count):
            attractions[site] = members[set_count, site] = 0
        site, cut, peak = seed, 0.0, 0.0
        for size in range(max_size + 1):
            change, is_last = -2 * attractions[site], size > 0 and attractions[site] <= 0
            for other in range(count):
                change += interactions[site, other]
            is_complete = (change >= 0 or is_last) and peak > 2 * max(cut, _MIN_BARRIER)
            if is_complete or is_last:
                set_count += is_complete
                break
            members[set_count, site], visit_counts[site], attractions[site] = 1, 1, -np.inf
            cut, peak, added = cut + change, max(peak, cut + change), site
            for other in range(count):
                attractions[other] += interactions[added, other]
                if attractions[other] > attractions[site]:
                    site = other
    return set_count


def _select_recurring_sets(counts: dict[tuple[int, ...], int], length: int) -> list[tuple[int, ...]]:
    """Return the sets that recur with sharp boundaries, unlike those that are cut at random from an extended region."""
    selected: list[tuple[int, ...]] = [
        sites for sites, count in counts.items() if len(sites) == 2 and count >= _MIN_OCCURRENCE_COUNT
    ]
    larger = sorted((sites for sites in counts if len(sites) > 2), key=lambda sites: -counts[sites])
    members, occurrences = np.zeros((length, len(larger)), bool), np.array([counts[sites] for sites in larger])
    for column, sites in enumerate(larger):
        members[sites, column] = True
    sizes, is_covered = members.sum(axis=0), np.zeros(len(larger), bool)
    for column, sites in enumerate(larger):
        if is_covered[column] or counts[sites] == 1:
            continue
        shared_counts = members[list(sites)].sum(axis=0)
        similarities = shared_counts / (sizes + len(sites) - shared_counts)
        support = occurrences[similarities > _VARIANT_SIMILARITY].sum()
        is_rival = similarities > _RIVAL_SIMILARITY
        if support >= max(_MIN_OCCURRENCE_COUNT, _MIN_SUPPORT_FRACTION * occurrences[is_rival].sum()):
            selected.append(sites)
            is_covered |= is_rival
    return selected
