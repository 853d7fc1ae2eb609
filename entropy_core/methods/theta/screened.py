"""The θ path for a system with known sequences and solvable profiles, which allow more checks."""

from dataclasses import replace

import numpy as np

from entropy_core.methods.checks import check_lower_bounds
from entropy_core.methods.screening import screen_known_states
from entropy_core.methods.theta.config import ThetaConfig
from entropy_core.methods.theta.path import DEFAULT_CONFIG, run_theta_path, suspend_limit_for_given_sizes
from entropy_core.sampling.budget import TimeLimitError
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.protocols import AnnealableSystem
from entropy_core.sampling.results import EntropyResult


def run_screened_theta_path(driver: Driver, system: AnnealableSystem) -> Running[EntropyResult]:
    return (yield from screen_and_integrate(driver, system, DEFAULT_CONFIG))[0]


def screen_and_integrate(
    driver: Driver, system: AnnealableSystem, config: ThetaConfig
) -> Running[tuple[EntropyResult, np.ndarray | None]]:
    """Return the result, and the screened states unless the time limit interrupted screening."""
    try:
        with suspend_limit_for_given_sizes(driver):
            screened_states = yield from screen_known_states(driver, system)
    except TimeLimitError:
        return driver.create_timeout_result("theta"), None
    result = yield from run_theta_path(driver, system, config, screened_states)
    if result.converged and result.draws:
        check = check_lower_bounds(result, system, [result.draws.states[-1], screened_states])
        result = replace(result, checks=(*result.checks, check))
    return result, screened_states
