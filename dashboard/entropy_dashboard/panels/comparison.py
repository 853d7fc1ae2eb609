"""The comparison panel: every method on one model, against its exact or integrated entropy."""

from typing import TYPE_CHECKING

from entropy_core.errors import InputError
from entropy_core.lattice.ensemble import Ensemble
from entropy_core.lattice.polymer import Polymer
from entropy_core.plotting.estimates import (
    EstimateEntry,
    plot_estimates,
    plot_group_count_selection,
    plot_grouping_bias,
    plot_sample_size_dependence,
)
from entropy_core.plotting.style import Figure, build_placeholder_figure
from entropy_core.potts.exact import EnumeratedPotts
from entropy_core.potts.model import PottsModel
from entropy_core.progress import Working
from entropy_dashboard.cards import escape_text, render_heading, render_note, render_snippet_card
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.polymer_form import DEFAULT_POLYMER, PolymerForm
from entropy_dashboard.presets import COMPARISON_PRESETS
from entropy_dashboard.sample_cards import render_comparison_table, render_group_count_table
from entropy_dashboard.tasks.comparison import ComparisonView, run_comparison_task
from entropy_dashboard.widgets.controls import (
    bind_parameters,
    create_accordion,
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    observe_values,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.plot import PlotWidget

if TYPE_CHECKING:
    import pandas as pd

_PLOT_TITLES = {
    "side-by-side": "Side by side",
    "against-size": "Estimate against sample size",
    "bias": "Bias against the number of groups",
    "choice": "The automatic choice of M, step by step",
}
_NUMBER_INPUTS = {
    "temperature": ("Temperature", "T in exp(−E/T).", 1.0, float),
    "size": ("N", "Samples. The curves go from N/8 to 16 N, or to N without an enumeration.", 1220, int),
    "repeats": ("Repeats", "Independent samples for each point.", 30, int),
    "seed": ("Seed", "The same seed gives the same samples.", 0, int),
}
_DISPLAYED_METHODS = ("theta", "plug_in", "nsb", "auto_grouping", "known_energies")


class ComparisonPanel(Panel):
    """Compare every estimator with the exact entropy, or with the integration of a polymer too long to enumerate.

    Parameters
    ----------
    source
        A polymer, its ensemble, or a Potts model small enough to enumerate. By default, `Polymer(32)`.
    energy
        The energy function of a polymer: "structure", "exposure", "go" or "hp".
    **settings
        Initial values for `temperature`, `size` (the sample size N), `repeats` and `seed`.

    Attributes
    ----------
    result : pandas.DataFrame or None
        The table of `compare_estimators`, once a run has finished.
    """

    def __init__(
        self,
        source: Polymer | Ensemble | PottsModel | EnumeratedPotts | None = None,
        energy: str = "structure",
        **settings: float,
    ) -> None:
        super().__init__()
        self._potts_model = source if isinstance(source, PottsModel | EnumeratedPotts) else None
        self.form = PolymerForm()
        if not self._potts_model:
            self.form.set_polymer(DEFAULT_POLYMER if source is None else source, energy)
        self.controls = {name: create_number_input(*arguments) for name, arguments in _NUMBER_INPUTS.items()}
        bind_parameters(self.controls)
        for name, value in settings.items():
            if name not in self.controls:
                raise InputError(f"There is no setting {name!r}. The settings are {', '.join(_NUMBER_INPUTS)}.")
            self.controls[name].value = value
        titles = {"": "None", **{key: entry.title for key, entry in COMPARISON_PRESETS.items()}}
        self.preset = create_dropdown("Preset", "“Of fishes and birthdays”.", titles, "el-wide el-plain")
        if source is None and not settings:
            self.preset.value = "paper_cold"
            self._apply_preset()

        self.plots = [PlotWidget(name, build_placeholder_figure(title, "")) for name, title in _PLOT_TITLES.items()]
        self._tables = create_html("el-card el-tables")
        self._download = DownloadButton("comparison.csv", lambda: self.view.progress.table().to_csv(index=False))
        *primary_controls, seed = self.controls.values()
        if self._potts_model:
            form = [*primary_controls, seed]
        else:
            accordion = create_accordion("More settings", seed, self.form.reference, self.form.sequence)
            form = [self.preset, *self.form.primary_controls, *primary_controls, accordion]
        rows = [create_box("el-row el-grow", *self.plots[:2]), create_box("el-row el-grow", *self.plots[2:])]
        self._set_layout(
            [*form, create_box("el-tools", self._download)], rows, [self._tables, self.snippet], "tables and code"
        )
        self.preset.observe(self.wrap_callback(self._on_preset_selected), "value")
        observe_values([*self.form.controls, self.controls["temperature"]], self.wrap_callback(self._clear_preset))

    @property
    def result(self) -> "pd.DataFrame | None":
        return self.view.progress.table() if self.view and self.view.progress.fraction == 1 else None

    def _create_task(self) -> Working[None]:
        self.view = None
        source = self._potts_model or self.form.get_spec()
        return run_comparison_task(source, **{name: control.value for name, control in self.controls.items()})

    def _describe_view(self) -> str:
        return f"{self.view.title} · N = {self.view.size:,} · {self.view.repeats} repeats · seed {self.view.seed}"

    def _apply_preset(self) -> None:
        preset = COMPARISON_PRESETS.get(self.preset.value)
        self.explanation.value = escape_text(preset.explanation) if preset else ""
        if preset:
            self.form.set_polymer(DEFAULT_POLYMER)
            for name, (*_, default, _) in _NUMBER_INPUTS.items():
                self.controls[name].value = preset.values.get(name, default)

    def _on_preset_selected(self) -> None:
        with self._suppress_callbacks():
            self._apply_preset()
        if self.preset.value:
            self.run()

    def _clear_preset(self) -> None:
        self.preset.value = ""

    def _render_view(self) -> None:
        view: ComparisonView | None = self.view
        unit, message = self.unit.value, "Preparing the model…" if self._is_running else "Press Run."
        figures = (
            _build_figures(view, unit)
            if view
            else [build_placeholder_figure(title, message) for title in _PLOT_TITLES.values()]
        )
        for plot, figure in zip(self.plots, figures, strict=True):
            plot.set_figure(figure)
        self._download.disabled = not view or view.progress.fraction < 1
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        self._tables.value = _render_tables(view, unit) if view and not self._is_running else ""


def _render_tables(view: ComparisonView, unit: str) -> str:
    rows = [row for row in view.progress.rows if row.samples in (view.size, None)]
    methods = render_heading(f"{view.title}, N = {view.size:,}") + render_comparison_table(rows, unit)
    steps = render_heading("The choice of M") + render_group_count_table(view.group_selection, unit)
    return f"<div>{methods}</div><div>{steps}{render_note(view.group_selection.reason)}</div>"


def _build_figures(view: ComparisonView, unit: str) -> list[Figure]:
    rows = view.progress.rows
    rows_by_method = {row.method: row for row in rows if row.samples in (view.size, None)}
    baseline_method, baseline_name = ("growth", "integration") if view.exact_error else ("exact", "exact")
    baseline_label = "Integration (growth)" if view.exact_error else "Exact"
    entries = [EstimateEntry(baseline_method, baseline_label, view.exact_entropy, view.exact_error, True)]
    for row in filter(None, map(rows_by_method.get, _DISPLAYED_METHODS)):
        entries.append(EstimateEntry(row.method, row.name, row.entropy, row.error, row.reliable >= 0.5, row.seconds))
    subtitle = f"N = {view.size:,}: mean, stated error and time. Hollow: fails its own checks."
    return [
        plot_estimates(entries, view.exact_entropy, subtitle, unit),
        plot_sample_size_dependence(rows, view.exact_entropy, unit, baseline_name),
        plot_grouping_bias(rows, view.size, unit, baseline_name),
        plot_group_count_selection(view.group_selection, view.exact_entropy, unit, baseline_name),
    ]
