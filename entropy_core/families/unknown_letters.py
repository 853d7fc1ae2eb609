"""Letters for the unknown positions of rows, drawn given the rest of each row."""

import numpy as np

from entropy_core.families.regression import FULL_STEP_COUNT, SiteRegression, estimate_step_seconds, list_tiles
from entropy_core.families.rows import WeightedRows
from entropy_core.progress import Phase, Progress, Working
from entropy_core.threads import map_in_batches

_NEGLIGIBLE_FRACTION = 0.002
"""Of all letters. Fewer are drawn from their columns alone, since the lost correlations hardly matter."""
_PENALTY_INDEX = 3


def iterate_letter_filling(
    states: np.ndarray, is_unknown: np.ndarray, state_count: int, cpu_seconds: float
) -> Working[np.ndarray]:
    """Return `states` with a draw at each unknown position. The most probable letter would lower the entropy."""
    if not is_unknown.any():
        return states
    rng, states, length = np.random.default_rng(0), states.copy(), states.shape[1]
    for column, is_missing in zip(states.T, is_unknown.T, strict=True):
        if not is_missing.all():
            column[is_missing] = rng.choice(column[~is_missing], is_missing.sum())
    step_count = min(
        int(cpu_seconds / estimate_step_seconds(len(states), length, length, state_count)), FULL_STEP_COUNT
    )
    if is_unknown.mean() < _NEGLIGIBLE_FRACTION or not step_count:
        return states
    regression, filled = (
        SiteRegression(WeightedRows.from_independent(states), state_count, step_count, rng),
        states.copy(),
    )

    def fill_tile(sites: slice) -> None:
        rows = np.flatnonzero(is_unknown[:, sites].any(axis=1))
        is_predictor = np.arange(length)[:, None] != np.arange(sites.start, sites.stop)
        log_probabilities = regression.predict_sites(sites, is_predictor, states[rows])[_PENALTY_INDEX]
        draws = (log_probabilities + np.random.default_rng(sites.start).gumbel(size=log_probabilities.shape)).argmax(
            axis=2
        )
        filled[rows, sites] = np.where(is_unknown[rows, sites], draws, states[rows, sites])

    for _ in map_in_batches(fill_tile, list_tiles(length, state_count)):
        yield Progress(Phase.WEIGHTING)
    return filled
