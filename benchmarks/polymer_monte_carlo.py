"""Polymers by Monte Carlo alone: both methods against published counts and the enumeration, and the command's time.

python benchmarks/polymer_monte_carlo.py accuracy [--repeats 4]
python benchmarks/polymer_monte_carlo.py speed
"""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import measure_process

from entropy_core import Polymer, Settings, enumerate_polymer
from entropy_core.lattice.monte_carlo import estimate_polymer

WALK_COUNTS = {30: 270569905525454674614, 36: 2941370856334701726560670}
"""OEIS A001412, by bonds."""
HP_SEQUENCE = "HPHHPPHHHPHPHHPHPPHHHPHHPPHPHHPH"
COMMAND_OPTIONS = (
    "--length 31 --box none --free -T inf",
    "--length 37 --box none --free -T inf",
    "--length 50 --box none",
    "--length 100 --box none --free -T inf",
)


def iterate_cases():
    """Yield a polymer, an energy, a temperature and the exact entropy, which is NaN if unknown."""
    for bond_count, walk_count in WALK_COUNTS.items():
        # The straight rod has 6 orientations, and every other shape 24.
        yield Polymer(bond_count + 1, None, chiral=False), "structure", math.inf, math.log((walk_count + 18) // 24)
    yield Polymer(50, None), "structure", 1.0, math.nan
    for polymer, energies in (Polymer(32), Polymer(32).energies), (Polymer(32, sequence=HP_SEQUENCE), ["hp"]):
        ensemble = enumerate_polymer(polymer)
        for energy in energies:
            exact_entropy = ensemble.thermodynamics(energy, 1.0).entropy
            yield replace(polymer, reference=ensemble.reference.moves), energy, 1.0, exact_entropy


def measure_accuracy(repeats):
    print("For each method, in nats: converged runs, mean, RMS error, mean standard error")
    for polymer, energy, temperature, exact_entropy in iterate_cases():
        print(f"{polymer}, {energy}, T = {temperature:g}: exact {exact_entropy:.3f}")
        estimates = [estimate_polymer(polymer, energy, temperature, Settings(seed=seed)) for seed in range(repeats)]
        for name in "result", "growth", "theta":
            results = [result for item in estimates if (result := getattr(item, name)) and result.converged]
            print(f"  {name:<7}{len(results):>3}/{repeats}", end="" if results else "\n")
            if results:
                entropies, errors = np.array([(result.entropy, result.entropy_error) for result in results]).T
                rms_error = math.sqrt(np.mean((entropies - exact_entropy) ** 2))
                print(f"{entropies.mean():>9.3f}{rms_error:>7.3f}{errors.mean():>7.3f}", flush=True)


def measure_speed():
    program = Path(sys.executable).with_name("entropy-lab")
    for options in COMMAND_OPTIONS:
        command = [program, "lattice", *options.split(), "--integrate", "--json"]
        with tempfile.TemporaryDirectory() as cache_directory:
            first, second = (measure_process(command, {"NUMBA_CACHE_DIR": cache_directory}) for _ in range(2))
        result = json.loads(second.output)["integration"]
        print(
            f"{options}: {result['entropy']:.3f} ± {result['entropy_error']:.3f} nats by {result['method']}, "
            f"{second.seconds:.1f} s, {first.seconds:.1f} s with compilation, {second.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["accuracy", "speed"])
    parser.add_argument("--repeats", type=int, default=4)
    arguments = parser.parse_args()
    if arguments.task == "accuracy":
        measure_accuracy(arguments.repeats)
    else:
        measure_speed()
