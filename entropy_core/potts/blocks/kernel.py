"""The compiled update of one block of sites.

Each configuration of the block belongs to one *mode*. A mode proposes a configuration site by site, from the fields of
the sites outside the block, of those already drawn, and of the mode's typical letters at the rest. The update draws
one proposal from some of the other modes, and chooses among them and the current configuration by importance
weight. That is a Gibbs step on the joint distribution of the proposals, so it has detailed balance for any modes.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

_MIN_LOGIT = -30.0  # relative to a site's largest; skipping smaller terms saves most exponentials in a frozen block


class Block(NamedTuple):
    """Fields and couplings are divided by T."""

    sites: np.ndarray
    neighbours: np.ndarray
    """The other sites that are coupled to the block."""
    fields: np.ndarray
    """(site, state)."""
    couplings: np.ndarray
    """(site, state, site × state), within the block."""
    log_profiles: np.ndarray
    """(mode, site, state). A configuration belongs to the mode in which it has the largest sum."""
    lookahead_fields: np.ndarray
    """(mode, site, state): the field that stands for the later sites while a proposal is drawn."""
    proposal_probabilities: np.ndarray
    """Of each mode. It divides the proposal's weight, so a rare mode is entered at the same rate with less work."""


class Ensemble(NamedTuple):
    """exp(−scale·E/T + strength·Σᵢ bias[i, xᵢ]), where each chain has its own bias."""

    couplings: np.ndarray
    """The model's, which are clipped at `min_coupling` as in the sweeps."""
    min_coupling: float
    temperature: float
    reference: np.ndarray
    """Only the letters that differ from it cost time."""
    scale: float
    strength: float
    biases: np.ndarray
    bias_indices: np.ndarray


_inlined = njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_inlined
def _add_outer_fields(
    block: Block, ensemble: Ensemble, states: np.ndarray, chains: np.ndarray, rows: np.ndarray, logits: np.ndarray
) -> None:
    """Add to zeroed `logits` every term but the couplings within the block. Its last row and `rows` are scratch."""
    (size, state_count), factor = block.fields.shape, ensemble.scale / ensemble.temperature
    for neighbour in block.neighbours:
        for letter in range(state_count):
            for index in range(size):
                for state in range(state_count):
                    coupling = ensemble.couplings[neighbour, letter, block.sites[index], state]
                    rows[letter, index * state_count + state] = factor * max(coupling, ensemble.min_coupling)
        common = ensemble.reference[neighbour]
        for column in range(size * state_count):
            logits[len(chains), column] += rows[common, column]
        for row in range(len(chains)):
            own = states[chains[row], neighbour]
            if own != common:
                for column in range(size * state_count):
                    logits[row, column] += rows[own, column] - rows[common, column]
    for row in range(len(chains)):
        for index in range(size):
            for state in range(state_count):
                bias = ensemble.biases[ensemble.bias_indices[chains[row]], block.sites[index], state]
                own_terms = ensemble.scale * block.fields[index, state] + ensemble.strength * bias
                logits[row, index * state_count + state] += logits[len(chains), index * state_count + state] + own_terms


@_inlined
def _find_mode(log_profiles: np.ndarray, letters: np.ndarray) -> int:
    best_mode, best_score = 0, -np.inf
    for mode in range(len(log_profiles)):
        score = 0.0
        for index in range(len(letters)):
            score += log_profiles[mode, index, letters[index]]
        if score > best_score:
            best_mode, best_score = mode, score
    return best_mode


@_inlined
def _draw_uniform(seeds: np.ndarray, chain: int) -> float:
    """Advance the chain's linear congruential generator (Knuth's MMIX), and return its high bits."""
    seeds[chain] = seeds[chain] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(seeds[chain] >> np.uint64(11)) * 2.0**-53


