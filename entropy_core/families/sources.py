"""An alignment and its weights, from files or from objects."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError, attribute_errors, create_parameter_error
from entropy_core.families.neighbors import find_distinct_rows
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.io.alignments.detection import parse_alignment
from entropy_core.io.alignments.reading import read_alignment
from entropy_core.io.alignments.row_weights import read_weights
from entropy_core.potts.model import resolve_alphabet

TrainingSource: TypeAlias = str | Path | Alignment | np.ndarray | Iterable[str]
WeightsSource: TypeAlias = str | Path | ArrayLike | None


def load_weighted_alignment(source: TrainingSource, alphabet: str | None, weights: WeightsSource) -> Alignment:
    """Return the alignment, with `weights` in place of any that its file gives."""
    with attribute_errors("alignment"):
        alignment = _load_alignment(source, alphabet)
    if weights is None:
        return alignment
    with attribute_errors("weights"):
        return replace(alignment, weights=_assign_weights(_load_weights(weights), alignment))


def _load_alignment(source: TrainingSource, alphabet: str | None) -> Alignment:
    if isinstance(source, str | os.PathLike):
        return read_alignment(source, alphabet=alphabet)
    letters = None if alphabet in (None, "auto") else resolve_alphabet(alphabet)
    if isinstance(source, Alignment):
        if letters not in (None, source.alphabet):
            raise InputError(f"The alignment is encoded in {source.alphabet}, not {letters}. Omit the alphabet.")
        return source
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        if letters is None:
            raise InputError("An array of state indices needs the alphabet: protein, rna, dna or the letters.")
        if source.ndim != 2 or not source.size or source.min() < 0 or source.max() >= len(letters):
            raise InputError(f"The alignment must be an (n, L) array of states from 0 to {len(letters) - 1}.")
        return Alignment(np.ascontiguousarray(source, np.uint8), (), alphabet=letters)
    rows = list(source) if isinstance(source, Iterable) else [source]
    if not all(isinstance(row, str) for row in rows):
        raise InputError("The alignment must be a file, an Alignment, strings or an array of state indices.")
    return parse_alignment((line for index, row in enumerate(rows) for line in (f">{index}\n", f"{row}\n")), letters)


def _load_weights(source: str | Path | ArrayLike) -> np.ndarray:
    if isinstance(source, str | os.PathLike):
        return read_weights(source)
    weights = np.asarray(source)
    if weights.dtype.kind not in "iuf" or weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise create_parameter_error("weights", "must be a file, or a list of finite numbers of at least 0.")
    return weights.astype(float)


def _assign_weights(weights: np.ndarray, alignment: Alignment) -> np.ndarray:
    """As in adabmDCA, there is one weight for each row of the file, or for each distinct valid row."""
    row_count = len(alignment.states) + alignment.skipped
    if len(weights) == row_count:
        return weights
    distinct_indices = alignment.valid_indices[find_distinct_rows(alignment.states)[0]]
    if len(weights) != len(distinct_indices):
        raise InputError(
            f"There are {len(weights):,} weights, but the alignment has {row_count:,} sequences, of which "
            f"{len(distinct_indices):,} are distinct and valid. Give one weight for each."
        )
    return np.bincount(distinct_indices, weights, row_count)
