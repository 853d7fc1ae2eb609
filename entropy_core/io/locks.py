"""Operating-system locks on output files. They end with their process, so a killed job blocks no later run."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from entropy_core.errors import InputError


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Hold the lock of `path`, if its file system has locks. Raise `InputError` if another run holds it."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
    try:
        _require_lock_support(path.parent)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it, or choose another name.") from None
    except OSError:
        pass  # `OutputGuard.write` still detects the files of a concurrent run
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()


def _require_lock_support(directory: Path) -> None:
    """Raise `OSError` if `flock` fails. filelock would report a timeout, or use a marker file that outlives a kill."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.NamedTemporaryFile(dir=directory, prefix=".") as file:
            fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
