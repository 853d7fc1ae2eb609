"""Coverage and cost of `analyze`.

python benchmarks/analysis.py coverage [--runs 100] [--models NAME ...]
python benchmarks/analysis.py hard SHARED [--models NAME ...]
python benchmarks/analysis.py families SHARED [--models NAME ...]
python benchmarks/analysis.py cost SHARED [--seeds 8]
python benchmarks/analysis.py tempering SHARED
"""

import argparse
import runpy
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from models import read_reference

import entropy_core as ec
from entropy_core.analysis.distance import analyze_distance
from entropy_core.analysis.sites import analyze_sites
from entropy_core.analysis.temperature import analyze_temperature
from entropy_core.potts import examples
from entropy_core.potts.chains import PottsChains

SOLVED_MODELS = {
    "enumerated": lambda seed: examples.small(7, 4, 0.5, seed),
    "chain": lambda seed: examples.chain(12, 5, 1.2, seed),
    "subfamilies": lambda seed: examples.subfamilies(20, 5, 0.3, seed),  # with a first-order transition
}


def compute_thermodynamics(compute_log_z, temperatures):
    """Differentiate ln Z(β) numerically."""
    betas, step = 1 / np.asarray(temperatures), 1e-4
    low, log_z, high = (np.array([compute_log_z(beta * (1 + k * step)) for beta in betas]) for k in (-1, 0, 1))
    slope = (high - low) / (2 * step)
    heat_capacity = (high - 2 * log_z + low) / step**2
    return {"entropy": log_z - slope, "log_z": log_z, "mean_energy": -slope / betas, "heat_capacity": heat_capacity}


def compute_distance_curves(solved):
    low, log_z, high = (solved._compute_log_z_by_identity(1 + step)[::-1] for step in (-1e-5, 0, 1e-5))
    low, within, high = map(np.logaddexp.accumulate, (low, log_z, high))
    return {"log_probability": log_z - within[-1], "entropy_within": within - (high - low) / 2e-5}


def compute_enumerated_tables(model, density):
    """Return the exact columns of the density of states and of the sites."""
    shape = (model.states,) * model.length
    energies = model.energies(np.indices(shape).reshape(model.length, -1).T)
    below, above = (
        np.searchsorted(np.sort(energies), density[edge], "right") for edge in ("energy_low", "energy_high")
    )
    width = density.energy_high - density.energy_low
    joint = np.exp(-energies - np.logaddexp.reduce(-energies)).reshape(shape)
    marginals = [np.moveaxis(joint, site, 0).reshape(model.states, -1).sum(axis=1) for site in range(model.length)]
    conditionals = [joint / joint.sum(axis=site, keepdims=True) for site in range(model.length)]
    return {"log_density": np.log((above - below + 1e-300) / width), "log_count_below": np.log(above + 1e-300)}, {
        "entropy": np.array([-(p * np.log(p)).sum() for p in marginals]),
        "conditional_entropy": np.array([-(joint * np.log(p)).sum() for p in conditionals]),
    }


def compute_z_scores(table, expected):
    """Return each column's errors in standard errors, NaN where blank, without the rows that are exact."""
    is_estimated = {name: table[f"{name}_error"] != 0 for name in expected}
    return {
        name: ((table[name] - values) / table[f"{name}_error"])[is_estimated[name]].to_numpy()
        for name, values in expected.items()
    }


def format_z_scores(z_scores):
    reported = np.abs(z_scores[~np.isnan(z_scores)])
    if not len(reported):
        return "all blank"
    return (
        f"{(reported <= 1.96).mean():.1%} of {len(reported)} within 1.96 errors, at most {reported.max():.1f}, "
        f"{len(z_scores) - len(reported)} blank"
    )


def compare_with_solution(name, seed):
    """Return each table of one model's analyses, with its exact columns."""
    solved, temperatures = SOLVED_MODELS[name](seed), np.geomspace(0.9, 1.8, 8)
    thermal = analyze_temperature(solved.model, temperatures, seed=seed)
    comparisons = {
        "temperature": (thermal.table, compute_thermodynamics(lambda beta: solved.log_z(1 / beta), temperatures)),
        "distance": (analyze_distance(solved.model, solved.target, seed=seed).table, compute_distance_curves(solved)),
    }
    if name == "enumerated":
        density = thermal.tables["density_of_states"]
        exact_density, exact_sites = compute_enumerated_tables(solved.model, density)
        comparisons["density"] = density, exact_density
        comparisons["sites"] = analyze_sites(solved.model, seed=seed).table, exact_sites
    return comparisons


def measure_coverage(arguments):
    """Take the kinds of model in turn, each time with new parameters, and report after every 20 runs."""
    z_scores, names = defaultdict(list), arguments.models or list(SOLVED_MODELS)
    for seed in range(arguments.runs):
        name = names[seed % len(names)]
        for kind, comparison in compare_with_solution(name, seed).items():
            for column, values in compute_z_scores(*comparison).items():
                z_scores[f"{kind} {column}, {name}"].extend(values)
                z_scores[f"{kind} {column}"].extend(values)
        if (seed + 1) % 20 == 0 or seed + 1 == arguments.runs:
            print(f"{seed + 1} runs, {time.process_time():.0f} s of CPU time")
            for label, values in sorted(z_scores.items()):
                print(f"  {label}: {format_z_scores(np.array(values))}", flush=True)


