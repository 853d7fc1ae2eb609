"""A model's controls, with the method and the sizes of the θ path."""

from collections.abc import Callable
from typing import Any

from entropy_core.sampling.settings import THETA_PATH_SETTINGS
from entropy_core.tuning.result import FIXED_EFFORT_SWEEPS
from entropy_dashboard.forms.model import ModelForm, create_setting_input
from entropy_dashboard.tasks.runs import METHOD_LABELS
from entropy_dashboard.widgets.controls import create_box, create_dropdown, observe_values, set_visible

_MODE_LABELS = {"tolerance": "Reach a tolerance", "fixed": "Fixed effort", "mixed": "Partly fixed"}
_SWEEP_SETTINGS = tuple(FIXED_EFFORT_SWEEPS)


class IntegrationForm(ModelForm):
    """Has one control for each field of `Settings`."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        super().__init__(on_error)
        controls = self.controls
        controls["method"] = create_dropdown("method", METHOD_LABELS)
        controls |= {name: create_setting_input(name) for name in THETA_PATH_SETTINGS}
        self.mode = create_dropdown("mode", _MODE_LABELS, "el-plain el-broad")
        """Follows the three sweep counts, and selecting a mode sets them."""
        self._is_updating_mode = False
        self._replaced_method: str | None = None
        """The method to return to when the effort is no longer fixed."""
        self.size_widgets: list[Any] = [
            *(controls[name] for name in THETA_PATH_SETTINGS if name not in _SWEEP_SETTINGS),
            create_box("el-column el-group", self.mode, *(controls[name] for name in ("tolerance", *_SWEEP_SETTINGS))),
        ]
        observe_values([controls["method"]], self._forget_replaced_method)
        observe_values([controls[name] for name in ("model", "method", *_SWEEP_SETTINGS)], self._update_controls)
        observe_values([self.mode], self._apply_mode)
        self._update_controls()

    def _forget_replaced_method(self) -> None:
        self._replaced_method = None

    def _apply_mode(self) -> None:
        if self._is_updating_mode:
            return
        mode, method = self.mode.value, self.controls["method"].value
        if mode == "fixed":
            # The automatic method would add annealing, whose effort is not fixed.
            counts = {name: self.controls[name].value or count for name, count in FIXED_EFFORT_SWEEPS.items()}
            self.fill({"method": "theta", **counts})
            self._replaced_method = method
        else:
            counts = {"nsweeps": FIXED_EFFORT_SWEEPS["nsweeps"]} if mode == "mixed" else {}
            self.fill({"method": self._replaced_method or method, **dict.fromkeys(_SWEEP_SETTINGS), **counts})

    def _update_controls(self) -> None:
        """Derive the mode, and hide or disable the controls that have no effect on the selected model and method."""
        is_polymer = self.controls["model"].value == "polymer"
        method = "theta" if is_polymer else self.controls["method"].value
        set_visible(self.controls["method"], not is_polymer)
        for control in (self.mode, *(self.controls[name] for name in THETA_PATH_SETTINGS)):
            control.disabled = method == "anneal"
        given = [self.controls[name].value is not None and method != "anneal" for name in _SWEEP_SETTINGS]
        self._is_updating_mode = True
        try:
            self.mode.value = "fixed" if all(given) else "mixed" if any(given) else "tolerance"
        finally:
            self._is_updating_mode = False
        self.controls["tolerance"].disabled = all(given) and method == "theta"
