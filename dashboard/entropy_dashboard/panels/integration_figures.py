"""The choice of figures for a run of the integration panel."""

from collections.abc import Sequence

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
DETAIL_PLOT_NAMES = ("residual", "free-energy", "work", "search", "annealing")
"""They are below the first screen, and are drawn once a run has ended."""


def build_live_figures(view: Run, previous_paths: Sequence[PathCurves], unit: str) -> list[Figure]:
    """Return the figures of `LIVE_PLOT_NAMES`. While annealing follows the θ path, it takes the second."""
    run = view.headline_run
    snapshot = run.snapshot
    if not run.is_theta_run:
        error_figure = plot_running_error(snapshot.estimates, snapshot.elapsed, run.settings.tolerance, unit)
        return [_plot_annealing(run, unit), error_figure]
    curves = snapshot.path, run.exact_path, previous_paths, unit
    if view.snapshot.method != "theta" and not view.result:
        return [plot_identity(*curves), _plot_annealing(view, unit)]
    is_converged = bool(run.result and run.result.converged)
    return [plot_identity(*curves), plot_running_free_energy(*curves, snapshot.reduced_energy, is_converged)]


def build_detail_figures(view: Run, unit: str) -> dict[str, Figure]:
    """Return those figures of `DETAIL_PLOT_NAMES` that apply to `view`."""
    run = view.headline_run
    if not run.result:
        return {}
    if not run.is_theta_run:
        weights = run.result.subfamily_shares
        return {"annealing": plot_subfamily_weights(weights)} if len(weights) > 1 else {}
    path = run.snapshot.path
    figures = {"search": plot_theta_max_search(run.snapshot.search)}
    if path:
        figures["residual"] = plot_residual(path, run.exact_identity)
        figures["free-energy"] = plot_free_energy(path, run.exact_path, unit)
        figures["work"] = plot_work(path, unit)
    if view.checked_run and view.result:
        figures["annealing"] = _plot_annealing(view, unit)
    return figures


def _plot_annealing(run: Run, unit: str) -> Figure:
    checked = run.checked_run and run.checked_run.result
    theta_estimate = (checked.entropy, checked.entropy_error) if checked and checked.converged else None
    return plot_running_estimate(run.snapshot.estimates, run.snapshot.elapsed, run.exact_entropy, unit, theta_estimate)
