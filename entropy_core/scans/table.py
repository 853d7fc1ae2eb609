"""The outcomes of a scan as one table."""

import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import pandas as pd

from entropy_core.sampling.settings import Settings
from entropy_core.scans.agreement import find_seed_disagreements
from entropy_core.scans.jobs import JobOutcome

_RESULT_ATTRIBUTE_BY_COLUMN = {
    "entropy": "entropy",
    "error": "entropy_error",
    **{name: name for name in ("log_z", "log_z_error", "mean_energy", "mean_energy_error")},
}
_SETTING_COLUMNS = ("requested_method", "sampler", *(field.name for field in fields(Settings)))
_NULLABLE_INTEGER_COLUMNS = ("sites", *(field.name for field in fields(Settings) if field.default is None))
AXIS_COLUMNS = ("temperature", "model", *_SETTING_COLUMNS)
"""The columns that identify a job."""
COLUMNS = (
    *("model", "temperature", "entropy", "error", "unit", "status", "method", "verdict"),
    *("log_z", "log_z_error", "mean_energy", "mean_energy_error", "sites", "seconds"),
    *_SETTING_COLUMNS,
    *("notes", "result_file"),
)


def build_scan_table(outcomes: Iterable[JobOutcome]) -> pd.DataFrame:
    """Return one row for each outcome, sorted by `row_index`. Estimates are NaN unless `status` is "converged"."""
    rows = [_build_row(outcome) for outcome in sorted(outcomes, key=lambda outcome: outcome.row_index)]
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(_NULLABLE_INTEGER_COLUMNS, "Int64"))
    for index, verdict in find_seed_disagreements(table, [name for name in AXIS_COLUMNS if name != "seed"]):
        table.loc[index, ["status", "verdict"]] = ["seeds disagree", verdict]
        table.loc[index, list(_RESULT_ATTRIBUTE_BY_COLUMN)] = math.nan
    return table


def compute_converged_fraction(table: pd.DataFrame) -> float:
    return float((table["status"] == "converged").sum() / max(len(table), 1))


def find_varied_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of `AXIS_COLUMNS` that have more than one distinct value."""
    return [name for name in AXIS_COLUMNS if table[name].nunique(dropna=False) > 1]


def _build_row(outcome: JobOutcome) -> dict[str, Any]:
    result = outcome.result
    estimates = {
        column: getattr(result, attribute) if result and result.converged else math.nan
        for column, attribute in _RESULT_ATTRIBUTE_BY_COLUMN.items()
    }
    return {
        **outcome.options,
        **estimates,
        "model": outcome.model,
        "unit": "nats",
        "status": outcome.status,
        "verdict": outcome.verdict,
        "requested_method": outcome.options["method"],
        "method": result.method if result else "",
        "sites": result.sites if result else None,
        "seconds": round(result.seconds, 3) if result else math.nan,
        "notes": " ".join(result.notes) if result else "",
        "result_file": str(outcome.result_file) if result and outcome.result_file else "",
    }
