"""The analysis panel without a browser."""

import asyncio

from entropy_dashboard import AnalysisPanel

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
