"""The tuning panel: the error, bias and cost of the θ path against one setting."""

import re
from typing import Any

from entropy_core.errors import create_parameter_error, require_choice
from entropy_core.io.files import format_excerpt
from entropy_core.plotting.style import build_placeholder_figure
from entropy_core.plotting.tuning import TUNING_PLOTS
from entropy_core.progress import Working
from entropy_core.sampling.settings import THETA_PATH_SETTINGS
from entropy_core.tuning.result import Tuning
from entropy_core.tuning.running import DEFAULT_REPEATS, plan_tuning
from entropy_dashboard.cards import render_snippet_card
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.integration_form import IntegrationForm, create_form
from entropy_dashboard.tasks.tuning import TuningView, run_tuning_task
from entropy_dashboard.tuning_cards import render_tuning_card, render_tuning_table
from entropy_dashboard.widgets.controls import (
    bind_parameters,
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    create_text_input,
    observe_values,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.plot import PlotWidget

_PLACEHOLDERS = {
    "error": ("Error", "The standard error of one run."),
    "bias": ("Bias", "The distance from the exact entropy."),
    "cost": ("Cost", "The site updates of one run."),
}


class TuningPanel(Panel):
    """Vary one setting of the θ path over a range, and find its best value.

    Parameters
    ----------
    model, target, alignment, energy, **settings
        As in `IntegrationPanel`.
    setting
        The setting to vary.
    form
        The form of an `IntegrationPanel`, to share with it. It replaces the arguments that describe a model.

    Attributes
    ----------
    result : Tuning or None
        The displayed sweep, once it is complete.
    """

    def __init__(
        self,
        model: Any = None,
        target: Any = None,
        *,
        alignment: Any = None,
        energy: str = "structure",
        setting: str = "nchains",
        form: IntegrationForm | None = None,
        **settings: float | str | None,
    ) -> None:
        super().__init__()
        self.form = form or create_form(self.show_error, model, target, alignment, energy)
        self.form.fill(settings)
        require_choice("setting", setting, THETA_PATH_SETTINGS)
        labels = {name: name for name in THETA_PATH_SETTINGS}
        self.setting = create_dropdown("Vary", "The other settings stay as on the left.", labels)
        self.setting.value = setting
        self.values = create_text_input("Values", "Such as 32, 64, 128.", "five around the current one")
        self.repeats = create_number_input("Repeats", "Runs per value, with new seeds.", DEFAULT_REPEATS, int)
        bind_parameters({"setting": self.setting, "values": self.values, "repeats": self.repeats})
        self.plots = [PlotWidget(name, build_placeholder_figure(*texts)) for name, texts in _PLACEHOLDERS.items()]
        self._card, self._table = create_html("el-result"), create_html("el-tuning-table")
        self.apply_button = self._create_button("Use this value", self._apply_best_value, "el-check")
        self._download = DownloadButton("tuning.csv", lambda: self.view.tuning.to_frame().to_csv(index=False))
        self._rendered: tuple[Any, ...] = ()
        tools = create_box("el-tools", self.apply_button, self._download)
        content = [
            create_box("el-card el-plain el-inputs", self.setting, self.values, self.repeats),
            create_box("el-row el-grow", *self.plots),
            create_box(
                "el-row el-outcome",
                create_box("el-card el-column el-advice-card", self._card, tools),
                create_box("el-card el-result-card el-broad", self._table),
            ),
        ]
        self._set_layout(self.form.widgets, content, [self.snippet], "the Python code")
        observe_values([self.setting], self.wrap_callback(lambda: setattr(self.values, "value", "")))
        self.unit.observe(self.wrap_callback(lambda: self.form.set_unit(self.unit.value)), "value")

    @property
    def result(self) -> Tuning | None:
        return self.view.tuning if self.view and self.view.tuning.is_complete else None

    def _on_page_ready(self) -> None:
        """Wait for a click, since a sweep takes many runs."""

    def _create_task(self) -> Working[None]:
        request = self.form.build_request()
        if request.method == "anneal":
            raise create_parameter_error(
                "method", "must be θ path or automatic for tuning, since annealing chooses its own sizes."
            )
        plan = plan_tuning(self.setting.value, self._parse_values(), self.repeats.value, request.settings)
        self.view = TuningView(request, plan)
        return run_tuning_task(request, plan)

    def _parse_values(self) -> list[float] | None:
        text = self.values.value.strip()
        value_type, expected = (float, "numbers") if self.setting.value == "theta_max" else (int, "integers")
        try:
            return [value_type(token) for token in re.split(r"[\s,;]+", text) if token] or None
        except ValueError:
            raise create_parameter_error(
                "values", f"must be {expected} separated by commas, not {format_excerpt(text)}."
            ) from None

    def _apply_best_value(self) -> None:
        if (tuning := self.result) and tuning.best:
            self.form.fill({tuning.setting: tuning.best.value})

    def _get_view_values(self) -> dict[Any, Any]:
        """Omit the varied setting, on which the displayed sweep does not depend."""
        varied_control = self.form.controls[self.view.tuning.setting]
        return {control: value for control, value in self._view_values.items() if control is not varied_control}

    def _describe_view(self) -> str:
        return self.view.request.describe_settings(omitted_name=self.view.tuning.setting, method="theta")

    def _render_view(self) -> None:
        view: TuningView | None = self.view
        unit, tuning = self.unit.value, view.tuning if view else None
        if self._rendered == (tuning, unit, self.state):
            return
        self._rendered = tuning, unit, self.state
        for plot in self.plots:
            plot.set_figure(
                TUNING_PLOTS[plot.name](tuning, unit) if tuning else build_placeholder_figure(*_PLACEHOLDERS[plot.name])
            )
        pending_label = "Running…" if self._is_running else "Incomplete" if tuning else "Press Run"
        self._card.value = render_tuning_card(tuning, unit, pending_label)
        self._table.value = render_tuning_table(tuning, unit)
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        self.apply_button.disabled = not (tuning and tuning.best)
        self._download.disabled = not (tuning and tuning.points)
