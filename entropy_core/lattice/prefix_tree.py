"""The prefixes of all walks. Each prefix is a small unit of work whose completions are recomputed on demand."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from entropy_core.arrays import allocate_aligned
from entropy_core.lattice import kernels
from entropy_core.lattice.polymer import MAX_ENUMERATED_SIDE, Polymer
from entropy_core.lattice.walks import BONDS, INITIAL_FRAME, NEXT_FRAMES, STRAIGHT, get_move_count

# More prefixes make each exact sample cheaper, and the count tables larger.
_MAX_PREFIXES = 1_400_000
_HIGH_BRANCHING_LENGTHS = range(36, 53)  # where a chiral prefix has the most completions
_MIN_SUFFIX_LENGTH = 6
_BATCH_CAPACITY = 8192 + kernels.VECTOR_BYTES  # walks; not a power of two, so that rows map to different cache sets

_CELLS = np.array(list(product(range(MAX_ENUMERATED_SIDE), repeat=3)))
_CELL_STRIDES = np.array([MAX_ENUMERATED_SIDE**2, MAX_ENUMERATED_SIDE, 1])
_ALL_BITS = (1 << 64) - 1


class WalkBatch(NamedTuple):
    """The completions of consecutive prefixes, one in each column. The next batch overwrites the arrays."""

    prefix_offset: int
    """The index of the first of these prefixes among those requested."""
    column_ends: np.ndarray
    """For each prefix, the index after its last column."""
    sites: np.ndarray
    moves: np.ndarray

    @property
    def walk_count(self) -> int:
        return int(self.column_ends[-1])

    def get_codes(self, columns: np.ndarray | slice) -> np.ndarray:
        return self.moves[2:, columns].T


class _Root(NamedTuple):
    """One position of the first bond."""

    occupancy: int
    orientation: int
    second_cell: int
    first_site: int


# Without a box one bit stays set, so that forbidden moves still collide, and the walk starts mid-range in site index.
_UNBOUNDED_ROOT = _Root(occupancy=1, orientation=0, second_cell=0, first_site=1 << 15)


class PrefixTree:
    """Walks start from every site of a fixed box, and are counted only if they touch its three lower faces."""

    def __init__(self, polymer: Polymer) -> None:
        self.polymer = polymer
        # Sites are indexed so that only neighbours differ by a stride. One byte suffices inside a box.
        self.strides = np.array([1, 5, 25], np.uint8) if polymer.box else np.array([1, 32, 1024], np.uint16)
        self._transitions = _build_transitions(polymer, self.strides)
        if polymer.box:
            self._box_masks, roots = _build_box_masks_and_roots(polymer.box)
        else:
            self._box_masks, roots = np.empty((0, 0), np.uint64), [_UNBOUNDED_ROOT]
        self._occupancies, self._links, first_leaf, self.depth = _build_nodes(polymer, roots, self._transitions)
        # Blocks of 64 leaves are interleaved, so that equal ranges of prefixes take about equal work.
        block_keys = (np.arange(len(self._links) - first_leaf) // 64 % 251).astype(np.uint8)
        self._prefixes = first_leaf + np.argsort(block_keys, kind="stable")

    def __len__(self) -> int:
        return len(self._prefixes)

    def iterate_completions(self, prefix_indices: slice | np.ndarray, min_contacts: int = 0) -> Iterator[WalkBatch]:
        """Yield all walks with these prefixes. Walks with fewer than `min_contacts` contacts may be pruned."""
        prefixes, length = self._prefixes[prefix_indices], self.polymer.length
        # Contacts plus bonds equal 3L minus half the surface area.
        max_area = 2 * length + 1 - min_contacts if min_contacts and self.polymer.box else 0
        tree = self._occupancies, self._links, self.depth, self._transitions, not self.polymer.chiral, self._box_masks
        column_ends, offset, capacity = np.empty(len(prefixes), np.int64), 0, _BATCH_CAPACITY
        while offset < len(prefixes):
            nodes = np.empty((2, 16 * capacity), np.uint64)
            sites = allocate_aligned((length, capacity), self.strides.dtype)
            moves = allocate_aligned((length, capacity), np.uint8)
            buffers = *nodes, sites, moves, column_ends
            while prefix_count := kernels.expand_prefixes(prefixes[offset:], *tree, max_area, *buffers):
                yield WalkBatch(offset, column_ends[:prefix_count], sites, moves)
                offset += prefix_count
            capacity *= 3  # if any prefixes remain, the next one alone exceeded the capacity


def _build_nodes(
    polymer: Polymer, roots: list[_Root], transitions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Grow the tree breadth first. Return its occupancies, its links, the index of its first leaf, and its depth."""
    max_prefixes = _MAX_PREFIXES * (2 if polymer.chiral and polymer.length in _HIGH_BRANCHING_LENGTHS else 1)
    max_parents = max_prefixes // get_move_count(polymer.chiral)
    capacity = polymer.length * max_parents + max_prefixes  # only the pages that are written take memory
    occupancies, links = np.empty(capacity, np.uint64), np.empty(capacity, np.uint64)

    # After the sentinel come the first monomers, whose state is the orientation of the box, then the second monomers.
    start, end, depth = 1 + len(roots), 1 + 2 * len(roots), 2
    occupancies[start:end], orientations, cells, sites = np.array(roots, np.uint64).T
    parents = np.arange(1, start, dtype=np.uint64) << kernels.PARENT_SHIFT
    links[1:start] = orientations | sites << kernels.SITE_SHIFT
    links[start:end] = (cells * len(BONDS) + INITIAL_FRAME) | parents | (sites + 1) << kernels.SITE_SHIFT
    while end - start < max_parents and depth < polymer.length - _MIN_SUFFIX_LENGTH:
        child_end = kernels.expand_nodes(
            occupancies, links, np.uint64(start), np.uint64(end), transitions, not polymer.chiral, bool(polymer.box)
        )
        start, end, depth = end, child_end, depth + 1
    return occupancies[:end].copy(), links[:end].copy(), start, depth


