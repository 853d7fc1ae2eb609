"""Compiled chain growth: a population of weighted walks gains one monomer at a time.

Every extension of every walk is listed, and each is kept with a probability p and its weight divided by p. The total
weight at each energy is therefore an unbiased estimate of g(E), whatever p is. No walk is ever duplicated, so a
population that can hold all the walks enumerates them. The code shares no move or energy routine with `sweeps`, which
makes the agreement of the two methods a test of both.

References
----------
Fearnhead and Clifford (2003), "On-line inference for hidden Markov models via particle filters", JRSS B 65, 887.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from entropy_core.lattice.walks import GRID_MASK, INITIAL_FRAME, MIRRORED_MOVES, NEIGHBOUR_OFFSETS

# The fractions of a population that follow the Boltzmann weights, that are spread evenly over the energy levels, and
# that are spread evenly over the distances from the guide. The last two keep walks whose energy falls only later.
_BOLTZMANN_FRACTION, _LEVEL_FRACTION, _DISTANCE_FRACTION = 0.5, 0.25, 0.25
_SCALE_ITERATIONS = 3

# The columns of `_Population.attributes`. The last six are the distances from the last monomer to the bounding box.
_FRAME, _LEVEL, _DISTANCE, _MIRROR_DISTANCE, _MARGINS = range(5)
# The columns of `Workspace.children`.
_PARENT, _MOVE, _CHILD_LEVEL, _CHILD_DISTANCE = range(4)
COUNT_THRESHOLD, BOLTZMANN_THRESHOLD, GUIDE_THRESHOLD = range(3)
"""The columns of `Populations.thresholds`."""

_kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
_SUBROUTINE_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_subroutine = njit(**_SUBROUTINE_OPTIONS)
_inline_subroutine = njit(forceinline=True, **_SUBROUTINE_OPTIONS)


class GrowthModel(NamedTuple):
    """The walks and their energy. A level is the energy of a partial walk, shifted so that it is never negative."""

    box: np.ndarray
    next_frames: np.ndarray
    frame_directions: np.ndarray
    """For each frame, the index of its last bond in `NEIGHBOUR_OFFSETS`."""
    initial_level: int
    move_energies: np.ndarray
    """(position, move)."""
    pair_energies: np.ndarray
    """(monomer, monomer), for a contact. It is empty if the energy has no such term."""
    native_neighbour_counts: np.ndarray
    """The occupied neighbour sites of each monomer in the reference. It is empty except for the exposure energy."""
    guide_codes: np.ndarray
    boltzmann_factors: np.ndarray
    """exp(−k/T) for each difference k between levels, with which walks are kept."""
    draw_factors: np.ndarray
    """The same, with which complete walks are drawn."""


class Populations(NamedTuple):
    """The output, with one row for each population."""

    densities: np.ndarray
    """(population, level): the estimated number of complete walks."""
    thresholds: np.ndarray
    """The largest weight, over all resampling steps, that the unguided part of the population gave to a kept walk.

    The columns are for a typical walk, for a walk of level 0 kept for its Boltzmann factor, and for the guide. Each is
    the inverse of a survival probability, and is 0 if no walk was discarded.
    """
    codes: np.ndarray
    """(population, draw, position)."""
    levels: np.ndarray
    """(population, draw), or −1 if no walk was completed."""


class _Population(NamedTuple):
    sites: np.ndarray
    attributes: np.ndarray
    weights: np.ndarray


class Workspace(NamedTuple):
    """Buffers that consecutive populations reuse."""

    first: _Population
    second: _Population
    grid: np.ndarray
    """The monomer last written at each site. It is never cleared, so an entry is verified against the walk's sites."""
    children: np.ndarray
    probabilities: np.ndarray
    level_rates: np.ndarray
    distance_rates: np.ndarray


