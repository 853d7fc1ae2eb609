"""The `python` and `sh` blocks of each page run in order, in an empty directory."""

import re

import pytest
from markdown_pages import CODE_BLOCK, ROOT, run_code_block

from entropy_core import __version__
from entropy_core.references import REFERENCES

PAGES = {page: page.read_text(encoding="utf-8") for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]}


def mask_first_line(output):
    """Another CPU rounds differently, so only the wording is compared."""
    return re.sub(r"[\d.,]+", "#", output.splitlines()[0])


def list_anchors(text):
    headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if CODE_BLOCK.search(PAGES[page])], ids=lambda page: page.name)
def test_code_blocks_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in CODE_BLOCK.finditer(PAGES[page]):
        output = run_code_block(block, namespace)
        if block["output"]:
            assert mask_first_line(output) == mask_first_line(block["output"]), "Run docs/update_guides.py."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = page.parent / (name or page.name)
        assert path.exists(), name
        assert not anchor or anchor in list_anchors(path.read_text(encoding="utf-8")), f"{name}#{anchor}"


def test_the_bibliography_has_every_reference_of_a_methods_paragraph():
    bibliography = PAGES[ROOT / "docs/bibliography.md"].replace("*", "")
    assert [key for key, source in REFERENCES.items() if f"- {key}. {source}." not in bibliography] == []


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
