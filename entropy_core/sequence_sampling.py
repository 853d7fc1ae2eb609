"""Independent equilibrium sequences of a Potts model, with the right weights between its subfamilies."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from entropy_core.checks import Check, describe_failures
from entropy_core.errors import require_integer
from entropy_core.families.neighbors import reweight_rows
from entropy_core.families.settings import TRAINING_SAMPLER
from entropy_core.families.training.data import compute_data_moments
from entropy_core.formatting import Message, join_text
from entropy_core.inference.diagnostics import compute_standard_error
from entropy_core.inputs.constraints import AllowedLetters, FixedLetters, constrain_inputs
from entropy_core.inputs.loading import AlignmentSource, ModelSource, RunInputs, load_inputs
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.equilibrium import advance_chains, anneal_weighted_chains, create_driver, resample_rows
from entropy_core.potts.options import require_sampling
from entropy_core.potts.statistics import Agreement, compare_moments, compute_moments, estimate_noise_fraction
from entropy_core.progress import Phase, Progress, stream_result
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.sampling.driver import Driver
from entropy_core.sampling.progress import Running
from entropy_core.sampling.results import Draws
from entropy_core.sampling.settings import Settings
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

MAX_SEQUENCES = 1_000_000
_MAX_BATCH_SIZE = 25_000
"""Leaves room for unequal weights within annealing's limit on the number of chains."""
_MIN_BATCH_EFFECTIVE_SIZE = 512
_MIN_FINAL_SWEEP_COUNT = 16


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
    def verdict(self) -> str:
        if self.converged:
            return f"Drew {len(self.states):,} equilibrium sequences at T = {self.temperature:g}."
        return join_text(" ", ["No sequences were drawn.", *describe_failures(self.checks)])

    def format_fasta(self) -> bytes:
        """Return the sequences as FASTA, each with its energy in its header."""
        headers = (f"sample_{number} energy={energy:.6f}" for number, energy in enumerate(self.energies.tolist(), 1))
        return format_fasta(headers, self.states, self.alphabet)

    def _describe_method(self) -> MethodText:
        return MethodText(
            f"{len(self.states):,} sequences were drawn from the Potts model at T = {self.temperature:g}. Independent "
            "chains were annealed {}, resampled by their importance weights, and swept again.",
            ("Neal 2001",),
        )


class SamplingProgress(Progress[SampledSequences]):
    """The `Progress` that `iterate_sampling` yields."""


def iterate_sampling(
    model: ModelSource,
    count: int,
    *,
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
    inputs = constrain_inputs(load_inputs(model, alignment=alignment, alphabet=alphabet), fix, no_gaps, allowed)
    inputs.model.require_letter_order()
    system = PottsChains(inputs.model, None, temperature, TRAINING_SAMPLER, inputs.initial_states, device)
    driver = create_driver(system, settings.time_limit, settings.seed)
    return stream_result(_draw_batches(driver, system, inputs, int(count)), SamplingProgress)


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


def _draw_batches(driver: Driver, system: PottsChains, inputs: RunInputs, count: int) -> Running[SampledSequences]:
    model, batches = inputs.model, []
    context = model.alphabet, system.temperature, driver.settings.seed
    provenance = inputs.create_provenance(
        count=count, temperature=system.temperature, time_limit=driver.settings.time_limit, seed=driver.settings.seed
    )
    for indices in np.array_split(np.arange(count), -(-count // _MAX_BATCH_SIZE)):
        annealing = yield from anneal_weighted_chains(driver, system, max(len(indices), _MIN_BATCH_EFFECTIVE_SIZE))
        if not annealing.converged:
            return SampledSequences(
                np.empty((0, model.length), np.uint8), np.empty(0), *context, annealing.checks, provenance=provenance
            )
        draws = cast(Draws, annealing.draws)
        states = resample_rows(draws.states[-1], draws.weights, len(indices), driver.rng)
        driver.start_phase(Phase.DECORRELATING, chain_count=len(states))
        sweep_count = max(annealing.sweeps["anneal"] // 2, _MIN_FINAL_SWEEP_COUNT)
        batches.append((yield from advance_chains(driver, system, states, sweep_count)))
    states = np.concatenate(batches)
    energies = model.energies(states)
    notes = [*annealing.notes, *inputs.notes]
    if count > 1:
        notes.insert(
            0, Message("Mean energy: {energy:nats}", energy=(energies.mean(), compute_standard_error(energies)))
        )
    agreement = None
    if (alignment := inputs.initial_states.get("alignment")) is not None:
        agreement, comparison = _compare_with_alignment(states, alignment, model.states)
        notes.append(comparison)
    return SampledSequences(states, energies, *context, annealing.checks, agreement, tuple(notes), provenance)


def _compare_with_alignment(states: np.ndarray, alignment: np.ndarray, state_count: int) -> tuple[Agreement, str]:
    moments = compute_moments(states, state_count)
    agreement = compare_moments(compute_data_moments(reweight_rows(alignment), state_count), moments)
    ceiling = math.sqrt(1 - estimate_noise_fraction(states, moments, len(states)))
    return agreement, (
        f"Against the reweighted alignment: Pearson correlation of Cᵢⱼ {agreement.pearson:.3f} (the noise of "
        f"{len(states):,} sequences allows about {ceiling:.3f}), slope {agreement.slope:.2f}; "
        f"RMS error of the frequencies {agreement.frequency_rms_error:.4f}."
    )
