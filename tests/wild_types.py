"""A small protein family, and a full-length member of it."""

import numpy as np

from entropy_core import PottsModel
from entropy_core.potts.model import ALPHABETS

CONSENSUS = "FCLEPYTGWKARINHQDMSVGCRAKEFYTW"
LEFT_FLANK, RIGHT_FLANK = "MSTQAGS", "GGSEEDK"
WILD_TYPE = LEFT_FLANK + CONSENSUS + RIGHT_FLANK


def create_family_model(alphabet=ALPHABETS["protein"]):
    """Each site has the letter of `CONSENSUS` with a probability of about 0.7, and is coupled to the next."""
    rng, length, state_count = np.random.default_rng(0), len(CONSENSUS), len(alphabet)
    fields, couplings = rng.normal(0, 0.3, (length, state_count)), np.zeros((length, state_count) * 2)
    fields[range(length), [alphabet.index(letter) for letter in CONSENSUS]] = 4
    couplings[range(length - 1), :, range(1, length)] = rng.normal(0, 0.2, (length - 1, state_count, state_count))
    return PottsModel.from_arrays(fields, couplings, alphabet)
