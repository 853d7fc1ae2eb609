"""What an alignment says about the entropy of its family: an upper bound, and a lower end if the data suffice."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from entropy_core.checks import Check
from entropy_core.families.autoregression import iterate_held_out_losses
from entropy_core.families.preparation import Family
from entropy_core.families.settings import FitSettings
from entropy_core.families.weighting import Weighting
from entropy_core.formatting import Message, join_text
from entropy_core.potts.statistics import compute_frequencies, compute_profile_entropy
from entropy_core.progress import Working
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.units import format_count

_TIME_FRACTION = 0.4
"""Of the time limit, as CPU time."""
_CONFIDENCE = 0.975
"""One-sided, at each end."""
_MIN_EXTRAPOLATED_CLUSTER_COUNT = 1000
"""With fewer, a curve can be flat only because no coupling stands out from the noise yet."""
_NEGLIGIBLE_RELATIVE_FALL, _MAX_RELATIVE_FALL, _MAX_FALL_RATIO = 0.003, 0.015, 0.8
_REMAINING_FALL_COUNT = 5.0
"""On solvable families, the cross-entropy exceeds the entropy by 1.4 to 4.5 times its last fall."""
_MISSED_DEPENDENCE_FRACTION = 0.2
"""Of the gain over independent sites. A pairwise model misses 15% of it in a mixture of unrelated subfamilies."""
_RELATIVE_ALLOWANCE = 0.01
_MIN_CLUSTER_COUNT = 100
_STEEP_RELATIVE_FALL = 0.05


class LearningPoint(NamedTuple):
    """The held-out cross-entropy of the autoregressive model, trained on `cluster_count` clusters."""

    cluster_count: int
    cross_entropy: float
    cross_entropy_error: float


@dataclass(frozen=True, eq=False, repr=False)
class FamilyBound(Result):
    """An interval for the entropy of the distribution that an alignment's rows came from, in nats.

    The cross-entropy of held-out rows is an upper bound on that entropy, for any normalised model.
    """

    layout = "entropy_core.families.fit_files:BoundLayout"
    derived_keys = ("family_entropy_interval", "small_alignment_warning")

    cross_entropy: float
    cross_entropy_error: float
    held_out_cluster_count: int
    model_kind: str
    """"autoregressive" or "Potts", whichever gave the tighter bound."""
    lower_margin: float | None
    """How far the entropy can lie below the cross-entropy, beyond its error. None unless the curve flattens."""
    learning_curve: tuple[LearningPoint, ...]
    fall_per_doubling: float
    """Of the learning curve, over its last doubling of the clusters."""
    fall_per_doubling_error: float
    profile_entropy: float
    """Of independent sites with the alignment's weighted frequencies."""
    sites: int
    sequence_count: int
    effective_sequence_count: float
    cluster_count: int
    weighting: Weighting
    settings: FitSettings
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance, kw_only=True)

    @property
    def checks(self) -> tuple[Check, ...]:
        """There are none, since the bound holds however well the model has learned."""
        return ()

    @property
    def verdict(self) -> str:
        return self.headline

    @property
    def estimate(self) -> Estimate:
        """The held-out cross-entropy."""
        return Estimate(self.cross_entropy, self.cross_entropy_error)

    @property
    def family_entropy_interval(self) -> tuple[float | None, float]:
        """(lower, upper), at 95% confidence. The lower end is an extrapolation, and None where there is none."""
        from scipy.special import stdtrit

        margin = float(stdtrit(self.held_out_cluster_count - 1, _CONFIDENCE)) * self.cross_entropy_error
        lower = None if self.lower_margin is None else max(self.cross_entropy - margin - self.lower_margin, 0.0)
        return lower, self.cross_entropy + margin

    @property
    def headline(self) -> str:
        """The answer, as a sentence that can be quoted."""
        lower, upper = self.family_entropy_interval
        template = "at most {upper:.2f nats}" if lower is None else "between {lower:.2f nats} and {upper:.2f nats}"
        return Message(f"The family's entropy is {template}.", lower=lower, upper=upper)

    @property
    def small_alignment_warning(self) -> str:
        """Set only where more rows would change the answer much."""
        prefix = "The alignment is too small to tell the family's entropy: "
        if self.cluster_count < _MIN_CLUSTER_COUNT:
            return f"{prefix}it has only {self.cluster_count} clusters of sequences."
        if self.fall_per_doubling - 2 * self.fall_per_doubling_error > _STEEP_RELATIVE_FALL * self.cross_entropy:
            return f"{prefix}twice as many rows would lower the bound by over {_STEEP_RELATIVE_FALL:.0%}."
        return ""

    def describe_curve(self) -> str:
        """Return the sentence that says why there is a lower end, or none."""
        template = (
            "There is no lower end: the bound fell by {fall:nats} when the number of clusters last doubled, and more "
            "sequences may lower it further."
            if self.lower_margin is None
            else "The lower end extrapolates the learning curve, which has flattened: it fell by {fall:nats} when the "
            "number of clusters last doubled."
        )
        return Message(template, fall=(self.fall_per_doubling, self.fall_per_doubling_error))

    def describe_interval(self) -> list[str]:
        """Return the lines with which every report on the family starts."""
        points = (
            Message("{count:,} clusters {value:.2f nats}", count=point.cluster_count, value=point.cross_entropy)
            for point in self.learning_curve
        )
        return [
            self.headline,
            f"Effective number of sequences: at most {format_count(self.family_entropy_interval[1])}",
            self.describe_curve(),
            *filter(None, [self.small_alignment_warning]),
            Message(
                "Cross-entropy of the {kind} model on {count:,} held-out clusters: {estimate:nats}",
                kind=self.model_kind,
                count=self.held_out_cluster_count,
                estimate=(self.cross_entropy, self.cross_entropy_error),
            ),
            Message("Learning curve: {points}", points=join_text(", ", points)),
        ]

    def _list_report_lines(self, unit: str) -> list[str]:
        sizes = self.sequence_count, self.sites, self.effective_sequence_count, self.profile_entropy
        return [*self.describe_interval(), *describe_sizes(*sizes), *self.notes]

    def _describe_method(self) -> MethodText:
        return MethodText(
            f"The entropy of the family was bounded from above by the cross-entropy of {self.held_out_cluster_count:,} "
            f"held-out clusters of sequences under a normalised {self.model_kind} model, at 95% confidence. A learning "
            "curve came from an autoregressive model {} that was trained on nested subsets of the clusters. "
            f"{self.weighting.describe_choice()}",
            ("Trinquier et al. 2021",),
        )

    def tighten(self, cross_entropy: float, error: float, held_out_cluster_count: int) -> Self:
        """Return the bound from a Potts model's cross-entropy, if that is tighter."""
        other = replace(
            self,
            cross_entropy=cross_entropy,
            cross_entropy_error=error,
            held_out_cluster_count=held_out_cluster_count,
            model_kind="Potts",
        )
        return other if other.family_entropy_interval[1] < self.family_entropy_interval[1] else self


