"""Multinomial regression of some sites on others, by Adam, along a path of decreasing penalties.

The penalty on a pair of sites is a concave function of the norm of its coefficients, so it removes weak pairs, like a
group lasso, and hardly shrinks strong ones. At strength 1 it balances the gradient that sampling noise alone gives.
"""

import numpy as np
from numba import njit

from entropy_core.families.rows import WeightedRows

PENALTY_STRENGTHS = (1.5, 1.1, 0.9, 0.75, 0.6)
FULL_STEP_COUNT = 24
"""For each penalty."""
_BATCHES_PER_EPOCH = 12
_MAX_BATCH_SIZE = 2048
_TILE_WIDTH = 128
"""Letters that are predicted together, so that the inner loops are whole vectors."""
_LEARNING_RATE = 0.15
_FINAL_RATE_FRACTION = 0.2
_MOMENTUM = 0.75
_SQUARE_DECAY = 0.02
_DAMPING_ROW_COUNT = 3.0
"""A letter that occurs in fewer rows learns more slowly than the others."""
_SMOOTHING_NORM = 0.05
_CONCAVITY = 1.5
_SECONDS_PER_UPDATE, _SECONDS_PER_TERM, _SECONDS_PER_PREDICTION, _SECONDS_PER_CALL = 2.5e-9, 3e-10, 5e-9, 1e-4
"""On one typical core. They only size the work, which must not depend on the machine."""


def list_tiles(length: int, state_count: int) -> list[slice]:
    """Split the sites into the ranges that one call predicts."""
    site_count = _TILE_WIDTH // state_count
    return [slice(start, min(start + site_count, length)) for start in range(0, length, site_count)]


def estimate_step_seconds(row_count: int, length: int, predictor_count: int, state_count: int) -> float:
    """Return the nominal CPU time of one step at every penalty, for `length` sites with this many predictors each."""
    batch_size = _get_batch_size(row_count)
    predictor_seconds = state_count * _SECONDS_PER_UPDATE + batch_size * _SECONDS_PER_TERM
    letter_seconds = predictor_count * predictor_seconds + batch_size * _SECONDS_PER_PREDICTION
    return (
        len(PENALTY_STRENGTHS)
        * len(list_tiles(length, state_count))
        * (_TILE_WIDTH * letter_seconds + _SECONDS_PER_CALL)
    )


