"""Selection of the number of energy groups M."""

from collections.abc import Callable
from typing import NamedTuple

from entropy_core.estimators import messages
from entropy_core.estimators.diagnostics import check_nsb_bias, classify_unresolved_groups, is_near_max_entropy
from entropy_core.estimators.result import GroupingEstimate
from entropy_core.estimators.spectrum import FrequencySpectrum

_MAX_SEARCHED_GROUPS = 24
_MAX_LOOKAHEAD_GROUPS = 4


class GroupSelection(NamedTuple):
    """The values of M to average, why the search stopped, and whether grouping applies."""

    group_counts: tuple[int, ...]
    reason: str
    is_valid: bool


def find_initial_group_count(
    spectrum: FrequencySpectrum,
    k: int | None,
    estimate_grouping: Callable[[int], GroupingEstimate],
    estimate_grouping_with_k: Callable[[int, int], GroupingEstimate],
) -> tuple[int, float]:
    """Return the M at which the search starts (1 if NSB shows no bias), and the bias that may be undetected.

    `estimate_grouping` takes M and uses `k`; `estimate_grouping_with_k` takes M and another K.
    """
    ungrouped = estimate_grouping(1)
    if check_nsb_bias(spectrum, k, ungrouped.entropy, ungrouped.error, ungrouped.drift):
        return 2, 0.0
    if ungrouped.too_small or is_near_max_entropy(spectrum, k, ungrouped.entropy, ungrouped.error):
        return 1, 0.0
    # With few coincidences a long tail causes no significant drift, but it does increase the grouped estimate.
    max_k, undetected_bias = spectrum.sample_count**2, 0.0
    for group_count in range(2, _MAX_LOOKAHEAD_GROUPS + 1):
        estimates = [estimate_grouping(group_count)]
        # Above N², K inflates the standard error and masks the increase. A smaller K can only underestimate it.
        if k is None or k > max_k:
            estimates.append(estimate_grouping_with_k(group_count, max_k))
        if any(estimate.entropy - ungrouped.entropy > 2 * estimate.error for estimate in estimates):
            return group_count, 0.0
        undetected_bias = max(undetected_bias, estimates[-1].entropy - ungrouped.entropy)
    return 1, undetected_bias


def select_group_counts(
    estimate_grouping: Callable[[int], GroupingEstimate], initial_count: int, literal: bool
) -> GroupSelection:
    """Increase M from `initial_count` until the stopping rule holds. `literal` selects the paper's rule."""
    ungrouped = estimate_grouping(1)
    if ungrouped.too_small:
        return GroupSelection((1,), messages.DRIFT_UNDETERMINED, is_valid=False)
    if initial_count == 1:
        return GroupSelection((1,), messages.NO_GROUPS_NEEDED, is_valid=True)
    if ungrouped.drift < -ungrouped.error:
        return GroupSelection((1,), messages.POSITIVE_BIAS, is_valid=False)
    if ungrouped.parts[0].lowest == ungrouped.parts[0].highest:
        return GroupSelection((1,), messages.EQUAL_ENERGIES, is_valid=False)
    for group_count in range(initial_count, _MAX_SEARCHED_GROUPS + 1):
        if selection := _apply_stopping_rule(
            estimate_grouping(group_count - 1), estimate_grouping(group_count), literal
        ):
            return selection
    reason = messages.SEARCH_NOT_CONVERGED.format(group_count=_MAX_SEARCHED_GROUPS)
    return GroupSelection((_MAX_SEARCHED_GROUPS - 1, _MAX_SEARCHED_GROUPS), reason, is_valid=False)


def _apply_stopping_rule(previous: GroupingEstimate, current: GroupingEstimate, literal: bool) -> GroupSelection | None:
    """Return the selection if the search stops at `current`, else None."""
    unresolved = classify_unresolved_groups(current.parts)
    increase = max((previous.drift + current.drift) / 2, current.entropy - previous.entropy)
    if unresolved.problem:
        template, is_valid = messages.SEARCH_STOPPED, False
    elif literal and unresolved.note:
        template, is_valid = messages.GROUP_WITHOUT_COINCIDENCE, False
    elif literal and current.drift <= 0:
        template, is_valid = messages.DRIFT_CHANGED_SIGN, True
    elif not literal and increase <= current.error:
        template, is_valid = messages.SEARCH_CONVERGED, True
    else:
        return None
    reason = template.format(group_count=current.groups, problem=unresolved.problem)
    return GroupSelection((previous.groups, current.groups), reason, is_valid)
