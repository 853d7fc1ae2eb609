"""The comparison panel: every method on one model, against its exact or integrated entropy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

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
from entropy_core.progress import Phase, Working
from entropy_dashboard.cards.comparison import (
    MIN_RELIABLE_FRACTION,
    render_comparison_answer,
    render_comparison_tables,
)
from entropy_dashboard.cards.elements import render_prose, render_snippet_card
from entropy_dashboard.forms.polymer import DEFAULT_POLYMER, PolymerForm
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.presets import COMPARISON_PRESETS
from entropy_dashboard.tasks.comparison import ComparisonView, run_comparison_task
from entropy_dashboard.widgets.controls import (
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
    "side-by-side": "The methods side by side",
    "against-size": "Estimate against sample size",
    "bias": "Bias against the number of groups",
    "choice": "The automatic choice of the number of groups",
}
_DEFAULTS = {"temperature": 1.0, "size": 1220, "repeats": 30, "seed": 0}
_INTRODUCTION = "Every estimator is tried on many independent samples, and compared with the known entropy."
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

    question = "Which estimator finds a known entropy from a limited sample, and how many draws does it need?"

    def __init__(
        self,
        source: Polymer | Ensemble | PottsModel | EnumeratedPotts | None = None,
        energy: str = "structure",
        **settings: float,
    ) -> None:
        super().__init__()
        self._potts_model = source if isinstance(source, PottsModel | EnumeratedPotts) else None
        self._starts_when_shown = source is not None or bool(settings)
        self.form = PolymerForm()
        if not self._potts_model:
            self.form.set_polymer(DEFAULT_POLYMER if source is None else source, energy)
        self.controls = {name: create_number_input(name, value, type(value)) for name, value in _DEFAULTS.items()}
        for name, value in settings.items():
            if name not in self.controls:
                raise InputError(f"There is no setting {name!r}. The settings are {', '.join(_DEFAULTS)}.")
            self.controls[name].value = value
        titles = {"": "None", **{key: entry.title for key, entry in COMPARISON_PRESETS.items()}}
        self.preset = create_dropdown("preset", titles, "el-wide el-plain")
        if source is None and not settings:
            self.preset.value = "paper_cold"
            self._apply_preset()

        self.plots = [PlotWidget(name, build_placeholder_figure(title)) for name, title in _PLOT_TITLES.items()]
        self._tables = create_html("el-card el-columns el-tables")
        self._download = DownloadButton("comparison.csv", lambda: self.view.progress.table().to_csv(index=False))
        form = list(self.controls.values())
        if not self._potts_model:
            form = [self.preset, *self.form.controls.values(), *form]
        self._set_layout(
            form,
            [create_box("el-row el-grow", *self.plots[:2])],
            [create_box("el-grid", *self.plots[2:]), self._tables],
            "grouping step by step, tables and code",
            actions=[self._download],
        )
        self.form.on_change = self.wrap_callback(self._clear_preset)
        observe_values([self.preset], self.wrap_callback(self._on_preset_selected))
        observe_values([self.controls["temperature"]], self.wrap_callback(self._clear_preset))

    @property
    def result(self) -> "pd.DataFrame | None":
        return self.view.progress.table() if self._is_complete else None

    @property
    def _is_complete(self) -> bool:
        return self.view is not None and self.view.progress.phase is Phase.DONE and self.view.progress.fraction == 1

    def get_subject(self) -> dict[str, Any]:
        return {**self.form.get_state(), "temperature": self.controls["temperature"].value}

    def adopt_subject(self, subject: Mapping[str, Any]) -> None:
        self.form.restore_state(subject)
        self.controls["temperature"].value = subject["temperature"]
        self._clear_preset()

    def _on_page_ready(self) -> None:
        """Start by itself only with a preset or a given source, since any other polymer may take minutes."""
        if self.preset.value or self._starts_when_shown:
            self.run()

    def _create_task(self) -> Working[None]:
        self.view = None
        source = self._potts_model or self.form.get_spec()
        return run_comparison_task(source, **{name: control.read_number() for name, control in self.controls.items()})

    def _describe_view(self) -> str:
        return f"{self.view.title} · N = {self.view.size:,} · {self.view.repeats} repeats · Seed: {self.view.seed}"

    def _apply_preset(self) -> None:
        preset = COMPARISON_PRESETS.get(self.preset.value)
        self.explanation.value = render_prose(preset.explanation) if preset else ""
        if preset:
            self.form.set_polymer(DEFAULT_POLYMER)
            for name, value in (_DEFAULTS | preset.values).items():
                self.controls[name].value = value

    def _on_preset_selected(self) -> None:
        with self._suppress_callbacks():
            self._apply_preset()
        if self.preset.value:
            self.run()

    def _clear_preset(self) -> None:
        self.preset.value = ""

    def _render_view(self) -> None:
        view: ComparisonView | None = self.view
        wording, figures = self.wording, [build_placeholder_figure(title) for title in _PLOT_TITLES.values()]
        if view:
            figures[:2] = _plot_methods(view, wording.unit)
        if view and self._is_complete:
            figures[2:] = _plot_grouping(view, wording.unit)
            self._answer.value = render_comparison_answer(view, wording)
            self._tables.value = render_comparison_tables(view, wording)
        else:
            self._answer.value, self._tables.value = (
                self._render_pending_answer("The best estimator", _INTRODUCTION),
                "",
            )
        for plot, figure in zip(self.plots, figures, strict=True):
            plot.set_figure(figure)
        self._download.disabled = not self._is_complete
        self.snippet.value = render_snippet_card(view.snippet if view else None)


def _name_baseline(view: ComparisonView) -> str:
    return "chain growth" if view.exact_error else "exact"


def _plot_methods(view: ComparisonView, unit: str) -> list[Figure]:
    rows_by_method, baseline_name = {row.method: row for row in view.rows_at_size}, _name_baseline(view)
    baseline_method = "growth" if view.exact_error else "exact"
    entries = [EstimateEntry(baseline_method, baseline_name.capitalize(), view.exact_entropy, view.exact_error, True)]
    for row in filter(None, map(rows_by_method.get, _DISPLAYED_METHODS)):
        is_reliable = row.reliable >= MIN_RELIABLE_FRACTION
        entries.append(EstimateEntry(row.method, row.name, row.entropy, row.error, is_reliable, row.seconds))
    subtitle = f"Each is the mean at N = {view.size:,}, with its stated error. A hollow marker fails its own checks."
    return [
        plot_estimates(entries, view.exact_entropy, subtitle, unit),
        plot_sample_size_dependence(view.progress.rows, view.exact_entropy, unit, baseline_name),
    ]


def _plot_grouping(view: ComparisonView, unit: str) -> list[Figure]:
    return [
        plot_grouping_bias(view.progress.rows, view.size, unit, _name_baseline(view)),
        plot_group_count_selection(view.group_selection, view.exact_entropy, unit, _name_baseline(view)),
    ]
