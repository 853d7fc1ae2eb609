"""The labelled controls of a panel: their values, which of them changed, and which one caused an error."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import ipywidgets as widgets

from entropy_core.errors import InputError
from entropy_dashboard.cards.elements import escape_text
from entropy_dashboard.widgets.controls import has_class, set_class
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.numbers import NumberInput, format_number

ControlValues: TypeAlias = Mapping[widgets.Widget, Any]
_INLINE_ERROR = re.compile("<em>.*</em>", re.DOTALL)
_PAGE_NAMES = {"fit_model": "the Family view", "PottsModel.from_arrays": "Entropy Lab in a notebook"}
"""For what a message may advise, and no control sets."""


def iterate_widgets(roots: Iterable[widgets.Widget]) -> Iterator[widgets.Widget]:
    """Yield `roots` and their descendants. A `FilePicker` is a leaf."""
    for widget in roots:
        yield widget
        if isinstance(widget, widgets.Box) and not isinstance(widget, FilePicker):
            yield from iterate_widgets(widget.children)


def find_controls(roots: Iterable[widgets.Widget]) -> list[widgets.Widget]:
    return [item for item in iterate_widgets(roots) if isinstance(item, FilePicker) or has_class(item, "el-control")]


def describe_changes(values: ControlValues) -> list[str]:
    """Describe each control whose value is no longer the one in `values`."""
    return [
        f"{control.label_text} {format_number(value) or 'auto'} → {format_number(control.value) or 'auto'}"
        if isinstance(control, NumberInput)
        else control.label_text
        for control, value in values.items()
        if control.value != value
    ]


def name_control(roots: Iterable[widgets.Widget], parameter: str) -> str | None:
    """Return the label of the control that sets `parameter`. For "keyword=value", add the label of that option."""
    keyword, _, value = parameter.partition("=")
    if not (controls := [item for item in find_controls(roots) if keyword in item.parameters]):
        return _PAGE_NAMES.get(parameter)
    options = [label for label, option in controls[0].options if repr(option) == value] if value else []
    return f"“{': '.join([controls[0].label_text, *options])}”"


def find_cause(error: InputError, roots: Iterable[widgets.Widget]) -> widgets.Widget | None:
    """Return the visible control that sets the parameter of `error`. Its file decides among several, or among all."""
    roots = list(roots)
    hidden = find_controls(item for item in iterate_widgets(roots) if has_class(item, "el-hidden"))
    visible = [control for control in find_controls(roots) if control not in hidden]
    by_parameter = [control for control in visible if error.parameter in control.parameters]
    by_path = [control for control in by_parameter or visible if error.path and control.value == error.path]
    return next(iter([*by_path, *by_parameter]), None)


def set_inline_error(control: widgets.Widget, message: str, roots: Iterable[widgets.Widget]) -> None:
    """Display `message` below `control`, and open the accordion that contains it. An empty message clears it."""
    field = _get_input(control)
    field.description = _INLINE_ERROR.sub("", field.description) + (message and f"<em>{escape_text(message)}</em>")
    set_class(field, "el-invalid", bool(message))
    for widget in iterate_widgets(roots):
        if message and isinstance(widget, widgets.Accordion) and control in iterate_widgets([widget]):
            widget.selected_index = 0


def _get_input(control: widgets.Widget) -> Any:
    return control.menu if isinstance(control, FilePicker) else control
