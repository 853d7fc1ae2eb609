"""What a finished run returns."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from entropy_core.checks import Check
from entropy_core.provenance import Provenance
from entropy_core.result import NOT_STORED, Estimate, MethodText, Result
from entropy_core.sampling.settings import Settings
from entropy_core.units import PER_NAT, format_count, format_estimate

METHOD_NAMES = {"theta": "thermodynamic integration (θ path)", "anneal": "annealing", "growth": "chain growth"}
_METHOD_TEXTS = {
    "theta": MethodText(
        "ln Z was obtained by thermodynamic integration over a bias θ toward a target, as in adabmDCA {} "
        "version 2.0 {}. Chains ran in both directions, and their work {} was combined by the acceptance ratio {}.",
        ("Muntoni et al. 2021", "Rosset et al. 2026", "Crooks 1999", "Bennett 1976"),
    ),
    "anneal": MethodText(
        "ln Z and ⟨E⟩ were obtained by annealed importance sampling {} in independent replicates.", ("Neal 2001",)
    ),
    "growth": MethodText(
        "The density of states was estimated by chain growth with resampling {}, in independent populations.",
        ("Fearnhead and Clifford 2003",),
    ),
}
ERROR_PARTS = {
    "mean_energy": "mean energy",
    "target_fraction": "target fraction",
    "integral": "noise of the integral",
    "discretisation": "finite steps of θ",
    "thermal": "mean energy",
    "weights": "annealing weights",
    "rounding": "correction for 16-bit couplings",
    "refit": "refitting",
    "populations": "variance between populations",
    "unsampled": "walks too rare to be sampled",
}
"""The label of each key of `EntropyResult.error_parts`."""


class RunningEstimate(NamedTuple):
    """Annealing's estimate after one round of sampling."""

    seconds: float
    entropy: float
    error: float
    log_z: float


class SearchStep(NamedTuple):
    """One θ tried in the search for theta_max."""

    theta: float
    target_fraction: float


class Draws(NamedTuple):
    """Equilibrium states, as (time, chain, ...), and each chain's importance weight."""

    states: np.ndarray
    weights: np.ndarray
    subfamilies: np.ndarray | None = None
    """For each chain, an index into `EntropyResult.subfamily_shares`, or −1. None unless there are several."""

    @property
    def effective_sample_size(self) -> float:
        """The number of equally weighted chains that would give the same variance."""
        return float(1 / (self.weights**2).sum())


@dataclass(frozen=True, eq=False)
class PathCurves:
    """One value for each θ of the grid, NaN where the chains have not arrived yet."""

    thetas: np.ndarray
    upward: np.ndarray
    """⟨I⟩ of the forward chains, which hysteresis biases downward."""
    downward: np.ndarray
    """⟨I⟩ of the reverse chains."""
    mean_identity: np.ndarray
    """⟨I⟩ from both directions: their mean during a pass, and corrected for hysteresis after it."""
    identity_error: np.ndarray
    free_energy: np.ndarray
    """F(θmax) + ∫₀^θ ⟨I⟩. Only its last value is a free energy, F(0); the others are partial sums."""
    seconds: np.ndarray
    """When the forward chains reached each θ."""
    forward_work: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Σ Δθ·I of each forward chain, in nats: minus its work. It is empty until a pass is complete."""
    reverse_work: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The same sum for each reverse chain. The two distributions cross at the integral."""


