"""Compiled loops of the enumeration.

Walks grow breadth first, so that no branch depends on whether a site is vacant. A tree node is two 64-bit words:
its occupancy, with one bit for each site of the box, and its link, which holds from the lowest bit its state (cell
and frame), move, parent index and site index. Node 0 is a sentinel, the parent of every first monomer.
Complete walks are columns of small integers, so that scoring them vectorizes.
"""

import numpy as np
from numba import njit, uint8, uint64

MOVE_SHIFT, PARENT_SHIFT, SITE_SHIFT = uint64(12), uint64(16), uint64(48)
VECTOR_BYTES = 64
_STATE_MASK, _MOVE_MASK, _PARENT_MASK, _SITE_MASK = uint64(0xFFF), uint64(7), uint64(0xFFFFFFFF), uint64(0xFFFF << 48)
_ONE = uint64(1)
_TILE_SIZE = 512  # walks scored together, to stay in the L1 cache

_kernel = njit(cache=True, nogil=True, error_model="numpy")
# For functions that allocate nothing: without the numba runtime, array arguments are not reference-counted per call.
_nonallocating_kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
_inline_kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False, forceinline=True)


@_kernel
def _get_parent(link: uint64) -> uint64:
    return (link >> PARENT_SHIFT) & _PARENT_MASK


@_kernel
def _count_bits(word: uint64) -> uint64:
    count = uint64(0)
    while word:  # LLVM compiles this loop to one instruction
        word &= word - _ONE
        count += _ONE
    return count


@_kernel
def _compute_projected_area(occupancy: uint64) -> uint64:
    """Sum the areas of the three axis projections: a lower bound on half the surface area of any completion."""
    x, y, z = (
        occupancy | occupancy >> uint64(2),
        occupancy | occupancy >> uint64(8),
        occupancy | occupancy >> uint64(32),
    )
    return (
        _count_bits((x | x >> _ONE) & uint64(0x1111111111111111))
        + _count_bits((y | y >> uint64(4)) & uint64(0x000F000F000F000F))
        + _count_bits((z | z >> uint64(16)) & uint64(0xFFFF))
    )


@_nonallocating_kernel
def expand_nodes(
    occupancies: np.ndarray,
    links: np.ndarray,
    start: uint64,
    end: uint64,
    transitions: np.ndarray,
    is_free: bool,
    has_box: bool,
) -> uint64:
    """Append the children of the nodes [start, end), and return the index after the last child.

    `transitions` has 16 words for each state: for each move, the new site's bit (all bits if the move is forbidden)
    and the increment of the link.
    """
    child_end = end
    for node in range(start, end):
        occupancy, link = occupancies[node], links[node]
        row, base_link = (link & _STATE_MASK) << uint64(4), (link & _SITE_MASK) | (uint64(node) << PARENT_SHIFT)
        for move in range(5):
            if move == 3 and not is_free:
                break
            site_bit, increment = transitions[row + uint64(2 * move)], transitions[row + uint64(2 * move + 1)]
            occupancies[child_end], links[child_end] = occupancy | site_bit, base_link + increment
            child_end += uint64(occupancy & site_bit == 0)
    if has_box:
        return child_end
    # Without a box there are no occupancy bits, so each child's site is compared with those of its ancestors.
    kept_end = end
    for node in range(end, child_end):
        link = ancestor = links[node]
        is_self_avoiding = True
        while _get_parent(ancestor):
            ancestor = links[_get_parent(ancestor)]
            is_self_avoiding &= (ancestor ^ link) & _SITE_MASK != 0
        links[kept_end] = link
        kept_end += uint64(is_self_avoiding)
    return kept_end


@_inline_kernel
def _copy_prefix(tree_links: np.ndarray, node: uint64, depth: int, links: np.ndarray) -> None:
    """Copy the path from the root to `node` into links[1 : depth + 1], renumbering the parents."""
    for monomer in range(depth - 1, -1, -1):
        link = tree_links[node]
        node = _get_parent(link)
        links[monomer + 1] = link ^ ((node ^ uint64(monomer)) << PARENT_SHIFT)


@_inline_kernel
def _filter_by_projected_area(
    occupancies: np.ndarray, links: np.ndarray, start: uint64, end: uint64, interior_mask: uint64, max_area: int
) -> uint64:
    """Compact the nodes [start, end) to those whose projected area is at most `max_area`. Return the new end."""
    kept_end = start
    for node in range(start, end):
        occupancy = occupancies[node]
        occupancies[kept_end], links[kept_end] = occupancy, links[node]
        kept_end += uint64(_compute_projected_area(occupancy & interior_mask) <= uint64(max_area))
    return kept_end


