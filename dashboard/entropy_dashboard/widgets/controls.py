"""Factories for the controls of the glossary, and for the containers that page.css lays out."""

import re
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any, TypeVar

import ipywidgets as widgets

from entropy_dashboard.glossary import CONTROLS
from entropy_dashboard.widgets.numbers import NumberInput

WidgetT = TypeVar("WidgetT", bound=widgets.DOMWidget)


def add_classes(widget: WidgetT, classes: str) -> WidgetT:
    for name in classes.split():
        widget.add_class(name)
    return widget


def set_class(widget: widgets.DOMWidget, name: str, is_present: bool) -> None:
    (widget.add_class if is_present else widget.remove_class)(name)


def has_class(widget: widgets.DOMWidget, name: str) -> bool:
    return name in widget._dom_classes


def create_box(classes: str, *children: widgets.Widget) -> widgets.Box:
    return add_classes(widgets.Box(children), classes)


def create_html(classes: str, value: str = "") -> widgets.HTML:
    return add_classes(widgets.HTML(value), classes)


def create_accordion(title: str, *children: widgets.Widget) -> widgets.Accordion:
    return add_classes(widgets.Accordion([create_box("el-column", *children)], titles=[title]), "el-accordion")


def set_visible(widget: widgets.DOMWidget, visible: bool) -> None:
    set_class(widget, "el-hidden", not visible)


def create_control(widget_class: type[WidgetT], key: str, classes: str = "", **options: Any) -> WidgetT:
    """Create the control that the glossary describes under `key`.

    Its `label_text` and `parameters` let messages name it, and errors appear below it.
    """
    entry = CONTROLS[key]
    keyword = f" <code>{key}</code>" * entry.keyword
    # ipywidgets removes all classes and most tags here, so page.css and help.js select these parts by position.
    name = f"<span><b>{escape(entry.label)}</b>{keyword}</span>"
    description = f"{name}<i>{escape(entry.hint)}</i><span>{escape(entry.text)}</span>"
    control = widget_class(description=description, description_allow_html=True, **options)
    control.label_text, control.parameters = entry.label, tuple(entry.parameters or [key])
    return add_classes(control, f"el-control {classes}")


def set_hint(control: widgets.ValueWidget, hint: str) -> None:
    control.description = re.sub("<i>.*</i>", lambda _: f"<i>{escape(hint)}</i>", control.description)


def create_dropdown(key: str, labels: Mapping[Any, str], classes: str = "") -> widgets.Dropdown:
    return create_control(widgets.Dropdown, key, classes, options=[(label, value) for value, label in labels.items()])


def create_number_input(key: str, value: float | None, value_type: type, placeholder: str = "") -> NumberInput:
    """Create an input for an int or a float. With a `placeholder`, it may be left empty."""
    options = {"placeholder": placeholder} if placeholder else {}
    control = create_control(NumberInput, key, "el-number", value_type=value_type, **options)
    control.value = value
    return control


def create_text_input(key: str, placeholder: str, classes: str = "") -> widgets.Text:
    return create_control(widgets.Text, key, classes, placeholder=placeholder, continuous_update=False)


def observe_values(controls: Iterable[widgets.Widget], callback: Callable[[], object]) -> None:
    for control in controls:
        control.observe(lambda _: callback(), "value")
