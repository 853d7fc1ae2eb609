"""What a run yields while it works."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np

from entropy_core.sampling.results import EntropyResult, PathCurves, RunningEstimate, SearchStep
from entropy_core.sampling.segments import Segment


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The progress of a run. It is for display and checkpoints: no method reads it back."""

    method: str = "theta"
    phase: str = "Starting"
    elapsed: float = 0.0
    """Seconds of work, without the time that the consumer takes between snapshots."""
    seconds_left: float = 0.0
    """An estimate, which grows when a run finds that it needs more sweeps."""
    search: tuple[SearchStep, ...] = ()
    path: PathCurves | None = None
    estimates: tuple[RunningEstimate, ...] = ()
    notes: tuple[str, ...] = ()
    """Decisions so far, such as why annealing replaced the θ path."""
    theta: float = 0.0
    """The parameter of the last sweep. In annealing it runs from 0 to 1."""
    states: np.ndarray | None = field(default=None, repr=False)
    """The chains after that sweep, one row each."""
    result: EntropyResult | None = None
    """Set on the last snapshot only."""
    journal: tuple[Segment, ...] = field(default=(), repr=False)
    """The segments so far, from which the same run can be resumed."""

    @property
    def fraction(self) -> float:
        """The estimated fraction of the run that is complete."""
        return self.elapsed / (self.elapsed + self.seconds_left) if self.elapsed else 0.0


Value = TypeVar("Value")
Running: TypeAlias = Generator[Snapshot, None, Value]
"""A computation that yields snapshots and returns a value."""
