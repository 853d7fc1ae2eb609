"""A run's journal on disk: plain arrays in an .npz, versioned, replaced atomically and never pickled."""

import json
import logging
import time
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.atomic import open_atomically, require_writable_directory
from entropy_core.io.files import open_binary
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.segments import Segment

_VERSION = 2
_MIN_SAVE_INTERVAL = 1.0
_MAX_SAVE_TIME_FRACTION = 1 / 30


class Checkpoint(NamedTuple):
    identity: Mapping[str, object]
    """The fingerprints of the inputs, and the settings."""
    journal: tuple[Segment, ...] = ()
    migrated_states: np.ndarray | None = None
    """The chains of a version-1 file, whose work has no digest to verify. They serve as initial states."""


def write_checkpoint(path: str | Path, checkpoint: Checkpoint) -> None:
    identity, journal, migrated_states = checkpoint
    arrays = {
        f"{index}.{name}": value for index, segment in enumerate(journal) for name, value in segment._asdict().items()
    }
    if migrated_states is not None:
        arrays["migrated_states"] = migrated_states
    with open_atomically(path) as file:
        np.savez(file, checkpoint_version=_VERSION, identity=json.dumps(identity), segment_count=len(journal), **arrays)


def read_checkpoint(path: str | Path, identity: Mapping[str, object]) -> Checkpoint:
    """Read a checkpoint of any version, if it belongs to the run that `identity` describes."""
    with open_binary(path) as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                version = archive["checkpoint_version"].tolist()
                if version not in (1, _VERSION):
                    raise InputError(f"This checkpoint has format version {version}; the latest known is {_VERSION}.")
                require_same_run(json.loads(str(archive["identity"])), identity)
                if version == 1:
                    states = np.concatenate([archive[f"{index}.states"] for index in range(archive["legs"])])
                    return Checkpoint(identity, migrated_states=states)
                journal = tuple(_read_segment(archive, index) for index in range(archive["segment_count"]))
                return Checkpoint(identity, journal, archive.get("migrated_states"))
        except InputError:
            raise
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, TypeError):
            raise InputError("This is not a checkpoint, or it is truncated or damaged.") from None


def open_checkpoint(path: Path, identity: Mapping[str, object], resume: bool) -> Checkpoint:
    """Return the checkpoint to start from. One that is not resumed is kept, under a name that ends in .previous."""
    require_writable_directory(path.parent)
    if path.exists():
        if resume:
            return read_checkpoint(path, identity)
        path.replace(f"{path}.previous")
    return Checkpoint(identity)


def save_periodically(snapshots: Iterator[Snapshot], path: str | Path, checkpoint: Checkpoint) -> Running[None]:
    """Yield the same snapshots, and save their journal at intervals and whenever iteration stops before the result.

    A failed save is logged once and noted in the result. The run continues, and later saves are still attempted.
    """
    unsaved: tuple[Segment, ...] = ()
    next_save_time, failure_note = time.monotonic() + _MIN_SAVE_INTERVAL, ""

    def save_journal() -> bool:
        nonlocal failure_note
        try:
            write_checkpoint(path, checkpoint._replace(journal=unsaved))
        except OSError as error:
            if not failure_note:
                failure_note = f"The checkpoint {path} could not be written: {error.strerror}."
                logging.getLogger(__name__).warning("%s The run does not depend on it.", failure_note)
            return False
        return True

    try:
        for snapshot in snapshots:
            unsaved = () if snapshot.result else snapshot.journal
            if unsaved and (now := time.monotonic()) >= next_save_time:
                unsaved = () if save_journal() else unsaved
                next_save_time = now + max(_MIN_SAVE_INTERVAL, (time.monotonic() - now) / _MAX_SAVE_TIME_FRACTION)
            if failure_note and (result := snapshot.result):
                snapshot = replace(snapshot, result=replace(result, notes=(*result.notes, failure_note)))
            yield snapshot
    finally:
        if unsaved:
            save_journal()


def require_same_run(stored: Mapping[str, object], identity: Mapping[str, object]) -> None:
    if changed := [name for name in {**stored, **identity} if stored.get(name) != identity.get(name)]:
        differences = (f"{name} was {stored.get(name)}, and is {identity.get(name)}" for name in changed)
        raise InputError(f"This checkpoint is of another run: {'; '.join(differences)}.")


def _read_segment(archive: Mapping[str, np.ndarray], index: int) -> Segment:
    arrays = (archive[f"{index}.{name}"] for name in Segment._fields)
    return Segment._make(array if array.ndim else array.item() for array in arrays)
