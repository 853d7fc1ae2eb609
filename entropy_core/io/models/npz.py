"""Potts models as versioned NumPy archives of plain arrays, without pickling."""

import zipfile
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from entropy_core.errors import InputError
from entropy_core.formatting import Message
from entropy_core.io.models.fit_origin import attach_fit_origin, format_fit_origin
from entropy_core.potts.model import ModelMetadata, PottsModel

_FORMAT_VERSION = 1
# zipfile raises RuntimeError for unsupported flags, and numpy parses each array's header as Python.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
    SyntaxError,
    TokenError,
)


def write_npz(model: PottsModel, file: BinaryIO) -> None:
    np.savez(
        file,
        potts_model_version=_FORMAT_VERSION,
        fields=model.fields,
        couplings=model.couplings,
        alphabet=model.alphabet,
        is_order_assumed=model.metadata.is_order_assumed,
        fit_origin=format_fit_origin(model.metadata),
    )


def read_npz(file: BinaryIO) -> PottsModel:
    try:
        with np.load(file, allow_pickle=False) as archive:
            if "potts_model_version" not in archive:
                raise InputError(
                    Message(
                        "This archive was not written by write_model. Extract a zipped model first. Pass your own "
                        "arrays, or those of a PyTorch file, to {@PottsModel.from_arrays}."
                    )
                )
            if (version := archive["potts_model_version"].tolist()) != _FORMAT_VERSION:
                raise InputError(f"This model has format version {version}, but only {_FORMAT_VERSION} can be read.")
            # Validates the fields, size and alphabet. The zero couplings are never accessed, so use no memory.
            uncoupled_model = PottsModel.from_arrays(archive["fields"], alphabet=str(archive["alphabet"]))
            fields, alphabet = uncoupled_model.fields, uncoupled_model.alphabet
            del uncoupled_model
            metadata = ModelMetadata(is_order_assumed=bool(archive.get("is_order_assumed", False)))
            fit_origin = str(archive.get("fit_origin", ""))
            couplings = np.ascontiguousarray(archive["couplings"], np.float32)
    except InputError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"This .npz archive is truncated or corrupt ({_describe_error(error)}).") from None
    if couplings.shape != fields.shape * 2:
        raise InputError(f"The couplings have the shape {couplings.shape}, but the fields {fields.shape}.")
    _require_valid_couplings(couplings)
    return attach_fit_origin(PottsModel(fields, couplings, alphabet, metadata=metadata), fit_origin)


def _describe_error(error: Exception) -> str:
    """Most of these errors quote the damaged bytes, so only their type is reported."""
    return "it holds pickled objects; allow_pickle is off" if "allow_pickle" in str(error) else type(error).__name__


def _require_valid_couplings(couplings: np.ndarray) -> None:
    """Check one site at a time, so that no temporary array has the size of `couplings`."""
    for i, row in enumerate(couplings):
        is_symmetric = np.array_equal(row[:, i:], couplings[i:, :, i].transpose(2, 0, 1))
        if not is_symmetric or not np.isfinite(row).all() or row[:, i].any():
            raise InputError(f"The couplings of site {i} must be finite, symmetric, and 0 with the site itself.")
