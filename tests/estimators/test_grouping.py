import math

import numpy as np
import pytest
from estimators.independent_sites import IndependentSites
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, Sample, auto_grouping, estimate_all, fraction_curve, grouping, nsb

SYSTEM = IndependentSites(15, 0.5)


def test_grouping_matches_closed_form_with_empty_group():
    result = grouping(Sample.from_counts([9, 5, 1, 3, 1, 1], [0, 0.5, 0.9, 2, 2.5, 3]), 3, 50)
    between, low, high = nsb([15, 5], 3), nsb([9, 5, 1], 50), nsb([3, 1, 1], 50)
    variance = between.error**2 + (0.75 * low.error) ** 2 + (0.25 * high.error) ** 2
    variance += 0.75 * 0.25 * (low.entropy - high.entropy) ** 2 / 20
    assert result.entropy == pytest.approx(between.entropy + 0.75 * low.entropy + 0.25 * high.entropy)
    assert result.error == pytest.approx(math.sqrt(variance))
    assert [part[:4] for part in result.parts] == [(0, 0.9, 15, 12), (2, 3, 5, 2)]


@given(st.integers(1, 12), st.floats(1e-3, 1e3), st.integers(-100, 100))
def test_grouping_is_invariant_to_energy_scale_and_offset(groups, scale, shift):
    rows, energies = SYSTEM.draw_states(300, 0)
    expected, transformed = (
        grouping(Sample.from_states(rows, e), groups, 3**15) for e in (energies, scale * energies + shift)
    )
    assert transformed.entropy == pytest.approx(expected.entropy)


def test_one_group_or_equal_energies_is_nsb():
    sample = SYSTEM.draw_sample(2000, 0)
    degenerate_sample, expected = Sample.from_counts(sample.counts, np.ones(sample.counts.size)), nsb(sample, SYSTEM.k)
    for result in (
        grouping(sample, 1, SYSTEM.k),
        grouping(degenerate_sample, 5, SYSTEM.k),
        auto_grouping(degenerate_sample, SYSTEM.k),
    ):
        assert (result.entropy, result.error) == pytest.approx((expected.entropy, expected.error))
    assert "energies are equal" in auto_grouping(degenerate_sample, SYSTEM.k).problems[0]


def test_auto_grouping_reduces_bias_and_records_steps():
    surveys = [estimate_all(SYSTEM.draw_sample(2000, seed), SYSTEM.k) for seed in range(30)]
    nsb_bias, grouping_bias = (
        np.mean([s[key].entropy for s in surveys]) - SYSTEM.entropy for key in ("nsb", "auto_grouping")
    )
    assert nsb_bias < -0.4
    assert abs(grouping_bias) < abs(nsb_bias) / 2
    result = surveys[0]["auto_grouping"]
    assert [step.groups for step in result.steps] == list(range(1, len(result.steps) + 1))
    assert result.steps[0].drift > result.steps[0].error
    assert result.entropy == pytest.approx(np.mean([result.steps[m - 1].entropy for m in result.chosen]))
    assert f"M = {result.chosen[-1]}" in result.reason


def test_a_well_sampled_system_needs_no_groups():
    system = IndependentSites(3, 1)
    result = auto_grouping(system.draw_sample(5000, 0), system.k)
    assert result.chosen == (1,)
    assert result.entropy == pytest.approx(system.entropy, abs=4 * result.error)


@pytest.mark.parametrize(("k", "literal"), [(None, False), (21**100, False), (10**6, True)], ids=range(3))
def test_group_without_coincidences_invalidates_search(k, literal):
    sample = Sample.from_counts([200, 100] + [5] * 20 + [1] * 400, [0, 0] + [1] * 20 + [9] * 400)
    (problem,) = auto_grouping(sample, k, literal=literal).problems
    assert "does not apply" in problem
    assert "no coincidence" in problem


def test_a_positive_bias_at_one_group_ends_the_search():
    assert "positive already" in auto_grouping(Sample.from_counts([2] * 500, range(500))).problems[0]


def test_fraction_curve_matches_estimate_and_drift():
    sample = SYSTEM.draw_sample(2000, 0)
    curve, result = fraction_curve(sample, 3, SYSTEM.k, [0.001, 0.5, 1]), grouping(sample, 3, SYSTEM.k)
    assert curve.entropy[1:] == pytest.approx([result.entropy - result.drift, result.entropy])
    assert curve.samples.tolist() == [2, 1000, 2000]
    assert np.all(np.diff(curve.error) < 0)


def test_invalid_settings_are_rejected():
    sample = SYSTEM.draw_sample(10, 0)
    for call, expected_message in [
        (lambda: grouping(sample, 0), "groups"),
        (lambda: fraction_curve(sample, fractions=[1.5]), "fraction"),
        (lambda: auto_grouping(Sample.from_counts([1, 2])), "energies"),
        (lambda: estimate_all(Sample.from_counts([1, 2]), temperature=1), "energies"),
        (lambda: estimate_all(sample, temperature=-1), "temperature"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            call()
