"""The mean log-likelihood of an alignment under a Potts model, and the KL divergence between two models."""

import math
import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from entropy_core.analysis.probabilities import add_default_alignment, load_model_and_result, log_probabilities
from entropy_core.api import entropy
from entropy_core.checks import Check
from entropy_core.errors import InputError
from entropy_core.families.neighbors import reweight_rows
from entropy_core.families.rows import WeightedRows
from entropy_core.families.settings import TRAINING_SAMPLER
from entropy_core.formatting import join_text
from entropy_core.inputs.loading import AlignmentSource, ModelSource, load_inputs
from entropy_core.io.alignments.queries import SequenceSource, read_queries
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.equilibrium import advance_chains, create_driver
from entropy_core.potts.letters import is_same_alphabet, recode_states
from entropy_core.potts.model import PottsModel
from entropy_core.provenance import Provenance, record_arrays, record_file
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.sampling.results import Draws, EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end
from entropy_core.units import format_estimate

_SWEEPS_PER_READING = 8
_MAX_READING_COUNT = 256


@dataclass(frozen=True, repr=False)
class LikelihoodEstimate(Result):
    """A value in nats with its standard error. It is NaN if a run failed its checks, and `notes` then say why."""

    value: float
    error: float
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    """Those of the runs that gave ln Z."""
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.error)

    def _list_report_lines(self, unit: str) -> list[str]:
        return [format_estimate(self.value, self.error, unit), *self.notes]

    def _describe_method(self) -> MethodText:
        return MethodText(
            "Log-probabilities were computed as ln P = −E/T − ln Z, with ln Z from Monte Carlo runs, and were averaged "
            "over the sequences. The standard error includes that of ln Z."
        )


def compute_mean_log_likelihood(
    model: ModelSource,
    alignment: SequenceSource,
    result: EntropyResult | str | Path | None = None,
    *,
    reweighting: bool = True,
    alphabet: str | None = None,
    **options: Any,
) -> LikelihoodEstimate:
    """Compute the weighted mean of ln P over an alignment's rows, which is minus their cross-entropy.

    Parameters
    ----------
    model : PottsModel or path
    alignment : path, Alignment, array, or strings
        Rows with a letter that the model lacks are skipped, and counted in the notes.
    result : EntropyResult or path, optional
        A converged result for `model`, which supplies ln Z and the temperature. By default `entropy` is run.
    reweighting : bool
        Whether to drop duplicates and down-weight rows above 80% identity, as adabmDCA does.
    alphabet : str, optional
        The alphabet of the model file, as in `read_model`.
    **options
        The keywords of `entropy`. They are not allowed together with `result`.

    Returns
    -------
    LikelihoodEstimate
        In nats per sequence. The error combines that of ln Z with the variance between clusters of rows.
    """
    if result is not None:
        model, result = load_model_and_result(model, result, alphabet)
    is_file = isinstance(alignment, str | Path) and os.path.isfile(alignment)  # noqa: PTH113 (pathlib raises on text)
    model = load_inputs(model, alignment=cast(Path, alignment) if is_file else None, alphabet=alphabet).model
    queries = read_queries(alignment, model)
    if queries.alphabet:
        model.require_letter_order()
    if not len(queries.states):
        raise InputError(f"No sequence matches the model's alphabet {model.alphabet}.")
    rows = reweight_rows(queries.states) if reweighting else WeightedRows.from_independent(queries.states)
    if result is None:
        result, options = entropy(model, **add_default_alignment(options, queries._replace(states=rows.states))), {}
    table = log_probabilities(model, rows.states, result, **options)
    record = record_file("sequences", alignment) or record_arrays("sequences", "sequences", queries.states)
    provenance = Provenance(
        (*result.provenance.inputs, record), {**result.provenance.settings, "reweighting": reweighting}
    )
    create_estimate = partial(LikelihoodEstimate, checks=result.checks, provenance=provenance)
    log_p = table["log_probability"].to_numpy()
    notes = [f"Skipped {len(queries.skip_reasons):,} unreadable sequences."] if queries.skip_reasons else []
    if forbidden_count := int(np.isinf(log_p).sum()):
        return create_estimate(-math.inf, 0.0, (*notes, f"The model forbids {forbidden_count:,} sequences."))
    mean, error = rows.estimate_mean(log_p)
    if math.isnan(error):
        notes.append("The sequences form one cluster, so the error is that of ln Z alone.")
    return create_estimate(mean, math.hypot(np.nan_to_num(error), table["error"].iloc[0]), tuple(notes))


