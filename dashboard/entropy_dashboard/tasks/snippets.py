"""Formatting of the Python code and the shell commands that reproduce a result."""

import re
import shlex
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple


class CodeSnippet(NamedTuple):
    python: str
    shell: str = ""


def format_script(*lines: str) -> str:
    return "\n".join(["import entropy_core as ec", "", *filter(None, lines)])


def format_call(function: str, *arguments: str, **keywords: Any) -> str:
    """Format a call. `arguments` are source code; `keywords` are values, and are omitted if None."""
    keyword_arguments = (f"{name}={value!r}" for name, value in keywords.items() if value is not None)
    return f"{function}({', '.join([*arguments, *keyword_arguments])})"


def format_command(*arguments: str, options: Mapping[str, Any]) -> str:
    """Format an `entropy-lab` command. An option that is None or False is omitted, and True gives a flag."""
    tokens = ["entropy-lab", *arguments]
    for name, value in options.items():
        if value is not None and value is not False:
            tokens += [name] if value is True else [name, str(value)]
    return " ".join(map(_quote_for_windows, tokens)) if sys.platform == "win32" else shlex.join(tokens)


def _quote_for_windows(token: str) -> str:
    """Use double quotes, the only kind that both cmd.exe and PowerShell understand."""
    if re.fullmatch(r"--?\w+|\w[\w+=:./\\-]*", token):
        return token
    # Backslashes are literal except before a quote.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", token).replace('"', '""') + '"'


def to_cli_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {f"--{name}": value for name, value in settings.items()}
