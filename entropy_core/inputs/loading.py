"""Loading of a model with its target, alignment and saved chains, each given as a path or as an object."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError, attribute_errors
from entropy_core.inputs.numbering import SiteNumbering
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.io.alignments.reading import Target, load_alignment, load_target
from entropy_core.io.files import format_excerpt
from entropy_core.io.models.adabmdca import find_directory_files
from entropy_core.io.models.formats import read_model
from entropy_core.potts.letter_order import infer_letter_order
from entropy_core.potts.model import PottsModel
from entropy_core.provenance import InputRecord, Provenance, compute_fingerprint, record_arrays, record_file

ModelSource: TypeAlias = PottsModel | str | Path
TargetSource: TypeAlias = Target | str | Path | ArrayLike | None
AlignmentSource: TypeAlias = Alignment | str | Path | ArrayLike | None


@dataclass(frozen=True, eq=False)
class RunInputs:
    """The validated inputs of one entropy run."""

    model: PottsModel
    target: Target | None
    initial_states: dict[str, np.ndarray]
    """(n, L) initial states for chains, under the keys "alignment" and "saved"."""
    notes: tuple[str, ...]
    sequence_arguments: dict[str, Any]
    """The `alignment` and `chains` keywords that give `entropy_run` these initial states and notes."""
    provenance: Provenance
    """The record of each input. Its settings are the constraints."""
    allowed_letters: str = ""
    """Under constraints, the letters that each site allows, with a space between sites."""

    @property
    def numbering(self) -> SiteNumbering:
        return SiteNumbering(self.model, self.target)

    @property
    def description(self) -> dict[str, str]:
        """The model's name and alphabet and the target's name and sequence, as stored in a result."""
        metadata = self.model.metadata
        names = {"model": self.model.name, "alphabet": self.model.alphabet, "source": metadata.source}
        names["letter_order"] = "assumed" if metadata.is_order_assumed else "known"
        names |= {"allowed_letters": self.allowed_letters} if self.allowed_letters else {}
        return names | ({"target": self.target.name, "target_sequence": self.target.sequence} if self.target else {})

    @property
    def fingerprints(self) -> dict[str, str]:
        """A content hash of each input, which identifies a checkpoint or a cached result."""
        sequences = self.initial_states | ({"target": self.target.states} if self.target else {})
        digests = {name: compute_fingerprint(states) for name, states in sequences.items()}
        return {"model": self.model.fingerprint, **digests}

    def create_provenance(self, **settings: Any) -> Provenance:
        return replace(self.provenance, settings={**settings, **self.provenance.settings})


def load_inputs(
    model: ModelSource,
    target: TargetSource = None,
    alignment: AlignmentSource = None,
    chains: AlignmentSource = None,
    alphabet: str | None = None,
) -> RunInputs:
    """Read the arguments that are paths, and validate the sequences against `model`.

    If the model's file stores no letter order, the sequences decide it, and the returned model has that alphabet.
    """
    paths = {"model": None, "alignment": alignment, "chains": chains}
    if isinstance(model, str | os.PathLike):
        with attribute_errors("model"):
            model = read_model(model, alphabet)
        paths["model"] = model.metadata.source
    if not isinstance(model, PottsModel):
        raise InputError(f"The model must be a PottsModel or a path, not {type(model).__name__}.")
    sources: dict[str, Any] = {"alignment": alignment, "chains": chains, "target": target}
    for role, source in sources.items():
        if isinstance(source, str | Path):
            with attribute_errors(role):
                sources[role] = (load_target if role == "target" else load_alignment)(source, model)
    model = _infer_letter_order(
        model, [source for source in sources.values() if isinstance(source, Alignment | Target)]
    )
    sources = {
        role: source.recode(model.alphabet) if isinstance(source, Alignment | Target) else source
        for role, source in sources.items()
    }

    notes, initial_states, loaded_target = list(model.metadata.notes), {}, sources.pop("target")
    if model.metadata.is_order_assumed:
        notes.append(
            f"The model file stores no letter order, and no sequences decide it, so {model.alphabet} was assumed. "
            "The entropy does not depend on it."
        )
    if isinstance(loaded_target, Target):
        notes.append(f"Target: {format_excerpt(loaded_target.name)}.")
        if loaded_target.wild_type:
            notes.append(loaded_target.wild_type.describe_mapping())
    elif loaded_target is not None:
        states = model.as_states(loaded_target)[0]
        loaded_target = Target("target", states, model.decode(states))
    saved_chains = sources["chains"]
    if saved_chains is None and (saved_chains := model.metadata.chains) is not None:
        notes.append(f"The {len(saved_chains):,} chains that were saved with the model serve as initial states.")
    for name, rows in (("alignment", sources["alignment"]), ("saved", saved_chains)):
        if isinstance(rows, Alignment):
            notes += rows.describe_rows(name)
            rows = rows.initial_states
        if rows is not None:
            initial_states[name] = model.as_states(rows)
    records = [record_file("model", paths["model"]) or InputRecord("model", model.name, f"values:{model.fingerprint}")]
    if loaded_target:
        records.append(
            record_file("target", target) or record_arrays("target", loaded_target.name, loaded_target.states)
        )
    for name, states in initial_states.items():
        role = "chains" if name == "saved" else name
        records.append(record_file(role, paths[role]) or record_arrays(role, f"{len(states):,} sequences", states))
    return RunInputs(model, loaded_target, initial_states, tuple(notes), sources, Provenance(tuple(records)))


def list_input_files(sources: Iterable[object]) -> list[Path]:
    """Return the `sources` that may be paths, and the model and chains of each that is a directory."""
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    for directory in list(filter(os.path.isdir, paths)):
        with suppress(InputError):  # reported when the model is read
            paths += filter(None, find_directory_files(directory))
    return paths


def _infer_letter_order(model: PottsModel, sources: list[Alignment | Target]) -> PottsModel:
    """Let the first source that can decide the order do so. If none can, the first source gives the best guess."""
    guesses = []
    for source in sources if model.metadata.candidate_alphabets else []:
        source = source.recode(model.alphabet)
        states = model.as_states(source.initial_states if isinstance(source, Alignment) else source.states)
        guesses.append(infer_letter_order(model, states))
        if not guesses[-1].metadata.candidate_alphabets:
            return guesses[-1]
    return next(iter(guesses), model)
