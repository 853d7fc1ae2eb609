"""The integration panel: live runs of the θ path and of annealing, on a Potts model or a polymer."""

import asyncio
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from entropy_core.errors import InputError
from entropy_core.io.results.entropy_layout import format_result_files
from entropy_core.progress import Working
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.results import EntropyResult, PathCurves
from entropy_core.sampling.settings import Settings
from entropy_dashboard.cards import escape_text, render_heading, render_snippet_card
from entropy_dashboard.chain_cards import render_chain_card
from entropy_dashboard.history_cards import render_history_card
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.control_tree import ControlValues
from entropy_dashboard.panels.integration_figures import LIVE_PLOT_NAMES, PLOT_NAMES, is_theta_run, select_figures
from entropy_dashboard.panels.integration_form import create_form
from entropy_dashboard.panels.preset_menu import PresetMenu
from entropy_dashboard.run_cards import render_advice_card, render_checks_card, render_result_card
from entropy_dashboard.tasks.runs import (
    Run,
    RunRequest,
    create_pending_run,
    load_result_task,
    run_integration_task,
    run_preview_task,
)
from entropy_dashboard.widgets.controls import create_box, create_dropdown, create_html, observe_values, set_visible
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
_SECONDARY_REDRAW_SECONDS = 1.0
"""During a run, the interval between redraws of the figures other than the two live ones."""
_EMPTY_RUN = Run("No model", 1.0, Settings(), Snapshot())
_PENDING_LABELS = {"running": "Running…", "paused": "Paused", "stopped": "Stopped: no answer", "failed": "No answer"}


