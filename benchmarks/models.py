"""Model files for the benchmarks: three real families from a data directory, and generated models."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from entropy_core import PottsModel, read_alignment, write_model
from entropy_core.potts.model import ALPHABETS
from entropy_core.potts.profiles import count_site_states

FAMILIES = {"RF00379": "rna", "PF00014": "protein", "CM": "protein"}


class ModelFiles(NamedTuple):
    params: Path
    target: Path
    alphabet: str


def get_family_files(data_directory: Path, name: str) -> ModelFiles:
    return ModelFiles(
        data_directory / f"models/{name}.params.dat.gz", data_directory / f"models/{name}.target.fasta", FAMILIES[name]
    )


def read_reference(data_directory: Path, name: str) -> dict[str, float]:
    return json.loads((data_directory / "reference/models.json").read_text())[name]


def draw_random_protein(length: int, density: float, seed: int = 0) -> PottsModel:
    """Couple a fraction `density` of the pairs, scaled so that the total coupling per site is about constant."""
    rng = np.random.default_rng(seed)
    couplings = np.zeros((length, 21, length, 21), np.float32)
    for i in range(length):
        partners = i + 1 + np.flatnonzero(rng.random(length - 1 - i) < density)
        blocks = rng.normal(0, 0.7 / (length * density) ** 0.5, (len(partners), 21, 21))
        couplings[i, :, partners], couplings[partners, :, i] = blocks, blocks.transpose(0, 2, 1)
    return PottsModel(rng.normal(0, 1.8, (length, 21)), couplings, ALPHABETS["protein"])


def draw_protein_like(alignment: Path, length: int) -> PottsModel:
    """Return random dense couplings, with the fields of an alignment's independent sites."""
    model = draw_random_protein(length, 1.0)
    counts = count_site_states(read_alignment(alignment, model).states, model.states)
    return PottsModel(np.log(counts + 1), model.couplings, model.alphabet)


def write_random_protein(path: Path, length: int, density: float, seed: int = 0) -> ModelFiles:
    model = draw_random_protein(length, density, seed)
    write_model(model, path)
    (target := path.with_name(f"{path.name}.fasta")).write_text(f">best\n{model.decode(model.fields.argmax(axis=1))}\n")
    return ModelFiles(path, target, "protein")
