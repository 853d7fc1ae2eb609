"""`entropy-lab sample`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from entropy_core.cli.entropy import entropy
from entropy_core.cli.exit_codes import NOT_CONVERGED
from entropy_core.cli.outputs import reserve_output
from entropy_core.cli.runs import run_with_progress_bar
from entropy_core.cli.wording import render_for_command

_SHARED_OPTIONS = ("alphabet", "fix", "no_gaps", "temperature", "time_limit", "seed", "device")


@click.command(params=[option for option in entropy.params if option.name in _SHARED_OPTIONS])
@click.option("-p", "--path_params", metavar="FILE", required=True, help="A model file, or the directory of a fit.")
@click.option("-n", "--ngen", "count", type=int, required=True, help="The number of sequences.")
@click.option("-o", "--output", metavar="FILE", help="The FASTA file to write.  [default: standard output]")
@click.option("-d", "--data", metavar="FILE", help="An alignment, to find subfamilies and to compare with.")
@click.option(
    "-t", "--path_targetseq", metavar="FILE", help="The wild type, full-length or aligned: a file, or the letters."
)
@click.option("--max_distance", type=int, help="Only sequences with at most this many mutations from the wild type.")
@click.option(
    "--full_length", is_flag=True, help="Write each sequence without gaps, within the wild type's other residues."
)
def sample(
    path_params: str,
    count: int,
    output: str | None,
    data: str | None,
    path_targetseq: str | None,
    full_length: bool,
    **options: Any,
) -> None:
    """Independent equilibrium sequences of a Potts model, as FASTA with their energies and mutations."""
    from entropy_core.io.guard import OutputFiles
    from entropy_core.io.output_layouts import matches_sample_layout
    from entropy_core.sequence_sampling import iterate_sampling

    guard = reserve_output(OutputFiles("sampled sequences", {Path(output): matches_sample_layout})) if output else None
    with closing(iterate_sampling(path_params, count, target=path_targetseq, alignment=data, **options)) as snapshots:
        result = run_with_progress_bar(snapshots)
    report = render_for_command(result.summary())
    if not result.converged:
        click.echo(report, err=not output)
        raise SystemExit(NOT_CONVERGED)
    if guard:
        (path,) = guard.write(result.format_fasta(full_length))
        click.echo(f"{report}\nWrote {path}")
    else:
        click.echo(result.format_fasta(full_length), nl=False)
        click.echo(report, err=True)
