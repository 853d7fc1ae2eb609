"""The binary `.model` files of plmc and EVcouplings: versions 1 and 2, in half, single or double precision."""

import math
import os
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.models.blocks import assemble_model
from entropy_core.potts.model import ModelMetadata, PottsModel, require_size

PLMC_HEADER = rb"(?s)...\x00[^\x00]\x00\x00\x00"
"""The format has no magic number, but starts with the counts of sites and states as two small int32."""
_HEADER = struct.Struct("<5i")  # sites, states, valid sequences, invalid sequences, iterations
_VERSION_1_HEADER_BYTES = 8
_HYPERPARAMETER_COUNT = 5


def read_plmc(file: BinaryIO) -> PottsModel:
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise InputError("This plmc model is truncated within its header.")
    length, state_count, valid_count, invalid_count, _ = _HEADER.unpack(header)
    require_size(length, state_count)
    sequence_count = valid_count + invalid_count
    version, float_size = _detect_layout(header, file.seek(0, os.SEEK_END))
    dtype = np.dtype(f"<f{float_size}")

    def read_array(item_type: np.dtype, *shape: int) -> np.ndarray:
        return np.frombuffer(file.read(item_type.itemsize * math.prod(shape)), item_type).reshape(shape)

    alphabet = None
    if version == 1:
        file.seek(_VERSION_1_HEADER_BYTES)
    else:
        file.seek(_HEADER.size + _HYPERPARAMETER_COUNT * float_size)
        alphabet = file.read(state_count).decode("latin-1")
        if len({letter for letter in alphabet if "!" <= letter <= "~"}) != state_count:
            raise InputError("This plmc model is corrupt: its alphabet does not consist of distinct letters.")
        file.seek(sequence_count * float_size, os.SEEK_CUR)
    focus_sequence, positions = file.read(length).decode("latin-1"), read_array(np.dtype("<i4"), length)
    _, fields = read_array(dtype, 2, length, state_count)  # the frequencies come first

    def iterate_blocks() -> Iterator[np.ndarray]:
        pair_type = np.dtype([("sites", "<i4", 2), ("tables", dtype, (2, state_count, state_count))])
        if version == 2:
            file.seek(math.comb(length, 2) * state_count**2 * float_size, os.SEEK_CUR)
        for i in range(length - 1):
            if version == 2:
                yield read_array(dtype, length - 1 - i, state_count, state_count)
                continue
            pairs = read_array(pair_type, length - 1 - i)
            if pairs["sites"].tolist() != [[i + 1, j + 1] for j in range(i + 1, length)]:
                raise InputError(f"This plmc model is corrupt: the pairs of site {i + 1} have other site numbers.")
            yield pairs["tables"][:, 1]

    model = assemble_model(fields, iterate_blocks(), alphabet)
    metadata = ModelMetadata(is_order_assumed=version == 1 and state_count not in (20, 21))
    # Without a focus sequence, plmc stores a row of gaps.
    if any(map(str.isalpha, focus_sequence)) and (np.diff(positions, prepend=0) > 0).all():
        metadata = replace(metadata, focus_sequence=focus_sequence, positions=tuple(positions.tolist()))
    return replace(model, metadata=metadata)


def _detect_layout(header: bytes, file_size: int) -> tuple[int, int]:
    """Return the version and the bytes of a float, which only the file's size reveals."""
    length, state_count, valid_count, invalid_count, _ = _HEADER.unpack(header)
    pair_count = math.comb(length, 2)
    table_count = 2 * length * state_count + 2 * pair_count * state_count**2
    float_count = _HYPERPARAMETER_COUNT + valid_count + invalid_count + table_count
    sizes = {(1, size): _VERSION_1_HEADER_BYTES + 5 * length + 8 * pair_count + size * table_count for size in (4, 8)}
    if min(valid_count, invalid_count) >= 0:
        sizes |= {(2, size): _HEADER.size + state_count + 5 * length + size * float_count for size in (2, 4, 8)}
    for layout, size in sizes.items():
        if size == file_size:
            return layout
    version = 1 if min(header[8:12]) > ord(" ") or (2, 4) not in sizes else 2  # letters follow the state count
    raise InputError(
        f"This plmc model is truncated or corrupt. With {length} sites and {state_count} states it should "
        f"have {sizes[version, 4]:,} bytes ({sizes[version, 8]:,} in double precision), but it has {file_size:,}."
    )
