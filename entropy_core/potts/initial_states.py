"""Initial states in basins that random ones are unlikely to reach."""

import numpy as np

from entropy_core.potts.model import PottsModel

_DIRECTION_COUNT = 12
_POWER_STEPS = 4
_MAX_CANDIDATE_ROWS = 4000
_MAX_DISTANT_ROWS = 64


def find_coupling_patterns(model: PottsModel, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return sequences along the leading eigenvectors of the couplings, with both signs, and along combinations.

    A subfamily is a pattern that the couplings reward as a whole, so it shows as a leading eigenvector. A few strong
    pairs of sites, such as contacts, would hide it, so every second pattern is found with those pairs scaled down.
    """
    patterns = np.empty((count, model.length), np.uint8)
    for index, pair_factors in enumerate((None, _limit_pair_norms(model).astype(np.float32))):
        leading = _find_leading_directions(model, pair_factors, rng)
        pattern_count, direction_count = len(patterns[index::2]), leading.shape[1]
        blends = rng.standard_normal((direction_count, pattern_count)) * 0.7 ** np.arange(direction_count)[:, None]
        pure = np.kron(np.eye(direction_count), [1, -1])[:, : (pattern_count + 1) // 2]
        blends[:, : pure.shape[1]] = pure
        scores = (leading @ blends.astype(np.float32)).reshape(*model.fields.shape, pattern_count)
        patterns[index::2] = np.where(model.forbidden[:, :, None], -np.inf, scores).argmax(axis=1).T
    return patterns


def _limit_pair_norms(model: PottsModel) -> np.ndarray:
    """Return (site, site) factors that limit the norm of each pair's couplings to the median over coupled pairs."""
    squares = [np.einsum("ac,ac->c", rows, rows) for rows in model.couplings.reshape(*model.fields.shape, -1)]
    norms = np.sqrt(np.reshape(squares, (model.length, *model.fields.shape)).sum(axis=2))
    limit = np.median(norms[norms > 0]) if norms.any() else 1.0
    return limit / np.maximum(norms, limit)


def _find_leading_directions(
    model: PottsModel, pair_factors: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return eigenvectors (site × state, direction) of the couplings times any (site, site) `pair_factors`."""
    length, state_count = model.fields.shape
    allowed, size = (~model.forbidden)[:, :, None], length * state_count

    def remove_gauge(vectors: np.ndarray) -> np.ndarray:
        by_site = vectors.reshape(length, state_count, -1) * allowed
        by_site -= allowed * (by_site.sum(axis=1, keepdims=True) / allowed.sum(axis=1, keepdims=True))
        return by_site.reshape(size, -1)

    def multiply_couplings(vectors: np.ndarray) -> np.ndarray:
        if pair_factors is None:
            return model.couplings.reshape(size, size) @ vectors
        by_site = zip(model.couplings.reshape(length, state_count, size), pair_factors, strict=True)
        return np.concatenate([(rows * factors.repeat(state_count)) @ vectors for rows, factors in by_site])

    image = remove_gauge(rng.standard_normal((size, _DIRECTION_COUNT), np.float32))
    for _ in range(_POWER_STEPS):
        basis = remove_gauge(np.linalg.qr(image)[0])
        image = remove_gauge(multiply_couplings(basis))
    values, rotation = np.linalg.eigh(basis.T @ image)
    return (basis @ rotation)[:, ::-1][:, : max(int((values > 0).sum()), 1)]


def select_diverse_rows(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Alternate random rows, for the common subfamilies, with farthest-point sampling, for the rare ones."""
    pool = rows[rng.permutation(len(rows))[: max(_MAX_CANDIDATE_ROWS, count)]]
    chosen = np.arange(count) % len(pool)
    min_distances = np.full(len(pool), rows.shape[1])
    for index in range(min(count, 2 * _MAX_DISTANT_ROWS)):
        if index % 2:
            chosen[index] = min_distances.argmax()
        min_distances = np.minimum(min_distances, np.count_nonzero(pool != pool[chosen[index]], axis=1))
    return pool[chosen]