def _get_batch_size(row_count: int) -> int:
    return min(-(-row_count // _BATCHES_PER_EPOCH), _MAX_BATCH_SIZE)


class SiteRegression:
    """Training rows, on which `predict_sites` fits one tile at a time. Calls may run in parallel."""

    def __init__(self, rows: WeightedRows, state_count: int, step_count: int, rng: np.random.Generator) -> None:
        self._states, self._weights = rows.states, (rows.weights / rows.weights.mean()).astype(np.float32)
        self._sample_size, self._frequencies = rows.effective_count, rows.compute_profile(state_count)
        shape = len(PENALTY_STRENGTHS), step_count, _get_batch_size(len(rows.states))
        epochs = [rng.permutation(len(rows.states)) for _ in range(np.prod(shape) // len(rows.states) + 1)]
        self._batches = np.concatenate(epochs)[: np.prod(shape)].reshape(shape)

    def predict_sites(self, sites: slice, is_predictor: np.ndarray, test_states: np.ndarray) -> np.ndarray:
        """Return ln P as (penalty, test row, site, state). Penalty 0 is infinite, and gives independent sites.

        `is_predictor[j, i]` tells whether site j, of the first len(is_predictor), predicts the tile's site i.
        """
        inputs, outputs = self._frequencies[: len(is_predictor)], self._frequencies[sites]
        variances = np.outer(1 - (inputs**2).sum(axis=1), 1 - (outputs**2).sum(axis=1))
        noise = np.sqrt(variances / self._sample_size).astype(np.float32)
        # The last row of each of the four planes belongs to the intercepts.
        parameters = np.zeros((4, inputs.size + 1, _TILE_WIDTH), np.float32)
        parameters[0, -1, : outputs.size] = np.log(outputs.ravel())
        mask = np.zeros((len(inputs), _TILE_WIDTH), np.float32)
        mask[:, : outputs.size] = is_predictor.repeat(outputs.shape[1], axis=1)
        logits = np.empty((len(PENALTY_STRENGTHS) + 1, len(test_states), _TILE_WIDTH), np.float32)
        logits[0] = parameters[0, -1]
        centering = inputs.astype(np.float32), inputs.argmax(axis=1)
        damping, test_columns = _DAMPING_ROW_COUNT / self._sample_size, test_states[:, : len(inputs)].T.copy()
        residuals = np.empty((self._batches.shape[2], _TILE_WIDTH), np.float32)
        for index, (strength, batches) in enumerate(zip(PENALTY_STRENGTHS, self._batches, strict=True)):
            parameters[3], count = 0, len(batches)
            for step, batch in enumerate(batches):
                columns = self._states[batch, : max(len(inputs), sites.stop)].T.copy()
                _compute_logits(columns, *centering, parameters[0], residuals)
                _convert_to_residuals(residuals, columns[sites], self._weights[batch], outputs.shape[1])
                rate = _LEARNING_RATE * (1 - (1 - _FINAL_RATE_FRACTION) * step / count)
                decay = max(1 / (index * count + step + 1), _SQUARE_DECAY)
                rates = np.array([rate, decay, damping, 2 * (step + 1) / (count * (count + 1))], np.float32)
                _apply_step(columns, *centering, residuals, mask, strength * noise, rates, parameters)
            _compute_logits(test_columns, *centering, parameters[3], logits[index + 1])
        logits = logits[:, :, : outputs.size].reshape(*logits.shape[:2], *outputs.shape)
        logits = logits - logits.max(axis=3, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=3, keepdims=True))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_logits(
    columns: np.ndarray, frequencies: np.ndarray, consensus: np.ndarray, coefficients: np.ndarray, logits: np.ndarray
) -> None:
    """Inputs are centred. A row sums only the sites that differ from the consensus, and the rest is a common offset."""
    site_count, state_count = frequencies.shape
    offset, differences = np.empty(_TILE_WIDTH, np.float32), np.empty((state_count, _TILE_WIDTH), np.float32)
    for k in range(_TILE_WIDTH):
        offset[k] = coefficients[-1, k]
    logits.fill(0)
    for j in range(site_count):
        reference = coefficients[j * state_count + consensus[j]]
        for b in range(state_count):
            source, frequency = coefficients[j * state_count + b], frequencies[j, b]
            for k in range(_TILE_WIDTH):
                differences[b, k] = source[k] - reference[k]
                offset[k] -= frequency * differences[b, k]
        for row in range(len(logits)):
            letter = columns[j, row]
            if letter != consensus[j]:
                for k in range(logits.shape[1]):
                    logits[row, k] += differences[letter, k]
    for row in range(len(logits)):
        for k in range(_TILE_WIDTH):
            logits[row, k] += offset[k]


def _convert_to_residuals(logits: np.ndarray, observed: np.ndarray, weights: np.ndarray, state_count: int) -> None:
    """Replace `logits` by the gradient of the batch's mean loss with respect to them."""
    # Centred logits stay far within the range of float32, so no maximum is subtracted.
    np.exp(np.clip(logits, -60, 60, out=logits), out=logits)
    _normalize_residuals(logits, observed, weights / len(weights), state_count)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _normalize_residuals(values: np.ndarray, observed: np.ndarray, weights: np.ndarray, state_count: int) -> None:
    for row in range(len(values)):
        for i in range(len(observed)):
            site_values, total = values[row, i * state_count : (i + 1) * state_count], np.float32(0)
            for a in range(state_count):
                total += site_values[a]
            for a in range(state_count):
                site_values[a] *= weights[row] / total
            site_values[observed[i, row]] -= weights[row]
        values[row, len(observed) * state_count :] = 0


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _apply_step(
    columns: np.ndarray,
    frequencies: np.ndarray,
    consensus: np.ndarray,
    residuals: np.ndarray,
    mask: np.ndarray,
    penalties: np.ndarray,
    rates: np.ndarray,
    parameters: np.ndarray,
) -> None:
    site_count, state_count = frequencies.shape
    gradient = np.empty((state_count, _TILE_WIDTH), np.float32)
    total, ridge = np.zeros(_TILE_WIDTH, np.float32), np.zeros(_TILE_WIDTH, np.float32)
    for row in range(len(residuals)):
        for k in range(_TILE_WIDTH):
            total[k] += residuals[row, k]
    _update_letter(parameters, site_count * state_count, total, ridge, rates)
    for j in range(site_count):
        gradient.fill(0)
        ridge.fill(0)
        for row in range(len(residuals)):
            letter = columns[j, row]
            if letter != consensus[j]:
                for k in range(residuals.shape[1]):
                    gradient[letter, k] += residuals[row, k]
        remainder = gradient[consensus[j]]
        for b in range(state_count):
            values, coefficients, frequency = gradient[b], parameters[0, j * state_count + b], frequencies[j, b]
            for k in range(_TILE_WIDTH):
                ridge[k] += coefficients[k] * coefficients[k]
            if b != consensus[j]:  # the centred gradients of a site sum to 0
                for k in range(_TILE_WIDTH):
                    values[k] = (values[k] - frequency * total[k]) * mask[j, k]
                    remainder[k] -= values[k]
        for i in range(penalties.shape[1]):  # the ridge penalty that has the same gradient
            block = ridge[i * state_count : (i + 1) * state_count]
            square = block.sum()
            concavity = 1 + _CONCAVITY * np.sqrt(square / state_count)
            block.fill(penalties[j, i] / np.sqrt(square + _SMOOTHING_NORM**2) / concavity)
        for b in range(state_count):
            _update_letter(parameters, j * state_count + b, gradient[b], ridge, rates)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _update_letter(
    parameters: np.ndarray, letter: int, gradient: np.ndarray, ridge: np.ndarray, rates: np.ndarray
) -> None:
    """Take Adam's step, with the ridge term implicit, and add the coefficients to their weighted average."""
    coefficients, momenta = parameters[0, letter], parameters[1, letter]
    squares, averages = parameters[2, letter], parameters[3, letter]
    rate, decay, damping, share = rates[0], rates[1], rates[2], rates[3]
    for k in range(len(gradient)):
        momenta[k] += np.float32(1 - _MOMENTUM) * (gradient[k] - momenta[k])
        squares[k] += decay * (gradient[k] * gradient[k] - squares[k])
    for k in range(len(gradient)):
        curvature = np.sqrt(squares[k]) + damping + rate * ridge[k]
        coefficients[k] -= rate * (momenta[k] + ridge[k] * coefficients[k]) / curvature
        averages[k] += share * coefficients[k]
