"""Constraints as users write them: fixed letters, no gaps, and the allowed letters of each site."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TypeAlias, cast

import numpy as np

from entropy_core.errors import InputError, attribute_errors, create_parameter_error
from entropy_core.formatting import Message
from entropy_core.inputs.loading import RunInputs, TargetSource, load_inputs
from entropy_core.inputs.numbering import SITE_PATTERN, SiteNumbering
from entropy_core.io.alignments.reading import Target
from entropy_core.io.files import format_excerpt
from entropy_core.potts.constraints import restrict_states
from entropy_core.potts.letters import map_letters_to_states
from entropy_core.potts.model import PottsModel
from entropy_core.sampling.results import EntropyResult
from entropy_core.units import format_count

FixedLetters: TypeAlias = str | Mapping[int, str] | None
AllowedLetters: TypeAlias = Mapping[int, str] | Sequence[str | None] | None

_ASSIGNMENT = re.compile(rf"\s*{SITE_PATTERN}(?:\s*=\s*(?P<letters>\S+)|(?P<mutant>[A-Za-z-]))?\s*")
_TINY_PROBABILITY = 1e-6
_DISTANCE_ADVICE = "That is usual near one protein, but its variants need not be typical of the family."
_SITE_ADVICE = Message(
    "Check the numbers of the sites: they count along a protein only if {@target} is its full-length sequence."
)


def constrain_model(
    model: PottsModel,
    fix: FixedLetters = None,
    no_gaps: bool = False,
    allowed: AllowedLetters = None,
    *,
    target: TargetSource = None,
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
    target : path, str or array, optional
        With it, "5" keeps the target's letter, and "C5" also checks it. The sites of a full-length wild type carry its
        residue numbers.

    Returns
    -------
    PottsModel
        `model` itself if there are no constraints.

    Raises
    ------
    InputError
        If a constraint is malformed, or no sequence of the model satisfies it.
    """
    return constrain_inputs(load_inputs(model, target), fix, no_gaps, allowed).model


def constrain_inputs(inputs: RunInputs, fix: FixedLetters, no_gaps: bool, allowed: AllowedLetters) -> RunInputs:
    """Return `inputs` with the constrained model and a note, or `inputs` itself if there are no constraints."""
    model, numbering, descriptions = inputs.model, inputs.numbering, []
    labels = numbering.labels if inputs.target and inputs.target.wild_type else numbering.numbers
    mask = np.ones(model.fields.shape, bool)
    for name, value in (("fix", fix), ("allowed", allowed)):
        with attribute_errors(name):
            for index, letters in _iterate_assignments(name, value, numbering):
                mask[index] &= np.isin(range(model.states), [numbering.find_state(letter, index) for letter in letters])
                descriptions.append(f"{labels[index]}={letters}")
    if no_gaps:
        mask &= np.arange(model.states) != map_letters_to_states(model.alphabet).get("-")
        descriptions.append("no gaps")
    if not descriptions:
        return inputs
    model.require_letter_order()
    with attribute_errors("fix" if fix else "allowed" if allowed else "no_gaps"):
        model = restrict_states(model, mask, numbering.numbers)
    description, alphabet = ", ".join(descriptions), np.array(list(model.alphabet))
    return replace(
        inputs,
        model=model,
        notes=(f"Constraints: {description}.", *inputs.notes),
        provenance=replace(inputs.provenance, settings={"constraints": description}),
        allowed_letters=" ".join("".join(alphabet[row]) for row in mask),
    )


def _iterate_assignments(name: str, value: object, numbering: SiteNumbering) -> Iterator[tuple[int, str]]:
    """Yield the index of each constrained site, with its letters."""
    if isinstance(value, str):
        yield from (_parse_assignment(name, item, numbering) for item in value.split(",") if item.strip())
        return
    pairs: list[tuple[object, object]] = []
    if isinstance(value, Mapping):
        pairs = list(value.items())
    elif isinstance(value, Sequence) and len(value) == numbering.model.length:
        pairs = [pair for pair in zip(numbering.numbers, value, strict=True) if pair[1] is not None]
    elif value is not None:
        raise create_parameter_error(
            name, f"must map sites to letters, or list the letters of all {numbering.model.length} sites."
        )
    for site, letters in pairs:
        if isinstance(site, bool) or not isinstance(site, Real):
            raise create_parameter_error(name, f"must name sites by their numbers, not {site!r}.")
        if not isinstance(letters, str):
            raise create_parameter_error(
                name, f"at site {site} must be a string of letters, not {type(letters).__name__}."
            )
        yield numbering.find_site(float(site)), letters


def _parse_assignment(name: str, item: str, numbering: SiteNumbering) -> tuple[int, str]:
    match, target = _ASSIGNMENT.fullmatch(item), numbering.target
    if not match or not (target or (match["letters"] and not match["letter"])):
        template = (
            f"{{@{name}}} must list SITE=LETTER, such as 5=C,14=G, not {{item}}. With {{@target}}, 5 or C5 keeps the "
            "target's letter."
        )
        raise InputError(Message(template, item=format_excerpt(item)))
    index = numbering.find_site(float(match["number"]), match["letter"])
    return index, match["letters"] or match["mutant"] or cast(Target, target).sequence[index]


def compare_partition_functions(
    log_z: tuple[float, float], reference: EntropyResult, has_max_distance: bool = False
) -> tuple[float, float, str]:
    """Return ln P of the constraints, its error and a note, from ln Z under them and the run without them."""
    if not reference.converged:
        template = "The probability of the constraints is unknown, since the run without them failed. {verdict}"
        return math.nan, math.nan, Message(template, verdict=reference.verdict)
    value, error = min(log_z[0] - reference.log_z, 0.0), math.hypot(log_z[1], reference.log_z_error)
    template = "Probability of the constraints: ln P = {log_probability:nats}. Entropy without them: {entropy:nats}."
    if value < math.log(_TINY_PROBABILITY):
        template += " That probability is tiny: one in {count} of the model's sequences satisfies them. {advice}"
    amounts = {"log_probability": (value, error), "entropy": (reference.entropy, reference.entropy_error)}
    return (
        value,
        error,
        Message(
            template,
            **amounts,
            count=format_count(-value),
            advice=_DISTANCE_ADVICE if has_max_distance else _SITE_ADVICE,
        ),
    )
