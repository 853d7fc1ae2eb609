"""Model-independent parsing of FASTA, A2M, A3M, Stockholm, Clustal and headerless text, within size limits."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, TextIO

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_core.potts.model import GENERIC_LETTERS

Record = tuple[str, str]
MAX_SEQUENCE_LENGTH = 1_000_000
MAX_SEQUENCE_COUNT = 5_000_000
MAX_FILE_CHARACTERS = 1_000_000_000
_CHUNK_CHARACTERS = 2**16
_ANNOTATION_NAMES = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp")  # HH-suite stores these as if they were sequences
_CLUSTAL_HEADER = re.compile(r"(CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign)\s")
_HEADER_START = re.compile(r"^[ \t]*>", re.MULTILINE)
_FRAMESHIFT_LINE = re.compile(r"#[A-Z#*.-]*\s*")  # a wrapped line of a sequence can start with a frameshift mark
_OTHER_FORMATS = {
    r"[JjhH]\s+\d+(\s+\S+){1,4}": "a model's parameters, not sequences",
    r"\d+\s+\d+": "a PHYLIP alignment. Convert it to FASTA",
    r"#NEXUS": "a NEXUS file. Convert it to FASTA",
    r"(!!\w+_MULTIPLE_ALIGNMENT|PileUp).*": "an MSF alignment. Convert it to FASTA",
    r"(HMMER|INFERNAL)\d.*": "a profile. Give the alignment that it was built from",
    r"@.+": "FASTQ reads. Align them, and save them as FASTA",
    r"<.*": "a web page. Download the raw file",
    r"version https://git-lfs.*": "a Git LFS pointer. Run git lfs pull",
}
_COLABFOLD_HEADER = re.compile(r"#([0-9]{1,6}(?:,[0-9]{1,6})*)\s+[0-9,]+")
_INTEGER_TOKEN = r"[0-9]+(\.[0-9]+(e[-+][0-9]{1,2})?)?"  # NumPy's savetxt writes integers as floats
_SEPARATORS = re.compile(r"[\s,;]+")
_INTEGER_ROW = re.compile(rf"{_INTEGER_TOKEN}({_SEPARATORS.pattern}{_INTEGER_TOKEN})+[,;]?")
_DOT_PLACEHOLDER = "\x01"


class ParsedSequences(NamedTuple):
    records: Iterator[Record]
    match_columns: list[bool] | None = None
    """Mask of the match columns, from a Stockholm file's RF annotation."""
    has_headers: bool = True
    """If not, each line is a record that is named by its own letters."""
    has_integer_states: bool = False
    """Whether the file is a matrix of integers. State n is then the letter `GENERIC_LETTERS[n]`."""
    weight_texts: Mapping[str, str] = {}
    """A Stockholm file's `#=GS NAME WT` values, by name."""
    chain_lengths: tuple[int, ...] = ()
    """From the first line of a ColabFold alignment."""


