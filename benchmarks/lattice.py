"""Enumeration against a C program that only counts, exact sampling, and the θ path on polymers.

python benchmarks/lattice.py --shared DIRECTORY [--lengths 32 50]
python benchmarks/lattice.py --integrate exact|chains [--lengths 16 24 32] [--repeats 10]
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from timing import measure_process

from entropy_core import Polymer, enumerate_polymer
from entropy_core.lattice.options import REFERENCE_ENERGIES, SAMPLERS
from entropy_core.methods.theta.path import theta_path
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end


def measure_one_length(length):
    """Print the count and timings as JSON. Runs in a subprocess, to isolate the peak memory of this length."""
    for energy in REFERENCE_ENERGIES:  # compiles, or loads the compiled kernels
        len(enumerate_polymer(Polymer(12)).sample(10, energy, 1.0, 0).moves)
    start_time = time.perf_counter()
    ensemble = enumerate_polymer(Polymer(length))
    enumeration_seconds, sampling_seconds = time.perf_counter() - start_time, []
    for energy, temperature in product(REFERENCE_ENERGIES, (1.0, math.inf)):
        start_time = time.perf_counter()
        samples = ensemble.sample(10_000, energy, temperature, 0)
        assert len(samples.moves) == len(samples.coordinates)
        sampling_seconds.append(time.perf_counter() - start_time)
    print(json.dumps([ensemble.count, enumeration_seconds, max(sampling_seconds)]))


def compare_with_baseline(shared_directory, lengths):
    print("L    conformations  baseline s  time s  ratio  peak MB  slowest 10,000 samples s  of enumeration")
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "baseline")
        subprocess.run(
            ["cc", "-O3", "-march=native", shared_directory / "tools/chiral_baseline.c", "-o", program], check=True
        )
        for length in lengths:
            baseline, measurement = (
                measure_process([program, length, 4]),
                measure_process([sys.executable, __file__, "--one", length]),
            )
            count, seconds, sampling_seconds = json.loads(measurement.output)
            assert count == int(baseline.output)
            print(
                f"{length:<4} {count:>13,}  {baseline.seconds:>10.2f}  {seconds:>6.2f}  "
                f"{seconds / baseline.seconds:>5.2f}  {measurement.megabytes:>7.0f}  {sampling_seconds:>24.3f}  "
                f"{sampling_seconds / seconds:>14.3f}"
            )
        command = [Path(sys.executable).with_name("entropy-lab"), "lattice", "--length", 32, "--json"]
        for name in "first", "second":
            seconds = measure_process(command, {"NUMBA_CACHE_DIR": directory}).seconds
            print(f"The command at L = 32, {name} run: {seconds:.1f} s")


def measure_integration_error(sampler, lengths, repeats):
    print("L   energy     exact nats    bias  RMS error  std error  converged  seconds")
    for length in lengths:
        ensemble = enumerate_polymer(Polymer(length))
        for energy in REFERENCE_ENERGIES:
            exact, system = ensemble.thermodynamics(energy, 1.0).entropy, ensemble.system(energy, 1.0, sampler)
            results = [run_to_end(theta_path(system, Settings(seed=seed))).result for seed in range(repeats)]
            deviations, standard_errors = np.array(
                [(r.entropy - exact, r.entropy_error) for r in results if r.converged]
            ).T
            print(
                f"{length:<3} {energy:<10} {exact:>10.3f} {deviations.mean():>+7.3f} "
                f"{np.sqrt(np.mean(deviations**2)):>10.3f} "
                f"{standard_errors.mean():>10.3f} {len(standard_errors):>7}/{repeats} "
                f"{np.median([r.seconds for r in results]):>8.2f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--shared", type=Path, help="the directory that holds tools/chiral_baseline.c")
    task.add_argument("--integrate", choices=SAMPLERS, help="the θ path at T = 1, against the exact entropy")
    task.add_argument("--one", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--lengths", type=int, nargs="+")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.one:
        measure_one_length(arguments.one)
    elif arguments.integrate:
        measure_integration_error(arguments.integrate, arguments.lengths or [16, 24, 32], arguments.repeats)
    else:
        compare_with_baseline(arguments.shared, arguments.lengths or [32, 50])
