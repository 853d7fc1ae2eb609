"""Coverage of the interval and of the recommended estimate on distributions of known entropy, as Markdown tables.

python benchmarks/sample_coverage.py [--repeats 100] [--processes 2] [--families TEXT] [--rows FILE.csv] [--timing]

A cell is a family, a sample size, K given or not, and no energies, energies, or energies and a temperature.
"""

import argparse
import math
import time
from dataclasses import replace
from functools import cache
from itertools import product
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pandas as pd
from sample_families import FAMILIES, REFERENCE_FAMILIES, SIZES

from entropy_core import estimate_all
from entropy_core.estimators import recommendation

PAPER_FAMILY, PAPER_SIZE = "Polymer 32, structure, T = 1", 1220
CELL_KEYS = ["family", "size", "has_k", "inputs"]
BLOCK_SIZE = 10


@cache
def get_family(name):
    return FAMILIES[name]()


def run_block(job):
    """Return one row for each cell and repeat. The cells of a repeat share its sample."""
    name, size, block_index = job
    family, rows = get_family(name), []
    rng = np.random.default_rng([list(FAMILIES).index(name), size, block_index])
    for sample, k in product(family.draw_samples(size, BLOCK_SIZE, rng), (family.k, None)):
        counts_survey = estimate_all(replace(sample, energies=None), k)
        # The interval depends only on the counts and K, so it is computed once.
        with patch.object(
            recommendation, "compute_interval", return_value=counts_survey._recommendation.bounded_interval
        ):
            surveys = {
                "counts": counts_survey,
                "energies": estimate_all(sample, k),
                "energies and T": estimate_all(sample, k, family.stated_temperature),
            }
        for inputs, survey in surveys.items():
            best, (lower, upper) = survey.best, survey.interval
            deviation = best.entropy - family.entropy if best else math.nan
            rows.append(
                {
                    **dict(zip(CELL_KEYS, (name, size, k is not None, inputs), strict=True)),
                    "recommended": best is not None,
                    "outlier": best is not None and abs(deviation) > 3 * best.error,
                    "covered": lower - 1e-9 <= family.entropy <= upper + 1e-9,
                    "width": upper - lower,
                    "deviation": deviation,
                    "error": best.error if best else math.nan,
                    "singletons": sample.spectrum.get_multiplicity(1) / size,
                }
            )
    return rows


def run_study(names, repeat_count, process_count, timeout):
    cases = [*product(names, SIZES), *([(PAPER_FAMILY, PAPER_SIZE)] if PAPER_FAMILY in names else [])]
    jobs = [(*case, index) for index in range(math.ceil(repeat_count / BLOCK_SIZE)) for case in cases]
    deadline, rows = time.monotonic() + timeout, []
    # The workers inherit the enumerated polymers and the compiled kernels.
    for name in names:
        get_family(name)
    run_block((names[0], 1000, 0))
    with get_context("fork").Pool(process_count) as pool:
        for block in pool.imap_unordered(run_block, jobs):
            rows += block
            if time.monotonic() > deadline:
                break
    return pd.DataFrame(rows)


def print_summary(rows):
    cells = rows.groupby(CELL_KEYS)[["recommended", "outlier", "covered"]].mean()
    print(f"{len(cells)} cells, each with at least {rows.groupby(CELL_KEYS).size().min()} repeats.\n")
    print("| Family | Most outliers | Least coverage | Recommended: counts, energies, T | Median width with K |")
    print("|---" * 5 + "|")
    width_ratios = []
    for name, family_rows in rows[rows["size"].isin(SIZES)].groupby("family"):
        widths = family_rows[family_rows.has_k].groupby("size").width.median()
        if name in REFERENCE_FAMILIES:
            width_ratios += list(widths / (1.3 * np.array(REFERENCE_FAMILIES[name][1]) + 0.05))
        recommended = ", ".join(f"{value:.0%}" for value in family_rows.groupby("inputs").recommended.mean())
        scores = f"{cells.outlier[name].max():.0%} | {cells.covered[name].min():.0%}"
        print(f"| {name} | {scores} | {recommended} | {', '.join(f'{width:.2f}' for width in widths)} |")
    print(f"\nLargest width, as a fraction of 1.3 × the reference + 0.05 nats: {max(width_ratios, default=0):.2f}")
    print(f"Recommended with under 0.1% singletons: {rows[rows.singletons < 0.001].recommended.mean():.1%}")
    for (has_k, inputs), cell in rows[rows["size"] == PAPER_SIZE].groupby(["has_k", "inputs"]):
        rms_error = math.sqrt((cell.deviation**2).mean()) / math.log(2)
        scores = f"recommended {cell.recommended.mean():.0%}, RMS error {rms_error:.2f} bits"
        print(f"The paper's case, {inputs}, K given: {has_k}: {scores}")
    print("\nCells with over 5% outliers or under 90% coverage:")
    print(cells[(cells.outlier > 0.05) | (cells.covered < 0.9)].to_string())


def print_timing():
    family = get_family(PAPER_FAMILY)
    for inputs, temperature, has_energies in (("counts", None, False), ("energies", None, True), ("T", 1, True)):
        durations = []
        for sample in family.draw_samples(PAPER_SIZE, 21, np.random.default_rng(0)):
            start_time = time.perf_counter()
            estimate_all(
                sample if has_energies else replace(sample, energies=None), family.k, temperature
            ).format_text()
            durations.append(time.perf_counter() - start_time)
        print(f"The whole report at N = {PAPER_SIZE:,}, {inputs}: {1000 * np.median(durations):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument(
        "--families", nargs="+", default=[""], help="Keep the families whose name contains any of these."
    )
    parser.add_argument("--timeout", type=float, default=math.inf, help="Stop after this many seconds.")
    parser.add_argument("--rows", help="Write one CSV row for each cell and repeat.")
    parser.add_argument("--timing", action="store_true", help="Only time the report.")
    arguments = parser.parse_args()
    if arguments.timing:
        print_timing()
    else:
        selected_names = [name for name in FAMILIES if any(text in name for text in arguments.families)]
        study_rows = run_study(selected_names, arguments.repeats, arguments.processes, arguments.timeout)
        if arguments.rows:
            study_rows.to_csv(arguments.rows, index=False)
        print_summary(study_rows)
