"""The figures of a finished fit, as plotly objects."""

from typing import TYPE_CHECKING

import plotly.graph_objects as go

from entropy_core.plotting.family import plot_cross_entropy_history, plot_pearson_history
from entropy_core.plotting.figures import build_plotly_figure

if TYPE_CHECKING:
    from entropy_core.families.training.results import FitResult


def plot_fit(fit: "FitResult", kind: str | None = None, *, unit: str = "nats") -> go.Figure:
    """Plot the course of a fit.

    Parameters
    ----------
    fit : FitResult
    kind : {"cross_entropy", "pearson"}, optional
        The default is the first.
    unit : {"nats", "bits"}

    Returns
    -------
    plotly.graph_objects.Figure
    """
    builders = {
        "cross_entropy": lambda: plot_cross_entropy_history(fit.history, fit.step_count, unit),
        "pearson": lambda: plot_pearson_history(fit.history, fit.settings.target),
    }
    return build_plotly_figure(builders, kind, unit)
