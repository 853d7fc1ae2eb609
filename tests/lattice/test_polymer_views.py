import numpy as np
import pytest
from entropy_dashboard.tasks.comparison import run_comparison_task
from entropy_dashboard.tasks.polymers import PolymerSpec, run_polymer_task

from entropy_core import Polymer, compare_estimators, enumerate_polymer
from entropy_core.streams import run_to_end

SEQUENCE = "HPHHPPHH"
WIDE_BOX_POLYMER = Polymer(8, 8, sequence=SEQUENCE)  # not enumerable, but has the walks of no box


def execute_snippet(snippet):
    variables = {}
    exec(snippet.python, variables)
    return variables


@pytest.fixture(scope="module")
def ensemble():
    return enumerate_polymer(Polymer(8, None, sequence=SEQUENCE))


def test_comparison_uses_the_integration_at_each_temperature(ensemble):
    table = compare_estimators(WIDE_BOX_POLYMER, 500, [0.5, 2], energy="hp", repeats=2, unit="bits")
    for temperature, rows in table.groupby("temperature"):
        assert rows.exact.to_numpy() == pytest.approx(ensemble.thermodynamics("hp", temperature).entropy / np.log(2))
        tested = rows[rows.method.isin(["theta", "known_energies"])]
        assert len(tested) == 2 and (tested.bias.abs() < 4 * tested.error).all() and (rows.exact_error > 0).all()


def test_the_polymer_task_integrates_and_its_snippet_reproduces_it():
    view = run_to_end(run_polymer_task(PolymerSpec(WIDE_BOX_POLYMER, "hp"), 0.5, 4)).result
    variables = execute_snippet(view.snippet)
    assert variables["result"].entropy == view.solution.result.entropy
    assert variables["samples"].moves.tolist() == [fold.moves for fold, _ in view.samples]
    assert "--integrate" in view.snippet.shell and SEQUENCE in view.snippet.shell


def test_the_comparison_task_integrates_and_its_snippet_reproduces_it():
    view = run_to_end(run_comparison_task(PolymerSpec(WIDE_BOX_POLYMER, "hp"), 0.5, 64, 2, 1)).result
    assert view.exact_error > 0
    assert execute_snippet(view.snippet)["result"].entropy.equals(view.progress.table().entropy)
