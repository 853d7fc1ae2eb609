"""Independent equilibrium sequences of a Potts model, with the right weights between its subfamilies."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any, cast

import numpy as np

from entropy_core.checks import Check, describe_failures
from entropy_core.errors import InputError, require_integer
from entropy_core.families.neighbors import reweight_rows
from entropy_core.families.settings import TRAINING_SAMPLER
from entropy_core.families.training.data import compute_data_moments
from entropy_core.formatting import Message, join_text
from entropy_core.inference.diagnostics import compute_standard_error
from entropy_core.inputs.constraints import AllowedLetters, FixedLetters, compare_partition_functions, constrain_inputs
from entropy_core.inputs.loading import AlignmentSource, ModelSource, RunInputs, TargetSource, load_inputs
from entropy_core.inputs.numbering import format_mutations
from entropy_core.io.alignments.reading import Target
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.equilibrium import anneal_weighted_chains, create_driver, draw_equilibrium_rows
from entropy_core.potts.families import IdentityFamily
from entropy_core.potts.letters import remove_gaps
from entropy_core.potts.model import MAX_SITES
from entropy_core.potts.neighborhood import Library, Neighborhood, draw_within_distance
from entropy_core.potts.options import require_sampling
from entropy_core.potts.statistics import Agreement, compare_moments, compute_moments, estimate_noise_fraction
from entropy_core.progress import Phase, Progress, stream_result
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.settings import Settings
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end
from entropy_core.units import format_count

MAX_SEQUENCES = 1_000_000
_REFERENCE_SAMPLE_SIZE = 400  # of the run without constraints, whose ln Z then has an error of about 0.05 nats


@dataclass(frozen=True, eq=False, repr=False)
class SampledSequences(Result):
    """Sequences drawn from a Potts model. If a check failed there are none, and `verdict` says why."""

    states: np.ndarray = field(repr=False)
    """(n, L) uint8 state indices."""
    energies: np.ndarray = field(repr=False)
    """E of each sequence, not divided by T."""
    alphabet: str
    temperature: float
    seed: int
    checks: tuple[Check, ...]
    agreement: Agreement | None = None
    """With the alignment, if one was given."""
    notes: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    entropy: float = math.nan
    """Of the distribution that was sampled, in nats. Its exponential is the effective size of the library."""
    entropy_error: float = math.nan
    constraint_log_probability: float = math.nan
    """ln of the probability that the model satisfies the constraints and the distance. NaN if there are none."""
    constraint_log_probability_error: float = math.nan
    constraint_note: str = ""
    """That probability as a sentence."""
    target: Target | None = None
    site_labels: tuple[str, ...] = ()
    """The target's letter and number at each site, such as "K15"."""

    @property
    def estimate(self) -> Estimate:
        """The mean energy."""
        if len(self.energies) < 2:
            return Estimate(float(self.energies[0]) if len(self.energies) else math.nan, math.nan)
        return Estimate(float(self.energies.mean()), compute_standard_error(self.energies))

    @property
    def sequences(self) -> list[str]:
        """The letters of each sequence."""
        return [row.tobytes().decode() for row in np.frombuffer(self.alphabet.encode(), np.uint8)[self.states]]

    @property
    def full_length_sequences(self) -> list[str]:
        """Each sequence without gaps, and within the other residues of the target if that is a full-length one."""
        wild_type = self.target and self.target.wild_type
        return wild_type.substitute_rows(self.sequences) if wild_type else list(map(remove_gaps, self.sequences))

    @property
    def mutations(self) -> list[str]:
        """The differences of each sequence from the target, such as "K15A:R17A". There are none without a target."""
        return list(self._iterate_mutations())

    @property
    def headline(self) -> str:
        """The library's entropy and effective size as a sentence, or "" if no sequences were drawn."""
        if math.isnan(self.entropy):
            return ""
        template = "Entropy of the library: {entropy:nats}, or effectively {count} sequences."
        return Message(template, entropy=(self.entropy, self.entropy_error), count=format_count(self.entropy))

    @property
    def verdict(self) -> str:
        if self.converged:
            return f"Drew {len(self.states):,} equilibrium sequences at T = {self.temperature:g}."
        return join_text(" ", ["No sequences were drawn.", *describe_failures(self.checks)])

    def format_fasta(self, full_length: bool = False) -> bytes:
        """Return `sequences` or `full_length_sequences` as FASTA, with the energy and any mutations in each header."""
        suffixes = (f" mutations={names or 'none'}" for names in self._iterate_mutations())
        records = zip_longest(
            self.energies.tolist(),
            self.full_length_sequences if full_length else self.sequences,
            suffixes,
            fillvalue="",
        )
        return b"".join(
            f">sample_{number} energy={energy:.6f}{suffix}\n{sequence}\n".encode()
            for number, (energy, sequence, suffix) in enumerate(records, 1)
        )

    def _list_report_lines(self, unit: str) -> list[str]:
        return [self.verdict, *filter(None, [self.headline, self.constraint_note]), *self.notes]

    def _iterate_mutations(self) -> Iterator[str]:
        if self.target:
            yield from format_mutations(self.states, self.target.states, self.site_labels, self.alphabet)

    def _describe_method(self) -> MethodText:
        rejection = " They were biased toward the target, and rejection sampling restricted them to max_distance."
        return MethodText(
            f"{len(self.states):,} sequences were drawn from the Potts model at T = {self.temperature:g}. Independent "
            "chains were annealed {}, resampled by their importance weights, and swept again."
            + rejection
            * (self.provenance.settings.get("max_distance") is not None),
            ("Neal 2001",),
        )


