"""The learning curve of an autoregressive model: its cross-entropy on held-out clusters, against the training size.

P(x) = Π P(xᵢ | earlier sites) is normalised by construction (Trinquier et al. 2021), so it needs no chains.
"""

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
_PREFERRED_ERROR = 0.7
_PRECISE_CPU_SECONDS, _IMPRECISE_CPU_SECONDS = 5.0, 25.0
"""More folds are evaluated within the first time, and within the second while the error is above the preferred one."""
_MAX_CPU_SECONDS = 240.0
"""A larger family gets fewer gradient steps, and so a looser bound."""


class HeldOutLosses(NamedTuple):
    rows: WeightedRows
    cluster_counts: list[int]
    """The training sizes, each twice the one before."""
    losses: np.ndarray
    """(size, row): −ln P under the best penalty for that size."""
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
    fold_count = max(_FOLD_COUNT, rows.cluster_count // _MAX_HELD_OUT_CLUSTER_COUNT)
    folds = rows.assign_folds(state_count, fold_count, rng)
    seconds = [estimate_step_seconds(len(folds) // size, length, length // 2, state_count) for size in _SIZE_DIVISORS]
    step_count = int(np.clip(min(cpu_seconds, _MAX_CPU_SECONDS) / sum(seconds), 1, FULL_STEP_COUNT))
    fold_seconds, budget = step_count * sum(seconds), min(cpu_seconds, _IMPRECISE_CPU_SECONDS)

    losses: list[list[np.ndarray]] = []
    for fold in range(fold_count):
        clusters = rng.permutation(np.unique(rows.clusters[folds != fold]))
        cluster_counts = [-(-len(clusters) // divisor) for divisor in _SIZE_DIVISORS]
        total_seconds = max(min(budget, fold_count * fold_seconds), (fold + 1) * fold_seconds)
        losses.append([np.zeros(1)] * len(cluster_counts))
        for index, count in enumerate(cluster_counts):
            training_rows = rows.select_rows(np.isin(rows.clusters, clusters[:count]))
            regression = SiteRegression(training_rows, state_count, step_count, rng)
            for site_count, loss in _iterate_tile_losses(regression, rows.states[folds == fold], state_count):
                losses[fold][index] = losses[fold][index] + loss
                done = fold * sum(seconds) + sum(seconds[:index]) + seconds[index] * (site_count / length) ** 2
                yield Progress(Phase.BOUNDING, completed_fraction=min(step_count * done / total_seconds, 1.0))
        held_out = rows.select_rows(np.argsort(folds, kind="stable")[: (folds <= fold).sum()])
        by_penalty = np.concatenate(losses, axis=2)
        # One choice among a few similar penalties biases the mean by far less than its error.
        best = by_penalty[np.arange(len(by_penalty)), (by_penalty @ held_out.weights).argmin(axis=1)]
        is_precise = held_out.estimate_mean(best[-1])[1] < _PREFERRED_ERROR
        budget = min(cpu_seconds, _PRECISE_CPU_SECONDS if is_precise else _IMPRECISE_CPU_SECONDS)
        is_spent = (fold + 2) * fold_seconds > budget or held_out.cluster_count >= _MAX_HELD_OUT_CLUSTER_COUNT
        if is_spent and held_out.cluster_count >= _MIN_HELD_OUT_CLUSTER_COUNT:
            break
    return HeldOutLosses(held_out, cluster_counts, best, by_penalty[-1, 0], step_count == FULL_STEP_COUNT)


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
