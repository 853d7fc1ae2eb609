"""Coverage and speed of the entropy from torsion angles.

python benchmarks/angles.py coverage | hidden [--repeats 100] [--processes 2] [--cases TEXT] | speed

coverage uses chains of coupled rotamers, and hidden uses distributions with nonlinear dependence.
"""

import argparse
import math
import resource
import subprocess
import sys
import tempfile
import time
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from hidden_couplings import DISTRIBUTIONS
from rotamer_chains import RotamerChain

from entropy_core.estimators.angles.estimate import estimate_angle_entropy
from entropy_core.estimators.angles.frames import AngleFrames

# Each case has the number of angles and of frames, the options of the chain, and those of the trajectory.
CASES = {
    "5 angles, 300 frames": (5, 300, {}, {}),
    "5 angles, 20,000 frames": (5, 20_000, {}, {}),
    "10 angles, 2,000 frames": (10, 2000, {}, {}),
    "10 angles, 50,000 frames": (10, 50_000, {}, {}),
    "20 angles, 1,000 frames, strong coupling": (20, 1000, {"coupling": 2.5}, {}),
    "20 angles, 5,000 frames": (20, 5000, {}, {}),
    "20 angles, 50,000 frames": (20, 50_000, {}, {}),
    "5 angles, 50,000 frames, τ = 20": (5, 50_000, {}, {"correlation_time": 20}),
    "5 angles, 20,000 frames, τ = 200": (5, 20_000, {}, {"correlation_time": 200}),
    "12 angles, 50,000 frames, τ = 10": (12, 50_000, {}, {"correlation_time": 10}),
    "12 angles, 50,000 frames, τ = 5, joint jumps": (12, 50_000, {}, {"correlation_time": 5, "has_joint_jumps": True}),
    "10 angles, 20,000 frames, κ ≈ 8": (10, 20_000, {"concentration": 7}, {}),
    "10 angles, 20,000 frames, κ ≈ 2": (10, 20_000, {"concentration": 2}, {}),
    "10 angles, 20,000 frames, κ ≈ 0.8": (10, 20_000, {"concentration": 0.7}, {}),
    "10 angles, 5,000 frames, correlated within wells": (10, 5000, {"correlation": 0.6}, {}),
    "8 angles, 20,000 frames, second neighbours": (8, 20_000, {"order": 2}, {}),
    "14 angles, 2,000 frames, second neighbours": (14, 2000, {"order": 2}, {}),
}
HIDDEN_FRAME_COUNT = 10_000


@cache
def get_chain(name):
    angle_count, _, chain_options, _ = CASES[name]
    chain = RotamerChain(angle_count, **chain_options, seed=list(CASES).index(name))
    return chain, chain.compute_entropy()


def draw_case(name, seed):
    """Return angles in radians, and their entropy."""
    if name in DISTRIBUTIONS:
        return DISTRIBUTIONS[name](HIDDEN_FRAME_COUNT, np.random.default_rng(seed))
    (chain, exact), (_, frame_count, _, trajectory_options) = get_chain(name), CASES[name]
    return chain.draw_angles(frame_count, seed, **trajectory_options), exact


def run_repeat(job):
    angles, exact = draw_case(*job)
    result = estimate_angle_entropy(AngleFrames.from_array((np.degrees(angles) % 360).round(2), "degrees"))
    return {
        "case": job[0],
        "reported": result.reliable,
        "deviation": result.entropy - exact if result.reliable else math.nan,
        "error": result.error if result.reliable else math.nan,
        "bound_excess": math.nan if result.upper_bound is None else result.upper_bound - exact,
        "in_interval": float(result.interval.lower <= exact <= result.interval.upper) if result.interval else math.nan,
        "independent_frames": result.independent_frames,
    }


def print_coverage(names, repeat_count, process_count, timeout):
    deadline, rows = time.monotonic() + timeout, []
    # The workers inherit the exact entropies and the compiled kernels.
    for name in names:
        draw_case(name, 0)
    run_repeat((next(iter(CASES)), 0))
    with get_context("fork").Pool(process_count) as pool:
        for row in pool.imap_unordered(run_repeat, [(name, seed) for seed in range(repeat_count) for name in names]):
            rows.append(row)
            if time.monotonic() > deadline:
                break
    table = pd.DataFrame(rows)
    print(f"At least {table.groupby('case').size().min()} repeats of each case.")
    print(f"{table.in_interval.sum():.0f} of {table.in_interval.count()} intervals hold the entropy.")
    print(f"{(table.bound_excess > 0).sum()} of {table.bound_excess.count()} upper bounds hold.\n")
    print("| Case | Independent frames | Reported | Bias | Stated error | Coverage | Largest z | Bound's excess |")
    print("|---" * 8 + "|")
    for name in names:
        case = table[table.case == name]
        reported = case[case.reported]
        z_scores = reported.deviation.abs() / reported.error
        cells = [
            f"{case.independent_frames.median():,.0f}",
            f"{case.reported.mean():.0%}",
            f"{reported.deviation.mean():+.3f}",
            f"{reported.error.median():.3f}",
            f"{(z_scores <= 1.96).mean():.0%}",
            f"{z_scores.max():.1f}",
            f"{case[~case.reported].bound_excess.median():.2f}",
        ]
        print("|", " | ".join([name, *("–" if "nan" in cell else cell for cell in cells)]), "|")


def print_speed(frame_count=10**6, chunk_size=50_000):
    chain = RotamerChain(20)
    with tempfile.TemporaryDirectory() as directory:
        with (path := Path(directory) / "angles.dat").open("w") as file:
            for seed in range(frame_count // chunk_size):
                np.savetxt(file, np.degrees(chain.draw_angles(chunk_size, seed)), "%.3f")
        start_time = time.perf_counter()
        command = [sys.executable, "-m", "entropy_core", "estimate", path, "--angles", "degrees"]
        output = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds, usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{(output.stdout or output.stderr).splitlines()[-1]}; exact: {chain.compute_entropy():.3f} nats")
    print(f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU seconds, {usage.ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "hidden", "speed"])
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--timeout", type=float, default=math.inf, help="Stop after this many seconds.")
    parser.add_argument("--cases", default="", help="Run only the cases whose names contain this text.")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        print_speed()
    else:
        names = [name for name in (CASES if arguments.part == "coverage" else DISTRIBUTIONS) if arguments.cases in name]
        print_coverage(names, arguments.repeats, arguments.processes, arguments.timeout)
