"""Small samples of the live chains, for the raster and the fold that the integration panel displays."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from entropy_core.lattice.walks import Fold, compute_coordinates
from entropy_core.progress import THETA_PATH_PHASES
from entropy_core.sampling.progress import Snapshot

if TYPE_CHECKING:
    from entropy_core.lattice.ensemble import Ensemble

_CHAIN_COUNT = 24
_MAX_FRAME_AGE_SECONDS = 0.2
_COMPANION_SWEEP_COUNT = 30


class ChainFrame(NamedTuple):
    theta: float
    matches: np.ndarray
    """(chain, site): whether the state equals the reference's."""
    reference_name: str = "target"
    is_on_theta_path: bool = True
    fold: np.ndarray | None = None
    """The coordinates of the first chain of a polymer."""
    target_fold: np.ndarray | None = None


FrameFactory: TypeAlias = Callable[[Snapshot], ChainFrame | None]


class ChainFrames(NamedTuple):
    """The latest frame of a run, and the latest at each end of its path."""

    latest: ChainFrame | None = None
    lowest: ChainFrame | None = None
    highest: ChainFrame | None = None
    capture_time: float = 0.0

    def add_snapshot(self, snapshot: Snapshot, create_frame: FrameFactory) -> "ChainFrames":
        is_recent = time.monotonic() - self.capture_time < _MAX_FRAME_AGE_SECONDS
        if snapshot.states is None or (self.latest and self.latest.theta == snapshot.theta and is_recent):
            return self
        if not (frame := create_frame(snapshot)):
            return self
        lowest, highest = self.lowest, self.highest
        if frame.is_on_theta_path:
            lowest = frame if not lowest or frame.theta <= lowest.theta else lowest
            highest = frame if not highest or frame.theta >= highest.theta else highest
        return ChainFrames(frame, lowest, highest, time.monotonic())


def create_sequence_frame(target: np.ndarray | None, snapshot: Snapshot) -> ChainFrame:
    """Compare Potts chains with `target` or, if there is none, with their own consensus."""
    assert snapshot.states is not None
    states = snapshot.states[:: max(len(snapshot.states) // _CHAIN_COUNT, 1)][:_CHAIN_COUNT]
    reference = target
    if reference is None:
        most_common_rows = (states[:, None] == states).sum(axis=1).argmax(axis=0)
        reference = states[most_common_rows, np.arange(states.shape[1])]
    name = "consensus" if target is None else "target"
    # In other phases, such as screening and annealing, `Snapshot.theta` is not the bias toward the target.
    return ChainFrame(snapshot.theta, states == reference, name, snapshot.phase in THETA_PATH_PHASES)


def create_fold_frame(target: Fold, theta: float, codes: np.ndarray) -> ChainFrame:
    """Compare the rows of move `codes` with `target`. The first code of a chiral walk is constant, and is omitted."""
    codes = codes[:_CHAIN_COUNT]
    matches = (codes == target.codes)[:, int(target.chiral) :]
    return ChainFrame(theta, matches, fold=compute_coordinates(codes[:1])[0], target_fold=target.coordinates)


def create_polymer_frame_factory(ensemble: "Ensemble", energy: str, temperature: float, sampler: str) -> FrameFactory:
    """The exact sampler's states are cells of g(E, I), so its folds are drawn separately at the same θ."""
    rng, target = np.random.default_rng(0), ensemble.reference

    def create_frame(snapshot: Snapshot) -> ChainFrame:
        assert snapshot.states is not None
        if sampler != "exact":
            codes = snapshot.states
        elif energy == "structure":  # E = L − I, so θ adds to 1/T
            tilted_temperature = 1 / (1 / temperature + snapshot.theta)
            codes = ensemble.sample(_CHAIN_COUNT, energy, tilted_temperature, int(rng.integers(2**63))).codes
        else:
            system = ensemble.system(energy, temperature, "chains")
            initial_codes = ensemble.sample(_CHAIN_COUNT, energy, temperature, int(rng.integers(2**63))).codes
            seeds = rng.integers(2**63, size=_CHAIN_COUNT, dtype=np.uint64)
            thetas = np.full(_COMPANION_SWEEP_COUNT, snapshot.theta)
            codes = system.run_sweeps(initial_codes, thetas, seeds, False).states
        return create_fold_frame(target, snapshot.theta, codes)

    return create_frame
