"""What a run yields while it works."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np

from entropy_core.progress import Progress
from entropy_core.sampling.results import EntropyResult, PathCurves, RunningEstimate, SearchStep
from entropy_core.sampling.segments import Segment


@dataclass(frozen=True, eq=False)
class Snapshot(Progress[EntropyResult]):
    """The `Progress` of an entropy run, with its curves and chains."""

    method: str = "theta"
    search: tuple[SearchStep, ...] = ()
    reduced_energy: float = math.nan
    """⟨E⟩/T, once the θ path has measured it."""
    target_fraction: float = math.nan
    """At theta_max, once the θ path has measured it."""
    path: PathCurves | None = None
    estimates: tuple[RunningEstimate, ...] = ()
    notes: tuple[str, ...] = ()
    """Decisions so far, such as why annealing replaced the θ path."""
    theta: float = 0.0
    """The parameter of the last sweep. In annealing it runs from 0 to 1."""
    states: np.ndarray | None = field(default=None, repr=False)
    """The chains after that sweep, one row each."""
    journal: tuple[Segment, ...] = field(default=(), repr=False)
    """The segments so far, from which the same run can be resumed."""


Value = TypeVar("Value")
Running: TypeAlias = Generator[Snapshot, None, Value]
"""A computation that yields snapshots and returns a value."""
