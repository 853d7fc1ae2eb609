"""Compiled samplers for the θ path: exact draws from g(E, I), and configurational-bias Monte Carlo.

References
----------
Siepmann and Frenkel (1992), "Configurational bias Monte Carlo", Molecular Physics 75, 59.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from entropy_core.lattice.options import EXPOSURE, STRUCTURE
from entropy_core.lattice.walks import GRID_MASK, GRID_SIDE, INITIAL_FRAME, MIRRORED_MOVES, NEIGHBOUR_OFFSETS

ATTEMPTS_PER_SWEEP = 12

_VACANT = -1
# Unguided regrowth rarely finds a narrow folding funnel, so chains would stay misfolded for thousands of sweeps.
_GUIDED_PROBABILITY, _GUIDE_FACTOR = 0.35, 60.0
# End regrowth rarely flips an interior loop, so the other attempts redraw a window of moves.
_END_PROBABILITY, _MIN_WINDOW, _MAX_WINDOW = 0.35, 3, 9
# A free walk's mirror image has the same contacts, but lies in a separate funnel.
_MIRROR_PROBABILITY = 0.05

_kernel = njit(cache=True, nogil=True, error_model="numpy")
# Subroutines allocate nothing and are called only from compiled code. Without the numba runtime their array arguments
# are not reference-counted, and without wrappers they compile faster.
_SUBROUTINE_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_subroutine = njit(**_SUBROUTINE_OPTIONS)
_inline_subroutine = njit(forceinline=True, **_SUBROUTINE_OPTIONS)


class RegrowthModel(NamedTuple):
    """The polymer and its energy. Arrays of codes, contacts and degrees are indexed first by `_Segment.direction`."""

    energy_index: int
    beta: float
    chiral: bool
    box: np.ndarray
    next_frames: np.ndarray
    bonds: np.ndarray
    reference_codes: np.ndarray
    target_codes: np.ndarray
    native_contacts: np.ndarray
    """The contacts of the reference fold, or for the HP energy all pairs of H monomers."""
    native_degrees: np.ndarray
    """The number of contacts of each monomer in the reference fold."""
    initial_energy: int
    """The energy with no move placed, to which each move adds its change."""


class _Workspace(NamedTuple):
    """Buffers that all attempts reuse."""

    grid: np.ndarray
    """The index of the monomer at each site, or `_VACANT`."""
    sites: np.ndarray
    degree_deficits: np.ndarray
    """For each placed monomer, its native degree minus its current number of contacts."""
    energy_changes: np.ndarray
    move_weights: np.ndarray
    trial_codes: np.ndarray


class _Segment(NamedTuple):
    """The positions [start, stop) to regrow, counted from the first monomer (direction 0) or the last (1)."""

    start: int
    stop: int
    direction: int


class _PartialWalk(NamedTuple):
    """The frame and coordinates of the last placed monomer, and the bounding box of all placed monomers."""

    frame: int
    x: int
    y: int
    z: int
    x_min: int
    x_max: int
    y_min: int
    y_max: int
    z_min: int
    z_max: int


@_inline_subroutine
def _draw_uniform(rng_state: np.ndarray) -> float:
    """Draw from [0, 1) with SplitMix64, whose state is rng_state[0]."""
    rng_state[0] += uint64(0x9E3779B97F4A7C15)
    bits = rng_state[0]
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> uint64(31)) >> uint64(11)) * 2.0**-53


@_kernel
def draw_cells(
    log_weights: np.ndarray, identities: np.ndarray, thetas: np.ndarray, rng_states: np.ndarray, cells: np.ndarray
) -> None:
    """Fill cells[step, chain] with independent draws, weighted by exp(log_weights + θ identities)."""
    cumulative = np.empty(len(log_weights))
    for step, theta in enumerate(thetas):
        if step == 0 or theta != thetas[step - 1]:
            max_log_weight, total = -math.inf, 0.0
            for index in range(len(cumulative)):
                max_log_weight = max(max_log_weight, log_weights[index] + theta * identities[index])
            for index in range(len(cumulative)):
                total += math.exp(log_weights[index] + theta * identities[index] - max_log_weight)
                cumulative[index] = total
        for chain in range(len(rng_states)):
            threshold, low, size = _draw_uniform(rng_states[chain:]) * cumulative[-1], 0, len(cumulative)
            while size > 1:  # branchless binary search
                half = size // 2
                low, size = low + half * (cumulative[low + half - 1] <= threshold), size - half
            cells[step, chain] = low


@_inline_subroutine
def _extend_walk(walk: _PartialWalk, frame: int, bonds: np.ndarray) -> _PartialWalk:
    x, y, z = walk.x + bonds[frame, 0], walk.y + bonds[frame, 1], walk.z + bonds[frame, 2]
    x_min, y_min, z_min = min(walk.x_min, x), min(walk.y_min, y), min(walk.z_min, z)
    x_max, y_max, z_max = max(walk.x_max, x), max(walk.y_max, y), max(walk.z_max, z)
    return _PartialWalk(frame, x, y, z, x_min, x_max, y_min, y_max, z_min, z_max)


@_inline_subroutine
def _get_last_site(walk: _PartialWalk) -> int:
    return (walk.x + GRID_SIDE * (walk.y + GRID_SIDE * walk.z)) & GRID_MASK


@_inline_subroutine
def _is_within_box(walk: _PartialWalk, box: np.ndarray) -> bool:
    """Return whether `walk` fits, in any orientation, a `box` whose sides are in ascending order."""
    dx, dy, dz = walk.x_max - walk.x_min, walk.y_max - walk.y_min, walk.z_max - walk.z_min
    shortest, longest = min(dx, dy, dz), max(dx, dy, dz)
    return (shortest < box[0]) & (dx + dy + dz - shortest - longest < box[1]) & (longest < box[2])


@_inline_subroutine
def _compute_contact_energy_change(
    model: RegrowthModel, workspace: _Workspace, direction: int, monomer: int, site: int
) -> int:
    """Return the change in the Gō, HP or exposure energy if `monomer` were placed at `site`."""
    change, deficit = 0, model.native_degrees[direction, monomer]
    for offset in NEIGHBOUR_OFFSETS:
        neighbour = workspace.grid[(site + offset) & GRID_MASK]
        if 0 <= neighbour < monomer - 1:
            if model.energy_index != EXPOSURE:
                change -= model.native_contacts[direction, monomer, neighbour]
            else:
                change += 2 - 2 * (workspace.degree_deficits[neighbour] > 0) - 2 * (deficit > 0)
                deficit -= 1
    return change


@_inline_subroutine
def _score_moves(
    model: RegrowthModel,
    workspace: _Workspace,
    walk: _PartialWalk,
    direction: int,
    position: int,
    fixed_move: int,
    theta: float,
) -> float:
    """Store each move's energy change and log Boltzmann factor, and return the largest of the latter.

    A move scores −∞ if it overlaps the walk, leaves the box, or differs from a `fixed_move` that is not negative.
    """
    max_log_weight = -math.inf
    for move in range(model.next_frames.shape[1]):
        workspace.move_weights[move] = -math.inf
        frame = model.next_frames[walk.frame, move]
        if frame < 0 or (fixed_move >= 0 and move != fixed_move):
            continue
        extended = _extend_walk(walk, frame, model.bonds)
        site = _get_last_site(extended)
        if workspace.grid[site] != _VACANT or not _is_within_box(extended, model.box):
            continue
        if model.energy_index == STRUCTURE:
            change = int(move != model.reference_codes[direction, position])
        else:
            change = _compute_contact_energy_change(model, workspace, direction, position + 2, site)
        log_weight = theta * (move == model.target_codes[direction, position]) - model.beta * change
        workspace.energy_changes[move], workspace.move_weights[move] = change, log_weight
        max_log_weight = max(max_log_weight, log_weight)
    return max_log_weight


@_inline_subroutine
def _convert_log_weights(weights: np.ndarray, max_log_weight: float) -> float:
    """Replace log weights by weights relative to the largest, and return their sum."""
    total = 0.0
    for move in range(len(weights)):
        difference = weights[move] - max_log_weight
        weights[move] = 1.0 if difference == 0 else 0.0 if difference == -math.inf else math.exp(difference)
        total += weights[move]
    return total


@_inline_subroutine
def _select_move(weights: np.ndarray, threshold: float, reference_move: int) -> int:
    """Invert the cumulative sum of `weights` at `threshold`. Beyond their total, return `reference_move`."""
    selected, cumulative = reference_move, 0.0
    for move in range(len(weights)):
        selected = move if cumulative <= threshold < cumulative + weights[move] else selected
        cumulative += weights[move]
    return selected


@_inline_subroutine
def _insert_monomer(model: RegrowthModel, workspace: _Workspace, direction: int, monomer: int, site: int) -> None:
    if model.energy_index == EXPOSURE:
        workspace.degree_deficits[monomer] = model.native_degrees[direction, monomer]
        for offset in NEIGHBOUR_OFFSETS:
            neighbour = workspace.grid[(site + offset) & GRID_MASK]
            if 0 <= neighbour < monomer - 1:
                workspace.degree_deficits[neighbour] -= 1
                workspace.degree_deficits[monomer] -= 1
    workspace.sites[monomer], workspace.grid[site] = site, monomer


@_subroutine
def _compute_rosenbluth_weight(
    model: RegrowthModel,
    workspace: _Workspace,
    codes: np.ndarray,
    segment: _Segment,
    resample: bool,
    theta: float,
    rng_state: np.ndarray,
) -> tuple[float, int, int]:
    """Grow the walk `codes`, and return ln W, its energy and its identity. ln W is −∞ if the walk is infeasible.

    Each move of `segment` is proposed in proportion to its Boltzmann factor given the preceding monomers; a guided
    proposal multiplies the weight of the reference's move by `_GUIDE_FACTOR`. W is the Boltzmann factor of all moves
    from `segment.start` on, divided by the probability of the segment under the mixture of both proposals.
    With `resample` the segment is drawn into `codes`; otherwise its current moves are retraced.
    """
    start, stop, direction = segment
    energy, identity, log_weight = model.initial_energy, 0, 0.0
    normalizer_product, guided_likelihood_ratio = 1.0, 1.0
    is_guided = resample and _draw_uniform(rng_state) < _GUIDED_PROBABILITY
    walk, monomer_count = _PartialWalk(INITIAL_FRAME, 1, 0, 0, 0, 1, 0, 0, 0, 0), 2
    for monomer in range(monomer_count):
        _insert_monomer(model, workspace, direction, monomer, monomer)
    for position in range(len(codes)):
        move, in_segment = np.int64(codes[position]), start <= position < stop
        max_log_weight = _score_moves(model, workspace, walk, direction, position, -1 if in_segment else move, theta)
        if max_log_weight == -math.inf:
            log_weight = -math.inf
            break
        if position >= start:
            log_weight += max_log_weight
        if in_segment:
            reference_move = np.int64(model.reference_codes[direction, position])
            total = _convert_log_weights(workspace.move_weights, max_log_weight)
            guide_weight = (_GUIDE_FACTOR - 1) * workspace.move_weights[reference_move]
            if resample:
                threshold = _draw_uniform(rng_state) * (total + is_guided * guide_weight)
                move = _select_move(workspace.move_weights, threshold, reference_move)
                codes[position] = move
            guide_factor = _GUIDE_FACTOR if move == reference_move else 1.0
            normalizer_product *= total
            guided_likelihood_ratio *= guide_factor * total / (total + guide_weight)
        walk = _extend_walk(walk, model.next_frames[walk.frame, move], model.bonds)
        _insert_monomer(model, workspace, direction, monomer_count, _get_last_site(walk))
        monomer_count += 1
        energy += workspace.energy_changes[move]
        identity += move == model.target_codes[direction, position]
    for monomer in range(monomer_count):
        workspace.grid[workspace.sites[monomer]] = _VACANT
    mixture_ratio = 1 - _GUIDED_PROBABILITY + _GUIDED_PROBABILITY * guided_likelihood_ratio
    return log_weight + math.log(normalizer_product / mixture_ratio), energy, identity


@_inline_subroutine
def _reverse_walk(codes: np.ndarray) -> None:
    """Re-encode a chiral walk from its other end: its word is reversed, and the first turn stays T."""
    for position in range(1, (len(codes) + 1) // 2):
        codes[position], codes[-position] = codes[-position], codes[position]


@_inline_subroutine
def _draw_segment(code_count: int, chiral: bool, rng_state: np.ndarray) -> _Segment:
    direction = int(chiral and _draw_uniform(rng_state) < 0.5)
    if _draw_uniform(rng_state) < _END_PROBABILITY:
        # Squaring favours long ends, the only ones that leave a misfolded state.
        return _Segment(int(_draw_uniform(rng_state) ** 2 * code_count), code_count, direction)
    start = int(_draw_uniform(rng_state) * code_count)
    window_size = _MIN_WINDOW + int(_draw_uniform(rng_state) * (_MAX_WINDOW - _MIN_WINDOW + 1))
    return _Segment(start, start + window_size, direction)


@_inline_subroutine
def _run_regrowth_attempt(
    model: RegrowthModel, workspace: _Workspace, codes: np.ndarray, theta: float, rng_state: np.ndarray
) -> tuple[bool, int, int]:
    """Propose a regrowth or reflection of `codes`. Return whether it was accepted, and its energy and identity."""
    resample, retrace = np.bool_(True), np.bool_(False)  # numba would compile the callee once for each literal
    trial_codes, segment = workspace.trial_codes, _draw_segment(len(codes), model.chiral, rng_state)
    if segment.direction:
        _reverse_walk(codes)
    is_mirrored = not model.chiral and _draw_uniform(rng_state) < _MIRROR_PROBABILITY
    if is_mirrored:
        segment = _Segment(0, 0, segment.direction)
    for position in range(len(codes)):
        trial_codes[position] = MIRRORED_MOVES[codes[position]] if is_mirrored else codes[position]
    trial_log_weight, energy, identity = _compute_rosenbluth_weight(
        model, workspace, trial_codes, segment, resample, theta, rng_state
    )
    is_changed = is_accepted = False
    for position in range(len(codes)):
        is_changed |= trial_codes[position] != codes[position]
    if is_changed and trial_log_weight > -math.inf:
        log_weight, _, _ = _compute_rosenbluth_weight(model, workspace, codes, segment, retrace, theta, rng_state)
        is_accepted = _draw_uniform(rng_state) < math.exp(trial_log_weight - log_weight)
    if is_accepted:
        for position in range(len(codes)):
            codes[position] = trial_codes[position]
    if segment.direction:
        _reverse_walk(codes)
    return is_accepted, energy, identity


@_kernel
def run_regrowth_sweeps(
    states: np.ndarray, rng_states: np.ndarray, thetas: np.ndarray, model: RegrowthModel
) -> np.ndarray:
    """Update each row of `states` by one sweep at each θ. Return an array [energy or identity, sweep, chain].

    An attempt is accepted with probability min(1, W_trial / W), which satisfies detailed balance. An end segment that
    starts at position 0 can become any conformation, so the chain is irreducible. Sweep 0 is the initial state.
    """
    chain_count, code_count = states.shape
    observables = np.empty((2, len(thetas) + 1, chain_count), np.int64)
    workspace = _Workspace(
        grid=np.full(GRID_MASK + 1, _VACANT, np.int8),
        sites=np.empty(code_count + 2, np.int64),
        degree_deficits=np.empty(code_count + 2, np.int64),
        energy_changes=np.empty(model.next_frames.shape[1], np.int64),
        move_weights=np.empty(model.next_frames.shape[1]),
        trial_codes=np.empty(code_count, np.uint8),
    )
    empty_segment, retrace = _Segment(code_count, code_count, 0), np.bool_(False)
    for chain in range(chain_count):
        codes, rng_state = states[chain], rng_states[chain:]
        _, energy, identity = _compute_rosenbluth_weight(
            model, workspace, codes, empty_segment, retrace, 0.0, rng_state
        )
        for sweep in range(len(thetas) + 1):
            for _ in range(ATTEMPTS_PER_SWEEP if sweep else 0):
                is_accepted, trial_energy, trial_identity = _run_regrowth_attempt(
                    model, workspace, codes, thetas[sweep - 1], rng_state
                )
                if is_accepted:
                    energy, identity = trial_energy, trial_identity
            # A chiral walk's first code is always T, and is not part of its word.
            observables[0, sweep, chain], observables[1, sweep, chain] = energy, identity - model.chiral
    return observables
