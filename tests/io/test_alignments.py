"""Alignments and targets: every variant of a file gives the same states, and every error names its cause."""

import gzip
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, PottsModel, constrain_model, read_alignment, read_model, read_target, write_model
from entropy_core.inputs.loading import load_inputs
from entropy_core.io.alignments import sequence_files
from entropy_core.io.alignments.queries import read_queries
from entropy_core.io.alignments.reading import parse_target
from entropy_core.potts.model import ModelMetadata


def create_zero_model(alphabet, length=6):
    return PottsModel.from_arrays(np.zeros((length, len(alphabet))), alphabet=alphabet)


RNA, PROTEIN = create_zero_model("-ACGU"), create_zero_model("-ACDEFGHIKLMNPQRSTVWY")
ROWS = ["AC-GUU", "-CCG-A"]
CANONICAL_TEXT = ">one\nAC-GUU\n>two\n-CCG-A\n"
STOCKHOLM = "# STOCKHOLM 1.0\n#=GF ID test\n{}\n//\n"
FORMAT_VARIANTS = {
    "canonical": CANONICAL_TEXT,
    "gzipped": gzip.compress(CANONICAL_TEXT.encode()),
    "wrapped, no final newline": ">one\nAC-\nGUU\n\n>two\n-CCG\n-A",
    "BOM and CRLF": "\ufeff" + CANONICAL_TEXT.replace("\n", "\r\n"),
    "concatenated files with BOMs": CANONICAL_TEXT.replace(">", "\ufeff>"),
    "comments, indents and spaces": "\n#A3M#\n  >one\n; note\n AC- GUU\t\n  >two \n-CCG\t-A\n",
    "dots": CANONICAL_TEXT.replace("-", "."),
    "T for U": CANONICAL_TEXT.replace("U", "T"),
    "lower case": CANONICAL_TEXT.replace("U", "T").lower(),
    "A2M": ">one\nACgg-GUU.\n>two\n-C..CG-Aa\n",
    "A2M padded with dashes": ">one\nACgg-GUU-\n>two\n-C--CG-Aa\n",
    "A3M": ">ss_pred\nCCHHHC\n>one\nACggn-GUU\n>two\n-CCG-A\n",
    "A3M with dots as gaps": ">one\nACgg.GUU\n>two\n.CCG.Aa\n",
    "Stockholm in two blocks": STOCKHOLM.format("one AC.\ntwo\t.CC\n#=GR two SS ...\n\none GUU\ntwo G.A"),
    "Stockholm inserts": STOCKHOLM.format("one ACg.-GUU\ntwo -C..CG-A"),
    "NUL separators": CANONICAL_TEXT.replace(">two", "\0>two") + "\0",
    "lines of # signs": CANONICAL_TEXT.replace(">two", "####\n# the second\n>two"),
    "Clustal": "CLUSTAL W (1.83)\n\none  AC- 2\ntwo  -CC 2\n      *\n\none  GUU 5\ntwo  G-A 4\n     *\n",
    "Stockholm RF": STOCKHOLM.format("one ACGA.GUU\ntwo .C..CG.A\n#=GC RF xx..xxxx"),
}


