"""Normalised log-probabilities, against enumeration."""

import gzip
import inspect
import io
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import (
    InputError,
    PottsModel,
    entropy,
    log_probabilities,
    read_alignment,
    write_model,
    write_result,
)
from entropy_core.checks import Check
from entropy_core.cli.main import main
from entropy_core.potts.examples import small

BASE_MODEL = small(6, 5).model
FIELDS = BASE_MODEL.fields.copy()
FIELDS[2, 0] = -999
MODEL = PottsModel.from_arrays(FIELDS, BASE_MODEL.couplings, "rna")
TEMPERATURE = 1.7
ALL_SEQUENCES = ["".join(letters) for letters in itertools.product("-ACGU", repeat=6)]


def compute_reference_energy(sequence):
    x = ["-ACGU".index(letter) for letter in sequence]
    pairs = sum(float(MODEL.couplings[i, x[i], j, x[j]]) for i, j in itertools.combinations(range(6), 2))
    return np.inf if x[2] == 0 else -pairs - sum(FIELDS[i, a] for i, a in enumerate(x))


LOG_WEIGHTS = -pd.Series({sequence: compute_reference_energy(sequence) for sequence in ALL_SEQUENCES}) / TEMPERATURE
EXACT_LOG_P = LOG_WEIGHTS - np.logaddexp.reduce(LOG_WEIGHTS.to_numpy())


@pytest.fixture(scope="module")
def result():
    return entropy(MODEL, temperature=TEMPERATURE, tolerance=0.01)


@pytest.fixture
def input_files(tmp_path, monkeypatch, result):
    monkeypatch.chdir(tmp_path)
    write_model(MODEL, "m.dat")
    write_result(result, ".")


def assert_matches_enumeration(table, sequences):
    """Compare within 4 standard errors. None in `sequences` denotes a row whose value must be NaN."""
    expected = EXACT_LOG_P.reindex(sequences).to_numpy()
    np.testing.assert_allclose(table["log_probability"], expected, rtol=0, atol=4 * table["error"].max())


def test_every_sequence_against_enumeration(result):
    table = log_probabilities(MODEL, ALL_SEQUENCES, result)
    assert table["name"].tolist() == ALL_SEQUENCES
    np.testing.assert_allclose(table["log_probability"], LOG_WEIGHTS - result.log_z, rtol=0, atol=1e-12)
    assert_matches_enumeration(table, ALL_SEQUENCES)
    assert set(table["error"]) == {result.log_z_error}
    assert table["note"].tolist() == [
        "the model forbids '-' at position 3" if sequence[2] == "-" else "" for sequence in ALL_SEQUENCES
    ]


def test_new_run_matches_enumeration():
    assert_matches_enumeration(
        log_probabilities(MODEL, ALL_SEQUENCES[::97], temperature=TEMPERATURE), ALL_SEQUENCES[::97]
    )


@pytest.mark.parametrize(("length", "states"), [(1, 3), (2, 2), (5, 4), (3, 64)])
def test_other_model_sizes(length, states):
    solvable = small(length, states)
    rows = np.random.default_rng(0).integers(states, size=(50, length))
    table = log_probabilities(solvable.model, rows)
    np.testing.assert_allclose(table["energy"], solvable.model.energies(rows), atol=1e-12)
    assert abs(table["log_probability"] + table["energy"] + solvable.log_z()).max() < 4 * table["error"][0] + 1e-5


@given(st.lists(st.text("ACGU-X", min_size=6, max_size=6), min_size=1, max_size=8))
def test_rows_preserve_names_and_order(result, sequences):
    fasta = "".join(f">same name {index // 2}\n{sequence}\n" for index, sequence in enumerate(sequences))
    table = log_probabilities(MODEL, fasta, result)
    assert table["name"].tolist() == [f"same name {index // 2}" for index in range(len(sequences))]
    np.testing.assert_allclose(table["log_probability"], LOG_WEIGHTS.reindex(sequences) - result.log_z)
    for sequence, note in zip(sequences, table["note"], strict=True):
        assert (note == f"unknown letter 'X' at position {sequence.find('X') + 1}") == ("X" in sequence)


@pytest.mark.parametrize(
    "text",
    [
        ">a\nACG\nUAC\n>b\nACNUAC\n>c\n.cgtaa",
        ">a\nACGggUAC\n>b\nACNUAC\n>c\n-CGUAAu\n",
        "# STOCKHOLM 1.0\na ACGGUAC\nb ACN-UAC\nc -CG-UAA\n#=GC RF xxx.xxx\n//\n",
    ],
    ids=["fasta", "a3m", "stockholm"],
)
def test_alignment_formats(input_files, text):
    Path("own.gz").write_bytes(gzip.compress(text.encode()))
    for source in ("own.gz", Path("own.gz"), text, read_alignment("own.gz", MODEL)):
        table = log_probabilities("m.dat", source, "entropy.json")
        assert table["name"].tolist() == ["a", "b", "c"]
        assert table["note"].tolist() == ["", "unknown letter 'N' at position 3", ""]
        assert_matches_enumeration(table, ["ACGUAC", None, "-CGUAA"])


