"""Bias, RMSE and interval coverage over many seeds, on models whose entropy is known.

python benchmarks/accuracy.py families|clusters|trees|coverage --shared DIRECTORY [--method auto] [--seeds N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from models import FAMILIES, get_family_files, read_reference

from entropy_core import entropy, read_model, read_target
from entropy_core.potts import examples


def load_problem(params, target, exact):
    model = read_model(params)
    return model, read_target(target, model), exact


def generate_problem(data_directory, kind, **options):
    with tempfile.TemporaryDirectory() as directory:
        arguments = [f"--{name}={value}" for name, value in options.items()]
        exact = json.loads(
            subprocess.check_output(
                [sys.executable, data_directory / "tools/exact_model.py", kind, directory, *arguments]
            )
        )
        return load_problem(Path(directory, "params.dat"), Path(directory, "target.fasta"), exact["entropy"])


def iterate_families(data_directory):
    for name in FAMILIES:
        yield (
            name,
            [
                load_problem(
                    *get_family_files(data_directory, name)[:2], read_reference(data_directory, name)["entropy"]
                )
            ],
        )


def iterate_clusters(data_directory):
    for alphabet in ("rna", "protein"):
        sizes = enumerate(product((60, 100, 150), (0.1, 0.5, 0.9)))
        yield (
            alphabet,
            (
                generate_problem(data_directory, "clusters", alphabet=alphabet, length=n, share=p, seed=k)
                for k, (n, p) in sizes
            ),
        )


def iterate_trees(data_directory):
    for alphabet, length in (("rna", 200), ("protein", 120)):
        yield alphabet, [generate_problem(data_directory, "tree", alphabet=alphabet, length=length)]


def iterate_coverage_problems(data_directory):
    solvables = [examples.small(), examples.independent(30), examples.chain(30, 5), examples.chain(20, 21)]
    yield "well mixed", [(item.model, item.target, item.entropy()) for item in solvables]
    solvables = [examples.chain(30, 5, 3.0), examples.subfamilies(10), examples.subfamilies(40, narrow_weight=0.2)]
    hard = [(item.model, item.target, item.entropy()) for item in solvables]
    yield "hard", [*hard, generate_problem(data_directory, "clusters", length=60)]


def report_accuracy(name, problems, arguments):
    rows = []
    for index, (model, target, exact) in enumerate(problems):
        for seed in range(index * arguments.seeds, (index + 1) * arguments.seeds):
            run_target = None if arguments.no_target else target
            result = entropy(model, run_target, method=arguments.method, nsteps=arguments.nsteps, seed=seed)
            rows.append((result.entropy - exact, result.entropy_error, result.seconds))
    converged_rows = np.array([row for row in rows if not np.isnan(row[0])]).reshape(-1, 3)
    line = f"{name}: {len(converged_rows)} of {len(rows)} converged"
    if len(converged_rows):
        deviations, standard_errors, seconds = converged_rows.T
        z_scores = np.abs(deviations / standard_errors)
        line += (
            f", bias {deviations.mean():+.3f}, RMSE {np.sqrt(np.mean(deviations**2)):.3f}, "
            f"mean standard error {standard_errors.mean():.3f}, largest {standard_errors.max():.3f}, "
            f"largest |z| {z_scores.max():.1f}, coverage {np.mean(z_scores < 1.96):.1%}, "
            f"median {np.median(seconds):.1f} s"
        )
    print(line, flush=True)


if __name__ == "__main__":
    tasks = {
        "families": iterate_families,
        "clusters": iterate_clusters,
        "trees": iterate_trees,
        "coverage": iterate_coverage_problems,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--shared", type=Path, required=True, help="a directory with models/, reference/ and tools/")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--nsteps", type=int)
    parser.add_argument("--no-target", action="store_true")
    parser.add_argument("--seeds", type=int, default=3, help="seeds per model")
    parser.add_argument("--only", nargs="+", help="the names of the rows to run")
    arguments = parser.parse_args()
    for name, problems in tasks[arguments.task](arguments.shared):
        if name in (arguments.only or [name]):
            report_accuracy(name, problems, arguments)
