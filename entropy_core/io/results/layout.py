"""The files of a result. By default there is one, LABEL.json; a subclass adds others."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO

from entropy_core.errors import create_parameter_error
from entropy_core.io.files import format_excerpt
from entropy_core.io.guard import OutputFiles
from entropy_core.io.output_layouts import LayoutMatcher, create_content_matcher
from entropy_core.io.results.encoding import CLASS_KEY, Encoder, decode_value
from entropy_core.result import Result

FORMAT_VERSION = 1


class ResultLayout:
    """Names, writes and restores the files of one class of result, which selects it by `Result.layout`."""

    def describe_files(self, result: Any, output_directory: str | Path, label: str | None) -> OutputFiles:
        name = type(result).__name__
        label = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower() if label is None else require_valid_label(label)
        return OutputFiles(f"a {name}", {Path(output_directory, f"{label}.json"): create_document_matcher(name)})

    def write_files(self, result: Any, files: dict[Path, BinaryIO]) -> None:
        """Write each file of `describe_files`. The keys are the final paths."""
        files[find_document_path(list(files))].write(format_document(self.create_document(result)).encode())

    def create_document(self, result: Any) -> dict[str, Any]:
        """Return the content of the JSON file."""
        encoder = Encoder()
        data = encoder.encode_value(result)
        return {
            CLASS_KEY: type(result).__name__,
            "entropy_lab_version": FORMAT_VERSION,
            "data": {"unit": "nats", **data},
            "methods_paragraph": result.describe_methods(),
            "overrides": encoder.overrides,
        }

    def restore_result(self, data: dict[str, Any], path: Path) -> Result:
        """Return the result whose fields are `data`, which was read from `path`."""
        return decode_value(Result, data)


def find_layout(result_class: type[Result]) -> ResultLayout:
    return resolve_name(result_class.layout)()


def find_document_path(paths: Sequence[Path]) -> Path:
    return next(path for path in paths if path.suffix == ".json")


def format_document(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def create_document_matcher(class_name: str) -> LayoutMatcher:
    """Match the JSON files that `ResultLayout` writes for one class."""
    return create_content_matcher(format_document_pattern(class_name))


def format_document_pattern(class_name: str) -> str:
    return rf'\{{\n "{CLASS_KEY}": "{class_name}",.*\}}\n'


def require_valid_label(label: str) -> str:
    if not label or len(label.encode(errors="replace")) > 200 or any(c in "/\\" or c < " " for c in label):
        raise create_parameter_error("label", f"must be a short file name with no slash, not {format_excerpt(label)}.")
    return label
