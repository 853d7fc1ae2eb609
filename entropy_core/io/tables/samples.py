"""Reader for samples in a delimited table of states or counts, or in a FASTA or Stockholm file."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from entropy_core.errors import InputError
from entropy_core.estimators.sample import Sample, SampleSource, find_first_occurrences
from entropy_core.estimators.spectrum import MAX_SAMPLES, FrequencySpectrum
from entropy_core.io.alignments.row_weights import find_abundance
from entropy_core.io.alignments.sequence_files import parse_sequences
from entropy_core.io.files import format_excerpt
from entropy_core.io.tables.layout import (
    TableLayout,
    normalize_column_name,
    split_rows,
)
from entropy_core.io.tables.lines import open_table_lines
from entropy_core.io.tables.sample_columns import create_state_column_error, validate_columns
from entropy_core.io.tables.sample_header import find_layout
from entropy_core.io.tables.sample_sequences import SequenceSummary

MAX_ROWS = 50_000_000
_PROBE_LINE_COUNT, _PROBE_CELL_COUNT = 10_000, 200_000
"""Limits on the part of a table that is searched for ambiguous columns."""
LAYOUTS = ("columns", "multiplicities", "rows")
_MAX_STORED_LABELS = 10_000
_BATCH_SIZE = 200
_THOUSANDS_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TOTAL_PATTERN = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


def read_samples(
    path: str | Path,
    *,
    state: str | int | None = None,
    energy: str | int | None = None,
    count: str | int | None = None,
    ignore: str | int | Sequence[str | int] = (),
    layout: str = "columns",
    independent: bool = False,
) -> Sample:
    """Read samples from a table of states or counts, or from a FASTA or Stockholm file.

    Parameters
    ----------
    path : str or Path
        A UTF-8 text file, optionally gzipped.
    state, energy, count : str or int, optional
        The column for each role: a name or a 1-based number. By default the columns are identified from the header.
    ignore : str, int or sequence of these
        Columns to exclude. An unused column that could hold counts or energies is otherwise ambiguous.
    layout : {"columns", "multiplicities", "rows"}
        With "multiplicities", each row has a count n and the number of states that occur n times. With "rows", each
        whole row is one state, as in a matrix of spikes.
    independent : bool
        Skip the test for serial correlation, as in `Sample.from_states`.

    Returns
    -------
    Sample
        Its `source` names the columns used and ignored.

    Raises
    ------
    InputError
        If the file is malformed, ambiguous or above a size limit.
    """
    column_arguments = {"state": state, "energy": energy, "count": count}
    selected_columns = {role: str(name) for role, name in column_arguments.items() if name is not None}
    if len(set(map(normalize_column_name, selected_columns.values()))) < len(selected_columns):
        raise InputError("The states, the energies and the counts must be different columns.")
    if layout not in LAYOUTS:
        raise InputError(f"layout must be one of {', '.join(LAYOUTS)}, not {layout!r}.")
    ignored_columns = [str(name) for name in ([ignore] if isinstance(ignore, str | int) else ignore)]
    with open_table_lines(path) as (first_lines, lines):
        builder = _SampleBuilder()
        if _is_sequence_file(first_lines):
            if selected_columns or ignored_columns or layout != "columns":
                raise InputError("A sequence file has no columns to select.")
            sample = builder.read_sequences(chain(first_lines, lines), independent)
            return replace(sample, source=sample.source.add_files([path]))
        table_layout = find_layout(first_lines, selected_columns, ignored_columns, layout)
        lines = chain(first_lines[table_layout.data_start_index :], lines)
        probe_lines = list(islice(lines, min(_PROBE_LINE_COUNT, 10 + _PROBE_CELL_COUNT // table_layout.column_count)))
        validate_columns(table_layout, _split_probe_rows(probe_lines, table_layout), selected_columns)
        builder.read_rows(chain(probe_lines, lines), table_layout)
        if state is None:
            builder.validate_state_column(table_layout)
        if count is None:
            builder.validate_count_column(table_layout)
        return replace(builder.build_sample(independent), source=_describe_source(table_layout).add_files([path]))


def _split_probe_rows(lines: list[str], layout: TableLayout) -> list[list[str]]:
    """Return the rows of data, padded to the header's length. `read_rows` reports any that are malformed."""
    rows, column_count = [], layout.column_count
    with suppress(csv.Error):
        for row in split_rows(lines, layout.separator):
            if "".join(row).strip() and row != layout.header:
                rows.append((row + [""] * column_count)[:column_count])
    return rows


def _describe_source(layout: TableLayout) -> SampleSource:
    roles = dict.fromkeys(layout.row_state_indices, "state") | {index: role for role, index in layout.columns.items()}
    return SampleSource(
        {layout.get_column_name(index): roles[index] for index in sorted(roles)},
        tuple(map(layout.get_column_name, layout.unused_indices)),
    )


