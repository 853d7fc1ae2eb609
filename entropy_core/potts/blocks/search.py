"""The search for blocks: candidate sets of sites get their modes, and are kept if their moves outdo the sweeps."""

from collections.abc import Iterator

import numpy as np

from entropy_core.potts.backends.base import FORBIDDEN_LOGIT
from entropy_core.potts.blocks.kernel import Block, Ensemble, update_block
from entropy_core.potts.blocks.moves import MOVE_PERIOD
from entropy_core.potts.blocks.site_sets import MIN_DIFFERENCE, find_site_sets
from entropy_core.potts.model import PottsModel
from entropy_core.potts.profiles import count_site_states

_MAX_TESTED_PAIR_COUNT = 8
_MIN_GAIN = 0.35
"""In the probability of leaving a mode. Two frozen modes of equal weight give 0.5, and fitted families about 0.1."""
_MAX_MODE_COUNT = 64
_MIN_PROPOSAL_PROBABILITY = 0.1
_K_MEANS_ITERATION_COUNT, _SINKHORN_ITERATION_COUNT = 3, 4
_MAX_COUPLING_RANGE = 100.0  # keeps the messages within float64


def find_blocks(
    model: PottsModel, ensemble: Ensemble, saved_states: np.ndarray, rng: np.random.Generator
) -> Iterator[Block]:
    """Yield the blocks whose moves connect chains that stay apart. `saved_states` is (sweep, chain, site)."""
    frequencies = np.empty((saved_states.shape[1], *model.fields.shape), np.float32)
    for chain, row in enumerate(frequencies):
        row[:] = count_site_states(saved_states[:, chain], model.states) / len(saved_states)
    order = rng.permutation(len(frequencies))
    chain_pairs = np.concatenate([np.column_stack([order, np.roll(order, shift)]) for shift in (1, 2)])
    for site_set, pairs in find_site_sets(ensemble, frequencies, chain_pairs).items():
        sites = np.array(site_set)
        block = create_block(model, ensemble, sites, _fit_modes(model, sites, saved_states, frequencies))
        before, after = _try_block(block, ensemble, saved_states[:, pairs[:_MAX_TESTED_PAIR_COUNT]], rng)
        gains = (before != after).mean(axis=0) - (before[MOVE_PERIOD:] != before[:-MOVE_PERIOD]).mean(axis=0)
        if gains.max(axis=1).mean() >= _MIN_GAIN:  # it is enough to release one chain of a pair
            # One update brings the chains near the modes' weights. A light mode need not be proposed every time.
            modes = _try_block(block, ensemble, saved_states[-1], rng)[1]
            weights = np.bincount(modes, minlength=len(block.log_profiles)) / len(modes)
            yield block._replace(proposal_probabilities=np.clip(3 * weights, _MIN_PROPOSAL_PROBABILITY, 1))


def create_block(model: PottsModel, ensemble: Ensemble, sites: np.ndarray, profiles: np.ndarray) -> Block:
    """`profiles` (mode, site of the block, state) holds each mode's frequencies."""
    is_neighbour = model.couplings[sites].any(axis=(0, 1, 3))
    is_neighbour[sites] = False
    couplings = select_inner_couplings(ensemble, sites)
    return Block(
        sites=sites,
        neighbours=np.flatnonzero(is_neighbour),
        fields=np.where(model.forbidden[sites], FORBIDDEN_LOGIT, model.fields[sites] / ensemble.temperature),
        couplings=couplings,
        log_profiles=np.log(profiles, where=profiles > 0, out=np.full(profiles.shape, FORBIDDEN_LOGIT)),
        lookahead_fields=_compute_lookahead_fields(couplings, profiles) + FORBIDDEN_LOGIT * (profiles == 0),
        proposal_probabilities=np.ones(len(profiles)),
    )


def select_inner_couplings(ensemble: Ensemble, sites: np.ndarray) -> np.ndarray:
    """Return `Block.couplings`."""
    couplings = np.maximum(ensemble.couplings[sites][:, :, sites].astype(float), ensemble.min_coupling)
    return np.ascontiguousarray(couplings.reshape(*couplings.shape[:2], -1) / ensemble.temperature)


def _try_block(block: Block, ensemble: Ensemble, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the modes before and after one update of `states`, whose last axis is the site."""
    rows = np.array(states.reshape(-1, states.shape[-1]), np.uint8, order="C")
    modes, seeds = np.empty((2, len(rows)), np.intp), rng.integers(2**64, size=len(rows), dtype=np.uint64)
    update_block(block, ensemble._replace(bias_indices=np.zeros(len(rows), np.intp)), rows, seeds, modes)
    return modes.reshape(2, *states.shape[:-1])


def _fit_modes(model: PottsModel, sites: np.ndarray, saved_states: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return the profiles of the block's modes. A pair has one for each letter of its second site, to miss none."""
    allowed, state_count = ~model.forbidden[sites], model.states
    if len(sites) == 2:
        first = allowed[0] / allowed[0].sum()
        return np.array([[first, second] for second in np.eye(state_count)[allowed[1]]])
    frequencies, letters = frequencies[:, sites], np.concatenate(saved_states[::2, :, sites])
    leaders, distances = [0], np.full(len(frequencies), np.inf)
    while len(leaders) < _MAX_MODE_COUNT:  # farthest-point sampling
        distances = np.minimum(distances, np.abs(frequencies - frequencies[leaders[-1]]).max(axis=2).mean(axis=1))
        if distances.max() <= MIN_DIFFERENCE:
            break
        leaders.append(int(distances.argmax()))
    counts, cells = frequencies[leaders] * float(len(saved_states)), letters + np.arange(len(sites)) * state_count
    for _ in range(
        _K_MEANS_ITERATION_COUNT
    ):  # k-means, which also empties the mode of a chain that changed between two
        log_profiles = np.log(counts + 1 / state_count) - np.log1p(counts.sum(axis=2, keepdims=True))
        modes = np.argmax([table.take(cells).sum(axis=1) for table in log_profiles], axis=0)
        counts = np.array([count_site_states(letters[modes == mode], state_count) for mode in np.unique(modes)])
    counts = (counts + 1 / state_count) * allowed
    return counts / counts.sum(axis=2, keepdims=True)


def _compute_lookahead_fields(couplings: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Sum belief propagation's messages from the later sites, as the two sites' frequencies imply them (Sinkhorn).

    That is exact on a tree, and becomes the mean field where couplings are weak.
    """
    fields, couplings = np.zeros(profiles.shape), couplings.reshape(profiles.shape[1:] * 2)
    for index in range(profiles.shape[1] - 1):
        bonds = couplings[index, :, index + 1 :].swapaxes(0, 1)  # (later site, state, its state)
        factors = np.exp(np.maximum(bonds - bonds.max(axis=(1, 2), keepdims=True), -_MAX_COUPLING_RANGE))
        own, later = profiles[:, index].T, profiles[:, index + 1 :].transpose(1, 2, 0)
        messages = factors @ later
        for _ in range(_SINKHORN_ITERATION_COUNT):
            messages = factors @ (later / (factors.swapaxes(1, 2) @ (own / messages)))
            messages /= messages.max(axis=1, keepdims=True)
        fields[:, index] = np.log(messages).sum(axis=0).T
    return fields
