"""Chains of coupled rotamers with von Mises wells, whose entropy is known."""

import math

import numpy as np
from scipy.signal import lfilter
from scipy.special import entr, i0e, i1e, ndtr
from scipy.stats import vonmises

CENTERS = np.radians([-60, 60, 180])
"""The last well straddles ±180°."""


class RotamerChain:
    """Each angle's rotamer depends on the rotamers of the `order` angles before it."""

    def __init__(self, angle_count, concentration=40, coupling=1.0, order=1, correlation=0.0, seed=0):
        rng = np.random.default_rng(seed)
        self.angle_count, self.correlation = angle_count, correlation
        logits = rng.normal(0, 0.5, (angle_count, 1, 1, 3)) + coupling * rng.normal(0, 1, (angle_count, 1, 3, 3))
        logits = logits + (order > 1) * coupling / 2 * rng.normal(0, 1, (angle_count, 3, 1, 3))
        self.transitions = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
        self.concentrations = concentration * rng.uniform(0.8, 1.6, (angle_count, 3))

    def compute_entropy(self):
        """Return the entropy of the rotamers plus that of the wells, less the overlap of the wells."""
        kappa, entropy, pair_probabilities = self.concentrations, 0.0, np.zeros((3, 3))
        well_entropies = np.log(2 * math.pi * i0e(kappa)) + kappa * (1 - i1e(kappa) / i0e(kappa))
        pair_probabilities[0, 0] = 1
        for transitions, wells in zip(self.transitions, well_entropies, strict=True):
            entropy += np.sum(pair_probabilities * entr(transitions).sum(axis=-1))
            pair_probabilities = np.einsum("ab,abc->bc", pair_probabilities, transitions)
            entropy += pair_probabilities.sum(axis=0) @ wells
        # The Gaussian copula of a first-order autoregression along the chain.
        entropy += (self.angle_count - 1) * math.log(1 - self.correlation**2) / 2
        return entropy - (self._estimate_overlap_entropy() if kappa.min() < 20 else 0)

    def _estimate_overlap_entropy(self, frame_count=100_000):
        """Return the entropy of the rotamers given the angles, by the forward algorithm on exact samples."""
        rng = np.random.default_rng(0)
        rotamers = self._draw_rotamers(rng.random((frame_count, self.angle_count)))
        angles = rng.vonmises(CENTERS[rotamers], self.concentrations[np.arange(self.angle_count), rotamers])
        padded, rows = np.pad(rotamers, ((0, 0), (2, 0))), np.arange(frame_count)
        forward = np.zeros((frame_count, 3, 3))
        forward[:, 0, 0] = 1
        for index, transitions in enumerate(self.transitions):
            densities = vonmises.pdf(angles[:, index, None], self.concentrations[index], CENTERS)
            true_weights = transitions[tuple(padded[:, index : index + 3].T)] * densities[rows, rotamers[:, index]]
            forward = np.einsum("nab,abc->nbc", forward, transitions) * (densities / true_weights[:, None])[:, None]
        return np.log(forward.sum(axis=(1, 2))).mean()

    def _draw_rotamers(self, uniforms):
        rotamers = np.zeros((len(uniforms), self.angle_count + 2), np.int8)
        for index, transitions in enumerate(self.transitions):
            cumulative = transitions.cumsum(axis=-1)[rotamers[:, index], rotamers[:, index + 1]]
            rotamers[:, index + 2] = (uniforms[:, index, None] > cumulative[:, :2]).sum(axis=1)
        return rotamers[:, 2:]

    def draw_angles(self, frame_count, seed, correlation_time=0, has_joint_jumps=False):
        """Return angles in radians. Each rotamer's random number is redrawn once in `correlation_time` frames."""
        rng, shape = np.random.default_rng(seed), (frame_count, self.angle_count)
        uniforms, scores = rng.random(shape), rng.standard_normal(shape)
        if correlation_time:
            is_redrawn = rng.random((frame_count, 1) if has_joint_jumps else shape) < 1 / correlation_time
            source_rows = np.maximum.accumulate(is_redrawn * np.arange(frame_count)[:, None])
            uniforms = uniforms[source_rows, np.arange(self.angle_count)]
            scores = _apply_autoregression(scores, math.exp(-3 / correlation_time), axis=0)
        scores, rotamers = _apply_autoregression(scores, self.correlation, axis=1), self._draw_rotamers(uniforms)
        angles, grid = np.empty(shape), np.linspace(-math.pi, math.pi, 8001)
        for (index, rotamer), kappa in np.ndenumerate(self.concentrations):
            density = np.exp(kappa * (np.cos((grid[1:] + grid[:-1]) / 2) - 1))
            rows = rotamers[:, index] == rotamer
            offsets = np.interp(ndtr(scores[rows, index]), np.append(0, density.cumsum() / density.sum()), grid)
            angles[rows, index] = (CENTERS[rotamer] + offsets + math.pi) % (2 * math.pi) - math.pi
        return angles


def _apply_autoregression(scores, coefficient, axis):
    innovations = np.moveaxis(scores, axis, 0).copy()
    innovations[1:] *= math.sqrt(1 - coefficient**2)
    return np.moveaxis(lfilter([1], [1, -coefficient], innovations, axis=0), 0, axis)
