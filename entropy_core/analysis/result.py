"""What the analyses of sequence space return, and what they yield."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

import numpy as np
import pandas as pd

from entropy_core.analysis.headlines import describe_finding
from entropy_core.checks import Check, describe_failures
from entropy_core.progress import Progress
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.sampling.settings import Settings

_ANNEALING_TEXT = "ln Z and equilibrium samples were obtained by annealed importance sampling {}."
_LADDER_METHOD = MethodText(
    f"{_ANNEALING_TEXT} Populations of chains were moved between those ensembles in both directions {{}}, and their "
    "samples were combined by multistate reweighting {}. "
    "Errors are one standard error, from a jackknife over populations.",
    ("Neal 2001", "Hukushima and Iba 2003", "Shirts and Chodera 2008"),
)
_METHODS_BY_KIND = {
    "temperature": _LADDER_METHOD,
    "distance": _LADDER_METHOD,
    "mutations": MethodText("Each log-probability ratio is exact: minus the change in energy, divided by T."),
    "pairs": MethodText(
        f"{_ANNEALING_TEXT} A jackknife over groups of chains gave the bias and one standard error.", ("Neal 2001",)
    ),
}
"""Any other kind needs only annealing."""
_RANKED_COLUMNS = {"pairs": "mutual_information", "mutations": "log_probability_ratio"}
_PRINTED_ROW_COUNT = 20
"""Of those long tables, only so many rows with the highest values are printed."""

Tables: TypeAlias = dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class AnalysisResult(Result):
    """The tables of one analysis, in nats. A value that could not be confirmed is NaN, and `blanks` names it."""

    layout = "entropy_core.analysis.files:AnalysisLayout"

    kind: str
    """Such as "temperature", "sites" or "pairs", which is also the name of the main table."""
    tables: dict[str, pd.DataFrame] = field(repr=False)
    checks: tuple[Check, ...]
    blanks: tuple[str, ...]
    """One sentence for each part of the main table that is blank."""
    notes: tuple[str, ...]
    settings: Settings
    seconds: float
    site_updates: int
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def estimate(self) -> Estimate:
        """The first column of the main table that has an error, or else the last, which is then exact."""
        name = next((name for name in self.table if f"{name}_error" in self.table), self.table.columns[-1])
        values = self.table[name].to_numpy()
        return Estimate(values, np.asarray(self.table.get(f"{name}_error", np.zeros(len(values)))))

    @property
    def table(self) -> pd.DataFrame:
        return self.tables[self.kind]

    @property
    def headline(self) -> str:
        """The main finding as a sentence, or "" if no value was confirmed."""
        return describe_finding(self.kind, self.table)

    @property
    def converged(self) -> bool:
        """Whether the main table is complete."""
        return not self.blanks

    @property
    def completeness(self) -> float:
        """The fraction of the main table's estimates that are confirmed, which is 1 if it has converged."""
        return 1.0 if self.converged else float(self.table.filter(like="_error").notna().to_numpy().mean())

    @property
    def verdict(self) -> str:
        if self.converged and not self.checks:
            return f"All {len(self.table):,} values are exact."
        if self.converged:
            return f"Converged: all {len(self.table):,} rows passed their checks."
        return " ".join(["Incomplete.", *self.blanks])

    def _list_report_lines(self, unit: str) -> list[str]:
        return [*filter(None, [self.headline]), self.verdict, *describe_failures(self.checks), *self.notes]

    def _describe_method(self) -> MethodText:
        text, citations = _METHODS_BY_KIND.get(self.kind, (_ANNEALING_TEXT, ("Neal 2001",)))
        return MethodText(f"The Potts model was analysed by {self.kind}. {text}", citations)

    def _repr_html_(self) -> str:
        return self.table.to_html(index=False, na_rep="", max_rows=60) + super()._repr_html_()

    def __repr__(self) -> str:
        return f"{self.format_table()}\n{self.summary()}"

    def format_table(self) -> str:
        """Return the main table as text."""
        table, caption = self.table, ""
        if self.kind in _RANKED_COLUMNS and len(table) > _PRINTED_ROW_COUNT:
            table = table.sort_values(_RANKED_COLUMNS[self.kind], ascending=False).head(_PRINTED_ROW_COUNT)
            caption = f"The {len(table)} highest of {len(self.table):,} rows:\n"
        site_formats = dict.fromkeys(("site", "site_i", "site_j"), "{:.10g}".format)
        text = table.to_string(index=False, na_rep="", float_format="{:.4g}".format, formatters=site_formats)
        return caption + text


@dataclass(frozen=True, eq=False)
class AnalysisProgress(Progress[AnalysisResult]):
    """The `Progress` that the `iterate_…_analysis` functions yield."""

    _get_tables: Callable[[], Tables] = field(default=dict, repr=False)

    @property
    def tables(self) -> Tables:
        """The tables so far, with NaN where a value is not yet known. The object changes only when they do."""
        return self.result.tables if self.result else self._get_tables()


AnalysisStream: TypeAlias = Generator[AnalysisProgress, None, None]


def format_blank_ranges(keys: pd.Series, is_blank: Iterable[bool]) -> str:
    """Return the runs of blank rows, such as "3 to 7, 12", or "" if there are none."""
    groups = groupby(zip(keys, is_blank, strict=True), lambda row: row[1])
    runs = [[f"{key:.4g}" for key, _ in rows] for blank, rows in groups if blank]
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
