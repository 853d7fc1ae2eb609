"""The mutual information of pairs of sites, against enumeration."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from wild_types import WILD_TYPE, create_family_model

import entropy_core as ec
from entropy_core.cli.main import main
from entropy_core.potts import examples


def enumerate_mutual_information(model, temperature):
    shape, values = (model.states,) * model.length, {}
    log_weights = -model.energies(np.indices(shape).reshape(model.length, -1).T) / temperature
    joint = np.exp(log_weights - np.logaddexp.reduce(log_weights)).reshape(shape)
    for i, j in combinations(range(model.length), 2):
        pair = np.einsum(joint, range(model.length), [i, j])
        values[i + 1, j + 1] = (pair * np.log(pair / np.outer(pair.sum(axis=1), pair.sum(axis=0)))).sum()
    return pd.Series(values)


def test_errors_cover_the_enumerated_values():
    z_scores = []
    for seed in range(12):
        model, temperature = examples.small(7, 4, 0.15 * (1 + seed % 3), seed).model, 0.8 + seed % 2
        table = ec.analyze_pairs(model, temperature=temperature, seed=seed).table.set_index(["site_i", "site_j"])
        assert table.mutual_information.is_monotonic_decreasing and len(table) == 21
        deviations = table.mutual_information - enumerate_mutual_information(model, temperature)[table.index]
        z_scores += list(deviations / table.mutual_information_error)
    assert 0.9 <= (np.abs(z_scores) < 1.96).mean() <= 0.99


def test_independent_pairs_have_no_bias_with_21_letters():
    """Counting 441 pairs of letters in these chains would give each about 0.1 nats."""
    model = examples.chain(20, 21, 1.2).model
    couplings = model.couplings.copy()
    couplings *= np.kron(np.eye(10), np.ones((2, 2)))[:, None, :, None]
    table = ec.analyze_pairs(model.with_parameters(couplings=couplings)).table
    is_coupled = (table.site_i % 2 == 1) & (table.site_j == table.site_i + 1)
    assert is_coupled[:10].all() and abs(table.mutual_information[10:].mean()) < 5e-4
    assert (table.mutual_information.abs() < 1.96 * table.mutual_information_error)[10:].mean() > 0.9


def test_command_numbers_pairs_along_the_wild_type(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = create_family_model()
    couplings, letters = model.couplings.copy(), np.arange(21)
    couplings[1, letters, 21, letters] = couplings[21, letters, 1, letters] = 2
    fields = model.fields.copy()
    fields[[1, 21]] = 0
    ec.write_model(model.with_parameters(fields=fields, couplings=couplings), "model.npz")
    outcome = CliRunner().invoke(main, f"analyze pairs -p model.npz -t {WILD_TYPE} --fix F8 -o out".split())
    assert outcome.exit_code == 0 and "Sites C9 and C29 have the highest" in outcome.output
    table = pd.read_csv("out/pairs.csv")
    assert len(table) == 435 and (table.site_i < table.site_j).all()
    assert not table[table.site_i == 8].filter(like="mutual").any(axis=None)
    heat_map = ec.plot_analysis(ec.read_result("out/pairs.json")).data[0]
    assert heat_map.z[21][1] == pytest.approx(table.mutual_information[0], abs=1e-4) and heat_map.x[1] == "C9"


def test_time_limit_leaves_blanks(simulated_clock):
    result = ec.analyze_pairs(examples.small().model, time_limit=0.05)
    assert not result.converged and result.table.mutual_information.isna().all() and not result.headline
    assert not ec.plot_analysis(result).data