def measure_hard_models(arguments):
    builders = runpy.run_path(str(arguments.shared / "tools/hard_model.py"))["MODELS"]
    for name in arguments.models or builders:
        build_block, temperature = builders[name]
        block = build_block(np.random.default_rng(1))
        model = ec.PottsModel.from_arrays(block.fields, block.couplings)
        alignment = block.draw_samples(200, 1 / temperature, np.random.default_rng(2))
        temperatures = temperature * np.geomspace(0.8, 1.25, 11)
        result = analyze_temperature(model, temperatures, alignment=alignment, time_limit=arguments.time_limit)
        print(f"{name}: {result.site_updates / 1e6:.0f} M site updates\n{result.summary()}")
        expected = compute_thermodynamics(block.compute_log_z, temperatures)
        for column, values in compute_z_scores(result.table, expected).items():
            print(f"  {column}: {format_z_scores(values)}", flush=True)


def measure_families(arguments):
    for name in arguments.models or ("PF00014", "CM"):
        path, start = arguments.shared / f"models/{name}.params.dat.gz", time.process_time()
        temperatures = [0.33, 1 / 3, 0.5, 0.66, 1] if name == "PF00014" else np.linspace(0.5, 1, 11)
        target = arguments.shared / f"models/{name}.target.fasta"
        result = analyze_temperature(path, temperatures, target, time_limit=arguments.time_limit)
        print(
            f"{name}: {result.site_updates / 1e6:.0f} M site updates, {time.process_time() - start:.0f} s of CPU time"
        )
        print(result, flush=True)


def measure_cost(arguments):
    """Compare curves with one run at each temperature, whose tolerance is the curves' mean error there."""
    model, temperatures = ec.read_model(arguments.shared / "models/PF00014.params.dat.gz"), np.linspace(0.5, 2, 50)
    curves = [analyze_temperature(model, temperatures, seed=seed) for seed in range(arguments.seeds)]
    errors = np.mean([curve.table.entropy_error for curve in curves], axis=0)
    runs = [
        ec.entropy(model, temperature=temperature, tolerance=error, seed=seed)
        for seed, (temperature, error) in enumerate(zip(temperatures, errors, strict=True))
    ]
    print(
        f"median error: curve {np.median(errors):.3f}, scan {np.median([run.entropy_error for run in runs]):.3f} nats"
    )
    for cost in ("site_updates", "seconds"):
        scan_cost = sum(getattr(run, cost) for run in runs)
        ratios = np.array([getattr(curve, cost) for curve in curves]) / scan_cost
        print(f"{cost}: scan {scan_cost:.4g}, ratios {ratios.round(3)}, mean {ratios.mean():.3f}")


def measure_by_parallel_tempering(arguments):
    """An independent estimate for PF00014: integrate ⟨E⟩ over β from the reference's ln Z at T = 1."""
    model, rng = ec.read_model(arguments.shared / "models/PF00014.params.dat.gz"), np.random.default_rng(1)
    rows = ec.read_alignment(arguments.shared / "alignments/PF00014.fasta.gz", model).states
    requested, replica_count, round_count = 1 / np.array([0.66, 0.5, 1 / 3, 0.33]), 64, 1200
    betas = np.union1d(np.geomspace(1, 3, 22, endpoint=False), requested)
    systems = [PottsChains(model, temperature=1 / beta) for beta in betas]
    states, history = rows[rng.integers(len(rows), size=(len(betas), replica_count))], []
    for _ in range(round_count):
        seeds = rng.integers(2**64, size=states.shape[:2], dtype=np.uint64)
        traces = [system.run_sweeps(states[k], np.zeros(8), seeds[k], False) for k, system in enumerate(systems)]
        states = np.array([trace.states for trace in traces])
        energies = np.array([trace.energy[-1] for trace in traces]) / betas[:, None]
        history.append(energies.copy())
        for k in np.concatenate([np.arange(parity, len(betas) - 1, 2) for parity in (0, 1) * 3]):
            is_swapped = np.log(rng.random(replica_count)) < (betas[k] - betas[k + 1]) * (energies[k] - energies[k + 1])
            for array in (states, energies):
                array[k : k + 2, is_swapped] = array[k : k + 2, is_swapped][::-1]
    readings, steps = np.array(history[round_count // 2 :]), np.diff(betas)[:, None]
    means, variances = readings.mean(axis=0), ((readings - readings.mean(axis=(0, 2))[:, None]) ** 2).mean(axis=0)
    # The trapezoid, with its end correction from d⟨E⟩/dβ = −var E.
    integrals = np.cumsum(steps * (means[1:] + means[:-1]) / 2 + steps**2 * np.diff(variances, axis=0) / 12, axis=0)
    entropies = read_reference(arguments.shared, "PF00014")["log_z"] - integrals + betas[1:, None] * means[1:]
    for beta, values in zip(requested, entropies[np.searchsorted(betas[1:], requested)], strict=True):
        print(f"T = {1 / beta:.4g}: {values.mean():.2f} ± {values.std(ddof=1) / replica_count**0.5:.2f} nats")


def main():
    studies = {
        "coverage": measure_coverage,
        "hard": measure_hard_models,
        "families": measure_families,
        "cost": measure_cost,
        "tempering": measure_by_parallel_tempering,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("shared", type=Path, nargs="?")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--time_limit", type=float, default=600)
    arguments = parser.parse_args()
    if arguments.study != "coverage" and not arguments.shared:
        parser.error("this study needs the directory of the shared material")
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