@dataclass(frozen=True, eq=False, repr=False)
class EntropyResult(Result):
    """The entropy of a model, with its error, its checks and the settings that reproduce it.

    Entropies, free energies and errors are in nats, and an error is one standard error. `entropy` is NaN unless
    every check passed.
    """

    layout = "entropy_core.io.results.entropy_layout:EntropyLayout"
    derived_keys: ClassVar[tuple[str, ...]] = (
        *("entropy", "entropy_error", "unconfirmed_entropy", "free_energy"),
        *("mean_energy", "mean_energy_error", "theta_max"),
    )

    method: str
    settings: Settings
    checks: tuple[Check, ...]
    sites: int
    temperature: float
    sweeps: dict[str, int]
    """The sizes that were used, given or chosen."""
    seconds: float = 0.0
    site_updates: int = 0
    """The cost of the whole run, including pilot runs and replaced attempts. It is 0 if a file does not record it."""
    reduced_energy: float = math.nan
    """⟨E⟩/T."""
    reduced_energy_error: float = math.nan
    log_z: float = math.nan
    log_z_error: float = math.nan
    error_parts: dict[str, float] = field(default_factory=dict)
    """They add in quadrature to `entropy_error`. `ERROR_PARTS` explains the keys."""
    notes: tuple[str, ...] = ()
    inputs: dict[str, str] = field(default_factory=dict)
    """The names of the model, target and sampler, and the model's fingerprint."""
    independent_entropy: float = math.nan
    """Of independent sites with the model's own one-site frequencies: an upper bound, for comparison."""
    independent_error: float = math.nan
    constraint_log_probability: float = math.nan
    """ln of the probability that the unconstrained model satisfies the constraints. NaN without constraints."""
    constraint_log_probability_error: float = math.nan
    draws: Draws | None = field(default=None, metadata=NOT_STORED)

    search: tuple[SearchStep, ...] = ()
    target_fraction: float = math.nan
    path: PathCurves | None = None
    trapezoid_entropy: float = math.nan
    """The plain trapezoid over the grid, with no correction for hysteresis. For comparison only."""
    trapezoid_error: float = math.nan

    estimates: tuple[RunningEstimate, ...] = ()
    subfamily_shares: tuple[float, ...] = ()
    replaced_attempt: "EntropyResult | None" = None
    """The θ path that failed a check, if annealing replaced it."""
    provenance: Provenance = field(default_factory=Provenance, kw_only=True)

    @property
    def estimate(self) -> Estimate:
        """The entropy."""
        return Estimate(self.entropy, self.entropy_error)

    @property
    def entropy(self) -> float:
        """NaN unless the run converged."""
        return self.unconfirmed_entropy if self.converged else math.nan

    @property
    def unconfirmed_entropy(self) -> float:
        """The estimate, whether or not the checks passed."""
        return self.reduced_energy + self.log_z

    @property
    def entropy_error(self) -> float:
        return math.hypot(*self.error_parts.values()) if self.error_parts else math.nan

    @property
    def free_energy(self) -> float:
        """−ln Z."""
        return -self.log_z

    @property
    def mean_energy(self) -> float:
        return self.reduced_energy * self.temperature

    @property
    def mean_energy_error(self) -> float:
        return self.reduced_energy_error * self.temperature

    @property
    def theta_max(self) -> float:
        return self.search[-1].theta if self.search else math.nan

    def _describe_method(self) -> MethodText:
        text, citations = _METHOD_TEXTS[self.method]
        checks = f"Errors are one standard error, and {len(self.checks)} convergence checks were applied."
        return MethodText(
            f"The entropy S = ⟨E⟩/T + ln Z was computed at T = {self.temperature:g}. {text} {checks}", citations
        )

    def _list_report_lines(self, unit: str) -> list[str]:
        """A run that did not converge shows no entropy."""
        lines = [f"Method: {METHOD_NAMES[self.method]}, {self.seconds:.1f} s", self.verdict]
        if self.converged:
            error = self.entropy_error
            parts = (f"{ERROR_PARTS[key]} {part * PER_NAT[unit]:.3f}" for key, part in self.error_parts.items())
            lines = [
                f"Entropy: {format_estimate(self.entropy, error, unit)}",
                f"Per site: {format_estimate(self.entropy / self.sites, error / self.sites, unit)}",
                f"Effective number of states: {format_count(self.entropy)}",
                f"ln Z: {format_estimate(self.log_z, self.log_z_error, unit)}",
                f"⟨E⟩/T: {format_estimate(self.reduced_energy, self.reduced_energy_error, unit)}",
                f"Error from: {', '.join(parts)} {unit}",
                *lines,
            ]
            if not math.isnan(self.independent_entropy):
                independent = format_estimate(self.independent_entropy, self.independent_error, unit)
                lines.append(f"For comparison, independent sites with the same frequencies: {independent}")
            if self.path:
                plain = format_estimate(self.trapezoid_entropy, self.trapezoid_error, unit)
                lines.append(f"For comparison, the plain trapezoid with no correction for hysteresis: {plain}")
        return [*lines, *self.notes]
