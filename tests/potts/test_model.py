import copy
import pickle

import numpy as np
import pytest
import slow_potts
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import EnumeratedPotts, InputError, PottsModel, example
from entropy_core.potts import examples


@given(st.integers(1, 9), st.integers(2, 6), st.integers(0, 99))
def test_energies_are_the_plain_sum(length, states, seed):
    model = slow_potts.draw_random_model(length, states, seed)
    rows = np.random.default_rng(seed).integers(states, size=(5, length))
    assert model.energies(rows) == pytest.approx([slow_potts.compute_energy(model, row) for row in rows], abs=1e-9)


@pytest.mark.parametrize(
    "duplicate", [lambda model: model, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_arrays_are_read_only(duplicate):
    model = duplicate(slow_potts.draw_random_model(4, 3, 0))
    for array in (model.fields, model.couplings, model.forbidden):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_derived_model_has_its_own_fingerprint_and_forbidden_states():
    model = slow_potts.draw_random_model(4, 3, 0)
    fingerprint, fields = model.fingerprint, model.fields.copy()
    fields[:, 0] = -999
    derived = model.with_parameters(fields=fields)
    fields[:] = 0
    assert derived.forbidden[:, 0].all()
    assert model.with_parameters().fingerprint == fingerprint != derived.fingerprint


def test_one_triangle_or_both_give_one_model():
    model = slow_potts.draw_random_model(4, 3, 0)
    lower = model.couplings * np.tril(np.ones((4, 4)))[:, None, :, None]
    for couplings in (lower, model.couplings):
        assert PottsModel.from_arrays(model.fields, couplings).fingerprint == model.fingerprint
    assert PottsModel.from_arrays(model.fields, 2 * lower).fingerprint != model.fingerprint


@pytest.mark.parametrize(
    ("fields", "couplings", "cause"),
    [
        (np.zeros(3), None, "shape"),
        ([[0, np.nan]], None, "NaN"),
        ([["a", "b"]], None, "numbers"),
        (np.zeros((3, 1)), None, "2 to 64 states"),
        (np.zeros((3, 2)), np.zeros((3, 3, 2, 2)), "transpose"),
        (np.zeros((2, 2)), np.ones((2, 2, 2, 2)), "itself"),
        (np.zeros((2, 2)), np.einsum("ij,ab->iajb", [[0, 1], [2, 0]], np.eye(2)), "disagree"),
        (np.zeros((2000, 21)), None, "GiB"),
    ],
)
def test_bad_arrays_are_refused(fields, couplings, cause):
    with pytest.raises(InputError, match=cause):
        PottsModel.from_arrays(fields, couplings)


def test_a_low_field_forbids_a_state_unless_couplings_give_it_back():
    fields, couplings = np.array([[0.0, -999], [0, 0]]), np.zeros((2, 2, 2, 2))
    assert PottsModel.from_arrays(fields, couplings).forbidden.tolist() == [[False, True], [False, False]]
    couplings[0, 1, 1] = 999
    assert not PottsModel.from_arrays(fields, couplings).forbidden.any()


@pytest.mark.parametrize("temperature", [0.4, 1.0, 3.0])
@pytest.mark.parametrize(
    "solved",
    [examples.chain(5, 3), examples.independent(4, 4), examples.small(5, 3), examples.subfamilies(5, 4)],
    ids=lambda solved: solved.model.name,
)
def test_exact_answers_match_a_list_of_all_sequences(solved, temperature):
    assert solved.entropy(temperature) == pytest.approx(slow_potts.compute_entropy(solved.model, temperature), abs=1e-6)
    sequences, probabilities, log_z = slow_potts.enumerate_distribution(solved.model, temperature, solved.target, 1.3)
    path = solved.exact_path([1.3], temperature)
    assert path.free_energy == pytest.approx([-log_z], abs=1e-6)
    assert path.mean_identity == pytest.approx([probabilities @ (sequences == solved.target).sum(axis=1)], abs=1e-6)


def test_what_cannot_be_solved_is_refused():
    with pytest.raises(InputError, match="chain, small"):
        example("tree")
    with pytest.raises(InputError, match=r"21\^120"):
        EnumeratedPotts(example("chain").model)
