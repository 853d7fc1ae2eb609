"""The family panel: from an alignment to a fitted model, its entropy and new sequences."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entropy_core.families.settings import FitSettings
from entropy_core.formatting import render_text
from entropy_core.plotting.family import plot_correlations, plot_cross_entropy_history, plot_pearson_history
from entropy_core.progress import Working
from entropy_core.units import PER_NAT, format_estimate
from entropy_dashboard.cards import (
    escape_text,
    format_effective_count,
    render_definition_list,
    render_element,
    render_heading,
    render_note,
    render_snippet_card,
    render_table,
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
from entropy_dashboard.widgets.controls import (
    bind_parameters,
    create_accordion,
    create_box,
    create_dropdown,
    create_html,
    create_number_input,
    create_text_input,
    parse_optional_number,
    set_visible,
)
from entropy_dashboard.widgets.download import DownloadButton
from entropy_dashboard.widgets.file_picker import FilePicker
from entropy_dashboard.widgets.plot import PlotWidget

if TYPE_CHECKING:
    from entropy_core import FamilyEntropyResult, FitResult, PottsModel

_EXPLANATION = "A Potts model learns the alignment's correlations until held-out sequences stop becoming more likely."
_FIT_DEFAULTS = {"alphabet": None, "reweighting": True, "time_limit": FitSettings.time_limit, "seed": FitSettings.seed}


class FamilyPanel(Panel):
    """Fit a Potts model to an alignment, estimate its entropy, and draw sequences from it.

    Parameters
    ----------
    alignment
        A path, an `Alignment` or aligned strings. By default, a generated alignment whose entropy is known.
    on_send
        Called with the fitted model and the alignment's rows when “Send to Integration” is pressed. Without it there is
        no such button.

    Attributes
    ----------
    result : FamilyEntropyResult or None
        The displayed entropy.
    fit : FitResult or None
        The displayed fit, with its `model`.
    """

    def __init__(
        self, alignment: Any = None, on_send: "Callable[[PottsModel, np.ndarray], None] | None" = None
    ) -> None:
        super().__init__()
        self._initial_alignment = Path(alignment) if isinstance(alignment, str) else alignment
        self._is_fitting_example = False
        empty_label = "A generated RNA family" if alignment is None else "From Python"
        self.file = FilePicker("Alignment", "FASTA, A2M, A3M, Stockholm or Clustal.", self.show_error, empty_label)
        sizes = {size: f"{size:,}" for size in GENERATED_SIZES}
        self.generated_size = create_dropdown("Sequences", "Generated ones. Too few overfit.", sizes)
        self.target = create_text_input("target", "A Pearson correlation to stop at, like 0.95.", "auto")
        self.sample_count = create_number_input("Samples", "New sequences to draw from the model.", 1000, int)
        self.controls = {
            "alphabet": create_text_input("Alphabet", "protein, rna, dna, or the letters.", "auto"),
            "reweighting": create_dropdown("Reweighting", "Of rows above 80% identity.", {True: "on", False: "off"}),
            "time_limit": create_number_input("time_limit", "Seconds for the fit.", FitSettings.time_limit, float),
            "seed": create_number_input("seed", "The same seed gives the same model.", FitSettings.seed, int),
        }
        bind_parameters(
            {**self.controls, "alignment": self.file, "target": self.target, "sample_count": self.sample_count}
        )
        self.plots = {name: PlotWidget(name, figure) for name, figure in self._build_figures().items()}
        self._card, self._checks = create_html("el-result"), create_html("el-card")
        self._model_download = DownloadButton(MODEL_FILE_NAME, lambda: self.view.model_file)
        self._samples_download = DownloadButton(SAMPLES_FILE_NAME, lambda: self.view.samples.format_fasta())
        self.send_button = self._create_button(
            "Send to Integration", lambda: on_send and on_send(self.view.fit.model, self.view.fit.alignment)
        )
        set_visible(self.send_button, on_send is not None)
        self.explanation.value = escape_text(_EXPLANATION)
        result_card = create_box("el-card el-result-card el-even", self._card)
        self._set_layout(
            [
                *(self.file, self.generated_size, self.target, self.sample_count),
                create_accordion("More settings", *self.controls.values()),
                create_box("el-tools", self._model_download, self._samples_download, self.send_button),
            ],
            [
                create_box("el-row el-grow", result_card, self.plots["correlations"]),
                create_box("el-row el-grow", self.plots["pearson"], self.plots["cross_entropy"]),
            ],
            [self._checks, self.snippet],
            "checks and code",
        )
        self.file.observe(self.wrap_callback(self._on_file_changed), "value")
        self._on_file_changed()

    @property
    def result(self) -> "FamilyEntropyResult | None":
        return self.view and self.view.entropy

    @property
    def fit(self) -> "FitResult | None":
        return self.view and self.view.fit

    def _on_file_changed(self) -> None:
        set_visible(self.generated_size, self.file.value is None and self._initial_alignment is None)
        if self.file.value is not None and self._is_fitting_example:
            self.stop_task()  # Run is disabled until the task ends

    def _describe_view(self) -> str:
        request = self.view.request
        stopping_rule = f"to Pearson {request.target:g}" if request.target else "held-out stopping"
        return " · ".join([request.label, stopping_rule, *(f"{key} {value}" for key, value in request.options.items())])

    def _create_task(self) -> Working[None]:
        source = self.file.get_validated_path() or self._initial_alignment
        size, self._is_fitting_example = self.generated_size.value, source is None
        default_label = f"{size:,} generated sequences" if source is None else "Alignment from Python"
        label = self.file.label or (str(source) if isinstance(source, Path) else default_label)
        values = {name: control.value for name, control in self.controls.items()}
        values["alphabet"] = values["alphabet"].strip() or None
        options = {name: value for name, value in values.items() if value != _FIT_DEFAULTS[name]}
        target = parse_optional_number("target", self.target, float)
        return run_family_task(FamilyRequest(source, label, size, target, self.sample_count.value, options))

    def _build_figures(self) -> dict[str, Any]:
        snapshot, fit = self.view and self.view.snapshot, self.fit
        history = snapshot.history if snapshot else ()
        return {
            "correlations": plot_correlations(snapshot and snapshot.correlations, fit.pearson if fit else None),
            "pearson": plot_pearson_history(history, self.view and self.view.request.target),
            "cross_entropy": plot_cross_entropy_history(history, fit.step_count if fit else None, self.unit.value),
        }

    def _render_view(self) -> None:
        view: FamilyView | None = self.view
        for name, figure in self._build_figures().items():
            self.plots[name].set_figure(figure)
        status = ("Estimating the entropy…" if self.fit else "Fitting…") if self._is_running else "No estimate"
        self._card.value = _render_result_card(view, self.unit.value, status)
        self._checks.value = _render_checks(view, self.unit.value) if view else ""
        self.snippet.value = render_snippet_card(view.snippet if view else None)
        self._model_download.disabled = not (view and view.model_file)
        self._samples_download.disabled = not (view and view.samples and view.samples.converged)
        self.send_button.disabled = self.fit is None


def _render_result_card(view: FamilyView | None, unit: str, status: str) -> str:
    answer = render_element("p", "el-answer el-pending", status)
    if view is None:
        return answer
    result, remarks = view.entropy, []
    if result and result.converged:
        answer = render_element("p", "el-answer", f"S = {format_estimate(result.entropy, result.entropy_error, unit)}")
        remarks = list(filter(None, [result.small_alignment_warning]))
    elif result:
        answer = render_element("p", "el-answer el-failed", "Not converged: no answer")
        remarks = [result.verdict]
    if view.samples and not view.samples.converged:
        remarks.append(view.samples.verdict)
    return "".join(
        [
            render_heading(view.request.label),
            answer,
            *(render_element("p", "el-decision", render_text(remark, unit)) for remark in remarks),
            render_definition_list(_list_details(view, unit)),
            render_note(
                "S is that of the fitted model. Its error leaves out the dependence on the fit." * bool(result)
            ),
        ]
    )


def _list_details(view: FamilyView, unit: str) -> list[tuple[str, str]]:
    fit, result, details = view.fit, view.entropy, []
    if view.exact_entropy is not None:
        text = f"{view.exact_entropy * PER_NAT[unit]:.2f} {unit}"
        if result and result.converged:
            text += f" (S differs by {result.entropy / view.exact_entropy - 1:+.1%})"
        details.append(("True entropy", text))
    if fit:
        if math.isfinite(fit.validation_cross_entropy):
            estimate = format_estimate(fit.validation_cross_entropy, fit.validation_cross_entropy_error, unit)
            details.append(("Held-out cross-entropy", f"{estimate} (≥ true entropy)"))
        details += [
            ("Independent sites", f"{fit.profile_entropy * PER_NAT[unit]:.2f} {unit}"),
            ("M_eff", f"{fit.effective_sequence_count:,.0f} of {fit.sequence_count:,} rows, {fit.model.length} sites"),
        ]
    if result and result.converged:
        details.append(("Effective sequences", format_effective_count(result.entropy)))
    return details


def _render_checks(view: FamilyView, unit: str) -> str:
    if not (fit := view.fit):
        return ""
    checks = view.entropy.checks if view.entropy else fit.checks
    rows = [(check.name, "passed" if check.passed else "failed", render_text(check.finding, unit)) for check in checks]
    notes = [*fit.notes, *([view.samples.summary(unit)] if view.samples else [])]
    table = render_table(("Check", "Result", "Finding"), rows)
    return render_heading("Checks") + table + "".join(render_note(render_text(note, unit)) for note in notes)
