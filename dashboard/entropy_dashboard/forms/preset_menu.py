"""The preset menu of the integration panel. No value of a preset outlives its selection."""

from typing import Any

from entropy_core.errors import require_choice
from entropy_dashboard.forms.integration import IntegrationForm
from entropy_dashboard.forms.polymer import DEFAULT_POLYMER
from entropy_dashboard.presets import INTEGRATION_PRESETS
from entropy_dashboard.tasks.runs import DEFAULT_OPTIONS
from entropy_dashboard.widgets.controls import create_dropdown


class PresetMenu:
    """Applies the selected preset to `form`. The caller suppresses the form's callbacks meanwhile."""

    def __init__(self, form: IntegrationForm, key: str) -> None:
        if key:
            require_choice("preset", key, INTEGRATION_PRESETS)
        titles = {"": "None", **{name: preset.title for name, preset in INTEGRATION_PRESETS.items()}}
        self.menu = create_dropdown("preset", titles, "el-wide el-plain")
        self.menu.value = key
        self._form, self._applied_key = form, ""
        self._subject: dict[str, Any] = {}
        self.apply_selection()

    @property
    def active_key(self) -> str:
        """The key of the selected preset while the form has its model and temperature, and otherwise ""."""
        return self._applied_key if self._form.get_subject() == self._subject else ""

    def apply_selection(self) -> None:
        self._revert_values()
        if preset := INTEGRATION_PRESETS.get(self.menu.value):
            self._form.polymer.set_polymer(DEFAULT_POLYMER)
            self._form.fill(DEFAULT_OPTIONS | preset.values)
        self.mark_as_applied(self.menu.value)

    def clear_selection(self) -> None:
        self._revert_values()
        self.mark_as_applied("")

    def mark_as_applied(self, key: str) -> None:
        """Select the preset `key`, leaving the controls as they are."""
        self.menu.value, self._applied_key, self._subject = key, key, self._form.get_subject()

    def _revert_values(self) -> None:
        """Reset the controls that still have the preset's values, which may be deliberately bad for another model."""
        if preset := INTEGRATION_PRESETS.get(self._applied_key):
            names = {name for name, value in preset.values.items() if self._form.controls[name].value == value}
            self._form.fill({name: DEFAULT_OPTIONS[name] for name in names - {"model"}})
