"""A fit as files: the model and chains that adabmDCA reads, and a JSON report."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from entropy_core.errors import InputError
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.io.atomic import open_atomically, require_replaceable
from entropy_core.io.json_values import to_json_value
from entropy_core.io.models.formats import write_model
from entropy_core.io.results import lock_output, require_valid_label
from entropy_core.potts.training.results import FitResult

_RESULT_TYPE = "entropy_lab_fit"
_VERSION = 1
_DERIVED_FIELDS = ("converged", "pearson", "verdict", "validation_cross_entropy", "validation_cross_entropy_error")
_ARRAY_FIELDS = ("model", "chains", "alignment")


class FitPaths(NamedTuple):
    parameters: Path
    chains: Path
    report: Path
    checkpoint: Path


def get_fit_paths(output_directory: str | Path, label: str | None) -> FitPaths:
    """A label becomes a prefix, as in adabmDCA."""
    if label is not None:
        require_valid_label(label)
    names = "params.dat.gz", "chains.fasta", "fit.json", "fit.checkpoint.npz"
    return FitPaths(*(Path(output_directory, f"{label}_{name}" if label else name) for name in names))


@contextmanager
def reserve_fit_output(output_directory: str | Path, label: str | None) -> Iterator[FitPaths]:
    """Lock the files for the duration of a fit, and verify that they would replace only an earlier fit's."""
    paths = get_fit_paths(output_directory, label)
    with lock_output(output_directory, paths.parameters.name):
        _require_earlier_fit(paths)
        yield paths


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
    paths = get_fit_paths(output_directory, label)
    if not result.converged and _read_report(paths.report).get("converged"):
        paths = get_fit_paths(output_directory, f"{label}_not_converged" if label else "not_converged")
    _require_earlier_fit(paths)
    write_model(result.model, paths.parameters)
    with open_atomically(paths.chains) as file:
        headers = (f"chain_{index}" for index in range(len(result.chains)))
        file.write(format_fasta(headers, result.chains, result.model.alphabet))
    names = (*_DERIVED_FIELDS, *(field.name for field in fields(result) if field.name not in _ARRAY_FIELDS))
    report = {
        "result_type": _RESULT_TYPE,
        "entropy_lab_version": _VERSION,
        "unit": "nats",
        "sites": result.model.length,
        "alphabet": result.model.alphabet,
        **{name: getattr(result, name) for name in names},
        "sha256": {path.name: _compute_digest(path) for path in (paths.parameters, paths.chains)},
    }
    with open_atomically(paths.report) as file:
        file.write(json.dumps(to_json_value(report), indent=1, allow_nan=False).encode() + b"\n")
    return [paths.parameters, paths.chains, paths.report]


def _require_earlier_fit(paths: FitPaths) -> None:
    """Models from other programs have the same names and format, so only the report's digests identify ours."""
    require_replaceable(paths.report, f'{{\n "result_type": "{_RESULT_TYPE}"')
    digests = _read_report(paths.report).get("sha256", {})
    for path in (paths.parameters, paths.chains):
        if path.exists() and not (path.is_file() and _compute_digest(path) == digests.get(path.name)):
            raise InputError(
                f"{path} exists, and was not written by an earlier fit. Move it, or choose another directory or label."
            )


def _read_report(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
