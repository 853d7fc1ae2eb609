"""The correction of subfamilies' weights, from annealed chains.

Training chains rarely move between basins, so they cannot learn the basins' weights, and may leave one far too deep.
Annealed chains measure those weights. Reweighting them gives the likelihood of nearby models without new sampling
(Geyer and Thompson 1992), and it is maximised along the few directions that separate the basins.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entropy_core.families.training.data import TrainingData
from entropy_core.families.training.optimizer import clear_self_couplings
from entropy_core.families.training.subspace import QuadraticFeatures
from entropy_core.methods.anneal.survey import survey_basins
from entropy_core.potts.equilibrium import create_driver
from entropy_core.potts.model import PottsModel
from entropy_core.potts.profiles import count_site_states
from entropy_core.potts.statistics import compute_frequencies, project_rows
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.progress import Running
from entropy_core.sampling.results import Draws

_MAX_SURVEY_COUNT = 4
_MIN_GROSS_GAIN = 0.3
"""Nats of likelihood. A model within this is left alone, since a correction also weakens some true correlations."""
_MAX_RELIABLE_GAIN = 2.0
"""A larger correction extrapolates far from the surveyed model, so the corrected one is surveyed again."""
_MAX_COEFFICIENT = 10.0
"""Of a standardised feature. Where the chains do not overlap the data, the likelihood has no maximum."""
_MAX_DIRECTION_COUNT = 5
_MIN_SIGNAL_TO_NOISE = 2.5
_RIDGE = 0.02


def remove_gross_imbalance(
    model: PottsModel, data: TrainingData, time_limit: float, seed: int, device: str
) -> Running[PottsModel]:
    """Correct `model` from short surveys.

    A basin that training left far too deep would take nearly all the chains of a verification, and make it slow.
    """
    for round_seed in np.random.default_rng(seed).integers(2**63, size=_MAX_SURVEY_COUNT).tolist():
        system = data.create_system(model, device)
        driver = create_driver(system, time_limit, round_seed)
        try:
            survey = yield from survey_basins(driver, system)
        except TimeLimitError:
            break
        corrected, gain = rebalance_subfamilies(model, survey.draws, data, survey.samples)
        model = corrected if gain > _MIN_GROSS_GAIN else model
        time_limit -= driver.budget.elapsed
        if gain < _MAX_RELIABLE_GAIN or time_limit < driver.budget.elapsed:
            break
    return model


def rebalance_subfamilies(
    model: PottsModel, draws: Draws, data: TrainingData, basin_samples: Sequence[np.ndarray] = ()
) -> tuple[PottsModel, float]:
    """Correct `model` from its weighted equilibrium chains, and return it with the gain in mean log-likelihood.

    The directions are those of several `basin_samples`, and any in which the chains' frequencies remain wrong.
    If no correction is significant, `model` itself is returned.
    """
    states, weights, frequencies = draws.states[-1], draws.weights, data.training_moments.frequencies
    directions = [(compute_frequencies(rows, model.states) - frequencies).ravel() for rows in basin_samples]
    directions, features = directions if len(directions) > 1 else [], None
    for _ in range(_MAX_DIRECTION_COUNT + 1):
        if directions:
            unit_vectors = np.transpose(directions) / np.linalg.norm(directions, axis=1)
            features = QuadraticFeatures(unit_vectors, data.training_rows, has_cross_terms=False)
            coefficients, weights, gain = _maximize_likelihood(features, states, draws.weights)
        if (direction := _find_residual_direction(states, weights, frequencies)) is None:
            break
        directions.append(direction)
    if features is None or gain < len(directions) / draws.effective_sample_size:  # noise alone gains about this much
        return model, 0.0
    fields, left, right = features.convert_coefficients(coefficients)
    change = (left / 2) @ right
    change = change + change.T
    clear_self_couplings(change, model.length)
    couplings = model.couplings + change.reshape(model.couplings.shape)
    return replace(model, fields=model.fields + fields.reshape(model.fields.shape), couplings=couplings), gain


def _find_residual_direction(states: np.ndarray, weights: np.ndarray, frequencies: np.ndarray) -> np.ndarray | None:
    """Return the error of the chains' frequencies, or None if it is within their noise."""
    residual = compute_frequencies(states, frequencies.shape[1], weights) - frequencies
    noise = (frequencies * (1 - frequencies)).sum() * (weights**2).sum()
    if (residual**2).sum() < _MIN_SIGNAL_TO_NOISE * noise:
        return None
    # One step of power iteration keeps the collective mode, and removes the noise.
    loadings = weights * (project_rows(states, residual.reshape(-1, 1))[:, 0] - (residual * frequencies).sum())
    return (count_site_states(states, frequencies.shape[1], loadings) - loadings.sum() * frequencies).ravel()


def _maximize_likelihood(
    features: QuadraticFeatures, states: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the coefficients of `features`, the chains' weights under them, and the gain in log-likelihood.

    The correction must be concave. A convex one would deepen distant basins, of which these chains know nothing.
    """
    from scipy.optimize import minimize

    values, log_weights = features.compute_values(states), np.log(weights + 1e-300)

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits, penalty = log_weights + values @ coefficients, _RIDGE * coefficients
        log_total = np.logaddexp.reduce(logits)
        return log_total + penalty @ coefficients / 2, np.exp(logits - log_total) @ values + penalty

    bounds = np.repeat([(-_MAX_COEFFICIENT, _MAX_COEFFICIENT), (-_MAX_COEFFICIENT, 0)], values.shape[1] // 2, axis=0)
    optimum = minimize(compute_loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds)
    logits = log_weights + values @ optimum.x
    return optimum.x, np.exp(logits - np.logaddexp.reduce(logits)), -float(optimum.fun)
