"""NSB within M intervals of energy."""

import math
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np

from entropy_core.errors import require_integer, require_positive
from entropy_core.estimators import messages
from entropy_core.estimators.diagnostics import (
    DRIFT_FRACTION,
    check_drift,
    check_nsb_bias,
    classify_unresolved_groups,
    compute_diagnostics,
)
from entropy_core.estimators.group_selection import find_initial_group_count, select_group_counts
from entropy_core.estimators.result import AutoGroupingEstimate, EnergyGroup, FractionCurve, GroupingEstimate
from entropy_core.estimators.sample import Sample, require_energies, require_sample
from entropy_core.estimators.spectrum import FrequencySpectrum

MAX_GROUPS = 10_000


class _EnergyPartition:
    """A sample split into `group_count` equal intervals of energy. Only non-empty intervals are stored."""

    def __init__(self, sample: Sample, group_count: int, k: int | None) -> None:
        require_integer("The number of groups", group_count, 1, MAX_GROUPS)
        self.log_k = sample.spectrum.compute_log_k(k)
        self.slices, self.spectra, self.log_group_count = [slice(0, sample.counts.size)], [sample.spectrum], 0.0
        if group_count > 1:
            energies = require_energies(sample)
            if energies[-1] > energies[0]:
                self.slices = _split_energy_range(energies, group_count)
                self.spectra = [FrequencySpectrum.from_counts(sample.counts[indices]) for indices in self.slices]
                self.log_group_count = math.log(group_count)
        self.group_sizes = np.array([spectrum.sample_count for spectrum in self.spectra])
        self.group_size_spectrum = FrequencySpectrum.from_counts(self.group_sizes)

    def compute_group_moments(self, fraction: float) -> np.ndarray:
        """Return one row (mean, variance) for each group, from `fraction` of the data."""
        return np.array([spectrum.compute_nsb_moments(self.log_k, fraction) for spectrum in self.spectra])

    def compute_entropy(self, fraction: float, group_moments: np.ndarray | None = None) -> tuple[float, float]:
        """Return the between-group plus within-group entropy and its standard error, from `fraction` of the data."""
        means, variances = (self.compute_group_moments(fraction) if group_moments is None else group_moments).T
        sample_count = self.group_sizes.sum()
        weights = self.group_sizes / sample_count
        within_entropy = float(weights @ means)
        if within_entropy == math.inf:
            return math.inf, math.inf
        between_entropy, variance = self.group_size_spectrum.compute_nsb_moments(self.log_group_count, fraction)
        variance += weights**2 @ variances + weights @ (means - within_entropy) ** 2 / (fraction * sample_count)
        return between_entropy + within_entropy, math.sqrt(variance)


def _split_energy_range(energies: np.ndarray, group_count: int) -> list[slice]:
    """Return the slice of the sorted `energies` for each non-empty interval."""
    # The offset assigns an energy on a boundary to the upper interval, regardless of its unit and rounding error.
    lower_bounds = energies[0] + (energies[-1] - energies[0]) * (np.arange(group_count) / group_count - 1e-9)
    boundaries = np.unique([*energies.searchsorted(lower_bounds), energies.size])
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


def grouping(sample: Sample, groups: int, k: int | None = None) -> GroupingEstimate:
    """Estimate the entropy by NSB within equal intervals of the sampled energy range.

    Parameters
    ----------
    sample : Sample
        Must have energies.
    groups : int
        The number of intervals M, from 1 to 10,000.
    k : int, optional
        The number of possible states. By default the large-K limit is used.

    Returns
    -------
    GroupingEstimate
        In nats, with its `drift` and the estimate for each interval in `parts`.

    References
    ----------
    Nemenman, Wall and Strauss (2015), arXiv:1502.02364.
    """
    energies, partition = require_energies(sample), _EnergyPartition(sample, groups, k)
    group_moments = partition.compute_group_moments(1.0)
    entropy, error = partition.compute_entropy(1.0, group_moments)
    drift = entropy - partition.compute_entropy(DRIFT_FRACTION)[0]
    energy_groups = tuple(
        EnergyGroup(
            lowest=float(energies[indices][0]),
            highest=float(energies[indices][-1]),
            samples=spectrum.sample_count,
            coincidences=spectrum.coincidence_count,
            entropy=mean,
            error=variance**0.5,
        )
        for indices, spectrum, (mean, variance) in zip(
            partition.slices, partition.spectra, group_moments.tolist(), strict=True
        )
    )
    if len(energy_groups) == 1:
        bias_problem = check_nsb_bias(sample.spectrum, k, entropy, error, drift)
    else:
        bias_problem = check_drift(drift, error)
    unresolved = classify_unresolved_groups(energy_groups)
    notes = (
        messages.LARGE_K_LIMIT if k is None else "",
        unresolved.note,
        messages.SINGLE_GROUP if energies[0] == energies[-1] else "",
    )
    return GroupingEstimate(
        method="grouping",
        entropy=entropy,
        error=error,
        groups=groups,
        drift=drift,
        parts=energy_groups,
        notes=tuple(filter(None, notes)),
        **compute_diagnostics(sample, unresolved.problem or bias_problem, k),
    )


