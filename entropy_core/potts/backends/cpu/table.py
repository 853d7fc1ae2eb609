"""The table of `packing`, as the CPU kernel indexes it."""

import math
from collections.abc import Callable
from functools import partial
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
_SITES_PER_TASK = 16
_MIN_ROUNDED_BYTES = 2**19
_MAX_STEP_TIMES_LENGTH = 0.15
"""Rounding then moves an energy by a standard deviation of at most about 0.05 nats."""
_STEPS_PER_OCTAVE = 4
"""The step takes few values, so that a model in training seldom changes it."""


class PackedParameters(NamedTuple):
    table: np.ndarray
    """Flat. Row `first_row[tile, j] + code` is what that code at site j adds to the fields of the tile's sites."""
    step: np.float32
    """The unit of `table`, if that is int16."""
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
    tile_sites: int
    row_stride: int


def pack_parameters(
    model: PottsModel,
    temperature: float,
    reference: np.ndarray,
    allows_rounding: bool = False,
    previous: PackedParameters | None = None,
) -> PackedParameters:
    """With `allows_rounding`, the table is int16, which halves the memory traffic, unless that is too coarse or slower.

    The table of `previous` is overwritten if it has the same links and type. The result does not depend on it.
    """
    tiling = packing.find_tiling(model, ROW_SIZE)
    tile_sites, site_width, is_coupled, is_linked = tiling
    fields, reference_energy = packing.pack_fields(model, temperature, reference, tiling, ROW_SIZE)
    code_count, row_stride, neighbour_counts = model.states - 1, tile_sites * site_width, is_coupled.sum(axis=1)
    first_row = (np.cumsum(is_linked).reshape(is_linked.shape) - 1) * code_count
    size = (int(is_linked.sum()) * code_count + 1) * row_stride + ROW_SIZE
    edges = _divide_into_blocks(is_linked, code_count * row_stride)
    fill_table = partial(_fill_table, model, temperature, reference, tiling, first_row, edges)

    def allocate_table(dtype: type) -> np.ndarray:
        if previous and previous.table.dtype == dtype and np.array_equal(previous.first_row, first_row):
            return previous.table
        return allocate_aligned((size,), dtype)

    step = None
    if allows_rounding and 4 * size >= _MIN_ROUNDED_BYTES and neighbour_counts.mean() > MAX_SPARSE_NEIGHBOURS:
        table = allocate_table(np.int16)
        step = _fill_rounded_table(
            partial(fill_table, table), float(previous.step) if previous else np.inf, model.length
        )
    if step is None:
        table, step = allocate_table(np.float32), 1.0
        fill_table(table, step)

    narrow_columns, rows = np.full(is_linked.shape, -1, np.int8), table[:-ROW_SIZE].reshape(-1, row_stride)
    for tile in np.flatnonzero(neighbour_counts <= MAX_SPARSE_NEIGHBOURS):
        row_indices = first_row[tile, is_linked[tile], None] + np.arange(1, model.states)
        narrow_columns[tile, is_linked[tile]] = _find_narrow_columns(rows[row_indices])
    sites = np.arange(model.length)
    return PackedParameters(
        table=table,
        step=np.float32(step),
        fields=fields,
        reference_energy=reference_energy,
        first_row=first_row,
        neighbours=_pack_bits(is_coupled),
        neighbour_counts=neighbour_counts,
        narrow_columns=narrow_columns,
        block_masks=_pack_bits((edges[:-1, None] <= sites) & (sites < edges[1:, None])),
        block_words=np.column_stack([edges[:-1] // 64, -(-edges[1:] // 64)]),
        tile_sites=tile_sites,
        row_stride=row_stride,
    )


def _fill_rounded_table(fill_table: Callable[[float], float], guessed_step: float, length: int) -> float | None:
    """Use the smallest allowed step at which no sum of a block overflows. Return it, or None if it is too coarse."""
    min_step = fill_table(guessed_step) / (np.iinfo(np.int16).max - length)  # each term may be rounded up
    if min_step * length > _MAX_STEP_TIMES_LENGTH:
        return None
    step = float(np.float32(2 ** (math.ceil(_STEPS_PER_OCTAVE * math.log2(min_step + 1e-30)) / _STEPS_PER_OCTAVE)))
    if step != guessed_step:
        fill_table(step)
    return step


def _fill_table(
    model: PottsModel,
    temperature: float,
    reference: np.ndarray,
    tiling: packing.Tiling,
    first_row: np.ndarray,
    block_edges: np.ndarray,
    table: np.ndarray,
    step: float,
) -> float:
    """Write the terms in units of `step`. Return the largest magnitude of a block's sum, or of a change of one term."""
    rows = table[:-ROW_SIZE].reshape(-1, tiling.tile_sites * tiling.site_width)
    source = model.couplings.reshape(*model.fields.shape, -1), packing.get_state_of_code(reference, model.states)
    scales = packing.get_min_coupling(temperature), 1 / float(temperature), 1 / float(step), table.dtype == np.int16
    dither = np.pad(packing.create_dither(model.length), ((0, 0), (0, -model.length % tiling.tile_sites)))
    layout = tiling.is_linked, first_row, tiling.site_width

    def fill_sites(sites: range) -> tuple[np.ndarray, float, float]:
        extremes = np.zeros((len(sites), len(first_row), 2, rows.shape[1]), np.float32)
        scratch = np.empty(model.fields.size), np.zeros(rows.shape[1], np.float32)
        offsets = dither[sites].repeat(tiling.site_width, axis=1).reshape(len(sites), len(first_row), -1)
        _fill_rows(*source, *scales, *layout, sites.start, offsets, rows, extremes, *scratch)
        return extremes.sum(axis=0), extremes.max(), extremes.sum(axis=2).max()

    starts = np.union1d(block_edges[:-1], np.arange(0, model.length, _SITES_PER_TASK))
    site_ranges = [range(*ends) for ends in pairwise([*starts, model.length])]
    sums, max_terms, max_changes = zip(*map_in_threads(fill_sites, site_ranges), strict=True)
    packing.require_precision(max(max_terms), temperature)
    return float(max(np.add.reduceat(sums, np.searchsorted(starts, block_edges[:-1])).max(), *max_changes))


def _find_narrow_columns(rows: np.ndarray) -> np.ndarray:
    """Return `PackedParameters.narrow_columns` for one tile's `rows`, which are (link, code, column)."""
    is_used = np.logical_or.reduce(rows, axis=1)
    starts = np.minimum(is_used.argmax(axis=1) // LANES * LANES, ROW_SIZE - 2 * LANES)
    stops = is_used.shape[1] - is_used[:, ::-1].argmax(axis=1)
    return np.where(stops <= starts + 2 * LANES, starts, -1)


def _divide_into_blocks(is_linked: np.ndarray, link_size: int) -> np.ndarray:
    """Return the first site of each block, and the length. A link has `link_size` terms."""
    length, tile_size = is_linked.shape[1], is_linked.sum(axis=1).mean() * link_size
    block_count = min(math.ceil(tile_size / _BLOCK_SIZE), length) if tile_size > 2 * _BLOCK_SIZE else 1
    return np.arange(block_count + 1) * length // block_count


def _pack_bits(rows: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64))), axis=1, bitorder="little").view("<i8")


