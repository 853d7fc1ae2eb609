"""What every long computation yields while it works, and the text that displays it."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields
from enum import StrEnum, unique
from typing import Any, Generic, TypeAlias, TypeVar, cast

from entropy_core.streams import run_to_end

ResultT = TypeVar("ResultT", covariant=True)
Value = TypeVar("Value")
Item = TypeVar("Item")
Converted = TypeVar("Converted")
Target = TypeVar("Target", bound="Progress[Any]")


@unique
class Phase(StrEnum):
    """What a computation is doing. Code compares members; the value is the label that people see."""

    STARTING = "Starting"
    READING = "Reading the input"
    BUILDING_MODEL = "Building the model"
    PREPARING = "Preparing"
    DONE = "Done"

    # Any method
    SCREENING = "Screening for basins"
    UNCONSTRAINED = "Without constraints"

    # The θ path
    ZERO_THETA = "Measuring the mean energy at θ = 0"
    THETA_SEARCH = "Searching for theta_max"
    TARGET_FRACTION = "Measuring the target fraction"
    FORWARD_PASS = "Forward pass"
    REVERSE_PASS = "Reverse pass"

    # Annealing
    EXPLORING = "Exploring basins"
    COOLING = "Cooling"
    PILOT = "Pilot run"
    ANNEALING = "Annealing"
    MEAN_ENERGY = "Measuring the mean energy"

    # Curves, tuning and sampling
    MEASURING = "Measuring"
    CROSSING = "Moving populations"
    DECORRELATING = "Sweeping resampled chains"
    DISTANCE_SEARCH = "Searching for the bias toward the target"
    DRAWING = "Drawing samples"

    # Fitting
    WEIGHTING = "Weighting sequences"
    BOUNDING = "Bounding the family's entropy"
    TRAINING = "Training"
    BALANCING = "Balancing subfamilies"
    VERIFYING = "Checking the model on fresh chains"
    COMPRESSING = "Compressing the model"
    MODEL_ENTROPY = "Estimating the model's entropy"

    # Polymers
    ENUMERATING = "Enumerating"
    REFERENCE_FOLD = "Finding the reference fold"
    COUNTING = "Counting by energy"
    GROWING = "Growing populations"
    POPULATION_SIZE = "Choosing the population size"

    # Samples
    ESTIMATING = "Estimating"


THETA_PATH_PHASES = {
    Phase.ZERO_THETA,
    Phase.THETA_SEARCH,
    Phase.TARGET_FRACTION,
    Phase.FORWARD_PASS,
    Phase.REVERSE_PASS,
}
_DETAIL_FORMATS = {
    "chain_count": "{:,} chains",
    "sweep_count": "{:,} sweeps",
    "sequence_count": "{:,} sequences",
    "walk_count": "{:,} walks",
    "sample_size": "N = {:,}",
    "step": "step {:,}",
    "run": "run {0[0]} of {0[1]}",
    "setting": "{0[0]} = {0[1]:g}",
    "temperature": "T = {:g}",
    "theta": "θ = {:.3g}",
    "location": "at {}",
    "interval": "between {0[0]} and {0[1]}",
}
"""For each key of `Progress.details`, how its value is displayed."""


@dataclass(frozen=True, eq=False)
class Progress(Generic[ResultT]):
    """The state of a long computation. It is for display and checkpoints: no algorithm reads it back."""

    phase: Phase = Phase.STARTING
    details: Mapping[str, Any] = field(default_factory=dict)
    """The sizes and parameters of the phase, such as {"chain_count": 256}."""
    stage: Phase | None = None
    """The enclosing phase, if this computation is part of another."""
    elapsed: float = 0.0
    """Seconds of work, without the time that the consumer takes between items."""
    seconds_left: float = 0.0
    """An estimate, which grows when a computation finds that it needs more work."""
    completed_fraction: float | None = None
    """Set only if the total work is known in advance."""
    result: ResultT | None = field(default=None, repr=False)
    """The library's generators set it on their last item only."""

    @property
    def fraction(self) -> float:
        """The fraction of the work that is complete, or else its estimate from the times."""
        if self.completed_fraction is not None:
            return self.completed_fraction
        return self.elapsed / (self.elapsed + self.seconds_left) if self.elapsed else 0.0

    @property
    def description(self) -> str:
        """The stage, the phase and its details, such as "Annealing (512 chains, 48 sweeps)"."""
        details = ", ".join(_DETAIL_FORMATS[name].format(value) for name, value in self.details.items())
        return (f"{self.stage}: " if self.stage else "") + self.phase + (f" ({details})" if details else "")

    def convert(self, target_class: type[Target], **changes: Any) -> Target:
        """Return the common fields as a `target_class`, without the result and with `changes`."""
        values = {item.name: getattr(self, item.name) for item in fields(Progress)}
        values["result"] = None
        return target_class(**values | changes)


Working: TypeAlias = Generator[Progress[Any], None, Value]
"""A computation that yields its progress and returns a value."""


def map_progress(
    computation: Generator[Item, None, Value], convert_item: Callable[[Item], Converted]
) -> Generator[Converted, None, Value]:
    """Like `map`, but pass on the generator's return value."""
    with closing(computation):
        while True:
            try:
                item = next(computation)
            except StopIteration as stop:
                return stop.value
            yield convert_item(item)


def stream_result(computation: Working[Any], progress_class: type[Target]) -> Generator[Target, None, None]:
    """Return a public generator: the progress of `computation`, and a last item with its return value as `result`."""
    result = yield from map_progress(computation, lambda progress: progress.convert(progress_class))
    yield progress_class(Phase.DONE, completed_fraction=1.0, result=result)


def compute_result(computation: Working[Value]) -> Value:
    """Run `computation` to its end, and return its value."""
    return cast(Value, run_to_end(stream_result(computation, Progress)).result)
