"""adabmDCA's site updates a second. `devices.py` runs this with the interpreter of adabmDCA's environment.

python benchmarks/peer_sweeps.py DEVICE CHAIN_COUNT FILE.npz ...
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from adabmDCA.cuda_kernels.sampling import prepare_sampler

MIN_SECONDS = 0.25


def measure_rate(path, device, chain_count):
    arrays = dict(np.load(path))
    parameters = {"bias": arrays["fields"], "coupling_matrix": arrays["couplings"]}
    parameters = {name: torch.tensor(array, dtype=torch.float32, device=device) for name, array in parameters.items()}
    states = torch.tensor(np.resize(arrays["states"], (chain_count, len(arrays["fields"]))), device=device).long()
    chains = torch.nn.functional.one_hot(states, arrays["fields"].shape[1]).float()
    run_sweeps = prepare_sampler("metropolized_gibbs", device)  # its default

    def measure_seconds(sweep_count):
        start_time = time.perf_counter()
        run_sweeps(chains, parameters, sweep_count)[0, 0, 0].item()  # waits for the device
        return time.perf_counter() - start_time

    measure_seconds(1)
    sweep_count = 2
    while (seconds := measure_seconds(sweep_count)) < MIN_SECONDS:
        sweep_count *= 4
    return states.numel() * sweep_count / min(seconds, measure_seconds(sweep_count))


if __name__ == "__main__":
    device, chain_count, *paths = sys.argv[1:]
    for path in paths:
        rate = measure_rate(path, torch.device(device), int(chain_count))
        print(f"{Path(path).stem}, {chain_count} chains, adabmDCA on {device}: {rate / 1e6:.1f} M/s", flush=True)
