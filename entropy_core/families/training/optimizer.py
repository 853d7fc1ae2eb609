"""The gradient step of Boltzmann learning: centred, and preconditioned so that it needs no learning rate from the user.

With G the difference between the data's and the chains' second moments about the data's frequencies, ΔJ = η P G P.
P scales each letter by its variance, and damps the leading principal components of the alignment. They would otherwise
limit η, and take a Newton step of their own. Each pair of sites also has a gain that grows with its couplings. Real
couplings then converge before noise is fitted, which raises the best held-out likelihood.
"""

from typing import NamedTuple

import numpy as np

from entropy_core.families.training.subspace import PrincipalSubspace
from entropy_core.potts.statistics import Moments
from entropy_core.threads import map_in_threads

_NEWTON_RATE = 0.15
_COUPLING_RATE = 0.2
_FIELD_RATE = 0.15
_INITIAL_CURVATURE = 2.5
_WARM_UP_STEP_COUNT = 12
"""The rate of the undamped directions grows linearly at first, so that the principal components are learned earlier."""
_GAIN_INTERVAL = 4
_ENTRIES_PER_TASK = 150_000


class StepRule(NamedTuple):
    """The order in which the optimizer learns the couplings, which decides what an early stop leaves out."""

    scales_letters: bool
    gain_range: tuple[float, float]
    min_curvature: float
    """Bounds the step for an alignment with weak correlations, where the noise of the chains is the limit."""


ADAPTIVE_STEP = StepRule(True, (0.1, 4.0), 0.7)
PLAIN_STEP = StepRule(False, (1.0, 1.0), 0.4)
"""For a target that needs most of the noise fitted. Rare letters hardly affect the correlation, and learning them for
so long would memorise rows as separate basins."""


def clear_self_couplings(couplings: np.ndarray, length: int) -> None:
    sites, state_count = np.arange(length), len(couplings) // length
    couplings.reshape(length, state_count, length, state_count)[sites, :, sites] = 0


class Optimizer:
    """Updates `fields` (L, q) and `couplings` (Lq, Lq) in place."""

    def __init__(
        self,
        data: Moments,
        subspace: PrincipalSubspace,
        rule: StepRule,
        fields: np.ndarray,
        couplings: np.ndarray,
        rate: float,
    ) -> None:
        self.fields, self.couplings = fields, couplings
        self._data, self._subspace, self._rate = data, subspace, rate
        self._frequencies = data.frequencies.ravel().astype(np.float32)
        self._rule, self._step_count = rule, 0
        length, state_count = fields.shape
        site_count = max(_ENTRIES_PER_TASK // (state_count * fields.size), 1)
        self._tasks = [
            (slice(start, start + site_count), slice(start * state_count, (start + site_count) * state_count))
            for start in range(0, length, site_count)
        ]
        self._column_scales = np.empty((length, 1, fields.size), np.float32)

    def apply_step(self, states: np.ndarray, chains: Moments, step_index: int) -> None:
        """Move the moments of `states` toward the data's. `chains.correlations` is overwritten."""
        if self._step_count % _GAIN_INTERVAL == 0:
            self._update_gains()
        self._step_count += 1
        subspace = self._subspace
        scales, components = subspace.scales, subspace.components
        warm_up_curvature = _INITIAL_CURVATURE / (1 + step_index / _WARM_UP_STEP_COUNT) ** 0.5
        curvature = max(subspace.next_variance, warm_up_curvature, self._rule.min_curvature)
        dampings = 1 - curvature / np.maximum(subspace.variances, curvature)
        coefficients = self._rate * _NEWTON_RATE * subspace.features.compute_newton_step(states)
        newton_fields, newton_left, newton_right = subspace.features.convert_coefficients(coefficients)
        gradient, difference = chains.correlations, self._frequencies - chains.frequencies.ravel().astype(np.float32)

        def project_gradient(task: tuple[slice, slice]) -> np.ndarray:
            sites, rows = task
            block = np.subtract(self._data.correlations[rows], gradient[rows], out=gradient[rows])
            block -= difference[rows, None] * difference
            self._scale_block(block, sites, scales[rows])
            return block @ components

        # With U the components and A their dampings, (1 − U A Uᵀ) G (1 − U A Uᵀ) = G − U Bᵀ − B Uᵀ.
        projection = np.concatenate(map_in_threads(project_gradient, self._tasks))
        partners = (projection - 0.5 * (components * dampings) @ (components.T @ projection)) * dampings
        left, right = np.hstack([components, partners]), np.hstack([partners, components]).T.copy()
        row_scales = scales * (self._rate * _COUPLING_RATE / curvature**2)

        def update_couplings(task: tuple[slice, slice]) -> np.ndarray:
            sites, rows = task
            step = gradient[rows]
            step -= left[rows] @ right
            self._scale_block(step, sites, row_scales[rows])
            self.couplings[rows] += step
            self.couplings[rows] += newton_left[rows] @ newton_right
            return step @ self._frequencies

        centering = np.concatenate(map_in_threads(update_couplings, self._tasks))
        clear_self_couplings(self.couplings, len(self.fields))
        scaled = scales * difference
        field_step = scales * (scaled - components @ (dampings * (scaled @ components)))
        self.fields += (self._rate * _FIELD_RATE / curvature * field_step - centering + newton_fields).reshape(
            self.fields.shape
        )

    def _scale_block(self, block: np.ndarray, sites: slice, row_scales: np.ndarray) -> None:
        block *= row_scales[:, None]
        by_site = block.reshape(-1, self.fields.shape[1], self.fields.size)
        by_site *= self._column_scales[sites]

    def _update_gains(self) -> None:
        """A pair's gain is the norm of its couplings, relative to the mean over pairs."""
        length, state_count = self.fields.shape
        variances = self._frequencies * (1 - self._frequencies)

        def compute_norms(task: tuple[slice, slice]) -> np.ndarray:
            squares = np.square(self.couplings[task[1]]).reshape(-1, state_count, self.fields.size)
            totals = (variances[task[1]].reshape(-1, 1, state_count) @ squares) * variances
            return np.sqrt(totals.reshape(-1, length, state_count).sum(axis=2))

        norms = np.concatenate(map_in_threads(compute_norms, self._tasks)).astype(float) + 1e-12
        np.fill_diagonal(norms, 0)
        gains = np.clip(norms / (norms.sum() / (length * (length - 1))), *self._rule.gain_range)
        np.fill_diagonal(gains, 0)
        self._column_scales[:, 0] = np.sqrt(gains).repeat(state_count, axis=1) * self._subspace.scales
