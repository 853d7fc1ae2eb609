"""A full-length target: its alignment to the model, and its numbering in constraints."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wild_types import CONSENSUS, LEFT_FLANK, RIGHT_FLANK, WILD_TYPE, create_family_model

import entropy_core as ec
from entropy_core.inputs.loading import load_inputs
from entropy_core.io.alignments.wild_type import WildType
from entropy_core.potts.model import ModelMetadata

MODEL = create_family_model()
RESIDUES = MODEL.alphabet[1:]
WITH_INDELS = LEFT_FLANK + CONSENSUS[:8] + CONSENSUS[10:20] + "PPP" + CONSENSUS[20:] + RIGHT_FLANK


@given(st.text(RESIDUES + "X", min_size=1, max_size=200), st.text(RESIDUES, max_size=200))
def test_sites_carry_the_residue_numbers_whatever_the_flanks(left, right):
    target = ec.read_target(left + CONSENSUS + right, MODEL)
    assert target.sequence == CONSENSUS
    assert target.wild_type.site_numbers == tuple(range(len(left) + 1, len(left) + 31))


def test_insertions_and_deletions_are_mapped_and_reported():
    inputs = load_inputs(MODEL, WITH_INDELS)
    assert inputs.target.sequence == CONSENSUS[:8] + "--" + CONSENSUS[10:]
    assert inputs.numbering.numbers == (*range(8, 16), 15.1, 15.2, *range(16, 26), *range(29, 39))
    for text in ("Residues 8 to 38 of the target's 45", "no site: 26 to 28.", "lacks: 15.1 to 15.2."):
        assert text in inputs.notes[-1]


def test_wild_type_may_be_shorter_than_the_model_if_it_has_a_deletion():
    assert ec.read_target(CONSENSUS[:8] + CONSENSUS[10:], MODEL).wild_type.site_numbers[7:11] == (8, 8.1, 8.2, 9)


@given(st.lists(st.sampled_from(["site", "insertion", *["deletion"] * 4]), max_size=40), st.integers(0, 40))
def test_site_numbers_increase_and_rows_are_written_back_in_order(kinds, index):
    kinds.insert(index, "site")
    counts = np.cumsum([kind != "deletion" for kind in kinds]).tolist()
    positions = [count * (kind == "site") for kind, count in zip(kinds, counts, strict=True) if kind != "insertion"]
    wild_type = WildType((RESIDUES * 3)[: counts[-1]], tuple(positions))
    assert (np.diff(wild_type.site_numbers) > 0).all()
    original, filled = wild_type.substitute_rows([wild_type.row, wild_type.row.replace("-", "x")])
    assert original == filled.replace("x", "") == wild_type.sequence and len(filled) == len(kinds)


@pytest.mark.parametrize(
    "text",
    [
        WILD_TYPE.lower(),
        f">sp|P1|NAME\r\n{WILD_TYPE[:20]}\r\n{WILD_TYPE[20:]}*\r\n>second\r\n{CONSENSUS}\r\n",
        f"{WILD_TYPE[:32]}\n{WILD_TYPE[32:]}\n",
    ],
)
def test_saved_forms_give_the_same_wild_type(text):
    assert ec.read_target(text, MODEL).wild_type == ec.read_target(WILD_TYPE, MODEL).wild_type


def test_second_domain_is_reported_and_can_be_selected():
    weaker = CONSENSUS[:5] + "AAA" + CONSENSUS[8:]
    assert "Residues 45 to 74 also match" in load_inputs(MODEL, WILD_TYPE + weaker).notes[-1]
    assert ec.read_target(WILD_TYPE.replace(CONSENSUS, "X" * 30) + weaker, MODEL).wild_type.span == (45, 74)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG", "76.*30 sites.*not belong"),
        (WILD_TYPE[::-1], "not belong"),
        ("C" * 100, "not belong"),
        (CONSENSUS[:-2], "28.*30 sites.*cut off"),
        (LEFT_FLANK * 5 + CONSENSUS[:14], "fragment"),
        (WILD_TYPE.replace("KAR", "KXR"), "unknown letter 'X' at position 18"),
        (WILD_TYPE + "-", "length 45, but the model has 30 sites.$"),
        (f"{WILD_TYPE}\n{WILD_TYPE}\n", "FASTA header"),
        (WILD_TYPE * 1000, "at most 40,000"),
    ],
    ids=lambda value: value[:20],
)
def test_sequence_that_is_no_member_is_refused(text, message):
    with pytest.raises(ec.InputError, match=message):
        ec.read_target(text, MODEL)


def test_deletion_is_refused_by_a_model_without_gaps():
    with pytest.raises(ec.InputError, match="gap after residue 15"):
        ec.read_target(WITH_INDELS, create_family_model(RESIDUES))


def test_wild_type_decides_an_assumed_letter_order():
    alphabet = RESIDUES + "-"
    metadata = ModelMetadata(candidate_alphabets=(MODEL.alphabet, alphabet), is_order_assumed=True)
    inputs = load_inputs(replace(create_family_model(alphabet), alphabet=MODEL.alphabet, metadata=metadata), WILD_TYPE)
    assert (inputs.model.alphabet, inputs.target.sequence) == (alphabet, CONSENSUS)


def test_only_a_wild_type_replaces_the_columns_of_a_fitted_model():
    model = replace(MODEL, metadata=ModelMetadata(columns=tuple(range(3, 33)), column_count=32))
    assert load_inputs(model, WILD_TYPE).numbering.numbers[0] == 8
    for row in (CONSENSUS, "AA" + CONSENSUS, "--" + CONSENSUS):
        assert load_inputs(model, row).numbering.numbers == model.site_numbers


@pytest.mark.parametrize(
    ("fix", "target", "expected"),
    [
        ("C9, 29=G,18A", WILD_TYPE, {2: "C", 22: "G", 11: "A"}),
        ("9,c29=AG", WILD_TYPE, {2: "C", 22: "AG"}),
        ({9: "C", 15.2: "A"}, WITH_INDELS, {2: "C", 10: "A"}),
        ("15.1,C30", WITH_INDELS, {9: "-", 22: "C"}),
        ("C2,3", CONSENSUS, {2: "C", 3: "L"}),
    ],
)
def test_constraints_count_along_the_target(fix, target, expected):
    assert ec.constrain_model(MODEL, fix, target=target).fingerprint == ec.constrain_model(MODEL, expected).fingerprint


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ("C10", "has L10, not C10"),
        ("2=C", "residues 8 to 38 of the target, not 2"),
        ("27", "Residue 27 of the target is an insertion"),
        ("9=A,C9", "impossible at site 9"),
    ],
)
def test_constraint_that_disagrees_with_the_wild_type_is_refused(fix, message):
    with pytest.raises(ec.InputError, match=message) as caught:
        ec.entropy_run(MODEL, WITH_INDELS, fix=fix)
    assert caught.value.parameter == "fix"
