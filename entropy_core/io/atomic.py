"""Atomic file output."""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from entropy_core.errors import InputError

_REPLACE_RETRY_DELAYS = (0.05, 0.2, 0.75)


@contextmanager
def open_atomically(path: str | Path) -> Iterator[BinaryIO]:
    """Yield a temporary binary file that replaces `path` only if the block raises no exception."""
    path = Path(path)
    temporary_path = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with temporary_path.open("x+b") as file:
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


def _replace_with_retries(source: Path, destination: Path) -> None:
    """Windows cannot replace an open file, and virus scanners and indexers open files briefly."""
    for delay in _REPLACE_RETRY_DELAYS:
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(delay)
    source.replace(destination)
