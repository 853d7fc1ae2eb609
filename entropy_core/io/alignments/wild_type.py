"""A full-length wild type, and the residue that each site of a model stands for."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from entropy_core.potts.letters import GAPS, remove_gaps


@dataclass(frozen=True)
class WildType:
    """A full-length sequence, and its alignment to a model's sites.

    Attributes
    ----------
    sequence : str
        All its residues, including those outside the model's sites.
    positions : tuple of int
        For each site, its residue in `sequence`, from 1. It is 0 for a site that the wild type lacks.
    other_match : tuple of int
        The first and last residue of another region that also matches the model, or ().
    """

    sequence: str = field(repr=False)
    positions: tuple[int, ...] = field(repr=False)
    other_match: tuple[int, ...] = ()

    @cached_property
    def site_numbers(self) -> tuple[float, ...]:
        """`positions`, with 27.1, 27.2, ... for the sites that the wild type lacks after its residue 27."""
        numbers: list[float] = []
        previous = self.span[0] - 1
        for position, run in groupby(self.positions):
            if position:
                numbers.append(previous := position)
            else:
                count = len(list(run))
                digit_count = len(str(count))
                numbers += [round(previous + index / 10**digit_count, digit_count) for index in range(1, count + 1)]
        return tuple(numbers)

    @property
    def span(self) -> tuple[int, int]:
        """The first and last residue that is a site."""
        return min(filter(None, self.positions)), max(self.positions)

    @property
    def row(self) -> str:
        """The letter of each site."""
        return _select_letters(self.sequence, self.positions)

    def describe_mapping(self) -> str:
        first, last = self.span
        sentences = [
            f"Residues {first} to {last} of the target's {len(self.sequence):,} were aligned to the model's "
            f"{len(self.positions)} sites, and sites carry the target's residue numbers."
        ]
        if inserted := [position for position in self._other_positions if first < position < last]:
            sentences.append(f"Inserted residues, which have no site: {format_ranges(inserted)}.")
        if deleted := [index for index, position in enumerate(self.positions) if not position]:
            sentences.append(f"Sites that the target lacks: {format_ranges(deleted, self.site_numbers)}.")
        if self.other_match:
            sentences.append(
                f"Residues {self.other_match[0]} to {self.other_match[1]} also match the model, less well. To use "
                f"them, replace residues {first} to {last} by X."
            )
        return " ".join(sentences)

    def select_sites(self, variant: str) -> str | None:
        """Return the `row` of a full-length `variant`, or None unless it differs only by substitutions at sites."""
        if len(variant) != len(self.sequence):
            return None
        has_other_letters = _select_letters(variant, self._other_positions).upper() == self._other_letters.upper()
        return _select_letters(variant, self.positions) if has_other_letters else None

    def substitute_rows(self, rows: list[str]) -> list[str]:
        """Return the full-length sequence with the letters of each row at the model's sites, without gaps."""
        order = np.argsort([*self.site_numbers, *self._other_positions])
        letters = (np.frombuffer((row + self._other_letters).encode(), np.uint8)[order] for row in rows)
        return [remove_gaps(row.tobytes().decode()) for row in letters]

    @cached_property
    def _other_positions(self) -> tuple[int, ...]:
        """The residues that are no site."""
        return tuple(sorted(set(range(1, len(self.sequence) + 1)) - set(self.positions)))

    @cached_property
    def _other_letters(self) -> str:
        return _select_letters(self.sequence, self._other_positions)


def _select_letters(sequence: str, positions: tuple[int, ...]) -> str:
    return "".join([sequence[position - 1] if position else GAPS[0] for position in positions])


def format_ranges(values: list[int], labels: tuple[float, ...] | None = None) -> str:
    """Return increasing `values`, or their entries in `labels`, such as "3 to 7, 12"."""
    runs = (
        [labels[value] if labels else value for _, value in run]
        for _, run in groupby(enumerate(values), lambda item: item[1] - item[0])
    )
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
