"""When to lower the learning rate, which epoch to keep and when to stop: pure functions of a fit's history."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from entropy_core.families.training.results import EpochRecord
from entropy_core.families.training.settings import FRESH_CHAIN_COUNT

MAX_DEFAULT_PEARSON = 0.9
_NOISE_FACTOR = 2.0
_MIN_EPOCH_STEPS = 12
_MIN_LEARNING_RATE = 1 / 32
_MIN_PEARSON_GAIN = 0.001
_MAX_PEARSON_LOSS = 0.02
_MIN_GENERALIZED_FRACTION = 0.1
"""Of a gain in training likelihood. If held-out rows gain less, the epoch has mainly deepened wells around its rows."""
_HARMLESS_RELATIVE_GAP = 0.2
"""Of the held-out cross-entropy. Below it that rule is not applied, since an early stop leaves the entropy too high."""
_MAX_RELATIVE_GAP = 0.5
"""Beyond this, the wells hold weight that the monitor chains miss, so ln Z is wrong."""


def compute_required_pearson(noise_fraction: float, effective_count: float) -> float:
    """Return 0.9, or less where much of the alignment's correlations is sampling noise, which must not be fitted."""
    unexplained = _NOISE_FACTOR * noise_fraction * (1 + effective_count / FRESH_CHAIN_COUNT)
    return min(math.sqrt(1 - unexplained), MAX_DEFAULT_PEARSON) if unexplained < 1 else -1.0


def get_epoch_step_count(history: Sequence[EpochRecord]) -> int:
    return max(history[-1].step_count // 3, _MIN_EPOCH_STEPS)


def _compute_loss(record: EpochRecord) -> float:
    validation = record.validation_cross_entropy
    training = min(record.training_cross_entropy, (1 - _HARMLESS_RELATIVE_GAP) * validation)
    return validation - _MIN_GENERALIZED_FRACTION * training


def _is_memorized(history: Sequence[EpochRecord]) -> bool:
    initial_gap, gap = (
        record.validation_cross_entropy - record.training_cross_entropy for record in (history[0], history[-1])
    )
    return gap - initial_gap > _MAX_RELATIVE_GAP * history[-1].validation_cross_entropy


class StoppingRule(NamedTuple):
    min_pearson: float
    """An epoch is eligible if its monitor chains reach this."""
    min_improvement: float
    """Nats. A smaller change of a cross-entropy counts as none."""

    def is_latest_best(self, history: Sequence[EpochRecord]) -> bool:
        """Of epochs with equal held-out likelihood the last is best, since the entropy converges later."""
        latest, eligible = history[-1], self._get_eligible(history)
        if _is_memorized(history) or (eligible and latest.pearson < self.min_pearson):
            return False
        if math.isnan(latest.validation_cross_entropy):
            return latest.pearson >= max(record.pearson for record in history)
        return _compute_loss(latest) <= min(map(_compute_loss, eligible or history)) + self.min_improvement

    def compute_learning_rate(self, history: Sequence[EpochRecord]) -> float:
        """Lower the rate after an unstable epoch, or if the correlation has stalled below `min_pearson`."""
        *earlier, latest = history
        is_unstable = (
            latest.training_cross_entropy > earlier[-1].training_cross_entropy + 3 * self.min_improvement
            or latest.pearson < earlier[-1].pearson - _MAX_PEARSON_LOSS
        )
        is_stalled = len(earlier) > 4 and not self._get_eligible(history)
        is_stalled = is_stalled and latest.pearson < history[-3].pearson + _MIN_PEARSON_GAIN
        return earlier[-1].learning_rate / (4 if is_stalled else 2 if is_unstable else 1)

    def should_stop(self, history: Sequence[EpochRecord]) -> bool:
        latest, eligible = history[-1], self._get_eligible(history)
        if latest.learning_rate < _MIN_LEARNING_RATE or _is_memorized(history):
            return True
        if not eligible or math.isnan(latest.validation_cross_entropy):
            return bool(eligible)
        if len(history) < 3 or latest.learning_rate < history[-2].learning_rate:
            return False
        best = min(map(_compute_loss, eligible))
        has_stalled = any(
            _compute_loss(record) <= best + self.min_improvement
            for record in eligible
            if 2 * record.step_count <= latest.step_count
        )
        return has_stalled or _compute_loss(latest) > best + 2 * self.min_improvement

    def _get_eligible(self, history: Sequence[EpochRecord]) -> list[EpochRecord]:
        return [record for record in history if record.pearson >= self.min_pearson]
