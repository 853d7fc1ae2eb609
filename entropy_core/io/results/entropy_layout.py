"""An entropy as adabmDCA's three files: LABEL.json, .csv and .log."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from entropy_core.io.guard import OutputFiles
from entropy_core.io.json_values import to_json_value
from entropy_core.io.output_layouts import NUMBER, create_content_matcher
from entropy_core.io.results.layout import ResultLayout, format_document, format_document_pattern, require_valid_label
from entropy_core.potts.model import ALPHABETS
from entropy_core.provenance import __version__
from entropy_core.sampling.results import EntropyResult

if TYPE_CHECKING:
    import pandas as pd

_LOG_COLUMNS = {
    "Epoch": "step",
    "Theta": "theta",
    "Free Energy": "free_energy",
    "Entropy": "entropy",
    "Time": "elapsed_seconds",
}
_EARLIER_RESULT_PATTERNS = {
    ".json": r'\{\s*"schema_version": "[\d.]+",\s*"result_type": "(thermodynamic_integration|ptt_entropy)".*\}\s*',
    ".csv": r"step,theta,free_energy,entropy,mean_sequence_identity,elapsed_seconds"
    rf"(,identity_error|,identity_upward|,identity_downward|,entropy_error)*\r?\n([0-9]+(,({NUMBER})?)+\r?\n)*",
    ".log": r"(Epoch +Theta +Free Energy +Entropy +Time|step +theta +free_energy +entropy)[\w ]*"
    rf"(\s+{NUMBER})*\s*",
}
"""The whole content of each file when Entropy Lab or adabmDCA wrote it as the result of an entropy run."""
_NO_FAMILY_KEYS_PATTERN = r'(?!.*"(validation_cross_entropy|family_entropy_interval)":)'


class EntropyLayout(ResultLayout):
    def describe_files(self, result: EntropyResult, output_directory: str | Path, label: str | None) -> OutputFiles:
        is_family = hasattr(result, "validation_cross_entropy")
        return describe_result_files(output_directory, "entropy" if label is None else label, is_family)

    def write_files(self, result: EntropyResult, files: dict[Path, BinaryIO]) -> None:
        json_path = next(iter(files))
        texts = format_result_files(result, json_path.stem, json_path.parent)
        for path, file in files.items():
            file.write(texts[path.name].encode())

    def create_document(self, result: EntropyResult) -> dict[str, Any]:
        header: dict[str, Any] = {"schema_version": "1.0", "result_type": "thermodynamic_integration"}
        document = header | super().create_document(result)
        document["data"] |= {"history": to_json_value(_build_history(result)), "model": _describe_model(result)}
        return document


def describe_result_files(output_directory: str | Path, label: str, is_family: bool = False) -> OutputFiles:
    """Return the files of an entropy run. A family's result holds more than a model's, which may not replace it."""
    require_valid_label(label)
    prefix = "" if is_family else _NO_FAMILY_KEYS_PATTERN
    matchers = {suffix: create_content_matcher(prefix + text) for suffix, text in _EARLIER_RESULT_PATTERNS.items()}
    if is_family:  # it also holds all that a bound alone does
        either = f"{_EARLIER_RESULT_PATTERNS['.json']}|{format_document_pattern('FamilyBound')}"
        matchers[".json"] = create_content_matcher(either)
    return OutputFiles(
        "the entropy of a family" if is_family else "the entropy of a model",
        {Path(output_directory, label + suffix): matcher for suffix, matcher in matchers.items()},
    )


def format_result_files(
    result: EntropyResult, label: str = "entropy", output_directory: str | Path = ""
) -> dict[str, str]:
    """Return the text of each file, by name."""
    history = _build_history(result)
    suffix_by_artifact = {"log": ".log", "csv": ".csv", "summary": ".json"}
    artifacts = {kind: str(Path(output_directory, label + suffix)) for kind, suffix in suffix_by_artifact.items()}
    document = EntropyLayout().create_document(result)
    document["data"]["artifacts"] = artifacts
    rows = zip(*history.values(), strict=True)
    table = [",".join(history), *(",".join("" if math.isnan(value) else repr(value) for value in row) for row in rows)]
    log_rows = zip(*(history[column] for column in _LOG_COLUMNS.values()), strict=True)
    log = [
        "".join(f"{title:<16}" for title in _LOG_COLUMNS).rstrip(),
        *("".join(f"{value:<16.8g}" for value in row).rstrip() for row in log_rows),
    ]
    return {
        f"{label}.json": format_document(document),
        f"{label}.csv": "\n".join(table) + "\n",
        f"{label}.log": "\n".join(log) + "\n",
    }


def result_to_frame(result: EntropyResult) -> "pd.DataFrame":
    """Return the history of a run, in nats, with the columns of the `entropy.csv` that `write_result` writes.

    Parameters
    ----------
    result : EntropyResult

    Returns
    -------
    pandas.DataFrame
        One row for each θ of the grid, or for each round of annealing. Only the last row's `entropy` is the entropy.
    """
    import pandas as pd

    return pd.DataFrame(_build_history(result), dtype=float).astype({"step": int})


def create_polymer_document(report: dict[str, object], result: EntropyResult | None = None) -> dict[str, Any]:
    """Return the JSON values of a polymer's `report`, with the `result` of its integration under "integration"."""
    document = to_json_value(report) | {"version": __version__}
    if result:
        integration = ResultLayout().create_document(result)
        document["integration"] = integration.pop("data") | integration
    return document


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
