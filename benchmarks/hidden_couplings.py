"""Distributions of angles with known entropy, whose dependence is not linear within basins.

Each function takes the number of frames and a generator, and returns (frames, angles) radians and the entropy in nats.
"""

import math
from functools import cached_property, partial

import numpy as np
from scipy.special import logsumexp
from scipy.stats import vonmises

CENTERS, WEIGHTS = np.radians([-60, 60, 180]), np.array([0.6, 0.3, 0.1])
FREE_ENTROPY = math.log(2 * math.pi)
WELL_ENTROPY = math.log(0.2 * math.sqrt(2 * math.pi * math.e))
"""Of a normal angle with a standard deviation of 0.2."""
_MONTE_CARLO_FRAMES = 400_000


def draw_rotamers(frame_count, rng, angle_count, concentration):
    """Independent angles with three wells."""
    density = vonmises.pdf(np.linspace(-np.pi, np.pi, 2048, endpoint=False)[:, None], concentration, CENTERS) @ WEIGHTS
    angles = rng.vonmises(rng.choice(CENTERS, (frame_count, angle_count), p=WEIGHTS), concentration)
    return angles, -2 * np.pi * np.mean(density * np.log(density)) * angle_count


def draw_sum(frame_count, rng, coefficients, concentration):
    """Free rotors, of which one sum with integer `coefficients` lies in a well."""
    free = rng.uniform(-np.pi, np.pi, (frame_count, len(coefficients) - 1))
    total = rng.vonmises(0, concentration, frame_count) + 2 * np.pi * rng.integers(100_000, size=frame_count)
    angles = np.column_stack([free, (total - free @ coefficients[:-1]) / coefficients[-1]])
    return angles, free.shape[1] * FREE_ENTROPY + vonmises.entropy(concentration)


def draw_rotor_chain(frame_count, rng, angle_count, concentration):
    """Free rotors, with the difference of each two neighbours in a well."""
    steps = rng.vonmises(0, concentration, (frame_count, angle_count))
    steps[:, 0] = rng.uniform(-np.pi, np.pi, frame_count)
    return steps.cumsum(axis=1), FREE_ENTROPY + (angle_count - 1) * vonmises.entropy(concentration)


class Mixture:
    """States that all angles enter together. `centers` has a row for each state. The entropy is by Monte Carlo."""

    def __init__(self, weights, centers, concentrations):
        self.weights, self.centers, self.concentrations = map(np.array, (weights, centers, concentrations))

    def __call__(self, frame_count, rng):
        return self._draw_frames(rng.random(frame_count), rng), self.entropy

    def _draw_frames(self, uniforms, rng):
        states = self.weights.cumsum().searchsorted(uniforms)
        return rng.vonmises(self.centers[states], self.concentrations[states, None])

    @cached_property
    def entropy(self):
        # Exact proportions of the states remove most of the Monte Carlo error.
        frames = self._draw_frames(np.linspace(0, 1, _MONTE_CARLO_FRAMES, endpoint=False), np.random.default_rng(0))
        terms = [
            math.log(weight) + np.sum(vonmises.logpdf(0, kappa) + kappa * (np.cos(frames - center) - 1), axis=1)
            for weight, center, kappa in zip(self.weights, self.centers, self.concentrations, strict=True)
        ]
        return -logsumexp(terms, axis=0).mean()


def draw_parity(frame_count, rng, angle_count):
    """Equally likely rotamers, whose indices add up to a multiple of 3."""
    rotamers = rng.integers(3, size=(frame_count, angle_count))
    rotamers[:, -1] = -rotamers[:, :-1].sum(axis=1) % 3
    return rng.vonmises(CENTERS[rotamers], 40), (angle_count - 1) * math.log(3) + angle_count * vonmises.entropy(40)


def draw_sign_parity(frame_count, rng, angle_count):
    """Normal angles, of which an even number are negative."""
    scores = rng.standard_normal((frame_count, angle_count))
    scores[:, -1] *= np.sign(scores).prod(axis=1)
    return 0.2 * scores, angle_count * WELL_ENTROPY - math.log(2)


