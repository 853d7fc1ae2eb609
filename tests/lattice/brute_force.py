"""A brute-force enumeration as the test oracle: it stores every walk, and uses no code of the library."""

from functools import cache
from itertools import combinations

import numpy as np
from scipy.stats import chisquare


def compute_cross_product(a, b):
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@cache
def enumerate_walks(length, box, chiral):
    """Return {word: sites}, with the words in the order T < C < H < M < S."""
    walks = {}

    def extend_walk(word, sites, a, b):
        spans = sorted(max(axis) - min(axis) + 1 for axis in zip(*sites, strict=True))
        if len(set(sites)) < len(sites) or (box and any(s > side for s, side in zip(spans, sorted(box), strict=True))):
            return
        if len(sites) == length:
            walks[word] = sites
            return
        bonds = {"T": (0, 1, 0)} if a is None else {"T": a, "C": tuple(-x for x in a), "H": compute_cross_product(a, b)}
        if not chiral:
            bonds |= {"S": b} if a is None else {"M": compute_cross_product(b, a), "S": b}
        for letter, bond in bonds.items():
            site = tuple(x + step for x, step in zip(sites[-1], bond, strict=True))
            extend_walk(word + letter, [*sites, site], a if letter == "S" else b, bond)

    if chiral:
        extend_walk("", [(0, 0, 0), (1, 0, 0), (1, 1, 0)], (1, 0, 0), (0, 1, 0))
    else:
        extend_walk("", [(0, 0, 0), (1, 0, 0)], None, (1, 0, 0))
    return walks


def enumerate_polymer_walks(polymer):
    return enumerate_walks(polymer.length, polymer.box, polymer.chiral)


def is_adjacent(first, second):
    return sum(abs(a - b) for a, b in zip(first, second, strict=True)) == 1


def find_contacts(sites):
    return {(i, j) for i, j in combinations(range(len(sites)), 2) if j > i + 1 and is_adjacent(sites[i], sites[j])}


def count_vacant_neighbours(sites):
    return [6 - sum(is_adjacent(site, other) for other in sites) for site in sites]


def compute_identity(word, target):
    return sum(a == b for a, b in zip(word, target, strict=True))


def count_hydrophobic_contacts(sites, sequence):
    return sum(sequence[i] == sequence[j] == "H" for i, j in find_contacts(sites)) if sequence else 0


def find_most_compact(walks, sequence=None):
    def compute_score(word):
        pairs = find_contacts(walks[word])
        return count_hydrophobic_contacts(walks[word], sequence), len(pairs), sum(j - i for i, j in pairs)

    return max(walks, key=compute_score)


def compute_energies(walks, reference, energy, sequence=None):
    """Return the energy of each walk."""
    if energy == "hp":
        return np.array([-count_hydrophobic_contacts(sites, sequence) for sites in walks.values()])
    if energy == "structure":
        return np.array([len(word) - compute_identity(word, reference) for word in walks])
    if energy == "go":
        native = find_contacts(walks[reference])
        return np.array([sum(not is_adjacent(sites[i], sites[j]) for i, j in native) for sites in walks.values()])
    return np.abs(
        np.array([count_vacant_neighbours(sites) for sites in walks.values()])
        - count_vacant_neighbours(walks[reference])
    ).sum(axis=1)


def compute_chi_square_p_value(observed, log_weights):
    """Return the p-value of Pearson's test, merging the rarest cells until their expected count is at least 5."""
    weights = np.exp(log_weights - np.max(log_weights))
    order = np.argsort(weights)
    observed, expected = np.array(observed)[order], weights[order] * sum(observed) / weights.sum()
    pooled_count = max(np.sum(expected < 5), np.sum(expected.cumsum() < 5) + 1)
    return chisquare(*([cells[:pooled_count].sum(), *cells[pooled_count:]] for cells in (observed, expected))).pvalue
