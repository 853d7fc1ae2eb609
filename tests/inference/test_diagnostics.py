import numpy as np
import pytest
from scipy.stats import sem

from entropy_core.inference.diagnostics import compute_standard_error, find_outlying_origin, is_mean_significant
from entropy_core.inference.mixing import StateWindows


def test_standard_error_matches_scipy():
    values = np.random.default_rng(0).normal(size=17)
    assert compute_standard_error(values) == pytest.approx(sem(values))


@pytest.mark.parametrize("chain_count", [16, 256])
def test_mean_test_has_few_false_positives_and_detects_a_shift(chain_count):
    samples = np.random.default_rng(0).normal(size=(4000, chain_count))
    assert sum(map(is_mean_significant, samples)) <= 10  # 2 to 3 are expected
    assert all(map(is_mean_significant, samples[:50] + 10 / chain_count**0.5))


def test_outlying_origin_is_named():
    values, origins = np.random.default_rng(0).normal(size=300), np.repeat(["a", "b", "c"], 100)
    assert find_outlying_origin(values, origins) is None
    assert find_outlying_origin(values + 2 * (origins == "b"), origins) == ("b", pytest.approx(2, abs=0.5))


@pytest.mark.parametrize("frozen_site_count", [0, 2, 20])
def test_persistent_distance_counts_only_frozen_differences(frozen_site_count):
    states = np.random.default_rng(0).integers(4, size=(32, 400, 30), dtype=np.uint8)
    states[:, :, :frozen_site_count] = (np.arange(400) % 2)[:, None]
    distance, is_unmixed = StateWindows.from_saved_states(states, np.arange(1, 33)).measure_persistence()
    assert distance == pytest.approx(frozen_site_count, abs=0.1)
    assert is_unmixed == (frozen_site_count > 0)
