"""The mutual information of every pair of sites, from weighted equilibrium draws.

Each draw adds its letter at one site times the conditional distribution of the other, which has far less noise than
counting pairs of letters. A jackknife over independent groups of draws removes the bias and gives the error.
"""

import numpy as np
from scipy.sparse import csr_array

from entropy_core.inference.diagnostics import compute_error_floor
from entropy_core.inference.reweighting import POPULATION_COUNT, STUDENT_FACTOR
from entropy_core.potts.conditionals import compute_conditionals
from entropy_core.potts.model import PottsModel
from entropy_core.potts.profiles import count_site_states
from entropy_core.threads import map_in_threads

_MAX_CONDITIONAL_COUNT = 2**27  # float32 values; further draws are not used
_ROWS_PER_TASK = 256
_STATES_PER_TILE = 128  # keeps the tables of two tiles in cache
_MIN_PROBABILITY = np.float32(1e-12)
_ROUNDING_ERROR = 1e-6  # of float32 sums, which the jackknife amplifies


class MutualInformationEstimator:
    """`states` are independent chains, and `weights` their importance weights."""

    def __init__(self, model: PottsModel, temperature: float, states: np.ndarray, weights: np.ndarray) -> None:
        count = min(len(states), _MAX_CONDITIONAL_COUNT // model.fields.size)
        rows = np.linspace(0, len(states) - 1, count).round().astype(int)
        self._states, self._weights = states[rows], weights[rows] / weights[rows].sum()
        tile_size, self._state_count = _STATES_PER_TILE // model.states, model.states
        self._tiles = [slice(start, start + tile_size) for start in range(0, model.length, tile_size)]
        self._indicators = [self._build_indicators(self._states[:, tile]) for tile in self._tiles]
        self._conditionals = [np.empty((count, *model.fields[tile].shape), np.float32) for tile in self._tiles]

        def store_conditionals(start: int) -> None:
            block = slice(start, start + _ROWS_PER_TASK)
            conditionals = compute_conditionals(model, self._states[block], temperature)
            for tile, stored in zip(self._tiles, self._conditionals, strict=True):
                stored[block] = np.maximum(conditionals[:, tile], _MIN_PROBABILITY)  # subnormal numbers are slow

        map_in_threads(store_conditionals, range(0, count, _ROWS_PER_TASK))
        # Where nearly all chains have one letter, a variant that none has reached could add as much as those seen.
        size = 1 / (self._weights**2).sum()
        variant_counts = size * (1 - count_site_states(self._states, model.states, self._weights).max(axis=1))
        is_free = (~model.forbidden).sum(axis=1) > 1
        self._floor_factors = is_free * np.sqrt(compute_error_floor(size) / (1 + variant_counts))

    @property
    def tile_count(self) -> int:
        return len(self._tiles)

    def estimate_tile(self, index: int) -> np.ndarray:
        """Return (2, site of the tile, site from its first on): the mutual information, and its standard error."""

        def estimate_block(other: int) -> np.ndarray:
            tables = self._sum_tables(index, other) + self._sum_tables(other, index).transpose(1, 0, 2, 4, 3)
            return _apply_jackknife(tables.reshape(-1, *tables.shape[2:])).reshape(2, *tables.shape[:2])

        values, variances = np.concatenate(map_in_threads(estimate_block, range(index, self.tile_count)), axis=2)
        tile = self._tiles[index]
        floors = np.outer(self._floor_factors[tile], self._floor_factors[tile.start :])
        return np.where(floors > 0, [values, np.sqrt(variances + floors**2 + _ROUNDING_ERROR**2)], 0.0)

    def _build_indicators(self, letters: np.ndarray) -> csr_array:
        """Return the chains' weights as ((group, site, state), chain)."""
        chains, sites = np.indices(letters.shape)
        shape = POPULATION_COUNT, letters.shape[1], self._state_count
        rows = np.ravel_multi_index((chains % POPULATION_COUNT, sites, letters), shape)
        weights = self._weights[chains].astype(np.float32)
        return csr_array((weights.ravel(), (rows.ravel(), chains.ravel())), (np.prod(shape), len(letters)))

    def _sum_tables(self, first: int, second: int) -> np.ndarray:
        """Return (site of `first`, site of `second`, group, letter, state of the conditional distribution)."""
        conditionals = self._conditionals[second]
        sums = self._indicators[first] @ conditionals.reshape(len(conditionals), -1)
        return sums.reshape(POPULATION_COUNT, -1, self._state_count, *conditionals.shape[1:]).transpose(1, 3, 0, 2, 4)


def _apply_jackknife(tables: np.ndarray) -> np.ndarray:
    """Return the estimates without bias, and their variances, from weights as (pair, group, letter, letter)."""
    ones = np.ones(tables.shape[-1], np.float32)
    rows, columns = tables @ ones, ones @ tables
    sizes = rows.sum(axis=2, keepdims=True)
    # The total weight times the mutual information is the sum of ±x ln x over these four.
    parts = (1, tables.reshape(*tables.shape[:2], -1)), (-1, rows), (-1, columns), (1, sizes)
    linear, curvature = np.zeros((2, *tables.shape[:2]))
    products = np.zeros((*tables.shape[:2], POPULATION_COUNT))
    for sign, cells in parts:
        totals = cells.sum(axis=1, keepdims=True) + _MIN_PROBABILITY**2
        fractions = cells / totals
        remainders = np.maximum(1 - fractions, _MIN_PROBABILITY)
        linear += sign * (cells @ np.log(totals).swapaxes(1, 2))[..., 0]
        curvature += sign * ((remainders * np.log(remainders)) @ totals.swapaxes(1, 2))[..., 0]
        products += sign * (fractions @ cells.swapaxes(1, 2))
    return _combine_terms(linear, curvature, products, sizes[..., 0].astype(float))


def _combine_terms(linear: np.ndarray, curvature: np.ndarray, products: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Omitting a group subtracts its `linear` term and adds its `curvature`. `products` is the Hessian by groups."""
    total, degrees = sizes.sum(axis=1, keepdims=True), POPULATION_COUNT - 1
    plug_in = linear.sum(axis=1, keepdims=True) / total
    omissions = (plug_in * total - linear + curvature) / np.maximum(total - sizes, _MIN_PROBABILITY)
    bias, variances = degrees * (omissions - plug_in).mean(axis=1), degrees * omissions.var(axis=1)
    products = products / total[..., None] * POPULATION_COUNT / degrees
    # What the bias has beyond its quadratic term comes from letters that one group alone has. Those that no group has
    # leave about as much again (Good 1953).
    unseen_bias = bias - np.einsum("pgg->p", products) / 2
    # The jackknife counts the quadratic term's variance twice (Efron and Stein 1981), and weak pairs have no other.
    cross_products = products[:, *np.triu_indices(POPULATION_COUNT, 1)]
    quadratic = cross_products.shape[1] * cross_products.var(axis=1)
    variances = np.maximum(variances - quadratic, np.minimum(quadratic, variances))
    return np.array([plug_in[:, 0] - bias - unseen_bias, STUDENT_FACTOR**2 * variances])
