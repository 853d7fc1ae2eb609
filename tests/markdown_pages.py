"""Runs the code blocks of a page of the manual, for its tests and for `docs/update_guides.py`."""

import io
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n"
    r"(\n```text\n(?P<output>.*?)^```\n)?"
    r"(\n!\[[^\]]*\]\((?P<image>images/[^)]+)\)\n)?",
    re.MULTILINE | re.DOTALL,
)
"""A block that runs. A `text` block directly after it shows its output, and an image there shows its `figure`."""


def run_code_block(block, namespace):
    """Run a match of `CODE_BLOCK` in the current directory, and return its standard output."""
    if block["language"] == "python":
        with redirect_stdout(io.StringIO()) as output:
            exec(block["code"], namespace)
        return output.getvalue()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(["sh", "-ec", block["code"]], capture_output=True, encoding="utf-8", env=environment)
    assert process.returncode == 0, block["code"] + process.stdout + process.stderr
    return process.stdout
