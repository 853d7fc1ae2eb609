"""Text models: every variant of a file gives the same model, and every error names its cause."""

import gzip
import itertools
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from entropy_core import InputError, PottsModel, read_model, write_model
from entropy_core.io.models import text as model_text
from entropy_core.potts.model import ALPHABETS

RNA, PROTEIN = ALPHABETS["rna"], ALPHABETS["protein"]


def generate_parameters(length=4, states=5):
    rng = np.random.default_rng(1)
    return rng.normal(size=(length, states)).round(4), rng.normal(size=(length, states) * 2).round(4)


def generate_lines(labels=RNA, first_site=0, length=4, pairs=itertools.combinations, format_value=str):
    h, coupling = generate_parameters(length, len(labels))
    states = list(enumerate(labels))
    return [
        f"J {i + first_site} {j + first_site} {x} {y} "
        f"{format_value(coupling[i, a, j, b] if i < j else coupling[j, b, i, a])}"
        for i, j in pairs(range(length), 2)
        for (a, x), (b, y) in itertools.product(states, states)
    ] + [f"h {i + first_site} {x} {format_value(h[i, a])}" for i in range(length) for a, x in states]


def assert_expected_model(model, length=4, states=5):
    h, coupling = generate_parameters(length, states)
    assert model.fields.shape == h.shape
    rows = np.random.default_rng(2).integers(states, size=(40, length))
    pairs = list(itertools.combinations(range(length), 2))
    expected = [-sum(h[range(length), x]) - sum(coupling[i, x[i], j, x[j]] for i, j in pairs) for x in rows]
    np.testing.assert_allclose(model.energies(rows), expected, atol=1e-5)
    assert np.array_equal(model.couplings, model.couplings.transpose(2, 3, 0, 1))


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, alphabet=None):
        text = "\n".join(content) + "\n" if isinstance(content, list) else content
        (tmp_path / "params.dat").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_model(tmp_path / "params.dat", alphabet)

    return read_content


CANONICAL_TEXT = "\n".join(generate_lines()) + "\n"
TEXT_VARIANTS = {
    "canonical": CANONICAL_TEXT,
    "gzipped under a plain name": gzip.compress(CANONICAL_TEXT.encode()),
    "integer states": generate_lines(range(5)),
    "sites and states from 1": generate_lines(range(1, 6), first_site=1),
    "sites from 1": generate_lines(first_site=1),
    "sites from 1, states from 0": generate_lines(range(5), first_site=1),
    "sites from 0, states from 1": generate_lines(range(1, 6)),
    "both triangles": generate_lines(pairs=itertools.permutations),
    "lower triangle": generate_lines(pairs=lambda sites, n: itertools.combinations(reversed(sites), n)),
    "all twice": CANONICAL_TEXT * 2,
    "zero diagonal": "J 1 1 A C 0.0\nJ 1 1 A A -0\n" + CANONICAL_TEXT,
    "tabs and CRLF": CANONICAL_TEXT.replace(" ", "\t").replace("\n", "\r\n"),
    "CR alone": CANONICAL_TEXT.replace("\n", "\r"),
    "BOM": "\ufeff" + CANONICAL_TEXT,
    "blanks and comments": "# fitted in Zürich\n\n  " + CANONICAL_TEXT.replace("\n", "  # note\n \n"),
    "exponents": generate_lines(format_value="{:+.6E}".format),
    "long decimals": generate_lines(format_value="{:.40f}".format),
    "tags in the other case": CANONICAL_TEXT.replace("J", "j").replace("h", "H"),
    "fields first": generate_lines()[-20:] + generate_lines()[:-20],
    "shuffled": random.Random(0).sample(generate_lines(), 170),
    "no final newline": CANONICAL_TEXT.strip(),
    "dot as the gap": generate_lines(".ACGU"),
    "lower case": generate_lines("-acgu"),
}


@pytest.mark.parametrize("alphabet", [None, "auto", "rna", RNA])
@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variants_give_the_same_model(read_content, variant, alphabet):
    model = read_content(TEXT_VARIANTS[variant], alphabet)
    assert_expected_model(model)
    assert (model.alphabet, model.name) == (RNA, "params")


@pytest.mark.parametrize(
    ("labels", "first_site", "alphabet", "expected"),
    [
        (PROTEIN, 0, None, PROTEIN),
        (range(21), 0, None, PROTEIN),
        (range(1, 22), 1, None, PROTEIN),
        (range(1, 21), 1, None, PROTEIN[1:]),
        (PROTEIN[1:], 0, None, PROTEIN[1:]),
        ("-ACGT", 0, None, "-ACGT"),
        ("-ACGT", 0, "rna", RNA),
        (range(5), 0, "dna", "-ACGT"),
        ("-AUGC", 0, "-AUGC", "-AUGC"),
        ("ACGU", 0, None, "ACGU"),
        ("PH", 0, None, "PH"),
        ("aA#", 0, None, "aA#"),
        ("01", 0, None, "01"),
        ("10", 0, "10", "10"),
        ("357", 0, None, "357"),
        ("12", 1, None, "12"),
        ("12", 1, "HP", "HP"),
        ("0123456789AB", 0, None, "0123456789AB"),
    ],
)
def test_alphabet_inference(read_content, labels, first_site, alphabet, expected):
    model = read_content(generate_lines(labels, first_site), alphabet)
    assert model.alphabet == expected
    assert_expected_model(model, states=len(expected))


