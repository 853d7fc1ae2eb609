"""Tuning constants of annealed importance sampling."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExplorationConfig:
    chain_count: int = 128
    """From varied initial states, besides the screened sequences."""
    brief_sweep_count: int = 24
    """A first, short run, which shows the basins that chains leave within about 100 sweeps."""
    outlier_z_score: float = 4.0
    """Chains of that run are kept if their mean energy is so many standard deviations from the median."""
    max_restarted_count: int = 8
    """Of the chains that visited a low-energy basin for a part of their run, which restart there for a brief run."""
    copies_per_restart: int = 4
    """So that one is likely to stay, even if the basin holds a chain for only about the length of that run."""
    max_sweep_count: int = 256
    """A region that holds a chain for this long is a basin. Longer runs would add cost, and no basins."""
    cooled_chain_count: int = 48
    """Taken from the cooled population to explore their basins. As many again are held out as probes."""
    further_chains_per_basin: int = 6
    """Where there are many basins, so many further chains for each find nearly all of those that were missed."""
    max_further_chain_count: int = 384
    """Bounds that cost on a rugged landscape, whose basins no number of chains could list."""

    initial_population_size: int = 128
    """Of the first cooling. Each further level doubles the population and the sweeps."""
    initial_cooling_sweep_count: int = 64
    cooling_sweeps_per_interval: int = 4
    """Resampling more often gains nothing, and each interval costs a call."""
    max_cooling_interval_count: int = 64
    max_simple_basin_count: int = 4
    """With no more basins, cooling stops at level 1: at a sharp transition it would lose its ancestors at any level."""
    standard_cooling_level: int = 4
    """The last level with more basins: 2,048 chains of 1,024 sweeps, 4 times what a cold protein model needed."""
    max_cooling_level: int = 7
    """The last level on a rugged landscape: 16,384 chains of 8,192 sweeps."""
    rugged_singleton_fraction: float = 0.2
    """If more of the chains are alone in their basin, there are many unseen basins (Good–Turing)."""
    required_ancestor_count: float = 10
    """Cooling is repeated at the next level until so many ancestors survive, which means ln Z to about 0.3 nats."""
    min_ancestor_count: float = 8
    """With fewer, resampling may have discarded the dominant basin."""
    cooling_time_fraction: float = 0.4
    """Of a replicate's time."""


@dataclass(frozen=True)
class PilotConfig:
    chain_count: int = 64
    """Forward: enough to estimate a variance to 20%."""
    probes_per_basin: int = 4
    """Their mean log-weight has half the standard deviation of one."""
    small_basin_size: int = 2
    """Basins with no more chains than this may be mere samples of a rugged landscape, which the catch-all covers."""
    catch_all_log_prior: float = -5.0
    """So that the catch-all does not compete with a basin that has nearly the same profile."""
    initial_small_basin_count: int = 16
    """So many of them, those least like the other chains, start with a component. The others get one if needed."""
    queued_basin_count: int = 16
    """Basins without a component that each pilot run probes, after the first has probed and ranked them all."""
    interval_count: int = 24
    """Of the θ grid, over which sweeps are allocated by friction."""
    initial_sweep_count: int = 48
    """Two per interval."""
    max_sweep_count: int = 2**17
    """Ends the pilot runs on a model that annealing cannot cross."""
    target_log_weight_variance: float = 0.7
    """Near the minimum of cost × variance."""
    max_log_weight_variance: float = 1.5
    """Beyond this, a pilot run is too small to sample the weights' tail."""
    max_probe_weight: float = 20.0
    """Relative to the mean forward weight. Beyond this, forward chains do not reach the probe's basin."""
    max_probe_influence: float = 50.0
    """Weight × |E − ⟨E⟩|, in nats, beyond which a basin gets its own component. Among 512 chains it moves S by 0.1."""
    max_relative_influence: float = 4.0
    """The same in standard deviations of the energy, for models whose ordinary chains reach the first limit."""
    stable_retention: float = 0.6
    """A component that keeps so many of its chains in its own region is a separate basin."""
    min_retention: float = 0.1
    """One that keeps fewer than this, plus 3 times what another component sends there, only adds variance."""
    log_negligible_entropy: float = -10.0
    """A basin that can change S by less than exp of this, in nats, is left to the other components."""
    min_small_basin_weight: float = 1e-3
    """If small basins hold this much weight, unseen ones hold about as much."""
    uniform_sweep_allowance: int = 4096
    """In that case cooling from the uniform distribution, which needs no list of basins, may take so many sweeps."""


@dataclass(frozen=True)
class AnnealConfig:
    exploration: ExplorationConfig = ExplorationConfig()
    pilot: PilotConfig = PilotConfig()
    max_attempt_count: int = 3
    """Replicates that drift, disagree, miss a basin or violate a bound are repeated, with the states found."""
    needs_tolerance: bool = True
    """If not, a run ends once it has passed its checks and has its effective sample size, whatever the error of S."""
    min_sweep_count: int = 0
    """Of the production schedule. A repeated attempt sets it to twice the last one's."""
    initial_chain_count: int = 512
    """Per replicate. With fewer, one that has not sampled a rare, heavy weight stops with too small an error."""
    min_chain_count: int = 128
    """Per replicate, when time is short."""
    min_effective_sample_size: int = 50
    """Per replicate. Below this, the delta method's error is unreliable. Sampling aims for twice as much."""
    min_basin_weight_ratio: float = 0.25
    """A basin with less than this fraction of its weight in the other replicate counts as missed."""
    max_tail_influence: float = 0.1
    """Nats. With a heavy tail, one chain may move S by no more. A smaller effect only widens the error."""
    log_negligible_weight: float = -20.0
    """Relative to the largest. Chains below it are not measured."""
