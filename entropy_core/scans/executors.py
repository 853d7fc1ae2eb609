"""The executors of a scan's jobs: a thread of this process, the caller's executor, or a Dask cluster."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Event
from typing import Any, NamedTuple

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_core.sampling.results import EntropyResult
from entropy_core.scans.jobs import ScanJob

CONNECT_TIMEOUT_SECONDS = 10
_MAX_PENDING_JOBS = 1000


class WorkerPool(NamedTuple):
    submit_job: Callable[[ScanJob], Future[EntropyResult]]
    capacity: int
    """The maximum number of pending jobs."""


def open_worker_pool(executor: Executor | None, scheduler: str | None) -> AbstractContextManager[WorkerPool]:
    """Return a context manager for `executor`, the Dask cluster at `scheduler`, or else a local thread."""
    if executor is None:
        return _open_local_pool() if scheduler is None else _open_dask_pool(scheduler)
    if scheduler is not None:
        raise InputError("Specify either executor or scheduler, not both.")
    if not isinstance(executor, Executor):
        raise InputError(
            f"The executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For a Dask client, pass client.get_executor()."
        )
    return nullcontext(WorkerPool(lambda job: executor.submit(ScanJob.run, job), _MAX_PENDING_JOBS))


@contextmanager
def _open_local_pool() -> Iterator[WorkerPool]:
    """Run one job at a time, since each uses every core. A second is queued, so reading overlaps with sampling."""
    stop_event = Event()
    with ThreadPoolExecutor(1, thread_name_prefix="entropy-scan") as executor:
        try:
            yield WorkerPool(lambda job: executor.submit(job.run, stop_event), 2)
        finally:
            stop_event.set()


@contextmanager
def _open_dask_pool(address: str) -> Iterator[WorkerPool]:
    # Dask would substitute defaults for a missing host or port.
    if not isinstance(address, str) or not re.fullmatch(r"(\w+://)?([\w.-]+|\[[\w:.%]+\]):[0-9]{1,5}/?", address):
        raise InputError(f"The scheduler's address must look like tcp://HOST:PORT, not {format_excerpt(str(address))}.")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scan on a cluster needs Dask: pip install 'entropy-lab[dask]'.") from None

    class TimeoutClient(Client):
        def start(self, **options: Any) -> None:
            # Dask's timeout excludes the handshake, so a port that accepts but never responds would block forever.
            super().start(callback_timeout=CONNECT_TIMEOUT_SECONDS + 0.5, **options)

    try:
        client = TimeoutClient(address.removesuffix("/"), timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(f"No Dask scheduler responded at {address} within {CONNECT_TIMEOUT_SECONDS} s.") from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot connect to the Dask scheduler at {address}: {error}") from None

    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("The cluster at %s has no workers yet. The scan waits.", address)
        executor = client.get_executor(pure=False)

        def submit_job(job: ScanJob) -> Future[EntropyResult]:
            with warnings.catch_warnings():
                # Dask advises scattering the model, but scattered data is lost with the worker that holds it.
                warnings.filterwarnings("ignore", "Sending large graph")
                return executor.submit(ScanJob.run, job)

        yield WorkerPool(submit_job, _MAX_PENDING_JOBS)
