"""The analysis panel. To offer another analysis, add its row to `ANALYSES`, and its figures to `PLOTS`."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from entropy_core.errors import require_choice
from entropy_core.io.tables.writing import format_csv
from entropy_core.plotting.analysis import PLOTS, PlotSpec, build_analysis_figure
from entropy_core.plotting.style import Figure, build_exact_trace, build_placeholder_figure
from entropy_core.progress import Working
from entropy_core.sampling.settings import THETA_PATH_SETTINGS
from entropy_dashboard.cards.analysis import render_analysis_answer, render_analysis_notes, render_analysis_table
from entropy_dashboard.cards.elements import Wording, render_note, render_snippet_card
from entropy_dashboard.forms.model import ModelForm
from entropy_dashboard.panels.control_tree import ControlValues
from entropy_dashboard.panels.model_panel import ModelPanel
from entropy_dashboard.tasks.analysis import AnalysisView, list_temperatures, run_analysis_task
from entropy_dashboard.tasks.runs import shorten_title
from entropy_dashboard.widgets.controls import (
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    create_text_input,
    set_visible,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.plot import PlotWidget

if TYPE_CHECKING:
    from entropy_core.analysis.result import AnalysisResult


class Analysis(NamedTuple):
    label: str
    """Its entry in the menu."""
    introduction: str
    generator_name: str
    """The library's generator. `analyze_` and the analysis's key name the function of the same arguments."""
    control_names: tuple[str, ...]
    """The keys of `AnalysisPanel.controls` that it displays."""


ANALYSES = {
    "temperature": Analysis(
        "Entropy against temperature",
        "This shows where the model gains its entropy as T rises, and how many sequences lie below each energy.",
        "iterate_temperature_analysis",
        ("lowest_temperature", "highest_temperature", "temperature_step"),
    ),
    "distance": Analysis(
        "Sequences near the target",
        "This counts the sequences within each number of mutations of the target, and tells how probable they are.",
        "iterate_distance_analysis",
        ("temperature",),
    ),
    "sites": Analysis(
        "Entropy of each site",
        "This shows how variable each site is alone, and how much of that is left given the other sites.",
        "iterate_site_analysis",
        ("temperature",),
    ),
}
_PLOT_COUNT = 3
_SITES_PER_ROW = 70


class AnalysisPanel(ModelPanel[ModelForm]):
    """Map a Potts model's entropy against temperature, distance from the target, or site.

    Parameters
    ----------
    model, target, alignment, **settings
        As in `IntegrationPanel`. The settings that apply are `temperature`, `tolerance`, `time_limit`, `seed` and
        `device`.
    kind : {"temperature", "distance", "sites"}

    Attributes
    ----------
    result : AnalysisResult or None
        The displayed analysis, once it is complete.
    """

    question = "Where does the model's entropy lie: at which temperatures, how near the target, and at which sites?"

    def __init__(
        self,
        model: Any = None,
        target: Any = None,
        *,
        alignment: Any = None,
        kind: str = "temperature",
        **settings: float | str | None,
    ) -> None:
        super().__init__(ModelForm(self.show_error, has_polymers=False))
        require_choice("kind", kind, ANALYSES)
        form = self.form
        form.select_source(model, target, alignment)
        form.fill({name: value for name, value in settings.items() if name not in ("method", *THETA_PATH_SETTINGS)})
        self.kind = create_dropdown("kind", {key: analysis.label for key, analysis in ANALYSES.items()}, "el-wide")
        self.kind.value = kind
        self.controls = {
            "lowest_temperature": create_number_input("lowest_temperature", 0.5, float),
            "highest_temperature": create_number_input("highest_temperature", 2.0, float),
            "temperature_step": create_number_input("temperature_step", None, float, "auto"),
            "temperature": form.controls["temperature"],
        }
        """Those that only some analyses have."""
        self.fix = create_text_input("fix", "none", "el-broad")
        self.no_gaps = create_dropdown("no_gaps", {False: "allowed", True: "forbidden"})
        self.plots = [PlotWidget(f"analysis_{index}", build_placeholder_figure("", "")) for index in range(_PLOT_COUNT)]
        self._table, self._notes = create_html("el-card el-analysis-table"), create_html("el-card el-checks")
        table_names = dict.fromkeys(spec.table for specs in PLOTS.values() for spec in specs.values())
        self._downloads = {
            name: DownloadButton(f"{name}.csv", partial(self._format_table, name)) for name in table_names
        }
        self._tools = create_box("el-tools")
        self._rendered: tuple[Any, ...] = ()
        question_widgets = [self.kind, create_box("el-column el-group", *self.controls.values())]
        self._set_layout(
            [
                *form.model_widgets,
                *question_widgets,
                self.fix,
                self.no_gaps,
                form.controls["tolerance"],
                form.more_settings,
            ],
            [create_box("el-row el-grow", *self.plots), self._table],
            [self._notes],
            "checks, notes and code",
            actions=[self._tools],
        )

    @property
    def result(self) -> "AnalysisResult | None":
        return self.view.result if self.view else None

    def _create_task(self) -> Working[None]:
        kind = self.kind.value
        request = self.form.build_request(has_temperature=kind != "temperature")
        options: dict[str, Any] = {"temperature": request.temperature}
        if kind == "temperature":
            limits = (self.controls[name].read_number() for name in ANALYSES[kind].control_names)
            options = {"temperatures": list_temperatures(*limits)}
        constraints = {"fix": self.fix.value.strip(), "no_gaps": self.no_gaps.value}
        options |= {name: value for name, value in constraints.items() if value}
        self.view = AnalysisView(request, kind, options)
        return run_analysis_task(self.view, ANALYSES[kind].generator_name)

    def _get_view_values(self) -> ControlValues:
        """Omit the controls of the other analyses."""
        unused = [item for name, item in self.controls.items() if name not in ANALYSES[self.view.kind].control_names]
        return {control: value for control, value in self._view_values.items() if control not in unused}

    def _describe_view(self) -> str:
        request, options, wording = self.view.request, self.view.options, self.wording
        temperatures = options.get("temperatures", [request.temperature])
        parts = [
            shorten_title(request.problem.title),
            f"T = {' to '.join(dict.fromkeys(f'{value:g}' for value in (temperatures[0], temperatures[-1])))}",
            options.get("fix"),
            options.get("no_gaps") and "no gaps",
            f"Tolerance: {wording.convert_amount(request.settings.tolerance):.3g} {wording.unit}",
            f"Seed: {request.settings.seed}",
        ]
        return " · ".join(filter(None, parts))

    def _format_table(self, name: str) -> str | None:
        return format_csv(self.result.tables[name]) if self.result and name in self.result.tables else None

    def _render_view(self) -> None:
        view: AnalysisView | None = self.view
        wording, kind = self.wording, view.kind if view else self.kind.value
        for name, control in self.controls.items():
            set_visible(control, name in ANALYSES[self.kind.value].control_names)
        if view and view.result:
            self._answer.value = render_analysis_answer(view, ANALYSES[kind].label, wording)
        else:
            self._answer.value = self._render_pending_answer(ANALYSES[kind].label, ANALYSES[kind].introduction)
        if self._rendered != (rendered := (view, wording.unit, kind)):
            self._rendered = rendered
            self._render_tables(view, kind, wording)

    def _render_tables(self, view: AnalysisView | None, kind: str, wording: Wording) -> None:
        specs = list(PLOTS[kind].values())[:_PLOT_COUNT]
        for index, plot in enumerate(self.plots):
            set_visible(plot, index < len(specs))
            if index < len(specs):
                plot.set_figure(_build_figure(view, specs[index], wording))
        self._tools.children = [self._downloads[name] for name in dict.fromkeys(spec.table for spec in specs)]
        for button in self._tools.children:
            button.disabled = self.result is None
        if view and kind in view.tables:
            self._table.value = render_analysis_table(kind, view.tables[kind], wording)
        else:
            self._table.value = render_note("Every value will be listed here, in a table that you can sort.")
        self._notes.value = render_analysis_notes(view, wording)
        self.snippet.value = render_snippet_card(view.snippet if view else None)


def _build_figure(view: AnalysisView | None, spec: PlotSpec, wording: Wording) -> Figure:
    placeholder = build_placeholder_figure(spec.title, "The curve appears here.")
    if not (view and spec.table in view.tables):
        return placeholder
    figure = build_analysis_figure(view.tables, spec, wording.unit, _SITES_PER_ROW)
    if not figure["data"]:
        return figure if view.result else placeholder
    curves = [view.exact_curves[name] for name in spec.series if name in view.exact_curves]
    traces = [build_exact_trace(x, y * wording.convert_amount(1)) for x, y in curves]
    return figure | {"data": [*figure["data"], *traces]}
