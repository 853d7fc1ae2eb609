"""End-to-end comparison with `adabmDCA entropy`: at equal settings, and to a standard error of 0.1 nats.

python benchmarks/peer.py TASK --shared DIRECTORY --peer PATH_OF_ADABMDCA [--models NAME ...]
"""

import argparse
import json
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from models import FAMILIES, get_family_files, read_reference, write_random_protein
from timing import measure_process

from entropy_core import read_model, read_target
from entropy_core.potts.chains import PottsChains

GENERATED = {"L300": (300, 1.0), "sparse": (200, 0.01)}
ENTROPY_COMMAND = [sys.executable, "-m", "entropy_core", "entropy"]
# High enough that neither program has to search for it.
THETA_MAX = 8


def format_size_options(nchains, nsteps, nsweeps, endpoint_sweeps):
    settings = {
        "nchains": nchains,
        "nsteps": nsteps,
        "nsweeps": nsweeps,
        "nsweeps_zero": endpoint_sweeps,
        "nsweeps_theta": endpoint_sweeps,
    }
    return [f"--{name}={value}" for name, value in (settings | {"theta_max": THETA_MAX}).items()]


def run_command(command, files, options):
    """Return the measurement and the entropy, whether or not the run converged."""
    with tempfile.TemporaryDirectory() as output_directory:
        inputs = ["-p", files.params, "-t", files.target, "--alphabet", files.alphabet]
        measurement = measure_process([*command, *inputs, "-o", output_directory, *options])
        data = json.loads(Path(output_directory, "entropy.json").read_text())["data"]
    return measurement, data.get("unconfirmed_entropy", data["entropy"])


def run_peer(peer, files, options):
    return run_command([peer, "entropy", "--strategy", "mcmc", "--device", "cpu", "-d", files.target], files, options)


def compare_equal_settings(name, files, arguments):
    options = format_size_options(256, 20, 20, 50) if name == "L300" else format_size_options(1024, 50, 40, 200)

    def run_ours(count):
        return [run_command([*ENTROPY_COMMAND, "--method", "theta"], files, options)[0] for _ in range(count)]

    # The speed of a shared machine drifts, so our short run is the median of five around the peer's long one.
    before, peer_run, after = run_ours(3), run_peer(arguments.peer, files, options)[0], run_ours(2)
    our_run = sorted(before + after, key=lambda run: run.seconds)[2]
    return (
        f"{our_run.seconds:.1f} s and {our_run.megabytes:.0f} MB; adabmDCA {peer_run.seconds:.1f} s and "
        f"{peer_run.megabytes:.0f} MB; {peer_run.seconds / our_run.seconds:.1f} times faster"
    )


def measure_memory(name, files, arguments):
    our_run, _ = run_command([*ENTROPY_COMMAND, "--method", "theta"], files, format_size_options(10_000, 4, 2, 16))
    return f"{our_run.megabytes:.0f} MB with 10,000 chains"


def compare_bias(name, files, arguments):
    exact, lines = read_reference(arguments.shared, name)["entropy"], []
    runs = [[*format_size_options(128, 50, 20, 200), f"--seed={seed}"] for seed in range(6)]
    our_entropies = [run_command([*ENTROPY_COMMAND, "--method", "theta"], files, options)[1] for options in runs]
    peer_entropies = [run_peer(arguments.peer, files, options)[1] for options in runs]
    for program, values in (("ours", our_entropies), ("adabmDCA", peer_entropies)):
        bias, deviation = np.mean(values) - exact, np.std(values, ddof=1)
        lines.append(f"{program}: bias {bias:+.2f}, standard deviation {deviation:.2f} nats")
    return "; ".join(lines)


def measure_peer_speed(peer, files, chain_count=8192):
    """Return adabmDCA's start-up seconds and its seconds per sweep of one chain, to extrapolate long runs from."""
    startup_seconds = run_peer(peer, files, format_size_options(64, 2, 1, 10))[0].seconds
    run_seconds = run_peer(peer, files, format_size_options(chain_count, 2, 30, 30))[0].seconds
    return startup_seconds, (run_seconds - startup_seconds) / (chain_count * 120)


def estimate_default_seconds(startup_seconds, seconds_per_sweep):
    """Extrapolate to 8,192 chains, 100 sweeps at each end and 100 steps of 100, excluding the search for theta_max."""
    return startup_seconds + seconds_per_sweep * 8192 * 10_200


