"""Integer states have no stored letter order: sequences decide it, or the user is asked where it matters."""

import itertools

import numpy as np
import pytest
from click.testing import CliRunner

from entropy_core import (
    InputError,
    PottsModel,
    entropy,
    log_probabilities,
    read_alignment,
    read_model,
    read_target,
    write_model,
    write_result,
)
from entropy_core.cli.main import main
from entropy_core.inputs.loading import load_inputs

PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
ORDERS = ["-ACGU", "-AUCG", "ACGU-", f"-{PROTEIN}", f"{PROTEIN}-", "ARNDCQEGHILKMFPSTWYV-"]


def write_family(directory, order, length=6):
    """Write an integer-state model with independent sites and an exact sample. Return the sample and its ln P."""
    rng = np.random.default_rng(len(order))
    fields = 2 * rng.normal(size=(length, len(order)))
    (directory / "model.dat").write_text("".join(f"h {i} {a} {h}\n" for (i, a), h in np.ndenumerate(fields)))
    log_p = fields - np.logaddexp.reduce(fields, axis=1, keepdims=True)
    states = (log_p + rng.gumbel(size=(60, *fields.shape))).argmax(axis=2)
    rows = ["".join(order[state] for state in row) for row in states]
    (directory / "family.fasta").write_text("".join(f">row\n{row}\n" for row in rows))
    return rows, log_p[range(length), states].sum(axis=1)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("order", ORDERS)
def test_sequences_decide_among_the_known_orders(tmp_path, order):
    rows, expected = write_family(tmp_path, order)
    table = log_probabilities("model.dat", "family.fasta")
    assert (abs(table["log_probability"] - expected) < 4 * table["error"] + 1e-4).all()
    for alphabet in (None, "rna" if len(order) == 5 else "protein"):
        inputs = load_inputs("model.dat", rows[0], "family.fasta", alphabet=alphabet)
        assert f"match {order}, which was used" in inputs.notes[0]
        assert inputs.target.states.tolist() == [order.index(letter) for letter in rows[0]]
    assert read_alignment("family.fasta", read_model("model.dat")).states[0].tolist() == inputs.target.states.tolist()


def test_given_letters_are_obeyed(tmp_path):
    write_family(tmp_path, "-AUCG")
    assert load_inputs("model.dat", alignment="family.fasta", alphabet="-ACGU").model.alphabet == "-ACGU"


def test_no_unknown_order_is_taken_for_a_known_one(tmp_path):
    for order in map("".join, itertools.permutations("-ACGU")):
        write_family(tmp_path, order, length=30)
        model = load_inputs("model.dat", alignment="family.fasta").model
        assert model.alphabet == order if order in ORDERS else model.metadata.is_order_assumed


def test_unrelated_sequence_and_its_variants_do_not_decide(tmp_path):
    write_family(tmp_path, ORDERS[3], length=100)
    sequence = "".join(np.random.default_rng(0).choice(list(PROTEIN), 100))
    with pytest.raises(InputError, match="alphabet="):
        log_probabilities("model.dat", [sequence[:i] + "A" + sequence[i + 1 :] for i in range(100)])


def test_undecided_order_gives_an_entropy_but_no_probability(tmp_path):
    rows, expected = write_family(tmp_path, "-AUCG")
    result = entropy("model.dat", rows[0])
    assert result.converged and "was assumed" in result.summary()
    write_result(result, ".")
    command = ["logp", "-p", "model.dat", "-r", "entropy.json", "-s", rows[0]]
    outcome = CliRunner().invoke(main, command)
    assert (outcome.exit_code, "--alphabet" in outcome.stderr) == (2, True)
    for extra_arguments in (["-d", "family.fasta"], ["--alphabet=-AUCG"]):
        output = CliRunner().invoke(main, command + extra_arguments).stdout
        assert abs(float(output.splitlines()[1].split(",")[1]) - expected[0]) < 4 * result.log_z_error + 1e-4
    with pytest.warns(UserWarning, match="only assumed"):
        read_target(rows[0], read_model("model.dat"))


def test_result_carries_a_decided_order(tmp_path):
    rows, expected = write_family(tmp_path, "-AUCG")
    table = log_probabilities("model.dat", rows[0], entropy("model.dat", alignment="family.fasta"))
    assert abs(table["log_probability"][0] - expected[0]) < 4 * table["error"][0] + 1e-4


def test_only_models_from_integer_files_have_an_assumed_order(tmp_path):
    write_family(tmp_path, "-AUCG")
    write_model(read_model("model.dat"), "copy.npz")
    assert read_model("copy.npz").metadata.candidate_alphabets == tuple(ORDERS[:3])
    write_model(PottsModel.from_arrays(np.ones((3, 5))), "letters.dat")
    assert not read_model("letters.dat").metadata.is_order_assumed
