"""Site updates a second beside adabmDCA's, and the time to ±0.1 nats, on a GPU or on any number of cores.

python benchmarks/devices.py rates|accuracy --shared DIRECTORY --device cpu|cuda [--peer PYTHON] [--models NAME ...]

Choose the cores with taskset and NUMBA_NUM_THREADS.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from models import FAMILIES, draw_protein_like, draw_random_protein, get_family_files
from timing import measure_process

from entropy_core import read_model, write_model
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.options import DEFAULT_SAMPLER, DEVICES, SAMPLERS

GENERATED = {
    "PF13354": lambda shared: draw_protein_like(shared / "alignments/PF13354.fasta.gz", 202),
    "L300": lambda shared: draw_random_protein(300, 1.0),
    "L500": lambda shared: draw_random_protein(500, 1.0),
    "sparse": lambda shared: draw_random_protein(200, 0.01),
}
MIN_CALL_SECONDS = 0.04
REPEAT_COUNT = 5


def get_model_path(name, arguments):
    """Return an .npz file, so that parsing text is no part of any time."""
    if not (path := arguments.cache / f"{name}.npz").exists():
        shared = arguments.shared
        write_model(
            read_model(get_family_files(shared, name).params) if name in FAMILIES else GENERATED[name](shared), path
        )
    return path


def measure_rate(system, chain_count):
    """Return site updates a second in calls such as the driver makes, transfers included, and the last states."""
    rng, states = np.random.default_rng(0), system.get_target_states(chain_count)

    def measure_seconds(sweep_count):
        nonlocal states
        seeds, start_time = rng.integers(2**64, size=chain_count, dtype=np.uint64), time.perf_counter()
        states = system.run_sweeps(states, np.zeros(sweep_count), seeds, False).states
        return time.perf_counter() - start_time

    sweep_count = 8
    while measure_seconds(sweep_count) < MIN_CALL_SECONDS:
        sweep_count *= 2
    return states.size * sweep_count / np.median([measure_seconds(sweep_count) for _ in range(REPEAT_COUNT)]), states


def compare_rates(arguments):
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.npz") for name in arguments.models]
        for name, path in zip(arguments.models, paths, strict=True):
            model = read_model(get_model_path(name, arguments))
            system = PottsChains(model, sampler=arguments.sampler, device=arguments.device, allows_rounding=True)
            for chain_count in arguments.chains:
                rate, states = measure_rate(system, chain_count)
                print(f"{name}, {chain_count} chains, {system.device_name}: {rate / 1e6:.1f} M/s", flush=True)
            if arguments.peer:
                np.savez(path, fields=model.fields, couplings=model.couplings, states=states)
        if arguments.peer:
            script = Path(__file__).with_name("peer_sweeps.py")
            subprocess.run([arguments.peer, script, arguments.device, str(chain_count), *paths], check=True)


def measure_time_to_tolerance(arguments):
    for name in arguments.models:
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as directory:
                options = ["--device", arguments.device, "--seed", seed, "--time_limit", arguments.time_limit]
                command = [sys.executable, "-m", "entropy_core", "entropy", "-p", get_model_path(name, arguments)]
                measurement = measure_process([*command, "-o", directory, *options])
                data = json.loads(Path(directory, "entropy.json").read_text())["data"]
            figures = {key: data.get(key) for key in ("entropy", "entropy_error", "seconds", "site_updates")}
            print(f"{name}, {arguments.device}: {measurement.seconds:.1f} s, {figures}", flush=True)


if __name__ == "__main__":
    tasks = {"rates": compare_rates, "accuracy": measure_time_to_tolerance}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--shared", type=Path, required=True, help="a directory with models/ and alignments/")
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--peer", help="the Python interpreter that has adabmDCA; it runs the last of --chains")
    parser.add_argument(
        "--models", nargs="+", default=["RF00379", "CM", "PF13354", "L500"], help="or NAME.npz in --cache"
    )
    parser.add_argument("--cache", type=Path, help="a directory that keeps the models between runs")
    parser.add_argument("--chains", nargs="+", type=int, default=[512, 8192])
    parser.add_argument("--sampler", choices=SAMPLERS, default=DEFAULT_SAMPLER)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time_limit", type=float, default=3600)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        arguments.cache = arguments.cache or Path(temporary_directory)
        tasks[arguments.task](arguments)
