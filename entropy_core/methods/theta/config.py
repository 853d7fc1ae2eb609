"""Tuning constants of the θ path."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class ThetaConfig:
    stop_at_first_failure: bool = False
    """For a caller that has another method to fall back on."""
    max_stalled_sweeps: int = 16_384
    """Sweeps after which unmixed chains at either end are abandoned. A failing pass may be 8 times as long."""
    max_unmixed_sweeps: int = 2**17
    """Sweeps after which they are abandoned even if they are still mixing."""
    max_variance_per_site: float = math.inf
    """Of the energy's asymptotic variance, in nats² × sweeps. A run beyond it fails, so that another method starts."""

    energy_error_fraction: float = 0.8
    """Of the tolerance. The mean energy is the most expensive term, so it gets the largest part."""
    target_error_fraction: float = 0.25
    """Of the tolerance, for ln of the target fraction. The integral gets the rest, in quadrature."""
    energy_time_fraction: float = 0.55
    """Of the time left, for the mean energy, in proportion to its part of the variance."""
    target_time_fraction: float = 0.22
    """The same for the target fraction, which leaves a third of the time for the integral."""

    min_target_fraction: float = 0.1
    """Ends the search for theta_max, as in adabmDCA."""
    search_sweep_count: int = 32
    """Per θ tried. The search need not be precise, since the fraction is measured again."""
    max_search_rounds: int = 30
    """With steps that grow with θ, enough to reach the largest theta_max."""
    min_target_count: int = 30
    """Effective observations of the target, below which ln of the fraction is not normally distributed."""

    initial_pass_sweep_count: int = 128
    """A cheap first pass, from which the length of the next is extrapolated."""
    min_overlap: float = 6.0
    """Bennett's standard error is too small below this. A chain contributes at most 1/4."""
    max_dissipation: float = 6.0
    """Nats between the directions that a pass may aim for, since the overlap falls exponentially beyond."""
    advised_dissipation: float = 2.0
    """Nats that the remedy for a failed overlap aims for. Dissipation may fall more slowly than 1/length."""
    max_pass_growth: float = 12.0
    """Extrapolation beyond this factor is unreliable, so a shorter pass comes first."""
