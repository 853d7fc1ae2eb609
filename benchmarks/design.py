"""Accuracy and cost of designing around a wild type.

python benchmarks/design.py mapping SHARED
python benchmarks/design.py libraries [--runs 60]
python benchmarks/design.py pairs [--runs 60]
python benchmarks/design.py cost SHARED
"""

import argparse
import resource
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
from analysis import compute_distance_curves, format_z_scores
from scipy.stats import chisquare
from timing import measure_process

import entropy_core as ec
from entropy_core.potts import examples

BPTI = "RPDFCLEPPYTGPCKARIIRYFYNAKAGLCQTFVYGGCRAKRNNFKSAEDCMRTCGGA"
ALIGNMENTS = {"PF00014": "PF00014.fasta.gz", "CM": "CM.fasta", "RF00379": "RF00379.fasta", "DHFR": "DHFR.a2m.gz"}


def measure_mapping(arguments):
    """Hide rows of each family, without their gaps, between unrelated flanks, and align them again."""
    rng, rows = np.random.default_rng(0), {}
    for name, file_name in ALIGNMENTS.items():
        alignment = ec.read_alignment(arguments.shared / "alignments" / file_name)
        rows[name] = np.array(list(alignment.alphabet))[rng.permutation(alignment.states)[: arguments.runs]]
    for name in ("PF00014", "CM", "RF00379"):
        model, accuracies, false_count = ec.read_model(arguments.shared / f"models/{name}.params.dat.gz"), [], 0
        others = rows[name][:, ::-1] if name == "RF00379" else rows["DHFR"]
        for row, other in zip(rows[name], others, strict=True):
            is_residue, flank = row != "-", "".join(other[other != "-"])
            with suppress(ec.InputError):
                positions = ec.read_target(flank + "".join(row[is_residue]) + flank, model).wild_type.positions
                accuracies.append((positions == len(flank) + is_residue.cumsum())[is_residue].mean())
            with suppress(ec.InputError):
                false_count += bool(ec.read_target(flank + flank[::2], model))
        print(
            f"{name}: {len(accuracies)} of {len(others)} members and {false_count} unrelated sequences accepted, "
            f"{np.mean(accuracies):.1%} of the residues at the alignment's own site",
            flush=True,
        )


def measure_libraries(arguments):
    """Compare with transfer matrices and enumeration, at a random distance from a random target."""
    z_scores, p_values = defaultdict(list), []
    for seed in range(arguments.runs):
        rng = np.random.default_rng(seed)
        model = (examples.chain(20, 5, 1.2, seed) if seed % 2 else examples.small(7, 4, 0.5, seed)).model
        target = rng.integers(model.states, size=model.length).astype(np.uint8)
        solved = (examples.ChainPotts if seed % 2 else examples.EnumeratedPotts)(model, target)
        distance, exact = int(rng.integers(1, model.length - 1)), compute_distance_curves(solved)
        library = ec.draw_sequences(model, 1000, target=target, max_distance=distance, seed=seed)
        log_probability = np.logaddexp.reduce(log_probabilities := exact["log_probability"][: distance + 1])
        for name, value in (
            ("entropy", exact["entropy_within"][distance]),
            ("constraint_log_probability", log_probability),
        ):
            z_scores[name].append((getattr(library, name) - value) / getattr(library, f"{name}_error"))
        expected = 1000 * np.exp(log_probabilities - log_probability)
        first = int(np.argmax(expected.cumsum() > 5))
        counts = np.bincount((library.states != target).sum(axis=1).clip(first), minlength=distance + 1)[first:]
        if len(counts) > 1:
            p_values.append(chisquare(counts, np.diff(expected.cumsum()[first:], prepend=0)).pvalue)
    for name, values in z_scores.items():
        print(f"{name}: {format_z_scores(np.array(values))}")
    print(f"χ² of the distances: {np.count_nonzero(np.less(p_values, 0.05))} of {len(p_values)} have p < 0.05")


def compute_pair_tables(model):
    """Return the exact table of each pair of sites, for a model that couples only neighbours or can be enumerated."""
    pairs = list(combinations(range(model.length), 2))
    if model.states**model.length < 10**6:
        shape = (model.states,) * model.length
        joint = np.exp(-model.energies(np.indices(shape).reshape(model.length, -1).T)).reshape(shape)
        return [np.einsum(joint / joint.sum(), range(model.length), pair) for pair in pairs]
    message, transitions, tables = np.ones(model.states), [], []
    for site in range(model.length - 1, 0, -1):
        weights = np.exp(model.couplings[site - 1, :, site] + model.fields[site]) * message / message.sum()
        message = weights.sum(axis=1)
        transitions.insert(0, weights / message[:, None])
    marginal = np.exp(model.fields[0]) * message
    for first, second in pairs:
        if second == first + 1:
            table, marginal = np.diag(marginal / marginal.sum()), marginal @ transitions[first]
        tables.append(table := table @ transitions[second - 1])
    return tables


def measure_pairs(arguments):
    builders = {
        "enumerated, 7 sites of 4 letters": lambda seed: examples.small(7, 4, 0.5, seed),
        "chains, 30 sites of 5 letters": lambda seed: examples.chain(30, 5, 1.2, seed),
        "chains, 30 sites of 21 letters": lambda seed: examples.chain(30, 21, 1.2, seed),
    }
    for name, build_model in builders.items():
        deviations, errors = [], []
        for seed in range(arguments.runs if name.startswith("enumerated") else arguments.runs // 6):
            model = build_model(seed).model
            table = ec.analyze_pairs(model, seed=seed).table.sort_values(["site_i", "site_j"])
            exact = [(p * np.log(p / np.outer(p.sum(axis=1), p.sum(axis=0)))).sum() for p in compute_pair_tables(model)]
            deviations += list(table.mutual_information - exact)
            errors += list(table.mutual_information_error)
        summary = f"mean deviation {np.mean(deviations):.1e}, median error {np.median(errors):.1e} nats"
        print(f"{name}: {format_z_scores(np.divide(deviations, errors))}; {summary}", flush=True)


def run_command(label, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measurement = measure_process([sys.executable, "-m", "entropy_core", *arguments])
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    print(
        f"{label}: {measurement.seconds:.1f} s, {cpu_seconds:.1f} s of CPU time, status {measurement.status}",
        flush=True,
    )


def measure_cost(arguments):
    with tempfile.TemporaryDirectory() as directory:
        model, options = arguments.shared / "models/PF00014.params.dat.gz", ["--max_distance", 10, "-n", 1000]
        run_command("1,000 sequences within 10 mutations of BPTI", "sample", "-p", model, "-t", BPTI, *options)
        for coupling in (0.5, 1.2):
            ec.write_model(examples.chain(200, 21, coupling).model, path := Path(directory, f"{coupling}.npz"))
            for kind in ("sites", "pairs"):
                run_command(f"{kind}, 200 sites, couplings of {coupling}", "analyze", kind, "-p", path, "-o", directory)


def main():
    studies = {"mapping": measure_mapping, "libraries": measure_libraries, "pairs": measure_pairs, "cost": measure_cost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("shared", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=60)
    arguments = parser.parse_args()
    if arguments.study in ("mapping", "cost") and not arguments.shared:
        parser.error("this study needs the directory of the shared material")
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
