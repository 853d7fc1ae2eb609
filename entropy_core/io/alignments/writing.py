"""Sequences as FASTA."""

from collections.abc import Iterable

import numpy as np


def format_fasta(headers: Iterable[str], states: np.ndarray, alphabet: str) -> bytes:
    letters = np.frombuffer(alphabet.encode(), np.uint8)[states]
    return b"".join(
        b">%b\n%b\n" % (header.encode(), row.tobytes()) for header, row in zip(headers, letters, strict=True)
    )
