"""Fits of alignments whose distribution is known, judged by enumeration or by exact entropies."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from generators import get_return_value

from entropy_core import (
    EnumeratedPotts,
    InputError,
    draw_sequences,
    estimate_family_entropy,
    example,
    fit_model,
    generate_family,
    iterate_fit,
    log_probabilities,
)
from entropy_core.families.rows import WeightedRows
from entropy_core.families.training import verification
from entropy_core.families.training.data import prepare_data
from entropy_core.families.training.epochs import Trainer
from entropy_core.families.training.optimizer import ADAPTIVE_STEP
from entropy_core.families.training.rebalancing import rebalance_subfamilies, remove_gross_imbalance
from entropy_core.families.training.results import EpochRecord
from entropy_core.families.training.stopping import HeldOutRule
from entropy_core.families.training.verification import verify_model
from entropy_core.potts.equilibrium import anneal_weighted_chains
from entropy_core.potts.examples import subfamilies
from entropy_core.potts.statistics import compare_moments, compute_frequencies, compute_moments
from entropy_core.sampling.results import Draws


@pytest.fixture(scope="module")
def small_alignment():
    return generate_family(600, 14, seed=2).alignment


def test_entropy_from_exact_samples_is_within_two_percent():
    alignment, solved = generate_family(20_000, 36, seed=5)
    result = estimate_family_entropy(fit_model(alignment), tolerance=0.05)
    assert result.converged and not result.small_alignment_warning
    assert result.entropy == pytest.approx(solved.entropy(), rel=0.02)
    assert result.validation_cross_entropy > solved.entropy() - 3.5 * result.validation_cross_entropy_error
    assert result.validation_cross_entropy < result.profile_entropy


def test_target_pearson_and_log_z_hold_under_enumeration():
    solved = example("small")
    states = np.array(list(product(range(4), repeat=8)), np.uint8)
    data = states[solved.sample(5000)[0]]
    fit = fit_model(data, alphabet="ACGU", target=0.95, reweighting=False)
    log_z = EnumeratedPotts(fit.model).log_z()
    exact_moments = compute_moments(states, 4, np.exp(-fit.model.energies(states) - log_z))
    assert fit.converged and len(fit.chains) == 10_240 and np.isnan(fit.validation_cross_entropy)
    assert compare_moments(compute_moments(data, 4), exact_moments).pearson >= 0.95
    assert abs(fit.log_z - log_z) < 4 * fit.log_z_error


def test_independent_sites_are_not_overfitted_by_near_duplicates():
    rng = np.random.default_rng(0)
    states = rng.integers(4, size=(300, 30), dtype=np.uint8).repeat(4, axis=0)
    states[np.arange(1200), rng.integers(30, size=1200)] = rng.integers(4, size=1200)
    fit = fit_model(states, alphabet="ACGU")
    assert fit.converged and fit.effective_sequence_count == pytest.approx(300)
    assert fit.validation_cross_entropy > 30 * np.log(4) - 3.5 * fit.validation_cross_entropy_error
    assert estimate_family_entropy(fit).entropy == pytest.approx(30 * np.log(4), rel=0.02)


def test_wrong_subfamily_weights_fail_verification_and_are_corrected():
    """Chains stay in the subfamily where they start, so only their weights can show the error."""
    solved, rng = subfamilies(40, narrow_weight=0.95), np.random.default_rng(0)
    states = draw_sequences(subfamilies(40, narrow_weight=0.5).model, 1500).states
    data = prepare_data(WeightedRows.from_independent(states), solved.model.alphabet, False, rng)
    before = get_return_value(verify_model(solved.model, data, 0.9, 600, 0, "cpu"))
    assert before.equilibrium_check.passed and not before.frequency_check.passed
    corrected, _ = rebalance_subfamilies(solved.model, before.annealing.draws, data)
    after = get_return_value(verify_model(corrected, data, 0.9, 600, 1, "cpu"))
    assert ((after.chains == solved.target).mean(axis=1) > 0.6).mean() == pytest.approx(0.5, abs=0.08)


def test_a_corrected_model_is_verified_by_reweighting_unless_too_few_chains_remain(monkeypatch):
    """The corrected model's entropy and subfamilies must agree with those from new chains."""
    states, rng = draw_sequences(subfamilies(40, narrow_weight=0.5).model, 1500).states, np.random.default_rng(0)
    model, annealed_models = subfamilies(40, narrow_weight=0.7).model, []
    data = prepare_data(WeightedRows.from_independent(states), model.alphabet, False, rng)
    before = get_return_value(verify_model(model, data, 0.9, 600, 0, "cpu"))
    corrected, _ = rebalance_subfamilies(model, before.annealing.draws, data)
    expected = get_return_value(verify_model(corrected, data, 0.9, 600, 1, "cpu")).annealing

    def record_annealing(driver, system, *arguments):
        annealed_models.append(system.model)
        return anneal_weighted_chains(driver, system, *arguments)

    monkeypatch.setattr(verification, "anneal_weighted_chains", record_annealing)
    after = get_return_value(verify_model(corrected, data, 0.9, 600, 2, "cpu", before))
    assert not before.has_passed and after.has_passed and not annealed_models
    actual = after.annealing
    assert abs(actual.entropy - expected.entropy) < 4 * np.hypot(actual.entropy_error, expected.entropy_error)
    assert abs(actual.log_z - expected.log_z) < 4 * np.hypot(actual.log_z_error, expected.log_z_error)
    assert actual.subfamily_shares == pytest.approx(expected.subfamily_shares, abs=0.08)
    unrelated = model.with_parameters(fields=rng.normal(size=model.fields.shape))
    assert not get_return_value(verify_model(unrelated, data, 0.9, 600, 2, "cpu", before)).has_passed
    assert annealed_models == [unrelated]


