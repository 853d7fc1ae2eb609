"""The test of a fitted model on fresh equilibrium chains, and the correction of its subfamilies' weights."""

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from entropy_core.checks import Check, CheckKind, select_failed
from entropy_core.families.settings import FRESH_CHAIN_COUNT
from entropy_core.families.training.data import TrainingData
from entropy_core.methods.anneal.config import AnnealConfig, ExplorationConfig, PilotConfig
from entropy_core.methods.anneal.run import describe_subfamilies
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.equilibrium import (
    ENTROPY_TOLERANCE,
    advance_chains,
    anneal_weighted_chains,
    create_driver,
    resample_rows,
)
from entropy_core.potts.model import PottsModel
from entropy_core.potts.profiles import draw_independent_sites
from entropy_core.potts.reweighting import remove_rounding_bias, reweight_result
from entropy_core.potts.statistics import Agreement, Moments, compare_moments, compute_moments
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.results import Draws, EntropyResult

_ANNEAL_CONFIG = AnnealConfig(
    ExplorationConfig(further_chains_per_basin=0, rugged_singleton_fraction=1, cooling_level=0),
    PilotConfig(
        initial_component_count=192,
        target_log_weight_variance=1.2,
        max_log_weight_variance=3.5,
        tries_uniform_start=False,
        max_probe_weight=100,
        log_negligible_entropy=-5,
    ),
    reuses_plan=True,
)
"""The entropy need not be precise, and a heavy chain adds noise, which tends to lower the Pearson correlation.
So pilot runs end once they reach every basin. The basins of a fitted model lie around the rows, so the searches and the
start that need no alignment are left out, and one exploration finds them for both replicates."""
_EFFECTIVE_SAMPLE_SIZE_RANGE = (512, 4096)
_MIN_REUSED_FRACTION = 0.5
"""Of the effective sample size. A correction absorbs the noise of the chains that it was fitted to, so the checks would
not notice too few of them."""
_SWEEP_COUNTS = (8, 8, 16, 32, 64)
_DEFAULT_PEARSON = 0.9
_NOISE_FACTOR = 2.0
_MIN_PEARSON_GAIN = 0.003
_MAX_RELATIVE_FREQUENCY_ERROR = 0.08
"""In standard deviations of a letter's indicator. Two subfamilies whose weights are off by 0.06 give about this."""


class Verification(NamedTuple):
    model: PottsModel
    annealing: EntropyResult
    chains: np.ndarray
    moments: Moments
    agreement: Agreement
    equilibrium_check: Check
    frequency_check: Check
    correlation_check: Check

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.equilibrium_check, self.frequency_check, self.correlation_check

    @property
    def has_passed(self) -> bool:
        return all(check.passed for check in self.checks)


def verify_model(
    model: PottsModel,
    data: TrainingData,
    target: float | None,
    time_limit: float,
    seed: int,
    device: str,
    previous: Verification | None = None,
) -> Running[Verification]:
    """Anneal chains independent of the training chains, resample them, and compare them with the alignment.

    If `model` is a correction of the model of `previous`, those chains are first tried again with new weights.
    """
    system = data.create_system(model, device)
    driver = create_driver(system, time_limit, seed)
    sample_size = _choose_sample_size(data, target or _DEFAULT_PEARSON)
    if previous and previous.model is not model and previous.annealing.converged:
        annealing = _reweight_annealing(previous, model)
        if annealing.draws and annealing.draws.effective_sample_size >= _MIN_REUSED_FRACTION * sample_size:
            verification = yield from _compare_chains(driver, system, annealing, data, target)
            if verification.has_passed:
                return verification
    config = replace(_ANNEAL_CONFIG, max_tail_influence=_choose_entropy_precision(model, data))
    annealing = yield from anneal_weighted_chains(driver, system, sample_size, config)
    annealing = replace(remove_rounding_bias(annealing, system), inputs={"device": system.device_name})
    return (yield from _compare_chains(driver, system, annealing, data, target))


