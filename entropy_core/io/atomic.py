"""Atomic file output, and the checks that precede it."""

import os
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from entropy_core.errors import InputError

_HEADER_BYTES = 4096
_REPLACE_RETRY_DELAYS = (0.05, 0.2, 0.75)


@contextmanager
def open_atomically(path: str | Path) -> Iterator[BinaryIO]:
    """Yield a temporary binary file that replaces `path` only if the block raises no exception."""
    path = Path(path)
    temporary_path = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with temporary_path.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace_with_retries(temporary_path, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def require_writable_directory(directory: str | Path) -> None:
    """Create `directory` if necessary, and verify that it is writable. Call this before a long computation."""
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"Cannot write to the directory {directory}: {error.strerror}.") from None


def require_replaceable(path: str | Path, prefix: str | re.Pattern[bytes]) -> None:
    """Raise `InputError` unless `path` is absent, or a writable file that is empty or starts with `prefix`."""
    path = Path(path)
    require_writable_directory(path.parent)
    if path.is_file():
        pattern = re.compile(re.escape(prefix.encode())) if isinstance(prefix, str) else prefix
        try:
            with path.open("r+b") as file:  # on Windows this fails while a spreadsheet has the file open
                header = file.read(max(_HEADER_BYTES, len(pattern.pattern)))
        except OSError as error:
            raise InputError(
                f"Cannot replace {path}: {error.strerror}. It may be read-only, or open in another program."
            ) from None
        if not header or pattern.match(header):
            return
    if path.exists():
        raise InputError(f"{path} exists, and is not an earlier output of this type. Move it, or choose another name.")


@contextmanager
def hold_lock(path: Path, conflict_message: str) -> Iterator[None]:
    """Hold an operating-system lock, which ends with its process. Raise `InputError` if it is held elsewhere."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(conflict_message) from None
    except (NotImplementedError, OSError):
        pass  # some network file systems have no locks, which must not prevent a run
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                path.unlink()
            lock.release()


def _replace_with_retries(source: Path, destination: Path) -> None:
    """Windows cannot replace an open file, and virus scanners and indexers open files briefly."""
    for delay in _REPLACE_RETRY_DELAYS:
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(delay)
    source.replace(destination)