def compare_defaults(name, files, arguments):
    """Time our default run, with the target and without, against the peer's extrapolated one."""
    peer_seconds = estimate_default_seconds(*measure_peer_speed(arguments.peer, files))
    lines = [f"adabmDCA {peer_seconds:.0f} s"]
    for label, target in (("with", ["-t", files.target]), ("without", [])):
        with tempfile.TemporaryDirectory() as directory:
            command = [*ENTROPY_COMMAND, "-p", files.params, *target, "-o", directory]
            seconds = np.median([measure_process([*command, f"--seed={seed}"]).seconds for seed in range(5)])
        lines.append(f"{label} a target {seconds:.1f} s, ratio {peer_seconds / seconds:.0f}")
    return "; ".join(lines)


def compare_time_to_tolerance(name, files, arguments):
    our_seconds = np.median([run_command(ENTROPY_COMMAND, files, [f"--seed={seed}"])[0].seconds for seed in range(5)])
    startup_seconds, seconds_per_sweep = measure_peer_speed(arguments.peer, files)
    chain_count, nsteps, nsweeps = find_cheapest_peer_settings(files, read_reference(arguments.shared, name))
    tuned_seconds = startup_seconds + seconds_per_sweep * chain_count * (nsteps * nsweeps + 200)
    return (
        f"{our_seconds:.2f} s; adabmDCA tuned to {chain_count} chains and {nsteps} steps of {nsweeps} sweeps "
        f"{tuned_seconds:.0f} s, ratio {tuned_seconds / our_seconds:.0f}"
    )


def find_cheapest_peer_settings(files, reference):
    """Tune adabmDCA's method on our sampler for a standard error of 0.1 nats and a bias below 0.1 nats.

    If no schedule has so small a bias, the largest is returned, and the peer's time is a lower bound.
    """
    model, rng, chain_count = read_model(files.params), np.random.default_rng(0), 2048
    system = PottsChains(model, read_target(files.target, model).states, sampler="metropolized_gibbs")

    def run_sweeps(states, theta, sweeps):
        seeds = rng.integers(2**64, size=chain_count, dtype=np.uint64)
        return system.run_sweeps(states, np.full(sweeps, theta), seeds, False)

    unbiased_trace = run_sweeps(system.draw_initial_states(chain_count, rng).states, 0, 1000)
    biased_trace = run_sweeps(system.get_target_states(chain_count), THETA_MAX, 300)
    target_fraction = (biased_trace.affinity[100:] == model.length).mean()
    biased_log_z = THETA_MAX * model.length - system.target_energy - np.log(target_fraction)
    for nsteps, nsweeps in sorted(product((20, 40), (5, 10, 20, 40, 80, 160, 320)), key=np.prod):
        trace, grid, identities = unbiased_trace, np.linspace(0, THETA_MAX, nsteps), []
        for theta in grid:
            trace = run_sweeps(trace.states, theta, nsweeps)
            identities.append(trace.affinity[-1])
        integrals = np.trapezoid(identities, grid, axis=0)
        if abs(biased_log_z - integrals.mean() - reference["log_z"]) < 0.1:
            break
    return round((unbiased_trace.energy[500:].var() + integrals.var()) / 0.1**2), nsteps, nsweeps


if __name__ == "__main__":
    tasks = {
        "equal": compare_equal_settings,
        "default": compare_defaults,
        "bias": compare_bias,
        "accuracy": compare_time_to_tolerance,
        "memory": measure_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--shared", type=Path, required=True, help="a directory with models/ and reference/")
    parser.add_argument("--peer", required=True, help="the adabmDCA program")
    parser.add_argument("--models", nargs="+", choices=[*FAMILIES, *GENERATED], default=FAMILIES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        warm_up = write_random_protein(Path(directory, "warm-up.dat"), 4, 1.0)
        for files in (warm_up, get_family_files(arguments.shared, "PF00014")):  # both widths of the kernel
            run_command(ENTROPY_COMMAND, files, ["--tolerance=1"])
        run_peer(arguments.peer, warm_up, format_size_options(64, 2, 1, 10))
        for name in arguments.models:
            path = Path(directory, "model.dat")
            files = (
                get_family_files(arguments.shared, name)
                if name in FAMILIES
                else write_random_protein(path, *GENERATED[name])
            )
            print(f"{name}: {tasks[arguments.task](name, files, arguments)}", flush=True)
