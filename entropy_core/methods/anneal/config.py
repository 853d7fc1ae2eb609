"""Tuning constants of annealed importance sampling."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExplorationConfig:
    chain_count: int = 128
    """From varied initial states, besides the screened sequences. It is also the size of the first cooling."""
    brief_sweep_count: int = 24
    """A first, short run, which shows the basins that chains leave within about 100 sweeps."""
    outlier_z_score: float = 4.0
    """Chains of that run are kept if their mean energy is so many standard deviations from the median."""
    max_sweep_count: int = 256
    """A region that holds a chain for this long is a basin. Longer runs would add cost, and no basins."""
    cooled_chain_count: int = 48
    """Taken from the cooled population to explore their basins. As many again are held out as probes."""
    max_simple_basin_count: int = 4
    """With more basins than this, there are probably others, so more chains search and cooling is repeated."""
    further_chains_per_basin: int = 6
    """So many further chains for each known basin find nearly all of those that were missed."""
    rugged_singleton_fraction: float = 0.2
    """If more of the chains are alone in their basin, there are many unseen basins (Good–Turing)."""
    cooling_level: int = 4
    """The last level where there are many basins. Each level doubles the population and the sweeps."""
    rugged_cooling_level: int = 6
    """The last level on a rugged landscape."""
    min_ancestor_count: float = 8
    """Cooling ends once so many ancestors survive. With fewer, resampling may have discarded the dominant basin."""


@dataclass(frozen=True)
class PilotConfig:
    chain_count: int = 64
    """Forward: enough to estimate a variance to 20%."""
    probes_per_basin: int = 4
    """Their mean log-weight has half the standard deviation of one."""
    initial_component_count: int = 64
    """So many basins, those least like the other chains, start with a component. The others get one if needed."""
    queued_basin_count: int = 16
    """Basins without a component that each pilot run probes, after the first has probed and ranked them all."""
    initial_sweep_count: int = 48
    """Two for each interval of the grid."""
    max_sweep_count: int = 2**17
    """Ends the pilot runs on a model that annealing cannot cross."""
    target_log_weight_variance: float = 0.7
    """Near the minimum of cost × variance."""
    max_log_weight_variance: float = 1.5
    """Beyond this, a pilot run is too small to sample the weights' tail."""
    tries_uniform_start: bool = True
    """Whether a candidate that starts from the uniform distribution competes with the profiles."""
    max_probe_weight: float = 20.0
    """Relative to the mean forward weight. Beyond this, forward chains do not reach the probe's basin."""
    log_negligible_entropy: float = -10.0
    """A basin that can change S by less than exp of this, in nats, is left to the other components."""


@dataclass(frozen=True)
class AnnealConfig:
    exploration: ExplorationConfig = ExplorationConfig()
    pilot: PilotConfig = PilotConfig()
    max_attempt_count: int = 3
    """Replicates that drift, disagree, miss a basin or violate a bound are repeated, with the states found."""
    needs_tolerance: bool = True
    """If not, a run ends once it has passed its checks and has its effective sample size, whatever the error of S."""
    reuses_plan: bool = False
    """Whether the replicates share one exploration and its pilot runs. They then cannot show that it missed a basin."""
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
