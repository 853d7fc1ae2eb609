"""The guard through which every command writes, so that no run destroys an input, an edit or a better result.

The checksums of the files that it writes are stored beside them, in `.NAME.checksums`.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from io import BufferedReader
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self, TypeAlias, cast

from entropy_core.errors import InputError
from entropy_core.io.atomic import open_atomically, require_writable_directory
from entropy_core.io.locks import lock_file
from entropy_core.io.output_layouts import LayoutMatcher, is_unconverged_report

FAILED_RUN_TAG = "not_converged"
OutputWriter: TypeAlias = Callable[[dict[Path, BinaryIO]], object]
"""Writes the content of each open file. The keys are the final paths, in the order of `OutputFiles.matchers`."""


def _insert_tag(path: Path, tag: str) -> Path:
    return path.with_name(f"{path.stem}.{tag}{path.suffix}")


@dataclass(frozen=True)
class OutputFiles:
    """The files of one result, which are in one directory and are replaced together."""

    kind: str
    """What they hold, such as "a sample of sequences". It is stored with the checksums, and named in messages."""
    matchers: Mapping[Path, LayoutMatcher]
    """For each path, the test that a file must pass if no checksum of this `kind` is stored for it."""
    add_tag: Callable[[Path, str], Path] = _insert_tag
    """Returns the path to use when a file must not be replaced."""


class _Record(NamedTuple):
    name: str
    sha256: str
    kind: str
    completeness: float


class OutputGuard:
    """Checks output files before a run, locks them within a `with` block, and writes them.

    Raises `InputError` if one of `files` is among `inputs`, which are paths, or is foreign or edited.
    """

    def __init__(self, files: OutputFiles, inputs: Iterable[str | Path] = ()) -> None:
        self._files, self._inputs, self._locks = files, tuple(inputs), ExitStack()
        self._paths = list(files.matchers)
        require_writable_directory(self._paths[0].parent)
        self._initial_records = self._inspect_files(self._paths)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for path in self._paths:
                stack.enter_context(lock_file(path))
            self._locks = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._locks.close()

    def write(self, content: bytes | OutputWriter, completeness: float = 1) -> list[Path]:
        """Write the files, and return their paths. None is replaced until all are written.

        `completeness` is the fraction of the result's values that are confirmed: 0 for a failed run. If the earlier
        result is more complete, or a file changed during the run or cannot be replaced, tagged paths are used instead.
        """
        try:
            records = self._inspect_replaceable_files(self._paths, completeness)
            if changed := [record.name for record in records if record not in self._initial_records]:
                raise InputError(f"{self._paths[0].with_name(changed[0])} was written by another run during this one.")
            self._initial_records = self._write_files(self._paths, records, content, completeness)
            return self._paths
        except (InputError, PermissionError) as error:
            paths, records = next(self._iterate_alternative_paths(completeness))
            self._write_files(paths, records, content, completeness)
            logging.getLogger(__name__).warning("This result was saved as %s instead: %s", paths[0], error)
            return paths

    def _iterate_alternative_paths(self, completeness: float) -> Iterator[tuple[list[Path], list[_Record]]]:
        """Yield the paths for failed runs, if applicable, and then unused numbered paths, each with its records."""
        prefix = f"{FAILED_RUN_TAG}." if completeness < 1 else ""
        if prefix:
            paths = [self._files.add_tag(path, FAILED_RUN_TAG) for path in self._paths]
            with suppress(InputError):
                yield paths, self._inspect_replaceable_files(paths, completeness)
        for number in count(2):
            paths = [self._files.add_tag(path, f"{prefix}{number}") for path in self._paths]
            if not any(map(os.path.lexists, paths)):
                yield paths, []

    def _inspect_replaceable_files(self, paths: list[Path], completeness: float) -> list[_Record]:
        records = self._inspect_files(paths)
        if records and min(record.completeness for record in records) > completeness:
            raise InputError(f"{paths[0]} holds an earlier result with more confirmed values.")
        return records

    def _inspect_files(self, paths: list[Path]) -> list[_Record]:
        """Return the record of each existing file. Raise `InputError` if one must not be replaced."""
        require_distinct_files(paths, self._inputs)
        stored_records, records = _read_records(paths[0]), []
        for path, matches_layout in zip(paths, self._files.matchers.values(), strict=True):
            if not (digest := _compute_existing_digest(path)):
                continue
            candidates = [record for record in stored_records if record.name == path.name]
            record = next((record for record in candidates if record.sha256 == digest), None)
            if candidates and not record:
                raise InputError(f"{path} has changed since Entropy Lab wrote it. Move it, or choose another name.")
            if not (record and record.kind == self._files.kind) and not matches_layout(path):
                content = record.kind if record else "something else, or has been edited"
                raise InputError(
                    f"{path} exists, and is not an earlier output of this type: it holds {content}. "
                    "Move it, or choose another name or label."
                )
            records.append(record or _Record(path.name, digest, "", 0 if is_unconverged_report(path) else 1))
        return records

    def _write_files(
        self, paths: list[Path], replaced_records: list[_Record], content: bytes | OutputWriter, completeness: float
    ) -> list[_Record]:
        with ExitStack() as stack:
            files = {path: stack.enter_context(open_atomically(path)) for path in paths}
            if isinstance(content, bytes):
                files[paths[0]].write(content)
            else:
                content(files)
            records = [
                _Record(path.name, compute_digest(file), self._files.kind, float(completeness))
                for path, file in files.items()
            ]
            # Both generations are stored before any file is replaced, so that no interruption resembles an edit.
            with suppress(OSError), open_atomically(_get_record_path(paths[0])) as file:
                file.write(json.dumps([record._asdict() for record in records + replaced_records], indent=1).encode())
        return records


def require_distinct_files(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Raise `InputError` if one of `outputs` is one of `inputs`, under any name or link."""
    for output in outputs:
        for source in inputs:
            try:
                is_same_file = output.samefile(source)
            except (OSError, ValueError):  # one of them does not exist, or `source` is a sequence
                continue
            if is_same_file:
                raise InputError(f"The output {output} would replace the input {source}. Choose another output.")


def compute_digest(file: BinaryIO) -> str:
    """Return the SHA-256 digest of the whole of an open file."""
    file.seek(0)
    return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()


def _compute_existing_digest(path: Path) -> str | None:
    """Return None if `path` is absent or empty. Raise `InputError` unless it is a writable, regular file."""
    if not path.exists():
        return None
    if not path.is_file():
        raise InputError(f"Cannot replace {path}: it is not a regular file.")
    try:
        with path.open("r+b") as file:  # on Windows this fails while a spreadsheet has the file open
            return compute_digest(file) if file.peek(1) else None
    except OSError as error:
        raise InputError(
            f"Cannot replace {path}: {error.strerror}. It may be read-only, or open in another program."
        ) from None


def _get_record_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.checksums")


def _read_records(path: Path) -> list[_Record]:
    try:
        return [_Record(**values) for values in json.loads(_get_record_path(path).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
