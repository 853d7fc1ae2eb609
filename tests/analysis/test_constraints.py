"""Fixed letters, allowed letters and the exclusion of gaps."""

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import entropy_core as ec
from entropy_core.cli.main import main
from entropy_core.potts import examples

BASE = examples.small(5, 5, 0.5).model
MODEL = ec.PottsModel.from_arrays(BASE.fields, BASE.couplings, "ACGU-")
STATES = np.indices((5,) * 5).reshape(5, -1).T


@given(st.lists(st.text("ACGU-", min_size=1), min_size=5, max_size=5), st.sampled_from([1, 1000]))
def test_only_allowed_letters_remain_and_keep_their_energies(allowed, scale):
    model = MODEL.with_parameters(couplings=scale * np.abs(MODEL.couplings))
    constrained = ec.constrain_model(model, allowed=allowed)
    mask = np.array([[letter in letters for letter in MODEL.alphabet] for letters in allowed])
    rows = STATES[mask[np.arange(5), STATES].all(axis=1)]
    assert (constrained.forbidden == ~mask).all()
    assert (constrained.energies(rows) == model.energies(rows)).all()


def test_commands_give_the_constrained_entropy_its_probability_and_sequences(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ec.write_model(MODEL, "model.npz")
    options = ["-p", "model.npz", "--fix", "2=c", "--fix", "5=AT", "--no_gaps"]
    outcome = CliRunner().invoke(main, ["entropy", *options, "-t", "AAAA-", "-o", "out"], catch_exceptions=False)
    assert outcome.exit_code == 0 and "Constraints: 2=c, 5=AT, no gaps." in outcome.output
    result, weights = ec.read_result("out/entropy.json"), np.exp(-MODEL.energies(STATES))
    kept = weights[(STATES[:, 1] == 1) & np.isin(STATES[:, 4], [0, 3]) & (STATES != 4).all(axis=1)]
    assert abs(result.entropy + (kept / kept.sum()) @ np.log(kept / kept.sum())) < 4 * result.entropy_error
    log_probability = np.log(kept.sum() / weights.sum())
    assert abs(result.constraint_log_probability - log_probability) < 4 * result.constraint_log_probability_error

    outcome = CliRunner().invoke(main, ["sample", *options, "-n", "50", "-o", "new.fasta"], catch_exceptions=False)
    rows = (tmp_path / "new.fasta").read_text().splitlines()[1::2]
    assert len(rows) == 50 and all(row[1] == "C" and row[4] in "AU" and "-" not in row for row in rows)


def test_fixing_every_site_leaves_one_sequence():
    result = ec.entropy(MODEL, allowed=list("ACGUA"))
    log_z = np.logaddexp.reduce(-MODEL.energies(STATES))
    assert abs(result.entropy) < 1e-3
    expected = -MODEL.energies([0, 1, 2, 3, 0])[0] - log_z
    assert abs(result.constraint_log_probability - expected) < 4 * result.constraint_log_probability_error


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"fix": "0=A"}, "from 1 to 5, not 0"),
        ({"fix": "6=A"}, "from 1 to 5, not 6"),
        ({"fix": "A5"}, "SITE=LETTER"),
        ({"fix": "2=X"}, "'X' at site 2"),
        ({"fix": "2=A,2=C"}, "impossible at site 2"),
        ({"fix": "4=-", "no_gaps": True}, "impossible at site 4"),
        ({"fix": "1=G"}, "site 1: the model forbids G"),
        ({"fix": "2=A,3=C"}, "impossible at sites 2 and 3"),
        ({"allowed": ["A"]}, "all 5 sites"),
        ({"allowed": {1: 2}}, "must be a string"),
    ],
)
def test_impossible_or_malformed_constraints_are_refused_by_name(constraints, message):
    fields, couplings = MODEL.fields.copy(), MODEL.couplings.copy()
    fields[0, 2] = couplings[1, 0, 2, 1] = couplings[2, 1, 1, 0] = -999
    with pytest.raises(ec.InputError, match=message):
        ec.entropy_run(MODEL.with_parameters(fields=fields, couplings=couplings), **constraints)