class SamplingProgress(Progress[SampledSequences]):
    """The `Progress` that `iterate_sampling` yields."""


def iterate_sampling(
    model: ModelSource,
    count: int,
    *,
    target: TargetSource = None,
    max_distance: int | None = None,
    alignment: AlignmentSource = None,
    alphabet: str | None = None,
    fix: FixedLetters = None,
    no_gaps: bool = False,
    allowed: AllowedLetters = None,
    temperature: float = 1.0,
    time_limit: float = Settings.time_limit,
    seed: int = Settings.seed,
    device: str = "auto",
) -> Generator[SamplingProgress, None, None]:
    """Run `draw_sequences` as a generator, to watch or stop it.

    Parameters
    ----------
    model, count, ...
        As in `draw_sequences`. Bad input raises at the call.

    Yields
    ------
    SamplingProgress
    """
    require_integer("count", count, 1, MAX_SEQUENCES)
    require_sampling(temperature, TRAINING_SAMPLER, device)
    settings = Settings(time_limit=time_limit, seed=seed)
    if max_distance is not None:
        require_integer("max_distance", max_distance, 0, MAX_SITES)
        if target is None:
            raise InputError(Message("{@max_distance} needs {@target}, from which mutations are counted."), "target")
    unconstrained = load_inputs(model, target, alignment, alphabet=alphabet)
    inputs = constrain_inputs(unconstrained, fix, no_gaps, allowed)
    inputs.model.require_letter_order()
    create_system = partial(
        PottsChains,
        temperature=temperature,
        sampler=TRAINING_SAMPLER,
        known_states=inputs.initial_states,
        device=device,
    )
    if inputs.target and max_distance is not None and max_distance < inputs.model.length:
        neighborhood = Neighborhood(inputs.model, inputs.target.states, int(max_distance))
        _require_reachable(neighborhood, inputs)
        family = IdentityFamily(inputs.model, inputs.target.states, temperature, inputs.initial_states, device)
        driver = create_driver(family.create_system(0.0), settings.time_limit, settings.seed)
        drawing, is_constrained = draw_within_distance(driver, family, neighborhood, int(count)), True
    else:
        driver = create_driver(system := create_system(inputs.model), settings.time_limit, settings.seed)
        drawing, is_constrained = _draw_library(driver, system, int(count)), inputs is not unconstrained
    provenance = inputs.create_provenance(
        count=int(count),
        max_distance=None if max_distance is None else int(max_distance),
        temperature=float(temperature),
        time_limit=settings.time_limit,
        seed=settings.seed,
    )
    create_reference = partial(create_system, unconstrained.model) if is_constrained else None
    return stream_result(_build_result(driver, drawing, create_reference, inputs, provenance), SamplingProgress)


