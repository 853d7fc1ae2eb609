"""Reader for tables of torsion angles: CSV, and the output of PLUMED, Colvars, GROMACS and cpptraj."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

import numpy as np

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.estimators.angles.frames import HALF_TURNS, AngleFrames, require_angle_unit, require_table_size
from entropy_core.estimators.sample import SampleSource, format_names
from entropy_core.formatting import Message, join_text
from entropy_core.io.files import format_excerpt, strip_suffixes
from entropy_core.io.tables.angle_columns import Column, concatenate_runs, read_columns
from entropy_core.io.tables.angle_headers import Role
from entropy_core.io.tables.angle_roles import assign_roles, find_declared_unit, spans_circle
from entropy_core.io.tables.layout import normalize_column_name
from entropy_core.io.tables.lines import open_table_lines

_SELECTION_HINT = Message("List the angles with {@include=}, or the other columns with {@ignore=}.")

ColumnSelection = str | int | Sequence[str | int]


def read_angles(
    path: str | Path | Sequence[str | Path],
    unit: str,
    *,
    energy: str | int | None = None,
    ignore: ColumnSelection = (),
    include: ColumnSelection = (),
) -> AngleFrames:
    """Read a table with a row for each frame and a column for each torsion angle.

    Parameters
    ----------
    path : str, Path or sequence of these
        CSV, or a table from PLUMED, Colvars, GROMACS or cpptraj, optionally gzipped. Several files hold either
        different angles of the same frames, or the same columns at different times.
    unit : {"degrees", "radians"}
    energy : str or int, optional
        The column of energies: a name or a 1-based number. By default it is identified from the header.
    ignore : str, int or sequence of these
        Columns to exclude. A name may contain the wildcards * and ?.
    include : str, int or sequence of these
        The angles, given likewise. By default they are the columns that show evidence of being angles.

    Returns
    -------
    AngleFrames
        Its `source` names the columns used and ignored.

    Raises
    ------
    InputError
        If a file is malformed or above a size limit, the frames are biased, or a column may or may not be an angle.
    """
    require_angle_unit(unit)
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise create_parameter_error("path", "must name at least one file.")
    roles = _combine_files(paths, unit)
    try:
        _apply_selections(roles, include, ignore, energy)
        frames = _build_frames(roles, unit)
        return replace(frames, source=frames.source.add_files(paths))
    except InputError as error:
        if len(paths) > 1:
            raise
        # An error that names a parameter is to be shown there, and not at the file.
        raise error.add_location(str(paths[0]), None if error.parameter else paths[0]) from None


def _read_file(path: str | Path) -> list[Column]:
    with open_table_lines(path) as (first_lines, other_lines):
        return read_columns(chain(first_lines, other_lines))


def _find_roles(columns: list[Column], unit: str) -> dict[Column, Role]:
    return dict(zip(columns, assign_roles(columns, unit), strict=True))


def _combine_files(paths: list[str | Path], unit: str) -> dict[Column, Role]:
    """Return the columns with their roles. The times tell successive runs from different angles of one run."""
    tables = [_find_roles(_read_file(path), unit) for path in paths]
    if len(tables) == 1:
        return tables[0]
    times = [next((item.values for item, role in table.items() if role is Role.TIME), None) for table in tables]
    known_times = [values for values in times if values is not None]
    has_same_times = all(np.array_equal(values, known_times[0]) for values in known_times)
    angle_names = [[item.declaration.name for item, role in table.items() if role is Role.ANGLE] for table in tables]
    if not has_same_times and all(sorted(names) == sorted(angle_names[0]) for names in angle_names):
        return _find_roles(concatenate_runs([(1, list(table)) for table in tables]), unit)
    frame_counts = [next(iter(table)).values.size for table in tables]
    if not has_same_times or len(set(frame_counts)) > 1:
        raise InputError(
            "The files have neither the same times nor the same angles at different times. Their numbers of frames "
            f"are {format_names([f'{count:,}' for count in frame_counts])}."
        )
    roles: dict[Column, Role] = {}
    tables_by_name: dict[str, dict[Column, Role]] = {}
    for path, table in zip(paths, tables, strict=True):
        for column, role in table.items():
            name = column.declaration.name or f"{strip_suffixes(path)}:{column.number}"
            if role is Role.ANGLE and tables_by_name.setdefault(name, table) is not table:
                raise InputError(
                    f"Several files have an angle {format_excerpt(name)}. If they are separate runs, concatenate "
                    "them into one file. If the angles differ, give them different names."
                )
            roles[replace(column, declaration=replace(column.declaration, name=name))] = role
    return roles


def _find_columns(columns: Sequence[Column], selection: ColumnSelection) -> list[Column]:
    """Return the columns that match each name exactly, loosely, as a number from 1, or else as a pattern."""
    selected = []
    for name in map(str, [selection] if isinstance(selection, str | int) else selection):
        matches = (
            [item for item in columns if item.name == name]
            or [item for item in columns if normalize_column_name(item.name) == normalize_column_name(name)]
            or [item for item in columns if str(item.number) == name]
            or [item for item in columns if fnmatchcase(item.name, name)]
        )
        if not matches:
            raise InputError(f"There is no column {format_excerpt(name)}, only {_format_column_names(columns)}.")
        selected += matches
    return selected


def _format_column_names(columns: Sequence[Column]) -> str:
    return format_names([format_excerpt(column.name) for column in columns])


def _apply_selections(
    roles: dict[Column, Role], include: ColumnSelection, ignore: ColumnSelection, energy: str | int | None
) -> None:
    """Override `roles` by the user's choices. Only `ignore` and `energy` dismiss the evidence of a bias."""
    columns = list(roles)
    if included := _find_columns(columns, include):
        for column, role in roles.items():
            if column in included and role not in (Role.TIME, Role.BIAS):
                roles[column] = Role.ANGLE
            elif role in (Role.ANGLE, Role.UNKNOWN, Role.GROUP_MEAN):
                roles[column] = Role.OTHER
    ignored = _find_columns(columns, ignore)
    roles.update(dict.fromkeys(ignored, Role.OTHER))
    if energy is not None:
        if (energy_column := _find_columns(columns, energy)[0]) in ignored:
            raise InputError(f"The column {format_excerpt(energy_column.name)} cannot be both used and ignored.")
        roles.update({column: Role.OTHER for column in columns if roles[column] is Role.ENERGY})
        roles[energy_column] = Role.ENERGY
    else:
        roles.update({item: Role.OTHER for item in columns if roles[item] is Role.ENERGY and item.invalid_line})