def allocate_workspace(model: GrowthModel, population_size: int) -> Workspace:
    length, capacity = len(model.guide_codes) + 2, population_size + 1  # rounding can keep one more walk
    child_capacity = capacity * model.next_frames.shape[1]
    first, second = (
        _Population(np.empty((capacity, length), np.int32), np.empty((capacity, 10), np.int16), np.empty(capacity))
        for _ in range(2)
    )
    return Workspace(
        first=first,
        second=second,
        grid=np.zeros(GRID_MASK + 1, np.uint8),
        children=np.empty((child_capacity, 4), np.int32),
        probabilities=np.empty(child_capacity),
        level_rates=np.zeros(len(model.boltzmann_factors)),
        distance_rates=np.zeros(length),
    )


@_inline_subroutine
def _find_monomer(grid: np.ndarray, sites: np.ndarray, monomer_count: int, site: int) -> int:
    """Return the index of the monomer at `site`, or −1."""
    monomer = grid[uint64(site & GRID_MASK)]
    return int(monomer) if (monomer < monomer_count) & (sites[monomer] == site) else -1


@_inline_subroutine
def _is_step_within_box(attributes: np.ndarray, direction: int, box: np.ndarray) -> bool:
    if attributes[_MARGINS + direction]:
        return True
    dx = attributes[_MARGINS] + attributes[_MARGINS + 1] + (direction >> 1 == 0)
    dy = attributes[_MARGINS + 2] + attributes[_MARGINS + 3] + (direction >> 1 == 1)
    dz = attributes[_MARGINS + 4] + attributes[_MARGINS + 5] + (direction >> 1 == 2)
    shortest, longest = min(dx, dy, dz), max(dx, dy, dz)
    return (shortest < box[0]) & (dx + dy + dz - shortest - longest < box[1]) & (longest < box[2])


@_inline_subroutine
def _compute_contact_change(model: GrowthModel, grid: np.ndarray, sites: np.ndarray, monomer: int, site: int) -> int:
    """Return the change in energy from the contacts that `monomer` would have at `site`."""
    change, native_counts = 0, model.native_neighbour_counts
    own_count = 1 + (monomer < len(sites) - 1)  # bonded neighbours, including the one not yet placed
    for direction in range(6):
        other = _find_monomer(grid, sites, monomer - 1, site + NEIGHBOUR_OFFSETS[direction])
        if other < 0:
            continue
        if len(model.pair_energies):
            change += model.pair_energies[monomer, other]
            continue
        other_count = 0
        for other_direction in range(6):
            other_count += _find_monomer(grid, sites, monomer, sites[other] + NEIGHBOUR_OFFSETS[other_direction]) >= 0
        change += 2 * (other_count >= native_counts[other]) + 2 * (own_count >= native_counts[monomer]) - 2
        own_count += 1
    return change


@_subroutine
def _list_children(
    model: GrowthModel, parents: _Population, parent_count: int, monomer: int, grid: np.ndarray, children: np.ndarray
) -> int:
    """Write each feasible position of `monomer` on each parent into `children`, and return their number."""
    has_contact_term = len(model.pair_energies) + len(model.native_neighbour_counts) > 0
    guide_move, count = model.guide_codes[monomer - 2], 0
    mirrored_guide_move = MIRRORED_MOVES[guide_move]
    for parent in range(parent_count):
        sites, attributes = parents.sites[parent], parents.attributes[parent]
        for placed in range(monomer):
            grid[uint64(sites[placed] & GRID_MASK)] = placed
        for move in range(model.next_frames.shape[1]):
            frame = model.next_frames[attributes[_FRAME], move]
            if frame < 0:
                continue
            direction = model.frame_directions[frame]
            site = sites[monomer - 1] + NEIGHBOUR_OFFSETS[direction]
            if _find_monomer(grid, sites, monomer, site) >= 0:
                continue
            if not _is_step_within_box(attributes, direction, model.box):
                continue
            level = attributes[_LEVEL] + model.move_energies[monomer - 2, move]
            if has_contact_term:
                level += _compute_contact_change(model, grid, sites, monomer, site)
            children[count, _PARENT], children[count, _MOVE], children[count, _CHILD_LEVEL] = parent, move, level
            children[count, _CHILD_DISTANCE] = min(
                attributes[_DISTANCE] + (move != guide_move),
                attributes[_MIRROR_DISTANCE] + (move != mirrored_guide_move),
            )
            count += 1
    return count


