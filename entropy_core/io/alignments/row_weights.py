"""The counts or weights of an alignment's rows: in its headers, in Stockholm annotations, or in a file of their own."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt, open_text

# USEARCH and VSEARCH, OBITools, and pRESTO.
_ABUNDANCE_PATTERN = re.compile(r"(?:;\s*size|[;\s]count|\|DUPCOUNT)=([^;|\s]*)")


def find_abundance(header: str) -> str | None:
    """Return the text of the abundance in the header of a dereplicated sequence, as in `>name;size=12`."""
    match = _ABUNDANCE_PATTERN.search(header)
    return match[1] if match else None


def parse_row_weights(names: Sequence[str], weight_texts: Mapping[str, str]) -> np.ndarray | None:
    """Return each row's Stockholm weight or abundance, or None if the file gives none."""
    texts = [weight_texts.get(name) if weight_texts else find_abundance(name) for name in names]
    if all(text is None for text in texts):
        return None
    for name, text in zip(names, texts, strict=True):
        if text is None:
            raise InputError(f"Other sequences have a count or a weight, but {format_excerpt(name)} has none.")
    return np.array(
        [_parse_weight(str(text), f"of {format_excerpt(name)}") for name, text in zip(names, texts, strict=True)]
    )


def read_weights(path: str | Path) -> np.ndarray:
    """Read adabmDCA's weights file: numbers separated by white space, with `#` comments."""
    with open_text(path) as text:
        tokens = ((number, token) for number, line in enumerate(text, 1) for token in line.partition("#")[0].split())
        return np.array([_parse_weight(token, f"on line {number}") for number, token in tokens])


def _parse_weight(text: str, location: str) -> float:
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"The weight {location} must be a number of at least 0, not {format_excerpt(text)}.")
    return weight