def test_sequences_without_headers(result):
    sequences = ["ACGUAC", "-CGUAA"]
    for source in ("ACGUAC\n-CGUAA\n", iter(sequences), dict(enumerate(sequences)), pd.Series(sequences)):
        assert_matches_enumeration(log_probabilities(MODEL, source, result), sequences)
    for source in ("acgtac", "ACG\nUAC"):
        assert_matches_enumeration(log_probabilities(MODEL, source, result), sequences[:1])


@pytest.mark.parametrize(
    ("sequences", "overrides", "expected_message"),
    [
        (["ACGUAC", "ACG"], {}, r"Sequence 2 \('ACG'\) has length 3"),
        ([], {}, "no sequences"),
        (["ACGUAC", None], {}, "not NoneType"),
        ("missing.fasta", {}, "does not exist"),
        ("ACGUAC", {"inputs": {"fingerprint": BASE_MODEL.fingerprint}}, "another model"),
        ("ACGUAC", {"inputs": {}}, "no model fingerprint"),
        ("ACGUAC", {"checks": (Check.from_text("Drift", False, "it moved", ""),)}, "Not converged"),
        ("ACGUAC", {"log_z": np.nan}, "corrupt"),
    ],
)
def test_invalid_sequences_or_result_are_rejected(result, sequences, overrides, expected_message):
    with pytest.raises(InputError, match=expected_message):
        log_probabilities(MODEL, sequences, replace(result, **overrides))


def test_total_probability_above_one_is_rejected(result):
    with pytest.raises(InputError, match="more than 1"):
        log_probabilities(MODEL, ALL_SEQUENCES, replace(result, log_z=result.log_z - 0.5))


def test_integer_state_model_uses_alphabet_of_result(tmp_path):
    (path := tmp_path / "m.dat").write_text("".join(f"h {i} {a} {a}\n" for i in range(2) for a in range(5)))
    table = log_probabilities(path, ["UU", "CC"], entropy(path, alphabet="-AUGC"))
    assert table["energy"].tolist() == [-4, -8]


def test_signature_names_the_keywords_of_entropy():
    assert {"target", "temperature", "tolerance", "seed"} <= set(inspect.signature(log_probabilities).parameters)


def invoke_logp(arguments):
    return CliRunner().invoke(main, ["logp", *arguments.split()])


@pytest.mark.parametrize("log_z_option", ["-r entropy.json", f"--temperature {TEMPERATURE}"])
def test_command_prints_or_writes_csv(input_files, log_z_option):
    Path("own.fasta").write_text(">=SUM(A1), more\nACGUAC\n>b\nXCGUAC\n>c\nAC-UAC\n")
    arguments = f"-p m.dat -s -CGUAA -s own.fasta {log_z_option}"
    invocation = invoke_logp(arguments)
    assert invocation.exit_code == 0
    assert "No value for 1 of 4" in invocation.stderr
    table = pd.read_csv(io.StringIO(invocation.stdout))
    assert table["name"].tolist() == ["'-CGUAA", "'=SUM(A1), more", "b", "c"]
    assert_matches_enumeration(table, ["-CGUAA", "ACGUAC", None, "AC-UAC"])
    for _ in range(2):
        assert invoke_logp(f"{arguments} -o out/logp.csv").exit_code == 0
        assert Path("out/logp.csv").read_text() == invocation.stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("-p other.dat", "another model"),
        ("-p m.dat --temperature 1", "omit --temperature"),
        ("-p m.dat -o m.dat", "would replace the input m.dat"),
    ],
)
def test_command_rejects_bad_input(input_files, arguments, expected_message):
    write_model(small(6, 3).model, "other.dat")
    original_bytes = Path("m.dat").read_bytes()
    invocation = invoke_logp(f"{arguments} -s ACGUAC -r entropy.json")
    assert (invocation.exit_code, invocation.stdout, expected_message in invocation.stderr) == (2, "", True)
    assert Path("m.dat").read_bytes() == original_bytes


def test_unconverged_run_prints_no_table(input_files, result, monkeypatch):
    unconverged_result = replace(result, checks=(Check.from_text("Drift", False, "it moved", ""),))
    monkeypatch.setattr("entropy_core.cli.logp.run_with_progress_bar", lambda _: unconverged_result)
    invocation = invoke_logp("-p m.dat -s ACGUAC")
    assert (invocation.exit_code, invocation.stdout, "it moved" in invocation.stderr) == (3, "", True)
