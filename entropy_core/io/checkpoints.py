"""Checkpoints, such as a run's journal: plain arrays in an .npz, versioned, replaced atomically and never pickled."""

import json
import logging
import time
import zipfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.atomic import open_atomically, require_writable_directory
from entropy_core.io.files import open_binary
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.segments import Segment

_VERSION = 2
_MIN_SAVE_INTERVAL = 1.0
_MAX_SAVE_TIME_FRACTION = 1 / 30

SnapshotType = TypeVar("SnapshotType", bound=Any)
"""A dataclass with a `result`, which is None or a dataclass with `notes`."""
StateType = TypeVar("StateType")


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
    with open_archive(path, "checkpoint_version", _VERSION, identity) as archive:
        if archive["checkpoint_version"] == 1:
            states = np.concatenate([archive[f"{index}.states"] for index in range(archive["legs"])])
            return Checkpoint(identity, migrated_states=states)
        journal = tuple(_read_segment(archive, index) for index in range(archive["segment_count"]))
        return Checkpoint(identity, journal, archive.get("migrated_states"))


def open_checkpoint(path: Path, identity: Mapping[str, object], resume: bool) -> Checkpoint:
    """Return the checkpoint to start from."""
    return read_checkpoint(path, identity) if prepare_checkpoint_path(path, resume) else Checkpoint(identity)


def save_periodically(snapshots: Iterator[Snapshot], path: str | Path, checkpoint: Checkpoint) -> Running[None]:
    """Yield the same snapshots, and save their journal until there is a result."""
    return save_states_periodically(
        snapshots,
        path,
        lambda snapshot: None if snapshot.result else snapshot.journal,
        lambda journal: write_checkpoint(path, checkpoint._replace(journal=journal)),
    )


def prepare_checkpoint_path(path: Path, resume: bool) -> bool:
    """Return whether there is a checkpoint to resume. One that is not resumed is renamed to end in .previous."""
    require_writable_directory(path.parent)
    if path.exists() and not resume:
        path.replace(f"{path}.previous")
    return path.exists()


@contextmanager
def open_archive(
    path: str | Path, version_key: str, latest_version: int, identity: Mapping[str, object]
) -> Iterator[Any]:
    """Yield the arrays of a checkpoint of `identity`. A missing or malformed one raises `InputError` in the block."""
    with open_binary(path) as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                if (version := archive[version_key].tolist()) not in range(1, latest_version + 1):
                    raise InputError(
                        f"This checkpoint has format version {version}; the latest known is {latest_version}."
                    )
                _require_same_run(json.loads(str(archive["identity"])), identity)
                yield archive
        except InputError:
            raise
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, TypeError):
            raise InputError("This is not a checkpoint of this kind of run, or it is truncated or damaged.") from None


def save_states_periodically(
    snapshots: Iterator[SnapshotType],
    path: str | Path,
    get_state: Callable[[SnapshotType], StateType | None],
    write_state: Callable[[StateType], None],
) -> Generator[SnapshotType, None, None]:
    """Yield the same snapshots, and save their state, if any: at intervals, with the result, and when iteration stops.

    A failed save is logged once and noted in the result. The run continues, and later saves are still attempted.
    """
    state: StateType | None = None
    saved_state: StateType | None = None
    next_save_time, failure_note = time.monotonic() + _MIN_SAVE_INTERVAL, ""

    def save_state() -> None:
        nonlocal saved_state, failure_note
        try:
            if state and state is not saved_state:
                write_state(state)
                saved_state = state
        except OSError as error:
            if not failure_note:
                failure_note = f"The checkpoint {path} could not be written: {error.strerror}."
                logging.getLogger(__name__).warning("%s The run does not depend on it.", failure_note)

    try:
        for snapshot in snapshots:
            state, result, now = get_state(snapshot), snapshot.result, time.monotonic()
            if result or now >= next_save_time:
                save_state()
                next_save_time = now + max(_MIN_SAVE_INTERVAL, (time.monotonic() - now) / _MAX_SAVE_TIME_FRACTION)
            if failure_note and result:
                snapshot = replace(snapshot, result=replace(result, notes=(*result.notes, failure_note)))
            yield snapshot
    finally:
        save_state()


def _require_same_run(stored: Mapping[str, object], identity: Mapping[str, object]) -> None:
    if changed := [name for name in {**stored, **identity} if stored.get(name) != identity.get(name)]:
        differences = (f"{name} was {stored.get(name)}, and is {identity.get(name)}" for name in changed)
        raise InputError(f"This checkpoint is of another run: {'; '.join(differences)}.")


def _read_segment(archive: Mapping[str, np.ndarray], index: int) -> Segment:
    arrays = (archive[f"{index}.{name}"] for name in Segment._fields)
    return Segment._make(array if array.ndim else array.item() for array in arrays)
