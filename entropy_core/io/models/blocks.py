"""Assembly of a model from the q × q coupling blocks of its pairs of sites, as most formats store them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from entropy_core.potts.model import ModelMetadata, PottsModel, build_model, require_finite, require_size

CCMPRED_ALPHABET = "ARNDCQEGHILKMFPSTWYV-"


def assemble_model(fields: np.ndarray, blocks_by_site: Iterable[np.ndarray], alphabet: str | None) -> PottsModel:
    """Build a model from, for each site i, the (L − 1 − i, q, q) blocks [j, aᵢ, aⱼ] of the sites j > i."""
    require_size(*fields.shape)
    model = build_model(fields, None, alphabet)
    couplings = np.zeros(fields.shape * 2, np.float32)
    for i, blocks in enumerate(blocks_by_site):
        blocks = blocks.astype(np.float32, copy=False)
        require_finite("The couplings", blocks)
        couplings[i, :, i + 1 :] = blocks.transpose(1, 0, 2)
        couplings[i + 1 :, :, i] = blocks.transpose(0, 2, 1)
    return replace(model, couplings=couplings)


def mark_unlabeled(model: PottsModel, notes: tuple[str, ...] = ()) -> PottsModel:
    """Record that the file gives the states no letters, so that `read_model` assigns them."""
    return replace(model, metadata=ModelMetadata(is_order_assumed=True, notes=notes))
