"""ACE's `.j` files, whose sites differ in their number of states."""

import math
from collections.abc import Iterator

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.models.blocks import assemble_model
from entropy_core.io.models.number_rows import NumberRows
from entropy_core.potts.model import GENERIC_LETTERS, PottsModel, require_size

_FORBIDDING_FIELD = -999.0
_FREQUENCY_TOLERANCE = 1e-4


def find_ace_length(widths: np.ndarray) -> int | None:
    """Return L if there are L rows of qᵢ − 1 numbers, and then one of (qᵢ − 1)(qⱼ − 1) for each i < j."""
    length = math.isqrt(2 * len(widths))
    if length < 2 or len(widths) != length * (length + 1) // 2:
        return None
    i, j = np.triu_indices(length, 1)
    return length if np.array_equal(widths[length:], widths[i] * widths[j]) else None


def build_ace_model(rows: NumberRows, length: int) -> PottsModel:
    """State 0 is the one that the file omits. Sites with fewer states are padded with forbidden ones."""
    state_count = int(rows.widths[:length].max()) + 1
    require_size(length, state_count)
    is_listed = (np.arange(state_count) <= rows.widths[:length, None]) & (np.arange(state_count) > 0)
    fields = np.full((length, state_count), _FORBIDDING_FIELD)
    fields[:, 0], fields[is_listed] = 0, rows.values[: is_listed.sum()]

    def iterate_blocks() -> Iterator[np.ndarray]:
        end = is_listed.sum()
        for i in range(length - 1):
            mask = is_listed[i, :, None] & is_listed[i + 1 :, None, :]
            start, end = end, end + mask.sum()
            blocks = np.zeros(mask.shape, np.float32)
            blocks[mask] = rows.values[start:end]
            yield blocks

    model = assemble_model(fields, iterate_blocks(), GENERIC_LETTERS[:state_count])
    if rows.values.min() >= 0 and rows.values.max() > 0 and _holds_frequencies(model):
        raise InputError("This looks like ACE's correlations (.p), not its parameters. Give the .j file.")
    return model


def _holds_frequencies(model: PottsModel) -> bool:
    """Frequencies sum to at most 1 at each site, and those of pairs to at most that of each of their states."""
    frequencies = np.maximum(model.fields, 0)
    excess = model.couplings.sum(axis=3).max(axis=2) - frequencies
    return bool(max(frequencies.sum(axis=1).max() - 1, excess.max()) <= _FREQUENCY_TOLERANCE)
