"""Factories for labelled ipywidgets controls, and for the containers that page.css lays out."""

import re
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any, TypeVar

import ipywidgets as widgets

from entropy_core.errors import create_parameter_error
from entropy_core.io.files import format_excerpt

WidgetT = TypeVar("WidgetT", bound=widgets.DOMWidget)


def add_classes(widget: WidgetT, classes: str) -> WidgetT:
    for name in classes.split():
        widget.add_class(name)
    return widget


def has_class(widget: widgets.DOMWidget, name: str) -> bool:
    return name in widget._dom_classes


def create_box(classes: str, *children: widgets.Widget) -> widgets.Box:
    return add_classes(widgets.Box(children), classes)


def create_html(classes: str, value: str = "") -> widgets.HTML:
    return add_classes(widgets.HTML(value), classes)


def create_accordion(title: str, *children: widgets.Widget) -> widgets.Accordion:
    return add_classes(widgets.Accordion([create_box("el-column", *children)], titles=[title]), "el-accordion")


def set_visible(widget: widgets.DOMWidget, visible: bool) -> None:
    (widget.remove_class if visible else widget.add_class)("el-hidden")


def create_control(
    widget_class: type[WidgetT], name: str, help_text: str, classes: str = "", **options: Any
) -> WidgetT:
    description = f"<b>{escape(name)}</b><i>{escape(help_text)}</i>"
    return add_classes(
        widget_class(description=description, description_allow_html=True, tooltip=help_text, **options),
        f"el-control {classes}",
    )


def bind_parameters(controls: Mapping[str, widgets.Widget]) -> None:
    """Declare the control that sets each keyword, so that messages name its label and errors appear below it."""
    for parameter, control in controls.items():
        control.parameters = (*get_parameters(control), parameter)


def get_parameters(control: widgets.Widget) -> tuple[str, ...]:
    return getattr(control, "parameters", ())


def set_help_text(control: widgets.ValueWidget, help_text: str) -> None:
    control.description = re.sub("<i>.*</i>", lambda _: f"<i>{escape(help_text)}</i>", control.description)


def create_dropdown(name: str, help_text: str, labels: Mapping[Any, str], classes: str = "") -> widgets.Dropdown:
    options = [(label, value) for value, label in labels.items()]
    return create_control(widgets.Dropdown, name, help_text, classes, options=options)


def create_number_input(name: str, help_text: str, value: float, value_type: type) -> widgets.ValueWidget:
    """Create an unbounded input: a bound would silently clamp a value that the core rejects with a message."""
    return create_control(widgets.IntText if value_type is int else widgets.FloatText, name, help_text, value=value)


def create_text_input(name: str, help_text: str, placeholder: str) -> widgets.Text:
    return create_control(widgets.Text, name, help_text, placeholder=placeholder, continuous_update=False)


def parse_optional_number(name: str, field: widgets.Text, value_type: type[int] | type[float]) -> Any:
    """Parse `field` as `value_type`. Return None if it is empty or equals its placeholder."""
    if not (text := field.value.strip()) or text == field.placeholder:
        return None
    try:
        return value_type(text)
    except ValueError:
        expected = "an integer" if value_type is int else "a number"
        raise create_parameter_error(name, f"must be {expected}, or left empty, not {format_excerpt(text)}.") from None


def observe_values(controls: Iterable[widgets.Widget], callback: Callable[[], object]) -> None:
    for control in controls:
        control.observe(lambda _: callback(), "value")
