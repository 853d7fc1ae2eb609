"""The family panel: from an alignment to an interval for its entropy, a fitted model and new sequences."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from entropy_core.families.settings import FitSettings
from entropy_core.io.results.storage import format_result
from entropy_core.plotting.family import (
    plot_correlations,
    plot_cross_entropy_history,
    plot_learning_curve,
    plot_pearson_history,
)
from entropy_core.plotting.style import Figure
from entropy_core.progress import Working
from entropy_dashboard.cards.elements import render_snippet_card
from entropy_dashboard.cards.family import (
    FAMILY_LABEL,
    render_bound_answer,
    render_family_checks,
    render_family_facts,
    render_model_answer,
)
from entropy_dashboard.panels.base import Panel
from entropy_dashboard.tasks.family import (
    GENERATED_SIZES,
    MODEL_FILE_NAME,
    SAMPLES_FILE_NAME,
    FamilyRequest,
    FamilyView,
    run_family_task,
)
from entropy_dashboard.tasks.problems import UserProblem
from entropy_dashboard.widgets.controls import (
    create_accordion,
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    create_text_input,
    observe_values,
    set_visible,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.numbers import NumberInput
from entropy_dashboard.widgets.plot import PlotWidget

if TYPE_CHECKING:
    from entropy_core import FamilyBound, FamilyEntropyResult, FitResult

_INTRODUCTION = (
    "A model learns from most rows of the alignment. How well it predicts the others is an upper bound on the family's "
    "entropy, and the learning curve tells whether more rows would lower it."
)
_DEFAULT_OPTIONS = {"alphabet": None, "weights": None, **asdict(FitSettings())}
_KEEP_LABELS = {False: "left out", True: "kept"}


class FamilyPanel(Panel):
    """Bound a family's entropy, fit a Potts model to its alignment, and draw sequences from that model.

    Parameters
    ----------
    alignment
        A path, an `Alignment` or aligned strings. By default, a generated alignment whose entropy is known.
    on_send
        Called with "Integration" or "Analysis" when that “Send to” button is pressed. Without it there are no such
        buttons.

    Attributes
    ----------
    result : FamilyEntropyResult, FamilyBound or None
        The displayed entropy. It is a `FamilyBound` if no model was asked for.
    fit : FitResult or None
        The displayed fit, with its `model`.
    """

    question = "How many sequences does the family behind an alignment really have?"

    def __init__(self, alignment: Any = None, on_send: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self._initial_alignment = Path(alignment) if isinstance(alignment, str) else alignment
        self._on_send, self._is_fitting_example, self._is_model_chosen = on_send, False, False
        self._problem: UserProblem | None = None
        self._create_controls()
        self.plots = {name: PlotWidget(name, figure) for name, figure in self._build_figures().items()}
        self._facts, self._checks = create_html("el-card el-family-facts"), create_html("el-card el-checks")
        self._result_download = DownloadButton(
            "entropy.json", lambda: format_result(self.result) if self.result else None
        )
        self._model_download = DownloadButton(MODEL_FILE_NAME, lambda: self.view.model_file)
        self._samples_download = DownloadButton(SAMPLES_FILE_NAME, lambda: self.view.samples.format_fasta())
        self.send_buttons = {
            name: self._create_button(f"Send to {name}", partial(self._send_model, name), "el-action")
            for name in ("Integration", "Analysis") * bool(on_send)
        }
        controls, plots = self.controls, self.plots
        advanced = [control for name, control in controls.items() if name != "reweighting"]
        self._set_layout(
            [
                *(self.file, self.generated_size, self.bound_only, controls["reweighting"], self.target),
                *(self.sample_count, create_accordion("More settings", self.weights, *advanced)),
                create_box("el-tools", self._result_download, self._model_download, self._samples_download),
            ],
            [
                create_box("el-row el-grow", plots["learning_curve"], self._facts),
                create_box("el-row el-grow", plots["cross_entropy"], plots["correlations"]),
            ],
            [self._checks, create_box("el-grid", plots["pearson"])],
            "what was left out, checks and code",
            actions=list(self.send_buttons.values()),
        )
        self.file.observe(self._reset_file_controls, "value")
        observe_values([self.file], self.wrap_callback(self._stop_example))

    def _create_controls(self) -> None:
        empty_label = "A generated RNA family" if self._initial_alignment is None else "From Python"
        self.file = FilePicker("family_alignment", self.show_error, empty_label)
        self.generated_size = create_dropdown("generated_size", {size: f"{size:,}" for size in GENERATED_SIZES})
        self.bound_only = create_dropdown("bound_only", {False: "bound and model", True: "the bound only"}, "el-broad")
        self.target = create_number_input("pearson_target", None, float, "auto")
        self.sample_count = create_number_input("sample_count", 1000, int)
        self.weights = FilePicker("weights", self.show_error)
        self.controls = {
            "reweighting": create_dropdown("reweighting", {True: "from the data", False: "every row once"}, "el-broad"),
            "clustering_seqid": create_number_input("clustering_seqid", None, float, "auto"),
            **{name: create_dropdown(name, _KEEP_LABELS) for name in ("keep_gap_columns", "keep_fragments")},
            "alphabet": create_text_input("alphabet", "auto"),
            "time_limit": create_number_input("fit_time_limit", FitSettings.time_limit, float),
            "seed": create_number_input("seed", FitSettings.seed, int),
        }

    @property
    def result(self) -> "FamilyEntropyResult | FamilyBound | None":
        return self.view and (self.view.bound if self.view.request.is_bound_only else self.view.entropy)

    @property
    def fit(self) -> "FitResult | None":
        return self.view and self.view.fit

    def get_subject(self) -> dict[str, Any]:
        """Return the fitted model, unless it is only the example that started by itself."""
        if not (self._is_model_chosen and (fit := self.fit)):
            return {}
        if self._problem is None or self._problem.model is not fit.model:
            title = f"{'Fit' if fit.converged else 'Unconverged fit'} of {self.view.request.label}"
            target = {"target": fit.alignment[0], "target_label": "The alignment's first row"}
            self._problem = UserProblem(fit.model, alignment=fit.alignment, name=title, **target)
        return {"model": self._problem, "temperature": 1.0, "target_file": None, "pasted_target": ""}

    def _send_model(self, view_name: str) -> None:
        assert self._on_send
        self._is_model_chosen = True
        self._on_send(view_name)

    def _on_page_ready(self) -> None:
        self.run()

    def _on_run_clicked(self) -> None:
        self._is_model_chosen = True
        super()._on_run_clicked()

    def _reset_file_controls(self, change: Any) -> None:
        """Clear the choices under “More settings” that describe the previous file."""
        if change.old is not None and not change.old.is_dir():
            self.weights.select_path(None)
            self.controls["alphabet"].value = ""
            for name in ("clustering_seqid", "keep_gap_columns", "keep_fragments"):
                self.controls[name].value = _DEFAULT_OPTIONS[name]

    def _stop_example(self) -> None:
        if self.file.value is not None and self._is_fitting_example:
            self.stop_task()  # Run is disabled until the task ends

    def _describe_view(self) -> str:
        request = self.view.request
        parts = [request.label, request.target and f"{self.target.label_text}: {request.target:g}"]
        parts.append(request.weights_label and f"{self.weights.label_text}: {request.weights_label}")
        for name, control in self.controls.items():
            if name in request.options:
                labels = {value: label for label, value in getattr(control, "options", ())}
                parts.append(f"{control.label_text}: {labels.get(request.options[name], request.options[name])}")
        return " · ".join(filter(None, parts))

    def _create_task(self) -> Working[None]:
        source = self.file.get_validated_path() or self._initial_alignment
        size, self._is_fitting_example = self.generated_size.value, source is None
        default_label = f"{size:,} generated sequences" if source is None else "an alignment from Python"
        label = self.file.label or (str(source) if isinstance(source, Path) else default_label)
        values = {
            name: control.read_number() if isinstance(control, NumberInput) else control.value
            for name, control in self.controls.items()
        }
        values |= {"alphabet": values["alphabet"].strip() or None, "weights": self.weights.get_validated_path()}
        options = {name: value for name, value in values.items() if value != _DEFAULT_OPTIONS[name]}
        is_bound_only = self.bound_only.value
        target, count = (None, 0) if is_bound_only else (self.target.read_number(), self.sample_count.read_number())
        return run_family_task(
            FamilyRequest(source, label, size, is_bound_only, target, count, options, self.weights.label)
        )

    def _build_figures(self) -> dict[str, Figure]:
        view, fit, unit = self.view, self.fit, self.unit.value
        snapshot = view and view.snapshot
        history = snapshot.history if snapshot else ()
        return {
            "learning_curve": plot_learning_curve(view and view.bound, view and view.exact_entropy, unit),
            "cross_entropy": plot_cross_entropy_history(history, fit.step_count if fit else None, unit),
            "correlations": plot_correlations(snapshot and snapshot.correlations, fit.pearson if fit else None),
            "pearson": plot_pearson_history(history, view and view.request.target),
        }

    def _render_view(self) -> None:
        view: FamilyView | None = self.view
        wording, fit = self.wording, self.fit
        set_visible(self.generated_size, self.file.value is None and self._initial_alignment is None)
        self.target.disabled = self.sample_count.disabled = self.bound_only.value
        for name, figure in self._build_figures().items():
            self.plots[name].set_figure(figure)
        if view and view.bound:
            self._answer.value = render_bound_answer(view.bound, view.exact_entropy, wording)
        elif view and view.entropy:
            self._answer.value = render_model_answer(view, wording)
        else:
            self._answer.value = self._render_pending_answer(FAMILY_LABEL, _INTRODUCTION)
        self._facts.value, self._checks.value = render_family_facts(view, wording), render_family_checks(view, wording)
        self.snippet.value = render_snippet_card(view.request.snippet if view else None)
        self._result_download.disabled = self.result is None
        self._model_download.disabled = not (view and view.model_file)
        self._model_download.mark_as_failed(bool(fit and not fit.converged))
        self._samples_download.disabled = not (view and view.samples and view.samples.converged)
        for button in self.send_buttons.values():
            button.disabled = fit is None
