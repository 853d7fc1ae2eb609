"""The boundary between the Potts code and the device that runs its sweeps."""

from typing import Protocol

import numpy as np

from entropy_core.potts.model import PottsModel
from entropy_core.sampling.protocols import SweepTrace

FORBIDDEN_LOGIT = -1e9
"""Stands for −∞ in float32 fields and biases."""
GIBBS, METROPOLIZED_GIBBS, METROPOLIS = range(3)
"""The kernels' codes for `SAMPLERS`."""
MAX_ACCEPTANCE = 0.98
"""Without this limit, Metropolized Gibbs flips a free two-state site periodically."""


class Sweeper(Protocol):
    """Sweeps of one model at one temperature."""

    @property
    def sweep_cost(self) -> float:
        """Approximate nanoseconds per sweep of one chain."""

    def run_sweeps(
        self,
        states: np.ndarray,
        seeds: np.ndarray,
        scales: np.ndarray,
        strengths: np.ndarray,
        biases: np.ndarray,
        bias_indices: np.ndarray | None = None,
        reverse: bool = False,
    ) -> SweepTrace:
        """Run one sweep under exp(−scale·E/T + strength·Σᵢ bias[i, xᵢ]) for each pair of `scales` and `strengths`.

        `biases` is (bias, site, state), and `bias_indices` selects one for each chain (the first by default). The
        trace's affinity is Σᵢ bias[i, xᵢ]. With `reverse`, sites are visited in descending order.
        """


class Backend(Sweeper, Protocol):
    """Single-site sweeps on one device."""

    @property
    def device_name(self) -> str:
        """The device that runs the sweeps, as results name it."""

    @property
    def parallel_chain_count(self) -> int:
        """The number of chains below which the device is partly idle. It must not depend on the thread count."""

    @property
    def reference(self) -> np.ndarray:
        """A sequence with no forbidden state. Sweeps may be faster, and more precise, for chains that resemble it."""

    @property
    def reference_energy(self) -> float:
        """E/T of `reference`, as the sweeps compute it."""

    @property
    def rounding_step(self) -> float:
        """The unit to which the terms of `packing`'s table are rounded, or 0."""

    @property
    def is_rounded(self) -> bool:
        """Whether the sweeps sample a model with rounded couplings, whose energies differ by about 0.01 nats."""

    def update_parameters(self, model: PottsModel) -> None:
        """Switch to a model of the same shape, reusing the buffers where the same pairs of sites are coupled."""
