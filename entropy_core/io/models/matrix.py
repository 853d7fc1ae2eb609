"""DCATools' matrix format: the Lq × Lq couplings, then one row of fields. It does not store q."""

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.models.blocks import mark_unlabeled
from entropy_core.io.models.number_rows import NumberRows
from entropy_core.potts.model import MAX_STATES, PottsModel, build_model


def is_coupling_matrix(widths: np.ndarray) -> bool:
    return len(widths) > 2 and bool((widths == len(widths) - 1).all())


def build_matrix_model(rows: NumberRows, alphabet: str | None) -> PottsModel:
    table = rows.values.reshape(len(rows.widths), -1)
    couplings, fields = table[:-1], table[-1]
    state_count = len(alphabet) if alphabet else _infer_state_count(couplings)
    if len(fields) % state_count:
        raise InputError(f"The matrix has {len(fields)} columns, which is not a multiple of the {state_count} letters.")
    fields = fields.reshape(-1, state_count)
    return mark_unlabeled(build_model(fields, couplings.reshape(fields.shape * 2), None))


def _infer_state_count(couplings: np.ndarray) -> int:
    """No site is coupled to itself, so q is the size of the zero blocks on the diagonal."""
    size = len(couplings)
    block_sizes = [
        q
        for q in range(2, min(size, MAX_STATES) + 1)
        if size % q == 0
        and not any(couplings[start : start + q, start : start + q].any() for start in range(0, size, q))
    ]
    if not block_sizes:
        raise InputError(
            "This has the shape of DCATools' matrix format, but no blocks of zeros on its diagonal. The couplings of "
            "each site with itself must be 0."
        )
    state_count = max(block_sizes)
    # In a sparse model, a zero block may instead span several uncoupled sites.
    is_ambiguous = state_count == size or any(state_count % q for q in block_sizes)
    if len(block_sizes) > 1 and not is_ambiguous and state_count != 21:
        is_ambiguous = int(np.count_nonzero(couplings)) < size * (size - state_count) / 4
    if is_ambiguous:
        raise InputError(
            f"The matrix format does not store the number of states, which may be {' or '.join(map(str, block_sizes))}"
            ". To set it, specify the alphabet (protein, rna, dna or its letters)."
        )
    return state_count
