"""An analysis as files: a CSV file for each table, and a JSON file with the whole result."""

from pathlib import Path
from typing import BinaryIO

from entropy_core.analysis.result import AnalysisResult
from entropy_core.analysis.tables import ADDED_COLUMNS, COLUMNS, TABLES, TEXT_COLUMNS
from entropy_core.io.guard import OutputFiles
from entropy_core.io.output_layouts import LayoutMatcher, create_table_matcher
from entropy_core.io.results.layout import ResultLayout, create_document_matcher, require_valid_label
from entropy_core.io.tables.writing import format_csv


class AnalysisLayout(ResultLayout):
    def describe_files(self, result: AnalysisResult, output_directory: str | Path, label: str | None) -> OutputFiles:
        return describe_analysis_files(result.kind, output_directory, label)

    def write_files(self, result: AnalysisResult, files: dict[Path, BinaryIO]) -> None:
        for name, file in zip(TABLES[result.kind], files.values(), strict=False):
            file.write(format_csv(result.tables[name]).encode())
        super().write_files(result, files)


def describe_analysis_files(kind: str, output_directory: str | Path, label: str | None = None) -> OutputFiles:
    """A label names the JSON file, and becomes a prefix of the tables."""
    prefix = "" if label is None else f"{require_valid_label(label)}_"
    matchers = {f"{prefix}{name}.csv": _create_matcher(COLUMNS[name]) for name in TABLES[kind]}
    matchers[f"{label or kind}.json"] = create_document_matcher(AnalysisResult.__name__)
    return OutputFiles(
        f"an analysis of {kind}", {Path(output_directory, name): item for name, item in matchers.items()}
    )


def _create_matcher(columns: tuple[str, ...]) -> LayoutMatcher:
    """Match a table with these columns, or with those that release 0.2.0 wrote."""
    layouts = columns, [name for name in columns if name not in ADDED_COLUMNS]
    return lambda path: any(create_table_matcher(layout, TEXT_COLUMNS)(path) for layout in layouts)
