"""Accuracy of a family's entropy at default settings: on the kinds of tools/hard_alignment.py, and between seeds.

    python benchmarks/families.py kinds --shared DIRECTORY --rows rows.jsonl [--sizes 500 2000] [--bound_only]
    python benchmarks/families.py seeds --shared DIRECTORY --rows rows.jsonl [--names PF00014]
    python benchmarks/families.py report --rows rows.jsonl

Each run appends one row to the file.
"""

import argparse
import json
import runpy
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import entropy_core as ec

REAL_ALIGNMENTS = {
    "PF00014": "alignments/PF00014.fasta.gz",
    "RF00379": "alignments/RF00379.fasta",
    "tRNA": "formats/tRNA.sto",
}


def run_case(path: Path, seed: int, is_bound_only: bool) -> dict:
    start_time, row = time.process_time(), {"is_answered": False}
    try:
        if is_bound_only:
            bound, row = ec.estimate_family_bound(path, seed=seed), {"is_answered": True}
        else:
            result = ec.estimate_family_entropy(ec.fit_model(path, seed=seed), seed=seed)
            bound = result.bound
            row = {"is_answered": result.converged, "entropy": result.entropy, "error": result.entropy_error}
            row["verdict"] = result.verdict
        row["lower"], row["upper"] = bound.family_entropy_interval
    except ec.InputError as error:
        row["verdict"] = str(error)
    return row | {"cpu_seconds": time.process_time() - start_time}


def iterate_kind_rows(arguments: argparse.Namespace):
    sys.path.insert(0, str(arguments.shared / "tools"))
    kinds = runpy.run_path(str(arguments.shared / "tools/hard_alignment.py"))["ALIGNMENTS"]
    for instance, size, name in product(arguments.instances, arguments.sizes, arguments.names or kinds):
        draw_rows, format_rows, suffix = kinds[name]
        # Several kinds format the same distribution, so each gets its own instance of it.
        rows, exact = draw_rows(size, np.random.default_rng([instance, list(kinds).index(name)]))
        with tempfile.TemporaryDirectory() as directory:
            (path := Path(directory, f"{name}.{suffix}")).write_text(format_rows(rows))
            case = {"name": name, "size": size, "instance": instance, "exact": exact}
            yield case | run_case(path, 0, arguments.bound_only)


def iterate_seed_rows(arguments: argparse.Namespace):
    for name, seed in product(arguments.names or REAL_ALIGNMENTS, range(arguments.seeds)):
        yield {"name": name, "seed": seed} | run_case(arguments.shared / REAL_ALIGNMENTS[name], seed, False)


def print_report(path: Path) -> None:
    table = pd.read_json(path, lines=True)
    table = table.reindex(columns=table.columns.union(["exact", "size", "entropy", "error", "seed"]))
    if len(kinds := table.dropna(subset="exact").copy()):
        is_covered = (kinds["exact"] <= kinds["upper"]) & ~(kinds["exact"] < kinds["lower"])
        is_close = (kinds["entropy"] - kinds["exact"]).abs() <= 0.05 * kinds["exact"] + 0.3
        kinds["covered"] = is_covered.astype(float).where(kinds["upper"].notna())
        kinds["has_lower_end"] = kinds["lower"].notna().astype(float).where(kinds["upper"].notna())
        kinds["model_is_close"] = is_close.astype(float).where(kinds["entropy"].notna())
        columns = dict.fromkeys(("is_answered", "covered", "has_lower_end", "model_is_close", "cpu_seconds"), "mean")
        for key in ("size", "name"):
            print(kinds.groupby(key).agg({"exact": "count", **columns}).rename(columns={"exact": "runs"}).round(2))
    if len(seeds := table.dropna(subset="seed")):
        statistics = {"entropy": ["count", "mean", "std"], "error": "mean", "upper": ["mean", "std"]}
        print(seeds.groupby("name").agg(statistics).round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["kinds", "seeds", "report"])
    parser.add_argument("--shared", type=Path, help="a directory with tools/, alignments/ and formats/")
    parser.add_argument("--rows", type=Path, required=True)
    parser.add_argument("--names", nargs="+")
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 2000, 20_000])
    parser.add_argument("--instances", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--bound_only", action="store_true")
    arguments = parser.parse_args()
    if arguments.task != "report":
        for row in (iterate_kind_rows if arguments.task == "kinds" else iterate_seed_rows)(arguments):
            with arguments.rows.open("a") as file:
                print(json.dumps(row), file=file)
    print_report(arguments.rows)