@_inline_kernel
def _filter_by_mask(occupancies: np.ndarray, links: np.ndarray, start: uint64, end: uint64, mask: uint64) -> uint64:
    """Compact the nodes [start, end) to those that occupy a site of `mask`. Return the new end."""
    kept_end = start
    for node in range(start, end):
        occupancy = occupancies[node]
        occupancies[kept_end], links[kept_end] = occupancy, links[node]
        kept_end += uint64(occupancy & mask != 0)
    return kept_end


@_inline_kernel
def _write_walks(
    links: np.ndarray, start: uint64, end: uint64, depth: int, first_column: int, sites: np.ndarray, moves: np.ndarray
) -> None:
    """Write the walk that ends at each leaf of [start, end) into a column of `sites` and `moves`."""
    for monomer in range(len(sites) - 1, depth - 1, -1):
        for leaf in range(end - start):
            link = links[start + leaf]
            sites[monomer, uint64(first_column) + leaf] = link >> SITE_SHIFT
            moves[monomer, uint64(first_column) + leaf] = (link >> MOVE_SHIFT) & _MOVE_MASK
            links[start + leaf] = links[_get_parent(link)]
    # The common prefix is broadcast in whole vectors; the next prefix overwrites the padding.
    for column in range(first_column, first_column + np.int64(end - start), VECTOR_BYTES):
        for monomer in range(depth):
            link = links[monomer + 1]
            for lane in range(VECTOR_BYTES):
                sites[monomer, uint64(column + lane)] = link >> SITE_SHIFT
            for lane in range(VECTOR_BYTES):
                moves[monomer, uint64(column + lane)] = (link >> MOVE_SHIFT) & _MOVE_MASK


@_nonallocating_kernel
def expand_prefixes(
    prefixes: np.ndarray,
    tree_occupancies: np.ndarray,
    tree_links: np.ndarray,
    depth: int,
    transitions: np.ndarray,
    is_free: bool,
    box_masks: np.ndarray,
    max_projected_area: int,
    occupancies: np.ndarray,
    links: np.ndarray,
    sites: np.ndarray,
    moves: np.ndarray,
    column_ends: np.ndarray,
) -> int:
    """Write every completion of each prefix into `sites` and `moves`, and its end column into `column_ends`.

    Return the number of prefixes that fitted the buffers. box_masks[orientation] holds the interior of the box, then
    the masks that a walk must intersect so that only one of its translations and orientations is counted.
    A `max_projected_area` of 0 disables pruning.
    """
    length, has_box, column_count = len(sites), len(box_masks) > 0, 0
    for index in range(len(prefixes)):
        node, start, end = uint64(prefixes[index]), uint64(depth), uint64(depth + 1)
        occupancies[start] = tree_occupancies[node]
        _copy_prefix(tree_links, node, depth, links)
        orientation = links[1] & _STATE_MASK
        for monomer in range(depth, length):
            if max_projected_area and (monomer - depth) % 2 == 0:
                interior_mask = box_masks[orientation, 0]
                end = _filter_by_projected_area(occupancies, links, start, end, interior_mask, max_projected_area)
            if start == end:
                break
            if end + uint64(5) * (end - start) >= uint64(len(links)):
                return index
            start, end = end, expand_nodes(occupancies, links, start, end, transitions, is_free, has_box)
        for mask_index in range(1, box_masks.shape[1]):
            end = _filter_by_mask(occupancies, links, start, end, box_masks[orientation, mask_index])
        walk_count = int(np.int64(end - start))
        if column_count + walk_count + VECTOR_BYTES > sites.shape[1]:
            return index
        _write_walks(links, start, end, depth, column_count, sites, moves)
        column_count += walk_count
        column_ends[index] = column_count
    return len(prefixes)


@_kernel
def _is_adjacent(site: int, other_site: int, strides: np.ndarray) -> uint8:
    difference = strides.dtype.type(max(site, other_site) - min(site, other_site))
    return uint8((difference == 1) | (difference == strides[1]) | (difference == strides[2]))


@_kernel
def sum_contact_scores(sites: np.ndarray, walk_count: int, strides: np.ndarray, pair_scores: np.ndarray) -> np.ndarray:
    """Return the sum of pair_scores[i, j] over the contacts of each walk."""
    scores = np.zeros(walk_count, np.int32)
    for j in range(len(sites)):
        for i in range(j - 3, -1, -2):
            contact_score = pair_scores[i, j]
            for walk in range(walk_count if contact_score else 0):
                scores[walk] += _is_adjacent(sites[i, walk], sites[j, walk], strides) * contact_score
    return scores


