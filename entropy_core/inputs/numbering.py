"""The one numbering of a model's sites in constraints, mutations, tables and figures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.alignments.reading import Target
from entropy_core.io.files import format_excerpt
from entropy_core.potts.letters import map_letters_to_states
from entropy_core.potts.model import PottsModel

SITE_PATTERN = r"(?P<letter>[^\s0-9=]?)(?P<number>[0-9]{1,9}(?:\.[0-9]{1,4})?)"
"""Such as 15, K15 or 27.1."""
MUTATION_PATTERN = re.compile(r"([A-Za-z-])([0-9]{1,9}(?:\.[0-9]{1,4})?)([A-Za-z-])")
MUTATION_SEPARATOR = ":"


@dataclass(frozen=True, eq=False)
class SiteNumbering:
    """Sites carry the residue numbers of a full-length target, and otherwise `model.site_numbers`."""

    model: PottsModel
    target: Target | None = None

    @property
    def numbers(self) -> tuple[float, ...]:
        wild_type = self.target and self.target.wild_type
        return wild_type.site_numbers if wild_type else self.model.site_numbers

    @property
    def labels(self) -> list[str]:
        """Each site's number, after the target's letter if there is a target, such as "K15"."""
        letters = self.target.sequence if self.target else [""] * self.model.length
        return [f"{letter}{number}" for letter, number in zip(letters, self.numbers, strict=True)]

    def find_site(self, number: float, letter: str = "") -> int:
        """Return the index of the site `number`, after checking that the target has `letter` there."""
        if number not in self.numbers:
            raise InputError(self._describe_missing_site(number))
        index = self.numbers.index(number)
        if letter and self.target and self.find_state(letter, index) != self.target.states[index]:
            raise InputError(f"The target has {self.labels[index]}, not {letter}{self.numbers[index]}.")
        return index

    def find_state(self, letter: str, index: int) -> int:
        if (state := map_letters_to_states(self.model.alphabet).get(letter)) is None:
            raise InputError(
                f"The letter {letter!r} at site {self.numbers[index]} is not in the alphabet {self.model.alphabet}."
            )
        return state

    def apply_mutations(self, text: str) -> np.ndarray:
        """Return the target's states with the mutations of `text`, such as "K15A:R17A"."""
        assert self.target
        states, changed_indices = self.target.states.copy(), set()
        for item in text.split(MUTATION_SEPARATOR):
            if not (match := MUTATION_PATTERN.fullmatch(item.strip())):
                raise InputError(f"{format_excerpt(item)} is not a mutation such as K15A.")
            index = self.find_site(float(match[2]), match[1])
            if index in changed_indices:
                raise InputError(f"{format_excerpt(text)} changes site {self.numbers[index]} twice.")
            changed_indices.add(index)
            states[index] = self.find_state(match[3], index)
        return states

    def _describe_missing_site(self, number: float) -> str:
        if wild_type := self.target and self.target.wild_type:
            first, last = wild_type.span
            if first < number < last and number == int(number):
                return f"Residue {number:g} of the target is an insertion, for which the model has no site."
            return f"The model's sites are residues {first} to {last} of the target, not {number:g}."
        last = self.model.metadata.column_count or self.model.length
        if number in range(1, last + 1):
            return f"The fit left out column {number:g} of the alignment, as mostly gaps."
        return f"Sites are numbered from 1 to {last:,}, not {number:g}."


def format_mutations(rows: np.ndarray, target: np.ndarray, labels: Sequence[str], alphabet: str) -> Iterator[str]:
    """Yield the differences of each row from `target`, such as "K15A:R17A", or "" if it has none."""
    names = np.array([[label + letter for letter in alphabet] for label in labels], object)
    return (MUTATION_SEPARATOR.join(names[row != target, row[row != target]]) for row in rows)