def _is_sequence_file(first_lines: list[str]) -> bool:
    content_lines = (line for line in map(str.strip, first_lines) if not re.match("$|;|#(?! STOCKHOLM)", line))
    return next(content_lines, "").startswith((">", "# STOCKHOLM"))


class _SampleBuilder:
    """Accumulates the columns. Labels are stored as 64-bit hashes, so memory use is independent of their length."""

    def __init__(self) -> None:
        self.hashes, self.energies, self.counts = array("q"), array("d"), array("d")
        self.multiplicities = array("d")
        self.label_excerpts: list[str] = []
        self.energy_with_point = self.energy_with_comma = ""
        self.comma_is_decimal = False

    def add_state(self, label: str) -> None:
        if not label.isascii():
            if "\ufffd" in label:
                raise InputError(f"The state {format_excerpt(label)} is not UTF-8 text. Save the file as UTF-8.")
            label = unicodedata.normalize("NFC", label)
        if not label:
            raise InputError("The state is missing.")
        if (row_count := len(self.hashes)) < _MAX_STORED_LABELS:
            self.label_excerpts.append(format_excerpt(label))
        if row_count == MAX_ROWS:
            raise InputError(f"There are more than {MAX_ROWS:,} rows. Give a table of counts instead.")
        self.hashes.append(hash(label))

    def read_sequences(self, lines: Iterable[str], independent: bool) -> Sample:
        summary = SequenceSummary()
        for name, sequence in parse_sequences(lines).records:
            if not sequence:
                raise InputError(f"The sequence {format_excerpt(name)} is empty.")
            self.add_state(state := sequence.upper().replace(".", "-"))
            summary.add_sequence(sequence, state)
            if "=" in name and (abundance := find_abundance(name)) is not None:
                self.counts.append(_parse_count(abundance))
            if 0 < len(self.counts) < len(self.hashes):
                raise InputError(
                    f"Only some headers give an abundance such as ;size=12: {format_excerpt(name)} differs from "
                    "those before it."
                )
        roles = {"sequence": "state"} | ({"abundance in the header": "count"} if self.counts else {})
        is_family = bool(self.hashes) and not self.counts
        if is_family:
            is_family = summary.is_family(FrequencySpectrum.from_counts(np.unique(self.hashes, return_counts=True)[1]))
        # A family's duplicates are clustered because of the database's order, which thinning would not correct.
        sample = self.build_sample(independent or is_family)
        return replace(sample, source=SampleSource(roles, (), summary.compute_state_count(), is_family))

    def read_rows(self, lines: Iterable[str], layout: TableLayout) -> None:
        column_count = layout.column_count
        self.comma_is_decimal = layout.separator == ";"
        reader = split_rows(lines, layout.separator)
        last_row: list[str] = []
        try:
            while batch := list(islice(reader, _BATCH_SIZE)):
                if self._add_regular_rows(batch, layout, column_count):
                    last_row = batch[-1]
                else:
                    last_row = (
                        self._add_rows(batch, layout, column_count, layout.data_start_index + reader.line_num)
                        or last_row
                    )
        except csv.Error as error:
            line_number = layout.data_start_index + reader.line_num
            raise InputError(f"Line {line_number}: The quotes or the cells are malformed ({error}).") from None
        self._reject_total_row(last_row, layout)
        self._validate_decimal_separator()

    def validate_state_column(self, layout: TableLayout) -> None:
        """Reject a constant state column that was recognized by its name, which may mean something else."""
        if "state" in layout.columns and len(self.hashes) > 1 and (np.asarray(self.hashes) == self.hashes[0]).all():
            raise create_state_column_error(layout, "constant")

    def validate_count_column(self, layout: TableLayout) -> None:
        """Reject repeated states if the count column was recognized by a synonym, which may mean something else."""
        name = layout.header[layout.columns["count"]] if self.counts else "count"
        if normalize_column_name(name) != "count" and np.unique(self.hashes).size < len(self.hashes):
            raise InputError(
                f"States recur, so the column {format_excerpt(name)} may not hold counts. "
                "Select it as the count column to sum their rows, or ignore it."
            )

    def _reject_total_row(self, last_row: list[str], layout: TableLayout) -> None:
        state_index = layout.columns.get("state")
        label = next((cell for cell in last_row if _TOTAL_PATTERN.fullmatch(cell.strip())), None)
        if label and (state_index is None or last_row[state_index] != label or self.hashes.count(self.hashes[-1]) == 1):
            raise InputError(
                f"The last row, {format_excerpt(label)}, appears to be a total, not a state. Delete or rename it."
            )

    def _validate_decimal_separator(self) -> None:
        if not self.energy_with_comma:
            return
        excerpt = format_excerpt(self.energy_with_comma)
        if self.energy_with_point:
            raise InputError(
                f"The energies mix commas and points, as in {excerpt} and {format_excerpt(self.energy_with_point)}. "
                "Save them with one decimal separator and no thousands separator."
            )
        if not self.comma_is_decimal:
            raise InputError(f"The comma in {excerpt} may be a decimal or a thousands separator. Use decimal points.")

    def _add_rows(
        self, batch: list[list[str]], layout: TableLayout, column_count: int, end_line_number: int
    ) -> list[str]:
        """Add the rows one at a time, skipping blank rows and repeated headers. Return the last row added."""
        last_row: list[str] = []
        for index, row in enumerate(batch):
            if "".join(row).strip() and row != layout.header:
                try:
                    self._add_row(last_row := row, layout, column_count)
                except InputError as error:
                    remaining_line_count = sum(1 + "".join(cells).count("\n") for cells in batch[index + 1 :])
                    raise error.add_location(f"Line {end_line_number - remaining_line_count}") from None
        return last_row

    def _add_row(self, row: list[str], layout: TableLayout, column_count: int) -> None:
        if len(row) != column_count:
            if "".join(row[column_count:]).strip():
                raise InputError(
                    f"There are {len(row)} cells, but {column_count} columns. A cell that holds the separator "
                    f"{layout.separator!r}, such as a decimal comma, needs quotes."
                )
            row += [""] * (column_count - len(row))
        columns = layout.columns
        if layout.row_state_indices:
            self.add_state(_join_state_cells(row, layout))
        else:
            self.add_state(row[columns["state"]].strip() if "state" in columns else str(len(self.hashes)))
        if "multiplicity" in columns:
            self.multiplicities.append(_parse_count(row[columns["multiplicity"]]))
        if "energy" in columns:
            self.energies.append(self._parse_energy(row[columns["energy"]]))
        if "count" in columns:
            self.counts.append(_parse_count(row[columns["count"]]))

    def _add_regular_rows(self, batch: list[list[str]], layout: TableLayout, column_count: int) -> bool:
        """Add a batch column by column, which is twice as fast. If any row is irregular, add none and return False."""
        columns, row_count = layout.columns, len(self.hashes)
        if "count" in columns or not _MAX_STORED_LABELS <= row_count <= MAX_ROWS - len(batch) or layout.header in batch:
            return False
        if layout.row_state_indices or set(map(len, batch)) != {column_count}:
            return False
        cells = list(zip(*batch, strict=True))
        labels = list(map(str.strip, cells[columns["state"]]))
        energy_cells = cells[columns["energy"]] if "energy" in columns else ()
        try:
            energies = list(map(float, energy_cells))
        except ValueError:
            return False
        if not (all(labels) and "".join(labels).isascii() and math.isfinite(sum(energies))):
            return False
        if "." in "".join(energy_cells):
            self.energy_with_point = next(cell for cell in energy_cells if "." in cell)
        self.hashes.extend(map(hash, labels))
        self.energies.extend(energies)
        return True

    def _parse_energy(self, cell: str) -> float:
        if "," in cell:
            self.energy_with_comma = cell
            self.comma_is_decimal = self.comma_is_decimal or not _THOUSANDS_PATTERN.fullmatch(cell.strip())
        elif "." in cell:
            self.energy_with_point = cell
        return _parse_number("energy", cell)

    def build_sample(self, independent: bool) -> Sample:
        if not self.hashes:
            raise InputError("There are no samples below the header.")
        if self.multiplicities:
            if sum(self.multiplicities) > MAX_ROWS:
                raise InputError(f"The multiplicities sum to more than {MAX_ROWS:,} states.")
            return Sample.from_counts(np.repeat(self.counts, np.asarray(self.multiplicities, np.int64)))
        state_ids = find_first_occurrences(np.asarray(self.hashes))
        del self.hashes
        return Sample.from_state_ids(
            state_ids,
            np.asarray(self.energies) if self.energies else None,
            np.asarray(self.counts) if self.counts else None,
            lambda row: self.label_excerpts[row] if row < _MAX_STORED_LABELS else f"of data row {row + 1:,}",
            independent,
        )


def _join_state_cells(row: list[str], layout: TableLayout) -> str:
    cells = [row[index].strip() for index in layout.row_state_indices]
    if not all(cells):
        raise InputError("A cell of the state is missing.")
    return "\t".join(cells)


def _parse_number(role: str, cell: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        if not cell.strip():
            raise InputError(f"The {role} is missing.")
        raise InputError(
            f"The {role} {format_excerpt(cell)} must be a finite number, without a unit or thousands separator."
        )
    return value


def _parse_count(cell: str) -> float:
    value = _parse_number("count", cell)
    if not cell.isdigit() and _THOUSANDS_PATTERN.fullmatch(cell.strip()):
        raise InputError(
            f"The count {format_excerpt(cell)} may have a decimal or a thousands separator. Write it with digits only."
        )
    if value < 0 or value % 1 or value > MAX_SAMPLES:
        reason = "negative" if value < 0 else "fractional" if value % 1 else "too large"
        raise InputError(
            f"The count {format_excerpt(cell)} is {reason}: counts are integers from 0 to {MAX_SAMPLES:.0e}."
        )
    return value
