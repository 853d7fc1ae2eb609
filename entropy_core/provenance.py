"""What produced a result: the version, the settings, and each input's name and checksum."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np

__version__ = "0.3.0"


class InputRecord(NamedTuple):
    """One input of a computation."""

    role: str
    """The keyword that it was given as, such as "model"."""
    name: str
    checksum: str
    """For a file, "sha256:" and the digest that `sha256sum` prints. Otherwise "values:" and a digest of its numbers."""


@dataclass(frozen=True)
class Provenance:
    """The inputs, settings and release that reproduce a result."""

    inputs: tuple[InputRecord, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """By keyword."""
    version: str | None = __version__
    """None for a result from a file that does not record it."""


def record_file(role: str, source: object) -> InputRecord | None:
    """Return None unless `source` is the path of a regular file. A pipe cannot be read again."""
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):  # noqa: PTH113 (pathlib raises on text)
        return None
    with Path(source).open("rb") as file:
        return InputRecord(role, Path(source).name, f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}")


def record_arrays(role: str, name: str, *arrays: "np.ndarray") -> InputRecord:
    return InputRecord(role, name, f"values:{compute_fingerprint(*arrays)}")


def compute_fingerprint(*arrays: "np.ndarray") -> str:
    """Return 16 hexadecimal digits that identify the contents of `arrays`."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
