"""The analysis panel without a browser."""

import asyncio

import pytest
from dashboard.panel_driver import get_text, list_invalid_labels, run_in_event_loop, wait_for_task
from entropy_dashboard import AnalysisPanel
from wild_types import CONSENSUS, WILD_TYPE, create_family_model

import entropy_core as ec


def test_snippet_reproduces_the_result():
    async def run_panel():
        panel = AnalysisPanel(solved, kind="sites", temperature=1.5, seed=3)
        panel.fix.value = "1=C"
        return await panel.run(), panel.view.snippet.python

    solved = ec.example("small")
    result, code = asyncio.run(run_panel())
    exec(code, namespace := {"solved": solved})
    assert result.table.equals(namespace["result"].table) and result.table.entropy[0] == 0


@pytest.mark.parametrize(
    ("kind", "expected_text"),
    [
        ("pairs", "highest 300 of 435 rows"),
        ("mutations", "Of 570 single substitutions"),
        ("subfamilies", CONSENSUS),
        ("library", "Probability of the constraints"),
    ],
)
@run_in_event_loop
async def test_design_around_a_full_length_wild_type(kind, expected_text):
    panel = AnalysisPanel(model := create_family_model(), kind=kind, tolerance=0.5, seed=3)
    panel.form.pasted_target.value, panel.fix.value, panel.controls["count"].value = WILD_TYPE, "C9,29", 20
    result = await panel.run()
    text = get_text(panel)
    assert expected_text in text and "Residues 8 to 37" in text and panel.plots[0].figure["data"]
    exec(panel.view.snippet.python, namespace := {"model": model, "target": WILD_TYPE})
    assert namespace["result"].summary() == result.summary()
    contents = panel._downloads[kind][0]._get_contents()
    assert contents == (namespace["fasta"] if kind == "library" else result.table.to_csv(index=False))


@run_in_event_loop
async def test_unreachable_distance_marks_its_control():
    panel = AnalysisPanel(create_family_model(), WILD_TYPE, kind="library")
    panel.fix.value, panel.controls["max_distance"].value = "K17A", 0
    panel.run()
    await wait_for_task(panel)
    assert list_invalid_labels(panel) == ["Most mutations"]
