"""The polymer panel: conformations, the density of states and the entropy, updated on every change."""

import io
import json
import math
from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets
import numpy as np

from entropy_core.errors import require_integer, require_positive
from entropy_core.io.conformations import write_conformation_rows
from entropy_core.io.results.entropy_layout import create_polymer_document
from entropy_core.lattice.ensemble import Ensemble
from entropy_core.lattice.monte_carlo import PolymerEstimate
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.report import build_estimate_data, build_report_data
from entropy_core.plotting.estimates import EstimateEntry, plot_estimates
from entropy_core.plotting.polymers import plot_conformations, plot_density_of_states, plot_exact_entropy
from entropy_core.plotting.style import Figure, build_placeholder_figure
from entropy_core.progress import Working
from entropy_dashboard.cards.elements import render_snippet_card
from entropy_dashboard.cards.polymers import render_polymer_answer, render_polymer_facts
from entropy_dashboard.forms.polymer import DEFAULT_POLYMER, PolymerForm
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.tasks.polymers import PolymerView, run_polymer_task
from entropy_dashboard.widgets.controls import create_box, create_html, create_number_input, observe_values
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.plot import PlotWidget

_PLOT_TITLES = {"folds": "Folds", "density": "Density of states", "entropy": "Exact entropy, S(T)"}
_DOWNLOAD_SAMPLE_COUNT = 1000
_INTRODUCTION = "Every fold of a short polymer is listed, which gives its exact entropy. A long one takes chain growth."


