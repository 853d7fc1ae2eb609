"""A run made of stages that sample different systems under one seed and one time limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from entropy_core.progress import Phase, Progress
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.protocols import TiltedSystem
from entropy_core.sampling.settings import Settings

_MIN_STAGE_SECONDS = 1e-9


class StagedRun:
    """Gives each stage its own driver, so that a stage's journal is freed when it ends."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.rng = settings, np.random.default_rng(settings.seed)
        self.elapsed, self.sweep_count, self.stage_count = 0.0, 0, 0
        """Of the finished stages."""
        self.pending_stage_count = 0
        """Expected after the current stage."""
        self.reserved_stage_count = 0
        """Further stages that a failed check would add."""
        self._stage: Progress[None] = Progress()

    def convert_progress(self, snapshot: Snapshot) -> Progress[None]:
        """Return the progress of the whole run, from a snapshot of its current stage."""
        elapsed = self.elapsed + snapshot.elapsed
        seconds_left = snapshot.seconds_left + self.pending_stage_count * elapsed / (self.stage_count + 1)
        return replace(self._stage, elapsed=elapsed, seconds_left=seconds_left)

    @contextmanager
    def start_stage(
        self, phase: Phase, system: TiltedSystem, time_fraction: float = 0.5, **details: Any
    ) -> Iterator[Driver]:
        """Return a driver that has `time_fraction` of the remaining time to pass its checks.

        To lower its error it has only an equal share with the stages that may follow, so that none is left blank.
        """
        seconds = max(self.settings.time_limit - self.elapsed, _MIN_STAGE_SECONDS)
        seed = int(self.rng.integers(2**63))
        driver = Driver(replace(self.settings, time_limit=time_fraction * seconds, seed=seed), system)
        driver.budget.soft_time_limit = seconds / max(self.pending_stage_count + self.reserved_stage_count, 1)
        self._stage, self.pending_stage_count = Progress(phase, details), max(self.pending_stage_count - 1, 0)
        try:
            yield driver
        finally:
            self.elapsed += driver.budget.elapsed
            self.sweep_count += driver.budget.sweep_count
            self.stage_count += 1
