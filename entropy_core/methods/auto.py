"""The default method: the θ path if there is a target and an independent replicate confirms it, or else annealing."""

from dataclasses import replace

import numpy as np

from entropy_core.checks import Check, CheckKind, select_failed
from entropy_core.formatting import Message
from entropy_core.methods.anneal.config import AnnealConfig, PilotConfig
from entropy_core.methods.anneal.replicate import Replicate, run_replicate
from entropy_core.methods.anneal.run import collect_basin_states, run_annealing
from entropy_core.methods.block_moves import learn_block_moves
from entropy_core.methods.checks import check_replicates
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.methods.theta.screened import screen_and_integrate
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import EntropyResult

# Annealing does not need chains to mix, so it is the faster method for those that are still unmixed by then.
_THETA_CONFIG = ThetaConfig(
    stop_at_first_failure=True, max_stalled_sweeps=512, max_unmixed_sweeps=4096, max_variance_per_site=200
)
_THETA_TIME_FRACTION = 0.7
# The replicate looks for a missed basin and does not enter the estimate, so one small round is enough.
_REPLICATE_CONFIG = AnnealConfig(
    pilot=PilotConfig(target_log_weight_variance=2.5, max_log_weight_variance=2.5),
    initial_chain_count=256,
    min_effective_sample_size=10,
)
_MAX_UNVISITED_SHIFT = 0.3  # standard errors; a smaller bias hardly changes the coverage
_MIN_VISIT_COUNT = 32  # then the skewness of the visits no longer spoils the standard error


def run_auto(driver: Driver, system: AnnealableSystem) -> Running[EntropyResult]:
    if not system.has_target:
        return (yield from run_annealing(driver, system))
    with driver.budget.allocate_time(_THETA_TIME_FRACTION):
        attempt, extra_states = yield from screen_and_integrate(driver, system, _THETA_CONFIG)
    if attempt.converged and extra_states is not None:
        attempt, extra_states = yield from _confirm_by_annealing(driver, system, attempt, extra_states)
    if attempt.converged or driver.budget.is_exhausted:
        return attempt
    cause = select_failed(attempt.checks)[0].describe_outcome()
    note = Message("Annealing took over because the θ path failed a check. {cause}", cause=cause)
    attempt = driver.add_cost(replace(attempt, draws=None))
    driver.update_progress(notes=(note,))
    result = yield from run_annealing(driver, system, extra_states=extra_states)
    return replace(result, notes=(note, *result.notes), replaced_attempt=attempt)


def _confirm_by_annealing(
    driver: Driver, system: AnnealableSystem, result: EntropyResult, extra_states: np.ndarray
) -> Running[tuple[EntropyResult, np.ndarray]]:
    """Add the check against one replicate of annealing. Return also `extra_states` with the basins that it found."""
    try:
        system = yield from learn_block_moves(driver, system, extra_states)
        replicate = yield from run_replicate(driver, system, extra_states, _REPLICATE_CONFIG)
    except TimeLimitError:
        if driver.settings.has_fixed_sweeps:
            note = "The given sizes used up time_limit, so no independent replicate confirmed the θ path."
            return replace(result, notes=(*result.notes, note)), extra_states
        return replace(result, checks=(*result.checks, driver.create_time_check())), extra_states
    annealed = replicate.create_result(driver, system, _REPLICATE_CONFIG)
    check = check_replicates(result, annealed)
    # The replicate is too small for its tails to matter: they widen its error.
    if failed := next((other for other in select_failed(annealed.checks) if other.kind is not CheckKind.TAILS), None):
        check = Check(CheckKind.CONFIRMING_REPLICATE, False, required_seconds=failed.required_seconds, causes=(failed,))
    checks = (*result.checks, check, _check_basin_visits(result, replicate))
    return replace(result, checks=checks), np.concatenate([extra_states, collect_basin_states(replicate)])


def _check_basin_visits(result: EntropyResult, replicate: Replicate) -> Check:
    """The θ path's error is valid only if many of its chains visit each basin that shifts the mean energy."""
    assert result.draws
    sample, energies, states = replicate.chains.sample, replicate.chains.energies, result.draws.states
    shifts = np.bincount(sample.strata, sample.weights * (energies - sample.compute_mean(energies)))
    components = replicate.assign_regions(np.concatenate(states)).reshape(states.shape[:2])
    relevant = np.flatnonzero(np.abs(shifts) > _MAX_UNVISITED_SHIFT * result.entropy_error)
    visit_count = min(((components == k).any(axis=0).sum() for k in relevant if k), default=states.shape[1])
    required = min(_MIN_VISIT_COUNT, states.shape[1] // 2)
    return Check(CheckKind.BASIN_VISITS, visit_count >= required, int(visit_count), required)
