"""Opening of plain or gzipped input files. Every failure becomes an `InputError` that names the file."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, cast

from entropy_core.errors import InputError


@contextmanager
def open_binary(path: str | Path, is_named: bool = True) -> Iterator[io.BufferedReader]:
    """Yield the file's bytes, decompressed if gzipped. If `is_named`, `path` prefixes the block's `InputError`."""
    try:
        with Path(path).open("rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                with gzip.GzipFile(fileobj=file) as decompressed_file:
                    yield cast(io.BufferedReader, decompressed_file)
            else:
                yield file
    except InputError as error:
        raise error.add_location(str(path), path) if is_named else error from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: The gzip stream is truncated or corrupt.", path=path) from None
    except MemoryError as error:
        raise InputError(f"{path}: There is not enough memory to read it. {error}".strip(), path=path) from None
    except FileNotFoundError:
        raise InputError(f"The file {path} does not exist.", path=path) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.", path=path) from None


@contextmanager
def open_text(path: str | Path) -> Iterator[TextIO]:
    """Like `open_binary`, but yield UTF-8 text with universal newlines. Invalid bytes become U+FFFD."""
    with open_binary(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as text:
        yield text


def strip_suffixes(path: str | Path) -> str:
    """Return the file name without the suffixes that start with a letter: `fit_0.01` for `a/fit_0.01.dat.gz`."""
    name = Path(Path(path).name)
    while name.suffix[1:2].isalpha():
        name = Path(name.stem)
    return str(name)


def format_excerpt(text: str) -> str:
    """Return `text` quoted, escaped and truncated to 60 characters, for use in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
