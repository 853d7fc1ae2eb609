"""The entropy methods by name. Each is imported on first use, so that `--help` can list them at once."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from entropy_core.errors import InputError, require_choice

if TYPE_CHECKING:
    from entropy_core.sampling.progress import Running
    from entropy_core.sampling.protocols import AnnealableSystem
    from entropy_core.sampling.segments import Segment
    from entropy_core.sampling.settings import Settings


class Method(NamedTuple):
    entry_point: str
    """A generator function of a `Driver` and a system, which returns an `EntropyResult`."""
    requires_target: bool = False


METHODS = {
    "auto": Method("entropy_core.methods.auto:run_auto"),
    "theta": Method("entropy_core.methods.theta.screened:run_screened_theta_path", requires_target=True),
    "anneal": Method("entropy_core.methods.anneal.run:run_annealing"),
}


def require_method(name: str, has_target: bool) -> None:
    require_choice("method", name, METHODS)
    if METHODS[name].requires_target and not has_target:
        raise InputError(f"The method {name} needs a target sequence. Give one, or use the method anneal.", "method")


def run_method(
    name: str, system: "AnnealableSystem", settings: "Settings", journal: "Sequence[Segment]" = ()
) -> "Running[None]":
    """Yield the snapshots of a run that resumes from `journal`. The last has the result."""
    from entropy_core.sampling.driver import Driver

    driver = Driver(settings, system, journal)
    yield driver.finish_run((yield from resolve_name(METHODS[name].entry_point)(driver, system)))
