"""HTML building blocks. All text from a file or a user is escaped here."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple, TypeAlias

from entropy_core.checks import Check
from entropy_core.formatting import ParameterNamer, render_text
from entropy_core.units import PER_NAT, format_count, format_estimate
from entropy_dashboard.glossary import split_terms
from entropy_dashboard.tasks.snippets import CodeSnippet

_POWER_OF_TEN = re.compile(r"(?<![\w.])(\d(?:\.\d)?)e(\d+)(?![\w-]|\.\w)")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
Tone: TypeAlias = Literal["passed", "failed", "pending", "statement"]
"""The style of a headline. The value of a statement is itself the sentence."""


class Html(str):
    """Markup that `render_prose` passes through. Only this package creates it, from escaped parts."""


class SortableCell(NamedTuple):
    text: str
    sort_key: float


class Wording(NamedTuple):
    """How a panel words the library's amounts and messages: in its unit, and with the labels of its controls."""

    unit: str = "nats"
    name_control: ParameterNamer | None = None

    def format_message(self, message: str) -> str:
        return _format_powers_of_ten(render_text(message, self.unit, self.name_control))

    def convert_amount(self, nats: float) -> float:
        return nats * PER_NAT[self.unit]

    def format_number(self, nats: float, error: float = 0.0) -> str:
        """Format an amount and any standard error, without the unit."""
        if not math.isfinite(nats):
            return "–"
        text = format_estimate(nats, error, self.unit) if error > 0 else f"{self.convert_amount(nats):z.3f}"
        return text.removesuffix(f" {self.unit}").replace("-", "−")

    def format_amount(self, nats: float, error: float = 0.0) -> str:
        return f"{self.format_number(nats, error)} {self.unit}"


def _format_powers_of_ten(text: str) -> str:
    return _POWER_OF_TEN.sub(lambda match: f"{match[1]}\xa0×\xa010{match[2].translate(_SUPERSCRIPTS)}", text)


def format_effective_count(entropy: float) -> str:
    """Format exp(`entropy`), using a superscript power of ten for large values."""
    return _format_powers_of_ten(format_count(entropy)) if math.isfinite(entropy) else "?"


def escape_text(value: object) -> str:
    # A file name may contain surrogates, but a message to the browser must be valid UTF-8.
    return html.escape(str(value).encode(errors="replace").decode())


def render_term(text: str, help_text: str) -> str:
    """Render `text`, whose `help_text` help.js displays on hover or focus."""
    return f'<span class="el-term" tabindex="0" data-help="{escape_text(help_text)}">{escape_text(text)}</span>'


@lru_cache(maxsize=1024, typed=True)
def render_prose(text: str) -> str:
    """Escape `text`, and attach its definition to the first occurrence of each glossary term."""
    if isinstance(text, Html):
        return text
    return "".join(render_term(piece, term.text) if term else escape_text(piece) for piece, term in split_terms(text))


def render_paragraph(text: str, classes: str = "") -> str:
    return f'<p class="{classes}">{render_prose(text)}</p>'.replace(" ± ", "\xa0±\xa0") if text else ""


def render_note(text: str) -> str:
    return render_paragraph(text, "el-note")


def render_notes(messages: Iterable[str], wording: Wording) -> str:
    return "".join(render_note(wording.format_message(message)) for message in messages)


def render_warnings(messages: Iterable[str], wording: Wording) -> str:
    return "".join(render_paragraph(wording.format_message(message), "el-decision") for message in messages)


def render_heading(text: str) -> str:
    return f'<h3 class="el-heading">{render_prose(text)}</h3>'


def render_answer(label: str, value: str, sentence: str, remarks: str = "", tone: Tone = "passed") -> str:
    """Render the headline of a view: its `value`, and a `sentence` that can be quoted. `remarks` is markup."""
    return (
        f'<div class="el-headline el-{tone}"><div>{render_paragraph(label, "el-label")}'
        f'<p class="el-answer">{render_prose(value) if tone == "statement" else escape_text(value)}</p></div>'
        f"<div>{render_paragraph(sentence, 'el-sentence')}{remarks}</div></div>"
    )


def render_definition_list(pairs: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<dt>{render_prose(name)}</dt><dd>{escape_text(value)}</dd>" for name, value in pairs)
    return f'<dl class="el-facts">{rows}</dl>'


def render_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], row_classes: Sequence[str] = (), is_sortable: bool = False
) -> str:
    """Render a table. If it `is_sortable`, page.js orders its rows by the keys of their `SortableCell`s."""
    head = "".join(
        f'<th>{render_prose(label)}<button class="el-sort" aria-label="Sort by {escape_text(label)}"></button></th>'
        if is_sortable
        else f"<th>{render_prose(label)}</th>"
        for label in header
    )
    body = "".join(
        f'<tr class="{classes}">{"".join(map(_render_cell, row))}</tr>'
        for row, classes in zip_longest(rows, row_classes, fillvalue="")
    )
    table = f'<table class="el-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    return f'<div class="el-scroll">{table}</div>'


def _render_cell(cell: object) -> str:
    if isinstance(cell, SortableCell):
        return f'<td data-key="{cell.sort_key}">{escape_text(cell.text)}</td>'
    return f"<td>{cell if isinstance(cell, Html) else escape_text(cell)}</td>"


def render_checks(title: str, checks: Iterable[Check], wording: Wording) -> str:
    rows = [
        (
            "✓" if check.passed else "✗",
            Html(render_prose(check.name)),
            Html(render_prose(wording.format_message(check.finding))),
        )
        for check in checks
    ]
    return render_heading(title) + render_table(("Passed", "Check", "Finding"), rows)


def render_snippet_card(snippet: CodeSnippet | None) -> str:
    if snippet is None:
        return ""
    blocks = [("In Python", "el-python", snippet.python), ("On the command line", "el-shell", snippet.shell)]
    return "".join(
        f'<div>{render_heading(title)}<pre class="{classes}">{escape_text(code)}</pre></div>'
        for title, classes, code in blocks
        if code
    )
