"""From an alignment as users bring it to an interval, on distributions whose entropy has a closed form."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, estimate_family_bound, estimate_family_entropy, fit_model, generate_family
from entropy_core.families.bound import LearningPoint, extrapolate_curve
from entropy_core.families.filtering import filter_alignment
from entropy_core.families.regression import SiteRegression
from entropy_core.families.rows import WeightedRows
from entropy_core.families.settings import FitSettings
from entropy_core.families.unknown_letters import iterate_letter_filling
from entropy_core.families.weighting import choose_identity_threshold, compute_distance_distribution
from entropy_core.io.alignments.detection import parse_alignment
from entropy_core.progress import compute_result

MOTIF_FREQUENCIES = np.array([0.85, 0.05, 0.05, 0.05])
MOTIF_ENTROPY = -8 * MOTIF_FREQUENCIES @ np.log(MOTIF_FREQUENCIES)
UNIFORM_ENTROPY = 24 * np.log(4)


def draw_rows(row_count, length, frequencies=None, seed=0):
    letters = np.random.default_rng(seed).choice(list("ACGU"), (row_count, length), p=frequencies)
    return ["".join(row) for row in letters]


def format_rows(rows):
    return "".join(f">row{index}\n{row}\n" for index, row in enumerate(rows))


def assert_tight_interval(bound, entropy):
    """The interval is at 95%, so the test adds two more standard errors."""
    lower, upper = bound.family_entropy_interval
    assert lower - 2 * bound.cross_entropy_error < entropy < upper + 2 * bound.cross_entropy_error
    assert upper < 1.02 * entropy + 0.3


def test_rows_that_are_alike_by_chance_count_once():
    fit = fit_model(draw_rows(3000, 8, MOTIF_FREQUENCIES))
    result = estimate_family_entropy(fit)
    assert_tight_interval(fit.bound, MOTIF_ENTROPY)
    assert abs(result.entropy - MOTIF_ENTROPY) < 4 * result.entropy_error < 1
    report = result.summary()
    assert report.startswith("The family's entropy is between") and "every row counts once" in report
    assert "too small" not in report and report.lower().count("independent sites") == 1


def test_reweighting_rows_that_are_alike_by_chance_is_obeyed():
    bound = estimate_family_bound(draw_rows(3000, 8, MOTIF_FREQUENCIES), clustering_seqid=0.9)
    assert bound.cross_entropy > MOTIF_ENTROPY + 2 and bound.weighting.identity_threshold == 0.9


@pytest.mark.parametrize("source_count", [1, 5])
def test_near_copies_are_reweighted(source_count):
    rows = draw_rows(1500, 24)
    sources = (rows[index % source_count] for index in range(1500))
    copies = [row[: index % 24] + "ACGU"[index // 24 % 4] + row[index % 24 + 1 :] for index, row in enumerate(sources)]
    bound = estimate_family_bound(rows + copies)
    assert_tight_interval(bound, UNIFORM_ENTROPY)
    assert bound.effective_sequence_count == pytest.approx(1500, abs=5)


def test_a_dominant_tight_subfamily_is_refused_although_only_its_duplicates_would_be_dropped():
    frequencies, counts = np.array([0.965, 0.015, 0.01, 0.01]), (1600, 200, 200)
    rows = [row for shift in range(3) for row in draw_rows(counts[shift], 30, np.roll(frequencies, shift), shift)]
    assert choose_identity_threshold(parse_alignment(rows).states, 5) > 0.85
    with pytest.raises(InputError, match="weighting decides"):
        estimate_family_bound(rows)


def test_tight_subfamilies_get_no_answer_until_a_weighting_is_chosen():
    frequencies = np.array([0.97, 0.01, 0.01, 0.01])
    rows = [row for shift in range(3) for row in draw_rows(500, 30, np.roll(frequencies, shift), shift)]
    with pytest.raises(InputError, match="weighting decides"):
        estimate_family_bound(rows)
    entropy = np.log(3) - 30 * frequencies @ np.log(frequencies)
    assert entropy < estimate_family_bound(rows, reweighting=False).family_entropy_interval[1] < entropy + 1.5


@pytest.mark.parametrize("layout", ["headers", "stockholm", "file", "frequencies"])
def test_counts_restore_the_distribution(tmp_path, layout):
    rows, counts = np.unique(draw_rows(3000, 8, MOTIF_FREQUENCIES), return_counts=True)
    path, weights = tmp_path / "family.txt", {"file": tmp_path / "weights.dat", "frequencies": counts / 3000}
    np.savetxt(weights["file"], counts)
    texts = {
        "headers": "".join(f">{row};size={count}\n{row}\n" for row, count in zip(rows, counts, strict=True)),
        "stockholm": "# STOCKHOLM 1.0\n"
        + "".join(f"#=GS {row} WT {count}\n{row} {row}\n" for row, count in zip(rows, counts, strict=True))
        + "//\n",
    }
    path.write_text(texts.get(layout, format_rows(rows)))
    assert_tight_interval(estimate_family_bound(path, weights=weights.get(layout)), MOTIF_ENTROPY)


def test_an_alignment_that_lost_its_counts_is_refused():
    with pytest.raises(InputError, match="duplicates seem to have been removed"):
        estimate_family_bound(sorted(set(draw_rows(3000, 8, MOTIF_FREQUENCIES))))


def test_fractional_weights_are_obeyed_and_similar_rows_are_held_out_together():
    """Each row occurs twice, so a split by rows would test on training rows. Weights of 0 remove the constant rows."""
    rows = draw_rows(1200, 24) * 2 + ["A" * 24] * 1000
    bound = estimate_family_bound(rows, weights=[0.5] * 2400 + [0] * 1000)
    assert_tight_interval(bound, UNIFORM_ENTROPY)
    assert bound.effective_sequence_count == pytest.approx(1200, abs=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "2 weights, but the alignment has 50"),
        ({"weights": [-1] * 50}, "at least 0"),
        ({"weights": [1] * 50, "reweighting": False}, "either weights or"),
        ({"clustering_seqid": 80}, "at most 1"),
    ],
)
def test_bad_weights_are_named(options, message):
    with pytest.raises(InputError, match=message):
        estimate_family_bound(draw_rows(50, 24), **options)


CLEAN_ROWS = draw_rows(120, 24)
FRAGMENTS = [*("-" * 12 + row[12:] for row in CLEAN_ROWS), *(row[:12] + "-" * 12 for row in CLEAN_ROWS * 2)]
PADDED_ROWS = [*(row[:20] + "-" * 4 for row in CLEAN_ROWS * 2), *("-" * 20 + row[20:] for row in CLEAN_ROWS)]
ARTIFACTS = {
    "all-gap column": (format_rows(row[:5] + "-" + row[5:] for row in CLEAN_ROWS), "1 of 25 columns"),
    "insert columns": (
        format_rows(
            row[:5] + "".join("-A"[(i + k) % 5 == 0] for k in range(60)) + row[5:] for i, row in enumerate(CLEAN_ROWS)
        ),
        "mostly gaps: 6-65",
    ),
    "mostly fragments": (format_rows(CLEAN_ROWS + FRAGMENTS), "360 fragments"),
    "short second chain": ("#20,4\t1,1\n" + format_rows(CLEAN_ROWS + PADDED_ROWS), "360 unpaired rows"),
    "masked row": (format_rows([*CLEAN_ROWS, "N" * 12 + "A" * 12]), "1 sequence with unknown letters"),
}


@pytest.mark.parametrize("name", ARTIFACTS)
def test_artifacts_are_left_out_and_reported_unless_they_are_kept(name):
    text, note = ARTIFACTS[name]
    alignment, expected = parse_alignment(text.splitlines()), parse_alignment(CLEAN_ROWS).states
    filtered = filter_alignment(alignment, FitSettings())
    np.testing.assert_array_equal(filtered.states, expected)
    assert [note in line for line in filtered.notes] == [True]
    for settings in (FitSettings(keep_gap_columns=True, keep_fragments=True), FitSettings(target=0.95)):
        np.testing.assert_array_equal(filter_alignment(alignment, settings).states, alignment.states)


def test_a_gap_that_behaves_like_a_letter_is_kept():
    rng = np.random.default_rng(0)
    states = np.array([rng.choice(5, 500, p=frequencies) for frequencies in rng.dirichlet(np.ones(5), 200)], np.uint8).T
    assert ((states == 0).mean(axis=0) > 0.5).any()
    alignment = replace(parse_alignment(CLEAN_ROWS), states=states)
    np.testing.assert_array_equal(filter_alignment(alignment, FitSettings()).states, states)


def test_an_unknown_letter_is_drawn_given_its_partner():
    """Site i + 6 copies site i, and the letters are uniform."""
    rng = np.random.default_rng(0)
    states = np.tile(rng.integers(4, size=(2000, 6), dtype=np.uint8), 2)
    is_unknown = rng.random(states.shape) < 0.04
    filled = compute_result(iterate_letter_filling(np.where(is_unknown, 0, states), is_unknown, 4, 60))
    assert (filled == states)[~is_unknown].all() and (filled == states)[is_unknown].mean() > 0.8


def test_the_autoregressive_model_is_normalised_at_every_penalty():
    rng, every_row = np.random.default_rng(0), np.array(list(product(range(3), repeat=5)), np.uint8)
    rows = WeightedRows.from_independent(np.sort(rng.integers(3, size=(200, 5), dtype=np.uint8)))
    is_earlier = np.arange(5)[:, None] < np.arange(5)
    conditionals = SiteRegression(rows, 3, 24, rng).predict_sites(slice(0, 5), is_earlier, every_row)
    log_p = np.take_along_axis(conditionals, every_row[None, :, :, None], axis=3).sum(axis=(2, 3))
    np.testing.assert_allclose(np.exp(log_p).sum(axis=1), 1, rtol=1e-4)
    assert np.ptp(log_p[-1]) > np.ptp(log_p[0])


def test_the_lower_end_appears_only_with_enough_rows():
    alignment, solved = generate_family(8000, 20, seed=1)
    few, many = (estimate_family_bound(alignment.states[:count], alphabet="rna") for count in (300, 8000))
    assert few.family_entropy_interval[0] is None and few.family_entropy_interval[1] > solved.entropy()
    assert few.fall_per_doubling > many.fall_per_doubling and "no lower end" in few.summary()
    assert_tight_interval(many, solved.entropy())
    sizes = np.array([point.cluster_count for point in many.learning_curve])
    assert sizes / many.cluster_count == pytest.approx([0.1125, 0.225, 0.45, 0.9], rel=0.01)


@pytest.mark.parametrize(
    ("values", "is_flat"),
    [((88.1, 85.7, 82.9, 80.3), False), ((83, 82, 81, 80), False), ((83, 81.5, 80.7, 80.3), True)],
)
def test_only_small_and_shrinking_falls_are_extrapolated(values, is_flat):
    curve = tuple(LearningPoint(1000 * 2**index, value, 0.1) for index, value in enumerate(values))
    assert (extrapolate_curve(curve, 0.02, 5.0) is not None) == is_flat


def test_a_short_time_limit_uses_fewer_rows_and_says_so():
    states = np.random.default_rng(0).integers(4, size=(50_000, 24), dtype=np.uint8)
    fit = fit_model(states, alphabet="ACGU", time_limit=0.01)
    assert not fit.converged and "Only 2,000 random rows of 50,000" in fit.summary()
    assert fit.bound.family_entropy_interval == (None, pytest.approx(UNIFORM_ENTROPY, abs=0.5))


@given(st.integers(0, 2**32), st.integers(2, 10), st.integers(10, 60))
def test_folds_keep_clusters_whole_and_are_balanced(seed, fold_count, cluster_count):
    rng = np.random.default_rng(seed)
    clusters = np.append(np.arange(cluster_count), rng.integers(cluster_count, size=40))
    rows = WeightedRows(
        rng.integers(3, size=(len(clusters), 5), dtype=np.uint8), rng.random(len(clusters)) + 0.1, clusters
    )
    folds = rows.assign_folds(3, fold_count, rng)
    np.testing.assert_array_equal(folds, folds[clusters])
    assert np.ptp(np.bincount(folds[:cluster_count], minlength=fold_count)) <= 1


def test_chance_distances_match_enumeration():
    rows = WeightedRows.from_independent(np.random.default_rng(0).integers(3, size=(7, 4), dtype=np.uint8))
    every_row = np.array(list(product(range(3), repeat=4)))
    probabilities = rows.compute_profile(3)[np.arange(4), every_row].prod(axis=1)
    distances = (every_row[:, None] != every_row).sum(axis=2)
    expected = np.bincount(distances.ravel(), np.outer(probabilities, probabilities).ravel())
    np.testing.assert_allclose(compute_distance_distribution(rows, 3), expected)


def test_the_threshold_rises_with_conservation():
    def choose_threshold(frequency):
        frequencies = [frequency, *[(1 - frequency) / 3] * 3]
        return choose_identity_threshold(
            np.random.default_rng(0).choice(4, (1000, 40), p=frequencies).astype(np.uint8), 4
        )

    assert choose_threshold(0.4) == 0.8 < choose_threshold(0.8) < 1 and choose_threshold(0.95) is None
