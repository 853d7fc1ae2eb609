"""A solved model as a source of samples, with the entropy that their estimates are compared with."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from entropy_core.errors import InputError
from entropy_core.lattice.conformations import Conformations
from entropy_core.lattice.ensemble import Ensemble
from entropy_core.lattice.monte_carlo import PolymerEstimate
from entropy_core.lattice.walks import get_move_count
from entropy_core.progress import Phase, Progress, Working
from entropy_core.sampling.protocols import TiltedSystem
from entropy_core.sampling.results import EntropyResult

if TYPE_CHECKING:
    from entropy_core.potts.exact import EnumeratedPotts


class Baseline(NamedTuple):
    """A model at one temperature: what the estimators are given, and the entropy that they are compared with."""

    state_count: int
    entropy: float
    error: float
    draw_samples: Callable[[int, int], Working[tuple[np.ndarray, np.ndarray]]]
    """From a size and a seed, the labels and energies of independent samples."""
    create_system: Callable[[], TiltedSystem] | None = None
    """None if the θ path has already been run."""
    theta_result: EntropyResult | None = None


def create_baseline(
    solved: "Ensemble | PolymerEstimate | EnumeratedPotts", energy: str, temperature: float
) -> Baseline:
    """Return the baseline at `temperature`. A `PolymerEstimate` must be of this `energy` and `temperature`."""

    def draw_samples(size: int, seed: int) -> Working[tuple[np.ndarray, np.ndarray]]:
        yield Progress(Phase.DRAWING)
        if isinstance(solved, PolymerEstimate):
            for progress in solved.iterate_sampling(size, seed):
                yield progress.convert(Progress)
            samples = cast(Conformations, progress.result)
        elif isinstance(solved, Ensemble):
            samples = solved.sample(size, energy, temperature, seed)
        else:
            return solved.sample(size, temperature, seed)
        return samples.labels, samples.energies

    if not isinstance(solved, Ensemble | PolymerEstimate):
        return Baseline(
            solved.count, solved.entropy(temperature), 0.0, draw_samples, partial(solved.system, temperature)
        )

    if isinstance(solved, Ensemble):
        entropy = solved.thermodynamics(energy, temperature).entropy
        return Baseline(solved.count, entropy, 0.0, draw_samples, partial(solved.system, energy, temperature))
    if not solved.result.converged:
        raise InputError(f"There is no entropy to compare with at T = {temperature:g}. {solved.result.verdict}")
    # Chain growth is the more precise method, and leaves the θ path as an independent row. K is the number of words.
    word_count = get_move_count(solved.polymer.chiral) ** solved.polymer.word_length
    return Baseline(word_count, solved.growth.entropy, solved.growth.entropy_error, draw_samples, None, solved.theta)
