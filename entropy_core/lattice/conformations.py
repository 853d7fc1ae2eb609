"""Samples of a polymer, from the enumeration or from chain growth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from entropy_core.errors import require_integer
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.walks import compute_coordinates, decode_moves

MAX_SAMPLES = 10_000_000
_LOOKUP_CHUNK_SIZE = 1_000_000  # bounds the working memory


def require_sample_size(sample_count: int) -> None:
    require_integer("The number of samples", sample_count, 1, MAX_SAMPLES)


def resolve_seed(seed: int | None) -> int:
    """Return `seed` after validation, or a random seed if it is None."""
    if seed is None:
        return int(np.random.default_rng().integers(2**32))
    require_integer("seed", seed, 0, 2**64 - 1)
    return seed


@dataclass(frozen=True, eq=False)
class Conformations:
    """Independent Boltzmann samples. Their moves and coordinates are computed on first access."""

    polymer: Polymer
    energy: str
    temperature: float
    seed: int
    labels: np.ndarray = field(repr=False)
    """Equal labels mean equal conformations. Exact samples are labelled by their rank, in the order of `energy`."""
    energies: np.ndarray = field(repr=False)
    _find_codes: Callable[[np.ndarray], np.ndarray] = field(repr=False)
    """Maps labels to rows of move codes."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def codes(self) -> np.ndarray:
        codes = np.empty((len(self), self.polymer.length - 2), np.uint8)
        for start in range(0, len(self), _LOOKUP_CHUNK_SIZE):
            chunk = slice(start, start + _LOOKUP_CHUNK_SIZE)
            codes[chunk] = self._find_codes(self.labels[chunk])
        return codes

    @cached_property
    def moves(self) -> np.ndarray:
        """One word for each sample."""
        return decode_moves(self.codes, self.polymer.chiral)

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Lattice coordinates of shape (samples, monomers, 3)."""
        return compute_coordinates(self.codes)
