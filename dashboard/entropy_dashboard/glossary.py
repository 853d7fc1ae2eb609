"""The glossary that the page and the docs share. `python -m entropy_dashboard.glossary` prints docs/glossary.md."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby

_INTRODUCTION = (
    "<!-- Generated from dashboard/entropy_dashboard/glossary.toml by `make glossary`. -->\n# Glossary\n\n"
    "The [dashboard](dashboard.md) shows these definitions when you point at a term, or reach it with the Tab key."
)


@dataclass(frozen=True)
class Entry:
    """A term or a control. glossary.toml describes the fields."""

    section: str
    label: str
    text: str
    pattern: str = ""
    hint: str = ""
    parameters: Sequence[str] = ()
    keyword: bool = False


def _read_entries(kind: str) -> dict[str, Entry]:
    sections = tomllib.loads(files("entropy_dashboard").joinpath("glossary.toml").read_text(encoding="utf-8"))[kind]
    return {key: Entry(name, **values) for name, entries in sections.items() for key, values in entries.items()}


TERMS, CONTROLS = _read_entries("terms"), _read_entries("controls")
_TERM_PATTERN = re.compile(
    r"(?<![\w-])(?:" + "|".join(f"(?P<{key}>{term.pattern})" for key, term in TERMS.items()) + r")(?![\w-]|\.\w)",
    re.IGNORECASE,
)


def split_terms(text: str) -> Iterator[tuple[str, Entry | None]]:
    """Yield the pieces of `text`, each with its entry if it is the first occurrence of a term."""
    start, seen_keys = 0, set()
    for match in _TERM_PATTERN.finditer(text):
        if (key := str(match.lastgroup)) not in seen_keys:
            seen_keys.add(key)
            yield text[start : match.start()], None
            yield match[0], TERMS[key]
            start = match.end()
    yield text[start:], None


def format_markdown() -> str:
    blocks = [_INTRODUCTION]
    for section, terms in groupby(TERMS.values(), lambda term: term.section):
        blocks += [f"## {section}", *(f"**{term.label}.** {term.text}" for term in terms)]
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(format_markdown())