@_inline_subroutine
def _invert_totals(totals: np.ndarray, kept_count: float) -> None:
    """Replace the total weight of each stratum by the keep rate that spreads `kept_count` walks evenly over them."""
    stratum_count = 0
    for stratum in range(len(totals)):
        stratum_count += totals[stratum] > 0
    for stratum in range(len(totals)):
        totals[stratum] = kept_count / (stratum_count * totals[stratum]) if totals[stratum] else 0.0


@_subroutine
def _compute_keep_probabilities(
    model: GrowthModel, workspace: Workspace, weights: np.ndarray, count: int, size: int, thresholds: np.ndarray
) -> None:
    """Set probabilities whose sum is at most `size`, for `count` children whose parents have `weights`."""
    children, probabilities = workspace.children, workspace.probabilities
    level_rates, distance_rates = workspace.level_rates, workspace.distance_rates
    min_level, max_level, max_distance, guide_level, total = len(level_rates), 0, 0, -1, 0.0
    for child in range(count):
        level, distance = children[child, _CHILD_LEVEL], children[child, _CHILD_DISTANCE]
        weight = weights[children[child, _PARENT]]
        level_rates[level] += weight
        distance_rates[distance] += weight
        total += weight
        min_level, max_level, max_distance = min(min_level, level), max(max_level, level), max(max_distance, distance)
        guide_level = guide_level if distance else level
    levels, distances, partition_sum = level_rates[min_level : max_level + 1], distance_rates[: max_distance + 1], 0.0
    for index in range(len(levels)):
        partition_sum += levels[index] * model.boltzmann_factors[index]
    _invert_totals(levels, _LEVEL_FRACTION * size)
    _invert_totals(distances, _DISTANCE_FRACTION * size)
    for index in range(len(levels)):
        levels[index] += _BOLTZMANN_FRACTION * size * model.boltzmann_factors[index] / partition_sum
    for child in range(count):
        rate = level_rates[children[child, _CHILD_LEVEL]] + distance_rates[children[child, _CHILD_DISTANCE]]
        probabilities[child] = weights[children[child, _PARENT]] * rate

    # Capping at 1 frees capacity. Newton's method on the concave Σ min(1, scale·p) never exceeds `size`.
    scale = 1.0
    for _ in range(_SCALE_ITERATIONS):
        capped_count, uncapped_sum = 0, 1e-300
        for child in range(count):
            is_capped = scale * probabilities[child] >= 1
            capped_count += is_capped
            uncapped_sum += 0.0 if is_capped else probabilities[child]
        scale = max(scale, (size - capped_count) / uncapped_sum)
    for child in range(count):
        probabilities[child] = min(scale * probabilities[child], 1.0)

    boltzmann_threshold = partition_sum * model.boltzmann_factors[min_level] / (_BOLTZMANN_FRACTION * size * scale)
    thresholds[COUNT_THRESHOLD] = max(thresholds[COUNT_THRESHOLD], total / size)
    thresholds[BOLTZMANN_THRESHOLD] = max(thresholds[BOLTZMANN_THRESHOLD], boltzmann_threshold)
    if guide_level >= 0:
        thresholds[GUIDE_THRESHOLD] = max(thresholds[GUIDE_THRESHOLD], 1 / (scale * level_rates[guide_level]))
    for index in range(len(levels)):
        levels[index] = 0
    for index in range(len(distances)):
        distances[index] = 0


