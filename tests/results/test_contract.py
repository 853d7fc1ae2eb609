"""Every kind of result has the same interface, and survives `write_result` and `read_result`."""

import hashlib
import json
import math
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import entropy_core as ec
from entropy_core.cli.main import main
from entropy_core.formatting import Message, render_text

STORED = Path(__file__).parents[1] / "stored"
SMALL = ec.example("small")
COUNTS = np.random.default_rng(0).multinomial(3000, np.random.default_rng(1).dirichlet(np.ones(90)))
SAMPLE = ec.Sample.from_counts(COUNTS, -np.log(COUNTS + 0.5))


@cache
def create_result(kind):
    model, target = SMALL.model, SMALL.target
    factories = {
        "theta": lambda: ec.entropy(model, target, nsteps=5),
        "replaced": lambda: ec.entropy(model, target, nsweeps_zero=1, fix="2=A"),
        "failed": lambda: ec.entropy(model, target, method="theta", nchains=4, nsweeps=1, nsteps=2),
        "sequences": lambda: ec.draw_sequences(model, 400),
        "fit": lambda: ec.fit_model(create_result("sequences").sequences, alphabet="ACGU", reweighting=False),
        "bound": lambda: create_result("fit").bound,
        "family": lambda: ec.estimate_family_entropy(create_result("fit")),
        "likelihood": lambda: ec.compute_mean_log_likelihood(model, ["ACGUACGU", "CCGGAAUU"]),
        "temperature": lambda: ec.analyze_temperature(model, [1, 2], target),
        "distance": lambda: ec.analyze_distance(model, target, fix="1=A,2=A"),
        "sites": lambda: ec.analyze_sites(model),
        "tuning": lambda: ec.tune(SMALL, setting="nsteps", values=[3, 6], repeats=1),
        "survey": lambda: ec.estimate_all(SAMPLE, 21**4000, groups=2),
        "nsb": lambda: ec.nsb([1, 1, 1]),
        "grouping": lambda: ec.grouping(SAMPLE, 2),
        "auto_grouping": lambda: ec.auto_grouping(SAMPLE),
        "known_energies": lambda: ec.known_energies(SAMPLE, 1.0),
        "angles": lambda: ec.estimate_angle_entropy(
            ec.AngleFrames.from_array(np.random.default_rng(0).vonmises(0, 8, (2000, 2)), "radians")
        ),
    }
    return factories[kind]() if kind else tuple(factories)


KINDS = create_result(None)


def assert_same(actual, expected):
    """Compare all stored values exactly, and messages also in bits."""
    if is_dataclass(expected):
        assert type(actual) is type(expected)
        if isinstance(expected, ec.PottsModel):
            assert (actual.fingerprint, actual.name) == (expected.fingerprint, expected.name)
            return
        for item in fields(expected):
            if item.metadata.get("is_stored", True) or item.name in ("model", "chains"):
                assert_same(getattr(actual, item.name), getattr(expected, item.name))
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
    elif isinstance(expected, Mapping):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, str):
        assert render_text(actual, "bits") == render_text(expected, "bits")
    else:
        assert actual == expected or (math.isnan(actual) and math.isnan(expected))


def write_and_read(result, sort_keys=False):
    with tempfile.TemporaryDirectory() as directory:
        path = ec.write_result(result, directory)[0]
        document = json.loads(path.read_text(), parse_constant=pytest.fail)
        path.write_text(json.dumps(document, sort_keys=sort_keys))
        return ec.read_result(path)


def test_every_public_result_class_is_tested():
    classes = (getattr(ec, name) for name in ec.__all__)
    expected = {item for item in classes if isinstance(item, type) and issubclass(item, ec.Result)}
    assert {type(create_result(kind)) for kind in KINDS} == expected - {ec.Result}


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_keeps_the_contract_after_a_round_trip(kind):
    result = create_result(kind)
    restored = write_and_read(result)
    assert_same(restored, result)
    assert restored.converged is result.converged is (kind not in ("failed", "nsb"))
    assert all(isinstance(check, ec.Check) for check in restored.checks)
    assert np.isnan(restored.estimate.value).all() != restored.converged
    assert np.shape(restored.estimate.error) == np.shape(restored.estimate.value)
    assert restored.summary("bits") == result.summary("bits")
    assert "nats" not in restored.summary("bits")
    assert f"Entropy Lab {ec.__version__}" in restored.describe_methods()
    assert restored.provenance.inputs


NUMBERS = st.floats() | st.sampled_from([math.nan, math.inf, -math.inf])
TEXTS = st.text(max_size=8) | st.builds(
    lambda amount, text: Message("{amount:.2f nats} {text} {@seed}", amount=amount, text=text), NUMBERS, st.text()
)
CHECKS = st.builds(
    lambda passed, value, limit, error: ec.Check(
        ec.CheckKind.ENERGY_DRIFT, passed, value, limit, {"drift": (value, error)}
    ),
    *(st.booleans(), NUMBERS, NUMBERS, NUMBERS),
)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(data=st.data())
def test_any_numbers_notes_and_checks_survive_a_round_trip(kind, data):
    result, changes = create_result(kind), {}
    strategies = {
        "notes": st.lists(TEXTS, max_size=3).map(tuple),
        "checks": st.lists(CHECKS, max_size=3).map(tuple),
        "provenance": st.builds(
            ec.Provenance, settings=st.dictionaries(st.text(), NUMBERS | st.integers() | st.none())
        ),
        "exact_entropy": st.floats(0, 100),
    }
    for item in fields(result):
        if item.name in strategies:
            changes[item.name] = data.draw(strategies[item.name])
        elif item.type is float and item.name.endswith("error"):
            changes[item.name] = data.draw(st.floats(1e-300, 1e300) | st.sampled_from([math.nan, math.inf]))
    result = replace(result, **changes)
    assert_same(write_and_read(result), result)


