"""Further kinds of model with many small basins, built from the parts of tools/hard_model.py."""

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
    }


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