def test_training_counts_a_basin_that_no_chain_enters_by_itself():
    """The narrow subfamily has half of the rows, so it must have about half of the monitor chains."""
    solved, rng = subfamilies(120, narrow_weight=0.5), np.random.default_rng(0)
    rows = WeightedRows.from_independent(draw_sequences(solved.model, 600).states)
    trainer = Trainer(prepare_data(rows, solved.model.alphabet, False, rng), ADAPTIVE_STEP, "model", "cpu", rng)
    state = trainer.create_initial_state()
    state = state._replace(model=solved.model, history=(state.history[0]._replace(step_count=1, learning_rate=0.0),))
    for _ in range(2):
        *_, (state, _) = trainer.iterate_epoch(state, 20, rng)
    assert ((state.monitor_chains == solved.target).mean(axis=1) > 0.6).mean() == pytest.approx(0.5, abs=0.1)


def test_surveys_correct_a_basin_that_is_far_too_deep_and_leave_a_right_model_alone():
    right, wrong = subfamilies(40, narrow_weight=0.3), subfamilies(40, narrow_weight=0.99999)
    states, rng = draw_sequences(right.model, 1500).states, np.random.default_rng(0)
    data = prepare_data(WeightedRows.from_independent(states), right.model.alphabet, False, rng)
    assert get_return_value(remove_gross_imbalance(right.model, data, 600, 0, "cpu")) is right.model
    samples = draw_sequences(get_return_value(remove_gross_imbalance(wrong.model, data, 600, 0, "cpu")), 1000).states
    assert ((samples == right.target).mean(axis=1) > 0.6).mean() == pytest.approx(0.3, abs=0.1)


def test_a_resumed_fit_equals_an_uninterrupted_one(small_alignment, tmp_path):
    checkpoint = tmp_path / "fit.npz"
    snapshots = iterate_fit(small_alignment, checkpoint=checkpoint)
    next(snapshot for snapshot in snapshots if len(snapshot.history) == 3)
    snapshots.close()
    with pytest.raises(InputError, match="seed was 0, and is 1"):
        fit_model(small_alignment, checkpoint=checkpoint, seed=1)
    resumed = list(iterate_fit(small_alignment, checkpoint=checkpoint))
    expected = fit_model(small_alignment)
    assert len(resumed[0].history) == 3
    assert resumed[-1].result.model.fingerprint == expected.model.fingerprint
    np.testing.assert_array_equal(resumed[-1].result.chains, expected.chains)


