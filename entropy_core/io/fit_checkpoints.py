"""A fit's state after an epoch, on disk: plain arrays in an .npz, versioned, replaced atomically and never pickled."""

import json
import time
import zipfile
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.atomic import open_atomically, require_writable_directory
from entropy_core.io.checkpoints import require_same_run
from entropy_core.io.files import open_binary
from entropy_core.potts.model import PottsModel
from entropy_core.potts.training.results import EpochRecord, FitSnapshot, TrainingState

_VERSION = 1
_MAX_SAVE_TIME_FRACTION = 1 / 30


def open_fit_checkpoint(path: Path, identity: Mapping[str, object], name: str, resume: bool) -> TrainingState | None:
    """Return the state to start from. A checkpoint that is not resumed is kept, under a name that ends in .previous."""
    require_writable_directory(path.parent)
    if path.exists() and not resume:
        path.replace(f"{path}.previous")
    if not path.exists():
        return None
    with open_binary(path) as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                if (version := archive["fit_checkpoint_version"].tolist()) != _VERSION:
                    raise InputError(f"This checkpoint has format version {version}; the latest known is {_VERSION}.")
                require_same_run(json.loads(str(archive["identity"])), identity)
                model, best_model = (
                    PottsModel(archive[f"{role}.fields"], archive[f"{role}.couplings"], str(identity["alphabet"]), name)
                    for role in ("model", "best_model")
                )
                history = tuple(EpochRecord(int(step), *rest) for step, *rest in archive["history"].tolist())
                chains = archive["chains"], archive["monitor_chains"]
                best_step_count = int(archive["best_step_count"])
                return TrainingState(model, float(archive["log_z"]), *chains, history, best_model, best_step_count)
        except InputError:
            raise
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, TypeError):
            raise InputError("This is not the checkpoint of a fit, or it is truncated or damaged.") from None


def save_fit_periodically(
    snapshots: Iterator[FitSnapshot], path: Path, identity: Mapping[str, object]
) -> Generator[FitSnapshot, None, None]:
    """Yield the same snapshots, and save their state at intervals and when iteration stops."""
    latest = saved = None
    next_save_time = time.monotonic()
    try:
        for snapshot in snapshots:
            latest = snapshot.state
            if latest and latest is not saved and (now := time.monotonic()) >= next_save_time:
                _write_state(path, identity, saved := latest)
                next_save_time = now + (time.monotonic() - now) / _MAX_SAVE_TIME_FRACTION
            yield snapshot
    finally:
        if latest and latest is not saved:
            _write_state(path, identity, latest)


def _write_state(path: Path, identity: Mapping[str, object], state: TrainingState) -> None:
    arrays = state._asdict()
    for role in ("model", "best_model"):
        model = arrays.pop(role)
        arrays |= {f"{role}.fields": model.fields, f"{role}.couplings": model.couplings}
    with open_atomically(path) as file:
        np.savez(file, fit_checkpoint_version=_VERSION, identity=json.dumps(identity), **arrays)
