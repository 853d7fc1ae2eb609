"""The base class of the panels that run on the model of a `ModelForm`."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from entropy_dashboard.forms.model import ModelForm
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.widgets.controls import observe_values

FormT = TypeVar("FormT", bound=ModelForm)


class ModelPanel(Panel, Generic[FormT]):
    """Each panel has a form of its own, so that no control of one can block another."""

    def __init__(self, form: FormT) -> None:
        super().__init__()
        self.form = form
        observe_values([self.unit], self.wrap_callback(lambda: form.set_unit(self.unit.value)))

    def get_subject(self) -> dict[str, Any]:
        return self.form.get_subject()

    def adopt_subject(self, subject: Mapping[str, Any]) -> None:
        with self._suppress_callbacks():
            self.form.restore_state(subject)
        self._on_control_changed()