class PolymerPanel(Panel):
    """Display the conformations and the entropy of a lattice polymer: exact, or by Monte Carlo if it is too long.

    Parameters
    ----------
    polymer
        A polymer, or an ensemble that is already enumerated.
    energy
        The energy function: "structure", "exposure", "go" or "hp".
    temperature
        T in exp(−E/T).

    Attributes
    ----------
    result : Ensemble, PolymerEstimate or None
        The displayed ensemble, or the estimate of a polymer that cannot be enumerated.
    """

    question = "How many folds does a polymer on a lattice really take, and how does that change with temperature?"

    def __init__(
        self, polymer: Polymer | Ensemble = DEFAULT_POLYMER, energy: str = "structure", temperature: float = 1.0
    ) -> None:
        super().__init__()
        require_positive("temperature", temperature)
        self.form = PolymerForm()
        self.form.set_polymer(polymer, energy)
        self.temperature = create_number_input("temperature", temperature, float)
        self._slider = widgets.FloatLogSlider(
            temperature, min=-1, max=1.5, step=0.02, readout=False, tooltip="Temperature"
        ).add_class("el-slider")
        self.seed = create_number_input("seed", 0, int)
        self.plots = [PlotWidget(name, build_placeholder_figure(title)) for name, title in _PLOT_TITLES.items()]
        self._facts = create_html("el-card el-columns")
        self._downloads = [
            DownloadButton("lattice.json", self._format_report),
            DownloadButton("samples.csv", self._format_samples),
        ]
        resample_button = self._create_button("Draw other folds", self._advance_seed)
        self._set_layout(
            [*self.form.controls.values(), self.temperature, self._slider, self.seed, resample_button],
            [create_box("el-row el-grow", self.plots[0]), create_box("el-row el-grow", *self.plots[1:])],
            [self._facts],
            "the reference fold and the code",
            actions=self._downloads,
        )
        self.form.on_change = self.wrap_callback(self.run)
        observe_values([self._slider], self.wrap_callback(self._on_slider_moved))
        observe_values([self.temperature, self.seed], self.wrap_callback(self.run))

    @property
    def result(self) -> Ensemble | PolymerEstimate | None:
        return self.view and self.view.solution

    def get_subject(self) -> dict[str, Any]:
        return {**self.form.get_state(), "temperature": self.temperature.value}

    def adopt_subject(self, subject: Mapping[str, Any]) -> None:
        with self._suppress_callbacks():
            self.form.restore_state(subject)
            self.temperature.value = subject["temperature"]
        if self._is_page_ready:
            self.run()

    def _on_page_ready(self) -> None:
        self.run()

    def _advance_seed(self) -> None:
        self.seed.value = self.seed.read_number() + 1

    def _on_slider_moved(self) -> None:
        """Ignore the browser's rounding of a typed temperature to the slider's step."""
        typed, position = self.temperature.value, self._slider.value
        if not (
            isinstance(typed, float) and typed > 0 and math.isclose(position, _round_to_slider(typed, self._slider))
        ):
            self.temperature.value = float(f"{position:.3g}")

    def _describe_view(self) -> str:
        return f"{self.view.spec} · T = {self.view.temperature:g} · Seed: {self.view.seed}"

    def _create_task(self) -> Working[None]:
        previous_view, self.view = self.view, None  # a refused polymer must not leave the previous one on display
        spec = self.form.get_spec()
        require_positive("temperature", temperature := self.temperature.read_number())
        require_integer("seed", seed := self.seed.read_number(), 0, 2**64 - 1)
        with self._suppress_callbacks():
            self._slider.value = _round_to_slider(temperature, self._slider)
        if previous_view and previous_view.spec == spec:
            self.view = previous_view
        return run_polymer_task(spec, temperature, seed)

    def _render_view(self) -> None:
        view: PolymerView | None = self.view
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        report_download, samples_download = self._downloads
        report_download.disabled, samples_download.disabled = view is None, not (view and view.samples)
        if view is None:
            self._answer.value, self._facts.value = self._render_pending_answer("Entropy", _INTRODUCTION), ""
            figures = [build_placeholder_figure(title) for title in _PLOT_TITLES.values()]
        else:
            self._answer.value, self._facts.value = (
                render_polymer_answer(view, self.wording),
                render_polymer_facts(view),
            )
            figures = [_plot_folds(view), *_plot_energies(view, self.unit.value)]
        for plot, figure in zip(self.plots, figures, strict=True):
            plot.set_figure(figure)

    def _format_report(self) -> str:
        view, solution = self.view, self.view.solution
        if isinstance(solution, Ensemble):
            report = create_polymer_document(build_report_data(solution, view.spec.energy, view.temperature))
        else:
            report = create_polymer_document(build_estimate_data(solution), solution.result)
        return json.dumps(report) + "\n"

    def _format_samples(self) -> str:
        view, buffer = self.view, io.BytesIO()
        model = (view.spec.energy, view.temperature) if isinstance(view.solution, Ensemble) else ()
        write_conformation_rows(view.solution.sample(_DOWNLOAD_SAMPLE_COUNT, *model, view.seed), buffer)
        return buffer.getvalue().decode()


def _round_to_slider(temperature: float, slider: widgets.FloatLogSlider) -> float:
    exponent = round(math.log10(temperature) / slider.step) * slider.step
    return 10 ** min(max(exponent, slider.min), slider.max)


def _plot_folds(view: PolymerView) -> Figure:
    reference = view.reference_energy, view.is_reference_searched, view.spec.polymer.sequence
    return plot_conformations(view.solution.reference, view.samples, view.temperature, *reference)


def _plot_energies(view: PolymerView, unit: str) -> list[Figure]:
    solution, energy, temperature = view.solution, view.spec.energy, view.temperature
    if isinstance(solution, Ensemble):
        density = solution.density_of_states(energy)
        return [
            plot_density_of_states(density, temperature, solution.get_min_energy(energy)),
            plot_exact_entropy(density, temperature, unit),
        ]
    if not solution.result.converged:
        return [build_placeholder_figure(title, "There is no result.") for title in ("Density of states", "Methods")]
    energies, counts, _ = solution.get_density_of_states()
    entries = [
        EstimateEntry(result.method, name, result.entropy, result.entropy_error, result.converged)
        for name, result in (("Chain growth", solution.growth), ("θ path", solution.theta))
        if result
    ]
    return [
        plot_density_of_states(np.bincount(energies - energies[0], counts), temperature, int(energies[0]), True),
        plot_estimates(
            entries, None, "Chain growth and the θ path are independent. Bars are one standard error.", unit
        ),
    ]
