"""Convergence checks as data, and the sentences that display them. Code reads `kind`; the text is for people."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, unique
from typing import Any

from entropy_core.formatting import Message, join_text


@unique
class Remedy(Enum):
    """What to change after a failed check. The value is the template of a `Message`."""

    MORE_TIME = "Raise {@time_limit}."
    MORE_TIME_AND_RESUME = "Raise {@time_limit}, and resume."
    MORE_TIME_OR_ALIGNMENT = "Raise {@time_limit}, or give the alignment."
    MISSED_BASIN = "A basin was missed: give the alignment, or raise {@time_limit}."
    USE_ANNEALING = "Use the method anneal."
    LOWER_TOLERANCE = "Lower the tolerance."
    MORE_ZERO_SWEEPS = (
        "Raise {@nsweeps_zero}. If that does not help, chains are trapped in separate basins, such as subfamilies."
    )
    MORE_TARGET_SWEEPS = "Raise {@nsweeps_theta} or {@theta_max}."
    MORE_TARGET_SAMPLES = "Raise {@nsweeps_theta} or {@nchains}."
    HIGHER_THETA_MAX = "Raise {@theta_max}, or choose a more typical target."
    MORE_ENDPOINT_SWEEPS = "Raise {@nsweeps_zero} and {@nsweeps_theta}."
    MORE_CHAINS = "Raise {@nchains} to 64 or more."
    LONGER_PASS = "The pass is too short: raise {@nsteps} or {@nsweeps}, by a factor of {length_factor:,} or more."
    FIRST_ORDER_TRANSITION = "This is typical of a first-order transition. Otherwise, lower the tolerance."
    SIMPLER_POLYMER = (
        "Chain growth cannot resolve this polymer: choose a higher temperature, a shorter chain or a larger box."
    )
    OTHER_DISTANCE = (
        "The model has almost no sequences at that distance, as between two subfamilies: change {@max_distance}."
    )
    SEPARATE_FITS = "Fit each subfamily separately."
    LOWER_PEARSON_TARGET = "Try another seed, or a lower target."
    IN_DETAILS = "{remedy}"
    NONE = ""


@unique
class CheckKind(Enum):
    """A test, with its display name, its finding, its default remedy, and its finding on success if that differs.

    The texts are templates of a `Message`, whose fields are `value`, `limit`, `causes` and the keys of `Check.details`.
    Stored results hold the member's name.
    """

    def __init__(self, label: str, finding: str, remedy: Remedy = Remedy.MORE_TIME, success: str = "") -> None:
        self.label, self.finding, self.remedy, self.success = label, finding, remedy, success or finding

    # Any method
    TIME = "Time", "the time limit of {limit:g} s passed before the run was complete"
    BOUNDS = "Bounds", "ln Z is {log_z:nats}, and cannot be below {limit:.2f nats}", Remedy.MISSED_BASIN
    REPLICATES = (
        "Replicates",
        "independent replicates gave {first:nats} and {second:nats}; S and ln Z are within {value:.1f} standard errors",
        Remedy.MISSED_BASIN,
    )
    TEXT_ONLY = "{name}", "{finding}", Remedy.IN_DETAILS
    """A check of which only the sentences are known, as in the files of release 0.2.0."""

    # Equilibrium at one θ
    CHAIN_AGREEMENT = (
        "Agreement at {location}",
        "chains from {origin} starts differ from the others by {difference}",
        Remedy.MORE_TIME,
        "chains from different initial states agree",
    )
    CHAIN_DRIFT = (
        "Drift at {location}",
        "the halves of the measurement differ by {difference}",
        Remedy.MORE_TIME,
        "no observable drifts",
    )
    DRIFT_SWEEP_COUNT = "Drift at {location}", "the test needs at least {limit} sweeps"
    CHAIN_MIXING = (
        "Mixing at {location}",
        "the chains have not mixed after {sweep_count:,} sweeps",
        Remedy.MORE_TIME,
        "the chains have mixed",
    )

    # The θ path
    EFFICIENCY = (
        "Efficiency",
        "the energy decorrelates slowly: {sweep_count:,} sweeps leave an error of {error:.2f nats}",
        Remedy.USE_ANNEALING,
    )
    TARGET_FRACTION = (
        "Target",
        "{value:.1%} ± {error:.1%} of the chains equal the target at θ = {theta:.3g}",
        Remedy.MORE_TARGET_SAMPLES,
    )
    OVERLAP = (
        "Overlap",
        "the two directions are {dissipation:z.2f nats} apart and overlap by {value:.0f} chains, where {limit:.0f} are "
        "needed",
        Remedy.LONGER_PASS,
    )
    REVERSIBILITY = (
        "Reversibility",
        "the two directions' works are {value:.1f} standard errors from Crooks's relation",
        Remedy.MORE_ENDPOINT_SWEEPS,
    )
    CONFIRMING_REPLICATE = "Replicates", "in an independent replicate by annealing, {causes}"
    BASIN_VISITS = (
        "Basin visits",
        "a basin that annealing found was visited by {value} chains at θ = 0, where {limit} are needed",
        Remedy.USE_ANNEALING,
        "each basin that annealing found to matter was visited by at least {value} chains at θ = 0",
    )

    # Annealing
    SEARCH = (
        "Search",
        "a cooled population of {chain_count:,} chains descends from {value:.0f} of them, where {limit:g} are needed",
        Remedy.MORE_TIME,
        "a cooled population of {chain_count:,} chains descends from {value:.0f} of them",
    )
    BASIN_REACH = "Reach", "forward chains do not reach every basin that was found"
    PILOT_VARIANCE = "Reach", "the pilot run's log-weight variance is {value:.1f}, where {limit:g} is allowed"
    WEIGHTS = "Weights", "the effective sample size is {value:,.0f}, where {limit:,.0f} is needed"
    TAILS = "Tails", "the chains' influences have a Pareto k̂ of {pareto_shape:.2f}, and reach {value:.3f nats}"
    ENERGY_DRIFT = "Drift", "the weighted energy changed by {drift:nats} after annealing"
    COMMON_BASINS = (
        "Common basins",
        "basins that only one replicate has sampled move it by {value:.2f nats}",
        Remedy.MISSED_BASIN,
        "both replicates have each basin that matters",
    )

    # Curves
    ANCHOR = "Annealing at {location}", "{causes}", Remedy.MORE_TIME_OR_ALIGNMENT, "all {check_count} checks passed"
    ANCHOR_TIME = "Annealing at {location}", "it did not finish in its part of the time limit"
    EXACT_ANCHOR = "Measuring at {location}", "ln Z is exact", Remedy.NONE
    INTERVAL = (
        "Populations between {low} and {high}",
        "the two directions and the anchors differ by up to {value:.1f} standard errors, and ln Z varies by "
        "{deviation:.2f nats} between populations",
        Remedy.FIRST_ORDER_TRANSITION,
    )
    INTERVAL_TIME = "Populations between {low} and {high}", "they did not finish in their part of the time limit"

    # Sampling within a distance
    ACCEPTANCE = (
        "Acceptance",
        "only {value:.3%} of the proposals lie near enough to the largest distance, where {limit:.1%} are needed",
        Remedy.OTHER_DISTANCE,
    )

    # Chain growth
    GROWTH_WEIGHTS = (
        "Weights",
        "ln Z has a variance of {value:z.3f} between populations of {walk_count:,} walks, where {limit:g} is allowed",
        Remedy.SIMPLER_POLYMER,
    )
    UNSAMPLED_WALKS = (
        "Unsampled walks",
        "walks too rare to be sampled could change the entropy by {value:.3g nats}, where {limit:.3g nats} is allowed",
        Remedy.SIMPLER_POLYMER,
    )
    GROWTH_TAIL = (
        "Tail",
        "one population causes {value:.0%} of the squared error, where {limit:.0%} is allowed",
        Remedy.SIMPLER_POLYMER,
    )
    GROWTH_DIRECTIONS = (
        "Directions",
        "the two halves of the run are {value:.1f} standard errors apart",
        Remedy.SIMPLER_POLYMER,
    )
    POPULATION_COUNT = (
        "Populations",
        "{value:,} populations were grown, where {limit} are needed",
        Remedy.SIMPLER_POLYMER,
    )
    INDEPENDENT_METHODS = "Independent methods", REPLICATES[1], Remedy.LOWER_TOLERANCE

    # Samples and angles
    SAMPLE_RELIABILITY = "Reliability", "{problem}", Remedy.NONE, "no test of the sample or the estimator failed"

    # Fitting
    TRAINING = (
        "Training",
        "the time limit ended it after {step_count:,} steps",
        Remedy.MORE_TIME_AND_RESUME,
        "it stopped by its own rule after {step_count:,} steps",
    )
    FIT_EQUILIBRIUM = (
        "Equilibrium",
        "annealing did not equilibrate the fresh chains ({causes})",
        Remedy.MORE_TIME_AND_RESUME,
        "annealing passed its checks",
    )
    FREQUENCIES = (
        "Frequencies",
        "those of fresh chains differ from the alignment's by {value:.4f} (RMS), and the limit is {limit:.4f}",
        Remedy.SEPARATE_FITS,
    )
    RESIDUAL_CORRELATIONS = (
        "Correlations",
        "those of fresh chains differ from the alignment's by {value:.2g} (RMS), and the limit is {limit:.2g}",
        Remedy.SEPARATE_FITS,
    )
    FITTED_ENTROPY = (
        "Entropy",
        "the model has {value:.1f nats}, and the family's upper bound allows {limit:.1f nats}",
        Remedy.SEPARATE_FITS,
    )
    CORRELATIONS = (
        "Correlations",
        "fresh chains reach a Pearson correlation of {value:.4f}, where {limit:.4g} is needed",
        Remedy.LOWER_PEARSON_TARGET,
    )


@dataclass(frozen=True)
class Check:
    """The outcome of one convergence diagnostic. `name`, `finding` and `remedy` display it, in nats."""

    kind: CheckKind
    passed: bool
    value: float = math.nan
    """The statistic that was compared with `limit`. It is NaN if the test has no single one."""
    limit: float = math.nan
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The other fields of the kind's texts."""
    required_seconds: float = 0.0
    """The time limit under which the check is expected to pass, or 0 if there is no estimate."""
    advice: Remedy | None = None
    """Replaces the kind's default remedy."""
    causes: tuple["Check", ...] = ()
    """The failed checks of an inner run."""
    scope: str = ""
    """The earlier result that the check belongs to, such as "Fit"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "passed", bool(self.passed))

    @classmethod
    def from_text(cls, name: str, passed: bool, finding: str, remedy: str = "") -> "Check":
        """Return a check of the kind `TEXT_ONLY`."""
        return cls(CheckKind.TEXT_ONLY, passed, details={"name": name, "finding": finding, "remedy": remedy})

    @property
    def name(self) -> str:
        label = str(Message(self.kind.label, **self.details))
        return f"{self.scope}, {label.lower()}" if self.scope else label

    @property
    def finding(self) -> Message:
        causes = join_text("; ", (cause.finding for cause in self.causes))
        template = self.kind.success if self.passed else self.kind.finding
        return Message(template, value=self.value, limit=self.limit, causes=causes, **self.details)

    @property
    def remedy(self) -> Message:
        """What to change if it failed."""
        if self.required_seconds:
            return Message("Raise {@time_limit} to at least {time}.", time=format_seconds(self.required_seconds))
        return Message((self.advice or self.kind.remedy).value, **self.details)

    def describe_outcome(self) -> Message:
        """Return the name and the finding as one sentence."""
        return Message("{name}: {finding}.", name=self.name, finding=self.finding)


def select_failed(checks: Iterable[Check]) -> tuple[Check, ...]:
    return tuple(check for check in checks if not check.passed)


def list_remedies(checks: Iterable[Check]) -> list[str]:
    """Return the distinct remedies of the failed checks, with only the longest of the time limits that they advise."""
    failed = select_failed(checks)
    longest = max(filter(_needs_time, failed), key=lambda check: check.required_seconds, default=None)
    return list(dict.fromkeys(check.remedy for check in failed if check is longest or not _needs_time(check)))


def describe_failures(checks: Sequence[Check]) -> list[str]:
    """Return the sentences that report the failed checks: their findings, and then their remedies."""
    return [*(check.describe_outcome() for check in select_failed(checks)), *filter(None, list_remedies(checks))]


def format_seconds(seconds: float) -> str:
    """Format a duration with two significant digits."""
    return f"{float(f'{seconds:.2g}'):,.{0 if seconds >= 10 else 2}f} s"


def _needs_time(check: Check) -> bool:
    return check.required_seconds > 0 or (check.advice or check.kind.remedy) is Remedy.MORE_TIME
