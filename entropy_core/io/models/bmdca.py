"""bmDCA's binary output: an Armadillo matrix of fields, and a second file with a field of coupling matrices."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.files import open_binary
from entropy_core.io.models.blocks import assemble_model, mark_unlabeled
from entropy_core.potts.model import ALPHABETS, MAX_SITES, MAX_STATES, PottsModel, require_size

_MATRIX_HEADER = re.compile(rb"ARMA_MAT_BIN_FN008\n([0-9]{1,9}) ([0-9]{1,9})\n")
_FIELD_HEADER = re.compile(rb"ARMA_FLD_BIN\n([0-9]{1,9})\n\1\n")
_ROLE_PATTERN = re.compile(r"(?<![A-Za-z0-9])[hJ](?![A-Za-z])")
_MAX_HEADER_LINE_BYTES = 32


def read_bmdca(path: Path, is_coupling_file: bool) -> PottsModel:
    """Read the pair of files, such as parameters_h_100.bin and parameters_J_100.bin, of which `path` is one."""
    other_name = _ROLE_PATTERN.sub("h" if is_coupling_file else "J", path.name, count=1)
    if other_name == path.name or not (other_path := path.with_name(other_name)).exists():
        expected_name = "parameters_h.bin and parameters_J.bin" if other_name == path.name else other_name
        content = "couplings" if is_coupling_file else "fields"
        raise InputError(
            f"This is one of bmDCA's two binary files, and holds only the {content}. It needs {expected_name} in the "
            "same directory."
        )
    field_path, coupling_path = (other_path, path) if is_coupling_file else (path, other_path)
    with open_binary(field_path, is_named=is_coupling_file) as file:
        fields = _read_matrix(file).T
    require_size(*fields.shape)
    with open_binary(coupling_path, is_named=not is_coupling_file) as file:
        model = assemble_model(fields, _read_blocks(file, *fields.shape), None)
    return model if model.alphabet == ALPHABETS["protein"] else mark_unlabeled(model)


def _read_header(file: BinaryIO, pattern: re.Pattern[bytes], line_count: int) -> list[int]:
    if not (match := pattern.fullmatch(b"".join([file.readline(_MAX_HEADER_LINE_BYTES) for _ in range(line_count)]))):
        raise InputError("This bmDCA file is truncated or corrupt: an Armadillo header of float64 values is missing.")
    return [int(size) for size in match.groups()]


def _read_matrix(file: BinaryIO) -> np.ndarray:
    row_count, column_count = _read_header(file, _MATRIX_HEADER, 2)
    if row_count > MAX_STATES or column_count > MAX_SITES:
        require_size(column_count, row_count)
    if len(data := file.read(8 * row_count * column_count)) < 8 * row_count * column_count:
        raise InputError("This bmDCA file is truncated within a matrix.")
    return np.frombuffer(data, "<f8").reshape(column_count, row_count).T  # column-major


def _read_blocks(file: BinaryIO, length: int, state_count: int) -> Iterator[np.ndarray]:
    """The matrices (i, j) are in column-major order, and only those with i < j are filled."""
    if (coupling_length := _read_header(file, _FIELD_HEADER, 3)[0]) != length:
        raise InputError(f"The couplings are for {coupling_length} sites, but the fields for {length}.")
    blocks = [np.empty((length - 1 - i, state_count, state_count), np.float32) for i in range(length)]
    for j, i in np.ndindex(length, length):
        matrix = _read_matrix(file)
        if i < j:
            if matrix.shape != (state_count, state_count):
                raise InputError(f"The couplings of sites {i} and {j} are not {state_count} × {state_count}.")
            blocks[i][j - i - 1] = matrix
    return iter(blocks)
