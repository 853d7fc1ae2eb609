"""The correction of a result for the rounding of the couplings in a 16-bit table."""

import math
from dataclasses import replace

import numpy as np

from entropy_core.potts.chains import PottsChains
from entropy_core.sampling.results import EntropyResult

_MAX_STATE_COUNT = 8192


def remove_rounding_bias(result: EntropyResult, system: PottsChains) -> EntropyResult:
    """Reweight the draws from the rounded model to the exact one, and shift ⟨E⟩/T and ln Z by the difference."""
    if not (system.is_rounded and result.draws):
        return result
    states = result.draws.states[-max(_MAX_STATE_COUNT // len(result.draws.weights), 1) :]
    rows, shape = states.reshape(-1, system.sites), states.shape[:2]
    rounded, exact = system.compute_energies(rows).reshape(shape), system.model.energies(rows).reshape(shape)
    exact = exact / system.temperature
    weights = result.draws.weights / result.draws.weights.sum() / len(states)
    exact_weights = weights * np.exp(rounded - exact)
    log_z_shift = math.log(exact_weights.sum())
    exact_weights /= exact_weights.sum()
    rounded_mean, exact_mean = (weights * rounded).sum(), (exact_weights * exact).sum()
    energy_shift = float(exact_mean - rounded_mean)
    influences = exact_weights * (exact - exact_mean + 1) - weights * (rounded - rounded_mean + 1)
    return replace(
        result,
        reduced_energy=result.reduced_energy + energy_shift,
        log_z=result.log_z + log_z_shift,
        error_parts=result.error_parts | {"rounding": float(np.linalg.norm(influences.sum(axis=0)))},
        path=result.path and replace(result.path, free_energy=result.path.free_energy - log_z_shift),
        estimates=tuple(
            item._replace(entropy=item.entropy + energy_shift + log_z_shift, log_z=item.log_z + log_z_shift)
            for item in result.estimates
        ),
    )
