"""The HP energy of a fold, and the score by which the default reference fold is chosen."""

import numpy as np

from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.walks import Fold

CONTACT_COUNT_SHIFT, HYDROPHOBIC_COUNT_SHIFT = 14, 22
"""Bit offsets of the two counts in a score. 100 monomers have at most 136 contacts, each of separation below 100."""


def build_reference_scores(polymer: Polymer) -> np.ndarray:
    """Return scores[i, j], whose sum over contacts orders folds by H–H contacts, all contacts, then contact order."""
    indices = np.arange(polymer.length, dtype=np.int32)
    hydrophobic_scores = polymer.hydrophobic_pairs.astype(np.int32) << HYDROPHOBIC_COUNT_SHIFT
    return hydrophobic_scores + (1 << CONTACT_COUNT_SHIFT) + np.abs(indices[:, None] - indices)


def compute_hp_energy(polymer: Polymer, fold: Fold) -> int:
    """Return minus the number of contacts between two H monomers."""
    return -int((fold.contact_map & polymer.hydrophobic_pairs).sum()) // 2
