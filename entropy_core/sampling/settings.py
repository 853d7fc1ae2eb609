"""The settings of a run. This module imports no numerical library, so that `--help` can show the defaults at once."""

from dataclasses import dataclass, field
from typing import Any

from entropy_core.errors import InputError, require_integer, require_positive
from entropy_core.formatting import Message

MAX_CHAINS = 100_000
MAX_STEPS = 10_000
MAX_READINGS = 20_000_000
MAX_SWEEPS = 10_000_000
MAX_THETA = 1000.0
THETA_PATH_SETTINGS = ("theta_max", "nsteps", "nchains", "nsweeps", "nsweeps_zero", "nsweeps_theta")


def _create_field(default: float | None, value_type: type, help_text: str) -> Any:
    """Return a field whose metadata the command line and the dashboard turn into an option or a control."""
    return field(default=default, metadata={"type": value_type, "help": help_text})


@dataclass(frozen=True)
class Settings:
    """Sizes, tolerance and seed of a run; `entropy` documents each.

    Given sizes are obeyed. Sweep counts left as None grow until `tolerance` or `time_limit` is reached.
    """

    theta_max: float = _create_field(5.0, float, "Initial upper end of the θ path; raised until 10% of chains match.")
    nsteps: int = _create_field(50, int, "Points of the θ grid, both ends included.")
    nchains: int = _create_field(256, int, "Chains on the θ path: half run forward, and half in reverse.")
    nsweeps: int | None = _create_field(None, int, "Sweeps for each step of θ.")
    nsweeps_zero: int | None = _create_field(None, int, "Sweeps at θ = 0, where the mean energy is measured.")
    nsweeps_theta: int | None = _create_field(None, int, "Sweeps at theta_max, where the target fraction is measured.")
    tolerance: float = _create_field(0.1, float, "The standard error to reach, in nats.")
    time_limit: float = _create_field(600.0, float, "Seconds after which sampling ends, unless sweep counts are given.")
    seed: int = _create_field(0, int, "The same seed gives the same result.")

    @property
    def has_fixed_sweeps(self) -> bool:
        """Whether any sweep count is given."""
        return bool(self.nsweeps or self.nsweeps_zero or self.nsweeps_theta)

    def __post_init__(self) -> None:
        require_positive("theta_max", self.theta_max, MAX_THETA)
        require_integer("nsteps", self.nsteps, 2, MAX_STEPS)
        require_integer("nchains", self.nchains, 4, MAX_CHAINS)
        for name in ("nsweeps", "nsweeps_zero", "nsweeps_theta"):
            if getattr(self, name) is not None:
                require_integer(name, getattr(self, name), 1, MAX_SWEEPS)
        require_positive("tolerance", self.tolerance)
        require_positive("time_limit", self.time_limit)
        require_integer("seed", self.seed, 0, 2**64 - 1)
        for name, limit in (("nchains", MAX_READINGS), ("nsweeps", MAX_SWEEPS)):
            if (product := int(self.nsteps) * int(getattr(self, name) or 1)) > limit:
                raise InputError(
                    Message(f"{{@nsteps}} × {{@{name}}} must be at most {limit:,}, not {product:,}."), name
                )
        for name, value in vars(self).items():  # NumPy scalars are not JSON serialisable
            if hasattr(value, "item"):
                object.__setattr__(self, name, value.item())