def _build_frames(roles: dict[Column, Role], unit: str) -> AngleFrames:
    columns = {role: [column for column in roles if roles[column] is role] for role in Role}
    _require_known_angles(columns, unit)
    angles, energies = columns[Role.ANGLE], columns[Role.ENERGY][:1]
    for column in angles + energies:
        if column.invalid_line:
            raise InputError(
                f"Line {column.invalid_line}: There is no finite number for {format_excerpt(column.name)}."
            )
    for column in angles:
        if (declared_unit := find_declared_unit(column)) not in (None, unit):
            raise InputError(f"The file gives {format_excerpt(column.name)} in {declared_unit}, not in {unit}.")
    require_table_size(angles[0].values.size, len(angles))
    frames = AngleFrames.from_array(
        np.column_stack([column.values for column in angles]),
        unit,
        energies[0].values if energies else None,
        [column.name for column in angles],
    )
    used = {column.name: roles[column].value for column in roles if column in angles or column in energies}
    ignored_names = dict.fromkeys(column.name for column in roles if column not in angles + energies)
    return replace(frames, source=SampleSource(used, tuple(ignored_names)))


def _require_known_angles(columns: dict[Role, list[Column]], unit: str) -> None:
    # A wall that was never touched, or a weight of 1 throughout, biases nothing.
    if biases := [item for item in columns[Role.BIAS] if not any((item.values == value).all() for value in (0, 1))]:
        message = Message(
            "The frames are biased or weighted, as the column {names} shows, so their entropy is not that of the "
            "molecule. Give an unbiased run. If the frames do have equal weights, exclude that column with {@ignore=}.",
            names=_format_column_names(biases[:1]),
        )
        raise InputError(message)
    if means := columns[Role.GROUP_MEAN]:
        cause = (
            f"The column {_format_column_names(means)} is the mean over a group of angles, which is itself an angle "
            "only if the group has one. gmx angle -all also writes each angle."
        )
    elif unknowns := columns[Role.UNKNOWN]:
        cause = f"Nothing in the file shows whether these columns are angles: {_format_column_names(unknowns)}."
        for other_unit in HALF_TURNS.keys() - {unit}:
            if all(spans_circle(column.values, other_unit) for column in unknowns):
                cause += f" They may be in {other_unit}, not in {unit}."
    elif not columns[Role.ANGLE]:
        cause = f"No column holds torsion angles: {_format_column_names(list(chain(*columns.values())))}."
    else:
        return
    raise InputError(join_text(" ", [cause, _SELECTION_HINT]), "include")
