"""Sequences within a distance of a target, against enumeration and closed forms."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import chisquare, entropy
from wild_types import WILD_TYPE, create_family_model

import entropy_core as ec
from entropy_core.cli.main import main
from entropy_core.potts import examples

MODEL = examples.small(6, 4, 0.5).model
STATES = np.indices((4,) * 6).reshape(6, -1).T
ENERGIES = MODEL.energies(STATES)


@pytest.mark.parametrize(
    ("rank", "max_distance", "temperature", "fix"),
    [(0, 2, 1.0, None), (3000, 3, 0.7, None), (500, 2, 1.5, "2=AC"), (500, 0, 1.0, None), (0, 5, 0.7, "2=U")],
)
def test_library_matches_the_enumerated_distribution(rank, max_distance, temperature, fix):
    target = STATES[np.argsort(ENERGIES)[rank]]
    library = ec.draw_sequences(MODEL, 2000, target=target, max_distance=max_distance, temperature=temperature, fix=fix)
    is_allowed = (target != STATES).sum(axis=1) <= max_distance
    is_allowed &= ~ec.constrain_model(MODEL, fix).forbidden[range(6), STATES].any(axis=1)
    weights = np.exp(-ENERGIES / temperature)
    expected = 2000 * weights * is_allowed / weights[is_allowed].sum()
    counts = np.bincount(np.ravel_multi_index(library.states.T, (4,) * 6), minlength=len(STATES))
    assert counts[is_allowed].sum() == 2000
    order = np.argsort(expected)
    bins = np.unique(expected[order].cumsum() // 20.001, return_inverse=True)[1]
    assert not max_distance or chisquare(*(np.bincount(bins, x[order]) for x in (counts, expected))).pvalue > 1e-3
    assert abs(library.entropy - entropy(expected)) < 4 * library.entropy_error < 0.5
    log_probability = np.log(weights[is_allowed].sum() / weights.sum())
    assert abs(library.constraint_log_probability - log_probability) < 4 * library.constraint_log_probability_error


def test_library_leaves_the_target_for_a_more_probable_subfamily_within_reach():
    solved = examples.subfamilies(24, 5, 0.02)
    library = ec.draw_sequences(solved.model, 1000, target=solved.target, max_distance=22)
    weights = np.exp(solved.log_sizes - solved.energies) * (solved.identities >= 2)
    expected = weights[solved.identities > 12].sum() / weights.sum()
    fraction = ((library.states == solved.target).sum(axis=1) > 12).mean()
    assert abs(fraction - expected) < 4 * np.sqrt(expected * (1 - expected) / 1000)


def test_distance_inside_a_wide_barrier_gives_no_sequences():
    solved = examples.subfamilies(40, 5, 1e-12)
    library = ec.draw_sequences(solved.model, 100, target=solved.target, max_distance=12)
    assert not library.converged and not len(library.states) and "change max_distance" in library.verdict


def test_command_lists_the_mutations_and_writes_them_into_the_wild_type(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ec.write_model(create_family_model(), "model.npz")
    command = f"sample -p model.npz -t {WILD_TYPE} --max_distance 4 --fix C9,29,K17W -n 200 -o s.fasta --full_length"
    outcome = CliRunner().invoke(main, command.split())
    assert outcome.exit_code == 0 and "Entropy of the library" in outcome.output
    lines = (tmp_path / "s.fasta").read_text().splitlines()
    assert len(lines) == 400
    for header, sequence in zip(lines[::2], lines[1::2], strict=True):
        names, letters = header.split("mutations=")[1].split(":"), list(WILD_TYPE)
        for name in names:
            assert letters[int(name[1:-1]) - 1] == name[0] != "C"
            letters[int(name[1:-1]) - 1] = name[-1].strip("-")
        assert "K17W" in names and len(names) <= 4 and "".join(letters) == sequence


def test_improbable_constraints_are_reported_and_the_library_is_stored(tmp_path):
    library = ec.draw_sequences(create_family_model(), 3, target=WILD_TYPE, fix="10=C,11=C,12=C,13=C")
    assert "tiny" in library.summary() and library.mutations[0].count("C") >= 4
    restored = ec.read_result(ec.write_result(library, tmp_path)[0])
    assert restored.format_fasta(full_length=True) == library.format_fasta(full_length=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_distance": 2}, "needs target"),
        ({"max_distance": -1, "target": "AAAAAA"}, "from 0"),
        ({"max_distance": 1, "target": "AAAAAA", "fix": "1=C,2=G"}, "at least 2.*sites: 1, 2"),
    ],
)
def test_impossible_distance_raises_at_the_call(options, message):
    with pytest.raises(ec.InputError, match=message):
        ec.iterate_sampling(MODEL, 10, **options)
