"""The input of `estimate_angle_entropy`: validated angles, with a row for each frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError
from entropy_core.estimators.sample import SampleSource, to_energy_array

HALF_TURNS = {"degrees": 180.0, "radians": math.pi}
MIN_FRAMES, MAX_ANGLES, MAX_VALUES = 4, 300, 200_000_000
RANGE_HINT = "If it is not an angle, exclude it or select it as the energy; if it is unwrapped, wrap it."


@dataclass(frozen=True, eq=False)
class AngleFrames:
    """Torsion angles in the order of time. Create it with `from_array` or `read_angles`.

    Attributes
    ----------
    angles : ndarray
        (frames, angles), in radians.
    names : tuple of str
    energies : ndarray or None
        The energy of each frame.
    source : SampleSource
        The columns that `read_angles` used and ignored.
    """

    angles: np.ndarray = field(repr=False)
    names: tuple[str, ...]
    energies: np.ndarray | None = field(default=None, repr=False)
    source: SampleSource = field(default_factory=SampleSource, repr=False)

    @classmethod
    def from_array(
        cls, angles: ArrayLike, unit: str, energies: ArrayLike | None = None, names: Sequence[str] | None = None
    ) -> "AngleFrames":
        """Validate an array of angles.

        Parameters
        ----------
        angles : array_like
            One row for each frame, and one column for each angle, within one turn of 0.
        unit : {"degrees", "radians"}
        energies : array_like, optional
            The energy of each frame, in any unit.
        names : sequence of str, optional
            By default the columns of a DataFrame, or numbers from 1.

        Returns
        -------
        AngleFrames
        """
        require_angle_unit(unit)
        try:
            values = np.array(angles, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"Angles must be a table of numbers: {error}.") from None
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or len(values) < MIN_FRAMES or not values.size:
            raise InputError(
                f"Angles need a row for each of at least {MIN_FRAMES} frames, and a column for each angle, "
                f"not the shape {values.shape}."
            )
        require_table_size(*values.shape)
        labels = tuple(map(str, getattr(angles, "columns", range(1, values.shape[1] + 1)) if names is None else names))
        if len(labels) != values.shape[1]:
            raise InputError(f"There are {len(labels)} names for {values.shape[1]} angles.")
        _validate_ranges(values, labels, unit)
        values *= math.pi / HALF_TURNS[unit]
        return cls(values, labels, None if energies is None else to_energy_array(energies, len(values)))


def require_angle_unit(unit: str) -> None:
    if unit not in HALF_TURNS:
        raise InputError(f"The unit of the angles must be degrees or radians, not {unit!r}.")


def require_table_size(frame_count: int, angle_count: int) -> None:
    if angle_count > MAX_ANGLES or frame_count * angle_count > MAX_VALUES:
        raise InputError(f"The limits are {MAX_ANGLES} angles, and {MAX_VALUES:,} values in all. Give a subset.")


def _validate_ranges(values: np.ndarray, names: Sequence[str], unit: str) -> None:
    minima, maxima = values.min(axis=0), values.max(axis=0)
    magnitudes = np.maximum(-minima, maxima)
    for name, magnitude, is_constant in zip(names, magnitudes, minima == maxima, strict=True):
        if not math.isfinite(magnitude):
            raise InputError(f"The angle {name[:60]!r} has a value that is missing or not finite.")
        if magnitude > 2.001 * HALF_TURNS[unit]:
            hint = "The angles may be in degrees." if unit == "radians" and magnitudes.min() > 7 else RANGE_HINT
            raise InputError(f"The column {name[:60]!r} reaches {magnitude:g} {unit}, over a full turn. {hint}")
        if is_constant:
            raise InputError(f"The angle {name[:60]!r} is constant, so its entropy is −∞. Exclude it.")
    if unit == "degrees" and magnitudes.max() < 2.001 * math.pi:
        raise InputError("Every angle is within 6.3 degrees of 0, so they appear to be in radians.")
