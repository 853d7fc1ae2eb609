"""Sequences to be scored, which may be given as variants of a target: by their mutations, or at full length."""

import os
import re
from functools import partial

from entropy_core.errors import InputError, attribute_errors
from entropy_core.formatting import Message
from entropy_core.inputs.numbering import MUTATION_PATTERN, SiteNumbering
from entropy_core.io.alignments.queries import QuerySequences, SequenceSource, read_queries
from entropy_core.io.alignments.sequence_files import Record
from entropy_core.io.files import format_excerpt

_MUTATIONS_PATTERN = re.compile(rf"{MUTATION_PATTERN.pattern}([^\w./\\].*)?")
"""Any separator matches, so that a wrong one is reported as such."""


def read_variants(source: SequenceSource, numbering: SiteNumbering) -> QuerySequences:
    """Like `read_queries`, but also accept mutations of the target, such as "K15A:R17A"."""
    if isinstance(source, str) and _is_mutation_list(source, numbering) and not os.path.exists(source):  # noqa: PTH110
        source = [source]
    with attribute_errors("sequences"):
        return read_queries(source, numbering.model, partial(_convert_record, numbering))


def _is_mutation_list(text: str, numbering: SiteNumbering) -> bool:
    has_digit_letters = any(map(str.isdigit, numbering.model.alphabet))
    return bool(_MUTATIONS_PATTERN.fullmatch(text)) and "\n" not in text and not has_digit_letters


def _convert_record(numbering: SiteNumbering, record: Record) -> Record:
    """Return the letters at the model's sites if `record` is a variant, and otherwise `record`."""
    (name, text), target = record, numbering.target
    if _is_mutation_list(text, numbering):
        if not target:
            template = "The mutation {text} needs {@target}, the sequence that it changes."
            raise InputError(Message(template, text=format_excerpt(text)), "target")
        return name, numbering.model.decode(numbering.apply_mutations(text))
    if target and target.wild_type and (row := target.wild_type.select_sites(text)):
        return name, row
    return record
