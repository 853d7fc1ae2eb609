"""The glossary: the docs are generated from it, and the page takes every label and definition from it."""

import html
import re

from dashboard.browser_driver import ROOT
from dashboard.panel_driver import run_in_event_loop
from entropy_dashboard import App
from entropy_dashboard.cards.elements import render_prose
from entropy_dashboard.glossary import CONTROLS, TERMS, format_markdown, split_terms
from entropy_dashboard.panels.control_tree import find_controls
from hypothesis import given
from hypothesis import strategies as st


def test_the_docs_are_generated_from_the_glossary():
    assert (ROOT / "docs" / "glossary.md").read_text() == format_markdown() + "\n", "run `make glossary`"


@run_in_event_loop
async def test_every_view_asks_a_question_and_every_control_has_its_help():
    app = App()
    for name in app.tabs:
        app.select_view(name)
    app.panels["Integration"].form.fill({"model": "files"})
    descriptions = {html.unescape(getattr(control, "menu", control).description) for control in find_controls([app])}
    texts = {re.search("<i>(.*)</i><span>(.*)</span>", description).groups() for description in descriptions}
    assert texts == {(entry.hint, entry.text) for entry in CONTROLS.values()}
    assert all(panel.question.endswith("?") for panel in app.panels.values())
    app.panels["Integration"].stop_task()


def test_a_term_is_marked_once_and_not_inside_a_file_name():
    marked = [(piece, term) for piece, term in split_terms("entropy.json: the target fraction, Target, target") if term]
    assert marked == [("target fraction", TERMS["target_fraction"]), ("Target", TERMS["target"])]


@given(st.lists(st.text() | st.sampled_from(["entropy", " ", "<b>", "θ path", '"', "&amp;"])).map("".join))
def test_marking_terms_keeps_text_as_text(text):
    assert html.unescape(re.sub("</?span[^>]*>", "", render_prose(text))) == html.unescape(html.escape(text))
    assert "<" not in re.sub('<span class="el-term"[^<>]*>|</span>', "", render_prose(text))
