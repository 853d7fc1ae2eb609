"""The application: a header, and the panels, which are constructed on first selection."""

import threading
from typing import Any, cast

import ipywidgets as widgets

import entropy_dashboard
from entropy_core.streams import run_to_end
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.panels.integration import IntegrationPanel
from entropy_dashboard.tasks.problems import UserProblem
from entropy_dashboard.tasks.runs import create_pending_run, run_preview_task
from entropy_dashboard.widgets.controls import add_classes, create_box, create_html, set_visible

_PANEL_CLASS_NAMES = {
    "Integration": "IntegrationPanel",
    "Tuning": "TuningPanel",
    "Analysis": "AnalysisPanel",
    "Family": "FamilyPanel",
    "Polymers": "PolymerPanel",
    "Comparison": "ComparisonPanel",
    "Your samples": "SamplesPanel",
}
_HEADER_HTML = "<h1>Entropy Lab</h1><p>How many sequences, or shapes, does a model really allow?</p>"


class App(widgets.Box):
    """The complete dashboard, with one tab per panel. Display it as the last expression of a notebook cell."""

    def __init__(self) -> None:
        self.panels: dict[str, Panel] = {}
        self.tabs = add_classes(widgets.ToggleButtons(options=list(_PANEL_CLASS_NAMES)), "el-tabs")
        self._header = create_box("el-header", create_html("el-brand", _HEADER_HTML), self.tabs)
        super().__init__()
        add_classes(self, "el-app")
        self._show_selected_panel()
        self.tabs.observe(self.panels["Integration"].wrap_callback(self._show_selected_panel), "value")
        # Import numba and solve the default model while the browser loads the page.
        request = cast(IntegrationPanel, self.panels["Integration"]).form.build_request()
        preview_task = run_preview_task(create_pending_run(request))
        threading.Thread(target=run_to_end, args=[preview_task], daemon=True).start()

    def _integrate_model(self, model: Any, alignment: Any) -> None:
        problem = UserProblem(model, alignment=alignment)
        cast(IntegrationPanel, self.panels["Integration"]).form.set_given_problem(problem)
        self.tabs.value = "Integration"

    def _show_selected_panel(self) -> None:
        name = self.tabs.value
        if name not in self.panels:
            options: dict[str, Any] = {"on_send": self._integrate_model} if name == "Family" else {}
            if name in ("Tuning", "Analysis"):
                options["form"] = cast(IntegrationPanel, self.panels["Integration"]).form
            panel = getattr(entropy_dashboard, _PANEL_CLASS_NAMES[name])(**options)
            if self.panels:
                widgets.link((self.panels["Integration"].unit, "value"), (panel.unit, "value"))
            self.panels[name] = add_classes(panel, f"el-view-{name.split()[0]}")
            self.children = [self._header, *self.panels.values()]
        for title, panel in self.panels.items():
            set_visible(panel, title == name)