def test_an_unreachable_target_keeps_the_best_model_and_gives_no_entropy(small_alignment):
    fit = fit_model(small_alignment, target=0.9999)
    assert not fit.converged and "where 0.9999 is needed" in fit.verdict and fit.pearson > 0.9
    assert np.isnan(estimate_family_entropy(fit).entropy)


def test_a_small_alignment_is_reported(small_alignment):
    rows = ["".join(small_alignment.alphabet[state] for state in row) for row in small_alignment.states[:40]]
    result = estimate_family_entropy(fit_model(rows))
    assert result.small_alignment_warning and "too small to tell" in result.summary()


def create_history(cross_entropies, entropies):
    pairs = enumerate(zip(cross_entropies, entropies, strict=True))
    return [EpochRecord(12 * index, 0, 0.9, 90 - index, value, 1, entropy) for index, (value, entropy) in pairs]


@pytest.mark.parametrize(
    ("cross_entropies", "entropies", "is_stopped", "share"),
    [
        ((90, 84, 81), (90, 86, 83), False, 1),
        ((90, 81, 81), (90, 86, 83), True, 1),  # the held-out rows have gained nothing since half of the steps
        ((90, 84, 80, 80.2), (90, 86, 82, 78), True, 0.75),
        ((90, 84, 80.01, 80), (90, 86, 82, 78), True, 0.75),  # a near tie changes nothing
        ((90, 90.5, 91), (89, 88, 86), True, 0),  # independent sites
        ((90, 80), (75, 60), False, 0.96),  # a small alignment
    ],
)
def test_the_kept_model_has_the_entropy_of_the_lowest_cross_entropy(cross_entropies, entropies, is_stopped, share):
    rule, history = HeldOutRule(offset=1.0, min_improvement=0.02), create_history(cross_entropies, entropies)
    assert (rule.should_stop(history), rule.compute_latest_weight(history)) == (is_stopped, pytest.approx(share))


@pytest.mark.parametrize(
    ("entropy", "sufficient_cross_entropy", "long_step_count", "is_stopped"),
    [(78, 81, np.inf, True), (78, 79, np.inf, False), (82, 81, np.inf, False), (82, 81, 24, True), (85, 81, 24, False)],
)
def test_a_model_as_good_as_the_bound_stops_before_the_minimum(
    entropy, sufficient_cross_entropy, long_step_count, is_stopped
):
    rule = HeldOutRule(1.0, 0.02, sufficient_cross_entropy, long_step_count)
    assert rule.should_stop(create_history((90, 84, 80), (90, 86, entropy))) == is_stopped


def test_a_long_training_ends_early_and_says_so(small_alignment, monkeypatch):
    full = fit_model(small_alignment)
    monkeypatch.setattr("entropy_core.families.training.run._LONG_TRAINING_WORK", 1)
    monkeypatch.setattr("entropy_core.families.training.run.compute_entropy_offset", lambda bound: 2.0)
    monkeypatch.setattr(HeldOutRule, "sufficient_cross_entropy", np.inf)
    smooth = fit_model(small_alignment)
    assert smooth.history[-1].step_count < full.history[-1].step_count
    assert "smoother than the family" in smooth.summary() and "smoother" not in full.summary()


