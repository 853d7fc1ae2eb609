"""Format detection for reading Potts models, and format selection for writing them."""

import gzip
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.alignments.reading import load_alignment
from entropy_core.io.atomic import open_atomically
from entropy_core.io.files import open_binary, strip_suffixes
from entropy_core.io.models.ace import build_ace_model, find_ace_length
from entropy_core.io.models.adabmdca import find_directory_files, read_ptt_archive
from entropy_core.io.models.blocks import CCMPRED_ALPHABET
from entropy_core.io.models.bmdca import read_bmdca
from entropy_core.io.models.ccmpred import BRAW_HEADER, build_raw_model, read_braw
from entropy_core.io.models.matrix import build_matrix_model, is_coupling_matrix
from entropy_core.io.models.npz import read_npz, write_npz
from entropy_core.io.models.number_rows import read_number_rows
from entropy_core.io.models.other_files import create_unknown_text_error, reject_other_file
from entropy_core.io.models.plmc import PLMC_HEADER, read_plmc
from entropy_core.potts.letter_order import infer_letter_order
from entropy_core.potts.letters import GAPS, is_same_alphabet
from entropy_core.potts.model import ALPHABETS, GENERIC_LETTERS, PottsModel, resolve_alphabet

_HEADER_BYTES = 4096
_PROTEIN = ALPHABETS["protein"]
_KNOWN_ORDERS = (
    *(_PROTEIN, _PROTEIN[1:] + "-", CCMPRED_ALPHABET),  # adabmDCA and bmDCA; PlmDCA.jl and pydca; CCMpred and GREMLIN
    *(_PROTEIN[1:], CCMPRED_ALPHABET[:-1]),
    *("-ACGU", "-AUCG", "ACGU-"),  # adabmDCA; its C++ version until 2024; pydca
    *("-ACGT", "-ATCG", "ACGT-"),
)
"""The letter orders of the tools that write integer states."""


class _ModelFile(NamedTuple):
    file: BufferedReader
    path: Path
    letters: str | None
    """The alphabet that the user gave."""


def _read_lines(source: _ModelFile) -> PottsModel:
    from entropy_core.io.models.text import read_text_model  # deferred: only this format imports numba

    return read_text_model(source.file, source.letters, source.file.peek(_HEADER_BYTES))


def _read_numbers(source: _ModelFile) -> PottsModel:
    rows = read_number_rows(source.file)
    if rows.pair_headers:
        return build_raw_model(rows)
    if is_coupling_matrix(rows.widths):
        return build_matrix_model(rows, source.letters)
    if length := find_ace_length(rows.widths):
        return build_ace_model(rows, length)
    if len(rows.widths) > 1 and (rows.widths == len(rows.widths)).all():
        raise InputError(
            "This is a square matrix, such as CCMpred's contact scores, which are not a model (CCMpred writes that "
            "with -r or -b). DCATools' matrix format has one more row, for the fields."
        )
    raise InputError(
        f"These {len(rows.widths):,} rows of numbers have the shape of neither an ACE .j file, a DCATools matrix nor "
        "a CCMpred raw file. The file may be truncated."
    )


_COMMENTS = rb"(\xef\xbb\xbf)?(\s|#[^\r\n]*+)*+"
_BINARY_READERS: dict[bytes, Callable[[_ModelFile], PottsModel]] = {
    rb"PK\x03\x04": lambda source: read_npz(source.file),
    rb"\x89HDF": lambda source: read_ptt_archive(source.file),
    rb"ARMA_MAT_BIN": lambda source: read_bmdca(source.path, is_coupling_file=False),
    rb"ARMA_FLD_BIN": lambda source: read_bmdca(source.path, is_coupling_file=True),
    BRAW_HEADER: lambda source: read_braw(source.file),
    PLMC_HEADER: lambda source: read_plmc(source.file),
}
_TEXT_READERS: dict[bytes, Callable[[_ModelFile], PottsModel]] = {
    _COMMENTS + rb"([JjHh]|[A-Za-z][ \t]+[0-9]|\Z)": _read_lines,
    _COMMENTS + rb"[-+]?\.?[0-9]": _read_numbers,
}
"""Each format's reader, by a regular expression for the start of the file."""


