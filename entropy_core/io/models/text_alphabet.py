"""Inference of a text model's alphabet, which the format does not store."""

from contextlib import nullcontext
from string import digits
from typing import NamedTuple

from entropy_core.errors import InputError, attribute_errors
from entropy_core.potts.letters import is_same_alphabet, map_letters_to_states
from entropy_core.potts.model import ALPHABETS, get_default_alphabet

_ALPHABET_HINT = "specify the alphabet (protein, rna, dna or its letters)"
_STANDARD_ALPHABETS = list(ALPHABETS.values())


class StateLabel(NamedTuple):
    """A state as it is written in the file: a letter or an integer."""

    text: str
    first_line: int
    """The number of the line on which the label first appears."""
    field_count: int
    """The number of sites that have an h line for the label."""


def assign_states(
    labels: list[StateLabel], length: int, first_site: int, requested_alphabet: str | None
) -> tuple[str, dict[str, int]]:
    """Return the alphabet, and the state index of each label. `labels` are in the order of the h lines."""
    is_numeric = all(label.text.isdigit() for label in labels)
    if not is_numeric:
        for label in labels:
            if len(label.text) > 1:
                raise InputError(f"Line {label.first_line} has the state {label.text}, but other states are letters.")
    if requested_alphabet is None:
        alphabet = (
            _infer_numeric_alphabet(labels, length, first_site)
            if is_numeric
            else _infer_letter_alphabet(labels, length)
        )
    else:
        alphabet = requested_alphabet
    if is_numeric and not all(label.text in set(alphabet) for label in labels):
        numbers = {int(label.text) for label in labels}
        first_state = int(0 not in numbers and (first_site == 1 or max(numbers) == len(alphabet)))
        state_by_label = {str(state + first_state): state for state in range(len(alphabet))}
    else:
        state_by_label = map_letters_to_states(alphabet)
    with attribute_errors("alphabet") if requested_alphabet else nullcontext():
        _require_distinct_states(labels, state_by_label, alphabet)
        _require_no_unused_states(labels, length, alphabet)
    return alphabet, state_by_label


def _require_distinct_states(labels: list[StateLabel], state_by_label: dict[str, int], alphabet: str) -> None:
    """Require each label to name a state of `alphabet` that no other label names."""
    label_by_state: dict[int, str] = {}
    for label in sorted(labels, key=lambda label: label.first_line):
        if label.text not in state_by_label:
            raise InputError(
                f"Line {label.first_line} has the state {label.text!r}, which is not among the {len(alphabet)} of the "
                f"alphabet {alphabet}."
            )
        if (previous_label := label_by_state.setdefault(state_by_label[label.text], label.text)) != label.text:
            raise InputError(
                f"Line {label.first_line} has {label.text!r} for the state that earlier lines call {previous_label!r}."
            )


def _require_no_unused_states(labels: list[StateLabel], length: int, alphabet: str) -> None:
    """Allow one omitted state, the reference state of the gauge. More would be free states that add entropy."""
    if len(labels) < len(alphabet) - 1 and len(labels) >= 4 and all(label.field_count == length for label in labels):
        raise InputError(
            f"The file lists the same {len(labels)} states at every site, but the alphabet {alphabet} has "
            f"{len(alphabet)}. Omit the alphabet, or specify the correct one."
        )


def _infer_letter_alphabet(labels: list[StateLabel], length: int) -> str:
    letters = "".join(label.text for label in labels)
    letter_set = set(letters)
    # T and U are synonyms, so an alphabet that contains the file's letters literally is tried first.
    upper_case_letters = set(letters.upper()) - {"."}
    for alphabet in sorted(_STANDARD_ALPHABETS, key=lambda alphabet: not set(alphabet) >= upper_case_letters):
        if is_same_alphabet(letters, alphabet):
            return alphabet
    is_near_standard = any(letter_set < set(alphabet) or letter_set > set(alphabet) for alphabet in _STANDARD_ALPHABETS)
    _reject_rare_labels(labels, length, is_near_standard)
    return letters


def _infer_numeric_alphabet(labels: list[StateLabel], length: int, first_site: int) -> str:
    numbers = sorted(int(label.text) for label in labels)
    first_state, state_count = numbers[0], len(numbers)
    if first_state > 1 or numbers[-1] != first_state + state_count - 1:
        _reject_rare_labels(labels, length, is_near_standard=True)
        if numbers[-1] < 10:
            return "".join(label.text for label in labels)
        raise InputError(
            f"Some states below {numbers[-1]} never appear. To set the number of states, {_ALPHABET_HINT}."
        )
    if first_state == 1 and first_site == 0 and state_count in (4, 20):
        raise InputError(
            f"Sites are counted from 0 but state 0 never appears, so there may be {state_count} states or "
            f"{state_count + 1}. To resolve this, {_ALPHABET_HINT}."
        )
    if state_count not in (5, 21):
        _reject_rare_labels(labels, length, state_count in (6, 22) or first_state != first_site)
    # A small non-standard alphabet uses the file's digits as its letters.
    if state_count < 10 and state_count != 5:
        return digits[first_state : first_state + state_count]
    return get_default_alphabet(state_count)


def _reject_rare_labels(labels: list[StateLabel], length: int, is_near_standard: bool) -> None:
    """Reject labels that have a field at no more than half the sites, since a typo would otherwise add a state."""
    rare_labels = [label for label in labels if 2 * label.field_count <= length]
    if rare_labels and (is_near_standard or len(labels) - len(rare_labels) >= 2):
        label = min(
            rare_labels,
            key=lambda label: (label.text in "".join(_STANDARD_ALPHABETS), label.field_count, -label.first_line),
        )
        raise InputError(
            f"The alphabet is ambiguous: line {label.first_line} has the state {label.text!r}, which has an h line "
            f"at only {label.field_count} of {length} sites. Correct that line if the letter is unknown, or "
            f"{_ALPHABET_HINT}."
        )
