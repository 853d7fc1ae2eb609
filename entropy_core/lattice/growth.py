"""Chain growth for one polymer, energy and temperature: builds the kernel's model, and runs it on all cores."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from entropy_core.lattice.growth_kernel import GrowthModel, Populations, allocate_workspace, grow_populations
from entropy_core.lattice.options import EXPOSURE, GO, HP, STRUCTURE
from entropy_core.lattice.polymer import MAX_LENGTH, Polymer
from entropy_core.lattice.walks import BONDS, NEXT_FRAMES, Fold, get_move_count, reverse_codes
from entropy_core.threads import get_thread_count, map_in_threads

_MONOMERS_PER_CALL = 600_000  # for each thread; bounds the latency of Stop, unless one population is larger
_FRAME_DIRECTIONS = 2 * np.abs(BONDS).argmax(axis=1) + (BONDS.sum(axis=1) < 0)


class GrowthSampler(NamedTuple):
    """The kernel's model, with the conversion of its levels to energies."""

    model: GrowthModel
    beta: float
    energy_offset: int
    """The energy of level 0."""

    def iterate_populations(
        self, population_count: int, population_size: int, rng: np.random.Generator, draw_count: int = 1
    ) -> Iterator[Populations]:
        """Yield independent populations in batches. They do not depend on the number of threads."""
        length, thread_count = len(self.model.guide_codes) + 2, get_thread_count()
        batch_size = thread_count * math.ceil(_MONOMERS_PER_CALL / (max(population_size, 16) * length))
        workspaces = [allocate_workspace(self.model, population_size) for _ in range(thread_count)]
        for start in range(0, population_count, batch_size):
            count = min(batch_size, population_count - start)
            output = Populations(
                densities=np.zeros((count, len(self.model.boltzmann_factors))),
                thresholds=np.zeros((count, 3)),
                codes=np.zeros((count, draw_count, length - 2), np.uint8),
                levels=np.full((count, draw_count), -1),
            )
            chunks = [np.array_split(array, thread_count) for array in (rng.random((count, length)), *output)]
            map_in_threads(
                lambda job: grow_populations(self.model, job[0], job[1], Populations(*job[2:])),
                zip(workspaces, *chunks, strict=True),
            )
            yield output

    def compute_log_z_and_energies(self, densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ln Z and ⟨E⟩/T of each population. They are −∞ and 0 for one that completed no walk."""
        min_levels = (densities > 0).argmax(axis=1)
        excitations = np.maximum(np.arange(densities.shape[1]) - min_levels[:, None], 0)
        weights = densities * self.model.boltzmann_factors[excitations]
        totals, min_energies = weights.sum(axis=1), self.beta * (min_levels + self.energy_offset)
        energies = min_energies + self.beta * (weights * excitations).sum(axis=1) / np.where(totals, totals, 1)
        with np.errstate(divide="ignore"):
            return np.log(totals) - min_energies, np.where(totals, energies, 0)


def can_reverse(polymer: Polymer, energy_index: int) -> bool:
    """Return whether the energy of a walk keeps its form when the walk is grown from its last monomer."""
    return polymer.chiral or energy_index != STRUCTURE  # a straight step shifts the letters of a reversed word


def build_sampler(
    polymer: Polymer, energy_index: int, beta: float, guide: Fold | None, *, reverse: bool = False
) -> GrowthSampler:
    """Return the sampler that grows from the first monomer, or with `reverse` from the last.

    Part of each population stays near `guide`, which is also the reference of the energy. Only the HP energy can do
    without one.
    """
    length, order = polymer.length, slice(None, None, -1 if reverse else 1)
    move_count, contact_count = get_move_count(polymer.chiral), len(guide.contacts) if guide else 0
    guide_codes = guide.codes if guide else np.zeros(length - 2, np.uint8)
    if reverse:
        guide_codes = reverse_codes(guide_codes)
    move_energies = np.zeros((length - 2, move_count), np.int64)
    pair_energies, native_neighbour_counts = np.empty((0, 0), np.int64), np.empty(0, np.int64)
    max_contact_count = 2 * length + 1
    if energy_index == HP:
        pair_energies = -polymer.hydrophobic_pairs[order, order].astype(np.int64)
    else:
        assert guide is not None
        native_contacts = guide.contact_map[order, order].astype(np.int64)
        if energy_index == STRUCTURE:
            move_energies[:] = np.arange(move_count) != guide_codes[:, None]
        elif energy_index == GO:
            pair_energies = -native_contacts
        else:
            native_neighbour_counts = native_contacts.sum(axis=1) + np.r_[1, np.full(length - 2, 2), 1]
    initial_level = {STRUCTURE: 0, EXPOSURE: 2 * contact_count, GO: contact_count, HP: max_contact_count}[energy_index]
    max_level = {STRUCTURE: length, EXPOSURE: 2 * max_contact_count}.get(energy_index, initial_level)
    boltzmann_factors = np.exp(-beta * np.arange(max_level + 1))
    model = GrowthModel(
        box=np.array(polymer.box or (MAX_LENGTH,) * 3),
        next_frames=np.ascontiguousarray(NEXT_FRAMES[:, :move_count]),
        frame_directions=_FRAME_DIRECTIONS,
        initial_level=initial_level,
        move_energies=move_energies,
        pair_energies=np.ascontiguousarray(pair_energies),
        native_neighbour_counts=native_neighbour_counts,
        guide_codes=guide_codes,
        boltzmann_factors=boltzmann_factors,
        draw_factors=boltzmann_factors,
    )
    return GrowthSampler(model, beta, -initial_level if energy_index == HP else 0)
