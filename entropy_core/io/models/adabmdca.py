"""adabmDCA's output directories, and the HDF5 archives (ptt.h5) of version 2.0."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from entropy_core.errors import InputError
from entropy_core.formatting import Message
from entropy_core.io.files import format_excerpt
from entropy_core.io.guard import FAILED_RUN_TAG
from entropy_core.potts.model import ModelMetadata, PottsModel, build_model, require_size

_SCHEMA_VERSION = 8
_ENERGY_CONVENTION = "potts_minus_h_minus_half_J"
_MAX_CHAIN_STATES = 10**9
_MODEL_FILE_PATTERN = re.compile(r"(.+_)?(params\.dat\.gz|params\.dat|ptt\.h5)")


def find_directory_files(directory: Path) -> tuple[Path, Path | None]:
    """Return the model and the chains of an output directory. A label prefixes both names."""
    try:
        names = [path.name for path in directory.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"Cannot read {directory}: {error.strerror}.") from None
    matches = list(filter(None, map(_MODEL_FILE_PATTERN.fullmatch, sorted(names))))
    if not matches:
        raise InputError(f"Cannot read {directory}: it is a directory with no params.dat.gz, params.dat or ptt.h5.")
    # A failed fit that was saved beside a converged one must not make the directory ambiguous.
    matches = [match for match in matches if FAILED_RUN_TAG not in match[0]] or matches
    # The archive holds the same model as the parameter file beside it.
    text_prefixes = {match[1] for match in matches if match[2] != "ptt.h5"}
    matches = [match for match in matches if match[2] != "ptt.h5" or match[1] not in text_prefixes]
    if len(matches) > 1:
        listing = ", ".join(format_excerpt(match[0]) for match in matches[:5])
        raise InputError(f"{directory} holds {len(matches)} models, including {listing}. Give one of the files.")
    chain_name = f"{matches[0][1] or ''}chains.fasta"
    return directory / matches[0][0], directory / chain_name if chain_name in names else None


def read_ptt_archive(file: BinaryIO) -> PottsModel:
    """Read the last replica, which is the trained model, with its chains."""
    import h5py

    try:
        with h5py.File(file, "r") as archive:
            if "metadata" not in archive.attrs or "replicas" not in archive:
                raise InputError(
                    Message(
                        "This is an HDF5 file, but not adabmDCA's ptt.h5. Pass its arrays to {@PottsModel.from_arrays}."
                    )
                )
            metadata = json.loads(archive.attrs["metadata"])
            if (metadata["schema_version"], metadata["energy_convention"]) != (_SCHEMA_VERSION, _ENERGY_CONVENTION):
                raise InputError(
                    f"This adabmDCA archive has another schema version than {_SCHEMA_VERSION}, or another energy "
                    "convention. Give the params.dat.gz that was written beside it."
                )
            return _read_replica(archive["replicas"][max(archive["replicas"], key=int)], metadata["tokens"])
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError):
        raise InputError("This HDF5 archive is truncated or corrupt. Give the params.dat.gz beside it.") from None


def _read_replica(replica: Any, tokens: str) -> PottsModel:
    bias, coupling_matrix, chains = (replica[name] for name in ("bias", "coupling_matrix", "chains"))
    require_size(*bias.shape)
    if coupling_matrix.shape != bias.shape * 2 or chains.size > _MAX_CHAIN_STATES:
        raise ValueError("inconsistent shapes")
    model = build_model(bias[()], coupling_matrix.astype(np.float32)[()], tokens)
    return replace(model, metadata=ModelMetadata(chains=model.as_states(chains[()])))