def _build_transitions(polymer: Polymer, strides: np.ndarray) -> np.ndarray:
    """Return the `transitions` table of `kernels.expand_nodes`."""
    cells = _CELLS if polymer.box else _CELLS[:1]
    bonds = BONDS[NEXT_FRAMES]
    destinations = cells[:, None, None] + (bonds if polymer.box else 0 * bonds)
    allowed = (NEXT_FRAMES >= 0) & ((destinations >= 0) & (destinations < MAX_ENUMERATED_SIDE)).all(axis=3)
    allowed[..., STRAIGHT] &= not polymer.chiral
    next_cells = np.where(allowed, destinations @ _CELL_STRIDES, 0)
    site_bits = np.where(allowed, np.uint64(bool(polymer.box)) << next_cells.astype(np.uint64), np.uint64(_ALL_BITS))
    increments = (
        (next_cells * len(BONDS) + NEXT_FRAMES % len(BONDS)).astype(np.uint64)
        | np.arange(NEXT_FRAMES.shape[1], dtype=np.uint64) << kernels.MOVE_SHIFT
        | (bonds @ strides.astype(int)).astype(np.uint64) << kernels.SITE_SHIFT
    )
    return np.pad(np.stack([site_bits, increments], axis=3).reshape(-1, 10), ((0, 0), (0, 6))).ravel()


def _pack_bits(selected: np.ndarray) -> int:
    return sum(1 << int(cell) for cell in np.flatnonzero(selected))


def _build_box_masks_and_roots(box: tuple[int, ...]) -> tuple[np.ndarray, list[_Root]]:
    """Return the `box_masks` of `kernels.expand_prefixes`, and a root for each position of the first bond."""
    orientations = sorted(set(permutations(box)))
    interiors = [_pack_bits(np.less(_CELLS, sides).min(axis=1)) for sides in orientations]
    lower_faces = [_pack_bits(face) for face in _CELLS.T == 0]
    box_masks, roots = [], []
    for orientation, (sides, interior) in enumerate(zip(orientations, interiors, strict=True)):
        # A walk that also fits an earlier orientation is counted there.
        exteriors = [~earlier for earlier in interiors[:orientation]] + [_ALL_BITS] * (len(interiors) - 1 - orientation)
        box_masks.append([interior & mask for mask in (_ALL_BITS, *lower_faces, *exteriors)])
        for x, y, z in product(range(sides[0] - 1), range(sides[1]), range(sides[2])):
            first_cell, second_cell = (int(_CELL_STRIDES @ (x + step, y, z)) for step in (0, 1))
            occupancy = (_ALL_BITS ^ interior) | 1 << first_cell | 1 << second_cell
            roots.append(_Root(occupancy, orientation, second_cell, x + 5 * y + 25 * z))
    return np.array(box_masks, np.uint64), roots