def test_reordered_alphabet_permutes_parameters(read_content):
    custom_order, standard_order = read_content(generate_lines("-AUGC"), "-AUGC"), read_content(generate_lines("-AUGC"))
    order = ["-AUGC".index(letter) for letter in standard_order.alphabet]
    assert standard_order.alphabet == RNA
    assert np.array_equal(standard_order.fields, custom_order.fields[:, order])
    assert np.array_equal(standard_order.couplings, custom_order.couplings[:, order][..., order])


def test_missing_entries_are_zero(read_content):
    model = read_content(["J 0 3 A U 1.5", "h 1 C -999.0"], "rna")
    assert model.fields.shape == (4, 5)
    assert model.couplings[0, 1, 3, 4] == model.couplings[3, 4, 0, 1] == 1.5
    assert np.count_nonzero(model.couplings) == 2
    assert np.argwhere(model.forbidden).tolist() == [[1, 2]]


def test_gauge_reference_state_may_be_omitted(read_content):
    for labels in ("ACGU", "1234"):
        model = read_content(generate_lines(labels), "rna")
        assert not model.fields[:, 0].any()
        assert np.array_equal(model.fields[:, 1:], generate_parameters(4, 4)[0])


def test_single_site_model(read_content):
    assert read_content(["h 0 H 1", "h 0 P 2"]).fields.tolist() == [[1, 2]]


@pytest.mark.parametrize("chunk_bytes", [31, 64, 1000])
def test_result_is_independent_of_chunk_and_batch_size(read_content, monkeypatch, chunk_bytes):
    monkeypatch.setattr(model_text, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(model_text, "_BATCH_BYTES", 300)
    content = random.Random(1).sample(generate_lines(length=7), 560)
    assert_expected_model(read_content(content), length=7)
    with pytest.raises(InputError, match="line 561"):
        read_content([*content, "J 0 1 A A 77"])


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("J 0 1 - A 9", "repeated with another value"),
        ("J 1 0 A - 9", "triangles"),
        ("J 0 1 - A 0", "disagrees"),
        ("h 0 A 9", "repeated with another value"),
        ("J 2 2 A C 0.5", "coupled to itself"),
        ("J 0 1 A A nan", "NaN"),
        ("J 0 1 A A 1e39", "beyond 3e38"),
        ("h 0 A -inf", "field of -999"),
        ("K 0 1 A A 1", "tag is unknown"),
        ("J0 1 A A 1", "tag is unknown"),
        ("J 0 1 A A", "truncated"),
        ("h 2", "truncated"),
        ("J 0 1 A A -", "one number"),
        ("J 0 1 A A 1e", "one number"),
        ("J 0 1 A A 0,5", "one number"),
        ("J 0 1 A A 1 2", "one number"),
        ("J 0 1 A A 1_0", "plain decimal"),
        ("J -1 1 A A 1", "integers"),
        ("J 0 1.5 A A 1", "integers"),
        ("J 0 1 Ala A 1", "one letter"),
        ("J 0 1 é A 1", "one letter"),
        ("J 0 1 X A 1", "'X'"),
        ("h 0 N 1", "'N'"),
        ("h 0 T 1", "'T'"),
        ("h 0 12 1", "other states are letters"),
        ("J 0 1000000000 A A 1", r"would need 9.31e\+10 GiB"),
        ("h 1000000000 A 1", "would need"),
        ("J 0 40 A A 1", "No line names site 4"),
    ],
)
@pytest.mark.parametrize("alphabet", [None, "rna"])
def test_invalid_line_is_reported_with_its_number(read_content, line, expected_message, alphabet):
    with pytest.raises(InputError, match=expected_message) as exception_info:
        read_content([*generate_lines(), line], alphabet)
    assert "line 171" in str(exception_info.value).lower()
    assert "params.dat" in str(exception_info.value)


