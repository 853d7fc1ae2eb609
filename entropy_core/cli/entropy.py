"""`entropy-lab entropy`, which takes the options of `adabmDCA entropy`."""

from contextlib import closing, suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from entropy_core.cli.fit import ALIGNMENT_OPTIONS, add_alignment_options, fit_and_save, pop_alignment_options
from entropy_core.cli.outputs import reserve_output
from entropy_core.cli.runs import (
    add_settings_options,
    exit_unless_converged,
    json_option,
    report_result,
    run_with_progress_bar,
)
from entropy_core.errors import InputError
from entropy_core.methods.registry import METHODS
from entropy_core.potts.options import DEFAULT_SAMPLER, DEVICES, SAMPLERS, TEMPERATURE_HELP, require_sampling
from entropy_core.sampling.settings import Settings
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    from entropy_core.sampling.progress import Running

_PEER_OPTIONS = {
    "dtype": (("float32", "float64"), "sweeps use float32 and sums float64"),
    "strategy": (("mcmc", "ptt"), "Entropy Lab runs its own chains in either case"),
}
_MODEL_OPTIONS = ("path_targetseq", "path_chains", "temperature", "fix", "no_gaps")
_DEFAULT_LABEL = "entropy"
_FIT_TIME_FRACTION = 0.75