def fraction_curve(
    sample: Sample, groups: int = 1, k: int | None = None, fractions: Sequence[float] | None = None
) -> FractionCurve:
    """Evaluate the grouping estimate on the expected counts of random subsamples.

    Parameters
    ----------
    sample : Sample
        Must have energies if `groups` is above 1.
    groups : int
        The number of intervals M. One interval gives NSB.
    k : int, optional
        The number of possible states. By default the large-K limit is used.
    fractions : sequence of float, optional
        Subsample sizes as fractions in (0, 1]. By default, 9 log-spaced values from 1/16 to 1.

    Returns
    -------
    FractionCurve
        The entropy and its standard error at each fraction, in nats.
    """
    require_sample(sample)
    fraction_grid = np.geomspace(1 / 16, 1, 9) if fractions is None else np.array(fractions, float, ndmin=1)
    for fraction in fraction_grid:
        require_positive("A fraction of the data", fraction, 1)
    partition = _EnergyPartition(sample, groups, k)
    entropy, error = np.array([partition.compute_entropy(fraction) for fraction in fraction_grid]).reshape(-1, 2).T
    return FractionCurve(groups, fraction_grid, fraction_grid * sample.spectrum.sample_count, entropy, error)


def auto_grouping(sample: Sample, k: int | None = None, *, literal: bool = False) -> AutoGroupingEstimate:
    """Increase M until the grouping estimate stops increasing with the sample size, and average the last two.

    Parameters
    ----------
    sample : Sample
        Must have energies.
    k : int, optional
        The number of possible states. By default the large-K limit is used.
    literal : bool
        Use the paper's stopping rule unmodified: the drift must change sign, and every group needs a coincidence.

    Returns
    -------
    AutoGroupingEstimate
        In nats, with the `steps` evaluated, the values of M `chosen` and the `reason` for stopping.

    References
    ----------
    Nemenman, Wall and Strauss (2015), arXiv:1502.02364.
    """
    estimate_grouping = cache(partial(grouping, sample, k=k))
    lookahead: list[GroupingEstimate] = []

    def estimate_lookahead(group_count: int, capped_k: int) -> GroupingEstimate:
        lookahead.append(grouping(sample, group_count, capped_k))
        return lookahead[-1]

    if literal:
        ungrouped = estimate_grouping(1)
        initial_count, undetected_bias = 2 if check_drift(ungrouped.drift, ungrouped.error) else 1, 0.0
    else:
        initial_count, undetected_bias = find_initial_group_count(
            sample.spectrum, k, estimate_grouping, estimate_lookahead
        )
    selection = select_group_counts(estimate_grouping, initial_count, literal)
    selected = [estimate_grouping(group_count) for group_count in selection.group_counts]
    max_evaluated_count = estimate_grouping.cache_info().currsize
    return AutoGroupingEstimate(
        method="auto_grouping",
        entropy=sum(step.entropy for step in selected) / len(selected),
        error=math.sqrt(sum(step.error**2 for step in selected) / len(selected) + undetected_bias**2),
        steps=tuple(estimate_grouping(group_count) for group_count in range(1, max_evaluated_count + 1)),
        lookahead=tuple(lookahead),
        chosen=selection.group_counts,
        reason=selection.reason,
        notes=(selection.reason, *selected[-1].notes) if selection.is_valid else (),
        **compute_diagnostics(sample, "" if selection.is_valid else selection.reason, k),
    )
