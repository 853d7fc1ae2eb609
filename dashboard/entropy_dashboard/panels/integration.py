"""The integration panel: live runs of the θ path and of annealing, on a Potts model or a polymer."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from entropy_core.errors import InputError
from entropy_core.io.results.entropy_layout import format_result_files
from entropy_core.plotting.style import build_placeholder_figure
from entropy_core.progress import Working
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.results import EntropyResult, PathCurves
from entropy_core.sampling.settings import Settings
from entropy_dashboard.cards.chains import render_chain_card
from entropy_dashboard.cards.derivation import render_derivation
from entropy_dashboard.cards.elements import render_heading, render_prose, render_snippet_card
from entropy_dashboard.cards.history import SHOW_RUN_EVENT, render_history_table, render_run_list
from entropy_dashboard.cards.integration import (
    describe_pending_run,
    render_checks_card,
    render_facts_card,
    render_run_answer,
)
from entropy_dashboard.forms.integration import IntegrationForm
from entropy_dashboard.forms.preset_menu import PresetMenu
from entropy_dashboard.panels.control_tree import ControlValues
from entropy_dashboard.panels.integration_figures import (
    DETAIL_PLOT_NAMES,
    LIVE_PLOT_NAMES,
    build_detail_figures,
    build_live_figures,
)
from entropy_dashboard.panels.model_panel import ModelPanel
from entropy_dashboard.presets import INTEGRATION_PRESETS
from entropy_dashboard.tasks.runs import (
    Run,
    RunRequest,
    create_pending_run,
    load_result_task,
    run_integration_task,
    run_preview_task,
)
from entropy_dashboard.widgets.controls import create_box, create_html, observe_values, set_class, set_visible
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.plot import PlotWidget

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from entropy_core.lattice.ensemble import Ensemble
    from entropy_core.lattice.polymer import Polymer
    from entropy_core.potts.exact import SolvedPotts
    from entropy_core.potts.model import PottsModel

_MAX_PREVIOUS_PATHS = 5
_EMPTY_RUN = Run("No model", 1.0, Settings(), Snapshot())


class IntegrationPanel(ModelPanel[IntegrationForm]):
    """Run the θ path or annealing, with live plots.

    Parameters
    ----------
    model
        A Potts model or the path of its file, a solved example, a `Polymer` or an `Ensemble`.
        By default, the model of `preset`.
    target
        The target sequence of the θ path, as letters, state indices or a file.
    alignment
        Sequences of the family, or their file, used to find subfamilies.
    energy
        The energy function of a polymer: "structure", "exposure", "go" or "hp".
    preset
        A key of `presets.INTEGRATION_PRESETS`, such as "few_sweeps".
    **settings
        Initial values for `method`, `temperature`, `device` and any field of `Settings`.

    Attributes
    ----------
    result : EntropyResult or None
        The displayed result. After a cross-check of a failed run has converged, it is that of the cross-check.
    results : list of EntropyResult
        The results of all finished runs, oldest first.
    form : IntegrationForm
        The controls. `form.fill` sets them from Python.
    error : Exception or None
        The exception that the banner displays.
    """

    question = "What is this model's entropy: how many sequences, or folds, does it really allow?"

    def __init__(
        self,
        model: "PottsModel | SolvedPotts | Polymer | Ensemble | str | Path | None" = None,
        target: "ArrayLike | Path | None" = None,
        *,
        alignment: "ArrayLike | Path | None" = None,
        energy: str = "structure",
        preset: str | None = None,
        **settings: float | str | None,
    ) -> None:
        super().__init__(IntegrationForm(self.show_error))
        self.runs: list[Run] = []
        self._run_count = 0
        self.form.select_source(model, target, alignment, energy)
        self._presets = PresetMenu(self.form, preset or ("start" if model is None else ""))
        self.preset = self._presets.menu
        self.form.fill(settings)
        self._create_outputs()
        self._connect_callbacks()

    def _create_outputs(self) -> None:
        names = (*LIVE_PLOT_NAMES, *DETAIL_PLOT_NAMES)
        self.plots = [PlotWidget(name, build_placeholder_figure("", "")) for name in names]
        self._derivation, self._history = create_html("el-terms"), create_html("el-history")
        self._run_list, self._chains = create_html("el-card el-run-list"), create_html("el-card el-chains")
        self._facts, self._checks = create_html("el-card el-columns"), create_html("el-card el-checks")
        self.cross_check_button = self._create_button("Cross-check by annealing", self.cross_check, "el-action")
        self.clear_button = self._create_button("Clear runs", self.clear_runs)
        self.saved_result = FilePicker("saved_result", self.show_error)
        self._downloads = [
            DownloadButton(name, partial(self._format_result_file, name))
            for name in ("entropy.json", "entropy.csv", "entropy.log")
        ]
        title = create_html("el-title", render_heading("All runs"))
        tools = create_box("el-tools", title, *self._downloads, self.clear_button, self.saved_result)
        form, controls = self.form, self.form.controls
        problem_widgets = [self.preset, *form.model_widgets, controls["temperature"], controls["method"]]
        self._set_layout(
            [*problem_widgets, *form.size_widgets, form.more_settings],
            [create_box("el-row el-grow", *self.plots[:2], create_box("el-side", self._run_list, self._chains))],
            [
                self._facts,
                create_box("el-grid", *self.plots[2:]),
                create_box("el-card el-column", tools, self._history),
                self._checks,
            ],
            "the error budget, more plots, downloads, checks and code",
            actions=[self.cross_check_button],
            answer_footer=[self._derivation],
        )

    def _connect_callbacks(self) -> None:
        form, start_preview = self.form, self.wrap_callback(self._start_preview)
        observe_values([self.preset], self.wrap_callback(self._on_preset_selected))
        observe_values([form.controls["model"]], self.wrap_callback(self._on_model_selected))
        observe_values([form.controls["method"]], self.wrap_callback(self._on_method_selected))
        form.polymer.on_change = start_preview
        observe_values(set(form.subject_controls.values()) - set(form.polymer.controls.values()), start_preview)
        observe_values([self.saved_result], self.wrap_callback(self._load_saved_result))

    @property
    def result(self) -> EntropyResult | None:
        return self.view and self.view.headline_run.result

    @property
    def results(self) -> list[EntropyResult]:
        return [run.result for run in self.runs if run.result]

    def cross_check(self) -> "asyncio.Future[EntropyResult | None]":
        """Repeat the displayed θ run by annealing, with the next seed.

        Returns
        -------
        asyncio.Future
            Resolves to the annealing result, or to None if the run was stopped or failed.

        Raises
        ------
        InputError
            If the displayed run is not a finished θ run on a Potts model.
        """
        theta_run = (self.view or _EMPTY_RUN).primary_run
        if not (theta_run.supports_cross_check and theta_run.request):
            raise InputError("Only a finished θ run on a Potts model can be cross-checked.")
        task = run_integration_task(self._create_run(theta_run.request.to_cross_check(), theta_run))
        monitor = self._start_task(lambda: task, "running")
        return asyncio.ensure_future(self._await_result(monitor, lambda: self.view.result))

    def show_run(self, number: int) -> None:
        """Display the finished run `number`, and restore its settings. It has no effect during a run."""
        run = next((run for run in self.runs if run.number == number), None)
        if run is None or self._is_running:
            return
        self._runner.stop_task()
        cross_checks = [other for other in self.runs if other.checked_run is run]
        self.view = cross_checks[-1] if cross_checks else replace(run, checked_run=None) if run.checked_run else run
        with self._suppress_callbacks():
            if run.request:
                self.form.restore_state(run.request.form_state)
            else:
                self.form.fill({"temperature": run.temperature, **vars(run.settings)})
            self._presets.mark_as_applied(run.request.preset if run.request else "")
        self._view_values = {control: control.value for control in self._tracked_controls}
        self.show_error(None)
        self._set_state("done")

    def clear_runs(self) -> None:
        """Empty the history, which also removes the curves of previous runs. A run in progress continues."""
        self.runs.clear()
        set_class(self, "el-has-work", self._is_running)
        if self._is_running:
            self._refresh_view()
        else:
            self._run_count, self.view = 0, None
            self._start_preview()

    def adopt_subject(self, subject: Mapping[str, Any]) -> None:
        if subject.get("model") != self.form.controls["model"].value:
            self._on_model_selected()
        super().adopt_subject(subject)
        self._start_preview()

    def adopt_settings(self, values: Mapping[str, Any]) -> None:
        """Set the controls as `form.fill` does, in place of any preset's values."""
        self._on_model_selected()
        self.form.fill(values)

    def _create_task(self) -> Working[None]:
        return run_integration_task(self._create_run(self._build_request()))

    def _build_request(self) -> RunRequest:
        return replace(self.form.build_request(), preset=self._presets.active_key)

    def _on_page_ready(self) -> None:
        self._start_preview()

    def _on_page_event(self, event: str) -> None:
        if event.startswith(SHOW_RUN_EVENT):
            self.show_run(int(event.removeprefix(SHOW_RUN_EVENT)))
        super()._on_page_event(event)

    def _start_preview(self) -> None:
        """Preview the selected problem, unless a run is in progress."""
        if self._is_running:
            return
        if self.form.is_incomplete:
            self._clear_view()
        else:
            self._start_task(self._create_preview_task, "previewing")

    def _create_preview_task(self) -> Working[Any]:
        self.view = None  # a refused problem must not leave the previous one on display
        self.view = create_pending_run(self._build_request())
        return run_preview_task(self.view)

    def _create_run(self, request: RunRequest, checked_run: Run | None = None) -> Run:
        """Create a pending run, and make it the displayed one."""
        self.view = create_pending_run(request, checked_run, self._run_count + 1)
        return self.view

    def _on_task_completed(self) -> None:
        render_history_table([self.view], (), self.wording)  # raises for a corrupt result before it enters the history
        self.runs.append(self.view)
        self._run_count += 1

    def _on_preset_selected(self) -> None:
        with self._suppress_callbacks():
            self._presets.apply_selection()
        self._start_preview()

    def _on_model_selected(self) -> None:
        with self._suppress_callbacks():
            self._presets.clear_selection()

    def _on_method_selected(self) -> None:
        if self.result is None:  # a displayed result stays, and is marked as outdated
            self._start_preview()

    def _load_saved_result(self) -> None:
        if self._is_running:
            raise InputError("A saved result can be opened once this run has ended.")
        if self.saved_result.value and not self.saved_result.is_browsing:
            number = self._run_count + 1
            self._start_task(
                lambda: load_result_task(self.saved_result.get_validated_path() or Path(), number), "running"
            )

    def _format_result_file(self, name: str) -> str | None:
        return format_result_files(self.result)[name] if self.result else None

    def _describe_view(self) -> str:
        run = self.view.primary_run
        if not run.request:
            return f"Run {run.number} · saved result: {run.title} · T = {run.temperature:g}"
        if not run.number:
            return f"{run.title} · T = {run.temperature:g}"
        name = f"Runs {run.number} and {self.view.number}" if self.view.checked_run else f"Run {run.number}"
        return f"{name} · {run.request.describe_settings(unit=self.unit.value)}"

    def _get_view_values(self) -> ControlValues:
        run, controls = self.view.primary_run, self.form.named_controls
        if not run.request:
            return self._view_values
        names = controls if run.number else self.form.subject_controls
        return {controls[name]: run.request.form_state[name] for name in names}

    def _render_view(self) -> None:
        view, wording = self.view or _EMPTY_RUN, self.wording
        primary_run, headline_run = view.primary_run, view.headline_run
        selected_numbers = {view.number, primary_run.number}
        self._render_figures(view)
        if headline_run.result:
            self._answer.value = render_run_answer(view, wording)
        elif self.form.is_incomplete and not self._is_running:
            self._answer.value = self._render_pending_answer("Entropy", "Choose a file under “Parameters” first.")
        else:
            self._answer.value = self._render_pending_answer("Entropy", *describe_pending_run(view, wording))
        self.explanation.value = render_prose(_get_explanation(primary_run))
        self._derivation.value = render_derivation(headline_run, wording)
        self._chains.value = render_chain_card((view if self._is_running else headline_run).frames, self._is_running)
        self._run_list.value = render_run_list(self.runs, primary_run, selected_numbers, wording)
        self._facts.value = render_facts_card(headline_run, wording)
        self._checks.value = render_checks_card(headline_run, wording)
        self._history.value = render_history_table(self.runs, selected_numbers, wording)
        self.snippet.value = render_snippet_card(headline_run.request.snippet if headline_run.request else None)
        is_checked = view.checked_run and view.result
        set_visible(self.cross_check_button, primary_run.supports_cross_check and not is_checked)
        for control in (self.cross_check_button, self.saved_result.menu):
            control.disabled = self._is_running
        self.clear_button.disabled = not self.runs
        for download in self._downloads:
            download.disabled = headline_run.result is None
            download.mark_as_failed(headline_run.has_unconverged_fit)

    def _render_figures(self, view: Run) -> None:
        live_figures = build_live_figures(view, self._find_previous_paths(view.primary_run), self.unit.value)
        figures = dict(zip(LIVE_PLOT_NAMES, live_figures, strict=True))
        if not self._is_running:
            figures |= build_detail_figures(view, self.unit.value)
        for plot in self.plots:
            set_visible(plot, plot.name in figures)
            if plot.name in figures:
                plot.set_figure(figures[plot.name])

    def _find_previous_paths(self, run: Run) -> list[PathCurves]:
        """Return the paths of the most recent other runs with the model, target and temperature of `run`."""
        paths = [
            other.snapshot.path
            for other in self.runs
            if run.problem_key is not None
            and (other.problem_key, other.temperature) == (run.problem_key, run.temperature)
            and other.number != run.number
            and other.snapshot.path
        ]
        return paths[-_MAX_PREVIOUS_PATHS:]


def _get_explanation(run: Run) -> str:
    if run.request:
        return INTEGRATION_PRESETS[run.request.preset].explanation if run.request.preset else ""
    return "This is a saved result. The controls describe the next run, and not this one." if run.result else ""