@_inlined
def _scan_sites(
    block: Block,
    scale: float,
    mode: int,
    logits: np.ndarray,
    scratch: np.ndarray,
    letters: np.ndarray,
    uniforms: np.ndarray,
) -> float:
    """Draw `letters` from a mode's proposal, or keep them if `uniforms` is empty. Return their log-weight."""
    (size, state_count), log_weight, product = block.fields.shape, -math.log(block.proposal_probabilities[mode]), 1.0
    for column in range(size * state_count):
        scratch[0, column] = logits[column]
    for index in range(size):
        max_logit, total = -np.inf, 0.0
        for state in range(state_count):
            lookahead = scale * block.lookahead_fields[mode, index, state]
            scratch[1, state] = scratch[0, np.uintp(index * state_count + state)] + lookahead
            max_logit = max(max_logit, scratch[1, state])
        for state in range(state_count):
            logit = scratch[1, state] - max_logit
            if logit > _MIN_LOGIT:
                total += math.exp(logit) if logit < 0 else 1.0
            scratch[1, state] = total
        if len(uniforms):
            letters[index] = 0
            for state in range(state_count - 1):
                letters[index] += scratch[1, state] <= uniforms[index] * total
        letter = letters[index]
        log_weight += max_logit - scale * block.lookahead_fields[mode, index, letter]
        product *= total
        if product > 1e200:
            log_weight, product = log_weight + math.log(product), 1.0
        for column in range(np.uintp((index + 1) * state_count), np.uintp(size * state_count)):
            scratch[0, column] += scale * block.couplings[index, letter, column]
    return log_weight + math.log(product)


@njit(cache=True, nogil=True, error_model="numpy")
def update_block(block: Block, ensemble: Ensemble, states: np.ndarray, seeds: np.ndarray, modes: np.ndarray) -> None:
    """Update `states` and `seeds` in place. `modes` receives each chain's mode before and after, as its two rows."""
    (mode_count, size, state_count), scale = block.log_profiles.shape, ensemble.scale
    letters, is_proposed = np.empty((len(states) + 1, size), np.uint8), np.empty((len(states), mode_count), np.uint8)
    chains, active_count = np.empty(len(states), np.intp), 0
    for chain in range(len(states)):
        for index in range(size):
            letters[chain, index] = states[chain, block.sites[index]]
        modes[0, chain] = modes[1, chain] = _find_mode(block.log_profiles, letters[chain])
        is_active = False
        for mode in range(mode_count):
            is_drawn = _draw_uniform(seeds, chain) < block.proposal_probabilities[mode]
            is_proposed[chain, mode] = is_drawn and mode != modes[0, chain]
            is_active |= is_proposed[chain, mode] != 0
        chains[active_count] = chain
        active_count += is_active

    logits, scratch = np.zeros((active_count + 1, size * state_count)), np.empty((state_count, size * state_count))
    _add_outer_fields(block, ensemble, states, chains[:active_count], scratch, logits)
    uniforms, proposal = np.empty(size), letters[len(states)]
    for row in range(active_count):
        chain, log_total = chains[row], 0.0
        for trial in range(mode_count + 1):  # the current configuration, then each proposal
            mode, drawn_count = (trial - 1, size) if trial else (modes[0, chain], 0)
            if trial and not is_proposed[chain, mode]:
                continue
            for index in range(size):
                proposal[index], uniforms[index] = letters[chain, index], _draw_uniform(seeds, chain)
            log_weight = _scan_sites(block, scale, mode, logits[row], scratch, proposal, uniforms[:drawn_count])
            if not trial:
                log_total = log_weight
            elif log_weight > log_total + _MIN_LOGIT and _find_mode(block.log_profiles, proposal) == mode:
                log_total = np.logaddexp(log_total, log_weight)
                if _draw_uniform(seeds, chain) < math.exp(log_weight - log_total):  # reservoir sampling
                    modes[1, chain] = mode
                    for index in range(size):
                        states[chain, block.sites[index]] = proposal[index]
