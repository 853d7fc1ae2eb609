"""The energies of many sequences, in double precision and on all cores."""

import numba
import numpy as np

from entropy_core.threads import map_in_threads

_ROWS_PER_TASK = 2048


def compute_energies(fields: np.ndarray, couplings: np.ndarray, states: np.ndarray) -> np.ndarray:
    energies, size = np.zeros(len(states)), fields.size
    offsets = np.arange(0, size, fields.shape[1], dtype=np.uint32)

    def add_block(start: int) -> None:
        rows = slice(start, start + _ROWS_PER_TASK)
        _add_energies(fields.ravel(), couplings.reshape(size, size), states[rows] + offsets, energies[rows])

    map_in_threads(add_block, range(0, len(states), _ROWS_PER_TASK))
    return energies


@numba.njit(cache=True, nogil=True)
def _add_energies(fields: np.ndarray, couplings: np.ndarray, letters: np.ndarray, energies: np.ndarray) -> None:
    """`letters` holds site × q + state. Sites are the outer loop, so that one site's couplings stay in cache."""
    for i in range(letters.shape[1]):
        for n in range(len(letters)):
            row, sequence = couplings[letters[n, i]], letters[n]
            first, second = fields[sequence[i]], 0.0  # two sums, so that each addition need not wait for the last
            for j in range(i // 2):
                first += row[sequence[2 * j]]
                second += row[sequence[2 * j + 1]]
            if i % 2:
                first += row[sequence[i - 1]]
            energies[n] -= first + second
