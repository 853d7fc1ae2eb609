"""The comparison of jobs that differ only in their seed, which must agree within their errors."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd

from entropy_core.inference.diagnostics import ROUNDING_ERROR
from entropy_core.units import format_estimate

_FALSE_ALARM_PROBABILITY = 0.001
"""For a whole scan, shared among all its comparisons (Bonferroni)."""
_COMPARED_COLUMNS = {"entropy": ("entropy", "error"), "ln Z": ("log_z", "log_z_error")}


def find_seed_disagreements(table: pd.DataFrame, key_columns: list[str]) -> list[tuple[pd.Index, str]]:
    """Return the rows and the verdict of each group of converged jobs with equal `key_columns` that disagree."""
    converged = table[table["status"] == "converged"]
    replicated = converged[converged.duplicated(key_columns, keep=False)]
    groups = [rows for _, rows in replicated.groupby(key_columns, dropna=False, sort=False)]
    if not groups:
        return []
    comparison_count = len(_COMPARED_COLUMNS) * sum(math.comb(len(rows), 2) for rows in groups)
    threshold = -NormalDist().inv_cdf(_FALSE_ALARM_PROBABILITY / (2 * comparison_count))
    return [(rows.index, verdict) for rows in groups if (verdict := _describe_disagreement(rows, threshold))]


def _describe_disagreement(rows: pd.DataFrame, threshold: float) -> str:
    for quantity, columns in _COMPARED_COLUMNS.items():
        values, errors = rows[list(columns)].to_numpy(float).T
        # Only the two extreme jobs are compared with all others, so that the cost is linear in the number of seeds.
        for first in ((values - threshold * errors).argmax(), (values + threshold * errors).argmin()):
            z_scores = np.abs(values - values[first]) / (np.hypot(errors, errors[first]) + ROUNDING_ERROR)
            if z_scores[second := z_scores.argmax()] > threshold:
                estimates = " and ".join(
                    f"{format_estimate(values[index], errors[index])} with seed {rows['seed'].iloc[index]}"
                    for index in sorted((first, second))
                )
                return (
                    f"Jobs that differ only in seed disagree: {quantity} is {estimates}, {z_scores[second]:.1f} "
                    f"standard errors apart (limit {threshold:.1f}). A run may have missed a basin: give the "
                    "alignment, or lower the tolerance."
                )
    return ""
