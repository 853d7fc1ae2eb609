"""The controls that every run on a model needs: the model with its files, the temperature, and the accuracy."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from entropy_core.errors import InputError
from entropy_core.potts.options import DEVICES, EXAMPLES
from entropy_core.sampling.settings import Settings
from entropy_core.units import PER_NAT
from entropy_dashboard.file_access import find_upload
from entropy_dashboard.forms.polymer import PolymerForm, is_polymer
from entropy_dashboard.glossary import CONTROLS
from entropy_dashboard.tasks.problems import PolymerProblem, Problem, SolvedProblem, UserProblem
from entropy_dashboard.tasks.runs import DEFAULT_OPTIONS, RunRequest
from entropy_dashboard.widgets.controls import (
    create_accordion,
    create_box,
    create_control,
    create_dropdown,
    create_number_input,
    create_text_input,
    observe_values,
    set_hint,
    set_visible,
)
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.numbers import NumberInput

_SETTING_FIELDS = {field.name: field for field in fields(Settings)}
_FILE_CONTROLS = {"model": "model_file", "target": "target", "alignment": "alignment", "chains": "chains"}


def create_setting_input(name: str) -> NumberInput:
    """Create the control for a field of `Settings`. It may be left empty if the field may be None."""
    default: Any = _SETTING_FIELDS[name].default
    return create_number_input(name, default, _SETTING_FIELDS[name].metadata["type"], "auto" * (default is None))


class ModelForm:
    """The value of the model menu is the name of an example, "polymer", "files", or a `Problem` that was given."""

    def __init__(self, on_error: Callable[[Exception], None], has_polymers: bool = True) -> None:
        polymer_label = {"polymer": "A lattice polymer"} if has_polymers else {}
        self.controls: dict[str, Any] = {
            "model": create_dropdown("model", {**EXAMPLES, **polymer_label, "files": "Your own files"}, "el-wide"),
            "temperature": create_number_input("temperature", 1.0, float),
            **{name: create_setting_input(name) for name in ("tolerance", "time_limit", "seed")},
            "device": create_dropdown("device", {name: name for name in DEVICES}),
        }
        """The controls that `fill` sets."""
        self.files = {role: FilePicker(key, on_error, multiple=role == "model") for role, key in _FILE_CONTROLS.items()}
        self.pasted_target = create_control(
            widgets.Textarea, "pasted_target", "el-wide", rows=1, continuous_update=False
        )
        self.alphabet = create_text_input("alphabet", "auto")
        self.polymer = PolymerForm()
        self.sampler = create_dropdown("sampler", {"exact": "exact", "chains": "chains"})
        self.subject_controls: dict[str, Any] = {
            **{name: self.controls[name] for name in ("model", "temperature")},
            **{f"{role}_file": picker for role, picker in self.files.items()},
            **{"pasted_target": self.pasted_target, "alphabet": self.alphabet, **self.polymer.controls},
        }
        """The controls that define the problem, as opposed to the accuracy."""
        self._unit = "nats"

        model_file, target, alignment, chains = self.files.values()
        self._polymer_widgets = [*self.polymer.controls.values(), self.sampler]
        self._file_widgets = [model_file, target, self.pasted_target, alignment, chains, self.alphabet]
        sources = create_box("el-column el-group", *self._polymer_widgets, *self._file_widgets)
        self.model_widgets = [self.controls["model"], sources]
        self.more_settings = create_accordion(
            "More settings", *(self.controls[name] for name in ("time_limit", "seed", "device"))
        )
        model_file.observe(self._on_model_file_changed, "value")
        observe_values([self.controls["model"]], self._show_model_controls)
        observe_values([self.controls["tolerance"]], lambda: self.set_unit(self._unit))
        self._show_model_controls()

    @property
    def named_controls(self) -> dict[str, Any]:
        """Every control that affects a run, by its key in `RunRequest.form_state`."""
        return self.subject_controls | self.controls | {"sampler": self.sampler}

    @property
    def is_incomplete(self) -> bool:
        """Whether a file is still to be chosen."""
        is_model_missing = self.controls["model"].value == "files" and self.files["model"].value is None
        return is_model_missing or any(picker.is_browsing for picker in self._get_visible_files().values())

    def fill(self, values: Mapping[str, Any]) -> None:
        """Set controls by name.

        Parameters
        ----------
        values
            Values for `model`, `method`, `temperature`, `device` and fields of `Settings`. None makes a sweep count
            automatic.
        """
        for name, value in values.items():
            if name not in self.controls:
                raise InputError(f"There is no setting {name!r}. The settings are {', '.join(self.controls)}.")
            self.controls[name].value = value

    def select_source(self, model: Any, target: Any = None, alignment: Any = None, energy: str = "structure") -> None:
        """Select `model`, which is any of the sources that `IntegrationPanel` accepts."""
        if is_polymer(model):
            self.polymer.set_polymer(model, energy)
            if not self._select_model("polymer"):
                raise InputError("This panel needs a Potts model. PolymerPanel has a polymer's temperature curves.")
        elif hasattr(model, "exact_path") and target is None and alignment is None:
            self._select_model(SolvedProblem(model))
        elif hasattr(model, "exact_path"):
            self._select_model(UserProblem(model.model, model.target if target is None else target, alignment))
        elif model is not None:
            self._select_model(UserProblem(Path(model) if isinstance(model, str) else model, target, alignment))

    def get_subject(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.subject_controls.items()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Set controls from `RunRequest.form_state` or a part of it. A file that no longer exists is deselected."""
        self.polymer.restore_state({**self.polymer.get_state(), **state})
        for name, control in self.named_controls.items():
            if name not in state or control.value == state[name]:
                continue
            if name == "model":
                self._select_model(state[name])
            elif isinstance(control, FilePicker):
                control.select_path(state[name])
            else:
                control.value = state[name]

    def set_unit(self, unit: str) -> None:
        """Add the tolerance in `unit` to its hint. The typed value stays in nats."""
        self._unit, tolerance, hint = unit, self.controls["tolerance"], CONTROLS["tolerance"].hint
        if unit != "nats" and isinstance(tolerance.value, float):
            hint += f" That is {tolerance.value * PER_NAT[unit]:.3g} {unit}."
        set_hint(tolerance, hint)

    def build_request(self, has_temperature: bool = True) -> RunRequest:
        """Without `has_temperature`, that control is not read, since the caller has hidden it."""
        controls = self.controls
        settings = Settings(**{name: controls[name].read_number() for name in _SETTING_FIELDS if name in controls})
        temperature = controls["temperature"].read_number() if has_temperature else 1.0
        problem = self.build_problem()
        state = {name: control.value for name, control in self.named_controls.items()}
        method = "theta" if isinstance(problem, PolymerProblem) else state.get("method", DEFAULT_OPTIONS["method"])
        uploads = tuple(filter(None, (find_upload(picker.value) for picker in self.files.values())))
        return RunRequest(problem, method, temperature, settings, state["device"], state, uploads)

    def build_problem(self) -> Problem:
        source = self.controls["model"].value
        if source == "polymer":
            return PolymerProblem(self.polymer.get_spec(), self.sampler.value)
        if not (pickers := self._get_visible_files()):
            return source if isinstance(source, SolvedProblem) else SolvedProblem(source)
        paths: dict[str, Any] = {role: picker.get_validated_path() for role, picker in pickers.items()}
        if (pasted_target := self.pasted_target.value.strip()) and paths["target"]:
            raise InputError("There are two targets, a file and pasted text. Clear one of them.", "pasted_target")
        if isinstance(source, UserProblem):
            return replace(source, target=paths["target"] or source.target, pasted_target=pasted_target)
        if paths["model"] is None:
            raise InputError("Choose a file of parameters first, or upload one.", "model_file")
        labels = {role: picker.label for role, picker in pickers.items() if picker.value}
        alphabet = self.alphabet.value.strip() or None
        return UserProblem(**paths, alphabet=alphabet, pasted_target=pasted_target, labels=labels)

    def _select_model(self, source: str | Problem) -> bool:
        """Return whether `source` is offered. A problem joins the menu for good, so that runs can be restored."""
        menu = self.controls["model"]
        if source not in [value for _, value in menu.options]:
            if isinstance(source, str):
                return False
            namesake_count = sum(getattr(value, "title", None) == source.title for _, value in menu.options)
            menu.options = [(source.title + f" ({namesake_count + 1})" * bool(namesake_count), source), *menu.options]
        menu.value = source
        return True

    def _get_visible_files(self) -> dict[str, FilePicker]:
        source = self.controls["model"].value
        if isinstance(source, UserProblem):
            return {"target": self.files["target"]}
        return self.files if source == "files" else {}

    def _show_model_controls(self) -> None:
        source, pickers = self.controls["model"].value, self._get_visible_files()
        visible = [*pickers.values(), *[self.pasted_target] * bool(pickers), *[self.alphabet] * (source == "files")]
        visible += self._polymer_widgets * (source == "polymer")
        for widget in (*self._polymer_widgets, *self._file_widgets):
            set_visible(widget, widget in visible)
        set_visible(self.model_widgets[1], bool(visible))
        set_visible(self.controls["device"], source != "polymer")
        has_target = isinstance(source, UserProblem) and source.target is not None
        self.files["target"].set_empty_label(source.target_label if has_target else "None")

    def _on_model_file_changed(self, change: Any) -> None:
        if change.old is not None and not change.old.is_dir():
            self.alphabet.value = ""