@copy_parameters(iterate_sampling)
def draw_sequences(*args: Any, **kwargs: Any) -> SampledSequences:
    """Draw independent equilibrium sequences from a Potts model.

    Independent chains are annealed until their effective sample size reaches `count`, resampled by weight, and swept
    again. Subfamilies therefore have their right weights, even if no chain can move between them.

    Parameters
    ----------
    model : PottsModel or path
    count : int
        The number of sequences, up to 1,000,000.
    target : path, str or array, optional
        The wild type, aligned or full-length. Mutations and the sites in `fix` are counted along it.
    max_distance : int, optional
        Restrict the model to the sequences that differ from `target` at no more than this many sites.
    alignment : path or array, optional
        The family's alignment. Its rows reveal subfamilies, and the sequences are compared with its statistics.
    alphabet : str, optional
        "protein", "rna", "dna" or the letters, for a model file that does not determine them.
    fix, no_gaps, allowed : optional
        Constraints that every sequence satisfies, as in `constrain_model`.
    temperature : float
        T in exp(−E/T).
    time_limit : float
        Seconds after which annealing ends.
    seed : int
        The same seed gives the same sequences, unless the time limit intervenes.
    device : {"auto", "cpu", "cuda"}
        Where the sweeps run, as in `entropy`.

    Returns
    -------
    SampledSequences
        Empty, with `converged` false, if annealing failed a check.

    Raises
    ------
    InputError
        If a file or a setting is invalid.
    """
    return cast(SampledSequences, run_to_end(iterate_sampling(*args, **kwargs)).result)


def _require_reachable(neighborhood: Neighborhood, inputs: RunInputs) -> None:
    if len(sites := neighborhood.forced_sites) > neighborhood.max_distance:
        template = (
            "{@max_distance} must be at least {count}, since the constraints or the model forbid the target's "
            "letter at so many sites: {numbers}."
        )
        numbers = ", ".join(str(inputs.numbering.numbers[site]) for site in sites)
        raise InputError(Message(template, count=len(sites), numbers=numbers), "max_distance")


def _draw_library(driver: Driver, system: PottsChains, count: int) -> Running[Library]:
    rows, result = yield from draw_equilibrium_rows(driver, system, count)
    estimates = (result.entropy, result.entropy_error), (result.log_z, result.log_z_error)
    return Library(rows, result.checks, *estimates, result.notes)


def _build_result(
    driver: Driver,
    drawing: Running[Library],
    create_reference: Callable[[], PottsChains] | None,
    inputs: RunInputs,
    provenance: Provenance,
) -> Running[SampledSequences]:
    """`create_reference` gives the system without the constraints, if there are any."""
    library, model = (yield from drawing), inputs.model
    states = np.empty((0, model.length), np.uint8) if library.rows is None else library.rows
    result = SampledSequences(
        states,
        model.energies(states) if len(states) else np.empty(0),
        model.alphabet,
        provenance.settings["temperature"],
        driver.settings.seed,
        library.checks,
        provenance=provenance,
        target=inputs.target,
        site_labels=tuple(inputs.numbering.labels) if inputs.target else (),
    )
    if library.rows is None:
        return result
    result = replace(result, entropy=library.entropy[0], entropy_error=library.entropy[1])
    notes: list[str] = []
    max_distance = provenance.settings["max_distance"]
    if create_reference:
        driver.update_progress(stage=Phase.UNCONSTRAINED)
        reference = yield from anneal_weighted_chains(driver, create_reference(), _REFERENCE_SAMPLE_SIZE)
        value, error, note = compare_partition_functions(library.log_z, reference, max_distance is not None)
        result = replace(
            result, constraint_log_probability=value, constraint_log_probability_error=error, constraint_note=note
        )
    if inputs.target:
        distances = np.count_nonzero(states != inputs.target.states, axis=1)
        notes.append(
            f"The sequences have {distances.min()} to {distances.max()} mutations, {distances.mean():.1f} on average, "
            f"and {len(set(map(bytes, states))):,} of them are distinct."
        )
    if len(states) > 1:
        notes.append(Message("Mean energy: {energy:nats}", energy=tuple(result.estimate)))
    notes += [*library.notes, *inputs.notes]
    if (alignment := inputs.initial_states.get("alignment")) is not None and max_distance is None:
        agreement, comparison = _compare_with_alignment(states, alignment, model.states)
        return replace(result, agreement=agreement, notes=(*notes, comparison))
    return replace(result, notes=tuple(notes))


def _compare_with_alignment(states: np.ndarray, alignment: np.ndarray, state_count: int) -> tuple[Agreement, str]:
    moments = compute_moments(states, state_count)
    agreement = compare_moments(compute_data_moments(reweight_rows(alignment), state_count), moments)
    ceiling = math.sqrt(1 - estimate_noise_fraction(states, moments, len(states)))
    return agreement, (
        f"Against the reweighted alignment: Pearson correlation of Cᵢⱼ {agreement.pearson:.3f} (the noise of "
        f"{len(states):,} sequences allows about {ceiling:.3f}), slope {agreement.slope:.2f}; "
        f"RMS error of the frequencies {agreement.frequency_rms_error:.4f}."
    )
