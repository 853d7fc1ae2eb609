import math

import numpy as np
import pytest
from estimators.independent_sites import IndependentSites

from entropy_core import InputError, Polymer, PottsModel, compare_estimators, comparing

POLYMER = Polymer(14, box=3)
DENSITY_OF_STATES = np.array([1, 4, 11, 15, 30, 34, 66, 57, 63, 98, 56, 11])


def assert_near_exact(table):
    rows = table[table.method.isin(["known_energies", "theta"])]
    assert set(rows.method) == {"known_energies", "theta"}
    assert (rows.bias.abs() < 4 * rows.error / np.sqrt(rows.repeats)).all()


def test_polymer_comparison_matches_exact_entropy():
    table = compare_estimators(POLYMER, [200, 2000], [1, 3], [2, 4], repeats=20)
    assert len(table) == 2 * (2 * 8 + 1)
    weights = np.exp(-np.arange(12) / 3)
    probabilities = weights / (DENSITY_OF_STATES @ weights)
    assert table.exact.iloc[-1] == pytest.approx(-DENSITY_OF_STATES @ (probabilities * np.log(probabilities)))
    assert_near_exact(table)
    sampled = table[table.method != "theta"]
    assert np.allclose(sampled.rms**2, sampled.bias**2 + sampled.spread**2 * 19 / 20)


def test_potts_comparison_matches_exact_entropy():
    table = compare_estimators(PottsModel.from_arrays([[0, -1, -1]] * 6), 1000, 0.7, repeats=20)
    assert table.exact[0] == pytest.approx(IndependentSites(6, 0.7).entropy)
    assert_near_exact(table)


def test_progress_units_and_seeds():
    snapshots = list(comparing(POLYMER, [50, 100], repeats=3, theta=False))
    fractions = [snapshot.fraction for snapshot in snapshots]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert snapshots[0].table().empty
    full_table, subset_table = (
        snapshots[-1].table(),
        compare_estimators(POLYMER, 100, repeats=3, theta=False, unit="bits"),
    )
    assert np.allclose(full_table[full_table.samples == 100].entropy, subset_table.entropy * math.log(2))


@pytest.mark.parametrize(
    "setting", [{"sizes": 0}, {"temperatures": [math.nan]}, {"groups": [-1]}, {"repeats": 0}, {"unit": "bans"}]
)
def test_invalid_setting_is_named_in_error(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        compare_estimators(POLYMER, **setting)
