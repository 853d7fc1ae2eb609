"""A run made of stages that sample different systems under one seed and one time limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from entropy_core.sampling.driver import Driver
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
        self.stage_name = ""

    @contextmanager
    def start_stage(self, name: str, system: TiltedSystem, time_fraction: float = 0.5) -> Iterator[Driver]:
        """Return a driver that has `time_fraction` of the remaining time to pass its checks.

        To lower its error it has only an equal share with the stages that may follow, so that none is left blank.
        """
        seconds = max(self.settings.time_limit - self.elapsed, _MIN_STAGE_SECONDS)
        seed = int(self.rng.integers(2**63))
        driver = Driver(replace(self.settings, time_limit=time_fraction * seconds, seed=seed), system)
        driver.budget.soft_time_limit = seconds / max(self.pending_stage_count + self.reserved_stage_count, 1)
        self.stage_name, self.pending_stage_count = name, max(self.pending_stage_count - 1, 0)
        try:
            yield driver
        finally:
            self.elapsed += driver.budget.elapsed
            self.sweep_count += driver.budget.sweep_count
            self.stage_count += 1
