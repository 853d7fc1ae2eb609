"""The labelled controls of a panel: their values, which of them changed, and which one caused an error."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import ipywidgets as widgets

from entropy_dashboard.cards import escape_text
from entropy_dashboard.widgets.controls import has_class
from entropy_dashboard.widgets.file_picker import FilePicker

ControlValues: TypeAlias = Mapping[widgets.Widget, Any]
_INLINE_ERROR = re.compile("<em>.*</em>", re.DOTALL)
_FLAG = re.compile(r"(?<![\w/.-])--([a-z][a-z_-]*)")


def iterate_widgets(roots: Iterable[widgets.Widget]) -> Iterator[widgets.Widget]:
    """Yield `roots` and their descendants. A `FilePicker` is a leaf."""
    for widget in roots:
        yield widget
        if isinstance(widget, widgets.Box) and not isinstance(widget, FilePicker):
            yield from iterate_widgets(widget.children)


def find_controls(roots: Iterable[widgets.Widget]) -> list[widgets.Widget]:
    return [item for item in iterate_widgets(roots) if isinstance(item, FilePicker) or has_class(item, "el-control")]


def get_label(control: widgets.Widget) -> str:
    match = re.search("<b>(.*?)</b>", _get_input(control).description)
    return html.unescape(match[1]) if match else ""


def describe_changes(values: ControlValues) -> list[str]:
    """Describe each control whose value is no longer the one in `values`."""
    return [
        f"{get_label(control)} {value:g} → {control.value:g}"
        if isinstance(control, widgets.IntText | widgets.FloatText)
        else get_label(control)
        for control, value in values.items()
        if control.value != value
    ]


def replace_flags(message: str, roots: Iterable[widgets.Widget]) -> str:
    """Replace each command-line flag in `message`, such as --state-column, by the label of its control."""
    labels = {_normalize_name(label): label for label in map(get_label, find_controls(roots))}
    return _FLAG.sub(lambda m: f"“{labels[key]}”" if (key := _normalize_name(m[1])) in labels else m[0], message)


def find_cause(message: str, roots: Iterable[widgets.Widget]) -> widgets.Widget | None:
    """Return the visible control whose file, or else whose label, occurs first in `message`."""
    roots = list(roots)
    hidden = find_controls(item for item in iterate_widgets(roots) if has_class(item, "el-hidden"))
    matches = []
    for control in (control for control in find_controls(roots) if control not in hidden):
        if isinstance(control, FilePicker) and control.value and control.value.name in message:
            matches.append(((0, message.index(control.value.name)), control))
        elif (label := get_label(control)) and (
            match := re.search(rf"(?<!\w){re.escape(label)}(?!\w)", message, re.IGNORECASE if len(label) > 1 else 0)
        ):
            matches.append(((1, match.start()), control))
    return min(matches, key=lambda match: match[0])[1] if matches else None


def set_inline_error(control: widgets.Widget, message: str, roots: Iterable[widgets.Widget]) -> None:
    """Display `message` below `control`, and open the accordion that contains it. An empty message clears it."""
    field = _get_input(control)
    field.description = _INLINE_ERROR.sub("", field.description) + (message and f"<em>{escape_text(message)}</em>")
    (field.add_class if message else field.remove_class)("el-invalid")
    for widget in iterate_widgets(roots):
        if message and isinstance(widget, widgets.Accordion) and control in iterate_widgets([widget]):
            widget.selected_index = 0


def _get_input(control: widgets.Widget) -> Any:
    return control.menu if isinstance(control, FilePicker) else control


def _normalize_name(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())
