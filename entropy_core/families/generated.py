"""An alignment whose entropy is known exactly, to try a fit on."""

from typing import NamedTuple

import numpy as np

from entropy_core.errors import require_integer
from entropy_core.families.filtering import MAX_ROWS
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.potts.exact import ChainPotts, SolvedPotts
from entropy_core.potts.examples import chain
from entropy_core.potts.model import PottsModel

_MAX_LENGTH = 200


class GeneratedFamily(NamedTuple):
    """Exact, independent samples of a solvable model. `solved.entropy()` is the family's true entropy."""

    alignment: Alignment
    solved: SolvedPotts


def generate_family(sequence_count: int = 5000, length: int = 40, seed: int = 0) -> GeneratedFamily:
    """Draw an RNA alignment from a random model that couples neighbouring sites.

    Parameters
    ----------
    sequence_count : int
    length : int
        Sites, up to 200.
    seed : int
        It determines the model and the rows.

    Returns
    -------
    GeneratedFamily
    """
    require_integer("sequence_count", sequence_count, 1, MAX_ROWS)
    require_integer("length", length, 2, _MAX_LENGTH)
    require_integer("seed", seed, 0, 2**64 - 1)
    template = chain(length, 5, 1.0, seed, "generated family")
    model = template.model.with_parameters(fields=template.model.fields / 2)
    states = _draw_chain_rows(model, sequence_count, np.random.default_rng([seed, 1]))
    names = tuple(f"row_{number}" for number in range(1, sequence_count + 1))
    return GeneratedFamily(Alignment(states, names, alphabet=model.alphabet), ChainPotts(model, template.target))


def _draw_chain_rows(model: PottsModel, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pass messages backward along the chain, and then draw each site given the previous one."""
    sites = np.arange(model.length - 1)
    bonds, messages = model.couplings[sites, :, sites + 1], model.fields.copy()
    for site in sites[::-1]:
        messages[site] += np.logaddexp.reduce(bonds[site] + messages[site + 1], axis=1)
    states = np.empty((count, model.length), np.uint8)
    for site, message in enumerate(messages):
        logits = message + (bonds[site - 1][states[:, site - 1]] if site else 0)
        states[:, site] = (logits + rng.gumbel(size=(count, model.states))).argmax(axis=1)
    return states
