"""Models as `J i j a b value` and `h i a value` lines, parsed in one pass with little memory beyond the model's."""

import codecs
import math
import re
from collections import Counter, deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_core.io.models import text_kernels
from entropy_core.io.models.fit_origin import COMMENT_PREFIX, attach_fit_origin, format_fit_origin
from entropy_core.io.models.text_alphabet import StateLabel, assign_states
from entropy_core.io.models.truncation import require_complete_last_number
from entropy_core.potts.model import MAX_SITES, ModelMetadata, PottsModel, require_size

_CHUNK_BYTES = 2**20
_PREFETCH_CHUNK_COUNT = 4
_BATCH_BYTES = 2**21
_TAIL_BYTES = 2048
_LINE_FORMATS = {b"j": "J i j a b value", b"h": "h i a value"}
_ISING_LINE_FORMATS = {b"j": "J i j value", b"h": "h i value"}
_ISING_LINE = re.compile(rb"\s*([Jj]\s+[0-9]+|[Hh])\s+[0-9]+\s+[-+]?\.?[0-9]\S*\s*(#.*)?")
_SPINS = np.array([-1, 1], np.float32)
_TRIANGLES_NOTE = (
    "The model file lists both triangles of the couplings (J i j and J j i), and each pair was counted once. "
    "adabmDCA's Python reader adds them."
)
_STATE_PATTERN = re.compile(rb"[!-~]|[1-9][0-9]")
_COMMENT_PATTERN = re.compile(rb"#.*")


def read_text_model(file: BinaryIO, alphabet: str | None, header: bytes) -> PottsModel:
    """Read Potts lines or, if `header` starts with them, the Ising lines `J i j value` and `h i value`."""
    first_lines = [line for line in header.splitlines() if line.strip(codecs.BOM_UTF8 + b" \t")[:1] not in b"#"][:3]
    is_ising = any(first_lines) and all(_ISING_LINE.fullmatch(line.lstrip(codecs.BOM_UTF8)) for line in first_lines)
    parser, tail = _TextModelParser(is_ising), b""
    origin = b""
    with closing(_iterate_line_chunks(file)) as chunks:
        for chunk in chunks:
            if not tail and chunk.startswith(COMMENT_PREFIX):
                origin = chunk.partition(b"\n")[0].removeprefix(COMMENT_PREFIX)
            parser.parse_chunk(chunk)
            tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
    if last_lines := tail[:-1].splitlines(keepends=True)[1:]:  # the last newline was appended by the reader
        require_complete_last_number([line.split()[-1] for line in last_lines if line.strip()], last_lines[-1])
    return attach_fit_origin(parser.build_model(alphabet, has_final_newline=tail[-2:-1].isspace()), origin)


def write_text_model(model: PottsModel, file: BinaryIO) -> None:
    """Write adabmDCA's format: the nonzero couplings with i < j, then every field."""
    if origin := format_fit_origin(model.metadata):
        file.write(COMMENT_PREFIX + origin.encode() + b"\n")
    letters = np.frombuffer(model.alphabet.encode(), np.uint8)
    buffer = np.empty(model.couplings[0].size * text_kernels.MAX_LINE_BYTES, np.uint8)
    for i, row in enumerate(model.couplings):
        file.write(buffer[: text_kernels.format_couplings(buffer, i, row, letters)].data)
    for i, fields in enumerate(model.fields.tolist()):
        file.write("".join(f"h {i} {a} {h!r}\n" for a, h in zip(model.alphabet, fields, strict=True)).encode())


def _iterate_line_chunks(file: BinaryIO) -> Generator[bytes, None, None]:
    """Yield chunks that end with a newline. A thread prefetches them, since decompression is slower than parsing."""

    def read_chunk() -> bytes:
        chunk = file.read(_CHUNK_BYTES)
        return chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n")  # lines may end with CR alone

    with ThreadPoolExecutor(1) as reader:
        pending_reads = deque(reader.submit(read_chunk) for _ in range(_PREFETCH_CHUNK_COUNT))
        remainder = pending_reads.popleft().result().removeprefix(codecs.BOM_UTF8)
        while chunk := pending_reads.popleft().result():
            pending_reads.append(reader.submit(read_chunk))
            line_end, newline, next_remainder = chunk.partition(b"\n")
            if not newline and len(chunk) == _CHUNK_BYTES:
                raise InputError(f"A line is over {_CHUNK_BYTES:,} bytes long, so this is not a model.")
            if newline:
                yield remainder + line_end + newline
                remainder = next_remainder
            else:  # the end of the file
                remainder += line_end
        yield remainder + b"\n"


