"""The controls of the integration panel, and their conversion to a run request."""

from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from entropy_core.errors import InputError
from entropy_core.potts.options import DEVICES, EXAMPLES
from entropy_core.sampling.settings import THETA_PATH_SETTINGS, Settings
from entropy_core.tuning.result import FIXED_EFFORT_SWEEPS
from entropy_core.units import PER_NAT
from entropy_dashboard.panels.polymer_form import PolymerForm, is_polymer
from entropy_dashboard.tasks.problems import PolymerProblem, Problem, SolvedProblem, UserProblem
from entropy_dashboard.tasks.runs import DEFAULT_OPTIONS, METHOD_LABELS, RunRequest
from entropy_dashboard.widgets.controls import (
    bind_parameters,
    create_accordion,
    create_box,
    create_control,
    create_dropdown,
    create_number_input,
    create_text_input,
    observe_values,
    parse_optional_number,
    set_help_text,
    set_visible,
)
from entropy_dashboard.widgets.file_picker import FilePicker

_MODES = {
    "tolerance": ("Reach a tolerance", "Sweeps grow to meet it. Compare the cost."),
    "fixed": ("Fixed effort", "Sizes are used as typed. Compare the error."),
    "mixed": ("Partly fixed", "Only the sweeps on auto grow to the tolerance."),
}
_SETTING_FIELDS = {field.name: field for field in fields(Settings)}
_OPTIONAL_SETTINGS = [name for name, field in _SETTING_FIELDS.items() if field.default is None]
_ADVANCED_CONTROLS = ("time_limit", "seed", "device")
_FILE_LABELS = {
    "model": ("Parameters", "adabmDCA (text or ptt.h5), plmc, bmDCA, CCMpred, ACE, DCATools or .npz."),
    "target": ("Target", "Its first sequence. Only the θ path needs one."),
    "alignment": ("Alignment", "Optional: FASTA, A2M, A3M, Stockholm…"),
    "chains": ("Saved chains", "Optional, and used like the alignment."),
}


