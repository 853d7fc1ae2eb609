"""When to lower the learning rate, which model to keep and when to stop: pure functions of a fit's history."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from entropy_core.families.bound import FamilyBound
from entropy_core.families.training.results import EpochRecord

_MIN_REMAINING_FALL_COUNT = 1.4
LONG_RELATIVE_EXCESS = 0.05
"""Of the entropy over the cross-entropy, after a long training."""
_MAX_RELATIVE_OFFSET = 0.02
_MAX_RELATIVE_LOSS = 0.005
_MIN_EPOCH_STEPS, _LONG_EPOCH_STEPS = 12, 32
_MIN_LEARNING_RATE = 1 / 32
_MIN_PEARSON_GAIN = 0.001
_MAX_PEARSON_LOSS = 0.02


def compute_entropy_offset(bound: FamilyBound) -> float:
    """Return how far below its held-out cross-entropy a model's entropy should lie.

    On solvable families, the true entropy lies lower by at least 1.4 times the learning curve's last fall. The offset
    is limited, since a model that goes further has to deepen wells around single rows.
    """
    return min(
        _MIN_REMAINING_FALL_COUNT * max(bound.fall_per_doubling, 0.0), _MAX_RELATIVE_OFFSET * bound.cross_entropy
    )


class HeldOutRule(NamedTuple):
    """Keep the model whose entropy equals the lowest held-out cross-entropy, less `offset`.

    That cross-entropy is flat around its minimum, so the position of the minimum is ill-conditioned. Its value is not,
    and the model's entropy falls steadily through it. In a small alignment it gets there before the model has
    learned what it can, so the kept model must also come within 0.5% of that cross-entropy.
    """

    offset: float
    min_improvement: float
    """Nats. A smaller change of a cross-entropy counts as none."""
    sufficient_cross_entropy: float = -math.inf
    """The autoregressive model's. A model that is as good need not wait for the minimum."""
    long_step_count: float = math.inf
    """After so many steps it need not reach the goal either, since its basins would soon be too many to verify."""

    def choose_epoch_length(self, history: Sequence[EpochRecord]) -> int:
        """A long training has short epochs, so that it does not overshoot its end."""
        is_long = history[-1].step_count >= self.long_step_count
        return min(_grow_epoch_length(history), _LONG_EPOCH_STEPS) if is_long else _grow_epoch_length(history)

    def compute_latest_weight(self, history: Sequence[EpochRecord]) -> float:
        """Return the weight of the latest epoch's parameters in the kept model. The model kept so far has the rest."""
        kept, weight = _get_entropies(history[0]), 1.0
        for count, record in enumerate(history[1:], 2):
            lowest = _get_lowest_cross_entropy(history[:count])
            excesses = kept - [lowest - self.offset, (1 + _MAX_RELATIVE_LOSS) * lowest]
            falls = kept - _get_entropies(record)
            weights = [excess / fall for excess, fall in zip(excesses, falls, strict=True) if min(excess, fall) > 0]
            weight = min(float(max(weights, default=0.0)), 1.0)
            kept -= weight * falls
        return weight

    def compute_learning_rate(self, history: Sequence[EpochRecord]) -> float:
        return history[-2].learning_rate / (2 if _is_unstable(history, self.min_improvement) else 1)

    def should_stop(self, history: Sequence[EpochRecord]) -> bool:
        """Stop once the entropy has passed the goal or training has converged, unless the held-out rows need more."""
        latest, lowest = history[-1], _get_lowest_cross_entropy(history)
        if latest.learning_rate < _MIN_LEARNING_RATE:
            return True
        if len(history) < 3 or latest.learning_rate < history[-2].learning_rate:
            return False
        is_improving = lowest < _get_lowest_cross_entropy(history[:-1]) - self.min_improvement
        if latest.model_entropy <= lowest - self.offset:
            return not is_improving or latest.validation_cross_entropy <= self.sufficient_cross_entropy
        first_half = [record for record in history if 2 * record.step_count <= latest.step_count]
        has_stalled = _get_lowest_cross_entropy(first_half) <= lowest + self.min_improvement
        return (has_stalled and not is_improving) or self.accepts_smooth_model(history)

    def accepts_smooth_model(self, history: Sequence[EpochRecord]) -> bool:
        """Return whether a long training may end although the entropy is still above the goal."""
        latest, lowest = history[-1], _get_lowest_cross_entropy(history)
        return (
            latest.step_count >= self.long_step_count
            and latest.validation_cross_entropy <= self.sufficient_cross_entropy
            and lowest - self.offset < latest.model_entropy <= (1 + LONG_RELATIVE_EXCESS) * lowest
        )


class PearsonRule(NamedTuple):
    """Stop when the monitor chains reach a correlation with the alignment, and keep the epoch that comes closest."""

    min_pearson: float
    min_improvement: float

    def choose_epoch_length(self, history: Sequence[EpochRecord]) -> int:
        return _grow_epoch_length(history)

    def compute_latest_weight(self, history: Sequence[EpochRecord]) -> float:
        return float(history[-1].pearson >= max(record.pearson for record in history))

    def compute_learning_rate(self, history: Sequence[EpochRecord]) -> float:
        """Lower the rate after an unstable epoch, or if the correlation has stalled."""
        is_stalled = len(history) > 5 and history[-1].pearson < history[-3].pearson + _MIN_PEARSON_GAIN
        return history[-2].learning_rate / (
            4 if is_stalled else 2 if _is_unstable(history, self.min_improvement) else 1
        )

    def should_stop(self, history: Sequence[EpochRecord]) -> bool:
        has_reached = any(record.pearson >= self.min_pearson for record in history)
        return has_reached or history[-1].learning_rate < _MIN_LEARNING_RATE


def _grow_epoch_length(history: Sequence[EpochRecord]) -> int:
    return max(history[-1].step_count // 3, _MIN_EPOCH_STEPS)


def _get_entropies(record: EpochRecord) -> np.ndarray:
    return np.array([record.model_entropy, record.validation_cross_entropy], float)


def _get_lowest_cross_entropy(history: Sequence[EpochRecord]) -> float:
    return min(record.validation_cross_entropy for record in history)


def _is_unstable(history: Sequence[EpochRecord], min_improvement: float) -> bool:
    previous, latest = history[-2:]
    return (
        latest.training_cross_entropy > previous.training_cross_entropy + 3 * min_improvement
        or latest.pearson < previous.pearson - _MAX_PEARSON_LOSS
    )
