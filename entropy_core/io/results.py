"""A result as adabmDCA's three files, <label>.json, .csv and .log, and back from the first."""

import json
import math
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from entropy_core.checks import Check
from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt, open_text
from entropy_core.io.guard import OutputFiles, OutputGuard
from entropy_core.io.json_values import to_json_value
from entropy_core.io.output_layouts import NUMBER, create_content_matcher
from entropy_core.potts.model import ALPHABETS
from entropy_core.sampling.results import EntropyResult, PathCurves, RunningEstimate, SearchStep
from entropy_core.sampling.settings import Settings

_VERSION = 1
_DERIVED_FIELDS = (
    "entropy",
    "entropy_error",
    "converged",
    "verdict",
    "unconfirmed_entropy",
    "mean_energy",
    "mean_energy_error",
    "theta_max",
)
_OPTIONAL_FIELDS = {
    "site_updates": 0,
    "replaced_attempt": None,
    "constraint_log_probability": None,
    "constraint_log_probability_error": None,
}
"""The values of fields that files of release 0.1.0 lack."""
_LOG_COLUMNS = {
    "Epoch": "step",
    "Theta": "theta",
    "Free Energy": "free_energy",
    "Entropy": "entropy",
    "Time": "elapsed_seconds",
}
_RECORD_TYPES: dict[str, Any] = {"checks": Check.from_text, "search": SearchStep, "estimates": RunningEstimate}
_EARLIER_RESULT_PATTERNS = {
    ".json": r'\{\s*"schema_version": "[\d.]+",\s*"result_type": "(thermodynamic_integration|ptt_entropy)".*\}\s*',
    ".csv": r"step,theta,free_energy,entropy,mean_sequence_identity,elapsed_seconds"
    rf"(,identity_error|,identity_upward|,identity_downward|,entropy_error)*\r?\n([0-9]+(,({NUMBER})?)+\r?\n)*",
    ".log": r"(Epoch +Theta +Free Energy +Entropy +Time|step +theta +free_energy +entropy)[\w ]*"
    rf"(\s+{NUMBER})*\s*",
}
"""The whole content of each file when Entropy Lab or adabmDCA wrote it as the result of an entropy run."""
_NO_FAMILY_KEYS_PATTERN = r'(?!.*"(validation_cross_entropy|family_entropy_interval)":)'


def require_valid_label(label: str) -> None:
    if not label or len(label.encode(errors="replace")) > 200 or any(c in "/\\" or c < " " for c in label):
        raise InputError(f"The label must be a short file name with no slash, not {format_excerpt(label)}.")


def describe_result_files(output_directory: str | Path, label: str, is_family: bool = False) -> OutputFiles:
    """Return the files of an entropy run. A family's result holds more than a model's, which may not replace it."""
    require_valid_label(label)
    prefix = "" if is_family else _NO_FAMILY_KEYS_PATTERN
    matchers = {suffix: create_content_matcher(prefix + text) for suffix, text in _EARLIER_RESULT_PATTERNS.items()}
    return OutputFiles(
        "the entropy of a family" if is_family else "the entropy of a model",
        {Path(output_directory, label + suffix): matcher for suffix, matcher in matchers.items()},
    )


def write_result(result: EntropyResult, output_directory: str | Path, label: str = "entropy") -> list[Path]:
    """Write a result as LABEL.json, LABEL.csv and LABEL.log. No file is replaced until all are written.

    Parameters
    ----------
    result : EntropyResult
        If it has not converged and the files hold a result that has, the label gains ".not_converged".
    output_directory : path
        Created if it does not exist.
    label : str
        The name of the files.

    Returns
    -------
    list of Path

    Raises
    ------
    InputError
        If one of the files exists and is not an earlier, unedited result of Entropy Lab or adabmDCA.
    """
    is_family = hasattr(result, "validation_cross_entropy")
    with OutputGuard(describe_result_files(output_directory, label, is_family)) as guard:
        return save_result(result, guard)


def save_result(result: EntropyResult, guard: OutputGuard) -> list[Path]:
    """Write a result through a guard of `describe_result_files`, and return the paths."""

    def write_contents(files: dict[Path, BinaryIO]) -> None:
        json_path = next(iter(files))
        texts = format_result_files(result, json_path.stem, json_path.parent)
        for path, file in files.items():
            file.write(texts[path.name].encode())

    return guard.write(write_contents, result.converged)