def _require_model(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    """Other commands share the option -p, and only this one can fit a model in its place."""
    if path is None and context.command is not entropy:
        raise click.MissingParameter(ctx=context, param=option)
    return path


def _join_values(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str:
    return ",".join(values)


@click.command()
@click.option(
    "-p", "--path_params", metavar="FILE", callback=_require_model, help="A model file, or an adabmDCA directory."
)
@click.option("-t", "--path_targetseq", metavar="FILE", help="The target or wild type: a file, or the letters.")
@click.option("-d", "--data", metavar="FILE", help="An alignment. Some chains start from it, to find subfamilies.")
@click.option("-c", "--path_chains", metavar="FILE", help="Saved chains, used likewise.")
@click.option("-o", "--output", metavar="DIRECTORY", default="DCA_model", help="For LABEL.json, .csv and .log.")
@click.option("-l", "--label", default=_DEFAULT_LABEL)
@click.option("--method", type=click.Choice(list(METHODS)), default="auto", help="auto: the θ path, or else annealing.")
@add_settings_options
@click.option("-T", "--temperature", type=float, default=1.0, help=TEMPERATURE_HELP)
@click.option("--alphabet", default="auto", help="auto, protein, rna, dna, or the letters.")
@click.option(
    "--fix", metavar="SITES", multiple=True, callback=_join_values, help="Such as 5=C,14=G; with -t also C5,14."
)
@click.option("--no_gaps", is_flag=True, help="Only sequences without a gap.")
@click.option("--sampler", type=click.Choice(SAMPLERS), default=DEFAULT_SAMPLER)
@click.option("--bound_only", is_flag=True, help="With -d alone: the family's interval, with no Potts fit.")
@add_alignment_options
@click.option("--resume", is_flag=True, help="Continue from the checkpoint that the same command left in DIRECTORY.")
@click.option("--unit", type=click.Choice(list(PER_NAT)), default="nats", help="Of the report. Files are in nats.")
@json_option
@click.option("--device", metavar="|".join(DEVICES), default="auto", help="auto is the CPU; cuda needs the cuda extra.")
@click.option("--dtype", default="float32", help="For adabmDCA's scripts: float32 or float64, with no effect.")
@click.option("--strategy", default="mcmc", help="For adabmDCA's scripts: mcmc or ptt, with no effect.")
@click.option("--nepochs", type=int, hidden=True, expose_value=False)
def entropy(
    path_params: str | None,
    path_targetseq: str | None,
    data: str | None,
    path_chains: str | None,
    output: str,
    label: str,
    bound_only: bool,
    resume: bool,
    unit: str,
    as_json: bool,
    **options: Any,
) -> None:
    """The entropy of a Potts (DCA) model, with its error and checks. With -d and no -p, that of a family."""
    if path_params is None and data is None:
        raise InputError("Give a model (-p), or an alignment to fit one to (-d).")
    for name, (accepted, reason) in _PEER_OPTIONS.items():
        if (value := options.pop(name)) not in accepted:
            raise InputError(f"--{name} must be {' or '.join(accepted)}, not {value!r}: {reason}.")

    if path_params is not None:
        _reject_given_options(("bound_only", *ALIGNMENT_OPTIONS), "applies to a fit, and -p gives a finished model")
    alignment_options = pop_alignment_options(options)
    if bound_only:
        _reject_given_options(_MODEL_OPTIONS, "applies to a model, and --bound_only fits none")
        alignment_options |= _select_given_options(options, "alphabet", "seed", "time_limit")
        _report_bound(cast(str, data), output, label, unit, as_json, alignment_options)
        return

    from entropy_core.api import entropy_run
    from entropy_core.io.results.entropy_layout import describe_result_files
    from entropy_core.io.results.storage import format_result

    checkpoint = Path(output, f"{label}.checkpoint.npz")
    guard = reserve_output(describe_result_files(output, label, is_family=path_params is None), checkpoint)
    if resume and not checkpoint.exists():
        click.echo(f"There is no {checkpoint}, so the run starts from the beginning.", err=True)
    options |= {"target": path_targetseq, "chains": path_chains, "checkpoint": checkpoint, "resume": resume}
    if path_params is None:
        snapshots, fit_checkpoint = _fit_and_start_run(cast(str, data), output, label, options, alignment_options)
    else:
        snapshots, fit_checkpoint = entropy_run(path_params, alignment=data, **options), None
    with closing(snapshots):
        result = run_with_progress_bar(snapshots)
    report_result(result, format_result(result) if as_json else result.summary(unit), guard, paths_to_stderr=as_json)
    with suppress(OSError):
        checkpoint.unlink()
    exit_unless_converged(result)
    if fit_checkpoint:
        with suppress(OSError):
            fit_checkpoint.unlink()


def _select_given_options(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return those of `names` that the user gave."""
    get_source = click.get_current_context().get_parameter_source
    return {name: options[name] for name in names if get_source(name) is not ParameterSource.DEFAULT}


def _reject_given_options(names: tuple[str, ...], reason: str) -> None:
    if given := _select_given_options(click.get_current_context().params, *names):
        raise InputError(f"--{next(iter(given))} {reason}.")


def _report_bound(data: str, output: str, label: str, unit: str, as_json: bool, options: dict[str, Any]) -> None:
    from entropy_core.families.fit_files import describe_bound_file
    from entropy_core.families.fitting import iterate_family_bound
    from entropy_core.io.results.storage import format_result

    guard = reserve_output(describe_bound_file(output, label))
    with closing(iterate_family_bound(data, **options)) as progress:
        bound = run_with_progress_bar(progress)
    report_result(bound, format_result(bound) if as_json else bound.summary(unit), guard, paths_to_stderr=as_json)


def _fit_and_start_run(
    data: str, output: str, label: str, options: dict[str, Any], fit_options: dict[str, Any]
) -> tuple["Running[None]", Path]:
    """Fit and save a model, and return the snapshots of its entropy run and the fit's checkpoint."""
    from entropy_core.api import validate_settings
    from entropy_core.families.entropy import iterate_family_entropy

    require_sampling(options["temperature"], options["sampler"], options["device"])
    sizes = {field.name: options[field.name] for field in fields(Settings)}
    time_limit = validate_settings(options["method"], options["target"] is not None, **sizes).time_limit
    fit_options = fit_options | {name: options[name] for name in ("alphabet", "seed", "device", "resume")}
    added = {name: options[name] for name in ("target", "chains", "checkpoint", "resume") if options[name] is not None}
    options = _select_given_options(options, *options.keys() & click.get_current_context().params) | added
    if "time_limit" in options:
        fit_options["time_limit"] = _FIT_TIME_FRACTION * time_limit
        options = options | {"time_limit": (1 - _FIT_TIME_FRACTION) * time_limit}
    fit, paths, checkpoint = fit_and_save(data, output, None if label == _DEFAULT_LABEL else label, **fit_options)
    click.echo(f"Wrote {', '.join(map(str, paths))}", err=True)
    return iterate_family_entropy(fit, **options), checkpoint
