"""`entropy-lab estimate`."""

import math

import click

from entropy_core.cli.exit_codes import NOT_CONVERGED
from entropy_core.cli.wording import render_for_command
from entropy_core.errors import InputError, require_positive
from entropy_core.units import PER_NAT


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path())
@click.option("-k", "-K", "--k", metavar="K", help="Number of possible states, like 5000, 1e14 or 21^300.")
@click.option("-T", "--temperature", type=float, help="Temperature of Boltzmann samples.  [default: fitted]")
@click.option("-M", "--groups", type=int, multiple=True, help="Also group into M intervals of energy. May be repeated.")
@click.option("--state-column", metavar="COLUMN", help="Column of states: a name or a 1-based number.")
@click.option("--energy-column", metavar="COLUMN", help="Column of energies, by name or number.")
@click.option("--count-column", metavar="COLUMN", help="Column of counts, by name or number.")
@click.option("--ignore-column", metavar="COLUMN", multiple=True, help="A column to exclude. May be repeated.")
@click.option("--multiplicities", is_flag=True, help="Each row has a count n and how many states occur n times.")
@click.option("--row-states", is_flag=True, help="Each whole row is one state, as in a matrix of spikes.")
@click.option(
    "--angles",
    type=click.Choice(["degrees", "radians"]),
    help="Each row is a frame of torsion angles in this unit. Gives the differential entropy, for radians.",
)
@click.option(
    "--include-column",
    metavar="COLUMN",
    multiple=True,
    help="With --angles: a column of angles, by name, number or a pattern such as 'chi*'. May be repeated.",
)
@click.option("--independent", is_flag=True, help="Skip the test for serial correlation, as for sorted samples.")
@click.option("--unit", type=click.Choice(list(PER_NAT)), default="nats", help="Unit of the table. JSON is in nats.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each estimator's diagnostics.")
def estimate(
    files: tuple[str, ...],
    k: str | None,
    temperature: float | None,
    groups: tuple[int, ...],
    state_column: str | None,
    energy_column: str | None,
    count_column: str | None,
    ignore_column: tuple[str, ...],
    multiplicities: bool,
    row_states: bool,
    angles: str | None,
    include_column: tuple[str, ...],
    independent: bool,
    unit: str,
    as_json: bool,
) -> None:
    """Estimate entropy from samples: a table of states or counts, with optional energies, FASTA, or angles.

    Exit status 3 means that no estimate is reliable, as when the sample is too small. The answer is then the
    interval that the counts allow, or for angles an upper bound. Only angles may come in several files.
    """
    from entropy_core.estimators.spectrum import parse_state_count
    from entropy_core.estimators.survey import estimate_all
    from entropy_core.io.results.estimate_layout import abbreviate_survey
    from entropy_core.io.results.storage import format_result
    from entropy_core.io.tables.samples import read_samples

    if angles:
        if any(
            [k, temperature is not None, groups, state_column, count_column, multiplicities, row_states, independent]
        ):
            raise InputError(
                "--angles can be combined only with --include-column, --ignore-column, --energy-column, --unit and "
                "--json."
            )
        from entropy_core.estimators.angles.estimate import estimate_angle_entropy
        from entropy_core.io.tables.angles import read_angles

        frames = read_angles(files, angles, energy=energy_column, ignore=ignore_column, include=include_column)
        result = estimate_angle_entropy(frames)
        click.echo(format_result(result) if as_json else render_for_command(result.summary(unit)))
        raise SystemExit(0 if result.reliable else NOT_CONVERGED)
    if len(files) > 1 or include_column:
        raise InputError("Several files and --include-column need --angles.")
    state_count = None if k is None else parse_state_count(k)
    if temperature not in (None, math.inf):
        require_positive("temperature", temperature)
    if multiplicities and row_states:
        raise InputError("--multiplicities and --row-states exclude each other.")
    sample = read_samples(
        files[0],
        state=state_column,
        energy=energy_column,
        count=count_column,
        ignore=ignore_column,
        layout="multiplicities" if multiplicities else "rows" if row_states else "columns",
        independent=independent,
    )
    survey = estimate_all(sample, state_count, temperature, groups)
    click.echo(format_result(abbreviate_survey(survey)) if as_json else render_for_command(survey.summary(unit)))
    if survey.best is None:
        raise SystemExit(NOT_CONVERGED)
