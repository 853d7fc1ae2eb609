"""The binary model formats: plmc's .model and .npz."""

import gzip
import itertools
import struct
from contextlib import suppress

import numpy as np
import pytest

from entropy_core import InputError, read_model

LENGTH, STATES = 4, 5
PAIRS = list(itertools.combinations(range(LENGTH), 2))
RNG = np.random.default_rng(0)
FIELDS, BLOCKS = RNG.normal(size=(LENGTH, STATES)), RNG.normal(size=(len(PAIRS), STATES, STATES))


def build_plmc_bytes(dtype="<f4", blocks=BLOCKS):
    def pack_floats(values):
        return np.asarray(values, dtype).tobytes()

    header = struct.pack("<5i", LENGTH, STATES, 7, 2, 100) + pack_floats([0.2, 0.01, 16, 0, 6.5]) + b".ACGU"
    metadata = pack_floats(np.ones(9)) + b"ACGU" + np.arange(LENGTH, dtype="<i4").tobytes()
    return header + metadata + b"".join(map(pack_floats, [np.ones_like(FIELDS), FIELDS, np.ones_like(blocks), blocks]))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
@pytest.mark.parametrize("alphabet", [None, "rna"])
def test_plmc_energies(tmp_path, compress, dtype, alphabet):
    (path := tmp_path / "family.model").write_bytes(compress(build_plmc_bytes(dtype)))
    model = read_model(path, alphabet)
    rows = list(itertools.product(range(STATES), repeat=LENGTH))
    expected = [
        -sum(FIELDS[range(LENGTH), x]) - sum(block[x[i], x[j]] for block, (i, j) in zip(BLOCKS, PAIRS, strict=True))
        for x in rows
    ]
    np.testing.assert_allclose(model.energies(rows), expected, atol=1e-5)
    assert np.array_equal(model.couplings, model.couplings.transpose(2, 3, 0, 1))
    assert (model.alphabet, model.name) == (".ACGU", "family")


@pytest.mark.parametrize(
    ("content", "alphabet", "expected_message"),
    [
        (build_plmc_bytes()[:-1], None, "truncated.* 1,461 bytes.* has 1,460"),
        (build_plmc_bytes()[:12], None, "truncated within its header"),
        (build_plmc_bytes() + b"\n", None, "corrupt"),
        (build_plmc_bytes(blocks=BLOCKS * np.nan), None, "NaN"),
        (build_plmc_bytes("<f8", BLOCKS * 1e60), None, "infinite"),
        (struct.pack("<5i", 30000, 21, 1, 0, 1), None, "would need"),
        (build_plmc_bytes(), "protein", "alphabet is .ACGU"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_plmc_is_rejected(tmp_path, content, alphabet, expected_message):
    (path := tmp_path / "family.model").write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_model(path, alphabet)


ARRAYS = {"potts_model_version": 1, "fields": FIELDS, "couplings": np.zeros(FIELDS.shape * 2), "alphabet": "-ACGU"}


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"potts_model_version": 2}, "version 2"),
        ({"potts_model_version": None}, "not written by write_model"),
        ({"couplings": None}, "corrupt"),
        ({"fields": np.array([{}], object)}, "allow_pickle"),
        ({"fields": FIELDS * np.nan}, "NaN"),
        ({"alphabet": "AB"}, "2 letters"),
        ({"couplings": np.zeros(3)}, "shape"),
        ({"couplings": RNG.normal(size=FIELDS.shape * 2)}, "symmetric"),
    ],
)
def test_invalid_npz_is_rejected(tmp_path, overrides, expected_message):
    np.savez(
        path := tmp_path / "m.npz", **{key: value for key, value in (ARRAYS | overrides).items() if value is not None}
    )
    with pytest.raises(InputError, match=expected_message):
        read_model(path)


def test_truncated_npz_is_rejected(tmp_path):
    np.savez(path := tmp_path / "m.npz", **ARRAYS)
    assert np.array_equal(read_model(path).fields, FIELDS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_model(path)


@pytest.mark.parametrize("mask", [1, 8])
def test_bit_flip_in_npz_is_rejected_or_harmless(tmp_path, mask):
    fields = np.arange(50.0).reshape(10, 5)  # couplings too long for zipfile to check before numpy reads their header
    np.savez(path := tmp_path / "m.npz", **ARRAYS | {"fields": fields, "couplings": np.zeros(fields.shape * 2)})
    original_bytes, fingerprint = path.read_bytes(), read_model(path).fingerprint
    header = original_bytes.index(b"couplings.npy")
    for offset in (*range(header, header + 170), *range(len(original_bytes) - 260, len(original_bytes))):
        path.write_bytes(
            original_bytes[:offset] + bytes([original_bytes[offset] ^ mask]) + original_bytes[offset + 1 :]
        )
        with suppress(InputError):
            assert read_model(path).fingerprint == fingerprint
