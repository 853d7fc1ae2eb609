import numpy as np
import pytest
import slow_potts

from entropy_core import PottsModel, entropy
from entropy_core.potts import examples


def assert_matches_exact(result, exact):
    assert result.converged, result.verdict
    assert abs(result.entropy - exact) < 4 * result.entropy_error


@pytest.mark.parametrize("with_target", [True, False])
@pytest.mark.parametrize(("length", "states", "narrow_weight"), [(60, 5, 0.1), (100, 5, 0.5), (30, 21, 0.9)])
def test_subfamilies_get_their_weights(length, states, narrow_weight, with_target):
    solved = examples.subfamilies(length, states, narrow_weight)
    result = entropy(solved.model, solved.target if with_target else None)
    assert_matches_exact(result, solved.entropy())
    assert result.method == "anneal"
    assert result.entropy_error <= 0.1
    assert result.subfamily_shares[0] == pytest.approx(max(narrow_weight, 1 - narrow_weight), abs=0.1)
    assert ("took over" in result.summary()) == with_target == (result.replaced_attempt is not None)


def test_auto_uses_the_theta_path_where_it_works():
    solved = examples.small()
    assert entropy(solved.model, solved.target).method == "theta"
    assert entropy(solved.model).method == "anneal"


@pytest.mark.parametrize("source", ["alignment", "chains"])
def test_one_known_sequence_reveals_a_subfamily(source):
    solved = examples.subfamilies(30, 21, 0.9)
    rows = np.random.default_rng(0).integers(21, size=(3000, 30))
    rows[1234] = solved.target
    assert_matches_exact(entropy(solved.model, **{source: rows}), solved.entropy())


@pytest.mark.parametrize(("count", "coupling"), [(4, 0.8), (6, 1.3)], ids=["slow", "frozen"])
def test_parts_that_freeze_on_their_own(count, coupling):
    model, target, exact = slow_potts.build_magnets(count, coupling)
    assert_matches_exact(entropy(model, target), exact)


def test_log_z_and_the_mean_energy_come_with_errors():
    solved = examples.chain(20, 5)
    result = entropy(solved.model, temperature=2.0, tolerance=0.02)
    assert result.entropy_error <= 0.02
    assert abs(result.log_z - solved.log_z(2.0)) < 4 * result.log_z_error
    assert abs(result.mean_energy - 2 * (solved.entropy(2.0) - solved.log_z(2.0))) < 4 * result.mean_energy_error


def test_the_independent_site_entropy_is_that_of_the_marginals():
    model = slow_potts.draw_random_model(5, 3, 0, 1.0)
    sequences, probabilities, _ = slow_potts.enumerate_distribution(model)
    marginals = np.array([np.bincount(column, probabilities) for column in sequences.T])
    result = entropy(model)
    assert abs(result.independent_entropy + (marginals * np.log(marginals)).sum()) < 5 * result.independent_error


def build_edge_models():
    plain = slow_potts.draw_random_model(5, 3, 0)
    forbidding, pair = plain.fields.copy(), plain.couplings.copy()
    forbidding[1, 0] = forbidding[3, :2] = -999
    pair[0, 0, 1, 0] = pair[1, 0, 0, 0] = -1e6
    return {
        "one site": PottsModel.from_arrays([[0.0, 1, 2]]),
        "two states": slow_potts.draw_random_model(7, 2, 0),
        "64 states": slow_potts.draw_random_model(2, 64, 0),
        "flat": PottsModel.from_arrays(np.zeros((4, 4))),
        "one sequence": PottsModel.from_arrays([[0, -999.0], [-999, 0]]),
        "forbidden states": PottsModel.from_arrays(forbidding, plain.couplings),
        "forbidden pair": PottsModel.from_arrays(plain.fields, pair),
        "large offset": PottsModel.from_arrays(plain.fields + 1e4, plain.couplings),
    }


@pytest.mark.parametrize("method", ["auto", "anneal"])
@pytest.mark.parametrize("name", build_edge_models())
def test_edge_models(name, method):
    """The target of zeros holds the forbidden states."""
    model = build_edge_models()[name]
    assert_matches_exact(entropy(model, [0] * model.length, method=method), slow_potts.compute_entropy(model))


@pytest.mark.parametrize("temperature", [0.02, 0.05, 0.1, 0.2, 1e9])
def test_extreme_temperatures(temperature):
    model = slow_potts.draw_random_model(5, 3, 0)
    assert_matches_exact(
        entropy(model, [0] * 5, temperature=temperature), slow_potts.compute_entropy(model, temperature)
    )
