"""Probes: explored states that anneal in reverse, to show what the forward chains miss.

By Crooks's relation, a probe's reverse weight estimates the weight of its region divided by the probability that a
forward chain ends there. So it is an upper estimate of the region's weight, and it is large where forward chains are
too rare.
"""

from typing import NamedTuple

import numpy as np

from entropy_core.methods.anneal.exploration import Exploration


class BasinProbes(NamedTuple):
    """One row for each basin whose weight is not known to be negligible."""

    own_components: np.ndarray
    """The component that was fitted to the basin, active or not."""
    states: np.ndarray
    """(basin, probe, site)."""
    energies: np.ndarray
    was_unreached: np.ndarray
    """Whether the basin's probes have called for its component, which is then never removed as redundant."""
    priorities: np.ndarray
    """ln of the influence that a forward chain in the basin would have, when last probed. Infinite before that."""

    def select_rows(self, rows: np.ndarray) -> "BasinProbes":
        return BasinProbes(*(array[rows] for array in self))

    def append_rows(self, other: "BasinProbes") -> "BasinProbes":
        return BasinProbes(*map(np.concatenate, zip(self, other, strict=True)))


def create_basin_probes(exploration: Exploration, probes_per_basin: int) -> BasinProbes:
    """A basin's probes are saved states of its chain of lowest energy, which is the least likely to have left it."""
    leaders = np.array([chains[0] for chains in exploration.basins])
    times = np.linspace(len(exploration.saved_states) - 1, 0, probes_per_basin).astype(int)
    count = len(leaders)
    return BasinProbes(
        own_components=np.arange(count) + 1,
        states=exploration.saved_states[times[None, :], leaders[:, None]],
        energies=exploration.energies[leaders],
        was_unreached=np.zeros(count, bool),
        priorities=np.full(count, np.inf),
    )


def split_by_priority(probes: BasinProbes, has_component: np.ndarray, count: int) -> tuple[BasinProbes, BasinProbes]:
    """Return the basins to probe now, and those that wait.

    The first are the new ones, those with a component, and the `count` others that forward chains reach least. If any
    of those gets a component, a waiting basin takes its turn, so a plan passes only when the worst are all reached.
    """
    order = np.argsort(-probes.priorities, kind="stable")
    probes, has_component = probes.select_rows(order), has_component[order]
    is_probed = has_component | (np.cumsum(~has_component) <= count) | np.isinf(probes.priorities)
    return probes.select_rows(is_probed), probes.select_rows(~is_probed)
