"""The learning curve of an autoregressive model: its cross-entropy on held-out clusters, against the training size.

P(x) = Π P(xᵢ | earlier sites) is normalised by construction (Trinquier et al. 2021), so it needs no chains.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from entropy_core.families.regression import FULL_STEP_COUNT, SiteRegression, estimate_step_seconds, list_tiles
from entropy_core.families.rows import WeightedRows
from entropy_core.progress import Phase, Progress, Working
from entropy_core.threads import map_in_batches

_FOLD_COUNT = 10
_SIZE_DIVISORS = (8, 4, 2, 1)
_MIN_HELD_OUT_CLUSTER_COUNT, _MAX_HELD_OUT_CLUSTER_COUNT = 5, 20_000
_CURVE_CPU_SECONDS = 4.0
"""As many folds as fit in this time are trained at every size."""
_PREFERRED_ERROR, _FURTHER_CPU_SECONDS = 0.7, 8.0
"""While the error is larger, further folds are trained at the full size alone, within this time."""
_MAX_CPU_SECONDS = 240.0
"""A larger family gets fewer gradient steps, and so a looser bound."""


class HeldOutLosses(NamedTuple):
    rows: WeightedRows
    cluster_counts: list[int]
    """The training sizes, each twice the one before."""
    losses: list[np.ndarray]
    """For each size, each row's −ln P under the best penalty. The smaller sizes may have only the first rows."""
    profile_losses: np.ndarray
    """−ln P under independent sites, at the largest size."""
    is_fully_trained: bool


def iterate_held_out_losses(
    rows: WeightedRows, state_count: int, cpu_seconds: float, seed: int
) -> Working[HeldOutLosses]:
    """Cross-validate by clusters. The work is sized from `cpu_seconds` beforehand, so that there is always a result."""
    rng, profile, length = np.random.default_rng([seed, 3]), rows.compute_profile(state_count), rows.states.shape[1]
    conserved_first = np.argsort(-(profile * np.log(profile)).sum(axis=1), kind="stable")
    rows = rows._replace(states=np.ascontiguousarray(rows.states[:, conserved_first]))
    folds = rows.assign_folds(state_count, max(_FOLD_COUNT, rows.cluster_count // _MAX_HELD_OUT_CLUSTER_COUNT), rng)
    seconds = np.array(
        [estimate_step_seconds(len(folds) // size, length, length // 2, state_count) for size in _SIZE_DIVISORS]
    )
    step_count = int(np.clip(min(cpu_seconds, _MAX_CPU_SECONDS) / seconds.sum(), 1, FULL_STEP_COUNT))
    seconds *= step_count
    curve_fold_count, fold_count = _count_folds(rows.cluster_count, seconds, cpu_seconds)
    total_seconds, done_seconds = curve_fold_count * seconds[:-1].sum() + fold_count * seconds[-1], 0.0

    losses: list[list[np.ndarray]] = [[] for _ in _SIZE_DIVISORS]
    for fold in range(fold_count):
        clusters = rng.permutation(np.unique(rows.clusters[folds != fold]))
        cluster_counts = [-(-len(clusters) // divisor) for divisor in _SIZE_DIVISORS]
        for size in range(len(losses)) if fold < curve_fold_count else [-1]:
            training_rows = rows.select_rows(np.isin(rows.clusters, clusters[: cluster_counts[size]]))
            regression, total = SiteRegression(training_rows, state_count, step_count, rng), np.zeros(1)
            for site_count, loss in _iterate_tile_losses(regression, rows.states[folds == fold], state_count):
                total, partial_seconds = total + loss, seconds[size] * (site_count / length) ** 2
                yield Progress(Phase.BOUNDING, completed_fraction=(done_seconds + partial_seconds) / total_seconds)
            losses[size].append(total)
            done_seconds += seconds[size]
        held_out = rows.select_rows(np.argsort(folds, kind="stable")[: (folds <= fold).sum()])
        best = [_select_best_penalty(np.hstack(parts), held_out.weights) for parts in losses]
        if fold + 1 >= curve_fold_count and held_out.estimate_mean(best[-1])[1] < _PREFERRED_ERROR:
            break
    return HeldOutLosses(held_out, cluster_counts, best, np.hstack(losses[-1])[0], step_count == FULL_STEP_COUNT)


def _count_folds(cluster_count: int, seconds: np.ndarray, cpu_seconds: float) -> tuple[int, int]:
    """Return how many folds are trained at every size, whose times are `seconds`, and at most how many in all."""
    min_count = math.ceil(_FOLD_COUNT * _MIN_HELD_OUT_CLUSTER_COUNT / cluster_count)
    max_count = int(_FOLD_COUNT * min(_MAX_HELD_OUT_CLUSTER_COUNT / cluster_count, 1))
    curve_count = max(min(int(min(cpu_seconds, _CURVE_CPU_SECONDS) / seconds.sum()), max_count), min_count)
    further_count = int(np.clip(cpu_seconds - curve_count * seconds.sum(), 0, _FURTHER_CPU_SECONDS) / seconds[-1])
    return curve_count, max(min(curve_count + further_count, max_count), curve_count)


def _select_best_penalty(losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One choice among a few similar penalties biases the mean by far less than its error."""
    return losses[(losses @ weights[: losses.shape[1]]).argmin()]


def _iterate_tile_losses(
    regression: SiteRegression, states: np.ndarray, state_count: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield for each tile its last site, and the −ln P that its sites contribute, as (penalty, row)."""

    def compute_losses(sites: slice) -> tuple[int, np.ndarray]:
        is_earlier = np.arange(sites.stop)[:, None] < np.arange(sites.start, sites.stop)
        log_probabilities = regression.predict_sites(sites, is_earlier, states)
        observed = np.take_along_axis(log_probabilities, states[None, :, sites, None], axis=3)
        return sites.stop, -observed.sum(axis=(2, 3), dtype=float)

    return chain.from_iterable(map_in_batches(compute_losses, list_tiles(states.shape[1], state_count)))
