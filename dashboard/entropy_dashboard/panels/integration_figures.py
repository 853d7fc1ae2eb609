"""The choice of figures for a run of the integration panel."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from entropy_core.plotting.annealing import plot_running_error, plot_running_estimate, plot_subfamily_weights
from entropy_core.plotting.path import (
    plot_free_energy,
    plot_identity,
    plot_residual,
    plot_running_free_energy,
    plot_theta_max_search,
    plot_work,
)
from entropy_core.plotting.style import Figure
from entropy_core.sampling.results import PathCurves
from entropy_dashboard.tasks.runs import Run

LIVE_PLOT_NAMES = ("integrand", "convergence")
PLOT_NAMES = (*LIVE_PLOT_NAMES, "residual", "free-energy", "work", "detail")
"""The last three are below the first screen, and apply only to the θ path."""
FigureBuilders: TypeAlias = dict[str, Callable[[], Figure]]


def is_theta_run(run: Run) -> bool:
    """Return whether the θ path's curves are displayed. They remain while annealing follows them in the same run."""
    return run.result.method == "theta" if run.result else run.snapshot.method == "theta" or bool(run.snapshot.path)


def select_figures(run: Run, previous_paths: Sequence[PathCurves], unit: str) -> FigureBuilders:
    """Return a function that builds each figure that applies to `run`, by plot name."""
    snapshot, theta_run = run.snapshot, run.primary_run
    if not is_theta_run(theta_run):
        return {
            "integrand": lambda: plot_running_estimate(snapshot.estimates, snapshot.elapsed, run.exact_entropy, unit),
            "convergence": lambda: plot_running_error(
                snapshot.estimates, snapshot.elapsed, run.settings.tolerance, unit
            ),
            "residual": lambda: plot_subfamily_weights(run.result.subfamily_shares if run.result else ()),
        }
    path, result, exact_path = theta_run.snapshot.path, theta_run.result, theta_run.exact_path
    energy, is_converged = theta_run.snapshot.reduced_energy, bool(result and result.converged)
    # The figures below the first screen change once for each pass, which keeps the redraws cheap.
    completed_path = path if result or (path and len(path.forward_work)) else None
    builders: FigureBuilders = {
        "integrand": lambda: plot_identity(path, exact_path, previous_paths, unit),
        "convergence": lambda: plot_running_free_energy(path, exact_path, previous_paths, unit, energy, is_converged),
        "residual": lambda: plot_residual(path, theta_run.exact_identity),
        "free-energy": lambda: plot_free_energy(completed_path, exact_path, unit),
        "work": lambda: plot_work(completed_path, unit),
        "detail": lambda: plot_theta_max_search(theta_run.snapshot.search),
    }
    if run.checked_run or (snapshot.method != "theta" and not result):
        estimate = (result.entropy, result.entropy_error) if result and result.converged else None
        builders["residual"] = lambda: plot_running_estimate(
            snapshot.estimates, snapshot.elapsed, theta_run.exact_entropy, unit, estimate
        )
    return builders
