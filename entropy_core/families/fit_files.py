"""A fit as files: the model and chains that adabmDCA reads, and a JSON report. A bound alone is one JSON file."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from entropy_core.errors import InputError
from entropy_core.families.bound import FamilyBound
from entropy_core.families.training.results import FitResult
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.io.guard import OutputFiles, OutputGuard, compute_digest
from entropy_core.io.models.formats import read_model, write_model_content
from entropy_core.io.output_layouts import create_content_matcher
from entropy_core.io.results.encoding import decode_record
from entropy_core.io.results.layout import ResultLayout, create_document_matcher, format_document, require_valid_label
from entropy_core.io.results.storage import save_result
from entropy_core.provenance import record_file

_RESULT_TYPE = "entropy_lab_fit"
_FILE_NAME_PATTERN = re.compile(r"(params\.dat\.gz|chains\.fasta|fit\.json)\Z")


class FitLayout(ResultLayout):
    def describe_files(self, result: FitResult, output_directory: str | Path, label: str | None) -> OutputFiles:
        return describe_fit_files(output_directory, label)

    def write_files(self, result: FitResult, files: dict[Path, BinaryIO]) -> None:
        model_path, chain_path, report_path = files
        write_model_content(result.model, files[model_path], model_path.suffix)
        headers = (f"chain_{index}" for index in range(len(result.chains)))
        files[chain_path].write(format_fasta(headers, result.chains, result.model.alphabet))
        digests = {path.name: compute_digest(files[path]) for path in (model_path, chain_path)}
        files[report_path].write(format_document(self.create_document(result) | {"sha256": digests}).encode())

    def create_document(self, result: FitResult) -> dict[str, Any]:
        document, model = super().create_document(result), result.model
        names = {"sites": model.length, "alphabet": model.alphabet, "model_name": model.name}
        return {"result_type": _RESULT_TYPE, **names, **document.pop("data"), **document}

    def restore_result(self, data: dict[str, Any], path: Path) -> FitResult:
        if "sha256" not in data:
            raise InputError("This report of a fit has no model. Read the fit.json in the fit's output directory.")
        digests = {path.with_name(Path(name).name): digest for name, digest in data["sha256"].items()}
        chain_path, model_path = sorted(digests, key=lambda file_path: file_path.suffix != ".fasta")
        for file_path, digest in digests.items():
            if not (record := record_file("", file_path)) or record.checksum != f"sha256:{digest}":
                raise InputError(f"This fit needs {file_path.name} beside it, which is missing or has changed.")
        model = replace(read_model(model_path, data["alphabet"]), name=data["model_name"])
        chains = model.as_states(chain_path.read_text().splitlines()[1::2])
        return decode_record(FitResult, data, model=model, chains=chains)


class BoundLayout(ResultLayout):
    def describe_files(self, result: FamilyBound, output_directory: str | Path, label: str | None) -> OutputFiles:
        return describe_bound_file(output_directory, "entropy" if label is None else label)


def describe_bound_file(output_directory: str | Path, label: str) -> OutputFiles:
    path = Path(output_directory, f"{require_valid_label(label)}.json")
    return OutputFiles("the bound of a family", {path: create_document_matcher("FamilyBound")})


def get_fit_path(output_directory: str | Path, label: str | None, name: str) -> Path:
    """A label becomes a prefix, as in adabmDCA."""
    if label is not None:
        require_valid_label(label)
    return Path(output_directory, f"{label}_{name}" if label else name)


def describe_fit_files(output_directory: str | Path, label: str | None) -> OutputFiles:
    matchers = {
        "params.dat.gz": _matches_report_digest,
        "chains.fasta": _matches_report_digest,
        "fit.json": create_content_matcher(rf'\{{\n "result_type": "{_RESULT_TYPE}".*\}}\n'),
    }
    return OutputFiles(
        "a fit",
        {get_fit_path(output_directory, label, name): matcher for name, matcher in matchers.items()},
        lambda path, tag: path.with_name(_FILE_NAME_PATTERN.sub(rf"{tag}_\1", path.name)),
    )


def write_fit(result: FitResult, output_directory: str | Path, label: str | None = None) -> list[Path]:
    """Write a fit as params.dat.gz, chains.fasta and fit.json.

    Parameters
    ----------
    result : FitResult
        If it has not converged and the files hold a fit that has, the label gains "not_converged".
    output_directory : path
        Created if it does not exist.
    label : str, optional
        The names become LABEL_params.dat.gz and so on.

    Returns
    -------
    list of Path

    Raises
    ------
    InputError
        If one of the files exists and was not written by an earlier fit, such as a model from adabmDCA.
    """
    with OutputGuard(describe_fit_files(output_directory, label)) as guard:
        return save_result(result, guard)


def _matches_report_digest(path: Path) -> bool:
    """Models from other programs have the same names and format, so only the report's digests identify ours."""
    try:
        report = json.loads(path.with_name(_FILE_NAME_PATTERN.sub("fit.json", path.name)).read_bytes())
        with path.open("rb") as file:
            return bool(report["sha256"][path.name] == compute_digest(file))
    except (OSError, ValueError, TypeError, KeyError):
        return False
