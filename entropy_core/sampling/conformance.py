"""A test that a user's `TiltedSystem` samples the distribution that it reports."""

import numpy as np
from scipy.stats import chi2_contingency, chisquare

from entropy_core.errors import InputError
from entropy_core.inference.diagnostics import ROUNDING_ERROR
from entropy_core.sampling.protocols import SweepTrace, TiltedSystem

_MIN_P_VALUE = 1e-6
_MIN_EXPECTED_COUNT = 10
_MIN_TARGET_FRACTION = 0.1
_THETAS = np.append(0, 0.25 * 1.25 ** np.arange(30))


def check_system(system: TiltedSystem, *, chain_count: int = 8000, sweep_count: int = 100, seed: int = 0) -> None:
    """Test an implementation of `TiltedSystem` for consistency between its sweeps and its readings.

    At a θ where states repeat, their frequencies must follow exp(−energy + θ·affinity). That detects a wrong sign, a
    missing term or a missing division by T. Reverse sweeps must be the time reversal of forward ones.

    Parameters
    ----------
    system : TiltedSystem
        A small instance, whose chains mix within `sweep_count` sweeps.
    chain_count : int
        More chains detect smaller errors.
    sweep_count : int
        Sweeps to equilibrate before the frequencies are counted.
    seed : int
        A correct system fails for about one seed in 500,000.

    Raises
    ------
    InputError
        Naming the requirement that the system violates.
    """
    rng = np.random.default_rng(seed)
    states = system.draw_initial_states(chain_count, rng).states
    _check_interface(system, states[:8], rng)

    def run_sweeps(states: np.ndarray, theta: float, count: int, reverse: bool = False) -> SweepTrace:
        seeds = rng.integers(2**64, size=len(states), dtype=np.uint64)
        return system.run_sweeps(states, np.full(count, theta), seeds, reverse)

    for theta in _THETAS:
        trace = run_sweeps(states, theta, max(sweep_count // 10, 1))
        states = trace.states
        if (trace.affinity[-1] > system.sites - 0.5).mean() >= _MIN_TARGET_FRACTION:
            break
    else:
        raise InputError(f"Chains do not reach the target at θ = {theta:.0f}. Sweeps must sample exp(−E/T + θ·I).")
    trace = run_sweeps(states, theta, sweep_count)
    _check_frequencies(trace.states, -trace.energy[-1] + theta * trace.affinity[-1], theta)

    first, second = np.array_split(trace.states, 2)
    forward_pairs = np.stack([first, run_sweeps(first, theta, 1).states], axis=1)
    reverse_pairs = np.stack([run_sweeps(second, theta, 1, reverse=True).states, second], axis=1)
    _check_time_reversal(forward_pairs, reverse_pairs)


def _check_interface(system: TiltedSystem, states: np.ndarray, rng: np.random.Generator) -> None:
    states = np.concatenate([system.get_target_states(1), states])
    original, seeds, thetas = states.copy(), rng.integers(2**64, size=len(states), dtype=np.uint64), np.ones(3)
    trace = system.run_sweeps(states, thetas, seeds.copy(), False)
    if not np.array_equal(states, original):
        raise InputError("run_sweeps modifies its argument `states`.")
    if not trace.energy.shape == trace.affinity.shape == (len(thetas) + 1, len(states)):
        raise InputError(f"energy and affinity must have the shape (sweeps + 1, chains), not {trace.energy.shape}.")
    if not np.array_equal(trace.states, system.run_sweeps(states, thetas, seeds, False).states):
        raise InputError("run_sweeps gives different states for the same `seeds`.")
    if trace.affinity[0, 0] != system.sites:
        raise InputError(f"The affinity of the target is {trace.affinity[0, 0]:g}, but sites is {system.sites}.")
    if abs(trace.energy[0, 0] - system.target_energy) > ROUNDING_ERROR * max(abs(system.target_energy), 1):
        raise InputError(
            f"The target's energy is {trace.energy[0, 0]:g}, but target_energy is {system.target_energy:g}."
        )


def _label_rows(rows: np.ndarray) -> np.ndarray:
    return np.unique(rows.reshape(len(rows), -1), axis=0, return_inverse=True)[1].ravel()


def _check_frequencies(states: np.ndarray, log_weights: np.ndarray, theta: float) -> None:
    """Half of the chains select the frequent states, and the other half test their relative frequencies."""
    labels = _label_rows(states)
    selection_counts, counts = (np.bincount(half, minlength=labels.max() + 1) for half in np.array_split(labels, 2))
    state_log_weights = np.bincount(labels, log_weights) / np.bincount(labels)
    is_frequent = selection_counts >= _MIN_EXPECTED_COUNT
    if is_frequent.sum() < 2:
        raise InputError(f"Fewer than 2 states are frequent at θ = {theta:.3g}. Raise chain_count or the temperature.")
    weights = np.exp(state_log_weights[is_frequent] - state_log_weights[is_frequent].max()) + 1e-300
    p_value = chisquare(counts[is_frequent], weights / weights.sum() * counts[is_frequent].sum()).pvalue
    if p_value < _MIN_P_VALUE:
        raise InputError(
            f"At θ = {theta:.3g} the state frequencies do not follow exp(−energy + θ·affinity) (p = {p_value:.1g}). "
            "Check the sign of the energy, its terms and its division by T, or raise sweep_count."
        )


def _check_time_reversal(forward_pairs: np.ndarray, reverse_pairs: np.ndarray) -> None:
    labels = _label_rows(np.concatenate([forward_pairs, reverse_pairs]))
    counts = np.array(
        [np.bincount(part, minlength=labels.max() + 1) for part in np.split(labels, [len(forward_pairs)])]
    )
    frequent_counts = counts[:, counts.sum(axis=0) >= 2 * _MIN_EXPECTED_COUNT]
    if frequent_counts.shape[1] > 1 and chi2_contingency(frequent_counts).pvalue < _MIN_P_VALUE:
        raise InputError("A sweep with reverse=True is not the time reversal of one with reverse=False.")