def read_model(path: str | Path, alphabet: str | None = None) -> PottsModel:
    """Read a Potts model.

    Parameters
    ----------
    path : str or Path
        A model of adabmDCA, plmc, EVcouplings, bmDCA, CCMpred, ACE or DCATools, or an `.npz`, plain or gzipped. The
        format is detected from the content. For an adabmDCA output directory, the chains are read too.
    alphabet : str, optional
        "protein", "rna", "dna" or the letters. With None or "auto", it is inferred from the file. If the file stores
        no letter order, letters fix it; otherwise the sequences of a run decide among the known orders.

    Returns
    -------
    PottsModel
        Named after the file, without its suffixes.

    Raises
    ------
    InputError
        If the file is unreadable, malformed, ambiguous or over the size limits, or contradicts `alphabet`.
    """
    letters = None if alphabet is None or alphabet.lower() == "auto" else resolve_alphabet(alphabet)
    is_directory = bool(str(path)) and os.path.isdir(path)  # noqa: PTH112 (pathlib raises on long names)
    model_path, chain_path = find_directory_files(Path(path)) if is_directory else (path, None)
    with open_binary(model_path) as file, np.errstate(over="ignore"):  # an overflow is reported as infinity
        model = _select_reader(file.peek(_HEADER_BYTES))(_ModelFile(file, Path(model_path), letters))
        model = _assign_alphabet(model, letters, is_order_given=letters == alphabet)
    name = Path(path).resolve().name if is_directory else strip_suffixes(path)
    model = replace(model, name=name, metadata=replace(model.metadata, source=str(model_path)))
    return _attach_chains(model, chain_path) if chain_path and model.metadata.chains is None else model


def write_model(model: PottsModel, path: str | Path) -> None:
    """Write a Potts model, atomically and without loss of precision.

    Parameters
    ----------
    model : PottsModel
    path : str or Path
        The suffix selects the format: `.npz` for a NumPy archive, `.gz` for gzipped adabmDCA text, and any other for
        plain text. An existing file is replaced.
    """
    with open_atomically(path) as file:
        write_model_content(model, file, Path(path).suffix.lower())


def write_model_content(model: PottsModel, file: BinaryIO, suffix: str) -> None:
    """Write `model` to an open binary `file`, in the format that `suffix` selects."""
    if suffix == ".npz":
        write_npz(model, file)
        return
    from entropy_core.io.models.text import write_text_model

    if model.metadata.is_order_assumed:
        warnings.warn(f"The letter order {model.alphabet} is only assumed, but text stores it.", stacklevel=3)

    if suffix == ".gz":
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed_file:
            write_text_model(model, cast(BinaryIO, compressed_file))
    else:
        write_text_model(model, file)


def _select_reader(header: bytes) -> Callable[[_ModelFile], PottsModel]:
    for readers in (_BINARY_READERS, _TEXT_READERS):
        for pattern, reader in readers.items():
            if re.match(pattern, header):
                return reader
        reject_other_file(header)
    raise create_unknown_text_error()


def _assign_alphabet(model: PottsModel, letters: str | None, is_order_given: bool) -> PottsModel:
    """Give letters to the states of a file that has none, or compare `letters` with those that it stores."""
    has_no_letters = model.metadata.is_order_assumed or model.alphabet == GENERIC_LETTERS[: model.states]
    if has_no_letters and len(alphabet := letters or model.alphabet) == model.states:
        orders = tuple(order for order in _KNOWN_ORDERS if sorted(order) == sorted(alphabet))
        candidates = orders if model.metadata.is_order_assumed and not (letters and is_order_given) else ()
        metadata = replace(
            model.metadata, candidate_alphabets=candidates, is_order_assumed=bool(candidates) and not letters
        )
        return replace(model, alphabet=alphabet, metadata=metadata)
    # The stored alphabet lacks the gap if plmc ignored gaps.
    if letters and not any(is_same_alphabet(model.alphabet, expected) for expected in (letters, letters.strip(GAPS))):
        raise InputError(f"The model's alphabet is {model.alphabet}, not {letters}. Omit the alphabet.", "alphabet")
    return _assign_alphabet(model, None, False) if letters and has_no_letters else model


def _attach_chains(model: PottsModel, path: Path) -> PottsModel:
    chains = load_alignment(path, model)
    model = infer_letter_order(model, chains.initial_states)
    notes = (*model.metadata.notes, *chains.describe_rows("saved"))
    metadata = replace(model.metadata, chains=chains.recode(model.alphabet).initial_states, notes=notes)
    return replace(model, metadata=metadata)
