"""The frequency spectrum of a sample: the number of states with each count."""

import math
import re
from collections.abc import Iterator, Mapping, ValuesView
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.estimators.nsb_posterior import compute_posterior_moments, count_small_values, thin_spectrum

MAX_SAMPLES = 10**15
"""Below 2⁵³, so that float64 holds every count and total exactly."""

# Mapping is invariant in its key type, so `Hashable` would reject dict[str, int].
CountsLike: TypeAlias = ArrayLike | Mapping[Any, int]


class FrequencySpectrum(NamedTuple):
    """`multiplicities[i]` states occur `counts[i]` times each. Both arrays are float64 and positive."""

    counts: np.ndarray
    multiplicities: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> "FrequencySpectrum":
        """Build the spectrum of an int64 array, as `to_integer_array` returns it. Zeros are ignored."""
        histogram, out_of_range_count = count_small_values(counts)
        values = histogram[1:].nonzero()[0] + 1
        multiplicities = histogram[values]
        if out_of_range_count:
            large_counts, large_multiplicities = np.unique(
                counts[(counts < 0) | (counts >= histogram.size)], return_counts=True
            )
            if large_counts[0] < 0:
                raise InputError(f"Counts cannot be negative, but one is {large_counts[0]}.")
            values = np.concatenate([values, large_counts])
            multiplicities = np.concatenate([multiplicities, large_multiplicities])
        return cls(values.astype(float), multiplicities.astype(float))._validate_sample_count()

    @classmethod
    def from_multiplicities(cls, multiplicities: Mapping[int, int]) -> "FrequencySpectrum":
        if not hasattr(multiplicities, "items"):
            raise create_parameter_error(
                "multiplicities", "must map each count n to the number of states that occur n times."
            )
        counts = to_integer_array("Counts", [count for count, _ in multiplicities.items()])
        state_counts = to_integer_array("Multiplicities", multiplicities)
        if min(counts.min(), state_counts.min()) < 0:
            raise InputError("Counts and multiplicities cannot be negative.")
        is_nonzero = (counts > 0) & (state_counts > 0)
        order = counts[is_nonzero].argsort()
        return cls(
            counts[is_nonzero][order].astype(float), state_counts[is_nonzero][order].astype(float)
        )._validate_sample_count()

    def _validate_sample_count(self) -> "FrequencySpectrum":
        if not 1 <= (sample_count := self.sample_count) <= MAX_SAMPLES:
            raise InputError(f"The counts must sum to between 1 and {MAX_SAMPLES:.0e} samples, not {sample_count:,}.")
        return self

    @property
    def sample_count(self) -> int:
        return int(self.counts @ self.multiplicities)

    @property
    def distinct_count(self) -> int:
        return int(self.multiplicities.sum())

    @property
    def coincidence_count(self) -> int:
        return self.sample_count - self.distinct_count

    def get_multiplicity(self, count: int) -> float:
        """Return the number of states that occur exactly `count` times."""
        return float(self.multiplicities[self.counts == count].sum())

    def compute_log_k(self, k: int | None) -> float:
        """Validate `k` against the number of distinct states and return ln K, which is infinite for None."""
        if k is None:
            return math.inf
        if isinstance(k, bool) or not (isinstance(k, Integral) or (isinstance(k, Real) and k % 1 == 0)):
            raise InputError(f"K, the number of possible states, must be an integer, not {k!r}.", "k")
        if int(k) < 1:
            raise InputError("K, the number of possible states, must be positive.", "k")
        if int(k) < self.distinct_count:
            raise InputError(f"K is {int(k):,}, but the sample has {self.distinct_count:,} distinct states.", "k")
        return math.log(int(k))

    def compute_nsb_moments(self, log_k: float, fraction: float = 1.0) -> tuple[float, float]:
        """Return NSB's posterior mean and variance for the expected spectrum of a random `fraction` of the samples."""
        counts, multiplicities = self if fraction == 1 else thin_spectrum(self.counts, self.multiplicities, fraction)
        return compute_posterior_moments(counts, multiplicities, log_k)


def to_integer_array(name: str, values: object) -> np.ndarray:
    """Convert a sequence or a mapping's values to int64. `FrequencySpectrum` checks the signs, which saves a pass."""
    try:
        values = values.values() if isinstance(values, Mapping) else values
        array = np.asarray(list(values) if isinstance(values, ValuesView | Iterator) else values)
        if array.dtype.kind == "O":
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError):
        array = np.asarray(None)
    if array.ndim != 1 or array.size == 0 or array.dtype.kind not in "iuf":
        raise create_parameter_error(
            name, "must be a list of one or more integers. For raw samples use Sample.from_states."
        )
    if array.dtype.kind != "i":
        is_invalid = ~((array == np.floor(array)) & (np.abs(array) <= np.float64(MAX_SAMPLES)))
        if is_invalid.any():
            raise create_parameter_error(
                name, f"must be integers up to {MAX_SAMPLES:.0e}, not {array[is_invalid.argmax()]}."
            )
    return np.require(array, np.int64, ["C", "W"])


def parse_state_count(text: str) -> int:
    """Parse K, the number of possible states.

    Parameters
    ----------
    text : str
        Written like 34216104, 34,216,104, 1e14, 21^300 or 21**300.

    Returns
    -------
    int
    """
    # A single point is not accepted as a thousands separator, since it may be a decimal point.
    if re.fullmatch(r"[1-9]\d{0,2}(?:([,_'’\s])\d{3}(?:\1\d{3})*|(?:\.\d{3}){2,})", text.strip()):
        text = re.sub(r"\D", "", text)
    if match := re.fullmatch(r"(\d{1,4000})(?:\.(\d{1,30}))?(?:e\+?(\d{1,5}))?", text.strip().lower()):
        integer_digits, decimals, exponent = match.groups("")
        k, remainder = divmod(int(integer_digits + decimals) * 10 ** int(exponent or 0), 10 ** len(decimals))
        if (
            k and not remainder and (exponent or len(decimals) != 3)
        ):  # 1.000 is ambiguous: the point may separate thousands
            return k
    if (match := re.fullmatch(r"([1-9]\d{0,19}) ?(?:\^|\*\*) ?(\d{1,5})", text.strip())) is not None:
        return int(match[1]) ** int(match[2])
    raise InputError(f"K must be a positive integer, written like 5000, 1e14 or 21^300, not {text[:60]!r}.", "k")