@pytest.mark.parametrize(
    ("content", "alphabet", "expected_message"),
    [
        ("", None, "empty"),
        (generate_lines()[:-20], None, "no h lines"),
        (generate_lines()[:-2], None, "truncated"),
        (generate_lines()[:-5], None, "truncated"),
        (["J 0 1 A A 0", "J 0 1 A A 1", "h 0 A 1"], "rna", "line 2"),
        (gzip.compress(CANONICAL_TEXT.encode(), mtime=0)[:-30], None, "gzip stream is truncated"),
        (gzip.compress(CANONICAL_TEXT.encode(), mtime=0)[:-8] + bytes(8), None, "corrupt"),
        (">first\nACGU\n", None, "FASTA alignment"),
        ("# STOCKHOLM 1.0\nfirst ACGU\n//\n", None, "Stockholm alignment"),
        (CANONICAL_TEXT.encode("utf-16"), None, "UTF-16"),
        (bytes(100), None, "binary file"),
        ("J" * 2**22, None, "bytes long"),
        (["J 0 1 A C 1", "h 0 A 1"], None, "specify the alphabet"),
        (generate_lines("1234"), None, "4 states or 5"),
        ([*generate_lines(range(5)), "J 0 1 5 0 1"], None, "line 171"),
        (generate_lines(range(21)), "rna", "state '5'"),
        (generate_lines("-ACGT"), "protein", "same 5 states"),
        (generate_lines(range(5)), "protein", "same 5 states"),
        (["h 0 A 1"], "AA", "distinct"),
        (["h 0 A 1", "h 4999 A 1"], "protein", "41.1 GiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_invalid_file_is_rejected_with_its_cause(read_content, content, alphabet, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_content(content, alphabet)


def test_unreadable_path_is_rejected(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_model(tmp_path / "absent.dat")
    with pytest.raises(InputError, match="Cannot read"):
        read_model(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address-space limit")
def test_out_of_memory_error_reports_model_size(tmp_path):
    (small_path := tmp_path / "small.dat").write_text(CANONICAL_TEXT)
    (large_path := tmp_path / "large.dat").write_text("h 0 A 1\nh 1399 A 1\n")
    script = """
import resource, sys
from entropy_core import read_model
read_model(sys.argv[1])
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
read_model(sys.argv[2], "protein")
"""
    message = subprocess.run(
        [sys.executable, "-c", script, small_path, large_path], capture_output=True, text=True
    ).stderr
    assert "InputError" in message and "not enough memory" in message and "3.22 GiB" in message


FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)


@st.composite
def generate_models(draw):
    alphabet = draw(st.sampled_from([RNA, "-ACGT", "PH", "01", "xX*"]))
    shape = (draw(st.integers(1, 4)), len(alphabet))
    upper = np.triu(np.ones((shape[0],) * 2, bool), 1)[:, None, :, None]
    couplings = np.where(upper, draw(arrays(np.float32, shape * 2, elements=FLOATS)), 0)
    return PottsModel.from_arrays(draw(arrays(float, shape, elements=st.floats(-1e30, 1e30))), couplings, alphabet)


@pytest.mark.parametrize("suffix", [".dat", ".params.dat.gz", ".npz"])
@given(model=generate_models())
def test_round_trips_are_exact(tmp_path_factory, suffix, model):
    path = tmp_path_factory.getbasetemp() / f"fit_0.01{suffix}"
    write_model(model, path)
    loaded_model = read_model(path)
    assert (loaded_model.alphabet, loaded_model.name) == (model.alphabet, "fit_0.01")
    assert np.array_equal(loaded_model.fields, model.fields)
    assert np.array_equal(loaded_model.couplings, model.couplings)
    assert path.read_bytes().startswith(b"\x1f\x8b") == suffix.endswith(".gz")


def test_floats_of_every_magnitude_match_python_parsing(tmp_path):
    values = np.random.default_rng(3).integers(1, 2**32, 21**2 * 100, np.uint32).view(np.float32)
    couplings = np.zeros((20, 21, 20, 21), np.float32)
    couplings[:10, :, 10:] = np.where(np.isfinite(values), values, 1).reshape(10, 21, 10, 21)
    model = PottsModel.from_arrays(np.zeros((20, 21)), couplings)
    write_model(model, path := tmp_path / "model.dat")
    coupling_lines = [line.split() for line in path.read_text().splitlines() if line[0] == "J"]
    assert len(coupling_lines) == len(values)
    for _, i, j, a, b, value in coupling_lines:
        assert np.float32(float(value)) == couplings[int(i), PROTEIN.index(a), int(j), PROTEIN.index(b)]
    assert np.array_equal(read_model(path).couplings, model.couplings)


@given(st.lists(st.text("0123456789+-.eE", min_size=1, max_size=6), min_size=1, max_size=10))
def test_coupling_matches_python_float_or_is_rejected(tmp_path_factory, tokens):
    path = tmp_path_factory.getbasetemp() / "token.dat"
    for token in tokens:
        path.write_text(f"J 0 1 A A {token}\nh 0 A 0\n")
        try:
            expected = float(token)
        except ValueError:
            expected = np.inf
        if abs(expected) < 3.4e38:
            assert read_model(path, "rna").couplings[0, 1, 1, 1] == np.float32(expected)
        else:
            with pytest.raises(InputError, match="line 1"):
                read_model(path, "rna")
