"""A short anneal from every basin, with one pilot run and no checks. It guides a caller, and is never a result."""

from typing import NamedTuple

import numpy as np

from entropy_core.inference.importance import ImportanceSample
from entropy_core.methods.anneal.config import ExplorationConfig, PilotConfig
from entropy_core.methods.anneal.crossing import anneal_with_crossings
from entropy_core.methods.anneal.exploration import run_exploration
from entropy_core.methods.anneal.pilot import run_pilot
from entropy_core.methods.anneal.planning import create_initial_plan
from entropy_core.methods.anneal.probes import create_basin_probes
from entropy_core.methods.screening import screen_known_states
from entropy_core.progress import Phase
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import Draws

_MAX_BASIN_COUNT = 192
_EXPLORATION_CONFIG = ExplorationConfig(
    max_sweep_count=128, further_chains_per_basin=0, cooling_level=0, rugged_cooling_level=0
)
_PILOT_CONFIG = PilotConfig(
    probes_per_basin=1, initial_component_count=_MAX_BASIN_COUNT, log_negligible_entropy=-np.inf
)
"""No basin is dropped, since a correction may have to raise its weight."""
_CHAIN_COUNT = 1024
_MIN_SWEEP_COUNT, _MAX_SWEEP_COUNT = 192, 512


class BasinSurvey(NamedTuple):
    draws: Draws
    """They give each basin's weight to within about 30%, however unequal the weights are."""
    samples: list[np.ndarray]
    """Explored states of each basin."""


def survey_basins(driver: Driver, system: AnnealableSystem) -> Running[BasinSurvey]:
    extra_states = yield from screen_known_states(driver, system)
    exploration = yield from run_exploration(driver, system, extra_states, _EXPLORATION_CONFIG)
    probes = create_basin_probes(exploration, _PILOT_CONFIG.probes_per_basin)
    plan = create_initial_plan(system, exploration, probes, _PILOT_CONFIG)
    pilot = yield from run_pilot(driver, plan, exploration.typical_states, probes, _PILOT_CONFIG)
    sweep_count = pilot.plan.schedule.total * pilot.dissipation / _PILOT_CONFIG.max_log_weight_variance
    plan = pilot.resize_plan(np.clip(sweep_count, _MIN_SWEEP_COUNT, _MAX_SWEEP_COUNT))
    samples = exploration.get_samples()
    sizes = np.sqrt([0, *map(len, samples[1:])])
    components = plan.allocate_chains(_CHAIN_COUNT, sizes / sizes.sum() + plan.chain_fractions)
    driver.start_phase(Phase.ANNEALING, chain_count=len(components), sweep_count=plan.schedule.total)
    states, log_weights = yield from anneal_with_crossings(driver, plan, components)
    weights = ImportanceSample(np.bincount(components), components, log_weights).weights
    return BasinSurvey(Draws(states[None], weights), samples[1 : _MAX_BASIN_COUNT + 1])