class IntegrationPanel(Panel):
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
        super().__init__()
        self.runs: list[Run] = []
        self._run_count, self._secondary_redraw_time = 0, 0.0
        self.form = create_form(self.show_error, model, target, alignment, energy)
        self._presets = PresetMenu(self.form, preset or ("start" if model is None else ""))
        self.preset = self._presets.menu
        self.form.fill(settings)
        self._create_outputs()
        self._connect_callbacks()

    def _create_outputs(self) -> None:
        builders = select_figures(_EMPTY_RUN, [], self.unit.value)
        self.plots = [PlotWidget(name, builders[name]()) for name in PLOT_NAMES]
        self._result, self._advice, self._chains = map(create_html, ("el-result", "el-advice", "el-chains"))
        self.cross_check_button = self._create_button("Cross-check by annealing", self.cross_check, "el-check")
        self._history, self._checks = create_html("el-history"), create_html("el-card el-checks")
        self.run_selector = create_dropdown("Show", "Restore a run and its settings.", {})
        self.clear_button = self._create_button("Clear runs", self.clear_runs)
        self.saved_result = FilePicker("Saved result", "A .json from here or the command line.", self.show_error)
        self._downloads = [
            DownloadButton(name, partial(self._format_result_file, name))
            for name in ("entropy.json", "entropy.csv", "entropy.log")
        ]
        advice = create_box("el-card el-column el-advice-card", self._advice, self.cross_check_button)
        title = create_html("el-title", render_heading("Runs"))
        tools = create_box("el-tools", title, *self._downloads, self.clear_button, self.run_selector, self.saved_result)
        self._diagnostics = create_box("el-row el-diagnostics", *self.plots[3:])
        self._set_layout(
            [self.preset, *self.form.widgets],
            [
                create_box("el-row el-grow", *self.plots[:2], create_box("el-card el-chain-card", self._chains)),
                create_box(
                    "el-row el-outcome", create_box("el-card el-result-card", self._result), advice, self.plots[2]
                ),
            ],
            [
                self._diagnostics,
                create_box("el-card el-plain el-column", tools, self._history),
                self.snippet,
                self._checks,
            ],
            "F(θ), the work distributions, all runs, downloads, code and checks",
        )

    def _connect_callbacks(self) -> None:
        self.preset.observe(self.wrap_callback(self._on_preset_selected), "value")
        self.unit.observe(self.wrap_callback(lambda: self.form.set_unit(self.unit.value)), "value")
        observe_values([self.form.controls["model"]], self.wrap_callback(self._on_model_selected))
        observe_values([self.form.controls["method"]], self.wrap_callback(self._on_method_selected))
        observe_values(self.form.preview_controls, self.wrap_callback(self._start_preview))
        observe_values([self.run_selector], self.wrap_callback(self._restore_run))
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

    def clear_runs(self) -> None:
        """Empty the history, which also removes the curves of previous runs. A run in progress continues."""
        self.runs.clear()
        self._update_run_selector()
        if self._is_running:
            self._refresh_view()
        else:
            self._run_count, self.view = 0, None
            self._start_preview()

    def _create_task(self) -> Working[None]:
        return run_integration_task(self._create_run(self.form.build_request()))

    def _on_page_ready(self) -> None:
        self._start_preview()

    def _start_preview(self) -> None:
        """Preview the selected problem, unless a run is in progress."""
        if self._is_running:
            return
        if self.form.is_model_missing:
            self._runner.stop_task()
            self.view = None
            self.show_error(None)
            self._set_state("idle")
        else:
            self._start_task(self._create_preview_task, "previewing")

    def _create_preview_task(self) -> Working[Any]:
        self.view = None  # a refused problem must not leave the previous one on display
        self.view = create_pending_run(self.form.build_request())
        return run_preview_task(self.view)

    def _create_run(self, request: RunRequest, checked_run: Run | None = None) -> Run:
        """Create a pending run, and make it the displayed one."""
        self.view = create_pending_run(request, checked_run, self._run_count + 1)
        return self.view

    def _on_task_completed(self) -> None:
        render_history_card([self.view], self.unit.value)  # raises for a corrupt result before it enters the history
        self.runs.append(self.view)
        self._run_count += 1
        self._update_run_selector()

    def _update_run_selector(self) -> None:
        with self._suppress_callbacks():
            self.run_selector.options = [(f"Run {run.number}", run.number) for run in reversed(self.runs)]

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

    def _on_control_changed(self) -> None:
        super()._on_control_changed()
        self._show_selected_run()

    def _restore_run(self) -> None:
        if self.run_selector.value is None or self._is_running:
            return
        self._runner.stop_task()
        run = next(run for run in self.runs if run.number == self.run_selector.value)
        cross_checks = [other for other in self.runs if other.checked_run is run]
        self.view = cross_checks[-1] if cross_checks else replace(run, checked_run=None) if run.checked_run else run
        with self._suppress_callbacks():
            if run.request:
                self.form.restore_state(run.request.form_state)
            else:
                self.form.fill({"temperature": run.temperature, **vars(run.settings)})
            self._presets.deselect_unless_applied()
        self._view_values = {control: control.value for control in self._tracked_controls}
        self.show_error(None)
        self._set_state("done")

    def _load_saved_result(self) -> None:
        if self._is_running:
            raise InputError("A saved result can be opened once this run has ended.")
        if self.saved_result.value:
            number = self._run_count + 1
            self._start_task(
                lambda: load_result_task(self.saved_result.get_validated_path() or Path(), number), "running"
            )

    def _format_result_file(self, name: str) -> str | None:
        return format_result_files(self.result)[name] if self.result else None

    def _describe_view(self) -> str:
        run = self.view.primary_run
        if not run.request:
            return f"Run {run.number} · T = {run.temperature:g} · saved result: {run.title}"
        if not run.number:
            return f"Preview · T = {run.temperature:g} · {run.short_title}"
        name = f"Runs {run.number} and {self.view.number}" if self.view.checked_run else f"Run {run.number}"
        return f"{name} · {run.request.describe_settings(unit=self.unit.value)}"

    def _get_view_values(self) -> ControlValues:
        run, controls = self.view.primary_run, self.form.named_controls
        if not run.request:
            return self._view_values
        state = {controls[name]: value for name, value in run.request.form_state.items()}
        return state if run.number else {control: state[control] for control in self.form.preview_controls}

    def _render_view(self) -> None:
        view, unit = self.view or _EMPTY_RUN, self.unit.value
        primary_run, headline_run = view.primary_run, view.headline_run
        self._render_figures(view)
        pending_label = _PENDING_LABELS.get(
            self.state, "Choose a parameter file" if self.form.is_model_missing else "Press Run"
        )
        self.explanation.value = escape_text(self._get_explanation(primary_run))
        self._chains.value = render_chain_card((view if self._is_running else primary_run).frames, self._is_running)
        self._result.value = render_result_card(view, unit, pending_label)
        self._advice.value = render_advice_card(headline_run, unit)
        self._checks.value = render_checks_card(headline_run, unit)
        self._history.value = render_history_card(self.runs, unit, {view.number, primary_run.number})
        self.snippet.value = render_snippet_card(headline_run.request.snippet if headline_run.request else None)
        set_visible(
            self.cross_check_button, primary_run.supports_cross_check and not (view.checked_run and view.result)
        )
        for control in (self.cross_check_button, self.run_selector, self.saved_result.menu):
            control.disabled = self._is_running
        self.clear_button.disabled = not self.runs
        for download in self._downloads:
            download.disabled = headline_run.result is None
        self._show_selected_run()

    def _get_explanation(self, run: Run) -> str:
        if run.request:
            return self._presets.get_explanation(run.request.form_state)
        return "This is a saved result. The controls describe the next run, and not this one." if run.result else ""

    def _show_selected_run(self) -> None:
        """Deselect an outdated run, so that selecting it again restores its settings."""
        number = self.view.primary_run.number if self.view and not self.is_stale else None
        with self._suppress_callbacks():
            self.run_selector.value = number if any(run.number == number for run in self.runs) else None

    def _render_figures(self, view: Run) -> None:
        now = time.monotonic()
        is_secondary_due = self.state != "running" or now - self._secondary_redraw_time >= _SECONDARY_REDRAW_SECONDS
        if is_secondary_due:
            self._secondary_redraw_time = now if self.state == "running" else 0.0
        builders = select_figures(view, self._find_previous_paths(view.primary_run), self.unit.value)
        for plot in self.plots:
            if plot.name in builders and (is_secondary_due or plot.name in LIVE_PLOT_NAMES):
                plot.set_figure(builders[plot.name]())
        set_visible(self._diagnostics, is_theta_run(view.primary_run))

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
