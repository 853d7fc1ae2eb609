"""The leading principal components of an alignment, and the model's parameters along them.

These collective modes tell subfamilies apart. They have the largest curvature, mix most slowly, and are far from
Gaussian. They are few, so Newton's method can fit their first and second moments.
"""

from typing import NamedTuple

import numpy as np

from entropy_core.families.rows import WeightedRows
from entropy_core.potts.statistics import Moments, project_rows

_MAX_COMPONENT_COUNT = 12
_ROWS_PER_COMPONENT = 40
_POWER_STEP_COUNT = 8
_UNIFORM_SCALE = 0.25**-0.25
"""That of a letter with the largest variance."""
_MIN_VARIANCE = 0.1
_NEWTON_RIDGE = 0.02


class QuadraticFeatures:
    """Standardised projections z on (Lq, k) `directions`, and their products zₖzₗ, less their means in `rows`.

    Without `has_cross_terms`, the only products are the squares.
    """

    def __init__(self, directions: np.ndarray, rows: WeightedRows, has_cross_terms: bool = True) -> None:
        projections = project_rows(rows.states, directions)
        means = np.average(projections, axis=0, weights=rows.weights)
        variances = np.average((projections - means) ** 2, axis=0, weights=rows.weights)
        deviations = np.sqrt(np.maximum(variances, _MIN_VARIANCE))
        self._directions, self._center = (directions / deviations).astype(np.float32), means / deviations
        self._pairs = (np.triu_indices if has_cross_terms else np.diag_indices)(len(means))
        features = self._expand_projections(projections / deviations)
        self._data_means = np.average(features, axis=0, weights=rows.weights)
        self.data_covariance = np.cov(features, rowvar=False, aweights=rows.weights, bias=True)

    def compute_values(self, states: np.ndarray) -> np.ndarray:
        return self._expand_projections(project_rows(states, self._directions)) - self._data_means

    def compute_newton_step(self, states: np.ndarray) -> np.ndarray:
        """Return the coefficients that move the mean features of the chains to the data's."""
        values = self.compute_values(states)
        # The second moment about the data's means bounds the step when the chains are far from the data.
        curvature = (values.T @ values / len(values) + self.data_covariance) / 2
        return -np.linalg.solve(curvature + _NEWTON_RIDGE * np.eye(len(curvature)), values.mean(axis=0))

    def convert_coefficients(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return Δh (Lq,), and two factors whose product is ΔJ for i ≠ j, that add coefficients · features to −E."""
        count = len(self._center)
        quadratic = np.zeros((count, count), np.float32)
        quadratic[self._pairs] = coefficients[count:]
        left = self._directions @ (quadratic + quadratic.T)
        fields = (
            self._directions @ coefficients[:count] - left @ self._center + (left * self._directions).sum(axis=1) / 2
        )
        return fields, left, self._directions.T

    def _expand_projections(self, projections: np.ndarray) -> np.ndarray:
        centered = projections - self._center
        return np.hstack([centered, centered[:, self._pairs[0]] * centered[:, self._pairs[1]]])


class PrincipalSubspace(NamedTuple):
    scales: np.ndarray
    """(Lq,). The components are those of the one-hot rows times these."""
    components: np.ndarray
    """(Lq, k), orthonormal."""
    variances: np.ndarray
    next_variance: float
    """The largest outside the subspace."""
    features: QuadraticFeatures


def find_principal_subspace(
    rows: WeightedRows, data: Moments, scales_letters: bool, rng: np.random.Generator
) -> PrincipalSubspace:
    frequencies = data.frequencies.ravel().astype(np.float32)
    scales = (frequencies * (1 - frequencies) + 2 / rows.effective_count**0.5) ** -0.25
    if not scales_letters:
        scales = np.full_like(scales, _UNIFORM_SCALE)
    variances, vectors = _find_leading_eigenvectors(data, scales, rng)
    count = min(_MAX_COMPONENT_COUNT, len(variances) - 1, 1 + int(rows.effective_count / _ROWS_PER_COMPONENT))
    components = np.ascontiguousarray(vectors[:, :count])
    features = QuadraticFeatures(scales[:, None] * components, rows)
    return PrincipalSubspace(scales, components, variances[:count], float(variances[count]), features)


def _find_leading_eigenvectors(data: Moments, scales: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return eigenvalues of the scaled covariance in descending order, and their vectors, by subspace iteration."""
    frequencies, scales = data.frequencies[:, :, None].astype(np.float32), scales[:, None]
    image = rng.standard_normal((len(scales), 2 * _MAX_COMPONENT_COUNT), np.float32)
    for _ in range(_POWER_STEP_COUNT):
        basis = np.linalg.qr(image)[0]
        by_site = (scales * basis).reshape(*data.frequencies.shape, -1)
        within_sites = frequencies * (by_site - (frequencies * by_site).sum(axis=1, keepdims=True))
        image = scales * (data.correlations @ (scales * basis) + within_sites.reshape(basis.shape))
    eigenvalues, rotation = np.linalg.eigh(basis.T @ image)
    return eigenvalues[::-1], basis @ rotation[:, ::-1]
