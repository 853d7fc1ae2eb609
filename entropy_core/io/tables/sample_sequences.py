"""What a file of sequences implies beyond its states: abundances, K, and whether it is an alignment of a family."""

import math
import re
from collections import Counter

import numpy as np

from entropy_core.estimators.spectrum import FrequencySpectrum

_NUCLEOTIDES, _AMINO_ACIDS = set("ACGT"), set("ACDEFGHIKLMNPQRSTVWY")
_NUCLEOTIDE_CODES = set("ACGTUNRYKMSWBDHV-")
_MAX_PROFILE_LETTERS = 2_000_000
_MIN_FAMILY_SINGLETON_FRACTION = 1 / 3
_MIN_FAMILY_DIVERGENCE = 0.1
"""The fraction of sites at which successive sequences differ. A chain of single mutations has less."""
_MIN_EXCESS_ENTROPY = 10.0
"""In nats, beyond 2 ln N, the entropy above which coincidences are rare."""


class SequenceSummary:
    """Accumulates the letters and the lengths of all the sequences, and keeps the first of them."""

    def __init__(self) -> None:
        self.letters: set[str] = set()
        self.lengths: set[int] = set()
        self.first_sequences: list[str] = []
        self._stored_letter_count = 0
        self._deletion_table: dict[int, None] = {}

    def add_sequence(self, sequence: str, state: str) -> None:
        """Add a `sequence` as written, and its normalized form `state`."""
        if new_letters := state.translate(self._deletion_table):
            self.letters.update(new_letters)
            self._deletion_table = dict.fromkeys(map(ord, self.letters))
        self.lengths.add(len(state))
        if self._stored_letter_count < _MAX_PROFILE_LETTERS:
            self.first_sequences.append(sequence)
            self._stored_letter_count += len(sequence)

    def compute_state_count(self) -> int:
        """Return the number of sequences of the observed range of lengths, over the whole alphabet."""
        letters = self.letters
        letter_counts = Counter("".join(self.first_sequences[:100]).upper())
        base_count = sum(letter_counts[letter] for letter in "ACGTUN-.")
        if letters <= _NUCLEOTIDE_CODES and base_count >= 0.9 * letter_counts.total():
            letters = letters | (set("ACGU") if "U" in letters else _NUCLEOTIDES)
        elif letters & _AMINO_ACIDS:
            letters = letters | _AMINO_ACIDS
        if (size := len(letters)) == 1:
            return max(self.lengths) - min(self.lengths) + 1
        return int((size ** (max(self.lengths) + 1) - size ** min(self.lengths)) // (size - 1))

    def is_family(self, spectrum: FrequencySpectrum) -> bool:
        """Whether the sequences are aligned, largely unique, and too diverse to repeat by chance."""
        if spectrum.get_multiplicity(1) < _MIN_FAMILY_SINGLETON_FRACTION * spectrum.sample_count:
            return False
        sequences = self.first_sequences
        if len(self.lengths) > 1:
            sequences = [re.sub("[a-z.]", "", sequence) for sequence in sequences]  # A3M insertions
        if len(set(map(len, sequences))) > 1 or len(set(sequences)) < 2:
            return False
        text = "".join(sequences).upper().encode("ascii", "replace")
        letters = np.frombuffer(text, np.uint8).reshape(len(sequences), -1)
        frequencies = np.array([(letters == letter).mean(axis=0) for letter in np.unique(letters)])
        profile_entropy = -frequencies[frequencies > 0] @ np.log(frequencies[frequencies > 0])
        if profile_entropy < 2 * math.log(spectrum.sample_count) + _MIN_EXCESS_ENTROPY:
            return False
        divergences = (letters[1:] != letters[:-1]).mean(axis=1)
        return bool(np.median(divergences[divergences > 0]) > _MIN_FAMILY_DIVERGENCE)
