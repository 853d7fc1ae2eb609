"""Which columns of a table are angles: by what the file declares, then by their names, then by their values."""

import re

import numpy as np

from entropy_core.estimators.angles.frames import HALF_TURNS
from entropy_core.io.tables.angle_columns import Column
from entropy_core.io.tables.angle_headers import Role
from entropy_core.io.tables.layout import is_counter_name, normalize_column_name

_ENERGY_NAME_PATTERN = re.compile(r".*(energ|potential|enthalp).*|ener?|[EU]|pe|e_?p?(pot|tot)|pot_?eng?")
_BIAS_WORD_PATTERN = re.compile(r"[rv]?bias.*|(log|ln|re)?weights?|(log|ln)w|counts?|restraints?|umbrella|boost")
_OTHER_WORD_PATTERN = re.compile(
    r"temp|temperature|pressure|vol|volume|density|rms[df]?|rg|rog|rgyr|radgyr|radius|gyration|sasa|area|dist|distance"
    r"|length|average|avg|mean|std|sigma|error|sin|cos|velocity|force|nm|å|angstroms?|kj|kcal"
)
_ANGLE_WORD_PATTERN = re.compile(
    r"phi|psi|omega|chip?|theta|[φϕψωχθ]"
    r"|dih|dihe?d?|dihedrals?|tors?|torsions?|angles?|deg|degrees?|rad|radians?|°"
)
_GREEK_LETTER_PATTERN = re.compile(r"alpha|beta|gamma|delta|epsilon|zeta|eta|nu|tau|[αβγδεζηντ]")
"""These name the angles of nucleic acids, but beside another word they may be anything, as in delta_G."""
_UNIT_PATTERN = re.compile(r"[(\[_ ](?:(deg|degrees?|°)|rad|radians?)[)\]]?$", re.IGNORECASE)
_MIN_COUNTER_FRACTION = 0.95
_MEAN_TOLERANCE_DEGREES = 0.02


def find_declared_unit(column: Column) -> str | None:
    """Return the unit that the file gives for the column, such as at the end of its name."""
    match = _UNIT_PATTERN.search(column.declaration.name)
    return column.declaration.unit or (match and ("degrees" if match[1] else "radians"))


def assign_roles(columns: list[Column], unit: str) -> list[Role]:
    """Return a role for each column, which is UNKNOWN where there is no evidence."""
    # Among columns named a, b, c and so on, e and u are not energies.
    is_alphabet = sum(len(item.declaration.name) == 1 and item.name not in "eEuUtT" for item in columns) > 2
    roles = [_find_named_role(column, is_alphabet) for column in columns]
    has_angle_names = Role.ANGLE in roles
    for index, column in enumerate(columns):
        if roles[index] is not Role.UNKNOWN:
            continue
        if np.isnan(column.values).all():
            roles[index] = Role.OTHER
        elif _is_increasing(column.values):
            roles[index] = Role.TIME
        elif _is_mean_of_others(column.values, [other.values for other in columns[index + 1 :]], unit):
            roles[index] = Role.OTHER
        elif not (has_angle_names and column.declaration.name) and spans_circle(column.values, unit):
            roles[index] = Role.ANGLE
    return roles


def _find_named_role(column: Column, is_alphabet: bool) -> Role:
    name, declared_role = column.declaration.name, column.declaration.role
    if declared_role in (Role.BIAS, Role.TIME, Role.GROUP_MEAN) or (declared_role is Role.ANGLE and not name):
        return declared_role
    words = re.findall(r"[^\W\d_]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    normalized_name = name if len(name) == 1 else normalize_column_name(name)
    if declared_role is Role.ANGLE and column.declaration.unit:
        return Role.ANGLE
    if any(map(_BIAS_WORD_PATTERN.fullmatch, words)):
        return Role.BIAS
    if _ENERGY_NAME_PATTERN.fullmatch(normalized_name) or (normalized_name in ("e", "u") and not is_alphabet):
        return Role.ENERGY
    if is_counter_name(name):
        return Role.TIME if _is_increasing(column.values) else Role.OTHER
    if any(map(_OTHER_WORD_PATTERN.fullmatch, words)) or declared_role is Role.OTHER:
        return Role.OTHER
    is_angle = any(map(_ANGLE_WORD_PATTERN.fullmatch, words)) or _GREEK_LETTER_PATTERN.fullmatch(" ".join(words))
    return Role.ANGLE if is_angle else Role.UNKNOWN


def _is_increasing(values: np.ndarray) -> bool:
    """Whether nearly every step is an increase, as for a time that may restart, or none is a decrease."""
    steps = np.diff(values)
    return values.size > 10 and bool(np.mean(steps > 0) > _MIN_COUNTER_FRACTION or steps.min() == 0 < steps.max())


def _is_mean_of_others(values: np.ndarray, others: list[np.ndarray], unit: str, row_count: int = 1000) -> bool:
    """Whether `values` is the mean of `others`, each shifted by any number of turns, as `gmx angle` writes it."""
    half_turn, total = HALF_TURNS[unit], sum(other[:row_count].astype(float) for other in others)
    with np.errstate(invalid="ignore"):
        differences = (len(others) * values[:row_count] - total + half_turn) % (2 * half_turn) - half_turn
    return bool(np.abs(differences).max() < len(others) * _MEAN_TOLERANCE_DEGREES * half_turn / 180)


def spans_circle(values: np.ndarray, unit: str) -> bool:
    """Whether the values cover over half of the range from −180° to 180°, or from 0° to 360°, and stay within it."""
    minimum, maximum = np.array([np.nanmin(values), np.nanmax(values)], float) / HALF_TURNS[unit]
    is_signed = -1.001 < minimum < 0 < maximum < 1.001
    # In radians, a distance could fill the positive range as well.
    is_positive = minimum >= 0 and 1.5 < maximum < 2.001 and (unit == "degrees" or minimum < 0.01 < 1.99 < maximum)
    return bool(maximum > minimum + 1 and (is_signed or is_positive))
