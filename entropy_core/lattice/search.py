"""A search for the reference fold of a polymer that is not enumerated."""

from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from entropy_core.lattice.energies import build_reference_scores
from entropy_core.lattice.growth import build_sampler
from entropy_core.lattice.options import HP
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.walks import Fold, compute_coordinates, reverse_codes

_SEED = 0  # the reference defines the energy, so it must not depend on the seed of a run
_BETAS = (1.5, 3.0)  # per contact; a full box needs the lower, and an unconfined chain the higher
_POPULATION_SIZES = (8192, 131_072)  # the second only if the first completes no walk
_POPULATION_COUNT = 2
_CANDIDATE_COUNT = 256


@lru_cache(maxsize=16)
def search_fold(polymer: Polymer) -> Fold | None:
    """Return the best fold by `build_reference_scores` that chain growth finds, or None if it completes no walk."""
    attractive = replace(polymer, sequence=polymer.sequence or "H" * polymer.length)
    rng, pair_scores = np.random.default_rng(_SEED), np.triu(build_reference_scores(polymer), 2)
    candidates: list[tuple[int, list[int]]] = []  # the negated score, and the codes
    for size in _POPULATION_SIZES:
        for beta, reverse in product(_BETAS, (False, True)):
            sampler = build_sampler(attractive, HP, beta, None, reverse=reverse)
            lowest_level_only = np.eye(1, len(sampler.model.draw_factors))[0]
            sampler = sampler._replace(model=sampler.model._replace(draw_factors=lowest_level_only))
            for batch in sampler.iterate_populations(_POPULATION_COUNT, size, rng, _CANDIDATE_COUNT):
                for codes in batch.codes[batch.levels[:, 0] >= 0]:
                    scores = _sum_scores(compute_coordinates(codes)[:, :: -1 if reverse else 1], pair_scores)
                    best = codes[scores.argmax()]
                    candidates.append((-int(scores.max()), (reverse_codes(best) if reverse else best).tolist()))
        if candidates:
            return Fold.from_codes(min(candidates)[1], polymer.chiral)
    return None


def _sum_scores(coordinates: np.ndarray, pair_scores: np.ndarray) -> np.ndarray:
    distances = sum(np.abs(axis[:, :, None] - axis[:, None]) for axis in np.moveaxis(coordinates, 2, 0))
    return np.einsum("wij,ij->w", distances == 1, pair_scores)
