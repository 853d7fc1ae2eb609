import math
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lattice import brute_force
from lattice.known_densities import KNOWN_ENSEMBLES

from entropy_core import InputError, Polymer, enumerate_polymer, enumeration
from entropy_core.lattice.options import REFERENCE_ENERGIES
from entropy_core.lattice.polymer import MAX_CHIRAL_LENGTHS
from entropy_core.lattice.prefix_tree import PrefixTree

A001412 = [6, 30, 150, 726, 3534, 16926, 81390, 387966, 1853886, 8809878, 41934150, 198842742]


@pytest.mark.parametrize(("length", "box"), KNOWN_ENSEMBLES)
def test_known_folds_and_densities(length, box):
    expected, ensemble = KNOWN_ENSEMBLES[length, box], enumerate_polymer(Polymer(length, box))
    assert ensemble.count == expected["count"]
    assert (ensemble.reference.moves, len(ensemble.reference.contacts)) == (expected["reference"], expected["contacts"])
    for energy in REFERENCE_ENERGIES:
        assert ensemble.density_of_states(energy).tolist() == expected[energy]


@pytest.mark.parametrize(
    ("length", "box", "count"),
    [
        (20, 4, 550_416),
        (38, 4, 60_503_510),
        (50, 4, 3_280_695),
        (62, 4, 3),
        (16, None, 494_757),
        (20, None, 26_714_018),
    ],
)
def test_known_chiral_counts(length, box, count):
    assert enumerate_polymer(Polymer(length, box)).count == count


def test_free_walks_match_the_published_series():
    counts = [enumerate_polymer(Polymer(bonds + 1, None, chiral=False)).count for bonds in range(1, 13)]
    # The straight rod has 6 orientations, and every other shape 24.
    assert [6 + 24 * (count - 1) for count in counts] == A001412


def test_hamiltonian_path_count_of_the_cube():
    ensemble = enumerate_polymer(Polymer(27, 3, chiral=False))
    assert (24 * ensemble.count, ensemble.count_up_to_mirror) == (4_960_608, 103_346)


def test_count_up_to_mirror_matches_brute_force():
    walks = brute_force.enumerate_walks(7, None, False)
    shapes = {min(word, word.translate(str.maketrans("HM", "MH"))) for word in walks}
    assert enumerate_polymer(Polymer(7, None, chiral=False)).count_up_to_mirror == len(shapes)


@st.composite
def draw_small_polymer(draw):
    box, chiral = draw(st.none() | st.tuples(*[st.integers(2, 4)] * 3)), draw(st.booleans())
    max_length = min(11, MAX_CHIRAL_LENGTHS[tuple(sorted(box or (4, 4, 4)))]) if chiral else 8
    return Polymer(max_length - draw(st.integers(0, max_length - 3)), box, chiral)


def assert_matches_brute_force(polymer, target):
    walks, ensemble = brute_force.enumerate_polymer_walks(polymer), enumerate_polymer(polymer)
    reference = polymer.reference or brute_force.find_most_compact(walks, polymer.sequence)
    assert (ensemble.count, ensemble.reference.moves) == (len(walks), reference)
    identities = [brute_force.compute_identity(word, target) for word in walks]
    for energy in polymer.energies:
        energies = brute_force.compute_energies(walks, reference, energy, polymer.sequence)
        assert ensemble.get_min_energy(energy) == energies.min()
        energies -= energies.min()
        joint = np.zeros((energies.max() + 1, len(target) + 1), int)
        np.add.at(joint, (energies, identities), 1)
        assert ensemble.joint_density(energy, target).tolist() == joint.tolist()
        assert ensemble.density_of_states(energy).tolist() == joint.sum(axis=1).tolist()


@given(draw_small_polymer(), st.data())
def test_any_small_polymer_reference_and_target_match_brute_force(polymer, data):
    words = st.sampled_from(list(brute_force.enumerate_polymer_walks(polymer)))
    reference = data.draw(st.none() | words)
    sequence = data.draw(st.none() | st.text("HP", min_size=polymer.length, max_size=polymer.length))
    assert_matches_brute_force(replace(polymer, reference=reference, sequence=sequence), data.draw(words))


DENSE_POLYMERS = [Polymer(21, (4, 2, 3)), Polymer(20, 3), Polymer(12, (3, 2, 2), False)]
PLANAR_POLYMERS = [
    Polymer(11, (4, 4, 1)),
    Polymer(8, (1, 3, 4)),
    Polymer(16, (4, 1, 4), False),
    Polymer(4, (1, 2, 4), False),
]


