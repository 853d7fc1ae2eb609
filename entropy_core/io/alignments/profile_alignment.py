"""Alignment of a full-length sequence to a model's sites, by the letter frequencies of the model's own chains."""

import math
from typing import NamedTuple

import numpy as np

from entropy_core.errors import InputError
from entropy_core.io.alignments.alignment import UNKNOWN_STATE, encode_letters
from entropy_core.io.alignments.wild_type import WildType
from entropy_core.potts.letters import GAPS
from entropy_core.potts.model import PottsModel

MAX_WILD_TYPE_LENGTH = 40_000
"""Above titin's 35,000 residues."""
_PSEUDOCOUNT = 0.004  # of each site, spread over its letters
_BACKGROUND_FRACTION = 0.05  # of each site's letters, so that no single residue vetoes an alignment
_GAP_OPENING, _GAP_EXTENSION = -4.0, -0.5  # nats, about those of a profile HMM
_SHUFFLE_COUNT = 48
_MAX_P_VALUE = 1e-4
_MIN_COVERAGE = 0.5
_MAX_GAP_SHIFT = 12


class _Match(NamedTuple):
    positions: np.ndarray
    """As in `WildType`."""
    log_p_value: float


def align_wild_type(sequence: str, model: PottsModel) -> WildType:
    """Align `sequence`, which has no gaps. Raise `InputError` if no part of it belongs to the model's family."""
    from entropy_core.potts.frequencies import estimate_site_frequencies  # deferred, since it imports numba

    if len(sequence) > MAX_WILD_TYPE_LENGTH:
        raise InputError(f"A full-length wild type may have at most {MAX_WILD_TYPE_LENGTH:,} residues.")
    frequencies = estimate_site_frequencies(model)
    alphabets = model.metadata.candidate_alphabets if model.metadata.is_order_assumed else (model.alphabet,)
    aligners = [_ProfileAligner(frequencies, alphabet) for alphabet in alphabets]
    aligner, (positions, log_p_value) = min(
        ((aligner, aligner.find_match(sequence)) for aligner in aligners), key=lambda pair: pair[1].log_p_value
    )
    if log_p_value > math.log(_MAX_P_VALUE):
        raise InputError(
            "No part of it matches the model clearly better than its shuffled letters do, so it does not belong to "
            "the model's family, or is too distant to be aligned."
        )
    if (coverage := np.average(positions > 0, weights=1 - aligner.gap_frequencies)) < _MIN_COVERAGE:
        raise InputError(f"It is a fragment, which matches only {coverage:.0%} of the model's sites.")
    if len(sequence) < model.length and np.trim_zeros(positions).all():
        raise InputError("It may have been cut off. If it is complete, write a gap for each site that it lacks.")
    first, last = positions[positions > 0][[0, -1]]
    states = encode_letters([GAPS[0] + sequence], aligner.alphabet)[0]
    if not positions.all() and UNKNOWN_STATE not in states[positions]:
        positions = _shift_gaps(positions, states, model)
    other = aligner.find_match(sequence[: first - 1] + "X" * (last - first + 1) + sequence[last:])
    other_span = other.positions[other.positions > 0][[0, -1]] if other.log_p_value < math.log(_MAX_P_VALUE) else ()
    return WildType(sequence, tuple(positions.tolist()), tuple(map(int, other_span)))


def _shift_gaps(positions: np.ndarray, states: np.ndarray, model: PottsModel) -> np.ndarray:
    """Move internal gaps past residues while that lowers the energy, since frequencies ignore the couplings.

    `states` holds the gap's state, and then that of each residue.
    """
    while True:
        candidates = [positions]
        for start, stop in np.flatnonzero(np.diff(positions == 0, prepend=False, append=False)).reshape(-1, 2):
            for count in {1, stop - start} if start and stop < len(positions) else ():
                remainder = np.delete(positions, slice(start, start + count))
                indices = range(max(start - _MAX_GAP_SHIFT, 0), min(stop - count + _MAX_GAP_SHIFT, len(remainder)) + 1)
                candidates += [np.insert(remainder, index, [0] * count) for index in indices]
        if not (best := model.energies(states[np.array(candidates)]).argmin()):
            return positions
        positions = candidates[best]


class _ProfileAligner:
    """Aligns all the sites to any part of a sequence. Scores are log-odds against the model's mean composition."""

    def __init__(self, frequencies: np.ndarray, alphabet: str) -> None:
        from Bio.Align import PairwiseAligner  # deferred, since few runs need it

        is_gap = np.array([letter in GAPS for letter in alphabet])
        self.gap_frequencies = frequencies[:, is_gap].sum(axis=1)
        letters = frequencies * ~is_gap + _PSEUDOCOUNT / len(alphabet)
        background = letters.sum(axis=0) / letters.sum()
        odds = letters / letters.sum(axis=1, keepdims=True) / background
        # The last column scores an unknown letter.
        scores = np.pad(np.log((1 - _BACKGROUND_FRACTION) * odds + _BACKGROUND_FRACTION), [(0, 0), (0, 1)])
        # Biopython's gap scores are the same at every site. Lowering a site's match scores favours its deletion.
        scores += np.log(np.maximum(1 - self.gap_frequencies, _BACKGROUND_FRACTION))[:, None]
        matrix = np.zeros((max(scores.shape),) * 2)
        matrix[: scores.shape[0], : scores.shape[1]] = scores
        self._aligner = PairwiseAligner(
            substitution_matrix=matrix, open_gap_score=_GAP_OPENING, extend_gap_score=_GAP_EXTENSION
        )
        self._aligner.end_insertion_score = 0
        self._aligner.open_end_deletion_score = _GAP_EXTENSION
        self.alphabet, self._sites = alphabet, np.arange(len(frequencies), dtype=np.int32)

    def find_match(self, sequence: str) -> _Match:
        """Return the best alignment, with its p-value from a Gumbel distribution fitted to shuffled sequences."""
        states = np.minimum(encode_letters([sequence], self.alphabet)[0], len(self.alphabet)).astype(np.int32)
        alignment, rng = self._aligner.align(self._sites, states)[0], np.random.default_rng(0)
        positions = np.zeros(len(self._sites), int)
        for site_range, residue_range in zip(*alignment.aligned, strict=True):
            positions[slice(*site_range)] = np.arange(*residue_range) + 1
        scores = np.array([self._aligner.score(self._sites, rng.permutation(states)) for _ in range(_SHUFFLE_COUNT)])
        scale = max(scores.std() * math.sqrt(6) / math.pi, 1.0)  # the tail of a log-odds score falls as exp(−score)
        return _Match(positions, (scores.mean() - alignment.score) / scale - np.euler_gamma)
