"""The result for a nearby model, from the same draws: the exact model of a 16-bit table, or a corrected fit."""

import math
from dataclasses import replace

import numpy as np

from entropy_core.potts.chains import PottsChains
from entropy_core.sampling.results import EntropyResult

_MAX_STATE_COUNT = 8192


def remove_rounding_bias(result: EntropyResult, system: PottsChains) -> EntropyResult:
    """Correct `result` for the rounding of the couplings, if `system` rounds them."""
    if not (system.is_rounded and result.draws):
        return result
    states = result.draws.states[-max(_MAX_STATE_COUNT // len(result.draws.weights), 1) :]
    rows, shape = states.reshape(-1, system.sites), states.shape[:2]
    rounded, exact = system.compute_energies(rows), system.model.energies(rows) / system.temperature
    return reweight_result(result, rounded.reshape(shape), exact.reshape(shape), "rounding")[0]


def reweight_result(
    result: EntropyResult, old_energies: np.ndarray, new_energies: np.ndarray, error_part: str
) -> tuple[EntropyResult, np.ndarray]:
    """Shift ⟨E⟩/T and ln Z to those of another model, and return also each chain's weight under that model.

    The energies are E/T of the draws, as (time, chain). The error of the shift is added to `error_part`.
    """
    assert result.draws
    old_weights = result.draws.weights / result.draws.weights.sum() / len(old_energies)
    max_change = float((old_energies - new_energies).max())
    new_weights = old_weights * np.exp(old_energies - new_energies - max_change)
    log_z_shift = math.log(new_weights.sum()) + max_change
    new_weights /= new_weights.sum()
    old_mean, new_mean = (old_weights * old_energies).sum(), (new_weights * new_energies).sum()
    energy_shift = float(new_mean - old_mean)
    on_energy = (new_weights * (new_energies - new_mean) - old_weights * (old_energies - old_mean)).sum(axis=0)
    on_log_z = (new_weights - old_weights).sum(axis=0)
    error = math.hypot(result.error_parts.get(error_part, 0), np.linalg.norm(on_energy + on_log_z))
    shifted = replace(
        result,
        reduced_energy=result.reduced_energy + energy_shift,
        reduced_energy_error=math.hypot(result.reduced_energy_error, np.linalg.norm(on_energy)),
        log_z=result.log_z + log_z_shift,
        log_z_error=math.hypot(result.log_z_error, np.linalg.norm(on_log_z)),
        error_parts=result.error_parts | {error_part: error},
        path=result.path and replace(result.path, free_energy=result.path.free_energy - log_z_shift),
        estimates=tuple(
            item._replace(entropy=item.entropy + energy_shift + log_z_shift, log_z=item.log_z + log_z_shift)
            for item in result.estimates
        ),
    )
    return shifted, new_weights.sum(axis=0)