def draw_curved_well(frame_count, rng, compute_mean, input_count, width):
    """Normal angles, and one more whose mean is a function of them."""
    scores = rng.standard_normal((frame_count, input_count + 1))
    scores[:, -1] = compute_mean(scores[:, :-1]) + width * scores[:, -1]
    return 0.2 * scores, (input_count + 1) * WELL_ENTROPY + math.log(width)


def draw_switched_correlation(frame_count, rng, angle_count):
    """The rotamer of the last angle sets the sign of the correlation of 0.8 between neighbours among the others."""
    signs, scores = rng.choice([-1, 1], frame_count), rng.standard_normal((frame_count, angle_count))
    for index in range(1, angle_count - 1):
        scores[:, index] = 0.8 * signs * scores[:, index - 1] + 0.6 * scores[:, index]
    scores[:, -1] += 8 * signs
    return 0.2 * scores, math.log(2) + angle_count * WELL_ENTROPY + (angle_count - 2) * math.log(0.6)


def draw_among_rotamers(frame_count, rng, draw_frames, rotamer_count):
    """Another distribution, with independent angles between its own."""
    parts = draw_frames(frame_count, rng), draw_rotamers(frame_count, rng, rotamer_count, 40)
    return rng.permutation(np.hstack([angles for angles, _ in parts]), axis=1), sum(entropy for _, entropy in parts)


def create_mixture(weights, centers, concentrations, angle_count):
    return Mixture(weights, np.outer(centers, np.ones(angle_count)), concentrations)


def create_sum(*coefficients, concentration=20):
    return partial(draw_sum, coefficients=coefficients, concentration=concentration)


DISTRIBUTIONS = {
    "2 angles, overlapping wells": partial(draw_rotamers, angle_count=2, concentration=4),
    "2 angles, overlapping states as in a dipeptide": Mixture(
        weights=[0.4, 0.3, 0.27, 0.03],
        centers=np.radians([[-70, 150], [-150, 160], [-75, -25], [55, 40]]),
        concentrations=[15, 9, 7, 25],
    ),
    "8 angles, 2% unfolded": create_mixture([0.98, 0.02], [1, 1], [30, 1e-6], 8),
    "20 angles, 10% unfolded": create_mixture([0.9, 0.1], [1, 1], [30, 1e-6], 20),
    "20 angles, 0.2% unfolded": create_mixture([0.998, 0.002], [1, 1], [30, 1e-6], 20),
    "12 angles, wells that widen together": create_mixture([0.5, 0.5], [1, 1], [60, 15], 12),
    "10 angles, wells that shift together": create_mixture([0.5, 0.5], [1, 1.3], [30, 30], 10),
    "2 rotors, sixfold gear": create_sum(6, -6, concentration=4),
    "2 rotors, gear of 2 to 3": create_sum(2, 3),
    "Sum of 3 rotors": create_sum(1, 1, 1),
    "Sum of 3 rotors, threefold": create_sum(3, 3, 3, concentration=4),
    "Sum of 8 rotors": create_sum(1, -1, 1, 1, -1, 1, 1, 1),
    "Sum of 14 rotors": create_sum(*[1] * 14),
    "Sum of 4 rotors among 6 rotamers": partial(
        draw_among_rotamers, draw_frames=create_sum(1, -1, 1, 1), rotamer_count=6
    ),
    "Chain of 8 rotors": partial(draw_rotor_chain, angle_count=8, concentration=2),
    "Chain of 30 rotors": partial(draw_rotor_chain, angle_count=30, concentration=0.5),
    "Parity of 4 rotamers among 8 others": partial(
        draw_among_rotamers, draw_frames=partial(draw_parity, angle_count=4), rotamer_count=8
    ),
    "Parity of 9 signs within wells": partial(draw_sign_parity, angle_count=9),
    "Curved well of 2 angles": partial(draw_curved_well, compute_mean=lambda z: z[:, 0] ** 2, input_count=1, width=0.3),
    "Well at the product of 3 angles": partial(
        draw_curved_well, compute_mean=lambda z: z.prod(axis=1), input_count=3, width=0.5
    ),
    "6 angles, correlation switched by a rotamer": partial(draw_switched_correlation, angle_count=6),
}