def _reweight_annealing(previous: Verification, model: PottsModel) -> EntropyResult:
    draws = cast(Draws, previous.annealing.draws)
    old_energies, new_energies = (item.energies(draws.states[-1])[None] for item in (previous.model, model))
    result, weights = reweight_result(previous.annealing, old_energies, new_energies, "weights")
    if draws.subfamilies is not None:
        totals = tuple(sorted(np.bincount(draws.subfamilies + 1, weights)[1:].tolist(), reverse=True))
        result = replace(result, subfamily_shares=totals, notes=describe_subfamilies(totals))
    return replace(result, draws=Draws(draws.states, weights))


def _compare_chains(
    driver: Driver, system: PottsChains, annealing: EntropyResult, data: TrainingData, target: float | None
) -> Running[Verification]:
    model = system.model
    if annealing.draws:
        chains = resample_rows(annealing.draws.states[-1], annealing.draws.weights, FRESH_CHAIN_COUNT, driver.rng)
    else:  # the time limit came first
        chains = draw_independent_sites(data.moments.frequencies, FRESH_CHAIN_COUNT, driver.rng)
    buffer, previous_pearson = np.empty_like(data.moments.correlations), -math.inf
    for sweep_count in _SWEEP_COUNTS:  # copies of one chain add noise, which lowers the correlation until they separate
        chains = yield from advance_chains(driver, system, chains, sweep_count)
        moments = compute_moments(chains, model.states, out=buffer)
        agreement = compare_moments(data.moments, moments)
        has_time = driver.budget.estimate_sweep_budget(len(chains)) >= 2 * sweep_count
        if agreement.pearson < previous_pearson + _MIN_PEARSON_GAIN or not (has_time and annealing.converged):
            break
        previous_pearson = agreement.pearson
    checks = (
        _check_equilibrium(annealing),
        _check_frequencies(agreement, data),
        _check_pearson(agreement, target) if target else _check_residual_correlations(agreement, data),
    )
    return Verification(model, annealing, chains, moments, agreement, *checks)


def _choose_sample_size(data: TrainingData, required_pearson: float) -> int:
    """Copies of a chain stay alike in the slow modes. That noise matters more, the closer the target is to 1."""
    size = FRESH_CHAIN_COUNT * data.compute_chain_noise_ratio(required_pearson) / 2
    return int(np.clip(size, *_EFFECTIVE_SAMPLE_SIZE_RANGE))


def _choose_entropy_precision(model: PottsModel, data: TrainingData) -> float:
    """Return the nats by which one chain may move the entropy. Another fit would differ by the held-out error."""
    rows = data.held_out_rows
    return max(ENTROPY_TOLERANCE, rows.estimate_mean(model.energies(rows.states))[1] if rows else 0.0)


def _check_equilibrium(annealing: EntropyResult) -> Check:
    return Check(CheckKind.FIT_EQUILIBRIUM, annealing.converged, causes=select_failed(annealing.checks))


def _check_frequencies(agreement: Agreement, data: TrainingData) -> Check:
    """Pearson's correlation ignores scale, so it does not detect wrong weights of two subfamilies. This does."""
    frequencies = data.moments.frequencies
    relative_variance = _MAX_RELATIVE_FREQUENCY_ERROR**2 + 2 / data.rows.effective_count
    limit, error = (
        math.sqrt(np.mean(frequencies * (1 - frequencies)) * relative_variance),
        agreement.frequency_rms_error,
    )
    return Check(CheckKind.FREQUENCIES, error <= limit, error, limit)


def _check_pearson(agreement: Agreement, required: float) -> Check:
    return Check(CheckKind.CORRELATIONS, agreement.pearson >= required, agreement.pearson, required)


def _check_residual_correlations(agreement: Agreement, data: TrainingData) -> Check:
    """Allow for the part of the alignment's correlations that is sampling noise, which must not be fitted.

    Where all of it is noise, the model still fails if it has correlations that the alignment lacks.
    """
    noise_fraction = data.noise_fraction * (1 + data.rows.effective_count / FRESH_CHAIN_COUNT)
    allowed_fraction = (1 - _DEFAULT_PEARSON**2) * (1 - data.noise_fraction) + _NOISE_FACTOR * noise_fraction
    uncorrelated = Moments(data.moments.frequencies, np.zeros_like(data.moments.correlations))
    limit = math.sqrt(allowed_fraction) * compare_moments(data.moments, uncorrelated).correlation_rms_error
    error = agreement.correlation_rms_error
    return Check(CheckKind.RESIDUAL_CORRELATIONS, error <= limit, error, limit)
