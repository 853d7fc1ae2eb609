"""A Potts model fitted to an alignment, from a file or objects: in one call, or as a stream of snapshots."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np

from entropy_core.errors import InputError
from entropy_core.families.training.checkpoints import open_fit_checkpoint, save_fit_periodically
from entropy_core.families.training.data import require_trainable
from entropy_core.families.training.results import FitResult
from entropy_core.families.training.run import Fitting, run_fit
from entropy_core.families.training.settings import TRAINING_SAMPLER, FitSettings
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.io.alignments.detection import parse_alignment
from entropy_core.io.alignments.reading import read_alignment
from entropy_core.io.files import strip_suffixes
from entropy_core.potts.model import resolve_alphabet
from entropy_core.potts.options import require_sampling
from entropy_core.provenance import Provenance, record_arrays, record_file
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

TrainingSource: TypeAlias = str | Path | Alignment | np.ndarray | Iterable[str]


def iterate_fit(
    alignment: TrainingSource,
    *,
    alphabet: str | None = None,
    target: float | None = None,
    reweighting: bool = True,
    time_limit: float = FitSettings.time_limit,
    seed: int = FitSettings.seed,
    device: str = "auto",
    checkpoint: str | Path | None = None,
    resume: bool = True,
) -> Fitting[None]:
    """Run `fit_model` as a generator, to watch or stop it.

    Parameters
    ----------
    alignment, alphabet, ...
        As in `fit_model`.

    Yields
    ------
    FitSnapshot
        The progress, after each gradient step. The last one has the `result`. To stop the fit, stop iterating.
    """
    require_sampling(1.0, TRAINING_SAMPLER, device)
    settings = FitSettings(target, reweighting, time_limit, seed)
    loaded = _load_alignment(alignment, alphabet)
    name = strip_suffixes(alignment) if isinstance(alignment, str | Path) else "fit"
    require_trainable(loaded.states, loaded.alphabet)
    identity = {
        "alignment": hashlib.sha256(loaded.states.tobytes()).hexdigest()[:16],
        "alphabet": loaded.alphabet,
        **{key: value for key, value in vars(settings).items() if key != "time_limit"},
    }
    state = open_fit_checkpoint(Path(checkpoint), identity, name, resume) if checkpoint else None
    record = record_file("alignment", alignment) or record_arrays("alignment", name, loaded.states)
    provenance = Provenance((record,), vars(settings))
    snapshots = (
        replace(
            snapshot, result=replace(snapshot.result, notes=snapshot.result.notes + loaded.notes, provenance=provenance)
        )
        if snapshot.result
        else snapshot
        for snapshot in run_fit(loaded.states, loaded.alphabet, name, settings, device, state)
    )
    return save_fit_periodically(snapshots, Path(checkpoint), identity) if checkpoint else snapshots


@copy_parameters(iterate_fit)
def fit_model(*args: Any, **kwargs: Any) -> FitResult:
    """Fit a dense Potts model to an alignment by Boltzmann learning, and verify it on fresh equilibrium chains.

    Parameters
    ----------
    alignment : path, Alignment, iterable of str, or array
        A file in any format of `read_alignment`, aligned sequences, or (n, L) state indices.
    alphabet : str, optional
        "protein", "rna", "dna" or the letters. It is detected unless `alignment` is an array.
    target : float, optional
        Train on all rows, and stop at this Pearson correlation of Cᵢⱼ, as adabmDCA does with 0.95. By default some
        clusters of rows are held out, and training stops when their likelihood stops improving.
    reweighting : bool
        Whether to drop duplicates and down-weight rows above 80% identity. Use False for independent samples.
    time_limit : float
        Seconds for this call, of which training may take 60%.
    seed : int
        The same seed gives the same model, unless the time limit intervenes.
    device : {"auto", "cpu", "cuda"}
        Where the sweeps run, as in `entropy`.
    checkpoint : path, optional
        A file to which the fit is saved as it goes.
    resume : bool
        Whether to continue from `checkpoint` if it exists. Otherwise it is renamed to end in ".previous".

    Returns
    -------
    FitResult
        With the best model found. If `converged` is false, its `verdict` says why.

    Raises
    ------
    InputError
        If a setting is invalid, or the alignment is unaligned, has an all-gap column, or is too small or too large.

    References
    ----------
    Tieleman (2008), and Geyer and Thompson (1992); see docs/fitting.md.
    """
    return cast(FitResult, run_to_end(iterate_fit(*args, **kwargs)).result)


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