@pytest.fixture
def write_file(tmp_path):
    def write_file(content):
        (path := tmp_path / "family.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
@pytest.mark.parametrize("model", [RNA, create_zero_model(".ACGT")])
def test_format_variants_give_the_same_states(write_file, variant, model):
    path = write_file(FORMAT_VARIANTS[variant])
    alignment = read_alignment(path, model)
    assert [RNA.decode(row) for row in alignment.states] == ROWS
    assert (alignment.names, alignment.skipped, alignment.states.dtype) == (("one", "two"), 0, np.uint8)
    for source in (path, str(path)):
        target = read_target(source, model)
        assert (target.name, RNA.decode(target.states)) == ("one", ROWS[0])


@pytest.mark.parametrize("variant", sorted(set(FORMAT_VARIANTS) - {"lines of # signs"}))
def test_format_variants_are_read_without_a_model(write_file, variant):
    alignment = read_alignment(write_file(FORMAT_VARIANTS[variant]))
    assert [RNA.decode(row) for row in alignment.states] == ROWS
    assert alignment.alphabet == ("-ACGT" if variant in ("T for U", "lower case") else "-ACGU")


@pytest.mark.parametrize(
    ("rows", "alphabet", "expected"),
    [("MKV-L MRVAL", None, PROTEIN.alphabet), ("0110 0011", None, "01"), ("HPPH PPHH", "HP", "HP")],
)
def test_training_alphabet_is_detected_or_given(write_file, rows, alphabet, expected):
    assert read_alignment(write_file(rows.replace(" ", "\n")), alphabet=alphabet).alphabet == expected


@pytest.mark.parametrize("lengths", [[5, 6], [5, 6, 7], [5, 5, 5, 5, 6, 7]])
def test_unaligned_training_input_is_rejected(write_file, lengths):
    with pytest.raises(InputError, match="not aligned"):
        read_alignment(write_file("".join(f">row\n{'MKVLAAW'[:length]}\n" for length in lengths)))


@pytest.mark.parametrize(
    "content", ["AC-GUU\n-CCG-A\nAC-GUU\n", STOCKHOLM.format("a AC-\nb -CC\na AC-\n\na GUU\nb G-A\na GUU")]
)
def test_rows_need_no_distinct_names(write_file, content):
    assert [RNA.decode(row) for row in read_alignment(write_file(content), RNA).states] == [*ROWS, ROWS[0]]


def test_a_few_short_rows_are_skipped_and_counted(write_file):
    inputs = load_inputs(RNA, alignment=write_file(">short\nACG\n" + CANONICAL_TEXT))
    assert [RNA.decode(row) for row in inputs.initial_states["alignment"]] == ROWS
    assert "Skipped 1 alignment sequences whose length" in inputs.notes[0]


def test_frameshift_at_the_start_of_a_line_marks_only_its_row():
    queries = read_queries(">a\nMKV\nLAA\n>b\nMKV\n#AA\n>c\nMKVLA\n#\n", PROTEIN)
    assert queries.skip_reasons == {1: "unknown letter '#' at position 4", 2: "unknown letter '#' at position 6"}


def test_gaps_are_filled_for_initial_states_but_never_for_scores(write_file):
    model, path = (
        create_zero_model("ACGU"),
        write_file(CANONICAL_TEXT + ">one unknown\nAC-GUN\n>half unknown\nACNNNU\n"),
    )
    assert [model.decode(row) for row in load_inputs(model, alignment=path).initial_states["alignment"]] == [
        "ACCGUU",
        "ACCGUA",
        "ACCGUA",
    ]
    assert len(read_queries(read_alignment(path, model), model).skip_reasons) == 4


@pytest.mark.parametrize(
    "text", [">a\nMKVLAW*\n>b\nMK-LAW*\n", ">a\nMKVLAW*\n>b\nMK-LAW\n", ">a\nMKVLAW*\n>b\nMKpp-LAW*\n"]
)
def test_a_final_stop_mark_is_removed_with_or_without_a_model(write_file, text):
    for alignment in (read_alignment(write_file(text)), read_alignment(write_file(text), PROTEIN)):
        assert [PROTEIN.decode(row) for row in alignment.states] == ["MKVLAW", "MK-LAW"]


def test_a_stop_mark_in_an_aligned_column_is_a_gap(write_file):
    alignment = read_alignment(write_file(">a\nMKVL*-\n>b\nMKVLAW\n>c\nMKVLA*\n"))
    assert [PROTEIN.decode(row) for row in alignment.states] == ["MKVL--", "MKVLAW", "MKVLA-"]


@pytest.mark.parametrize("separator", [" ", "\t", ", "])
@pytest.mark.parametrize("number_format", ["{}", "{:.18e}"])
@pytest.mark.parametrize("first_state", [0, 1])
def test_an_integer_matrix_gives_its_states(write_file, separator, number_format, first_state):
    states = np.arange(42).reshape(7, 6) % 21
    lines = (separator.join(map(number_format.format, row)) for row in (states + first_state).tolist())
    path = write_file("\n".join(lines))
    for alignment in (read_alignment(path), read_alignment(path, alphabet="protein"), read_alignment(path, PROTEIN)):
        np.testing.assert_array_equal(alignment.states, states)


@pytest.mark.parametrize(
    "text",
    [">a;size=3\nACGU\n>b;size=1\nACGG\n", STOCKHOLM.format("#=GS b WT 1.0\n#=GS a WT 3\na ACGU\nb ACGG")],
)
def test_counts_and_weights_are_read(write_file, text):
    assert read_alignment(write_file(text)).weights.tolist() == [3, 1]


@pytest.mark.parametrize(("header", "message"), [("b", "'b' has none"), ("b;size=-1", "at least 0, not '-1'")])
def test_a_missing_or_negative_count_is_refused(write_file, header, message):
    with pytest.raises(InputError, match=message):
        read_alignment(write_file(f">a;size=3\nACGU\n>{header}\nACGG\n"))


@pytest.mark.parametrize("name", ["model.dat", "model.dat.gz", "model.npz"])
def test_a_stored_model_selects_the_columns_that_it_was_fitted_to(tmp_path, name):
    metadata = ModelMetadata(columns=(1, 2, 4, 5, 6, 8), column_count=8, is_fit_converged=False)
    write_model(replace(RNA, metadata=metadata), tmp_path / name)
    model = read_model(tmp_path / name)
    assert (model.site_numbers, model.metadata.is_fit_converged) == (metadata.columns, False)
    for sequence in ("AC-GUU", "ACA-GU-U", "ACA-ccGU-U", "ACA-c.GU-U*"):
        assert read_target(sequence, model).sequence == "AC-GUU"
    assert not constrain_model(model, fix="8=U").forbidden[:5].any()
    with pytest.raises(InputError, match="left out column 3 of the alignment"):
        constrain_model(model, fix="3=U")


FOCUS_MODEL = replace(PROTEIN, metadata=ModelMetadata(focus_sequence="MKVLAW", positions=(12, 13, 15, 16, 17, 18)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">focus/11-19\nGMKGVLCWG", ["MKVLCW"]),
        ("GGGGGGGGGGGMKGVLAW", ["MKVLAW"]),
        (">other\nDDDD-DDDD\n>focus/12-17\nMK-VLAW--", ["DDD-DD", "MKVLAW"]),
    ],
)
def test_focus_columns_are_selected(text, expected):
    assert [PROTEIN.decode(row) for row in read_queries(text, FOCUS_MODEL).states] == expected


