"""adabmDCA's sequence weights, and clusters of similar sequences, from one pass over all pairs of rows."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from entropy_core.families.rows import WeightedRows
from entropy_core.progress import Phase, Progress, Working, compute_result
from entropy_core.threads import get_thread_count, map_in_threads

IDENTITY_THRESHOLD = 0.8
_MAX_CLUSTER_WEIGHT_FRACTION = 0.05
_BLOCK_ROWS = 256
_PAIR_WORDS_PER_TASK = 2e8  # bounds the latency of Stop


class Neighborhoods(NamedTuple):
    rows: WeightedRows
    """The distinct rows in the order of their first occurrence. A weight is 1 / (neighbours, the row included)."""
    components: np.ndarray
    """The label of each distinct row's connected component."""
    distinct_indices: np.ndarray
    """For each of the original rows, its index in `rows`."""


def compute_max_distance(length: int, threshold: float) -> int:
    """Return the largest Hamming distance at which the identity exceeds `threshold`, or 0."""
    return max((distance for distance in range(length) if (length - distance) / length > threshold), default=0)


def find_distinct_rows(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted indices of the first occurrences, and for each row the index of its own among them."""
    row_bytes = np.ascontiguousarray(states).view(f"V{states.shape[1]}").ravel()
    _, first_indices, labels = np.unique(row_bytes, return_index=True, return_inverse=True)
    return np.sort(first_indices), np.argsort(np.argsort(first_indices))[labels]


def reweight_rows(states: np.ndarray) -> WeightedRows:
    """Return the distinct rows with adabmDCA's default weights."""
    return compute_result(iterate_neighborhoods(states, IDENTITY_THRESHOLD)).rows


def iterate_neighborhoods(states: np.ndarray, threshold: float) -> Working[Neighborhoods]:
    """Drop duplicate rows, and weight and cluster the others by their neighbours above the identity `threshold`.

    Clusters are those of single linkage. One with over 5% of M_eff is too large to hold out, and is split: each of its
    rows joins its first neighbour.
    """
    first_indices, distinct_indices = find_distinct_rows(states)
    states, max_distance = states[first_indices], compute_max_distance(states.shape[1], threshold)
    row_count, thread_count = len(states), get_thread_count()
    planes = _pack_bit_planes(states)
    counts = np.zeros((thread_count, row_count), np.int64)
    parents, first_neighbors = np.tile(np.arange(row_count), (2, thread_count, 1))
    block_count = len(planes)
    stride = thread_count * (1 + int(row_count**2 / 2 * planes.shape[1] / _PAIR_WORDS_PER_TASK / thread_count))
    for first_block in range(0, min(stride, block_count), thread_count):

        def compare_blocks(thread: int, first_block: int = first_block) -> None:
            outputs = counts[thread], parents[thread], first_neighbors[thread]
            _find_neighbors(planes, first_block + thread, stride, max_distance, *outputs)

        map_in_threads(compare_blocks, range(thread_count))
        yield Progress(Phase.WEIGHTING, completed_fraction=(first_block + 1) / min(stride, block_count))

    weights, components = 1 / (1 + counts.sum(axis=0)), _merge_forests(parents)
    is_oversized = np.bincount(components, weights)[components] > _MAX_CLUSTER_WEIGHT_FRACTION * weights.sum()
    labels = np.where(is_oversized, first_neighbors.min(axis=0), components)
    rows = WeightedRows(states, weights, np.unique(labels, return_inverse=True)[1])
    return Neighborhoods(rows, components, distinct_indices)


def _pack_bit_planes(states: np.ndarray) -> np.ndarray:
    """Return (block, word, bit, row in block) uint64. Variable sites come first, so that comparisons end early."""
    row_count, length = states.shape
    order = np.argsort((states[1:] == states[:-1]).sum(axis=0) + (states == states[row_count // 2]).sum(axis=0))
    padded = np.zeros((-(-row_count // _BLOCK_ROWS) * _BLOCK_ROWS, -(-length // 64) * 64), np.uint8)
    padded[:row_count, :length] = states[:, order]
    bit_count = -(-max(int(states.max()).bit_length(), 1) // 3) * 3
    planes = np.array([np.packbits(padded & (1 << bit), axis=1).view(np.uint64) for bit in range(bit_count)])
    return np.ascontiguousarray(planes.reshape(bit_count, -1, _BLOCK_ROWS, planes.shape[2]).transpose(1, 3, 0, 2))


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@njit(cache=True, nogil=True)
def _join_sets(parents: np.ndarray, first: int, second: int) -> None:
    """Union-find with path halving. The root of a set is its lowest index."""
    while parents[first] != first:
        parents[first] = parents[parents[first]]
        first = parents[first]
    while parents[second] != second:
        parents[second] = parents[parents[second]]
        second = parents[second]
    parents[max(first, second)] = min(first, second)


@njit(cache=True, nogil=True)
def _merge_forests(parents: np.ndarray) -> np.ndarray:
    """Return each row's root in the union of the threads' forests."""
    roots = parents[0]
    for thread in range(1, len(parents)):
        for row in range(len(roots)):
            _join_sets(roots, row, parents[thread, row])
    for row in range(len(roots)):
        roots[row] = roots[roots[row]]
    return roots


@njit(cache=True, nogil=True)
def _find_neighbors(
    planes: np.ndarray,
    first_block: int,
    stride: int,
    max_distance: int,
    counts: np.ndarray,
    parents: np.ndarray,
    first_neighbors: np.ndarray,
) -> None:
    """Compare the rows of every `stride`-th block with all earlier rows."""
    block_count, word_count, bit_count, _ = planes.shape
    distances = np.empty(_BLOCK_ROWS, np.int64)
    for block in range(first_block, block_count, stride):
        for other_block in range(block + 1):
            for lane in range(min(_BLOCK_ROWS, len(counts) - block * _BLOCK_ROWS)):
                distances[:] = 0
                min_distance = 0
                for word in range(word_count):
                    own, others = planes[block, word, :, lane], planes[other_block, word]
                    a, b, c, d, e, f = own[0], own[1], own[2], own[-3], own[-2], own[-1]
                    min_distance = max_distance + 1
                    for k in range(_BLOCK_ROWS):
                        differs = (a ^ others[0, k]) | (b ^ others[1, k]) | (c ^ others[2, k])
                        if bit_count > 3:
                            differs |= (d ^ others[3, k]) | (e ^ others[4, k]) | (f ^ others[5, k])
                        distances[k] += _count_bits(differs)
                        min_distance = min(min_distance, distances[k])
                    if min_distance > max_distance:
                        break
                if min_distance <= max_distance:
                    row = block * _BLOCK_ROWS + lane
                    for k in range(lane if other_block == block else _BLOCK_ROWS):
                        if distances[k] <= max_distance:
                            other = other_block * _BLOCK_ROWS + k
                            counts[row] += 1
                            counts[other] += 1
                            first_neighbors[row] = min(first_neighbors[row], other)
                            _join_sets(parents, row, other)
