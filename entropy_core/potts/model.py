"""The parameters of a Potts model: E(x) = −Σ h[i, xᵢ] − Σ_{i<j} J[i, xᵢ, j, xⱼ]."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from string import ascii_uppercase, digits

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError
from entropy_core.formatting import Message

ALPHABETS = {"protein": "-ACDEFGHIKLMNPQRSTVWY", "rna": "-ACGU", "dna": "-ACGT"}
MAX_SITES = 5000
MAX_STATES = 64
MAX_COUPLING_BYTES = 4 * 2**30
FORBIDDING_DEFICIT = 500.0
"""A field this far below its site's largest forbids the state at every temperature, unless couplings cancel it."""
GENERIC_LETTERS = digits + ascii_uppercase + ascii_uppercase.lower() + "+*"


def resolve_alphabet(alphabet: str) -> str:
    """Return the letters of "protein", "rna" or "dna"; anything else is itself the letters."""
    letters = ALPHABETS.get(alphabet.lower(), alphabet)
    if len(set(letters)) != len(letters) or not all("!" <= letter <= "~" for letter in letters):
        raise InputError(f"The alphabet {alphabet!r} must be protein, rna, dna, or distinct ASCII letters.", "alphabet")
    return letters


def get_default_alphabet(states: int) -> str:
    """Return the letters of a model that names none."""
    return {21: ALPHABETS["protein"], 20: ALPHABETS["protein"][1:], 5: ALPHABETS["rna"]}.get(
        states, GENERIC_LETTERS[:states]
    )


def require_size(length: int, states: int) -> None:
    """Refuse, before anything is allocated, a model beyond the stated limits."""
    byte_count = 4 * (length * states) ** 2
    if not (1 <= length <= MAX_SITES and 2 <= states <= MAX_STATES and byte_count <= MAX_COUPLING_BYTES):
        raise InputError(
            f"A model of {length:,} sites and {states:,} states would need {byte_count / 2**30:.3g} GiB for its "
            f"couplings. The limits are 1 to {MAX_SITES:,} sites, 2 to {MAX_STATES} states and "
            f"{MAX_COUPLING_BYTES // 2**30} GiB."
        )


@dataclass(frozen=True, eq=False)
class ModelMetadata:
    """What a model's file provides besides its parameters."""

    source: str = ""
    """The path that was read."""
    notes: tuple[str, ...] = ()
    """Sentences for the report, on how the file was interpreted."""
    candidate_alphabets: tuple[str, ...] = ()
    """The known letter orders among which sequences may decide, if the file stores none."""
    is_order_assumed: bool = False
    """Whether neither the file, the user nor any sequences have determined the letter order."""
    chains: np.ndarray | None = field(default=None, repr=False)
    """(n, L) uint8 states of the chains that were saved with the model."""
    focus_sequence: str = ""
    positions: tuple[int, ...] = ()
    """Each site's 1-based position in the full-length focus sequence or its alignment."""
    columns: tuple[int, ...] = ()
    """Each site's 1-based column in the alignment that it was fitted to, if the fit left out other columns."""
    column_count: int = 0
    """Of that alignment, without its insertions."""
    is_fit_converged: bool | None = None
    """None unless Entropy Lab fitted the model."""


