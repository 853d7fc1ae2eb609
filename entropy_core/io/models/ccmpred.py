"""CCMpred's models: raw text, and the MessagePack `.braw`. The gap is the last state, and its field is 0.

CCMpredPy and CCMgen use the same layout for models without a gap state, and write 0 for all of its couplings.
"""

import math
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.models.blocks import CCMPRED_ALPHABET, assemble_model
from entropy_core.io.models.number_rows import NumberRows
from entropy_core.potts.model import MAX_COUPLING_BYTES, ModelMetadata, PottsModel, require_size

BRAW_HEADER = rb"[\x84-\x8f][\xa4-\xa8](format|ncol|x_single|x_pair|meta)"
_STATE_COUNT = len(CCMPRED_ALPHABET)
_NO_GAP_NOTE = "Every gap coupling is 0, as CCMpredPy and CCMgen write them, so the model has 20 states and no gap."


def build_raw_model(rows: NumberRows) -> PottsModel:
    """L rows of 20 fields, then `# i j` and 21 rows of 21 couplings for each pair."""
    length, pair_count = rows.pair_headers[0][0], len(rows.pair_headers)
    header_rows, *pairs = np.array(rows.pair_headers).T
    expected_widths = np.repeat([_STATE_COUNT - 1, _STATE_COUNT], [length, _STATE_COUNT * pair_count])
    expected_rows = length + _STATE_COUNT * np.arange(pair_count)
    if not (np.array_equal(rows.widths, expected_widths) and np.array_equal(header_rows, expected_rows)):
        raise InputError(
            "This CCMpred raw file is truncated or corrupt. It should have one row of 20 fields for each site, and "
            "21 rows of 21 couplings after each '# i j'."
        )
    fields, couplings = np.split(rows.values, [length * (_STATE_COUNT - 1)])
    return _build_model(fields, couplings, np.transpose(pairs))


def read_braw(file: BinaryIO) -> PottsModel:
    """Unpack one pair at a time, since the whole document would take ten times the model's memory."""
    import msgpack

    unpacker = msgpack.Unpacker(file, unicode_errors="replace")
    document: dict[str, Any] = {}
    values, pairs = array("f"), []
    try:
        for _ in range(unpacker.read_map_header()):
            if (key := unpacker.unpack()) != "x_pair":
                document[key] = unpacker.unpack()
                require_size(document.get("ncol", 1), _STATE_COUNT)
                continue
            for _ in range(unpacker.read_map_header()):
                unpacker.skip()
                pair = unpacker.unpack()
                if len(pair["x"]) != _STATE_COUNT**2 or len(values) * values.itemsize > MAX_COUPLING_BYTES:
                    raise ValueError("invalid coupling block")
                pairs.append((int(pair["i"]), int(pair["j"])))
                values.fromlist(pair["x"])
        fields = np.array(document["x_single"], float).reshape(document["ncol"], _STATE_COUNT - 1)
        if document["format"] != "ccm-1":
            raise ValueError("unknown format")
    except InputError:
        raise
    except (msgpack.UnpackException, ValueError, KeyError, TypeError, OverflowError):
        raise InputError("This CCMpred .braw file is truncated or corrupt, or its format is not ccm-1.") from None
    return _build_model(fields, np.frombuffer(values, np.float32), np.reshape(pairs, (-1, 2)))


def _build_model(fields: np.ndarray, couplings: np.ndarray, pairs: np.ndarray) -> PottsModel:
    fields = np.pad(fields.reshape(-1, _STATE_COUNT - 1), [(0, 0), (0, 1)])
    length, order = len(fields), np.lexsort(pairs.T[::-1])
    require_size(length, _STATE_COUNT)
    if not np.array_equal(pairs[order].T, np.triu_indices(length, 1)):
        raise InputError(
            f"This CCMpred model is truncated or corrupt. With {length} sites it should list each of the "
            f"{math.comb(length, 2):,} pairs i < j once, but it has {len(pairs):,} entries."
        )

    blocks = couplings.reshape(-1, _STATE_COUNT, _STATE_COUNT)
    has_gap_state = bool(blocks[:, -1].any() or blocks[:, :, -1].any())
    states = slice(None if has_gap_state else -1)

    def iterate_blocks() -> Iterator[np.ndarray]:
        for indices in np.split(order, np.cumsum(range(length - 1, 1, -1), dtype=int)):
            yield blocks[indices, states, states]

    model = assemble_model(fields[:, states], iterate_blocks(), CCMPRED_ALPHABET[states])
    return model if has_gap_state else replace(model, metadata=ModelMetadata(notes=(_NO_GAP_NOTE,)))