def compute_kl_divergence(
    model: ModelSource,
    other_model: ModelSource,
    *,
    alignment: AlignmentSource = None,
    alphabet: str | None = None,
    temperature: float = 1.0,
    tolerance: float = Settings.tolerance,
    time_limit: float = Settings.time_limit,
    seed: int = Settings.seed,
    device: str = "auto",
) -> LikelihoodEstimate:
    """Compute KL(P ‖ Q) = ⟨E_Q − E_P⟩_P / T + ln Z_Q − ln Z_P, by annealing both models.

    Parameters
    ----------
    model, other_model : PottsModel or path
        P and Q. They need the same length and letters, in any order and gauge.
    alignment : path or array, optional
        Initial states, from which hidden basins are found.
    alphabet : str, optional
        The alphabet of the model files, as in `read_model`.
    temperature : float
        T, for both models.
    tolerance : float
        The standard error that each of the three terms aims for, in nats.
    time_limit : float
        Seconds for the three terms together.
    seed : int
    device : {"auto", "cpu", "cuda"}

    Returns
    -------
    LikelihoodEstimate
        In nats. It is infinite if Q forbids a state that P allows.
    """
    settings = Settings(tolerance=tolerance, time_limit=time_limit, seed=seed)
    inputs = load_inputs(model, alignment=alignment, alphabet=alphabet)
    other_inputs = load_inputs(other_model, alphabet=alphabet)
    other = _align_letters(other_inputs.model, inputs.model)
    provenance = Provenance(
        (*inputs.provenance.inputs, other_inputs.provenance.inputs[0]._replace(role="other_model")),
        {"temperature": temperature, "tolerance": tolerance, "time_limit": time_limit, "seed": seed},
    )
    if (other.forbidden & ~inputs.model.forbidden).any():
        return LikelihoodEstimate(
            math.inf, 0.0, ("The second model forbids a state that the first allows.",), (), provenance
        )
    options: dict[str, Any] = {"temperature": temperature, "tolerance": tolerance, "device": device}
    seeds = np.random.default_rng(settings.seed).integers(2**63, size=3).tolist()
    first = entropy(inputs.model, **inputs.sequence_arguments, **options, time_limit=time_limit / 3, seed=seeds[0])
    if not first.converged:
        return LikelihoodEstimate(
            math.nan, math.nan, (join_text(" ", ["First model:", first.verdict]),), first.checks, provenance
        )
    # Wherever P has weight, Z_Q must include it.
    draws = cast(Draws, first.draws)
    starts = {"alignment": inputs.initial_states.get("alignment"), "chains": draws.states[-1]}
    second = entropy(other, **starts, **options, time_limit=time_limit / 3, seed=seeds[1])
    checks = first.checks + second.checks
    if not second.converged:
        return LikelihoodEstimate(
            math.nan, math.nan, (join_text(" ", ["Second model:", second.verdict]),), checks, provenance
        )

    system = PottsChains(inputs.model, None, temperature, TRAINING_SAMPLER, device=device)
    mean, variance, covariance = _average_energy_difference(system, other, draws, replace(settings, seed=seeds[2]))
    # The same weights give the mean and ln Z_P, so their errors are correlated.
    covariance = min(covariance, math.sqrt(variance) * first.log_z_error)
    variance += first.log_z_error**2 + second.log_z_error**2 - 2 * covariance
    return LikelihoodEstimate(mean + second.log_z - first.log_z, math.sqrt(variance), (), checks, provenance)


def _align_letters(model: PottsModel, reference: PottsModel) -> PottsModel:
    """Return `model` with its states in the order of `reference`."""
    if model.length != reference.length or not is_same_alphabet(model.alphabet, reference.alphabet):
        raise InputError(
            f"The models must have the same sites and letters, but the first has {reference.length} sites of "
            f"{reference.alphabet} and the second {model.length} sites of {model.alphabet}."
        )
    if model.metadata.is_order_assumed != reference.metadata.is_order_assumed:
        model.require_letter_order()
        reference.require_letter_order()
    if model.alphabet == reference.alphabet:
        return model
    order = recode_states(np.arange(model.states, dtype=np.uint8), reference.alphabet, model.alphabet)
    return PottsModel.from_arrays(model.fields[:, order], model.couplings[:, order][..., order], reference.alphabet)


def _average_energy_difference(
    system: PottsChains, other: PottsModel, draws: Draws, settings: Settings
) -> tuple[float, float, float]:
    """Return ⟨E_Q − E_P⟩/T, its variance, and its covariance with ln Z_P. A chain keeps its weight as it moves."""
    driver = create_driver(system, settings.time_limit / 3, settings.seed)
    states, weights, totals = draws.states[-1], draws.weights, np.zeros(len(draws.weights))
    for count in range(1, _MAX_READING_COUNT + 1):
        totals += (other.energies(states) - system.model.energies(states)) / system.temperature
        mean = float(weights @ totals) / count
        influences = weights * (totals / count - mean)
        variance = float(influences @ influences)
        if variance <= settings.tolerance**2 or driver.budget.is_exhausted:
            break
        states = cast(np.ndarray, run_to_end(advance_chains(driver, system, states, _SWEEPS_PER_READING)).states)
    return mean, variance, float(influences @ weights)