class _TextModelParser:
    """Accumulates parameters while L and the alphabet are still unknown.

    The kernel stores couplings in one q × q block for each coupled pair of sites. It returns to Python at each line
    that it cannot handle: a field, a new site or state, or an error.
    """

    def __init__(self, is_ising: bool) -> None:
        self.is_ising = is_ising
        self.line_counts = np.zeros(3, np.int64)
        self.line_number = 1
        self.last_site = 0
        self.first_line_by_site = np.zeros(MAX_SITES + 1, np.int64)
        self.first_line_by_label: dict[str, int] = {}
        self.state_by_code = np.full(text_kernels.TWO_DIGIT_OFFSET + 100, -1, np.int64)
        self.pair_slots = np.zeros(math.comb(MAX_SITES + 1, 2), np.int32)
        self.blocks = np.zeros((1, 0, 0), np.float32)
        self.block_count = 0
        self.block_count_at_last_field = 0
        self.fields: dict[tuple[int, str], float] = {}

    def parse_chunk(self, chunk: bytes) -> None:
        text, start = np.frombuffer(chunk, np.uint8), 0
        while True:
            status, start, line_count, self.block_count = text_kernels.parse_couplings(
                text,
                start,
                self.first_line_by_site,
                self.state_by_code,
                self.pair_slots,
                self.blocks,
                self.block_count,
                self.line_counts,
                self.is_ising,
            )
            self.line_number += line_count
            if status == text_kernels.END:
                return
            end = chunk.index(b"\n", start) + 1
            try:
                is_consumed = self._handle_line(chunk[start:end], has_conflict=status == text_kernels.CONFLICT)
            except InputError as error:
                line = " ".join(chunk[start:end].decode(errors="replace").split())
                excerpt = format_excerpt(line) if line.isprintable() and "\ufffd" not in line else "which is not text"
                raise InputError(f"On line {self.line_number}, {excerpt}: {error}") from None
            if is_consumed:
                start, self.line_number = end, self.line_number + 1

    def _handle_line(self, line: bytes, has_conflict: bool) -> bool:
        """Store a field and return True, or allocate for a coupling and return False so that the kernel retries."""
        sites, states, value = _parse_line(line, self.is_ising)
        has_new_site = not all(self.first_line_by_site[min(site, MAX_SITES)] for site in sites)
        previous_shape = self.blocks.shape
        self._register_indices(sites, states)
        if len(sites) == 1:
            self._store_field(sites[0], states[0], value)
            return True
        if has_conflict and sites[0] == sites[1]:
            raise InputError("A site cannot be coupled to itself (i = j), unless the value is 0.")
        if has_conflict:
            raise InputError(
                "This coupling disagrees with an earlier line: it is repeated with another value, or the two "
                "triangles (J i j a b and J j i b a) differ."
            )
        if self.block_count == len(self.blocks):
            self._resize_blocks(self.block_count + self._get_batch_size())
        if not has_new_site and self.blocks.shape == previous_shape:  # a retry would fail in the same way
            raise InputError("This is not a coupling in plain decimal numbers.")
        return False

    def _store_field(self, site: int, label: str, value: float) -> None:
        self.block_count_at_last_field = self.block_count
        stored_value = self.fields.setdefault((site, label), value)
        if stored_value != value:
            raise InputError(f"This field is repeated with another value. It was {stored_value} before.")

    def _register_indices(self, sites: list[int], states: list[str]) -> None:
        """Record the line's new sites and state labels, check the size limits, and widen the blocks for new labels."""
        previous_label_count = len(self.first_line_by_label)
        for state in states:
            if state not in self.first_line_by_label:
                code = ord(state) if len(state) == 1 else text_kernels.TWO_DIGIT_OFFSET + int(state)
                self.state_by_code[code] = len(self.first_line_by_label)
                self.first_line_by_label[state] = self.line_number
        new_label_count = len(self.first_line_by_label) - previous_label_count
        if new_label_count or max(sites) > self.last_site:
            self.last_site = max(self.last_site, *sites)
            # Until site 0 is seen, sites may be counted from 1.
            is_zero_based = bool(self.first_line_by_site[0]) or 0 in sites
            require_size(max(self.last_site + is_zero_based, 1), max(len(self.first_line_by_label), 2))
        for site in sites:
            self.first_line_by_site[site] = self.first_line_by_site[site] or self.line_number
        if new_label_count:
            self.blocks = np.pad(self.blocks[: self.block_count], [(0, 1), (0, new_label_count), (0, new_label_count)])

    def _get_batch_size(self) -> int:
        """Return the number of blocks to allocate or move at a time."""
        return _BATCH_BYTES // (4 * max(self.blocks.shape[1], 2) ** 2)

    def _resize_blocks(self, block_count: int) -> None:
        # In place, so that realloc avoids a copy. refcheck=False is safe because no view outlives a statement.
        self.blocks.resize((block_count, *self.blocks.shape[1:]), refcheck=False)

    def _require_complete_couplings(self, first_site: int, has_final_newline: bool) -> None:
        """Reject a file that ends with its J lines, and lists every coupling in order up to some point."""
        if self.block_count == self.block_count_at_last_field or self.block_count < 2:
            return
        block_size = self.blocks[0].size
        i, j = np.add(np.triu_indices(self.last_site + 1 - first_site, 1), first_site)
        is_in_order = np.array_equal(
            self.pair_slots[(j * (j - 1) // 2 + i)[: self.block_count]], range(1, self.block_count + 1)
        )
        # An absent coupling is +0, and an explicit zero −0.
        entry_counts = np.count_nonzero(self.blocks[: self.block_count].view(np.uint32), axis=(1, 2))
        if (entry_counts[:-1] < block_size).any():
            return
        has_incomplete_block = entry_counts[-1] < block_size
        # A model that couples only its first site also lists its pairs in order.
        has_missing_pairs = is_in_order and self.last_site - first_site != self.block_count < len(i)
        is_hand_written = has_final_newline and entry_counts.sum() < 20
        if (has_incomplete_block or has_missing_pairs) and not is_hand_written:
            raise InputError(
                f"The file appears to be truncated: it has {'' if has_final_newline else 'no final newline, and '}"
                + (
                    "an incomplete last block of J lines"
                    if has_incomplete_block
                    else f"{self.block_count} of {len(i)} pairs"
                )
                + ". If the missing couplings are 0, write them explicitly, or put the h lines last."
            )

    def build_model(self, alphabet: str | None, has_final_newline: bool) -> PottsModel:
        if not self.fields:
            raise InputError(
                "There are no h lines (fields). They come last, so the file may be truncated."
                if self.first_line_by_label
                else "The file is empty: it has no J or h lines."
            )
        first_site = int(self.first_line_by_site[0] == 0)
        length = self.last_site + 1 - first_site
        self._require_complete_fields(first_site)
        self._require_complete_couplings(first_site, has_final_newline)
        metadata = ModelMetadata(notes=(_TRIANGLES_NOTE,) if self.line_counts.all() else ())
        if self.is_ising:
            require_size(length, len(_SPINS))
            fields, couplings = self._build_arrays(length, 1, first_site, {"0": 0})
            couplings = couplings * np.outer(_SPINS, _SPINS)[:, None, :]
            return PottsModel(fields * _SPINS, couplings, "01", metadata=metadata)
        field_counts = Counter(state for _, state in self.fields)
        labels = [
            StateLabel(text, self.first_line_by_label[text], field_counts[text])
            for text in {**field_counts, **self.first_line_by_label}
        ]
        alphabet, states = assign_states(labels, length, first_site, alphabet)
        require_size(length, len(alphabet))
        has_integer_states = all(text.isdigit() for text in states) and not set(states) <= set(alphabet)
        fields, couplings = self._build_arrays(length, len(alphabet), first_site, states)
        return PottsModel(fields, couplings, alphabet, metadata=replace(metadata, is_order_assumed=has_integer_states))

    def _build_arrays(
        self, length: int, state_count: int, first_site: int, states: dict[str, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        fields = np.zeros((length, state_count))
        for (site, state), value in self.fields.items():
            fields[site - first_site, states[state]] = value
        couplings = np.zeros(fields.shape * 2, np.float32)
        self._move_blocks(couplings, first_site, np.array([states[text] for text in self.first_line_by_label]))
        return fields, couplings

    def _require_complete_fields(self, first_site: int) -> None:
        """Reject a file whose fields are complete up to some site and then stop: it is truncated, or has a typo."""
        field_counts = Counter(site for site, _ in self.fields)
        max_count = max(field_counts.values())
        incomplete_site = next(site for site in range(first_site, self.last_site + 2) if field_counts[site] < max_count)
        complete_site_count = incomplete_site - first_site
        has_too_few_fields = complete_site_count < 2 or complete_site_count * max_count < 10  # may be a sparse file
        if incomplete_site > self.last_site or has_too_few_fields:
            return
        later_counts = [count for site, count in field_counts.items() if site > incomplete_site]
        if not self.first_line_by_site[incomplete_site] and max_count not in later_counts:
            outlier_site = incomplete_site + int(np.flatnonzero(self.first_line_by_site[incomplete_site:])[0])
            raise InputError(
                f"No line names site {incomplete_site}, but line {self.first_line_by_site[outlier_site]} names site "
                f"{outlier_site}. Correct that index, or give each site an h line."
            )
        field_labels = [state for _, state in self.fields]
        fields_come_last = self.block_count == self.block_count_at_last_field
        partial_count = field_counts[incomplete_site]
        ends_in_label_order = field_labels[len(field_labels) - partial_count :] == field_labels[:partial_count]
        if fields_come_last and not later_counts and ends_in_label_order:
            raise InputError(
                f"The h lines stop at site {incomplete_site} after {partial_count} of {max_count} states, and line "
                f"{self.first_line_by_site[self.last_site]} names site {self.last_site}, so the file appears to be "
                "truncated. If the missing fields are 0, write them explicitly."
            )

    def _move_blocks(self, couplings: np.ndarray, first_site: int, states: np.ndarray) -> None:
        """Fill both triangles of `couplings` in reverse block order, freeing each batch to bound the peak memory."""
        pair_by_block = np.empty(self.block_count, np.int32)
        coupled_pairs = np.flatnonzero(self.pair_slots[: math.comb(self.last_site + 1, 2)])
        pair_by_block[self.pair_slots[coupled_pairs] - 1] = coupled_pairs
        for start in reversed(range(0, self.block_count, self._get_batch_size())):
            batch = pair_by_block[start : start + self._get_batch_size()]
            j = ((1 + np.sqrt(1 + 8 * batch)) / 2).astype(np.intp)
            i = batch - j * (j - 1) // 2
            blocks = self.blocks[start : start + len(batch)] + np.float32(0)  # converts −0 to +0
            if not np.array_equal(states, range(couplings.shape[1])):
                unordered_blocks, blocks = blocks, np.zeros((len(batch), *couplings.shape[1::2]), np.float32)
                blocks[:, states[:, None], states] = unordered_blocks
            couplings[i - first_site, :, j - first_site] = blocks
            couplings[j - first_site, :, i - first_site] = blocks.transpose(0, 2, 1)
            self._resize_blocks(start)


def _parse_line(line: bytes, is_ising: bool) -> tuple[list[int], list[str], float]:
    """Return the sites, state labels and value of a J or h line."""
    tag, *tokens = line.split() or [b""]
    line_format = (_ISING_LINE_FORMATS if is_ising else _LINE_FORMATS).get(tag.lower())
    if line_format is None:
        raise InputError("The tag is unknown. A model's lines are 'J i j a b value' and 'h i a value'.")
    site_count = 2 if tag.lower() == b"j" else 1
    if is_ising:
        tokens[site_count:site_count] = [b"0"] * site_count
    if len(tokens) <= 2 * site_count:
        raise InputError(f"The line is truncated. It should be '{line_format}'.")
    sites, states = tokens[:site_count], tokens[site_count : 2 * site_count]
    if not all(site.isdigit() and len(site) < 19 for site in sites):
        raise InputError(f"Sites must be integers from 0 to {MAX_SITES:,}, in '{line_format}'.")
    if not all(map(_STATE_PATTERN.fullmatch, states)):
        raise InputError(f"Each state must be one letter or an integer below 100, in '{line_format}'.")
    try:
        value = float(_COMMENT_PATTERN.sub(b"", b" ".join(tokens[2 * site_count :])))
    except ValueError:
        raise InputError(f"The value must be one number, such as -0.25 or 1e-3, in '{line_format}'.") from None
    if not abs(value) < text_kernels.FLOAT32_LIMIT:
        raise InputError("The value is NaN, infinite or beyond 3e38. To forbid a state, give it a field of -999.")
    return [int(site) for site in sites], [state.decode() for state in states], value
