"""The table of `packing`, as the CPU kernel indexes it."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from entropy_core.arrays import allocate_aligned
from entropy_core.potts.backends import packing
from entropy_core.potts.backends.cpu.kernel import LANES, MAX_SPARSE_NEIGHBOURS, ROW_SIZE
from entropy_core.potts.model import PottsModel
from entropy_core.threads import map_in_threads

_BLOCK_SIZE = 52_000  # floats: two blocks fit in a level 2 cache of 512 KiB
_MIN_ROUNDED_BYTES = 2**19
_MAX_STEP_TIMES_LENGTH = 0.15
"""Rounding then moves an energy by a standard deviation of at most about 0.03 nats."""


class PackedParameters(NamedTuple):
    table: np.ndarray
    """Flat. Row `first_row[tile, j] + code` is what that code at site j adds to the fields of the tile's sites."""
    fields: np.ndarray
    """(tile, ROW_SIZE): the local fields in the reference sequence."""
    reference_energy: float
    first_row: np.ndarray
    neighbours: np.ndarray
    """(tile, word): `Tiling.is_coupled` as bits."""
    neighbour_counts: np.ndarray
    narrow_columns: np.ndarray
    """(tile, site): in a sparse tile, the start of two vectors outside which the link's rows are zero, or else −1."""
    block_masks: np.ndarray
    """(block, word): the sites of each block, as bits."""
    block_words: np.ndarray
    """(block, 2): the range of the words that have such bits."""
    block_starts: np.ndarray
    """The index in `table` of each tile's blocks, and of the end."""
    tile_sites: int
    row_stride: int
    step: np.float32 = np.float32(1)
    """The unit of `table`, if that is int16."""


def pack_parameters(
    model: PottsModel, temperature: float, reference: np.ndarray, previous: PackedParameters | None = None
) -> PackedParameters:
    """The table of `previous` is overwritten if it has the same links."""
    state_count = model.states
    tiling = packing.find_tiling(model, ROW_SIZE)
    tile_sites, site_width, is_coupled, is_linked = tiling
    fields, reference_energy = packing.pack_fields(model, temperature, reference, tiling, ROW_SIZE)
    first_row = (np.cumsum(is_linked).reshape(is_linked.shape) - 1) * (state_count - 1)
    row_stride = tile_sites * site_width
    table_size = (int(is_linked.sum()) * (state_count - 1) + 1) * row_stride + ROW_SIZE
    if previous is not None and np.array_equal(previous.first_row, first_row):
        table = previous.table
    else:
        table = allocate_aligned((table_size,), np.float32)
    state_of_code = packing.get_state_of_code(reference, state_count)
    parameters = model.couplings, state_of_code, packing.get_min_coupling(temperature), float(temperature)

    neighbour_counts, narrow_columns = is_coupled.sum(axis=1), np.full(is_linked.shape, -1, np.int8)

    def fill_tile(tile: int) -> float:
        sites = np.flatnonzero(is_linked[tile])
        start = (first_row[tile, sites[0]] + 1) * row_stride
        rows = table[start : start + len(sites) * (state_count - 1) * row_stride]
        _fill_rows(*parameters, tile * tile_sites, sites, rows.reshape(len(sites), -1, tile_sites, site_width))
        if neighbour_counts[tile] <= MAX_SPARSE_NEIGHBOURS:
            narrow_columns[tile, sites] = _find_narrow_columns(rows.reshape(len(sites), -1, row_stride))
        return float(max(rows.max(), -rows.min()))

    packing.require_precision(max(map_in_threads(fill_tile, range(len(is_linked)))), temperature)
    neighbours = _pack_bits(is_coupled), neighbour_counts, narrow_columns
    blocks = _divide_into_blocks(is_linked, (state_count - 1) * row_stride)
    return PackedParameters(table, fields, reference_energy, first_row, *neighbours, *blocks, tile_sites, row_stride)


def round_table(packed: PackedParameters, state_count: int) -> PackedParameters:
    """Return `packed` with an int16 table, which halves the memory traffic, unless that is too coarse or no faster.

    The step is the smallest at which no block's sum can overflow.
    """
    if packed.table.nbytes < _MIN_ROUNDED_BYTES or packed.neighbour_counts.mean() <= MAX_SPARSE_NEIGHBOURS:
        return packed
    length, blocks = (
        packed.first_row.shape[1],
        [slice(*ends) for ends in pairwise(packed.row_stride + packed.block_starts)],
    )

    def find_largest_sum(block: slice) -> float:
        rows = packed.table[block].reshape(-1, state_count - 1, packed.row_stride)
        highest, lowest = rows.max(axis=1, initial=0), rows.min(axis=1, initial=0)
        return float(max(highest.sum(axis=0).max(), -lowest.sum(axis=0).min(), (highest - lowest).max(initial=0)))

    # Each term may be rounded up by half a step.
    step = np.float32(max(map_in_threads(find_largest_sum, blocks)) / (np.iinfo(np.int16).max - length))
    if not 0 < step * length <= _MAX_STEP_TIMES_LENGTH:
        return packed
    table = allocate_aligned(packed.table.shape, np.int16)
    map_in_threads(lambda block: np.rint(packed.table[block] / step, out=table[block], casting="unsafe"), blocks)
    return packed._replace(table=table, step=step)


def _find_narrow_columns(rows: np.ndarray) -> np.ndarray:
    """Return `PackedParameters.narrow_columns` for one tile's `rows`, which are (link, code, column)."""
    is_used = np.logical_or.reduce(rows, axis=1)
    starts = np.minimum(is_used.argmax(axis=1) // LANES * LANES, ROW_SIZE - 2 * LANES)
    stops = is_used.shape[1] - is_used[:, ::-1].argmax(axis=1)
    return np.where(stops <= starts + 2 * LANES, starts, -1)


def _divide_into_blocks(is_linked: np.ndarray, link_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the three arrays of `PackedParameters` that describe blocks. A link has `link_size` floats."""
    length, tile_size = is_linked.shape[1], is_linked.sum(axis=1).mean() * link_size
    block_count = math.ceil(tile_size / _BLOCK_SIZE) if tile_size > 2 * _BLOCK_SIZE else 1
    edges = np.arange(block_count + 1) * length // block_count
    masks = _pack_bits((edges[:-1, None] <= np.arange(length)) & (np.arange(length) < edges[1:, None]))
    link_counts = np.add.reduceat(is_linked, edges[:-1], axis=1, dtype=int)
    words = np.column_stack([edges[:-1] // 64, -(-edges[1:] // 64)])
    return masks, words, np.append(0, np.cumsum(link_counts)) * link_size


def _pack_bits(rows: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64))), axis=1, bitorder="little").view("<i8")


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_rows(
    couplings: np.ndarray,
    state_of_code: np.ndarray,
    min_coupling: float,
    temperature: float,
    first_site: int,
    linked_sites: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Write one tile's `rows`, which are (link, code of the linked site, site in the tile, its code)."""
    length, state_count = state_of_code.shape
    block = np.empty((state_count, state_count))
    for link, j in enumerate(linked_sites):
        for offset in range(min(rows.shape[2], length - first_site)):
            i = first_site + offset
            for a in range(state_count):
                for b in range(state_count):
                    coupling = couplings[i, state_of_code[i, a], j, state_of_code[j, b]]
                    block[b, a] = max(coupling, min_coupling) * (1 / temperature)
            for b in range(state_count - 1):
                for a in range(state_count - 1):
                    term = (block[b + 1, a + 1] + block[0, 0]) - (block[b + 1, 0] + block[0, a + 1])
                    rows[link, b, offset, a] = term
