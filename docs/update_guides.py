"""Run the guides and the methods page, and replace their output and figures. It needs Kaleido and Chromium.

python docs/update_guides.py [GUIDE ...]
"""

import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from markdown_pages import CODE_BLOCK, ROOT, run_code_block

from entropy_core import write_figure

PAGES = [*sorted(ROOT.glob("docs/guide-*.md")), ROOT / "docs/methods.md"]
WIDTH, HEIGHT = 760, 400


def update_guide(path: Path) -> None:
    namespace: dict[str, Any] = {}

    def update_block(block: re.Match[str]) -> str:
        # A duration describes the machine, so the guides omit it.
        output = re.sub(r", [\d.]+ s$", ", … s", run_code_block(block, namespace), flags=re.MULTILINE)
        if block["image"]:
            write_figure(namespace["figure"], path.parent / block["image"], WIDTH, HEIGHT)
        if block["output"] is None:
            return block[0]
        return (
            block.string[block.start() : block.start("output")]
            + output
            + block.string[block.end("output") : block.end()]
        )

    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        text = CODE_BLOCK.sub(update_block, path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for guide in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        update_guide(guide)
        print(f"Updated {guide.name}")