def test_what_is_read_can_be_plotted_and_continued_from():
    plots = {"theta": ec.plot_result, "fit": ec.plot_fit, "tuning": ec.plot_tuning, "distance": ec.plot_analysis}
    for kind, plot in plots.items():
        assert plot(write_and_read(create_result(kind), sort_keys=True)) == plot(create_result(kind))
    assert ec.estimate_family_entropy(write_and_read(create_result("fit"))).entropy == create_result("family").entropy
    assert ec.grouping(write_and_read(create_result("survey")).sample, 2) == create_result("grouping")


@pytest.mark.parametrize("path", [*STORED.glob("*.v1.json"), STORED / "fit.v1/fit.json"], ids=lambda path: path.name)
def test_files_of_earlier_releases_open_whole(path):
    document, result = json.loads(path.read_text()), ec.read_result(path)
    stored = document.get("data") or document.get("integration") or document
    numbers = {key: value for key, value in stored.items() if isinstance(value, float)}
    assert {key: getattr(result, key) for key in numbers} == numbers
    assert list(result.notes) == stored["notes"]
    assert [check.finding for check in result.checks] == [check["finding"] for check in stored["checks"]]
    assert result.verdict == stored["verdict"] or not result.converged
    texts = result.summary("bits"), *(render_text(check.finding, "bits") for check in result.checks)
    assert "nats" not in "".join(texts)
    assert write_and_read(result).provenance.version is None


def test_a_stored_fit_is_continued_from_unless_its_model_has_changed(tmp_path):
    fit = ec.read_result(STORED / "fit.v1/fit.json")
    result, stored = ec.estimate_family_entropy(fit), ec.read_result(STORED / "family.v1.json")
    assert abs(result.entropy - stored.entropy) < 4 * math.hypot(result.entropy_error, stored.entropy_error)
    shutil.copytree(STORED / "fit.v1", tmp_path / "fit")
    ec.write_model(SMALL.model, tmp_path / "fit/params.dat.gz")
    with pytest.raises(ec.InputError, match=r"needs params\.dat\.gz"):
        ec.read_result(tmp_path / "fit/fit.json")


def test_a_check_of_an_unknown_kind_keeps_its_sentences(tmp_path):
    result = create_result("failed")
    path = ec.write_result(result, tmp_path)[0]
    path.write_text(path.read_text().replace('"kind": "overlap"', '"kind": "removed"'))
    restored = ec.read_result(path)
    assert ec.CheckKind.TEXT_ONLY in [check.kind for check in restored.checks]
    assert restored.verdict == result.verdict


@pytest.mark.parametrize(
    "command",
    [
        "entropy -p model.dat -T 2 --time-limit 99",
        "analyze sites -p model.dat -T 2 --time_limit 99",
        "estimate samples.csv -T 2 --state_column state",
    ],
)
def test_printed_json_is_a_result_with_its_provenance(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ec.write_model(SMALL.model, "model.dat")
    states, energies = SMALL.sample(20_000, 2.0, 0)
    pd.DataFrame({"state": states, "energy": energies}).to_csv("samples.csv", index=False)
    outcome = CliRunner().invoke(main, [*command.split(), "--json"])
    assert outcome.exit_code == 0, outcome.output
    Path("printed.json").write_text(outcome.stdout)
    provenance = ec.read_result("printed.json").provenance
    ((_, name, checksum),) = provenance.inputs
    assert checksum == f"sha256:{hashlib.sha256(Path(name).read_bytes()).hexdigest()}"
    assert (provenance.version, provenance.settings["temperature"]) == (ec.__version__, 2)


def test_a_constrained_result_normalises_its_own_sequences():
    sequences = [f"{a}A{b}UACGU" for a in "ACGU" for b in "AC"] + ["ACGUACGU"]
    result = write_and_read(create_result("replaced"))
    table = ec.log_probabilities(SMALL.model, sequences, result)
    log_z = ec.EnumeratedPotts(ec.constrain_model(SMALL.model, "2=A")).log_z(1.0)
    expected = -SMALL.model.energies(SMALL.model.as_states(sequences[:-1])) - log_z
    assert table.log_probability[:-1].to_numpy() == pytest.approx(expected, abs=4 * result.log_z_error)
    assert table.log_probability.iloc[-1] == -math.inf


def test_a_command_names_its_option_for_the_parameter_at_fault(tmp_path):
    ec.write_model(SMALL.model, path := tmp_path / "model.dat")
    outcome = CliRunner().invoke(main, ["analyze", "sites", "-p", str(path), "-o", str(tmp_path), "--fix", "99=A"])
    assert (outcome.exit_code, "--fix" in outcome.stderr) == (2, True)


def test_anything_else_is_refused_by_name(tmp_path):
    with pytest.raises(ec.InputError, match="not PottsModel") as raised:
        ec.write_result(SMALL.model, tmp_path)
    assert raised.value.parameter == "result"
