"""The base class of all panels: the layout, task control, the status line, errors and the outdated state."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import ipywidgets as widgets
import traitlets

from entropy_core.errors import InputError
from entropy_core.formatting import render_text
from entropy_core.progress import Progress, Working
from entropy_core.units import PER_NAT
from entropy_dashboard.cards.elements import Wording, escape_text, render_answer, render_prose
from entropy_dashboard.compilation import is_compiling, register_compile_listener
from entropy_dashboard.file_access import remove_upload_directories
from entropy_dashboard.panels.control_tree import (
    ControlValues,
    describe_changes,
    find_cause,
    find_controls,
    iterate_widgets,
    name_control,
    set_inline_error,
)
from entropy_dashboard.panels.status import ProgressEstimate, render_status
from entropy_dashboard.runner import TaskRunner
from entropy_dashboard.widgets.controls import (
    add_classes,
    create_box,
    create_html,
    has_class,
    observe_values,
    set_class,
    set_visible,
)
from entropy_dashboard.widgets.page import PageSetup
from entropy_dashboard.widgets.plot import PlotWidget

_STATE_LABELS = {"idle": "Ready", "done": "Done", "stopped": "Stopped", "failed": "Could not run"}
_STATE_FRACTIONS = {"idle": 0, "done": 1, "failed": 0}
_PENDING_LABELS = {"running": "Running…", "paused": "Paused", "stopped": "Stopped: no answer", "failed": "No answer"}


class Panel(widgets.Box):
    """A subclass creates a task from its controls, and renders the views that the task yields.

    The answer card names the displayed run with `_describe_view()`. While a control differs from its value at the
    start of that run, the results are marked as outdated; the class `el-plain` exempts a control. An error is displayed
    in the banner, and below the control whose parameter or file it names.
    """

    question: ClassVar[str]
    """The sentence at the top of the panel."""
    state = traitlets.Unicode("idle")
    """One of idle, previewing, running, paused, done, stopped or failed."""

    def __init__(self) -> None:
        super().__init__()
        self.view: Any = None
        """The data that is currently rendered."""
        self.error: Exception | None = None
        """The exception that the banner displays."""
        self._runner = TaskRunner(self._on_frame, self._on_task_end)
        self._estimate, self._frame_time = ProgressEstimate(), time.monotonic()
        self._tracked_controls: list[widgets.Widget] = []
        self._task_values: ControlValues = {}
        self._view_values: ControlValues = {}
        self._captioned_plots: list[PlotWidget] = []
        self._invalid_control: widgets.Widget | None = None
        self._invalid_value: Any = None
        self._callbacks_suppressed = self._is_page_ready = False

        self.run_button = self._create_button("Run", self._on_run_clicked, "el-run")
        self.pause_button = self._create_button("Pause", self.toggle_pause)
        self.stop_button = self._create_button("Stop", self.stop_task)
        self.unit = add_classes(widgets.ToggleButtons(options=list(PER_NAT)), "el-unit")
        self.unit.observe(self.wrap_callback(self._refresh_view), "value")
        self._status, self._banner = create_html("el-status"), create_html("el-banner el-hidden")
        self.explanation, self.snippet = create_html("el-explanation"), create_html("el-card el-snippet")
        self._caption, self._answer = create_html("el-caption"), create_html("el-result")
        self._page = PageSetup(lambda event: self.wrap_callback(lambda: self._on_page_event(event))())

    def run(self) -> "asyncio.Future[Any]":
        """Start a run with the current values of the controls.

        Returns
        -------
        asyncio.Future
            Resolves to `result`, or to None if the run was stopped or failed. `error` then holds any exception.
        """
        monitor = self._start_task(self._create_task, "running")
        return asyncio.ensure_future(self._await_result(monitor, lambda: self.result))

    def toggle_pause(self) -> None:
        """Pause a running task, or resume a paused one."""
        if self.state in ("running", "paused"):
            self._runner.set_paused(self.state == "running")
            self._frame_time = time.monotonic()
            self._set_state("paused" if self._runner.paused else "running")

    def stop_task(self) -> None:
        """Stop the current task, if there is one."""
        if self._runner.is_busy:
            self._runner.stop_task()
            self._set_state("stopped")

    @property
    def result(self) -> Any:
        raise NotImplementedError

    @property
    def is_stale(self) -> bool:
        """Whether a control differs from its value in the displayed run."""
        return bool(self._list_changes())

    @property
    def wording(self) -> Wording:
        return Wording(self.unit.value, self.name_control)

    def get_subject(self) -> dict[str, Any]:
        """Return the values that describe the model or polymer, which `App` carries to the other panels."""
        return {}

    def adopt_subject(self, subject: Mapping[str, Any]) -> None:
        """Set the controls from the `get_subject` of another panel."""

    def _describe_view(self) -> str:
        """Return plain text that names the model, temperature and settings of `view`, which is not None."""
        raise NotImplementedError

    def _get_view_values(self) -> ControlValues:
        """Return the values of the controls that produced `view`."""
        return self._view_values

    def _create_task(self) -> Working[Any]:
        raise NotImplementedError

    def _render_view(self) -> None:
        raise NotImplementedError

    def _render_pending_answer(self, label: str, sentence: str, remarks: str = "") -> str:
        """Render the answer card while there is no result."""
        return render_answer(label, _PENDING_LABELS.get(self.state, "Press Run"), sentence, remarks, "pending")

    def _clear_view(self) -> None:
        """Return to the state before the first run."""
        self._runner.stop_task()
        self.view = None
        self.show_error(None)
        self._set_state("idle")

    def _on_page_event(self, event: str) -> None:
        if event == "ready" and not self._is_page_ready:
            self._is_page_ready = True
            if self.state == "idle":
                self._on_page_ready()

    def _on_page_ready(self) -> None:
        """Handle the first rendering of the panel in the browser."""

    def _on_run_clicked(self) -> None:
        self.add_class("el-has-work")  # the page then asks before it is left
        self.run()

    def _on_task_completed(self) -> None:
        """Handle the successful completion of a task other than a preview."""

    def _set_layout(
        self,
        form: Sequence[Any],
        content: Sequence[Any],
        details: Sequence[Any],
        details_label: str,
        actions: Sequence[Any] = (),
        answer_footer: Sequence[Any] = (),
    ) -> None:
        """Lay out the answer and `content` beside `form`, filling the viewport, with `details` and the code below."""
        self._captioned_plots = [item for item in iterate_widgets([*content, *details]) if isinstance(item, PlotWidget)]
        self._tracked_controls = [item for item in find_controls(form) if not has_class(item, "el-plain")]
        observe_values(self._tracked_controls, self.wrap_callback(self._on_control_changed))
        buttons = self.run_button, self.pause_button, self.stop_button
        screen = create_box(
            "el-screen",
            create_box("el-topic", create_html("el-question", f"<h2>{render_prose(self.question)}</h2>"), self.unit),
            create_box("el-toolbar", *buttons, self._status, *actions),
            self._banner,
            self.explanation,
            create_box("el-card el-answer-card", self._caption, self._answer, *answer_footer),
            *content,
            create_html("el-more", f"<button>↓ More below: {escape_text(details_label)}</button>"),
        )
        main = create_box("el-main", screen, *details, self.snippet)
        self.children = [self._page, create_box("el-body", create_box("el-form el-card", *form), main)]
        add_classes(self, "el-panel")
        self._set_state("idle")

    def _on_control_changed(self) -> None:
        if self._invalid_control and self._invalid_control.value != self._invalid_value:
            self.show_error(None)
        self._refresh_view()

    def wrap_callback(self, action: Callable[[], object]) -> Callable[..., None]:
        """Wrap `action` as a widget callback that reports exceptions in the banner; ipywidgets would hide them."""

        def invoke_action(*_: Any) -> None:
            try:
                if not self._callbacks_suppressed:
                    action()
            except Exception as error:
                self.show_error(error)

        return invoke_action

    def name_control(self, parameter: str) -> str | None:
        """Return this panel's name for a keyword of the library, for `render_text`."""
        return name_control(self.children, parameter)

    def show_error(self, error: Exception | None) -> None:
        """Display `error` in the banner and below the control that caused it, or clear both if it is None."""
        if self._invalid_control:
            set_inline_error(self._invalid_control, "", self.children)
        self.error, self._invalid_control = error, None
        text = error.message if isinstance(error, InputError) else str(error or "")
        message = remove_upload_directories(render_text(text, self.unit.value, self.name_control))
        if error and not isinstance(error, InputError | OSError):
            logging.getLogger(__name__).error("A panel failed.", exc_info=error)
            message = f"Unexpected error ({type(error).__name__}: {message}). The page is still usable."
        elif isinstance(error, InputError) and (cause := find_cause(error, self.children)):
            set_inline_error(cause, message, self.children)
            self._invalid_control, self._invalid_value = cause, cause.value
        self._banner.value = f'<p role="alert">{escape_text(message)}</p>' if error else ""
        set_visible(self._banner, error is not None)
        if error:
            self._page.scroll_to_error()

    @property
    def _is_running(self) -> bool:
        return self.state in ("running", "paused")

    def _create_button(self, label: str, action: Callable[[], object], classes: str = "") -> widgets.Button:
        button = add_classes(widgets.Button(description=label), f"el-button {classes}")
        # A second click may arrive before the browser has disabled the button.
        button.on_click(self.wrap_callback(lambda: button.disabled or action()))
        return button

    @contextmanager
    def _suppress_callbacks(self) -> Iterator[None]:
        """Disable the wrapped callbacks while controls are set programmatically."""
        was_suppressed, self._callbacks_suppressed = self._callbacks_suppressed, True
        try:
            yield
        finally:
            self._callbacks_suppressed = was_suppressed

    def _start_task(self, create_task: Callable[[], Working[Any]], state: str) -> "asyncio.Task[bool] | None":
        self._runner.stop_task()
        self.show_error(None)
        previous_view = self.view
        try:
            task = create_task()
        except Exception as error:
            self._on_task_end(error)
            return None
        self._task_values = {control: control.value for control in self._tracked_controls}
        if self.view is not previous_view:
            self._view_values = self._task_values

        def run_task() -> Working[None]:
            register_compile_listener()
            yield from task

        self._estimate, self._frame_time = ProgressEstimate(), time.monotonic()
        self._set_state(state)
        return self._runner.start_task(run_task(), self._on_progress)

    async def _await_result(self, monitor: "asyncio.Task[bool] | None", get_result: Callable[[], Any]) -> Any:
        if monitor is None:
            return None
        try:
            return get_result() if await asyncio.shield(monitor) else None
        except asyncio.CancelledError:  # the notebook's interrupt button
            self.stop_task()
            raise

    def _on_progress(self, progress: Progress[Any]) -> None:
        self._estimate.progress = progress
        if progress.result is not None:
            self.view, self._view_values = progress.result, self._task_values
            self._refresh_view()

    def _on_task_end(self, error: Exception | None) -> None:
        if error is None and self.state != "previewing":
            try:
                self._on_task_completed()
            except Exception as completion_error:
                error = completion_error
        if error:
            self.show_error(error)
        self._set_state("failed" if error else "idle" if self.state == "previewing" else "done")

    def _set_state(self, state: str) -> None:
        self.state = state
        self.run_button.disabled = self._is_running
        self.pause_button.disabled = not self._is_running
        self.pause_button.description = "Resume" if state == "paused" else "Pause"
        self.stop_button.disabled = not (self._is_running or state == "previewing")
        set_class(self, "el-running", state == "running")
        self._show_status()
        try:
            self._refresh_view()
        except Exception as error:  # discard the view, or every later event would raise again
            self.view = None
            self.show_error(error)
            self._refresh_view()

    def _on_frame(self) -> None:
        now = time.monotonic()
        self._estimate.advance_clock(now - self._frame_time)
        self._frame_time = now
        self._show_status()

    def _show_status(self) -> None:
        label, fraction, time_text = self._estimate.progress.description, self._estimate.fraction, ""
        if self.state not in ("running", "previewing"):
            label = _STATE_LABELS.get(self.state, f"Paused: {label}")
            fraction = _STATE_FRACTIONS.get(self.state, fraction)
        elif is_compiling():
            label = "Compiling, on a first start only…"
        else:
            time_text = self._estimate.format_time()
        self._status.value = render_status(label, time_text, fraction)

    def _refresh_view(self) -> None:
        self._render_view()
        self._show_provenance()

    def _show_provenance(self) -> None:
        """Name the displayed run, and mark its results if the controls no longer match it."""
        caption, changes = self._describe_view() if self.view is not None else "", self._list_changes()
        notice = f'<b class="el-stale-notice">Outdated: you have changed {escape_text(", ".join(changes))}.</b> '
        self._caption.value = notice * bool(changes) + escape_text(caption)
        for plot in self._captioned_plots:
            plot.caption = caption.encode(errors="replace").decode()
        set_class(self, "el-stale", bool(changes))

    def _list_changes(self) -> list[str]:
        return describe_changes(self._get_view_values()) if self.view is not None else []
