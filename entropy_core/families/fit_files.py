"""A fit as files: the model and chains that adabmDCA reads, and a JSON report."""

import json
import re
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import BinaryIO

from entropy_core.families.training.results import FitResult
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.io.guard import OutputFiles, OutputGuard, compute_digest
from entropy_core.io.json_values import to_json_value
from entropy_core.io.models.formats import write_model_content
from entropy_core.io.output_layouts import create_content_matcher
from entropy_core.io.results import require_valid_label

_RESULT_TYPE = "entropy_lab_fit"
_VERSION = 1
_DERIVED_FIELDS = ("converged", "pearson", "verdict", "validation_cross_entropy", "validation_cross_entropy_error")
_ARRAY_FIELDS = ("model", "chains", "alignment")
_FILE_NAME_PATTERN = re.compile(r"(params\.dat\.gz|chains\.fasta|fit\.json)\Z")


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
        return save_fit(result, guard)


def save_fit(result: FitResult, guard: OutputGuard) -> list[Path]:
    """Write a fit through a guard of `describe_fit_files`, and return the paths."""
    return guard.write(partial(_write_contents, result), result.converged)


def _write_contents(result: FitResult, files: dict[Path, BinaryIO]) -> None:
    model_path, chain_path, report_path = files
    write_model_content(result.model, files[model_path], model_path.suffix)
    headers = (f"chain_{index}" for index in range(len(result.chains)))
    files[chain_path].write(format_fasta(headers, result.chains, result.model.alphabet))
    names = (*_DERIVED_FIELDS, *(field.name for field in fields(result) if field.name not in _ARRAY_FIELDS))
    report = {
        "result_type": _RESULT_TYPE,
        "entropy_lab_version": _VERSION,
        "unit": "nats",
        "sites": result.model.length,
        "alphabet": result.model.alphabet,
        **{name: getattr(result, name) for name in names},
        "sha256": {path.name: compute_digest(files[path]) for path in (model_path, chain_path)},
    }
    files[report_path].write(json.dumps(to_json_value(report), indent=1, allow_nan=False).encode() + b"\n")


def _matches_report_digest(path: Path) -> bool:
    """Models from other programs have the same names and format, so only the report's digests identify ours."""
    try:
        report = json.loads(path.with_name(_FILE_NAME_PATTERN.sub("fit.json", path.name)).read_bytes())
        with path.open("rb") as file:
            return bool(report["sha256"][path.name] == compute_digest(file))
    except (OSError, ValueError, TypeError, KeyError):
        return False
