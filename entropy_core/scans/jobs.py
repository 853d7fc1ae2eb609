"""One job of a scan: its inputs, its outcome, and the cache of its result."""

import hashlib
import json
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import Event
from typing import NamedTuple

from entropy_core.api import entropy_run
from entropy_core.errors import InputError
from entropy_core.inputs.loading import RunInputs
from entropy_core.io.atomic import open_atomically
from entropy_core.io.results.entropy_layout import format_result_files
from entropy_core.io.results.storage import read_result
from entropy_core.sampling.results import EntropyResult
from entropy_core.scans.plan import JobOptions

_ALGORITHM_SOURCES = ("api.py", "inference/**/*.py", "sampling/**/*.py", "methods/**/*.py", "potts/**/*.py")


@dataclass(frozen=True, eq=False)
class ScanJob:
    """One entropy run. It holds arrays and no paths, so a worker needs no access to the client's files."""

    inputs: RunInputs
    options: JobOptions
    device: str = "auto"

    def run(self, stop_event: Event | None = None) -> EntropyResult:
        """Return the result without its samples. Raise `CancelledError` if `stop_event` is set first."""
        inputs = self.inputs
        run = entropy_run(inputs.model, inputs.target, **inputs.sequence_arguments, device=self.device, **self.options)
        for snapshot in run:
            if result := snapshot.result:
                # The run received objects, and so does not know the files.
                return replace(
                    result, draws=None, provenance=replace(result.provenance, inputs=inputs.provenance.inputs)
                )
            if stop_event and stop_event.is_set():
                break
        raise CancelledError


class JobOutcome(NamedTuple):
    """The outcome of one job, which becomes one row of the scan's table.

    Attributes
    ----------
    row_index : int
        The job's index in the table.
    model : str
        The model's name.
    options : dict
        The temperature, method, sampler and settings.
    result : EntropyResult or None
        None if the job raised an exception.
    exception : BaseException or None
        The exception that the job raised.
    result_file : Path or None
        The cache file of the result, if the scan has an output directory.
    is_cached : bool
        Whether the result was read from that file instead of being computed.
    """

    row_index: int
    model: str
    options: JobOptions
    result: EntropyResult | None = None
    exception: BaseException | None = None
    result_file: Path | None = None
    is_cached: bool = False

    @property
    def status(self) -> str:
        """One of "converged", "not converged", "bad input" and "failed"."""
        if self.result:
            return "converged" if self.result.converged else "not converged"
        return "bad input" if isinstance(self.exception, InputError) else "failed"

    @property
    def verdict(self) -> str:
        """The result's verdict, or a description of the exception."""
        if self.result:
            return self.result.verdict
        if isinstance(self.exception, InputError):
            return str(self.exception)
        if isinstance(self.exception, CancelledError):
            return "The job was cancelled, as happens when a cluster shuts down or its scheduler is lost."
        return f"{type(self.exception).__name__}: {self.exception}".removesuffix(": ")


def compute_cache_file_name(fingerprints: dict[str, str], options: JobOptions) -> str:
    """Return a hash of the algorithms' source, the inputs' contents and `options`, as a JSON file name."""
    cache_key = json.dumps([compute_source_digest(Path(__file__).parents[1]), fingerprints, options], sort_keys=True)
    return f"{hashlib.sha256(cache_key.encode()).hexdigest()[:24]}.json"


def read_cached_result(path: Path | None) -> EntropyResult | None:
    """Return the result at `path`, or None if `path` is None, missing or corrupt."""
    with suppress(InputError):
        return read_result(path) if path else None
    return None


def write_cached_result(result: EntropyResult, path: Path) -> None:
    with open_atomically(path) as file:
        file.write(format_result_files(result, path.stem)[path.name].encode())


@cache
def compute_source_digest(package_directory: Path) -> str:
    """Hash the code that determines a result. A version number would miss changes between releases."""
    paths = sorted(path for pattern in _ALGORITHM_SOURCES for path in package_directory.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
