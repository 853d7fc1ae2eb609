"""Further solvable kinds of model, with many small basins or a rugged landscape, for tools/hard_model.py."""

from itertools import product
from types import SimpleNamespace

import numpy as np
from scipy.special import gammaln, logsumexp


def create_kinds(tools: SimpleNamespace) -> dict:
    """Return entries like those of the tool's MODELS."""

    def repeat_block(count, build_block):
        return lambda rng: tools.join_blocks([build_block(rng) for _ in range(count)]), 1

    def build_magnet(rng, size_range, depth, state_count=2):
        size = rng.integers(*size_range)
        fields = np.append(7, 0.5 * rng.normal(size=state_count - 1)) / size
        return tools.build_mean_field(size, state_count, depth / (size - 1), fields, rng)

    return {
        "coupled_blocks": (lambda rng: build_coupled_blocks(tools, 25, 0.01, rng), 1),
        "shallow_blocks": repeat_block(25, lambda rng: build_magnet(rng, (6, 12), 7)),
        "large_blocks": repeat_block(6, lambda rng: build_magnet(rng, (20, 40), 12)),
        "five_state_blocks": repeat_block(12, lambda rng: build_magnet(rng, (6, 9), 14, 5)),
        "motifs": repeat_block(10, lambda rng: tools.build_narrow_basin(8, 5, 0.01, rng, -5)),
        "motifs_on_chains": repeat_block(5, lambda rng: tools.build_chain_with_basin(20, 5, 0.01, 1.0, rng)),
        "permutation_blocks": repeat_block(3, lambda rng: tools.build_permutations(5, rng)),
        "leaky_basin": (lambda rng: tools.build_narrow_basin(40, 21, 0.02, rng, 0.1), 1),
        "cold_chain": (lambda rng: tools.build_random_chain(60, 5, rng, 3.0), 0.5),
        "ferromagnet_lattice": (lambda rng: build_lattice(tools, 8, 10, lambda: np.eye(2), rng), 0.9),
        "large_glass": (lambda rng: build_lattice(tools, 10, 14, lambda: 2 * rng.normal() * np.eye(2), rng), 0.3),
        "hard_colouring": (lambda rng: build_lattice(tools, 6, 14, lambda: -999 * np.eye(3), rng), 1),
        "glass_lattice": (lambda rng: build_lattice(tools, 8, 8, lambda: 2 * rng.normal() * np.eye(2), rng), 0.5),
        "colouring": (lambda rng: build_lattice(tools, 6, 10, lambda: -np.eye(3), rng), 0.15),
        "dense_glass": (lambda rng: tools.build_spin_glass(11, 4, rng), 0.35),
        "hopfield": (lambda rng: build_hopfield(tools, 72, 3, rng), 0.4),
    }


def build_lattice(tools: SimpleNamespace, width: int, height: int, draw_bond, rng: np.random.Generator):
    """A square lattice in a weak random field, solved as a chain whose states are whole rows."""
    state_count = len(draw_bond())
    fields = 0.05 * rng.normal(size=(height, width, state_count))
    couplings = np.zeros((height, width, state_count) * 2, np.float32)
    for y, x in product(range(height), range(width)):
        if x:
            couplings[y, x - 1, :, y, x] = draw_bond()
        if y:
            couplings[y - 1, x, :, y, x] = draw_bond()
    rows = np.array(list(product(range(state_count), repeat=width)))
    encoded = np.eye(state_count)[rows].reshape(len(rows), -1)
    matrix = couplings.reshape(height, encoded.shape[1], height, -1)
    row_fields = [encoded @ fields[y].ravel() + np.vecdot(encoded @ matrix[y, :, y], encoded) for y in range(height)]
    bonds = [encoded @ matrix[y, :, y + 1] @ encoded.T for y in range(height - 1)]
    chain = tools.build_chain(np.array(row_fields), np.array(bonds))
    return tools.Block(
        fields.reshape(-1, state_count),
        couplings.reshape((height * width, state_count) * 2),
        chain.compute_log_z,
        lambda row_count, beta, rng: rows[chain.draw_samples(row_count, beta, rng)].reshape(row_count, -1),
    )


