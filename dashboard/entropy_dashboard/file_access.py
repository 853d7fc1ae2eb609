"""Access control for files: the page may read only uploads, and files under the launch directory."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt

LAUNCH_DIRECTORY_VARIABLE = "ENTROPY_LAUNCH_DIRECTORY"
MAX_UPLOAD_BYTES = 2**30
_UPLOAD_PREFIX = "entropy-upload-"
_uploads: "WeakValueDictionary[Path, UploadedFile]" = WeakValueDictionary()


def get_launch_directory() -> Path:
    """Return the server's working directory or, in JupyterLab, the kernel's."""
    return Path(os.environ.get(LAUNCH_DIRECTORY_VARIABLE, ".")).resolve()


def is_accessible(path: Path, root: Path) -> bool:
    """Return whether `path` resolves to a regular file or directory under `root`."""
    resolved_path = Path(os.path.realpath(path))
    return resolved_path.is_relative_to(root) and (os.path.isfile(resolved_path) or os.path.isdir(resolved_path))  # noqa: PTH112, PTH113


def list_directory(directory: Path, root: Path) -> list[Path]:
    """List the accessible, non-hidden entries of `directory`, subdirectories first."""
    if not is_accessible(directory, root):
        raise InputError(f"{format_excerpt(directory.name)} is not under the launch directory.")
    try:
        paths = [path for path in directory.iterdir() if not path.name.startswith(".") and is_accessible(path, root)]
    except OSError as error:
        raise InputError(f"Cannot list {format_excerpt(directory.name)}: {error.strerror}.") from None
    return sorted(paths, key=lambda path: (not path.is_dir(), path.name.casefold()))


def remove_upload_directories(message: str) -> str:
    """Replace the temporary path of each upload in `message` by its file name."""
    return re.sub(re.escape(str(Path(tempfile.gettempdir(), _UPLOAD_PREFIX))) + r"\w+[/\\]", "", message)


def find_upload(path: Path | None) -> "UploadedFile | None":
    """Return the upload at `path`, if there is one. Keep the result for as long as the file is needed."""
    return _uploads.get(path) if path else None


def delete_uploads() -> None:
    for file in list(_uploads.values()):
        file.delete_file()


class UploadedFile:
    """A temporary file that is written in chunks. It is deleted once nothing refers to this object."""

    def __init__(self, name: str, size: int, sibling: "UploadedFile | None" = None) -> None:
        """The file shares the directory of `sibling`, and is deleted with it."""
        if not 0 <= size <= MAX_UPLOAD_BYTES:
            raise InputError(
                f"{format_excerpt(name)} is {size / 2**30:.2f} GiB, and the upload limit is "
                f"{MAX_UPLOAD_BYTES / 2**30:g} GiB. Gzip it, or move it under the launch directory and select it there."
            )
        if size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise InputError(f"There is not enough disk space for {format_excerpt(name)} in {tempfile.gettempdir()}.")
        self._sibling = sibling
        directory = sibling.path.parent if sibling else tempfile.mkdtemp(prefix=_UPLOAD_PREFIX)
        self._remove_directory: Callable[[], object] = (
            sibling._remove_directory if sibling else finalize(self, shutil.rmtree, directory, ignore_errors=True)
        )
        safe_name = re.sub(r"[\x00-\x1f/\\:]", "_", name).encode(errors="replace")[-200:].decode(errors="ignore")
        self.path: Path = Path(directory, safe_name if safe_name.strip(". ") else "upload")
        if self.path.exists():
            raise InputError(f"Two of the uploaded files are named {format_excerpt(self.path.name)}.")
        self.size, self.received_bytes = size, 0
        _uploads[self.path] = self

    def append_chunk(self, offset: int, chunk: bytes | memoryview) -> None:
        if offset != self.received_bytes or offset + len(chunk) > self.size:
            raise InputError(f"A chunk of {format_excerpt(self.path.name)} was lost in transfer. Upload it again.")
        with self.path.open("ab") as file:
            self.received_bytes += file.write(chunk)

    def delete_file(self) -> None:
        self._remove_directory()
