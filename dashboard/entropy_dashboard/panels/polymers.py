"""The polymer panel: conformations, the density of states and the entropy, updated on every change."""

import io
import json
import math

import ipywidgets as widgets
import numpy as np

from entropy_core.errors import require_positive
from entropy_core.formatting import render_text
from entropy_core.io.conformations import write_conformation_rows
from entropy_core.io.results.entropy_layout import create_polymer_document
from entropy_core.lattice.ensemble import Ensemble
from entropy_core.lattice.monte_carlo import PolymerEstimate
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.report import build_estimate_data, build_report_data
from entropy_core.lattice.walks import Fold
from entropy_core.plotting.estimates import EstimateEntry, plot_estimates
from entropy_core.plotting.polymers import plot_conformations, plot_density_of_states, plot_exact_entropy
from entropy_core.plotting.style import Figure, build_placeholder_figure
from entropy_core.progress import Working
from entropy_core.units import PER_NAT, format_estimate
from entropy_dashboard.cards import (
    format_effective_count,
    render_definition_list,
    render_element,
    render_heading,
    render_note,
    render_snippet_card,
)
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.polymer_form import DEFAULT_POLYMER, PolymerForm
from entropy_dashboard.tasks.polymers import PolymerView, run_polymer_task
from entropy_dashboard.widgets.controls import (
    bind_parameters,
    create_box,
    create_html,
    create_number_input,
    observe_values,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.plot import PlotWidget

_PLOT_TITLES = {"folds": "Folds", "density": "Density of states", "entropy": "Exact entropy, S(T)"}
_DOWNLOAD_SAMPLE_COUNT = 1000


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

    def __init__(
        self, polymer: Polymer | Ensemble = DEFAULT_POLYMER, energy: str = "structure", temperature: float = 1.0
    ) -> None:
        super().__init__()
        require_positive("temperature", temperature)
        self.form = PolymerForm()
        self.form.set_polymer(polymer, energy)
        self.temperature = create_number_input(
            "Temperature", "T in exp(−E/T). The slider also sets it.", float(temperature), float
        )
        self._slider = slider = widgets.FloatLogSlider(
            temperature, min=-1, max=1.5, step=0.02, readout=False, tooltip="Temperature"
        )
        self.seed = create_number_input("Seed", "Which samples are shown.", 0, int)
        bind_parameters({"temperature": self.temperature, "seed": self.seed})
        self.plots = [PlotWidget(name, build_placeholder_figure(title, "")) for name, title in _PLOT_TITLES.items()]
        self._summary = create_html("el-result")
        self._downloads = [
            DownloadButton("lattice.json", self._format_report),
            DownloadButton("samples.csv", self._format_samples),
        ]
        resample_button = self._create_button("Other samples", lambda: setattr(self.seed, "value", self.seed.value + 1))
        form = [
            *self.form.controls,
            self.temperature,
            slider,
            self.seed,
            resample_button,
            create_box("el-tools", *self._downloads),
        ]
        result_row = create_box(
            "el-row el-grow", create_box("el-card el-result-card el-narrow", self._summary), *self.plots[1:]
        )
        self._set_layout(form, [create_box("el-row el-grow", self.plots[0]), result_row], [self.snippet])
        slider.add_class("el-slider")
        observe_values([slider], self.wrap_callback(self._on_slider_moved))
        observe_values([*self.form.controls, self.temperature, self.seed], self.wrap_callback(self.run))

    @property
    def result(self) -> Ensemble | PolymerEstimate | None:
        return self.view and self.view.solution

    def _on_slider_moved(self) -> None:
        """Ignore the browser's rounding of a typed temperature to the slider's step."""
        typed = self.temperature.value
        if not (0 < typed < math.inf and math.isclose(self._slider.value, _round_to_slider(typed, self._slider))):
            self.temperature.value = float(f"{self._slider.value:.3g}")

    def _describe_view(self) -> str:
        return f"T = {self.view.temperature:g} · {self.view.spec} · seed {self.view.seed}"

    def _create_task(self) -> Working[None]:
        previous_view, self.view = self.view, None  # a refused polymer must not leave the previous one on display
        spec = self.form.get_spec()
        require_positive("temperature", self.temperature.value)
        with self._suppress_callbacks():
            self._slider.value = _round_to_slider(self.temperature.value, self._slider)
        if previous_view and previous_view.spec == spec:
            self.view = previous_view
        return run_polymer_task(spec, self.temperature.value, self.seed.value)

    def _render_view(self) -> None:
        view: PolymerView | None = self.view
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        report_download, samples_download = self._downloads
        report_download.disabled, samples_download.disabled = view is None, not (view and view.samples)
        if view is None:
            self._summary.value = ""
            message = "Computing the entropy…" if self._is_running else "No result."
            figures = [build_placeholder_figure(title, message) for title in _PLOT_TITLES.values()]
        elif isinstance(view.solution, Ensemble):
            self._summary.value = _render_ensemble_card(view.solution, view, self.unit.value)
            figures = _plot_ensemble(view.solution, view, self.unit.value)
        else:
            self._summary.value = _render_estimate_card(view.solution, self.unit.value)
            figures = _plot_estimate(view.solution, view, self.unit.value)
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


def _plot_ensemble(ensemble: Ensemble, view: PolymerView, unit: str) -> list[Figure]:
    density, min_energy = ensemble.density_of_states(view.spec.energy), ensemble.get_min_energy(view.spec.energy)
    return [
        plot_conformations(ensemble.reference, view.samples, view.temperature, view.reference_energy),
        plot_density_of_states(density, view.temperature, min_energy),
        plot_exact_entropy(density, view.temperature, unit),
    ]


def _plot_estimate(estimate: PolymerEstimate, view: PolymerView, unit: str) -> list[Figure]:
    is_searched = estimate.reference_source == "search"
    folds = plot_conformations(estimate.reference, view.samples, view.temperature, view.reference_energy, is_searched)
    if not estimate.result.converged:
        return [folds, *(build_placeholder_figure(title, "No result.") for title in ("Density of states", "Methods"))]
    energies, counts, _ = estimate.get_density_of_states()
    density = np.bincount(energies - energies[0], counts)
    entries = [
        EstimateEntry(result.method, name, result.entropy, result.entropy_error, result.converged)
        for name, result in (("Chain growth", estimate.growth), ("θ path", estimate.theta))
        if result
    ]
    return [
        folds,
        plot_density_of_states(density, view.temperature, int(energies[0]), is_estimated=True),
        plot_estimates(entries, None, "Independent methods, ± 1 standard error.", unit),
    ]


def _render_ensemble_card(ensemble: Ensemble, view: PolymerView, unit: str) -> str:
    exact = ensemble.thermodynamics(view.spec.energy, view.temperature)
    details = {
        "All folds": f"{ensemble.count:,}",
        "Effective folds": format_effective_count(exact.entropy),
        "Mean energy": f"{exact.mean_energy:.3f}",
        "Heat capacity": f"{exact.heat_capacity:.3f}",
    }
    return (
        render_heading(f"Exact, at T = {view.temperature:g}")
        + render_element("p", "el-answer", f"S = {exact.entropy * PER_NAT[unit]:.3f} {unit}")
        + render_definition_list(details.items())
        + _render_reference(ensemble.reference, "The reference")
    )


def _render_estimate_card(estimate: PolymerEstimate, unit: str) -> str:
    result = estimate.result
    if result.converged:
        answer = render_element("p", "el-answer", f"S = {format_estimate(result.entropy, result.entropy_error, unit)}")
        answer += render_definition_list([("Effective folds", format_effective_count(result.entropy))])
        is_confirmed = estimate.theta and estimate.theta.converged  # then a figure shows the agreement
        notes = result.notes[1:] if is_confirmed else result.notes
    else:
        answer, notes = render_element("p", "el-answer el-failed", "No reliable answer"), (result.verdict,)
    title = "The reference, by search" if estimate.reference_source == "search" else "The reference"
    return (
        render_heading(f"By integration, at T = {estimate.temperature:g}")
        + answer
        + "".join(render_note(render_text(note, unit)) for note in notes)
        + _render_reference(estimate.reference, title)
    )


def _render_reference(fold: Fold, title: str) -> str:
    details = {
        "Contacts": str(len(fold.contacts)),
        "Contact order": str(fold.contact_order),
        "Exposure": f"{fold.exposure} sites",
        "Radius of gyration": f"{fold.radius_of_gyration:.2f} bonds",
    }
    return render_heading(title) + render_element("p", "el-moves", fold.moves) + render_definition_list(details.items())
