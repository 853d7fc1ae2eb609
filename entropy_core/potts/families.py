"""Families of ensembles of one Potts model, over temperature and over the identity with a target."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from entropy_core.methods.populations import Populations
from entropy_core.potts.backends.selection import create_backend
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import DEFAULT_SAMPLER
from entropy_core.potts.profiles import draw_independent_sites
from entropy_core.sampling.protocols import SweepFunction, SweepTrace

_UNIFORM_CHAIN_COUNT = 2048


class TemperatureFamily:
    """An `EnsembleFamily` with θ = 1/T and A = −E, whose base measure counts the allowed sequences."""

    def __init__(self, model: PottsModel, known_states: Mapping[str, np.ndarray], device: str) -> None:
        self._model, self._known_states, self._device = model, known_states, device
        self._last: tuple[float, PottsChains] | None = None

    def create_system(self, theta: float) -> PottsChains:
        if not self._last or self._last[0] != theta:
            self._last = None  # frees the table of couplings before the next is packed
            self._last = (
                theta,
                PottsChains(self._model, None, 1 / theta, known_states=self._known_states, device=self._device),
            )
        return self._last[1]

    def create_sweep_function(self, theta: float) -> tuple[PottsChains, SweepFunction]:
        system = self.create_system(theta)
        uniform = system.fit_mixture([system.known_states[:0]])

        def run_sweeps(states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace:
            trace = uniform.run_sweeps(np.zeros(len(states), int), states, thetas / theta, seeds, reverse)
            return SweepTrace(trace.states, trace.energy / theta, -trace.energy / theta)

        return system, run_sweeps

    def compute_entropy(self, theta: float, log_z: np.ndarray, affinity: np.ndarray, energy: np.ndarray) -> np.ndarray:
        return log_z + theta * energy

    def format_theta(self, theta: float) -> str:
        return f"T = {1 / theta:.4g}" if theta else "T = ∞"

    def draw_uniform_populations(self, rng: np.random.Generator) -> Populations:
        """Return exact samples at infinite temperature."""
        allowed = ~self._model.forbidden
        states = draw_independent_sites(allowed, _UNIFORM_CHAIN_COUNT, rng)
        return Populations.from_draws(0.0, states, np.full(len(states), 1 / len(states)), np.log(allowed.sum(1)).sum())


class IdentityFamily:
    """An `EnsembleFamily` whose base measure is exp(−E/T), and whose A counts the sites that equal the target's.

    Unlike on the θ path, a letter of the target that the model forbids is kept, and never matches.
    """

    def __init__(
        self,
        model: PottsModel,
        target: np.ndarray,
        temperature: float,
        known_states: Mapping[str, np.ndarray],
        device: str,
    ) -> None:
        self._model, self._known_states, self._device = model, known_states, device
        self._matches = (np.arange(model.states) == target[:, None]) & ~model.forbidden
        self._system = PottsChains(model, target, temperature, known_states=known_states, device=device)
        self._reference = self._system.get_target_states(1)[0]
        self._backend = create_backend(model, temperature, self._reference, DEFAULT_SAMPLER, device)
        self.max_identity = int(self._matches.sum())
        self.min_identity = int((self._matches == ~model.forbidden).all(axis=1).sum())

    def create_system(self, theta: float) -> PottsChains:
        if theta == 0:
            return self._system
        temperature = self._system.temperature
        tilted = replace(self._model, fields=self._model.fields + theta * temperature * self._matches)
        vars(tilted)["forbidden"] = self._model.forbidden  # a tilt at high T must not count as a forbidding field
        return PottsChains(tilted, self._reference, temperature, known_states=self._known_states, device=self._device)

    def create_sweep_function(self, theta: float) -> tuple[PottsChains, SweepFunction]:
        biases = self._matches[None].astype(np.float32)

        def run_sweeps(states: np.ndarray, thetas: np.ndarray, seeds: np.ndarray, reverse: bool) -> SweepTrace:
            return self._backend.run_sweeps(states, seeds, np.ones(len(thetas)), thetas, biases, None, reverse)

        return self._system, run_sweeps

    def compute_entropy(self, theta: float, log_z: np.ndarray, affinity: np.ndarray, energy: np.ndarray) -> np.ndarray:
        return log_z + energy - theta * affinity

    def format_theta(self, theta: float) -> str:
        return f"θ = {theta:.3g}"
