"""Samples of a lattice polymer as CSV, which `entropy-lab estimate` reads."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from entropy_core.io.guard import OutputFiles, OutputGuard
from entropy_core.io.output_layouts import NUMBER, create_line_matcher
from entropy_core.lattice.conformations import Conformations
from entropy_core.lattice.walks import compute_coordinates, decode_moves

_ROWS_PER_CHUNK = 20_000


def describe_conformation_file(path: str | Path) -> OutputFiles:
    matcher = create_line_matcher(r"state,energy(,[xyz][0-9]+)+\n", rf"[^,\s]*,{NUMBER}(,-?[0-9]+)+\n")
    return OutputFiles("polymer samples", {Path(path): matcher})


def write_conformations(samples: Conformations, path: str | Path) -> None:
    """Write polymer samples as CSV, one row for each sample.

    The columns are `state` (the word of moves), `energy` (E, not E/T), then x1, y1, z1, x2 and so on.

    Parameters
    ----------
    samples : Conformations
        The result of `Ensemble.sample` or `PolymerEstimate.sample`.
    path : str or pathlib.Path
        The file to write. An existing file is replaced only if it is empty or holds unedited polymer samples.

    Raises
    ------
    InputError
        If `path` is not writable or holds other data.
    """
    with OutputGuard(describe_conformation_file(path)) as guard:
        save_conformations(samples, guard)


def save_conformations(samples: Conformations, guard: OutputGuard) -> Path:
    """Write samples through a guard of `describe_conformation_file`, and return the path."""
    return guard.write(lambda files: write_conformation_rows(samples, *files.values()))[0]


def write_conformation_rows(samples: Conformations, file: BinaryIO) -> None:
    """Write the CSV of `write_conformations` to an open binary `file`."""
    length = samples.polymer.length
    header = ["state", "energy", *(f"{axis}{monomer + 1}" for monomer in range(length) for axis in "xyz")]
    file.write(f"{','.join(header)}\n".encode())
    # A lookup table of decimal strings; a negative coordinate indexes it from the end.
    numerals = np.array([*map(str, range(length)), *map(str, range(-length, 0))], object)
    for start in range(0, len(samples), _ROWS_PER_CHUNK):
        codes, energies = (column[start : start + _ROWS_PER_CHUNK] for column in (samples.codes, samples.energies))
        coordinates = numerals[compute_coordinates(codes).reshape(len(codes), -1)].tolist()
        rows = zip(decode_moves(codes, samples.polymer.chiral).tolist(), energies.tolist(), coordinates, strict=True)
        file.write("".join(f"{word},{energy},{','.join(values)}\n" for word, energy, values in rows).encode())