def test_a_model_with_wrong_or_missing_correlations_fails_whatever_the_noise():
    alignment, solved = generate_family(1000, 14, seed=2)
    rng = np.random.default_rng(0)
    profile = solved.model.with_parameters(
        fields=np.log(compute_frequencies(alignment.states, 5, pseudocount=1e-3)), couplings=0 * solved.model.couplings
    )
    for states, right, wrong in (
        (alignment.states, solved.model, profile),
        (rng.permuted(alignment.states, axis=0), profile, solved.model),
    ):
        data = prepare_data(WeightedRows.from_independent(states), alignment.alphabet, False, rng)
        verifications = (get_return_value(verify_model(model, data, None, 600, 0, "cpu")) for model in (right, wrong))
        assert [item.correlation_check.passed for item in verifications] == [True, False]


def test_the_error_covers_refitting_and_other_results_say_that_they_are_of_one_fit(small_alignment):
    fits = [fit_model(small_alignment, seed=seed) for seed in range(3)]
    results = [estimate_family_entropy(fit) for fit in fits]
    assert np.ptp([result.entropy for result in results]) < 3 * np.mean([result.entropy_error for result in results])
    assert results[0].error_parts["refit"] >= fits[0].validation_energy_error and "one fit" not in results[0].summary()
    cold = estimate_family_entropy(fits[0], temperature=0.6)
    assert "refit" not in cold.error_parts and "one fit, which converged" in cold.summary()


@pytest.mark.parametrize(
    ("alignment", "options", "message"),
    [
        (["ACGU", "ACG", "AC", "ACGUA"], {}, "not aligned"),
        (["ACGU"], {}, "only one sequence"),
        (["ACGU"] * 3, {}, "repeated 3 times"),
        (["A--", "C--"], {}, "only one column. A fit needs at least 2. Left out 2 of 3 columns"),
        (["ACGU", "CAGU", "GGCU"], {}, "too small"),
        (["MKL" * 300, "WYF" * 300], {}, "The limit for this alphabet is 780 sites"),
        (np.eye(3, dtype=int), {}, "needs the alphabet"),
        (np.eye(3, dtype=int) * 7, {"alphabet": "rna"}, "states from 0 to 4"),
        (["ACGU", "CAGU"], {"target": 95}, "must be below 1"),
    ],
)
def test_bad_input_is_named(alignment, options, message):
    with pytest.raises(InputError, match=message):
        fit_model(alignment, **options)


def test_a_correction_stays_bounded_if_the_chains_do_not_overlap_the_data():
    solved, rng = subfamilies(200), np.random.default_rng(0)
    states = rng.integers(solved.model.states, size=(300, 200), dtype=np.uint8)
    data = prepare_data(WeightedRows.from_independent(states), solved.model.alphabet, False, rng)
    draws = Draws(np.tile(solved.target, (1, 100, 1)), np.full(100, 0.01))
    corrected, gain = rebalance_subfamilies(solved.model, draws, data)
    assert gain > 0 and np.abs(corrected.couplings - solved.model.couplings).max() < 10


@pytest.mark.parametrize(("name", "target", "epoch_count"), [("target", 0.9, 2), ("held_out", None, 0)])
def test_a_version_1_checkpoint_resumes_unless_it_held_out_other_rows(tmp_path, name, target, epoch_count):
    checkpoint = shutil.copy(Path(__file__).parents[1] / f"stored/fit_{name}.checkpoint.v1.npz", tmp_path)
    alignment = generate_family(300, 6, 3).alignment
    snapshots = list(iterate_fit(alignment, target=target, reweighting=False, checkpoint=checkpoint))
    assert len(snapshots[0].history) == epoch_count and snapshots[-1].result.converged


def test_the_verification_supplies_the_entropy_where_refitting_dominates_the_error():
    fit = fit_model(generate_family(60, 40, seed=1).alignment)
    reused, independent = estimate_family_entropy(fit), estimate_family_entropy(fit, tolerance=0.1)
    assert fit.validation_energy_error > 1 and reused.log_z == fit.log_z != independent.log_z
    assert abs(reused.entropy - independent.entropy) < 4 * np.hypot(fit.verification.entropy_error, 0.1)
    assert log_probabilities(fit.model, fit.alignment[:1], reused)["log_probability"].notna().all()
