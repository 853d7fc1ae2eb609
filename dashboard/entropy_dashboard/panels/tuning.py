"""The tuning panel: the error, bias and cost of the θ path against one setting."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from entropy_core.errors import InputError, create_parameter_error, require_choice
from entropy_core.io.files import format_excerpt
from entropy_core.plotting.style import build_placeholder_figure
from entropy_core.plotting.tuning import TUNING_PLOTS
from entropy_core.progress import Working
from entropy_core.sampling.settings import THETA_PATH_SETTINGS, Settings
from entropy_core.tuning.result import Tuning
from entropy_core.tuning.running import DEFAULT_REPEATS, plan_tuning
from entropy_dashboard.cards.elements import render_snippet_card
from entropy_dashboard.cards.tuning import render_tuning_answer, render_tuning_table
from entropy_dashboard.forms.integration import IntegrationForm
from entropy_dashboard.glossary import CONTROLS
from entropy_dashboard.panels.control_tree import ControlValues
from entropy_dashboard.panels.model_panel import ModelPanel
from entropy_dashboard.tasks.tuning import TuningView, run_tuning_task
from entropy_dashboard.widgets.controls import (
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    create_text_input,
    observe_values,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.numbers import parse_number
from entropy_dashboard.widgets.plot import PlotWidget

_DEFAULT_SETTINGS = {"tolerance": 0.2, "nchains": 64}
"""They are cheaper than those of a single run, since tuning takes many."""
_INTRODUCTION = (
    "The θ path is run several times at each value. To reach a tolerance, the best value needs the fewest site "
    "updates. At fixed effort, it has the smallest error for its cost."
)
_PLACEHOLDERS = {
    "error": ("Error", "The standard error<br>of one run"),
    "bias": ("Bias", "The distance from<br>the exact entropy"),
    "cost": ("Cost", "The site updates<br>of one run"),
}


class TuningPanel(ModelPanel[IntegrationForm]):
    """Vary one setting of the θ path over a range, and find its best value.

    Parameters
    ----------
    model, target, alignment, energy, **settings
        As in `IntegrationPanel`.
    setting
        The setting to vary.
    on_apply
        Called with all the settings of the best value when “Use this value” is pressed.

    Attributes
    ----------
    result : Tuning or None
        The displayed sweep, once it is complete.
    """

    question = "Which value of a setting gives the θ path the most accuracy for its cost?"

    def __init__(
        self,
        model: Any = None,
        target: Any = None,
        *,
        alignment: Any = None,
        energy: str = "structure",
        setting: str = "nchains",
        on_apply: Callable[[Mapping[str, Any]], None] | None = None,
        **settings: float | str | None,
    ) -> None:
        super().__init__(IntegrationForm(self.show_error))
        require_choice("setting", setting, THETA_PATH_SETTINGS)
        form, self._on_apply = self.form, on_apply
        form.select_source(model, target, alignment, energy)
        form.fill({**_DEFAULT_SETTINGS, **settings, "method": "theta"})
        labels = {name: CONTROLS[name].label for name in THETA_PATH_SETTINGS}
        self.setting = create_dropdown("setting", labels, "el-broad")
        self.setting.value = setting
        self.values = create_text_input("values", "five around the current one", "el-wide")
        self.repeats = create_number_input("repeats", DEFAULT_REPEATS, int)
        self.plots = [PlotWidget(name, build_placeholder_figure(*texts)) for name, texts in _PLACEHOLDERS.items()]
        self._table = create_html("el-card el-tuning-table")
        self.apply_button = self._create_button("Use this value", self._apply_best_value, "el-action")
        self._download = DownloadButton("tuning.csv", lambda: self.view.tuning.to_frame().to_csv(index=False))
        sweep_box = create_box("el-column el-group", self.setting, self.values, self.repeats)
        self._set_layout(
            [*form.model_widgets, form.controls["temperature"], sweep_box, *form.size_widgets, form.more_settings],
            [create_box("el-row el-grow", *self.plots), self._table],
            [],
            "the code",
            actions=[self.apply_button, self._download],
        )
        observe_values([self.setting], self.wrap_callback(lambda: setattr(self.values, "value", "")))

    @property
    def result(self) -> Tuning | None:
        return self.view.tuning if self.view and self.view.tuning.is_complete else None

    def _create_task(self) -> Working[None]:
        request = self.form.build_request()
        self.view = TuningView(request, self._plan_sweep(request.settings))
        return run_tuning_task(*self.view)

    def _plan_sweep(self, settings: Settings) -> Tuning:
        values, repeats = self._parse_values(), self.repeats.read_number()
        try:
            return plan_tuning(self.setting.value, values, repeats, settings)
        except InputError as error:
            error.parameter = "repeats" if error.parameter == "repeats" else "values"  # `settings` is valid as it is
            raise

    def _parse_values(self) -> list[float] | None:
        """A comma with no space after it separates values only if nothing else does: it may be a decimal mark."""
        if not (text := self.values.value.strip(" ,;")):
            return None
        tokens = re.split(r",?[\s;]+" if re.search(r"[\s;]", text) else ",", text)
        value_type, expected = (float, "numbers") if self.setting.value == "theta_max" else (int, "whole numbers")
        values = [value for token in tokens if (value := parse_number(token, value_type)) is not None]
        if len(values) < len(tokens):
            raise create_parameter_error("values", f"must be {expected}, such as 32, 64, not {format_excerpt(text)}.")
        return values

    def _apply_best_value(self) -> None:
        if (tuning := self.result) and tuning.best:
            self.form.fill({tuning.setting: tuning.best.value})
            if self._on_apply:
                self._on_apply({**asdict(tuning.settings), tuning.setting: tuning.best.value, "method": "theta"})

    def _get_view_values(self) -> ControlValues:
        """Omit the varied setting, on which the displayed sweep does not depend."""
        varied_control = self.form.controls[self.view.tuning.setting]
        return {control: value for control, value in self._view_values.items() if control is not varied_control}

    def _describe_view(self) -> str:
        return self.view.request.describe_settings(self.view.tuning.setting, self.unit.value)

    def _render_view(self) -> None:
        view: TuningView | None = self.view
        wording, tuning = self.wording, view.tuning if view else None
        for plot in self.plots:
            figure = build_placeholder_figure(*_PLACEHOLDERS[plot.name])
            if tuning:
                figure = TUNING_PLOTS[plot.name](tuning, wording.unit)
                figure["layout"]["xaxis"]["title"]["text"] = CONTROLS[tuning.setting].label
            plot.set_figure(figure)
        if self.result:
            self._answer.value = render_tuning_answer(self.result, wording)
        else:
            self._answer.value = self._render_pending_answer("Best value", tuning.reason if tuning else _INTRODUCTION)
        self._table.value = render_tuning_table(tuning, wording)
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        self.apply_button.disabled = not (tuning and tuning.best) or self.is_stale
        self._download.disabled = not (tuning and tuning.points)