@dataclass(frozen=True, eq=False)
class PottsModel:
    """An immutable Potts model.

    Create one with `from_arrays` or `read_model`, which validate their input; the constructor does not. The arrays are
    read-only, so that results and fingerprints cannot go stale. `with_parameters` derives a changed model.
    """

    fields: np.ndarray = field(repr=False)
    """(L, q) float64, finite."""
    couplings: np.ndarray = field(repr=False)
    """(L, q, L, q) float32, finite, symmetric, and 0 where i = j."""
    alphabet: str
    name: str = "model"
    metadata: ModelMetadata = field(default_factory=ModelMetadata, repr=False)

    def __post_init__(self) -> None:
        self.fields.flags.writeable = self.couplings.flags.writeable = False

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # Copies and unpickled arrays are writeable unless they pass through the constructor.
        return type(self), (self.fields, self.couplings, self.alphabet, self.name, self.metadata)

    @classmethod
    def from_arrays(
        cls, fields: ArrayLike, couplings: ArrayLike | None = None, alphabet: str | None = None, name: str = "model"
    ) -> "PottsModel":
        """Create a model from copies of the arrays.

        Parameters
        ----------
        fields : array (L, q)
            h[i, a]. A field of -999 forbids the state.
        couplings : array (L, q, L, q), optional
            J[i, a, j, b]. Each pair of sites is given once, or twice with equal values.
        alphabet : str, optional
            "protein", "rna", "dna" or the q letters. The default follows from q.
        name : str
            The name in reports.

        Returns
        -------
        PottsModel
        """
        coupling_array = None if couplings is None else _copy_array("couplings", couplings, np.float32)
        return build_model(_copy_array("fields", fields, np.float64), coupling_array, alphabet, name)

    def with_parameters(self, *, fields: ArrayLike | None = None, couplings: ArrayLike | None = None) -> "PottsModel":
        """Derive a model with other parameters, and the same alphabet and name.

        Parameters
        ----------
        fields, couplings : array, optional
            As in `from_arrays`, such as an edited `model.fields.copy()`. The default keeps this model's.

        Returns
        -------
        PottsModel
        """
        fields = self.fields if fields is None else fields
        model = self.from_arrays(fields, self.couplings if couplings is None else couplings, self.alphabet, self.name)
        metadata = replace(self.metadata, source="", is_fit_converged=None)
        return replace(model, metadata=metadata) if model.length == self.length else model

    def require_letter_order(self) -> None:
        """Raise `InputError` if the letter of each state is only assumed. Call this before a result depends on it."""
        if self.metadata.is_order_assumed:
            raise InputError(
                Message(
                    "The model file has integer states and stores no letter order, and no sequences decide it. Give "
                    "the family's sequences as {@alignment=}, or the letters in the order of the states as "
                    "{@alphabet=}. Known orders: {orders}.",
                    orders=", ".join(self.metadata.candidate_alphabets),
                ),
                "alphabet",
            )

    @property
    def length(self) -> int:
        """The number of sites, L."""
        return self.fields.shape[0]

    @property
    def states(self) -> int:
        """The number of states at each site, q."""
        return self.fields.shape[1]

    @property
    def site_numbers(self) -> tuple[int, ...]:
        """The number by which users name each site: from 1, or its column in the alignment if a fit left some out."""
        return self.metadata.columns or tuple(range(1, self.length + 1))

    @cached_property
    def forbidden(self) -> np.ndarray:
        """(L, q), true for the states that have probability 0."""
        deficits = self.fields.max(axis=1, keepdims=True) - self.fields
        forbidden = deficits >= FORBIDDING_DEFICIT
        for site in np.flatnonzero(forbidden.any(axis=1)):  # in some gauges the couplings cancel the deficit
            couplings = self.couplings[site]
            max_compensation = (couplings - couplings[deficits[site].argmin()]).max(axis=2).sum(axis=1)
            forbidden[site] &= deficits[site] - max_compensation >= FORBIDDING_DEFICIT / 10
        forbidden.flags.writeable = False
        return forbidden

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal parameters, whatever file they came from."""
        digest = hashlib.sha256(repr(self.fields.shape).encode())
        for array in (self.fields, *self.couplings):
            digest.update(np.ascontiguousarray(array + 0).data)  # adding 0 turns −0 into 0
        return digest.hexdigest()[:16]

    def decode(self, sequence: np.ndarray) -> str:
        """Return the letters of one row of state indices."""
        return "".join(self.alphabet[state] for state in sequence)

    def energies(self, sequences: ArrayLike) -> np.ndarray:
        """Compute the energy E of sequences.

        Parameters
        ----------
        sequences : str, sequence of str, or array (n, L) or (L,)
            Letters of `alphabet`, or state indices.

        Returns
        -------
        ndarray (n,)
        """
        from entropy_core.potts.energies import compute_energies  # deferred, since it imports numba

        return compute_energies(self.fields, self.couplings, self.as_states(sequences))

    def as_states(self, sequences: ArrayLike) -> np.ndarray:
        """Validate one or more sequences of letters or state indices, and return them as (n, L) uint8."""
        rows = np.atleast_2d(sequences)
        if rows.dtype.kind in "UO" and rows.size and all(isinstance(text, str) for text in rows.flat):
            texts = rows.ravel() if len(rows) == 1 else ["".join(letters) for letters in rows]
            rows = np.array([self._encode_letters(str(text)) for text in texts])
        if rows.ndim != 2 or rows.dtype.kind not in "iu" or rows.size == 0:
            raise InputError("Sequences must be one or more strings, or rows of integer states.")
        if rows.shape[1] != self.length:
            raise InputError(f"The sequences have {rows.shape[1]} sites, but the model has {self.length}.")
        if rows.min() < 0 or rows.max() >= self.states:
            raise InputError(f"States must lie from 0 to {self.states - 1}.")
        return np.ascontiguousarray(rows, np.uint8)

    def _encode_letters(self, text: str) -> list[int]:
        self.require_letter_order()
        if len(text) != self.length:
            raise InputError(f"A sequence has {len(text)} sites, but the model has {self.length}.")
        states = [self.alphabet.find(letter) for letter in text]
        if -1 in states:
            position = states.index(-1)
            raise InputError(f"The letter {text[position]!r} at position {position + 1} is not in {self.alphabet}.")
        return states


def build_model(
    fields: np.ndarray, couplings: np.ndarray | None, alphabet: str | None, name: str = "model"
) -> PottsModel:
    """Validate as `PottsModel.from_arrays` does, but take ownership of the float32 `couplings` instead of copying."""
    fields = np.ascontiguousarray(fields, np.float64)
    require_finite("fields", fields)
    if fields.ndim != 2:
        raise InputError(f"fields must have the shape (L, q), not {fields.shape}.")
    length, states = fields.shape
    require_size(length, states)
    letters = get_default_alphabet(states) if alphabet is None else resolve_alphabet(alphabet)
    if len(letters) != states:
        raise InputError(
            f"The alphabet {letters!r} has {len(letters)} letters, but the model has {states} states.", "alphabet"
        )
    if couplings is None:
        return PottsModel(fields, np.zeros(fields.shape * 2, np.float32), letters, name)
    require_finite("couplings", couplings)
    if couplings.shape != fields.shape * 2:
        raise InputError(
            f"couplings must have the shape (L, q, L, q) = {fields.shape * 2}, not {couplings.shape}. "
            "For (L, L, q, q), pass couplings.transpose(0, 2, 1, 3)."
        )
    _symmetrize_couplings(couplings)
    return PottsModel(fields, couplings, letters, name)


def require_finite(name: str, array: np.ndarray) -> None:
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        raise InputError(f"{name} hold NaN or infinite values. To forbid a state, give it a field of -999.")


def _copy_array(name: str, values: ArrayLike, dtype: type) -> np.ndarray:
    try:
        return np.array(values, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


def _symmetrize_couplings(couplings: np.ndarray) -> None:
    """Fill both triangles, one site at a time so that no second copy is made."""
    for i in range(len(couplings)):
        if couplings[i, :, i].any():
            raise InputError(f"Site {i} is coupled to itself: couplings[{i}, :, {i}, :] must be 0.")
        upper, lower = couplings[i, :, i + 1 :], couplings[i + 1 :, :, i].transpose(2, 0, 1)
        if not lower.any():
            lower[...] = upper
        if np.array_equal(upper, lower):
            continue
        has_upper, has_lower = upper.any(axis=(0, 2)), lower.any(axis=(0, 2))
        differ = has_upper & has_lower & ~np.isclose(upper, lower, rtol=1e-5, atol=1e-6).all(axis=(0, 2))
        if differ.any():
            raise InputError(f"The two triangles of the couplings disagree at sites {i} and {i + 1 + differ.argmax()}.")
        upper[...] = lower[...] = np.where(np.expand_dims(has_upper, 1), upper, lower)
