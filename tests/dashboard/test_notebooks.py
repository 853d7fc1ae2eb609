"""Each notebook runs, its solutions pass their checks, its suggestions hold, and it exports to standalone HTML."""

import re

import nbformat
import pytest
from dashboard.browser_driver import ROOT, Tab, expect
from entropy_dashboard import check_answer, check_exercise
from entropy_dashboard.export import render_notebook
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

# Each step is appended as a cell. A pair repeats the cell that contains its first text, replaced by its second.
FOLLOW_UP_STEPS = {
    "1_thermodynamic_integration": [
        "assert abs(result.entropy - 20 * np.log(4)) < 4 * result.entropy_error and fast.converged",
        "assert abs(protein_entropy - chain.entropy()) < 4 * run.entropy_error",
        "panel.form.fill({'temperature': 1.5})\nassert (await panel.run()).entropy > protein_entropy",
        ("nsweeps = 20", "nsweeps = 2"),
        "assert not fast.converged",
        ("tolerance = 0.03", "tolerance = 0.01"),
        "assert abs(annealed.entropy - family.entropy()) < 4 * annealed.entropy_error <= 0.04",
    ],
    "2_fishes_and_birthdays": [
        "bias = table.query('samples == 1220').set_index('name').bias\n"
        "assert bias['NSB'] < -1.5 and abs(bias['Grouping, M = 4']) < 0.5 and survey.best",
        ("people = 100", "people = 20"),
        ("temperature, size = 1.0, 1220", "temperature, size = 3, 20000"),
        "assert abs(table.query('samples == 20000').set_index('name').bias['NSB']) < 0.6",
        ("draw_count = 3000", "draw_count = 100"),
        "assert not survey['nsb'].reliable and survey['nsb'].entropy < exact_entropy - 2",
    ],
    "3_tuning_your_own_model": [
        "assert tuning.points[0].problem and tuning.best and adaptive.best.value < 80 and z_score < 4",
        "assert not (await panel.run()).converged\npanel.form.fill({'nsteps': 100})",
        "assert (await panel.run()).converged",
        ('"nsteps", values=[2, 20, 80, 320, 1280]', '"nsweeps_zero", values=[50, 200, 800, 3200]'),
        "assert tuning.best",
    ],
    "4_from_an_alignment": [
        "assert abs(result.entropy / solved.entropy() - 1) < 0.03",
        "first, last = fit.history[0], fit.history[-1]\n"
        "assert last.training_cross_entropy - first.training_cross_entropy"
        " < last.validation_cross_entropy - first.validation_cross_entropy < 0",
        "lower, upper = small_fit.bound.family_entropy_interval\n"
        "assert lower is None and upper > 1.05 * solved.entropy() and small_fit.bound.fall_per_doubling > 0",
        "panel.target.value = '0.7'\nassert (await panel.run()).entropy > 1.03 * solved.entropy()",
    ],
}
TYPICAL_MISTAKES = {
    "free sites": ["np.log(4)", "40", "20 * np.log10(4)", "4**20"],
    "half identity": ["np.log(4)", "np.log(2)", "3", "-np.log(3)"],
    "protein entropy": ["area", "-(start + area)", "mean_energy + start + area", "mean_energy - start + area"],
    "Jarzynski": ["coarse.path.forward_work.mean()", "np.log(np.exp(coarse.path.forward_work).sum())"],
    "importance sampling": ["log_z - 8 * np.log(4)", "8 * np.log(4)", "log_z + np.log(100_000)"],
    "fish count": ["200 * 199 / 10", "200 / 10", "200 * 10 / 2"],
    "polymer entropy": ["np.log(weights.sum())", "np.log(density.sum())", "entropy / np.log(2)"],
    "long tail": ["np.log(1e6)", "0.5 * np.log(1e6)", "np.log(2e6)"],
    "error scaling": ["tuning.best.error", "tuning.best.error / 4", "tuning.best.error * 2"],
    "effort division": ["0.9", "0.5", "0.25"],
    "z-score": ["abs(result.entropy - annealed.entropy) / (result.entropy_error + annealed.entropy_error)"],
    "coupling reduction": ["-reduction", "result.entropy", "reduction / 0.693"],
    "divergence": ["7", "0", "-divergence", "cross_entropy", "divergence - small_fit.log_z", "divergence / 0.693"],
    "sample entropy": ["samples.energies.mean()", "samples.energies.mean() - result.log_z", "result.log_z"],
}
"""For each exercise, wrong answers in terms of the variables of its notebook and its solution."""
CHECK_CALL = re.compile(r'check_exercise\("(.+)", (\w+)((?:, \w+)*)\)')
"""A check cell holds only names, so it cannot show the answer."""


def insert_solutions(cells):
    """After each solution, run its code, and then the check that precedes it on that and on each typical mistake."""
    for index, cell in enumerate(cells):
        yield cell
        if "solution" in cell.metadata.get("tags", ()):
            yield new_code_cell(re.search("```python\n(.*)```", cell.source, re.DOTALL)[1])
            name, variable, inputs = CHECK_CALL.fullmatch(cells[index - 1].source).groups()
            for answer in (variable, *TYPICAL_MISTAKES[name]):
                yield new_code_cell(f"check_exercise({name!r}, {answer}{inputs})")


def create_follow_up_cell(step, cells):
    if isinstance(step, str):
        return new_code_cell(step)
    (source,) = (cell.source for cell in cells if cell.cell_type == "code" and step[0] in cell.source)
    return new_code_cell(source.replace(*step))


def test_notebooks_are_stored_without_outputs():
    notebook_paths = sorted((ROOT / "notebooks").glob("*.ipynb"))
    assert {path.stem for path in notebook_paths} >= set(FOLLOW_UP_STEPS)
    for path in [*notebook_paths, ROOT / "dashboard" / "app.ipynb"]:
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


def test_a_wrong_answer_gets_the_hint(capsys):
    for answer in (2.0, float("nan"), "1"):
        check_answer(answer, 1.0, 0.1, "A hint.")
    printed = capsys.readouterr().out
    assert (printed.count("✗"), printed.count("A hint.")) == (3, 2)
    check_exercise("fish count", 3980)
    assert capsys.readouterr().out == "✗ 3980 is not correct. Count each pair of catches once.\n"


@pytest.mark.parametrize("name", FOLLOW_UP_STEPS)
def test_a_notebook_runs_and_exports(name, browser, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    cells = notebook.cells
    notebook.cells = [*insert_solutions(cells), *(create_follow_up_cell(step, cells) for step in FOLLOW_UP_STEPS[name])]
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert any("application/vnd.jupyter.widget-view+json" in output.get("data", ()) for output in outputs)
    printed = "".join(output.get("text", "") for output in outputs)
    exercise_count = sum("solution" in cell.metadata.get("tags", ()) for cell in cells)
    assert printed.count("Not answered yet") == printed.count("✓ Correct") == exercise_count >= 3
    assert (
        printed.count("is not correct")
        == sum("check_exercise('" in cell.source for cell in notebook.cells) - exercise_count
    )

    figure_count = sum("application/vnd.plotly.v1+json" in output.get("data", ()) for output in outputs)
    (path := tmp_path / "export.html").write_text(render_notebook(notebook, name), encoding="utf-8")
    tab = Tab(browser, path.as_uri())
    expect(tab.page.locator(".js-plotly-plot .cartesianlayer")).to_have_count(figure_count)
    assert figure_count >= 2
    assert tab.page.locator("math").count() > 5
    assert "$" not in tab.page.inner_text("body")
    assert (tab.errors, tab.external_requests) == ([], [path.as_uri()])
    tab.context.close()
