"""Encoding of cubic-lattice walks as words of moves, and their geometry."""

from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError

MOVE_LETTERS = "TCHMS"
"""Trans, cis and helical; free walks add the mirror image of H, and a straight step."""
STRAIGHT = MOVE_LETTERS.index("S")
INITIAL_FRAME = 24
"""The frame of a walk that has only +x bonds. Its first turn is to +y, so rotations count once."""
MIRRORED_MOVES = tuple(map(MOVE_LETTERS.index, "TCMHS"))
"""The code that each code becomes under reflection."""

GRID_SIDE, GRID_MASK = 101, 2**20 - 1
"""A site's index is x + GRID_SIDE (y + GRID_SIDE z). Modulo GRID_MASK + 1, sites within 100 steps all differ."""
NEIGHBOUR_OFFSETS = (1, -1, GRID_SIDE, -GRID_SIDE, GRID_SIDE**2, -(GRID_SIDE**2))


def _build_frame_tables() -> tuple[np.ndarray, np.ndarray]:
    axes = [sign * axis for axis in np.eye(3, dtype=int) for sign in (1, -1)]
    frames = [(a, b) for a, b in product(axes, axes) if a @ b == 0]
    index = {(*a, *b): frame for frame, (a, b) in enumerate(frames)}
    next_frames = [
        [index[(*b, *bond)] for bond in (a, -a, np.cross(a, b), np.cross(b, a))] + [index[(*a, *b)]] for a, b in frames
    ]
    next_frames.append([index[1, 0, 0, 0, 1, 0], -1, -1, -1, INITIAL_FRAME])
    return np.array(next_frames), np.array([b for _, b in frames] + [axes[0]])


# A frame is the last bond b with the last bond a that was not parallel to it.
NEXT_FRAMES, BONDS = _build_frame_tables()
"""NEXT_FRAMES[frame, move], −1 where the move is not allowed, and BONDS[frame] = b."""


def get_move_count(chiral: bool) -> int:
    return 3 if chiral else 5


def encode_moves(word: str, chiral: bool) -> np.ndarray:
    """Return one code for each monomer after the second. A chiral word omits the first turn, which is always T."""
    return np.array([MOVE_LETTERS.index(letter) for letter in "T" * chiral + word], np.uint8)


def decode_moves(codes: np.ndarray, chiral: bool) -> np.ndarray:
    """Return the word for each row of `codes`."""
    letters = np.array([ord(letter) for letter in MOVE_LETTERS], np.uint32).take(codes[:, int(chiral) :])
    if not letters.size:
        return np.full(len(codes), "")
    return np.ascontiguousarray(letters).view(f"U{letters.shape[1]}")[:, 0]


def is_planar(codes: np.ndarray) -> np.ndarray:
    """Return whether each row of `codes` has no H and no M, the only two codes with bit 1 set."""
    return np.bitwise_or.reduce(codes, axis=1) & 2 == 0


def compute_coordinates(codes: np.ndarray) -> np.ndarray:
    """Return coordinates of shape (walks, monomers, 3) for the rows of `codes`."""
    walk_count, code_count = codes.shape
    # A site is packed into four bytes, so that one addition updates all three coordinates; the bias prevents borrows.
    packed_bonds = (BONDS @ [1, 1 << 8, 1 << 16]).astype("<i4")
    sites = np.full((code_count + 2, walk_count), 0x808080, "<i4")
    sites[1] += packed_bonds[INITIAL_FRAME]
    frames = np.full(walk_count, INITIAL_FRAME)
    for position, column in enumerate(codes.T, 2):
        frames = NEXT_FRAMES.take(frames * len(MOVE_LETTERS) + column)
        sites[position] = sites[position - 1] + packed_bonds.take(frames)
    packed = np.ascontiguousarray(sites.T ^ 0x808080, "<i4")
    return packed.view(np.int8).reshape(walk_count, code_count + 2, 4)[:, :, :3].astype(np.int16)


