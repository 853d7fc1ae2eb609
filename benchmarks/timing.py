"""Wall time and peak memory of a subprocess, for all the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    status: int
    output: str


def measure_process(command: Sequence[object], env: Mapping[str, str] | None = None) -> Measurement:
    """Run `command` through a small intermediate process, since a child inherits its parent's peak memory."""
    arguments = [sys.executable, __file__, *map(str, command)]
    process = subprocess.run(arguments, capture_output=True, text=True, check=True, env={**os.environ, **(env or {})})
    seconds, megabytes, status = process.stderr.split()
    return Measurement(float(seconds), float(megabytes), int(status), process.stdout)


if __name__ == "__main__":
    start_time = time.perf_counter()
    process = subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    print(time.perf_counter() - start_time, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), file=sys.stderr)
