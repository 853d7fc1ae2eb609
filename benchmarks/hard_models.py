"""Accuracy on models that are hard to sample: the kinds of tools/hard_model.py, further ones, and real families.

    python benchmarks/hard_models.py run --shared DIRECTORY --rows rows.jsonl [--no-alignment] [--processes 16]
    python benchmarks/hard_models.py run --shared DIRECTORY --rows rows.jsonl --kinds CM@0.5 --seeds 10
    python benchmarks/hard_models.py report --rows rows.jsonl

Runs with an odd seed also get a target, so they start on the θ path. Each run appends one row to the file.
With --cpu-clock and one thread, the time limit counts CPU seconds, so other jobs do not change the results.
"""

import argparse
import json
import runpy
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from further_models import create_kinds

import entropy_core as ec


@cache
def load_generators(shared_directory: Path) -> dict:
    return runpy.run_path(str(shared_directory / "tools/hard_model.py"))


@cache
def load_problem(shared_directory: Path, kind: str, instance: int) -> tuple:
    """Return the model, alignment, temperature, reference entropy and its error."""
    if "@" in kind:
        name, temperature = kind.split("@")
        references = json.loads((shared_directory / "reference/models.json").read_text())
        reference = references[name if float(temperature) == 1 else f"{name} at T={temperature}"]
        model = ec.read_model(shared_directory / f"models/{name}.params.dat.gz")
        rows = ec.read_alignment(next(shared_directory.glob(f"alignments/{name}.fasta*")), model).states
        return model, rows, float(temperature), reference["entropy"], reference["error"]
    generators = load_generators(shared_directory)
    build_block, temperature = (generators["MODELS"] | create_kinds(SimpleNamespace(**generators)))[kind]
    block = build_block(np.random.default_rng(instance))
    rows = block.draw_samples(2000, 1 / temperature, np.random.default_rng(2))
    model = ec.PottsModel.from_arrays(block.fields, block.couplings)
    return model, rows, temperature, generators["compute_entropy"](block, temperature), 0.0


def run_case(arguments: argparse.Namespace, kind: str, instance: int, seed: int) -> dict:
    if arguments.cpu_clock:
        time.perf_counter = time.process_time
    model, rows, temperature, reference, reference_error = load_problem(arguments.shared, kind, instance)
    target, start_time = rows[0] if seed % 2 and not arguments.no_target else None, time.process_time()
    result = ec.entropy(
        model,
        target,
        alignment=None if arguments.no_alignment else rows,
        temperature=temperature,
        seed=seed,
        time_limit=arguments.time_limit,
        device=arguments.device,
    )
    deviation = result.unconfirmed_entropy - reference
    return {
        "kind": kind,
        "alignment": not arguments.no_alignment,
        "instance": instance,
        "seed": seed,
        "method": result.method,
        "converged": result.converged,
        "deviation": deviation,
        "error": result.entropy_error,
        "z_score": deviation / np.hypot(result.entropy_error, reference_error),
        "cpu_seconds": time.process_time() - start_time,
        "sweeps": result.site_updates // result.sites,
        "verdict": result.verdict,
    }


def run_cases(arguments: argparse.Namespace) -> None:
    kinds = arguments.kinds or list(load_generators(arguments.shared)["MODELS"])
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    cases = [
        (kind, instance, seed)
        for seed, instance, kind in product(seeds, arguments.instances, kinds)
        if "@" not in kind or instance == arguments.instances[0]
    ]
    with ProcessPoolExecutor(arguments.processes) as pool, arguments.rows.open("a") as file:
        for future in as_completed([pool.submit(run_case, arguments, *case) for case in cases]):
            print(json.dumps(future.result()), file=file, flush=True)


def summarize_runs(runs: pd.DataFrame) -> pd.Series:
    converged = runs[runs.converged]
    return pd.Series(
        {
            "runs": len(runs),
            "converged": len(converged),
            "coverage": (converged.z_score.abs() < 1.96).mean(),
            "max |z|": converged.z_score.abs().max(),
            "mean z": converged.z_score.mean(),
            "RMS deviation": np.sqrt((converged.deviation**2).mean()),
            "median error": converged.error.median(),
            "CPU seconds": runs.cpu_seconds.mean(),
            "million sweeps": runs.sweeps.mean() / 1e6,
        }
    )


def print_report(path: Path) -> None:
    for has_alignment, runs in pd.read_json(path, lines=True).groupby("alignment"):
        rows = {kind: summarize_runs(group) for kind, group in runs.groupby("kind")}
        rows["all generated"] = summarize_runs(runs[~runs.kind.str.contains("@")])
        print(f"\n{'With' if has_alignment else 'Without'} the alignment\n{pd.DataFrame(rows).T.round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["run", "report"])
    parser.add_argument("--shared", type=Path)
    parser.add_argument("--rows", type=Path, required=True)
    parser.add_argument("--kinds", nargs="+", help="Generated kinds, or NAME@TEMPERATURE for a real family.")
    parser.add_argument("--instances", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-alignment", action="store_true")
    parser.add_argument("--no-target", action="store_true")
    parser.add_argument("--time-limit", type=float, default=ec.Settings.time_limit)
    parser.add_argument("--cpu-clock", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1, help="With more than one, set NUMBA_NUM_THREADS=1.")
    parsed = parser.parse_args()
    if parsed.task == "run":
        run_cases(parsed)
    print_report(parsed.rows)
