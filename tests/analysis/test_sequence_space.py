"""The temperature, distance and site analyses, against enumeration and closed forms."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import entropy_core as ec
from entropy_core.analysis.result import format_blank_ranges
from entropy_core.analysis.temperature import choose_anchor_temperatures
from entropy_core.cli.main import main
from entropy_core.potts import examples

SOLVED = examples.small(6, 4, 0.5)
STATES = np.indices((4,) * 6).reshape(6, -1).T
ENERGIES = SOLVED.model.energies(STATES)


def assert_within_errors(table, expected):
    """Blank rows are skipped. Errors come from 16 populations, so their tails are those of Student's t."""
    for name, values in expected.items():
        deviations = np.abs(table[name] - values) - 1e-4
        assert not (deviations > 4.5 * table[f"{name}_error"]).any(), name


def compute_thermodynamics(energies, log_sizes, temperatures):
    log_weights = log_sizes - energies / temperatures[:, None]
    log_z = np.logaddexp.reduce(log_weights, axis=1)
    probabilities = np.exp(log_weights - log_z[:, None])
    mean = probabilities @ energies
    heat_capacity = (probabilities @ energies**2 - mean**2) / temperatures**2
    return {"entropy": log_z + mean / temperatures, "log_z": log_z, "mean_energy": mean, "heat_capacity": heat_capacity}


def compute_entropy(weights):
    probabilities = weights[weights > 0] / weights.sum()
    return -(probabilities * np.log(probabilities)).sum()


def test_temperature_curve_and_density_of_states_match_enumeration():
    temperatures, target = np.linspace(0.6, 1.8, 7), STATES[np.argsort(ENERGIES)[40]]
    result = ec.analyze_temperature(SOLVED.model, temperatures, target, energies=[ENERGIES.min() - 5, 1000])
    assert result.converged and (result.table.entropy_error < 0.1).all()
    assert_within_errors(result.table, compute_thermodynamics(ENERGIES, 0, temperatures))

    density, counts = result.tables["density_of_states"], result.tables["sequence_counts"]
    below, above = (
        np.searchsorted(np.sort(ENERGIES), density[edge], "right") for edge in ("energy_low", "energy_high")
    )
    log_density = np.log((above - below + 1e-300) / (density.energy_high - density.energy_low))
    assert density.log_density.count() > 30
    assert_within_errors(density, {"log_density": log_density, "log_count_below": np.log(above)})
    assert counts.log_count_below.isna().tolist() == [False, True, False] and "not counted" in result.summary()
    assert_within_errors(counts, {"log_count_below": np.log([41, 1, len(STATES)])})


def test_first_order_transition_is_crossed_by_anchors_and_not_by_hysteresis():
    solved, temperatures = examples.subfamilies(24, 5, 0.3), np.array([1.0, 1.1, 1.9, 2.0])
    result = ec.analyze_temperature(solved.model, temperatures, tolerance=0.3)
    assert result.converged and result.table.entropy.diff().max() > 25
    assert_within_errors(result.table, compute_thermodynamics(solved.energies, solved.log_sizes, temperatures))


def test_distance_matches_enumeration_where_a_constraint_forbids_the_target():
    letter = (SOLVED.target[1] + 1) % 4
    result = ec.analyze_distance(SOLVED.model, SOLVED.target, temperature=1.5, fix={2: SOLVED.model.alphabet[letter]})
    weights, distances = np.exp(-ENERGIES / 1.5) * (STATES[:, 1] == letter), (SOLVED.target != STATES).sum(axis=1)
    assert result.converged and result.table.log_probability[0] == -np.inf and np.isnan(result.table.entropy_within[0])
    expected = {
        "log_probability": np.log(np.bincount(distances, weights)[1:] / weights.sum()),
        "entropy_within": [compute_entropy(weights * (distances <= d)) for d in range(1, 7)],
    }
    assert_within_errors(result.table[1:], expected)
    assert np.allclose(np.log(result.table.effective_sequence_count), result.table.entropy_within, equal_nan=True)


def test_distances_in_the_barrier_between_subfamilies_are_blank_and_named():
    solved = examples.subfamilies(16, 5, 0.3)
    result = ec.analyze_distance(solved.model, solved.target, tolerance=0.3)
    log_z = np.log(np.bincount(solved.identities, np.exp(solved.log_sizes - solved.energies)))[::-1]
    assert_within_errors(result.table, {"log_probability": log_z - solved.log_z()})
    assert result.table.log_probability.isna()[[0, 1, 9, 16]].tolist() == [False, False, True, False]
    assert not result.converged and "log_probability could not be confirmed at d = " in result.verdict


