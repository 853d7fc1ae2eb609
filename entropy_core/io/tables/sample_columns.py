"""Detection of columns whose meaning is ambiguous, from the first rows of a sample table."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from entropy_core.errors import InputError
from entropy_core.estimators.sample import format_names
from entropy_core.io.files import format_excerpt
from entropy_core.io.tables.layout import (
    TableLayout,
    is_counter_name,
    normalize_column_name,
)
from entropy_core.io.tables.sample_header import EXCLUSION_HINT, MULTIPLICITY_HINT, SELECTION_HINT, create_hinted_error

_MISSING_VALUES = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_COUNT_NAME_PATTERN = re.compile(
    r"count|cop(y|ie)|read|size|clone|abund|freq|weight|num|umi|template|multipl|occur|hit|obs|total|^n[ _.]"
)
_PLURALS = {"count": "counts", "energy": "energies"}
_MIN_ROW_INDEX_LENGTH = 30
"""A shorter column of consecutive integers may as well hold energies or counts."""


def validate_columns(layout: TableLayout, rows: Sequence[Sequence[str]], selected_roles: Collection[str]) -> None:
    """Raise `InputError` if the state column is largely missing, or an unused column could change the result."""
    if len(rows) < 2 or layout.row_state_indices or "multiplicity" in layout.columns:
        return
    cells = [[cell.strip() for cell in column] for column in zip(*rows, strict=False)]
    states = cells[layout.columns["state"]] if "state" in layout.columns else None
    if states and "state" not in selected_roles:
        _reject_missing_states(layout, states)
    unused_indices = [index for index in layout.unused_indices if index not in layout.ignored_indices]
    numbers = {index: _parse_numbers(cells[index]) for index in unused_indices}
    if "count" in layout.columns and "state" not in selected_roles:
        _reject_multiplicities(layout, cells, selected_roles)
    for role, is_candidate in (("count", _could_be_counts), ("energy", _could_be_energies)):
        candidates = [
            index
            for index, values in numbers.items()
            if role not in layout.columns
            and values is not None
            and not _is_metadata(layout.header[index], values)
            and is_candidate(layout, layout.header[index], values, states, bool(selected_roles))
        ]
        if candidates:
            raise create_hinted_error(
                f"{_describe_columns(layout, candidates)} numeric and unused, but could hold "
                f"{'counts or energies' if role == 'count' and 'energy' not in layout.columns else _PLURALS[role]}.",
                EXCLUSION_HINT,
            )
    if states is None:
        _reject_recurring_labels(layout, {index: cells[index] for index in unused_indices if numbers[index] is None})


def _describe_columns(layout: TableLayout, indices: Sequence[int]) -> str:
    names = format_names([format_excerpt(layout.get_column_name(index)) for index in indices])
    return f"The column {names} is" if len(indices) == 1 else f"The columns {names} are"


def _reject_missing_states(layout: TableLayout, states: list[str]) -> None:
    label_counts = Counter(states)
    missing_count = max(
        (count for label, count in label_counts.items() if label.casefold() in _MISSING_VALUES), default=0
    )
    if missing_count > (1 if "count" in layout.columns else max(len(states) / 2, 1)):
        raise create_state_column_error(layout, f"missing in {missing_count:,} of the first {len(states):,} rows")


def create_state_column_error(layout: TableLayout, problem: str) -> InputError:
    names = format_names([format_excerpt(layout.get_column_name(index)) for index in range(layout.column_count)])
    return create_hinted_error(
        f"{_describe_columns(layout, [layout.columns['state']])} {problem}, so it may not hold the states. "
        f"The columns are {names}.",
        SELECTION_HINT,
    )


def _parse_numbers(cells: list[str]) -> np.ndarray | None:
    """Return the values, with NaN for a missing one, or None unless the column is numeric."""
    try:
        values = np.array(
            [
                math.nan if cell.casefold() in _MISSING_VALUES else float(_remove_number_formatting(cell))
                for cell in cells
            ]
        )
    except ValueError:
        return None
    return values if np.isfinite(values).any() else None


def _remove_number_formatting(cell: str) -> str:
    if re.fullmatch(r"\d{1,3}([,.' ]\d{3}){2,}|[1-9]\d{0,2}[,' ]\d{3}", cell):
        return re.sub(r"\D", "", cell)
    return cell.replace(",", ".").replace("−", "-")


def _has_count_name(name: str) -> bool:
    return bool(_COUNT_NAME_PATTERN.search(name.casefold()))


def _is_metadata(name: str, values: np.ndarray) -> bool:
    """Whether the column is an identifier, a coordinate, a row index or a constant."""
    if is_counter_name(name) or re.fullmatch(r"[xyz]\d+", name.strip().lower()):
        return True
    steps = np.diff(values)
    is_row_index = steps[0] > 0 and np.allclose(steps, steps[0]) and values.size >= _MIN_ROW_INDEX_LENGTH
    is_unnamed_index = not name.strip() and values[0] in (0, 1) and (steps == 1).all()
    return bool(is_row_index or is_unnamed_index or ((steps == 0).all() and not _has_count_name(name)))


def _is_function_of_state(values: np.ndarray, states: list[str]) -> bool:
    value_by_state = dict(zip(states, values, strict=True))
    return np.allclose(values, [value_by_state[state] for state in states], rtol=1e-4, equal_nan=True)


def _could_be_counts(
    layout: TableLayout, name: str, values: np.ndarray, states: list[str] | None, has_selection: bool
) -> bool:
    present_values = values[np.isfinite(values)]
    is_integer = not (present_values % 1).any()
    if (present_values < 0).any() or states is None:
        return False
    has_unique_states = len(set(states)) == len(states)
    if not is_integer:  # relative abundances, which the rows would not represent either
        return bool(re.search("weight|abund|freq", name.casefold())) or (
            has_unique_states and _sums_to_whole(present_values)
        )
    if has_unique_states or _has_count_name(name):
        return True
    # A value that each occurrence of a state repeats is a property of that state.
    return not has_selection and not _is_function_of_state(values, states)


def _sums_to_whole(values: np.ndarray) -> bool:
    return any(math.isclose(values.sum(), total, rel_tol=0.01) for total in (1, 100))


def _could_be_energies(
    layout: TableLayout, name: str, values: np.ndarray, states: list[str] | None, has_selection: bool
) -> bool:
    # Omitting energies loses precision but causes no bias, so any explicit selection settles the question.
    if has_selection or (
        "count" in layout.columns and (values >= 0).all() and _sums_to_whole(values) and (values % 1).any()
    ):
        return False
    return states is None or "count" not in layout.columns or _is_function_of_state(values, states)


def _reject_multiplicities(layout: TableLayout, cells: list[list[str]], selected_roles: Collection[str]) -> None:
    """Reject two columns of integers that may be a count n and the number of states that occur n times."""
    if layout.column_count != 2 or "energy" in layout.columns or layout.ignored_indices:
        return
    other_index = 1 - layout.columns["count"]
    other_name = normalize_column_name(layout.header[other_index])
    is_integer = all(cell.isdecimal() for column in cells for cell in column)
    # The values of n are distinct and positive.
    n_indices = [index for index in (0, other_index) if is_integer and _are_distinct_and_positive(cells[index])]
    if "state" in layout.columns:
        is_ambiguous = other_name == "value"
    else:
        is_ambiguous = bool(other_name) and not other_name.endswith("id")
    if is_ambiguous and n_indices and "count" not in selected_roles:
        first_name, second_name = (format_excerpt(layout.get_column_name(i)) for i in (n_indices[0], 1 - n_indices[0]))
        raise create_hinted_error(
            f"The table may have one row for each state, or multiplicities: {second_name} states that occur "
            f"{first_name} times each.",
            MULTIPLICITY_HINT,
        )


def _are_distinct_and_positive(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(cell.strip("0") for cell in cells)


def _reject_recurring_labels(layout: TableLayout, label_columns: dict[int, list[str]]) -> None:
    """Without a state column each row is a state, which is doubtful if no column of labels tells the rows apart."""
    recurring_indices = [index for index, labels in label_columns.items() if 1 < len(set(labels)) < len(labels)]
    if recurring_indices and not any(len(set(labels)) == len(labels) for labels in label_columns.values()):
        raise create_hinted_error(
            f"{_describe_columns(layout, recurring_indices)} unused, but could hold states that occur on several rows.",
            EXCLUSION_HINT,
        )
