"""The entropy of a sequence family: that of a model fitted to its alignment, with the context that it needs."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, cast

from entropy_core.api import entropy_run
from entropy_core.errors import create_parameter_error
from entropy_core.families.training.results import FitResult
from entropy_core.formatting import Message
from entropy_core.progress import Phase
from entropy_core.result import MethodText
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end

_MIN_HELD_OUT_CLUSTER_COUNT = 30
"""With fewer, the standard error of the cross-entropy is itself unreliable."""
_MAX_RELATIVE_GAP = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class FamilyEntropyResult(EntropyResult):
    """An `EntropyResult` for a fitted model. It has converged only if the fit has too.

    The added fields are those of `FitResult`, at T = 1.
    """

    effective_sequence_count: float = math.nan
    profile_entropy: float = math.nan
    validation_cross_entropy: float = math.nan
    validation_cross_entropy_error: float = math.nan
    pearson: float = math.nan
    small_alignment_warning: str = ""
    """Why the model's entropy says little about the family's, if that is so. It is also among the `notes`."""

    def _describe_method(self) -> MethodText:
        text, citations = super()._describe_method()
        fit_text = "A Potts model was fitted to the alignment by Boltzmann learning with persistent chains {}."
        return MethodText(f"{fit_text} {text} The error excludes that of the fit.", ("Tieleman 2008", *citations))


def iterate_family_entropy(fit: FitResult, **options: Any) -> Running[None]:
    """Run `estimate_family_entropy` as a generator, to watch or stop it.

    Parameters
    ----------
    fit, **options
        As in `estimate_family_entropy`.

    Yields
    ------
    Snapshot
        The progress. The last one has the `result`.
    """
    if not isinstance(fit, FitResult):
        raise create_parameter_error("fit", f"must be the result of fit_model, not {type(fit).__name__}.")
    if not fit.converged:
        temperature, names = options.get("temperature", 1.0), {"model": fit.model.name, "alphabet": fit.model.alphabet}
        result = EntropyResult("anneal", Settings(), (), fit.model.length, temperature, {}, inputs=names)
        yield Snapshot(Phase.DONE, method="anneal", result=_add_fit(result, fit))
        return
    # A fit that release 0.2.0 stored has no alignment.
    for snapshot in entropy_run(fit.model, alignment=fit.alignment if len(fit.alignment) else fit.chains, **options):
        yield replace(snapshot, result=_add_fit(snapshot.result, fit)) if snapshot.result else snapshot


def estimate_family_entropy(fit: FitResult, **options: Any) -> FamilyEntropyResult:
    """Estimate the entropy of a fitted model, and judge what it says about the family.

    Parameters
    ----------
    fit : FitResult
        From `fit_model`. Its alignment starts some of the chains.
    **options
        The keywords of `entropy`, such as `tolerance` and `seed`.

    Returns
    -------
    FamilyEntropyResult
        In nats. Its `entropy` is NaN unless both the fit and the run converged. Its error excludes that of the fit.
    """
    return cast(FamilyEntropyResult, run_to_end(iterate_family_entropy(fit, **options)).result)


def _add_fit(result: EntropyResult, fit: FitResult) -> FamilyEntropyResult:
    warning = _describe_small_alignment(result, fit)
    notes = [
        "This is the entropy of a model fitted to the alignment. It depends on the fit, which its error does not "
        "include: the entropy falls as a model overfits, and the cross-entropy bounds the family's from above.",
        *fit.describe_alignment(),
        *([warning] if warning else []),
        *fit.notes,
    ]
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    fit_checks = tuple(replace(check, scope="Fit") for check in fit.checks)
    values |= {"checks": fit_checks + result.checks, "notes": (*notes, *result.notes)}
    values["provenance"] = replace(
        result.provenance,
        inputs=(*fit.provenance.inputs, *(record for record in result.provenance.inputs if record.role != "alignment")),
        settings={
            **result.provenance.settings,
            **{f"fit_{key}": item for key, item in fit.provenance.settings.items()},
        },
    )
    return FamilyEntropyResult(
        **values,
        effective_sequence_count=fit.effective_sequence_count,
        profile_entropy=fit.profile_entropy,
        validation_cross_entropy=fit.validation_cross_entropy,
        validation_cross_entropy_error=fit.validation_cross_entropy_error,
        pearson=fit.pearson,
        small_alignment_warning=warning,
    )


def _describe_small_alignment(result: EntropyResult, fit: FitResult) -> str:
    prefix = "The alignment is too small to tell the family's entropy"
    if 0 < fit.held_out_cluster_count < _MIN_HELD_OUT_CLUSTER_COUNT:
        return f"{prefix}: only {fit.held_out_cluster_count} clusters could be held out to detect overfitting."
    gap = fit.validation_cross_entropy - result.entropy
    is_comparable = result.temperature == 1 and math.isnan(result.constraint_log_probability)
    if is_comparable and gap > max(_MAX_RELATIVE_GAP * result.entropy, 2 * fit.validation_cross_entropy_error):
        return Message(prefix + ": the held-out cross-entropy is {gap:.1f nats} above the model's entropy.", gap=gap)
    return ""