class IntegrationForm:
    """The model selector, the file pickers, and one control for each field of `Settings`."""

    def __init__(self, on_error: Callable[[Exception], None], initial_problem: Problem | None) -> None:
        self._given_problems = {"given": initial_problem} if initial_problem else {}
        model_labels = {"given": f"{initial_problem.title} (from Python)"} if initial_problem else {}
        model_labels |= {**EXAMPLES, "polymer": "A lattice polymer", "files": "Your own files"}
        self.controls: dict[str, Any] = {
            "model": create_dropdown("Model", "Built-in ones have exact answers.", model_labels, "el-wide"),
            "method": create_dropdown("Method", "Automatic: θ path, or else annealing.", METHOD_LABELS),
            **{name: _create_setting_input(field) for name, field in _SETTING_FIELDS.items()},
            "temperature": create_number_input("temperature", "T in exp(−E/T).", DEFAULT_OPTIONS["temperature"], float),
            "device": create_dropdown("Device", "Where a Potts model is sampled.", {name: name for name in DEVICES}),
        }
        self.mode = create_dropdown("Mode", "", {key: label for key, (label, _) in _MODES.items()}, "el-plain el-mode")
        """Follows the three sweep counts, and selecting a mode sets them."""
        self._unit, self._is_updating_mode = "nats", False
        self.polymer = PolymerForm()
        self.sampler = create_dropdown(
            "Sampler", "Exact draws, or Markov chains.", {"exact": "exact", "chains": "chains"}
        )
        self.files = {
            role: FilePicker(*labels, on_error, multiple=role == "model") for role, labels in _FILE_LABELS.items()
        }
        self.pasted_target = create_control(
            widgets.Textarea, "Or paste the target", "Letters or FASTA.", "el-wide", rows=1, continuous_update=False
        )
        self.alphabet = create_text_input("Alphabet", "protein, rna, dna, or the letters.", "auto")
        bind_parameters({**self.controls, **self.files, "alphabet": self.alphabet})
        bind_parameters({"sampler": self.sampler, "pasted_target": self.pasted_target})
        self.widgets = self._build_layout()
        self.preview_controls = [self.controls[name] for name in ("model", "temperature")]
        """The controls that define the problem, as opposed to the accuracy. A change refreshes the preview."""
        self.preview_controls += [*self.polymer.controls, *self.files.values(), self.pasted_target, self.alphabet]
        self.named_controls: dict[str, Any] = {
            **self.controls,
            **{f"polymer_{index}": control for index, control in enumerate(self.polymer.controls)},
            **{f"{role}_file": picker for role, picker in self.files.items()},
            **{"sampler": self.sampler, "pasted_target": self.pasted_target, "alphabet": self.alphabet},
        }
        """Every control that affects a run, by its key in `RunRequest.form_state`."""
        names = ("model", "method", "tolerance", *_OPTIONAL_SETTINGS)
        observe_values([self.controls[name] for name in names], self._update_controls)
        observe_values([self.mode], self._apply_mode)
        self._update_controls()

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
                raise InputError(f"There is no setting {name!r}. The settings are {', '.join(DEFAULT_OPTIONS)}.")
            if name in _OPTIONAL_SETTINGS:
                value = "" if value is None else str(value)
            self.controls[name].value = value

    def set_given_problem(self, problem: Problem) -> None:
        """Add `problem` to the model menu, and select it. Earlier ones remain, so that their runs can be restored."""
        number, menu = len(self._given_problems) + 1, self.controls["model"]
        self._given_problems[key := f"given {number}"] = problem
        menu.options = [(problem.title if number == 1 else f"{problem.title} ({number})", key), *menu.options]
        menu.value = key

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Set every control from `RunRequest.form_state`. A file that no longer exists is deselected."""
        for name, value in state.items():
            if isinstance(control := self.named_controls[name], FilePicker):
                control.select_path(value)
            else:
                control.value = value

    def set_unit(self, unit: str) -> None:
        self._unit = unit
        self._update_controls()

    @property
    def is_model_missing(self) -> bool:
        return self.controls["model"].value == "files" and self.files["model"].value is None

    def build_request(self) -> RunRequest:
        settings = Settings(**{name: self._read_setting(name) for name in _SETTING_FIELDS})
        problem = self._build_problem()
        method = "theta" if isinstance(problem, PolymerProblem) else self.controls["method"].value
        state = {name: control.value for name, control in self.named_controls.items()}
        return RunRequest(problem, method, state["temperature"], settings, state["device"], state)

    def _read_setting(self, name: str) -> Any:
        if name in _OPTIONAL_SETTINGS:
            return parse_optional_number(name, self.controls[name], _SETTING_FIELDS[name].metadata["type"])
        return self.controls[name].value

    def _build_problem(self) -> Problem:
        model_key = self.controls["model"].value
        if model_key == "polymer":
            return PolymerProblem(self.polymer.get_spec(), self.sampler.value)
        if model_key in self._given_problems:
            return self._given_problems[model_key]
        if model_key != "files":
            return SolvedProblem(model_key)
        paths = {role: picker.get_validated_path() for role, picker in self.files.items()}
        if paths["model"] is None:
            raise InputError("Choose a parameter file first, or upload one.", "model")
        if (pasted_target := self.pasted_target.value.strip()) and paths["target"]:
            raise InputError("There are two targets, a file and pasted text. Clear one of them.", "pasted_target")
        labels = {role: picker.label for role, picker in self.files.items() if picker.value}
        alphabet = self.alphabet.value.strip() or None
        return UserProblem(**paths, alphabet=alphabet, pasted_target=pasted_target, labels=labels)

    def _build_layout(self) -> list[Any]:
        files = self.files
        polymer_box = create_box("el-column el-group el-source", *self.polymer.primary_controls)
        file_box = create_box(
            "el-column el-group el-source", files["model"], files["target"], self.pasted_target, files["alignment"]
        )
        advanced_polymer_box = create_box("el-column", self.polymer.reference, self.polymer.sequence, self.sampler)
        advanced_file_box = create_box("el-column", files["chains"], self.alphabet)
        self._boxes_by_model = {"polymer": (polymer_box, advanced_polymer_box), "files": (file_box, advanced_file_box)}
        controls = self.controls
        sweep_box = create_box("el-sweeps", *(controls[name] for name in _OPTIONAL_SETTINGS))
        advanced = [controls[name] for name in _ADVANCED_CONTROLS]
        return [
            *(controls["model"], polymer_box, file_box, controls["temperature"], controls["method"]),
            *(controls[name] for name in THETA_PATH_SETTINGS if name not in _OPTIONAL_SETTINGS),
            create_box("el-column el-group", self.mode, controls["tolerance"], sweep_box),
            create_accordion("More settings", *advanced, advanced_polymer_box, advanced_file_box),
        ]

    def _apply_mode(self) -> None:
        if self._is_updating_mode:
            return
        if self.mode.value == "tolerance":
            self.fill(dict.fromkeys(_OPTIONAL_SETTINGS))
        elif self.mode.value == "fixed":
            # The automatic method would add annealing, whose effort is not fixed.
            missing = {name: count for name, count in FIXED_EFFORT_SWEEPS.items() if not self._is_given(name)}
            self.fill({"method": "theta", **missing})
        else:
            self.fill({**dict.fromkeys(_OPTIONAL_SETTINGS), "nsweeps": FIXED_EFFORT_SWEEPS["nsweeps"]})

    def _is_given(self, name: str) -> bool:
        return self.controls[name].value.strip() not in ("", self.controls[name].placeholder)

    def _update_controls(self) -> None:
        """Derive the mode, and hide or disable the controls that have no effect on the selected model and method."""
        model_key = self.controls["model"].value
        for key, boxes in self._boxes_by_model.items():
            for box in boxes:
                set_visible(box, key == model_key)
        set_visible(self.controls["method"], model_key != "polymer")
        set_visible(self.controls["device"], model_key != "polymer")
        is_annealing = model_key != "polymer" and self.controls["method"].value == "anneal"
        for control in (self.mode, *(self.controls[name] for name in THETA_PATH_SETTINGS)):
            control.disabled = is_annealing

        given = [self._is_given(name) and not is_annealing for name in _OPTIONAL_SETTINGS]
        mode = "fixed" if all(given) else "mixed" if any(given) else "tolerance"
        self._is_updating_mode = True
        try:
            self.mode.value = mode
        finally:
            self._is_updating_mode = False
        set_help_text(self.mode, _MODES[mode][1])
        tolerance, help_text = self.controls["tolerance"], _SETTING_FIELDS["tolerance"].metadata["help"]
        tolerance.disabled = mode == "fixed" and (model_key == "polymer" or self.controls["method"].value == "theta")
        if self._unit != "nats":
            help_text += f" That is {tolerance.value * PER_NAT[self._unit]:.3g} {self._unit}."
        set_help_text(tolerance, help_text)


def create_form(
    on_error: Callable[[Exception], None], model: Any, target: Any, alignment: Any, energy: str
) -> IntegrationForm:
    """Create a form in which `model`, any of the sources that `IntegrationPanel` accepts, is selected."""
    problem: Problem | None = None
    if hasattr(model, "exact_path") and not is_polymer(model):
        problem = SolvedProblem(model)
        if target is not None or alignment is not None:
            problem = UserProblem(model.model, model.target if target is None else target, alignment)
    elif model is not None and not is_polymer(model):
        problem = UserProblem(Path(model) if isinstance(model, str) else model, target, alignment)
    form = IntegrationForm(on_error, problem)
    if is_polymer(model):
        form.polymer.set_polymer(model, energy)
        form.fill({"model": "polymer"})
    return form


def _create_setting_input(field: Field[Any]) -> widgets.ValueWidget:
    """Create the control for a field of `Settings`. An optional field gets a text input, which may be empty."""
    default: Any = field.default
    if default is None:
        return create_text_input(field.name, field.metadata["help"], "auto")
    return create_number_input(field.name, field.metadata["help"], default, field.metadata["type"])
