"""Each tool's layout, written here from its description, gives the energies of the parameters that were written."""

import gzip
import itertools
import json
import struct
from contextlib import suppress

import h5py
import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, entropy, read_model, write_model
from entropy_core.inputs.loading import load_inputs
from entropy_core.potts.model import ALPHABETS

LENGTH, STATES = 4, 21
PROTEIN, CCMPRED = ALPHABETS["protein"], "ARNDCQEGHILKMFPSTWYV-"
PAIRS = list(itertools.combinations(range(LENGTH), 2))
RNG = np.random.default_rng(0)
# Multiples of 1/64 are exact in half precision. CCMpred fixes the last state's field at 0.
FIELDS = RNG.integers(-99, 99, (LENGTH, STATES)) / 64 * (np.arange(STATES) < 20)
BLOCKS = {pair: RNG.integers(-99, 99, (STATES, STATES)) / 64 for pair in PAIRS}
COUPLINGS = np.zeros(FIELDS.shape * 2)
for (i, j), block in BLOCKS.items():
    COUPLINGS[i, :, j], COUPLINGS[j, :, i] = block, block.T
CHAINS = RNG.integers(STATES, size=(7, LENGTH))


def format_rows(rows):
    return "".join("\t".join(f"{value:.6e}" for value in np.ravel(row)) + "\n" for row in rows)


def write_plmc(path, dtype="<f2"):
    header = struct.pack("<5i", LENGTH, STATES, 2, 1, -1) + np.ones(5, dtype).tobytes() + PROTEIN.encode()
    sites = np.ones(3, dtype).tobytes() + b"ACDE" + np.arange(1, 5, dtype="<i4").tobytes()
    tables = [np.ones_like(FIELDS), FIELDS, np.ones((len(PAIRS), STATES, STATES)), list(BLOCKS.values())]
    path.write_bytes(header + sites + b"".join(np.array(table, dtype).tobytes() for table in tables))


def write_plmc_version_1(path):
    data = struct.pack("<2i4s4i", LENGTH, STATES, b"ACDE", 1, 2, 3, 4) + np.float32([FIELDS * 0, FIELDS]).tobytes()
    for (i, j), block in BLOCKS.items():
        data += struct.pack("<2i", i + 1, j + 1) + np.float32([block * 0, block]).tobytes()
    path.write_bytes(data)


def write_bmdca(path):
    def pack_matrix(matrix):
        return b"ARMA_MAT_BIN_FN008\n%d %d\n" % matrix.shape + matrix.tobytes("F")

    matrices = (BLOCKS.get((i, j), np.zeros((0, 0))) for j in range(LENGTH) for i in range(LENGTH))
    path.write_bytes(b"ARMA_FLD_BIN\n4\n4\n" + b"".join(map(pack_matrix, matrices)))
    path.with_name("parameters_h_10.bin").write_bytes(pack_matrix(FIELDS.T))


def write_ccmpred_raw(path, blocks=BLOCKS):
    text = "".join(f"# {i} {j}\n{format_rows(block)}" for (i, j), block in blocks.items())
    path.write_text(format_rows(FIELDS[:, :20]) + text + '#>META> {"version": 1}\n')


def write_ccmpred_braw(path, blocks=BLOCKS):
    pairs = {f"{i}/{j}": {"i": i, "j": j, "x": blocks[i, j].ravel().tolist()} for i, j in reversed(PAIRS)}
    document = {"x_pair": pairs, "format": "ccm-1", "x_single": FIELDS[:, :20].ravel().tolist(), "ncol": LENGTH}
    path.write_bytes(msgpack.packb(document))


def write_matrix(path):
    path.write_text(format_rows([*COUPLINGS.reshape(FIELDS.size, -1), FIELDS]))


def write_ptt(path, **overrides):
    metadata = {"schema_version": 8, "energy_convention": "potts_minus_h_minus_half_J", "tokens": PROTEIN}
    with h5py.File(path, "w") as archive:
        archive.attrs["metadata"] = json.dumps(metadata | overrides)
        for index in range(11):  # "10" sorts before "9" as text
            for name, array in {"bias": FIELDS * (index == 10), "coupling_matrix": COUPLINGS, "chains": CHAINS}.items():
                archive[f"replicas/{index}/{name}"] = array


