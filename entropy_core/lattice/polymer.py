"""The specification of a lattice polymer, and the limits of the enumeration."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import add, le

import numpy as np

from entropy_core.errors import InputError, attribute_errors, create_parameter_error, require_choice, require_integer
from entropy_core.lattice.options import ENERGIES, HP, REFERENCE_ENERGIES
from entropy_core.lattice.walks import BONDS, INITIAL_FRAME, NEXT_FRAMES, Fold, get_move_count

MAX_LENGTH = 100
MAX_SIDE = 1000
MAX_ENUMERATED_SIDE = 4
MAX_PARTIAL_WALKS = 1e10
"""Partial walks that an enumeration may visit: a few minutes on two cores."""

MAX_CHIRAL_LENGTHS: dict[tuple[int, ...], int] = {
    (1, 2, 2): 4, (1, 2, 3): 6, (1, 2, 4): 8, (1, 3, 3): 7, (1, 3, 4): 10, (1, 4, 4): 14,
    (2, 2, 2): 6, (2, 2, 3): 10, (2, 2, 4): 12, (2, 3, 3): 17, (2, 3, 4): 23,
    (2, 4, 4): 30, (3, 3, 3): 23, (3, 3, 4): 33, (3, 4, 4): 46, (4, 4, 4): 62,
}  # fmt: skip
"""Found by enumeration, and tabulated so that a longer chain is rejected immediately. A free walk can fill any box."""


@dataclass(frozen=True, init=False)
class Polymer:
    """The self-avoiding walks on the cubic lattice that fit a box in some position and orientation.

    Parameters
    ----------
    length : int
        The number of monomers, at most 100.
    box : int, sequence of three int, or None
        The sides of the box, in sites; None for no box. Stored as three sides in ascending order.
    chiral : bool
        Whether walks use the three chiral moves (T, C, H) or the five free ones (also M, S).
    reference : str, optional
        The word of the fold at which the structure, exposure and Gō energies are 0. By default it is the most compact
        fold that the enumeration or a search finds, among those of the lowest HP energy if there is a `sequence`.
    sequence : str, optional
        H or P for each monomer. It defines the energy "hp", which is −1 for each contact between two H.

    Raises
    ------
    InputError
        If the box is too small for `length`, or `reference` or `sequence` is invalid.
    """

    length: int
    box: tuple[int, ...] | None
    chiral: bool
    reference: str | None
    sequence: str | None

    def __init__(
        self,
        length: int,
        box: int | Sequence[int] | None = MAX_ENUMERATED_SIDE,
        chiral: bool = True,
        reference: str | None = None,
        sequence: str | None = None,
    ) -> None:
        object.__setattr__(self, "box", _normalize_box(box))
        object.__setattr__(self, "chiral", bool(chiral))
        require_integer("length", length, 2 + self.chiral, MAX_LENGTH)
        object.__setattr__(self, "length", int(length))
        if self.box:
            site_count = math.prod(self.box)
            max_length = MAX_CHIRAL_LENGTHS.get(self.box, site_count) if self.chiral else site_count
            if self.length > max_length:
                raise InputError(f"There are no {self}: the maximum length for this box is {max_length}.", "length")
        with attribute_errors("reference"):
            object.__setattr__(self, "reference", None if reference is None else self.fold(reference).moves)
        object.__setattr__(self, "sequence", None if sequence is None else parse_sequence(sequence))
        if self.sequence is not None and len(self.sequence) != self.length:
            raise InputError(f"The sequence has {len(self.sequence)} letters, but length is {self.length}.", "sequence")

    def __str__(self) -> str:
        confinement = f"in a {'×'.join(map(str, self.box))} box" if self.box else "with no box"
        return f"{'chiral' if self.chiral else 'free'} walks of {self.length} monomers {confinement}"

    @property
    def word_length(self) -> int:
        """The number of moves in the word of a conformation."""
        return self.length - 2 - self.chiral

    @property
    def energies(self) -> tuple[str, ...]:
        """The names of the energies that are defined for this polymer."""
        return ENERGIES if self.sequence else REFERENCE_ENERGIES

    @property
    def hydrophobic_pairs(self) -> np.ndarray:
        """The symmetric matrix with 1 for each pair of H monomers. It is all 0 without a sequence."""
        is_hydrophobic = np.array([letter == "H" for letter in self.sequence or "P" * self.length], np.uint8)
        return np.outer(is_hydrophobic, is_hydrophobic)

    @property
    def is_enumerable(self) -> bool:
        """Whether the polymer is within the limits of `enumerate_polymer`. Otherwise use `estimate_polymer`."""
        return self._describe_exceeded_limit() is None

    def require_enumerable(self, remedy: str = "Use estimate_polymer, a shorter chain or a smaller box.") -> None:
        if cause := self._describe_exceeded_limit():
            raise InputError(f"{cause} {remedy}", "length")

    def _describe_exceeded_limit(self) -> str | None:
        if self.box and self.box[-1] > MAX_ENUMERATED_SIDE:
            return f"The {self} cannot be enumerated: the limit for a side of the box is {MAX_ENUMERATED_SIDE}."
        if self.box and self.chiral:
            return None  # these are always far below the limit
        if (walk_count := _estimate_partial_walk_count(self.length, self.box, self.chiral)) <= MAX_PARTIAL_WALKS:
            return None
        return (
            f"Enumerating {self} would visit about {walk_count:.1e} partial walks, and the limit is "
            f"{MAX_PARTIAL_WALKS:.0e}."
        )

    def get_energy_index(self, energy: str) -> int:
        """Return the index of `energy` in `ENERGIES`. Raise `InputError` unless it is among `energies`."""
        if (energy_index := get_energy_index(energy)) == HP and not self.sequence:
            raise InputError("The energy hp needs a sequence of H and P, with one letter for each monomer.", "sequence")
        return energy_index

    def describe_energy(self, energy: str) -> str:
        return f"{energy} energy" + (f" of {self.sequence}" if self.get_energy_index(energy) == HP else "")

    def fold(self, moves: str | Fold) -> Fold:
        """Parse a word of moves as a conformation of this polymer.

        Parameters
        ----------
        moves : str or Fold
            The word. Case and whitespace are ignored.

        Returns
        -------
        Fold

        Raises
        ------
        InputError
            If the word has the wrong length or letters, is not self-avoiding, or does not fit the box.
        """
        if isinstance(moves, Fold):
            moves = moves.moves
        if not isinstance(moves, str):
            raise InputError(f"A fold is a word of moves such as TCH, not {moves!r}.")
        word = "".join(moves.split()).upper()
        if len(word) != self.word_length:
            raise InputError(f"The fold has {len(word)} moves, but {self} have {self.word_length}.")
        fold = Fold(word, self.chiral)
        if not _is_within_box(fold.spans, self.box):
            raise InputError(f"The fold spans {'×'.join(map(str, fold.spans))} sites, so it is not among the {self}.")
        return fold


def get_energy_index(energy: str) -> int:
    require_choice("energy", energy, ENERGIES)
    return ENERGIES.index(energy)


def parse_sequence(sequence: str) -> str:
    """Return an HP sequence in upper case and without whitespace."""
    if not isinstance(sequence, str):
        raise create_parameter_error("sequence", f"must be a string of H and P such as HPPH, not {sequence!r}.")
    letters = "".join(sequence.split()).upper()
    for position, letter in enumerate(letters, 1):
        if letter not in "HP":
            raise InputError(f"Letter {position} of the sequence is {letter!r}; the letters are H and P.", "sequence")
    return letters


def _normalize_box(box: int | Sequence[int] | None) -> tuple[int, ...] | None:
    if box is None:
        return None
    if isinstance(box, str):
        raise create_parameter_error("box", f"must be a number, three numbers or None, not the string {box!r}.")
    sides = tuple(box) if np.iterable(box) else (box,) * 3
    if len(sides) != 3:
        raise create_parameter_error("box", f"must have one side or three, not {len(sides)}.")
    for side in sides:
        require_integer("box", side, 1, MAX_SIDE)
    if sorted(sides)[1] == 1:
        raise InputError("At most one side of the box may be 1, since a walk cannot turn in one dimension.", "box")
    return tuple(sorted(map(int, sides)))


def _is_within_box(spans: Iterable[int], box: tuple[int, ...] | None) -> bool:
    return box is None or all(map(le, sorted(spans), box))


@cache
def _estimate_partial_walk_count(
    length: int, box: tuple[int, ...] | None, chiral: bool, population_size: int = 100
) -> float:
    """Estimate the number of walks of every length up to `length`, by random subsampling (Knuth 1975)."""
    next_frames, bonds = NEXT_FRAMES[:, : get_move_count(chiral)].tolist(), BONDS.tolist()
    rng = random.Random(0)
    walks: list[tuple[int, tuple]] = [(INITIAL_FRAME, ((0, 0, 0), (1, 0, 0)))]
    weight, total = 1.0, 0.0
    for _ in range(length - 2):
        extensions = [
            (frame, (*sites, site))
            for last_frame, sites in walks
            for frame in next_frames[last_frame]
            if frame >= 0 and (site := tuple(map(add, sites[-1], bonds[frame]))) not in sites
        ]
        if box:
            extensions = [(frame, sites) for frame, sites in extensions if _is_within_box(_compute_spans(sites), box)]
        total += weight * len(extensions)
        walks = rng.sample(extensions, min(population_size, len(extensions)))
        weight *= len(extensions) / max(len(walks), 1)
    return total


def _compute_spans(sites: Iterable[tuple[int, ...]]) -> list[int]:
    return [max(axis) - min(axis) + 1 for axis in zip(*sites, strict=True)]
