"""From an alignment to the bound on its entropy, or to a Potts model: in one call, or as a stream of snapshots."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, cast

from entropy_core.errors import InputError
from entropy_core.families.bound import FamilyBound, iterate_bound
from entropy_core.families.filtering import filter_alignment
from entropy_core.families.preparation import iterate_preparation
from entropy_core.families.settings import TRAINING_SAMPLER, FitSettings
from entropy_core.families.sources import TrainingSource, WeightsSource, load_weighted_alignment
from entropy_core.families.training.checkpoints import describe_fit_identity, open_fit_checkpoint, save_fit_periodically
from entropy_core.families.training.data import require_trainable
from entropy_core.families.training.results import FitResult
from entropy_core.families.training.run import Fitting, run_fit
from entropy_core.formatting import Message
from entropy_core.io.alignments.alignment import Alignment
from entropy_core.io.files import strip_suffixes
from entropy_core.potts.options import require_sampling
from entropy_core.progress import Progress, Working, stream_result
from entropy_core.provenance import Provenance, record_arrays, record_file
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end

_MAX_BOUND_LETTERS = 105_000
"""Sites × states: 5,000 protein sites."""


def iterate_fit(
    alignment: TrainingSource,
    *,
    alphabet: str | None = None,
    target: float | None = None,
    reweighting: bool = True,
    clustering_seqid: float | None = None,
    weights: WeightsSource = None,
    keep_gap_columns: bool = False,
    keep_fragments: bool = False,
    time_limit: float = FitSettings.time_limit,
    seed: int = FitSettings.seed,
    device: str = "auto",
    checkpoint: str | Path | None = None,
    resume: bool = True,
) -> Fitting[None]:
    """Run `fit_model` as a generator, to watch or stop it.

    Parameters
    ----------
    alignment, alphabet, ...
        As in `fit_model`.

    Yields
    ------
    FitSnapshot
        The progress, after each gradient step. The last one has the `result`. To stop the fit, stop iterating.
    """
    require_sampling(1.0, TRAINING_SAMPLER, device)
    settings = FitSettings(target, reweighting, time_limit, seed, clustering_seqid, keep_gap_columns, keep_fragments)
    loaded = _load_alignment(alignment, alphabet, weights, settings)
    filtered = filter_alignment(loaded, settings)
    require_trainable(filtered.states.shape[1], len(filtered.alphabet))
    name = strip_suffixes(alignment) if isinstance(alignment, str | Path) else "fit"
    provenance = _record_provenance(alignment, weights, loaded, settings)
    if not checkpoint:
        return run_fit(filtered, name, settings, provenance, device)
    identity = describe_fit_identity(loaded, settings)
    state = open_fit_checkpoint(Path(checkpoint), identity, name, resume)
    snapshots = run_fit(filtered, name, settings, provenance, device, state)
    return save_fit_periodically(snapshots, Path(checkpoint), identity)


@copy_parameters(iterate_fit)
def fit_model(*args: Any, **kwargs: Any) -> FitResult:
    """Fit a dense Potts model to an alignment by Boltzmann learning, and verify it on fresh equilibrium chains.

    Parameters
    ----------
    alignment : path, Alignment, iterable of str, or array
        A file in any format of `read_alignment`, aligned sequences, or (n, L) state indices.
    alphabet : str, optional
        "protein", "rna", "dna" or the letters. It is detected unless `alignment` is an array.
    target : float, optional
        Train on all rows, and stop at this Pearson correlation of Cᵢⱼ, as adabmDCA does with 0.95. By default some
        clusters of rows are held out, and training stops where the model's entropy equals their cross-entropy.
    reweighting : bool
        By default, rows that are more similar than chance explains share one weight, and counts or weights in the file
        are obeyed. With a `target`, that similarity is 80% identity. False counts every observation once.
    clustering_seqid : float, optional
        Drop duplicates, and let rows above this identity share one weight, whatever the data or the file say.
    weights : path or array, optional
        One for each row, as in adabmDCA. Whole numbers are counts of independent observations.
    keep_gap_columns, keep_fragments : bool
        Whether to keep the columns that are mostly gaps, and the rows that span less than 75% of the columns or lack a
        chain of a complex. With a `target`, both are kept.
    time_limit : float
        Seconds for this call, of which training may take 60%.
    seed : int
        The same seed gives the same model, unless the time limit intervenes.
    device : {"auto", "cpu", "cuda"}
        Where the sweeps run, as in `entropy`.
    checkpoint : path, optional
        A file to which the fit is saved as it goes.
    resume : bool
        Whether to continue from `checkpoint` if it exists. Otherwise it is renamed to end in ".previous".

    Returns
    -------
    FitResult
        With the best model found, and the `bound` on the family's entropy. If `converged` is false, its `verdict` says
        why.

    Raises
    ------
    InputError
        If a setting is invalid, or the alignment is unaligned, too small or too large, or its weighting is ambiguous.

    References
    ----------
    Tieleman (2008), and Geyer and Thompson (1992); see docs/fitting.md.
    """
    return cast(FitResult, run_to_end(iterate_fit(*args, **kwargs)).result)


def iterate_family_bound(
    alignment: TrainingSource,
    *,
    alphabet: str | None = None,
    reweighting: bool = True,
    clustering_seqid: float | None = None,
    weights: WeightsSource = None,
    keep_gap_columns: bool = False,
    keep_fragments: bool = False,
    time_limit: float = FitSettings.time_limit,
    seed: int = FitSettings.seed,
) -> Generator[Progress[FamilyBound], None, None]:
    """Run `estimate_family_bound` as a generator, to watch or stop it.

    Parameters
    ----------
    alignment, alphabet, ...
        As in `fit_model`.

    Yields
    ------
    Progress
        The last one has the `result`.
    """
    settings = FitSettings(None, reweighting, time_limit, seed, clustering_seqid, keep_gap_columns, keep_fragments)
    loaded = _load_alignment(alignment, alphabet, weights, settings)
    filtered, provenance = filter_alignment(loaded, settings), _record_provenance(alignment, weights, loaded, settings)
    if (length := filtered.states.shape[1]) > (limit := _MAX_BOUND_LETTERS // len(filtered.alphabet)):
        raise InputError(
            f"The alignment has {length:,} sites, and the limit for its alphabet is {limit:,}.", "alignment"
        )

    def compute_bound() -> Working[FamilyBound]:
        family = yield from iterate_preparation(filtered, settings)
        return (yield from iterate_bound(family, settings, provenance))

    return stream_result(compute_bound(), Progress)


@copy_parameters(iterate_family_bound)
def estimate_family_bound(*args: Any, **kwargs: Any) -> FamilyBound:
    """Bound the entropy of the family that an alignment came from, without fitting a Potts model.

    Parameters
    ----------
    alignment, alphabet, reweighting, clustering_seqid, weights, keep_gap_columns, keep_fragments, seed
        As in `fit_model`.
    time_limit : float
        Seconds. A limit that is too short gives a looser bound, and no lower end.

    Returns
    -------
    FamilyBound
        In nats, with its `family_entropy_interval` and its `learning_curve`.

    References
    ----------
    Trinquier et al. (2021); see docs/fitting.md.
    """
    return cast(FamilyBound, run_to_end(iterate_family_bound(*args, **kwargs)).result)


def _load_alignment(
    source: TrainingSource, alphabet: str | None, weights: WeightsSource, settings: FitSettings
) -> Alignment:
    if weights is not None and (settings.clustering_seqid or not settings.reweighting):
        other = "{@clustering_seqid}" if settings.reweighting else "{@reweighting=False}"
        raise InputError(Message(f"Give either {{@weights}} or {other}, since each sets the weights."), "weights")
    return load_weighted_alignment(source, alphabet, weights)


def _record_provenance(
    source: TrainingSource, weights: WeightsSource, loaded: Alignment, settings: FitSettings
) -> Provenance:
    records = [record_file("alignment", source) or record_arrays("alignment", "alignment", loaded.states)]
    if weights is not None and loaded.weights is not None:
        records.append(record_file("weights", weights) or record_arrays("weights", "weights", loaded.weights))
    return Provenance(tuple(records), vars(settings))
