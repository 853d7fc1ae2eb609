"""The samples panel: entropy estimates from a user's samples, updated on every change."""

from pathlib import Path
from typing import cast

from entropy_core.errors import InputError
from entropy_core.estimators.angles.frames import HALF_TURNS, AngleFrames
from entropy_core.estimators.angles.result import AngleEntropy
from entropy_core.estimators.result import AutoGroupingEstimate
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.survey import Survey
from entropy_core.io.results.storage import format_result
from entropy_core.plotting.angles import plot_angle_densities, plot_autocorrelations, plot_entropy_parts
from entropy_core.plotting.estimates import EstimateEntry, plot_drift, plot_estimates, plot_group_count_selection
from entropy_core.plotting.style import Figure, build_placeholder_figure
from entropy_core.progress import Working
from entropy_dashboard.cards.elements import render_snippet_card
from entropy_dashboard.cards.samples import (
    render_angle_answer,
    render_angle_facts,
    render_angle_table,
    render_survey_answer,
    render_survey_facts,
    render_survey_table,
)
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.tasks.samples import AngleView, SampleRequest, SampleView, run_samples_task
from entropy_dashboard.widgets.controls import (
    create_accordion,
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    create_text_input,
    observe_values,
    set_visible,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.plot import PlotWidget

_PLOT_TITLES = {
    "estimates": "The methods side by side",
    "drift": "Drift with the amount of data",
    "groups": "Grouping",
}
_LAYOUT_LABELS = {
    "columns": "a sample",
    "multiplicities": "a multiplicity",
    "rows": "one state",
    "degrees": "angles (°)",
    "radians": "angles (rad)",
}
_COLUMN_CONTROLS = {"state": "state", "energy": "energy_column", "count": "count"}
_INTRODUCTION = (
    "Load FASTA, or a table of states, counts or torsion angles. The entropy follows from how often states repeat."
)


class SamplesPanel(Panel):
    """Estimate the entropy from samples, with every estimator that applies.

    Parameters
    ----------
    sample
        A `Sample`, `AngleFrames`, or the path of a table or FASTA file. By default, samples of a lattice polymer.
    k
        The number of possible states, as an integer or as text such as "21^300".
    temperature
        T, if the samples follow exp(−E/T). By default it is fitted.

    Attributes
    ----------
    result : Survey, AngleEntropy or None
        The displayed estimates.
    """

    question = "What entropy do your own samples imply, and can that estimate be trusted?"

    def __init__(
        self,
        sample: Sample | AngleFrames | str | Path | None = None,
        k: int | str | None = None,
        temperature: float | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(sample, Sample | AngleFrames | str | Path | None):
            raise InputError(
                f"sample must be a Sample or a path, not {type(sample).__name__}. "
                "Make a Sample first, with Sample.from_states, Sample.from_counts or read_samples."
            )
        self._initial_sample = Path(sample) if isinstance(sample, str) else sample
        empty_label = "An example" if sample is None else "From Python"
        self.file = FilePicker("samples", self.show_error, empty_label)
        self.k = create_text_input("k", "unknown")
        self.k.value = "" if k is None else str(k)
        self.temperature = create_number_input("sample_temperature", temperature, float, "unknown")
        self.order = create_dropdown("independent", {False: "as drawn", True: "sorted"}, "el-broad")
        self.row_layout = create_dropdown("layout", _LAYOUT_LABELS, "el-broad")
        self.ignored_columns, self.angle_columns = (
            create_text_input("ignore", "none"),
            create_text_input("include", "auto"),
        )
        self.columns = {role: create_text_input(key, "auto") for role, key in _COLUMN_CONTROLS.items()}
        self.plots = [PlotWidget(name, build_placeholder_figure(title)) for name, title in _PLOT_TITLES.items()]
        self._facts, self._table = create_html("el-card el-sample-facts"), create_html("el-card el-survey")
        self._download = DownloadButton("estimates.json", lambda: format_result(self._get_result()) + "\n")
        self._has_shown_samples = sample is not None
        """Whether the column controls describe anything but the example."""
        primary_controls = [self.file, self.row_layout, self.angle_columns, self.k, self.temperature, self.order]
        column_controls = [*self.columns.values(), self.ignored_columns]
        self._set_layout(
            [*primary_controls, create_accordion("Columns", *column_controls)],
            [create_box("el-row el-grow", self._facts, self.plots[0]), create_box("el-row el-grow", *self.plots[1:])],
            [self._table],
            "every estimate, and the code",
            actions=[self._download],
        )
        observe_values([self.file], self._reset_file_controls)
        observe_values([*primary_controls, *column_controls], self.wrap_callback(self._update_estimates))

    def _reset_file_controls(self) -> None:
        """Clear the choices for the previous samples, except the visible ones of angles, which come in series."""
        if self.file.is_browsing:
            return
        with self._suppress_callbacks():
            self.k.value, self.temperature.value = "", None
            if self._has_shown_samples:
                self.order.value = False
                if self.row_layout.value not in HALF_TURNS or self.file.value is None:
                    self.row_layout.value, self.angle_columns.value = "columns", ""
                for field in (*self.columns.values(), self.ignored_columns):
                    field.value = ""
        self._has_shown_samples = bool(self.file.value or self._initial_sample is not None)

    def _update_estimates(self) -> None:
        if self.file.is_browsing:
            self._clear_view()
        else:
            self.run()

    def _on_page_ready(self) -> None:
        self.run()

    def _describe_view(self) -> str:
        return self.view.caption

    @property
    def result(self) -> Survey | AngleEntropy | None:
        return self.view and self._get_result()

    def _get_result(self) -> Survey | AngleEntropy:
        return self.view.result if isinstance(self.view, AngleView) else self.view.survey

    def _create_task(self) -> Working[None]:
        self.view = None
        source = self.file.get_validated_path() or self._initial_sample
        label = self.file.label or (str(source) if isinstance(source, Path) else "Samples from Python")
        has_angles = SampleRequest(source, label, "", None, layout=self.row_layout.value).has_angles
        for control in (self.k, self.temperature, self.order, self.columns["state"], self.columns["count"]):
            set_visible(control, not has_angles)
        set_visible(self.angle_columns, has_angles)
        columns = {role: field.value.strip() or None for role, field in self.columns.items()}
        temperature = None if has_angles else self.temperature.read_number()
        ignored_columns, angle_columns = (
            tuple(filter(None, map(str.strip, field.value.split(","))))
            for field in (self.ignored_columns, self.angle_columns)
        )
        table_options = columns, self.order.value, ignored_columns, self.row_layout.value, angle_columns
        return run_samples_task(SampleRequest(source, label, self.k.value.strip(), temperature, *table_options))

    def _render_view(self) -> None:
        view: SampleView | AngleView | None = self.view
        wording, unit = self.wording, self.unit.value
        if isinstance(view, AngleView):
            result = view.result
            figures = [plot_entropy_parts(result, unit), plot_autocorrelations(result), plot_angle_densities(result)]
            cards = [render(view, wording) for render in (render_angle_answer, render_angle_facts, render_angle_table)]
        elif view:
            figures = _build_figures(view, unit)
            cards = [
                render(view, wording) for render in (render_survey_answer, render_survey_facts, render_survey_table)
            ]
        else:
            figures = [build_placeholder_figure(title) for title in _PLOT_TITLES.values()]
            cards = [self._render_pending_answer("Entropy", _INTRODUCTION), "", ""]
        self._answer.value, self._facts.value, self._table.value = cards
        for plot, figure in zip(self.plots, figures, strict=True):
            plot.set_figure(figure)
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        self._download.disabled = view is None


def _build_figures(view: SampleView, unit: str) -> list[Figure]:
    survey = view.survey
    entries = [
        EstimateEntry(item.method, item.name, item.entropy, item.error, item.reliable) for item in survey.estimates
    ]
    selection_figure = build_placeholder_figure(_PLOT_TITLES["groups"], "Grouping needs an energy for each sample.")
    if survey.sample.energies is not None:
        selection_figure = plot_group_count_selection(
            cast(AutoGroupingEstimate, survey["auto_grouping"]), view.exact_entropy, unit
        )
    subtitle = "A hollow marker fails its checks." + " The dashed line is exact." * (view.exact_entropy is not None)
    return [
        plot_estimates(entries, view.exact_entropy, subtitle, unit, survey.interval),
        plot_drift(view.curves, view.exact_entropy, unit),
        selection_figure,
    ]
