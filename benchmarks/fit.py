"""Whole-process time and memory of `entropy-lab fit`, and its speed beside `adabmDCA train --strategy pcd`.

python benchmarks/fit.py default|target|peer|reweighting|exact --shared DIRECTORY [--peer PATH] [--families NAME ...]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import measure_process

from entropy_core import estimate_family_entropy, fit_model, generate_family, read_model
from entropy_core.families.neighbors import reweight_rows
from entropy_core.families.training.data import compute_data_moments
from entropy_core.io.alignments.reading import read_alignment
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.statistics import compare_moments, compute_moments

ALIGNMENTS = {
    "RF00379": "RF00379.fasta",
    "PF00014": "PF00014.fasta.gz",
    "CM": "CM.fasta",
    "DHFR": "DHFR.a2m.gz",
    "PF13354": "PF13354.fasta.gz",
}
# adabmDCA's steps on an H100. On PF00014 it had reached only 0.924, so that ratio is a lower bound.
PEER_STEP_COUNTS = {"RF00379": 700, "PF00014": 9500}
PEER_TIMED_STEP_COUNTS = (2, 8)
ENTROPY_TOLERANCE = 0.5  # nats; the dependence on the fit is larger
COMMAND = [sys.executable, "-m", "entropy_core"]


def run_fit(path, directory, *options):
    measurement = measure_process([*COMMAND, "fit", "-d", path, "-o", directory, *options])
    if measurement.status not in (0, 3):
        raise SystemExit(f"The fit of {path} ended with status {measurement.status}.")
    report = json.loads(Path(directory, "fit.json").read_text())
    description = (
        f"{measurement.seconds:.1f} s, {measurement.megabytes:.0f} MB, {report['step_count']} steps "
        f"(training {report['history'][-1]['seconds']:.1f} s), Pearson {report['pearson']:.4f}"
    )
    return measurement, report, description + ("" if report["converged"] else f". {report['verdict']}")


def measure_default_fit(name, path, directory, arguments):
    _, report, description = run_fit(path, directory, *arguments.options)
    keys = ("effective_sequence_count", "profile_entropy", "validation_cross_entropy", "validation_cross_entropy_error")
    values = {key: report[key] for key in keys}
    if report["converged"]:
        inputs = ["-p", Path(directory, "params.dat.gz"), "-d", path, "--tolerance", ENTROPY_TOLERANCE]
        run = measure_process([*COMMAND, "entropy", *inputs, "-o", directory, *arguments.options])
        data = json.loads(Path(directory, "entropy.json").read_text())["data"]
        values |= {"entropy": data["entropy"], "entropy_error": data["entropy_error"], "entropy_seconds": run.seconds}
    return "; ".join([description, *(f"{key} {value:.2f}" for key, value in values.items() if value is not None)])


def measure_target_fit(name, path, directory, arguments):
    """Also judge the model independently of its own check: on 10,240 chains from uniformly random sequences."""
    _, _, description = run_fit(path, directory, "--target", 0.95, *arguments.options)
    model, rng = read_model(Path(directory, "params.dat.gz")), np.random.default_rng(0)
    data = compute_data_moments(reweight_rows(read_alignment(path).states), model.states)
    system, states = PottsChains(model), rng.integers(model.states, size=(10_240, model.length), dtype=np.uint8)
    for _ in range(arguments.sweeps // 100):
        states = system.run_sweeps(
            states, np.zeros(100), rng.integers(2**64, size=10_240, dtype=np.uint64), False
        ).states
    pearson = compare_moments(data, compute_moments(states, model.states)).pearson
    return f"{description}; {pearson:.4f} after {arguments.sweeps} sweeps from random sequences"


def compare_with_peer(name, path, directory, arguments):
    """Time two short runs of adabmDCA, and scale their difference to the steps that it needs."""
    measurement, _, description = run_fit(path, directory, "--target", 0.95, *arguments.options)
    peer_seconds = []
    for step_count in PEER_TIMED_STEP_COUNTS:
        options = ["-d", path, "-o", Path(directory, f"peer{step_count}"), "--nepochs", step_count]
        run = measure_process([arguments.peer, "train", "--strategy", "pcd", "--device", "cpu", *options])
        if run.status:
            raise SystemExit(f"adabmDCA ended with status {run.status}:\n{run.output}")
        peer_seconds.append(run.seconds)
    step_seconds, startup_seconds = np.polyfit(PEER_TIMED_STEP_COUNTS, peer_seconds, 1)
    total_seconds = startup_seconds + step_seconds * PEER_STEP_COUNTS[name]
    return (
        f"{description}; adabmDCA {startup_seconds:.1f} s + {step_seconds:.2f} s a step, scaled to "
        f"{PEER_STEP_COUNTS[name]:,} steps {total_seconds:.0f} s; ratio {total_seconds / measurement.seconds:.0f}"
    )


def measure_reweighting():
    rng = np.random.default_rng(0)
    for identity in (0.3, 0.6):
        consensus = rng.integers(21, size=200, dtype=np.uint8)
        random_states = rng.integers(21, size=(100_000, 200), dtype=np.uint8)
        states = np.where(rng.random(random_states.shape) < identity**0.5, consensus, random_states)
        reweight_rows(states[:1000])
        start_time = time.perf_counter()
        reweight_rows(states)
        print(f"100,000 rows of 200 sites, {identity:.0%} identical: {time.perf_counter() - start_time:.1f} s")


def measure_exact_families():
    for seed, length in enumerate((30, 40, 47, 60)):
        alignment, solved = generate_family(20_000, length, seed)
        result = estimate_family_entropy(fit_model(alignment), tolerance=0.03)
        print(
            f"{length} sites: exact {solved.entropy():.2f}, fitted {result.entropy:.2f} ± {result.entropy_error:.2f} "
            f"({result.entropy / solved.entropy() - 1:+.1%}), cross-entropy {result.validation_cross_entropy:.2f} ± "
            f"{result.validation_cross_entropy_error:.2f} nats",
            flush=True,
        )


def compile_kernels(directory):
    alignment, path = generate_family(300, 12).alignment, Path(directory, "warm-up.fasta")
    path.write_bytes(format_fasta(alignment.names, alignment.states, alignment.alphabet))
    measure_process([*COMMAND, "entropy", "-d", path, "-o", directory])


if __name__ == "__main__":
    tasks = {"default": measure_default_fit, "target": measure_target_fit, "peer": compare_with_peer}
    generated_tasks = {"reweighting": measure_reweighting, "exact": measure_exact_families}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=[*tasks, *generated_tasks])
    parser.add_argument("--shared", type=Path, help="a directory with alignments/")
    parser.add_argument("--peer", default="adabmDCA", help="the adabmDCA program")
    parser.add_argument("--families", nargs="+", choices=ALIGNMENTS, default=list(PEER_STEP_COUNTS))
    parser.add_argument("--sweeps", type=int, default=1000, help="of the independent judgement in `target`")
    parser.add_argument("--options", nargs=argparse.REMAINDER, default=[], help="for entropy-lab, such as --seed 1")
    arguments = parser.parse_args()
    if arguments.task in generated_tasks:
        generated_tasks[arguments.task]()
    else:
        with tempfile.TemporaryDirectory() as root:
            compile_kernels(root)
            for name in arguments.families:
                path = arguments.shared / "alignments" / ALIGNMENTS[name]
                print(f"{name}: {tasks[arguments.task](name, path, Path(root, name), arguments)}", flush=True)
