"""A fit's state after an epoch, on disk: plain arrays in an .npz, versioned, replaced atomically and never pickled."""

import hashlib
import json
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

import numpy as np

from entropy_core.families.settings import FitSettings
from entropy_core.families.training.results import EpochRecord, FitSnapshot, TrainingState
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.io.atomic import open_atomically
from entropy_core.io.checkpoints import open_archive, prepare_checkpoint_path, save_states_periodically
from entropy_core.potts.model import PottsModel

_VERSION = 2
_VERSION_1_SETTINGS = ("target", "reweighting", "seed")


def describe_fit_identity(alignment: Alignment, settings: FitSettings) -> dict[str, object]:
    """Return what a checkpoint must share with the fit that resumes it. What version 1 lacks is omitted if unset."""
    values = {name: value for name, value in vars(settings).items() if value or name in _VERSION_1_SETTINGS}
    del values["time_limit"]
    incomplete = alignment.incomplete_rows if settings.target is None else None
    arrays = {
        "alignment": alignment.states,
        "weights": alignment.weights,
        "incomplete rows": incomplete and incomplete.states,
    }
    digests = {
        name: hashlib.sha256(array.tobytes()).hexdigest()[:16] for name, array in arrays.items() if array is not None
    }
    return {**digests, "alphabet": alignment.alphabet, **values}


def open_fit_checkpoint(path: Path, identity: Mapping[str, object], name: str, resume: bool) -> TrainingState | None:
    """Return the state to start from, or None to start from the beginning."""
    if not prepare_checkpoint_path(path, resume):
        return None
    with open_archive(path, "fit_checkpoint_version", _VERSION, identity) as archive:
        if archive["fit_checkpoint_version"] == 1 and identity["target"] is None:
            return None  # its models were trained on rows that are now held out
        model, best_model = (
            PottsModel(archive[f"{role}.fields"], archive[f"{role}.couplings"], str(identity["alphabet"]), name)
            for role in ("model", "best_model")
        )
        history = tuple(EpochRecord(int(step), *rest) for step, *rest in archive["history"].tolist())
        chains = archive["chains"], archive["monitor_chains"]
        best_step_count = int(archive["best_step_count"])
        return TrainingState(model, float(archive["log_z"]), *chains, history, best_model, best_step_count)


def save_fit_periodically(
    snapshots: Iterator[FitSnapshot], path: Path, identity: Mapping[str, object]
) -> Generator[FitSnapshot, None, None]:
    """Yield the same snapshots, and save their state. The last is saved too, so that a failed fit can be resumed."""
    return save_states_periodically(
        snapshots, path, lambda snapshot: snapshot.state, lambda state: _write_state(path, identity, state)
    )


def _write_state(path: Path, identity: Mapping[str, object], state: TrainingState) -> None:
    arrays = state._asdict()
    for role in ("model", "best_model"):
        model = arrays.pop(role)
        arrays |= {f"{role}.fields": model.fields, f"{role}.couplings": model.couplings}
    with open_atomically(path) as file:
        np.savez(file, fit_checkpoint_version=_VERSION, identity=json.dumps(identity), **arrays)
