"""Speed and memory of the estimators: python benchmarks/nsb.py speed [--ndd PYTHON] [--shared DIRECTORY] | memory"""

import argparse
import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from timing import measure_process

from entropy_core import Polymer, Sample, auto_grouping, enumerate_polymer, nsb

NDD_SCRIPT = """
import sys, timeit, ndd, numpy
counts, k = numpy.load(sys.argv[1]), int(sys.argv[2])
call = lambda: ndd.entropy(counts, k=k, return_std=True)
print(*call(), min(timeit.repeat(call, number=10, repeat=10)) / 10)
"""
IN_MEMORY_SCRIPT = """
import sys, numpy as np, entropy_core as ec
labels = np.random.default_rng(0).integers(int(sys.argv[1]), size=10**7)
print(ec.estimate_all(ec.Sample.from_states(labels, labels % 30 / 1e3), 10**12, 1e3, [4]).best.entropy)
"""


def measure_milliseconds(call):
    return min(timeit.repeat(call, number=10, repeat=20)) * 100


def report_accuracy(shared):
    max_deviation, cases = 0, json.loads((shared / "reference/nsb.json").read_text())
    for case in cases:
        result = nsb(multiplicities={int(n): m for n, m in case["multiplicities"].items()}, k=int(case["K"]))
        for actual, expected in (result.entropy, case["mean_nats"]), (result.error, case["std_nats"]):
            max_deviation = max(max_deviation, abs(actual - expected) / max(expected, 1))
    print(f"Maximum deviation on {len(cases)} reference cases: {max_deviation:.1e}")


def report_speed(temporary_directory, ndd):
    rng = np.random.default_rng(0)
    k = 10**6
    zipf = 1 / np.arange(1, k + 1)
    for name, weights in ("uniform", np.ones(k)), ("Zipf", zipf):
        for size in 10**3, 10**6:
            counts = rng.multinomial(size, weights / weights.sum())
            counts = counts[counts > 0]
            line = f"{name}, N={size:.0e}, K=1e6: {measure_milliseconds(partial(nsb, counts, k)):.3f} ms"
            line += f" ({nsb(counts, k).format_value()})"
            if ndd:
                np.save(temporary_directory / "counts.npy", counts)
                ndd_run = measure_process([ndd, "-c", NDD_SCRIPT, temporary_directory / "counts.npy", k])
                if ndd_run.status:
                    line += "; ndd fails"
                else:
                    mean, error, seconds = map(float, ndd_run.output.split())
                    line += f"; ndd {1e3 * seconds:.3f} ms ({mean:.4f} ± {error:.4f})"
            print(line)
    for name, k in ("1e6", 10**6), ("1e14", 10**14), ("21^300", 21**300), ("21^30000", 21**30000):
        for scale in (1,) if k == 10**6 else (1, 10**6):
            call = partial(nsb, multiplicities={1: 900 * scale, 2: 35 * scale, 3: 10 * scale}, k=k)
            print(f"multiplicities, N={1000 * scale:.0e}, K={name}: {measure_milliseconds(call):.3f} ms")
    ensemble = enumerate_polymer(Polymer(32, box=4))
    drawn = [ensemble.sample(1220, "structure", 1, seed) for seed in range(5)]
    samples = [Sample.from_states(conformations.labels, conformations.energies) for conformations in drawn]
    search_milliseconds = max(
        measure_milliseconds(partial(auto_grouping, sample, ensemble.count)) for sample in samples
    )
    nsb_milliseconds = measure_milliseconds(partial(nsb, samples[0].counts, ensemble.count))
    ratio = search_milliseconds / nsb_milliseconds
    print(f"automatic M at N=1220, slowest of 5 samples: {search_milliseconds:.2f} ms, or {ratio:.0f} NSB calls")


def report_memory(temporary_directory):
    for state_count in 10**6, 10**12:
        run = measure_process([sys.executable, "-c", IN_MEMORY_SCRIPT, state_count])
        usage = f"{run.seconds:.1f} s, {run.megabytes:.0f} MB, {run.status=}"
        print(f"1e7 samples of {state_count:.0e} states, arrays: {usage}")
    for size in 10**4, 10**7:
        with (temporary_directory / "samples.csv").open("w") as file:
            file.write("state,energy\n")
            for seed in range(size // 10**4):
                labels = np.random.default_rng(seed).integers(size**2 // 100, size=10**4).tolist()
                file.writelines(f"{label:029d},{label % 30}\n" for label in labels)
        run = measure_process(
            [Path(sys.executable).with_name("entropy-lab"), "estimate", file.name, "-T", 1e6, "-k", "1e13"]
        )
        print(f"{size:.0e} samples, command line: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {run.status=}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument("--ndd", help="a Python interpreter with ndd installed")
    parser.add_argument("--shared", type=Path, help="the directory that contains reference/nsb.json")
    options = parser.parse_args()
    if options.shared:
        report_accuracy(options.shared)
    with tempfile.TemporaryDirectory() as temporary_directory:
        report_speed(Path(temporary_directory), options.ndd) if options.part == "speed" else report_memory(
            Path(temporary_directory)
        )
