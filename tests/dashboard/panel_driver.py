"""Helpers that drive panels without a browser."""

import asyncio
import html
import re
import shlex
import sys
from functools import wraps

from entropy_dashboard.panels.control_tree import find_controls, iterate_widgets

from entropy_core.cli.main import main


def run_in_event_loop(test):
    @wraps(test)
    def run_test(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run_test


async def wait_for_task(panel):
    while panel.state in ("running", "previewing"):
        await asyncio.sleep(0.01)


def get_text(*roots):
    """Return the text of the cards under `roots`, without the code."""
    values = (widget.value for widget in iterate_widgets(roots) if type(widget).__name__ == "HTML")
    markup = re.sub(r'<span class="el-term"[^>]*>(.*?)</span>', r"\1", " ".join(v for v in values if "<pre" not in v))
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def get_trace(plot, name):
    return next(trace for trace in plot.figure["data"] if trace.get("name") == name)


def list_invalid_labels(panel):
    """Return the labels of the controls that display an error."""
    return [item.label_text for item in find_controls([panel]) if "<em>" in getattr(item, "menu", item).description]


def type_text(control, text):
    """Set the value as the browser does."""
    control.set_state({"value": text})


def upload_file(picker, name, contents, index=0, is_last=True):
    header = {"kind": "begin", "name": name, "size": len(contents), "index": index, "isLast": is_last}
    picker.upload._on_message(None, header, [])
    picker.upload._on_message(None, {"kind": "chunk", "offset": 0}, [contents])


def execute_commands(snippet, monkeypatch):
    for line in snippet.shell.splitlines():
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        try:
            main()
        except SystemExit as exit_error:
            assert not exit_error.code
