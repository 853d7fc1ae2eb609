"""One thread pool for all `nogil` kernels. Numba's own `parallel=True` aborts when two callers overlap."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import numba

Item = TypeVar("Item")
Value = TypeVar("Value")


def get_thread_count() -> int:
    """Return the cores that this process may use, within its CPU quota, unless NUMBA_NUM_THREADS says otherwise."""
    thread_count = int(numba.config.NUMBA_NUM_THREADS)
    return thread_count if "NUMBA_NUM_THREADS" in os.environ else math.ceil(min(thread_count, read_cpu_quota()))


@cache
def read_cpu_quota(root: Path = Path("/")) -> float:
    """Return the tightest quota, in cores, of this process's Linux control groups and their ancestors, or infinity."""
    mount, group_paths, quota = root / "sys/fs/cgroup", [Path()], math.inf
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group_paths += Path(name.lstrip("/"), "cpu.max").parents
    for path in group_paths:
        version_1_files = [mount / "cpu" / path / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([mount / path / "cpu.max"], version_1_files):
            with suppress(OSError, ValueError):  # an unlimited group has "max" or −1
                runtime, period = (int(token) for file in files for token in file.read_text().split())
                quota = min(quota, runtime / period) if min(runtime, period) > 0 else quota
    return quota


@cache
def _get_pool(threads: int, _process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="entropy-kernel")


def map_in_threads(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Return the results in order. `function` must not itself call this."""
    if len(items := list(items)) == 1 or get_thread_count() == 1:  # waking a thread can take longer than the work
        return list(map(function, items))
    return list(_get_pool(get_thread_count(), os.getpid()).map(function, items))


def map_in_batches(function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Value]]:
    """Like `map_in_threads`, but yield the results of one item for each thread at a time, so that a caller can stop."""
    for start in range(0, len(items), get_thread_count()):
        yield map_in_threads(function, items[start : start + get_thread_count()])