@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
def _fill_rows(
    couplings: np.ndarray,
    state_of_code: np.ndarray,
    min_coupling: float,
    inverse_temperature: float,
    inverse_step: float,
    is_rounded: bool,
    is_linked: np.ndarray,
    first_row: np.ndarray,
    site_width: int,
    first_site: int,
    dither: np.ndarray,
    rows: np.ndarray,
    extremes: np.ndarray,
    differences: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Write the `rows` of a range of sites in every tile. `differences` and `terms` are scratch space.

    `couplings` is (site, state, site × state). By its symmetry, each row comes from a contiguous part of it. `extremes`
    is (site of the range, tile, sign, column), and receives the largest magnitude of a positive and of a negative term.
    `dither` is (site of the range, tile, column).
    """
    length, state_count = state_of_code.shape
    tile_sites = len(terms) // site_width
    for j in range(first_site, first_site + len(extremes)):
        for code in range(1, state_count):
            mutant, reference = couplings[j, state_of_code[j, code]], couplings[j, state_of_code[j, 0]]
            for index in range(len(differences)):
                difference = np.float64(max(mutant[index], min_coupling)) - max(reference[index], min_coupling)
                differences[index] = difference * inverse_temperature
            for tile in range(len(is_linked)):
                if not is_linked[tile, j]:
                    continue
                site_count = min(tile_sites, length - tile * tile_sites)
                for offset in range(site_count):
                    source, target = np.uintp((tile * tile_sites + offset) * state_count), np.uintp(offset * site_width)
                    state = np.uintp(state_of_code[tile * tile_sites + offset, 0])
                    origin = differences[source + state]
                    for a in range(np.uintp(state_count - 1)):
                        terms[target + a] = differences[source + a + np.uintp(1)] - origin
                    if state:  # the swap that turns states into codes
                        terms[target + state - np.uintp(1)] = differences[source] - origin
                row, bounds = rows[first_row[tile, j] + code], extremes[j - first_site, tile]
                offsets = dither[j - first_site, tile]
                for column in range(site_count * site_width):
                    term = terms[column]
                    bounds[0, column], bounds[1, column] = max(bounds[0, column], term), max(bounds[1, column], -term)
                    row[column] = np.rint(term * np.float32(inverse_step) + offsets[column]) if is_rounded else term
