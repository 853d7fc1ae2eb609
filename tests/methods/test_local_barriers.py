"""Models whose basins are combinations of small frozen parts: their entropy, and the sequences drawn from them."""

import hard_potts
import numpy as np
import pytest
from generators import get_return_value

from entropy_core import entropy
from entropy_core.inference.resampling import has_excess_duplicates
from entropy_core.potts import examples
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.equilibrium import create_driver, draw_equilibrium_rows


def draw_rows(model, count):
    system = PottsChains(model)
    return get_return_value(draw_equilibrium_rows(create_driver(system, 600, 0), system, count))[0]


@pytest.mark.parametrize(
    "hard",
    [hard_potts.build_spin_blocks(), hard_potts.build_spin_blocks(link=0.01), hard_potts.build_permutations()],
    ids=["rarely flipped blocks", "coupled blocks", "permutations"],
)
def test_entropy_needs_no_alignment(hard):
    result = entropy(hard.model)
    assert abs(result.entropy - hard.entropy) < 4 * result.entropy_error
    assert result.site_updates / result.sites < 3e6


def test_blocks_are_flipped_in_the_right_fraction_of_rows():
    rows = draw_rows(hard_potts.build_spin_blocks().model, 3000)
    flipped_count, expected_count = (rows.reshape(-1, 7).mean(axis=1) > 0.5).sum(), 3000 * 20 * 0.002
    assert abs(flipped_count - expected_count) < 4 * expected_count**0.5


@pytest.mark.parametrize("has_moves", [True, False])
def test_frozen_model_gives_distinct_rows(has_moves, request):
    """Among its 10¹¹ states, 500 independent rows have a duplicate once in a million runs."""
    if not has_moves:
        request.getfixturevalue("without_block_moves")
    rows = draw_rows(hard_potts.build_fixed_count(40).model, 500)
    assert len(np.unique(rows, axis=0)) == len(rows) == 500


def test_duplicates_that_independent_rows_have_are_no_excess():
    rng, parents = np.random.default_rng(0), np.arange(1000) // 2
    independent = rng.integers(3, size=(1000, 8), dtype=np.uint8)
    assert not has_excess_duplicates(independent, parents)
    assert has_excess_duplicates(independent[parents], parents)


def test_run_without_time_gives_no_rows():
    system = examples.chain(20, 5).system()
    rows, annealing = get_return_value(draw_equilibrium_rows(create_driver(system, 1e-9, 0), system, 10))
    assert rows is None and not annealing.converged
