"""Subfamilies, against the closed form of a model that has two."""

import numpy as np
import pandas as pd
from click.testing import CliRunner

import entropy_core as ec
from entropy_core.cli.main import main
from entropy_core.potts import examples


def test_command_gives_each_subfamily_its_weight_entropy_consensus_and_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solved = examples.subfamilies(40, narrow_weight=0.2)
    ec.write_model(solved.model, "model.npz")
    narrow = solved.model.decode(solved.target)
    coupled = np.argwhere(solved.model.couplings[0].any(axis=0) & (np.arange(5) != solved.target[:, None]))
    wide = solved.model.decode(coupled[:, 1])
    (tmp_path / "rows.fasta").write_text(f">a\n{narrow}\n>=b\nN{wide}\n>short\nACG\n>c\n{narrow[:3]}{wide[2:]}\n")
    outcome = CliRunner().invoke(main, ["analyze", "subfamilies", "-p", "model.npz", "-d", "rows.fasta", "-o", "out"])
    assert outcome.exit_code == 0 and "2 subfamilies were found" in outcome.output

    table, members = pd.read_csv("out/subfamilies.csv"), pd.read_csv("out/members.csv")
    log_p = -solved.energies - solved.log_z()
    for row, is_member in zip(table.itertuples(), (solved.identities < 20, solved.identities >= 20), strict=True):
        probabilities = np.exp(solved.log_sizes + log_p) * is_member
        weight = probabilities.sum()
        assert abs(row.weight - weight) < 4 * row.weight_error < 0.1
        assert abs(row.entropy - np.log(weight) + probabilities @ log_p / weight) < 4 * row.entropy_error < 2
    assert (table.consensus[0][1:], table.consensus[1], table.row_count.tolist()) == (wide, narrow, [2, 1])
    assert members[["row", "name", "subfamily"]].values.tolist() == [[1, "a", 2], [2, "'=b", 1], [4, "c", 1]]
    restored = ec.read_result("out/subfamilies.json")
    assert restored.tables["members"].subfamily.tolist() == [2, 1, 1] and ec.plot_analysis(restored).data


def test_model_with_one_basin_is_one_subfamily(tmp_path):
    solved = examples.small()
    result = ec.analyze_subfamilies(solved.model)
    assert result.table.weight.tolist() == [1] and "No separate subfamilies" in result.headline
    assert abs(result.table.entropy[0] - solved.entropy()) < 4 * result.table.entropy_error[0]
    ec.write_result(result, tmp_path)
    assert ec.read_result(tmp_path / "subfamilies.json").tables["members"].empty


def test_time_limit_leaves_blanks(simulated_clock):
    result = ec.analyze_subfamilies(examples.small().model, time_limit=0.05)
    assert not result.converged and result.completeness == 0 and "time_limit" in repr(result)
