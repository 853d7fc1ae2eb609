"""The dashboard's figures as plotly objects, for scripts and notebooks, and their export to files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from entropy_core.errors import InputError, create_parameter_error, require_choice
from entropy_core.io.atomic import open_atomically
from entropy_core.plotting import annealing, path
from entropy_core.plotting.style import Figure
from entropy_core.plotting.tuning import TUNING_PLOTS
from entropy_core.sampling.results import EntropyResult
from entropy_core.tuning.result import Tuning
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    import pandas as pd

    from entropy_core.potts.exact import SolvedPotts

_FILE_FORMATS = ("pdf", "svg", "png")


def plot_result(
    result: EntropyResult, kind: str | None = None, *, solved: "SolvedPotts | None" = None, unit: str = "nats"
) -> go.Figure:
    """Plot a run.

    Parameters
    ----------
    result : EntropyResult
    kind : str, optional
        For the θ path: "identity" (the default), "residual", "running_free_energy", "free_energy", "work" or "search".
        For annealing: "estimate" (the default), "error" or "subfamilies".
    solved : SolvedPotts, optional
        The solved model of the run, which adds the exact curves.
    unit : {"nats", "bits"}

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if result.method != "theta":
        exact_entropy = solved.entropy(result.temperature) if solved else None
        estimates, seconds = result.estimates, result.seconds
        builders: dict[str, Callable[[], Figure]] = {
            "estimate": lambda: annealing.plot_running_estimate(estimates, seconds, exact_entropy, unit),
            "error": lambda: annealing.plot_running_error(estimates, seconds, result.settings.tolerance, unit),
            "subfamilies": lambda: annealing.plot_subfamily_weights(result.subfamily_shares),
        }
        return build_plotly_figure(builders, kind, unit)
    curves, exact_curves, exact_identity = result.path, None, None
    if solved and curves:
        thetas = np.linspace(0, curves.thetas[-1], path.EXACT_POINT_COUNT)
        exact_curves = thetas, solved.exact_path(thetas, result.temperature)
        exact_identity = solved.exact_path(curves.thetas, result.temperature).mean_identity
    builders = {
        "identity": lambda: path.plot_identity(curves, exact_curves, (), unit),
        "residual": lambda: path.plot_residual(curves, exact_identity),
        "running_free_energy": lambda: path.plot_running_free_energy(
            curves, exact_curves, (), unit, result.reduced_energy, result.converged
        ),
        "free_energy": lambda: path.plot_free_energy(curves, exact_curves, unit),
        "work": lambda: path.plot_work(curves, unit),
        "search": lambda: path.plot_theta_max_search(result.search),
    }
    return build_plotly_figure(builders, kind, unit)


def plot_tuning(tuning: Tuning, kind: str | None = None, *, unit: str = "nats") -> go.Figure:
    """Plot a tuning sweep against its setting, with the best value marked.

    Parameters
    ----------
    tuning : Tuning
        The result of `tune`.
    kind : {"error", "bias", "cost"}, optional
        By default "error" if the effort is fixed, and "cost" otherwise.
    unit : {"nats", "bits"}

    Returns
    -------
    plotly.graph_objects.Figure
    """
    builders: dict[str, Any] = {name: lambda plot=plot: plot(tuning, unit) for name, plot in TUNING_PLOTS.items()}
    return build_plotly_figure(builders, kind or ("error" if tuning.is_fixed_effort else "cost"), unit)


def plot_comparison(
    table: "pd.DataFrame", kind: str | None = None, *, temperature: float | None = None, size: int | None = None
) -> go.Figure:
    """Plot a comparison of estimators, in the unit of its table.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `compare_estimators`.
    kind : {"sample_size", "bias"}, optional
        Each estimate against N (the default), or the bias against M.
    temperature : float, optional
        Required if the table has several.
    size : int, optional
        The N of "bias". By default the largest.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    from entropy_core.comparison.statistics import ComparisonRow
    from entropy_core.plotting.estimates import plot_grouping_bias, plot_sample_size_dependence

    temperatures, sizes = table["temperature"].unique().tolist(), table["samples"].dropna().unique().tolist()
    temperature = temperatures[0] if temperature is None and len(temperatures) == 1 else temperature
    if temperature not in temperatures:
        raise create_parameter_error("temperature", f"must be one of the table's, {temperatures}, not {temperature}.")
    if size not in (None, *sizes):
        raise create_parameter_error("size", f"must be one of the table's, {sizes}, not {size}.")
    table, unit = table[table["temperature"] == temperature].copy(), table["unit"].iloc[0]
    table[["exact", "entropy", "error", "spread", "bias", "rms"]] /= PER_NAT[unit]
    rows = [ComparisonRow(**record) for record in table[list(ComparisonRow._fields)].to_dict("records")]
    builders = {
        "sample_size": lambda: plot_sample_size_dependence(rows, rows[0].exact, unit),
        "bias": lambda: plot_grouping_bias(rows, size or max(sizes), unit),
    }
    return build_plotly_figure(builders, kind, unit)


def write_figure(figure: go.Figure, file: str | Path, width: int = 600, height: int = 400) -> Path:
    """Write a figure to a vector or bitmap file. This needs the extra `figures`, and Chrome or Chromium.

    Parameters
    ----------
    figure : plotly.graph_objects.Figure
    file : path
        Its suffix, .pdf, .svg or .png, selects the format.
    width, height : int
        In CSS pixels, of which an inch has 96.

    Returns
    -------
    Path
    """
    file = Path(file)
    if (file_format := file.suffix[1:].lower()) not in _FILE_FORMATS:
        raise InputError(f"The suffix of {file.name} must be one of .{', .'.join(_FILE_FORMATS)}.")
    try:
        import kaleido
        from kaleido.errors import ChromeNotFoundError
    except ImportError:
        raise InputError("Writing a figure needs Kaleido: pip install 'entropy-lab[figures]'.") from None
    options = {"format": file_format, "width": width, "height": height, "scale": 3 if file_format == "png" else 1}
    # Kaleido would otherwise fetch MathJax from a CDN.
    try:
        contents = kaleido.calc_fig_sync(figure, opts=options, kopts={"mathjax": False})
    except ChromeNotFoundError:
        raise InputError(
            "Writing a figure needs Chrome or Chromium, and none was found. Install one, run plotly_get_chrome, or "
            "set BROWSER_PATH to its executable. figure.write_html(...) needs neither."
        ) from None
    with open_atomically(file) as output:
        output.write(contents)
    return file


def build_plotly_figure(builders: Mapping[str, Callable[[], Figure]], kind: str | None, unit: str) -> go.Figure:
    """Build the figure of `kind`, by default the first of `builders`."""
    if kind not in (None, *builders):
        raise create_parameter_error("kind", f"must be one of {', '.join(builders)}, not {kind!r}.")
    require_choice("unit", unit, PER_NAT)
    return go.Figure(builders[kind or next(iter(builders))]()).update_layout(template="none")
