"""Mutations by name: the table of all substitutions, and their log-probabilities."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from wild_types import CONSENSUS, WILD_TYPE, create_family_model

import entropy_core as ec
from entropy_core.cli.main import main

MODEL = create_family_model()


def test_command_gives_every_substitution_with_its_change_in_energy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ec.write_model(MODEL, "model.npz")
    outcome = CliRunner().invoke(main, f"analyze mutations -p model.npz -t {WILD_TYPE} -T 2 -o out".split())
    assert outcome.exit_code == 0 and "All 570 values are exact." in outcome.output
    table = pd.read_csv("out/mutations.csv")
    changes = [(name[0], int(name[1:-1]), name[-1]) for name in table.mutation]
    assert len(set(changes)) == 30 * 19 and all(WILD_TYPE[site - 1] == old != new for old, site, new in changes)
    mutants = [(WILD_TYPE[: site - 1] + new + WILD_TYPE[site:])[7:37] for _, site, new in changes]
    assert np.allclose(table.log_probability_ratio, (MODEL.energies(CONSENSUS) - MODEL.energies(mutants)) / 2)
    heat_map = ec.plot_analysis(ec.read_result("out/mutations.json")).data[0]
    value = heat_map.z[heat_map.y.index("A")][heat_map.x.index("K17")]
    assert value == pytest.approx(table.set_index("mutation").log_probability_ratio["K17A"], abs=1e-4)


def test_gaps_have_no_rows_and_forbidden_letters_no_probability():
    table = ec.analyze_mutations(ec.constrain_model(MODEL, "2=CA"), "-" + CONSENSUS[1:]).table
    assert table.site.min() == 2 and "-" not in set(table.mutant_letter)
    assert table[np.isfinite(table.log_probability_ratio) & (table.site == 2)].mutation.tolist() == ["C2A"]
    with pytest.raises(ec.InputError, match="forbids the target's C9"):
        ec.analyze_mutations(ec.constrain_model(MODEL, "2=A"), WILD_TYPE)


def test_sites_carry_the_residues_of_the_wild_type():
    result = ec.analyze_sites(MODEL, WILD_TYPE)
    assert result.table.site.tolist() == list(range(8, 38))
    assert "".join(result.table.target_letter) == "".join(result.table.consensus_letter) == CONSENSUS
    assert ec.plot_analysis(result).layout.xaxis.ticktext[:3] == ("F<br>", "C<br>", "L<br>10")


@pytest.fixture(scope="module")
def result():
    return ec.entropy(MODEL, tolerance=0.5)


def test_mutations_and_full_length_variants_score_like_their_rows(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ec.write_model(MODEL, "model.npz")
    ec.write_result(result, "run")
    rows = [CONSENSUS.replace("KAR", letters) for letters in ("AAR", "AAG", "-AR", "KAW", "KAR")]
    expected = ec.log_probabilities(MODEL, rows, result).log_probability
    variants = ["K17A", "k17a:R19G", "K17-", WILD_TYPE.replace("KAR", "KAW"), WILD_TYPE]
    assert np.allclose(ec.log_probabilities(MODEL, variants, result, target=WILD_TYPE).log_probability, expected)
    (tmp_path / "K17A-list.txt").write_text("\r\n".join(variants[1:]))
    command = f"logp -p model.npz -r run/entropy.json -t {WILD_TYPE} -s K17A -s K17A-list.txt -o p.csv"
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    table = pd.read_csv("p.csv")
    assert table.name.tolist() == variants and np.allclose(table.log_probability, expected)


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("K16A", WILD_TYPE, "has W16, not K16"),
        ("M1A", WILD_TYPE, "residues 8 to 37"),
        ("K17A:K17G", WILD_TYPE, "site 17 twice"),
        ("K17A,R19G", WILD_TYPE, "not a mutation"),
        ("K17B", WILD_TYPE, "'B' at site 17"),
        ("K17A", None, "needs target"),
        ("A" + WILD_TYPE[1:], WILD_TYPE, "length 44"),
    ],
)
def test_mutation_that_does_not_apply_is_refused(result, text, target, message):
    with pytest.raises(ec.InputError, match=message):
        ec.log_probabilities(MODEL, text, result, target=target)
