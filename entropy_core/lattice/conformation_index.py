"""Passes over all walks: the search for the reference fold, counting by energy, and unranking."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from entropy_core.lattice import kernels
from entropy_core.lattice.energies import CONTACT_COUNT_SHIFT, HYDROPHOBIC_COUNT_SHIFT, build_reference_scores
from entropy_core.lattice.options import EXPOSURE, HP, STRUCTURE
from entropy_core.lattice.prefix_tree import PrefixTree, WalkBatch
from entropy_core.lattice.walks import Fold, is_planar
from entropy_core.streams import run_to_end
from entropy_core.threads import get_thread_count, map_in_threads

Value = TypeVar("Value")

_PROGRESS_INTERVAL_SECONDS = 0.06
_LEVEL_SPACINGS = (1, 2, 1, 1)
"""E − min E = level × spacing, for each energy. The exposure energy is always even, so its tables omit odd values."""


def _split_among_threads(start: int, end: int) -> list[slice]:
    return [slice(*pair) for pair in pairwise(np.linspace(start, end, get_thread_count() + 1).astype(int).tolist())]


def _map_over_prefixes(function: Callable[[slice], Value], prefix_count: int) -> Iterator[tuple[float, list[Value]]]:
    """Apply `function` to all prefixes in short chunks. Yield the fraction completed and each thread's result."""
    start, chunk_size = 0, 256 * get_thread_count()
    while start < prefix_count:
        start_time, end = time.perf_counter(), min(start + chunk_size, prefix_count)
        results = map_in_threads(function, _split_among_threads(start, end))
        chunk_size = 1 + int(chunk_size * min(4, _PROGRESS_INTERVAL_SECONDS / (time.perf_counter() - start_time)))
        start = end
        yield end / prefix_count, results


def search_reference(tree: PrefixTree) -> Iterator[tuple[float, Fold | None]]:
    """Yield the fraction searched and the best fold so far: by `build_reference_scores`, then first word."""
    best: tuple[int, list[int]] = (1, [])  # the negated score, and the codes
    pair_scores = build_reference_scores(tree.polymer)
    # With a sequence, only the H–H contacts of the best fold bound the contact count of a better one.
    count_shift = HYDROPHOBIC_COUNT_SHIFT if tree.polymer.sequence else CONTACT_COUNT_SHIFT

    def search_prefixes(prefixes: slice) -> tuple[int, list[int]]:
        local_best = best
        for batch in tree.iterate_completions(prefixes, min_contacts=max(-best[0], 0) >> count_shift):
            scores = kernels.sum_contact_scores(batch.sites, batch.walk_count, tree.strides, pair_scores)
            if batch.walk_count and -(max_score := int(scores.max())) <= local_best[0]:
                tied_codes = batch.get_codes(np.flatnonzero(scores == max_score)).tolist()
                local_best = min(local_best, (-max_score, min(tied_codes)))
        return local_best

    for fraction, results in _map_over_prefixes(search_prefixes, len(tree)):
        best = min(results)
        yield fraction, Fold.from_codes(best[1], tree.polymer.chiral) if best[0] <= 0 else None


