"""Large models in other tools' formats, for reading.py. Every pair has the same block, so that writing is fast."""

import json
import struct
from itertools import combinations
from pathlib import Path

import h5py
import msgpack
import numpy as np

from entropy_core.potts.model import ALPHABETS

LENGTH, STATES = 320, 21  # ten times the parameters of a 100-site protein
PAIRS = list(combinations(range(LENGTH), 2))
RNG = np.random.default_rng(0)
FIELDS = RNG.normal(size=(LENGTH, STATES))
BLOCK = (_noise := RNG.normal(0, 0.01, (STATES, STATES))) + _noise.T


def format_row(values: np.ndarray) -> str:
    return "".join(f"{value:.6e}\t" for value in values)


def write_plmc_version_1(path: Path) -> None:
    header = struct.pack("<2i", LENGTH, STATES) + b"A" * LENGTH + np.arange(1, LENGTH + 1, dtype="<i4").tobytes()
    tables = np.array([BLOCK, BLOCK], "<f4").tobytes()
    pairs = b"".join(struct.pack("<2i", i + 1, j + 1) + tables for i, j in PAIRS)
    path.write_bytes(header + np.array([FIELDS, FIELDS], "<f4").tobytes() + pairs)


def write_ptt_archive(path: Path) -> None:
    metadata = {"schema_version": 8, "energy_convention": "potts_minus_h_minus_half_J", "tokens": ALPHABETS["protein"]}
    with h5py.File(path, "w") as archive:
        archive.attrs["metadata"] = json.dumps(metadata)
        archive["replicas/0/bias"], archive["replicas/0/chains"] = FIELDS, RNG.integers(STATES, size=(2000, LENGTH))
        matrix = np.kron(1 - np.eye(LENGTH, dtype=np.float32), BLOCK.astype(np.float32))
        archive["replicas/0/coupling_matrix"] = matrix.reshape(FIELDS.shape * 2)


def write_bmdca(path: Path) -> None:
    header = b"ARMA_MAT_BIN_FN008\n%d %d\n"
    path.with_name("parameters_h.bin").write_bytes(header % (STATES, LENGTH) + FIELDS.tobytes())
    filled, empty = header % BLOCK.shape + BLOCK.tobytes(), header % (0, 0)
    columns = (filled * j + empty * (LENGTH - j) for j in range(LENGTH))
    path.write_bytes(b"ARMA_FLD_BIN\n%d\n%d\n" % (LENGTH, LENGTH) + b"".join(columns))


def write_ccmpred_raw(path: Path) -> None:
    fields, block = ("".join(f"{format_row(row)}\n" for row in table) for table in (FIELDS[:, :20], BLOCK))
    path.write_text(fields + "".join(f"# {i} {j}\n{block}" for i, j in PAIRS))


def write_ccmpred_braw(path: Path) -> None:
    values, fields = BLOCK.ravel().tolist(), FIELDS[:, :20].ravel().tolist()
    pairs = {f"{i}/{j}": {"i": i, "j": j, "x": values} for i, j in PAIRS}
    path.write_bytes(msgpack.packb({"format": "ccm-1", "ncol": LENGTH, "x_single": fields, "x_pair": pairs}))


def write_matrix(path: Path) -> None:
    zeros, rows = "0\t" * STATES, [format_row(row) for row in BLOCK]
    with path.open("w") as file:
        file.writelines(f"{row * i}{zeros}{row * (LENGTH - 1 - i)}\n" for i in range(LENGTH) for row in rows)
        file.write(f"{format_row(FIELDS.ravel())}\n")


def write_ace(path: Path, length: int = 700) -> None:
    fields, couplings = format_row(FIELDS[0, :3]), format_row(BLOCK[0, :9])
    path.write_text(f"{fields}\n" * length + f"{couplings}\n" * (length * (length - 1) // 2))


def write_ising(path: Path, length: int = 2000) -> None:
    couplings = "".join(f"J {i} {j} 0.01234\n" for i, j in combinations(range(length), 2))
    path.write_text(couplings + "".join(f"h {i} -0.50000\n" for i in range(length)))


WRITERS = {
    "plmc-v1": write_plmc_version_1,
    "ptt": write_ptt_archive,
    "bmdca": write_bmdca,
    "ccmpred-raw": write_ccmpred_raw,
    "ccmpred-braw": write_ccmpred_braw,
    "matrix": write_matrix,
    "ace": write_ace,
    "ising": write_ising,
}
