"""`entropy-lab logp`."""

from contextlib import closing
from typing import Any

import click
from click.core import ParameterSource

from entropy_core.cli.entropy import entropy
from entropy_core.cli.outputs import reserve_output
from entropy_core.cli.runs import exit_unless_converged, run_with_progress_bar
from entropy_core.cli.wording import render_for_command
from entropy_core.errors import InputError
from entropy_core.units import format_estimate

_SHARED_OPTIONS = (
    "path_params",
    "alphabet",
    "path_targetseq",
    "data",
    "temperature",
    "tolerance",
    "time_limit",
    "seed",
    "device",
)


@click.command(params=[option for option in entropy.params if option.name in _SHARED_OPTIONS])
@click.option(
    "-s",
    "--sequences",
    metavar="FILE",
    multiple=True,
    required=True,
    help="A file, a sequence, or with -t mutations such as K15A:R17A. Repeatable.",
)
@click.option(
    "-r", "--result", "result_path", metavar="FILE", help="The .json of an entropy run.  [default: start a new run]"
)
@click.option("-o", "--output", metavar="FILE", help="The CSV file to write.  [default: standard output]")
def logp(
    path_params: str,
    alphabet: str,
    sequences: tuple[str, ...],
    result_path: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Normalised log-probabilities of your own sequences: ln P = −E/T − ln Z, in nats."""
    get_source = click.get_current_context().get_parameter_source
    options["target"], options["alignment"] = options.pop("path_targetseq"), options.pop("data")
    run_options = (
        name for name in _SHARED_OPTIONS if name not in ("path_params", "alphabet", "data", "path_targetseq")
    )
    if result_path and (
        explicit_options := [f"--{name}" for name in run_options if get_source(name) is not ParameterSource.DEFAULT]
    ):
        raise InputError(f"The result fixes ln Z and the temperature, so omit {', '.join(explicit_options)}.")

    from entropy_core.analysis.probabilities import (
        COLUMNS,
        add_default_alignment,
        build_probability_table,
        load_model_and_result,
        load_queries,
    )
    from entropy_core.io.models.formats import read_model
    from entropy_core.io.tables.writing import describe_table_file, format_csv

    guard = reserve_output(describe_table_file(output, COLUMNS, ("name", "unit", "note"))) if output else None
    model, result = (
        load_model_and_result(path_params, result_path, alphabet)
        if result_path
        else (read_model(path_params, alphabet), None)
    )
    model, queries, options = load_queries(model, sequences, options)
    if result is None:
        from entropy_core.api import entropy_run

        with closing(entropy_run(model, **add_default_alignment(options, queries))) as snapshots:
            result = run_with_progress_bar(snapshots)
        click.echo(render_for_command(result.verdict), err=True)
        exit_unless_converged(result)

    table = build_probability_table(model, queries, result)
    try:
        if guard:
            (path,) = guard.write(format_csv(table).encode())
        else:
            click.echo(format_csv(table).encode(), nl=False)
    finally:
        click.echo(f"ln Z: {format_estimate(result.log_z, result.log_z_error)} at T = {result.temperature:g}", err=True)
    for note in model.metadata.notes:
        click.echo(note, err=True)
    if (target := options["target"]) and target.wild_type:
        click.echo(target.wild_type.describe_mapping(), err=True)
    if skipped_count := len(queries.skip_reasons):
        click.echo(f"No value for {skipped_count:,} of {len(table):,} sequences: see the note column.", err=True)
    if guard:
        click.echo(f"Wrote {path}", err=True)
