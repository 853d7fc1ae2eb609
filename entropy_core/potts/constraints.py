"""Constraints on the letters of a Potts model's sites, as a derived model that forbids all other letters."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from entropy_core.errors import InputError
from entropy_core.potts.model import FORBIDDING_DEFICIT, PottsModel


def restrict_states(model: PottsModel, allowed: np.ndarray, site_numbers: Sequence[float]) -> PottsModel:
    """Return the model in which only the (site, state) pairs of `allowed` occur. Their energies are unchanged."""
    usable = allowed & ~model.forbidden
    sites = np.flatnonzero((usable != ~model.forbidden).any(axis=1))
    for site in np.flatnonzero(~usable.any(axis=1))[:1]:
        letters = model.decode(np.flatnonzero(allowed[site]))
        reason = f"the model forbids {' and '.join(letters)} there" if letters else "they leave it no letter"
        raise InputError(f"The constraints are impossible at site {site_numbers[site]}: {reason}.")
    _require_compatible_pairs(model, usable, sites, site_numbers)
    fields = model.fields.copy()
    for site in sites:
        max_compensation = np.ptp(model.couplings[site], axis=0).max(axis=1).sum(dtype=float)
        fields[site, ~usable[site]] = fields[site, usable[site]].min() - 2 * FORBIDDING_DEFICIT - max_compensation
    return replace(model, fields=fields)


def _require_compatible_pairs(
    model: PottsModel, usable: np.ndarray, sites: np.ndarray, site_numbers: Sequence[float]
) -> None:
    if model.couplings.min() > -FORBIDDING_DEFICIT:
        return
    for i, j in combinations(sites, 2):
        block = model.couplings[i, :, j]
        if block[np.ix_(usable[i], usable[j])].max() <= min(block.max(), 0) - FORBIDDING_DEFICIT:
            raise InputError(
                f"The constraints are impossible at sites {site_numbers[i]} and {site_numbers[j]}: the model's "
                "couplings forbid every pair of letters that they allow."
            )
