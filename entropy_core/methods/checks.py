"""Checks that apply to the result of any method."""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.inference.diagnostics import ROUNDING_ERROR, Z_THRESHOLD
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import EntropyResult


def check_lower_bounds(result: EntropyResult, system: AnnealableSystem, samples: Sequence[np.ndarray]) -> Check:
    """Compare ln Z with two exact lower bounds, from the distinct states of `samples` and from the profile of each."""
    distinct_states = np.array(list({row.tobytes(): row for rows in samples for row in rows}.values()))
    state_bound = float(np.logaddexp.reduce(-system.compute_energies(distinct_states)))
    bound = max(state_bound, float(system.fit_mixture(samples).compute_log_z_bounds().max()))
    margin = Z_THRESHOLD * result.log_z_error + ROUNDING_ERROR * (1 + 0.01 * abs(bound))
    details = {"log_z": (result.log_z, result.log_z_error)}
    return Check(CheckKind.BOUNDS, result.log_z >= bound - margin, result.log_z, bound, details)


def check_replicates(first: EntropyResult, second: EntropyResult) -> Check:
    """Compare the entropy and ln Z of two independent runs."""
    z_score = max(
        abs(first.unconfirmed_entropy - second.unconfirmed_entropy)
        / math.hypot(first.entropy_error, second.entropy_error),
        abs(first.log_z - second.log_z) / math.hypot(first.log_z_error, second.log_z_error),
    )
    details = {
        "first": (first.unconfirmed_entropy, first.entropy_error),
        "second": (second.unconfirmed_entropy, second.entropy_error),
    }
    return Check(CheckKind.REPLICATES, z_score <= Z_THRESHOLD, z_score, Z_THRESHOLD, details)