WRITERS = [
    write_plmc,
    write_plmc_version_1,
    write_bmdca,
    write_ccmpred_raw,
    write_ccmpred_braw,
    write_matrix,
    write_ptt,
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "parameters_J_10.bin"


@pytest.mark.parametrize("alphabet", [None, "protein"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("write_file", WRITERS)
def test_every_format_gives_the_written_parameters(path, write_file, compress, alphabet):
    write_file(path)
    path.write_bytes(compress(path.read_bytes()))
    model = read_model(path, alphabet)
    assert np.array_equal(model.fields, FIELDS)
    assert np.array_equal(model.couplings, COUPLINGS)
    assert model.alphabet == (CCMPRED if "ccmpred" in write_file.__name__ else PROTEIN)
    assert model.metadata.is_order_assumed == (write_file is write_matrix and alphabet is None)


@pytest.mark.parametrize("alphabet", [None, "protein"])
@pytest.mark.parametrize("write_file", [write_ccmpred_raw, write_ccmpred_braw])
def test_ccmpred_model_without_gap_couplings_has_no_gap_state(path, write_file, alphabet):
    blocks = {pair: np.pad(block[:20, :20], (0, 1)) for pair, block in BLOCKS.items()}
    write_file(path, blocks)
    model = read_model(path, alphabet)
    assert model.alphabet == CCMPRED[:20]
    assert np.array_equal(model.fields, FIELDS[:, :20])
    assert np.array_equal(model.couplings, COUPLINGS[:, :20, :, :20])
    assert "20 states" in model.metadata.notes[0]
    blocks[0, 1][3, 20] = 0.5
    write_file(path, blocks)
    assert read_model(path, alphabet).alphabet == CCMPRED


@pytest.mark.parametrize("write_file", WRITERS)
def test_truncated_files_are_rejected(path, write_file):
    write_file(path)
    content = path.read_bytes().partition(b"#>META")[0]
    line_ends = [content.rfind(b"\n", 0, -1) + 1, content.rfind(b"# ")] if b"e+00" in content else []
    for size in {*range(30, len(content), len(content) // 20), len(content) - 3, *line_ends} - {-1}:
        path.write_bytes(content[:size])
        with pytest.raises(InputError):
            read_model(path)


@pytest.mark.parametrize("write_file", WRITERS[:-1])
@given(offset=st.integers(0, 400), byte=st.integers(0, 255))
def test_corrupt_byte_gives_a_finite_model_or_a_printable_message(tmp_path_factory, write_file, offset, byte):
    write_file(path := tmp_path_factory.getbasetemp() / "parameters_J_10.bin")
    content = path.read_bytes()
    path.write_bytes(content[:offset] + bytes([byte]) + content[offset + 1 :])
    try:
        assert np.isfinite(read_model(path).couplings).all()
    except InputError as error:
        assert str(error).isprintable() and "\\x" not in str(error)


@pytest.mark.parametrize("line_end", [b"\r", b" \r\n\r\n"])
@pytest.mark.parametrize("write_file", [write_ccmpred_raw, write_matrix])
def test_rows_of_numbers_may_have_a_bom_and_any_line_ends(path, write_file, line_end):
    write_file(path)
    path.write_bytes(b"\xef\xbb\xbf# a comment\n" + path.read_bytes().replace(b"\n", line_end))
    assert np.array_equal(read_model(path).couplings, COUPLINGS)


def test_bmdca_is_read_from_either_file_and_names_a_missing_one(path):
    write_bmdca(path)
    field_path = path.with_name("parameters_h_10.bin")
    assert np.array_equal(read_model(field_path).couplings, COUPLINGS)
    field_path.unlink()
    with pytest.raises(InputError, match=r"needs parameters_h_10\.bin"):
        read_model(path)


def test_archive_and_directory_supply_chains(tmp_path):
    write_ptt(tmp_path / "fit_ptt.h5")
    for source in (tmp_path, tmp_path / "fit_ptt.h5"):
        assert np.array_equal(load_inputs(source).initial_states["saved"], CHAINS)
    write_model(model := read_model(tmp_path), tmp_path / "fit_params.dat.gz")
    (tmp_path / "fit_chains.fasta").write_text("".join(f">chain\n{model.decode(row)}\n" for row in CHAINS[:3]))
    assert np.array_equal(load_inputs(tmp_path).initial_states["saved"], CHAINS[:3])
    assert read_model(tmp_path).fingerprint == model.fingerprint
    write_model(model, tmp_path / "params.dat")
    with pytest.raises(InputError, match="holds 2 models"):
        read_model(tmp_path)


def test_archive_with_another_energy_convention_is_rejected(path):
    write_ptt(path, energy_convention="plus")
    with pytest.raises(InputError, match="energy convention"):
        read_model(path)


def assert_entropy_matches(path, negative_energies):
    p = np.exp(negative_energies) / np.exp(negative_energies).sum()
    result = entropy(path, tolerance=0.02)
    assert abs(result.entropy + p @ np.log(p)) < 4 * result.entropy_error


def test_ising_spins_are_plus_and_minus_one(path):
    path.write_text("# spins\nJ 0 1 0.8\nJ 0 2 -0.3\nJ 1 2 1\nh 0 0.2\nh 1 -0.4\nh 2 0\n")
    a, b, c = 2 * (rows := np.array(list(np.ndindex(2, 2, 2)))).T - 1
    expected = 0.8 * a * b - 0.3 * a * c + b * c + 0.2 * a - 0.4 * b
    np.testing.assert_allclose(-read_model(path).energies(rows), expected, atol=1e-6)
    assert_entropy_matches(path, expected)


def test_ace_sites_have_their_own_numbers_of_states(path):
    counts = (3, 2, 4)
    fields = [FIELDS[i, :count] * (np.arange(count) > 0) for i, count in enumerate(counts)]
    blocks = {(i, j): np.pad(BLOCKS[i, j][1 : counts[i], 1 : counts[j]], (1, 0)) for i, j in PAIRS if j < 3}
    path.write_text(format_rows([*(row[1:] for row in fields), *(block[1:, 1:] for block in blocks.values())]))
    rows = list(np.ndindex(counts))
    expected = [
        sum(fields[i][a] for i, a in enumerate(x)) + sum(block[x[i], x[j]] for (i, j), block in blocks.items())
        for x in rows
    ]
    np.testing.assert_allclose(-read_model(path).energies(rows), expected, atol=1e-6)
    assert_entropy_matches(path, expected)


def test_sparse_matrix_needs_an_alphabet_for_its_state_count(path):
    table = np.zeros((9, 8))
    table[0, 7] = table[7, 0] = 1
    path.write_text(format_rows(table))
    with pytest.raises(InputError, match="2 or 4"):
        read_model(path)
    assert read_model(path, "HP").couplings[0, 0, 3, 1] == 1


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"0.2 0.3\n0.5\n0.1 0.2\n", "ACE's correlations"),
        (b"0 0.2 0.3\n0.2 0 0.1\n0.3 0.1 0\n", "contact scores"),
        (b"1 M 2 K 0 0.53\n", "contact scores"),
        (b"-1 nan\n0.5\n0.1 0.2\n", "NaN"),
        (b"1 " * 40_000, "GiB"),
        (b"\x80\x04SECRET", "pickle"),
        (b"\x93NUMPYSECRET", "NumPy array"),
        (b"BZh9SECRET", "compressed"),
        (b"\x89HDFSECRET", "HDF5"),
        (b"\x7fELF\x02SECRET", "binary file"),
        (b"password=SECRET\n", "neither a line"),
        (b"J 0 1 A A 1\n" * 40 + b"\xff\x00SECRET\n", "line 41, which is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_but_not_quoted(path, content, expected_message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=expected_message) as exception_info:
        read_model(path)
    assert "SECRET" not in str(exception_info.value)


def test_text_with_fields_first_is_rejected_wherever_it_is_cut(path):
    fields = "".join(f"h {i} {a} {FIELDS[i, a]:.5f}\n" for i, a in np.ndindex(LENGTH, 3))
    couplings = [f"J {i} {j} {a} {b} {BLOCKS[i, j][a, b]:.4f}0\n" for i, j in PAIRS for a, b in np.ndindex(3, 3)]
    content, accepted_sizes = fields + "".join(couplings), []
    for size in range(len(fields + "".join(couplings[:28])), len(content) + 1):
        path.write_text(content[:size])
        with suppress(InputError):
            accepted_sizes += [size] * read_model(path).states
    assert set(accepted_sizes) == {len(content) - 1, len(content)}


@pytest.mark.parametrize(("line", "is_noted"), [("J 1 0 P H 2", True), ("J 0 1 H P 2", False), ("J 1 0 P P 2", False)])
def test_run_says_when_it_counted_both_triangles_once(path, line, is_noted):
    path.write_text(f"J 0 1 H P 2\n{line}\nh 0 H 1\n")
    assert ("both triangles" in entropy(path, alphabet="HP").summary()) == is_noted
