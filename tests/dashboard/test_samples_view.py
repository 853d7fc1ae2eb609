"""The samples panel: the interval, the captions, the units, and the wording of its messages."""

import asyncio
import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest
from dashboard.panel_driver import get_text
from entropy_dashboard import SamplesPanel
from entropy_dashboard.cards.comparison import render_group_count_table
from entropy_dashboard.cards.elements import Wording
from estimators.test_angles import draw_chain

import entropy_core as ec
from entropy_core.estimators.angles.estimate import estimate_angle_entropy
from entropy_core.io.tables.angles import read_angles

pytestmark = pytest.mark.usefixtures("empty_working_directory")


def run_panel(create_panel, *steps):
    """Create a panel, complete one run after each of `steps`, and return the panel."""

    async def run_scenario():
        panel = create_panel()
        for step in steps or [lambda _: None]:
            step(panel)
            await panel.run()
        return panel

    return asyncio.run(run_scenario())


def set_value(name, value):
    return lambda panel: setattr(getattr(panel, name), "value", value)


def test_interval_is_the_answer_and_is_drawn_in_bits(tmp_path):
    (path := tmp_path / "counts.csv").write_text(
        "id,state,count\n" + "".join(f"r{n},s{n},{1 + 30 // n}\n" for n in range(1, 99))
    )
    panel = run_panel(lambda: SamplesPanel(path), set_value("unit", "bits"))
    text, lower = get_text(panel), panel.result.interval.lower / np.log(2)
    assert f"S is {panel.result.interval.format_value('bits')}" in text
    assert "Ignored: 'id'" in text
    assert "nats" not in text + json.dumps([plot.figure for plot in panel.plots])
    assert next(go.Figure(panel.plots[0].figure).select_traces({"name": "interval"})).x[0] == pytest.approx(lower)


def test_every_figure_names_its_run():
    sample = ec.Sample.from_counts([640, 240, 88, 32], [0, 1, 2, 3])
    panel = run_panel(lambda: SamplesPanel(sample, k="34,216,104", temperature=1))
    assert panel.result.k == 34_216_104
    assert {plot.caption for plot in panel.plots} == {"Samples from Python · K = 34,216,104 · T = 1 · N = 1,000"}
    with panel._suppress_callbacks():
        panel.temperature.value = "2"
    assert panel.is_stale


def test_column_choices_are_cleared_with_their_file(tmp_path):
    (first := tmp_path / "first.csv").write_text("who,hits,U\na,50,1\nb,30,2\n")
    (second := tmp_path / "second.csv").write_text("state,count\na,7\nb,5\n")

    def select_columns(panel):
        panel.columns["count"].value, panel.ignored_columns.value = "hits", "U"

    panel = run_panel(SamplesPanel, select_columns, set_value("file", first))
    assert "--count-column hits" in panel.view.snippet.shell
    panel = run_panel(SamplesPanel, select_columns, set_value("file", first), set_value("file", second))
    assert panel.result.sample.counts.tolist() == [7, 5]
    assert panel.columns["count"].value == panel.ignored_columns.value == ""


@pytest.mark.parametrize(
    ("content", "expected_label"),
    [
        ("state\n" + "".join(f"s{index // 9}\n" for index in range(900)), "Row order"),
        ("state,copies\na,9\nb,5\n", "Ignored columns"),
        ("index,frequency\n1,12\n2,9\n", "Each row is"),
        ("1 0 1\n0 0 1\n", "Each row is"),
    ],
    ids=["sorted", "unused", "multiplicities", "matrix"],
)
def test_messages_name_controls_not_options(tmp_path, content, expected_label):
    (path := tmp_path / "table.csv").write_text(content)
    text = get_text(run_panel(lambda: SamplesPanel(path)))
    assert f"“{expected_label}" in text
    assert not re.search(r"--[a-z]|[a-z]=", text)


def test_lookahead_steps_are_listed():
    counts = np.random.default_rng(0).multinomial(300, np.full(2000, 1 / 2000))
    selection = ec.auto_grouping(ec.Sample.from_counts(counts, np.arange(2000)))
    capped_estimate = ec.grouping(ec.Sample.from_counts(counts, np.arange(2000)), 2, 300**2)
    assert capped_estimate.format_value() in render_group_count_table(selection, Wording())


@pytest.mark.parametrize("frame_count", [30, 1000])
def test_torsion_angles_are_estimated_and_drawn(tmp_path, frame_count):
    np.savetxt(path := tmp_path / "angles.csv", draw_chain(2, frame_count), delimiter=",", header="<b>a,b", comments="")
    panel = run_panel(lambda: SamplesPanel(path), set_value("row_layout", "radians"), set_value("unit", "bits"))
    expected = estimate_angle_entropy(read_angles(path, "radians"))
    text, figures = get_text(panel), [go.Figure(plot.figure) for plot in panel.plots]
    assert expected.format_value("bits") in text
    assert ("J/(mol K)" in text) == expected.reliable == (frame_count == 1000)
    assert "nats" not in text
    assert figures[2].layout.yaxis.ticktext == ("&lt;b&gt;a", "b")
    assert panel.view.snippet.shell.endswith("--angles radians")


def test_listed_angle_columns_give_an_upper_bound(tmp_path):
    np.savetxt(path := tmp_path / "angles.txt", np.random.default_rng(0).vonmises(1, 40, (1000, 32)))
    panel = run_panel(lambda: SamplesPanel(path), set_value("row_layout", "radians"), set_value("angle_columns", "*"))
    text = get_text(panel)
    assert f"S is {panel.result.format_value()}" in text
    assert "only an upper bound" in text
    assert "--include-column=*" in panel.view.snippet.shell
