"""What the analyses of sequence space return, and their common progress stream."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

import pandas as pd

from entropy_core.checks import Check, describe_failures
from entropy_core.formatting import convert_unit, join_text
from entropy_core.methods.ladder.stages import StagedRun
from entropy_core.progress import Progress, map_progress, stream_result
from entropy_core.sampling.progress import Running
from entropy_core.sampling.settings import Settings


@dataclass(frozen=True, eq=False)
class AnalysisResult:
    """The tables of one analysis, in nats. A value that could not be confirmed is NaN, and `blanks` names it."""

    kind: str
    """One of "temperature", "distance" or "sites", which is also the name of the main table."""
    tables: dict[str, pd.DataFrame] = field(repr=False)
    checks: tuple[Check, ...]
    blanks: tuple[str, ...]
    """One sentence for each part of the main table that is blank."""
    notes: tuple[str, ...]
    settings: Settings
    seconds: float
    site_updates: int

    @property
    def table(self) -> pd.DataFrame:
        return self.tables[self.kind]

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
        if self.converged:
            return f"Converged: all {len(self.table):,} rows passed their checks."
        return " ".join(["Incomplete.", *self.blanks])

    def summary(self, unit: str = "nats") -> str:
        """Return the verdict, the failed checks and the notes, in "nats" or "bits"."""
        return convert_unit(join_text("\n", [self.verdict, *describe_failures(self.checks), *self.notes]), unit)

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}\n{self.summary()}"


class AnalysisProgress(Progress[AnalysisResult]):
    """The `Progress` that the `iterate_…_analysis` functions yield."""


AnalysisStream: TypeAlias = Generator[AnalysisProgress, None, None]


def stream_progress(run: StagedRun, snapshots: Running[AnalysisResult]) -> AnalysisStream:
    """Convert the snapshots of each stage to the progress of the whole run."""
    return stream_result(map_progress(snapshots, run.convert_progress), AnalysisProgress)


def create_result(
    run: StagedRun,
    sites: int,
    tables: dict[str, pd.DataFrame],
    checks: tuple[Check, ...],
    blanks: Iterable[str],
    notes: Iterable[str],
) -> AnalysisResult:
    """The first of `tables` is the main one."""
    cost = run.elapsed, run.sweep_count * sites
    return AnalysisResult(next(iter(tables)), tables, checks, tuple(blanks), tuple(notes), run.settings, *cost)


def format_blank_ranges(keys: pd.Series, is_blank: Iterable[bool]) -> str:
    """Return the runs of blank rows, such as "3 to 7, 12", or "" if there are none."""
    groups = groupby(zip(keys, is_blank, strict=True), lambda row: row[1])
    runs = [[f"{key:.4g}" for key, _ in rows] for blank, rows in groups if blank]
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
