"""Reader for tables of torsion angles: CSV, and the whitespace tables of GROMACS, cpptraj and PLUMED."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from entropy_core.errors import InputError
from entropy_core.estimators.angles.frames import AngleFrames, require_angle_unit, require_table_size
from entropy_core.estimators.sample import SampleSource
from entropy_core.io.files import format_excerpt
from entropy_core.io.tables.layout import (
    TableLayout,
    find_plain_layout,
    is_counter_name,
    is_number,
    normalize_column_name,
    split_line,
)
from entropy_core.io.tables.lines import open_table_lines

_BATCH_SIZE = 10_000
_MAX_PREAMBLE_LINE_COUNT = 10_000
_ENERGY_NAME_PATTERN = re.compile(r".*(energ|potential|enthalp).*|ener?|[eu]|pe|e_?p?(pot|tot)|pot_?eng?")
_OBSERVABLE_NAME_PATTERN = re.compile(r"t|temp|temperature|pressure|volume|density|rmsd.*|rg|rog|sasa|dist.*|average")
_WEIGHT_NAME_PATTERN = re.compile(r"(.*[ _.])?(r?bia|weight|count)")  # normalization removes the final s of bias
_XVG_LEGEND_PATTERN = re.compile(r'@\s*(?:s(\d+)\s+legend|legend\s+string\s+(\d+))\s+"(.*)"')


def read_angles(
    path: str | Path, unit: str, *, energy: str | int | None = None, ignore: str | int | Sequence[str | int] = ()
) -> AngleFrames:
    """Read a table with a row for each frame and a column for each torsion angle.

    Parameters
    ----------
    path : str or Path
        CSV, a GROMACS `.xvg` file, or a table from cpptraj or PLUMED, optionally gzipped.
    unit : {"degrees", "radians"}
    energy : str or int, optional
        The column of energies: a name or a 1-based number. By default it is identified from the header.
    ignore : str, int or sequence of these
        Columns to exclude, besides text, times and frame numbers.

    Returns
    -------
    AngleFrames
        Its `source` names the columns used and ignored.

    Raises
    ------
    InputError
        If the file is malformed or above a size limit, or a column cannot be an angle in `unit`.
    """
    require_angle_unit(unit)
    ignored_columns = [ignore] if isinstance(ignore, str | int) else ignore
    with open_table_lines(path) as (first_lines, other_lines):
        numbered_lines = enumerate(chain(first_lines, other_lines), 1)
        layout, data_lines = _find_angle_layout(numbered_lines)
        layout = layout._replace(ignored_indices=tuple(layout.find_column(str(name)) for name in ignored_columns))
        text_indices = _find_text_columns(layout, [line for _, line in data_lines])
        batches = _iterate_batches(chain(data_lines, numbered_lines), layout, text_indices)
        first_batch = next(batches, None)
        if first_batch is None:
            raise InputError("There are no frames below the header.")
        energy_index, angle_indices = _assign_columns(layout, first_batch, text_indices, energy)
        angle_batches, energy_batches, frame_count = [], [], 0
        for batch in chain([first_batch], batches):
            require_table_size(frame_count := frame_count + len(batch), len(angle_indices))
            angle_batches.append(batch[:, angle_indices].astype(np.float32))
            if energy_index is not None:
                energy_batches.append(batch[:, energy_index].copy())
        angles, energies = np.concatenate(angle_batches), np.concatenate(energy_batches) if energy_batches else None
        del angle_batches
        frames = AngleFrames.from_array(angles, unit, energies, list(map(layout.get_column_name, angle_indices)))
    roles = dict.fromkeys(angle_indices, "angle") | ({} if energy_index is None else {energy_index: "energy"})
    ignored_names = tuple(layout.get_column_name(index) for index in range(layout.column_count) if index not in roles)
    source = SampleSource({layout.get_column_name(index): roles[index] for index in sorted(roles)}, ignored_names)
    return replace(frames, source=source)


def _find_angle_layout(numbered_lines: Iterator[tuple[int, str]]) -> tuple[TableLayout, list[tuple[int, str]]]:
    """Consume the preamble and the first rows. Return the layout, and those rows with their line numbers."""
    preamble: list[str] = []
    rows: list[tuple[int, str]] = []
    for number, line in islice(numbered_lines, _MAX_PREAMBLE_LINE_COUNT):
        if not rows and (not line.strip() or line.lstrip().startswith(("#", "@"))):
            preamble.append(line.strip())
        else:
            rows.append((number, line))
            if len(rows) == 100:
                break
    layout = find_plain_layout([line for _, line in rows])
    if not any(layout.header):
        layout = layout._replace(header=_find_preamble_header(preamble, layout))
    return layout, rows[layout.data_start_index :]


def _find_preamble_header(preamble: list[str], layout: TableLayout) -> list[str]:
    header = list(layout.header)
    if any(line.startswith("@") for line in preamble):
        text = "\n".join(preamble)
        if re.search(r'@\s*title\s+"Ramachandran', text):
            raise InputError(
                "gmx rama writes a row for each residue. Use gmx angle -all, which writes one for each frame."
            )
        header[0] = "time"
        # gmx angle -ov writes the mean over the group, and with -all then each angle.
        if re.search(r'@\s*title\s+"Average Angle', text) and len(header) > 2:
            header[1] = "average"
        for series, legacy_series, name in _XVG_LEGEND_PATTERN.findall(text):
            if (index := int(series or legacy_series) + 1) < len(header):
                header[index] = name
        return [name or str(index + 1) for index, name in enumerate(header)]
    fields = [line.removeprefix("#! FIELDS") for line in preamble if line.startswith("#! FIELDS")]
    for line in fields or [line.lstrip("# ") for line in preamble if line][-1:]:
        cells = line.split() if layout.separator == " " else split_line(line, layout.separator)
        if len(cells) == len(header):
            return cells
    return header


def _find_text_columns(layout: TableLayout, lines: list[str]) -> list[int]:
    """Return the columns that are excluded or hold no number, including empty ones after the last."""
    rows = [split_line(line.strip("\n "), layout.separator) for line in lines if _is_data_line(line, layout)]
    cell_count = max(len(rows[0]) if rows else 0, layout.column_count)
    return [
        index
        for index in range(cell_count)
        if index in layout.ignored_indices or not any(index < len(row) and is_number(row[index]) for row in rows)
    ]


def _is_data_line(line: str, layout: TableLayout) -> bool:
    return line.lstrip(" \t,;")[:1] not in "#@&\n" and not (
        layout.header[-1] and layout.header[-1] in line and split_line(line, layout.separator) == layout.header
    )


def _iterate_batches(
    numbered_lines: Iterator[tuple[int, str]], layout: TableLayout, text_indices: list[int]
) -> Iterator[np.ndarray]:
    """Yield the values of successive rows, with 0 in the columns of text."""
    cell_count = max([layout.column_count, *(index + 1 for index in text_indices)])

    def parse_lines(lines: list[str]) -> np.ndarray:
        values = np.loadtxt(
            [line.replace("−", "-").replace(",", "," if layout.separator == "," else ".") for line in lines],
            delimiter=None if layout.separator == " " else layout.separator,
            comments=None,
            quotechar='"',
            converters=dict.fromkeys(text_indices, len) or None,
            ndmin=2,
        )
        if values.shape[1] != cell_count or not np.isfinite(values).all():
            raise ValueError
        return values

    while numbered_batch := list(islice(numbered_lines, _BATCH_SIZE)):
        if not (batch := [item for item in numbered_batch if _is_data_line(item[1], layout)]):
            continue
        try:
            yield parse_lines([line for _, line in batch])
        except ValueError:
            for number, line in batch:
                try:
                    parse_lines([line])
                except ValueError:
                    raise InputError(
                        f"Line {number}: Expected {cell_count} cells, with a finite number for each angle, "
                        f"not {format_excerpt(line.strip())}."
                    ) from None
            raise InputError(f"The quotes after line {batch[0][0]} are malformed.") from None


def _assign_columns(
    layout: TableLayout, values: np.ndarray, text_indices: list[int], energy: str | int | None
) -> tuple[int | None, list[int]]:
    """Return the index of the energies, if there are any, and the indices of the angles."""
    names = {
        index: normalize_column_name(layout.header[index])
        for index in range(layout.column_count)
        if index not in text_indices
    }
    # Among angles named a, b, c and so on, e and t are angles too.
    if sum(len(name) == 1 and name not in "eut" for name in names.values()) > 2:
        names = {
            index: name if len(name) > 1 or layout.header[index].strip().isupper() else ""
            for index, name in names.items()
        }
    energy_indices = [index for index, name in names.items() if _ENERGY_NAME_PATTERN.fullmatch(name)]
    if energy is not None:
        energy_indices.insert(0, layout.find_column(str(energy)))
        if energy_indices[0] in text_indices:
            raise InputError(f"The energy column {format_excerpt(str(energy))} is ignored or holds no numbers.")
    angle_indices = []
    for index, name in names.items():
        if _WEIGHT_NAME_PATTERN.fullmatch(name) and index not in energy_indices:
            raise InputError(
                f"The column {format_excerpt(layout.header[index])} suggests weighted frames, which are not supported. "
                "If the frames have equal weights, exclude it."
            )
        is_other = is_counter_name(name) or _OBSERVABLE_NAME_PATTERN.fullmatch(name) or _is_counter(values[:, index])
        if not is_other and index not in energy_indices:
            angle_indices.append(index)
    if not angle_indices:
        raise InputError("No column holds angles: each is text, a time, a frame number or an energy.")
    return (energy_indices[0] if energy_indices else None), angle_indices


def _is_counter(values: np.ndarray) -> bool:
    """Whether nearly every step is an increase, as for a time that may restart."""
    return values.size > 10 and bool(np.mean(np.diff(values) > 0) > 0.95)
