"""The figures of a finished fit or bound, as plotly objects."""

from collections.abc import Callable

import plotly.graph_objects as go

from entropy_core.families.bound import FamilyBound
from entropy_core.families.training.results import FitResult
from entropy_core.plotting.family import plot_cross_entropy_history, plot_learning_curve, plot_pearson_history
from entropy_core.plotting.figures import build_plotly_figure
from entropy_core.plotting.style import Figure


def plot_fit(fit: FitResult | FamilyBound, kind: str | None = None, *, unit: str = "nats") -> go.Figure:
    """Plot the course of a fit, or the family's learning curve.

    Parameters
    ----------
    fit : FitResult or FamilyBound
    kind : {"cross_entropy", "pearson", "learning_curve"}, optional
        The default is the first. A bound has only the last, and a fit to a Pearson target lacks it.
    unit : {"nats", "bits"}

    Returns
    -------
    plotly.graph_objects.Figure
    """
    builders: dict[str, Callable[[], Figure]] = {}
    if isinstance(fit, FitResult):
        builders["cross_entropy"] = lambda: plot_cross_entropy_history(fit.history, fit.step_count, unit)
        builders["pearson"] = lambda: plot_pearson_history(fit.history, fit.settings.target)
    if bound := fit.bound if isinstance(fit, FitResult) else fit:
        builders["learning_curve"] = lambda: plot_learning_curve(bound, None, unit)
    return build_plotly_figure(builders, kind, unit)