@pytest.mark.parametrize("polymer", DENSE_POLYMERS + PLANAR_POLYMERS, ids=str)
def test_dense_and_planar_boxes_match_brute_force(polymer):
    assert_matches_brute_force(polymer, next(iter(brute_force.enumerate_polymer_walks(polymer))))


@pytest.mark.parametrize("box", MAX_CHIRAL_LENGTHS)
def test_max_chiral_lengths_are_attained_and_not_exceeded(box, monkeypatch):
    max_length = MAX_CHIRAL_LENGTHS[box]
    with pytest.raises(InputError, match=f"maximum length for this box is {max_length}"):
        Polymer(max_length + 1, box)
    monkeypatch.setitem(MAX_CHIRAL_LENGTHS, box, 64)
    for length in (max_length, max_length + 1)[box == (4, 4, 4) :]:  # test_known_chiral_counts covers L = 62
        batches = PrefixTree(Polymer(length, box)).iterate_completions(slice(None))
        assert any(batch.walk_count for batch in batches) == (length == max_length)


def test_fold_geometry_matches_brute_force():
    word, sites = next(iter(brute_force.enumerate_walks(8, (2, 2, 2), False).items()))
    cube = Polymer(8, 2, chiral=False).fold(" ".join(word.lower()))
    assert cube.coordinates.tolist() == [list(site) for site in sites]
    assert set(cube.contacts) == brute_force.find_contacts(sites)
    assert cube.contact_order == sum(j - i for i, j in brute_force.find_contacts(sites))
    assert cube.exposure == 8 * 3
    assert cube.radius_of_gyration == pytest.approx(math.sqrt(3) / 2)


def test_progress_is_monotonic_and_only_the_last_snapshot_has_a_result():
    *intermediate, final = enumeration(Polymer(24))
    fractions = [snapshot.fraction for snapshot in (*intermediate, final)]
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1) and len(set(fractions)) > 4
    assert final.result.count == KNOWN_ENSEMBLES[24, 4]["count"] and not any(
        snapshot.result for snapshot in intermediate
    )


def test_a_long_enumeration_can_be_cancelled():
    *_, snapshot = islice(enumeration(Polymer(24, None)), 3)
    assert 0 < snapshot.fraction < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length": 2}, "length"),
        ({"length": 16.5}, "length"),
        ({"length": 10**9, "box": None}, "length"),
        ({"length": 28, "box": 3, "chiral": False}, "maximum length for this box is 27"),
        ({"length": 101, "box": None}, "length"),
        ({"length": 51, "box": (2, 5, 5)}, "maximum length for this box is 50"),
        ({"length": 4, "sequence": "HPH"}, "3 letters"),
        ({"length": 4, "sequence": "HPAH"}, "Letter 3"),
        ({"length": 4, "sequence": [1, 0, 0, 1]}, "string of H and P"),
        ({"length": 16, "box": 0}, "box must be an integer from 1"),
        ({"length": 4, "box": (1, 1, 4)}, "At most one side"),
        ({"length": 16, "box": (4, 4)}, "one side or three"),
        ({"length": 6, "reference": "CCT"}, "monomer 5 overlaps monomer 1"),
        ({"length": 6, "reference": "TT"}, "2 moves"),
        ({"length": 6, "reference": "TMT"}, "Move 2"),
        ({"length": 6, "reference": 7}, "word of moves"),
        ({"length": 9, "reference": "TTTTTT"}, "spans 5×5×1"),
        ({"length": 5, "chiral": False, "reference": "SHT"}, "first turn"),
    ],
)
def test_invalid_polymers_are_rejected_with_the_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        Polymer(**arguments)


@pytest.mark.parametrize(
    ("polymer", "message"),
    [
        (Polymer(16, 5), "side of the box"),
        (Polymer(32, None), r"about \d\.\de\+12"),
        (Polymer(20, None, chiral=False), r"about \d\.\de\+11"),
        (Polymer(64, chiral=False), "partial walks"),
    ],
    ids=str,
)
def test_enumeration_beyond_its_limits_is_rejected_with_the_cause(polymer, message):
    assert not polymer.is_enumerable
    with pytest.raises(InputError, match=message):
        enumerate_polymer(polymer)