@pytest.mark.parametrize("text", [">focus/11-20\nGMKGGVLAWG", "DDDDDDDDDDDDDDDDDDDD", ">focus/11-16\nGMKGV"])
def test_sequence_that_does_not_match_the_stored_positions_is_rejected(text):
    with pytest.raises(InputError, match="but the model has 6"):
        read_target(text, FOCUS_MODEL)


@pytest.mark.parametrize(
    ("header", "line_end"),
    [(b">x\n", b""), (b"#A3M\n>x\n", b"\n"), (b"", b"\n"), (b"", b""), (b"# STOCKHOLM 1.0\nx ", b"\nx ")],
)
@pytest.mark.parametrize("read", [read_target, read_alignment])
def test_huge_sequence_is_rejected_in_little_memory(write_file, read, header, line_end):
    path = write_file(gzip.compress(header) + gzip.compress((b"ACGU" * 20 + line_end) * 2**14) * 800)  # 1 GB
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"limit of 1,000,000|has length 80"):
            read(path, RNA)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", ["MAX_SEQUENCE_COUNT", "MAX_FILE_CHARACTERS"])
def test_alignment_beyond_a_limit_is_rejected(write_file, monkeypatch, limit):
    monkeypatch.setattr(sequence_files, limit, 99)
    with pytest.raises(InputError, match=r"limit.* 99"):
        read_alignment(write_file(CANONICAL_TEXT * 50), RNA)


def test_names_survive_bytes_that_are_not_utf8(write_file):
    assert read_alignment(write_file(b">chain1>caf\xe9\nACGU\n>chain2\nAGGU\n")).names[0] == "chain1>caf\ufffd"


