"""The last part of an anneal, in which chains may cross between basins.

If each component accounted for its own region up to θ = 1, a state that had just crossed a barrier could be reached
only by a chain that crossed twice: a rare trajectory with a huge weight, whose absence biases the basins' weights.
So responsibilities apply at a smaller θ, where each profile still holds its chains away from the barriers. From there
on all chains follow one path, exp(−θE/T) Σₖ (cₖ pₖ)^(1−θ), and draw the component k anew at each step.
"""

from functools import partial

import numpy as np

from entropy_core.inference.importance import compute_log_responsibilities
from entropy_core.methods.anneal.plan import Plan
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import SweepTrace
from entropy_core.sampling.segments import SegmentSpec
from entropy_core.sampling.switching import Schedule

_MAX_STEP_COUNT = 48  # each step costs a call, and more would hardly lower the variance of the weights


def anneal_with_crossings(driver: Driver, plan: Plan, components: np.ndarray) -> Running[tuple[np.ndarray, np.ndarray]]:
    """Anneal one chain from each of `components`, and return the final states and log-weights."""
    if plan.is_active.sum() == 1:
        forward = yield from plan.run_forward(driver, components)
        return forward.states, forward.log_weights

    separate_plan, steps = _split_plan(plan)
    forward = yield from separate_plan.run_forward(driver, components)
    log_densities = plan.compute_own_log_densities(forward.states, components)
    energies, theta = -forward.affinity[-1] - log_densities, separate_plan.schedule.grid[-1]
    log_weights = plan.compute_log_weights(forward, components)
    log_weights -= (1 - theta) * log_densities - theta * energies
    states, energies, heat = yield from _run_shared_steps(driver, plan, forward.states, energies, steps, False)
    return states, log_weights + heat - energies


def anneal_in_reverse(driver: Driver, plan: Plan, states: np.ndarray) -> Running[tuple[np.ndarray, np.ndarray]]:
    """Run `anneal_with_crossings` backward. Return the components reached, and the forward log-weights."""
    if plan.is_active.sum() == 1:
        return (yield from plan.run_reverse(driver, states))

    separate_plan, steps = _split_plan(plan)
    states, final_energies = yield from _run_step(driver, plan, states, np.zeros(len(states), int), 1.0, 1, True)
    states, energies, heat = yield from _run_shared_steps(driver, plan, states, final_energies, steps[::-1], True)
    components, log_weights = yield from separate_plan.run_reverse(driver, states)
    theta = separate_plan.schedule.grid[-1]
    log_weights -= (1 - theta) * plan.compute_own_log_densities(states, components) - theta * energies
    return components, log_weights - heat - final_energies


def _split_plan(plan: Plan) -> tuple[Plan, list[tuple[float, int]]]:
    """Return the plan up to the shared intervals, and the θ and sweep count of each step within them."""
    grid, sweep_counts = plan.schedule
    split = plan.split_index
    steps = zip(*_divide_into_steps(Schedule(grid[split:], sweep_counts[split:])), strict=True)
    return plan._replace(schedule=Schedule(grid[: split + 1], sweep_counts[:split])), list(steps)


def _run_shared_steps(
    driver: Driver, plan: Plan, states: np.ndarray, energies: np.ndarray, steps: list[tuple[float, int]], reverse: bool
) -> Running[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return the final states and energies, and the heat: how far the sweeps lowered the path's log-density in all."""
    active, heat = np.flatnonzero(plan.is_active), np.zeros(len(states))
    log_densities = plan.compute_start_log_densities(states, active) + plan.log_scales[active]
    for theta, sweep_count in steps:
        heat += np.logaddexp.reduce((1 - theta) * log_densities, axis=1) - theta * energies
        cumulative = np.exp(compute_log_responsibilities((1 - theta) * log_densities)).cumsum(axis=1)
        components = active[(cumulative[:, :-1] < driver.rng.random((len(states), 1))).sum(axis=1)]
        states, energies = yield from _run_step(driver, plan, states, components, theta, sweep_count, reverse)
        log_densities = plan.compute_start_log_densities(states, active) + plan.log_scales[active]
        heat -= np.logaddexp.reduce((1 - theta) * log_densities, axis=1) - theta * energies
    return states, energies, heat


def _run_step(
    driver: Driver,
    plan: Plan,
    states: np.ndarray,
    components: np.ndarray,
    theta: float,
    sweep_count: int,
    reverse: bool,
) -> Running[tuple[np.ndarray, np.ndarray]]:
    """Return the states and energies after sweeps at one θ."""
    thetas, observe = np.full(sweep_count, theta), partial(_observe_last, sweep_count)
    spec = SegmentSpec(plan.bind_sweeps(components), states, thetas, np.array([sweep_count]), observe, reverse)
    segment = yield from driver.run_segment(spec)
    return segment.states, segment.sums[0, 0]


def _divide_into_steps(schedule: Schedule) -> tuple[np.ndarray, np.ndarray]:
    """Return the θ of each step, strictly inside the schedule, and its sweep count."""
    step_count = min(schedule.total, _MAX_STEP_COUNT)
    positions = np.linspace(0, schedule.total, step_count + 2)[1:-1]
    thetas = np.interp(positions, np.append(0, np.cumsum(schedule.sweep_counts)), schedule.grid)
    return thetas, np.diff(np.linspace(0, schedule.total, step_count + 1).round().astype(int))


def _observe_last(sweep_count: int, trace: SweepTrace, span: slice) -> tuple[np.ndarray]:
    """Report only the energy after the segment's last sweep."""
    return (trace.energy[1:] * (np.arange(span.start, span.stop) == sweep_count - 1)[:, None],)
