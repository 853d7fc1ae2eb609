import json
import math

import numpy as np
import pytest
from estimators.independent_sites import IndependentSites
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import Sample, estimate_all, known_energies
from entropy_core.io.json_values import to_json_value


def test_estimate_matches_closed_form():
    result = known_energies(Sample.from_counts([6, 3, 1], [-2000, -1998, -1996]), 2)
    log_z = 1000 + math.log((1 + math.exp(-1) + math.exp(-2)) / 0.9)
    assert (result.log_z, result.entropy) == pytest.approx((log_z, log_z - 999.5))


@pytest.mark.parametrize(("site_count", "temperature", "size"), [(15, 0.5, 1000), (9, 5, 1000), (3, 1, 500)])
def test_error_is_calibrated_and_true_temperature_passes(site_count, temperature, size):
    system, repeats = IndependentSites(site_count, temperature), 300
    results = [known_energies(system.draw_sample(size, seed), temperature) for seed in range(repeats)]
    z_scores = np.array([(result.entropy - system.entropy) / result.error for result in results])
    assert abs(z_scores.mean()) < 4 / math.sqrt(repeats)
    assert z_scores.std() == pytest.approx(1, abs=4 / math.sqrt(2 * repeats))
    assert sum(not result.reliable for result in results) <= 3


@pytest.mark.parametrize("stated_temperature", [1e-6, 0.05, 0.4, 0.65, 1e6])
def test_incorrect_temperature_is_detected(stated_temperature):
    system = IndependentSites(15, 0.5)
    survey = estimate_all(system.draw_sample(3000, 0), system.k, stated_temperature)
    result = survey["known_energies"]
    assert "disagree" in result.problems[0]
    assert result.check.temperature == pytest.approx(0.5, abs=4 * result.check.temperature_error)
    assert survey.best is not result


def test_incorrect_energies_are_detected():
    rows, energies = IndependentSites(15, 0.5).draw_states(3000, 0)
    for incorrect_energies in (-energies, 0 * energies, (rows[:, :7] > 0).sum(axis=1)):
        assert "disagree" in known_energies(Sample.from_states(rows, incorrect_energies), 0.5).problems[0]


def test_large_counts_pass_the_check():
    energies = np.arange(20.0)
    probabilities = np.exp(-energies) / np.exp(-energies).sum()
    result = known_energies(
        Sample.from_counts(np.random.default_rng(0).multinomial(10**12, probabilities), energies), 1
    )
    assert result.reliable
    assert result.entropy == pytest.approx(-probabilities @ np.log(probabilities), abs=4 * result.error)


def test_estimate_all_requires_temperature_for_known_energies():
    sample = IndependentSites(5, 1).draw_sample(500, 0)
    assert "known_energies" not in [estimate.method for estimate in estimate_all(sample).estimates]
    assert estimate_all(sample, temperature=1).best.method == "known_energies"


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.tuples(st.integers(1, 3) | st.integers(1, 10**10), st.floats(-1e4, 1e4)), min_size=1, max_size=12),
    st.floats(1e-3, 1e3),
    st.none() | st.integers(12, 10**300),
)
def test_every_estimate_is_finite_or_reports_a_problem(states, temperature, k):
    survey = estimate_all(Sample.from_counts(*zip(*states, strict=True)), k, temperature, [3])
    for estimate in survey.estimates:
        assert estimate.entropy >= 0
        assert estimate.error >= 0
        assert math.isfinite(estimate.entropy) or estimate.problems
        assert estimate.too_small == ("too small" in repr(estimate))
    assert json.loads(json.dumps(to_json_value(survey.to_dict()), allow_nan=False))["reliable"] == (
        survey.best is not None
    )


def test_improbable_energy_is_detected():
    counts = [100, 100, 1]
    assert known_energies(Sample.from_counts(counts, [0, 0, 5]), 1, k=1000).reliable
    assert "would not have been drawn" in known_energies(Sample.from_counts(counts, [0, 0, 50]), 1, k=1000).problems[0]


def test_infinite_temperature_gives_uniform_entropy():
    result = known_energies(IndependentSites(9, math.inf).draw_sample(2000, 0), math.inf)
    assert result.reliable and result.entropy == pytest.approx(9 * math.log(3), abs=4 * result.error)
