"""The table of `packing`, filled on the GPU from the model's couplings."""

from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from entropy_core.potts.backends import packing
from entropy_core.potts.backends.cuda.kernel import ROW_SIZE, WARP_SIZE
from entropy_core.potts.backends.cuda.runtime import DeviceBuffer
from entropy_core.potts.model import PottsModel

BLOCK_COUNT = 2048


class PackedParameters(NamedTuple):
    """The first arguments of the sweep kernel. The arrays are on the GPU."""

    table: Any
    """Flat. Row `link * (q − 1) + code` is what that code at the link's site adds to the fields of its tile."""
    fields: Any
    tile_links: Any
    """(tile, 3): the start and stop of the tile's links, and the link of its own first site."""
    linked_sites: Any
    """The site of each link, padded for the kernel's early loads."""
    state_of_code: Any
    reference_energy: float


class ParameterPacker:
    """Holds the buffers, which later models of the same shape reuse."""

    def __init__(self, temperature: float, reference: np.ndarray) -> None:
        self._temperature, self._reference = temperature, reference
        self._couplings, self._table, self._fields, self._max_terms = (DeviceBuffer(np.float32) for _ in range(4))
        self._tile_links, self._linked_sites, self._first_sites = (DeviceBuffer(np.uint32) for _ in range(3))
        self._state_of_code = DeviceBuffer(np.uint8)

    def pack_parameters(self, model: PottsModel) -> PackedParameters:
        tiling = packing.find_tiling(model, ROW_SIZE)
        fields, reference_energy = packing.pack_fields(model, self._temperature, self._reference, tiling, ROW_SIZE)
        tiles, sites = np.nonzero(tiling.is_linked)
        bounds, first_sites = np.searchsorted(tiles, np.arange(len(fields) + 1)), tiles * tiling.tile_sites
        tile_links = np.column_stack([bounds[:-1], bounds[1:], np.flatnonzero(sites == first_sites)])
        packed = PackedParameters(
            self._table.allocate(((len(sites) * (model.states - 1) + 1) * ROW_SIZE,)),
            self._fields.upload(fields.ravel()),
            self._tile_links.upload_if_changed(tile_links),
            self._linked_sites.upload_if_changed(np.pad(sites, (0, 2 * WARP_SIZE))),
            self._state_of_code.upload_if_changed(packing.get_state_of_code(self._reference, model.states)),
            reference_energy,
        )
        max_terms = self._max_terms.upload(np.zeros(ROW_SIZE))
        _fill_table[BLOCK_COUNT, ROW_SIZE](
            self._couplings.upload(model.couplings),
            packed.state_of_code,
            packing.get_min_coupling(self._temperature),
            1 / self._temperature,
            self._first_sites.upload_if_changed(first_sites),
            packed.linked_sites,
            tiling.site_width,
            packed.table,
            max_terms,
        )
        packing.require_precision(max_terms.copy_to_host().max(), self._temperature)
        return packed


@cuda.jit(cache=True)
def _fill_table(
    couplings: Any,
    state_of_code: Any,
    min_coupling: float,
    scale: float,
    first_sites: Any,
    linked_sites: Any,
    site_width: int,
    table: Any,
    max_terms: Any,
) -> None:
    """One thread for each column. Couplings are read as J[j, b, i, a], which coalesces the loads."""
    length, state_count = state_of_code.shape
    column, max_term = cuda.threadIdx.x, 0.0
    offset, code = column // site_width, column % site_width + 1
    table[column] = 0
    for link in range(cuda.blockIdx.x, len(first_sites), cuda.gridDim.x):
        i, j, reference_term = first_sites[link] + offset, linked_sites[link], 0.0
        is_used = offset < ROW_SIZE // site_width and i < length and code < state_count
        for other_code in range(state_count):
            term = 0.0
            if is_used:
                row = couplings[j, state_of_code[j, other_code], i]
                term = np.float64(max(row[state_of_code[i, code]], min_coupling))
                term = (term - np.float64(max(row[state_of_code[i, 0]], min_coupling))) * scale
            if other_code == 0:
                reference_term = term
            else:
                table[(link * (state_count - 1) + other_code) * ROW_SIZE + column] = term - reference_term
                max_term = max(max_term, abs(term - reference_term))
    cuda.atomic.max(max_terms, column, np.float32(max_term))