def test_site_entropies_match_enumeration():
    result = ec.analyze_sites(SOLVED.model, SOLVED.target, temperature=0.8)
    joint = np.exp(-ENERGIES / 0.8).reshape((4,) * 6)
    by_site = [np.moveaxis(joint, site, 0) for site in range(6)]
    contexts = [tuple(np.delete(SOLVED.target, site)) for site in range(6)]
    expected = {
        "entropy": [compute_entropy(weights.reshape(4, -1).sum(axis=1)) for weights in by_site],
        "conditional_entropy": [compute_entropy(joint) - compute_entropy(weights.sum(axis=0)) for weights in by_site],
        "context_entropy": [compute_entropy(by_site[site][:, *contexts[site]]) for site in range(6)],
    }
    assert result.converged and (result.table.entropy_error < 0.03).all()
    assert_within_errors(result.table, expected)
    assert [list(trace.y) for trace in ec.plot_analysis(result).data] == result.table[list(expected)].T.values.tolist()


def test_tables_fill_in_while_an_analysis_runs():
    chain = examples.chain(10, 3, 0.3)
    for steps in (
        ec.iterate_temperature_analysis(SOLVED.model, [1, 1.3, 1.6]),
        ec.iterate_distance_analysis(chain.model, chain.target, tolerance=0.5),
    ):
        versions = {id(tables): tables for tables in (step.tables for step in steps) if tables}.values()
        counts = [next(iter(tables.values())).count().sum() for tables in versions]
        assert 2 < len(counts) < 20 and counts[0] < counts[-1] == max(counts)


@pytest.mark.parametrize("kind", ["temperature", "distance", "sites"])
def test_time_limit_leaves_blanks(kind, simulated_clock):
    options = {"temperatures": [0.5, 0.7, 1]} if kind == "temperature" else {}
    result = getattr(ec, f"analyze_{kind}")(SOLVED.model, target=SOLVED.target, time_limit=0.05, **options)
    assert not result.converged and result.table.iloc[:, 1].isna().all() and "time_limit" in result.summary()
    assert ec.plot_analysis(result).layout.title.text


def test_unreachable_tolerance_gives_larger_errors_and_no_blanks(simulated_clock):
    solved, temperatures = examples.subfamilies(16, 5, 0.3), np.linspace(1, 2, 5)
    result = ec.analyze_temperature(solved.model, temperatures, tolerance=1e-4, time_limit=60)
    assert result.converged and result.seconds < 60 and "above the tolerance" in result.summary()
    assert_within_errors(result.table, compute_thermodynamics(solved.energies, solved.log_sizes, temperatures))


@pytest.mark.parametrize("temperatures", [[], [0], [np.nan], "12", ["a"], np.arange(1, 1002), [1e-9]])
def test_bad_temperatures_raise_at_the_call(temperatures):
    with pytest.raises(ec.InputError, match="temperature"):
        ec.iterate_temperature_analysis(SOLVED.model, temperatures)


@given(st.lists(st.floats(0.05, 20), min_size=1, max_size=40, unique=True))
def test_every_temperature_is_an_anchor_or_between_two_of_bounded_ratio(values):
    temperatures = np.sort(values)
    anchors = np.array(choose_anchor_temperatures(temperatures))
    above = np.searchsorted(anchors, np.setdiff1d(temperatures, anchors))
    assert anchors[[0, -1]].tolist() == temperatures[[0, -1]].tolist()
    assert (anchors[above] <= 2.1 * anchors[above - 1]).all()


def test_blank_ranges_are_named():
    assert format_blank_ranges(pd.Series(range(6)), [True, False, True, True, True, False]) == "0, 2 to 4"


def test_commands_write_tables_and_replace_only_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ec.write_model(SOLVED.model, "model.npz")

    def run_command(arguments, expected_status):
        outcome = CliRunner().invoke(main, f"analyze {arguments} -p model.npz -o out".split(), catch_exceptions=False)
        assert outcome.exit_code == expected_status, outcome.output
        return outcome.output

    run_command("temperature --temperature 1:2:3 --fix 1=A", 0)
    expected = compute_thermodynamics(ENERGIES[STATES[:, 0] == 0], 0, np.array([1, 1.5, 2]))
    assert pd.read_csv("out/temperature.csv").notna().all(axis=None)
    assert_within_errors(pd.read_csv("out/temperature.csv"), expected)
    assert len(pd.read_csv("out/density_of_states.csv")) and (tmp_path / "out/temperature.html").exists()
    assert "d = 0 to 6" in run_command("distance -t ACGUAC --time_limit 1e-6", 3)
    assert pd.read_csv("out/distance.csv").distance.tolist() == list(range(7))
    (tmp_path / "out/sites.csv").write_text("my,notes\n")
    assert "sites.csv" in run_command("sites", 2)
    assert (tmp_path / "out/sites.csv").read_text() == "my,notes\n"
