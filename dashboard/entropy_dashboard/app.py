"""The application: a header with the tabs of each story, and the panels, which are constructed on first selection."""

import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import ipywidgets as widgets

import entropy_dashboard
from entropy_core.streams import run_to_end
from entropy_dashboard.cards.elements import escape_text
from entropy_dashboard.glossary import TERMS
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.integration import IntegrationPanel
from entropy_dashboard.tasks.runs import create_pending_run, run_preview_task
from entropy_dashboard.widgets.controls import add_classes, create_box, create_html, set_class, set_visible

_STORIES = {
    "A sequence model": {
        "Family": "FamilyPanel",
        "Integration": "IntegrationPanel",
        "Tuning": "TuningPanel",
        "Analysis": "AnalysisPanel",
    },
    "A lattice polymer": {"Polymers": "PolymerPanel", "Comparison": "ComparisonPanel"},
    "Your own data": {"Your samples": "SamplesPanel"},
}
"""The panel class of each tab. The tabs of one story share their subject, which is a model or a polymer."""
_STORY_BY_VIEW = {view: story for story, views in _STORIES.items() for view in views}
_BRAND_HTML = "<h1>Entropy Lab</h1><p>How many sequences, or shapes, does a model really allow?</p>"


class App(widgets.Box):
    """The complete dashboard, with one tab per panel. Display it as the last expression of a notebook cell."""

    def __init__(self) -> None:
        super().__init__()
        self.panels: dict[str, Panel] = {}
        self._subjects: dict[str, dict[str, Any]] = {story: {} for story in _STORIES}
        self._selected_name, self._entry_subject = "", cast(dict[str, Any], {})
        self.tabs = {name: add_classes(widgets.Button(description=name), "el-tab") for name in _STORY_BY_VIEW}
        stories = [
            create_box("el-story", create_html("el-story-name", story), *(self.tabs[name] for name in views))
            for story, views in _STORIES.items()
        ]
        brand, glossary = create_html("el-brand", _BRAND_HTML), create_html("el-glossary", _render_glossary())
        self._header = create_box("el-header", brand, create_box("el-tabs", *stories), glossary)
        add_classes(self, "el-app")
        self.select_view("Integration")
        for name, tab in self.tabs.items():
            tab.on_click(partial(self._on_tab_clicked, name))
        # Import numba and solve the default model while the browser loads the page.
        preview_task = run_preview_task(create_pending_run(self._integration.form.build_request()))
        threading.Thread(target=run_to_end, args=[preview_task], daemon=True).start()

    def select_view(self, name: str) -> None:
        """Display the panel `name`, with the subject that was last chosen in its story."""
        if (previous := self.panels.get(self._selected_name)) and (
            subject := previous.get_subject()
        ) != self._entry_subject:
            self._subjects[_STORY_BY_VIEW[self._selected_name]] |= subject
        panel = self.panels.get(name) or self._create_panel(name)
        subject = self._subjects[_STORY_BY_VIEW[name]]
        if subject and not subject.items() <= panel.get_subject().items():
            panel.adopt_subject(subject)
        self._selected_name, self._entry_subject = name, panel.get_subject()
        self.children = [self._header, *self.panels.values()]
        for title, other in self.panels.items():
            set_visible(other, title == name)
            set_class(self.tabs[title], "el-current", title == name)

    @property
    def _integration(self) -> IntegrationPanel:
        return cast(IntegrationPanel, self.panels["Integration"])

    def _on_tab_clicked(self, name: str, _: widgets.Button) -> None:
        self.panels[self._selected_name].wrap_callback(partial(self.select_view, name))()

    def _create_panel(self, name: str) -> Panel:
        callbacks: dict[str, Any] = {
            "Family": {"on_send": self._send_model},
            "Tuning": {"on_apply": self._apply_settings},
        }
        panel = getattr(entropy_dashboard, _STORIES[_STORY_BY_VIEW[name]][name])(**callbacks.get(name, {}))
        if self.panels:
            widgets.link((self._integration.unit, "value"), (panel.unit, "value"))
        panel.observe(lambda change: set_class(self.tabs[name], "el-busy", change.new == "running"), "state")
        self.panels[name] = add_classes(panel, f"el-view-{name.split()[0]}")
        return panel

    def _send_model(self, name: str) -> None:
        self._entry_subject = {}  # so that the fitted model counts as newly chosen
        self.select_view(name)

    def _apply_settings(self, values: Mapping[str, Any]) -> None:
        self.select_view("Integration")
        self._integration.adopt_settings(values)


def _render_glossary() -> str:
    terms = sorted(TERMS.values(), key=lambda term: term.label.casefold())
    entries = "".join(f"<p><b>{escape_text(term.label)}.</b> {escape_text(term.text)}</p>" for term in terms)
    return (
        '<button popovertarget="el-glossary">Glossary</button>'
        f'<section id="el-glossary" popover tabindex="0"><h2>Glossary</h2><div>{entries}</div></section>'
    )
