"""An alignment prepared for training: split by clusters, and reduced to its moments."""

from typing import NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.families.rows import WeightedRows
from entropy_core.families.settings import FRESH_CHAIN_COUNT, TRAINING_SAMPLER
from entropy_core.formatting import Message
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.model import PottsModel
from entropy_core.potts.statistics import Moments, compute_moments, estimate_noise_fraction

MAX_LETTERS = 16_384
"""Sites × states: 780 protein sites or 3,276 RNA sites."""
_MATRIX_COUNT = 11
"""Arrays of (sites × states)² float32 that a fit holds at its peak."""
_FOLD_COUNT_RANGE = (5, 10)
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
        return PottsChains(
            model, None, 1.0, TRAINING_SAMPLER, {"alignment": self.rows.states}, device, allows_rounding=True
        )

    def compute_chain_noise_ratio(self, pearson: float) -> float:
        """Return the noise of the fresh chains, as a fraction of the residual variance that `pearson` allows."""
        chain_noise_fraction = self.noise_fraction * self.rows.effective_count / FRESH_CHAIN_COUNT
        return chain_noise_fraction / (1 - max(pearson, 0) ** 2)


def require_trainable(length: int, state_count: int) -> None:
    """Refuse, before any long computation, a model that is too large to fit."""
    if (letter_count := length * state_count) > MAX_LETTERS:
        message = Message(
            "Fitting {length:,} sites of {state_count} states would need about {size:,.0f} GiB of memory. The limit "
            "for this alphabet is {limit:,} sites. To bound the entropy without a fit, use {@estimate_family_bound}.",
            length=length,
            state_count=state_count,
            size=_MATRIX_COUNT * 4 * letter_count**2 / 2**30,
            limit=MAX_LETTERS // state_count,
        )
        raise InputError(message, "alignment")


def prepare_data(rows: WeightedRows, alphabet: str, holds_out: bool, rng: np.random.Generator) -> TrainingData:
    moments = compute_data_moments(rows, len(alphabet))
    noise_fraction = estimate_noise_fraction(rows.states, moments, rows.effective_count, rows.weights)
    if not holds_out:
        return TrainingData(alphabet, rows, moments, noise_fraction, rows, moments, None)
    is_held_out = _select_held_out_rows(rows, len(alphabet), rng)
    training_rows = rows.select_rows(~is_held_out)
    training_moments = compute_data_moments(training_rows, len(alphabet))
    held_out_rows = rows.select_rows(is_held_out)
    return TrainingData(alphabet, rows, moments, noise_fraction, training_rows, training_moments, held_out_rows)


def compute_data_moments(rows: WeightedRows, state_count: int) -> Moments:
    """Return the moments with adabmDCA's pseudocount, 1/M_eff."""
    return compute_moments(rows.states, state_count, rows.weights, min(1 / rows.effective_count, 0.5))


def _select_held_out_rows(rows: WeightedRows, state_count: int, rng: np.random.Generator) -> np.ndarray:
    fold_count = np.clip(rows.cluster_count // _PREFERRED_HELD_OUT_CLUSTER_COUNT, *_FOLD_COUNT_RANGE)
    return rows.assign_folds(state_count, int(fold_count), rng) == 0
