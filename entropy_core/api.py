"""The entropy of a Potts model, from files or objects: in one call, or as a stream of snapshots."""

from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.inputs.constraints import AllowedLetters, FixedLetters, compare_partition_functions, constrain_inputs
from entropy_core.inputs.loading import AlignmentSource, ModelSource, RunInputs, TargetSource, load_inputs
from entropy_core.io.checkpoints import Checkpoint, open_checkpoint, save_periodically
from entropy_core.methods.registry import require_method, run_method
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.potts.profiles import estimate_independent_entropy
from entropy_core.potts.reweighting import remove_rounding_bias
from entropy_core.progress import Phase
from entropy_core.sampling.progress import Running, Snapshot
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import THETA_PATH_SETTINGS, Settings
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

MAX_CHAIN_SITES = 50_000_000
_MIN_TIME_LIMIT = 1e-9
_MIGRATION_NOTE = (
    "The checkpoint has format version 1, whose work cannot be verified. "
    "The run restarted, with the checkpoint's chains among its initial states."
)


def entropy_run(
    model: ModelSource,
    target: TargetSource = None,
    *,
    alignment: AlignmentSource = None,
    chains: AlignmentSource = None,
    alphabet: str | None = None,
    fix: FixedLetters = None,
    no_gaps: bool = False,
    allowed: AllowedLetters = None,
    method: str = "auto",
    temperature: float = 1.0,
    sampler: str = DEFAULT_SAMPLER,
    device: str = "auto",
    theta_max: float = Settings.theta_max,
    nsteps: int = Settings.nsteps,
    nchains: int = Settings.nchains,
    nsweeps: int | None = None,
    nsweeps_zero: int | None = None,
    nsweeps_theta: int | None = None,
    tolerance: float = Settings.tolerance,
    time_limit: float = Settings.time_limit,
    seed: int = Settings.seed,
    checkpoint: str | Path | None = None,
    resume: bool = True,
) -> Running[None]:
    """Run `entropy` as a generator, to watch or stop it.

    Parameters
    ----------
    model, target, ...
        As in `entropy`. Bad input raises at the call, before the first snapshot.

    Yields
    ------
    Snapshot
        The progress, several times a second. The last one has the `result`. To stop the run, stop iterating.
    """
    arguments = locals()
    require_sampling(temperature, sampler, device)
    sizes = {field.name: arguments[field.name] for field in fields(Settings)}
    settings = validate_settings(method, target is not None, **sizes)
    unconstrained = load_inputs(model, target, alignment, chains, alphabet)
    inputs = constrain_inputs(unconstrained, fix, no_gaps, allowed)
    is_constrained = inputs is not unconstrained
    if (site_count := settings.nchains * inputs.model.length) > MAX_CHAIN_SITES:
        raise create_parameter_error("nchains", f"× sites must be at most {MAX_CHAIN_SITES:,}, not {site_count:,}.")

    choices = {"method": method, "sampler": sampler}
    identity = {**inputs.fingerprints, **choices, "temperature": float(temperature), **asdict(settings)}
    saved = open_checkpoint(Path(checkpoint), identity, resume) if checkpoint else Checkpoint(identity)
    if saved.migrated_states is not None:
        known_states = inputs.initial_states | {"checkpoint": saved.migrated_states}
        inputs = replace(inputs, initial_states=known_states, notes=(*inputs.notes, _MIGRATION_NOTE))
    target_states = inputs.target.states if inputs.target else None
    system_arguments = target_states, temperature, sampler, inputs.initial_states, device
    system = PottsChains(inputs.model, *system_arguments, allows_rounding=True)
    snapshots: Running[None] = (
        _add_context(snapshot, inputs, system, choices)
        for snapshot in run_method(method, system, settings, saved.journal)
    )
    if is_constrained:
        create_system = partial(PottsChains, unconstrained.model, *system_arguments, allows_rounding=True)
        snapshots = _add_constraint_probability(snapshots, create_system, method)
    return save_periodically(snapshots, checkpoint, saved) if checkpoint else snapshots


