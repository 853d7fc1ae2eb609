"""The letter order of a model whose file has integer states, inferred from sequences of its family."""

from dataclasses import replace

import numpy as np

from entropy_core.potts.letters import recode_states
from entropy_core.potts.model import PottsModel

_MIN_EVIDENCE = 10.0
"""Nats of pseudo-log-likelihood by which an order must exceed each alternative."""
_MAX_ROWS = 200
_MAX_COUPLING_READS = 5 * 10**8
_MIN_LOG_PROBABILITY = -15.0
_CLUSTER_IDENTITY = 0.8


def infer_letter_order(model: PottsModel, states: np.ndarray) -> PottsModel:
    """Return `model` with the candidate alphabet that fits `states`, which are encoded in `model.alphabet`.

    The parameters are unchanged. The order counts as decided only if it fits better than every other candidate, than
    uniform letters (else the sequences may be unrelated), and than itself with two letters exchanged (else the true
    order may be unknown). Otherwise the result keeps its candidates, and has the first that is not excluded.
    """
    candidates = model.metadata.candidate_alphabets
    if not candidates or not len(states):
        return model
    row_count = min(len(states), _MAX_ROWS, max(_MAX_COUPLING_READS // (model.fields.size * model.length), 10))
    rows = states[np.linspace(0, len(states) - 1, row_count).astype(int)]
    # Near duplicates, such as the variants of one protein, are one piece of evidence.
    weights = 1 / np.array([((rows == row).mean(axis=1) >= _CLUSTER_IDENTITY).sum() for row in rows])
    scores = [_score_states(model, recode_states(rows, model.alphabet, order), weights) for order in candidates]
    totals = np.array([score.trace() for score in scores])
    plausible_indices = np.flatnonzero(totals > totals.max() - _MIN_EVIDENCE)
    alphabet, score = candidates[plausible_indices[0]], scores[plausible_indices[0]]
    gains = score - score.diagonal()[:, None]
    if len(plausible_indices) == 1 and score.trace() > _MIN_EVIDENCE > (gains + gains.T).max():
        note = f"The model file stores no letter order. The sequences match {alphabet}, which was used."
        metadata = replace(
            model.metadata, candidate_alphabets=(), is_order_assumed=False, notes=(*model.metadata.notes, note)
        )
        return replace(model, alphabet=alphabet, metadata=metadata)
    return replace(model, alphabet=alphabet) if model.metadata.is_order_assumed else model


def _score_states(model: PottsModel, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return [a, b]: the sum of ln(q·P(xᵢ = b | other sites)) over the sites at which `rows` have state a."""
    sites, score = np.arange(model.length), np.zeros((model.states, model.states))
    for row, weight in zip(rows, weights, strict=True):
        logits = model.fields + model.couplings[sites, row].sum(axis=0)
        log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        np.add.at(score, row, weight * (np.maximum(log_p, _MIN_LOG_PROBABILITY) + np.log(model.states)))
    return score