@_kernel
def count_mismatches(moves: np.ndarray, walk_count: int, codes: np.ndarray) -> np.ndarray:
    """Return the Hamming distance from each walk to `codes`."""
    distances = np.zeros(walk_count, np.uint8)
    for position in range(len(codes)):
        code = codes[position]
        for walk in range(walk_count):
            distances[walk] += moves[position + 2, walk] != code
    return distances


@_kernel
def compute_contact_levels(
    sites: np.ndarray, walk_count: int, strides: np.ndarray, native_contacts: np.ndarray
) -> np.ndarray:
    """Return two rows: half the exposure energy (which is always even) and the Gō energy of each walk."""
    length = len(sites)
    levels = np.zeros((2, walk_count), np.uint8)
    # Compiled code cannot call `allocate_aligned`.
    buffer = np.empty(length * _TILE_SIZE + VECTOR_BYTES, np.uint8)
    degrees = buffer[-np.int64(buffer.ctypes.data) % VECTOR_BYTES :][: length * _TILE_SIZE].reshape(length, _TILE_SIZE)
    for tile_start in range(0, walk_count, _TILE_SIZE):
        width = min(_TILE_SIZE, walk_count - tile_start)
        exposure, go = levels[0, tile_start:], levels[1, tile_start:]
        for j in range(length):
            sites_j, degrees_j = sites[j, tile_start:], degrees[j]
            for walk in range(width):
                degrees_j[walk] = 0
            # The lattice is bipartite: only monomers at an odd separation can be in contact.
            for i in range(j - 3, -1, -2):
                sites_i, degrees_i = sites[i, tile_start:], degrees[i]
                for walk in range(width):
                    in_contact = _is_adjacent(sites_i[walk], sites_j[walk], strides)
                    degrees_j[walk] += in_contact
                    degrees_i[walk] += in_contact
                if native_contacts[i, j]:
                    for walk in range(width):
                        go[walk] += 1 - _is_adjacent(sites_i[walk], sites_j[walk], strides)
        for j in range(length):
            native_degree = uint8(0)
            for i in range(length):
                native_degree = uint8(native_degree + native_contacts[j, i])
            for walk in range(width):
                exposure[walk] += max(degrees[j, walk], native_degree) - min(degrees[j, walk], native_degree)
        for walk in range(width):
            exposure[walk] >>= 1
    return levels


@_kernel
def accumulate_joint_counts(levels: np.ndarray, distances: np.ndarray, counts: np.ndarray) -> None:
    """Add each walk to counts[level, distance]."""
    for walk in range(len(levels)):
        counts[levels[walk], distances[walk]] += 1


@_kernel
def accumulate_prefix_counts(
    levels: np.ndarray, column_ends: np.ndarray, first_prefix: int, counts: np.ndarray
) -> None:
    """Add each walk to counts[level, prefix]."""
    start = 0
    for index in range(len(column_ends)):
        for walk in range(start, column_ends[index]):
            counts[levels[uint64(walk)], uint64(first_prefix + index)] += 1
        start = column_ends[index]


@_kernel
def find_rank_entries(counts: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For ascending `ranks`, return the entry of `counts` that contains each, and its offset within that entry."""
    entries, offsets = np.empty(len(ranks), np.int64), np.empty(len(ranks), np.int64)
    entry = cumulative = 0
    for index in range(len(ranks)):
        for stride in (64, 1):
            while entry + stride <= len(counts):
                total = 0
                for offset in range(stride):
                    total += counts[uint64(entry + offset)]
                if cumulative + total > ranks[index]:
                    break
                entry, cumulative = entry + stride, cumulative + total
        entries[index], offsets[index] = entry, ranks[index] - cumulative
    return entries, offsets


@_kernel
def select_columns(
    levels: np.ndarray, start_columns: np.ndarray, requested_levels: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """For each request, return the column that is `offset` walks of the requested level after its start column."""
    columns = np.empty(len(start_columns), np.int64)
    for index in range(len(start_columns)):
        walk, remaining = start_columns[index], offsets[index] + 1
        while remaining:
            remaining -= levels[uint64(walk)] == requested_levels[index]
            walk += 1
        columns[index] = walk - 1
    return columns
