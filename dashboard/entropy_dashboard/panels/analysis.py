"""The analysis panel. To offer another analysis, add its rows to `ANALYSES`, `FUNCTION_NAMES` and `PLOTS`."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from entropy_core.analysis.tables import TABLES
from entropy_core.errors import require_choice, require_integer
from entropy_core.io.tables.writing import format_csv
from entropy_core.plotting.analysis import PLOTS, PlotSpec, build_analysis_figure
from entropy_core.plotting.site_maps import build_library_figure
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
    from entropy_core.sequence_sampling import SampledSequences


class Analysis(NamedTuple):
    label: str
    """Its entry in the menu."""
    introduction: str
    control_names: tuple[str, ...]
    """The keys of `AnalysisPanel.controls` that it displays."""


_CONSTRAINTS = ("fix", "no_gaps")
_SAMPLING_CONTROLS = ("temperature", *_CONSTRAINTS, "tolerance")
ANALYSES = {
    "temperature": Analysis(
        "Entropy against temperature",
        "This shows where the model gains its entropy as T rises, and how many sequences lie below each energy.",
        ("lowest_temperature", "highest_temperature", "temperature_step", *_CONSTRAINTS, "tolerance"),
    ),
    "distance": Analysis(
        "Sequences near the target",
        "This counts the sequences within each number of mutations of the target, and tells how probable they are.",
        _SAMPLING_CONTROLS,
    ),
    "sites": Analysis(
        "Entropy of each site",
        "This shows how variable each site is alone, and how much of that is left given the other sites.",
        _SAMPLING_CONTROLS,
    ),
    "pairs": Analysis(
        "Pairs of sites",
        "This ranks the pairs of sites by their mutual information, which tells how strongly they vary together.",
        _SAMPLING_CONTROLS,
    ),
    "subfamilies": Analysis(
        "Subfamilies",
        "This gives the weight, entropy and consensus of each subfamily, and its rows of the alignment.",
        _SAMPLING_CONTROLS,
    ),
    "mutations": Analysis(
        "Single substitutions",
        "This shows how each substitution changes the probability of the target.",
        ("temperature",),
    ),
    "library": Analysis(
        "A library of variants",
        "This draws new sequences near the target, and tells how many such sequences the model allows.",
        ("max_distance", "count", "temperature", *_CONSTRAINTS),
    ),
}
_DEFAULT_TOLERANCE = 0.3
"""In nats. An analysis takes many runs, and its curves span far more than this."""
_PLOT_COUNT = 3
_MAX_LIBRARY_SIZE = 100_000  # a download passes through the widget channel
_LIBRARY_TITLE = "Mutations at each site"
_SITES_PER_ROW = 70


class AnalysisPanel(ModelPanel[ModelForm]):
    """Analyse a Potts model by temperature, distance, site, pair, subfamily or mutation, or draw a library.

    Parameters
    ----------
    model, target, alignment, **settings
        As in `IntegrationPanel`. The settings that apply are `temperature`, `tolerance`, `time_limit`, `seed` and
        `device`.
    kind : {"temperature", "distance", "sites", "pairs", "subfamilies", "mutations", "library"}

    Attributes
    ----------
    result : AnalysisResult, SampledSequences or None
        The displayed analysis, once it is complete.
    """

    question = "Where does the model's entropy lie, and which variants of the target does it allow?"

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
        form.fill({"tolerance": _DEFAULT_TOLERANCE})
        form.fill({name: value for name, value in settings.items() if name not in ("method", *THETA_PATH_SETTINGS)})
        self.kind = create_dropdown("kind", {key: analysis.label for key, analysis in ANALYSES.items()}, "el-wide")
        self.kind.value = kind
        self.fix = create_text_input("fix", "none", "el-broad")
        self.no_gaps = create_dropdown("no_gaps", {False: "allowed", True: "forbidden"})
        self.controls = {
            "lowest_temperature": create_number_input("lowest_temperature", 0.8, float),
            "highest_temperature": create_number_input("highest_temperature", 1.6, float),
            "temperature_step": create_number_input("temperature_step", None, float, "auto"),
            "max_distance": create_number_input("max_distance", 10, int, "any"),
            "count": create_number_input("library_size", 1000, int),
            "temperature": form.controls["temperature"],
            "fix": self.fix,
            "no_gaps": self.no_gaps,
            "tolerance": form.controls["tolerance"],
        }
        """Those that only some analyses have."""
        self.plots = [PlotWidget(f"analysis_{index}", build_placeholder_figure("", "")) for index in range(_PLOT_COUNT)]
        self._table, self._notes = create_html("el-card el-analysis-table"), create_html("el-card el-checks")
        self._downloads = {
            key: [DownloadButton(f"{name}.csv", partial(self._format_table, name)) for name in names]
            for key, names in TABLES.items()
        }
        self._downloads["library"] = [DownloadButton("library.fasta", self._format_library)]
        self._tools = create_box("el-tools")
        self._rendered: tuple[Any, ...] = ()
        question_widgets = [self.kind, create_box("el-column el-group", *self.controls.values())]
        self._set_layout(
            [
                *form.model_widgets,
                *question_widgets,
                form.more_settings,
            ],
            [create_box("el-row el-grow", *self.plots), self._table],
            [self._notes],
            "checks, notes and code",
            actions=[self._tools],
        )

    @property
    def result(self) -> "AnalysisResult | SampledSequences | None":
        return self.view.result if self.view else None

    def _create_task(self) -> Working[None]:
        kind = self.kind.value
        names = ANALYSES[kind].control_names
        request = self.form.build_request(has_temperature=kind != "temperature")
        options: dict[str, Any] = {"temperature": request.temperature}
        if kind == "temperature":
            limits = (self.controls[name].read_number() for name in names[:3])
            options = {"temperatures": list_temperatures(*limits)}
        if kind == "library":
            options |= {name: self.controls[name].read_number() for name in ("count", "max_distance")}
            require_integer("count", options["count"], 1, _MAX_LIBRARY_SIZE)
        constraints = {"fix": self.fix.value.strip(), "no_gaps": self.no_gaps.value}
        options |= {name: value for name, value in constraints.items() if value and name in names}
        self.view = AnalysisView(request, kind, options)
        return run_analysis_task(self.view)

    def _get_view_values(self) -> ControlValues:
        """Omit the controls of the other analyses."""
        unused = [item for name, item in self.controls.items() if name not in ANALYSES[self.view.kind].control_names]
        return {control: value for control, value in self._view_values.items() if control not in unused}

    def _describe_view(self) -> str:
        request, options, wording = self.view.request, self.view.options, self.wording
        temperatures = options.get("temperatures", [request.temperature])
        parts: list[Any] = [
            shorten_title(request.problem.title),
            f"T = {' to '.join(dict.fromkeys(f'{value:g}' for value in (temperatures[0], temperatures[-1])))}",
            options.get("fix"),
            options.get("no_gaps") and "no gaps",
            options.get("max_distance") is not None and f"at most {options['max_distance']} mutations",
            self.view.accepts_keyword("tolerance")
            and f"Tolerance: {wording.convert_amount(request.settings.tolerance):.3g} {wording.unit}",
            self.view.accepts_keyword("seed") and f"Seed: {request.settings.seed}",
        ]
        return " · ".join(filter(None, parts))

    def _format_table(self, name: str) -> str | None:
        return format_csv(self.view.tables[name]) if self.result and name in self.view.tables else None

    def _format_library(self) -> bytes | None:
        library = self.view and self.view.library
        return library.format_fasta(full_length=bool(self.view.mapping)) if library else None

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
        specs = list(PLOTS.get(kind, {}).values())[:_PLOT_COUNT]
        figures = [_build_figure(view, spec, wording) for spec in specs] or [_build_library_figure(view)]
        for index, plot in enumerate(self.plots):
            set_visible(plot, index < len(figures))
            if index < len(figures):
                plot.set_figure(figures[index])
        self._tools.children = self._downloads[kind]
        for button in self._tools.children:
            button.disabled = not (view and view.result and view.tables)
        if view and kind in view.tables:
            self._table.value = render_analysis_table(kind, view.tables[kind], wording)
        else:
            self._table.value = render_note("Every value will be listed here, in a table that you can sort.")
        self._notes.value = render_analysis_notes(view, wording)
        self.snippet.value = render_snippet_card(view.snippet if view else None)


def _build_figure(view: AnalysisView | None, spec: PlotSpec, wording: Wording) -> Figure:
    placeholder = build_placeholder_figure(spec.title, "The figure appears here.")
    if not (view and spec.table in view.tables):
        return placeholder
    figure = build_analysis_figure(view.tables, spec, wording.unit, _SITES_PER_ROW)
    if not figure["data"]:
        return figure if view.result else placeholder
    curves = [view.exact_curves[name] for name in spec.series if name in view.exact_curves]
    traces = [build_exact_trace(x, y * wording.convert_amount(1)) for x, y in curves]
    return figure | {"data": [*figure["data"], *traces]}


def _build_library_figure(view: AnalysisView | None) -> Figure:
    if view and view.library and view.library.target:
        return build_library_figure(view.library, _LIBRARY_TITLE)
    return build_placeholder_figure(_LIBRARY_TITLE, "With a target, the figure appears here.")
