"""Scans and log-probabilities, from Python and from the command line.

python benchmarks/scans.py --shared DIRECTORY [--cases logp scan]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import measure_process

from entropy_core import entropy, example, log_probabilities, read_model, scan, write_model, write_result

COMMAND = Path(sys.executable).with_name("entropy-lab")


def measure_call(function, *arguments, **options):
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


def report_timings(name, python_seconds, *command_arguments):
    measurement = measure_process([COMMAND, *command_arguments])
    if measurement.status:
        sys.exit(f"{name}: exit status {measurement.status}")
    print(f"{name:44} Python {python_seconds:6.2f} s   command {measurement.seconds:6.2f} s")


def measure_logp(data_directory, directory):
    for family in ("RF00379", "PF00014"):
        model = read_model(params := data_directory / "models" / f"{family}.params.dat.gz")
        result_path, *_ = write_result(entropy(model, tolerance=1), directory)
        log_probabilities(model, [model.alphabet[1] * model.length], result_path)
        for count in (10, 100_000):
            letters = np.random.default_rng(0).choice(list(model.alphabet.encode()), (count, model.length))
            rows = (b">s%d\n%s\n" % (number, row.tobytes()) for number, row in enumerate(letters.astype(np.uint8)))
            (fasta := directory / "own.fasta").write_bytes(b"".join(rows))
            python_seconds = measure_call(log_probabilities, params, fasta, result_path)
            report_timings(
                f"logp, {family}, {count:,} sequences",
                python_seconds,
                "logp",
                "-p",
                params,
                "-s",
                fasta,
                "-r",
                result_path,
            )


def measure_scan(data_directory, directory):
    write_model(example("small").model, small_path := directory / "small.dat")
    scan(small_path)
    for params, count in ((small_path, 100), (data_directory / "models" / "PF00014.params.dat.gz", 5)):
        temperatures, name = np.linspace(1, 2, count), params.name.split(".")[0]
        for run_name in ("first run", "rerun"):
            python_seconds = measure_call(
                scan, params, temperature=temperatures, output=directory / "python", label=name
            )
            command_arguments = (
                "scan",
                params,
                "--temperature",
                f"1:2:{count}",
                "-o",
                directory / "command",
                "-l",
                name,
            )
            report_timings(f"scan, {name}, {count} temperatures, {run_name}", python_seconds, *command_arguments)


if __name__ == "__main__":
    cases = {"logp": measure_logp, "scan": measure_scan}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for case in arguments.cases:
            cases[case](arguments.shared, Path(temporary_directory))
