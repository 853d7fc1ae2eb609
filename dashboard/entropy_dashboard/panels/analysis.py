"""The analysis panel: entropy against temperature, distance or site, with optional constraints."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from entropy_core.errors import create_parameter_error, require_choice, require_integer, require_positive
from entropy_core.io.tables.writing import format_csv
from entropy_core.plotting.analysis import PLOTS, build_analysis_figure
from entropy_core.plotting.style import build_placeholder_figure
from entropy_core.progress import Working
from entropy_core.units import PER_NAT, format_estimate
from entropy_dashboard.cards import render_element, render_heading, render_note, render_snippet_card, render_table
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.integration_form import IntegrationForm, create_form
from entropy_dashboard.tasks.analysis import AnalysisView, run_analysis_task
from entropy_dashboard.tasks.problems import PolymerProblem
from entropy_dashboard.widgets.controls import (
    bind_parameters,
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
from entropy_dashboard.widgets.plot import PlotWidget

if TYPE_CHECKING:
    from entropy_core.analysis.result import AnalysisResult

_QUESTIONS = {
    "temperature": "Where does the model gain its entropy as T rises, and how many sequences lie below an energy?",
    "distance": "How probable are d mutations from the target, and how many sequences lie within d?",
    "sites": "How variable is each site alone, and how much do the other sites restrict it?",
}
_PLOT_COUNT = 3
_MAX_POINT_COUNT = 1000


class AnalysisPanel(Panel):
    """Map a Potts model's entropy against temperature, distance from the target, or site.

    Parameters
    ----------
    model, target, alignment, **settings
        As in `IntegrationPanel`. The settings that apply are `temperature`, `tolerance`, `time_limit`, `seed` and
        `device`.
    kind : {"temperature", "distance", "sites"}
    form
        The form of an `IntegrationPanel`, to share with it. It replaces the arguments that describe a model.

    Attributes
    ----------
    result : AnalysisResult or None
        The displayed analysis, once it is complete.
    """

    def __init__(
        self,
        model: Any = None,
        target: Any = None,
        *,
        alignment: Any = None,
        kind: str = "temperature",
        form: IntegrationForm | None = None,
        **settings: float | str | None,
    ) -> None:
        super().__init__()
        require_choice("kind", kind, _QUESTIONS)
        self.form = form or create_form(self.show_error, model, target, alignment, "structure")
        self.form.fill(settings)
        self.kind = create_dropdown("Against", "The variable on the x axis.", {name: name for name in _QUESTIONS})
        self.kind.value = kind
        self.lowest = create_number_input("Lowest T", "The coldest costs the most.", 0.5, float)
        self.highest = create_number_input("Highest T", "T in exp(−E/T).", 2.0, float)
        self.point_count = create_number_input("Points", "Further points cost little.", 31, int)
        self.fix = create_text_input("Fix", "Such as 5=C,14=G. Sites count from 1.", "no site")
        self.no_gaps = create_dropdown("Gaps", "A constraint on every site.", {False: "allowed", True: "forbidden"})
        bind_parameters({"lowest_temperature": self.lowest, "highest_temperature": self.highest})
        bind_parameters({"point_count": self.point_count, "fix": self.fix, "no_gaps": self.no_gaps})
        self.plots = [PlotWidget(f"analysis_{index}", build_placeholder_figure("", "")) for index in range(_PLOT_COUNT)]
        self._card, self._table = create_html("el-result"), create_html("el-analysis-table")
        self._downloads = {
            name: DownloadButton(f"{name}.csv", partial(self._format_table, name))
            for name in (*_QUESTIONS, "density_of_states")
        }
        self._rendered: tuple[Any, ...] = ()
        self._plot_row, self._tools = create_box("el-row el-grow", *self.plots), create_box("el-tools")
        outcome = create_box(
            "el-row el-outcome",
            create_box("el-card el-column el-advice-card", self._card, self._tools),
            create_box("el-card el-result-card el-broad", self._table),
        )
        self._set_layout(self._build_form(), [self._plot_row, outcome], [self.snippet], "the Python code")
        observe_values([self.kind, self.form.controls["model"]], self.wrap_callback(self._update_controls))
        self._update_controls()

    @property
    def result(self) -> "AnalysisResult | None":
        return self.view.result if self.view else None

    def _build_form(self) -> list[Any]:
        form, controls = self.form, self.form.controls
        files = form.files["model"], form.files["target"], form.pasted_target, form.files["alignment"]
        self._file_box = create_box("el-column el-group el-source", *files)
        self._advanced_file_box = create_box("el-column", form.files["chains"], form.alphabet)
        self._range_box = create_box("el-column", self.lowest, self.highest, self.point_count)
        self._temperature_box = create_box("el-column", controls["temperature"])
        advanced = (controls[name] for name in ("time_limit", "seed", "device"))
        return [
            *(controls["model"], self._file_box, self.kind, self._range_box, self._temperature_box),
            *(self.fix, self.no_gaps, controls["tolerance"]),
            create_accordion("More settings", *advanced, self._advanced_file_box),
        ]

    def _update_controls(self) -> None:
        for box in (self._file_box, self._advanced_file_box):
            set_visible(box, self.form.controls["model"].value == "files")
        set_visible(self._range_box, self.kind.value == "temperature")
        set_visible(self._temperature_box, self.kind.value != "temperature")
        self._refresh_view()

    def _on_page_ready(self) -> None:
        """Wait for a click, since an analysis takes several runs."""

    def _create_task(self) -> Working[None]:
        request = self.form.build_request()
        if isinstance(request.problem, PolymerProblem):
            raise create_parameter_error(
                "model", "must be a Potts model here. The Polymers view has a polymer's temperature curves."
            )
        options: dict[str, Any] = {"temperature": request.temperature}
        if self.kind.value == "temperature":
            require_positive("lowest_temperature", self.lowest.value)
            require_positive("highest_temperature", self.highest.value)
            require_integer("point_count", self.point_count.value, 2, _MAX_POINT_COUNT)
            temperatures = np.linspace(self.lowest.value, self.highest.value, self.point_count.value)
            options = {"temperatures": [float(f"{temperature:.6g}") for temperature in temperatures]}
        constraints = {"fix": self.fix.value.strip(), "no_gaps": self.no_gaps.value}
        options |= {name: value for name, value in constraints.items() if value}
        self.view = AnalysisView(request, self.kind.value, options)
        return run_analysis_task(self.view)

    def _describe_view(self) -> str:
        request, options = self.view.request, self.view.options
        temperatures = options.get("temperatures", [request.temperature])
        parts = [
            f"T = {' to '.join(dict.fromkeys(f'{value:g}' for value in (temperatures[0], temperatures[-1])))}",
            request.problem.title,
            options.get("fix"),
            options.get("no_gaps") and "no gaps",
            f"tolerance {request.settings.tolerance:g} nats · seed {request.settings.seed}",
        ]
        return " · ".join(filter(None, parts))

    def _format_table(self, name: str) -> str | None:
        return format_csv(self.result.tables[name]) if self.result and name in self.result.tables else None

    def _render_view(self) -> None:
        result, unit, kind = self.result, self.unit.value, self.view.kind if self.view else self.kind.value
        if self._rendered == (rendered := (result, unit, kind, self.state)):
            return
        self._rendered, specs = rendered, list(PLOTS[kind].values())
        self._plot_row.children = self.plots[: len(specs)]
        self._tools.children = [self._downloads[name] for name in dict.fromkeys(spec.table for spec in specs)]
        for plot, spec in zip(self.plots, specs, strict=False):
            placeholder = build_placeholder_figure(spec.title, "Running…" if self._is_running else "Press Run.")
            plot.set_figure(build_analysis_figure(result.tables, spec, unit) if result else placeholder)
        for button in self._tools.children:
            button.disabled = result is None
        pending_label = "Running…" if self._is_running else "Press Run"
        self._card.value = render_heading(f"Entropy against {kind.removesuffix('s')}") + (
            _render_summary(result, unit)
            if result
            else render_element("p", "el-answer el-pending", pending_label) + render_note(_QUESTIONS[kind])
        )
        self._table.value = _render_values(result, unit) if result else render_note("Every value will be listed here.")
        self.snippet.value = render_snippet_card(self.view.snippet if self.view else None)


def _render_summary(result: "AnalysisResult", unit: str) -> str:
    verdict, *lines = result.summary(unit).split("\n")
    headline = render_element("p", "", verdict)
    if not result.converged:
        headline = render_element("p", "el-answer el-failed", "Partly blank") + headline
    return headline + "".join(map(render_note, lines))


def _render_values(result: "AnalysisResult", unit: str) -> str:
    table = result.table
    names = [name for name in table if f"{name}_error" in table]
    units = {name: "nats" if name == "mean_energy" else unit for name in names}  # an energy is not converted
    header = [table.columns[0], *(name if name == "mean_energy" else f"{name} ({unit})" for name in names)]
    rows = (
        [f"{row[header[0]]:.4g}", *(_format_cell(row[name], row[f"{name}_error"], units[name]) for name in names)]
        for row in table.to_dict("records")
    )
    return render_table([label.replace("_", " ") for label in header], rows)


def _format_cell(value: float, error: float, unit: str) -> str:
    if math.isnan(value):
        return "–"
    return format_estimate(value, error, unit).removesuffix(f" {unit}") if error else f"{value * PER_NAT[unit]:.3f}"
