"""The entropy of a sequence family: the interval from its alignment, and the entropy of the model fitted to it."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, cast

from entropy_core.api import entropy_run
from entropy_core.errors import create_parameter_error
from entropy_core.families.bound import FamilyBound, LearningPoint
from entropy_core.families.training.results import FitResult
from entropy_core.families.training.stopping import compute_entropy_offset
from entropy_core.potts.equilibrium import ENTROPY_TOLERANCE
from entropy_core.progress import Phase
from entropy_core.result import MethodText
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end

_TOLERANCE_PER_REFIT_ERROR = 0.3
"""A smaller Monte Carlo error would hardly change the total."""
_INCIDENTAL_KEYWORDS = {"alphabet", "checkpoint", "device", "resume", "seed", "time_limit"}
"""With no others, the fit's verification serves as the run if refitting would hide any gain in precision."""
_CONSTRAINT_KEYWORDS = ("fix", "no_gaps", "allowed")


@dataclass(frozen=True, eq=False, repr=False)
class FamilyEntropyResult(EntropyResult):
    """The interval for a family's entropy, and the `EntropyResult` of its fitted model.

    The interval holds whether or not the model's entropy has converged, which needs the fit to have converged too.
    The other added fields are those of `FitResult`, at T = 1.
    """

    derived_keys = (*EntropyResult.derived_keys, "family_entropy_interval", "learning_curve")

    effective_sequence_count: float = math.nan
    profile_entropy: float = math.nan
    validation_cross_entropy: float = math.nan
    validation_cross_entropy_error: float = math.nan
    pearson: float = math.nan
    small_alignment_warning: str = ""
    """Set only where more rows would change the answer much."""
    bound: FamilyBound | None = None
    """None for a fit to a Pearson target, which holds out no rows."""

    @property
    def family_entropy_interval(self) -> tuple[float | None, float] | None:
        """(lower, upper), as in `FamilyBound`."""
        return self.bound.family_entropy_interval if self.bound else None

    @property
    def learning_curve(self) -> tuple[LearningPoint, ...]:
        return self.bound.learning_curve if self.bound else ()

    def _list_report_lines(self, unit: str) -> list[str]:
        family = [*self.bound.describe_interval(), ""] if self.bound else []
        return [*family, "The Potts model that was fitted to the alignment:", *super()._list_report_lines(unit)]

    def _describe_method(self) -> MethodText:
        scope = "includes" if "refit" in self.error_parts else "excludes"
        parts = [
            *([self.bound._describe_method()] if self.bound else []),
            MethodText("A Potts model was fitted by Boltzmann learning with persistent chains {}.", ("Tieleman 2008",)),
            super()._describe_method(),
            MethodText(f"The error {scope} the variation between fits."),
        ]
        return MethodText(" ".join(part.text for part in parts), sum((part.citations for part in parts), ()))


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
    if fit.verification and fit.validation_energy_error >= ENTROPY_TOLERANCE and set(options) <= _INCIDENTAL_KEYWORDS:
        yield Snapshot(Phase.DONE, method="anneal", result=_add_fit(_add_refit_error(fit.verification, fit), fit))
        return
    # Held-out rows tell how another fit would differ only for the distribution that they came from.
    is_modified = options.get("temperature", 1) != 1 or any(options.get(name) for name in _CONSTRAINT_KEYWORDS)
    model, has_refit_error = fit.model, fit.bound is not None and not is_modified
    if has_refit_error:
        model = replace(model, metadata=replace(model.metadata, notes=()))
        tolerance = max(Settings.tolerance, _TOLERANCE_PER_REFIT_ERROR * fit.validation_energy_error)
        options = {"tolerance": tolerance} | options
    # A fit that release 0.2.0 stored has no alignment.
    for snapshot in entropy_run(model, alignment=fit.alignment if len(fit.alignment) else fit.chains, **options):
        if snapshot.result:
            result = _add_refit_error(snapshot.result, fit) if has_refit_error else snapshot.result
            snapshot = replace(snapshot, result=_add_fit(result, fit))
        yield snapshot


def estimate_family_entropy(fit: FitResult, **options: Any) -> FamilyEntropyResult:
    """Estimate the entropy of a fitted model, and report it beside the interval for the family's.

    Parameters
    ----------
    fit : FitResult
        From `fit_model`. Its alignment starts some of the chains.
    **options
        The keywords of `entropy`, such as `seed`. The default `tolerance` is 0.1 nats, or 30% of the error from
        refitting if that is larger. If that error is above 1 nat, and no keyword asks for another kind of run, the
        fit's own verification supplies the entropy.

    Returns
    -------
    FamilyEntropyResult
        In nats. Its `entropy` is NaN unless both the fit and the run converged. Its error includes refitting,
        unless there is a Pearson target, a constraint or another temperature; a note then says so.
    """
    return cast(FamilyEntropyResult, run_to_end(iterate_family_entropy(fit, **options)).result)


def _add_refit_error(result: EntropyResult, fit: FitResult) -> EntropyResult:
    """Training aims the entropy at the held-out cross-entropy. Add that one's error, and the distance from the aim."""
    if not (fit.bound and result.converged):
        return result
    distance = result.entropy - (fit.validation_energy + result.log_z - compute_entropy_offset(fit.bound))
    return replace(
        result, error_parts=result.error_parts | {"refit": math.hypot(fit.validation_energy_error, distance)}
    )


def _add_fit(result: EntropyResult, fit: FitResult) -> FamilyEntropyResult:
    # The report gives the alignment's entropy of independent sites, in place of the model's.
    result = replace(result, independent_entropy=math.nan, independent_error=math.nan)
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    fit_checks = tuple(replace(check, scope="Fit") for check in fit.checks)
    values |= {"checks": fit_checks + result.checks, "notes": (*fit.describe_alignment(), *fit.notes, *result.notes)}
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
        small_alignment_warning=fit.bound.small_alignment_warning if fit.bound else "",
        bound=fit.bound,
    )