def test_rows_with_unknown_letters_are_skipped_with_a_reason(write_file):
    alignment = read_alignment(write_file(">bad\nACNGUU\n" + CANONICAL_TEXT + ">worse\nACGGUé\n"), RNA)
    assert (alignment.names, alignment.skipped) == (("one", "two"), 2)
    assert alignment.skipped_rows == (
        (0, "bad", "unknown letter 'N' at position 3"),
        (3, "worse", "unknown letter 'é' at position 6"),
    )


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("\n", "empty"),
        (">one\nAC-GUU\n>two\nACGU\n", r"Sequence 2 \('two'\) has length 4, but the model has 6"),
        (">one\nACGUAacGU\n", r"length 9 \(7 without insertions\), but the model has 6"),
        (">one\nMKVLAA\n", "No sequence matches.*'M' at position 1"),
        ("one\nAC-GUU\n>two\n-CCG-A\n", "must start with '>'"),
        ("J 0 1 A A 0.5\n", "model's parameters"),
        (CANONICAL_TEXT.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CANONICAL_TEXT.encode(), mtime=0)[:-10], "truncated"),
        ("# STOCKHOLM 1.0\none AC-GUU\n", "truncated"),
        (STOCKHOLM.format(""), "no sequences"),
        (STOCKHOLM.format("one AC-GUU\ntwo AC"), "different lengths"),
    ],
)
def test_invalid_alignment_is_rejected(write_file, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_alignment(write_file(content), RNA)


@pytest.mark.parametrize(
    "text", ["AC-GUU", " ac.gtt\n", "AC-\r\nGUU", "AC- GUU", "ACgg-GUU", "AC-GUU\n-CCG-A", CANONICAL_TEXT]
)
def test_target_from_text_or_file(write_file, text):
    for target in (parse_target(text, RNA), read_target(text, RNA), read_target(write_file(text), RNA)):
        assert target.sequence == "AC-GUU"
        assert target.states.tolist() == [1, 2, 0, 3, 4, 4]


@pytest.mark.parametrize(
    ("source", "model", "expected_message"),
    [
        ("ACNGUU", RNA, "unknown letter 'N' at position 3"),
        ("ACDEFU", PROTEIN, "unknown letter 'U' at position 6"),
        ("AC-GUU", create_zero_model("ACGU"), "unknown letter '-' at position 3"),
        ("ACGU" * 200, RNA, "length 800, but the model has 6"),
        (">name only", RNA, "length 0"),
        ("", RNA, "empty"),
        ("wt.fas", PROTEIN, "^The file wt.fas does not exist.$"),
        ("data/x", PROTEIN, "^The file data/x does not exist.$"),
        ("my_target", PROTEIN, "^The file 'my_target' does not exist"),
        # Without its dots the first row has six letters, but only by chance.
        (STOCKHOLM.format("one AC.GUU.A\ntwo A..GUU.A"), RNA, "length 8"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_invalid_target_is_rejected(source, model, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_target(source, model)


def test_parse_target_never_reads_a_path(write_file):
    with pytest.raises(InputError, match="has length"):
        parse_target(str(write_file(CANONICAL_TEXT)), create_zero_model("-ACGU", 500))


def test_alphabet_may_distinguish_case_and_gap_letters():
    assert parse_target("aA.-Aa", create_zero_model("-.Aa")).states.tolist() == [3, 2, 1, 0, 2, 3]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 20), st.text("acdx", max_size=2)), min_size=6, max_size=6), min_size=1),
    st.integers(1, 20),
)
def test_insertions_and_wrapping_do_not_change_states(tmp_path_factory, rows, width):
    text = ""
    for row in rows:
        letters = "".join(PROTEIN.alphabet[state] + insertion for state, insertion in row)
        text += ">row\n" + "".join(letters[offset : offset + width] + "\n" for offset in range(0, len(letters), width))
    (path := tmp_path_factory.getbasetemp() / "rows.a3m").write_text(text)
    assert read_alignment(path, PROTEIN).states.tolist() == [[state for state, _ in row] for row in rows]
