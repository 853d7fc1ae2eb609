"""The status line of a panel: the phase, the elapsed and remaining time, and a progress bar that never recedes."""

from collections import deque
from typing import Any

from entropy_core.progress import Progress
from entropy_dashboard.cards.elements import escape_text

_STABLE_SECONDS = 1.5
"""How long the predicted total time must stay within `_STABLE_RATIO` before the remaining time is displayed."""
_STABLE_RATIO = 1.3
_MIN_SECONDS_LEFT = 2.0
"""A shorter estimate usually covers only the current phase."""


class ProgressEstimate:
    """Smooths the progress of one task. An adaptive run revises its remaining time whenever it adds sweeps."""

    def __init__(self) -> None:
        self.progress: Progress[Any] = Progress()
        self.elapsed = 0.0
        self.fraction = 0.0
        self._predictions: deque[tuple[float, float]] = deque()

    def advance_clock(self, seconds: float) -> None:
        """Account for `seconds` of work since the previous call."""
        self.elapsed += seconds
        seconds_left = self.progress.seconds_left
        self._predictions.append((self.elapsed, self.elapsed + seconds_left))
        while len(self._predictions) > 1 and self._predictions[1][0] <= self.elapsed - _STABLE_SECONDS:
            self._predictions.popleft()
        if self.progress.completed_fraction is None:
            # Until the estimate is stable, half of the bar is kept for work that is not planned yet.
            planned_fraction = self.elapsed / (self.elapsed + seconds_left + 1)
            self.fraction = max(self.fraction, planned_fraction * (1 if self._is_stable else 0.5))
        else:
            self.fraction = self.progress.fraction

    @property
    def _is_stable(self) -> bool:
        totals = [total for _, total in self._predictions]
        is_informative = self.elapsed >= _STABLE_SECONDS and self.progress.seconds_left >= _MIN_SECONDS_LEFT
        return is_informative and max(totals) <= _STABLE_RATIO * min(totals)

    def format_time(self) -> str:
        """Return the elapsed time, and the remaining time if its recent estimates agree."""
        text = f"{_format_duration(self.elapsed)} elapsed" if self.elapsed >= _STABLE_SECONDS else ""
        if not self._is_stable:
            return text
        qualifier = "at least" if self.progress.completed_fraction is None else "about"
        return f"{text}, {qualifier} {_format_duration(self.progress.seconds_left)} left"


def render_status(label: str, time_text: str, fraction: float) -> str:
    labels = f'<span class="el-phase">{escape_text(label)}</span><span class="el-remaining">{time_text}</span>'
    return f'{labels}<span class="el-bar"><i style="width:{fraction:.0%}"></i></span>'


def _format_duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