def iterate_bounded_lines(text: TextIO) -> Iterator[str]:
    """Yield the lines without NUL separators, and raise `InputError` as soon as the text exceeds a size limit."""
    character_count, record_length = 0, None
    while chunk := text.read(_CHUNK_CHARACTERS):
        line_end = text.readline(MAX_SEQUENCE_LENGTH + 1)
        chunk += line_end
        if record_length is None and _HEADER_START.search(chunk):
            record_length = 0
        if record_length is not None:
            header_index = chunk.rfind(">")
            record_length = len(chunk) + (record_length if header_index < 0 else -header_index)
        if max(len(line_end), (record_length or 0) // 2) > MAX_SEQUENCE_LENGTH:  # line breaks may double a length
            raise _create_length_error()
        if (character_count := character_count + len(chunk)) > MAX_FILE_CHARACTERS:
            raise InputError(f"The limit for sequence files is {MAX_FILE_CHARACTERS:,} characters. Give a subset.")
        yield from chunk.replace("\n\0", "\n").split("\n")


def parse_sequences(text: Iterable[str]) -> ParsedSequences:
    """Detect the format of the lines in `text`, and parse them."""
    lines = iter(text)
    chain_lengths: tuple[int, ...] = ()
    for line in map(str.strip, lines):
        if line.startswith("# STOCKHOLM"):
            return _parse_stockholm(lines)
        if line.startswith(">"):
            return ParsedSequences(_limit_records(_parse_fasta(chain([line], lines))), chain_lengths=chain_lengths)
        if match := _COLABFOLD_HEADER.fullmatch(line):
            chain_lengths = tuple(map(int, match[1].split(",")))
        if _CLUSTAL_HEADER.match(line):
            return _parse_clustal(lines)
        for pattern, description in _OTHER_FORMATS.items():
            if re.fullmatch(pattern, line):
                raise InputError(f"This looks like {description}.")
        if not line or line[0] in "#;":
            continue
        if "\ufffd" in line or not "".join(line.split()).isprintable():
            raise InputError("This is not UTF-8 text, so it cannot be read as sequences.")
        is_matrix = bool(_INTEGER_ROW.fullmatch(line))
        records = (_parse_integer_rows if is_matrix else _parse_headerless)(chain([line], lines))
        return ParsedSequences(_limit_records(records), has_headers=False, has_integer_states=is_matrix)
    raise InputError("There are no sequences: the input is empty.")


def translate_integer_states(sequences: ParsedSequences, alphabet: str) -> ParsedSequences:
    """Give integer states the letters of `alphabet`. They count from 0, unless the largest is len(alphabet)."""
    if not sequences.has_integer_states or not alphabet or alphabet[0].isdecimal():
        return sequences
    records = list(sequences.records)
    first_state = int(any(GENERIC_LETTERS[len(alphabet) : len(alphabet) + 1] in row for _, row in records))
    letters = ("?" * first_state + alphabet).ljust(len(GENERIC_LETTERS), "?")[: len(GENERIC_LETTERS)]
    table = str.maketrans(GENERIC_LETTERS, letters)
    return sequences._replace(records=((name, row.translate(table)) for name, row in records))


def join_wrapped_lines(sequences: ParsedSequences, length: int, name: str) -> ParsedSequences:
    """Join headerless lines into one record called `name`, unless most are long enough to be sequences."""
    if sequences.has_headers:
        return sequences
    first_records = list(islice(sequences.records, 20))
    records = chain(first_records, sequences.records)
    if 2 * sum(len(row) >= length for _, row in first_records) > len(first_records):
        return sequences._replace(records=records)
    joined = io.StringIO()
    for _, row in records:
        joined.write(row)
        if joined.tell() > MAX_SEQUENCE_LENGTH:
            raise _create_length_error()
    return sequences._replace(records=iter([(name, joined.getvalue())]))


def _create_length_error() -> InputError:
    return InputError(f"A sequence is longer than the limit of {MAX_SEQUENCE_LENGTH:,} letters.")


def _create_count_error() -> InputError:
    return InputError(f"There are more sequences than the limit of {MAX_SEQUENCE_COUNT:,}. Give a subset.")


def _limit_records(records: Iterator[Record]) -> Iterator[Record]:
    for record in islice(records, MAX_SEQUENCE_COUNT):
        if len(record[1]) > MAX_SEQUENCE_LENGTH:
            raise _create_length_error()
        yield record
    if next(records, None):
        raise _create_count_error()


def _parse_headerless(lines: Iterator[str]) -> Iterator[Record]:
    for line in lines:
        if ">" in line:
            raise InputError("Sequences with headers must start with '>', but other text precedes the first header.")
        if row := "".join(line.split()):
            yield row, row


def _parse_integer_rows(lines: Iterator[str]) -> Iterator[Record]:
    for line in map(str.strip, lines):
        if line and not line.startswith("#"):
            row = "".join(map(_convert_integer_state, _SEPARATORS.split(line.rstrip(",;"))))
            yield row, row


@lru_cache(maxsize=1024)
def _convert_integer_state(token: str) -> str:
    """Return "?", an unknown letter, for what is not a state."""
    number = float(token) if re.fullmatch(_INTEGER_TOKEN, token) else -1.0
    return GENERIC_LETTERS[int(number)] if number.is_integer() and 0 <= number < len(GENERIC_LETTERS) else "?"


def _parse_fasta(lines: Iterator[str]) -> Iterator[Record]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    # Concatenated files have byte-order marks or NULs before later headers, and pasted text may be indented.
    stripped_lines = (line.lstrip(" \t\ufeff\0") for line in lines)
    content_lines = (
        line for line in stripped_lines if line and (line[0] not in "#;" or _FRAMESHIFT_LINE.fullmatch(line))
    )
    for title, sequence in SimpleFastaParser(content_lines):
        if not title.startswith(_ANNOTATION_NAMES):
            yield title.strip(), "".join(sequence.split()).rstrip("\0")


def _parse_clustal(lines: Iterator[str]) -> ParsedSequences:
    # Conservation lines are indented, and a row may end with a residue count.
    rows = (tokens[:2] for line in lines if not line[:1].isspace() and (tokens := line.split()))
    return _assemble_blocks(_collect_rows(rows), "Clustal")


def _parse_stockholm(lines: Iterator[str]) -> ParsedSequences:
    weight_texts = {}

    def iterate_rows() -> Iterator[list[str]]:
        for tokens in map(str.split, lines):
            if tokens == ["//"]:
                return
            if len(tokens) == 4 and tokens[::2] == ["#=GS", "WT"]:
                weight_texts[tokens[1]] = tokens[3]
            elif tokens and (tokens[0][0] != "#" or tokens[:2] == ["#=GC", "RF"]):
                yield tokens
        raise InputError("This Stockholm alignment is truncated: its closing // is missing.")

    return _assemble_blocks(_collect_rows(iterate_rows()), "Stockholm")._replace(weight_texts=weight_texts)


def _collect_rows(rows: Iterator[list[str]]) -> list[list[str]]:
    """Return the [name, letters] rows of an interleaved format, within the limits on sequences."""
    collected_rows, length_by_name = [], Counter[str]()
    for row in rows:
        length_by_name[row[0]] += len(row[-1])
        if length_by_name[row[0]] > MAX_SEQUENCE_LENGTH:
            raise _create_length_error()
        if len(length_by_name) > MAX_SEQUENCE_COUNT:
            raise _create_count_error()
        collected_rows.append(row)
    return collected_rows


def _assemble_blocks(rows: list[list[str]], format_name: str) -> ParsedSequences:
    """Assemble interleaved [name, letters] rows. Unlike Biopython's Clustal parser, this ignores column positions."""
    from Bio.AlignIO.StockholmIO import StockholmIterator

    # Biopython would concatenate rows with the same name, so each gets an index among its duplicates.
    name_counts, seen_counts = Counter(row[0] for row in rows if row[0] != "#=GC"), Counter[str]()
    block_count, lines = min(name_counts.values(), default=1), ["# STOCKHOLM 1.0"]
    for name, *tokens in rows:
        if name != "#=GC":
            seen_counts[name] += 1
            name = f"{(seen_counts[name] - 1) % (name_counts[name] // block_count)}:{name}"
        # Biopython turns the dots of insert columns into gaps, so a placeholder substitutes for them.
        lines.append(f"{name} {' '.join(tokens).replace('.', _DOT_PLACEHOLDER)}")
    try:
        alignment = next(StockholmIterator(io.StringIO("\n".join(lines))))
    except StopIteration:
        raise InputError(f"This {format_name} alignment has no sequences.") from None
    except ValueError as error:
        reason = format_excerpt(" ".join(str(error).replace(_DOT_PLACEHOLDER, ".").split()))
        raise InputError(f"This {format_name} alignment is malformed: {reason}.") from None
    reference_annotation = alignment.column_annotations.get("reference_annotation")
    return ParsedSequences(
        _limit_records((row.id.partition(":")[2], str(row.seq).replace(_DOT_PLACEHOLDER, ".")) for row in alignment),
        [symbol not in _DOT_PLACEHOLDER + "-_~" for symbol in reference_annotation] if reference_annotation else None,
    )