def format_result_files(
    result: EntropyResult, label: str = "entropy", output_directory: str | Path = ""
) -> dict[str, str]:
    """Return the text of each file, by name."""
    history = _build_history(result)
    suffix_by_artifact = {"log": ".log", "csv": ".csv", "summary": ".json"}
    artifacts = {kind: str(Path(output_directory, label + suffix)) for kind, suffix in suffix_by_artifact.items()}
    document = {
        "schema_version": "1.0",
        "result_type": "thermodynamic_integration",
        "entropy_lab_version": _VERSION,
        "data": {
            **serialize_result(result),
            "history": to_json_value(history),
            "model": _describe_model(result),
            "artifacts": artifacts,
        },
    }
    rows = zip(*history.values(), strict=True)
    table = [",".join(history), *(",".join("" if math.isnan(value) else repr(value) for value in row) for row in rows)]
    log_rows = zip(*(history[column] for column in _LOG_COLUMNS.values()), strict=True)
    log = [
        "".join(f"{title:<16}" for title in _LOG_COLUMNS).rstrip(),
        *("".join(f"{value:<16.8g}" for value in row).rstrip() for row in log_rows),
    ]
    return {
        f"{label}.json": json.dumps(document, indent=1, allow_nan=False) + "\n",
        f"{label}.csv": "\n".join(table) + "\n",
        f"{label}.log": "\n".join(log) + "\n",
    }


def serialize_result(result: EntropyResult) -> dict[str, Any]:
    """Return every field as JSON values, with null for what is not a finite number."""
    data = {name: getattr(result, name) for name in (*_DERIVED_FIELDS, *(field.name for field in fields(result)))}
    del data["draws"]
    data["replaced_attempt"] = result.replaced_attempt and serialize_result(result.replaced_attempt)
    return to_json_value({"unit": "nats", "free_energy": -result.log_z, **data})


def read_result(path: str | Path) -> EntropyResult:
    """Read a result of any release.

    Parameters
    ----------
    path : path
        The .json file that `write_result` or the command line wrote.

    Returns
    -------
    EntropyResult
    """
    with open_text(path) as text:
        try:
            document = json.load(text)
            if (version := document["entropy_lab_version"]) != _VERSION:
                raise InputError(f"This result has format version {version!r:.20}, but only {_VERSION} can be read.")
            return _deserialize_result(document["data"])
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"This is not a complete .json result of Entropy Lab: it has no {error}.") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"This is not a complete .json result of Entropy Lab: {error!s:.200}.") from None


def _deserialize_result(data: dict[str, Any]) -> EntropyResult:
    def to_float(value: float | None) -> float:
        return math.nan if value is None else float(value)

    data = _OPTIONAL_FIELDS | data
    values = {field.name: data[field.name] for field in fields(EntropyResult) if field.name != "draws"}
    values |= {field.name: to_float(values[field.name]) for field in fields(EntropyResult) if field.type is float}
    values |= {name: tuple(kind(**record) for record in values[name]) for name, kind in _RECORD_TYPES.items()}
    values |= {name: tuple(values[name]) for name in ("notes", "subfamily_shares")}
    values["error_parts"] = {name: math.inf if part is None else part for name, part in values["error_parts"].items()}
    values["settings"] = Settings(**values["settings"])
    if values["path"] is not None:
        values["path"] = PathCurves(**{name: np.array(curve, float) for name, curve in values["path"].items()})
    if values["replaced_attempt"] is not None:
        values["replaced_attempt"] = _deserialize_result(values["replaced_attempt"])
    result = EntropyResult(**values)
    result.summary()  # fails here, with the file's name, if a value is of the wrong type
    return result


def _describe_model(result: EntropyResult) -> dict[str, Any] | None:
    """Return the keys of adabmDCA 2.0.0's `ModelMetadata`, or None if the system is not a Potts model."""
    if not (tokens := result.inputs.get("alphabet")):
        return None
    return {
        "length": result.sites,
        "alphabet": next((name for name, letters in ALPHABETS.items() if letters == tokens), tokens),
        "tokens": tokens,
        "device": result.inputs.get("device", "cpu"),
        "dtype": "float32",
        "source": result.inputs.get("source") or None,
        "package_version": None,  # of adabmDCA
        "schema_version": "1.0",
        "num_states": len(tokens),
    }


def _build_history(result: EntropyResult) -> dict[str, list[float]]:
    """Return a row for each θ, where all but the last entropy are partial sums, or for each round of annealing."""
    if path := result.path:
        columns = {
            "theta": path.thetas,
            "free_energy": path.free_energy,
            "entropy": result.reduced_energy - path.free_energy,
            "mean_sequence_identity": path.mean_identity,
            "elapsed_seconds": path.seconds,
            "identity_error": path.identity_error,
            "identity_upward": path.upward,
            "identity_downward": path.downward,
        }
    else:
        seconds, entropy, error, log_z = np.array(result.estimates, float).reshape(-1, 4).T
        columns = {
            "theta": np.zeros_like(seconds),
            "free_energy": -log_z,
            "entropy": entropy,
            "mean_sequence_identity": np.full_like(seconds, np.nan),
            "elapsed_seconds": seconds,
            "entropy_error": error,
        }
    if not result.converged:  # scripts take the last row for the answer
        columns["entropy"][-1:] = np.nan
    return {"step": list(range(len(columns["theta"]))), **{name: column.tolist() for name, column in columns.items()}}
