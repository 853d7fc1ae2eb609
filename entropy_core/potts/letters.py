"""The mapping from letters to state indices, shared by the model readers and the sequence readers."""

import numpy as np

GAPS = "-."


def remove_gaps(sequence: str) -> str:
    return sequence.translate(str.maketrans("", "", GAPS))


def map_letters_to_states(alphabet: str) -> dict[str, int]:
    """Return each letter's state. Unless `alphabet` distinguishes them, case is ignored, `.` is `-`, and T is U."""
    state_by_letter = {letter: state for state, letter in enumerate(alphabet)}
    synonym_groups = [GAPS]
    if set(alphabet.upper()) <= set(GAPS + "ACGTUN"):  # in a protein, U is selenocysteine
        synonym_groups.append("TUtu")
    synonym_groups += [letter + letter.swapcase() for letter in alphabet]
    for group in synonym_groups:
        group_states = [state_by_letter[letter] for letter in group if letter in alphabet]
        if len(set(group_states)) == 1:
            state_by_letter = dict.fromkeys(group, group_states[0]) | state_by_letter
    return state_by_letter


def map_bytes(rows: list[str], table: bytes) -> np.ndarray:
    """Return rows of equal length as a read-only uint8 matrix of `table[letter]`."""
    return np.frombuffer("".join(rows).encode("ascii", "replace").translate(table), np.uint8).reshape(len(rows), -1)


def recode_states(states: np.ndarray, source_alphabet: str, alphabet: str) -> np.ndarray:
    """Return `states` with the same letters in `alphabet`, if that is another order of `source_alphabet`."""
    if source_alphabet == alphabet or sorted(source_alphabet) != sorted(alphabet):
        return states
    return np.array([alphabet.index(letter) for letter in source_alphabet], np.uint8)[states]


def is_same_alphabet(letters: str, alphabet: str) -> bool:
    """Return whether `letters` name each state of `alphabet` exactly once, in any order."""
    state_by_letter = map_letters_to_states(alphabet)
    return sorted(state_by_letter.get(letter, -1) for letter in letters) == list(range(len(alphabet)))
