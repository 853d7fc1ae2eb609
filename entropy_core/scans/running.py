"""Execution of a scan, in one call or as a stream of job outcomes."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from entropy_core.errors import InputError
from entropy_core.inputs.loading import (
    AlignmentSource,
    ModelSource,
    RunInputs,
    TargetSource,
    list_input_files,
    load_inputs,
)
from entropy_core.io.alignments.reading import load_alignment, load_target
from entropy_core.io.atomic import require_writable_directory
from entropy_core.io.guard import OutputGuard
from entropy_core.io.results.layout import require_valid_label
from entropy_core.io.tables.writing import describe_table_file, format_csv
from entropy_core.potts.model import resolve_alphabet
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.scans.executors import WorkerPool, open_worker_pool
from entropy_core.scans.jobs import (
    JobOutcome,
    ScanJob,
    compute_cache_file_name,
    read_cached_result,
    write_cached_result,
)
from entropy_core.scans.plan import ModelSources, assign_model_names, create_job_options, expand_settings_grid
from entropy_core.scans.table import COLUMNS, build_scan_table, compute_converged_fraction
from entropy_core.signatures import expand_keywords

_MAX_PENDING_BYTES = 2 * 2**30


class Scan:
    """A validated grid of entropy runs. `run` executes the jobs, and `finish` builds the table.

    Parameters
    ----------
    models : PottsModel, str, Path, or an iterable or mapping of these
        Paths are sorted in natural order. A mapping supplies the names and the order.
    target : Target, str, Path or array_like, optional
        The target sequence of the θ path, shared by all models.
    alignment, chains : Alignment, str, Path or array_like, optional
        Sequences from which some chains start.
    alphabet : str, optional
        The alphabet of the model files, as in `read_model`.
    device : str
        Where the sweeps of every job run, as in `entropy`.
    output : str or Path, optional
        The output directory. Each result is cached in `<label>.jobs/`, from which a rerun reads it, and the table is
        written to `<label>.csv`. By default nothing is written.
    label : str
        The base name of those outputs.
    executor : concurrent.futures.Executor, optional
        Runs the jobs. By default they run one at a time in this process.
    scheduler : str, optional
        The address, `tcp://HOST:PORT`, of a Dask scheduler to use instead of `executor`.
    **settings
        `temperature`, `method`, `sampler` and the fields of `Settings`, as in `entropy`. Each is a scalar or an
        iterable of values. The last keyword varies fastest in the table.

    Raises
    ------
    InputError
        If a setting is invalid, or the outputs cannot be written.
    """

    @expand_keywords(create_job_options, Settings, allow_iterables=True)
    def __init__(
        self,
        models: ModelSources,
        target: TargetSource = None,
        *,
        alignment: AlignmentSource = None,
        chains: AlignmentSource = None,
        alphabet: str | None = None,
        device: str = "auto",
        output: str | Path | None = None,
        label: str = "scan",
        executor: Executor | None = None,
        scheduler: str | None = None,
        **settings: float | str | Iterable[float | str | None] | None,
    ) -> None:
        self._models = assign_model_names(models)
        self._settings_grid = expand_settings_grid(settings, target is not None, len(self._models))
        if alphabet is not None:
            resolve_alphabet(alphabet)
        require_sampling(1.0, DEFAULT_SAMPLER, device)
        require_valid_label(label)
        self._alphabet, self._device, self._executor, self._scheduler = alphabet, device, executor, scheduler
        self._guard: OutputGuard | None = None
        self._sequence_sources: tuple[Any, ...] = (target, alignment, chains)
        self._sequence_cache: dict[tuple[object, ...], list[Any]] = {}
        self.table_file = None if output is None else Path(output, f"{label}.csv")
        self.jobs_directory = None if output is None else Path(output, f"{label}.jobs")
        if self.table_file and self.jobs_directory:
            inputs = list_input_files([*self._models.values(), *self._sequence_sources])
            self._guard = OutputGuard(describe_table_file(self.table_file, COLUMNS, COLUMNS), inputs)
            require_writable_directory(self.jobs_directory)

    def __len__(self) -> int:
        return len(self._models) * len(self._settings_grid)

    def run(self) -> Generator[JobOutcome, None, None]:
        """Run the jobs. Closing the generator cancels those that are pending.

        Yields
        ------
        JobOutcome
            The outcome of each job, in order of completion.

        Raises
        ------
        InputError
            If another run is using the same output directory and label.
        """
        with (
            self._guard or nullcontext(),
            open_worker_pool(self._executor, self._scheduler) as pool,
            closing(_PendingJobs(pool)) as pending_jobs,
        ):
            for outcome, job in self._iterate_jobs():
                if job:
                    pending_jobs.submit_job(outcome, job)
                else:
                    yield outcome
                yield from pending_jobs.collect_finished(block=False)
                while pending_jobs.is_full:
                    yield from pending_jobs.collect_finished()
            while pending_jobs:
                yield from pending_jobs.collect_finished()

    def finish(self, outcomes: Iterable[JobOutcome]) -> pd.DataFrame:
        """Build the table, and write it if the scan has an output directory.

        Parameters
        ----------
        outcomes : iterable of JobOutcome
            The outcomes from `run`, in any order.

        Returns
        -------
        pandas.DataFrame
            One row for each outcome, as `scan` returns it.

        Raises
        ------
        InputError
            If every job had bad input.
        """
        table = build_scan_table(outcomes)
        if len(table) and (table["status"] == "bad input").all():
            raise InputError(table["verdict"][0])
        if self._guard:
            (self.table_file,) = self._guard.write(format_csv(table).encode(), compute_converged_fraction(table))
        return table

    def _iterate_jobs(self) -> Iterator[tuple[JobOutcome, ScanJob | None]]:
        """Yield each outcome, with its job unless it is cached or has failed. Each model is read once, lazily."""
        for model_index, (name, source) in enumerate(self._models.items()):
            first_row = model_index * len(self._settings_grid)
            outcomes = [JobOutcome(row, name, options) for row, options in enumerate(self._settings_grid, first_row)]
            try:
                inputs = self._load_inputs(source)
            except Exception as error:
                exception = error.with_traceback(None)  # the traceback's frames would keep the model in memory
                yield from ((outcome._replace(exception=exception), None) for outcome in outcomes)
            else:
                yield from self._iterate_model_jobs(inputs, outcomes)

    def _iterate_model_jobs(
        self, inputs: RunInputs, outcomes: list[JobOutcome]
    ) -> Iterator[tuple[JobOutcome, ScanJob | None]]:
        directory = self.jobs_directory
        context = {
            "alphabet": inputs.model.alphabet,
            "order": inputs.description["letter_order"],
            "device": self._device,
        }
        fingerprints = inputs.fingerprints | context if directory else {}
        for outcome in outcomes:
            path = directory / compute_cache_file_name(fingerprints, outcome.options) if directory else None
            if result := read_cached_result(path):
                yield outcome._replace(result=result, result_file=path, is_cached=True), None
            else:
                yield outcome._replace(result_file=path), ScanJob(inputs, outcome.options, self._device)

    def _load_inputs(self, source: ModelSource) -> RunInputs:
        """Load one model. Sequence files are read once for all models with the same sites and alphabet."""
        model = load_inputs(source, alphabet=self._alphabet).model
        metadata = model.metadata
        cache_key = (model.length, model.alphabet, metadata.focus_sequence, metadata.positions, metadata.columns)
        if cache_key not in self._sequence_cache:
            self._sequence_cache[cache_key] = [
                read(sequences, model) if isinstance(sequences, str | Path) else sequences
                for read, sequences in zip(
                    (load_target, load_alignment, load_alignment), self._sequence_sources, strict=True
                )
            ]
        return load_inputs(model, *self._sequence_cache[cache_key])


@expand_keywords(Scan)
def scan(models: ModelSources, target: TargetSource = None, **options: Any) -> pd.DataFrame:
    """Compute the entropy of every model at every combination of settings.

    Parameters
    ----------
    models : PottsModel, str, Path, or an iterable or mapping of these
        Paths are sorted in natural order. A mapping supplies the names and the order.
    target : Target, str, Path or array_like, optional
        The target sequence of the θ path, shared by all models.
    **options
        The keywords of `Scan`, such as `temperature=[0.5, 1, 2]` and `output="out"`.

    Returns
    -------
    pandas.DataFrame
        One row for each job. `entropy` and `error` are in nats, and NaN unless `status` is "converged".

    Raises
    ------
    InputError
        If a setting is invalid, or every job had bad input.
    """
    planned_scan = Scan(models, target, **options)
    with closing(planned_scan.run()) as outcomes:
        return planned_scan.finish(outcomes)


class _PendingJobs:
    """The submitted jobs that are not yet collected. Each holds a model, so their count and size are bounded."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._jobs: dict[Future[EntropyResult], tuple[JobOutcome, int]] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def is_full(self) -> bool:
        exceeds_memory_limit = len(self) > 1 and sum(size for _, size in self._jobs.values()) > _MAX_PENDING_BYTES
        return exceeds_memory_limit or len(self) >= self._pool.capacity

    def submit_job(self, outcome: JobOutcome, job: ScanJob) -> None:
        try:
            future = self._pool.submit_job(job)
        except Exception as error:  # the executor is broken, or has lost its cluster
            future = Future()
            future.set_exception(error.with_traceback(None))
        arrays = (job.inputs.model.couplings, *job.inputs.initial_states.values())
        self._jobs[future] = outcome, sum(array.nbytes for array in arrays)

    def collect_finished(self, block: bool = True) -> list[JobOutcome]:
        """Remove the finished jobs, cache their results, and return their outcomes."""
        if block:  # needs a timeout, since `wait` does not return for a future that is cancelled before it starts
            wait(self._jobs, 1, FIRST_COMPLETED)
        return [self._collect_outcome(future) for future in list(self._jobs) if future.done()]

    def close(self) -> None:
        for future in self._jobs:
            future.cancel()
        self.collect_finished(block=False)

    def _collect_outcome(self, future: Future[EntropyResult]) -> JobOutcome:
        outcome, _ = self._jobs[future]
        try:
            result = future.result()
        except Exception as error:
            outcome = outcome._replace(exception=error.with_traceback(None))
        else:
            outcome = outcome._replace(result=result)
            if outcome.result_file:
                write_cached_result(result, outcome.result_file)
        del self._jobs[future]
        return outcome
