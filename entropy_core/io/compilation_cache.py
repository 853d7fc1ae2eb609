"""A directory for numba's cache where it has none, as in a container with a read-only package and home."""

import os
import sys
from pathlib import Path


def ensure_cache_directory() -> None:
    """Set NUMBA_CACHE_DIR if numba can write to none of its usual directories. It would refuse `cache=True`."""
    if os.name != "posix" or any(map(_is_writable, _list_default_directories())):
        return
    os.environ["NUMBA_CACHE_DIR"] = str(_create_private_directory())
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()


def _list_default_directories() -> list[Path]:
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises if the user has no home)
    is_macos = sys.platform == "darwin"
    user_cache = f"{home}/Library/Caches" if is_macos else os.environ.get("XDG_CACHE_HOME", f"{home}/.cache")
    directories = [
        os.environ.get("NUMBA_CACHE_DIR"),
        Path(__file__).with_name("__pycache__"),
        Path(user_cache, "numba"),
    ]
    return [Path(directory) for directory in directories if directory]


def _is_writable(directory: Path) -> bool:
    """Return whether `directory` is writable, or can be created."""
    existing_path = next(path for path in (directory, *directory.parents) if os.access(path, os.F_OK))
    return existing_path.is_dir() and os.access(existing_path, os.W_OK | os.X_OK)


def _create_private_directory() -> Path:
    """Return a temporary directory that only this user can write, since the cache holds code that is executed."""
    import atexit
    import shutil
    import stat
    import tempfile

    directory = Path(tempfile.gettempdir(), f"entropy-lab-numba-{os.geteuid()}")
    try:
        directory.mkdir(mode=0o700)
    except FileExistsError:
        status = directory.lstat()
        if status.st_uid != os.geteuid() or status.st_mode != stat.S_IFDIR | 0o700:
            directory = Path(tempfile.mkdtemp(prefix="entropy-lab-numba-"))
            atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory
