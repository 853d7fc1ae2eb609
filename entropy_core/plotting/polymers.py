"""Figures of lattice polymers: conformations in 3D, the density of states, and the entropy against temperature."""

import math
from collections.abc import Sequence

import numpy as np

from entropy_core.lattice.thermodynamics import compute_level_weights, compute_thermodynamics
from entropy_core.lattice.walks import Fold
from entropy_core.plotting.style import (
    METHOD_COLORS,
    MUTED_COLOR,
    SERIES_COLORS,
    TEXT_COLOR,
    Figure,
    PlotTrace,
    build_annotation,
    build_axis,
    build_figure,
    build_line_trace,
    build_marker_trace,
    to_finite_list,
)
from entropy_core.units import PER_NAT

_THETA_COLOR = METHOD_COLORS["theta"]
_MONOMER_COLORS = {"H": SERIES_COLORS[4], "P": SERIES_COLORS[0]}


def plot_conformations(
    reference: Fold,
    samples: Sequence[tuple[Fold, int]],
    temperature: float,
    reference_energy: int = 0,
    is_searched: bool = False,
    sequence: str | None = None,
) -> Figure:
    """Plot the reference fold and each (fold, energy) of `samples` on one scale, coloured by any HP `sequence`."""
    folds = [reference, *(fold for fold, _ in samples)]
    reference_caption = f"<b>Reference</b>{' (by search)' * is_searched}, E = {reference_energy}"
    captions = [reference_caption, *(f"Sample, E = {energy}" for _, energy in samples)]
    half_range = max(max(fold.spans) for fold in folds) / 2 - 0.25
    hidden_axis = {"visible": False, "range": [-half_range, half_range]}
    traces, scenes, labels = [], {}, []
    for index, (fold, caption) in enumerate(zip(folds, captions, strict=True)):
        scene, left, right = f"scene{index + 1 if index else ''}", index / len(folds), (index + 1) / len(folds)
        traces += [trace | {"scene": scene} for trace in _build_fold_traces(fold, reference, sequence)]
        scenes[scene] = {
            "domain": {"x": [left, right], "y": [0, 1]},
            **dict.fromkeys(("xaxis", "yaxis", "zaxis"), hidden_axis),
            "aspectmode": "cube",
            "camera": {"eye": {"x": 1.7, "y": 0.95, "z": 0.6}},
        }
        labels.append(
            build_annotation(
                caption, (left + right) / 2, 0, xanchor="center", yanchor="top", font={"color": TEXT_COLOR}
            )
        )
    colors = "H monomers are orange, and P monomers blue" if sequence else "Colour follows the chain"
    return build_figure(
        f"The reference fold, and independent samples at T = {temperature:.3g}",
        f"Drag a fold to rotate it. {colors}. Thin lines are native contacts.",
        traces,
        {"visible": False},
        {"visible": False},
        **scenes,
        annotations=labels,
        showlegend=False,
        uirevision="folds",
        margin={"l": 4, "r": 4, "t": 48, "b": 26},
    )


def _build_fold_traces(fold: Fold, reference: Fold, sequence: str | None) -> list[PlotTrace]:
    sites = fold.coordinates - (fold.coordinates.max(axis=0) + fold.coordinates.min(axis=0)) / 2
    native_contacts = sorted(set(fold.contacts) & set(reference.contacts))
    contact_segments = np.full((len(native_contacts), 3, 3), np.nan)  # the third point, NaN, separates the segments
    contact_segments[:, :2] = sites[np.array(native_contacts, int).reshape(-1, 2)]
    bond_style: dict = {"color": list(range(len(sites))), "colorscale": "Viridis", "width": 9}
    monomer_style: dict = {"color": bond_style["color"], "colorscale": "Viridis", "size": 5.5}
    if sequence:
        bond_style = {"color": MUTED_COLOR, "width": 6}
        monomer_style = {"color": [_MONOMER_COLORS[letter] for letter in sequence], "size": 7}

    def build_trace(coordinates: np.ndarray, **style: object) -> PlotTrace:
        return {
            "type": "scatter3d",
            **dict(zip("xyz", map(to_finite_list, coordinates.T), strict=True)),
            "hoverinfo": "skip",
            **style,
        }

    return [
        build_trace(contact_segments.reshape(-1, 3), mode="lines", line={"color": "#c3cad2", "width": 1.5}),
        build_trace(sites, mode="lines+markers", line=bond_style, marker=monomer_style),
    ]


def plot_density_of_states(
    density: np.ndarray, temperature: float, min_energy: int = 0, is_estimated: bool = False
) -> Figure:
    """Plot g(E), which is indexed by E − `min_energy`, and the probability of each level at `temperature`."""
    levels, weights = np.flatnonzero(density), compute_level_weights(density, temperature)
    bars = {"type": "bar", "name": "g(E)", "x": (levels + min_energy).tolist(), "y": to_finite_list(density[levels])}
    probability_trace = build_line_trace(
        "P(E)",
        levels + min_energy,
        100 * weights[levels] / weights.sum(),
        _THETA_COLOR,
        mode="lines+markers",
        yaxis="y2",
    )
    return build_figure(
        "Estimated density of states" if is_estimated else "Density of states",
        f"It is checked only at the energies that are probable at T = {temperature:.3g}."
        if is_estimated
        else f"Bars count the folds at each energy. The line is its probability at T = {temperature:.3g}.",
        [bars | {"marker": {"color": "#c3cad2"}}, probability_trace],
        build_axis("energy E"),
        build_axis("g(E) (folds)", type="log", exponentformat="power", range=[-0.3, math.log10(density.max()) + 0.3]),
        yaxis2=build_axis(
            "P(E) (%)",
            overlaying="y",
            side="right",
            showgrid=False,
            tickmode="auto",
            rangemode="tozero",
            color=_THETA_COLOR,
        ),
        showlegend=False,
        margin={"l": 64, "r": 48, "t": 54, "b": 42},
    )


def plot_exact_entropy(density: np.ndarray, temperature: float, unit: str = "nats") -> Figure:
    """Plot S(T) from the density of states, with a marker at `temperature`."""
    scale = PER_NAT[unit]
    temperatures = np.geomspace(min(0.1, temperature), max(30, temperature), 90)
    entropy = np.array([compute_thermodynamics(density, float(value)).entropy for value in temperatures])
    traces = [
        build_line_trace(
            "all folds equally likely",
            temperatures[[0, -1]],
            [math.log(density.sum()) * scale] * 2,
            MUTED_COLOR,
            1,
            "dot",
        ),
        build_line_trace("exact", temperatures, entropy * scale, METHOD_COLORS["exact"]),
        build_marker_trace(
            "", [temperature], [compute_thermodynamics(density, temperature).entropy * scale], _THETA_COLOR, size=12
        ),
    ]
    return build_figure(
        "Exact entropy, S(T)",
        "Only the lowest energy counts at low T, and all folds count equally at high T.",
        traces,
        build_axis("temperature T (units of E)", type="log", tickvals=[0.01, 0.1, 0.3, 1, 3, 10, 30, 100]),
        build_axis(f"S ({unit})", rangemode="tozero"),
    )
