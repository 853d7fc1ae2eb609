"""How the sweep kernels store a model's parameters: divided by T, in the gauge of a reference sequence.

States are coded so that the reference sequence is all 0, in the gauge where code 0 has no field and no coupling. A
site's local fields are then a sum over only those sites that differ from the reference. One row of the table holds
such a term for a whole tile of adjacent sites: for code a at site i in the tile, and code b at the other site j,
J[i, a, j, b] + J[i, 0, j, 0] − J[i, a, j, 0] − J[i, 0, j, b]. Row 0 is all zeros. Each device fills its own table.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from entropy_core.errors import create_parameter_error
from entropy_core.potts.backends.base import FORBIDDEN_LOGIT
from entropy_core.potts.model import PottsModel

MAX_TERM = 1e5

Stored = TypeVar("Stored")


class Tiling(NamedTuple):
    """Which rows the table has. A *link* is a pair of a tile and a site, and has one row for each code but 0."""

    tile_sites: int
    site_width: int
    """The columns of one site: its codes but 0, padded to a multiple of 4."""
    is_coupled: np.ndarray
    """(tile, site): is the site coupled to one in the tile? Sparse models skip the others."""
    is_linked: np.ndarray
    """(tile, site): the coupled sites, and the tile's own. The table holds the links in this order."""


class CodedBiases(Generic[Stored]):
    """The last biases in code order, as `store` returned them. Annealing passes the same large array to every call."""

    def __init__(self, reference: np.ndarray, store: Callable[[np.ndarray], Stored]) -> None:
        self._reference, self._store = reference, store
        self._last: tuple[np.ndarray, Stored] | None = None

    def convert_biases(self, biases: np.ndarray) -> Stored:
        last = self._last
        if last is None or not np.array_equal(last[0], biases):
            self._last = None
            coded = np.ascontiguousarray(_to_code_order(biases, self._reference), np.float32)
            self._last = last = biases.copy(), self._store(coded)
        return last[1]


def find_tiling(model: PottsModel, row_size: int) -> Tiling:
    length, state_count = model.fields.shape
    site_width = (state_count + 2) // 4 * 4
    tile_sites = row_size // site_width
    first_sites = np.arange(0, length, tile_sites)
    # Two rows of couplings settle a tile of a dense model.
    is_coupled = np.any(model.couplings[first_sites, 0], axis=2)
    is_coupled |= np.any(model.couplings[np.minimum(first_sites + tile_sites, length) - 1, -1], axis=2)
    for tile in np.flatnonzero(~is_coupled.all(axis=1)):
        rows = model.couplings[tile * tile_sites : (tile + 1) * tile_sites].reshape(-1, length, state_count)
        is_coupled[tile] = np.any(rows.any(axis=0), axis=1)
    is_own = np.arange(length) // tile_sites == np.arange(len(first_sites))[:, None]
    return Tiling(tile_sites, site_width, is_coupled, is_coupled | is_own)


def pack_fields(
    model: PottsModel, temperature: float, reference: np.ndarray, tiling: Tiling, row_size: int
) -> tuple[np.ndarray, float]:
    """Return the reference sequence's local fields as (tile, column), and its E/T."""
    sites = np.arange(model.length)
    coupling_sums = np.zeros(model.fields.shape)
    for block in np.array_split(sites, -(-model.length // 64)):
        rows = np.maximum(model.couplings[block, reference[block]], get_min_coupling(temperature))
        coupling_sums += rows.sum(axis=0, dtype=float)
    reference_energy = -float((model.fields + coupling_sums / 2)[sites, reference].sum()) / temperature

    local_fields = _to_code_order(model.fields + coupling_sums, reference) / temperature
    is_forbidden = _to_code_order(model.forbidden, reference)
    local_fields = np.where(is_forbidden, 0, local_fields - local_fields[:, :1])
    require_precision(np.abs(local_fields).max(), temperature)
    local_fields[is_forbidden] = FORBIDDEN_LOGIT
    fields = np.zeros((len(tiling.is_linked), row_size), np.float32)
    columns = sites[:, None] % tiling.tile_sites * tiling.site_width + np.arange(model.states - 1)
    fields[sites[:, None] // tiling.tile_sites, columns] = local_fields[:, 1:]
    return fields, reference_energy


def create_dither(length: int) -> np.ndarray:
    """Return the fixed offsets that are added before rounding, in steps, as a symmetric (site, site) array.

    Without them, a model with many equal couplings would have equal rounding errors, which do not cancel.
    """
    upper = np.triu(np.random.default_rng(0).random((length, length), np.float32) - np.float32(0.5), 1)
    return upper + upper.T


def round_couplings(model: PottsModel, temperature: float, reference: np.ndarray, step: float) -> np.ndarray:
    """Return the couplings of the model that is sampled when the table's terms are rounded to multiples of `step`."""
    rounded, dither = np.empty_like(model.couplings), create_dither(model.length)
    for site, rows in enumerate(model.couplings):
        terms = rows - rows[reference[site]].astype(float)
        terms = (terms - terms[:, np.arange(model.length), reference, None]) / temperature
        rounded[site] = rows + temperature * (step * np.rint(terms / step + dither[site, :, None]) - terms)
    rounded.flags.writeable = False  # as a model's are, so that the kernels are not compiled again
    return rounded


def get_min_coupling(temperature: float) -> np.float32:
    """Couplings are clipped here: a lower one forbids the same pair, and only costs float32 precision."""
    return np.float32(-1000 * max(temperature, 1.0))


def require_precision(max_term: float, temperature: float) -> None:
    if max_term > MAX_TERM:
        raise create_parameter_error(
            "temperature",
            f"{temperature:g} is too low for this model: one term of the energy is {max_term:.3g} T, and sampling "
            f"would lose its precision above {MAX_TERM:g} T. That term needs T above "
            f"{temperature * max_term / MAX_TERM:.3g}.",
        )


def get_state_of_code(reference: np.ndarray, state_count: int) -> np.ndarray:
    """Return (site, code). At each site, the reference's state is swapped with 0."""
    codes, states = np.arange(state_count, dtype=np.uint8), reference[:, None].astype(np.uint8)
    return codes ^ (states * ((codes == states) | (codes == 0)))


def _to_code_order(per_state: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Permute an array (..., site, state) to (..., site, code)."""
    return per_state[..., np.arange(len(reference))[:, None], get_state_of_code(reference, per_state.shape[-1])]
