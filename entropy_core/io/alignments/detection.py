"""Reading of an alignment that has no model yet, so that its length and alphabet come from its own content."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from entropy_core.errors import InputError
from entropy_core.io.alignments.alignment import Alignment, build_alignment
from entropy_core.io.alignments.columns import remove_insert_columns, remove_stop_marks
from entropy_core.io.alignments.row_weights import parse_row_weights
from entropy_core.io.alignments.sequence_files import parse_sequences, translate_integer_states
from entropy_core.potts.letters import GAPS
from entropy_core.potts.model import ALPHABETS, GENERIC_LETTERS, resolve_alphabet

_MIN_ALPHABET_COVERAGE = 0.9
_MAX_UNGAPPED_OUTLIER_FRACTION = 0.02
_DETECTION_ROWS = 1000


def parse_alignment(lines: Iterable[str], alphabet: str | None = None) -> Alignment:
    """Parse the lines of a file, remove its insert columns, and detect the alphabet unless it is given."""
    letters = "" if alphabet is None or alphabet.lower() == "auto" else resolve_alphabet(alphabet)
    sequences = translate_integer_states(parse_sequences(lines), letters)
    records = list(sequences.records)
    names, rows = [name for name, _ in records], [row for _, row in records]
    if sequences.has_integer_states and not letters:
        letters = "".join(sorted(set().union(*rows) & set(GENERIC_LETTERS), key=GENERIC_LETTERS.index))
    rows = remove_insert_columns(remove_stop_marks(rows, letters), sequences.match_columns, letters)
    length = _find_aligned_length(rows)
    alignment = build_alignment(names, rows, letters or _detect_alphabet(rows), length)
    chain_lengths = sequences.chain_lengths if sum(sequences.chain_lengths) == length else ()
    return replace(alignment, weights=parse_row_weights(names, sequences.weight_texts), chain_lengths=chain_lengths)


def _find_aligned_length(rows: list[str]) -> int:
    length_counts = Counter(map(len, rows))
    if not any(length_counts):
        raise InputError("There are no sequences: every record is empty.")
    ((length, row_count),) = length_counts.most_common(1)
    outlier_count = len(rows) - row_count
    # Unaligned homologues often share a length, so without gaps nearly all rows must.
    has_few_outliers = outlier_count <= max(1, _MAX_UNGAPPED_OUTLIER_FRACTION * len(rows))
    has_gaps = any(gap in row for row in rows if len(row) == length for gap in GAPS)
    if outlier_count >= row_count or not length or not (has_few_outliers or has_gaps):
        raise InputError(
            f"The sequences are not aligned: their lengths range from {min(length_counts):,} to "
            f"{max(length_counts):,}. Align them first, for example with hmmalign or MAFFT."
        )
    return length


def _detect_alphabet(rows: list[str]) -> str:
    counts = Counter("".join(rows[:: len(rows) // _DETECTION_ROWS + 1]).upper())
    residue_count = counts.total() - sum(counts[gap] for gap in GAPS)

    def is_covered_by(letters: str) -> bool:
        return sum(counts[letter] for letter in letters) > _MIN_ALPHABET_COVERAGE * residue_count

    if is_covered_by("ACGTUN") or (is_covered_by("ACGTUNX") and not set(counts) & set("DEFILPQ")):
        return ALPHABETS["dna" if counts["T"] > counts["U"] else "rna"]
    if is_covered_by(ALPHABETS["protein"][1:] + "X"):
        return ALPHABETS["protein"]
    if len(counts) > 1 and "".join(counts).isdecimal():
        return resolve_alphabet("".join(sorted(set().union(*rows))))
    raise InputError("The letters are not those of a protein, RNA or DNA. Specify them as the alphabet.")
