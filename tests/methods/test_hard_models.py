"""Models on which annealing can miss a basin, and runs that fail each of its checks."""

from dataclasses import replace
from functools import cache

import hard_potts
import numpy as np
import pytest
from generators import get_return_value

from entropy_core import PottsModel, Settings, draw_sequences, entropy
from entropy_core.methods.anneal import replicate, run
from entropy_core.methods.anneal.config import AnnealConfig, ExplorationConfig, PilotConfig
from entropy_core.methods.anneal.crossing import anneal_in_reverse
from entropy_core.methods.checks import check_lower_bounds
from entropy_core.methods.screening import screen_known_states
from entropy_core.potts import examples
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.initial_states import find_coupling_patterns
from entropy_core.sampling.driver import Driver

BUILDERS = {
    "rare basin": lambda: hard_potts.build_narrow_basin(0.01, field=-1),
    "dominant basin": lambda: hard_potts.build_narrow_basin(0.99, field=-3),
    "many basins": hard_potts.build_many_basins,
    "cold glass": hard_potts.build_cold_glass,
}


@cache
def get_model(name):
    return BUILDERS[name]()


def anneal_with_config(system, config, **settings):
    return get_return_value(run.run_annealing(Driver(Settings(**settings), system), system, config))


def get_failed_checks(result):
    return [check.name for check in result.checks if not check.passed]


@pytest.mark.parametrize("name", BUILDERS)
def test_errors_cover_the_exact_entropy(name):
    hard = get_model(name)
    results = [
        entropy(
            hard.model,
            hard.rows[0] if seed % 2 else None,
            alignment=hard.rows,
            temperature=hard.temperature,
            tolerance=0.2,
            seed=seed,
        )
        for seed in range(4)
    ]
    z_scores = np.array([(result.entropy - hard.entropy) / result.entropy_error for result in results])
    assert np.abs(z_scores).max() < 4
    assert abs(z_scores.mean()) < 4 / 4**0.5


def test_coupling_patterns_show_a_basin_that_strong_pairs_of_sites_hide():
    model, rng = hard_potts.build_narrow_basin(0.01, field=0, state_count=21).model, np.random.default_rng(0)
    bonds = np.einsum("ij,iab->iajb", np.eye(40, k=1), rng.normal(0, 1.5, (40, 21, 21)))
    model = model.with_parameters(couplings=model.couplings + bonds + bonds.transpose(2, 3, 0, 1))
    is_in_basin = (find_coupling_patterns(model, 64, rng) == 0).mean(axis=1) > 0.5
    assert not is_in_basin[::2].any() and is_in_basin[1::2].sum() >= 4


def test_forty_basins_are_all_counted():
    hard = get_model("many basins")
    assert len(entropy(hard.model, alignment=hard.rows).subfamily_shares) == 40


def test_catch_all_component_is_not_counted_as_a_subfamily():
    assert len(entropy(examples.subfamilies(40).model).subfamily_shares) == 2


def test_draws_are_labelled_with_their_subfamilies():
    result = entropy(hard_potts.build_narrow_basin(0.2, field=-3).model)
    is_ordered = (result.draws.states[-1] == 0).mean(axis=1) > 0.5
    is_labelled = result.draws.subfamilies >= 0  # the others are atypical of both
    assert is_labelled.mean() > 0.995 and np.array_equal(result.draws.subfamilies[is_labelled], is_ordered[is_labelled])
    assert result.draws.weights @ is_ordered == pytest.approx(result.subfamily_shares[1], abs=0.04)


@pytest.mark.usefixtures("without_coupling_patterns")
def test_screening_finds_one_row_among_thousands():
    hard, rows = get_model("dominant basin"), np.random.default_rng(0).integers(5, size=(6000, 40))
    rows[4321] = 0
    system = PottsChains(hard.model, rows[0], known_states={"alignment": rows})
    screened = get_return_value(screen_known_states(Driver(Settings(), system), system))
    assert len(screened) <= 128
    assert (screened[0] == 0).mean() > 0.9
    result = entropy(hard.model, rows[0], alignment=rows)
    assert abs(result.entropy - hard.entropy) < 4 * result.entropy_error


def test_screening_keeps_a_row_of_each_broad_basin():
    """As in a protein's subfamilies, half of the sites vary within a basin. One basin has all the highest scores."""
    rng, pattern_count = np.random.default_rng(0), 20
    couplings = np.zeros((80, 21, 80, 21))
    couplings[:30, :, :30] = np.einsum("ij,ab->iajb", 1 - np.eye(30), np.diag([0.6] + [0.45] * 20))
    rows = rng.integers(21, size=(4000, 80))
    rows[:, :30] = rng.integers(pattern_count, size=(4000, 1))
    system = PottsChains(PottsModel.from_arrays(np.zeros((80, 21)), couplings), known_states={"alignment": rows})
    screened = get_return_value(screen_known_states(Driver(Settings(), system), system))
    assert len(np.unique(np.median(screened[:, :30], axis=1))) == pattern_count and len(screened) <= 128


@pytest.mark.usefixtures("without_coupling_patterns", "without_block_moves")
def test_cooling_weighs_a_glass_without_an_alignment():
    hard = get_model("cold glass")
    result = entropy(hard.model, temperature=0.15)
    assert abs(result.entropy - hard_potts.build_cold_glass(temperature=0.15).entropy) < 4 * result.entropy_error


