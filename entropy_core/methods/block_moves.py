"""The short runs from which a system learns its block moves."""

import numpy as np

from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem, observe_energy

_CHAIN_COUNTS = 128, 384
"""From varied initial states: to see whether there are any blocks, and then to find their rarer modes."""
_BURN_IN_SWEEP_COUNT, _SAVED_SWEEP_COUNT = 4, 16


def learn_block_moves(driver: Driver, system: AnnealableSystem, extra_states: np.ndarray) -> Running[AnnealableSystem]:
    """Return `system` with moves for the blocks at which chains stay apart. Each of `extra_states` starts a chain."""
    if system.move_period:
        return system
    runs, sweep_count = [], _BURN_IN_SWEEP_COUNT + _SAVED_SWEEP_COUNT
    for chain_count in _CHAIN_COUNTS:
        states = np.concatenate([system.draw_initial_states(chain_count, driver.rng).states, extra_states])
        driver.start_phase(Phase.EXPLORING, chain_count=len(states))
        segment, _ = yield from driver.sample_at_fixed_theta(
            system.run_sweeps, states, 0.0, sweep_count, sweep_count, observe_energy, len(states)
        )
        runs.append(segment.saved_states[_BURN_IN_SWEEP_COUNT:])
        extra_states = extra_states[:0]
        extended = system.add_block_moves(np.concatenate(runs, axis=1), driver.rng)
        driver.restart_clock()  # the search may have compiled its kernels
        if extended is system:
            break
    return extended