@_subroutine
def _keep_children(
    model: GrowthModel,
    workspace: Workspace,
    parents: _Population,
    kept: _Population,
    child_count: int,
    monomer: int,
    offset: float,
) -> int:
    """Copy a systematic sample of the children into `kept`, and return its size. `offset` is uniform on [0, 1)."""
    count, guide_move = 0, model.guide_codes[monomer - 2]
    for child in range(child_count):
        offset += workspace.probabilities[child]
        if offset < 1:
            continue
        offset -= 1
        parent, move = workspace.children[child, _PARENT], workspace.children[child, _MOVE]
        old_sites, sites = parents.sites[parent], kept.sites[count]
        old, new = parents.attributes[parent], kept.attributes[count]
        for placed in range(monomer):
            sites[placed] = old_sites[placed]
        frame = model.next_frames[old[_FRAME], move]
        direction = model.frame_directions[frame]
        sites[monomer] = sites[monomer - 1] + NEIGHBOUR_OFFSETS[direction]
        new[_FRAME], new[_LEVEL] = frame, workspace.children[child, _CHILD_LEVEL]
        new[_DISTANCE] = old[_DISTANCE] + (move != guide_move)
        new[_MIRROR_DISTANCE] = old[_MIRROR_DISTANCE] + (move != MIRRORED_MOVES[guide_move])
        for column in range(_MARGINS, _MARGINS + 6):
            new[column] = old[column]
        new[_MARGINS + direction] = max(old[_MARGINS + direction] - 1, 0)
        new[_MARGINS + (direction ^ 1)] += 1
        kept.weights[count] = parents.weights[parent] / workspace.probabilities[child]
        count += 1
    return count


@_inline_subroutine
def _encode_sites(model: GrowthModel, sites: np.ndarray, codes: np.ndarray) -> None:
    frame = INITIAL_FRAME
    for position in range(len(codes)):
        bond = sites[position + 2] - sites[position + 1]
        for move in range(model.next_frames.shape[1]):
            next_frame = model.next_frames[frame, move]
            if next_frame >= 0 and NEIGHBOUR_OFFSETS[model.frame_directions[next_frame]] == bond:
                codes[position] = move
        frame = model.next_frames[frame, codes[position]]


@_inline_subroutine
def _draw_walks(
    model: GrowthModel, walks: _Population, count: int, offset: float, codes: np.ndarray, levels: np.ndarray
) -> None:
    """Fill `codes` and `levels` with a systematic sample of the `count` complete `walks`."""
    min_level, total = len(model.draw_factors), 0.0
    for walk in range(count):
        min_level = min(min_level, walks.attributes[walk, _LEVEL])
    for walk in range(count):
        total += walks.weights[walk] * model.draw_factors[walks.attributes[walk, _LEVEL] - min_level]
    walk, cumulative = -1, 0.0
    for draw in range(len(levels) if count else 0):
        while cumulative <= total * (draw + offset) / len(levels) and walk < count - 1:
            walk += 1
            cumulative += walks.weights[walk] * model.draw_factors[walks.attributes[walk, _LEVEL] - min_level]
        levels[draw] = walks.attributes[walk, _LEVEL]
        _encode_sites(model, walks.sites[walk], codes[draw])


@_kernel
def grow_populations(model: GrowthModel, workspace: Workspace, uniforms: np.ndarray, output: Populations) -> None:
    """Grow one population for each row of `uniforms`, which holds a number from [0, 1) for each monomer."""
    size = len(workspace.first.weights) - 1
    for index in range(len(uniforms)):
        walks, spare, count = workspace.first, workspace.second, np.int64(1)
        for column in range(walks.attributes.shape[1]):
            walks.attributes[0, column] = 0
        walks.attributes[0, _FRAME], walks.attributes[0, _LEVEL] = INITIAL_FRAME, model.initial_level
        walks.sites[0, 0], walks.sites[0, 1], walks.attributes[0, _MARGINS + 1], walks.weights[0] = 0, 1, 1, 1.0
        for monomer in range(2, walks.sites.shape[1]):
            child_count = _list_children(model, walks, count, monomer, workspace.grid, workspace.children)
            if child_count > size:
                thresholds = output.thresholds[index]
                _compute_keep_probabilities(model, workspace, walks.weights, child_count, size, thresholds)
            else:
                for child in range(child_count):
                    workspace.probabilities[child] = 1
            count = _keep_children(model, workspace, walks, spare, child_count, monomer, uniforms[index, monomer])
            walks, spare = spare, walks
        for walk in range(count):
            output.densities[index, walks.attributes[walk, _LEVEL]] += walks.weights[walk]
        _draw_walks(model, walks, count, uniforms[index, 0], output.codes[index], output.levels[index])