@copy_parameters(entropy_run)
def entropy(*args: Any, **kwargs: Any) -> EntropyResult:
    """Estimate the entropy of a Potts model, with its standard error and convergence checks.

    Parameters
    ----------
    model : PottsModel or path
        The model, or a file in one of the formats of docs/formats.md.
    target : path, str or array, optional
        The sequence that the θ path ends at. It changes the speed, not the entropy. If it is a full-length
        wild type, the sites in `fix` count along it.
    alignment, chains : path or array, optional
        The family's alignment, and saved chains. They are initial states, from which hidden basins are found.
    alphabet : str, optional
        "protein", "rna", "dna" or the letters, for a model file that does not determine them.
    fix, no_gaps, allowed : optional
        Constraints, as in `constrain_model`, such as fix="5=C,14=G". The entropy is then that of the sequences that
        satisfy them, and a second run gives `constraint_log_probability`.
    method : {"auto", "theta", "anneal"}
        "auto" takes the θ path if there is a target, and annealing if there is none or the θ path fails a check.
    temperature : float
        T in exp(−E/T).
    sampler : {"gibbs", "metropolized_gibbs", "metropolis"}
        The update of one site.
    device : {"auto", "cpu", "cuda"}
        Where the sweeps run. "auto" is the CPU, and "cuda" needs the `cuda` extra. `result.inputs["device"]` names it.
    theta_max : float
        The initial upper end of the θ path. It is raised until 10% of the chains equal the target.
    nsteps : int
        Points of the θ grid, both ends included.
    nchains : int
        Chains on the θ path. Half run forward, and half in reverse.
    nsweeps, nsweeps_zero, nsweeps_theta : int, optional
        Sweeps for each step of θ, at θ = 0 and at theta_max. By default they grow until `tolerance` is reached.
    tolerance : float
        The standard error to reach, in nats.
    time_limit : float
        Seconds after which sampling ends. Reading files and compiling come on top, and sweep counts that are given run
        in full.
    seed : int
        The same seed gives the same result on any number of threads, unless the time limit intervenes.
    checkpoint : path, optional
        A file to which the run is saved as it goes.
    resume : bool
        Whether to continue from `checkpoint` if it exists. Otherwise it is renamed to end in ".previous".

    Returns
    -------
    EntropyResult
        In nats. Its `entropy` is NaN if a check failed, and its `verdict` says why.

    Raises
    ------
    InputError
        If a file or a setting is invalid.

    References
    ----------
    Bennett (1976) and Neal (2001); see docs/methods.md and docs/bibliography.md.
    """
    return cast(EntropyResult, run_to_end(entropy_run(*args, **kwargs)).result)


def validate_settings(method: str, has_target: bool, **sizes: Any) -> Settings:
    """Refuse bad settings before any file is read. A size of None takes its default."""
    require_method(method, has_target)
    names = [field.name for field in fields(Settings)]
    if unknown := [name for name in sizes if name not in names]:
        raise InputError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(names)}.")
    return Settings(**{name: value for name, value in sizes.items() if value is not None})


def _add_context(snapshot: Snapshot, inputs: RunInputs, system: PottsChains, choices: dict[str, str]) -> Snapshot:
    """Add to the result what the methods do not know: names, notes on the inputs and the independent-site entropy."""
    if not (result := snapshot.result):
        return snapshot
    result = remove_rounding_bias(result, system)
    notes = [*result.notes, *system.notes, *inputs.notes]
    unused = [name for name in THETA_PATH_SETTINGS if getattr(result.settings, name) != getattr(Settings, name)]
    if result.method == "anneal" and unused:
        notes.append(f"Annealing chooses its own sizes. Only the θ path uses {', '.join(unused)}.")
    description = {
        **inputs.description,
        "fingerprint": inputs.model.fingerprint,
        "device": system.device_name,
        **choices,
    }
    settings = {"temperature": system.temperature, **choices, **asdict(result.settings)}
    if result.method == "anneal" and not result.replaced_attempt:
        settings = {name: value for name, value in settings.items() if name not in THETA_PATH_SETTINGS}
    provenance = inputs.create_provenance(**settings)
    result = replace(result, notes=tuple(notes), inputs=description, provenance=provenance)
    if result.draws:
        independent_entropy, error = estimate_independent_entropy(result.draws, inputs.model.states)
        result = replace(result, independent_entropy=independent_entropy, independent_error=error)
    return replace(snapshot, result=result)


def _add_constraint_probability(
    snapshots: Running[None], create_unconstrained: Callable[[], PottsChains], method: str
) -> Running[None]:
    """Follow a constrained run with an unconstrained one, in the time that is left. P is the ratio of their Z."""
    for last in snapshots:
        if not last.result or not last.result.converged:
            yield last
    if not (result := last.result) or not result.converged:
        return
    time_limit = max(result.settings.time_limit - result.seconds, _MIN_TIME_LIMIT)
    settings = replace(result.settings, time_limit=time_limit, seed=(result.settings.seed + 1) % 2**64)
    for snapshot in run_method(method, system := create_unconstrained(), settings):
        elapsed = result.seconds + snapshot.elapsed
        yield replace(
            last,
            stage=Phase.UNCONSTRAINED,
            phase=snapshot.phase,
            details=snapshot.details,
            elapsed=elapsed,
            seconds_left=snapshot.seconds_left,
            result=None,
        )
    reference = remove_rounding_bias(cast(EntropyResult, snapshot.result), system)
    log_probability, error, note = compare_partition_functions((result.log_z, result.log_z_error), reference)
    result = replace(result, constraint_log_probability=log_probability, constraint_log_probability_error=error)
    site_updates = result.site_updates + reference.site_updates
    result = replace(result, notes=(note, *result.notes), seconds=elapsed, site_updates=site_updates)
    yield replace(last, elapsed=elapsed, result=result)