@pytest.mark.usefixtures("without_coupling_patterns")
@pytest.mark.parametrize("max_attempt_count", [1, 3])
def test_basin_that_one_replicate_finds_fails_the_check_or_is_shared(max_attempt_count, monkeypatch):
    hard, run_replicate, inserted = get_model("dominant basin"), run.run_replicate, [np.zeros((1, 40), np.uint8)]

    def run_replicate_with_hint(driver, system, extra_states, config):
        return run_replicate(driver, system, inserted.pop() if inserted else extra_states, config)

    monkeypatch.setattr(run, "run_replicate", run_replicate_with_hint)
    system = PottsChains(hard.model, np.ones(40, np.uint8))
    result = anneal_with_config(system, AnnealConfig(max_attempt_count=max_attempt_count))
    if max_attempt_count == 1:
        assert "Replicates" in get_failed_checks(result)
    else:
        assert abs(result.entropy - hard.entropy) < 4 * result.entropy_error


@pytest.mark.usefixtures("without_coupling_patterns")
def test_light_basin_that_one_replicate_lacks_fails_the_basins_check():
    hard, config = hard_potts.build_narrow_basin(0.01, field=-3), AnnealConfig()
    system = PottsChains(hard.model, np.ones(40, np.uint8))
    driver = Driver(Settings(), system)
    informed, also_informed, uninformed = (
        get_return_value(replicate.run_replicate(driver, system, np.zeros((count, 40), np.uint8), config))
        for count in (1, 1, 0)
    )
    assert run._check_common_basins(informed, also_informed, config).passed
    assert not run._check_common_basins(uninformed, informed, config).passed


@pytest.mark.usefixtures("without_coupling_patterns")
def test_independent_replicate_overrules_a_theta_path_that_missed_a_basin(monkeypatch):
    hard, run_exploration = get_model("dominant basin"), replicate.run_exploration
    monkeypatch.setattr(
        replicate,
        "run_exploration",
        lambda driver, system, _, config: run_exploration(driver, system, hard.rows[:1].astype(np.uint8), config),
    )
    result = entropy(hard.model, np.ones(40, np.uint8))
    assert get_failed_checks(result.replaced_attempt) == ["Replicates", "Basin visits"]
    assert abs(result.entropy - hard.entropy) < 4 * result.entropy_error


@pytest.mark.parametrize(("solved", "temperature"), [(examples.independent(20, 5), 1.0), (examples.small(), 0.05)])
def test_lower_bounds_are_valid_and_tight(solved, temperature):
    """The profile bound is tight for independent sites, and the sum over states for a frozen model."""
    result, system = entropy(solved.model, temperature=temperature), solved.system(temperature)
    for shift, expected in ((0, True), (-0.2, False)):
        shifted = replace(result, log_z=solved.log_z(temperature) + shift, log_z_error=0.0)
        assert check_lower_bounds(shifted, system, [result.draws.states[0]]).passed == expected


@pytest.mark.usefixtures("without_block_moves")
@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("Reach", AnnealConfig(pilot=PilotConfig(initial_sweep_count=24, max_sweep_count=24))),
        ("Search", AnnealConfig(exploration=ExplorationConfig(cooling_level=0, rugged_cooling_level=0))),
    ],
)
def test_too_little_effort_on_a_rugged_model_fails_a_check(name, config):
    result = anneal_with_config(examples.chain(60, 5, 3.0).system(0.4), config)
    assert name in get_failed_checks(result)
    assert "Raise time_limit to at least" in result.verdict


@pytest.mark.parametrize("name", ["Weights", "Tails", "Drift"])
def test_faulty_chains_fail_a_check(name):
    system, config = examples.chain(20, 5).system(), AnnealConfig()
    driver = Driver(Settings(), system)
    correct = get_return_value(replicate.run_replicate(driver, system, system.known_states, config))
    chains, noise = correct.chains, np.random.default_rng(0).standard_cauchy(len(correct.chains.states))
    faulty_chains = {
        "Weights": chains._replace(sample=replace(chains.sample, log_weights=np.clip(noise, -20, 20))),
        "Tails": chains._replace(energies=chains.energies + noise**2),
        "Drift": chains._replace(energies=chains.energies + 1),
    }
    assert correct.create_result(driver, system, config).converged
    assert name in get_failed_checks(replace(correct, chains=faulty_chains[name]).create_result(driver, system, config))


def test_reverse_weights_satisfy_the_crooks_relation_with_crossings():
    """For equilibrium states, the mean of 1/w over those that reach a component is 1/Z if its chains stay there."""
    solved = examples.subfamilies(20, 5, 0.3)
    system = solved.system()
    driver, config = Driver(Settings(), system), AnnealConfig()
    plan = get_return_value(replicate.run_replicate(driver, system, system.known_states, config)).checked_plan.plan
    states = draw_sequences(solved.model, 2000).states
    components, log_weights = get_return_value(anneal_in_reverse(driver, plan, states))
    assert plan.is_active.sum() == 3
    for component in np.flatnonzero(plan.is_active)[1:]:
        ratios = (components == component) * np.exp(solved.log_z() - log_weights)
        assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / len(ratios) ** 0.5)