def describe_sizes(sequence_count: int, sites: int, effective_count: float, profile_entropy: float) -> list[str]:
    return [
        f"Alignment: {sequence_count:,} sequences of {sites} sites, M_eff = {effective_count:,.1f}",
        Message("Independent sites with the alignment's frequencies: {entropy:.2f nats}", entropy=profile_entropy),
    ]


def iterate_bound(family: Family, settings: FitSettings, provenance: Provenance) -> Working[FamilyBound]:
    rows, state_count, start_time = family.rows, len(family.alphabet), time.perf_counter()
    cpu_seconds = _TIME_FRACTION * settings.time_limit
    held_out = yield from iterate_held_out_losses(rows, state_count, cpu_seconds, settings.seed)
    cross_entropy, error = held_out.rows.estimate_mean(held_out.losses[-1])
    # Differences between the sizes are taken on the same rows, which cancels most of their noise.
    curve_rows = held_out.rows.select_rows(indices := np.arange(len(held_out.losses[0])))
    excesses = [curve_rows.estimate_mean(losses[indices] - held_out.losses[-1][indices]) for losses in held_out.losses]
    curve = tuple(
        LearningPoint(count, cross_entropy + excess, math.hypot(error, excess_error))
        for count, (excess, excess_error) in zip(held_out.cluster_counts, excesses, strict=True)
    )
    fall, fall_error = excesses[-2]
    dependence = held_out.rows.estimate_mean(held_out.profile_losses)[0] - cross_entropy
    return FamilyBound(
        cross_entropy=cross_entropy,
        cross_entropy_error=error,
        held_out_cluster_count=held_out.rows.cluster_count,
        model_kind="autoregressive",
        lower_margin=extrapolate_curve(curve, fall_error, dependence) if held_out.is_fully_trained else None,
        learning_curve=curve,
        fall_per_doubling=fall,
        fall_per_doubling_error=fall_error,
        profile_entropy=compute_profile_entropy(compute_frequencies(rows.states, state_count, rows.weights)),
        sites=rows.states.shape[1],
        sequence_count=len(rows.states),
        effective_sequence_count=rows.effective_count,
        cluster_count=rows.cluster_count,
        weighting=family.weighting,
        settings=settings,
        seconds=time.perf_counter() - start_time,
        notes=family.notes,
        provenance=provenance,
    )


def extrapolate_curve(curve: tuple[LearningPoint, ...], fall_error: float, dependence: float) -> float | None:
    """Return how far the entropy can lie below the last point, or None if the falls are not small and shrinking."""
    earlier, previous, latest = (point.cross_entropy for point in curve[-3:])
    fall = max(previous - latest, 0.0)
    is_shrinking = fall <= max(_MAX_FALL_RATIO * (earlier - previous), _NEGLIGIBLE_RELATIVE_FALL * latest)
    is_flat = is_shrinking and fall + fall_error <= _MAX_RELATIVE_FALL * latest
    if not is_flat or curve[-1].cluster_count < _MIN_EXTRAPOLATED_CLUSTER_COUNT:
        return None
    allowance = _MISSED_DEPENDENCE_FRACTION * dependence + _RELATIVE_ALLOWANCE * latest
    return _REMAINING_FALL_COUNT * (fall + fall_error) + allowance
