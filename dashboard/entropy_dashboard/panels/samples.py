"""The samples panel: entropy estimates from a user's samples, updated on every change."""

from pathlib import Path
from typing import Any, cast

from entropy_core.errors import InputError
from entropy_core.estimators.angles.frames import AngleFrames
from entropy_core.estimators.angles.result import AngleEntropy
from entropy_core.estimators.result import AutoGroupingEstimate
from entropy_core.estimators.sample import Sample
from entropy_core.estimators.survey import Survey
from entropy_core.io.results.storage import format_result
from entropy_core.plotting.angles import plot_angle_densities, plot_autocorrelations, plot_entropy_parts
from entropy_core.plotting.estimates import EstimateEntry, plot_drift, plot_estimates, plot_group_count_selection
from entropy_core.plotting.style import Figure, build_placeholder_figure
from entropy_core.progress import Working
from entropy_dashboard.cards import escape_text, render_element, render_snippet_card
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.sample_cards import (
    render_angle_card,
    render_angle_table,
    render_survey_card,
    render_survey_table,
)
from entropy_dashboard.tasks.samples import AngleView, SampleRequest, SampleView, run_samples_task
from entropy_dashboard.widgets.controls import (
    bind_parameters,
    create_accordion,
    create_box,
    create_dropdown,
    create_html,
    create_text_input,
    observe_values,
    parse_optional_number,
    set_visible,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.plot import PlotWidget

_PLOT_TITLES = {"estimates": "Side by side", "drift": "Drift with the amount of data", "groups": "The choice of M"}
_LAYOUT_LABELS = {
    "columns": "a sample",
    "multiplicities": "a multiplicity",
    "rows": "one state",
    "degrees": "angles (°)",
    "radians": "angles (rad)",
}
_EXPLANATION = "Entropy from how often states repeat. Load FASTA, or a table of states, counts or torsion angles."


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
        self.file = FilePicker("Samples", "CSV, TSV, XVG or FASTA, gzipped or not.", self.show_error, empty_label)
        self.k = create_text_input("K", "Possible states, like 5000 or 21^300.", "unknown")
        self.temperature = create_text_input("Temperature", "T in exp(−E/T). Fitted if left empty.", "unknown")
        self.k.value, self.temperature.value = ("" if value is None else str(value) for value in (k, temperature))
        self.order = create_dropdown(
            "Row order", "Clustered repeats indicate autocorrelation.", {False: "as drawn", True: "sorted"}
        )
        self.row_layout = create_dropdown(
            "Each row is", "A sample or its count, or a frame of torsion angles.", _LAYOUT_LABELS
        )
        self.ignored_columns = create_text_input("Ignored columns", "Names or numbers, with commas between.", "none")
        self.angle_columns = create_text_input("Angle columns", "Names, numbers or patterns such as chi*.", "auto")
        self.columns = {
            role: create_text_input(f"{role.capitalize()} column", "Its name, or its number from 1.", "auto")
            for role in ("state", "energy", "count")
        }
        bind_parameters({**self.columns, "ignore": self.ignored_columns, "k": self.k, "temperature": self.temperature})
        bind_parameters({"include": self.angle_columns})
        bind_parameters({"independent": self.order, "layout": self.row_layout, "read_angles": self.row_layout})
        self.plots = [PlotWidget(name, build_placeholder_figure(title, "")) for name, title in _PLOT_TITLES.items()]
        self._card, self._table = create_html("el-result"), create_html("el-card el-survey")
        self._download = DownloadButton("estimates.json", lambda: format_result(self._get_result()) + "\n")
        self.explanation.value = escape_text(_EXPLANATION)
        primary_controls = [self.file, self.k, self.temperature, self.row_layout, self.order]
        column_controls = [self.angle_columns, *self.columns.values(), self.ignored_columns]
        self._set_layout(
            [
                *primary_controls,
                create_accordion("Columns", *column_controls),
                create_box("el-tools", self._download),
            ],
            [
                create_box("el-row el-grow", create_box("el-card el-result-card el-even", self._card), self.plots[0]),
                create_box("el-row el-grow", *self.plots[1:]),
            ],
            [self._table, self.snippet],
            "details and code",
        )
        self.file.observe(self._reset_file_controls, "value")
        observe_values([*primary_controls, *column_controls], self.wrap_callback(self.run))

    def _reset_file_controls(self, change: Any) -> None:
        """Clear the choices that describe the previous file."""
        if change.old is not None or self._initial_sample is not None:
            with self._suppress_callbacks():
                self.row_layout.value, self.order.value = "columns", False
                for field in (self.angle_columns, *self.columns.values(), self.ignored_columns):
                    field.value = ""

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
        temperature = None if has_angles else parse_optional_number("temperature", self.temperature, float)
        ignored_columns, angle_columns = (
            tuple(filter(None, map(str.strip, field.value.split(","))))
            for field in (self.ignored_columns, self.angle_columns)
        )
        table_options = columns, self.order.value, ignored_columns, self.row_layout.value, angle_columns
        return run_samples_task(SampleRequest(source, label, self.k.value.strip(), temperature, *table_options))

    def _render_view(self) -> None:
        view: SampleView | AngleView | None = self.view
        unit, pending_label = self.unit.value, "Estimating…" if self._is_running else "No estimate"
        if isinstance(view, AngleView):
            result = view.result
            figures = [plot_entropy_parts(result, unit), plot_autocorrelations(result), plot_angle_densities(result)]
            self._card.value, self._table.value = render_angle_card(view, unit), render_angle_table(view, unit)
        elif view:
            figures = _build_figures(view, unit)
            self._card.value = render_survey_card(view, unit, self.name_control)
            self._table.value = render_survey_table(view, unit, self.name_control)
        else:
            figures = [build_placeholder_figure(title, "") for title in _PLOT_TITLES.values()]
            self._card.value, self._table.value = render_element("p", "el-answer el-pending", pending_label), ""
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
    subtitle = "Hollow markers fail their checks." + " Dashed: exact." * (view.exact_entropy is not None)
    return [
        plot_estimates(entries, view.exact_entropy, subtitle, unit, survey.interval),
        plot_drift(view.curves, view.exact_entropy, unit),
        selection_figure,
    ]
