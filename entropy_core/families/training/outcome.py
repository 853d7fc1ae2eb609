"""The result of a fit, assembled from its verified model: its likelihood, its last checks and its origin."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.families.bound import FamilyBound
from entropy_core.families.filtering import FilteredAlignment
from entropy_core.families.preparation import Family
from entropy_core.families.settings import FitSettings
from entropy_core.families.training.data import TrainingData
from entropy_core.families.training.results import EpochRecord, FitResult
from entropy_core.families.training.stopping import LONG_RELATIVE_EXCESS
from entropy_core.families.training.verification import Verification
from entropy_core.inference.diagnostics import Z_THRESHOLD
from entropy_core.io.models.fit_origin import record_fit_origin
from entropy_core.potts.statistics import compute_frequencies, compute_profile_entropy

_MAX_RELATIVE_EXCESS = 0.03
_NOTED_NOISE_FRACTION = 0.2
_NOISE_NOTE = (
    "About {:.0%} of the variance of the alignment's correlations is sampling noise, which only an overfitted model "
    "reproduces."
)
_SMOOTH_MODEL_NOTE = (
    "Training ended once the model predicted the held-out rows better than the autoregressive one, since more steps "
    "would grow more basins than can be verified. The model is smoother than the family, so its entropy can exceed the "
    "bound."
)


class FitOutcome(NamedTuple):
    verification: Verification
    step_count: int
    history: tuple[EpochRecord, ...]
    has_finished: bool
    """Whether training stopped by its own rule."""
    is_smooth: bool
    """Whether that rule accepted a smoother model than the held-out rows call for."""


def create_fit_result(
    outcome: FitOutcome,
    alignment: FilteredAlignment,
    family: Family,
    data: TrainingData,
    bound: FamilyBound | None,
    settings: FitSettings,
) -> FitResult:
    verification, rows, held_out = outcome.verification, data.rows, data.held_out_rows
    model, annealing = verification.model, verification.annealing
    energy, energy_error = held_out.estimate_mean(model.energies(held_out.states)) if held_out else (math.nan,) * 2
    step_count = outcome.history[-1].step_count
    checks = [Check(CheckKind.TRAINING, outcome.has_finished, details={"step_count": step_count}), *verification.checks]
    if family.required_seconds:
        checks.append(Check(CheckKind.TIME, False, limit=settings.time_limit, required_seconds=family.required_seconds))
    if bound and held_out and annealing.converged:
        error = math.hypot(energy_error, annealing.log_z_error)
        bound = bound.tighten(energy + annealing.log_z, error, held_out.cluster_count)
        limit = (1 + _MAX_RELATIVE_EXCESS + LONG_RELATIVE_EXCESS * outcome.is_smooth) * bound.cross_entropy
        limit += Z_THRESHOLD * math.hypot(error, annealing.entropy_error, bound.cross_entropy_error)
        checks.append(Check(CheckKind.FITTED_ENTROPY, annealing.entropy <= limit, annealing.entropy, limit))
    is_kept, noise = alignment.is_column_kept, data.noise_fraction
    columns = () if is_kept.all() else tuple((np.flatnonzero(is_kept) + 1).tolist())
    names = {"model": model.name, "alphabet": model.alphabet, "letter_order": "known", "fingerprint": model.fingerprint}
    return FitResult(
        model=record_fit_origin(model, all(check.passed for check in checks), columns, len(is_kept) * bool(columns)),
        chains=verification.chains,
        alignment=rows.states,
        agreement=verification.agreement,
        checks=tuple(checks),
        settings=settings,
        sequence_count=len(rows.states),
        effective_sequence_count=rows.effective_count,
        held_out_cluster_count=held_out.cluster_count if held_out else 0,
        profile_entropy=compute_profile_entropy(compute_frequencies(rows.states, model.states, rows.weights)),
        log_z=annealing.log_z if annealing.converged else math.nan,
        log_z_error=annealing.log_z_error if annealing.converged else math.nan,
        validation_energy=energy,
        validation_energy_error=energy_error,
        step_count=outcome.step_count,
        history=outcome.history,
        notes=(
            *family.notes,
            *[_NOISE_NOTE.format(noise)] * (noise > _NOTED_NOISE_FRACTION),
            *[_SMOOTH_MODEL_NOTE] * outcome.is_smooth,
        ),
        bound=bound,
        verification=replace(annealing, draws=None, inputs=annealing.inputs | names),
    )