def reverse_codes(codes: np.ndarray) -> np.ndarray:
    """Return the codes of one walk, traversed from its last monomer to its first."""
    bonds = np.diff(compute_coordinates(codes[None])[0, ::-1], axis=0)
    reversed_codes, a = [], None
    for b, bond in pairwise(bonds):
        if np.array_equal(bond, b):
            reversed_codes.append(STRAIGHT)
            continue
        turns = [bond] if a is None else [a, -a, np.cross(a, b), np.cross(b, a)]
        reversed_codes.append([np.array_equal(bond, turn) for turn in turns].index(True))
        a = b
    return np.array(reversed_codes, np.uint8)


@dataclass(frozen=True)
class Fold:
    """One self-avoiding conformation, as `Polymer.fold` returns it. Monomers are indexed from 0.

    Attributes
    ----------
    moves : str
        The word of moves.
    chiral : bool
        Whether `moves` encodes a chiral walk or a free one.
    coordinates : numpy.ndarray
        Read-only lattice coordinates, of shape (monomers, 3).
    contacts : tuple of (int, int)
        The pairs i < j of lattice neighbours that are not bonded.
    """

    moves: str
    chiral: bool = True
    coordinates: np.ndarray = field(init=False, repr=False, compare=False)
    contacts: tuple[tuple[int, int], ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        allowed = MOVE_LETTERS[: get_move_count(self.chiral)]
        for position, letter in enumerate(self.moves, 1):
            if letter not in allowed:
                raise InputError(f"Move {position} of the fold is {letter!r}; the moves are {', '.join(allowed)}.")
        if not self.chiral and self.moves.lstrip("S")[:1] not in ("", "T"):
            raise InputError("The first turn of a free walk is written T, since its direction is only a rotation.")
        coordinates = compute_coordinates(self.codes[None])[0]
        coordinates.flags.writeable = False
        distances = np.abs(coordinates[:, None] - coordinates).sum(axis=2)
        for i, j in np.argwhere(np.tril(distances == 0, -1))[:1]:
            raise InputError(f"The fold {self.moves} is not self-avoiding: monomer {i + 1} overlaps monomer {j + 1}.")
        object.__setattr__(self, "coordinates", coordinates)
        object.__setattr__(self, "contacts", tuple(map(tuple, np.argwhere(np.triu(distances == 1, 2)).tolist())))

    @classmethod
    def from_codes(cls, codes: ArrayLike, chiral: bool) -> "Fold":
        return cls(str(decode_moves(np.array([codes], np.uint8), chiral)[0]), chiral)

    @property
    def codes(self) -> np.ndarray:
        return encode_moves(self.moves, self.chiral)

    @property
    def contact_map(self) -> np.ndarray:
        """The symmetric matrix with 1 for each contact."""
        contact_map = np.zeros((len(self.coordinates),) * 2, np.uint8)
        for i, j in self.contacts:
            contact_map[i, j] = contact_map[j, i] = 1
        return contact_map

    @property
    def contact_order(self) -> int:
        """The total separation of the contacts along the chain."""
        return sum(j - i for i, j in self.contacts)

    @property
    def relative_contact_order(self) -> float:
        """The mean separation of a contact, as a fraction of the length."""
        return self.contact_order / (max(len(self.contacts), 1) * len(self.coordinates))

    @property
    def exposure(self) -> int:
        """The number of vacant neighbour sites, summed over monomers."""
        return 4 * len(self.coordinates) + 2 - 2 * len(self.contacts)

    @property
    def radius_of_gyration(self) -> float:
        """The root-mean-square distance of the monomers from their centroid, in bond lengths."""
        return float(np.sqrt(self.coordinates.var(axis=0).sum()))

    @property
    def spans(self) -> tuple[int, ...]:
        """The sides of the bounding box, in sites."""
        return tuple((np.ptp(self.coordinates, axis=0) + 1).tolist())