class ConformationIndex:
    """The number of walks for each energy level and prefix, which ranks all walks without storing any."""

    def __init__(self, tree: PrefixTree, reference: Fold, min_hp_energy: int) -> None:
        self.tree, self.reference, self.min_hp_energy = tree, reference, min_hp_energy
        self._hp_pair_energies = -tree.polymer.hydrophobic_pairs.astype(np.int32)
        self._reference_codes, self._native_contacts = reference.codes, reference.contact_map
        length = tree.polymer.length
        level_counts = (length, 2 * length + 2, len(reference.contacts) + 1, 1 - min_hp_energy)
        self._level_counts = level_counts[: len(tree.polymer.energies)]
        # A chiral prefix in a box has few completions.
        count_dtype = np.uint16 if tree.polymer.box and tree.polymer.chiral else np.uint32
        self._prefix_counts = [np.zeros((level_count, len(tree)), count_dtype) for level_count in self._level_counts]
        self._max_count = np.iinfo(count_dtype).max
        self._planar_counts: list[int] = []  # one for each batch, since appending is thread-safe
        self._joint_densities: dict[Fold, list[np.ndarray]] = {}

    @property
    def planar_count(self) -> int:
        """The number of free walks that are their own mirror image."""
        return sum(self._planar_counts)

    def count_walks(self, target: Fold) -> Iterator[float]:
        """Count walks by energy and identity with `target`, yielding the fraction completed.

        The first call also fills the prefix counts, and its `target` must be the reference.
        """
        target_codes = target.codes if self._joint_densities else None
        totals = np.zeros((), np.int64)
        for fraction, results in _map_over_prefixes(
            lambda prefixes: self._count_completions(prefixes, target_codes), len(self.tree)
        ):
            totals = sum(results, totals)
            yield fraction
        self._joint_densities[target] = list(map(_build_joint_density, totals, _LEVEL_SPACINGS))

    def get_joint_density(self, energy_index: int, target: Fold) -> np.ndarray:
        """Return g[E − min E, I]. A new `target` takes one more pass over all walks."""
        if target not in self._joint_densities:
            run_to_end(self.count_walks(target))
        return self._joint_densities[target][energy_index]

    def find_codes(self, energy_index: int, ranks: np.ndarray) -> np.ndarray:
        """Return the codes of the walks with these `ranks`, in the order of ascending energy, then prefix."""
        ranks, inverse = np.unique(ranks, return_inverse=True)
        counts, chunks = self._prefix_counts[energy_index], _split_among_threads(0, len(ranks))
        locations = map_in_threads(lambda chunk: kernels.find_rank_entries(counts.ravel(), ranks[chunk]), chunks)
        entries, offsets = np.concatenate(locations, axis=1)
        levels, prefixes = np.divmod(entries, counts.shape[1])
        order = np.argsort(prefixes)
        codes = np.empty((len(ranks), self.tree.polymer.length - 2), np.uint8)

        def fill_codes(chunk: slice) -> None:
            requests = order[chunk]
            unique_prefixes, prefix_indices = np.unique(prefixes[requests], return_inverse=True)
            for batch in self.tree.iterate_completions(unique_prefixes):
                bounds = batch.prefix_offset, batch.prefix_offset + len(batch.column_ends)
                in_batch = slice(*np.searchsorted(prefix_indices, bounds))
                start_columns = np.append(0, batch.column_ends)[prefix_indices[in_batch] - batch.prefix_offset]
                rows, batch_levels = requests[in_batch], self._compute_levels(batch, energy_index)
                columns = kernels.select_columns(batch_levels, start_columns, levels[rows], offsets[rows])
                codes[rows] = batch.get_codes(columns)

        map_in_threads(fill_codes, chunks)
        return codes[inverse]

    def _count_completions(self, prefixes: slice, target_codes: np.ndarray | None) -> np.ndarray:
        """Return counts[energy, level, distance to the target]. `target_codes` is None on the first pass."""
        shape = len(self._level_counts), max(self._level_counts), self.tree.polymer.word_length + 1
        joint_counts = np.zeros(shape, np.int64)
        for batch in self.tree.iterate_completions(prefixes):
            levels = [self._compute_levels(batch, STRUCTURE), *self._compute_contact_levels(batch)]
            if self.tree.polymer.sequence:
                levels.append(self._compute_levels(batch, HP))
            if target_codes is None:
                distances = levels[STRUCTURE]
                self._record_batch(batch, prefixes.start + batch.prefix_offset, levels)
            else:
                distances = kernels.count_mismatches(batch.moves, batch.walk_count, target_codes)
            for energy_levels, counts in zip(levels, joint_counts, strict=True):
                kernels.accumulate_joint_counts(energy_levels, distances, counts)
        return joint_counts

    def _record_batch(self, batch: WalkBatch, first_prefix: int, levels: list[np.ndarray]) -> None:
        assert batch.walk_count <= self._max_count or np.diff(batch.column_ends, prepend=0).max() <= self._max_count
        for energy_levels, counts in zip(levels, self._prefix_counts, strict=True):
            kernels.accumulate_prefix_counts(energy_levels, batch.column_ends, first_prefix, counts)
        if not self.reference.chiral:
            self._planar_counts.append(int(is_planar(batch.get_codes(slice(batch.walk_count))).sum()))

    def _compute_levels(self, batch: WalkBatch, energy_index: int) -> np.ndarray:
        if energy_index == STRUCTURE:
            return kernels.count_mismatches(batch.moves, batch.walk_count, self._reference_codes)
        if energy_index == HP:
            energies = kernels.sum_contact_scores(
                batch.sites, batch.walk_count, self.tree.strides, self._hp_pair_energies
            )
            return (energies - self.min_hp_energy).astype(np.uint8)
        return self._compute_contact_levels(batch)[energy_index - EXPOSURE]

    def _compute_contact_levels(self, batch: WalkBatch) -> np.ndarray:
        return kernels.compute_contact_levels(batch.sites, batch.walk_count, self.tree.strides, self._native_contacts)


def _build_joint_density(counts: np.ndarray, level_spacing: int) -> np.ndarray:
    """Convert counts[level, distance] to a read-only g[E, I] that ends at the highest occupied energy."""
    max_level = np.flatnonzero(counts.any(axis=1))[-1]
    density = np.zeros((max_level * level_spacing + 1, counts.shape[1]), np.int64)
    density[::level_spacing] = counts[: max_level + 1, ::-1]
    density.flags.writeable = False
    return density
