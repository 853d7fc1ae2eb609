"""Constraints as users write them: fixed letters, no gaps, and the allowed letters of each site."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from entropy_core.errors import InputError, attribute_errors, create_parameter_error
from entropy_core.io.alignments.letters import map_letters_to_states
from entropy_core.io.files import format_excerpt
from entropy_core.io.inputs import RunInputs
from entropy_core.potts.constraints import restrict_states
from entropy_core.potts.model import PottsModel

FixedLetters: TypeAlias = str | Mapping[int, str] | None
AllowedLetters: TypeAlias = Mapping[int, str] | Sequence[str | None] | None

_ASSIGNMENT = re.compile(r"\s*([0-9]{1,9})\s*=\s*(\S+)\s*")


def constrain_model(
    model: PottsModel, fix: FixedLetters = None, no_gaps: bool = False, allowed: AllowedLetters = None
) -> PottsModel:
    """Restrict a model to the sequences that satisfy all the constraints. Their energies are unchanged.

    Parameters
    ----------
    model : PottsModel
    fix : str or dict, optional
        Such as "5=C,14=G" or {5: "C", 14: "G"}. Sites count from 1, along the alignment for a fitted model.
        "5=ILV" allows any of three letters.
    no_gaps : bool
        Whether to forbid the gap at every site.
    allowed : dict or list, optional
        The allowed letters by site, as for `fix`, or one string for each site. None in that list allows any letter.

    Returns
    -------
    PottsModel
        `model` itself if there are no constraints.

    Raises
    ------
    InputError
        If a constraint is malformed, or no sequence of the model satisfies it.
    """
    assignments = [*_iterate_assignments("fix", fix, model), *_iterate_assignments("allowed", allowed, model)]
    if not assignments and not no_gaps:
        return model
    model.require_letter_order()
    state_by_letter, mask = map_letters_to_states(model.alphabet), np.ones(model.fields.shape, bool)
    if no_gaps and "-" in state_by_letter:
        mask[:, state_by_letter["-"]] = False
    for site, letters in assignments:
        if unknown := [letter for letter in letters if letter not in state_by_letter]:
            raise InputError(
                f"The constraint on site {site} names {unknown[0]!r}, which is not in the alphabet {model.alphabet}.",
                "fix" if fix else "allowed",
            )
        mask[model.site_numbers.index(site)] &= np.isin(
            np.arange(model.states), [state_by_letter[letter] for letter in letters]
        )
    with attribute_errors("fix" if fix else "allowed" if allowed else "no_gaps"):
        return restrict_states(model, mask)


def constrain_inputs(inputs: RunInputs, fix: FixedLetters, no_gaps: bool, allowed: AllowedLetters) -> RunInputs:
    """Return `inputs` with the constrained model and a note, or `inputs` itself if there are no constraints."""
    if (model := constrain_model(inputs.model, fix, no_gaps, allowed)) is inputs.model:
        return inputs
    note = f"Constraints: {describe_constraints(model, fix, no_gaps, allowed)}."
    return replace(inputs, model=model, notes=(note, *inputs.notes))


def describe_constraints(model: PottsModel, fix: FixedLetters, no_gaps: bool, allowed: AllowedLetters) -> str:
    assignments = [*_iterate_assignments("fix", fix, model), *_iterate_assignments("allowed", allowed, model)]
    return ", ".join([*(f"{site}={letters}" for site, letters in assignments), *["no gaps"] * bool(no_gaps)])


def _iterate_assignments(name: str, value: object, model: PottsModel) -> Iterator[tuple[int, str]]:
    """Yield each constrained site, as in `model.site_numbers`, with its letters."""
    pairs: list[tuple[int, object]] = []
    if isinstance(value, str):
        for item in filter(str.strip, value.split(",")):
            if not (match := _ASSIGNMENT.fullmatch(item)):
                raise create_parameter_error(
                    name, f"must list SITE=LETTER, such as 5=C,14=G, not {format_excerpt(item)}."
                )
            pairs.append((int(match[1]), match[2]))
    elif isinstance(value, Mapping):
        pairs = list(value.items())
    elif isinstance(value, Sequence) and len(value) == model.length:
        pairs = [
            (site, letters) for site, letters in zip(model.site_numbers, value, strict=True) if letters is not None
        ]
    elif value is not None:
        raise create_parameter_error(
            name, f"must map sites to letters, or list the letters of all {model.length} sites."
        )
    last_site = model.metadata.column_count or model.length
    for site, letters in pairs:
        if isinstance(site, bool) or not isinstance(site, int | np.integer) or not 1 <= site <= last_site:
            raise create_parameter_error(name, f"must name sites by integers from 1 to {last_site:,}, not {site!r}.")
        if site not in model.site_numbers:
            raise create_parameter_error(
                name, f"names column {site} of the alignment, which the fit left out as mostly gaps."
            )
        if not isinstance(letters, str):
            raise create_parameter_error(
                name, f"at site {site} must be a string of letters, not {type(letters).__name__}."
            )
        yield site, letters
