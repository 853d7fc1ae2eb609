"""Checks that apply to the result of any method."""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.inference.diagnostics import ROUNDING_ERROR, Z_THRESHOLD
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import Check, EntropyResult
from entropy_core.units import format_estimate

MISSED_BASIN_REMEDY = "A basin was missed: give the alignment, or raise time_limit."


def check_lower_bounds(result: EntropyResult, system: AnnealableSystem, samples: Sequence[np.ndarray]) -> Check:
    """Compare ln Z with two exact lower bounds, from the distinct states of `samples` and from the profile of each."""
    distinct_states = np.array(list({row.tobytes(): row for rows in samples for row in rows}.values()))
    state_bound = float(np.logaddexp.reduce(-system.compute_energies(distinct_states)))
    bound = max(state_bound, float(system.fit_mixture(samples).compute_log_z_bounds().max()))
    margin = Z_THRESHOLD * result.log_z_error + ROUNDING_ERROR * (1 + 0.01 * abs(bound))
    finding = f"ln Z is {format_estimate(result.log_z, result.log_z_error)}, and cannot be below {bound:.2f} nats"
    return Check("Bounds", result.log_z >= bound - margin, finding, MISSED_BASIN_REMEDY)


def check_replicates(first: EntropyResult, second: EntropyResult) -> Check:
    """Compare the entropy and ln Z of two independent runs."""
    z_score = max(
        abs(first.unconfirmed_entropy - second.unconfirmed_entropy)
        / math.hypot(first.entropy_error, second.entropy_error),
        abs(first.log_z - second.log_z) / math.hypot(first.log_z_error, second.log_z_error),
    )
    entropies = " and ".join(format_estimate(run.unconfirmed_entropy, run.entropy_error) for run in (first, second))
    finding = f"independent replicates gave {entropies}; S and ln Z are within {z_score:.1f} standard errors"
    return Check("Replicates", z_score <= Z_THRESHOLD, finding, MISSED_BASIN_REMEDY)
