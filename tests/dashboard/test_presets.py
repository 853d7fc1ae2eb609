"""Each preset behaves as its explanation states, for several seeds."""

import asyncio
import math

import pytest
from entropy_dashboard import ComparisonPanel, IntegrationPanel, SamplesPanel
from entropy_dashboard.presets import COMPARISON_PRESETS

parametrize_seeds = pytest.mark.parametrize("seed", range(2))


def run_preset(preset, seed, cross_check=False, **overrides):
    async def run_scenario():
        panel = IntegrationPanel(preset=preset, seed=seed, **overrides)
        result = await panel.run()
        return (await panel.cross_check() if cross_check else result), panel.view.exact_entropy, result

    return asyncio.run(run_scenario())


def is_accurate(result, exact, *_):
    return abs(result.entropy - exact) < 4 * result.entropy_error


@parametrize_seeds
@pytest.mark.parametrize(
    ("preset", "setting", "sufficient_value"),
    [("few_steps", "nsteps", 100), ("few_steps", "nsweeps", 50), ("few_sweeps", "nsweeps", 200)],
)
def test_a_too_small_setting_fails_and_the_remedy_fixes_it(preset, setting, sufficient_value, seed):
    result, *_ = run_preset(preset, seed)
    assert not result.converged
    assert "raise nsteps or nsweeps" in result.verdict and "nchains" not in result.verdict
    assert is_accurate(*run_preset(preset, seed, **{setting: sufficient_value}))


@parametrize_seeds
def test_a_coarse_grid_spoils_only_the_trapezoid(seed):
    result, exact, _ = run_preset("coarse_grid", seed)
    assert is_accurate(result, exact)
    assert abs(result.trapezoid_entropy - exact) > 10


@parametrize_seeds
def test_too_small_a_theta_max_is_raised(seed):
    result, exact, _ = run_preset("small_theta_max", seed)
    assert result.search[0] == (0.5, 0)
    assert result.search[-1].target_fraction >= 0.1
    assert is_accurate(result, exact)


@parametrize_seeds
def test_the_theta_path_fails_on_subfamilies_and_annealing_converges(seed):
    annealed, exact, path = run_preset("subfamilies", seed, cross_check=True)
    assert not path.converged
    assert "subfamilies" in path.verdict
    assert is_accurate(annealed, exact)


@parametrize_seeds
def test_the_papers_polymer(seed):
    (cold, cold_exact, _), (warm, warm_exact, _) = run_preset("paper_cold", seed), run_preset("paper_warm", seed)
    assert is_accurate(cold, cold_exact)
    assert is_accurate(warm, warm_exact)
    assert warm.path.mean_identity[0] < cold.sites / 2 < cold.path.mean_identity[0]
    assert math.exp(cold.entropy) < 34_216_104 / 1000
    assert math.exp(warm.entropy) > 34_216_104 / 2


@parametrize_seeds
def test_the_papers_two_cases(seed):
    async def compute_biases(preset):
        panel = ComparisonPanel(**COMPARISON_PRESETS[preset].values, seed=seed)
        table = await panel.run()
        return table[table.samples == panel.view.size].set_index("name").bias

    cold, warm = asyncio.run(compute_biases("paper_cold")), asyncio.run(compute_biases("paper_warm"))
    assert cold["NSB"] < -1.5
    assert abs(cold["Grouping, M = 4"]) < 0.3 < cold["Grouping, M = 8"]
    assert abs(warm["NSB"]) < 0.6


def test_the_example_estimate_matches_the_exact_entropy():
    async def run_scenario():
        panel = SamplesPanel()
        return await panel.run(), panel.view.exact_entropy

    survey, exact = asyncio.run(run_scenario())
    assert abs(survey.best.entropy - exact) < 4 * survey.best.error
