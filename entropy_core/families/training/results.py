"""What a fit yields while it works, and what it returns."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from entropy_core.checks import Check, describe_failures
from entropy_core.families.bound import FamilyBound, describe_sizes
from entropy_core.families.settings import FitSettings
from entropy_core.formatting import Message, join_text
from entropy_core.potts.model import PottsModel
from entropy_core.potts.statistics import Agreement
from entropy_core.progress import Progress
from entropy_core.provenance import Provenance
from entropy_core.result import NOT_STORED, Estimate, MethodText, Result
from entropy_core.sampling.results import EntropyResult


class EpochRecord(NamedTuple):
    """The monitor chains' view of the model after one epoch. It guides training, and is not a result."""

    step_count: int
    seconds: float
    pearson: float
    """Extrapolated to the number of fresh chains."""
    training_cross_entropy: float
    validation_cross_entropy: float
    """NaN if no rows are held out."""
    learning_rate: float
    """Of the next epoch, relative to the default."""
    model_entropy: float = math.nan
    """The chains' mean energy plus the same ln Z as in the cross-entropies."""


class TrainingState(NamedTuple):
    """All that is needed to continue after an epoch. No array is modified once it is here."""

    model: PottsModel
    log_z: float
    """Tracked by the monitor chains."""
    chains: np.ndarray
    monitor_chains: np.ndarray
    """They follow the model, but never enter a gradient, so that their noise is independent of the parameters'."""
    history: tuple[EpochRecord, ...]
    best_model: PottsModel
    best_step_count: int


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Result):
    """A fitted model, its checks, and the settings that reproduce it.

    Entropies are in nats, and an error is one standard error. The model is the best one found, converged or not.
    """

    layout = "entropy_core.families.fit_files:FitLayout"
    derived_keys = ("pearson", "validation_cross_entropy", "validation_cross_entropy_error")

    model: PottsModel = field(metadata=NOT_STORED)
    chains: np.ndarray = field(metadata=NOT_STORED)
    """(n, L) fresh chains of `model`, on which `agreement` was measured."""
    alignment: np.ndarray
    """(n, L) rows that the fit used, in the columns that it kept."""
    agreement: Agreement
    checks: tuple[Check, ...]
    settings: FitSettings
    sequence_count: int
    effective_sequence_count: float
    """M_eff."""
    held_out_cluster_count: int
    profile_entropy: float
    """Of independent sites with the alignment's reweighted frequencies."""
    log_z: float
    log_z_error: float
    validation_energy: float
    """The weighted mean energy of the held-out rows. It is NaN if there are none."""
    validation_energy_error: float
    step_count: int
    """Gradient steps that led to `model`."""
    history: tuple[EpochRecord, ...]
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    bound: FamilyBound | None = None
    """The interval for the family's entropy, whether or not the fit converged. A fit to a Pearson target has none."""
    verification: EntropyResult | None = None
    """The annealing that gave the fresh chains. Its checks are for an entropy to 1 nat."""
    provenance: Provenance = field(default_factory=Provenance, kw_only=True)

    @property
    def estimate(self) -> Estimate:
        """The cross-entropy of the held-out rows."""
        return Estimate(self.validation_cross_entropy, self.validation_cross_entropy_error)

    @property
    def pearson(self) -> float:
        """Between the connected correlations of the alignment and of the fresh chains."""
        return self.agreement.pearson

    @property
    def validation_cross_entropy(self) -> float:
        """−⟨ln P⟩ of the held-out rows: an upper bound on the entropy of the distribution that they came from."""
        return self.validation_energy + self.log_z

    @property
    def validation_cross_entropy_error(self) -> float:
        return math.hypot(self.validation_energy_error, self.log_z_error)

    @property
    def verdict(self) -> str:
        if self.converged:
            return f"The fit converged: all {len(self.checks)} checks passed."
        return join_text(" ", ["The fit has not converged.", *describe_failures(self.checks)])

    def describe_alignment(self) -> list[str]:
        """Return the lines of the report that compare the model with the alignment, in nats."""
        sizes = self.sequence_count, self.model.length, self.effective_sequence_count, self.profile_entropy
        lines = [
            *describe_sizes(*sizes),
            f"Pearson correlation of Cᵢⱼ: {self.pearson:.3f}, on {len(self.chains):,} fresh chains",
        ]
        if not math.isnan(self.validation_cross_entropy) and not (self.bound and self.bound.model_kind == "Potts"):
            estimate = self.validation_cross_entropy, self.validation_cross_entropy_error
            template = "Cross-entropy of the Potts model on {count:,} held-out clusters: {estimate:nats}"
            lines.append(Message(template, count=self.held_out_cluster_count, estimate=estimate))
        return lines

    def _list_report_lines(self, unit: str) -> list[str]:
        cost = f"Fit: {self.step_count:,} gradient steps, {self.seconds:.1f} s"
        family = self.bound.describe_interval() if self.bound else []
        return [self.verdict, *family, *self.describe_alignment(), cost, *self.notes]

    def _describe_method(self) -> MethodText:
        return MethodText(
            f"A Potts model of {self.model.length} sites was fitted to {self.sequence_count:,} sequences (M_eff = "
            f"{self.effective_sequence_count:,.1f}) by Boltzmann learning with persistent chains {{}}. On independent "
            f"equilibrium chains, its connected correlations have a Pearson correlation of {self.pearson:.3f} with "
            "those of the alignment.",
            ("Tieleman 2008",),
        )


@dataclass(frozen=True, eq=False)
class FitSnapshot(Progress[FitResult]):
    """The `Progress` of a fit, with its history and the state for a checkpoint."""

    history: tuple[EpochRecord, ...] = ()
    correlations: np.ndarray | None = field(default=None, repr=False)
    """(2, n): some Cᵢⱼ(a, b) of the alignment, half of them the strongest, and the same of the latest chains."""
    state: TrainingState | None = field(default=None, repr=False)
    """After the last complete epoch."""
    bound: FamilyBound | None = field(default=None, repr=False)
    """Set before training starts."""
