"""An alignment prepared for training: validated, split by clusters, and reduced to its moments."""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.families.neighbors import WeightedRows
from entropy_core.families.training.settings import FRESH_CHAIN_COUNT, TRAINING_SAMPLER
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.model import PottsModel
from entropy_core.potts.statistics import Moments, compute_moments, estimate_noise_fraction

MAX_ROWS = 1_000_000
MAX_LETTERS = 16_384
"""Sites × states: 780 protein sites or 3,276 RNA sites."""
MIN_CLUSTER_COUNT = 10
_MATRIX_COUNT = 11
"""Arrays of (sites × states)² float32 that a fit holds at its peak."""
_HELD_OUT_FRACTION_RANGE = (0.1, 0.2)
_PREFERRED_HELD_OUT_CLUSTER_COUNT = 200


class TrainingData(NamedTuple):
    alphabet: str
    rows: WeightedRows
    moments: Moments
    """Of all rows. Fresh chains are judged against these."""
    noise_fraction: float
    """The part of the squared correlations in `moments` that is sampling noise."""
    training_rows: WeightedRows
    training_moments: Moments
    held_out_rows: WeightedRows | None

    def create_system(self, model: PottsModel, device: str) -> PottsChains:
        """Return `model` as a system whose search for basins starts from the rows."""
        return PottsChains(model, sampler=TRAINING_SAMPLER, known_states={"alignment": self.rows.states}, device=device)

    def compute_chain_noise_ratio(self, pearson: float) -> float:
        """Return the noise of the fresh chains, as a fraction of the residual variance that `pearson` allows."""
        chain_noise_fraction = self.noise_fraction * self.rows.effective_count / FRESH_CHAIN_COUNT
        return chain_noise_fraction / (1 - max(pearson, 0) ** 2)


def require_trainable(states: np.ndarray, alphabet: str) -> None:
    """Refuse, before any long computation, an alignment that is too large or has nothing to fit."""
    row_count, length = states.shape
    if (letter_count := length * len(alphabet)) > MAX_LETTERS:
        raise InputError(
            f"Fitting {length:,} sites of {len(alphabet)} states would need about "
            f"{_MATRIX_COUNT * 4 * letter_count**2 / 2**30:,.0f} GiB of memory. "
            f"The limit for this alphabet is {MAX_LETTERS // len(alphabet):,} sites."
        )
    if row_count > MAX_ROWS:
        raise InputError(f"The alignment has {row_count:,} sequences, and the limit is {MAX_ROWS:,}.")
    is_constant = (states == states[0]).all(axis=0)
    if is_constant.all():
        copies = f", repeated {row_count:,} times" if row_count > 1 else ""
        raise InputError(f"The alignment has only one sequence{copies}. A fit needs a family of different sequences.")
    if length < 2:
        raise InputError("The alignment has only one column. A fit needs at least 2.")
    is_gap = np.array([letter in "-." for letter in alphabet])
    if columns := (np.flatnonzero(is_constant & is_gap[states[0]]) + 1).tolist():
        listed = ", ".join(map(str, columns[:20])) + (f" and {len(columns) - 20} more" if len(columns) > 20 else "")
        subject = f"Columns {listed} hold" if len(columns) > 1 else f"Column {listed} holds"
        raise InputError(f"{subject} only gaps (counting from 1). Remove all-gap columns from the alignment.")


def prepare_data(rows: WeightedRows, alphabet: str, holds_out: bool, rng: np.random.Generator) -> TrainingData:
    moments = compute_data_moments(rows, len(alphabet))
    noise_fraction = estimate_noise_fraction(rows.states, moments, rows.effective_count, rows.weights)
    if not holds_out:
        return TrainingData(alphabet, rows, moments, noise_fraction, rows, moments, None)
    is_held_out = _select_held_out_rows(rows, rng)
    training_rows = rows.select_rows(~is_held_out)
    training_moments = compute_data_moments(training_rows, len(alphabet))
    held_out_rows = rows.select_rows(is_held_out)
    return TrainingData(alphabet, rows, moments, noise_fraction, training_rows, training_moments, held_out_rows)


def compute_data_moments(rows: WeightedRows, state_count: int) -> Moments:
    """Return the moments with adabmDCA's pseudocount, 1/M_eff."""
    return compute_moments(rows.states, state_count, rows.weights, min(1 / rows.effective_count, 0.5))


def _select_held_out_rows(rows: WeightedRows, rng: np.random.Generator) -> np.ndarray:
    cluster_count = int(rows.clusters.max()) + 1
    if cluster_count < MIN_CLUSTER_COUNT:
        raise InputError(
            f"The alignment is too small: its {len(rows.states):,} distinct sequences form {cluster_count} "
            f"cluster{'s' * (cluster_count > 1)} at 80% identity, and at least {MIN_CLUSTER_COUNT} are needed to "
            "hold some out and detect overfitting."
        )
    fraction = np.clip(_PREFERRED_HELD_OUT_CLUSTER_COUNT / cluster_count, *_HELD_OUT_FRACTION_RANGE)
    return (rng.permutation(cluster_count) < math.ceil(fraction * cluster_count))[rows.clusters]
