"""Bias and error of the estimators on chiral polymers, in bits, as Markdown tables.

python benchmarks/grouping.py findings | headline | others
"""

import argparse
import math

import numpy as np

from entropy_core import Polymer, Sample, auto_grouping, compare_estimators, enumerate_polymer

GROUP_COUNTS = (2, 3, 4, 6, 8, 16)
PAPER_CASES = [
    (32, "structure", 1, 1220), (32, "structure", 3, 20_000),
    (32, "exposure", 2, 5000), (32, "exposure", 4, 20_000),
    (32, "go", 1.5, 5000), (32, "go", 3, 20_000),
]  # fmt: skip
OTHER_CASES = [
    (32, "structure", 1, 400), (32, "structure", 1, 10_000), (32, "structure", 0.7, 1220), (32, "exposure", 2.3, 3000),
    (32, "go", 1.2, 1220), (28, "structure", 1.2, 3000), (28, "go", 1.3, 2000), (20, "structure", 0.8, 1000),
    (20, "exposure", 1.5, 1000), (40, "structure", 1, 2000),
]  # fmt: skip


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")


def run_comparisons(cases, repeats, groups=GROUP_COUNTS):
    ensembles = {length: enumerate_polymer(Polymer(length, box=4)) for length in {case[0] for case in cases}}
    for length, energy, temperature, size in cases:
        table = compare_estimators(
            ensembles[length], size, temperature, groups, energy=energy, repeats=repeats, theta=False, unit="bits"
        )
        yield (length, f"`{energy}`", temperature, f"{size:,}", f"{table.exact[0]:.2f}"), table


def report_paper_cases():
    print_header("L", "Energy", "T", "N", "Exact", "Plug-in", "NSB", *(f"M={m}" for m in GROUP_COUNTS))
    for case, table in run_comparisons(PAPER_CASES, 100):
        print_row(*case, *(f"{bias:+z.2f}" for bias in table[table.method.isin(["plug_in", "nsb", "grouping"])].bias))


def report_other_cases():
    print_header("L", "Energy", "T", "N", "Exact", "NSB", "Automatic M", "Known energies")
    for case, table in run_comparisons(PAPER_CASES[1:] + OTHER_CASES, 200, ()):
        rows = table.set_index("method")
        automatic, known = rows.loc["auto_grouping"], rows.loc["known_energies"]
        scores = [f"{row.bias:+z.2f}, {row.rms:.2f}, {row.coverage:.0%}" for row in (automatic, known)]
        print_row(*case, f"{rows.bias['nsb']:+.2f}", *scores)


def report_headline_case(repeats=2000):
    print_header("Estimator", "Bias", "RMS error", "95% interval covers")
    ((_, table),) = run_comparisons(PAPER_CASES[:1], repeats, range(2, 9))
    for row in table.itertuples():
        print_row(row.name, f"{row.bias:+z.2f}", f"{row.rms:.3f}", f"{row.coverage:.1%}")
    ensemble = enumerate_polymer(Polymer(32, box=4))
    samples = (ensemble.sample(1220, "structure", 1, seed) for seed in range(repeats))
    literal_results = [
        auto_grouping(Sample.from_states(sample.labels, sample.energies), ensemble.count, literal=True)
        for sample in samples
    ]
    deviations = np.array([result.entropy for result in literal_results]) / math.log(2) - table.exact[0]
    print(
        f"\nThe literal rule applies in {np.mean([result.reliable for result in literal_results]):.1%} of the repeats."
    )
    print(f"Where it stops, the bias is {deviations.mean():+.2f}.")


if __name__ == "__main__":
    parts = {"findings": report_paper_cases, "headline": report_headline_case, "others": report_other_cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
