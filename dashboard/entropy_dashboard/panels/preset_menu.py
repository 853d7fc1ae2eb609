"""The preset menu of the integration panel. No value of a preset outlives its selection."""

from collections.abc import Mapping
from typing import Any

from entropy_core.errors import create_parameter_error
from entropy_dashboard.panels.integration_form import IntegrationForm
from entropy_dashboard.panels.polymer_form import DEFAULT_POLYMER
from entropy_dashboard.presets import INTEGRATION_PRESETS, Preset
from entropy_dashboard.tasks.runs import DEFAULT_OPTIONS
from entropy_dashboard.widgets.controls import create_dropdown


class PresetMenu:
    """Applies the selected preset to `form`. The caller suppresses the form's callbacks meanwhile."""

    def __init__(self, form: IntegrationForm, key: str) -> None:
        if key and key not in INTEGRATION_PRESETS:
            raise create_parameter_error("preset", f"must be one of {', '.join(INTEGRATION_PRESETS)}, not {key!r}.")
        titles = {"": "None", **{name: preset.title for name, preset in INTEGRATION_PRESETS.items()}}
        self.menu = create_dropdown("Preset", "Each shows one effect.", titles, "el-wide el-plain")
        self.menu.value = key
        self._form = form
        self._applied: Preset | None = None
        self._problem_state: dict[str, Any] = {}
        self.apply_selection()

    def apply_selection(self) -> None:
        self._revert_values()
        if preset := INTEGRATION_PRESETS.get(self.menu.value):
            self._form.polymer.set_polymer(DEFAULT_POLYMER)
            self._form.fill(DEFAULT_OPTIONS | preset.values)
            self._applied, self._problem_state = preset, self._get_problem_state()

    def clear_selection(self) -> None:
        self._revert_values()
        self.menu.value = ""

    def deselect_unless_applied(self) -> None:
        """Deselect the preset, leaving the controls as they are, if they now describe another problem."""
        if self._get_problem_state() != self._problem_state:
            self._applied, self.menu.value = None, ""

    def get_explanation(self, form_state: Mapping[str, Any]) -> str:
        """Return the preset's explanation if `form_state` has its model and temperature."""
        is_match = all(form_state[name] == value for name, value in self._problem_state.items())
        return self._applied.explanation if self._applied and is_match else ""

    def _get_problem_state(self) -> dict[str, Any]:
        form = self._form
        return {
            name: control.value for name, control in form.named_controls.items() if control in form.preview_controls
        }

    def _revert_values(self) -> None:
        """Reset the controls that still have the preset's values, which may be deliberately bad for another model."""
        if self._applied:
            controls = self._form.controls
            names = {name for name, value in self._applied.values.items() if str(controls[name].value) == str(value)}
            self._form.fill({name: DEFAULT_OPTIONS[name] for name in names - {"model"}})
        self._applied = None
