"""The input of the estimators: a count, and optionally an energy, for each distinct state."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.estimators.independence import find_thinning_stride
from entropy_core.estimators.spectrum import CountsLike, FrequencySpectrum, to_integer_array
from entropy_core.provenance import InputRecord, Provenance, record_arrays, record_file

MAX_ENERGY = 1e100
_BLOCK_SIZE = 2**16

States: TypeAlias = Collection[Hashable] | Collection[ArrayLike]


@dataclass(frozen=True)
class SampleSource:
    """How a file was interpreted.

    Attributes
    ----------
    roles : dict
        Maps the name of each column used to its role: "state", "energy", "count", "multiplicity" or "angle".
    ignored : tuple of str
        The names of the other columns.
    k : int or None
        The number of possible states that a sequence file implies.
    is_family : bool
        Whether the file looks like an alignment of a natural family.
    files : tuple of InputRecord
        The name and checksum of each file.
    """

    roles: dict[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    k: int | None = field(default=None, repr=False)
    is_family: bool = False
    files: tuple[InputRecord, ...] = field(default=(), repr=False, compare=False)

    def to_dict(self) -> dict[str, object]:
        """Return the `columns` of the JSON output."""
        return {"used": list(self.roles), "ignored": list(self.ignored), "roles": self.roles}

    def add_files(self, paths: Iterable[object]) -> "SampleSource":
        return replace(self, files=tuple(filter(None, (record_file("samples", path) for path in paths))))

    def create_provenance(self, arrays: Iterable[np.ndarray | None], **settings: Any) -> Provenance:
        """`arrays` identify samples that are not from a file."""
        given_arrays = (array for array in arrays if array is not None)
        return Provenance(self.files or (record_arrays("samples", "arrays", *given_arrays),), settings)

    def format_columns(self) -> str:
        """Name the columns used and ignored, or return an empty string if the sample is not from a file."""
        used = ", ".join(
            f"{format_names([repr(name[:40]) for name in self.roles if self.roles[name] == role])} ({role})"
            for role in dict.fromkeys(self.roles.values())
        )
        ignored = format_names([repr(name[:40]) for name in self.ignored])
        return f"Columns used: {used}. Ignored: {ignored or 'none'}." if used else ""


def format_names(names: Sequence[str], max_count: int = 12) -> str:
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


@dataclass(frozen=True, eq=False)
class Sample:
    """The counts and energies of the distinct states in a sample.

    Create it with `from_states`, `from_counts` or `read_samples`. The constructor does not validate its arguments.

    Attributes
    ----------
    counts : ndarray
        The positive int64 count of each distinct state.
    energies : ndarray or None
        The energy of each distinct state, in ascending order, so that an energy interval is a slice.
    spectrum : FrequencySpectrum
        The multiplicity of each count.
    stride : int
        The thinning interval. Above 1 if the samples were serially correlated.
    source : SampleSource
        The columns that `read_samples` used and ignored, and what a sequence file implies.
    """

    counts: np.ndarray = field(repr=False)
    energies: np.ndarray | None = field(repr=False)
    spectrum: FrequencySpectrum = field(repr=False)
    stride: int = 1
    source: SampleSource = field(default_factory=SampleSource)

    @classmethod
    def from_counts(cls, counts: CountsLike, energies: ArrayLike | None = None) -> "Sample":
        """Create a sample from the count of each state.

        Parameters
        ----------
        counts : array_like or mapping
            Non-negative integers. The samples are assumed to be independent.
        energies : array_like, optional
            The energy of each state, in the order of `counts`.

        Returns
        -------
        Sample
        """
        integer_counts = to_integer_array("Counts", counts)
        return cls._from_validated_counts(
            integer_counts, None if energies is None else to_energy_array(energies, integer_counts.size)
        )

    @classmethod
    def from_states(cls, states: States, energies: ArrayLike | None = None, *, independent: bool = False) -> "Sample":
        """Create a sample from the states in the order in which they were drawn.

        Parameters
        ----------
        states : sequence or array
            One label, sequence or array row for each sample.
        energies : array_like, optional
            The energy of each sample.
        independent : bool
            Skip the test for serial correlation, as sorted samples require. By default correlated samples are
            thinned, and their estimates are marked as unreliable.

        Returns
        -------
        Sample
        """
        state_ids = find_first_occurrences(states)
        labels = cast(Sequence[object], getattr(states, "iloc", states))
        return cls.from_state_ids(state_ids, energies, None, lambda row: repr(str(labels[row])[:60]), independent)

    @classmethod
    def from_state_ids(
        cls,
        state_ids: np.ndarray,
        energies: ArrayLike | None,
        counts: np.ndarray | None,
        describe_state: Callable[[int], str],
        independent: bool = False,
    ) -> "Sample":
        """Create a sample from the output of `find_first_occurrences`. `describe_state` formats a row for errors."""
        if energies is not None:
            energies = to_energy_array(energies, state_ids.size)
            _require_consistent_energies(state_ids, energies, describe_state)
        stride = 1 if independent or counts is not None else find_thinning_stride(state_ids)
        totals = np.bincount(state_ids[::stride], counts, minlength=state_ids.size)
        return cls._from_validated_counts(to_integer_array("Counts", totals), energies, stride)

    @classmethod
    def _from_validated_counts(cls, counts: np.ndarray, energies: np.ndarray | None, stride: int = 1) -> "Sample":
        spectrum = FrequencySpectrum.from_counts(counts)
        if energies is None:
            return cls(counts[counts > 0], None, spectrum, stride)
        order = counts.nonzero()[0]
        order = order[energies[order].argsort()]
        return cls(counts[order], energies[order], spectrum, stride)

    def __repr__(self) -> str:
        thinning_suffix = f", thinned to one in {self.stride:,}" if self.stride > 1 else ""
        energy_suffix = "" if self.energies is None else ", with energies"
        sizes = f"{self.spectrum.sample_count:,} samples of {self.counts.size:,} distinct states"
        return sizes + energy_suffix + thinning_suffix


def require_sample(sample: Sample) -> None:
    if not isinstance(sample, Sample):
        raise create_parameter_error(
            "sample", "must be a Sample from Sample.from_states, Sample.from_counts or read_samples."
        )


def require_energies(sample: Sample) -> np.ndarray:
    if not isinstance(sample, Sample) or sample.energies is None:
        raise InputError("This estimator requires a Sample with energies.")
    return sample.energies


def _require_consistent_energies(
    state_ids: np.ndarray, energies: np.ndarray, describe_state: Callable[[int], str]
) -> None:
    unequal_rows = np.flatnonzero(energies[state_ids] != energies)
    # The tolerance allows for float32 rounding and for the order of summation.
    conflicting_rows = unequal_rows[
        ~np.isclose(energies[state_ids[unequal_rows]], energies[unequal_rows], rtol=1e-6, atol=1e-9)
    ]
    if conflicting_rows.size:
        row, first_row = conflicting_rows[0], state_ids[conflicting_rows[0]]
        raise InputError(
            f"The state {describe_state(first_row)} has two energies, {energies[first_row]} and {energies[row]}."
        )


def to_energy_array(values: ArrayLike, size: int) -> np.ndarray:
    try:
        energies = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Energies must be numbers: {error}.") from None
    if energies.shape != (size,):
        raise InputError(f"There must be one energy for each of the {size:,} entries, not {energies.size:,}.")
    if not -MAX_ENERGY < energies.min() <= energies.max() < MAX_ENERGY:
        raise InputError(f"Energies must be finite numbers, below {MAX_ENERGY:g} in magnitude.")
    return energies


def find_first_occurrences(states: States) -> np.ndarray:
    """Return a state ID for each sample: the index of the first sample with the same state."""
    if (
        isinstance(states, str | bytes | Mapping | set)
        or not isinstance(states, Collection)
        or getattr(states, "ndim", 1) == 0
    ):
        raise InputError("States must be a list or an array, with one label, sequence or row for each sample.")
    if len(states) == 0:
        raise InputError("There are no samples.")
    if hasattr(states, "__array__"):
        states = np.asarray(states)
        if states.dtype.kind != "O":
            return _find_first_occurrences_in_array(states)
    first_row_by_state: dict[object, int] = {}
    keys = (tuple(np.ravel(state).tolist()) if isinstance(state, np.ndarray) else state for state in states)
    keys = (tuple(key) if isinstance(key, list) else key for key in keys)
    try:
        state_ids = np.fromiter(map(first_row_by_state.setdefault, keys, count()), np.int64, len(states))
        has_missing = any(key is None or key != key for key in first_row_by_state)
    except TypeError as error:
        raise InputError(f"States must be labels, sequences or rows of numbers: {error}.") from None
    if has_missing:
        raise InputError("Some states are missing (None or NaN).")
    return state_ids


def _find_first_occurrences_in_array(states: np.ndarray) -> np.ndarray:
    if states.size == 0 or (states.dtype.kind == "f" and np.isnan(states).any()):
        raise InputError("Some states are missing (empty or NaN).")
    if states.ndim > 1:
        # Rows are compared as bytes, and adding 0 turns −0.0 into 0.0.
        matrix = np.ascontiguousarray(states + 0 if states.dtype.kind == "f" else states).reshape(len(states), -1)
        states = matrix.view(f"V{matrix[0].nbytes}").ravel()
    # np.unique would allocate several copies of the full rows.
    order = states.argsort()
    is_run_start = np.ones(order.size, bool)
    for start in range(0, order.size, _BLOCK_SIZE):
        block = states[order[start : start + _BLOCK_SIZE + 1]]
        is_run_start[start + 1 : start + block.size] = block[1:] != block[:-1]
    sorted_ids = np.minimum.reduceat(order, is_run_start.nonzero()[0])[is_run_start.cumsum() - 1]
    state_ids = np.empty_like(sorted_ids)
    state_ids[order] = sorted_ids
    return state_ids