def build_hopfield(tools: SimpleNamespace, length: int, pattern_count: int, rng: np.random.Generator):
    """Sites with the same signs in all patterns are exchangeable, so the state is a count for each such group."""
    signs = np.array([(1, *rest) for rest in product((1, -1), repeat=pattern_count - 1)])
    groups, strengths = np.sort(rng.integers(len(signs), size=length)), rng.uniform(0.95, 1.05, pattern_count) / length
    sizes, matrix = np.bincount(groups), (signs * strengths @ signs.T).astype(np.float32).astype(float)
    counts = np.array(list(product(*(range(size + 1) for size in sizes))))
    log_sizes = (gammaln(sizes + 1) - gammaln(counts + 1) - gammaln(sizes - counts + 1)).sum(axis=1)
    scores = (np.vecdot((2 * counts - sizes) @ matrix, 2 * counts - sizes) - sizes @ matrix.diagonal()) / 2

    def draw_samples(row_count, beta, rng):
        drawn = counts[tools.draw_indices(log_sizes + beta * scores, row_count, rng)]
        ranks = [rng.random((row_count, size)).argsort(axis=1) for size in sizes]
        return (np.hstack(ranks) >= drawn[:, groups]).astype(int)

    couplings = np.einsum("ij,ab->iajb", np.triu(matrix[np.ix_(groups, groups)], 1), [[1, -1], [-1, 1]])
    return tools.Block(
        np.zeros((length, 2)), couplings, lambda beta: logsumexp(log_sizes + beta * scores), draw_samples
    )


def build_coupled_blocks(tools: SimpleNamespace, block_count: int, link_scale: float, rng: np.random.Generator):
    """As `spin_blocks`, with a weak coupling between all spins of adjacent blocks, solved by transfer matrix."""
    sizes = rng.integers(6, 12, block_count)
    fields = (np.log(1000) + 0.3 * rng.normal(size=block_count)) / sizes
    strengths = np.diag(6 / (sizes - 1)) + np.diag(link_scale * rng.normal(size=block_count - 1), 1)
    strengths, blocks = strengths.astype(np.float32).astype(float), np.repeat(np.arange(block_count), sizes)
    counts = [np.arange(size + 1) for size in sizes]
    spins = [2 * count - size for count, size in zip(counts, sizes, strict=True)]

    def compute_messages(beta):
        messages = []
        for k, size in enumerate(sizes):
            message = gammaln(size + 1) - gammaln(counts[k] + 1) - gammaln(size - counts[k] + 1)
            message += beta * (fields[k] * counts[k] + strengths[k, k] * (spins[k] ** 2 - size) / 2)
            if k:
                links = beta * strengths[k - 1, k] * np.outer(spins[k - 1], spins[k])
                message += logsumexp(messages[-1][:, None] + links, axis=0)
            messages.append(message)
        return messages

    def draw_samples(row_count, beta, rng):
        parts, next_fields = [], np.zeros(row_count)
        for k, message in reversed(list(enumerate(compute_messages(beta)))):
            logits = message + beta * np.outer(next_fields, spins[k])
            drawn = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            parts.append(rng.random((row_count, sizes[k])).argsort(axis=1) >= drawn[:, None])
            next_fields = strengths[k - 1, k] * spins[k][drawn]
        return np.hstack(parts[::-1]).astype(int)

    couplings = np.einsum("ij,ab->iajb", np.triu(strengths[np.ix_(blocks, blocks)], 1), [[1, -1], [-1, 1]])
    return tools.Block(
        np.outer(fields[blocks], [1, 0]), couplings, lambda beta: logsumexp(compute_messages(beta)[-1]), draw_samples
    )
