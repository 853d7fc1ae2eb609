"""Persistent contrastive divergence (Tieleman 2008), in epochs whose parameters are averaged and then evaluated."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from entropy_core.families.settings import FRESH_CHAIN_COUNT, TRAINING_SAMPLER
from entropy_core.families.training.data import TrainingData
from entropy_core.families.training.optimizer import Optimizer, StepRule
from entropy_core.families.training.results import EpochRecord, TrainingState
from entropy_core.families.training.subspace import find_principal_subspace
from entropy_core.potts.backends.selection import create_backend
from entropy_core.potts.equilibrium import resample_rows
from entropy_core.potts.model import PottsModel
from entropy_core.potts.profiles import draw_independent_sites
from entropy_core.potts.statistics import (
    Moments,
    compare_moments,
    compute_moments,
    compute_profile_entropy,
    estimate_noise_fraction,
)

_CHAIN_COUNT = 1024
_SWEEPS_PER_STEP = 2
_RESTARTED_CHAIN_RANGE = (8, 64)
"""Per step. Within this range a chain lives for half of the steps so far, so that ever slower modes are learned."""
_MONITOR_CHAIN_COUNT = 2048
_MONITOR_SWEEPS_PER_CALL = 6
_STEPS_PER_MONITOR_CALL = 12


class Trainer:
    """Turns one `TrainingState` into the next. It holds only buffers and what follows from the data."""

    def __init__(self, data: TrainingData, rule: StepRule, name: str, device: str, rng: np.random.Generator) -> None:
        self._data, self._rule = data, rule
        frequencies = data.training_moments.frequencies
        self._subspace = find_principal_subspace(
            data.training_rows, data.training_moments, self._rule.scales_letters, rng
        )
        self._buffer = np.empty_like(data.moments.correlations)
        profile = PottsModel(np.log(frequencies), np.zeros(frequencies.shape * 2, np.float32), data.alphabet, name)
        consensus = frequencies.argmax(axis=1).astype(np.uint8)
        self._backend = create_backend(profile, 1.0, consensus, TRAINING_SAMPLER, device, allows_rounding=True)
        self._profile, self._rng = profile, rng

    def create_initial_state(self) -> TrainingState:
        """Start from independent sites, which are sampled exactly and have ln Z = 0."""
        frequencies = self._data.training_moments.frequencies
        chains, monitor_chains = (
            draw_independent_sites(frequencies, count, self._rng) for count in (_CHAIN_COUNT, _MONITOR_CHAIN_COUNT)
        )
        state = TrainingState(self._profile, 0.0, chains, monitor_chains, (), self._profile, 0)
        return state._replace(history=(self.evaluate_state(state, compute_profile_entropy(frequencies), 0, 0.0)[0],))

    def iterate_epoch(
        self, state: TrainingState, step_count: int, rng: np.random.Generator
    ) -> Iterator[tuple[TrainingState, float] | None]:
        """Yield None after each short piece of work.

        The last item is the state with the mean parameters of the second half, and that model's mean energy.
        """
        model, chains, rate = state.model, state.chains, state.history[-1].learning_rate
        couplings = model.couplings.reshape(self._buffer.shape).copy()
        optimizer = Optimizer(
            self._data.training_moments, self._subspace, self._rule, model.fields.copy(), couplings, rate
        )
        field_sum, coupling_sum, averaged_count = np.zeros_like(model.fields), np.zeros_like(couplings), step_count // 2
        for step in range(step_count):
            step_index = state.history[-1].step_count + step
            views = optimizer.fields.view(), couplings.reshape(model.couplings.shape)
            if step_index:  # the initial chains are exact draws
                self._backend.update_parameters(PottsModel(*views, model.alphabet))
                chains = self._run_sweeps(self._restart_chains(chains, step_index, rng), _SWEEPS_PER_STEP, rng)
            moments = compute_moments(chains, model.states, out=self._buffer)
            optimizer.apply_step(chains, moments, step_index)
            if step >= step_count - averaged_count:
                field_sum += optimizer.fields
                coupling_sum += couplings
            yield None
        np.add(coupling_sum, coupling_sum.T, out=couplings)  # rounding breaks the symmetry
        couplings /= 2 * averaged_count
        del coupling_sum
        averaged = replace(model, fields=field_sum / averaged_count, couplings=couplings.reshape(model.couplings.shape))

        self._backend.update_parameters(averaged)
        # Older monitor chains would miss the basins that have formed since. The training chains populate each basin in
        # proportion to its rows, as the model will once it is balanced.
        monitor_chains = np.concatenate([state.monitor_chains[len(chains) :], chains])
        for _ in range(1 + step_count // _STEPS_PER_MONITOR_CALL):
            monitor_chains = self._run_sweeps(monitor_chains, _MONITOR_SWEEPS_PER_CALL, rng)
            yield None
        before, after = (
            model.energies(rows) - averaged.energies(rows) for rows in (state.monitor_chains, monitor_chains)
        )
        # Thermodynamic integration between the two models, by the trapezoid with its end correction.
        log_z = state.log_z + (before.mean() + after.mean()) / 2 + (before.var() - after.var()) / 12
        trained = state._replace(model=averaged, log_z=float(log_z), chains=chains, monitor_chains=monitor_chains)
        yield trained, float(averaged.energies(monitor_chains).mean())

    def evaluate_state(
        self, state: TrainingState, mean_energy: float, step_count: int, seconds: float
    ) -> tuple[EpochRecord, Moments]:
        """Return the record of `state`, and its monitor chains' moments, which are valid until the next call."""
        chains, data = state.monitor_chains, self._data
        moments = compute_moments(chains, state.model.states, out=self._buffer)
        removable_noise = estimate_noise_fraction(chains, moments, len(chains)) * (1 - len(chains) / FRESH_CHAIN_COUNT)
        pearson = min(compare_moments(data.moments, moments).pearson / math.sqrt(1 - removable_noise), 1.0)
        training, validation = (
            float(np.average(state.model.energies(rows.states), weights=rows.weights)) + state.log_z
            if rows
            else math.nan
            for rows in (data.training_rows, data.held_out_rows)
        )
        return EpochRecord(step_count, seconds, pearson, training, validation, 1.0, mean_energy + state.log_z), moments

    def _restart_chains(self, chains: np.ndarray, step_index: int, rng: np.random.Generator) -> np.ndarray:
        """Replace the oldest chains by rows of the alignment.

        Chains enter a narrow subfamily only long after its basin has become too deep, and until then the gradient keeps
        deepening it. Restarts populate it in time. They leave a model that matches the data a fixed point.
        """
        rows, count = self._data.training_rows, np.clip(2 * len(chains) // (step_index + 1), *_RESTARTED_CHAIN_RANGE)
        restarted = resample_rows(rows.states, rows.weights, count, rng)
        return np.concatenate([chains[count:], restarted])

    def _run_sweeps(self, states: np.ndarray, sweep_count: int, rng: np.random.Generator) -> np.ndarray:
        seeds = rng.integers(2**64, size=len(states), dtype=np.uint64)
        no_bias = np.zeros((1, *self._data.moments.frequencies.shape), np.float32)
        return self._backend.run_sweeps(states, seeds, np.ones(sweep_count), np.zeros(sweep_count), no_bias).states
