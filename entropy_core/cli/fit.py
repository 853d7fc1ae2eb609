"""`entropy-lab fit`, whose options are named as in `adabmDCA train`."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, cast

import click

from entropy_core.cli.exit_codes import NOT_CONVERGED
from entropy_core.cli.outputs import reserve_output
from entropy_core.cli.runs import json_option, run_with_progress_bar
from entropy_core.cli.wording import render_for_command
from entropy_core.families.settings import FitSettings
from entropy_core.potts.options import DEVICES
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    from pathlib import Path

    from entropy_core.families.training.results import FitResult


ALIGNMENT_OPTIONS = {
    "weights": {"metavar": "FILE", "help": "One weight or count for each row.  [default: chosen from the data]"},
    "clustering_seqid": {"type": float, "help": "Let rows above this identity, such as 0.8, share one weight."},
    "no_reweighting": {"is_flag": True, "help": "Count every row once, for rows that are independent samples."},
    "keep_gap_columns": {"is_flag": True, "help": "Keep the columns that are mostly gaps."},
    "keep_fragments": {"is_flag": True, "help": "Keep fragments, and ColabFold's unpaired rows."},
}


def add_alignment_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that decide which rows and columns a fit uses, and with which weights."""
    for name, attributes in reversed(ALIGNMENT_OPTIONS.items()):
        command = click.option(f"--{name}", **cast(dict[str, Any], attributes))(command)
    return command


def pop_alignment_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove those options from `options`, and return them as keywords of `fit_model`."""
    keywords = {name: options.pop(name) for name in ALIGNMENT_OPTIONS}
    keywords["reweighting"] = not keywords.pop("no_reweighting")
    return keywords


@click.command()
@click.option("-d", "--data", metavar="FILE", required=True, help="The alignment.")
@click.option("-o", "--output", metavar="DIRECTORY", default="DCA_model", help="For the model, chains and fit.json.")
@click.option("-l", "--label", help="A prefix for the names of the files.")
@click.option(
    "--target",
    metavar="PEARSON",
    type=float,
    help="Stop at this correlation, as adabmDCA does at 0.95.  [default: decided by held-out rows]",
)
@click.option("--alphabet", default="auto", help="auto, protein, rna, dna, or the letters.")
@add_alignment_options
@click.option("--time_limit", type=float, default=FitSettings.time_limit, help="Seconds. Training may take 60%.")
@click.option("--seed", type=int, default=FitSettings.seed, help="The same seed gives the same model.")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint that the same command left in DIRECTORY.")
@click.option("--unit", type=click.Choice(list(PER_NAT)), default="nats", help="Of the report. Files are in nats.")
@click.option("--device", metavar="|".join(DEVICES), default="auto", help="auto is the CPU; cuda needs the cuda extra.")
@json_option
def fit(data: str, output: str, label: str | None, unit: str, as_json: bool, **options: Any) -> None:
    """Fit a Potts (DCA) model to an alignment, and verify it on fresh chains."""
    from entropy_core.io.results.storage import format_result

    keywords = pop_alignment_options(options)
    result, paths, checkpoint = fit_and_save(data, output, label, **keywords, **options)
    click.echo(format_result(result) if as_json else render_for_command(result.summary(unit)))
    click.echo(f"Wrote {', '.join(map(str, paths))}", err=as_json)
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)
    with suppress(OSError):
        checkpoint.unlink()


def fit_and_save(
    data: str, output_directory: str, label: str | None, resume: bool, **options: Any
) -> tuple["FitResult", list["Path"], "Path"]:
    """Fit with a progress bar. Return the result, its files, and the checkpoint, which the caller may delete."""
    from entropy_core.families.fit_files import describe_fit_files, get_fit_path
    from entropy_core.families.fitting import iterate_fit
    from entropy_core.io.results.storage import save_result

    checkpoint = get_fit_path(output_directory, label, "fit.checkpoint.npz")
    guard = reserve_output(describe_fit_files(output_directory, label), checkpoint)
    if resume and not checkpoint.exists():
        click.echo(f"There is no {checkpoint}, so the fit starts from the beginning.", err=True)
    with closing(iterate_fit(data, checkpoint=checkpoint, resume=resume, **options)) as snapshots:
        result = run_with_progress_bar(snapshots)
    return result, save_result(result, guard), checkpoint
